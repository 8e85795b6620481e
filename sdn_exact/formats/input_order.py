"""Which input a file means by each of its names, and which columns of data are the inputs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from sdn_exact.errors import DomainError
from sdn_exact.model.names import folded
from sdn_exact.model.network import Network
from sdn_exact.model.records import Cells

ColumnChoice = int | str | slice | Iterable[int | str]
"""Columns by name or index."""

_UNNAMED = ("", "unnamed: 0")
_NEVER_INPUTS = ("#", "id", "index", "label", "labels", "target")
_NUMBERED = re.compile(r"(\D*)(\d{1,9})\]?")
_OWN_PREFIXES = ("", "x", "x_")


def names_of(network: Network | None) -> tuple[str, ...] | None:
    if network is None:
        return None
    return network.input_names or (network.domain.names if network.domain else None)


def numbered_order(names: Sequence[str], remedy: str | None) -> list[int]:
    """Return the places of x0, x1, ..., of X_0, X_1, ... or of 0, 1, ... Other names stay in their order.

    Other numbered names, such as f2 before f1, may or may not be in the inputs' order: with a `remedy`, refuse them.
    """
    matches = [match for name in names if (match := _NUMBERED.fullmatch(folded(name)))]
    numbers = [int(match[2]) for match in matches]
    order, unchanged = sorted(range(len(numbers)), key=numbers.__getitem__), [*range(len(names))]
    if len(matches) < len(names) or len({match[1] for match in matches}) != 1 or order == unchanged:
        return unchanged
    if matches[0][1] in _OWN_PREFIXES and sorted(numbers) == unchanged:
        return order
    if remedy is None:
        return unchanged
    raise DomainError(f"The inputs {', '.join(names):.100} are not in the order of their numbers. {remedy}")


def input_columns(table: Cells, inputs: int | None) -> list[int]:
    """Return the numeric columns that are the inputs, in their order, for a table that lacks the network's names."""
    source, header, width, numeric = table.title, table.header, table.width, table.numeric
    names = [*map(folded, header)] if header else [f"number {n + 1}" for n in range(width)]
    chosen = [n for n in numeric if names[n] not in _UNNAMED]
    if inputs:
        chosen = without_labels(chosen, names, inputs)
    if not chosen or (inputs and len(chosen) != inputs):
        listed = f" ({', '.join(header[n] for n in chosen):.200})" if header and chosen else ""
        raise DomainError(
            f"{source} has {len(chosen)} numeric columns{listed} that may be inputs"
            f"{f', but the network has {inputs}' if inputs else ''}. Choose the inputs with --columns."
        )
    text_columns = [n for n in range(chosen[-1]) if n not in numeric] if inputs else []
    for column in text_columns:
        cells = table.texts(column)
        if names[column] not in (*_UNNAMED, *_NEVER_INPUTS) and 1 < len(set(cells)) < len(cells):
            raise DomainError(
                f"{source} has categories in column {names[column]}, which may be an input that was coded as numbers. "
                "Choose the inputs with --columns."
            )
    remedy = "Give the inputs in the network's order with --columns." if inputs else None
    return [chosen[n] for n in numbered_order([names[n] for n in chosen], remedy)]


def without_labels(columns: Iterable[int], names: Sequence[str], inputs: int) -> list[int]:
    """`class` and `y` also name inputs, so they are labels only as a last column that the network has no room for."""
    kept = [n for n in columns if names[n] not in (*_UNNAMED, *_NEVER_INPUTS)]
    last = names[kept[-1]] if kept else ""
    is_label = last == "class" or (last == "y" and "x" not in names)
    return kept[:-1] if is_label and (len(kept) > inputs or len(kept) < len(names)) else kept
