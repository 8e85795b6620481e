"""Any number of inputs: bounding boxes prove islands, and hit-and-run estimates protrusions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sdn_exact.analysis.balls import LimitingBall
from sdn_exact.analysis.findings import Component, Finding
from sdn_exact.geometry.hit_and_run import hit_and_run
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import Extent, RegionSet
from sdn_exact.model.numbers import to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array, Matrix

_CHAINS, _BALL_SAMPLES, _Z_95 = 64, 4000, 1.96


def bounded_component(region_set: RegionSet, thresholds: Thresholds, connected: bool) -> tuple[Component, Extent]:
    """Bound a set's radius closely enough to say what bounds can say: whether it is an island, or is made of them.

    Only for a `connected` set does a wide box rule an island out, so only then is it worth proving.
    """
    forms, radius = region_set.region_complex.forms, thresholds.radius
    scales = thresholds.scales(forms.box)
    convex = len(region_set.regions) == 1 and forms.network.continuous
    extent = region_set.extent(scales, 2 * radius if connected or convex else radius)
    ball = LimitingBall.bounded(extent, convex, forms.box, scales)
    low, high = ball.size_bounds
    # Would the answer differ if the box were as small, or as large, as it may be?
    least, most = extent.widths(scales)
    if (least * high < radius * most and radius <= high) or (connected and low < radius <= most / 2):
        extent = region_set.exact_extent()
        ball = LimitingBall.bounded(extent, convex, forms.box, scales)
    return Component(region_set, ball), extent


def bounded_island(component: Component, extent: Extent, thresholds: Thresholds) -> Finding:
    """Return the finding for a component whose bounding box proves it an island."""
    touches = component.region_set.touches_edge(extent)
    return Finding.with_witnesses(component.region_set, component.ball, thresholds, "island", "proved", touches)


def estimated_protrusions(
    region_complex: RegionComplex, candidates: Array, thresholds: Thresholds, work: Work
) -> Iterator[Finding]:
    """Sample one piece of some of the regions, evenly spread, and yield those whose share is confidently too small."""
    count = min(region_complex.limits.estimates, len(candidates))
    chosen = candidates[np.unique(np.linspace(0, len(candidates) - 1, count).astype(int))]
    with work.bar("estimates", "pieces", len(chosen)) as advance:
        for region in chosen.tolist():
            region_set = RegionSet(region_complex, np.array([region]))
            extent = region_set.extent(thresholds.scales(region_complex.forms.box))
            ball, share = estimate(region_set, extent, thresholds)
            if share[1] < thresholds.ratio:
                yield Finding.with_witnesses(
                    region_set, ball, thresholds, "protrusion", "estimated", region_set.touches_edge(extent), share
                )
            advance(1)


def estimate(region_set: RegionSet, extent: Extent, thresholds: Thresholds) -> tuple[LimitingBall, tuple[float, float]]:
    """Estimate the ball of the piece that holds a region's witness, and a 95% interval for its class's share of it.

    The ball is made to hold the whole region, which may have other pieces.
    """
    from sdn_exact.geometry.witnesses import inner_ball

    forms, problem = region_set.region_complex.forms, next(region_set.problems())
    box, scales, random = forms.box, thresholds.scales(forms.box), np.random.default_rng(int(region_set.regions[0]))
    start = box.to_cube(inner_ball(problem, box, scales).center)
    steps = 60 + 6 * min(forms.dimension, 40)
    means = hit_and_run(problem, start, _CHAINS, steps, random)[steps // 2 :].mean(0)
    center, ends = means.mean(0), Matrix.of(extent.bounds).floats
    reach = np.maximum(ends[::2] - center, center + ends[1::2])
    lengths, half_widths = Matrix.of(scales).floats, Matrix.of(box.half_widths).floats
    size = float((reach * lengths).max())
    points = random.uniform(
        np.maximum(center - size / lengths, -1), np.minimum(center + size / lengths, 1), (_BALL_SAMPLES, len(center))
    )
    hits = int((forms.network.classify(box.from_cube_floats(points)) == region_set.label).sum())
    bounds = LimitingBall.bounded(extent, False, box, scales)
    ball = replace(
        bounds,
        basis="estimated",
        radius_bounds=(0.0, to_float(bounds.radius_bounds[1])),
        size_bounds=(0.0, to_float(bounds.size_bounds[1])),
        center=tuple(box.from_cube_floats(center[None])[0].tolist()),
        radius=float((reach * half_widths).max()),
        size=size,
        center_error=float(_Z_95 * (means.std(0, ddof=1) * half_widths).max() / math.sqrt(_CHAINS)),
    )
    return ball, wilson_interval(hits, _BALL_SAMPLES)


def wilson_interval(hits: int, trials: int) -> tuple[float, float]:
    """Return a 95% confidence interval for a proportion."""
    middle, total = hits + _Z_95**2 / 2, trials + _Z_95**2
    spread = _Z_95 * math.sqrt(hits * (trials - hits) / trials + _Z_95**2 / 4)
    return max(0.0, (middle - spread) / total), min(1.0, (middle + spread) / total)
