"""The weighted L∞ distance between inputs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from sdn_exact.model.domain import Domain
from sdn_solvers.matrix import Vector


@dataclass(frozen=True)
class Metric:
    """Within a distance d, input i moves by at most d · `scales[i]`. So an input with the scale 0 never changes."""

    scales: Vector

    @cached_property
    def free(self) -> tuple[int, ...]:
        """The inputs that may change."""
        return tuple(i for i, scale in enumerate(self.scales) if scale)

    def distance(self, point: Vector, other: Vector) -> Fraction | float:
        """Return the distance, which is infinite iff the two differ in an input that may not change."""
        moves = zip(point, other, self.scales, strict=True)
        lengths = (abs(x - y) / scale if scale else math.inf for x, y, scale in moves if x is not y and x != y)
        return max(lengths, default=Fraction())

    def ball(self, box: Domain, center: Vector, radius: Fraction) -> tuple[list[Fraction], list[Fraction]]:
        """Return the bounds of the inputs that are at most `radius` from a point, and within a box that holds it."""
        lower, upper = list(center), list(center)
        for i in self.free:
            reach = radius * self.scales[i]
            lower[i], upper[i] = max(box.lower[i], center[i] - reach), min(box.upper[i], center[i] + reach)
        return lower, upper

    def farthest(self, box: Domain, center: Vector) -> Fraction:
        """Return the least radius beyond which the ball grows no more."""
        reaches = (max(box.upper[i] - center[i], center[i] - box.lower[i]) / self.scales[i] for i in self.free)
        return max(reaches, default=Fraction())
