"""Convex parts of the cube [-1, 1]ᵈ with exact volumes. A row is integer slopes, and then a constant."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from flint import fmpq

from sdn_exact.checker.polytope import Homogeneous, Polytope, clipped, cube, primitive, simplices, total
from sdn_exact.obligations.systems import dot
from sdn_solvers.stopping import polling

MOST_POLYTOPE_AXES = 6
_MOST_CORNER_WORK = 2**21


class CannotCut(Exception):
    """A box is beyond exact cutting. The message says why."""


class Slab(NamedTuple):
    """The part of the cube where low <= normal · u <= high. Without a normal it is the whole cube."""

    normal: Homogeneous = ()
    low: Any = 0
    high: Any = 0

    def extent(self, row: Sequence[int]) -> tuple[Any, Any]:
        """Return bounds on a row's values. If they have opposite signs, the row need not cut the cell."""
        if (scale := self._scale(row)) is None:
            reach = sum(map(abs, row[:-1]))
            return row[-1] - reach, row[-1] + reach
        low, high = sorted([scale * self.low + row[-1], scale * self.high + row[-1]])
        return low, high

    def sides(self, row: Sequence[int]) -> Sequence[Cell]:
        """Return the parts with an interior on the two sides of a row."""
        if not self.normal:
            normal = primitive(row[:-1])
            return Slab(normal, fmpq(-sum(map(abs, normal))), fmpq(sum(map(abs, normal)))).sides(row)
        if (scale := self._scale(row)) is not None:
            return self._replace(high=-row[-1] / scale), self._replace(low=-row[-1] / scale)
        if len(self.normal) > MOST_POLYTOPE_AXES:
            raise CannotCut(f"above {MOST_POLYTOPE_AXES} real inputs, only parallel cuts are measured exactly")
        walls = (
            primitive([*(a * int(level.q) for a in self.normal), -int(level.p)], sign)
            for level, sign in ((self.low, 1), (self.high, -1))
        )
        return Solid(clipped(cube(len(self.normal)), walls)).sides(row)

    def share(self) -> Any:
        return _share_below(self.normal, self.high) - _share_below(self.normal, self.low) if self.normal else fmpq(1)

    def _scale(self, row: Sequence[int]) -> Any:
        """Return the s with slopes = s · normal, or None."""
        if not self.normal:
            return None
        scale = fmpq(dot(self.normal, row[:-1]), dot(self.normal, self.normal))
        return scale if all(scale * a == b for a, b in zip(self.normal, row)) else None


class Solid(NamedTuple):
    vertices: Polytope

    def extent(self, row: Sequence[int]) -> tuple[Any, Any]:
        values = [fmpq(dot(row, vertex.point), vertex.point[-1]) for vertex in self.vertices]
        return min(values), max(values)

    def sides(self, row: Sequence[int]) -> Sequence[Cell]:
        return [Solid(part) for sign in (1, -1) if (part := clipped(self.vertices, [primitive(row, sign)]))]

    def share(self) -> Any:
        return total([volume for volume, _ in simplices(self.vertices)]) / 2 ** (len(self.vertices[0].point) - 1)


Cell = Slab | Solid


def _share_below(normal: Homogeneous, level: Any) -> Any:
    """Return the share of the cube where normal · u <= level, by inclusion and exclusion over its corners.

    That is a signed sum of (top - a - b)ᵈ where this is positive, with a and b from two halves of the axes. Expanding
    the power leaves, for each a, sums of powers of all b below a bound, which grow as a falls.
    """
    widths = sorted(2 * abs(slope) * int(level.q) for slope in normal if slope)
    size, top = len(widths), int(level.p) + sum(widths) // 2
    if not 0 < top < sum(widths):
        return fmpq(int(top > 0))
    firsts, seconds = _corner_sums(widths[: size // 2]), _corner_sums(widths[size // 2 :])
    binomials, powers, volume = [math.comb(size, k) for k in range(size + 1)], [0] * (size + 1), 0
    for first, sign in polling(firsts):
        while seconds and seconds[-1][0] < top - first:
            second, term = seconds.pop()
            for k in range(size + 1):
                powers[k], term = powers[k] + term, -term * second
        value = 0
        for binomial, power in zip(binomials, powers):
            value = value * (top - first) + binomial * power
        volume += sign * value
    return fmpq(volume, math.factorial(size) * math.prod(widths))


def _corner_sums(widths: Sequence[int]) -> list[tuple[int, int]]:
    """Return the sums of subsets, largest first, each with its number of even subsets less that of odd ones."""
    sums = Counter({0: 1})
    for width in polling(widths):
        sums.subtract({so_far + width: count for so_far, count in sums.items()})
        if len(sums) * len(widths) ** 2 > _MOST_CORNER_WORK:
            raise CannotCut("a cut reads too many real inputs for its volume to be found exactly")
    return sorted(sums.items(), reverse=True)
