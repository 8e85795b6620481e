"""The `onnx` package's message classes, and their values as numpy's.

Importing the whole package takes ten times as long as loading a network, nearly all of it to register number types
such as bfloat16. So only its generated schema is loaded, and the rest when a file needs it.
"""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import PathFinder
from typing import Any

import numpy as np

from sdn_solvers.matrix import Array


def _generated_schema() -> Any:
    package = importlib.util.find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    if "onnx" in sys.modules or spec is None or spec.loader is None:
        return importlib.import_module("onnx")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


messages = _generated_schema()
TensorProto = messages.TensorProto
# For each ordinary type: numpy's, and the field that holds the values of a tensor without raw data.
_ORDINARY = {
    TensorProto.FLOAT: ("<f4", "float_data"),
    TensorProto.DOUBLE: ("<f8", "double_data"),
    TensorProto.INT32: ("<i4", "int32_data"),
    TensorProto.INT64: ("<i8", "int64_data"),
    TensorProto.BOOL: ("?", "int32_data"),
}
_ATTRIBUTE_FIELDS = {"FLOAT": "f", "INT": "i", "STRING": "s", "TENSOR": "t", "GRAPH": "g"}


def numpy_type(code: int) -> np.dtype[Any]:
    if code == TensorProto.STRING:
        return np.dtype(object)
    if code in _ORDINARY:
        return np.dtype(_ORDINARY[code][0])
    from onnx.helper import tensor_dtype_to_np_dtype

    return tensor_dtype_to_np_dtype(code)


def type_code(dtype: np.dtype[Any]) -> int:
    for code, (name, _) in _ORDINARY.items():
        if dtype == name:
            return int(code)
    from onnx.helper import np_dtype_to_tensor_dtype

    return np_dtype_to_tensor_dtype(dtype)


def to_array(tensor: Any) -> Array:
    if tensor.data_type == TensorProto.STRING:
        return np.array([text.decode() for text in tensor.string_data], dtype=object).reshape(tuple(tensor.dims))
    if tensor.data_type not in _ORDINARY:
        from onnx import numpy_helper

        return numpy_helper.to_array(tensor)
    dtype, field = _ORDINARY[tensor.data_type]
    flat = np.frombuffer(tensor.raw_data, dtype) if tensor.raw_data else np.array(getattr(tensor, field), dtype)
    return flat.reshape(tuple(tensor.dims))


def attribute_value(attribute: Any) -> Any:
    kind = attribute.AttributeType.Name(attribute.type)
    value = getattr(attribute, _ATTRIBUTE_FIELDS.get(kind, kind.lower()))
    return list(value) if kind.endswith("S") else value
