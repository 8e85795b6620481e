"""The operators with which skl2onnx reads a raw table: its encoders and imputers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats.onnx.constants import TypedValue
from sdn_exact.formats.onnx.element_types import FLOAT32, INT64
from sdn_exact.formats.onnx.model_file import OnnxGraph, OnnxModel, OnnxNode
from sdn_exact.formats.onnx.schema import numpy_type
from sdn_exact.formats.tracing import algebra, endings
from sdn_exact.formats.tracing.raw_table import Fill, RawTable
from sdn_exact.formats.tracing.trace import Traced, Value
from sdn_exact.model.columns import cell_text
from sdn_solvers.matrix import Array

TEXT = np.dtype(object)
_DEFAULTS = {"strings": "_Unused", "int64s": -1, "floats": 0.0}


def reads_table(model: OnnxModel) -> bool:
    """Tell whether the inputs are columns of one row, and something may encode them or fill them in."""
    operators = {node.operator for node in model.graph.nodes}
    is_one_row = all(math.prod(shape[:-1]) == 1 for shape in model.inputs.values())
    return is_one_row and (TEXT in model.input_types or bool(operators & {"OneHotEncoder", "LabelEncoder", "Imputer"}))


def column_names(model: OnnxModel) -> list[str]:
    """An input of one entry names its column. Those of one matrix are x0, x1, ..., as in scikit-learn."""
    sizes = {name: math.prod(shape) for name, shape in model.inputs.items()}
    if len(sizes) == 1 and max(sizes.values()) > 1:
        return [f"x{i}" for i in range(*sizes.values())]
    return [name if size == 1 else f"{name}[{i}]" for name, size in sizes.items() for i in range(size)]


class Encoders:
    """Applies the nodes that read raw columns, and leaves the others to the interpreter."""

    def __init__(self, table: RawTable, graph: OnnxGraph) -> None:
        self.table = table
        self._readers: dict[str, list[OnnxNode]] = {name: [] for name in graph.outputs}
        self._outputs = set(graph.outputs)
        for node in graph.nodes:
            for name in node.inputs:
                self._readers.setdefault(name, []).append(node)
        self._tests: dict[Value, tuple[Traced, Any]] = {}

    def apply(self, node: OnnxNode, operands: Sequence[TypedValue]) -> TypedValue | None:
        """Return the node's result, or None if it is no step of ours."""
        if not operands:
            return None
        x = operands[0].value
        match node.operator:
            case "OneHotEncoder":
                return TypedValue(self._one_hot(x, **node.attributes), FLOAT32)
            case "LabelEncoder" if not endings.is_label(x):
                return self._label_encoder(node, x)
            case "Imputer":
                return TypedValue(self._imputer(node, x), operands[0].type)
            case "Cast" if self._passes_cast(node, x):
                return TypedValue(x, numpy_type(node.attributes["to"]))
            case "Where" if isinstance(x, Traced) and x in self._tests:
                tested, marker = self._tests[x]
                kept = operands[2].value
                if not isinstance(kept, Traced) or not np.array_equal(kept.ids, tested.ids):
                    raise ModelError("it chooses by a text in another way than an imputer does. Export it without.")
                return TypedValue(
                    self.table.filled(kept, [Fill(marker, cell_text(np.asarray(operands[1].value).item()))]), TEXT
                )
        return None

    def _passes_cast(self, node: OnnxNode, x: Value) -> bool:
        """A cast to int64 keeps the codes of categories, and a raw column that goes straight into an encoder."""
        if isinstance(x, Traced) and x in self._tests:
            return numpy_type(node.attributes["to"]) == np.dtype(bool)
        if numpy_type(node.attributes["to"]) != INT64:
            return False
        return self.table.is_whole(x) or self._only_read_by(node, ("OneHotEncoder", "LabelEncoder"), x)

    def _only_read_by(self, node: OnnxNode, operators: Sequence[str], x: Value) -> bool:
        readers = self._readers.get(node.outputs[0], [])
        is_inner = bool(readers) and node.outputs[0] not in self._outputs
        return is_inner and self.table.holds(x) and all(reader.operator in operators for reader in readers)

    def _one_hot(self, x: Value, *, cats_strings: Any = (), cats_int64s: Any = (), zeros: int = 1) -> Value:
        known = _categories(cats_strings or cats_int64s)
        places = {cell_text(value): place for place, value in enumerate(known)}

        def codes(values: list[Any]) -> Array:
            found = [places.get(cell_text(value), -1) for value in values]
            if not zeros and -1 in found and self.table.is_final:
                raise ModelError(
                    f"it fails on {values[found.index(-1)]!r:.80}, which another encoder knows. Align them."
                )
            return (np.array(found)[:, None] == np.arange(len(known))).astype(int)

        return self._each(x, known, codes).reshape(*x.shape, len(known))

    def _label_encoder(self, node: OnnxNode, x: Value) -> TypedValue:
        (_, keys), (kind, values) = (_listed(node.attributes, side) for side in ("keys", "values"))
        default = node.attributes.get(f"default_{kind[:-1]}", _DEFAULTS[kind])
        keys = _categories(keys)
        table = dict(zip(map(cell_text, keys), values, strict=True))
        dtype = {"strings": TEXT, "int64s": INT64, "floats": FLOAT32}[kind]
        if not isinstance(x, Traced):
            found = [table.get(cell_text(value), default) for value in x.flat]
            return TypedValue.stored(np.array(found, dtype=dtype).reshape(x.shape))
        if values == [1] and default == 0 and self._only_read_by(node, ("Cast",), x) and x.size == 1:
            test = endings.unusable(x.trace, x.shape)  # skl2onnx asks so whether a text is the missing one.
            self._tests[test] = x, keys[0]
            return TypedValue(test, dtype)
        if dtype == TEXT:
            raise ModelError("it turns a column into text. Export the model with each encoder on a raw column.")

        def codes(seen: list[Any]) -> Array:
            return np.array([[table.get(cell_text(value), default)] for value in seen])

        return TypedValue(self._each(x, keys, codes).reshape(x.shape), dtype)

    def _each(self, x: Value, known: Sequence[Any], codes: Any) -> Value:
        entries = x.reshape(-1)
        parts = [self.table.encoded(entries[i : i + 1], known, codes) for i in range(entries.size)]
        return algebra.move(lambda *arrays: np.concatenate(arrays), *parts)

    def _imputer(self, node: OnnxNode, x: Value) -> Value:
        """For a column of integers, skl2onnx writes NaN as the least of them."""
        if values := node.attributes.get("imputed_value_int64s"):
            marker = node.attributes.get("replaced_value_int64", 0)
            marker = math.nan if marker == np.iinfo(INT64).min else marker
        else:
            values, marker = node.attributes["imputed_value_floats"], node.attributes.get("replaced_value_float", 0.0)
        return self.table.filled(x, [Fill(marker, value) for value in np.broadcast_to(values, x.shape).ravel()])


def _listed(attributes: dict[str, Any], side: str) -> tuple[str, list[Any]]:
    """Return the type and the entries of a LabelEncoder's keys or values."""
    [kind] = (kind for kind in _DEFAULTS if f"{side}_{kind}" in attributes)
    return kind, list(attributes[f"{side}_{kind}"])


def _categories(values: Sequence[Any]) -> list[Any]:
    """skl2onnx writes a missing category as the text nan. A float is named by the digits that give its float32."""
    texts = [value.decode() if isinstance(value, bytes) else value for value in values]
    return [math.nan if value == "nan" else np.float32(value) if isinstance(value, float) else value for value in texts]
