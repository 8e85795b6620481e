"""Weights without a graph: the state dict of a stack of linear layers, whose activations the user supplies."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError, OptionError
from sdn_exact.formats.tracing.precision import replay_type
from sdn_exact.model.activations import KINDS, Activation
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array

Activations = str | Activation | Sequence[str | Activation]

_MOST_PERMUTED = 7
_REMEDY = "Load the state dict into its module, and pass that to sdn_exact.from_torch."
_SPELLINGS = {kind.replace("_", ""): kind for kind in KINDS} | {"door": "sliding_door"}


def from_state_dict(
    tensors: Mapping[str, Array], activations: Activations | None, *, ordered: bool, types: Collection[str] = ()
) -> Network:
    """Build a plain chain.

    `ordered` says that the tensors come in the order in which the module defined them. `types` names the types that
    they were stored in, if the arrays have others.
    """
    layers = [name for name, tensor in tensors.items() if name.rpartition(".")[2] == "weight" and tensor.ndim == 2]
    biases = {name: name.removesuffix("weight") + "bias" for name in layers}
    if (others := tensors.keys() - {*layers, *biases.values()}) or not layers:
        raise ModelError(
            f"The state dict holds {repr(min(others)) if others else 'nothing'}, and only linear layers can be read "
            "without their module. Load it into the module, and pass that to sdn_exact.from_torch."
        )
    kinds = parse_activations(activations, len(layers) - 1)
    layers = _running_order({name: tensors[name].shape for name in layers}, kinds, ordered)
    order = ", ".join(name.removesuffix(".weight") for name in layers)
    floats = [name for name in types or {tensor.dtype.name for tensor in tensors.values()} if "float" in name]
    dtype, caveats = replay_type(floats or ["float64"])
    return Network.chain(
        [tensors[name] for name in layers],
        [tensors.get(biases[name], np.zeros(len(tensors[name]), tensors[name].dtype)) for name in layers],
        kinds,
        dtype=dtype,
        caveats=(
            f"A state dict has no graph: its layers were chained as {order}, with the activations given.",
            *caveats,
        ),
    )


def _running_order(shapes: Mapping[str, tuple[int, ...]], kinds: Sequence[Activation], ordered: bool) -> list[str]:
    """Order the layers as they were defined, by the numbers in their names, or in the only way that fits."""

    def fits(order: Sequence[str]) -> bool:
        try:
            return all(kind.outputs(shapes[a][0]) == shapes[b][1] for kind, (a, b) in zip(kinds, pairwise(order)))
        except ModelError:
            return False

    defined, numbered = list(shapes), None
    if len({re.sub(r"\d+", "0", name) for name in defined}) == 1:
        numbered = sorted(defined, key=lambda name: [*map(int, re.findall(r"\d{1,18}", name))])
    if ordered and fits(defined):
        if numbered and numbered != defined and fits(numbered):
            raise ModelError(f"The layers are numbered in one order and defined in another, and both fit. {_REMEDY}")
        return defined
    if numbered:
        return numbered
    fitting = [*filter(fits, permutations(defined))] if len(defined) <= _MOST_PERMUTED else []
    if len(fitting) != 1:
        raise ModelError(f"Neither the names nor the shapes of the layers give their order. {_REMEDY}")
    return list(fitting[0])


def parse_activations(given: Any, count: int) -> list[Activation]:
    """Read one activation or one for each hidden layer, as objects or as text such as `relu,sliding_door:2`."""
    if given is None and count:
        raise OptionError(
            "A state dict does not record its activations. Give them: --activations relu, or one for each hidden "
            'layer with commas between; in Python, activations="relu".'
        )
    items = given.split(",") if isinstance(given, str) else given if isinstance(given, list | tuple) else [given]
    if len(items) not in (1, count):
        raise OptionError(f"There are {len(items)} activations for {count} hidden layers. Give one, or one for each.")
    return [item if isinstance(item, Activation) else _parsed(str(item)) for item in (items * count)[:count]]


def _parsed(text: str) -> Activation:
    kind, *settings = text.strip().lower().split(":")
    try:
        return KINDS[_SPELLINGS[re.sub("[-_ ]", "", kind)]](*settings)
    except (KeyError, TypeError):
        raise OptionError(
            f"The activation {text!r} is unknown, or lacks a setting. Use relu, abs, leaky_relu:SLOPE, "
            "clip:LOWER:UPPER, max:K, min:K, gate or sliding_door:K:ALPHA."
        ) from None
