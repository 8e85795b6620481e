"""Weights without a graph: the state dict of a stack of linear layers, whose activations the user supplies."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError, OptionError
from sdn_exact.model.activations import KINDS, Activation
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array

_MOST_PERMUTED = 7
_SPELLINGS = {kind.replace("_", ""): kind for kind in KINDS} | {"door": "sliding_door"}


def from_state_dict(tensors: Mapping[str, Array], activations: Any, *, ordered: bool) -> Network:
    """Build a plain chain. `ordered` says that the tensors come in the order in which the module defined them."""
    layers = [name for name, tensor in tensors.items() if name.rpartition(".")[2] == "weight" and tensor.ndim == 2]
    biases = {name: name.removesuffix("weight") + "bias" for name in layers}
    if (others := tensors.keys() - {*layers, *biases.values()}) or not layers:
        raise ModelError(
            f"The state dict holds {repr(min(others)) if others else 'nothing'}, and only linear layers can be read "
            "without their module. Load it into the module, and pass that to sdn_exact.from_torch."
        )
    layers = layers if ordered and _is_chain(layers, tensors) else _running_order(layers, tensors)
    kinds = parse_activations(activations, len(layers) - 1)
    order = ", ".join(name.removesuffix(".weight") for name in layers)
    return Network.chain(
        [tensors[name] for name in layers],
        [tensors.get(biases[name], np.zeros(len(tensors[name]), tensors[name].dtype)) for name in layers],
        kinds,
        caveats=(f"A state dict has no graph: its layers were chained as {order}, with the activations given.",),
    )


def _is_chain(layers: Any, tensors: Mapping[str, Array]) -> bool:
    return all(len(tensors[a]) == tensors[b].shape[1] for a, b in pairwise(layers))


def _running_order(layers: list[str], tensors: Mapping[str, Array]) -> list[str]:
    """Order the layers by the numbers in their names, or else by the only way in which their shapes fit."""
    if len({re.sub(r"\d+", "", name) for name in layers}) == 1:
        return sorted(layers, key=lambda name: [*map(int, re.findall(r"\d{1,18}", name))])
    fitting = [o for o in permutations(layers) if _is_chain(o, tensors)] if len(layers) <= _MOST_PERMUTED else []
    if len(fitting) != 1:
        raise ModelError(
            "Neither the names nor the shapes of the layers give their order. "
            "Load the state dict into its module, and pass that to sdn_exact.from_torch."
        )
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
            "clip:LOWER:UPPER, max:K, min:K or sliding_door:K:ALPHA."
        ) from None
