"""The exact walk. It runs the argument that a set of cells is closed, and adds each cell that would break it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from sdn_exact.checker.paths import sides_at
from sdn_exact.geometry.region_sets import Extent, direction_form
from sdn_exact.islands.walks.points import Path, Site, approaching, cell_at, is_generic, padded
from sdn_exact.islands.walks.probe import Probe
from sdn_exact.islands.walks.solving import Answer, solve
from sdn_exact.model.network import Key
from sdn_exact.obligations.closure import Bounds, CellBox, ClosedCells, LeavesBox, Touches, hull, rows_meeting
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import Question
from sdn_exact.obligations.systems import ClauseSystem, PointName, ScaledPoint, dot, name_of, scaled
from sdn_exact.proofs.answers import problem_of
from sdn_solvers.evidence import Optimum
from sdn_solvers.exact_lp import ExactLP
from sdn_solvers.literals import code_of
from sdn_solvers.stopping import poll

_BOX_BITS = (24, 14)  # A box is first tried this near the extremes that floats find. A sharp tip reaches further.


@dataclass(eq=False)
class Member:
    """A convex cell with a point inside, and a path to that from its `parent`'s.

    `bounds` hold on it. `extremes` has how far it reaches exactly, in the directions where that has been asked.
    `facets` are the rows to find its vertices from, if that has been tried.
    """

    cell: Subregion
    point: PointName
    parent: Member | None
    way_in: Path
    bounds: Bounds = ()
    extremes: dict[int, Optimum] = field(default_factory=dict)
    facets: list[int] = field(default_factory=list)

    def reach(self, direction: int) -> Fraction:
        """Return the best bound that is known."""
        return self.extremes[direction].value if direction in self.extremes else self.bounds[direction]


@dataclass(eq=False)
class Walked:
    """The disjoint cells that a walk has met, and the answers that it found to the questions about them."""

    members: list[Member]
    answers: dict[Any, Answer]

    @property
    def box(self) -> Bounds:
        return hull([member.bounds for member in self.members if member.bounds])

    def links(self) -> list[Path]:
        """Return paths that join the cells' points."""
        return [member.way_in for member in self.members if member.parent]

    def furthest(self, systems: PatternSystems, direction: int, slack: Fraction = Fraction(0)) -> Member:
        """Return a cell with an exact extreme in one direction, which no cell with bounds passes by over `slack`."""
        members = [member for member in self.members if member.bounds]
        while True:
            best = max((one for one in members if direction in one.extremes), key=_by(direction), default=None)
            member = max(members, key=_by(direction))
            if best and best.reach(direction) + slack >= member.reach(direction):
                return best
            member.extremes[direction] = _supremum(member.cell.system(systems), member.bounds, direction)

    def extent(self, systems: PatternSystems, slack: Fraction = Fraction(0)) -> Extent:
        """Bound the bounding box to within `slack`; and exactly, where it may touch the cube's surface."""
        slacks = [slack if bound < 1 else Fraction(0) for bound in self.box]
        reached = tuple(self.furthest(systems, n, allowed).reach(n) for n, allowed in enumerate(slacks))
        return Extent(reached, tuple(max(member.reach(n) for member in self.members) for n in range(len(slacks))))

    def tighten(self, box: Bounds) -> None:
        """Cut the cells' bounds down to a box that holds them all. Those that change must be proved again."""
        for member in self.members:
            if (bounds := tuple(map(min, member.bounds, box))) != member.bounds:
                member.bounds = bounds
                self.answers.pop(member.cell, None)


def _by(direction: int) -> Callable[[Member], Fraction]:
    return lambda member: member.reach(direction)


def question_name(question: Question) -> Any:
    """Return what an answer is kept under. It stays an answer while the set of cells grows."""
    match question:
        case LeavesBox(_, cell):
            return cell
        case Touches(_, cell, wall, beyond):
            return cell, wall, beyond
    return None


