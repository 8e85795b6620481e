"""Shutting in a component that floats could not leave, and deciding whether it is an island."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import cached_property

import numpy as np

from sdn_exact.checker.solids import Measure, decisive_measure
from sdn_exact.geometry.problems import region_problem
from sdn_exact.geometry.region_sets import direction_form
from sdn_exact.islands.walks.exact_walk import ExactWalk, Walked
from sdn_exact.islands.walks.float_walk import FloatWalk
from sdn_exact.islands.walks.island import Island, deep_ball, roomiest
from sdn_exact.islands.walks.known import KnownComponents
from sdn_exact.islands.walks.measuring import polytopes_of, within_steps
from sdn_exact.islands.walks.points import Path, Site, cell_at, is_inside, key_at, rounded
from sdn_exact.islands.walks.probe import Probe
from sdn_exact.islands.walks.shells import find_shell, only_class
from sdn_exact.model.network import Key
from sdn_exact.obligations.closure import Bounds, hull, radius_at_most
from sdn_exact.obligations.components import is_within
from sdn_exact.obligations.systems import coordinates
from sdn_exact.runtime.work import Work
from sdn_solvers.clause_search import ClauseSearch

_RIVAL_SAMPLES, _RIVALS_TRIED = 256, 8
_FEW_CELLS, _LONE_CLASS_TASKS = 16, 1000  # After so many cells, branch and bound is tried for a lone class.
_MEASURING_STEPS = 400_000  # some tens of seconds


class Closer:
    """Adds narrow components to what is known. Every site given must be generic, and in no listed component."""

    def __init__(self, known: KnownComponents, work: Work) -> None:
        self.known, self.work, self.systems, self.forms = known, work, known.systems, known.systems.forms
        self.unmeasured: list[Walked] = []  # between R and 2R wide, and beyond an exact centre
        self._rivals: dict[int, Site | None] = {}

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.forms)

    def walk(self, site: Site, escapes: Callable[[Site], bool]) -> Island | Walked | None:
        """Walk exactly. Return the island, or the other narrow component, that holds a site; or None if it is wide.

        `escapes` is asked about each further cell, in case floats can show the component wide from there.
        """
        walk = ExactWalk(self.systems, self.probe, site)
        if self._spans(walk, escapes):
            return None
        walked = walk.walked
        is_island, measure = self._decide(walked)
        if is_island and (rival := self.rival(site)):
            cell = roomiest(walked)
            island = Island(self.forms, cell, deep_ball(self.systems, cell, self.known.scales), rival, walked, measure)
            self.known.add_cells(island, walked)
            self.known.islands.append(island)
            return island
        self.known.add_cells(walked, walked)
        (self.known.bulky if measure else self.unmeasured).append(walked)
        return walked

    def enclose(self, site: Site, walk: FloatWalk, tasks: int) -> Island | None:
        """Try to prove an island of a continuous network, by a shell around what a walk from the site has seen.

        The shell holds no known island, and reaches the cube's surface only if the class within it does.
        """
        known, label = self.known, site.key[-1]
        shell = find_shell(self.forms, known.thresholds, label, walk.reach, self.work, tasks)
        if shell is None or not is_within(coordinates(site.point), shell.inner):
            return None
        if any(other.label == label and _overlap(other.outline.box, shell.inner) for other in known.islands):
            return None
        sides = [direction for direction, bound in enumerate(shell.inner) if bound == 1]
        if sides and not any(self._touches(walk.furthest_key(side), side, shell.inner) for side in sides):
            return None
        rival, cell = self.rival(site), cell_at(self.systems, site)
        if rival is None:
            return None
        island = Island(self.forms, cell, deep_ball(self.systems, cell, known.scales), rival, shell)
        known.paths.append((Path([site.key], [site.point, island.site.point]), False))
        known.islands.append(island)
        return island

    def _touches(self, key: Key, direction: int, box: Bounds) -> bool:
        """Return whether a region reaches one side of the cube, within a box."""
        best = ClauseSearch(region_problem(self.forms, key)).supremum(direction_form(self.forms.dimension, direction))
        return best is not None and best.value == 1 and is_within(best.point, box)

    def list_cells(self, island: Island, site: Site) -> None:
        """Replace an island's shell by its cells, walking from a site of it."""
        walk = ExactWalk(self.systems, self.probe, site)
        deque(walk.steps(), maxlen=0)
        self._is_narrow(walk.walked)  # The shell has shown that it is, but the bounds may need tightening.
        self.known.add_cells(island, walk.walked)
        island.outline = walk.walked

    def rival(self, site: Site) -> Site | None:
        """Return a point of a region of another class. If there is none, the whole domain is kept as `lone`."""
        label = site.key[-1]
        if label not in self._rivals:
            self._rivals[label] = self.sampled_rival(label) or self._walk_to_rival(site)
        return self._rivals[label]

    def sampled_rival(self, label: int) -> Site | None:
        samples = np.random.default_rng(0).uniform(-1, 1, (_RIVAL_SAMPLES, self.forms.dimension))
        labels = self.forms.network.classify(self.forms.box.from_cube_floats(samples))
        for point in map(rounded, samples[labels != label][:_RIVALS_TRIED]):
            key = key_at(self.systems, point)
            if key[-1] != label and is_inside(self.systems.inside(key), point):
                return Site(key, point)
        return None

    def _walk_to_rival(self, site: Site) -> Site | None:
        walk = ExactWalk(self.systems, self.probe, site, alone=True)
        for count, _ in enumerate(walk.steps()):
            self.work.check()
            if count == _FEW_CELLS and (lone := only_class(self.forms, site.key[-1], self.work, _LONE_CLASS_TASKS)):
                self.known.lone = lone
                return None
        if walk.rival is None:
            self.known.lone = walk.walked
        return walk.rival

    def _spans(self, walk: ExactWalk, escapes: Callable[[Site], bool]) -> bool:
        """Walk until the cells span 2R, and then keep a path that shows it; or until they are a whole component."""
        box = None
        for member in walk.steps():
            self.work.check()
            if member.parent and escapes(Site(member.cell.key, member.point)):
                self.known.paths.append((walk.path_to(member), False))
                return True
            box = hull([box or member.bounds, member.bounds])
            for axis, span in enumerate(self.known.spans):
                if box[2 * axis] + box[2 * axis + 1] >= span:
                    ends = [(walk.walked.furthest(self.systems, side), side) for side in (2 * axis, 2 * axis + 1)]
                    if sum(end.reach(side) for end, side in ends) >= span:
                        there, back = (walk.path_to(*end) for end in ends)
                        self.known.paths.append((back.reversed().then(there), True))
                        return True
        return False

    def _is_narrow(self, walked: Walked) -> bool:
        """Return whether the cells' bounds show a radius below R, once they are as tight as that needs."""
        scales, radius, count = self.known.scales, self.known.thresholds.radius, len(walked.members)
        if radius_at_most([member.bounds for member in walked.members], scales) < radius:
            return True
        box = walked.extent(self.systems).bounds
        if radius_at_most([box] * count, scales) >= radius:
            return False
        walked.tighten(box)
        return True

    def _decide(self, walked: Walked) -> tuple[bool, Measure | None]:
        """Return whether a component is shown to be an island, and its measure if bounds cannot show that."""
        scales, radius = self.known.scales, self.known.thresholds.radius
        if self._is_narrow(walked):
            return True, None
        measure = None
        with within_steps(_MEASURING_STEPS):
            measure = decisive_measure(polytopes_of(self.systems, self.probe, walked), scales, radius)
        return measure is not None and measure.radius_bounds(scales)[1] < radius, measure


def _overlap(first: Bounds, second: Bounds) -> bool:
    """Return whether two closed boxes meet."""
    return all(first[direction] + second[direction ^ 1] >= 0 for direction in range(len(first)))
