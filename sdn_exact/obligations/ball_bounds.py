"""What bounds on a piece show of its limiting ball, and of a class's share of that ball.

All is in cube coordinates. As in `Bounds`, direction 2j is u_j and 2j + 1 is -u_j, so n ^ 1 is the opposite of n.
docs/protrusion-proofs.md derives the formulas.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

from sdn_exact.obligations.closure import Bounds
from sdn_solvers.matrix import Vector

Interval = tuple[Fraction, Fraction]
_ZERO, _ONE = Fraction(0), Fraction(1)


class PieceBounds(NamedTuple):
    """In each direction, a piece's supremum is between `reached` and `bounds`, and its centre is at most `center`."""

    reached: Bounds
    bounds: Bounds
    center: Bounds

    @staticmethod
    def of_box(reached: Bounds, bounds: Bounds, is_convex: bool) -> PieceBounds:
        """A convex set's centre is at least 1/(d+1) of its width from either end."""
        size = len(bounds) // 2
        inward = tuple((size * bound - reached[n ^ 1]) / (size + 1) for n, bound in enumerate(bounds))
        return PieceBounds(reached, bounds, inward if is_convex else bounds)

    def ball(self, scales: Vector) -> BallBounds:
        reached, bounds, center = self
        directions = [(n, scales[n >> 1]) for n in range(len(bounds))]
        least = max(max((reached[n] + reached[n ^ 1]) / 2, reached[n] - center[n]) * scale for n, scale in directions)
        most = max((bounds[n] + center[n ^ 1]) * scale for n, scale in directions)
        inner = tuple(min(_ONE, max(reached[n], least / scale - center[n ^ 1])) for n, scale in directions)
        outer = tuple(min(_ONE, center[n] + most / scale) for n, scale in directions)
        # A clipped side is a concave function of the centre, so it is shortest at an end of the centre's range.
        at_ends = [min(_ONE, least / s + center[n]) + min(_ONE, least / s - center[n]) for n, s in directions]
        shortest = map(max, sides(inner), map(min, at_ends[::2], at_ends[1::2]))
        longest = (min(side, 2 * most / scale) for side, scale in zip(sides(outer), scales))
        return BallBounds(inner, outer, (math.prod(shortest, start=_ONE), math.prod(longest, start=_ONE)))


class BallBounds(NamedTuple):
    """A limiting ball, clipped to the cube, holds the box `inner`, lies in `outer`, and has a volume in `volumes`."""

    inner: Bounds
    outer: Bounds
    volumes: Interval

    def share(self, box: Bounds, share_of_box: Interval) -> Interval:
        """Bound a class's share of the ball, given its share of any box. The other classes fill the rest of both."""
        if not self.volumes[0]:
            return _ZERO, _ONE
        low, high = self._share(box, *share_of_box)
        others_low, others_high = self._share(box, 1 - share_of_box[1], 1 - share_of_box[0])
        return max(_ZERO, low, 1 - others_high), min(_ONE, high, 1 - others_low)

    def _share(self, box: Bounds, low: Fraction, high: Fraction) -> Interval:
        beyond_ball = volume(box) - volume(tuple(map(min, box, self.inner)))
        beyond_box = volume(self.outer) - volume(tuple(map(min, box, self.outer)))
        least, most = max(_ZERO, low * volume(box) - beyond_ball), high * volume(box) + beyond_box
        return least / self.volumes[1], most / self.volumes[0]


def sides(box: Bounds) -> list[Fraction]:
    return [max(_ZERO, high + low) for high, low in zip(box[::2], box[1::2])]


def volume(box: Bounds) -> Fraction:
    return math.prod(sides(box), start=_ONE)


def whole_cube(dimension: int) -> Bounds:
    return (_ONE,) * (2 * dimension)


def box_of(points: list[Vector]) -> Bounds:
    return tuple(end for axis in zip(*points) for end in (max(axis), -min(axis)))
