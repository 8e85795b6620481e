"""Domains written as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sdn_exact.errors import DomainError
from sdn_exact.formats.domain_tables import refuse_misspelled, spelled
from sdn_exact.model.names import places
from sdn_exact.model.numbers import exact_vector

_KEYS = {spelled(key): key for key in ("lower", "upper", "names", "integer", "one_hot", "constraints")}


def json_bounds(content: Any) -> dict[str, Any]:
    """Return the arguments of a `Domain`. `integer` and `one_hot` are among them only if the content has such a key."""
    content = content if isinstance(content, dict) else {}
    known = [(_KEYS[spelled(key)], value) for key, value in content.items() if spelled(key) in _KEYS]
    entries = dict(known)
    if len(entries) < len(known):
        raise DomainError("it has one key twice, in different spellings. Keep one.")
    if {"lower", "upper"} <= entries.keys():
        for meant in sorted(set(_KEYS.values()) - entries.keys()):
            refuse_misspelled(content, meant, "key")
        return _checked({key: value for key, value in entries.items() if value is not None})
    pairs = list(content.values())
    if pairs and not entries and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        lower, upper = zip(*pairs)
        return _checked({"lower": lower, "upper": upper, "names": list(content)})
    raise DomainError('it lacks "lower" or "upper". Write it like {"lower": [0, -1], "upper": [1, 1]}.')


def without_categories(content: Any, worded: Sequence[str]) -> tuple[Any, dict[str, Any]]:
    """Take out the categories to keep. They stand under "categories", or beside the ranges of numbers."""
    if not isinstance(content, dict) or not worded:
        return content, {}
    if {"lower", "upper"} <= {*map(spelled, content)}:
        keys = [key for key in content if spelled(key) == "categories"]
        refuse_misspelled({*content}.difference(keys), "categories", "key")
        if not all(isinstance(content[key], dict) for key in keys):
            raise DomainError('categories is malformed. Write it like "categories": {"job": ["cook", "clerk"]}.')
        kept = {name: value for key in keys for name, value in content[key].items()}
        if unknown := [name for name, place in zip(kept, places([*kept], worded)) if place is None]:
            raise DomainError(f"{unknown[0]!r:.80} is no column of categories. Give some of {', '.join(worded):.300}.")
    else:
        keys = [key for key, place in zip(content, places([*content], worded)) if place is not None]
        kept = {key: content[key] for key in keys}
    names = [worded[place] for place in places([*kept], worded) if place is not None]
    return {key: value for key, value in content.items() if key not in keys}, dict(zip(names, kept.values()))


def _checked(entries: dict[str, Any]) -> dict[str, Any]:
    if not all(isinstance(entries.get(key, []), list) for key in ("names", "integer", "one_hot", "constraints")):
        raise DomainError("names, integer, one_hot and constraints must be lists. Put square brackets around them.")
    stated: dict[str, Any] = {
        "lower": exact_vector(entries.get("lower"), "A lower bound"),
        "upper": exact_vector(entries.get("upper"), "An upper bound"),
        "names": [str(name).strip() for name in entries.get("names", ())] or None,
    }
    if "constraints" in entries:
        stated["constraints"] = entries["constraints"]
    if "integer" in entries:
        stated["integer"] = _inputs(entries["integer"])
        if len({*map(str, stated["integer"])}) < len(stated["integer"]):
            raise DomainError("integer lists an input twice. Give the inputs' names or indices, not a 0 or 1 for each.")
    if "one_hot" in entries:
        if not all(isinstance(group, list | str) for group in entries["one_hot"]):
            raise DomainError('one_hot must be a list of groups. Write it like "one_hot": [[3, 4, 5]].')
        stated["one_hot"] = [_inputs(group if isinstance(group, list) else [group]) for group in entries["one_hot"]]
    return stated


def _inputs(items: list[Any]) -> list[Any]:
    """JSON does not tell 3.0 from 3."""
    return [str(item).removesuffix(".0") if isinstance(item, Decimal | list | dict) else item for item in items]
