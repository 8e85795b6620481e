"""The model behind a network that a VNN-LIB 2.0 query declares: which exact network computes each of its tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sdn_exact.encoding.query import ends_in_sigmoid
from sdn_exact.errors import FileError, InputError, ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.load import load
from sdn_exact.formats.vnnlib_declarations import DeclaredNetwork, Tensor, shape_text
from sdn_exact.formats.vnnlib_types import READ_AS_REAL
from sdn_exact.model.network import Network
from sdn_exact.runtime.files import PathLike, readable
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    from sdn_exact.formats.onnx.model_file import OnnxModel
    from sdn_exact.formats.onnx.tensors import TracedTensors

Model = Network | PathLike
_BELONG = "Check that the two files belong together."


@dataclass(frozen=True, eq=False)
class Part:
    """A network that is run once for each row of `arguments`, which number the entries of the declared inputs."""

    network: Network
    arguments: Array


@dataclass(frozen=True, eq=False)
class Implementation:
    """`whole` is the model as `load` reads it.

    `tensors` gives each hidden or output tensor's part, and its entries' places among the outputs of that part's runs.
    `nodes` gives every tensor's name in `onnx`, and `types` its element type in the model.
    """

    declared: DeclaredNetwork
    whole: Part
    tensors: dict[str, tuple[Part, Array]]
    types: dict[str, str]
    nodes: dict[str, str]
    onnx: OnnxModel | None = None

    def require_declared_types(self) -> None:
        for tensor in self.declared.tensors:
            if self.types[tensor.name] != tensor.type:
                raise FileError(
                    f"{tensor.name} is declared {tensor.type}, but in {self.whole.network.name} it is "
                    f"{self.types[tensor.name]}. Declare that type. {READ_AS_REAL}"
                )

    def in_floats(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Return the hidden and output tensors, flat, as the model's own types give them."""
        names = [tensor.name for tensor in self.declared.computed]
        if self.onnx is None:
            network, point = self.whole.network, np.concatenate([inputs[t.name] for t in self.declared.inputs])
            outputs = after(network.dropped, network.evaluate(point, network.dtype))
            return {name: outputs[self.tensors[name][1]] for name in names}
        from sdn_exact.formats.onnx.tensors import evaluated

        given = {self.nodes[tensor.name]: inputs[tensor.name] for tensor in self.declared.inputs}
        values = evaluated(self.onnx, [given[node] for node in self.onnx.inputs], [self.nodes[name] for name in names])
        return {name: value.ravel() for name, value in zip(names, values)}


def implementation(declared: DeclaredNetwork, model: Model) -> Implementation:
    """Match a declaration with a network, or with its file."""
    file = model.source if isinstance(model, Network) else Path(model)
    if file is None or (isinstance(model, Network) and not file.is_file()) or file.suffix.lower() != ".onnx":
        return _of_network(declared, model if isinstance(model, Network) else load(model))
    file = readable(file, limits.NETWORK_BYTES)
    try:
        return _of_onnx(declared, file, model if isinstance(model, Network) else None)
    except InputError as error:
        raise type(error)(f"{file.name}, as the network {declared.name}: {error}") from None


def _of_network(declared: DeclaredNetwork, network: Network) -> Implementation:
    """Without the graph, tensors are matched in order, by their sizes alone."""
    if declared.hidden or any(len(side) > 1 and side[0].node for side in (declared.inputs, declared.outputs)):
        raise FileError(f"{declared.name} names ONNX nodes, which {network.name} does not have. Load its ONNX file.")
    inputs, outputs = (sum(tensor.size for tensor in side) for side in (declared.inputs, declared.outputs))
    if (inputs, outputs) != (network.inputs, network.outputs):
        raise FileError(
            f"The query declares {inputs} inputs and {outputs} outputs for {declared.name}, but {network.name} has "
            f"{network.inputs} and {network.outputs}. {_BELONG}"
        )
    if network.dropped not in (None, "Softmax", "LogSoftmax") and not ends_in_sigmoid(network):
        raise _not_values(declared.outputs[0])
    whole = Part(network, np.arange(inputs)[None])
    tensors = {name: (whole, places) for name, places in _entries(declared.outputs).items()}
    return Implementation(declared, whole, tensors, {tensor.name: network.dtype for tensor in declared.tensors}, {})


