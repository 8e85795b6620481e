"""The compiled clause search. Floats answer only where a rigorous error bound agrees; otherwise it says DOUBT.

It is the filter in front of `search`, and answers the same questions. A refutation is written to `trace` as integers:

    0                              a clause is false under the signs assumed
    n > 0, then n × (test, weight) the weighted sum of the tests is negative on the cube
    -1 - code, then two more       a case split: first with that row, then with its opposite
    DEBT + i                       the rows of `debts[i]` seem to cancel exactly

Where sets touch without overlapping, the best sum has a maximum of exactly zero, which floats cannot confirm. The
search goes on as if they had, and leaves a *debt*: EMPTY stands only once the caller has settled each one exactly.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY
from sdn_solvers.simplex import (
    FEASIBLE,
    INFEASIBLE,
    Simplex,
    copy_state,
    new_simplex,
    sign_of,
    solve,
    value_at,
)
from sdn_solvers.vectors import add_multiple

EMPTY, FOUND, DOUBT = 0, 1, 2
ROWS, CLAUSES, TRACE, PLANE, SOLVES, DEBTS, CREDIT, CRAMPED = range(8)
DEBT = 1 << 60
POINT_SCALE = 2.0**44
_SHORT_WEIGHTS, _LONG_WEIGHTS = 2.0**16, 2.0**52
_SATISFIED, _BLOCKED = -1, -2
_DEEPEST_BIT = 62


class Solver(NamedTuple):
    lp: Simplex
    # ROWS, CLAUSES, TRACE, PLANE (a test, or -1), SOLVES, DEBTS, CREDIT (the most debts), CRAMPED (a buffer was full)
    counts: Array
    signs: Array  # the sign assumed for each test, or 0
    bits: Array  # for each assumed test, the bit of the branch that assumed it; 0 for explicit rows
    clause_starts: Array
    literals: Array
    trace: Array
    debts: Array  # one word for the caller, a count, and that many row codes
    witness: Array
    sums: Array
    branches: Array  # for each depth: the row code, where its trace and its second half start, and what the first used


def new_solver(
    hyperplanes: int, variables: int, levels: int, depth: int, literals: int, trace: int, debts: int = 0
) -> Solver:
    """`levels` is how many states the caller keeps, and `depth` how many branches can be open at once."""
    return Solver(
        new_simplex(hyperplanes, variables, levels + depth),
        np.array([0, 0, 0, -1, 0, 0, 0, 0]),
        np.zeros(hyperplanes, np.int64),
        np.zeros(hyperplanes, np.int64),
        np.zeros(literals + 2, np.int64),
        np.zeros(literals + 1, np.int64),
        np.empty(trace, np.int64),
        np.zeros((debts, min(hyperplanes, variables) + 3), np.int64),
        np.zeros(variables),
        np.zeros(variables + 1),
        np.zeros((depth, 4), np.int64),
    )


@inlined
def push_row(solver: Solver, code: int, bit: int) -> None:
    solver.lp.rows[solver.counts[ROWS]] = code
    solver.counts[ROWS] += 1
    solver.signs[code >> 1], solver.bits[code >> 1] = sign_of(code), bit


@inlined
def pop_rows(solver: Solver, count: int) -> None:
    for i in range(count, solver.counts[ROWS]):
        solver.signs[solver.lp.rows[i] >> 1] = 0
    solver.counts[ROWS] = count


@inlined
def write(solver: Solver, word: int) -> None:
    """A full trace keeps its last word, and `has_room` turns the answer into DOUBT."""
    solver.trace[solver.counts[TRACE]] = word
    solver.counts[TRACE] = min(solver.counts[TRACE] + 1, len(solver.trace) - 1)


@inlined
def has_room(solver: Solver) -> bool:
    return solver.counts[TRACE] < len(solver.trace) - 1


@subroutine
def search(solver: Solver, level: int, solved: int, hint: Array) -> int:
    """Decide the rows and clauses from state `level`, which meets `rows[:solved]`, and is left meeting all the rows.

    FOUND leaves a point in `witness`: on the plane, the point that `onto_plane` makes of it. `hint` is tried first.
    """
    lp, branches, explicit = solver.lp, solver.branches, solver.counts[ROWS]
    depth, answer = 0, DOUBT
    while True:
        solver.counts[SOLVES] += 1
        status = solve(lp, level + depth, solved, solver.counts[ROWS])
        used = -1
        if status == FEASIBLE:
            if depth == 0 and _is_witness(solver, hint):
                answer = FOUND
                break
            code, used = _branching_row(solver, lp.point[level + depth])
            if code == _SATISFIED:
                answer = FOUND if _is_witness(solver, lp.point[level + depth]) else DOUBT
                break
            if code != _BLOCKED:
                branches[depth, 0], branches[depth, 1], branches[depth, 2] = code, solver.counts[TRACE], -1
                write(solver, -1 - code)
                solved, depth = _enter(solver, level, depth, code), depth + 1
                continue
            write(solver, 0)
        elif status == INFEASIBLE:
            used = write_farkas(solver, level + depth)
        if used < 0 or not has_room(solver):
            break
        depth = _backtrack(solver, depth, used)
        if depth < 0:
            answer = EMPTY
            break
        pop_rows(solver, explicit + depth)
        solved, depth = _enter(solver, level, depth, branches[depth, 0] ^ 1), depth + 1
    pop_rows(solver, explicit)
    return answer


@inlined
def _enter(solver: Solver, level: int, depth: int, code: int) -> int:
    copy_state(solver.lp, level + depth, level + depth + 1)
    push_row(solver, code, 1 << min(depth, _DEEPEST_BIT))
    return solver.counts[ROWS] - 1


@inlined
def _backtrack(solver: Solver, depth: int, used: int) -> int:
    """Return the depth of the deepest split whose second half is still needed, or -1. `used` is a set of bits."""
    branches, trace = solver.branches, solver.trace
    for split in range(depth - 1, -1, -1):
        bit, begin, second = 1 << min(split, _DEEPEST_BIT), branches[split, 1], branches[split, 2]
        if not used & bit:  # The last half stands without the assumption, so it replaces the whole split.
            gap = (begin + 1 if second < 0 else second) - begin
            solver.counts[TRACE] -= gap
            for i in range(begin, solver.counts[TRACE]):
                trace[i] = trace[i + gap]
        elif second < 0:
            branches[split, 2], branches[split, 3] = solver.counts[TRACE], used
            return split
        else:
            used |= branches[split, 3]
            if split < _DEEPEST_BIT:
                used &= ~bit
    return -1


@inlined
def _branching_row(solver: Solver, point: Array) -> tuple[int, int]:
    """Return the nearest open literal of the shortest, most broken clause; or _BLOCKED with the bits that block one."""
    lp, chosen, worst = solver.lp, _SATISFIED, np.inf
    for clause in range(solver.counts[CLAUSES]):
        best, nearest, used, still_open = -np.inf, _BLOCKED, 0, 0
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            assumed = solver.signs[code >> 1] * sign_of(code)
            if assumed < 0:
                used |= solver.bits[code >> 1]
                continue
            value = np.inf if assumed > 0 else value_at(lp.forms, code, point) - 2 * lp.errors[code >> 1]
            value = value / (lp.norms[code >> 1] + TINY) - lp.margin[0] / 2
            still_open += 1
            if not value <= best:
                best, nearest = value, code
            if best > 0:
                break
        if best > 0:
            continue
        if nearest == _BLOCKED:
            return (_BLOCKED if still_open == 0 else _SATISFIED), used
        if best + 4 * still_open < worst:
            chosen, worst = nearest, best + 4 * still_open
    return chosen, 0


@subroutine
def _is_witness(solver: Solver, point: Array) -> bool:
    """Round the point into `witness`, and return whether it is certain to answer the question."""
    lp, witness, plane = solver.lp, solver.witness, solver.counts[PLANE]
    if not abs(point[0]) < 1:
        return False
    for j in range(len(witness)):
        witness[j] = np.rint(point[j] * POINT_SCALE) / POINT_SCALE
    drift = 0.0  # how far the exact point on the plane can be from the witness
    if plane >= 0:
        least_slope = abs(lp.forms[plane, lp.steepest[0]]) - lp.errors[plane]
        if not least_slope > 0:
            return False
        drift = 1.01 * (abs(value_at(lp.forms, 2 * plane, witness)) + lp.errors[plane]) / least_slope
    for j in range(len(witness)):
        if not abs(witness[j]) + drift < 1:
            return False
    for i in range(solver.counts[ROWS] - 1, -1, -1):
        if not _clears(lp, lp.rows[i], witness, drift):
            return False
    for clause in range(solver.counts[CLAUSES] - 1, -1, -1):
        i, end = solver.clause_starts[clause], solver.clause_starts[clause + 1]
        while i < end and not _clears(lp, solver.literals[i], witness, drift):
            i += 1
        if i == end:
            return False
    return True


@inlined
def _clears(lp: Simplex, code: int, point: Array, drift: float) -> bool:
    return value_at(lp.forms, code, point) > lp.errors[code >> 1] + drift * lp.norms[code >> 1]


@subroutine
def write_farkas(solver: Solver, level: int) -> int:
    """Round the multipliers of an infeasible state to integers and test them. Return the bits that they use, or -1."""
    lp, sums, begin = solver.lp, solver.sums, solver.counts[TRACE]
    size = len(lp.rates)
    largest = 1.0 if lp.entering[0] >= 0 else 0.0
    for j in range(size):
        if lp.holder[level, j] >= 0:
            largest = max(largest, abs(lp.rates[j]))
    for scale in (_SHORT_WEIGHTS, _LONG_WEIGHTS):
        solver.counts[TRACE], used, error, terms = begin, 0, 0.0, 0
        write(solver, 0)
        for j in range(size + 1):
            sums[j] = 0.0
        for column in range(size + 1):
            code = lp.holder[level, column] if column < size else lp.entering[0]
            if code < 0:
                continue
            weight = np.rint((-lp.rates[column] if column < size else 1.0) / largest * scale) * sign_of(code)
            hyperplane = code >> 1
            if not (weight * solver.signs[hyperplane] > 0 or (hyperplane == solver.counts[PLANE] and abs(weight) > 0)):
                continue
            add_multiple(sums, lp.forms[hyperplane], weight)
            # Each error is at least the rounding of one long sum over its form; this test makes two.
            error += 3 * abs(weight) * lp.errors[hyperplane]
            used |= solver.bits[hyperplane] if hyperplane != solver.counts[PLANE] else 0
            terms += 1
            write(solver, hyperplane)
            write(solver, int(weight))
        maximum = sums[size]
        for j in range(size):
            maximum += abs(sums[j])
        if -np.inf < maximum < -error:
            solver.trace[begin] = terms
            return used
    solver.counts[TRACE] = begin
    return _borrow(solver, level)


@inlined
def _borrow(solver: Solver, level: int) -> int:
    """Note the rows that matter in an infeasible state as a debt. Return the bits that they use, or -1."""
    if solver.counts[DEBTS] >= solver.counts[CREDIT]:
        solver.counts[CRAMPED] = 1
        return -1
    lp, debt, size, used = solver.lp, solver.debts[solver.counts[DEBTS]], len(solver.lp.rates), 0
    noise = 1e-8 * (lp.norms[lp.entering[0] >> 1] if lp.entering[0] >= 0 else 1.0)
    debt[1] = 0
    for column in range(size + 1):
        code = lp.holder[level, column] if column < size else lp.entering[0]
        if (
            code >= 0
            and code >> 1 != solver.counts[PLANE]
            and (column == size or -lp.rates[column] * lp.norms[code >> 1] > noise)
        ):
            debt[2 + debt[1]] = code
            debt[1] += 1
            used |= solver.bits[code >> 1]
    write(solver, DEBT + solver.counts[DEBTS])
    solver.counts[DEBTS] += 1
    return used
