"""Exact tensor arithmetic on traced and constant values, with numpy's shapes and broadcasting."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.tracing.trace import Traced, Value, exact_matrix, number
from sdn_exact.model.activations import Abs, Activation, Clip, LeakyRelu, Max, Min, Relu
from sdn_solvers.matrix import Array, Matrix, nearest_float

# Exporters write "no bound" as the largest float.
_UNBOUNDED = (float(np.finfo(np.float32).max), float(np.finfo(np.float64).max), math.inf)
_ROUNDED_NORMALISATION = "Batch normalisation's 1/sqrt(variance + epsilon) is irrational, and was rounded to float64."


def move(function: Callable[..., Any], *values: Value) -> Value:
    """Apply a function that only rearranges, repeats or drops the entries of its arguments, or inserts zeros."""
    trace = next((value.trace for value in values if isinstance(value, Traced)), None)
    if trace is None:
        if len({np.asarray(value).dtype for value in values}) > 1 and not all(map(is_integer, values)):
            values = tuple(np.asarray(value).astype(object) for value in values)
        return np.asarray(function(*values))
    ids = np.asarray(function(*map(trace.ids_of, values)))
    trace.spend(ids.nbytes)
    return Traced(trace, ids)


def is_integer(value: Value) -> bool:
    return not isinstance(value, Traced) and value.dtype.kind in "iub"


def common_shape(*values: Value) -> tuple[int, ...]:
    return limits.allowed_shape(np.broadcast_shapes(*(value.shape for value in values)))


def stack(values: Sequence[Value]) -> Value:
    """Broadcast values against each other, and line them up along a new last axis."""
    limits.allowed_shape([*common_shape(*values), len(values)])
    return move(lambda *arrays: np.stack(np.broadcast_arrays(*arrays), axis=-1), *values)


def add(*values: Value) -> Value:
    return _signed_sum(stack(values), np.ones(len(values), dtype=int))


def subtract(a: Value, b: Value) -> Value:
    return _signed_sum(stack([a, b]), np.array([1, -1]))


def negate(x: Value) -> Value:
    return multiply(x, np.array(-1))


def multiply(a: Value, b: Value) -> Value:
    shape = common_shape(a, b)
    if isinstance(b, Traced):
        a, b = b, a
    if isinstance(b, Traced):
        raise ModelError("it multiplies two values that both depend on the input, which is not affine. Remove it.")
    if isinstance(a, Traced):
        return a if shape == a.shape and np.all(b == 1) else _scaled(a, b)
    return _constant(lambda left, right: left * right, a, b, math.prod(shape))


def divide(a: Value, b: Value) -> Value:
    divisors = exact_matrix(b).fractions()
    if not np.all(divisors != 0):
        raise ModelError("it divides by zero. Check for a feature that is constant in the training data.")
    return multiply(a, np.asarray(1 / divisors, dtype=object))


def linear(x: Value, weights: Value) -> Value:
    """Return `x @ weights` for a constant matrix."""
    if weights.ndim != 2 or x.shape[-1:] != weights.shape[:1]:
        raise ModelError(f"the shapes {x.shape} and {weights.shape} do not fit. Check the shape of the input.")
    shape = limits.allowed_shape([*x.shape[:-1], weights.shape[1]])
    rows = x.reshape(math.prod(shape[:-1]), weights.shape[0])
    if isinstance(rows, Traced):
        return Traced(rows.trace, rows.trace.linear(rows.ids, exact_matrix(weights)).reshape(shape))
    cost = math.prod(shape) * (1 + weights.shape[0] // 64)
    return _constant(lambda left, right: left @ right, rows, np.asarray(weights), cost).reshape(shape)


def dense(x: Value, weights: Value, bias: Value) -> Value:
    return add(linear(x, weights), bias)


def matmul(a: Value, b: Value) -> Value:
    if b.ndim == 1:
        return matmul(a, b[:, None])[..., 0]
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :]
    if b.ndim == 2 and not isinstance(b, Traced):
        return linear(a, b)
    if a.ndim == 2 and not isinstance(a, Traced):
        return _swapped(linear(_swapped(b), a.T))
    if a.shape[-1] != b.shape[-2]:
        raise ModelError(f"the shapes {a.shape} and {b.shape} do not fit. Check the shape of the input.")
    return total(multiply(a[..., None], b[..., None, :, :]), [-2])


def grouped(x: Value, axes: Sequence[int], keep: bool = False) -> Value:
    """Merge some axes into a last one. With `keep`, they also stay behind with size 1."""
    chosen = sorted({range(x.ndim)[axis] for axis in axes})
    rest = [axis for axis in range(x.ndim) if axis not in chosen]
    shape = [1 if axis in chosen else x.shape[axis] for axis in (range(x.ndim) if keep else rest)]
    return x.transpose(rest + chosen).reshape([*shape, math.prod(x.shape[axis] for axis in chosen)])


def total(x: Value, axes: Sequence[int], keep: bool = False) -> Value:
    groups = grouped(x, axes, keep)
    return linear(groups, np.ones((groups.shape[-1], 1), dtype=int))[..., 0]


def mean(x: Value, axes: Sequence[int], keep: bool = False) -> Value:
    return divide(total(x, axes, keep), number(grouped(x, axes).shape[-1]))


def running_total(x: Value, axis: int, exclusive: bool = False, reverse: bool = False) -> Value:
    terms = np.triu(np.ones(limits.allowed_shape([x.shape[axis]] * 2), dtype=int), 1 if exclusive else 0)
    return _swapped(linear(_swapped(x, axis, -1), terms.T if reverse else terms), axis, -1)


def activate(groups: Value, activation: Activation) -> Value:
    """Apply an activation along the last axis."""
    rows = groups.reshape(-1, groups.shape[-1])
    if isinstance(rows, Traced):
        return Traced(rows.trace, rows.trace.activate(rows.ids, activation).reshape(*groups.shape[:-1], -1))
    result = activation.apply(exact_matrix(rows).fractions()).reshape(*groups.shape[:-1], -1)
    return result.astype(int) if is_integer(rows) else result


def each(x: Value, activation: Activation) -> Value:
    return activate(x[..., None], activation)[..., 0]


def relu(x: Value) -> Value:
    return each(x, Relu())


def absolute(x: Value) -> Value:
    return each(x, Abs())


def leaky_relu(x: Value, slopes: Value) -> Value:
    distinct = np.unique(slopes)
    if len(distinct) == 1:
        return each(x, LeakyRelu(exact_matrix(distinct).fractions()[0]))
    return add(multiply(x, slopes), multiply(relu(x), subtract(number(1), slopes)))


def extreme(x: Value, axes: Sequence[int], keep: bool = False, *, smallest: bool = False) -> Value:
    groups = _unmasked(grouped(x, axes, keep), 1 if smallest else -1)
    size = groups.shape[-1]
    return (groups if size == 1 else activate(groups, Min(size) if smallest else Max(size)))[..., 0]


def clip(x: Value, lower: Any = None, upper: Any = None) -> Value:
    """Return min(max(x, lower), upper) for two numbers. With one bound alone this is a ReLU."""
    low, high = (None if bound is None else np.asarray(bound).reshape(()) for bound in (lower, upper))
    low = None if low is None or -low.item() in _UNBOUNDED else low
    high = None if high is None or high.item() in _UNBOUNDED else high
    if low is None:
        return x if high is None else subtract(high, relu(subtract(high, x)))
    if high is None:
        return add(relu(subtract(x, low)), low)
    return np.full(x.shape, high) if low.item() >= high.item() else each(x, Clip(low.item(), high.item()))


def batch_norm(x: Value, scale: Value, bias: Value, centre: Value, variance: Value, epsilon: float) -> Value:
    """Normalise along axis 1 with stored statistics. The inverse square root is the only number that is rounded."""
    squares = exact_matrix(add(variance, number(epsilon))).fractions().ravel()
    if (squares <= 0).any():
        raise ModelError("its variance plus epsilon is not positive. Export from a sound checkpoint.")
    roots = np.array([*map(_inverse_root, squares)])
    if isinstance(x, Traced) and any(Fraction(root) ** 2 * square != 1 for root, square in zip(roots, squares)):
        x.trace.note(_ROUNDED_NORMALISATION)
    shape = [*scale.shape, *[1] * (x.ndim - 1 - scale.ndim)]
    factors = multiply(scale, roots.reshape(variance.shape))
    return add(multiply(x, factors.reshape(shape)), subtract(bias, multiply(centre, factors)).reshape(shape))


def _signed_sum(terms: Value, signs: Array) -> Value:
    """Add up the last axis. An infinite term makes its sum infinite."""
    if not isinstance(terms, Traced) or (infinite := terms.trace.infinite_signs(terms.ids)) is None:
        return linear(terms, signs[:, None])[..., 0]
    lowest, highest = (infinite * signs).min(axis=-1), (infinite * signs).max(axis=-1)
    if (lowest * highest < 0).any():
        raise ModelError("it adds infinities of both signs, which gives NaN. Correct the masks.")
    trace = terms.trace
    finite = _signed_sum(Traced(trace, np.where(infinite, 0, terms.ids)), signs)
    return Traced(trace, trace.with_infinities(trace.ids_of(finite), lowest + highest))


def _scaled(x: Traced, factors: Array) -> Traced:
    trace, infinite = x.trace, x.trace.infinite_signs(x.ids)
    if infinite is None:
        return Traced(trace, trace.scale(x.ids, factors))
    if ((infinite != 0) & (factors == 0)).any():
        raise ModelError("it multiplies an infinity by 0, which gives NaN. Correct the mask.")
    finite = trace.scale(np.where(infinite, 0, x.ids), factors)
    return Traced(trace, trace.with_infinities(finite, np.where(factors < 0, -infinite, infinite)))


def _unmasked(groups: Value, losing_sign: int) -> Value:
    """Take the infinities that cannot win out of each group. A short group repeats its last entry, losing the tie."""
    if not isinstance(groups, Traced) or (infinite := groups.trace.infinite_signs(groups.ids)) is None:
        return groups
    masked = infinite == losing_sign
    counts = np.maximum((~masked).sum(axis=-1, keepdims=True), 1)
    places = np.minimum(np.arange(counts.max()), counts - 1)
    order = np.take_along_axis(np.argsort(masked, axis=-1, kind="stable"), places, axis=-1)
    return Traced(groups.trace, np.take_along_axis(groups.ids, order, axis=-1))


def _inverse_root(square: Fraction) -> float:
    """Return 1/sqrt(square), correctly rounded: an odd last bit stands for whatever the integer root cut off."""
    shift = 64 + square.numerator.bit_length()
    scaled = square.denominator << 2 * shift
    root = math.isqrt(scaled // square.numerator)
    is_exact = root * root * square.numerator == scaled
    return nearest_float(2 * root if is_exact else 2 * root + 1, 2 << shift)


def _swapped(x: Value, first: int = -1, second: int = -2) -> Value:
    return move(lambda array: array.swapaxes(first, second), x)


def _constant(operation: Callable[[Matrix, Matrix], Matrix], a: Array, b: Array, size: int) -> Array:
    """Compute with two constants. Integers stay integers, since they serve as shapes and indices."""
    limits.within(size * 128, limits.COMPOSING_BYTES, "bytes of exact weights to compose")
    left, right = exact_matrix(a), exact_matrix(b)
    bits = sum(max(map(int.bit_length, [m.denominator, *m.numerators.flat])) for m in (left, right))
    limits.within(bits, limits.NUMBER_BITS, "bits in a computed constant")
    limits.within(size * bits // 4, limits.COMPOSING_BYTES, "bytes of digits in a computed constant")
    result = operation(left, right)
    return result.numerators.astype(np.int64) if is_integer(a) and is_integer(b) else result.fractions()
