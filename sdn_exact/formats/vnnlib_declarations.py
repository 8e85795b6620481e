"""The networks and tensors that a VNN-LIB 2.0 query declares."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from sdn_exact.formats import limits
from sdn_exact.formats.vnnlib_terms import Malformed, Term, arguments
from sdn_solvers.stopping import polling

REAL = "real"
FLOATS = ("float16", "float32", "float64")
WHOLE = ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
_RARE_FLOATS = ("bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float4e2m1")
MAX_NETWORKS = 256

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_INDEXED = re.compile(r"([^\s\[]+)\s*(?:\[([^\]]*)\])?")
_INDICES = re.compile(r"\s*(?:[0-9]{1,12}\s*(?:,\s*[0-9]{1,12}\s*)*)?")
_KINDS = ("declare-input", "declare-hidden", "declare-output")
_RELATIONS = ("equal-to", "isomorphic-to")


@dataclass(frozen=True)
class Tensor:
    """A declared variable. `node` is the name of its value in the ONNX file, if the query gives it."""

    name: str
    type: str
    shape: tuple[int, ...]
    node: str | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def entry_name(self, entry: int) -> str:
        return self.name + (shape_text(np.unravel_index(entry, self.shape)) if self.shape else "")


@dataclass(frozen=True)
class DeclaredNetwork:
    """`relation` is "equal-to" or "isomorphic-to" the network called `original`, or None."""

    name: str
    inputs: tuple[Tensor, ...]
    hidden: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    relation: str | None = None
    original: str | None = None

    @property
    def computed(self) -> tuple[Tensor, ...]:
        return self.hidden + self.outputs

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.inputs + self.computed


@dataclass(frozen=True)
class Declarations:
    """The *variables* are the entries of every network's inputs, and then those of the other tensors, row by row."""

    networks: tuple[DeclaredNetwork, ...]

    @cached_property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(tensor for network in self.networks for tensor in network.inputs)

    @cached_property
    def computed(self) -> tuple[Tensor, ...]:
        return tuple(tensor for network in self.networks for tensor in network.computed)

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """By name, in the order of the file."""
        return {tensor.name: tensor for network in self.networks for tensor in network.tensors}

    @cached_property
    def variables(self) -> dict[str, range]:
        """The variables of each tensor."""
        tensors = self.inputs + self.computed
        stops = accumulate(tensor.size for tensor in tensors)
        return {tensor.name: range(stop - tensor.size, stop) for tensor, stop in zip(tensors, stops)}

    @cached_property
    def input_names(self) -> list[str]:
        return [tensor.entry_name(entry) for tensor in self.inputs for entry in polling(range(tensor.size))]

    @property
    def types(self) -> list[str]:
        return list(dict.fromkeys(tensor.type for tensor in self.tensors.values()))

    def entry(self, term: Term) -> tuple[Tensor, int] | None:
        """Return the tensor and the entry that a word names, or None if it names no tensor."""
        match = _INDEXED.fullmatch(term.word)
        if not match or match[1] not in self.tensors:
            return None
        tensor, index = self.tensors[match[1]], _integers(match[2] or "")
        if index is None or len(index) != len(tensor.shape) or any(i >= size for i, size in zip(index, tensor.shape)):
            raise Malformed(
                term.line,
                f"{term.word!r:.40} is no entry of {tensor.name}, which has the shape {shape_text(tensor.shape)}. "
                f"They run from {tensor.entry_name(0)} to {tensor.entry_name(tensor.size - 1)}.",
            )
        entry = 0
        for i, size in zip(index, tensor.shape):
            entry = entry * size + i
        return tensor, entry


def shape_text(shape: Sequence[object]) -> str:
    return f"[{','.join(map(str, shape))}]"


def read_declarations(commands: Sequence[Term]) -> Declarations:
    """Read every `declare-network`."""
    networks: dict[str, DeclaredNetwork] = {}
    names, entries = set[str](), 0
    for command in commands:
        network = _network(command, networks, names)
        networks[network.name] = network
        entries += sum(tensor.size for tensor in network.tensors)
        if entries > limits.SIGNALS or len(networks) > MAX_NETWORKS:
            limit = f"{limits.SIGNALS:,} entries or {MAX_NETWORKS} networks"
            raise Malformed(command.line, f"the query declares more than {limit}. Exact verification needs fewer.")
    return Declarations(tuple(networks.values()))


