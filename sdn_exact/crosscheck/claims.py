"""Another tool's regions, edges and findings, read from JSON or from a table. docs/cross-check.md has the format."""

from __future__ import annotations

import json
import os
import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from sdn_exact.errors import FileError, InputError
from sdn_exact.formats.spelling import readings
from sdn_exact.formats.tables import Table, read_table
from sdn_exact.formats.text import read_json, read_text
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import folded, index_of
from sdn_exact.model.network import Key, Network
from sdn_exact.runtime.files import readable
from sdn_solvers.matrix import Vector
from sdn_solvers.stopping import polling

CLAIMS_BYTES = 256 * 2**20
_GROUPS = {"region": "regions", "edge": "edges", "island": "findings", "protrusion": "findings"}
_ABSENT = ("-", "-1", "null", "none", "–")
_EXAMPLE = '{"regions": [{"pattern": [[0, 1], [2, null]], "class": 1}], "edges": [], "findings": []}'


class RegionName(NamedTuple):
    """How a claim names a region: by its pattern (a key without the class) and class, by a point, or by both."""

    pattern: Key | None
    label: int | None
    point: Vector | None


class ExternalClaim(NamedTuple):
    """`kind` is region, edge, island or protrusion. An edge has two places, and the others one."""

    kind: str
    places: tuple[RegionName, ...]
    where: str


@dataclass(frozen=True)
class ClaimsFile:
    """`groups` are those of regions, edges and findings that the file lists, even if as empty.

    `settings` are the `domain`, `radius`, `ratio` and `definitions` that it states.
    """

    claims: list[ExternalClaim]
    groups: set[str]
    settings: dict[str, Any] = field(default_factory=dict)


def read_claims(source: Any, network: Network) -> ClaimsFile:
    """Read a file, the content of a JSON file, or a result that has `to_json`."""
    if not isinstance(source, str | os.PathLike):
        return _from_json(source.to_json() if hasattr(source, "to_json") else source, "The claims", network)
    file = readable(source, CLAIMS_BYTES)
    text = read_text(file)
    if file.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        return _from_json(read_json(file, text), str(file), network)
    return _from_table(read_table(file, header=True, total_row=False), network)


def _from_json(content: Any, name: str, network: Network) -> ClaimsFile:
    entries = _entries(content) if isinstance(content, Mapping) else {}
    groups = {group for group in _GROUPS.values() if entries.get(group) is not None}
    if not groups or not all(isinstance(entries[group], list | tuple) for group in groups):
        raise FileError(f"{name} has no list of regions, edges or findings. Write it like {_EXAMPLE}.")
    claims: dict[str, list[ExternalClaim]] = {"regions": [], "edges": [], "findings": []}
    for group, listed in claims.items():
        for index, entry in enumerate(polling(entries.get(group) or ())):
            with _at(f"{name}, {group}[{index}]"):
                kind, places = _json_claim(group, entry, claims["regions"], network)
            listed.append(ExternalClaim(kind, places, f"{group}[{index}]"))
    with _at(name):
        settings = _json_settings(entries)
    return ClaimsFile([claim for listed in claims.values() for claim in listed], groups, settings)


def _json_claim(
    group: str, entry: Any, regions: list[ExternalClaim], network: Network
) -> tuple[str, tuple[RegionName, ...]]:
    if group == "regions":
        return "region", (_json_place(entry, network),)
    if group == "findings":
        kind = folded(str(_entries(entry).get("kind")))
        if _GROUPS.get(kind) != "findings":
            raise FileError('it has no known "kind". Give "island" or "protrusion".')
        return kind, (_json_place(entry, network),)
    if not isinstance(entry, list | tuple) or len(entry) != 2:
        raise FileError("it is not a pair. Give two regions, or their two indices in the list of regions.")
    if not regions and not all(isinstance(end, Mapping) for end in entry):
        raise FileError("it refers to regions, and none are listed. List them, or write the two in place.")
    return "edge", tuple(
        _json_place(end, network)
        if isinstance(end, Mapping)
        else regions[index_of(_numeral(end), None, len(regions), "listed region")].places[0]
        for end in entry
    )


def _json_place(entry: Any, network: Network) -> RegionName:
    entries = _entries(entry)
    point = entries.get("point", entries.get("witness"))
    pattern = entries.get("pattern")
    if pattern is None and point is None and isinstance(patterns := entries.get("patterns"), list) and patterns:
        pattern = patterns[0]
    return _place(pattern, entries.get("class"), point, network)


