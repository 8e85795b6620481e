"""Islands first: points that look as if they lie in an island, found in floats at any size. They prove nothing."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from sdn_exact.islands.climbing.escape import explore, hemmed_in
from sdn_exact.islands.climbing.margins import Margins
from sdn_exact.islands.climbing.peaks import ascent
from sdn_exact.islands.climbing.population import Breed, Climbers, climb, fittest, offspring, random_starts
from sdn_exact.model.forms import Forms
from sdn_exact.model.numbers import to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array, Vector

_MOST_CLIMBERS, _FEWEST_CLIMBERS = 400, 16
_BATCH_COST = 20_000_000  # multiplications in one pass of a generation through the network
_FRESH_SHARE = 0.2
_COARSE, _COARSE_AND_FLAT, _FINE = Breed(0.15, 30, True), Breed(0.15, 30, False), Breed(0.03, 6, True)
_SHALLOW_BREEDS = (_COARSE, _COARSE_AND_FLAT, _FINE, _FINE)
_DEEP_BREEDS = (*[_FINE] * 20, _COARSE)  # With more than two layers, most islands are specks on a rough boundary.
_WORTH_FINISHING = 8
_MOST_LPS = 30
_MOST_POCKETS_AT_ROWS = 20
_STEPS_BETWEEN_COSTLY = 2000
_SPARE_KINKS = 6  # As many kinks as inputs can meet at the peak itself.


def candidates(
    forms: Forms, thresholds: Thresholds, work: Work, starts: Array | None = None, seed: int = 0
) -> Iterator[list[Vector]]:
    """Search without end for points that look as if they lie in an island.

    Parameters
    ----------
    forms : Forms
    thresholds : Thresholds
    work : Work
        Its deadline stops the search.
    starts : ndarray (rows, inputs), optional
        Inputs to look near, such as the user's data. Those outside the domain are moved into it.
    seed : int

    Yields
    ------
    list of Vector
        After each short step, the new points in cube coordinates, perhaps none, and the easiest to prove first.
    """
    if not forms.dimension or not thresholds.radius:
        return
    with np.errstate(all="ignore"):
        steps = _Search(forms, thresholds, starts, seed).steps()
    while True:
        work.check()
        with np.errstate(all="ignore"):  # Weights may overflow, and what is not finite is dropped.
            points = next(steps)
        yield [tuple(map(Fraction, point.tolist())) for point in points]


class _Outline(NamedTuple):
    """A component that looks like an island: a point in it, a box about it, and how many kinks cross it."""

    label: int
    point: Array
    lower: Array
    upper: Array
    kinks: int

    def holds(self, point: Array, label: int) -> bool:
        return label == self.label and bool((self.lower <= point).all() and (point <= self.upper).all())


class _Search:
    """`spans` is 2R along each cube axis. Each generator yields None whenever it has done a short step."""

    def __init__(self, forms: Forms, thresholds: Thresholds, starts: Array | None, seed: int) -> None:
        self.margins, self.rough_margins = Margins(forms), Margins(forms, np.float32)
        self.breeds = _DEEP_BREEDS if len(forms.network.layers) > 2 else _SHALLOW_BREEDS
        self.has_jumps = not forms.network.continuous
        self.spans = np.minimum([to_float(2 * thresholds.radius / scale) for scale in thresholds.scales(forms.box)], 4)
        self.random = np.random.default_rng(seed)
        self.rows = self.random.permutation(_on_cube(forms, starts))
        self.batch = int(np.clip(_BATCH_COST // self.margins.cost, _FEWEST_CLIMBERS, _MOST_CLIMBERS))
        self.outlines: list[_Outline] = []
        self.waiting: list[_Outline] = []

    def steps(self) -> Iterator[list[Array]]:
        """Yield the components with few kinks at once. The others cost far more to prove, so they come slowly."""
        few, next_costly = len(self.spans) + _SPARE_KINKS, 0
        for step, _ in enumerate(self._look()):
            self.waiting.sort(key=lambda outline: outline.kinks)
            count = sum(outline.kinks <= few for outline in self.waiting)
            if self.waiting and not count and step >= next_costly:
                count, next_costly = 1, step + _STEPS_BETWEEN_COSTLY
            ready, self.waiting = self.waiting[:count], self.waiting[count:]
            yield [outline.point for outline in ready]

    def _look(self) -> Iterator[None]:
        untried_rows = self.rows
        for breed in cycle(self.breeds):
            stride = breed.stride
            parents = finished = Climbers.none(len(self.spans))
            for _ in range(breed.generations):
                yield from self._look_for_pockets(untried_rows[: self.batch], most=_MOST_POCKETS_AT_ROWS)
                untried_rows = untried_rows[self.batch :]
                starts, labels = self._starts(parents, stride)
                climbers = climb(self.rough_margins, starts, labels, breed)
                parents = fittest(parents.joined(climbers), stride)
                yield
                chosen = _first_new(parents, finished, stride / 2)
                finished = finished.joined(chosen)
                for point, label in zip(chosen.points, chosen.labels.tolist()):
                    yield from self._finish(point, label, stride / 2)
                if self.has_jumps:  # A jump can wall in a pocket that has no low peak.
                    yield from self._look_for_pockets(np.vstack([starts, climbers.points]), most=2)

    def _starts(self, parents: Climbers, stride: float) -> tuple[Array, Array]:
        """Return a generation's starts, and the class that each is to climb for, whether it wins there or loses."""
        bred = int(self.batch * (1 - _FRESH_SHARE)) if len(parents.labels) else 0
        points = random_starts(self.batch - bred, len(self.spans), self.random)
        if len(self.rows):
            points[::2] = self.random.choice(self.rows, len(points[::2]))
        labels = self.random.integers(self.margins.classes, size=len(points))
        children, their_labels = offspring(parents, bred, stride, self.random)
        return np.vstack([points, children]), np.concatenate([labels, their_labels])

    def _finish(self, point: Array, label: int, reach: float) -> Iterator[None]:
        """Climb on by LPs and outline the peak's component, unless the climb itself goes 2R within the class."""
        first_inside = None
        for peak, height in islice(ascent(self.margins, point, label, reach), _MOST_LPS):
            if height > 0:
                first_inside = peak if first_inside is None else first_inside
                if (abs(peak - first_inside) >= self.spans).any():
                    return
            yield
        if first_inside is not None:
            self._outline(peak, label)
            yield

    def _look_for_pockets(self, points: Array, most: int) -> Iterator[None]:
        if len(points):
            pockets = self.random.permutation(hemmed_in(self.margins, points, self.spans, self.random))[:most]
            yield
            for point in pockets:
                self._outline(point, int(self.margins.labels(point)))
                yield

    def _outline(self, point: Array, label: int) -> None:
        """Note the component of a point, unless it seems wide or is known."""
        if any(outline.holds(point, label) for outline in self.outlines):
            return
        cloud = explore(self.margins, point, label, self.spans, self.random)
        if cloud is None:
            return
        # The middle lies on no kink and no face, which makes the exact work easier.
        tried = np.array([cloud.mean(0), point])
        heights, _ = self.margins.with_gradients(tried, np.array([label, label]))
        if (heights > 0).any():
            slack = np.ptp(cloud, axis=0) / 2 + 1e-9
            box = cloud.min(0) - slack, cloud.max(0) + slack
            self.outlines.append(_Outline(label, tried[heights > 0][0], *box, self.margins.changing_units(cloud)))
            self.waiting.append(self.outlines[-1])


def _first_new(climbers: Climbers, others: Climbers, distance: float) -> Climbers:
    """Return the first of the leading climbers, if any, that is not within a distance of another of its class."""
    for index, (point, label) in enumerate(islice(zip(climbers.points, climbers.labels), _WORTH_FINISHING)):
        if not ((others.labels == label) & (abs(others.points - point).max(1) < distance)).any():
            return climbers.take([index])
    return climbers.take([])


def _on_cube(forms: Forms, inputs: Array | None) -> Array:
    """Return the nearest cube point to each row of inputs that is finite."""
    if inputs is None:
        return np.empty((0, forms.dimension))
    box, free = forms.box, list(forms.box.free)
    rows = np.asarray(inputs, float).reshape(-1, forms.network.inputs)[:, free]
    points = (rows - [to_float(box.center[i]) for i in free]) / [*map(to_float, box.half_widths)]
    return np.clip(points[np.isfinite(points).all(1)], -1, 1)
