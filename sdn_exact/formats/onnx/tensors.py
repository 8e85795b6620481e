"""Named tensors of an ONNX model: as exact networks, as the model's own types compute them, and as files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats.onnx.graph import needed, traced
from sdn_exact.formats.onnx.model_file import OnnxModel, OnnxNode
from sdn_exact.formats.onnx.schema import TensorProto, messages, type_code
from sdn_exact.formats.tracing.endings import output_places
from sdn_exact.formats.tracing.trace import Trace, traced_by_sample
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array


@dataclass(frozen=True)
class TracedTensors:
    """A network for one sample, which computes some tensors of a model.

    `places` says where each entry of each tensor stands among the outputs, for one sample after another. It is None if
    the tensors are something else than those outputs after the dropped operator, such as a label.
    """

    network: Network
    samples: int
    places: list[Array] | None
    shapes: list[tuple[int, ...]]
    types: list[str]


def traced_tensors(model: OnnxModel, name: str | None = None) -> TracedTensors:
    """Trace the outputs, as `load` does; or else one value of the graph."""
    if name is not None:
        model = replace(model, graph=replace(model.graph, outputs=[name]))

    def run(trace: Trace) -> TracedTensors:
        network, tensors = traced(model, trace, labels=name is None)
        values = [tensor.value for tensor in tensors]
        shapes, types = [value.shape for value in values], [tensor.type.name for tensor in tensors]
        return TracedTensors(network, trace.samples, output_places(trace, values), shapes, types)

    return traced_by_sample(list(model.inputs.values()), run)


def evaluated(model: OnnxModel, inputs: Sequence[Array], names: Sequence[str]) -> list[Array]:
    """Compute some values node by node in the model's own types, with the `onnx` package's reference evaluator."""
    from onnx.reference import ReferenceEvaluator

    whole, kept = messages.ModelProto.FromString(model.skeleton), set(map(id, needed(model.graph.nodes, names)))
    pairs = zip(whole.graph.node, model.graph.nodes)
    nodes = [step for raw, node in pairs if id(node) in kept for step in _as_meant(raw, node, model.opset)]
    proto = messages.ModelProto(opset_import=whole.opset_import, graph={"node": nodes})
    feed = dict(model.graph.constants)
    with np.errstate(all="ignore"):
        for (name, shape), dtype, values in zip(model.inputs.items(), model.input_types, inputs, strict=True):
            feed[name] = values.astype(dtype).reshape(shape)
        try:
            return [np.asarray(value) for value in ReferenceEvaluator(proto).run(list(names), feed)]
        except Exception as error:  # It has no exception family of its own.
            raise ModelError(f"ONNX's reference evaluator cannot run the model ({error!s:.200}).") from None


def _as_meant(raw: Any, node: OnnxNode, opset: int) -> list[Any]:
    """Before opset 13 a Softmax runs over all the axes from its own on. The evaluator knows only the later meaning."""
    from onnx.helper import make_node

    if opset >= 13 or node.operator not in ("Softmax", "LogSoftmax"):
        return [raw]
    rows, scores, shape = (f"{node.outputs[0]}\0{part}" for part in ("rows", "scores", "shape"))
    return [
        make_node("Flatten", node.inputs, [rows], axis=node.attributes.get("axis", 1)),
        make_node(node.operator, [rows], [scores], axis=1),
        make_node("Shape", node.inputs, [shape]),
        make_node("Reshape", [scores, shape], node.outputs),
    ]


def serialised(name: str, values: Array) -> bytes:
    """Write an array as a `TensorProto`."""
    data = values.astype(values.dtype.newbyteorder("<")).tobytes()
    return TensorProto(
        name=name, dims=values.shape, data_type=type_code(values.dtype), raw_data=data
    ).SerializeToString()
