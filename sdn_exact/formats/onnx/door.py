"""Recognise the sliding door in a graph by what it computes. Names and annotations are never trusted."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats.onnx.model_file import OnnxNode
from sdn_exact.formats.onnx.schema import TensorProto
from sdn_exact.formats.tracing.algebra import activate
from sdn_exact.formats.tracing.trace import Value
from sdn_exact.model.activations import Door

# A pattern is (operator, *inputs), or the name of a value to capture. A name that recurs must capture one value.
GraphPattern = tuple[Any, ...] | str
OPERATOR = "sliding door"


def _first(side: str, comparison: str, reduction: str) -> GraphPattern:
    """Is a group the first whose least entry is > 0 (or whose greatest is < 0)?"""
    qualifies = (comparison, (reduction, "groups", f"{side}_entries"), f"{side}_zero")
    return ("And", qualifies, ("Equal", ("CumSum", ("Cast", qualifies), f"{side}_groups"), f"{side}_one"))


_FACTOR = ("Where", _first("active", "Greater", "ReduceMin"), "alpha", "one")
_DOOR = ("Mul", "groups", ("Where", _first("inactive", "Less", "ReduceMax"), "zero", _FACTOR))
# The values that attributes may have. Anything else is not the door.
_SETTINGS = {"keepdims=1", "noop_with_empty_axes=0", "axes=[-1]", "exclusive=0", "reverse=0", "saturate=1"}
_SETTINGS.add(f"to={TensorProto.INT64}")


def with_doors(nodes: list[OnnxNode]) -> Iterator[OnnxNode]:
    """Replace the last node of each door by one that applies it whole. The others are then not needed."""
    makers = {name: node for node in nodes for name in node.outputs}
    for node in nodes:
        found: dict[str, str] = {}
        if node.operator == "Mul" and node.outputs and _matches(_DOOR, node.outputs[0], makers, found):
            yield OnnxNode(OPERATOR, node.title, tuple(found.values()), node.outputs, {"roles": list(found)})
        else:
            yield node


def _matches(pattern: GraphPattern, name: str, makers: dict[str, OnnxNode], found: dict[str, str]) -> bool:
    if isinstance(pattern, str):
        return found.setdefault(pattern, name) == name
    node, (operator, *inputs) = makers.get(name), pattern
    if node and node.operator == "Cast" != operator and _settings(node) == {f"to={TensorProto.BOOL}"}:
        # The legacy exporter casts the operands of And and Where, which are already Boolean.
        node = makers.get(node.inputs[0]) if operator in ("And", "Equal", "Greater", "Less") and node.inputs else None
    if not node or node.operator != operator or not _settings(node) <= _SETTINGS:
        return False
    inputs = inputs[:1] if "axes" in node.attributes else inputs  # before opset 18
    return len(inputs) == len(node.inputs) and all(_matches(*pair, makers, found) for pair in zip(inputs, node.inputs))


def _settings(node: OnnxNode) -> set[str]:
    return {f"{key}={value}" for key, value in node.attributes.items()}


def sliding_door(*inputs: Value, roles: list[str]) -> Value:
    """Check the constants that the structure left open, and add the layer."""
    values = dict(zip(roles, inputs))
    groups, alpha = values.pop("groups"), np.asarray(values.pop("alpha"))
    expected = {"zero": [0], "one": [1], "entries": [-1, groups.ndim - 1], "groups": [-2, groups.ndim - 2]}
    numbers = all(
        value.size == 1 and value.ndim <= groups.ndim and np.asarray(value).item() in expected[role.split("_")[-1]]
        for role, value in values.items()
    )
    if not numbers or alpha.size != 1 or alpha.ndim > groups.ndim or groups.ndim < 2:
        raise ModelError("it is built like a sliding door, but with other constants or axes. Export it again.")
    layer = activate(groups.reshape(*groups.shape[:-2], -1), Door(groups.shape[-1], alpha.item()))
    return layer.reshape(groups.shape)