class ExactWalk:
    """The walk from a generic site. With `alone`, it also stops at the first region of another class: the `rival`."""

    def __init__(self, systems: PatternSystems, probe: Probe, site: Site, alone: bool = False) -> None:
        self.systems, self.probe, self.closed = systems, probe, ClosedCells(systems, site.key[-1], alone)
        self.walked = Walked([], {})
        self.rival: Site | None = None
        self._add(site, None, Path([], [site.point]))

    def steps(self) -> Iterator[Member]:
        """Yield each cell once it has bounds. If this ends without a `rival`, the cells are a whole component."""
        for member in self.walked.members:
            member.bounds = self._bounds(member.cell)
            yield member
            argument, reply = self.closed.seal(member.cell), None
            with suppress(StopIteration):
                while self.rival is None:
                    reply = self._reply(argument.send(reply), member)
            if self.rival:
                return

    def path_to(self, member: Member, direction: int | None = None) -> Path:
        """Return a path from the first site to a cell's point, and on to one of its extremes if that is named."""
        keys, points = list[Key](), list[PointName]()
        if direction is not None:
            keys, points = [member.cell.key], [name_of(scaled(member.extremes[direction].point))]
        while member.parent:
            keys += member.way_in.keys[::-1]
            points += member.way_in.points[:0:-1]
            member = member.parent
        return Path(keys, [*points, member.point]).reversed()

    def _add(self, site: Site, parent: Member | None, way_in: Path) -> Subregion:
        cell = cell_at(self.systems, site)
        self.walked.members.append(Member(cell, site.point, parent, way_in))
        self.closed.add(cell)
        return cell

    def _bounds(self, cell: Subregion) -> Bounds:
        system, shape = cell.system(self.systems), self.probe.shape_of(cell)
        for bounds in [padded(shape.reach, bits) for bits in _BOX_BITS] if shape else ():
            answer = solve(self.systems.outside(system, bounds))
            if answer.point is None:
                self.walked.answers[cell] = answer
                return bounds
        cube = (Fraction(1),) * (2 * system.dimension)
        return tuple(_supremum(system, cube, direction).value for direction in range(len(cube)))

    def _reply(self, question: Question, member: Member) -> Any:
        poll()
        match question:
            case CellBox():
                return scaled(member.bounds)
            case Touches():
                answer = self.walked.answers[question_name(question)] = self._touches(question, member)
                return answer.point is not None
        return False  # The cell does not leave its box.

    def _touches(self, question: Touches, member: Member) -> Answer:
        """Beyond a whole key, add cells until none is left."""
        system, key, wall = question.system, question.beyond, question.wall
        if len(key) < len(member.cell.key):
            return solve(system)
        system = self.closed.without(system, self.closed.of_region.get(key, ()), wall)
        while (answer := solve(system)).point is not None:
            site = self._beyond(question, answer.point)
            if key[-1] != self.closed.label:
                self.rival = site
                break
            way_in = Path([member.cell.key, key], [member.point, name_of(answer.point), site.point])
            system = self.closed.without(system, [self._add(site, member, way_in)], wall)
        return answer

    def _beyond(self, question: Touches, contact: ScaledPoint) -> Site:
        """Step off a wall into the region beyond it, without crossing any other of that region's hyperplanes."""
        plane, region = question.system.forms[question.wall.hyperplane][0], self.systems.inside(question.beyond)
        steepest, sides = max(map(abs, plane[:-1])), sides_at(region, contact)
        heading = np.array([-question.wall.sign * slope / steepest for slope in plane[:-1]])
        return next(
            Site(question.beyond, point)
            for point in approaching(contact, heading)
            if question.wall.sign * dot(plane, point) < 0
            and sides <= sides_at(region, point)
            and is_generic(region, point)
        )


def _supremum(cell: ClauseSystem, bounds: Bounds, direction: int) -> Optimum:
    """Return how far a convex cell with an interior reaches. Rows that miss its bounds play no part."""
    rows = rows_meeting(cell, bounds)
    problem = problem_of(cell._replace(rows=frozenset(map(code_of, rows)), clauses=()))
    best = ExactLP(problem.forms).maximum(rows, direction_form(cell.dimension, direction))
    if not isinstance(best, Optimum):
        raise RuntimeError("A cell with a point is empty. Please report this network as a bug.")
    return best