def _json_settings(entries: dict[str, Any]) -> dict[str, Any]:
    thresholds = _entries(entries.get("thresholds") or entries)
    settings = {
        "radius": thresholds.get("radius"),
        "ratio": thresholds.get("ratio"),
        "definitions": entries.get("definitions"),
    }
    if entries.get("domain") is not None:
        bounds: Any = _entries(entries["domain"])
        restrictions = {name: bounds.get(name) or () for name in ("one_hot", "constraints")}
        settings["domain"] = Domain(bounds.get("lower"), bounds.get("upper"), bounds.get("names"), **restrictions)
    return {name: value for name, value in settings.items() if value is not None}


def _entries(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        raise FileError(f"{entry!r:.60} is not an object. Write the file like {_EXAMPLE}.")
    return {folded(str(key)): value for key, value in entry.items()}


def _from_table(table: Table, network: Network) -> ClaimsFile:
    header = [re.sub(r"[\s_-]+", "_", folded(name)) for name in table.header or ()]
    if not {"claim", "kind"} & {*header} or not {"pattern", "point", "witness"} & {*header}:
        raise FileError(
            f"{table.file} lacks the columns claim and pattern (or point). "
            "Start it with the line claim,pattern,class,point,other_pattern,other_class,other_point."
        )
    if twice := [name for name, count in Counter(filter(None, header)).items() if count > 1]:
        raise FileError(f"{table.file} has two columns called {twice[0]}. Keep one.")
    place, claims = cache(partial(_place, network=network)), []
    for row in polling(range(len(table))):
        cells = {name.replace("witness", "point"): cell or None for name, cell in zip(header, table.cells(row))}
        kind = folded(cells.get("claim") or cells.get("kind") or "")
        with _at(table.where(row)):
            if kind not in _GROUPS:
                raise FileError(f"the claim is {kind!r:.40}. Write one of {', '.join(_GROUPS)}.")
            sides = ("", "other_") if kind == "edge" else ("",)
            places = tuple(place(*(cells.get(side + name) for name in ("pattern", "class", "point"))) for side in sides)
        claims.append(ExternalClaim(kind, places, f"line {table.rows[row].line}"))
    return ClaimsFile(claims, {_GROUPS[claim.kind] for claim in claims})


def _place(pattern: Any, label: Any, point: Any, network: Network) -> RegionName:
    if point is None and (pattern is None or label is None):
        raise FileError("it does not name its region; an edge needs two. Give a pattern and a class, or a point.")
    return RegionName(
        None if pattern is None else _pattern(pattern, network),
        None if label is None else index_of(_numeral(label), network.class_names, network.classes, "class"),
        None
        if point is None
        else network.point(_coordinates(point, network.inputs) if isinstance(point, str) else point),
    )


def _pattern(pattern: Any, network: Network) -> Key:
    """Read a pattern however it is bracketed: its words are dealt to the layers in order."""
    text = pattern if isinstance(pattern, str) else json.dumps(pattern, default=str)
    words = deque(map(_numeral, re.findall(r"[\w.–-]+", text.lower())))
    layers: list[Any] = []
    for layer in network.layers:
        in_digits = isinstance(layer.activation.pattern([0] * layer.unit_count, layer.affine.width), str)
        states: list[str] = []
        while words and len(states) < layer.unit_count:
            states += words.popleft() if in_digits else [words.popleft()]
        numbers = [
            None if word in _ABSENT else int(word) if re.fullmatch(r"\d{1,9}", word) else word for word in states
        ]
        layers.append("".join(states) if in_digits else numbers)
    return network.key([*layers, *words])


def _coordinates(text: str, count: int) -> list[str]:
    """Split on spaces or semicolons, which leaves decimal commas whole, or else on commas."""
    text = text.strip("[]() ")
    found = [readings(word) for word in re.split(r"[\s;]+", text)]
    if len(found) == count and all(found):
        return [
            numbers.get(",") or numbers["."] if "." not in text else next(iter(numbers.values())) for numbers in found
        ]
    return re.split(r"[\s,;]+", text)


def _numeral(value: Any) -> str:
    """JSON and spreadsheets do not tell 3.0 from 3."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", str(value).strip())


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise FileError(f"{where}: {error}") from None
