"""Networks from torch: a module with any `forward` that is piecewise-affine, or a state dict."""

from __future__ import annotations

import warnings
import zipfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sdn_exact.errors import InputError, ModelError, OptionError
from sdn_exact.formats import limits
from sdn_exact.formats.state_dict import from_state_dict
from sdn_exact.formats.tracing.circuit import Circuit, traced_by_sample
from sdn_exact.formats.tracing.endings import finish
from sdn_exact.model.network import Network
from sdn_exact.pytorch.layers import SDN
from sdn_exact.pytorch.recording import Recorder, to_array

_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "net")
_CONVERSION = """it is a pickled whole model, or damaged. Loading a pickle would run its code. If you trust the file, \
convert it where its class is defined:
    model = torch.load({name!r}, weights_only=False)
    sdn_exact.save(sdn_exact.from_torch(model), {target!r})"""


def from_torch(module: Any, example: Any = None, *, activations: Any = None) -> Network:
    """Import a module as it runs in evaluation mode, or a state dict with its `activations`.

    `example` is an input batch, a tuple of them, or the shape of one sample, such as `(1, 28, 28)`. It may be left
    out if the first layer is linear and takes the input as it comes.
    """
    if isinstance(module, Mapping):
        return _from_tensors(module, activations)
    if not isinstance(module, nn.Module):
        raise ModelError(f"This is a {type(module).__name__}, not a torch module or state dict. For a file, use load.")
    if activations is not None:
        raise OptionError("A module brings its own activations. Leave yours out.")
    shapes = _input_shapes(module, example)
    network, again = (traced_by_sample(shapes, partial(_trace, module, seed)) for seed in (0, 1))
    if network != again:
        raise ModelError(
            "Two runs of the module gave different networks, so forward is random, keeps state or computes outside "
            "torch. Make it a plain function of its input."
        )
    return network.replace(**module.details) if type(module) is SDN else network


def read_checkpoint(file: Path, activations: Any) -> Network:
    """Read a state dict saved by `torch.save`, without running any of the file's code."""
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
            limits.within(size, limits.NETWORK_BYTES, "bytes once unpacked")
        with warnings.catch_warnings(action="ignore"):
            content = torch.load(file, map_location="cpu", weights_only=True)
    except InputError:
        raise
    except Exception:  # Unpickling foreign bytes can raise anything.
        content = None
    if not isinstance(content, Mapping):
        raise ModelError(_CONVERSION.format(name=str(file), target=str(file.with_suffix(".safetensors"))))
    return _from_tensors(content, activations)


def _from_tensors(content: Mapping[Any, Any], activations: Any) -> Network:
    state = next((content[key] for key in _CHECKPOINT_KEYS if isinstance(content.get(key), Mapping)), content)
    for name, value in state.items():
        if not isinstance(value, Tensor):
            raise ModelError(f"The entry {name!r:.80} is not a tensor. Give just the module's state_dict().")
    limits.within(sum(tensor.numel() for tensor in state.values()), limits.WEIGHTS, "weights")
    return from_state_dict({str(name): to_array(tensor) for name, tensor in state.items()}, activations, ordered=True)


def _input_shapes(module: nn.Module, example: Any) -> list[tuple[int, ...]]:
    if example is None:
        first = next((weight for weight in module.parameters() if weight.ndim > 1), None)
        if first is None or first.ndim != 2:
            raise OptionError("The shape of the input is unknown. Give it, as in from_torch(module, (1, 28, 28)).")
        return [(1, first.shape[1])]
    parts = example if isinstance(example, Sequence) else [example]
    if parts and all(hasattr(part, "shape") and part.shape for part in parts):
        return [tuple(part.shape) for part in parts]
    if not all(hasattr(size, "__index__") and size > 0 for size in parts):
        raise OptionError(f"The example is {example!r:.80}. Give an input tensor, or a shape such as (1, 28, 28).")
    return [(1, *map(int, parts))]


def _trace(module: nn.Module, seed: int, circuit: Circuit) -> Network:
    weights = [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]
    if any(tensor.device.type != "cpu" for tensor in weights):
        raise ModelError("The module is not on the CPU. Pass module.cpu().")
    dtype, random = weights[0].dtype if weights else torch.float32, torch.Generator().manual_seed(seed)
    inputs = [torch.randn(traced.shape, dtype=dtype, generator=random) for traced in circuit.inputs]
    try:
        outputs = Recorder(circuit).run(module, inputs)
    except (RuntimeError, TypeError, ValueError, LookupError) as error:
        raise ModelError(
            f"The module failed on an input of shape {', '.join(str(tuple(x.shape)) for x in inputs)}, at "
            f"{circuit.step} ({error!s:.300}). Pass an input that it accepts, as in from_torch(module, example)."
        ) from error
    if not outputs:
        raise ModelError("The module returned no tensor. Make forward return its outputs.")
    return finish(
        circuit, outputs, dtype="float64" if dtype == torch.float64 else "float32", name=type(module).__name__
    )
