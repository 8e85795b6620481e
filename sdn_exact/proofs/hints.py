"""The choices that the arguments about islands ask for."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from sdn_exact.geometry.keys import span
from sdn_exact.geometry.problems import problem_of
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import RegionSet, direction_form
from sdn_exact.obligations.islands import DistantPoints, NarrowBox
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import Hint
from sdn_exact.proofs.records import rational_words
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.matrix import Vector


def choose(hint: Hint, region_complex: RegionComplex, systems: PatternSystems) -> Any:
    """Return the value of a hint's record."""
    match hint:
        case NarrowBox():
            return _narrow_box(hint, region_complex, systems)
        case DistantPoints():
            return _distant_points(hint, systems)
    raise NotImplementedError(hint.record)


def _narrow_box(hint: NarrowBox, region_complex: RegionComplex, systems: PatternSystems) -> list[int | str]:
    """Return a quick bounding box where that is narrow enough, and otherwise the exact one."""
    scales = hint.thresholds.scales(systems.forms.box)
    regions = np.unique([span(region_complex.keys, member.key).start for member in hint.members])
    quick = RegionSet(region_complex, regions).extent(scales)
    if quick.widths(scales)[1] < hint.thresholds.radius:
        return rational_words(quick.bounds)
    directions = range(2 * len(scales))
    return rational_words(
        max(_farthest(systems, one, direction)[0] for one in hint.members) for direction in directions
    )


def _distant_points(hint: DistantPoints, systems: PatternSystems) -> list[list[Any]]:
    ends: dict[int, tuple[Fraction, Vector, int]] = {}
    for index in np.random.default_rng(0).permutation(len(hint.members)).tolist():
        for axis, scale in enumerate(hint.thresholds.scales(systems.forms.box)):
            directions = 2 * axis, 2 * axis + 1
            for direction in directions:
                found = (*_farthest(systems, hint.members[index], direction), index)
                ends[direction] = max(ends.get(direction, found), found)
            extremes = [ends[direction] for direction in directions]
            if sum(reach for reach, _, _ in extremes) * scale >= 2 * hint.thresholds.radius:
                return [[member, rational_words(point)] for _, point, member in extremes]
    raise RuntimeError("A component that was found wide is narrow. Please report this network as a bug.")


def _farthest(systems: PatternSystems, member: Subregion, direction: int) -> tuple[Fraction, Vector]:
    objective = direction_form(systems.forms.dimension, direction)
    best = ClauseSearch(problem_of(member.system(systems))).supremum(objective)
    return (best.value, best.point) if best else (Fraction(-1), ())
