"""Classify samples, and keep count of every region that any of them lands in."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from sdn_exact.model.forms import Forms
from sdn_solvers.arrays import distinct_rows, with_room
from sdn_solvers.matrix import Array

_ENTRIES_AT_ONCE = 250_000


class SampleCounts:
    """Regions are numbered as they are first seen. Points are in cube coordinates; `advance` is told of each batch."""

    def __init__(self, forms: Forms, advance: Callable[[int], None]) -> None:
        self.forms, self.advance, self.spent = forms, advance, 0
        self._numbers: dict[bytes, int] = {}
        self._keys = np.empty((0, len(forms.units)), np.int16)
        self._marks = np.empty((0, 3, forms.dimension))
        self.batch = max(64, _ENTRIES_AT_ONCE // forms.network.first_signals[-1])

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def keys(self) -> Array:
        return self._keys[: len(self)]

    @property
    def hulls(self) -> Array:
        """(regions, 2, d): the lower and upper corners of the samples seen."""
        return self._marks[: len(self), :2]

    @property
    def witnesses(self) -> Array:
        """The first sample of each region."""
        return self._marks[: len(self), 2]

    def see(self, points: Array) -> Array:
        """Return the number of each point's region."""
        if not len(points):
            return np.zeros(0, np.int64)
        keys, places = distinct_rows(self.forms.network.keys(self._inputs(points)))
        order = np.argsort(places, kind="stable")
        starts, grouped, known = np.searchsorted(places[order], np.arange(len(keys))), points[order], len(self)
        numbers = np.array([self._numbers.setdefault(key.tobytes(), len(self._numbers)) for key in keys])
        self._keys, self._marks = with_room(self._keys, len(self)), with_room(self._marks, len(self))
        new = numbers >= known
        self._keys[numbers[new]], self._marks[numbers[new]] = keys[new], grouped[starts[new], None]
        for side, extreme in enumerate((np.minimum, np.maximum)):
            self._marks[numbers, side] = extreme(self._marks[numbers, side], extreme.reduceat(grouped, starts))
        return numbers[places]

    def classify(self, points: Array) -> Array:
        """Return classes without recording regions, so the points may lie outside the domain."""
        return self.forms.network.classify(self._inputs(points))

    def shares(self, samples: int, count: int, random: np.random.Generator) -> Iterator[Array]:
        """Deal samples evenly to `count` owners, the remainder at random, and yield their owners in batches."""
        ends = np.cumsum(samples // max(count, 1) + (random.permutation(count) < samples % max(count, 1)))
        for start in range(0, samples if count else 0, self.batch):
            yield np.searchsorted(ends, np.arange(start, min(start + self.batch, samples)), side="right")

    def _inputs(self, points: Array) -> Array:
        self.spent += len(points)
        self.advance(len(points))
        return self.forms.box.from_cube_floats(points)


def uniform(boxes: Array, random: np.random.Generator) -> Array:
    """Draw one point from each box."""
    return boxes[:, 0] + (boxes[:, 1] - boxes[:, 0]) * random.random(boxes[:, 0].shape)