def _of_onnx(declared: DeclaredNetwork, file: Path, loaded: Network | None) -> Implementation:
    from sdn_exact.formats.onnx.graph import open_model
    from sdn_exact.formats.onnx.tensors import traced_tensors

    model = open_model(file, open_sizes=True)
    inputs = _matched(declared.inputs, list(model.inputs), "inputs")
    outputs = _matched(declared.outputs, model.graph.outputs, "outputs")
    model = replace(model, inputs={node: _fitted(t, shape) for t, (node, shape) in zip(inputs, model.inputs.items())})
    nodes = {t.name: node for t, node in zip(inputs + outputs, [*model.inputs, *model.graph.outputs])}
    nodes |= {tensor.name: _hidden_node(tensor, model) for tensor in declared.hidden}
    types = {tensor.name: dtype.name for tensor, dtype in zip(inputs, model.input_types)}
    entries, tensors = _entries(declared.inputs), {}

    def part_of(traced: TracedTensors, computed: Sequence[Tensor], network: Network) -> Part:
        part = Part(network, np.hstack([entries[tensor.name].reshape(traced.samples, -1) for tensor in inputs]))
        for tensor, places, shape, dtype in zip(computed, traced.places or (), traced.shapes, traced.types):
            _fitted(tensor, shape)
            tensors[tensor.name], types[tensor.name] = (part, places), dtype
        return part

    traced = traced_tensors(model)
    if loaded is not None and (loaded.hash, loaded.dropped) != (traced.network.hash, traced.network.dropped):
        raise FileError(
            "with the declared shapes it is another network than was loaded. If the file has changed, load it again; "
            "otherwise export it with these shapes, or use sdn-exact-vnnlib."
        )
    whole = part_of(traced, outputs, loaded or traced.network.replace(name=file.stem, source=file.absolute()))
    for tensor in declared.computed:
        if tensor.name not in tensors:
            alone = traced_tensors(model, nodes[tensor.name])
            if alone.places is None:
                raise _not_values(tensor)
            part_of(alone, [tensor], alone.network.replace(name=tensor.name))
    return Implementation(declared, whole, tensors, types, nodes, model)


def _matched(tensors: Sequence[Tensor], nodes: Sequence[str], what: str) -> list[Tensor]:
    """Put the declared inputs, or the outputs, in the model's order."""
    named = {tensor.node: tensor for tensor in tensors}
    if len(tensors) != len(nodes):
        raise FileError(f"the query declares {len(tensors)} {what}, but the model has {nodes!r:.200}. {_BELONG}")
    if None in named:
        return list(tensors)
    if named.keys() != set(nodes) or len(named) < len(nodes):
        raise FileError(f"the query names the {what} {list(named)!r:.200}. Use the model's names, {nodes!r:.200}.")
    return [named[node] for node in nodes]


def _hidden_node(tensor: Tensor, model: OnnxModel) -> str:
    names = [name for node in model.graph.nodes for name in node.outputs if name]
    if tensor.node is None or tensor.node not in names:
        raise FileError(f"no node has the output {tensor.node!r:.80}. For {tensor.name}, name one of {names!r:.300}.")
    return tensor.node


def _fitted(tensor: Tensor, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the model's shape, with its symbolic sizes, 0, as declared. Axes of size 1 change no entry's place."""
    if len(shape) == len(tensor.shape) and all(size in (0, declared) for size, declared in zip(shape, tensor.shape)):
        return tensor.shape
    if [size for size in shape if size > 1] == [size for size in tensor.shape if size > 1]:
        return tuple(size or 1 for size in shape)
    raise FileError(
        f"{tensor.name} is declared with the shape {shape_text(tensor.shape)}, but the model has "
        f"{shape_text([size or 'any' for size in shape])}. {_BELONG}"
    )


def _entries(tensors: Sequence[Tensor]) -> dict[str, Array]:
    """Number the entries of tensors that stand in a row."""
    stops = accumulate(tensor.size for tensor in tensors)
    return {tensor.name: np.arange(stop - tensor.size, stop) for tensor, stop in zip(tensors, stops)}


def _not_values(tensor: Tensor) -> ModelError:
    return ModelError(
        f"{tensor.name} is a label, or is made of probabilities by a further step, and a query cannot read that. "
        "Export the model with only its logits, or the plain Sigmoid or Softmax of them."
    )


def after(operator: str | None, logits: Array) -> Array:
    """Apply a dropped operator, in the type of the logits."""
    with np.errstate(all="ignore"):
        if operator is None or operator == "Sigmoid":
            return logits if operator is None else 1 / (1 + np.exp(-logits))
        shifted = logits - logits.max()
        total = np.exp(shifted).sum()
        return np.exp(shifted) / total if operator == "Softmax" else shifted - np.log(total)
