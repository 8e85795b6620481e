"""Trace an ONNX graph into a network."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np

from sdn_exact.errors import FileError, ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.onnx import door
from sdn_exact.formats.onnx.constants import TypedValue
from sdn_exact.formats.onnx.element_types import is_float
from sdn_exact.formats.onnx.encoders import TEXT, Encoders, column_names, reads_table
from sdn_exact.formats.onnx.model_file import OnnxGraph, OnnxModel, OnnxNode, read_model
from sdn_exact.formats.onnx.nodes import Interpreter
from sdn_exact.formats.tracing.endings import finish
from sdn_exact.formats.tracing.precision import replay_type
from sdn_exact.formats.tracing.raw_table import RawTable, traced_table
from sdn_exact.formats.tracing.trace import Trace, Traced, traced_by_sample
from sdn_exact.model.network import Network

# What numpy and our operators raise when given wrong shapes, types or attributes.
_MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError)


def read_onnx(file: Path) -> Network:
    model = open_model(file)
    if reads_table(model):
        network = _read_pipeline(model)
    else:
        network = traced_by_sample(list(model.inputs.values()), lambda trace: traced(model, trace)[0])
    return network.replace(source=file.absolute())


def _read_pipeline(model: OnnxModel) -> Network:
    sizes = [*map(math.prod, model.inputs.values())]
    limits.within(sum(sizes), limits.SIGNALS, "inputs")
    words = set(np.flatnonzero(np.repeat([dtype == TEXT for dtype in model.input_types], sizes)).tolist())
    return traced_table(column_names(model), words, lambda table: traced(model, table)[0])[0]


def open_model(file: Path, open_sizes: bool = False) -> OnnxModel:
    try:
        return read_model(file, open_sizes)
    except (*_MALFORMED, RuntimeError, OSError) as error:
        raise FileError(f"it is damaged ({error!s:.200}). Copy or export it again.") from None


def traced(model: OnnxModel, trace: Trace, labels: bool = True) -> tuple[Network, list[TypedValue]]:
    """Return the network and the graph's outputs. Without `labels`, a final `logit > 0` is a value, not the class."""
    table = trace if isinstance(trace, RawTable) else None
    if table is None and TEXT in model.input_types:
        name = [*model.inputs][model.input_types.index(TEXT)]
        raise ModelError(f"the input {name!r} is text. Give it one row of columns, or encode it before the network.")
    tensors = trace.inputs if table is None else _as_inputs(table.cells, [*model.inputs.values()])
    inputs = dict(zip(model.inputs, map(TypedValue, tensors, model.input_types)))
    float_types = {dtype.name for dtype in model.input_types if is_float(dtype)}
    interpreter = Interpreter(trace, model.opset, float_types, Encoders(table, model.graph) if table else None)
    outputs = _run(model.graph, inputs, interpreter)
    if not labels:
        trace.thresholded_logits.clear()
    names = tuple(model.inputs) if trace.input_count == len(model.inputs) > 1 else None
    dtype, caveats = replay_type(trace.float_types or interpreter.input_types)
    values = [tensor.value for tensor in outputs]
    return finish(trace, values, dtype=dtype, caveats=caveats, input_names=names), outputs


def _as_inputs(cells: Traced, shapes: list[tuple[int, ...]]) -> list[Traced]:
    ends = [*accumulate(map(math.prod, shapes), initial=0)]
    return [cells[start:stop].reshape(shape) for start, stop, shape in zip(ends, ends[1:], shapes)]


def _run(graph: OnnxGraph, outer: dict[str, TypedValue], interpreter: Interpreter) -> list[TypedValue]:
    values = outer | {name: TypedValue.stored(array) for name, array in graph.constants.items()}
    trace = interpreter.trace
    for node in needed(list(door.with_doors(graph.nodes)), graph.outputs):
        trace.step = node.title
        try:
            for name, result in zip(node.outputs, _apply(node, values, interpreter)):
                values[name], value = result, result.value
                limits.allowed_shape(value.shape)
                trace.spend(value.size * (128 if getattr(value, "dtype", None) == np.dtype(object) else 8))
        except ModelError as error:
            raise ModelError(f"{node.title}: {error}") from None
        except _MALFORMED as error:
            raise ModelError(
                f"{node.title} has inputs or attributes that are malformed or not supported ({error!s:.200}). "
                "Export the model again, with opset 13 or later."
            ) from None
    return _read(graph.outputs, values)


def _apply(node: OnnxNode, values: dict[str, TypedValue], interpreter: Interpreter) -> list[TypedValue]:
    given = _read(filter(None, node.inputs), values)
    if node.operator == "If":
        branch = "then_branch" if np.asarray(given[0].value).item() else "else_branch"
        return _run(node.attributes[branch], values, interpreter)
    present = iter(given)
    return interpreter.apply(node, [next(present) if name else None for name in node.inputs])


def _read(names: Iterable[str], values: dict[str, TypedValue]) -> list[TypedValue]:
    try:
        return [values[name] for name in names]
    except KeyError as name:
        raise ModelError(
            f"the value {name} is not computed by an earlier node, or is a mask or an index that is not "
            "piecewise-affine. Export the model without it."
        ) from None


def needed(nodes: list[OnnxNode], outputs: Iterable[str]) -> list[OnnxNode]:
    """Return the nodes that the outputs depend on."""
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if wanted.intersection(filter(None, node.outputs)):
            kept.append(node)
            wanted.update(_reads(node))
    return kept[::-1]


def _reads(node: OnnxNode) -> Iterator[str]:
    yield from node.inputs
    for body in node.attributes.values():
        if isinstance(body, OnnxGraph):
            yield from body.outputs
            for inner in body.nodes:
                yield from _reads(inner)
