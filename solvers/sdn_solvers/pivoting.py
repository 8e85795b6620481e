"""The last resort: the dual simplex method in exact arithmetic, with Bland's rule, so that it always ends."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from sdn_solvers.elimination import solve
from sdn_solvers.evidence import Farkas, Optimum
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Array, Matrix, integer_product
from sdn_solvers.stopping import poll


def maximize_exactly(
    rows: Array, objective: Array, start: tuple[list[int], list[int], list[int]] | None = None
) -> Optimum | Farkas:
    """Maximise an integer form over the points of the cube where the integer forms `rows` are all >= 0.

    `start` is a basis to try first: rows held at zero, as many variables, and each variable's bound. A Farkas
    answer has a maximum below zero, and its hyperplanes are positions in `rows`.
    """
    size = len(objective) - 1
    held, basic, sides = (
        map(list, start) if start and _dual_feasible(rows, objective, *start[:2]) else ([], [], [1] * size)
    )
    while True:
        poll()
        multipliers, costs = _eliminate(rows, objective, held, basic)
        sides = [side if not cost else 1 if cost > 0 else -1 for side, cost in zip(sides, costs.numerators)]
        point = _vertex(rows, held, basic, sides)
        violated = _first_violated(rows, point, basic)
        if violated is None:
            weights = dict(zip(held, multipliers.fractions()))
            value = Fraction(int(objective @ point.numerators), point.denominator)
            return Optimum(
                value, tuple(point.fractions()[:-1]), tuple(weights.get(i, Fraction()) for i in range(len(rows)))
            )
        entering, form = violated
        rates, slopes = _eliminate(rows, form, held, basic)
        # Each step is a ratio of numerators, times the same positive ratio of denominators.
        steps = [
            (abs(cost), abs(slope), j)
            for j, (side, cost, slope) in enumerate(zip(sides, costs.numerators, slopes.numerators))
            if side * slope < 0
        ] + [(y, -rate, size + i) for i, y, rate in zip(held, multipliers.numerators, rates.numerators) if rate < 0]
        if not steps:
            used = dict(zip(held, rates.numerators))
            if entering >= size:
                used[entering - size] = rates.denominator
            return Farkas(tuple(Literal(i, 1) for i in used if used[i]), tuple(filter(None, used.values())))
        leaving = _shortest(steps)
        if leaving < size:
            basic.append(leaving)
        else:
            held.remove(leaving - size)
        if entering < size:
            basic.remove(entering)
            sides[entering] = -form[entering]
        else:
            held.append(entering - size)


def _shortest(steps: list[tuple[int, int, int]]) -> int:
    """Return the lowest number among the (numerator, denominator, number) with the least ratio."""
    top, bottom, chosen = steps[0]
    for numerator, denominator, number in steps[1:]:
        poll()
        if (numerator * bottom, number) < (top * denominator, chosen):
            top, bottom, chosen = numerator, denominator, number
    return chosen


def _dual_feasible(rows: Array, objective: Array, held: list[int], basic: list[int]) -> bool:
    try:
        return len(held) == len(basic) and all(_eliminate(rows, objective, held, basic)[0].numerators >= 0)
    except ZeroDivisionError:
        return False


def _eliminate(rows: Array, form: Array, held: list[int], basic: list[int]) -> tuple[Matrix, Matrix]:
    """Return the multiples of the held rows that cancel the basic variables in `form`, and the slopes that remain."""
    if not held:
        return Matrix.zeros(0), Matrix(form[:-1])
    multipliers = solve(rows[np.ix_(held, basic)].T, -form[basic])
    return multipliers, Matrix(form[:-1]) + multipliers @ Matrix(rows[held, :-1])


def _vertex(rows: Array, held: list[int], basic: list[int], sides: list[int]) -> Matrix:
    """Return the basis's point, with a last coordinate of 1."""
    point = np.array([*sides, 1], dtype=object)
    if not held:
        return Matrix(point)
    point[basic] = 0
    solved = solve(rows[np.ix_(held, basic)], -integer_product(rows[held], point))
    point *= solved.denominator
    point[basic] = solved.numerators
    return Matrix(point, solved.denominator)


def _first_violated(rows: Array, point: Matrix, basic: list[int]) -> tuple[int, Array] | None:
    """Return a broken constraint's number (variables first, then rows) and its form."""
    size = len(point) - 1
    for j in sorted(basic):
        if abs(point.numerators[j]) > point.denominator:
            form = np.zeros(size + 1, dtype=object)
            form[j], form[-1] = -1 if point.numerators[j] > 0 else 1, 1
            return j, form
    broken = np.flatnonzero(integer_product(rows, point.numerators) < 0) if len(rows) else np.zeros(0, int)
    return (size + int(broken[0]), rows[broken[0]]) if len(broken) else None
