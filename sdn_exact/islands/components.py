"""The ledger of components: each place where an island can be is settled by walking outwards from it."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdn_exact.geometry.region_complex import MEASURED_INPUTS
from sdn_exact.islands.walks.closing import Closer
from sdn_exact.islands.walks.exact_walk import Walked
from sdn_exact.islands.walks.float_walk import CellName, FloatWalk
from sdn_exact.islands.walks.island import Island
from sdn_exact.islands.walks.known import KnownComponents, Place
from sdn_exact.islands.walks.points import Path, Site, approaching, floats_of, is_generic, is_inside, key_at, rounded
from sdn_exact.islands.walks.prover import ComponentProver
from sdn_exact.islands.walks.rays import ray_ends
from sdn_exact.islands.walks.solving import Answer, solve
from sdn_exact.model.forms import Forms
from sdn_exact.model.numbers import counted, to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.components import PathsFor
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import Question
from sdn_exact.obligations.systems import PointName, name_of, scaled
from sdn_exact.proofs.answers import Answering
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Vector

__all__ = ["ComponentLedger", "Island"]

# A shell is tried before listing more cells than this. With few inputs, listing is cheap and gives an exact ball.
_MOST_LISTED_CELLS, _MOST_MEASURED_CELLS = 48, 400
_SHELL_INTERVAL = 4  # It is tried again whenever the walk in floats has grown by this factor.
_MOST_CELLS = 50_000
_CELLS_A_SECOND, _CELLS_A_TASK = 1500, 4
_MOST_APPROACHES = 2000
_LEAST_SPAN = 2.0**-36  # Shorter paths would not survive the rounding of their ends.


class ComponentLedger:
    """Settles cells and points: each lies in an island, which is then proved, or in a component that is none.

    Nearly all are harmless, so the cheap ways come first: a straight path, then a walk in floats whose path is checked
    exactly. Only where those find no way out is the component shut in, by a shell or by an exact walk.

    Parameters
    ----------
    forms : Forms
        A network on a box without marks, and with a free input.
    thresholds : Thresholds
    work : Work
        Its deadline stops any method. The ledger is then as if that call had not been made, or had ended.

    Attributes
    ----------
    islands : list of Island
        Distinct, and in the order found. An `outline` that is a shell may later give way to a list of cells.
    """

    def __init__(self, forms: Forms, thresholds: Thresholds, work: Work) -> None:
        self.forms, self.work = forms, work
        self._known = KnownComponents(forms, thresholds)
        self._closer, self._systems = Closer(self._known, work), self._known.systems
        self.islands = self._known.islands
        self._spans = np.clip([*map(to_float, self._known.spans)], _LEAST_SPAN, 4)
        self._is_domain_narrow = min(self._known.spans) > 2
        self._seeds: dict[Subregion, Answer] = {}
        self._points: set[PointName] = set()
        self._wide_cells: dict[CellName, PointName] = {}
        self._unmeasured: set[Walked] = set()
        self._unfinished: list[set[CellName]] = []  # the cells of each walk that met the limit
        self._prover = ComponentProver(self._known, self._seeds)

    @property
    def undecided(self) -> list[str]:
        """Why the islands of the settled cells and points are not all known, if they are not."""
        reasons = []
        if self._unmeasured:
            reasons.append(
                f"The radius of {counted(len(self._unmeasured), 'component')} is too near R for bounds to decide, and "
                "its centre would take too many vertices. Try another --radius, or a slice with fewer free inputs."
            )
        if self._unfinished:
            reasons.append(
                f"From {counted(len(self._unfinished), 'place')}, {_MOST_CELLS:,} cells led to neither the end of the "
                "component nor a width of 2R. Try another --radius, or a slice with fewer free inputs."
            )
        return reasons

    def settle_cell(self, cell: Subregion) -> Island | None:
        """Settle the component of a convex cell, which may be empty. Return it if it is a newly proved island.

        Parameters
        ----------
        cell : Subregion
        """
        if cell in self._seeds or self._known.lone:
            return None
        system, shape = cell.system(self._systems), self._closer.probe.shape_of(cell)
        is_found = shape is not None and is_inside(system, center := rounded(shape.center))
        answer = Answer.at(center) if is_found else solve(system)
        island = None if answer.point is None else self._settle(Site(cell.key, name_of(answer.point)))
        self._seeds[cell] = answer
        return island

    def settle_point(self, point: Vector) -> Island | None:
        """Settle the component of a point. Return it if it is a newly proved island.

        Parameters
        ----------
        point : tuple of Fraction
            In cube coordinates. It must be strictly inside a region; or, in a continuous network, have a strict lead.
        """
        name = name_of(scaled(point))
        if name in self._points or self._known.lone:
            return None
        island = None if self._is_wide_in_a_line(name) else self._settle(self._site_near(name, is_joined=True))
        self._points.add(name)
        return island

    def try_point(self, point: Vector, effort: float) -> Island | None:
        """Return a newly proved island at a point or just beside it, if limited work finds one. This settles nothing.

        Parameters
        ----------
        point : tuple of Fraction
            Any point, in cube coordinates.
        effort : float
            Roughly the seconds to spend on finding the component's edge. Once floats have found that, it is proved.
        """
        site = self._site_near(name_of(scaled(point)), is_joined=False)
        if self._known.lone or self._known.place_of(site):
            return None
        if self._is_domain_narrow and not self._closer.sampled_rival(site.key[-1]):
            return None
        walk = self._float_walk(site)
        island = self._explore(walk, effort * _CELLS_A_SECOND)
        if island or walk.has_escaped or not walk.is_over:
            return island
        component = self._walk_exactly(walk, effort * _CELLS_A_SECOND)
        return component if isinstance(component, Island) else None

    def answer(self, question: Question) -> Answering[Any]:
        """Answer a question of `obligations.components.settled`, whose cells, points and witnesses have been settled.

        Parameters
        ----------
        question : Question
        """
        if isinstance(question, PathsFor):  # The argument starts afresh.
            self._prover = ComponentProver(self._known, self._seeds)
        return self._prover.answer(question)

    def _is_wide_in_a_line(self, point: PointName) -> bool:
        if not self.forms.network.continuous:
            return False
        ends = ray_ends(self.forms, floats_of(point), self._spans)
        return any(self._known.add_path(Path([], [point, rounded(end)]), [point], must_be_wide=True) for end in ends)

    def _settle(self, site: Site) -> Island | None:
        self.work.check()
        if self._is_domain_narrow and self._closer.rival(self._generic(site)) is None:
            return None
        if (place := self._known.place_of(site)) and self._join(site, place):
            return None
        if self.forms.network.continuous and any((site.key, b"") in seen for seen in self._unfinished):
            return None
        walk = self._float_walk(site)
        if island := self._explore(walk, _MOST_CELLS):
            return island
        if not walk.is_over:
            self._unfinished.append(walk.seen)
            return None
        if self._confirm(walk):
            return None
        component = self._walk_exactly(walk, _MOST_CELLS)
        self._note(component)
        return component if isinstance(component, Island) else None

    def _join(self, site: Site, place: Place) -> bool:
        """Join a site to the narrow component around it. Return False if that is a shell's, and is another."""
        component, member = place
        if member:
            self._known.paths.append((Path([site.key], [site.point, member.point]), False))
            self._note(component)
        elif isinstance(component, Island):
            ends = [site.point, component.site.point]
            if not (self.forms.network.continuous and self._known.add_path(Path([], ends), ends)):
                self._closer.list_cells(component, self._generic(component.site))
                listed = self._known.place_of(site)
                return listed is not None and self._join(site, listed)
        return True

    def _note(self, component: Island | Walked | None) -> None:
        if isinstance(component, Walked) and component in self._closer.unmeasured:
            self._unmeasured.add(component)

    def _float_walk(self, site: Site) -> FloatWalk:
        return FloatWalk(self._systems, self._closer.probe, self._spans, site, self._wide_cells)

    def _explore(self, walk: FloatWalk, most_cells: float) -> Island | None:
        """Walk in floats until that is over or has gone on too long. Return an island if a shell proves one first."""
        most_listed = next_shell = (
            _MOST_MEASURED_CELLS if self.forms.dimension <= MEASURED_INPUTS else _MOST_LISTED_CELLS
        )
        while not walk.is_over and walk.cell_count < most_cells:
            self.work.check()
            walk.step()
            is_due = walk.cell_count > (most_listed if walk.is_over else next_shell)
            if is_due and self.forms.network.continuous and not walk.has_escaped:
                next_shell *= _SHELL_INTERVAL
                tasks = walk.cell_count // _CELLS_A_TASK
                if island := self._closer.enclose(self._generic(walk.site), walk, tasks):
                    return island
        return None

    def _walk_exactly(self, first: FloatWalk, most_cells: float) -> Island | Walked | None:
        """Go on from a walk in floats that is over. They get another try from any cell that they have not seen."""
        seen = set() if first.has_escaped else first.seen

        def escapes(site: Site) -> bool:
            walk = self._float_walk(site)
            walk.seen = seen
            while not walk.is_over and len(seen) < most_cells:
                self.work.check()
                walk.step()
            return self._confirm(walk)

        return self._closer.walk(self._generic(first.site), escapes)

    def _confirm(self, walk: FloatWalk) -> bool:
        """Check the way out that floats found, if they found one."""
        if not walk.has_escaped:
            return False
        passed = walk.cells_passed()
        through = [walk.site.point, *passed.values(), *walk.joins]
        is_confirmed = any(self._known.add_path(path, through, must_be_wide=not walk.joins) for path in walk.paths())
        if is_confirmed:
            self._wide_cells |= passed
        return is_confirmed

    def _site_near(self, point: PointName, is_joined: bool) -> Site:
        """Return a site at a point or just beside it. If it `is_joined`, a path to it is kept."""
        key = key_at(self._systems, point)
        if is_inside(self._systems.inside(key), point):
            return Site(key, point)
        for _, near in zip(range(_MOST_APPROACHES), approaching(point)):
            key = key_at(self._systems, near)
            if is_inside(self._systems.inside(key), near) and (not is_joined or self._link(point, Site(key, near))):
                return Site(key, near)
        raise RuntimeError("A point to be settled lies between two classes. Please report this network as a bug.")

    def _generic(self, site: Site) -> Site:
        """Return a generic site that a kept path joins to this one."""
        system = self._systems.inside(site.key)
        if is_generic(system, site.point):
            return site
        nearby = (Site(site.key, near) for near in approaching(site.point) if is_generic(system, near))
        return next(near for near in nearby if self._link(site.point, near))

    def _link(self, point: PointName, site: Site) -> bool:
        ends = [point, site.point]
        return any(self._known.add_path(Path(keys, ends), ends) for keys in ([site.key], []))