def _network(command: Term, earlier: dict[str, DeclaredNetwork], taken: set[str]) -> DeclaredNetwork:
    title, *parts = arguments(command, 1)
    name = _name(title)
    if name in earlier:
        raise Malformed(title.line, f"the network {name} is declared twice. Rename one.")
    for part in polling(parts):
        if part.items is None or part.word not in _KINDS + _RELATIONS:
            remedy = f"Use {', '.join(_KINDS)}, {' or '.join(_RELATIONS)}; and close the declaration with a )."
            raise Malformed(part.line, f"{part.word!r:.40} does not belong in declare-network. {remedy}")
    inputs, hidden, outputs = (tuple(_tensor(p, taken) for p in polling(parts) if p.word == kind) for kind in _KINDS)
    if not (inputs and outputs):
        raise Malformed(command.line, f"{name} declares no {'output' if inputs else 'input'}. Declare one or more.")
    for tensors in (inputs, outputs):
        if len({tensor.node is None for tensor in tensors}) > 1:
            problem = f"{name} gives ONNX names to only some of its inputs or outputs. Name them all, or none."
            raise Malformed(command.line, problem)
    network = DeclaredNetwork(name, inputs, hidden, outputs)
    relations = [part for part in parts if part.word in _RELATIONS]
    if len(relations) > 1:
        raise Malformed(relations[1].line, f"{name} has more than one equal-to or isomorphic-to. Keep one.")
    return _related(network, relations[0], earlier) if relations else network


def _related(network: DeclaredNetwork, relation: Term, earlier: dict[str, DeclaredNetwork]) -> DeclaredNetwork:
    original = earlier.get(name := _name(arguments(relation, 1, 1)[0]))
    if original is None:
        raise Malformed(relation.line, f"no network {name} is declared before this one. Declare it first.")
    if original.relation:
        problem = f"{name} is itself {original.relation} {original.original}. Refer to {original.original}."
        raise Malformed(relation.line, problem)

    def interface(declared: DeclaredNetwork) -> list[list[object]]:
        sides = declared.inputs, declared.outputs
        return [[(t.shape, t.type) if relation.word == "equal-to" else t.shape for t in side] for side in sides]

    if interface(network) != interface(original):
        alike = "shapes and types" if relation.word == "equal-to" else "shapes"
        problem = f"{network.name} is {relation.word} {name}, so give their inputs and outputs the same {alike}."
        raise Malformed(relation.line, problem)
    return DeclaredNetwork(network.name, network.inputs, network.hidden, network.outputs, relation.word, name)


def _tensor(declaration: Term, taken: set[str]) -> Tensor:
    words = [item.word for item in declaration.items or () if item.items is None]
    is_hidden = declaration.word == "declare-hidden"
    if words[2:] == ["initialized"]:
        raise Malformed(declaration.line, "initialized is not in VNN-LIB 2.0. Leave out an input that is a constant.")
    is_whole = len(words) == len(declaration.items or ()) and len(words) in ((3,) if is_hidden else (2, 3))
    typed = _INDEXED.fullmatch(words[1]) if is_whole else None
    shape = _integers(typed[2]) if typed and typed[2] is not None else None
    if not typed or shape is None or not all(re.fullmatch(r'".+"', word) for word in words[2:]):
        example = 'H real [1,8] "its name in ONNX"' if is_hidden else "X real [1,5]"
        raise Malformed(declaration.line, f"give a name, a type and a shape, as in ({declaration.word} {example}).")
    name, element = _name(Term(declaration.line, words[0])), typed[1].lower()
    if element not in (REAL, *FLOATS, *WHOLE, *_RARE_FLOATS):
        raise Malformed(declaration.line, f"{typed[1]!r:.40} is no type of numbers. Use real, or one such as float32.")
    if 0 in shape or len(shape) > limits.TENSOR_RANK:
        problem = f"{name} has no entries, or more than {limits.TENSOR_RANK} axes. Give it the shape in the model."
        raise Malformed(declaration.line, problem)
    if name in taken:
        raise Malformed(declaration.line, f"{name} is declared twice. Give each tensor of the query its own name.")
    taken.add(name)
    return Tensor(name, element, shape, re.sub(r"\\(.)", r"\1", words[2][1:-1]) if words[2:] else None)


def _name(term: Term) -> str:
    if term.items is not None or not _NAME.fullmatch(term.word):
        raise Malformed(term.line, f"{term.word!r:.40} is not a name. Use a letter, and then letters, digits and _.")
    return term.word


def _integers(text: str) -> tuple[int, ...] | None:
    return tuple(map(int, re.findall(r"[0-9]+", text))) if _INDICES.fullmatch(text) else None
