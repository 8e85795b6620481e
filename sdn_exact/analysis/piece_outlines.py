"""Bounding one piece from inside and outside, and leading a wide path out of it."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from sdn_exact.checker.paths import check_path, spans_of
from sdn_exact.checker.solids import Measure, close_measure, piece_bounds
from sdn_exact.geometry.problems import problem_of
from sdn_exact.geometry.region_sets import direction_form
from sdn_exact.geometry.witnesses import cell_around, found_point
from sdn_exact.islands.walks.exact_walk import Member, Walked
from sdn_exact.islands.walks.float_walk import FloatWalk
from sdn_exact.islands.walks.measuring import polytopes_of, within_steps
from sdn_exact.islands.walks.points import Path, Site, is_inside, padded, rounded
from sdn_exact.islands.walks.probe import Probe
from sdn_exact.islands.walks.solving import solve
from sdn_exact.model.network import Key
from sdn_exact.model.numbers import to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.ball_bounds import PieceBounds, box_of
from sdn_exact.obligations.closure import Bounds, longest_side
from sdn_exact.obligations.grammar import ProofRecord, literal_of
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.rejection import Rejected
from sdn_exact.obligations.systems import ClauseSystem, PointName, coordinates, name_of, scaled
from sdn_exact.proofs.records import rational_words, words
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.literals import code_of
from sdn_solvers.matrix import Array, Vector

_INWARD, _BOX_BITS = 2.0**-20, 22
_MOST_VERTICES, _MEASURING_STEPS, _MOST_WALKED_CELLS = 1000, 4000, 64


@dataclass(frozen=True)
class Outline:
    """A convex cell of a piece with some points, of which the first is central, and the bounds that they give.

    `facet_count` is the cell's. A piece that has a `measure` was measured from its `facets`.
    """

    cell: Subregion
    points: list[PointName]
    bounds: PieceBounds
    is_convex: bool
    facet_count: int
    measure: Measure | None = None
    facets: tuple[int, ...] = ()

    @property
    def has_few_vertices(self) -> bool:
        """Guess from the upper bound theorem whether the piece can be measured quickly."""
        half = len(self.bounds.bounds) // 4
        return self.is_convex and math.comb(max(self.facet_count - half, half), half) <= _MOST_VERTICES


class Outliner:
    def __init__(self, systems: PatternSystems, thresholds: Thresholds) -> None:
        self.systems, self.thresholds, self.probe = systems, thresholds, Probe(systems.forms)

    def propose(self, key: Key, point: Array) -> Outline | None:
        """Outline the piece at a point of a region, if floats can. The outer bounds hold once `confirm` says so."""
        rows = self.probe.enter(key, point)
        if (shape := self.probe.shape(rows)) is None:
            return None
        system = self.systems.inside(key)
        # The explicit rules alone bound the region, and so the piece.
        around = shape if system.is_plainly_convex else self.probe.shape_of(Subregion(key))
        if around is None:
            return None
        near_extremes = shape.extremes + _INWARD * (shape.center - shape.extremes)
        points = [*dict.fromkeys(map(rounded, [shape.center, *near_extremes]))]
        cell = Subregion(key, tuple(literal_of(code) for code in rows.tolist() if code not in system.rows))
        facet_count = len(shape.walls) + int((shape.reach > 1 - _INWARD).sum())
        return self._outline(cell, points, padded(around.reach, _BOX_BITS), facet_count)

    def propose_exactly(self, key: Key) -> Outline | None:
        """Outline a piece of a listed region by exact LPs, which also see one that is too thin for floats."""
        system = self.systems.inside(key)
        center = found_point(problem := problem_of(system))
        cell = Subregion(key, tuple(row for row in cell_around(problem, center) if code_of(row) not in system.rows))
        extremes = _extremes(cell.system(self.systems))
        around = extremes if system.is_plainly_convex else _extremes(system)
        near = ([u + Fraction(_INWARD) * (c - u) for u, c in zip(point, center)] for point in extremes)
        points = [name_of(scaled(tuple(point))) for point in (center, *near)]
        return self._outline(cell, points, box_of(around), len(system.rows) + 2 * system.dimension)

    def _outline(self, cell: Subregion, points: list[PointName], bounds: Bounds, facet_count: int) -> Outline | None:
        system, convex = cell.system(self.systems), self.systems.inside(cell.key).is_plainly_convex
        if not all(is_inside(system, point) for point in points):
            return None
        piece = PieceBounds.of_box(box_of([*map(coordinates, points)]), bounds, convex)
        return Outline(cell, points, piece, convex, facet_count)

    def measured(self, outline: Outline) -> Outline | None:
        """Find a convex piece's centre and bounding box from its vertices, if that is quick."""
        center = outline.points[0]
        member = Member(Subregion(outline.cell.key), center, None, Path([], []), outline.bounds.bounds)
        with within_steps(_MEASURING_STEPS):
            measure = close_measure(polytopes_of(self.systems, self.probe, Walked([member], {}), _MOST_VERTICES))
            bounds, facets = piece_bounds(measure), tuple(member.facets)
            return replace(outline, points=[center], bounds=bounds, measure=measure, facets=facets)
        return None

    def confirm(self, outline: Outline) -> tuple[ProofRecord, list[ProofRecord]] | None:
        """Prove an outline. Return its keys of the piece's record, and the records that follow that."""
        bounds = outline.bounds.bounds
        stated: ProofRecord = {"points": [*map(words, outline.points)]}
        if outline.measure:
            return stated | {"facets": [*outline.facets]}, []
        stated["box"] = rational_words(bounds)
        if min(bounds) == 1:
            return stated, []
        explicit = self.systems.inside(outline.cell.key)._replace(clauses=())
        answer = solve(self.systems.outside(explicit, bounds))
        return (stated, [{"answer": answer.words}]) if answer.point is None else None

    def way_out(self, outline: Outline) -> list[ProofRecord] | None:
        """Return the records that show a piece to be in no island, or None if a short walk does not show it."""
        forms, site = self.systems.forms, Site(outline.cell.key, outline.points[0])
        if longest_side(outline.bounds.reached, self.thresholds.scales(forms.box)) >= 2 * self.thresholds.radius:
            return []
        spans = spans_of(forms, self.thresholds)
        lengths = np.array([to_float(min(span, Fraction(4))) for span in spans])
        walk = FloatWalk(self.systems, self.probe, np.maximum(lengths, 2.0**-_BOX_BITS), site, {})
        while not walk.is_over and walk.cell_count < _MOST_WALKED_CELLS:
            walk.step()
        for path in walk.paths() if walk.has_escaped else ():
            with suppress(Rejected):
                junctions, is_wide = check_path(self.systems, spans, path.keys, [*map(list, path.points)])
                if is_wide and site.point in junctions:
                    return [{"paths": [path.entry()]}]
        return None


def _extremes(system: ClauseSystem) -> list[Vector]:
    """Return the points where a system's rows let it reach furthest, in each direction."""
    search, size = ClauseSearch(problem_of(system._replace(clauses=()))), system.dimension
    optima = (search.supremum(direction_form(size, direction)) for direction in range(2 * size))
    return [optimum.point for optimum in optima if optimum]
