"""The explicit rules of many keys at once, in floats, and the boxes that interval reasoning gets from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np

from sdn_exact.geometry.vertices.stage_planes import StagePlanes
from sdn_exact.model.forms import Forms
from sdn_solvers.matrix import Array
from sdn_solvers.planes import Planes

_ENTRIES_AT_ONCE = 1_000_000
_SLACK = 1e-12  # keeps rounding from shrinking a box past its region


class _UnstoredPlanes(Planes):
    """Sampling makes no vertices, so it needs no table of the planes that they lie on."""

    def add(self, forms: Array, errors: Array, exact: Callable[[int], Array]) -> int:
        return 0


class ExplicitRules:
    """A *row* is an affine form of the cube coordinates that must be positive. Rows are padded with the constant 1."""

    def __init__(self, forms: Forms) -> None:
        self.forms, self.network = forms, forms.network
        self._first_stage = StagePlanes(forms, len(self.network.stages))
        self._first_stage.planes = _UnstoredPlanes(1)
        self._literals = [_padded([phase.rows for phase in unit]) for unit in forms.units]
        self.row_count = sum(table.shape[1] for table in self._literals)

    def batches(self, count: int) -> Iterator[slice]:
        """Cut `count` keys into batches whose forms fit in the processor's cache, or at least in memory."""
        size = max(1, _ENTRIES_AT_ONCE // (self.forms.hyperplane_count * (self.forms.dimension + 1)))
        return (slice(start, start + size) for start in range(0, count, size))

    def hyperplanes(self, keys: Array, last_stage: int) -> Array:
        """Return (keys, hyperplanes, d + 1), the hyperplanes up to a stage, each scaled to a largest entry of 1."""
        stages, first_units = copy(self._first_stage), self.network.first_units
        stages.firsts = []
        prefixes = np.zeros(len(keys), np.int64)
        by_stage = [_normalised(stages.hyperplanes)[prefixes]]
        for layer in range(last_stage):
            prefixes = stages.advance(prefixes, keys[:, first_units[layer] : first_units[layer + 1]])
            by_stage.append(_normalised(stages.hyperplanes)[prefixes])
        return np.concatenate(by_stage, axis=1)

    def literals(self, keys: Array, first_unit: int = 0) -> Array:
        """Return (keys, rows, 3): the hyperplane, sign and strictness of each explicit row, from a unit on."""
        units = range(first_unit, keys.shape[1])
        return np.concatenate([self._literals[unit][keys[:, unit]] for unit in units], axis=1)

    def rows(self, keys: Array) -> Array:
        """Return (keys, rows, d + 1) for whole keys."""
        return rows_of(self.hyperplanes(keys, len(self.network.layers)), np.arange(len(keys)), self.literals(keys))

    def boxes(self, keys: Array, rounds: int) -> Array:
        """Return (keys, 2, d), the lower and upper corners for whole keys."""
        boxes = whole_cubes(len(keys), self.forms.dimension)
        for batch in self.batches(len(keys)):
            boxes[batch] = tightened(self.rows(keys[batch]), boxes[batch], rounds)
        return boxes


def _normalised(forms: Array) -> Array:
    """Turn (prefixes, d + 1, hyperplanes) into (prefixes, hyperplanes, d + 1), with a largest entry of 1 in each."""
    scaled = np.nan_to_num(forms / np.maximum(abs(forms).max(1, keepdims=True), 1e-300), copy=False)
    return np.ascontiguousarray(scaled.transpose(0, 2, 1))


def rows_of(hyperplanes: Array, owners: Array, literals: Array) -> Array:
    """Turn literals into rows. A hyperplane whose form is zero everywhere is settled by the literal's strictness."""
    rows = hyperplanes[owners[:, None], literals[:, :, 0]] * literals[:, :, 1:2]
    zero = ~rows.any(2)
    rows[zero, -1] = np.where(literals[zero, 2], -1, 1)
    return rows


def whole_cubes(count: int, dimension: int) -> Array:
    return np.tile([[-1.0], [1.0]], (count, 1, dimension))


def row_ranges(rows: Array, boxes: Array) -> tuple[Array, Array]:
    """Return the least and greatest value of each row on its key's box."""
    middle, half = (boxes[:, 1] + boxes[:, 0])[:, :, None] / 2, (boxes[:, 1] - boxes[:, 0])[:, :, None] / 2
    value, swing = (rows[:, :, :-1] @ middle)[:, :, 0] + rows[:, :, -1], (abs(rows[:, :, :-1]) @ half)[:, :, 0]
    return value - swing, value + swing


def tightened(rows: Array, boxes: Array, rounds: int) -> Array:
    """Shrink each box to where every row can still be positive. A box that is refuted gets lower > upper."""
    boxes, moving = boxes.copy(), np.arange(len(boxes))
    for _ in range(rounds):
        own, before = rows[moving], boxes[moving]
        room = row_ranges(own, before)[1] + _SLACK
        # From its best corner, a row stays positive for a distance of room / |slope| along each axis.
        pace = np.ascontiguousarray((own[:, :, :-1] / np.maximum(room, _SLACK)[:, :, None]).transpose(1, 0, 2))
        rising, falling = pace.max(0, initial=1e-300), pace.min(0, initial=-1e-300)
        lower, upper = (
            np.maximum(before[:, 0], before[:, 1] - 1 / rising),
            np.minimum(before[:, 1], before[:, 0] - 1 / falling),
        )
        lower[(room < 0).any(1)] = 2
        boxes[moving, 0], boxes[moving, 1] = lower, upper
        shrunk = (upper - lower < 0.97 * (before[:, 1] - before[:, 0])).any(1)
        moving = moving[shrunk & is_open(boxes[moving])]
        if not len(moving):
            break
    return boxes


def is_open(boxes: Array) -> Array:
    return np.asarray((boxes[:, 0] < boxes[:, 1]).all(1))


def _padded(phases: Sequence[Sequence[Any]]) -> Array:
    """Return the literals of a unit's phases as one array. A sign of 0 fills the shorter ones."""
    longest = max(1, *map(len, phases))
    return np.array([[*literals, *[(0, 0, 0)] * (longest - len(literals))] for literals in phases], dtype=int)
