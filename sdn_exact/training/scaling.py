"""Training sees standardised inputs; the network that it returns reads raw ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sdn_exact.errors import DomainError
from sdn_exact.training.dataset import Dataset
from sdn_solvers.matrix import Array

# Beyond these, rounding a raw input or a folded weight to float32 would change what was learned.
_FLOAT32_OFFSET, _FLOAT32_SCALE = 1e3, 1e15


@dataclass(frozen=True)
class Scaling:
    """The map (x - center) / scale."""

    center: Array
    scale: Array

    @staticmethod
    def of(data: Dataset) -> Scaling:
        """Pixels share one scale, or a pixel that is nearly always blank would be magnified."""
        with np.errstate(over="ignore", invalid="ignore"):
            center = data.inputs.mean(0, dtype=float)
            scale = data.inputs.std(0).astype(float)
        if not np.isfinite(scale).all():
            name = data.domain.input_names[np.flatnonzero(~np.isfinite(scale))[0]]
            raise DomainError(f"The values of {name} are too large to train on. Rescale that column.")
        scale[data.inputs.min(0) == data.inputs.max(0)] = 0
        scale = np.full_like(scale, scale.max()) if data.image_shape else scale
        return Scaling(center, np.where(scale > 0, scale, np.maximum(abs(center), 1)))

    @property
    def dtype(self) -> str:
        fits = abs(self.center) < _FLOAT32_OFFSET * self.scale
        return "float32" if (fits & (abs(np.log(self.scale)) < np.log(_FLOAT32_SCALE))).all() else "float64"

    def apply(self, inputs: Array) -> Array:
        dtype = np.result_type(inputs, self.dtype)
        centered = inputs - self.center.astype(dtype)
        centered /= self.scale.astype(dtype)
        return centered.astype(np.float32, copy=False)

    def fold(self, weight: Array, bias: Array) -> tuple[Array, Array]:
        """Turn a first layer on standardised inputs into one on raw inputs."""
        return weight / self.scale, bias - (weight / self.scale) @ self.center

    def unfold(self, weight: Array, bias: Array) -> tuple[Array, Array]:
        return weight * self.scale, bias + weight @ self.center
