"""The trusted kernel: whether a point or a refutation answers a case. Python integers decide everything.

A *case* is the set of points of the open cube, on one hyperplane if it has a `plane`, where a literal of each clause
is strictly positive. A literal is coded as 2·test, plus 1 for the test's negative.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from operator import mul
from typing import NamedTuple

from sdn_exact.checker.rejection import Rejected
from sdn_exact.model.trees import EXACT_WITNESS, POINT_BITS, REFUTED, WITNESS
from sdn_solvers.rules import Literal

Form = tuple[Sequence[int], int]
"""An affine form's numerators, the constant last, and their positive denominator."""
Point = Sequence[int]
"""Numerators, then their positive denominator."""


def need(condition: object, failure: str) -> None:
    if not condition:
        raise Rejected(failure)


def dot(form: Sequence[int], point: Point) -> int:
    return sum(map(mul, form, point))


class Case(NamedTuple):
    """`rows` are the clauses of one literal. No literal's test is zero on the whole plane, or on the whole cube."""

    dimension: int
    forms: dict[int, Form]
    rows: frozenset[int] = frozenset()
    clauses: tuple[tuple[int, ...], ...] = ()
    plane: int | None = None

    def with_forms(self, forms: dict[int, Form]) -> Case:
        return Case(self.dimension, self.forms | forms, self.rows, self.clauses, self.plane)

    def with_clauses(self, clauses: Iterable[Sequence[Literal]], facing: int = 0, shift: int = 0) -> Case:
        """Add rules as they stand just off the plane, where its test has the sign `facing`; `shift` renumbers them."""
        rows, longer = set(self.rows), list(self.clauses)
        for clause in clauses:
            codes = []
            for test, sign, strict in clause:
                multiple = self.multiple(test + shift)
                if multiple is None:
                    codes.append(2 * (test + shift) + (sign < 0))
                elif sign * multiple * facing > 0 or not (multiple or strict):
                    break
            else:
                rows.add(codes[0]) if len(codes) == 1 else longer.append(tuple(codes))
        return Case(self.dimension, self.forms, frozenset(rows), tuple(longer), self.plane)

    def multiple(self, test: int) -> int | None:
        """Return the sign of m if the test is m times the plane's, 0 if it is zero, and otherwise None."""
        form = self.forms[test][0]
        if self.plane is None:
            return None if any(form) else 0
        plane = self.forms[self.plane][0]
        if form[0] * plane[-1] != form[-1] * plane[0]:
            return None
        mine, its = next((a, b) for a, b in zip(form, plane) if b)
        return (mine * its > 0) - (mine * its < 0) if all(a * its == b * mine for a, b in zip(form, plane)) else None

    def is_positive(self, code: int, point: Point) -> bool:
        value = dot(self.forms[code >> 1][0], point)
        return value < 0 if code & 1 else value > 0


def check_answer(case: Case, first: int, words: Iterator[int]) -> Point | None:
    """Check the answer that starts with the word `first`. Return its point, or None if it refutes the case."""
    if first == REFUTED:
        check_refutation(case, words)
        return None
    point = read_point(first, words, case.dimension)
    if case.plane is not None:
        point = _onto(case.forms[case.plane][0], point)
    need(max(map(abs, point[:-1])) < point[-1], "a witness is not strictly inside the domain")
    need(all(case.is_positive(code, point) for code in case.rows), "a witness breaks an explicit rule")
    need(all(any(case.is_positive(code, point) for code in one) for one in case.clauses), "a witness breaks a clause")
    return point


def read_point(first: int, words: Iterator[int], dimension: int) -> Point:
    need(first in (WITNESS, EXACT_WITNESS), f"the word {first} starts neither a witness nor a refutation")
    denominator = 1 << POINT_BITS if first == WITNESS else next(words)
    return [*[next(words) for _ in range(dimension)], denominator]


def _onto(plane: Sequence[int], point: Point) -> Point:
    """Move a point onto the plane, along the first axis of greatest slope."""
    axis = max(range(len(plane) - 1), key=lambda j: abs(plane[j]))
    need(plane[axis], "a witness is on a wall that is no hyperplane")
    moved = [entry * abs(plane[axis]) for entry in point]
    moved[axis] -= dot(plane, point) * (1 if plane[axis] > 0 else -1)
    return moved


def check_refutation(case: Case, words: Iterator[int]) -> None:
    """Check that the case is empty.

    It is open within its plane, so if it has a point, it has one where no test of a case split is zero.
    """
    # A case that is empty on its face needs no argument, but the words must still be read.
    idle = () in case.clauses or any(code ^ 1 in case.rows for code in case.rows)
    open_cases = [case.rows]
    while open_cases:
        assumed, word = open_cases.pop(), next(words)
        if word < 0:
            code = -1 - word
            need(idle or case.multiple(code >> 1) is None, "a case split is on a test that is zero throughout")
            open_cases += [assumed | {code ^ 1}, assumed | {code}]
        elif word == 0:
            blocked = idle or any(all(code ^ 1 in assumed for code in clause) for clause in case.clauses)
            need(blocked, "a branch is closed although no rule is contradicted")
        else:
            terms = [(next(words), next(words)) for _ in range(word)]
            need(idle or _cancels(case, assumed, terms), "a weighted sum of rules is not negative on the domain")


def _cancels(case: Case, assumed: frozenset[int], terms: list[tuple[int, int]]) -> bool:
    """Return whether a sum that would be positive in the case is at most zero on the whole cube.

    The plane's test may take a weight of either sign. Alone, it then shows that the plane misses the open cube.
    """
    if not all(weight and (test == case.plane or 2 * test + (weight < 0) in assumed) for test, weight in terms):
        return False
    rows, denominators = zip(*[case.forms[test] for test, _ in terms])
    common = math.lcm(*denominators)
    weights = [weight * (common // denominator) for (_, weight), denominator in zip(terms, denominators)]
    *slopes, constant = [sum(map(mul, weights, column)) for column in zip(*rows)]
    return constant + sum(map(abs, slopes)) <= 0 and len(dict(terms)) == len(terms)
