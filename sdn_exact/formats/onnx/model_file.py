"""The contents of an ONNX file as plain values, within the limits of size and nesting."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from google.protobuf.message import DecodeError

from sdn_exact.errors import FileError, ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.onnx.schema import TensorProto, attribute_value, messages, numpy_type, to_array
from sdn_exact.runtime.files import readable
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll, polling

if TYPE_CHECKING:
    import onnx

_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


@dataclass(frozen=True)
class OnnxNode:
    """An absent optional input has the name ""."""

    operator: str
    title: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]


@dataclass(frozen=True)
class OnnxGraph:
    nodes: list[OnnxNode]
    constants: dict[str, Array]
    outputs: list[str]


@dataclass(frozen=True)
class OnnxModel:
    """`inputs` gives each input's shape, with a symbolic batch as 1.

    `skeleton` is a serialised model with only the opsets and the nodes of `graph`, in their order.
    """

    graph: OnnxGraph
    inputs: dict[str, tuple[int, ...]]
    input_types: list[np.dtype[Any]]
    opset: int
    skeleton: bytes


def read_model(file: Path, open_sizes: bool = False) -> OnnxModel:
    """With `open_sizes`, any size of an input may be symbolic, and is then given as 0."""
    try:
        proto = messages.ModelProto.FromString(file.read_bytes())
    except DecodeError:
        proto = messages.ModelProto()
    if not proto.graph.output:
        raise FileError("it is damaged, nested too deeply or not an ONNX model. Copy or export it again.")
    _check_graph_size(proto)
    if proto.functions:
        from onnx.inliner import inline_local_functions

        proto = inline_local_functions(proto)
    graph = _Reader(file.parent).graph(proto.graph)
    inputs = [value for value in proto.graph.input if value.name not in graph.constants]
    if not inputs:
        raise ModelError("the graph has no input. Export the model with its input left open.")
    opset = max((entry.version for entry in proto.opset_import if entry.domain in _DOMAINS[:2]), default=1)
    shapes = {value.name: _shape(value, open_sizes) for value in inputs}
    types = {value.name: numpy_type(value.type.tensor_type.elem_type) for value in inputs}
    skeleton = messages.ModelProto(opset_import=proto.opset_import, graph={"node": proto.graph.node})
    return OnnxModel(graph, shapes, list(types.values()), opset, skeleton.SerializeToString())


def _check_graph_size(proto: onnx.ModelProto) -> None:
    """Count the nodes as if every function call were written out, stopping at the limit."""
    functions = {(function.domain, function.name, function.overload): function for function in proto.functions}

    def walk(nodes: Iterable[onnx.NodeProto], depth: int) -> Iterator[onnx.NodeProto]:
        limits.within(depth, limits.NESTING, "levels of nested graphs or functions")
        for node in polling(nodes):
            yield node
            called = functions.get((node.domain, node.op_type, node.overload))
            bodies = [body for entry in node.attribute for body in (entry.g, *entry.graphs) if body.node]
            for body in [*bodies, called] if called else bodies:
                yield from walk(body.node, depth + 1)

    for count, _ in enumerate(walk(proto.graph.node, 0), 1):
        limits.within(count, limits.NODES, "nodes or more")


def _shape(value: onnx.ValueInfoProto, open_sizes: bool) -> tuple[int, ...]:
    tensor = value.type.tensor_type
    sizes = [dimension.dim_value for dimension in tensor.shape.dim]
    unknown = [axis for axis, size in enumerate(sizes) if size < 1]
    named_batch = len(unknown) == 1 and "batch" in tensor.shape.dim[unknown[0]].dim_param.lower()
    if tensor.elem_type in (TensorProto.COMPLEX64, TensorProto.COMPLEX128):
        raise ModelError(f"the input {value.name!r} is complex. Give its real and imaginary parts as real inputs.")
    if not tensor.HasField("shape") or (any(unknown) and not (named_batch or open_sizes)):
        raise ModelError(
            f"the input {value.name!r} has no fixed shape. Export it with only the batch dimension left symbolic."
        )
    return limits.allowed_shape(max(size, 0 if open_sizes else 1) for size in sizes)


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.external_bytes = 0

    def graph(self, proto: onnx.GraphProto) -> OnnxGraph:
        constants = {tensor.name: self.tensor(tensor) for tensor in proto.initializer}
        constants |= {tensor.values.name: self.sparse_tensor(tensor) for tensor in proto.sparse_initializer}
        nodes = [self.node(index, node) for index, node in enumerate(polling(proto.node))]
        names = [*constants, *(name for node in nodes for name in node.outputs if name)]
        if len(set(names)) < len(names):
            raise FileError("two of its values share a name. Export it again.")
        return OnnxGraph(nodes, constants, [value.name for value in proto.output])

    def node(self, index: int, proto: onnx.NodeProto) -> OnnxNode:
        operator = proto.op_type if proto.domain in _DOMAINS else f"{proto.domain}.{proto.op_type}"
        attributes = {entry.name: self.attribute(attribute_value(entry)) for entry in proto.attribute}
        title = f"node {proto.name or index!r:.80} ({repr(operator)[1:-1]:.80})"
        return OnnxNode(operator, title, tuple(proto.input), tuple(proto.output), attributes)

    def attribute(self, value: Any) -> Any:
        match value:
            case messages.TensorProto():
                return self.tensor(value)
            case messages.SparseTensorProto():
                return self.sparse_tensor(value)
            case messages.GraphProto():
                return self.graph(value)
        return value.decode() if isinstance(value, bytes) else value

    def tensor(self, proto: onnx.TensorProto) -> Array:
        poll()
        limits.allowed_shape(proto.dims)
        if proto.data_location == TensorProto.EXTERNAL:
            proto.raw_data = self.external(proto)
            proto.data_location = TensorProto.DEFAULT
        array = to_array(proto)
        if array.dtype.kind == "c":
            raise ModelError(f"the tensor {proto.name!r} is complex. Use real weights.")
        return array

    def sparse_tensor(self, proto: onnx.SparseTensorProto) -> Array:
        shape, values, places = limits.allowed_shape(proto.dims), self.tensor(proto.values), self.tensor(proto.indices)
        dense = np.zeros(shape, dtype=values.dtype)
        dense[tuple(places.T) if places.ndim == 2 else np.unravel_index(places, shape)] = values
        return dense

    def external(self, proto: onnx.TensorProto) -> bytes:
        entries = {entry.key: entry.value for entry in proto.external_data}
        location = entries.get("location", "")
        file = (self.folder / location).resolve()
        if Path(location).is_absolute() or not file.is_relative_to(self.folder):
            raise FileError(f"its external data {location!r} lies outside the model's folder. Export it as one file.")
        if not file.is_file():
            raise FileError(f"its weights are in {location!r}, which is missing. Put that file beside the model.")
        size = math.prod(proto.dims) * numpy_type(proto.data_type).itemsize
        self.external_bytes += size
        limits.within(self.external_bytes, limits.NETWORK_BYTES, "bytes of external data")
        with readable(file).open("rb") as stream:
            stream.seek(int(entries.get("offset", 0)))
            data = stream.read(min(size, int(entries.get("length", size))))
        if len(data) < size:
            raise FileError(f"its external data {location!r} is cut short. Copy or export it again.")
        return data
