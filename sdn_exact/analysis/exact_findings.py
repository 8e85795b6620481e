"""Up to four free inputs: every component's ball and every piece's share is decided."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial

import numpy as np

from sdn_exact.analysis.balls import DeferredBall, LimitingBall, Real
from sdn_exact.analysis.findings import Component, Finding, Kind
from sdn_exact.errors import OverLimit
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import RegionSet, split
from sdn_exact.geometry.vertices.measures import Balls, radius_of
from sdn_exact.model.numbers import to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array, Matrix, Vector
from sdn_solvers.rounding import GUARD, TINY

# Exact sums have long denominators, so large sets in large atlases are reported from their enclosures.
_SMALL_ATLAS, _SMALL_SET = 1000, 32
_QUICK_PRODUCTS = 2000  # If all the cells together take about this many exact products, no ball is deferred.
_REPORTED_ERROR = 1e-3
_DEFERRED_ERROR = 1e-5  # An enclosure that stands in for exact numbers must be well within the digits that are shown.
_RATIO_MARGIN = 1e-9  # Covers the rounding of the ratio to a float. Shares within it get a closer look.


def measured_components(
    region_complex: RegionComplex, labels: Array, thresholds: Thresholds, work: Work
) -> list[Component]:
    """Return the components with balls that are sharp enough to compare with the radius."""
    balls = region_complex.measures.balls(labels)
    return [
        Component(region_set, _ball(region_set, balls, index, thresholds, work))
        for index, region_set in enumerate(split(region_complex, labels, of_cells=True))
    ]


def _ball(region_set: RegionSet, balls: Balls, index: int, thresholds: Thresholds, work: Work) -> LimitingBall:
    work.check()
    measures, box = region_set.region_complex.measures, region_set.region_complex.forms.box
    ball = LimitingBall.enclosed(balls, index, box, thresholds.scales(box))
    low, high = ball.size_bounds
    is_large = len(measures.labels) > _SMALL_ATLAS and len(np.asarray(region_set.cells)) > _SMALL_SET
    error = _REPORTED_ERROR if is_large else _DEFERRED_ERROR
    # In the inputs' own units, a radius can be beyond floats where its size is not.
    are_close = all(most - least < error * least for least, most in (ball.size_bounds, ball.radius_bounds))
    is_sharp = are_close and balls.volume_errors[index] < error * balls.volumes[index]
    measure = partial(_exact_ball, region_set, thresholds.scales(box))
    if not is_sharp or low < thresholds.radius <= high:
        return measure()
    if is_large:
        return ball
    return measure() if measures.exact_products <= _QUICK_PRODUCTS else DeferredBall(ball, measure)


def _exact_ball(region_set: RegionSet, scales: Vector) -> LimitingBall:
    region_complex = region_set.region_complex
    solid = region_complex.measures.solid(np.asarray(region_set.cells))
    return LimitingBall.exact(solid, region_complex.forms.box, scales)


def measured_finding(
    region_set: RegionSet, ball: LimitingBall, thresholds: Thresholds, share: tuple[Real, Real] | None = None
) -> Finding:
    """Return the finding for a proved island; or, given bounds on its `share`, for a proved protrusion."""
    measures, cells = region_set.region_complex.measures, np.asarray(region_set.cells)
    largest_first = cells[np.argsort(-measures.moments.volumes[cells], kind="stable")]
    ordered = RegionSet(region_set.region_complex, region_set.regions, largest_first)
    kind: Kind = "protrusion" if share else "island"
    return Finding.with_witnesses(ordered, ball, thresholds, kind, "proved", measures.touches_edge(cells), share)


def protrusions(
    region_complex: RegionComplex, pieces: Array, in_island: Array, thresholds: Thresholds, work: Work
) -> Iterator[Finding]:
    """Yield every protrusion. `pieces` and `in_island` are given for each cell."""
    measures, scales, ratio = region_complex.measures, thresholds.scales(region_complex.forms.box), thresholds.ratio
    balls, first_cells = measures.balls(pieces), np.unique(pieces, return_index=True)[1]
    with np.errstate(all="ignore"):
        low, high = (radii[:, None] / Matrix.of(scales).floats for radii in balls.radii(scales))
        inner = np.fmax(low * (1 - GUARD) - 2 * balls.errors[:, None], 0)
        outer = np.fmin(high * (1 + GUARD) + 2 * balls.errors[:, None], 2)
    # A piece that alone fills enough of its ball needs no look at the others.
    alone = (
        balls.volumes - balls.volume_errors
        > (to_float(ratio) + _RATIO_MARGIN) * np.minimum(2 * outer, 2).prod(1) + TINY
    )
    compared = 0
    with work.bar("protrusions", "cells") as advance:

        def count(cells: int) -> None:
            nonlocal compared
            if (compared := compared + cells) > region_complex.limits.share_cells:
                raise OverLimit(
                    f"The pieces' balls overlap more than {region_complex.limits.share_cells:,} cells. "
                    "Raise --max-share-cells, use --ratio 0, or take a slice with --fix or --range."
                )
            advance(cells)

        for label in np.unique(measures.labels).tolist():
            chosen = np.flatnonzero((measures.labels[first_cells] == label) & ~in_island[first_cells] & ~alone)
            boxes = [
                (balls.centers[chosen] - reach[chosen], balls.centers[chosen] + reach[chosen])
                for reach in (inner, outer)
            ]
            least, most = measures.share_bounds(label, boxes[0], boxes[1], to_float(ratio), count)
            for place in np.flatnonzero(least < to_float(ratio) + _RATIO_MARGIN).tolist():
                cells = np.flatnonzero(pieces == chosen[place])
                region_set = RegionSet(region_complex, region_complex.decomposition().owners[cells[:1]], cells)
                share: tuple[Real, Real] = (float(least[place]), float(most[place]))
                if not _is_sharp(share, ratio):
                    share = _sharper_share(region_set, thresholds, count)
                if share[1] < ratio:
                    yield measured_finding(
                        region_set, _ball(region_set, balls, chosen[place], thresholds, work), thresholds, share
                    )
                count(0)


def _is_sharp(share: tuple[Real, Real], ratio: Fraction) -> bool:
    return share[0] >= ratio or (share[1] < ratio and share[1] - share[0] <= _REPORTED_ERROR * share[1])


def _sharper_share(region_set: RegionSet, thresholds: Thresholds, count: Callable[[int], None]) -> tuple[Real, Real]:
    """Bound the share of the exact ball, which is enough for a thin piece; failing that, compute it exactly."""
    measures, scales = region_set.region_complex.measures, thresholds.scales(region_set.region_complex.forms.box)
    solid = measures.solid(np.asarray(region_set.cells))
    radius = radius_of(solid, scales)
    lower, upper = (tuple(c + sign * radius / scale for c, scale in zip(solid.center, scales)) for sign in (-1, 1))
    corners, outwards = Matrix.of([[lower], [upper]]).floats, np.array([-np.inf, np.inf])[:, None, None]
    inner, outer = np.nextafter(corners, -outwards), np.nextafter(corners, outwards)
    [least], [most] = measures.share_bounds(
        region_set.label, (*inner,), (*outer,), to_float(thresholds.ratio) + _RATIO_MARGIN, count
    )
    share = float(least), float(most)
    return share if _is_sharp(share, thresholds.ratio) else (measures.share(region_set.label, lower, upper),) * 2
