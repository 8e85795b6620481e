"""What the searches answer with. Each outcome is its own type and carries its evidence."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Matrix, Vector


@dataclass(frozen=True, slots=True)
class Point:
    """Exact cube coordinates that meet every rule."""

    coordinates: Vector


@dataclass(frozen=True, slots=True)
class Farkas:
    """Positive weights under which the rows sum to a form that is at most 0 on the whole cube."""

    rows: tuple[Literal, ...]
    weights: tuple[int, ...]

    def maximum(self, forms: Matrix) -> Fraction:
        """Return the greatest value of the weighted sum on the cube."""
        weights = np.array([row.sign * weight for row, weight in zip(self.rows, self.weights)], dtype=object)
        *slopes, constant = weights @ forms.numerators[[row.hyperplane for row in self.rows]]
        return Fraction(constant + sum(map(abs, slopes)), forms.denominator)


@dataclass(frozen=True, slots=True)
class Conflict:
    """Every literal of some clause contradicts the signs assumed so far."""


@dataclass(frozen=True, slots=True)
class Split:
    """A case split on the side of a hyperplane: first as in `literal`, then the opposite."""

    literal: Literal
    holds: Refutation
    fails: Refutation


Refutation = Farkas | Conflict | Split


@dataclass(frozen=True, slots=True)
class Optimum:
    """The exact maximum of an objective on a closed polytope, and a point that attains it.

    With one multiplier for each row, objective + Σ multiplier · row is at most `value` on the whole cube.
    """

    value: Fraction
    point: Vector
    multipliers: Vector
