"""Limiting balls, in the inputs' own units."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np

from sdn_exact.geometry.region_sets import Extent
from sdn_exact.geometry.vertices.measures import Balls, radius_of
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import json_number, to_float
from sdn_solvers.matrix import Vector
from sdn_solvers.moments import Solid

Real = Fraction | float


@dataclass(frozen=True)
class LimitingBall:
    """The L∞ ball about a set's centre of gravity that just holds the set, with the set's volume and bounding box.

    Attributes
    ----------
    basis : {"exact", "enclosed", "bounded", "estimated"}
        How the numbers were found: as Fractions; as floats whose error `radius_bounds` shows; as bounds alone; or
        with a sampled centre. Exact numbers that would take long are computed when one of them is first read.
    box : pair of tuples
        The lower and upper corners of the bounding box.
    radius_bounds, size_bounds : pair of numbers
        Proved bounds on `radius` and `size`, whatever the basis.
    volume : Fraction, float or None
    center : tuple or None
    radius : Fraction, float or None
        In the inputs' units.
    size : Fraction, float or None
        The radius in the metric of the run's threshold: the same number, unless that was a percentage.
    center_error : float or None
        For a sampled centre, the half-width of its 95% confidence interval.

    Examples
    --------
    >>> net = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 1))
    >>> ball = sx.component_at(net, [0.6]).ball
    >>> ball.basis, ball.center, ball.radius
    ('exact', (Fraction(3, 4),), Fraction(1, 4))
    """

    basis: Literal["exact", "enclosed", "bounded", "estimated"]
    box: tuple[tuple[Real, ...], tuple[Real, ...]]
    radius_bounds: tuple[Real, Real]
    size_bounds: tuple[Real, Real]
    volume: Real | None = None
    center: tuple[Real, ...] | None = None
    radius: Real | None = None
    size: Real | None = None
    center_error: float | None = None

    @staticmethod
    def exact(solid: Solid, box: Domain, scales: Vector) -> LimitingBall:
        """Make the ball of a set that was measured exactly.

        Parameters
        ----------
        solid : Solid
            The set's volume, centre and extent, in cube coordinates.
        box : Domain
        scales : tuple of Fraction
            The length of a step of 1 along each cube coordinate, in the metric of `size`.
        """
        radius, size = radius_of(solid, box.half_widths), radius_of(solid, scales)
        corners = box.from_cube(solid.lower), box.from_cube(solid.upper)
        center, volume = box.from_cube(solid.center), solid.volume * math.prod(box.half_widths)
        return LimitingBall("exact", corners, (radius, radius), (size, size), volume, center, radius, size)

    @staticmethod
    def enclosed(balls: Balls, index: int, box: Domain, scales: Vector) -> LimitingBall:
        """Make the ball of a set that was measured in floats, with proved errors.

        Parameters
        ----------
        balls : Balls
            The measures of many sets, in cube coordinates.
        index : int
            Which of them.
        box : Domain
        scales : tuple of Fraction
            The length of a step of 1 along each cube coordinate, in the metric of `size`.
        """
        one = Balls(*(column[index : index + 1] for column in balls))
        radii, sizes = (
            (float(low[0]), float(high[0])) for low, high in (one.radii(box.half_widths), one.radii(scales))
        )
        on_cube = np.clip([one.lower[0], one.centers[0], one.upper[0]], -1, 1)
        lower, center, upper = map(tuple, box.from_cube_floats(on_cube).tolist())
        volume = float(one.volumes[0]) * to_float(math.prod(box.half_widths, start=Fraction(1)))
        return LimitingBall("enclosed", (lower, upper), radii, sizes, volume, center, sum(radii) / 2, sum(sizes) / 2)

    @staticmethod
    def bounded(extent: Extent, convex: bool, box: Domain, scales: Vector) -> LimitingBall:
        """Bound the ball of a set from its bounding box: with w the longest side, w/2 <= radius <= w.

        Parameters
        ----------
        extent : Extent
            Bounds on the bounding box, in cube coordinates.
        convex : bool
            Whether the set is known to be convex, so that radius <= w·d/(d+1).
        box : Domain
        scales : tuple of Fraction
            The length of a step of 1 along each cube coordinate, in the metric of `size`.
        """
        factor = Fraction(len(scales), len(scales) + 1) if convex else 1
        radii, sizes = ((low / 2, high * factor) for low, high in map(extent.widths, (box.half_widths, scales)))
        corners = box.from_cube([-bound for bound in extent.bounds[1::2]]), box.from_cube(extent.bounds[::2])
        return LimitingBall("bounded", corners, radii, sizes)

    @property
    def at_hand(self) -> LimitingBall:
        """This ball; or its enclosure, if its exact numbers are left until they are read. It serves for display."""
        return self

    def to_json(self) -> dict[str, Any]:
        """Return the numbers of `at_hand` as floats, with `radius_bounds` rounded outwards."""
        low, high = map(to_float, self.radius_bounds)
        return {
            "basis": self.basis,
            "volume": None if self.volume is None else json_number(self.volume),
            "center": self.center and [*map(json_number, self.center)],
            "radius": None if self.radius is None else json_number(self.radius),
            "radius_bounds": [json_number(math.nextafter(low, 0)), json_number(math.nextafter(high, math.inf))],
            "bounding_box": {side: [*map(json_number, corner)] for side, corner in zip(("lower", "upper"), self.box)},
        } | ({} if self.center_error is None else {"center_error": self.center_error})


class DeferredBall(LimitingBall):
    """An exact ball that is measured when one of its numbers is first read. Its enclosure decides every comparison."""

    def __init__(self, enclosure: LimitingBall, measure: Callable[[], LimitingBall]) -> None:
        vars(self).update(basis="exact", _enclosure=enclosure, _measure=measure)

    def __getattribute__(self, name: str) -> Any:
        return getattr(self._measured, name) if name in _NUMBERS else super().__getattribute__(name)

    @cached_property
    def _measured(self) -> LimitingBall:
        return self._measure()

    @property
    def at_hand(self) -> LimitingBall:
        return self._enclosure

    def to_json(self) -> dict[str, Any]:
        return self._enclosure.to_json()

    def __eq__(self, other: object) -> bool:
        return self._measured == other

    def __hash__(self) -> int:
        return hash(self._measured)

    def __repr__(self) -> str:
        return repr(self._measured)


_NUMBERS = frozenset(field.name for field in fields(LimitingBall)) - {"basis"}
