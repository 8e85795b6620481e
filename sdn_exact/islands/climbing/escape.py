"""Quick float tests of whether a class spreads 2R from a point. Paths are sampled, so either answer can be wrong."""

from __future__ import annotations

import numpy as np

from sdn_exact.islands.climbing.margins import Margins
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll

_RAYS = 24
_FIRST_RUNGS = np.geomspace(1e-8, 1, 40)  # Nothing is known yet of the island's size.
_RUNGS = np.geomspace(0.08, 3, 14)
_MOST_ROUNDS, _QUIET_ROUNDS = 30, 4
_MOST_AXES = 16


def hemmed_in(margins: Margins, points: Array, spans: Array, random: np.random.Generator) -> Array:
    """Return the points from which no segment along an axis keeps its class for that axis's span."""
    labels, shares = margins.labels(points), np.linspace(-1, 1, 9)
    for axis in random.permutation(len(spans))[:_MOST_AXES]:
        if not len(points):
            break
        lines = np.repeat(points[:, None], len(shares), 1)
        lines[..., axis] = np.clip(lines[..., axis] + shares * spans[axis], -1, 1)
        inside, middle = margins.labels(lines) == labels[:, None], len(shares) // 2
        back, on = (np.cumprod(side, 1).sum(1) - 1 for side in (inside[:, middle::-1], inside[:, middle:]))
        rows = np.arange(len(points))
        is_short = lines[rows, middle + on, axis] - lines[rows, middle - back, axis] < 0.999 * spans[axis]
        points, labels = points[is_short], labels[is_short]
    return points


def explore(margins: Margins, point: Array, label: int, spans: Array, random: np.random.Generator) -> Array | None:
    """Return points that outline the component of a point, or None if they come to span an axis's span.

    Each round shoots rays from the points so far, along the differences between them, so a thin ridge is followed.
    """
    axes = np.zeros((min(len(point), _RAYS // 2), len(point)))
    axes[np.arange(len(axes)), random.permutation(len(point))[: len(axes)]] = 1
    directions = np.vstack([axes, -axes, random.uniform(-1, 1, (_RAYS // 2, len(point)))]) * np.minimum(spans, 2)
    cloud = np.vstack([point, _last_inside(margins, point[None], directions, _FIRST_RUNGS, label)])
    widths = [_width(cloud, spans)]
    while widths[-1] < 1:
        has_settled = len(widths) > _QUIET_ROUNDS and widths[-1] <= 1.1 * widths[-1 - _QUIET_ROUNDS]
        if has_settled or len(widths) > _MOST_ROUNDS:
            return cloud
        poll()
        cloud = np.vstack([cloud, _last_inside(margins, *_rays(cloud, random), _RUNGS, label)])
        widths.append(_width(cloud, spans))
    return None


def _width(cloud: Array, spans: Array) -> float:
    """Return the longest side of the points' bounding box, as a share of its axis's span."""
    return float((np.ptp(cloud, axis=0) / spans).max())


def _rays(cloud: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Return origins and directions. Half lead on outwards from the extreme points, and half lead across."""
    extremes = random.choice(np.concatenate([cloud.argmin(0), cloud.argmax(0)]), _RAYS // 2)
    origins = cloud[np.concatenate([extremes, random.integers(len(cloud), size=_RAYS // 2)])]
    first, second = cloud[random.integers(len(cloud), size=(2, _RAYS))]
    first[: _RAYS // 2] = origins[: _RAYS // 2]
    return origins, first - second


def _last_inside(margins: Margins, origins: Array, directions: Array, rungs: Array, label: int) -> Array:
    """Return a point of each ray that the class holds all the way to. A ray that meets a face slides along it."""
    rungs = np.concatenate([[0, 0], rungs])
    paths = np.clip(origins[:, None] + rungs[:, None] * directions[:, None], -1, 1)
    passed = np.cumprod(margins.labels(paths[:, 2:]) == label, 1).sum(1)
    # Stopping a rung short leaves the next rays room to turn.
    return paths[np.arange(len(paths)), passed]
