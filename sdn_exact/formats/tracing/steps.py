"""Comparisons, and what a model does with them: steps, selections and masks.

A truth value is the number 0 or 1, made by a gate layer. The trace remembers each step's condition, so a selection
is built from the condition itself, and is a ReLU wherever it is continuous. Steps that end up unread are left out.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from sdn_exact.formats import limits
from sdn_exact.formats.tracing import algebra, endings
from sdn_exact.formats.tracing.algebra import add, negate, stack, subtract
from sdn_exact.formats.tracing.sparse import Sparse
from sdn_exact.formats.tracing.trace import Traced, Value, number
from sdn_exact.model.activations import Abs, Gate, LeakyRelu, Relu
from sdn_solvers.matrix import Array, Matrix


def step(condition: Value) -> Value:
    """Return 1 where `condition` > 0, and 0 elsewhere."""
    if not isinstance(condition, Traced):
        return np.asarray(condition > 0).astype(int)
    trace = condition.trace
    result = _gate(condition, number(1))
    trace.spare_layers.add(len(trace.layers) - 1)
    trace.conditions.update(zip(_rows(result).columns.tolist(), condition.forms.ravel().tolist()))
    return result


def negation(truth: Value) -> Value:
    return subtract(number(1), truth)


def any_of(truths: Value) -> Value:
    """Reduce the last axis."""
    return step(subtract(algebra.total(truths, [-1]), number(0.5)))


def all_of(truths: Value) -> Value:
    """Reduce the last axis."""
    return step(subtract(algebra.total(truths, [-1]), number(truths.shape[-1] - 0.5)))


def both(a: Value, b: Value) -> Value:
    return all_of(stack([a, b]))


def either(a: Value, b: Value) -> Value:
    return any_of(stack([a, b]))


def nonzero(x: Value) -> Value:
    return x if is_whole(x, 0, 1) else any_of(_sides(x))


def less(a: Value, b: Value) -> Value:
    return step(subtract(b, a))


def greater(a: Value, b: Value) -> Value:
    """Return a > b. A lone logit > 0, or its sigmoid > 1/2, is the class if the model returns it."""
    if endings.is_score(a):
        return endings.above_half(a, b)
    truth = less(b, a)
    against_zero = not isinstance(b, Traced) and b.size == 1 and b.item() == 0
    if against_zero and isinstance(a, Traced) and isinstance(truth, Traced) and a.size == a.trace.samples:
        a.trace.thresholded_logits[truth.forms.item(0)] = a.forms.item(0)
    return truth


def at_least(a: Value, b: Value) -> Value:
    return negation(less(a, b))


def at_most(a: Value, b: Value) -> Value:
    return negation(less(b, a))


def unequal(a: Value, b: Value) -> Value:
    return nonzero(subtract(a, b))


def equal(a: Value, b: Value) -> Value:
    return negation(unequal(a, b))


def sign(x: Value) -> Value:
    return algebra.linear(_sides(x), np.array([[1], [-1]]))[..., 0]


def heaviside(x: Value, at_zero: Value) -> Value:
    positive, negative = step(x), step(negate(x))
    return add(positive, multiply(negation(add(positive, negative)), at_zero))


def shrink(x: Value, threshold: Value, bias: Value) -> Value:
    """Return x + bias below -threshold, otherwise x - bias above threshold, and otherwise 0."""
    below, above = less(x, negate(threshold)), less(threshold, x)
    upper = select(above, subtract(x, bias), number(0))
    if np.all(np.asarray(threshold) >= 0):  # The two sides are apart, so each can be a ReLU or a gate of x alone.
        return add(select(below, add(x, bias), number(0)), upper)
    return select(below, add(x, bias), upper)


def select(truth: Value, a: Value, b: Value) -> Value:
    """Return a where `truth` holds, and b elsewhere."""
    algebra.common_shape(truth, a, b)
    if not isinstance(truth, Traced):
        return algebra.move(lambda left, right: np.where(truth, left, right), a, b)
    if not isinstance(a, Traced) and not isinstance(b, Traced):
        return add(algebra.multiply(truth, subtract(a, b)), b)
    single = _single_steps(truth)
    if single is None:
        return _switch(subtract(truth, number(0.5)), a, b)
    condition, when_above, when_not = single
    return _switch(condition, select(when_above != 0, a, b), select(when_not != 0, a, b))


def multiply(a: Value, b: Value) -> Value:
    """Return a product. Both factors may depend on the input if one is a weighted sum of steps, such as a mask."""
    if isinstance(a, Traced) and isinstance(b, Traced):
        if is_whole(a, 0, 1) and is_whole(b, 0, 1):
            return both(a, b)
        for factor, other in ((a, b), (b, a)):
            if _is_stepwise(factor):
                return _masked(*_aligned(factor, other))
    return algebra.multiply(a, b)


def is_whole(x: Value, least: int, most: int) -> bool:
    """Tell whether every entry is a sum of steps that is sure to be a whole number within these bounds."""
    if not isinstance(x, Traced) or not _is_stepwise(x):
        return False
    rows = _rows(x)
    weights, is_step = rows.numerators // rows.denominator, rows.columns > 0
    lows = _row_sums(rows, np.where(is_step, np.minimum(weights, 0), weights))
    highs = _row_sums(rows, np.where(is_step, np.maximum(weights, 0), weights))
    return not (rows.numerators % rows.denominator).any() and least <= lows.min() and highs.max() <= most


def _masked(factor: Traced, x: Traced) -> Value:
    """Multiply out a weighted sum of steps."""
    if single := _single_steps(factor):
        condition, when_above, when_not = single
        return _switch(condition, algebra.multiply(x, when_above), algebra.multiply(x, when_not))
    rows = _rows(factor)
    is_step = rows.columns > 0
    terms = x.reshape(-1)[rows.rows]
    terms.ids[is_step] = _gated(_conditions(factor, rows), terms[is_step]).ids
    table = np.zeros(limits.allowed_shape([len(rows), max(rows.lengths.max(), 1)]), dtype=int)
    if terms.size:
        weights = Matrix(rows.numerators, rows.denominator).fractions()
        table[rows.rows, np.arange(terms.size) - rows.starts[rows.rows]] = x.trace.scale(terms.ids, weights)
    return algebra.total(Traced(x.trace, table), [-1]).reshape(x.shape)


def _switch(condition: Value, above: Value, otherwise: Value) -> Value:
    """Return `above` where the condition is > 0, and `otherwise` elsewhere."""
    condition, above, otherwise = _aligned(condition, above, otherwise)
    slopes = set(zip(_ratios(above, condition), _ratios(otherwise, condition)))
    if len(slopes) == 1:
        right, left = slopes.pop()
        if right is not None and left is not None:
            return _hinge(condition, right, left)
    return add(otherwise, _gated(*_aligned(condition, subtract(above, otherwise))))


def _hinge(x: Value, right: Fraction, left: Fraction) -> Value:
    """Return the function with these slopes on either side of 0, facing the way in which it is usually written."""
    if right == left:
        return algebra.multiply(x, number(right))
    if right == 0 or (right != 1 and (left == -1 or abs(left) > abs(right))):
        x, right, left = negate(x), -left, -right
    activation = Relu() if left == 0 else Abs() if left == -right else LeakyRelu(left / right)
    return algebra.multiply(algebra.each(x, activation), number(right))


def _gated(condition: Traced, x: Traced) -> Traced:
    """Return x where the condition is > 0, and 0 elsewhere. For a multiple of the condition, that is a ReLU."""
    trace, ids = x.trace, np.zeros(x.shape, dtype=int)
    ratios = np.array([*_ratios(x, condition)], dtype=object).reshape(x.shape)
    jumps = np.array([ratio is None for ratio in ratios.flat], dtype=bool).reshape(x.shape)
    bends = ~jumps & (ratios != 0)
    if bends.any():
        ids[bends] = trace.scale(trace.activate(condition.ids[bends][:, None], Relu())[:, 0], ratios[bends])
    if jumps.any():
        ids[jumps] = _gate(condition[jumps], x[jumps]).ids
    return Traced(trace, ids)


def _gate(condition: Traced, x: Value) -> Traced:
    pairs = np.stack([part.ids for part in _aligned(condition, x)], axis=-1)
    return Traced(condition.trace, condition.trace.activate(pairs.reshape(-1, 2), Gate()).reshape(pairs.shape[:-1]))


def _sides(x: Value) -> Value:
    return step(stack([x, negate(x)]))


def _ratios(x: Traced, condition: Traced) -> Iterator[Fraction | None]:
    """Yield for each entry the k with x = k · condition, or None if there is none."""
    if not x.size:
        return
    tops, bottoms = _rows(x), _rows(condition)
    for index in range(x.size):
        (columns, top), (others, bottom) = tops.row(index), bottoms.row(index)
        if not top.any():
            yield Fraction(0)
        elif np.array_equal(columns, others) and bottom[0] and (top * bottom[0] == bottom * top[0]).all():
            yield Fraction(top[0] * bottoms.denominator, bottom[0] * tops.denominator)
        else:
            yield None


def _single_steps(x: Traced) -> tuple[Traced, Array, Array] | None:
    """If each entry hangs on one step, return its condition, its value where that is > 0, and its value elsewhere."""
    rows = _rows(x)
    is_step = rows.columns > 0
    if not _is_stepwise(x) or not np.array_equal(rows.rows[is_step], np.arange(x.size)):
        return None
    sums = (_row_sums(rows, terms) for terms in (rows.numerators, np.where(is_step, 0, rows.numerators)))
    when_above, when_not = (Matrix(values, rows.denominator).fractions().reshape(x.shape) for values in sums)
    return _conditions(x, rows).reshape(x.shape), when_above, when_not


def _conditions(x: Traced, rows: Sparse) -> Traced:
    """Return the condition of every step in the rows of x."""
    is_step = rows.columns > 0
    forms = np.array([x.trace.conditions[column] for column in rows.columns[is_step].tolist()], dtype=int)
    return x.reshape(-1)[rows.rows[is_step]].with_forms(forms)


def _is_stepwise(x: Traced) -> bool:
    return set(_rows(x).columns.tolist()) - {0} <= x.trace.conditions.keys()


def _aligned(*values: Value) -> list[Traced]:
    """Broadcast values, some of them traced, against each other. Entries that meet must be of one sample."""
    trace = next(value.trace for value in values if isinstance(value, Traced))
    ids = trace.ids_of(stack(values))
    trace.apart(ids.reshape(-1, len(values)))
    return [Traced(trace, ids[..., index]) for index in range(len(values))]


def _rows(x: Traced) -> Sparse:
    return x.trace.rows(x.forms.ravel())


def _row_sums(rows: Sparse, terms: Array) -> Array:
    sums = np.zeros(len(rows), dtype=object)
    np.add.at(sums, rows.rows, terms)
    return sums
