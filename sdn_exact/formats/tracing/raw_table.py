"""The raw table behind a traced pipeline: which columns it encodes as categories, fills in, or ignores.

The inputs depend on the categories, which are known only once an encoder is met. So a pipeline is traced twice: first
with a number for each column, which is the result if nothing is encoded, and then with an input for each category.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.tracing import algebra
from sdn_exact.formats.tracing.markers import Ending
from sdn_exact.formats.tracing.sparse import Sparse
from sdn_exact.formats.tracing.trace import Trace, Traced, Value
from sdn_exact.model.columns import Column, cell_text, input_names_of
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact
from sdn_solvers.matrix import Array

_MOST_CATEGORIES = 4096
_REPLACES_NUMBER = (
    "An imputer replaces a number, which is a jump at one point. Write missing numbers as NaN, and fit it on those."
)
_ENCODES_COMPUTED = (
    "it encodes a value that was computed from the columns, which cannot be represented exactly. "
    "Encode the raw column, with at most an imputer before it."
)
_IGNORED = "The model does not read {}, so nothing there can change its answer."


class Fill:
    """An imputer's rule: it puts `value` in place of `marker`. `cell` is the marker in a table, and "" for NaN."""

    def __init__(self, marker: Any, value: Any) -> None:
        self.marker, self.value = marker, value
        self.replaces_nan = marker is not None and is_absent(marker)
        self.cell = "" if self.replaces_nan else cell_text(marker)

    def replaces(self, category: Any) -> bool:
        if self.replaces_nan:
            return category is not None and is_absent(category)
        return cell_text(category) == self.cell


class Cell(NamedTuple):
    """An entry that is still a raw column, but for what an imputer has put in."""

    column: int
    fill: Fill | None = None


@dataclass(frozen=True)
class Word(Ending):
    """A raw column of text. Only an encoder can read it."""

    def misuse(self) -> ModelError:
        return ModelError(
            f"it computes with {self.step}, which is text. Put a OneHotEncoder or an OrdinalEncoder on it."
        )


@dataclass
class Uses:
    """What one trace did with a column: the categories that its encoders know, by name, and the fills that it met."""

    categories: dict[str, Any] = field(default_factory=dict)
    fills: list[Fill | None] = field(default_factory=list)


class RawTable(Trace):
    """A trace whose inputs are the columns of a table. `cells` has an entry for each."""

    def __init__(self, names: Sequence[str], words: Collection[int] = (), earlier: RawTable | None = None) -> None:
        """`words` are the columns of text. The trace that came `earlier` says which columns are categories."""
        self.names, self.words, self.is_final = names, words, earlier is not None
        self.columns = earlier.found() if earlier else [Column(name, (n,)) for n, name in enumerate(names)]
        self.categories = {n: [*uses.categories.values()] for n, uses in earlier.uses.items()} if earlier else {}
        self.uses: dict[int, Uses] = defaultdict(Uses)
        self._cells: dict[int, Cell] = {}
        self._read: set[int] = set()
        self._whole: set[int] = set()
        inputs = sum(len(column.inputs) for column in self.columns)
        if not inputs:
            raise ModelError("it reads none of its columns. Check the model.")
        super().__init__([(inputs,)])
        self.cells = Traced(self, np.array([self._cell(n) for n in range(len(names))], dtype=int))
        self._stand_in = Traced(self, self.scale(self.inputs[0].ids[:1], np.ones(1, dtype=int)))
        self._cells = {form: Cell(n) for n, form in enumerate(self.cells.forms.tolist())}

    def _cell(self, n: int) -> int:
        """A column of categories that are numbers can be computed with too."""
        column, inputs, values = self.columns[n], self.inputs[0], self.categories.get(n, [])
        if n in self.words or not column.inputs or not all(map(_is_number, values)):
            zero = np.zeros(1, dtype=int)
            return int(self.end([[Word(f"the column {self.names[n]!r}")]], zero, zero + 1).item())
        if not column.categories:
            return int(inputs.ids[column.inputs[0]])
        numbers = np.array([[exact(value)] for value in values], dtype=object)
        return int(self.ids_of(algebra.linear(inputs[[*column.inputs]], numbers)).item())

    def _gather(self, forms: Array) -> Sparse:
        """Every step that computes with a form comes here."""
        self._read.update(self._cells.keys() & forms.tolist())
        return super()._gather(forms)

    def holds(self, x: Value) -> bool:
        """Tell whether every entry is a raw column."""
        return isinstance(x, Traced) and x.size > 0 and all(form in self._cells for form in x.forms.flat)

    def is_whole(self, x: Value) -> bool:
        """Tell whether every entry is an encoder's whole number."""
        return isinstance(x, Traced) and all(form in self._whole for form in x.forms.flat)

    def filled(self, x: Value, fills: Sequence[Fill]) -> Value:
        """Note an imputer's rule for each entry. No input of the network is missing, so no value changes."""
        forms = Traced(self, self.ids_of(x)).forms.ravel()
        raw = [place for place, form in enumerate(forms) if form in self._cells and self._cells[form].fill is None]
        if any(_is_number(fills[place].marker) for place in {*range(len(fills))}.difference(raw)):
            raise ModelError(_REPLACES_NUMBER)
        for place, copy in zip(raw, self._copies(forms[raw])):
            self._cells[copy] = Cell(self._cells[forms[place]].column, fills[place])
            forms[place] = copy
        return x.with_forms(forms.reshape(x.shape)) if isinstance(x, Traced) else x

    def _copies(self, forms: Array) -> list[int]:
        """Return new forms for the same values, which does not count as reading them."""
        words = [self.ending(form) for form in forms]
        numbers, back = np.unique(forms[[word is None for word in words]], return_inverse=True)
        copies = iter(self._store(super()._gather(numbers).take(back)).tolist() if numbers.size else ())
        return [int(self._store([word]).item()) if word else next(copies) for word in words]

    def encoded(self, x: Value, known: Sequence[Any], codes: Callable[[list[Any]], Array]) -> Value:
        """Encode one entry. The encoder has the `known` categories, and `codes` gives its row for each of some."""
        cell = self._cells.get(x.forms.item()) if isinstance(x, Traced) else None
        if cell is None:
            raise ModelError(_ENCODES_COMPUTED)
        uses, name = self.uses[cell.column], self.names[cell.column]
        uses.fills.append(cell.fill)
        named = {cell_text(value): value for value in known}
        if len(named) < len(known):
            raise ModelError(f"two categories of {name!r} are spelled alike. Give the column one type.")
        uses.categories |= {text: value for text, value in named.items() if text not in uses.categories}
        limits.within(len(uses.categories), _MOST_CATEGORIES, f"categories in {name!r}")
        values = self.categories[cell.column] if self.is_final else [*known]
        table = codes([cell.fill.value if cell.fill and cell.fill.replaces(value) else value for value in values])
        if not np.isfinite(table).all():
            raise ModelError(
                f"it encodes a category of {name!r} as NaN. Give the OrdinalEncoder a number as its "
                "encoded_missing_value, or put an imputer before it."
            )
        result = self._looked_up(cell.column, table)
        if not (table % 1).any():
            self._whole.update(result.forms.tolist())
        return result

    def _looked_up(self, column: int, table: Array) -> Traced:
        """Return the row of a table that a column's category chooses."""
        if not self.is_final:  # Any value that depends on the input will do, since this trace is not kept.
            return self._stand_in[np.zeros(table.shape[1], dtype=int)]
        group = self.inputs[0][[*self.columns[column].inputs]]
        ids = group.ids[table.argmax(axis=0)]
        is_sum = (np.count_nonzero(table, axis=0) != 1) | (table.max(axis=0) != 1)
        if is_sum.any():
            ids[is_sum] = self.ids_of(algebra.linear(group, table[:, is_sum]))
        return Traced(self, ids)

    @property
    def has_categories(self) -> bool:
        return any(uses.categories for uses in self.uses.values())

    def fills_nan(self, column: int) -> bool:
        """Tell whether every step that reads a column is behind an imputer of NaN."""
        return all(fill and fill.replaces_nan for fill in self._fills_met()[column])

    def found(self, leave_out: bool = True) -> list[Column]:
        """Return the columns as this trace has used them. Those that it has not read get no input, with `leave_out`."""
        columns, first, met = [], 0, self._fills_met()
        for n, name in enumerate(self.names):
            categories = self.uses[n].categories
            count = len(categories) or (1 if met[n] or not leave_out else 0)
            columns.append(Column(name, tuple(range(first, first + count)), (*categories,), _fills(categories, met[n])))
            first += count
        return columns

    def _fills_met(self) -> dict[int, list[Fill | None]]:
        """Return for each column the fill, or None, behind which each step has read it."""
        met = defaultdict(list, {n: [*uses.fills] for n, uses in self.uses.items()})
        for column, fill in map(self._cells.__getitem__, sorted(self._read)):
            if fill and _is_number(fill.marker):
                raise ModelError(_REPLACES_NUMBER)
            met[column].append(fill)
        return met


