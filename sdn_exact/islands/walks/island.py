"""A proved island, and a witness deep inside it."""

from __future__ import annotations

from dataclasses import dataclass

from sdn_exact.checker.solids import Measure
from sdn_exact.geometry.witnesses import Ball, inner_ball
from sdn_exact.islands.walks.exact_walk import Walked
from sdn_exact.islands.walks.points import Site
from sdn_exact.islands.walks.shells import Shell
from sdn_exact.model.forms import Forms
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.systems import name_of, scaled
from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.literals import literal_of
from sdn_solvers.matrix import Vector


@dataclass(eq=False)
class Island:
    """A proved island.

    Attributes
    ----------
    forms : Forms
    first_cell : Subregion
        A convex cell of it.
    ball : Ball
        A ball in that cell, whose centre is the `witness`.
    rival : Site
        A point inside a region of another class.
    outline : Walked or Shell
        All its cells; or a shell around it, which may hold other islands too.
    measure : Measure or None
        Its centre, where bounds did not show that it is an island.
    """

    forms: Forms
    first_cell: Subregion
    ball: Ball
    rival: Site
    outline: Walked | Shell
    measure: Measure | None = None

    @property
    def label(self) -> int:
        """The class."""
        return self.first_cell.key[-1]

    @property
    def witness(self) -> Vector:
        """An input deep inside."""
        return self.ball.center

    @property
    def site(self) -> Site:
        """The witness, in cube coordinates."""
        return Site(self.first_cell.key, name_of(scaled(self.forms.box.to_cube(self.witness))))


def cell_problem(systems: PatternSystems, cell: Subregion) -> FeasibilityProblem:
    """Put a convex cell as its rows alone."""
    rows = map(literal_of, sorted(cell.system(systems).rows))
    return FeasibilityProblem(systems.forms.hyperplanes(cell.key), ()).assuming(rows)


def deep_ball(systems: PatternSystems, cell: Subregion, scales: Vector) -> Ball:
    return inner_ball(cell_problem(systems, cell), systems.forms.box, scales)


def roomiest(walked: Walked) -> Subregion:
    """Return the cell whose box has the longest short side."""
    return max(walked.members, key=lambda one: min(map(sum, zip(one.bounds[::2], one.bounds[1::2])))).cell
