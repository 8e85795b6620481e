"""Trace an ONNX graph into a network."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from sdn_exact.errors import FileError, ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.onnx import arithmetic, classifiers, door, movement
from sdn_exact.formats.onnx.model_file import Graph, Model, Node, read_model
from sdn_exact.formats.tracing.circuit import Circuit, Traced, Value, traced_by_sample
from sdn_exact.formats.tracing.endings import finish
from sdn_exact.model.network import Network

OPERATORS = movement.OPERATORS | arithmetic.OPERATORS | classifiers.OPERATORS
OPERATORS[door.OPERATOR] = door.sliding_door
# What numpy and our operators raise when given wrong shapes, types or attributes.
_MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError)


def read_onnx(file: Path) -> Network:
    try:
        model = read_model(file)
    except (*_MALFORMED, RuntimeError, OSError) as error:
        raise FileError(f"it is damaged ({error!s:.200}). Copy or export it again.") from None
    return traced_by_sample(list(model.inputs.values()), partial(_trace, model))


def _trace(model: Model, circuit: Circuit) -> Network:
    outputs = _run(model.graph, dict(zip(model.inputs, circuit.inputs)), circuit, model.opset)
    one_each = circuit.input_count == len(model.inputs) > 1
    return finish(circuit, outputs, dtype=model.dtype, input_names=tuple(model.inputs) if one_each else None)


def _run(graph: Graph, outer: dict[str, Value], circuit: Circuit, opset: int) -> list[Value]:
    values = outer | graph.constants
    for node in _needed(list(door.with_doors(graph.nodes)), graph.outputs):
        circuit.step = node.title
        try:
            results = _apply(node, values, circuit, opset)
            for name, result in zip(node.outputs, results if isinstance(results, list) else [results]):
                values[name] = value = result if isinstance(result, Traced) else np.asarray(result)
                limits.allowed_shape(value.shape)
                circuit.spend(value.size * (128 if getattr(value, "dtype", None) == np.dtype(object) else 8))
        except ModelError as error:
            raise ModelError(f"{node.title}: {error}") from None
        except _MALFORMED as error:
            raise ModelError(
                f"{node.title} has inputs or attributes that are malformed or not supported ({error!s:.200}). "
                "Export the model again, with opset 13 or later."
            ) from None
    return _read(graph.outputs, values)


def _apply(node: Node, values: dict[str, Value], circuit: Circuit, opset: int) -> Value | list[Value]:
    given = iter(_read(filter(None, node.inputs), values))
    inputs, attributes = [next(given) if name else None for name in node.inputs], node.attributes
    if node.operator == "If":
        return _run(
            attributes["then_branch" if np.asarray(inputs[0]).item() else "else_branch"], values, circuit, opset
        )
    if node.operator not in OPERATORS:
        raise ModelError(
            "this operator cannot be represented exactly. Use affine layers and piecewise-affine activations "
            "such as Relu, LeakyRelu, Clip or MaxPool."
        )
    if node.operator == "Split":
        attributes = {"num_outputs": len(node.outputs)} | attributes
    elif node.operator in ("Softmax", "LogSoftmax"):
        attributes = attributes | {"opset": opset}
    elif node.operator == "BatchNormalization" and any(node.outputs[1:]):
        attributes = attributes | {"training_mode": 1}
    return OPERATORS[node.operator](*inputs, **attributes)


def _read(names: Iterable[str], values: dict[str, Value]) -> list[Value]:
    try:
        return [values[name] for name in names]
    except KeyError as name:
        raise ModelError(
            f"the value {name} is not computed by an earlier node, or is a mask or an index that is not "
            "piecewise-affine. Export the model without it."
        ) from None


def _needed(nodes: list[Node], outputs: Iterable[str]) -> list[Node]:
    """Return the nodes that the outputs depend on."""
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if wanted.intersection(filter(None, node.outputs)):
            kept.append(node)
            wanted.update(_reads(node))
    return kept[::-1]


def _reads(node: Node) -> Iterator[str]:
    yield from node.inputs
    for body in node.attributes.values():
        if isinstance(body, Graph):
            yield from body.outputs
            for inner in body.nodes:
                yield from _reads(inner)
