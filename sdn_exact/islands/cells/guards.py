"""Kernels that place guards, and link each to guards that span 2R."""

from __future__ import annotations

import numpy as np

from sdn_exact.islands.cells.workspace import (
    CELL_LEVEL,
    INSET,
    LONGEST_WALK,
    Cover,
    empty,
    insert,
    share_every_clause,
)
from sdn_solvers.compiled import inlined, kernel, subroutine
from sdn_solvers.filtered_state import ClauseSolver
from sdn_solvers.rounding import TINY
from sdn_solvers.simplex import (
    FEASIBLE,
    MARGIN,
    copy_state,
    hyperplane_of,
    row_code,
    set_margin,
    solve,
    start,
    value_at,
)

# A guard lies on the coarsest of these grids that its cell has room for, which keeps proofs short.
_GRID_BITS = (6, 9, 13, 22, 44)
_FINE_GRID = 3  # Coarser grids cost too much of a narrow cell's width.


@subroutine
def place_guard(solver: ClauseSolver, cover: Cover, rows: int, first_grid: int) -> bool:
    """Fill in the next guard, near the probe's solution of its `rows`. Return whether it certainly meets them."""
    probe, number = cover.probe, cover.counts.guards
    point, guard = cover.points[number], cover.guards[number]
    for grid in range(first_grid, len(_GRID_BITS)):
        scale = float(1 << _GRID_BITS[grid])
        copy_state(probe, CELL_LEVEL, INSET)
        set_margin(probe, INSET, MARGIN + 0.5 / scale)
        is_inside = solve(probe, INSET, 0, rows) == FEASIBLE
        probe.current.margin = MARGIN
        if not is_inside:
            continue
        for j in range(len(point)):
            point[j] = np.rint(probe.point[INSET, j] * scale) / scale
            is_inside &= abs(point[j]) <= 1
        for i in range(rows):
            is_inside &= value_at(probe.forms, probe.rows[i], point) > probe.errors[hyperplane_of(probe.rows[i])]
        if is_inside:
            guard.bits, guard.link, guard.is_wide = _GRID_BITS[grid], number, False
            empty(cover.truths[number])
            for i in range(solver.clause_starts[solver.counts.clauses]):
                code = solver.literals[i]
                if value_at(probe.forms, code, point) > probe.errors[hyperplane_of(code)]:
                    insert(cover.truths[number], code)
            return True
    return False


@kernel
def link_guards(solver: ClauseSolver, cover: Cover) -> None:
    """Join as many guards as it can to wide sets. Each of the others is linked to itself or to an earlier one."""
    guards, count, clauses = cover.guards, cover.counts.guards, solver.counts.clauses
    for number in range(count):
        if not _join_wide(cover, clauses, number):
            _walk(solver, cover, number)
    has_grown = True
    while has_grown:
        has_grown = False
        for number in range(count):
            has_grown |= not guards[number].is_wide and _join_wide(cover, clauses, number)
    for number in range(count):
        for other in range(0 if guards[number].is_wide else number):
            if share_every_clause(cover.clause_sets, clauses, cover.truths[number], cover.truths[other]):
                guards[number].link = other
                break


@subroutine
def _join_wide(cover: Cover, clauses: int, number: int) -> bool:
    """Link a guard to a wide one that it sees, if there is one."""
    guards, truths = cover.guards, cover.truths
    for other in range(cover.counts.guards - 1, -1, -1):
        if guards[other].is_wide and share_every_clause(cover.clause_sets, clauses, truths[number], truths[other]):
            guards[number].link, guards[number].is_wide = other, True
            return True
    return False


@inlined
def _walk(solver: ClauseSolver, cover: Cover, origin: int) -> None:
    """Go from a guard to an extreme point of a cell that holds it, and so on. Keep the steps if they end up wide."""
    counts, guards, clauses = cover.counts, cover.guards, solver.counts.clauses
    first, last = counts.guards, origin
    for j in range(len(cover.widths)):
        cover.span[0, j] = cover.span[1, j] = cover.points[origin, j]
    # With clauses, a second round of the axes passes through other cells.
    steps = min(LONGEST_WALK, 1 + len(cover.axes) * (4 if clauses else 2), len(guards) - first)
    for step in range(steps):
        rows = _cell_around(solver, cover, last)
        start(cover.probe, CELL_LEVEL, _aim(cover, origin, step))
        if solve(cover.probe, CELL_LEVEL, 0, rows) != FEASIBLE:
            break
        if not place_guard(solver, cover, rows, _FINE_GRID if step else 0):
            break
        guards[last].link = last = counts.guards
        counts.guards += 1
        if _spans(cover, last) or _join_wide(cover, clauses, last):
            guards[origin].is_wide = True
            for number in range(first, counts.guards):
                guards[number].is_wide = True
            return
    counts.guards, guards[origin].link = first, origin


@inlined
def _cell_around(solver: ClauseSolver, cover: Cover, number: int) -> int:
    """Give the probe the literal of each clause that a guard is deepest in, and return its number of rows."""
    probe, explicit = cover.probe, cover.counts.explicit
    for clause in range(solver.counts.clauses):
        deepest = -np.inf
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            value = value_at(probe.forms, code, cover.points[number]) - probe.errors[hyperplane_of(code)]
            depth = value / (probe.norms[hyperplane_of(code)] + TINY)
            if i == solver.clause_starts[clause] or depth > deepest:
                deepest, probe.rows[explicit + clause] = depth, code
    return explicit + solver.counts.clauses


@inlined
def _aim(cover: Cover, origin: int, step: int) -> int:
    """Return a step's objective: first the corner furthest from the origin, then both ends of each axis in turn."""
    probe, spare = cover.probe, len(cover.probe.forms) - 1
    for j in range(len(cover.widths)):
        if step == 0:
            probe.forms[spare, j] = (-1.0 if cover.points[origin, j] > 0 else 1.0) * (1 + j / 64)
        else:
            probe.forms[spare, j] = 1.0 if j == cover.axes[(step - 1) // 2 % len(cover.axes)] else 0.0
    probe.norms[spare] = 1.0
    return row_code(spare, -1 if step % 2 else 1)


@inlined
def _spans(cover: Cover, number: int) -> bool:
    """Add a guard to the walk's span, and return whether that is 2R wide. Differences on the grids are exact."""
    span, is_wide = cover.span, False
    for j in range(len(cover.widths)):
        span[0, j], span[1, j] = min(span[0, j], cover.points[number, j]), max(span[1, j], cover.points[number, j])
        is_wide |= span[1, j] - span[0, j] >= cover.widths[j]
    return is_wide
