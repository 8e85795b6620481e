"""Apply one node to typed values: exactly where that is what ONNX means, and otherwise not at all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats.onnx import arithmetic, classifiers, constants, door, element_types, logic, movement
from sdn_exact.formats.onnx.constants import Origin, TypedValue
from sdn_exact.formats.onnx.element_types import BOOL, ElementType, is_float, is_integer
from sdn_exact.formats.onnx.encoders import Encoders
from sdn_exact.formats.onnx.model_file import OnnxNode
from sdn_exact.formats.onnx.schema import type_code
from sdn_exact.formats.tracing import endings, precision, steps
from sdn_exact.formats.tracing.trace import Trace, Traced, Value

OPERATORS = movement.OPERATORS | arithmetic.OPERATORS | logic.OPERATORS | classifiers.OPERATORS
OPERATORS[door.OPERATOR] = door.sliding_door
# These pick among their operands, so they neither round nor overflow.
_PICKING = {*movement.OPERATORS, *logic.SELECTIONS, "ArrayFeatureExtractor", "ZipMap"}
_PICKING |= {"Clip", "GlobalMaxPool", "Max", "MaxPool", "Min", "ReduceMax", "ReduceMin", "Relu"}


@dataclass
class Interpreter:
    trace: Trace
    opset: int
    input_types: set[str]
    encoders: Encoders | None = None

    def apply(self, node: OnnxNode, operands: Sequence[TypedValue | None]) -> list[TypedValue]:
        present = [operand for operand in operands if operand]
        if self.encoders and (encoded := self.encoders.apply(node, present)):
            return [encoded]
        if node.operator in ("Cast", "CastLike"):
            return [self._cast(node, present[0], element_types.result_type(node, [t.type for t in present], 0))]
        if node.operator in ("Constant", "ConstantOfShape"):
            return [TypedValue.stored(np.asarray(self._compute(node, [operand.value for operand in present])[0]))]
        if any(isinstance(operand.value, Traced) for operand in present):
            return self._exactly(node, operands)
        may_fold = node.operator in constants.FOLDED_IF_INEXACT
        if node.operator in constants.FOLDED or (may_fold and any(map(_has_infinity, present))):
            return constants.fold(node, operands, self.trace, self.opset)
        try:
            return self._exactly(node, operands)
        except movement.Unsupported:
            if not may_fold:
                raise
        return constants.fold(node, operands, self.trace, self.opset)

    def _exactly(self, node: OnnxNode, operands: Sequence[TypedValue | None]) -> list[TypedValue]:
        values = [operand.value if operand else None for operand in operands]
        if node.operator == "Resize":  # The scales decide a shape, so their rounding matters.
            values[1:] = [constants.as_run(operand) if operand else None for operand in operands[1:]]
        types, results = [operand.type for operand in operands if operand], []
        varies = any(operand.varies for operand in operands if operand)
        for index, value in enumerate(self._compute(node, values)):
            result = TypedValue(value, element_types.result_type(node, types, index))
            if isinstance(value, Traced):
                self._check_traced(node, result)
            elif is_integer(result.type) or result.type == BOOL:
                result.value = element_types.as_integers(value, result.type, node.operator)
            elif is_float(result.type):
                result.varies = varies
                if value.dtype == object:
                    result.origin = Origin(node.operator, operands, partial(self._output, node, index))
            results.append(result)
        return results

    def _compute(self, node: OnnxNode, values: Sequence[Value | None]) -> list[Value]:
        if node.operator not in OPERATORS:
            raise ModelError(
                "this operator cannot be represented exactly. Use affine layers and piecewise-affine activations "
                "such as Relu, LeakyRelu, Clip or MaxPool."
            )
        attributes = node.attributes
        if node.operator == "Split":
            attributes = {"num_outputs": len(node.outputs)} | attributes
        elif node.operator in ("Softmax", "LogSoftmax"):
            attributes = attributes | {"opset": self.opset}
        elif node.operator == "BatchNormalization" and any(node.outputs[1:]):
            attributes = attributes | {"training_mode": 1}
        results = OPERATORS[node.operator](*values, **attributes)
        results = results if isinstance(results, list) else [results]
        return [result if isinstance(result, Traced) else np.asarray(result) for result in results]

    def _output(self, node: OnnxNode, index: int, values: list[Any]) -> Value:
        return self._compute(node, values)[index]

    def _check_traced(self, node: OnnxNode, result: TypedValue) -> None:
        if node.operator in _PICKING or endings.is_label(result.value):
            return
        if is_float(result.type):
            self.trace.float_types.add(result.type.name)
        else:
            _require_whole(result.value, result.type)

    def _cast(self, node: OnnxNode, source: TypedValue, target: ElementType) -> TypedValue:
        x = source.value
        if target == source.type:
            return source
        if not isinstance(x, Traced):
            if x.dtype == object and is_float(source.type) and target.name in ("float32", "float64"):
                return TypedValue(x, target, Origin("Cast", [source], lambda values: values[0]))
            cast = replace(node, operator="Cast", attributes=node.attributes | {"to": type_code(target)})
            return constants.fold(cast, [source], self.trace, self.opset)[0]
        if endings.is_label(x) and target != BOOL and target.isbuiltin != 2:
            return TypedValue(x, target)
        if target == BOOL:
            return TypedValue(steps.nonzero(x), target)
        if is_float(target):
            precision.require_wide_cast(source.type.name, target.name, self.input_types)
        elif not (is_integer(target) and target.isbuiltin != 2 and np.can_cast(source.type, target)):
            _require_whole(x, target)
        return TypedValue(x, target)


def _require_whole(x: Value, dtype: ElementType) -> None:
    """Integers that depend on the input are exact only if they count steps, and cannot overflow."""
    if not (is_integer(dtype) and steps.is_whole(x, *element_types.integer_range(dtype))):
        raise precision.integer_arithmetic(dtype.name)


def _has_infinity(tensor: TypedValue) -> bool:
    array = np.asarray(tensor.value)
    return array.dtype.kind == "f" and bool(np.isinf(array).any())
