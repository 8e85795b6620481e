"""Islands and protrusions, computed by their definitions from cells that tile the domain."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, cast

import numpy as np
from flint import fmpq

from sdn_exact.checker.batches import batched, spread
from sdn_exact.checker.cells import CheckedCells
from sdn_exact.checker.exact_cells import GRID, boxes_meet
from sdn_exact.checker.float_balls import FloatBalls
from sdn_exact.checker.polytope import box_rows, clipped, rational, simplices, total
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.questions import FindingsInCells
from sdn_exact.obligations.rejection import need
from sdn_solvers.arrays import distinct, members
from sdn_solvers.matrix import Array

_SETS_A_BATCH = 250


def check_findings(question: FindingsInCells, workers: int) -> None:
    cells, thresholds = cast(CheckedCells, question.graph), question.thresholds
    exact, floats = _ExactBalls(cells, thresholds), cells.tiling and FloatBalls(cells, cells.tiling.cells, thresholds)
    stated: dict[str, set[int]] = {"island": set(), "protrusion": set()}
    for kind, witness in question.findings:
        stated[kind].add(int((cells.components if kind == "island" else cells.pieces)[cells.holding(witness)]))
    islands, protrusions = set[int](), set[int]()
    # A lone class is one component, which fills the domain and so is no island, and fills every ball.
    if cells.classes.min() < cells.classes.max():
        every = np.arange(cells.components.max() + 1)
        compared = floats.are_narrow(cells.components) if floats else np.zeros(len(every))
        islands = _settled(compared, exact.is_narrow, cells.components, every, workers)
        chosen = distinct(cells.pieces[~np.isin(cells.components, list(islands))])
        if not question.complete:
            chosen = chosen[np.isin(chosen, list(stated["protrusion"]))]
        if thresholds.ratio and len(chosen):
            compared = floats.protrude(cells.pieces, chosen) if floats else np.zeros(len(chosen))
            protrusions = _settled(compared, exact.protrudes, cells.pieces, chosen, workers)
    found = {"island": islands, "protrusion": protrusions}
    for kind, labels in stated.items():
        need(labels <= found[kind], f"a finding is no {kind}")
    need(sum(map(len, stated.values())) == len(question.findings), "two findings are the same")
    need(found == stated or not question.complete, "a finding is left out")


def _settled(compared: Array, test: Callable[[list[int]], bool], sets: Array, chosen: Array, workers: int) -> set[int]:
    """Return the chosen sets of cells that pass a test. It is run on those that were `compared` without result."""
    (order, starts), doubtful = members(sets, int(sets.max()) + 1), chosen[compared == 0].tolist()
    cells = (order[starts[label] : starts[label + 1]].tolist() for label in doubtful)
    answers = zip(doubtful, spread(test, batched(cells, _SETS_A_BATCH), workers), strict=True)
    return {*chosen[compared > 0].tolist(), *(label for label, answer in answers if answer)}


class _ExactBalls:
    """Compares the limiting balls of sets of cells with the thresholds."""

    def __init__(self, cells: CheckedCells, thresholds: Thresholds) -> None:
        self.cells, self.thresholds, self.scales = cells, thresholds, thresholds.scales(cells.forms.box)

    def is_narrow(self, component: Sequence[int]) -> bool:
        """Return whether the limiting radius is below R."""
        # Two vertices at least 2R apart spare the exact centre of a large component.
        corners = [self.cells.exact.polytope(cell)[0].point for cell in component[:: len(component) // 64 + 1]]
        axes = zip(*([Fraction(entry, corner[-1]) for entry in corner[:-1]] for corner in corners))
        if any((max(axis) - min(axis)) * scale >= 2 * self.thresholds.radius for axis, scale in zip(axes, self.scales)):
            return False
        return _fraction(self._ball(component)[1]) < self.thresholds.radius

    def _ball(self, cells: Sequence[int]) -> tuple[list[Any], Any]:
        """Return the centre of gravity and the limiting radius."""
        *integrals, volume = (total(column) for column in zip(*(self.cells.exact.moments(cell) for cell in cells)))
        center = [integral / volume for integral in integrals]
        scales = self.scales
        points = {vertex.point for cell in cells for vertex in self.cells.exact.polytope(cell)}
        axes = ([fmpq(point[j], point[-1]) for point in points] for j in range(len(center)))
        return center, max(max(max(axis) - c, c - min(axis)) * rational(s) for axis, c, s in zip(axes, center, scales))

    def protrudes(self, piece: Sequence[int]) -> bool:
        """Return whether the piece's class fills less than the share r of its limiting ball, clipped to the cube."""
        classes, label = self.cells.classes, self.cells.classes[piece[0]]
        if self._is_deep(piece):
            return False
        center, radius = self._ball(piece)
        lower, upper = (
            [_fraction(max(-1, min(1, c + sign * radius / rational(s)))) for c, s in zip(center, self.scales)]
            for sign in (-1, 1)
        )
        wanted = rational(self.thresholds.ratio * math.prod(high - low for low, high in zip(lower, upper)))
        outer = _on_grid(lower, math.floor), _on_grid(upper, math.ceil)
        near = np.flatnonzero(boxes_meet((np.array(outer) * GRID).astype(np.int64), self.cells.grid_boxes))
        cells = [*piece, *sorted(set(near[classes[near] == label].tolist()) - set(piece))]
        # A box on a coarse grid keeps the numbers short, and one just inside or outside nearly always decides.
        if self._fill(cells, _on_grid(lower, math.ceil), _on_grid(upper, math.floor), wanted):
            return False
        return not (self._fill(cells, *outer, wanted) and self._fill(cells, lower, upper, wanted))

    def _is_deep(self, piece: Sequence[int]) -> bool:
        """Return True only if the piece's ball meets no cell of another class."""
        boxes, classes = self.cells.grid_boxes, self.cells.classes
        low, high = boxes[piece, 0].min(0).tolist(), boxes[piece, 1].max(0).tolist()
        width = max((b - a) * scale for a, b, scale in zip(low, high, self.scales))
        reach = np.array([min(math.ceil(width / scale), 2 * GRID) for scale in self.scales])
        return not (boxes_meet(np.array([low - reach, high + reach]), boxes) & (classes != classes[piece[0]])).any()

    def _fill(self, cells: list[int], lower: list[Fraction], upper: list[Fraction], wanted: Any) -> bool:
        """Return whether the cells fill at least the `wanted` volume of a box."""
        rows, filled = box_rows(lower, upper), 0
        for cell in cells:
            inside = clipped(self.cells.exact.polytope(cell), rows)
            whole = self.cells.exact.moments(cell)[-1] if inside is self.cells.exact.polytope(cell) else None
            filled += whole or total([volume for volume, _ in simplices(inside)])
            if filled >= wanted:
                return True
        return False


def _on_grid(corner: list[Fraction], rounding: Callable[[Fraction], int]) -> list[Fraction]:
    return [Fraction(rounding(value * GRID), GRID) for value in corner]


def _fraction(value: Any) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))
