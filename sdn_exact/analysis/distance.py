"""The exact L∞ distance from one input to another class.

Unlike the atlas, this counts every input, boundaries and ties too, so each rule keeps its true strictness.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.atlas.building import forms_on
from sdn_exact.errors import DomainError
from sdn_exact.model.box import Box
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key, Network
from sdn_exact.model.numbers import short_text, to_float
from sdn_exact.work import Work
from sdn_solvers.evidence import Optimum, Point
from sdn_solvers.linear import Programs
from sdn_solvers.matrix import Matrix, Vector
from sdn_solvers.rules import Clause, Literal

_FIRST_RADIUS = Fraction(1, 4096)  # of the domain's longest side
_OVERSHOOT = Fraction(1, 2**20)


@dataclass(frozen=True, repr=False)
class Distance:
    """`distance` is the infimum, and `nearest` the input at which it is reached or approached.

    `witness` has the class `label`. It is `nearest` if the distance is `attained`, and otherwise just beyond it.
    Where the domain holds no other class, the distance is infinite and the inputs are None.
    """

    distance: Fraction | float
    attained: bool = False
    nearest: Vector | None = None
    witness: Vector | None = None
    label: int | None = None
    class_name: str | None = None

    def __repr__(self) -> str:
        if self.witness is None:
            return "No input in the domain has another class."
        how = "attained at" if self.attained else "not attained; it is approached by"
        return (
            f"Class {self.class_name} is at distance {to_float(self.distance):.6g}, {how} {short_text(self.witness)}."
        )


class _Branch(NamedTuple):
    key: Key
    rows: tuple[Literal, ...]
    clauses: tuple[Clause, ...]


def distance_to_other_class(
    network: Network, point: Any, domain: Box | None = None, timeout: float | None = None
) -> Distance:
    """Search balls of doubling radius about the input, so that far regions are never listed."""
    box, center, work = forms_on(network, domain).box, network.point(point), Work(timeout=timeout)
    if not box.contains(center):
        raise DomainError(
            f"The point {short_text(center)} is outside the domain {box}. Give one inside, or widen the domain."
        )
    label, longest = network.classify_exact(center), 2 * max(box.half_widths)
    radius = longest * _FIRST_RADIUS
    while radius <= longest:
        sides = [(max(low, x - radius), min(high, x + radius)) for low, x, high in zip(box.lower, center, box.upper)]
        forms = Forms(network, Box(*zip(*sides)))
        found = [_Nearest(forms, branch, center, radius).distance() for branch in _other_classes(forms, label, work)]
        if found:
            return min(found, key=lambda one: (one.distance, not one.attained))
        radius *= 2
    return Distance(float("inf"))


def _other_classes(forms: Forms, label: int, work: Work) -> Iterator[_Branch]:
    """Yield every pattern of another class that some input of the box has."""
    stack: list[tuple[_Branch, Any]] = [(_Branch((), (), ()), None)]
    while stack:
        work.check()
        (key, rows, clauses), stage = stack.pop()
        if len(key) in forms.network.first_slots:
            tests = forms.tests((*key, 0))
            reach, constants = abs(tests.numerators[:, :-1]).sum(1), tests.numerators[:, -1]
            signs = {
                t: int(np.sign(constants[t])) for t in np.flatnonzero((abs(constants) > reach) | (reach == 0)).tolist()
            }
            stage = Programs(tests, interior=False), signs
        (programs, signs), last = stage, len(key) + 1 == len(forms.slots)
        for number, option in enumerate(forms.slots[len(key)]):
            if (last and number == label) or any(
                row.test in signs and not row.holds(signs[row.test]) for row in option.rows
            ):
                continue
            added = tuple(row for row in option.rows if row.test not in signs)
            child = _Branch((*key, number), rows + added, clauses + option.clauses)
            if not (added or option.clauses) or _point(programs, child.rows, child.clauses):
                yield from [child] * last
                stack += [(child, stage)] * (not last)


def _point(programs: Programs, rows: tuple[Literal, ...], clauses: tuple[Clause, ...]) -> Vector | None:
    answer = programs.point(rows)
    if not isinstance(answer, Point):
        return None
    values = programs.forms.numerators @ Matrix.of([*answer.coordinates, 1]).numerators
    broken = next((clause for clause in clauses if not any(one.holds(values[one.test]) for one in clause)), None)
    if broken is None:
        return answer.coordinates
    return next(filter(None, (_point(programs, (*rows, *case), clauses) for case in _cases(broken))), None)


def _cases(clause: Clause) -> list[tuple[Literal, ...]]:
    return [(literal, *(earlier.negated() for earlier in clause[:i])) for i, literal in enumerate(clause)]


class _Nearest:
    """One pattern's distance from the centre. The last coordinate, from -1 to 1, is that, from 0 to `radius`."""

    def __init__(self, forms: Forms, branch: _Branch, center: Vector, radius: Fraction) -> None:
        self.box, self.branch, self.radius, size = forms.box, branch, radius, forms.dimension
        self.label = branch.key[-1], forms.network.class_name(branch.key[-1])
        tests, offsets = forms.tests(branch.key), self.box.to_cube(center)
        ball = [
            [*(-sign * half * (i == j) for i in range(size)), radius / 2, radius / 2 + sign * half * offsets[j]]
            for j, half in enumerate(self.box.half_widths)
            for sign in (1, -1)
        ]
        self.forms = Matrix.join(
            [Matrix.join([tests[:, :-1], Matrix.zeros(len(tests), 1), tests[:, -1:]], axis=1), Matrix.of(ball)]
        )
        self.rows = (*branch.rows, *(Literal(len(tests) + i, 1, False) for i in range(len(ball))))
        self.objective = Matrix.of([*[0] * size, -1, 0])

    def distance(self) -> Distance:
        best = max(self._optima(Programs(self.forms, interior=False), self.rows), key=lambda optimum: optimum.value)
        exactly = self._within(-best.value)
        witness = exactly or self._within(-best.value + _OVERSHOOT) or ()
        nearest, shown = (self.box.from_cube(point[:-1]) for point in (exactly or best.point, witness))
        return Distance(self.radius * (1 - best.value) / 2, bool(exactly), nearest, shown, *self.label)

    def _optima(self, programs: Programs, rows: tuple[Literal, ...]) -> Iterator[Optimum]:
        """Yield the nearest point of the closure of each part that is not empty."""
        best = programs.maximum(rows, self.objective) if isinstance(programs.point(rows), Point) else None
        if isinstance(best, Optimum):
            values = self.forms.at(best.point)
            unsafe = [
                c for c in self.branch.clauses if not any(one in rows or one.sign * values[one.test] > 0 for one in c)
            ]
            if not unsafe:
                yield best
            for case in _cases(unsafe[0]) if unsafe else ():
                yield from self._optima(programs, (*rows, *case))

    def _within(self, bound: Fraction) -> Vector | None:
        cap = self.objective + Matrix.of([*[0] * (len(self.objective) - 1), bound])
        programs = Programs(Matrix.join([self.forms, cap[None]]), interior=False)
        return _point(programs, (*self.rows, Literal(len(self.forms), 1, False)), self.branch.clauses)
