"""The element type of every value in a graph, which says where ONNX rounds, truncates or overflows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats.onnx.model_file import OnnxNode
from sdn_exact.formats.onnx.schema import numpy_type
from sdn_solvers.matrix import Array

ElementType = np.dtype[Any]
BOOL, INT64, FLOAT32 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.float32)

_FIXED = {
    **dict.fromkeys(("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"), BOOL),
    **dict.fromkeys(("ArgMax", "ArgMin", "Shape", "Size"), INT64),
    **dict.fromkeys(("FeatureVectorizer", "LinearRegressor", "Normalizer", "Scaler"), FLOAT32),
}
_LIKE_SECOND_INPUT = ("CastLike", "DequantizeLinear", "Where")
_TRUNCATING = ("Div", "ReduceMean")


def is_float(dtype: ElementType) -> bool:
    return dtype.kind == "f" or (dtype.kind == "V" and "float" in dtype.name)


def is_integer(dtype: ElementType) -> bool:
    return dtype.kind in "iu" or (dtype.kind == "V" and "int" in dtype.name)


def result_type(node: OnnxNode, inputs: Sequence[ElementType], output: int) -> ElementType:
    """Return the type of one output of a node, given the types of the inputs that are present."""
    if node.operator == "Cast":
        return numpy_type(node.attributes["to"])
    if node.operator == "LinearClassifier":
        return (INT64, FLOAT32)[output]
    if node.operator in _FIXED:
        return _FIXED[node.operator]
    return inputs[1 if node.operator in _LIKE_SECOND_INPUT else 0]


def widened(array: Array) -> Array:
    """Return the same values in one of numpy's own types, which bfloat16, int4 and the like are not."""
    if array.dtype.isbuiltin != 2:
        return array
    return array.astype(np.float64 if is_float(array.dtype) else np.int64)


def integer_range(dtype: ElementType) -> tuple[int, int]:
    if dtype == BOOL:
        return 0, 1
    bits = int(dtype.name.rpartition("int")[2])
    return (0, 2**bits - 1) if dtype.name.startswith("u") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def as_integers(exact: Array, dtype: ElementType, operator: str) -> Array:
    """Return the exact result of an operator on constant integers as ONNX defines it, or refuse where it does not."""
    if exact.dtype == dtype:
        return exact
    whole = np.array([*map(int, exact.flat)], dtype=object).reshape(exact.shape)
    least, most = integer_range(dtype)
    if (operator not in _TRUNCATING and (whole != exact).any()) or (whole < least).any() or (whole > most).any():
        raise ModelError(f"its result does not fit {dtype.name}, so it depends on the runtime. Compute it in floats.")
    return whole.astype(dtype if dtype.isbuiltin != 2 else np.int64)
