"""The affine and piecewise-affine operators. Float attributes, and so their defaults, are float32."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.onnx.movement import integers, unsupported
from sdn_exact.formats.tracing import algebra, endings, steps, windows
from sdn_exact.formats.tracing.algebra import add, multiply
from sdn_exact.formats.tracing.trace import Value, number

_SLOPE, _HARD_SLOPE, _EPSILON = (float(np.float32(default)) for default in (0.01, 0.2, 1e-5))


def gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 1,
) -> Value:
    product = algebra.matmul(a.transpose() if transA else a, b.transpose() if transB else b)
    product = multiply(product, number(alpha))
    return product if c is None else add(product, c if beta == 1 else multiply(c, number(beta)))


def power(x: Value, exponent: Value) -> Value:
    times = np.asarray(exponent).item() if exponent.size == 1 else 0
    if times not in range(1, 9):
        raise unsupported("this power")
    return reduce(multiply, [x] * int(times))


def dequantize(x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1, **others: int) -> Value:
    if any(others.values()):
        raise unsupported("dequantising in blocks, or to another type")
    shape = [-1 if other == range(x.ndim)[axis] else 1 for other in range(x.ndim)] if scale.size > 1 else []
    stored = np.asarray(x)
    return multiply(stored if zero is None else algebra.subtract(stored, zero.reshape(shape)), scale.reshape(shape))


def einsum(*operands: Value, equation: str) -> Value:
    left, arrow, result = equation.replace(" ", "").replace("...", ".").partition("->")
    terms = left.split(",")
    spare = max(operand.ndim - len(term) + 1 if "." in term else 0 for term, operand in zip(terms, operands))
    if not arrow:
        result = "." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    unnamed = "".join(map(chr, range(spare)))
    terms = [t.replace(".", unnamed[spare - (x.ndim - len(t) + 1) :]) for t, x in zip(terms, operands, strict=True)]
    result = result.replace(".", unnamed)
    if any(len(set(term)) < len(term) for term in terms):
        raise unsupported("a repeated index")
    letters = list(dict.fromkeys(result + "".join(terms)))
    aligned = [
        x.transpose([term.index(c) for c in letters if c in term])[
            tuple(slice(None) if c in term else None for c in letters)
        ]
        for term, x in zip(terms, operands)
    ]
    return algebra.total(reduce(multiply, aligned), range(len(result), len(letters)))


def batch_norm(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = _EPSILON,
    momentum: float = 0,
    training_mode: int = 0,
    spatial: int = 1,
    is_test: int = 1,
) -> Value:
    if training_mode:
        raise ModelError("it is in training mode, and so not affine. Call eval() before exporting.")
    return algebra.batch_norm(x, scale, bias, mean, variance, epsilon)


def _window(
    space: Sequence[int],
    kernel_shape: Sequence[int],
    *,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    strides: Any = None,
    dilations: Any = None,
    pads: Any = None,
) -> windows.Window:
    rank = len(kernel_shape)
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0] * 2 * rank
    if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        sides = zip(space, kernel_shape, strides, dilations)
        needed = [max((size - 1) // s * s + (k - 1) * d + 1 - size, 0) for size, k, s, d in sides]
        small, large = [n // 2 for n in needed], [n - n // 2 for n in needed]
        pads = small + large if auto_pad == "SAME_UPPER" else large + small
    elif auto_pad == "VALID":
        pads = [0] * 2 * rank
    return windows.Window(kernel_shape, strides, dilations, pads[:rank], pads[rank:], bool(ceil_mode))


def conv(x: Value, w: Value, b: Value | None = None, *, group: int = 1, kernel_shape: Any = None, **rest: Any) -> Value:
    window = _window(x.shape[2:], w.shape[2:], **rest)
    _require_even_cover(x.shape[2:], window, rest.get("auto_pad", ""), tolerated=2)
    return windows.convolve(x, w, b, window, group)


def conv_transpose(
    x: Value,
    w: Value,
    b: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: Any = None,
    output_padding: Any = 0,
    **rest: Any,
) -> Value:
    if rest.get("auto_pad", "").startswith("SAME"):
        raise unsupported("automatic padding of a transposed convolution")
    window = _window(x.shape[2:], w.shape[2:], **rest)
    after = integers(np.subtract(window.after, output_padding))
    return windows.convolve(x, w, b, replace(window, after=after, transposed=True), group)


def _require_even_cover(space: Sequence[int], window: windows.Window, auto_pad: str, tolerated: int) -> None:
    """Refuse SAME padding whose windows leave a long tail of the input unread: onnxruntime then shifts them."""
    if auto_pad.startswith("SAME"):
        sides = zip(space, window.kernel, window.strides, window.dilations)
        unread = max((size - 1) % stride - (kernel - 1) * dilation for size, kernel, stride, dilation in sides)
        if unread > (tolerated + 1 if auto_pad == "SAME_LOWER" else tolerated):
            raise ModelError("runtimes differ on SAME padding with strides so much longer than the kernel. Give pads.")


def _pooling_window(x: Value, *, auto_pad: str = "NOTSET", **settings: Any) -> windows.Window:
    window = _window(x.shape[2:], auto_pad=auto_pad, **settings)
    if auto_pad.startswith("SAME") and _is_dilated(window):
        raise ModelError("runtimes differ on SAME padding of a dilated pooling window. Give explicit pads.")
    _require_even_cover(x.shape[2:], window, auto_pad, tolerated=1)
    return window


def _is_dilated(window: windows.Window) -> bool:
    return any(kernel > 1 and dilation > 1 for kernel, dilation in zip(window.kernel, window.dilations))


def max_pool(x: Value, *, storage_order: int = 0, **settings: Any) -> Value:
    return windows.max_pool(x, _pooling_window(x, **settings))


def average_pool(x: Value, *, count_include_pad: int = 0, **settings: Any) -> Value:
    window = _pooling_window(x, **settings)
    if count_include_pad and _is_dilated(window) and window.overhangs(x.shape[2:]):
        raise ModelError("runtimes count a dilated window that runs past the padding differently. Unset ceil_mode.")
    return windows.average_pool(x, window, bool(count_include_pad))


def _reduction(function: Callable[[Value, Sequence[int], bool], Value]) -> Callable[..., Value]:
    def operator(x: Value, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Value:
        default = () if noop_with_empty_axes else range(x.ndim)
        return function(x, integers(axes) or default, bool(keepdims))

    return operator


def _product(x: Value, axes: Sequence[int], keep: bool) -> Value:
    groups = algebra.grouped(x, axes, keep)
    if not 0 < groups.shape[-1] <= limits.TENSOR_RANK:  # it serves to count the entries of a shape
        raise unsupported("a product of so many factors")
    return reduce(multiply, (groups[..., index] for index in range(groups.shape[-1])))


def _hard_sigmoid(x: Value, *, alpha: float = _HARD_SLOPE, beta: float = 0.5) -> Value:
    return algebra.clip(add(multiply(x, number(alpha)), number(beta)), 0, 1)


_smallest = partial(algebra.extreme, smallest=True)

OPERATORS: dict[str, Callable[..., Any]] = {
    "Abs": algebra.absolute,
    "Add": add,
    "AveragePool": average_pool,
    "BatchNormalization": batch_norm,
    "Clip": lambda x, min=None, max=None: algebra.clip(x, min, max),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "CumSum": lambda x, axis, *, exclusive=0, reverse=0: algebra.running_total(
        x, integers(axis)[0], exclusive, reverse
    ),
    "DequantizeLinear": dequantize,
    "Div": algebra.divide,
    "Einsum": einsum,
    "Gemm": gemm,
    "GlobalAveragePool": lambda x: algebra.mean(x, range(2, x.ndim), True),
    "GlobalMaxPool": lambda x: algebra.extreme(x, range(2, x.ndim), True),
    "HardSigmoid": _hard_sigmoid,
    "LeakyRelu": lambda x, *, alpha=_SLOPE: algebra.leaky_relu(x, number(alpha)),
    "MatMul": algebra.matmul,
    "Max": lambda *values: algebra.extreme(algebra.stack(values), [-1]),
    "MaxPool": max_pool,
    "Mean": lambda *values: algebra.mean(algebra.stack(values), [-1]),
    "Min": lambda *values: _smallest(algebra.stack(values), [-1]),
    "Mul": steps.multiply,
    "Neg": algebra.negate,
    "Pow": power,
    "PRelu": algebra.leaky_relu,
    "Reciprocal": lambda x: algebra.divide(number(1), x),
    "ReduceL1": _reduction(lambda x, axes, keep: algebra.total(algebra.absolute(x), axes, keep)),
    "ReduceMax": _reduction(algebra.extreme),
    "ReduceMean": _reduction(algebra.mean),
    "ReduceMin": _reduction(_smallest),
    "ReduceProd": _reduction(_product),
    "ReduceSum": _reduction(algebra.total),
    "Relu": algebra.relu,
    "Sub": endings.subtract,
    "Sum": add,
}
