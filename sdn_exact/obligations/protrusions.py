"""Protrusions with any number of inputs, by bounds on shares. docs/protrusion-proofs.md has the records."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.ball_bounds import Interval, PieceBounds, box_of, sides, whole_cube
from sdn_exact.obligations.closure import Bounds, longest_side
from sdn_exact.obligations.grammar import ProofRecord, cube_point, index, integers, rationals, sign_of
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import (
    Argument,
    CellShape,
    HasPoint,
    Hint,
    Paths,
    RegionGraph,
    RegionsByTrees,
    RegionsShare,
    Satisfies,
    ShareBounds,
    StatedFinding,
)
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import ClauseSystem, PointName, coordinates, dot, name_of, scaled
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from sdn_exact.encoding.events import Event

BY_REGIONS = "regions"


class NextPiece(Hint):
    """Which piece is next? Its `witness`, what bounds it, and which bound on its class's `share` serves it."""

    record = "piece"


def protrusions_by_shares(
    systems: PatternSystems,
    thresholds: Thresholds,
    count: Any,
    graph: RegionGraph | None = None,
    all_islands: Sequence[StatedFinding] | None = None,
) -> Argument[list[Vector]]:
    """Show that there are `count` protrusions, each in a region of its own, and return their witnesses.

    Given the `graph`, with its region components, and `all_islands`, also show that there is no other.
    """
    need(type(count) is int and count >= 0, "the findings are miscounted")
    pieces, witnesses = _Pieces(systems, thresholds, graph), dict[Key, Vector]()
    for _ in range(count):
        key, witness = yield from pieces.protrusion()
        need(key not in witnesses, "two findings may be the same")
        witnesses[key] = witness
    if graph is not None and all_islands is not None:
        for key in _outside_islands(systems.forms, graph, all_islands):
            if key not in witnesses:
                yield from pieces.no_protrusion(key)
    return [*witnesses.values()]


def _outside_islands(forms: Forms, graph: RegionGraph, islands: Sequence[StatedFinding]) -> list[Key]:
    """Return the pieces that may be protrusions, each a whole region. A lone class fills every ball."""
    if len({key[-1] for key in graph.keys}) == 1:
        return []
    need(forms.network.continuous, "this evidence cannot show that there is no other finding")
    labels = dict(zip(graph.keys, graph.labels, strict=True))
    taken = {labels[forms.network.key_exact(island.witness)] for island in islands}
    return [key for key in graph.keys if labels[key] not in taken]


def class_in_box(forms: Forms, label: int, box: Bounds) -> Event:
    from sdn_exact.encoding.events import Event  # Only these proofs wait for circuits to load.

    lower, upper = forms.box.from_cube([-bound for bound in box[1::2]]), forms.box.from_cube(box[::2])
    return Event(forms.network, Domain(lower, upper), label)


class _Pieces:
    """Reads one piece at a time. It keeps the bounds on shares so far, since many pieces can use one."""

    def __init__(self, systems: PatternSystems, thresholds: Thresholds, graph: RegionGraph | None) -> None:
        self.systems, self.forms, self.thresholds, self.graph = systems, systems.forms, thresholds, graph
        self.scales = thresholds.scales(self.forms.box)
        self._shares: list[tuple[int, Bounds, Interval]] = []

    def protrusion(self) -> Argument[tuple[Key, Vector]]:
        stated = yield NextPiece()
        key, witness = yield from self._witness(stated)
        piece, points = yield from self._bounds(key, witness, stated)
        if longest_side(piece.reached, self.scales) < 2 * self.thresholds.radius:
            paths = [*(yield Paths(self.systems, self.thresholds))]
            is_wide = any(path.is_wide and not points.isdisjoint(path.junctions) for path in paths)
            need(is_wide, "a protrusion may be in an island")
        _, share = yield from self._share(key[-1], piece, stated["share"])
        need(share < self.thresholds.ratio, "a protrusion's share may not be below the ratio")
        return key, witness

    def no_protrusion(self, region: Key) -> Argument[None]:
        stated = yield NextPiece()
        key, witness = yield from self._witness(stated)
        need(key == region, "a piece is left out")
        piece, _ = yield from self._bounds(key, witness, stated)
        share, _ = yield from self._share(key[-1], piece, stated["share"])
        need(share >= self.thresholds.ratio, "a piece may be a protrusion that is not stated")

    def _witness(self, stated: ProofRecord) -> Argument[tuple[Key, Vector]]:
        witness = tuple(rationals(stated["witness"], self.forms.network.inputs))
        need(self.forms.box.contains(witness), "a finding is malformed")
        key = self.forms.network.key_exact(witness)
        yield Satisfies(self.systems.inside(key), scaled(self.forms.box.to_cube(witness)))
        return key, witness

    def _bounds(self, key: Key, witness: Vector, stated: ProofRecord) -> Argument[tuple[PieceBounds, set[PointName]]]:
        """Bound the piece that holds the witness. Also return the points that are known to lie in it."""
        system, size = self.systems.inside(key), self.forms.dimension
        start = name_of(scaled(self.forms.box.to_cube(witness)))
        points = {start, *(name_of(cube_point(point, size)) for point in stated["points"])}
        in_sight = _seen_from(system, start)
        for point in points:
            yield Satisfies(in_sight, point)
        if "facets" in stated:
            need(system.is_plainly_convex, "a piece that is measured is not convex")
            return (yield CellShape(system, integers(stated["facets"]))), points
        bounds = tuple(rationals(stated["box"], 2 * size))
        need(max(bounds) <= 1, "a box leaves the domain")
        if min(bounds) < 1:
            need(not (yield HasPoint(self.systems.outside(system, bounds))), "a piece leaves its box")
        return PieceBounds.of_box(box_of([*map(coordinates, points)]), bounds, system.is_plainly_convex), points

    def _share(self, label: int, piece: PieceBounds, stated: Any) -> Argument[Interval]:
        """Bound the class's share of the piece's limiting ball, by a new bound on a share or by an earlier one."""
        if stated == BY_REGIONS:
            self._shares.append((label, whole_cube(self.forms.dimension), (yield from self._share_of_regions(label))))
        elif isinstance(stated, list):
            box = tuple(rationals(stated, 2 * self.forms.dimension))
            need(max(box) <= 1 and all(sides(box)), "a box leaves the domain, or has no interior")
            self._shares.append((label, box, (yield ShareBounds(class_in_box(self.forms, label, box)))))
        of_class, box, share = self._shares[index(stated, len(self._shares)) if type(stated) is int else -1]
        need(of_class == label, "a bound on a share is for another class")
        return piece.ball(self.scales).share(box, share)

    def _share_of_regions(self, label: int) -> Argument[Interval]:
        if self.graph is None:
            self.graph = yield RegionsByTrees(self.systems, len(self.forms.units), False, False)
        return (yield RegionsShare(self.systems, [key for key in self.graph.keys if key[-1] == label]))


def _seen_from(system: ClauseSystem, point: PointName) -> ClauseSystem:
    """Keep the literals that are true at a point. The segment to any point of what is left lies in the system."""
    clauses = (
        tuple(code for code in clause if sign_of(code) * dot(system.forms[code >> 1][0], point) > 0)
        for clause in system.clauses
    )
    return system._replace(clauses=tuple(clauses))
