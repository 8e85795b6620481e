"""Islands and protrusions, computed by their definitions from cells that tile the domain."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, cast

import numpy as np
from flint import fmpq

from sdn_exact.checker.batches import batched, spread
from sdn_exact.checker.cells import GRID, CheckedCells, boxes_meet
from sdn_exact.checker.polytope import box_rows, clipped, rational, simplices, total
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.partition import groups
from sdn_exact.obligations.questions import FindingsInCells
from sdn_exact.obligations.rejection import need

_PIECES_A_BATCH = 250


def check_findings(question: FindingsInCells, workers: int) -> None:
    cells, thresholds = cast(CheckedCells, question.graph), question.thresholds
    balls = _LimitingBalls(cells, thresholds)
    pieces = {group[0]: group for group in groups(cells.pieces)}
    # A lone class is one component, which fills the domain and so is no island.
    has_boundaries = len({key[-1] for key in cells.keys}) > 1
    islands = {group[0] for group in groups(cells.components) if has_boundaries and balls.is_narrow(group)}

    @cache
    def protrudes(piece: int) -> bool:
        return cells.components[piece] not in islands and balls.protrudes(pieces[piece])

    stated = set()
    for kind, witness in question.findings:
        cell = cells.holding(witness)
        label = cells.components[cell] if kind == "island" else cells.pieces[cell]
        need(label in islands if kind == "island" else protrudes(label), f"a finding is no {kind}")
        stated.add((kind, label))
    need(len(stated) == len(question.findings), "two findings are the same")
    if question.complete:
        found = {("island", island) for island in islands}
        if thresholds.ratio:
            answers = spread(protrudes, batched(pieces, _PIECES_A_BATCH), workers)
            found |= {("protrusion", piece) for piece, answer in zip(pieces, answers, strict=True) if answer}
        need(found <= stated, "a finding is left out")


class _LimitingBalls:
    """Compares the limiting balls of sets of cells with the thresholds."""

    def __init__(self, cells: CheckedCells, thresholds: Thresholds) -> None:
        self.cells, self.thresholds, self.scales = cells, thresholds, thresholds.scales(cells.forms.box)

    def is_narrow(self, component: Sequence[int]) -> bool:
        """Return whether the limiting radius is below R."""
        # Two vertices at least 2R apart spare the exact centre of a large component.
        corners = [self.cells.polytopes[cell][0].point for cell in component[:: len(component) // 64 + 1]]
        axes = zip(*([Fraction(entry, corner[-1]) for entry in corner[:-1]] for corner in corners))
        if any((max(axis) - min(axis)) * scale >= 2 * self.thresholds.radius for axis, scale in zip(axes, self.scales)):
            return False
        return _fraction(self._ball(component)[1]) < self.thresholds.radius

    def _ball(self, cells: Sequence[int]) -> tuple[list[Any], Any]:
        """Return the centre of gravity and the limiting radius."""
        *integrals, volume = (total(column) for column in zip(*(self.cells.moments[cell] for cell in cells)))
        center = [integral / volume for integral in integrals]
        scales = self.scales
        points = {vertex.point for cell in cells for vertex in self.cells.polytopes[cell]}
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
        near = np.flatnonzero(boxes_meet(np.array([lower, upper], dtype=float), self.cells.boxes))
        cells = [*piece, *sorted(set(near[classes[near] == label].tolist()) - set(piece))]
        # A box on a coarse grid keeps the numbers short, and one just inside or outside nearly always decides.
        if self._fill(cells, _on_grid(lower, math.ceil), _on_grid(upper, math.floor), wanted):
            return False
        outer = _on_grid(lower, math.floor), _on_grid(upper, math.ceil)
        return not (self._fill(cells, *outer, wanted) and self._fill(cells, lower, upper, wanted))

    def _is_deep(self, piece: Sequence[int]) -> bool:
        """Return True only if the piece's ball meets no cell that borders its class, and so holds no other class."""
        boxes = self._grid_boxes[piece]
        low, high = boxes[:, 0].min(0).tolist(), boxes[:, 1].max(0).tolist()
        width = max((b - a) * scale for a, b, scale in zip(low, high, self.scales))
        reach = np.array([min(math.ceil(width / scale), 2 * GRID) for scale in self.scales])
        return not boxes_meet(np.array([low - reach, high + reach]), self._borders[self.cells.classes[piece[0]]]).any()

    @cached_property
    def _grid_boxes(self) -> np.ndarray:
        return (self.cells.boxes * GRID).astype(np.int64) + np.array([[-2], [2]])

    @cached_property
    def _borders(self) -> dict[int, np.ndarray]:
        """For each class, the boxes of the other classes' cells that touch it."""
        contacts, classes = self.cells.contacts, self.cells.classes
        own, other = np.array([*contacts, *(pair[::-1] for pair in contacts)], int).reshape(-1, 2).T
        return {
            label: self._grid_boxes[np.unique(other[(classes[own] == label) & (classes[other] != label)])]
            for label in set(classes)
        }

    def _fill(self, cells: list[int], lower: list[Fraction], upper: list[Fraction], wanted: Any) -> bool:
        """Return whether the cells fill at least the `wanted` volume of a box."""
        rows, filled = box_rows(lower, upper), 0
        for cell in cells:
            inside = clipped(self.cells.polytopes[cell], rows)
            whole = self.cells.moments[cell][-1] if inside is self.cells.polytopes[cell] else None
            filled += whole or total([volume for volume, _ in simplices(inside)])
            if filled >= wanted:
                return True
        return False


def _on_grid(corner: list[Fraction], rounding: Callable[[Fraction], int]) -> list[Fraction]:
    return [Fraction(rounding(value * GRID), GRID) for value in corner]


def _fraction(value: Any) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))
