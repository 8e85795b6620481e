"""The paper's own definitions, decided exactly: islands are region components, and protrusions are whole regions
whose balls are not clipped to the domain."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from sdn_exact.analysis.bounded_findings import bounded_component
from sdn_exact.atlas.building import open_region_complex
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import split
from sdn_exact.geometry.vertices.measures import Balls, Measures, radius_of
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array, Matrix, Vector
from sdn_solvers.moments import Solid
from sdn_solvers.rounding import GUARD, ROUNDING, TINY

NO, YES, UNDECIDED = 0, 1, -1
_SHARP = 1e-4  # Sharp enough to print; a decision that floats leave open is made exactly.


@dataclass(frozen=True)
class PaperAnswers:
    """For each region: `NO`, `YES` or `UNDECIDED`, and bounds on the radius or share that decides it."""

    answers: Array
    low: Array
    high: Array

    @staticmethod
    def open(count: int) -> PaperAnswers:
        return PaperAnswers(np.full(count, UNDECIDED), np.zeros(count), np.full(count, np.inf))


def sharp_balls(region_complex: RegionComplex, sets: Array) -> Balls:
    """Enclose the balls of sets of regions, numbered 0, 1, ...; where floats are vague, round the exact values."""
    of_cell = sets[region_complex.decomposition().owners]
    balls = region_complex.measures.balls(of_cell)
    sharp = (balls.volume_errors < _SHARP * balls.volumes) & (
        balls.errors < _SHARP * (balls.upper - balls.lower).max(1)
    )
    for index in np.flatnonzero(~sharp):
        solid = region_complex.measures.solid(np.flatnonzero(of_cell == index))
        balls.volumes[index], balls.errors[index] = to_float(solid.volume), 2 * ROUNDING
        balls.volume_errors[index] = 2 * ROUNDING * balls.volumes[index] + TINY
        balls.centers[index], balls.lower[index], balls.upper[index] = Matrix.of(
            [solid.center, solid.lower, solid.upper]
        ).floats
    return balls


def paper_islands(region_complex: RegionComplex, labels: Array, thresholds: Thresholds, work: Work) -> PaperAnswers:
    """Decide whether each region's component has a radius below R. Above four free inputs only bounds are known."""
    scales, radius = thresholds.scales(region_complex.forms.box), thresholds.radius
    if region_complex.measurable:
        region_complex.decomposition(work)
        bounds = list(zip(*(side.tolist() for side in sharp_balls(region_complex, labels).radii(scales))))
        for index, (low, high) in enumerate(bounds):
            if low < radius <= high:
                bounds[index] = (radius_of(_solid(region_complex, labels == index), scales),) * 2
    else:
        bounds = []
        for component in split(region_complex, labels, of_cells=False):
            work.check()
            bounds.append(bounded_component(component, thresholds, True)[0].ball.size_bounds)
    fills_domain = len(bounds) == 1
    answers = [NO if fills_domain or low >= radius else YES if high < radius else UNDECIDED for low, high in bounds]
    return PaperAnswers(np.array(answers)[labels], *np.array([[*map(to_float, pair)] for pair in bounds])[labels].T)


def paper_protrusions(
    region_complex: RegionComplex, islands: PaperAnswers, thresholds: Thresholds, work: Work
) -> PaperAnswers:
    """Decide whether each region's class fills less than r of its whole ball, the network being evaluated beyond the
    domain. This needs at most four free inputs."""
    count, ratio = len(region_complex.keys), to_float(thresholds.ratio)
    result = PaperAnswers.open(count)
    result.answers[(islands.answers == YES) | (not thresholds.ratio)] = NO
    if not region_complex.measurable or (result.answers == NO).all():
        return result
    scales, balls = thresholds.scales(region_complex.forms.box), sharp_balls(region_complex, np.arange(count))
    low, high = (radii[:, None] / Matrix.of(scales).floats for radii in balls.radii(scales))
    slop = 2 * balls.errors[:, None] + GUARD * (1 + high)
    reaches = np.maximum(low - slop, 0), high + slop
    stretch = np.maximum(np.ceil(16 * (abs(balls.centers) + reaches[1]).max(0)) / 16, 1)
    wider = _stretched(region_complex, stretch, work)
    for label in np.unique(region_complex.keys[:, -1]).tolist():
        chosen = np.flatnonzero((region_complex.keys[:, -1] == label) & (result.answers != NO))
        centers = balls.centers[chosen]
        inner, outer = [((centers - reach[chosen]) / stretch, (centers + reach[chosen]) / stretch) for reach in reaches]
        result.low[chosen], result.high[chosen] = wider.share_bounds(label, inner, outer, ratio, lambda _: work.check())
        result.answers[chosen] = np.where(result.high[chosen] < ratio, YES, NO)
        for region in chosen[(result.low[chosen] < ratio + 1e-9) & ~(result.high[chosen] < ratio - 1e-9)]:
            work.check()
            share = wider.share(label, *_ball(_solid(region_complex, np.arange(count) == region), scales, stretch))
            result.answers[region] = YES if share < thresholds.ratio else NO
            result.low[region] = result.high[region] = to_float(share)
    return result


def _solid(region_complex: RegionComplex, is_member: Array) -> Solid:
    return region_complex.measures.solid(np.flatnonzero(is_member[region_complex.decomposition().owners]))


def _ball(solid: Solid, scales: Vector, stretch: Array) -> list[Vector]:
    """Return the corners of a limiting ball in the stretched domain's cube coordinates."""
    radius, axes = radius_of(solid, scales), list(zip(solid.center, scales, map(Fraction, stretch.tolist())))
    return [tuple((center + sign * radius / scale) / factor for center, scale, factor in axes) for sign in (-1, 1)]


def _stretched(region_complex: RegionComplex, stretch: Array, work: Work) -> Measures:
    """Cut up the domain, widened about its centre by a factor for each free input."""
    if math.prod(stretch.tolist()) == 1:
        return region_complex.measures
    forms = region_complex.forms
    lower, upper = (forms.box.from_cube([sign * Fraction(factor) for factor in stretch.tolist()]) for sign in (-1, 1))
    wider = open_region_complex(forms.network, Domain(lower, upper), True, "auto", region_complex.limits, None, False)
    wider.decomposition(work)
    return wider.measures
