"""Weights as torch holds and saves them. This module needs torch, so `load` imports it only for a checkpoint."""

from __future__ import annotations

import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sdn_exact.errors import InputError, ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.state_dict import Activations, from_state_dict
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array

_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "net")
_CONVERSION = """it is a pickled whole model, or damaged. Loading a pickle would run its code. If you trust the file, \
convert it where its class is defined:
    model = torch.load({name!r}, weights_only=False)
    sdn_exact.save(sdn_exact.from_torch(model), {target!r})"""


def read_checkpoint(file: Path, activations: Activations | None) -> Network:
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
    return from_torch_weights(content, activations)


def from_torch_weights(content: Mapping[Any, Any], activations: Activations | None) -> Network:
    state = next((content[key] for key in _CHECKPOINT_KEYS if isinstance(content.get(key), Mapping)), content)
    for name, value in state.items():
        if not isinstance(value, Tensor):
            raise ModelError(f"The entry {name!r:.80} is not a tensor. Give just the module's state_dict().")
    limits.within(sum(tensor.numel() for tensor in state.values()), limits.WEIGHTS, "weights")
    arrays = {str(name): to_array(tensor) for name, tensor in state.items()}
    return from_state_dict(arrays, activations, ordered=True, types={type_name(t.dtype) for t in state.values()})


def to_array(tensor: Tensor) -> Array:
    limits.allowed_shape(tensor.shape)
    if tensor.is_complex() or tensor.is_quantized or tensor.is_meta or tensor.layout != torch.strided:
        raise ModelError("a weight is complex, quantised, sparse or not loaded. Use ordinary float weights.")
    odd_float = tensor.is_floating_point() and tensor.element_size() < 4 and tensor.dtype != torch.float16
    return (tensor.float() if odd_float else tensor).numpy(force=True)


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
