"""The compiled clause search. Floats answer only where a rigorous error bound agrees; otherwise it is INCONCLUSIVE.

It is the floating-point filter in front of `ClauseSearch`, and decides the same problems.
"""

from __future__ import annotations

import numpy as np

from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.filtered_checks import SHORT_WEIGHTS, is_witness, write_farkas
from sdn_solvers.filtered_state import ClauseSolver, has_room, pop_rows, push_row, write
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY
from sdn_solvers.simplex import FEASIBLE, INFEASIBLE, copy_state, hyperplane_of, sign_of, solve, value_at

EMPTY, FOUND, INCONCLUSIVE = 0, 1, 2
_SATISFIED, _BLOCKED = -1, -2
_DEEPEST_BIT = 62  # Deeper splits share this bit.


@subroutine
def search(solver: ClauseSolver, level: int, solved: int, hint: Array) -> int:
    """Decide the rows and clauses from state `level`, which meets `rows[:solved]`, and is left meeting all the rows.

    FOUND leaves a point in `witness`: on the plane, the point that `onto_plane` makes of it. `hint` is tried first.
    """
    lp, splits, explicit = solver.lp, solver.splits, solver.counts.rows
    depth, answer = 0, INCONCLUSIVE
    while True:
        solver.counts.solves += 1
        status = solve(lp, level + depth, solved, solver.counts.rows)
        used = -1
        if status == FEASIBLE:
            if depth == 0 and is_witness(solver, hint):
                answer = FOUND
                break
            code, used = _branching_row(solver, lp.point[level + depth])
            if code == _SATISFIED:
                answer = FOUND if is_witness(solver, lp.point[level + depth]) else INCONCLUSIVE
                break
            if code != _BLOCKED:
                split = splits[depth]
                split.code, split.start, split.second_start = code, solver.counts.trace_words, -1
                write(solver, -1 - code)
                solved, depth = enter(solver, level, depth, code), depth + 1
                continue
            write(solver, 0)
        elif status == INFEASIBLE:
            used = write_farkas(solver, lp, level + depth, SHORT_WEIGHTS)
        if used < 0 or not has_room(solver):
            break
        depth = backtrack(solver, depth, used)
        if depth < 0:
            answer = EMPTY
            break
        pop_rows(solver, explicit + depth)
        solved, depth = enter(solver, level, depth, splits[depth].code ^ 1), depth + 1
    pop_rows(solver, explicit)
    return answer


@inlined
def enter(solver: ClauseSolver, level: int, depth: int, code: int) -> int:
    """Assume a row in the split at `depth`, and return how many rows came before it."""
    copy_state(solver.lp, level + depth, level + depth + 1)
    push_row(solver, code, 1 << min(depth, _DEEPEST_BIT))
    return solver.counts.rows - 1


@inlined
def backtrack(solver: ClauseSolver, depth: int, used: int) -> int:
    """Return the depth of the deepest split whose second half is still needed, or -1. `used` is a set of bits."""
    counts, trace = solver.counts, solver.trace
    for at in range(depth - 1, -1, -1):
        split, bit = solver.splits[at], 1 << min(at, _DEEPEST_BIT)
        if not used & bit:  # The last half stands without the assumption, so it replaces the whole split.
            gap = 1 if split.second_start < 0 else split.second_start - split.start
            counts.trace_words -= gap
            for i in range(split.start, counts.trace_words):
                trace[i] = trace[i + gap]
        elif split.second_start < 0:
            split.second_start, split.first_used = counts.trace_words, used
            return at
        else:
            used |= split.first_used
            if at < _DEEPEST_BIT:
                used &= ~bit
    return -1


@inlined
def _branching_row(solver: ClauseSolver, point: Array) -> tuple[int, int]:
    """Return the nearest open literal of the shortest, most broken clause; or _BLOCKED with the bits that block one."""
    lp, margin, chosen, worst = solver.lp, solver.lp.current.margin, _SATISFIED, np.inf
    for clause in range(solver.counts.clauses):
        best, nearest, used, still_open = -np.inf, _BLOCKED, 0, 0
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            assumed = solver.signs[hyperplane_of(code)] * sign_of(code)
            if assumed < 0:
                used |= solver.bits[hyperplane_of(code)]
                continue
            value = np.inf if assumed > 0 else value_at(lp.forms, code, point) - 2 * lp.errors[hyperplane_of(code)]
            value = value / (lp.norms[hyperplane_of(code)] + TINY) - margin / 2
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
