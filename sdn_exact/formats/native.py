"""The native network file: safetensors, with JSON under the metadata key `sdn_exact`.

Format 1 holds a plain chain of float weights. Format 2 adds branches and weights that are no floats, and format 3 adds
limits on the inputs. Each is written only for networks that need it, so that an older reader refuses what it would
misread.
"""

import json
import operator
from dataclasses import fields
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, deserialize, safe_open
from safetensors.numpy import save as serialize

from sdn_exact.errors import FileError, ModelError, OptionError
from sdn_exact.formats import limits
from sdn_exact.formats.state_dict import Activations, from_state_dict
from sdn_exact.formats.text import polling_in_batches
from sdn_exact.model.activations import KINDS, Activation
from sdn_exact.model.columns import Column, input_names_of
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import FLOAT_TYPES, Affine, Layer, Network, layer_matrix
from sdn_exact.model.numbers import exact, exact_text, to_float
from sdn_exact.runtime.files import PathLike, replacing
from sdn_solvers.matrix import Array, Matrix

_DETAILS = ("argmin", "input_names", "class_names", "dropped", "caveats")
_NOT_CLIPPED = "The .nnet file's bounds are its domain. Beyond them, inputs are not clipped as its own evaluator does."


class _ClippedAtUnknownBounds(Network):
    """A network saved from a partly bounded `.nnet` file without its bounds. No domain is known to lie within them."""

    def box(self, domain: Domain | None = None) -> Domain:
        raise ModelError(
            f"{self.name} was saved from an .nnet file that clips its inputs, without the bounds at which it does. "
            "Import the .nnet file again."
        )


