"""Exact LPs around a witness: the nearest point of its cell, and whether a cell next to that point is nearer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice, product

import numpy as np

from sdn_exact.geometry.nearest import nearest_point, signed_rows
from sdn_exact.model.activations import Phase
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.specs.nearest.question import DistanceQuestion, Known, Reached
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Matrix, Vector

_MOST_KEYS = 32
Signs = list[int | None]
"""For each hyperplane, the sign that it has throughout some box, or None."""


class Cells:
    """The network on the ball that reaches a witness, with the whole inputs fixed at the witness's values."""

    def __init__(self, question: DistanceQuestion, known: Known, reached: Reached) -> None:
        self._question, self._known, self.inside = question, known, reached.inside
        lower, upper = question.metric.ball(question.box, known.point, self._distance(self.inside))
        for i in question.whole.intersection(question.metric.free):
            lower[i] = upper[i] = self.inside[i]
        self._forms = None if lower == upper else question.forms_on(Domain(lower, upper))
        self._key = question.network.key_exact(self.inside)

    def optimum(self, reached: Reached) -> Reached:
        """Return the least distance on a convex cell around the witness."""
        if (forms := self._forms) is None:
            return reached
        literals, clauses = forms.rules(self._key)
        if clauses:
            values = forms.hyperplanes(self._key).numerators @ _homogeneous(forms, self.inside).numerators
            holding = ([one for one in clause if one.holds(values[one.hyperplane])] for clause in clauses)
            literals += tuple(max(clause, key=lambda one: abs(values[one.hyperplane])) for clause in holding)
        if (limit := self._nearest(forms, self._key, literals)) is None:
            raise ArithmeticError("a cell that holds a point was found empty")
        return reached._replace(distance=self._distance(limit), limit=limit)

    def are_no_nearer(self, reached: Reached, lower: Sequence[Fraction], upper: Sequence[Fraction]) -> bool:
        """Return True only if no input of another class in a small box about the optimum is nearer than that.

        Every such input has a key that the signs on the box allow, and lies in the polytope of that key's rules.
        """
        if (forms := self._forms) is None:
            return True
        center, limit = _homogeneous(forms, reached.limit), reached.limit
        sides = zip(forms.box.free, forms.box.half_widths)
        radius = max(max(upper[i] - limit[i], limit[i] - lower[i]) / half for i, half in sides)
        keys = [*islice(_possible_keys(forms, center, radius, (), []), _MOST_KEYS + 1)]
        for key, signs in keys if len(keys) <= _MOST_KEYS else ():
            if key[-1] == self._known.label:
                continue
            literals, clauses = forms.rules(key)
            if key != self._key or clauses:
                needed = (one for clause in clauses for one in _needed(clause, signs))
                nearest = self._nearest(forms, key, [*literals, *needed])
                if nearest is not None and self._distance(nearest) < reached.distance:
                    return False
        return len(keys) <= _MOST_KEYS

    def _nearest(self, forms: Forms, key: Key, literals: Sequence[Literal]) -> Vector | None:
        question, box = self._question, forms.box
        limits = [box.on_cube(-Matrix.of([[*row, -at_most]])).numerators for row, at_most in question.box.constraints]
        rows = np.vstack([signed_rows(forms.hyperplanes(key), literals), *limits])
        return nearest_point(rows, box, question.metric, self._known.point)

    def _distance(self, point: Vector) -> Fraction:
        return Fraction(self._question.metric.distance(self._known.point, point))


def _homogeneous(forms: Forms, point: Vector) -> Matrix:
    return Matrix.of([*forms.box.to_cube(point), 1])


def _possible_keys(
    forms: Forms, center: Matrix, radius: Fraction, prefix: Key, signs: Signs, stage: int = 0
) -> Iterator[tuple[Key, Signs]]:
    """Yield every key that an input within a radius of the centre, in cube coordinates, may have."""
    if stage == len(forms.network.stages):
        yield prefix, signs
        return
    rows = forms.stage_forms(prefix, stage).numerators
    reach = -(-radius.numerator * center.denominator // radius.denominator)
    pairs = zip((rows @ center.numerators).tolist(), (abs(rows[:, :-1]).sum(axis=1) * reach).tolist())
    signs = signs + [
        (value > 0) - (value < 0) if abs(value) > spread or not spread else None for value, spread in pairs
    ]
    units = forms.units[forms.network.first_units[stage] : forms.network.first_units[stage + 1]]
    for phases in product(*([n for n, phase in enumerate(unit) if _is_possible(phase, signs)] for unit in units)):
        yield from _possible_keys(forms, center, radius, prefix + phases, signs, stage + 1)


def _may_hold(literal: Literal, signs: Signs) -> bool:
    return (sign := signs[literal.hyperplane]) is None or literal.holds(sign)


def _is_possible(phase: Phase, signs: Signs) -> bool:
    return all(any(_may_hold(one, signs) for one in clause) for clause in (*zip(phase.rows), *phase.clauses))


def _needed(clause: Sequence[Literal], signs: Signs) -> list[Literal]:
    """Return a literal that holds wherever in the box the clause does, if there is one."""
    possible = [one for one in clause if _may_hold(one, signs)]
    return possible if len(possible) == 1 else [one for one in possible if signs[one.hyperplane] is not None][:1]
