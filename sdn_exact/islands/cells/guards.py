"""Kernels that find a guard that sees all of a part of a region.

It does if, in each clause, it meets an assumed literal or else every literal that is still open. So a part stands for
many convex cells, and is split only where no point can meet that many literals at once.
"""

from __future__ import annotations

import numpy as np

from sdn_exact.islands.cells.workspace import (
    EVERY_BIT,
    INSET,
    LEAF,
    OPEN,
    ROOT,
    TRIAL,
    Cover,
    bit_of,
    blocks_for,
    first_in,
    has,
    numbers_below,
)
from sdn_exact.obligations.guard_trees import FIRST_GUARD
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.filtered_state import ClauseSolver, write
from sdn_solvers.simplex import FEASIBLE, MARGIN, copy_state, hyperplane_of, set_margin, sign_of, solve, value_at

# A guard lies on the coarsest of these grids that its cell has room for, which keeps proofs short.
_GRID_BITS = (6, 9, 13, 22, 44)
COARSE_GRID, FINE_GRID = 0, 3


@inlined
def reuse_guard(solver: ClauseSolver, cover: Cover) -> tuple[int, int]:
    """Close the part with an earlier guard."""
    count = cover.counts.guards
    for block in range(blocks_for(count) - 1, -1, -1):
        seeing, clause = numbers_below(count, block), solver.counts.clauses - 1
        while seeing and clause >= 0:
            meet_one, meet_all = 0, -1
            for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
                code = solver.literals[i]
                side = solver.signs[hyperplane_of(code)] * sign_of(code)
                meet_one |= cover.truths[block, code] if side > 0 else 0
                meet_all &= cover.truths[block, code] if side >= 0 else -1
            seeing &= meet_one | meet_all
            clause -= 1
        if seeing:
            return _cite(solver, cover, first_in(block, seeing))
    return OPEN, 0


@subroutine
def new_guard(solver: ClauseSolver, cover: Cover) -> tuple[int, int]:
    """Close the part with a new guard, or split on a literal that stands in the way of one."""
    probe, rows = cover.probe, cover.counts.explicit
    for clause in range(solver.counts.clauses):
        first, stop, is_met = solver.clause_starts[clause], solver.clause_starts[clause + 1], cover.met_by[clause] >= 0
        if stop - first == 2 and not is_met:
            # If a literal of a pair and its opposite are both wanted, an LP would find no better split.
            for row in range(cover.counts.explicit, rows):
                if probe.rows[row] == solver.literals[first] ^ 1:
                    return solver.literals[first], 0
        for i in range(first, stop):
            code = solver.literals[i]
            if code == cover.met_by[clause] or (not is_met and solver.signs[hyperplane_of(code)] == 0):
                probe.rows[rows] = code
                rows += 1
    copy_state(probe, ROOT, TRIAL)
    if solve(probe, TRIAL, cover.counts.explicit, rows) != FEASIBLE:
        return _obstacle(solver, cover, rows), 0
    if not place_guard(solver, cover, rows, COARSE_GRID):
        return OPEN, 0
    cover.counts.guards += 1
    return _cite(solver, cover, cover.counts.guards - 1)


@subroutine
def place_guard(solver: ClauseSolver, cover: Cover, rows: int, first_grid: int) -> bool:
    """Fill in the next guard, near the probe's solution of its `rows`. Return whether it certainly meets them."""
    probe, number = cover.probe, cover.counts.guards
    point, guard = cover.points[number], cover.guards[number]
    for grid in range(first_grid, len(_GRID_BITS)):
        scale = float(1 << _GRID_BITS[grid])
        copy_state(probe, TRIAL, INSET)
        set_margin(probe, INSET, MARGIN + 0.5 / scale)
        is_inside = solve(probe, INSET, 0, rows) == FEASIBLE
        probe.current.margin = MARGIN
        for j in range(len(point)):
            point[j] = np.rint(probe.point[INSET, j] * scale) / scale
            is_inside &= abs(point[j]) <= 1
        for i in range(rows if is_inside else 0):
            is_inside &= value_at(probe.forms, probe.rows[i], point) > probe.errors[hyperplane_of(probe.rows[i])]
        if not is_inside:
            continue
        guard.bits, guard.link, guard.is_wide = _GRID_BITS[grid], number, False
        for i in range(solver.clause_starts[solver.counts.clauses]):
            code = solver.literals[i]
            cover.truths[number >> 6, code] &= ~bit_of(number)
            if value_at(probe.forms, code, point) > probe.errors[hyperplane_of(code)]:
                cover.truths[number >> 6, code] |= bit_of(number)
        return True
    return False


@inlined
def _obstacle(solver: ClauseSolver, cover: Cover, rows: int) -> int:
    """Return the open literal with most weight in the probe's refutation, or else any open one."""
    probe, chosen, heaviest = cover.probe, OPEN, 0.0
    for i in range(cover.counts.explicit, rows):
        if solver.signs[hyperplane_of(probe.rows[i])] == 0:
            chosen = probe.rows[i]
    for column in range(len(probe.rates) + 1):
        is_entering = column == len(probe.rates)
        code = probe.current.entering if is_entering else probe.nonbasic[TRIAL, column]
        if code >= 0 and solver.signs[hyperplane_of(code)] == 0:
            weight = (1.0 if is_entering else -probe.rates[column]) * probe.norms[hyperplane_of(code)]
            if weight > heaviest:
                chosen, heaviest = code, weight
    return chosen


@inlined
def _cite(solver: ClauseSolver, cover: Cover, number: int) -> tuple[int, int]:
    """Each clause uses an assumed literal that the guard meets, or the failure of all those that it does not."""
    used = 0
    for clause in range(solver.counts.clauses):
        by_one, by_rest = EVERY_BIT, 0
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            side, bit = solver.signs[hyperplane_of(code)] * sign_of(code), solver.bits[hyperplane_of(code)]
            if not has(cover.truths, number, code):
                by_rest |= bit if side < 0 else EVERY_BIT
            elif side > 0:
                by_one = min(by_one, bit)
        used |= min(by_one, by_rest)
    write(solver, FIRST_GUARD + 2 * number)
    return LEAF, used
