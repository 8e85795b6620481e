"""Built-in data on the unit square. Points are uniform, and a rule gives each its class."""

from collections.abc import Callable

import numpy as np

from sdn_exact.model.domain import Domain
from sdn_exact.training.dataset import Dataset
from sdn_solvers.matrix import Array


def _spiral(x: Array, y: Array) -> Array:
    return np.sin(np.arctan2(y - 0.5, x - 0.5) + 10 * np.hypot(x - 0.5, y - 0.5)) > 0


SHAPES: dict[str, Callable[[Array, Array], Array]] = {
    "corner": lambda x, y: np.hypot(1 - x, 1 - y) < 0.6,
    "disc": lambda x, y: np.hypot(x - 0.5, y - 0.5) < 0.3,
    "wave": lambda x, y: y > 0.5 + 0.2 * np.sin(2 * np.pi * x),
    "xor": lambda x, y: (x > 0.5) != (y > 0.5),
    "sectors": lambda x, y: np.floor(3 * np.arctan2(y - 0.5, x - 0.5) / (2 * np.pi)) % 3,
    "spiral": _spiral,
}


def synthetic(shape: str, samples: int, seed: int) -> Dataset:
    points = np.random.default_rng(seed).random((samples, 2))
    labels = SHAPES[shape](*points.T).astype(np.int64)
    return Dataset(points, labels, tuple(map(str, range(max(labels.max(), 1) + 1))), Domain(0, [1, 1]), shape)
