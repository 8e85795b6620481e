"""Training data from a delimited table or a DataFrame: numbers stay as they are, and words become 0/1 inputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sdn_exact.errors import FileError
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import category_prefix, folded, index_of, indices_of, plain_word
from sdn_exact.model.records import Cells
from sdn_exact.training.arrays import label_texts
from sdn_exact.training.dataset import Dataset, categories, class_labels
from sdn_solvers.matrix import Array

MOST_CATEGORIES = 50
_LABEL_NAMES = ("label", "labels", "class", "target", "outcome")
_NOTES = ("note", "notes", "remark", "remarks", "comment", "comments")
_ROW_NUMBERS = ("", "unnamed: 0", "index", "id", "#")


def from_table(table: Cells, name: str, label: Any, columns: Any, labels: Any = None) -> Dataset:
    """`label` and `columns` choose columns by name or index. `labels`, one a row, stands in for a column of them."""
    if labels is None:
        target = _label_column(table, label)
        classes, class_names = class_labels(table.texts(target), partial(table.where, column=target))
        if len(class_names) < 2:
            raise FileError(
                f"Every sample of {name} has {class_names[0]!r} in column {_title(table, target)}, which was taken for "
                "the labels. Choose their column with --label, or call it label."
            )
        if label is None and len(class_names) == len(table) > 3:
            raise FileError(
                f"No two samples of {name} agree in column {_title(table, target)}, which was taken for the labels. "
                "Choose their column with --label."
            )
        notes = [f"The labels are in column {_title(table, target)}."]
    else:
        target, notes = None, []
        classes, class_names = class_labels(label_texts(labels, len(table)), "Label {}".format)
    chosen = _input_columns(table, target, columns, notes)
    if not chosen:
        raise FileError(f"{name} has no column of inputs beside its labels. Check its separator, and --columns.")
    inputs, domain = _encoded(table, chosen, notes)
    return Dataset(inputs, classes, class_names, domain, name, tuple(notes))


def _title(table: Cells, column: int) -> str:
    return repr(table.header[column]) if table.header and table.header[column] else f"number {column + 1}"


def _distinct(table: Cells, column: int) -> int:
    return len({*map(plain_word, set(table.texts(column)))})


def _label_column(table: Cells, label: Any) -> int:
    if label is not None:
        return index_of(label, table.header, table.width, "column")
    header = [*map(folded, table.header or ())]
    named = [column for column, name in enumerate(header) if name in _LABEL_NAMES]
    if not named and "x" not in header:  # Beside x, y is a coordinate.
        named = [column for column, name in enumerate(header) if name == "y"]
    if len(named) > 1:
        raise FileError(
            f"Columns {_title(table, named[0])} and {_title(table, named[1])} may both hold the labels. "
            "Choose one with --label."
        )
    if named:
        return named[0]
    last = table.width - 1
    while last > 0 and _is_remark(table, last):
        last -= 1
    return last


def _is_remark(table: Cells, column: int) -> bool:
    is_called_so = table.header is not None and folded(table.header[column]) in _NOTES
    return column not in table.numeric and (is_called_so or not any(table.texts(column)))


def _input_columns(table: Cells, target: int | None, columns: Any, notes: list[str]) -> list[int]:
    if columns is not None:
        chosen = list(dict.fromkeys(indices_of(columns, table.header, table.width, "column")))
        if target in chosen:
            raise FileError(f"Column {_title(table, target)} holds the labels. Drop it from --columns, or set --label.")
        return chosen

    def is_input(column: int) -> bool:
        if table.header and folded(table.header[column]) in _ROW_NUMBERS:
            return False
        most = min(MOST_CATEGORIES, max(2, len(table) // 2))
        return column in table.numeric or 1 < _distinct(table, column) <= most

    others = [column for column in range(table.width) if column != target]
    chosen = [*filter(is_input, others)]
    if skipped := [_title(table, column) for column in others if column not in chosen]:
        notes.append(f"Left out as row numbers, free text or one repeated word: column {', '.join(skipped)}.")
    return chosen


def _encoded(table: Cells, chosen: Sequence[int], notes: list[str]) -> tuple[Array, Domain]:
    numeric = [column for column in chosen if column in table.numeric]
    numbers = dict(zip(numeric, zip(table.floats(numeric).T, *table.extremes(numeric)))) if numeric else {}
    inputs: list[tuple[Any, ...]] = []
    one_hot = []
    for column in chosen:
        name = table.header[column] if table.header else f"x{column}"
        if column in numbers:
            inputs.append((name, *numbers[column]))
            continue
        flags = _flags(table, column)
        one_hot.append(range(len(inputs), len(inputs) + len(flags)))
        inputs += [(category_prefix(name) + word, values, 0, 1) for word, values in flags.items()]
        notes.append(f"Column {_title(table, column)} became the 0/1 inputs for {', '.join(flags):.200}.")
    names, values, lower, upper = zip(*inputs)
    named = len(numeric) < len(chosen) or (table.header and not all(name.isdecimal() for name in names))
    return np.stack(values, axis=1, dtype=float), Domain(lower, upper, names if named else None, (), one_hot)


def _flags(table: Cells, column: int) -> dict[str, Array]:
    """Return an indicator for each word of a column."""
    indices, words = categories(table.texts(column), partial(table.where, column=column))
    if len(words) > MOST_CATEGORIES:
        raise FileError(
            f"Column {_title(table, column)} has {len(words):,} different words, above the limit of {MOST_CATEGORIES}. "
            "Drop it from --columns."
        )
    return {word: indices == index for index, word in enumerate(words)}
