"""The trusted kernel: whether a point or a refutation answers a case. Python integers decide everything.

A *case* is the set of points of the open cube, on one hyperplane if it has a `plane`, where a literal of each clause
is strictly positive. A literal is coded as 2·test, plus 1 for the test's negative.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from operator import mul
from typing import NamedTuple

from sdn_exact.checker.rejection import Rejected
from sdn_exact.model.trees import EXACT_WITNESS, POINT_BITS, REFUTED, WITNESS
from sdn_solvers.feasibility import Literal, code_of

Form = tuple[Sequence[int], int]
"""An affine form's numerators, the constant last, and their positive denominator."""
Point = Sequence[int]
"""Numerators, then their positive denominator."""


def need(condition: object, failure: str) -> None:
    if not condition:
        raise Rejected(failure)


def dot(form: Sequence[int], point: Point) -> int:
    return sum(map(mul, form, point))


class FormTable(NamedTuple):
    """Some tests' forms, those that are zero, and the others by a number that a form shares with its multiples."""

    forms: Mapping[int, Form]
    zeros: Mapping[int, int]
    by_ratio: Mapping[int | None, list[int]]

    @staticmethod
    def of(forms: Mapping[int, Form]) -> FormTable:
        zeros, by_ratio = {}, {}  # type: ignore[var-annotated]
        for hyperplane, (form, _) in forms.items():
            if any(form):
                by_ratio.setdefault(_ratio(form), []).append(hyperplane)
            else:
                zeros[hyperplane] = 0
        return FormTable(forms, zeros, by_ratio)


def _ratio(form: Sequence[int]) -> int | None:
    return (form[-1] << 24) // form[0] if form[0] else None


class Coded(NamedTuple):
    """Clauses of literals, with the codes that they have where none of their tests is zero throughout."""

    literals: list[Sequence[Literal]]
    hyperplanes: frozenset[int]
    rows: frozenset[int]
    clauses: tuple[tuple[int, ...], ...]
    settled_by: dict[tuple[tuple[int, int], ...], Coded]

    @staticmethod
    def of(clauses: Iterable[Sequence[Literal]]) -> Coded:
        literals = list(clauses)
        codes = [tuple(map(code_of, clause)) for clause in literals]
        hyperplanes = frozenset(code >> 1 for clause in codes for code in clause)
        rows = frozenset(clause[0] for clause in codes if len(clause) == 1)
        return Coded(literals, hyperplanes, rows, tuple(clause for clause in codes if len(clause) != 1), {})

    def settled(self, signs: dict[int, int]) -> Coded:
        """Return the rules that are left once some tests' signs are known."""
        if (key := tuple(signs.items())) not in self.settled_by:
            self.settled_by[key] = Coded.of(
                [one for one in clause if one.hyperplane not in signs]
                for clause in self.literals
                if not any(one.hyperplane in signs and one.holds(signs[one.hyperplane]) for one in clause)
            )
        return self.settled_by[key]


class Case(NamedTuple):
    """`rows` are the clauses of one literal. No literal's test is zero on the whole plane, or on the whole cube.

    `multiples` holds each test that is: the sign of m if it is m times the plane's test, which is 0 for a zero test.
    """

    dimension: int
    forms: dict[int, Form] = {}  # noqa: RUF012
    multiples: dict[int, int] = {}  # noqa: RUF012
    rows: frozenset[int] = frozenset()
    clauses: tuple[tuple[int, ...], ...] = ()
    plane: int | None = None

    @staticmethod
    def on_plane(hyperplane: int, form: Form) -> Case:
        """Begin a case, with no rules yet, on the hyperplane of a test. A constant test has none."""
        *slopes, _ = form[0]
        if not any(slopes):
            return Case(len(slopes), clauses=((),))
        return Case(len(slopes), {hyperplane: form}, {hyperplane: 1}, plane=hyperplane)

    def with_hyperplanes(self, added: FormTable) -> Case:
        multiples = {**self.multiples, **added.zeros}
        if self.plane is not None:
            plane = self.forms[self.plane][0]
            for hyperplane in added.by_ratio.get(_ratio(plane), ()):
                form, j = added.forms[hyperplane][0], next(j for j, entry in enumerate(plane) if entry)
                if form is plane or all(a * plane[j] == b * form[j] for a, b in zip(form, plane)):
                    multiples[hyperplane] = 1 if (form[j] > 0) == (plane[j] > 0) else -1
        return Case(self.dimension, {**self.forms, **added.forms}, multiples, self.rows, self.clauses, self.plane)

    def with_rules(self, rules: Coded, facing: int = 0) -> Case:
        """Add rules as they stand just off the plane, where its test has the sign `facing`."""
        if not rules.hyperplanes.isdisjoint(self.multiples):
            rules = rules.settled(
                {hyperplane: m * facing for hyperplane, m in self.multiples.items() if hyperplane in rules.hyperplanes}
            )
        return Case(
            self.dimension, self.forms, self.multiples, self.rows | rules.rows, self.clauses + rules.clauses, self.plane
        )

    def with_clauses(self, clauses: Iterable[Sequence[Literal]], facing: int = 0) -> Case:
        return self.with_rules(Coded.of(clauses), facing)


