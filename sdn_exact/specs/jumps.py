"""The cheap search for pairs of inputs on the two sides of a jump, or of a change of class."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from sdn_exact.encoding.properties import LipschitzClaim, MonotoneClaim, RobustClaim, RobustOrAbstainClaim
from sdn_exact.encoding.query import Claim, Witness
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import to_float
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array, Vector

_SEGMENTS, _GRID = 256, 256
_FLOAT_HALVINGS, _EXACT_HALVINGS = 36, 1200
_TRIED = 2
_NOISE = 1e-7


def across_a_jump(claim: Claim, work: Work) -> Witness | None:
    """Halve random segments whose ends differ in a door or in class, until the ends violate the claim."""
    network, box = claim.network, claim.box
    about_classes = isinstance(claim, RobustOrAbstainClaim)
    if not about_classes and (
        network.continuous or not isinstance(claim, MonotoneClaim | RobustClaim | LipschitzClaim)
    ):
        return None
    doors = [not layer.activation.continuous for layer in network.layers for _ in range(layer.unit_count)]
    watched = np.array([door and not about_classes for door in doors] + [about_classes])
    starts, ends = _segments(box, [claim.input] if isinstance(claim, MonotoneClaim) else list(box.free))
    with np.errstate(all="ignore"):
        near, far = (_floats(box, shares) for shares in (starts, ends))
        keys = network.keys(near)[:, watched]
        for _ in range(_FLOAT_HALVINGS):
            middle = (near + far) / 2
            same = (network.keys(middle)[:, watched] == keys).all(axis=1, keepdims=True)
            near, far = np.where(same, middle, near), np.where(same, far, middle)
        merits = _merits(claim, near, far)
    for segment in np.argsort(-merits)[:_TRIED]:
        if merits[segment] > 0 and (
            found := _halve(claim, _exact(box, starts[segment]), _exact(box, ends[segment]), watched, work)
        ):
            return found
    return None


def _segments(box: Domain, moving: list[int]) -> tuple[Array, Array]:
    """Return where random segments start and end, in steps of 1 / _GRID of each range. They rise on the first axis."""
    random = np.random.default_rng(0)
    starts = random.integers(_GRID + 1, size=(_SEGMENTS, len(box)))
    for group in box.one_hot:
        starts[:, group] = np.where(starts[:, group].argmax(axis=1)[:, None] == np.arange(len(group)), _GRID, 0)
    moving = sorted(set(moving).difference(box.integer, *box.one_hot))
    ends = starts.copy()
    ends[:, moving] = random.integers(_GRID + 1, size=(_SEGMENTS, len(moving)))
    falls = (ends[:, moving[:1]] < starts[:, moving[:1]]).any(axis=1, keepdims=True)
    return np.where(falls, ends, starts), np.where(falls, starts, ends)


def _floats(box: Domain, shares: Array) -> Array:
    lower, upper = (np.array([*map(to_float, bounds)]) for bounds in (box.lower, box.upper))
    points = lower + (upper - lower) * shares / _GRID
    points[:, box.integer] = np.rint(points[:, box.integer])
    return points


def _exact(box: Domain, shares: Array) -> Vector:
    point = [low + (high - low) * share / _GRID for low, high, share in zip(box.lower, box.upper, shares.tolist())]
    return tuple(Fraction(round(x)) if index in box.integer else x for index, x in enumerate(point))


def _merits(claim: Claim, near: Array, far: Array) -> Array:
    """Return, for each pair, a number that is positive if it seems to lie across a jump that violates the claim."""
    if isinstance(claim, RobustOrAbstainClaim):
        here, there = claim.network.classify(near), claim.network.classify(far)
        return ((here != there) & (here != claim.abstain) & (there != claim.abstain)).astype(float)
    before, after = claim.network.evaluate(near), claim.network.evaluate(far)
    gaps = abs(after - before).max(axis=1)
    if isinstance(claim, MonotoneClaim):
        gaps = claim.score((before - after).T)
    return gaps - (to_float(claim.epsilon) if isinstance(claim, RobustClaim) else 0) - _NOISE * abs(before).max()


def _halve(claim: Claim, near: Vector, far: Vector, watched: Array, work: Work) -> Witness | None:
    def key(point: Vector) -> list[int]:
        return np.array(claim.network.key_exact(point))[watched].tolist()

    start = key(near)
    if start == key(far):
        return None
    for halvings in range(_EXACT_HALVINGS):
        if (halvings < 24 or halvings % 8 == 0) and claim.is_violated_by((near, far)):
            return near, far
        middle = tuple((a + b) / 2 for a, b in zip(near, far))
        near, far = (middle, far) if key(middle) == start else (near, middle)
        work.check()
    return None
