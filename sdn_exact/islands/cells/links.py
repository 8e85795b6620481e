"""The kernel that links each guard of a region to guards that span 2R, adding more where it must."""

from __future__ import annotations

import numpy as np

from sdn_exact.islands.cells.guards import COARSE_GRID, FINE_GRID, place_guard
from sdn_exact.islands.cells.workspace import LONGEST_WALK, TRIAL, Cover, bit_of, blocks_for, first_in, has
from sdn_solvers.compiled import inlined, kernel, subroutine
from sdn_solvers.filtered_state import ClauseSolver
from sdn_solvers.rounding import TINY
from sdn_solvers.simplex import FEASIBLE, hyperplane_of, row_code, solve, start, value_at


@kernel
def link_guards(solver: ClauseSolver, cover: Cover, most_steps: int) -> None:
    """Join as many guards as it can to wide sets. Each of the others is linked to itself or to an earlier one."""
    guards, count = cover.guards, cover.counts.guards
    for block in range(len(cover.wide)):
        cover.wide[block] = 0
    for number in range(count):
        if not _join_wide(solver, cover, number):
            most_steps -= _walk(solver, cover, number, LONGEST_WALK if most_steps > 0 else 1)
    has_grown = True
    while has_grown:
        has_grown = False
        for number in range(count):
            has_grown |= not guards[number].is_wide and _join_wide(solver, cover, number)
    for number in range(count):
        for block in range(0 if guards[number].is_wide else blocks_for(number + 1)):
            seen = _seen_from(solver, cover, number, block, -1)
            if seen != 0:
                guards[number].link = first_in(block, seen)  # At the latest, it sees itself.
                break


@inlined
def _seen_from(solver: ClauseSolver, cover: Cover, number: int, block: int, among: int) -> int:
    """Return those of some guards of a block that one guard sees."""
    for clause in range(solver.counts.clauses):
        if among == 0:
            break
        sharing = 0
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            sharing |= cover.truths[block, code] if has(cover.truths, number, code) else 0
        among &= sharing
    return among


@subroutine
def _join_wide(solver: ClauseSolver, cover: Cover, number: int) -> bool:
    """Link a guard to a wide one that it sees, if there is one."""
    for block in range(blocks_for(cover.counts.guards)):
        seen = _seen_from(solver, cover, number, block, cover.wide[block])
        if seen != 0:
            cover.guards[number].link = first_in(block, seen)
            _mark_wide(cover, number)
            return True
    return False


@inlined
def _mark_wide(cover: Cover, number: int) -> None:
    cover.guards[number].is_wide = True
    cover.wide[number >> 6] |= bit_of(number)


@subroutine
def _walk(solver: ClauseSolver, cover: Cover, origin: int, longest: int) -> int:
    """Go from a guard to an extreme point of a cell that holds it, and so on. Keep the steps if they end up wide.

    Return how many were taken in vain.
    """
    counts, guards = cover.counts, cover.guards
    first, last = counts.guards, origin
    for j in range(len(cover.widths)):
        cover.span[0, j] = cover.span[1, j] = cover.points[origin, j]
    # With clauses, a second round of the axes passes through other cells.
    steps = min(longest, 1 + len(cover.axes) * (4 if solver.counts.clauses else 2), len(guards) - first)
    for step in range(steps):
        rows = _cell_around(solver, cover, last)
        start(cover.probe, TRIAL, _aim(cover, origin, step))
        if solve(cover.probe, TRIAL, 0, rows) != FEASIBLE:
            break
        # A coarse grid can cost a narrow cell much of its width.
        if not place_guard(solver, cover, rows, FINE_GRID if step else COARSE_GRID):
            break
        guards[last].link = counts.guards
        last = counts.guards
        counts.guards += 1
        if _spans(cover, last) or _join_wide(solver, cover, last):
            _mark_wide(cover, origin)
            for number in range(first, counts.guards):
                _mark_wide(cover, number)
            return 0
    counts.guards, guards[origin].link = first, origin
    return steps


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
