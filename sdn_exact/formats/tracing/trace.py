"""The record of one traced model: every affine form that it computed, and its layers so far.

A traced tensor is a plain integer array of *ids*, so any operator that only moves values is applied to the ids as it
stands. An id names a *form* and a *lane*: the sample of the batch that it depends on, counted from 1, or 0 for a
constant. Id 0 is the number zero. Equal work in different lanes gives the same form, so a batch costs little more
than one sample, and "alike and apart" is a comparison of integers.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn, TypeVar

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.tracing.markers import Ending, Infinity
from sdn_exact.formats.tracing.sparse import Sparse, is_worth_keeping_sparse
from sdn_exact.model.activations import Activation, Door
from sdn_exact.model.network import Affine, Layer
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.stopping import poll

_Result = TypeVar("_Result")
_STEP_BYTES = 8192  # Charged for every step, so that countless tiny ones reach the limit too.


class NotABatch(Exception):
    """The rows of the leading dimension are mixed, or treated differently."""


@dataclass(frozen=True, eq=False)
class Traced:
    """A tensor that depends on the input."""

    trace: Trace
    ids: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ids.shape

    @property
    def ndim(self) -> int:
        return self.ids.ndim

    @property
    def size(self) -> int:
        return self.ids.size

    @property
    def forms(self) -> Array:
        return np.asarray(self.ids // (self.trace.samples + 1))

    def with_forms(self, forms: Array) -> Traced:
        """Return other forms in the same lanes."""
        return Traced(self.trace, self.ids + (forms - self.forms) * (self.trace.samples + 1))

    def reshape(self, *shape: Any) -> Traced:
        return Traced(self.trace, self.ids.reshape(*shape))

    def transpose(self, *axes: Any) -> Traced:
        return Traced(self.trace, self.ids.transpose(*axes))

    def __getitem__(self, index: Any) -> Traced:
        return Traced(self.trace, np.asarray(self.ids[index]))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise ModelError(
            "a weight, bound, index or condition depends on the input, so this step is not affine. Make it a constant."
        )


Value = Traced | Array
"""A constant is an array of floats, integers or Fractions."""


def exact_matrix(values: Value) -> Matrix:
    values = np.asarray(values)
    try:
        return Matrix.from_floats(values) if values.dtype.kind in "fb" else Matrix.of(values)
    except (ValueError, OverflowError, AttributeError):
        raise ModelError(
            "a weight is NaN, infinite or not a number. Training may have diverged: export from a sound checkpoint."
        ) from None


class Trace:
    """Column 0 of a form is its constant term, and column s + 1 its weight on signal s.

    `conditions` gives the form whose sign decides each step, by the step's column. `thresholded_logits` gives the
    logit of each form that is a lone `logit > 0`. `spare_layers` are left out of the network unless something reads
    them. `float_types` names the types in which the model is known to round.
    """

    def __init__(self, shapes: Sequence[Sequence[int]], samples: int = 1) -> None:
        """Start with one input of each shape. With `samples` above 1, the leading dimensions are taken for a batch."""
        self.samples = samples
        self.step = "the input"
        self.layers: list[Layer] = []
        self.caveats: list[str] = []
        self.class_names: tuple[str, ...] | None = None
        self.conditions: dict[int, int] = {}
        self.thresholded_logits: dict[int, int] = {}
        self.spare_layers: set[int] = set()
        self.float_types: set[str] = set()
        self._infinities: Array | None = None  # the ids of -inf, 0 and inf
        self._blocks: list[Sparse | Sequence[Ending]] = []
        self._first_forms, self._first_signals = [0], [0]
        self._spent = self._weights = self._dense_weights = 0
        self.constant(np.zeros(1))
        sizes = [math.prod(limits.allowed_shape(shape)) // samples for shape in shapes]
        self.input_count = sum(sizes)
        ids = self._ids(self._new_signals(self.input_count), np.arange(1, samples + 1)[:, None])
        parts = np.split(ids, np.cumsum(sizes)[:-1], axis=1)
        self.inputs = [Traced(self, part.reshape(shape)) for part, shape in zip(parts, shapes)]

    def spend(self, size: int) -> None:
        """Count the bytes of a step against the limit. Every step comes here, so this is also where a trace stops."""
        poll()
        self._spent += size
        limits.within(self._spent, limits.COMPOSING_BYTES, "bytes of exact weights to compose")

    def note(self, caveat: str) -> None:
        if caveat not in self.caveats:
            self.caveats.append(caveat)

    def constant(self, values: Array) -> Array:
        """Return ids for an array of numbers."""
        distinct, which = np.unique(values, return_inverse=True)
        self.spend(64 * len(distinct))
        signs = np.where(distinct == np.inf, 1, np.where(distinct == -np.inf, -1, 0))
        finite = np.where(signs, 0, distinct) if signs.any() else distinct
        ids = self._ids(self._store(Sparse.regular(np.zeros((len(distinct), 1), dtype=int), exact_matrix(finite))), 0)
        return self.with_infinities(ids, signs)[which].reshape(np.shape(values))

    def ids_of(self, value: Value) -> Array:
        return value.ids if isinstance(value, Traced) else self.constant(value)

    def infinite_signs(self, ids: Array) -> Array | None:
        """Return -1 for each -inf, 1 for each inf and 0 for the rest; or None if all are finite."""
        if self._infinities is None:
            return None
        signs = np.where(ids == self._infinities[2], 1, np.where(ids == self._infinities[0], -1, 0))
        return signs if signs.any() else None

    def with_infinities(self, ids: Array, signs: Array) -> Array:
        """Return the ids, with an infinity wherever a sign is not 0."""
        if not signs.any():
            return ids
        if self._infinities is None:
            self._infinities = np.insert(self._ids(self._store([Infinity(self.step)] * 2), 0), 1, 0)
        return np.where(signs, self._infinities[signs + 1], ids)

    def linear(self, ids: Array, weights: Matrix) -> Array:
        """Return `ids @ weights`, for a table of ids."""
        forms, lanes = self.apart(ids)
        forms, back = self._distinct(forms)
        self.spend(16 * len(forms) * weights.numerators.size)
        columns = np.repeat(forms, weights.shape[1], axis=0)
        values = Matrix(np.tile(weights.numerators.T, (len(forms), 1)), weights.denominator)
        return self._ids(self._combine(columns, values).reshape(len(forms), weights.shape[1])[back], lanes[:, None])

    def scale(self, ids: Array, factors: Array) -> Array:
        """Multiply entry by entry, with broadcasting."""
        distinct, which = np.unique(factors, return_inverse=True)
        ids, which = np.broadcast_arrays(ids, which.reshape(np.shape(factors)))
        forms, lanes = self.apart(ids.reshape(-1, 1))
        pairs, back = self._distinct(np.column_stack([forms, which.ravel()]))
        scaled = self._combine(pairs[:, :1], exact_matrix(distinct)[pairs[:, 1:]])
        return self._ids(scaled[back], lanes).reshape(ids.shape)

    def activate(self, groups: Array, activation: Activation) -> Array:
        """Add a layer for a table of ids with one group a row. Each row of a sliding door is a layer of its own."""
        forms, back, lanes = self.one_sample(groups)
        outputs = []
        for part in forms if isinstance(activation, Door) else [forms.ravel()]:
            self.layers.append(Layer(self.affine(part), activation))
            outputs.append(self._new_signals(self.layers[-1].outputs))
        return self._ids(np.concatenate(outputs).reshape(len(forms), -1)[back], lanes[:, None])

    def one_sample(self, groups: Array) -> tuple[Array, Array, Array]:
        """Return the groups of forms that every sample has; and for each row of `groups`, its place and its lane."""
        forms, lanes = self.apart(groups)
        count = len(groups) // self.samples
        if not count:
            raise ModelError("a tensor is empty. Check the model's shapes.") if self.samples == 1 else NotABatch
        if count * self.samples != len(groups):
            raise NotABatch
        limits.within(count, limits.SIGNALS, "neurons in one layer")
        lanes = np.where(lanes == 0, np.arange(len(groups)) // count + 1, lanes)  # a constant suits any lane
        order = np.argsort(lanes, kind="stable")
        by_sample = forms[order].reshape(self.samples, count, groups.shape[1])
        in_order = (np.diff(order[::count]) > 0).all()
        if not in_order or (np.bincount(lanes)[1:] != count).any() or (by_sample != by_sample[0]).any():
            raise NotABatch
        return by_sample[0], np.argsort(order) % count, lanes

    def end(self, endings: Sequence[Sequence[Ending]], back: Array, lanes: Array) -> Array:
        """Return ids for one sample's table of endings, spread over the batch as `one_sample` said."""
        forms = self._store([ending for row in endings for ending in row])
        return self._ids(forms.reshape(len(endings), -1)[back], lanes[:, None])

    def ending(self, form: int) -> Ending | None:
        index = bisect_right(self._first_forms, form) - 1
        block = self._blocks[index]
        return None if isinstance(block, Sparse) else block[form - self._first_forms[index]]

    def rows(self, forms: Array) -> Sparse:
        distinct, back = np.unique(forms, return_inverse=True)
        rows = self._gather(distinct)
        limits.within(int(rows.lengths[back].sum()), limits.WEIGHTS, "weights in one step")
        return rows.take(back)

    def affine(self, forms: Array) -> Affine:
        """Write forms as a matrix that reads whole layers, so that a plain chain stays one."""
        distinct, back = np.unique(forms, return_inverse=True)
        rows, firsts = self._gather(distinct), self._first_signals
        signals = rows.columns[rows.columns > 0] - 1
        low, high = (signals.min(), signals.max()) if signals.size else (firsts[-1] - 1,) * 2
        start, stop = firsts[bisect_right(firsts, low) - 1], firsts[bisect_left(firsts, high + 1)]
        nonzero, size = int(rows.lengths[back].sum()), len(forms) * int(stop - start + 1)
        self._dense_weights += size
        self._weights += nonzero if is_worth_keeping_sparse(nonzero, size) else size
        limits.within(self._weights, limits.WEIGHTS, "weights")
        values = Matrix(rows.numerators, rows.denominator).reduced()
        rows = Sparse(rows.starts, rows.columns, values.numerators, values.denominator).take(back)
        columns = np.where(rows.columns > 0, rows.columns - 1, stop) - start
        return Affine(rows.as_layer(columns, stop - start + 1, self._dense_weights), start)

    def _ids(self, forms: Array, lanes: Array | int) -> Array:
        return np.asarray(forms * (self.samples + 1) + lanes)

    def apart(self, ids: Array) -> tuple[Array, Array]:
        """Return the forms of a table of ids, and the one lane of each row."""
        forms, lanes = np.divmod(ids, self.samples + 1)
        lane = lanes.max(axis=1, initial=0)
        if ((lanes != 0) & (lanes != lane[:, None])).any():
            raise NotABatch
        return forms, lane

    def _distinct(self, table: Array) -> tuple[Array, Array]:
        if self.samples == 1:
            return table, np.arange(len(table))
        places: dict[bytes, int] = {}
        back = np.array([places.setdefault(row.tobytes(), len(places)) for row in table], dtype=int)
        return table[np.unique(back, return_index=True)[1]], back

    def _combine(self, forms: Array, weights: Matrix) -> Array:
        """Store the weighted sum of each row of a table of forms."""
        distinct, columns = np.unique(forms, return_inverse=True)
        return self._store(
            Sparse.regular(columns.reshape(forms.shape), weights).times(self._gather(distinct), self.spend)
        )

    def _gather(self, forms: Array) -> Sparse:
        """Return the rows of forms given in ascending order."""
        if not forms.size:
            raise ModelError("a tensor is empty. Check the model's shapes.")
        indices, firsts = np.unique(np.searchsorted(self._first_forms, forms, side="right") - 1, return_index=True)
        parts = []
        for index, chosen in zip(indices, np.split(forms, firsts[1:])):
            block = self._blocks[index]
            if not isinstance(block, Sparse):
                raise block[0].misuse()
            parts.append(block.take(chosen - self._first_forms[index]))
        return Sparse.stack(parts)

    def _store(self, block: Sparse | Sequence[Ending]) -> Array:
        self.spend(_STEP_BYTES)
        self._blocks.append(block)
        self._first_forms.append(self._first_forms[-1] + len(block))
        return np.arange(*self._first_forms[-2:])

    def _new_signals(self, count: int) -> Array:
        self._first_signals.append(self._first_signals[-1] + count)
        limits.within(self._first_signals[-1], limits.SIGNALS, "inputs and neurons")
        columns = np.arange(*self._first_signals[-2:])[:, None] + 1
        return self._store(Sparse.regular(columns, Matrix(np.ones((count, 1), dtype=object))))


def traced_by_sample(shapes: Sequence[Sequence[int]], run: Callable[[Trace], _Result]) -> _Result:
    """Take a common leading dimension for a batch if the model treats its rows alike and apart, and else for data."""
    leading = {shape[0] if len(shape) > 1 else 1 for shape in shapes}
    if len(leading) == 1 and leading != {1}:
        with suppress(NotABatch):
            return run(Trace(shapes, leading.pop()))
    return run(Trace(shapes))


def number(value: Any) -> Array:
    """Return a Python or numpy number as an exact constant."""
    return np.array(value, dtype=object if isinstance(value, Fraction) else np.float64)
