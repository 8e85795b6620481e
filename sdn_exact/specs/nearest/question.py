"""What is asked about every record, and what is known of one."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdn_exact.model.activations import Unit
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.metric import Metric
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float
from sdn_exact.obligations.distances import whole_inputs
from sdn_exact.specs.nearest.deciding import Steps
from sdn_solvers.matrix import Array, Vector


@dataclass(frozen=True)
class DistanceQuestion:
    """Distances above `up_to` are not wanted. With `keeps_steps`, each search keeps what its proof needs."""

    network: Network
    box: Domain
    metric: Metric
    up_to: Fraction | None = None
    keeps_steps: bool = False

    @cached_property
    def whole(self) -> set[int]:
        """The inputs that take only whole values."""
        return whole_inputs(self.box)

    @cached_property
    def numeric(self) -> list[int]:
        """The free inputs that are no categories."""
        return sorted(set(self.metric.free).difference(*self.box.one_hot))

    def forms_on(self, box: Domain) -> Forms:
        forms = Forms(self.network, box)
        forms.units = self._units  # They do not depend on the box, and take as long to list as an LP to solve.
        return forms

    @cached_property
    def _units(self) -> list[Unit]:
        return Forms(self.network, self.box).units

    @cached_property
    def floats(self) -> tuple[Array, Array, Array, Array]:
        """For each input: its lower bound, its upper bound, its scale, and whether it is whole."""
        lower, upper, scales = float_rows([self.box.lower, self.box.upper, self.metric.scales])
        return lower, upper, scales, np.isin(np.arange(len(lower)), [*self.whole])


class Reached(NamedTuple):
    """An upper bound: inputs of another class come ever closer to `limit`, which is at this `distance`.

    They lie on the segment from `inside`. `witness` is one of them, or another near it, in short decimals; and `label`
    is its class.
    """

    distance: Fraction
    limit: Vector
    inside: Vector
    witness: Vector
    label: int


class Cleared(NamedTuple):
    """A lower bound: the ball of this `radius` holds no other class; or none closer than an upper bound within it."""

    radius: Fraction
    steps: Steps | None = None


class Known(NamedTuple):
    """What is proved of one record's distance. `lower` is the bound that `cleared` gives."""

    point: Vector
    label: int
    lower: Fraction | float = Fraction()
    cleared: Cleared | None = None
    reached: Reached | None = None

    @property
    def upper(self) -> Fraction | float:
        return math.inf if self.reached is None else self.reached.distance

    def is_settled(self, question: DistanceQuestion) -> bool:
        """Whether the distance is exact, or no smaller than is wanted."""
        return self.lower == self.upper or (question.up_to is not None and self.lower >= question.up_to)

    def with_empty_ball(self, question: DistanceQuestion, cleared: Cleared) -> Known:
        """Add that a whole ball holds no other class."""
        is_all = cleared.radius >= question.metric.farthest(question.box, self.point)
        return self._replace(lower=math.inf if is_all else cleared.radius, cleared=cleared)


def float_rows(points: Iterable[Vector]) -> Array:
    """Round each coordinate to the nearest float."""
    return np.array([[*map(to_float, point)] for point in points])


def short(value: Fraction | float, digits: int = 3) -> Fraction:
    """Round a number other than 0 down, to about this many decimal digits. Short radii make small circuits."""
    numerator, denominator = value.as_integer_ratio()
    unit = Fraction(10) ** (math.floor(math.log10(abs(numerator)) - math.log10(denominator)) + 1 - digits)
    return Fraction(value) // unit * unit