def read_native(file: Path, activations: Activations | None = None) -> Network:
    """Read our own file or, given `activations`, a state dict saved as safetensors."""
    try:
        metadata, tensors, types = _read_tensors(file)
        weights = sum(int(np.prod(tensor.shape[:2])) for tensor in tensors.values())
        limits.within(weights, limits.WEIGHTS, "weights")
        if "sdn_exact" not in metadata:
            return from_state_dict(tensors, activations, ordered=False, types=types)
        if "bfloat16" in types:
            raise ModelError("a native file cannot hold bfloat16. Store its weights as float32.")
        if activations is not None:
            raise OptionError("it stores its own activations. Leave yours out.")
        return _network(json.loads(metadata["sdn_exact"]), tensors)
    except KeyError as error:
        raise FileError(f"it lacks the entry {error}. Write it with sdn_exact.save.") from None
    except (SafetensorError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FileError(f"it is damaged or not a network file ({error}). Copy or save it again.") from None


def _read_tensors(file: Path) -> tuple[dict[str, str], dict[str, Array], set[str]]:
    """Return the metadata, the tensors, and the names of the types that they are stored in."""
    with safe_open(file, "np") as stored:
        metadata, names = stored.metadata() or {}, list(stored.keys())
        limits.within(len(names), limits.NODES, "tensors")
        codes = {name: stored.get_slice(name).get_dtype() for name in names}
        if narrow := [code for code in codes.values() if code.startswith(("F4", "F6_", "F8_"))]:
            raise ModelError(f"it holds floats of 8 bits or fewer ({narrow[0]}). Save the weights as float32.")
        tensors = {name: stored.get_tensor(name) for name in names if codes[name] != "BF16"}
    types = {tensor.dtype.name for tensor in tensors.values()}
    if "BF16" in codes.values():
        types.add("bfloat16")
        for name, entry in deserialize(file.read_bytes()):
            if codes[name] == "BF16":  # numpy lacks this type, which is the upper half of a float32.
                bits = np.frombuffer(entry["data"], "<u2").astype(np.uint32) << 16
                tensors[name] = bits.view(np.float32).reshape(entry["shape"])
    return metadata, tensors, types


def _network(head: dict[str, Any], tensors: dict[str, Array]) -> Network:
    if head["format"] not in (1, 2, 3):
        raise FileError(f"its format is {head['format']!r}, not 1, 2 or 3. Upgrade sdn-exact.")
    activations = [_activation(entry) for entry in head["activations"]]
    layers = range(len(activations) + 1)
    if head["format"] == 1:
        weights, biases = ([tensors.pop(f"layers.{n}.{part}") for n in layers] for part in ("weight", "bias"))
        network = Network.chain(weights, biases, activations)
    else:
        starts = zip(layers, map(operator.index, head["starts"]), strict=True)
        *hidden, output = (Affine(_matrix(n, tensors), start) for n, start in starts)
        limits.within(operator.index(head["inputs"]), limits.SIGNALS, "inputs")
        network = Network(head["inputs"], tuple(map(Layer, hidden, activations)), output)
    if tensors:
        raise ModelError(f"the tensor {min(tensors)} is not used. List one activation for each layer but the last.")
    if not isinstance(head.get("argmin", False), bool):
        raise ModelError("argmin is neither true nor false. Set it to one of them.")
    if head.get("dtype", "float64") not in FLOAT_TYPES:
        raise ModelError(f"dtype is none of {', '.join(FLOAT_TYPES)}. Set it to one of them.")
    details = {key: head[key] for key in (*_DETAILS, "dtype") if head.get(key)}
    details["caveats"] = tuple(map(str, head.get("caveats", ())))
    if "columns" in head:
        details["columns"] = columns = _columns(head["columns"])
        if list(input_names_of(columns)) != head["input_names"]:
            raise ModelError("its columns do not match the names of its inputs. Save the network again.")
    network = network.replace(**details, domain=Domain(**head["domain"]) if head.get("domain") else None)
    return _with_limits(network, head["input_limits"] if head["format"] == 3 else head.get("input_limits"))


def _columns(entries: list[dict[str, Any]]) -> tuple[Column, ...]:
    columns, first = [], 0
    for entry in entries:
        categories = tuple(map(str, entry.get("categories", ())))
        inputs = tuple(range(first, first + (0 if entry.get("ignored") else len(categories) or 1)))
        fills = tuple(
            (str(cell), str(value) if categories else exact(value, "A column's fill", ModelError))
            for cell, value in entry.get("fills", ())
        )
        columns.append(Column(str(entry["name"]), inputs, categories, fills))
        first += len(inputs)
    return tuple(columns)


def _column_entry(column: Column) -> dict[str, Any]:
    details = {"categories": column.categories, "fills": column.fills, "ignored": not column.inputs}
    return {"name": column.name} | {key: value for key, value in details.items() if value}


def _with_limits(network: Network, stored: Any) -> Network:
    """Before format 3, a caveat said that the domain was the bounds at which an `.nnet` file clips its inputs."""
    if stored is None and _NOT_CLIPPED in network.caveats and network.domain:
        caveats = tuple(caveat for caveat in network.caveats if caveat != _NOT_CLIPPED)
        return network.replace(caveats=caveats, input_limits=tuple(zip(network.domain.lower, network.domain.upper)))
    if _NOT_CLIPPED in network.caveats:
        # With `input_limits` set, it counts as a network that clips, and is saved as one whatever domain it is given.
        network = network.replace(input_limits=((None, None),) * network.inputs)
        return _ClippedAtUnknownBounds(**{field.name: getattr(network, field.name) for field in fields(network)})
    if stored is None:
        return network
    if len(stored) != network.inputs or not all(isinstance(pair, list) and len(pair) == 2 for pair in stored):
        raise ModelError("input_limits does not have a pair for each input. Save the network again.")
    pairs = [tuple(None if end is None else exact(end, "An input's limit", ModelError) for end in p) for p in stored]
    return network.replace(input_limits=tuple(pairs))


def _activation(entry: dict[str, Any]) -> Activation:
    settings = dict(entry)
    kind = settings.pop("kind")
    if kind not in KINDS:
        raise ModelError(f"the activation {kind!r} is unknown. Use one of {', '.join(KINDS)}.")
    return KINDS[kind](**settings)


def _matrix(index: int, tensors: dict[str, Array]) -> Matrix:
    if f"layers.{index}.weight" in tensors:
        return layer_matrix(index, tensors.pop(f"layers.{index}.weight"), tensors.pop(f"layers.{index}.bias"))
    numerators, denominator = (_integers(tensors.pop(f"layers.{index}.{p}")) for p in ("numerators", "denominator"))
    if numerators.ndim != 2 or denominator.item() < 1:
        raise ValueError(f"layer {index} is not a matrix over a positive denominator")
    return Matrix(numerators, denominator.item())


def _integers(digits: Array) -> Array:
    """Read integers whose last axis holds their bytes: little-endian, in two's complement."""
    if digits.dtype != np.uint8 or not digits.ndim or not 0 < 8 * digits.shape[-1] <= limits.NUMBER_BITS:
        raise ValueError("an exact weight is not a short row of bytes")
    data, size = digits.tobytes(), digits.shape[-1]
    values = [
        int.from_bytes(data[at : at + size], "little", signed=True)
        for at in polling_in_batches(range(0, len(data), size))
    ]
    return np.array(values, dtype=object).reshape(digits.shape[:-1])


def _digits(integers: Array) -> Array:
    size = max(map(int.bit_length, integers.flat)) // 8 + 1
    limits.within(8 * size, limits.NUMBER_BITS, "bits in one number")
    limits.within(size * integers.size, limits.NETWORK_BYTES, "bytes in one layer")
    data = b"".join(value.to_bytes(size, "little", signed=True) for value in integers.flat)
    return np.frombuffer(data, dtype=np.uint8).reshape(*integers.shape, size)


def save(network: Network, path: PathLike) -> None:
    """Write any network exactly, with its domain, names, decision rule and caveats.

    Parameters
    ----------
    network : Network
    path : str or path
        The `.safetensors` file. An existing one is replaced only once the new one is whole.

    Examples
    --------
    >>> sx.save(sx.example(), "coast.safetensors")
    >>> sx.load("coast.safetensors") == sx.example()
    True
    """
    if Path(path).suffix.lower() in (".onnx", ".nnet", ".pt", ".pth"):
        raise FileError(f"{path} has the ending of another format. Name it {Path(path).stem}.safetensors.")
    tensors = {
        f"layers.{index}.{part}": np.ascontiguousarray(tensor)
        for index, stage in enumerate(network.stages)
        for part, tensor in _tensors(stage.affine.matrix, network.dtype).items()
    }
    content = serialize(tensors, {"sdn_exact": json.dumps(_head(network, tensors), default=_stored_number)})
    limits.within(len(content), limits.NETWORK_BYTES, "bytes as a native file")
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _tensors(matrix: Matrix, dtype: str) -> dict[str, Array]:
    for candidate in dict.fromkeys([dtype, "float64"]):
        with np.errstate(over="ignore"):
            stored = matrix.floats.astype(candidate)
        if np.isfinite(stored).all() and Matrix.from_floats(stored) == matrix:
            return {"weight": stored[:, :-1], "bias": stored[:, -1]}
    matrix = matrix.reduced()
    return {"numerators": _digits(matrix.numerators), "denominator": _digits(np.array([matrix.denominator], object))}


def _head(network: Network, tensors: dict[str, Array]) -> dict[str, Any]:
    head: dict[str, Any] = {
        "format": 1,
        "activations": [{"kind": layer.activation.kind, **vars(layer.activation)} for layer in network.layers],
    }
    windows = [(stage.affine.start, stage.affine.stop) for stage in network.stages]
    is_chain = windows == [*pairwise((0, *network.first_signals))]
    if not is_chain or any(name.endswith("numerators") for name in tensors) or network.input_limits:
        head |= {"format": 2, "inputs": network.inputs, "starts": [int(start) for start, _ in windows]}
    if network.input_limits:
        head |= {"format": 3, "input_limits": network.input_limits}
    if head["format"] > 1 or tensors["layers.0.weight"].dtype != network.dtype:
        head["dtype"] = network.dtype
    if network.domain:
        head["domain"] = network.domain.to_json() | {"lower": network.domain.lower, "upper": network.domain.upper}
    if network.columns:
        head["columns"] = [*map(_column_entry, network.columns)]
    return head | {key: getattr(network, key) for key in _DETAILS if getattr(network, key)}


def _stored_number(value: Fraction) -> float | str:
    """A JSON number means its binary value, so any other number is stored as text."""
    return to_float(value) if to_float(value) == value else exact_text(value)
