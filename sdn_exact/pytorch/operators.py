"""The exact meaning of the ATen operators that torch's layers and functions come down to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats.tracing import algebra, endings, steps, windows
from sdn_exact.formats.tracing.algebra import add, matmul, multiply
from sdn_exact.formats.tracing.trace import Traced, Value, number

SHAPE_ONLY = [f"{fill}_like" for fill in ("empty", "zeros", "ones", "full")]
SHAPE_ONLY += [f"new_{fill}" for fill in ("empty", "zeros", "ones", "full")]

_SELECTIONS = """cat stack index index_select gather flip roll repeat tril triu pixel_shuffle pixel_unshuffle
    reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d upsample_nearest1d upsample_nearest2d
    upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d"""
MOVES: dict[str, Sequence[int]] = dict.fromkeys(_SELECTIONS.split(), (0,)) | {
    "constant_pad_nd": (0, 2),
    "index_put": (0, 2),
    "masked_fill": (0, 2),
    "where": (1, 2),
}
"""The operators that only move values, and which of their arguments are the values."""

_PICKS = "abs amax amin clamp clamp_max clamp_min fill max maximum min minimum neg relu scalar_tensor sign zero"
UNROUNDED = {*SHAPE_ONLY, *MOVES, "_to_copy", "clone", "copy", *_PICKS.split()}
"""The operators that give their exact result in floats too."""


def _value(operand: Any) -> Value:
    return operand if isinstance(operand, Traced | np.ndarray) else number(operand)


def _times(operand: Any, factor: float) -> Value:
    return _value(operand) if factor == 1 else multiply(_value(operand), number(factor))


def _add(a: Any, b: Any, alpha: float = 1) -> Value:
    return add(_value(a), _times(b, alpha))


def _subtract(a: Any, b: Any, alpha: float = 1) -> Value:
    return endings.subtract(_value(a), _times(b, alpha))


def _divide(a: Any, b: Any, *, rounding_mode: str | None = None) -> Value:
    if rounding_mode:
        raise ModelError("it rounds its result, which is not affine. Divide without rounding.")
    return algebra.divide(_value(a), _value(b))


def _add_product(bias: Value, a: Value, b: Value, *, beta: float = 1, alpha: float = 1) -> Value:
    return _add(multiply(matmul(a, b), number(alpha)), bias, beta)


def _clamp(x: Value, lower: Any = None, upper: Any = None) -> Value:
    if all(bound is None or (not isinstance(bound, Traced) and np.size(bound) == 1) for bound in (lower, upper)):
        return algebra.clip(x, lower, upper)
    x = x if lower is None else _extreme(x, lower)
    return x if upper is None else _extreme(x, upper, smallest=True)


def _extreme(*values: Value, smallest: bool = False) -> Value:
    return algebra.extreme(algebra.stack(values), [-1], smallest=smallest)


def _reduction(function: Callable[[Value, Sequence[int], bool], Value]) -> Callable[..., Value]:
    def operator(x: Value, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Value:
        return function(x, [dim] if isinstance(dim, int) else dim or range(x.ndim), keepdim)

    return operator


def _best(x: Value, dim: int | None = None, keepdim: bool = False, *, smallest: bool) -> Value | list[Value]:
    if dim is None:
        return algebra.extreme(x, range(x.ndim), smallest=smallest)
    return endings.best_and_winner(x, dim, keepdim, smallest)


def _mean_slope(x: Value, noise: Value, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False) -> Value:
    return algebra.leaky_relu(x, number((lower + upper) / 2))


def _per_axis(values: Sequence[int], rank: int) -> list[int]:
    return [*values] * (rank // len(values))


def _convolution(x: Value, weight: Value, bias: Value | None, *settings: Any) -> Value:
    *sizes, transposed, extra, groups = settings
    strides, padding, dilations, extra = (_per_axis(values, x.ndim - 2) for values in (*sizes, extra))
    after = [pad - more for pad, more in zip(padding, extra)]
    window = windows.Window(weight.shape[2:], strides, dilations, padding, after, transposed=transposed)
    return windows.convolve(x, weight, bias, window, groups)


def _pooled(x: Value, rank: int, pool: Callable[..., Value], ceil: bool, *sizes: Sequence[int]) -> Value:
    kernel, strides, dilations, padding = (_per_axis(values or sizes[0], rank) for values in sizes)
    window = windows.Window(kernel, strides, dilations, padding, padding, ceil)
    result = pool(x.reshape(1, -1, *x.shape[-rank:]), window)
    return result.reshape(*x.shape[:-rank], *result.shape[2:])


def _max_pool(
    rank: int, x: Value, kernel: Any, stride: Any = (), padding: Any = (0,), dilation: Any = (1,), ceil: bool = False
) -> Value:
    return _pooled(x, rank, windows.max_pool, ceil, kernel, stride, dilation, padding)


def _average_pool(
    rank: int, x: Value, kernel: Any, stride: Any = (), padding: Any = (0,), ceil: bool = False, padded: bool = True
) -> Value:
    return _pooled(x, rank, partial(windows.average_pool, count_padding=padded), ceil, kernel, stride, [1], padding)


def _adaptive(pool: Callable[..., Value], x: Value, size: Sequence[int]) -> Value:
    kernel, rest = np.divmod(x.shape[-len(size) :], size)
    if rest.any():
        raise ModelError("its output size does not divide its input size. Use a pooling layer with a fixed window.")
    return pool(len(size), x, kernel.tolist())


def _batch_norm(
    x: Value, scale: Any, bias: Any, mean: Any, variance: Any, training: bool, _: float, eps: float
) -> Value:
    if training:
        raise ModelError("it normalises by the input's own statistics, which is not affine. Use running statistics.")
    scale, bias = np.ones(len(mean)) if scale is None else scale, np.zeros(len(mean)) if bias is None else bias
    return algebra.batch_norm(x, scale, bias, mean, variance, eps)


_smallest = partial(algebra.extreme, smallest=True)

OPERATORS: dict[str, Callable[..., Value | list[Value]]] = {
    "_adaptive_avg_pool2d": partial(_adaptive, _average_pool),
    "_log_softmax": lambda x, dim, _: endings.softmax(x, dim, "LogSoftmax"),
    "_prelu_kernel": algebra.leaky_relu,
    "_softmax": lambda x, dim, _: endings.softmax(x, dim),
    "_to_copy": lambda x, **_: x,
    "abs": algebra.absolute,
    "adaptive_max_pool2d": partial(_adaptive, _max_pool),
    "add": _add,
    "addmm": _add_product,
    "addmv": _add_product,
    "amax": _reduction(algebra.extreme),
    "amin": _reduction(_smallest),
    "argmax": _reduction(endings.winner),
    "argmin": _reduction(partial(endings.winner, argmin=True)),
    "avg_pool2d": partial(_average_pool, 2),
    "avg_pool3d": partial(_average_pool, 3),
    "baddbmm": _add_product,
    "bmm": matmul,
    "clamp": _clamp,
    "clamp_max": lambda x, upper: _clamp(x, None, upper),
    "clamp_min": _clamp,
    "clone": lambda x, **_: x,
    "convolution": _convolution,
    "copy": lambda _, source, non_blocking=False: source,
    "cumsum": lambda x, dim, *, dtype=None: algebra.running_total(x, dim),
    "div": _divide,
    "dot": matmul,
    "fill": lambda _, value: _value(value),
    "hardsigmoid": lambda x: algebra.clip(add(multiply(x, number(Fraction(1, 6))), number(0.5)), 0, 1),
    "hardtanh": lambda x, lower=-1, upper=1: algebra.clip(x, lower, upper),
    "leaky_relu": lambda x, slope=0.01: algebra.leaky_relu(x, number(slope)),
    "max": partial(_best, smallest=False),
    "max_pool2d_with_indices": partial(_max_pool, 2),
    "max_pool3d_with_indices": partial(_max_pool, 3),
    "maximum": _extreme,
    "mean": _reduction(algebra.mean),
    "min": partial(_best, smallest=True),
    "minimum": partial(_extreme, smallest=True),
    "mm": matmul,
    "mul": lambda a, b: steps.multiply(_value(a), _value(b)),
    "mv": matmul,
    "native_batch_norm": _batch_norm,
    "neg": algebra.negate,
    "relu": algebra.relu,
    "rrelu_with_noise": _mean_slope,
    "rsub": lambda a, b, alpha=1: _subtract(b, a, alpha),
    "sigmoid": endings.sigmoid,
    "sub": _subtract,
    "sum": _reduction(algebra.total),
    "zero": lambda _: number(0),
}
