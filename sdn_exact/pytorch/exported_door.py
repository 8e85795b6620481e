"""The sliding door in plain tensor operations, which every exporter can write and `formats.onnx.door` recognises."""

from typing import Any

import torch
from torch import Tensor


def exported_door(z: Tensor, group_size: int, alpha: Any) -> Tensor:
    groups = z.reshape(*z.shape[:-1], -1, group_size)
    zero, one, scale = (torch.tensor(float(value), dtype=z.dtype, device=z.device) for value in (0, 1, alpha))
    active = _first(groups.amin(-1, keepdim=True) > zero)
    inactive = _first(groups.amax(-1, keepdim=True) < zero)
    return (groups * torch.where(inactive, zero, torch.where(active, scale, one))).flatten(-2)


def _first(qualifies: Tensor) -> Tensor:
    return qualifies & (qualifies.to(torch.int64).cumsum(-2) == 1)
