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
from sdn_exact.formats.tracing import algebra
from sdn_exact.formats.tracing.markers import Ending
from sdn_exact.formats.tracing.trace import Trace, Traced, Value
from sdn_exact.model.columns import Column, cell_text, input_names_of
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact
from sdn_solvers.matrix import Array

_IGNORED = "The model does not read {}, so nothing there can change its answer."


class Fill(NamedTuple):
    """An imputer's rule. The cell "" stands for NaN and None."""

    cell: str
    value: Any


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
    fills: set[Fill | None] = field(default_factory=set)


class RawTable:
    """A trace whose inputs are the columns of a table. `cells` has an entry for each."""

    def __init__(self, names: Sequence[str], words: Collection[int] = (), earlier: RawTable | None = None) -> None:
        """`words` are the columns of text. The trace that came `earlier` says which columns are categories."""
        self.names, self.words, self.is_final = names, words, earlier is not None
        self.columns = earlier.found() if earlier else [Column(name, (n,)) for n, name in enumerate(names)]
        self._categories = {n: [*uses.categories.values()] for n, uses in earlier.uses.items()} if earlier else {}
        self.uses: dict[int, Uses] = defaultdict(Uses)
        inputs = sum(len(column.inputs) for column in self.columns)
        if not inputs:
            raise ModelError("it reads none of its columns. Check the model.")
        self.trace = Trace([(inputs,)])
        self.cells = Traced(self.trace, np.array([self._cell(n) for n in range(len(names))], dtype=int))
        self._cells = {form: Cell(n) for n, form in enumerate(self.cells.forms.tolist())}
        self.trace.watched = self._cells
        self._stand_in = self.trace.copies(self.trace.inputs[0][:1])
        self._whole: set[int] = set()

    def _cell(self, n: int) -> int:
        """A column of categories that are numbers can be computed with too."""
        column, inputs = self.columns[n], self.trace.inputs[0]
        values = self._categories.get(n, [])
        if n in self.words or not column.inputs or not all(map(_is_number, values)):
            return self._word(n)
        if not column.categories:
            return int(inputs.ids[column.inputs[0]])
        numbers = np.array([[exact(value)] for value in values], dtype=object)
        return int(self.trace.ids_of(algebra.linear(inputs[[*column.inputs]], numbers)).item())

    def _word(self, n: int) -> int:
        zero = np.zeros(1, dtype=int)
        return int(self.trace.end([[Word(f"the column {self.names[n]!r}")]], zero, zero + 1).item())

    def holds(self, x: Value) -> bool:
        """Tell whether every entry is a raw column."""
        return isinstance(x, Traced) and x.size > 0 and all(form in self._cells for form in x.forms.flat)

    def is_whole(self, x: Value) -> bool:
        """Tell whether every entry is an encoder's whole number."""
        return isinstance(x, Traced) and all(form in self._whole for form in x.forms.flat)

    def filled(self, x: Value, fills: Sequence[Fill]) -> Value:
        """Note an imputer's rule for each entry. No input of the network is missing, so no value changes."""
        if not isinstance(x, Traced):
            return x
        ids = x.ids.ravel().copy()
        cells = [self._cells.get(form) for form in x.forms.ravel().tolist()]
        raw = [place for place, cell in enumerate(cells) if cell and cell.fill is None]
        if raw:
            copies = self.trace.copies(Traced(self.trace, ids[raw]))
            ids[raw] = copies.ids
            for place, form in zip(raw, copies.forms.tolist()):
                self._cells[form] = Cell(self._cells[x.forms.item(place)].column, fills[place])
        return Traced(self.trace, ids.reshape(x.shape))

    def encoded(self, x: Value, known: Sequence[Any], codes: Callable[[list[Any]], Array]) -> Value:
        """Encode one entry. The encoder has the `known` categories, and `codes` gives its row for each of some."""
        cell = self._cells.get(x.forms.item()) if isinstance(x, Traced) else None
        if cell is None:
            raise ModelError(
                "it encodes a value that was computed from the columns, which is no piecewise-affine step. "
                "Encode the raw column, before any other step but an imputer."
            )
        uses = self.uses[cell.column]
        uses.fills.add(cell.fill)
        named = {cell_text(value): value for value in known}
        if len(named) < len(known):
            raise ModelError(f"two categories of {self.names[cell.column]!r} are spelled alike. Give it one type.")
        uses.categories = uses.categories | {name: named[name] for name in named if name not in uses.categories}
        values = self._categories[cell.column] if self.is_final else [*known]
        table = codes([cell.fill.value if cell.fill and _is_replaced(v, cell.fill) else v for v in values])
        if self.is_final:
            result = algebra.linear(self.trace.inputs[0][[*self.columns[cell.column].inputs]], table)
        else:  # Any value that depends on the input will do, since this trace is not kept.
            result = algebra.linear(self._stand_in, np.ones((1, table.shape[1]), dtype=int))
        if isinstance(result, Traced) and not (table % 1).any():
            self._whole.update(result.forms.tolist())
        return result

    @property
    def has_categories(self) -> bool:
        return any(uses.categories for uses in self.uses.values())

    def found(self, leave_out: bool = True) -> list[Column]:
        """Return the columns as this trace has used them. Those that it has not read get no input, with `leave_out`."""
        for form, cell in self._cells.items():
            if form in self.trace.read_forms:
                self.uses[cell.column].fills.add(cell.fill)
        columns, first = [], 0
        for n, name in enumerate(self.names):
            uses = self.uses[n]
            count = len(uses.categories) or (1 if uses.fills or not leave_out else 0)
            columns.append(Column(name, tuple(range(first, first + count)), tuple(uses.categories), _fills(uses)))
            first += count
        return columns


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
    inputs = input_names_of(table.columns)
    return replace(network, input_names=inputs, columns=tuple(table.columns), caveats=caveats), table


def _fills(uses: Uses) -> tuple[tuple[str, Fraction | str], ...]:
    """A cell is filled in only if every step that reads the column gets the same value for it."""
    absent = sorted((name for name, value in uses.categories.items() if is_absent(value)), reverse=True)
    fills: dict[str, Fraction | str] = {"": absent[0]} if absent else {}
    if len(uses.fills) == 1 and (fill := next(iter(uses.fills))):
        if cell_text(fill.value) in uses.categories:
            fills[fill.cell] = cell_text(fill.value)
        elif not uses.categories and _is_number(fill.value):
            fills[fill.cell] = exact(fill.value)
    return tuple(fills.items())


def is_absent(value: Any) -> bool:
    """Tell whether a category is None, NaN or pandas' NA."""
    return not isinstance(value, str) and cell_text(value) in ("None", "nan", "<NA>")


def _is_replaced(value: Any, fill: Fill) -> bool:
    return cell_text(value) in ((fill.cell,) if fill.cell or isinstance(value, str) else ("nan", "<NA>"))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.bool_) and bool(np.isfinite(value))
