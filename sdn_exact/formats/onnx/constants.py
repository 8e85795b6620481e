"""Operators on constants alone that have no exact rational result, or that jump.

Sums and products of constants are kept exact, like all affine steps. These operators instead get their operands as a
runtime would have rounded them, since `Floor(0.7 * 10)` is 7 in float32 and 6 in exact arithmetic.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.onnx import element_types
from sdn_exact.formats.onnx.element_types import ElementType, is_float
from sdn_exact.formats.onnx.model_file import OnnxNode
from sdn_exact.formats.tracing.precision import COMPUTED_WEIGHTS
from sdn_exact.formats.tracing.trace import Trace, Value
from sdn_solvers.matrix import Array

_SMOOTH_NAMES = """Acos Acosh Asin Asinh Atan Atanh Celu Cos Cosh CumProd Det Elu Erf Exp Gelu GroupNormalization
    HardSwish InstanceNormalization LayerNormalization Log LogSoftmax LpNormalization MeanVarianceNormalization Mish
    ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare RMSNormalization Selu Sigmoid Sin Sinh Softmax Softplus
    Softsign Sqrt Swish Tan Tanh"""
_DISCRETE_NAMES = """And ArgMax ArgMin BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Ceil Compress Equal EyeLike
    Floor Greater GreaterOrEqual Hardmax IsInf IsNaN Less LessOrEqual Mod NonZero Not OneHot Or QuantizeLinear Range
    ReverseSequence Round Shrink Sign ThresholdedRelu TopK Unique Xor"""
_DISCRETE = {*_DISCRETE_NAMES.split(), "Cast"}
FOLDED = {*_SMOOTH_NAMES.split(), *_DISCRETE_NAMES.split()}
"""The operators that are always evaluated here if their inputs are constants."""
FOLDED_IF_INEXACT = {"Add", "Sub", "Mul", "Div", "Neg", "Max", "Min", "Pow", "ReduceProd", "DequantizeLinear"}
FOLDED_IF_INEXACT |= {"ScatterElements", "ScatterND"}
"""The operators that are evaluated here if exact arithmetic does not cover their settings, or an infinite operand."""
# IEEE 754 fixes these results. Those of sums over many terms, or of Exp, differ between runtimes in the last bits.
_CORRECTLY_ROUNDED = ("Add", "Sub", "Mul", "Div", "Reciprocal", "Sqrt", "Cast", "CastLike", "DequantizeLinear")
_DOUBTFUL_ULPS = 8


@dataclass(eq=False)
class TypedValue:
    """A value with its ONNX type.

    A constant that was computed exactly has an `origin`, from which `as_run` works out its `rounded` value.
    `varies` says that runtimes may disagree on the last bits of that.
    """

    value: Value
    type: ElementType
    origin: Origin | None = None
    rounded: Array | None = None
    varies: bool = False

    @staticmethod
    def stored(array: Array, varies: bool = False) -> TypedValue:
        return TypedValue(element_types.widened(array), array.dtype, varies=varies)


@dataclass(frozen=True)
class Origin:
    operator: str
    operands: Sequence[TypedValue | None]
    compute: Callable[[list[Any]], Value]


def as_run(tensor: TypedValue) -> Array:
    """Return a constant as a runtime holds it: rounded to its type after every step."""
    waiting = [tensor]
    while waiting:
        top = waiting.pop()
        if top.origin is None:
            continue
        if earlier := [operand for operand in top.origin.operands if operand and operand.origin]:
            waiting += [top, *earlier]
        else:
            _round(top, top.origin)
    return np.asarray(tensor.value if tensor.rounded is None else tensor.rounded)


def _round(tensor: TypedValue, origin: Origin) -> None:
    exact = np.asarray(origin.compute([operand and as_run(operand) for operand in origin.operands]))
    with np.errstate(over="ignore"):
        tensor.rounded = exact.astype(np.float64).astype(tensor.type).astype(np.float64)
    tensor.origin = None
    tensor.varies = any(operand.varies for operand in origin.operands if operand) or (
        origin.operator not in _CORRECTLY_ROUNDED and bool((tensor.rounded != exact).any())
    )


def fold(node: OnnxNode, operands: Sequence[TypedValue | None], trace: Trace, opset: int) -> list[TypedValue]:
    """Evaluate a node on constants, in their own types."""
    arrays = _typed(operands)
    _require_bounded(node, [array for array in arrays if array is not None])
    results = _evaluate(node, arrays, opset)
    varies = any(operand.varies for operand in operands if operand)
    if node.operator in _DISCRETE:
        if varies and not (node.operator == "Cast" and is_float(results[0].dtype)):
            _require_stable(node, operands, results, opset)
            varies = node.operator not in ("Ceil", "Floor", "Hardmax", "Round", "Sign")
    elif not all(map(_is_whole, results)):
        trace.note(COMPUTED_WEIGHTS)
        varies = varies or node.operator not in _CORRECTLY_ROUNDED
    return [TypedValue.stored(result, varies and is_float(result.dtype)) for result in results]


def _typed(operands: Sequence[TypedValue | None]) -> list[Array | None]:
    return [as_run(operand).astype(operand.type) if operand else None for operand in operands]


def _is_whole(array: Array) -> bool:
    values = array.astype(np.float64)
    return bool((values == np.floor(values)).all())


def _require_stable(
    node: OnnxNode, operands: Sequence[TypedValue | None], results: Sequence[Array], opset: int
) -> None:
    """Refuse a jump that the last bits of an operand decide, if runtimes disagree on those."""
    for direction in (-1, 1):
        for index, operand in enumerate(operands):
            if operand and operand.varies:
                arrays = _typed(operands)
                epsilon = float(np.nextafter(*np.array([1, 2], operand.type))) - 1
                nudge = direction * _DOUBTFUL_ULPS * epsilon
                arrays[index] = (as_run(operand).astype(np.float64) * (1 + nudge)).astype(operand.type)
                pairs = zip(results, _evaluate(node, arrays, opset))
                if not all(a.shape == b.shape and np.allclose(a, b, 4 * abs(nudge), 0, True) for a, b in pairs):
                    raise ModelError("its result depends on how the runtime rounds a constant. Store that constant.")


def _require_bounded(node: OnnxNode, arrays: Sequence[Array]) -> None:
    """Check a bound on the size of the result, before it is made."""
    if node.operator == "Range":
        start, limit, delta = (array.item() for array in arrays)
        limits.allowed_shape([max(math.ceil((limit - start) / delta), 0)])
    elif node.operator == "OneHot":
        limits.allowed_shape([arrays[0].size, arrays[1].item()])
    elif node.operator == "NonZero":
        limits.allowed_shape([arrays[0].ndim, int(np.count_nonzero(arrays[0]))])
    elif not node.operator.startswith("Scatter"):
        limits.allowed_shape(map(max, zip_longest(*(array.shape[::-1] for array in arrays), fillvalue=1)))


def _evaluate(node: OnnxNode, arrays: Sequence[Array | None], opset: int) -> list[Array]:
    with np.errstate(all="ignore"):
        if node.operator in _BY_NUMPY:
            return [np.asarray(_BY_NUMPY[node.operator](*arrays, **node.attributes))]
        if node.operator == "Cast" and arrays[0] is not None:
            target = element_types.numpy_type(node.attributes["to"])
            if all(dtype.kind in "biuf" and dtype.isbuiltin != 2 for dtype in (arrays[0].dtype, target)):
                return [_cast(arrays[0], target)]
        return _by_reference(node, arrays, opset)


def _cast(array: Array, target: ElementType) -> Array:
    if is_float(array.dtype) and element_types.is_integer(target):
        return element_types.as_integers(np.trunc(array.astype(np.float64)), target, "Cast")
    return array.astype(target)


def _by_reference(node: OnnxNode, arrays: Sequence[Array | None], opset: int) -> list[Array]:
    """Ask the `onnx` package's own evaluator, which is slow to import."""
    from onnx.helper import make_node
    from onnx.reference import ReferenceEvaluator

    if node.operator.endswith("max") and opset < 13:
        raise ModelError("its meaning changed with opset 13. Export the model again, with opset 13 or later.")
    names = ["" if array is None else f"input {index}" for index, array in enumerate(arrays)]
    outputs = [f"output {index}" for index in range(len(node.outputs))]
    try:
        proto = make_node(node.operator, names, outputs, **node.attributes)
        feed = {name: array for name, array in zip(names, arrays) if name}
        return [np.asarray(result) for result in ReferenceEvaluator(proto, opsets={"": opset}).run(None, feed)]
    except Exception as error:  # It has no exception family of its own.
        raise ValueError(error) from None


def _eye_like(x: Array, *, dtype: int | None = None, k: int = 0) -> Array:
    rows, columns = x.shape
    return np.eye(rows, columns, k, x.dtype if dtype is None else element_types.numpy_type(dtype))


def _binary(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    return lambda a, b: function(a, b)  # A third input must not be taken for numpy's `out`.


# What exporters write to compute shapes and masks.
_BY_NUMPY: dict[str, Callable[..., Any]] = {
    "And": _binary(np.logical_and),
    "Ceil": lambda x: np.ceil(x),
    "Equal": _binary(np.equal),
    "EyeLike": _eye_like,
    "Floor": lambda x: np.floor(x),
    "Greater": _binary(np.greater),
    "GreaterOrEqual": _binary(np.greater_equal),
    "Less": _binary(np.less),
    "LessOrEqual": _binary(np.less_equal),
    "Mod": lambda a, b, *, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "NonZero": lambda x: np.argwhere(x).T.astype(np.int64),
    "Not": lambda x: np.logical_not(x),
    "Or": _binary(np.logical_or),
    "Range": lambda start, limit, delta: np.arange(start.item(), limit.item(), delta.item()).astype(start.dtype),
    "Sqrt": lambda x: np.sqrt(x),
}