def table_of(x: Value) -> RawTable:
    """Return the table that a pipeline's value comes from."""
    if not isinstance(x, Traced) or not isinstance(x.trace, RawTable):
        raise ModelError("a step gets no column of the table. Check the pipeline.")
    return x.trace


def traced_table(
    names: Sequence[str], words: Collection[int], run: Callable[[RawTable], Network], leave_out: bool = False
) -> tuple[Network, RawTable]:
    """Trace a pipeline with `run`. Ignored columns get no input if any is text or a category, or with `leave_out`."""
    table = RawTable(names, words)
    network = run(table)
    if table.has_categories or words or (leave_out and not all(column.inputs for column in table.found())):
        table = RawTable(names, words, table)
        network = run(table)
    else:
        table.columns = table.found(leave_out=False)
        if not any(column.fills for column in table.columns):
            return network, table
    ignored = [f"{column.name!r:.60}" for column in table.columns if not column.inputs]
    caveats = (*network.caveats, _IGNORED.format(", ".join(ignored))) if ignored else network.caveats
    has_numbers = any(column.inputs and not column.categories for column in table.columns)
    details: dict[str, Any] = {"input_names": input_names_of(table.columns), "columns": tuple(table.columns)}
    return replace(network, **details, caveats=caveats, domain=None if has_numbers else Domain(0, 1)), table


def _fills(categories: dict[str, Any], met: Sequence[Fill | None]) -> tuple[tuple[str, Fraction | str], ...]:
    """A cell is filled in only if every step that reads the column gets the same value for it."""
    absent = sorted((name for name, value in categories.items() if is_absent(value)), reverse=True)
    fills: dict[str, Fraction | str] = {"": absent[0]} if absent else {}
    if len({fill and (fill.cell, cell_text(fill.value)) for fill in met}) == 1 and (fill := met[0]):
        if cell_text(fill.value) in categories:
            fills.setdefault(fill.cell, cell_text(fill.value))
        elif not categories and _is_number(fill.value):
            fills[fill.cell] = exact(fill.value)
    return tuple(fills.items())


def is_absent(value: Any) -> bool:
    """Tell whether a category is None, NaN or pandas' NA."""
    return not isinstance(value, str) and cell_text(value) in ("None", "nan", "<NA>")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.bool_) and bool(np.isfinite(value))