def check_answer(case: Case, first: int, words: Iterator[int]) -> Point | None:
    """Check the answer that starts with the word `first`. Return its point, or None if it refutes the case."""
    if first == REFUTED:
        check_refutation(case, words)
        return None
    point = read_point(first, words, case.dimension)
    if case.plane is not None:
        point = _onto(case.forms[case.plane][0], point)
    need(max(map(abs, point[:-1])) < point[-1], "a witness is not strictly inside the domain")
    forms, true = case.forms, set(case.rows)
    for code in case.rows:
        value = sum(map(mul, forms[code >> 1][0], point))
        if value >= 0 if code & 1 else value <= 0:
            raise Rejected("a witness breaks an explicit rule")
    for clause in filter(true.isdisjoint, case.clauses):
        for code in clause:
            if code ^ 1 not in true and (value := sum(map(mul, forms[code >> 1][0], point))):
                true.add(code & -2 | (value < 0))
                if code in true:
                    break
        else:
            raise Rejected("a witness breaks a clause")
    return point


def read_point(first: int, words: Iterator[int], dimension: int) -> Point:
    need(first in (WITNESS, EXACT_WITNESS), "a word starts neither a witness nor a refutation")
    denominator = 1 << POINT_BITS if first == WITNESS else next(words)
    point = [*islice(words, dimension), denominator]
    need(len(point) > dimension, "a witness is cut short")
    return point


def _onto(plane: Sequence[int], point: Point) -> Point:
    """Move a point onto the plane, along the first axis of greatest slope."""
    slopes = [*map(abs, plane[:-1])]
    axis = slopes.index(slope := max(slopes))
    moved = [entry * slope for entry in point]
    moved[axis] -= dot(plane, point) * (1 if plane[axis] > 0 else -1)
    return moved


def check_refutation(case: Case, words: Iterator[int]) -> None:
    """Check that the case is empty.

    It is open within its plane, so if it has a point, it has one where no test of a case split is zero.
    """
    # A case that is empty on its face needs no argument, but the words must still be read.
    idle = () in case.clauses or any(code ^ 1 in case.rows for code in case.rows)
    # One dict, in the order of assuming, serves every branch: a copy for each would take quadratic memory.
    assumed: dict[int | None, None] = dict.fromkeys(case.rows)
    open_cases: list[tuple[int, int | None]] = [(len(assumed), None)]
    while open_cases:
        (inherited, added), word = open_cases.pop(), next(words)
        while len(assumed) > inherited:
            assumed.popitem()
        assumed[added] = None
        if word < 0:
            code = -1 - word
            need(
                idle or (code >> 1 in case.forms and code >> 1 not in case.multiples),
                "a case split is on a test that is zero throughout",
            )
            open_cases += [(len(assumed), code ^ 1), (len(assumed), code)]
        elif word == 0:
            blocked = idle or any(all(code ^ 1 in assumed for code in clause) for clause in case.clauses)
            need(blocked, "a branch is closed although no rule is contradicted")
        else:
            terms = [(next(words), next(words)) for _ in range(word)]
            need(idle or _cancels(case, assumed, terms), "a weighted sum of rules is not negative on the domain")


def _cancels(case: Case, assumed: Container[int | None], terms: list[tuple[int, int]]) -> bool:
    """Return whether a sum that would be positive in the case is at most zero on the whole cube.

    The plane's test may take a weight of either sign. Alone, it then shows that the plane misses the open cube.
    """
    if not all(
        weight and (hyperplane == case.plane or 2 * hyperplane + (weight < 0) in assumed)
        for hyperplane, weight in terms
    ):
        return False
    rows, denominators = zip(*[case.forms[hyperplane] for hyperplane, _ in terms])
    common = math.lcm(*denominators)
    weights = [weight * (common // denominator) for (_, weight), denominator in zip(terms, denominators)]
    *slopes, constant = [sum(map(mul, weights, column)) for column in zip(*rows)]
    return constant + sum(map(abs, slopes)) <= 0 and len(dict(terms)) == len(terms)
