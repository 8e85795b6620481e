"""The kernel: whether a point satisfies a system, or a refutation shows it empty. Python integers decide everything."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from operator import mul

from sdn_exact.obligations.rejection import Rejected, need
from sdn_exact.obligations.systems import ClauseSystem, ScaledPoint, dot
from sdn_exact.obligations.trees import EXACT_WITNESS, POINT_BITS, REFUTED, WITNESS


def check_answer(system: ClauseSystem, first: int, words: Iterator[int]) -> ScaledPoint | None:
    """Check the answer that starts with the word `first`. Return its point, or None if it refutes the system."""
    if first == REFUTED:
        check_refutation(system, words)
        return None
    point = read_point(first, words, system.dimension)
    if system.plane is not None:
        point = onto(system.forms[system.plane][0], point)
    _check_rules(system, point)
    return point


def check_point(system: ClauseSystem, point: ScaledPoint) -> None:
    """Check that a point satisfies the system."""
    need(len(point) == system.dimension + 1, "a witness has the wrong number of coordinates")
    need(system.plane is None or not dot(system.forms[system.plane][0], point), "a witness is not on its wall")
    _check_rules(system, point)


def _check_rules(system: ClauseSystem, point: ScaledPoint) -> None:
    need(max(map(abs, point[:-1])) < point[-1], "a witness is not strictly inside the domain")
    forms, true = system.forms, set(system.rows)
    for code in system.rows:
        value = sum(map(mul, forms[code >> 1][0], point))
        if value >= 0 if code & 1 else value <= 0:
            raise Rejected("a witness breaks an explicit rule")
    for clause in filter(true.isdisjoint, system.clauses):
        for code in clause:
            if code ^ 1 not in true and (value := sum(map(mul, forms[code >> 1][0], point))):
                true.add(code | 1 if value < 0 else code & -2)
                if code in true:
                    break
        else:
            raise Rejected("a witness breaks a clause")


def read_point(first: int, words: Iterator[int], dimension: int) -> ScaledPoint:
    need(first in (WITNESS, EXACT_WITNESS), "a word starts neither a witness nor a refutation")
    denominator = 1 << POINT_BITS if first == WITNESS else next(words)
    point = [*islice(words, dimension), denominator]
    need(len(point) > dimension, "a witness is cut short")
    return point


def onto(plane: Sequence[int], point: ScaledPoint) -> ScaledPoint:
    """Move a point onto the plane, along the first axis of greatest slope."""
    slopes = [*map(abs, plane[:-1])]
    axis = slopes.index(slope := max(slopes))
    moved = [entry * slope for entry in point]
    moved[axis] -= dot(plane, point) * (1 if plane[axis] > 0 else -1)
    return moved


def check_refutation(system: ClauseSystem, words: Iterator[int]) -> None:
    """Check that the system is empty.

    It is open within its plane, so if it has a point, it has one where no form that is split on is zero.
    """
    idle = system.is_plainly_empty  # It then needs no argument, but the words must still be read.
    # One dict, in the order of assuming, serves every branch: a copy for each would take quadratic memory.
    assumed: dict[int | None, None] = dict.fromkeys(system.rows)
    open_branches: list[tuple[int, int | None]] = [(len(assumed), None)]
    while open_branches:
        (inherited, added), word = open_branches.pop(), next(words)
        while len(assumed) > inherited:
            assumed.popitem()
        assumed[added] = None
        if word < 0:
            code = -1 - word
            need(
                idle or (code >> 1 in system.forms and code >> 1 not in system.multiples),
                "a split is on a form that is zero throughout",
            )
            open_branches += [(len(assumed), code ^ 1), (len(assumed), code)]
        elif word == 0:
            blocked = idle or any(all(code ^ 1 in assumed for code in clause) for clause in system.clauses)
            need(blocked, "a branch is closed although no rule is contradicted")
        else:
            terms = [(next(words), next(words)) for _ in range(word)]
            need(idle or _cancels(system, assumed, terms), "a weighted sum of rules is not negative on the domain")


def _cancels(system: ClauseSystem, assumed: Container[int | None], terms: list[tuple[int, int]]) -> bool:
    """Return whether a sum that would be positive in the system is at most zero on the whole cube.

    The plane's form may take a weight of either sign. Alone, it then shows that the plane misses the open cube.
    """
    if not all(
        weight and (hyperplane == system.plane or (2 * hyperplane if weight > 0 else 2 * hyperplane + 1) in assumed)
        for hyperplane, weight in terms
    ):
        return False
    rows, denominators = zip(*[system.forms[hyperplane] for hyperplane, _ in terms])
    common = math.lcm(*denominators)
    weights = [weight * (common // denominator) for (_, weight), denominator in zip(terms, denominators)]
    *slopes, constant = [sum(map(mul, weights, column)) for column in zip(*rows)]
    return constant + sum(map(abs, slopes)) <= 0 and len(dict(terms)) == len(terms)
