"""Systems of strict linear inequalities, joined in clauses: what every claim about regions comes down to.

A hyperplane is numbered, and given by an affine form. A literal says that the form is positive, or negative. Its code
is twice the hyperplane's number, plus 1 for negative; so `code >> 1` is the hyperplane, and `code ^ 1` the opposite.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from operator import mul
from typing import NamedTuple

from sdn_solvers.literals import Literal, code_of
from sdn_solvers.matrix import Matrix, Vector

ScaledForm = tuple[Sequence[int], int]
"""An affine form's numerators, the constant last, and their positive denominator."""
ScaledPoint = Sequence[int]
"""A point's numerators, then their positive denominator."""
PointName = tuple[int, ...]
"""A `ScaledPoint` in lowest terms, so that equal points have equal names."""


def scaled(point: Vector) -> ScaledPoint:
    return Matrix.of([*point, 1]).numerators.tolist()


def name_of(point: ScaledPoint) -> PointName:
    divisor = math.gcd(*point)
    return tuple(entry // divisor for entry in point)


def coordinates(point: ScaledPoint) -> Vector:
    return tuple(Fraction(entry, point[-1]) for entry in point[:-1])


def dot(form: Sequence[int], point: ScaledPoint) -> int:
    return sum(map(mul, form, point))


class FormTable(NamedTuple):
    """Some hyperplanes' forms; those that are zero; and the rest by a ratio that a form shares with its multiples."""

    forms: Mapping[int, ScaledForm]
    zeros: Mapping[int, int]
    by_ratio: Mapping[int | None, list[int]]

    @staticmethod
    def of(forms: Mapping[int, ScaledForm]) -> FormTable:
        zeros: dict[int, int] = {}
        by_ratio: dict[int | None, list[int]] = {}
        for hyperplane, (form, _) in forms.items():
            if any(form):
                by_ratio.setdefault(_ratio(form), []).append(hyperplane)
            else:
                zeros[hyperplane] = 0
        return FormTable(forms, zeros, by_ratio)


def _ratio(form: Sequence[int]) -> int | None:
    return (form[-1] << 24) // form[0] if form[0] else None


class CodedClauses(NamedTuple):
    """Clauses of literals, with the codes that they have where none of their forms is zero throughout."""

    literals: list[Sequence[Literal]]
    hyperplanes: frozenset[int]
    rows: frozenset[int]
    clauses: tuple[tuple[int, ...], ...]
    settled_by: dict[tuple[tuple[int, int], ...], CodedClauses]

    @staticmethod
    def of(clauses: Iterable[Sequence[Literal]]) -> CodedClauses:
        literals = list(clauses)
        codes = [tuple(map(code_of, clause)) for clause in literals]
        hyperplanes = frozenset(code >> 1 for clause in codes for code in clause)
        rows = frozenset(clause[0] for clause in codes if len(clause) == 1)
        return CodedClauses(literals, hyperplanes, rows, tuple(clause for clause in codes if len(clause) != 1), {})

    def settled(self, signs: dict[int, int]) -> CodedClauses:
        """Return the rules that are left once some forms' signs are known."""
        if (key := tuple(signs.items())) not in self.settled_by:
            self.settled_by[key] = CodedClauses.of(
                [one for one in clause if one.hyperplane not in signs]
                for clause in self.literals
                if not any(one.hyperplane in signs and one.holds(signs[one.hyperplane]) for one in clause)
            )
        return self.settled_by[key]


class ClauseSystem(NamedTuple):
    """The points of the open cube, on `plane` if there is one, where a literal of each clause is strictly positive.

    `rows` are the clauses of one literal. No literal's form is zero on the whole plane, or on the whole cube.
    `multiples` holds each form that is: the sign of m if it is m times the plane's form, which is 0 for a zero form.
    """

    dimension: int
    forms: dict[int, ScaledForm] = {}  # noqa: RUF012
    multiples: dict[int, int] = {}  # noqa: RUF012
    rows: frozenset[int] = frozenset()
    clauses: tuple[tuple[int, ...], ...] = ()
    plane: int | None = None

    @staticmethod
    def on_plane(hyperplane: int, form: ScaledForm) -> ClauseSystem:
        """Begin a system, with no rules yet, on a hyperplane. It is empty if the form is constant."""
        *slopes, _ = form[0]
        if not any(slopes):
            return ClauseSystem(len(slopes), clauses=((),))
        return ClauseSystem(len(slopes), {hyperplane: form}, {hyperplane: 1}, plane=hyperplane)

    @property
    def is_plainly_empty(self) -> bool:
        """Whether it has an empty clause, or two opposite rows."""
        return () in self.clauses or any(code ^ 1 in self.rows for code in self.rows)

    @property
    def is_plainly_convex(self) -> bool:
        """Whether each clause has a literal among the rows, which then imply it."""
        return not any(map(self.rows.isdisjoint, self.clauses))

    def with_hyperplanes(self, added: FormTable) -> ClauseSystem:
        multiples = {**self.multiples, **added.zeros}
        if self.plane is not None:
            plane = self.forms[self.plane][0]
            for hyperplane in added.by_ratio.get(_ratio(plane), ()):
                form, j = added.forms[hyperplane][0], next(j for j, entry in enumerate(plane) if entry)
                if form is plane or all(a * plane[j] == b * form[j] for a, b in zip(form, plane)):
                    multiples[hyperplane] = 1 if (form[j] > 0) == (plane[j] > 0) else -1
        return ClauseSystem(
            self.dimension, {**self.forms, **added.forms}, multiples, self.rows, self.clauses, self.plane
        )

    def with_rules(self, rules: CodedClauses, facing: int = 0) -> ClauseSystem:
        """Add rules as they stand just off the plane, where its form has the sign `facing`."""
        if not rules.hyperplanes.isdisjoint(self.multiples):
            rules = rules.settled(
                {hyperplane: m * facing for hyperplane, m in self.multiples.items() if hyperplane in rules.hyperplanes}
            )
        return ClauseSystem(
            self.dimension, self.forms, self.multiples, self.rows | rules.rows, self.clauses + rules.clauses, self.plane
        )

    def with_clauses(self, clauses: Iterable[Sequence[Literal]], facing: int = 0) -> ClauseSystem:
        return self.with_rules(CodedClauses.of(clauses), facing)
