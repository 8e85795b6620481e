"""The native network file: safetensors, with JSON under the metadata key `sdn_exact`."""

import json
from fractions import Fraction
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize

from sdn_exact.errors import FileError, InputError, ModelError
from sdn_exact.files import PathLike, readable, replacing
from sdn_exact.model.activations import KINDS, Activation
from sdn_exact.model.box import Box
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text, to_float
from sdn_solvers.matrix import Array, Matrix

FORMAT = 1
MAX_BYTES = 256 * 2**20


def read_native(path: PathLike) -> Network:
    file = readable(path, MAX_BYTES)
    try:
        with safe_open(file, "np") as stored:
            head = json.loads((stored.metadata() or {})["sdn_exact"])
            if head["format"] != FORMAT:
                raise FileError(f"its format is {head['format']!r}, not {FORMAT}. Upgrade sdn-exact.")
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        return _network(head, tensors).replace(name=file.stem)
    except InputError as error:
        raise type(error)(f"{file}: {error}") from None
    except KeyError as error:
        raise FileError(f"{file} lacks the entry {error}. Write it with sdn_exact.save.") from None
    except (SafetensorError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FileError(f"{file} is damaged or not a network file ({error}). Copy or save it again.") from None


def _network(head: dict[str, Any], tensors: dict[str, Array]) -> Network:
    activations = [_activation(entry) for entry in head["activations"]]
    layers = range(len(activations) + 1)
    weights, biases = ([tensors.pop(f"layers.{n}.{part}") for n in layers] for part in ("weight", "bias"))
    if tensors:
        raise ModelError(f"the tensor {min(tensors)} is not used. List one activation for each layer but the last.")
    if not isinstance(head.get("argmin", False), bool):
        raise ModelError("argmin is neither true nor false. Set it to one of them.")
    network = Network.chain(weights, biases, activations, domain=Box(**head["domain"]) if head.get("domain") else None)
    details = {key: head[key] for key in ("argmin", "input_names", "class_names", "dropped") if head.get(key)}
    return network.replace(**details, caveats=tuple(map(str, head.get("caveats", ()))))


def _activation(entry: dict[str, Any]) -> Activation:
    settings = dict(entry)
    kind = settings.pop("kind")
    if kind not in KINDS:
        raise ModelError(f"the activation {kind!r} is unknown. Use one of {', '.join(KINDS)}.")
    return KINDS[kind](**settings)


def save(network: Network, path: PathLike) -> None:
    """Write a plain stack of layers whose weights are floats, with its domain, names and decision rule."""
    tensors = {}
    for index, (stage, start) in enumerate(zip(network.stages, (0, *network.first_signals))):
        matrix = stage.affine.matrix
        with np.errstate(over="ignore"):
            stored = matrix.floats.astype(network.dtype)
        if (stage.affine.start, stage.affine.stop) != (start, network.first_signals[index]):
            raise ModelError(f"Layer {index} has a branch, which the native file cannot hold. Keep the original file.")
        if not np.isfinite(stored).all() or Matrix.from_floats(stored) != matrix:
            raise ModelError(f"Layer {index} would be rounded to {network.dtype} if saved. Keep the original file.")
        tensors[f"layers.{index}.weight"] = np.ascontiguousarray(stored[:, :-1])
        tensors[f"layers.{index}.bias"] = np.ascontiguousarray(stored[:, -1])
    head: dict[str, Any] = {
        "format": FORMAT,
        "activations": [{"kind": layer.activation.kind, **vars(layer.activation)} for layer in network.layers],
    }
    if network.domain:
        head["domain"] = network.domain.to_json() | {"lower": network.domain.lower, "upper": network.domain.upper}
    for key in ("argmin", "input_names", "class_names", "dropped", "caveats"):
        if getattr(network, key):
            head[key] = getattr(network, key)
    with replacing(path) as scratch:
        scratch.write_bytes(serialize(tensors, {"sdn_exact": json.dumps(head, default=_stored_number)}))


def _stored_number(value: Fraction) -> float | str:
    """A JSON number means its binary value, so any other number is stored as text."""
    return to_float(value) if to_float(value) == value else exact_text(value)
