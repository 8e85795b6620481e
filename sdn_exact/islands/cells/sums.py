"""Kernels that refute parts of a region by weighted sums of its rules, and use each sum again wherever they can."""

from __future__ import annotations

from sdn_exact.islands.cells.workspace import (
    LEAF,
    OPEN,
    ROOT,
    TRIAL,
    Cover,
    bit_of,
    blocks_for,
    first_in,
    numbers_below,
)
from sdn_exact.obligations.guard_trees import FIRST_SUM
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.filtered_checks import write_farkas
from sdn_solvers.filtered_state import ClauseSolver, write
from sdn_solvers.simplex import INFEASIBLE, Simplex, copy_state, hyperplane_of, row_code, solve

_COARSEST_WEIGHTS = 4.0  # Small weights make a short proof, and round the least of the terms away.


@inlined
def reuse_sum(solver: ClauseSolver, cover: Cover) -> tuple[int, int]:
    """Close the part with an earlier sum, or split where one closes the second half."""
    uses, signs, count, nearest = cover.uses, solver.signs, cover.counts.sums, -1
    for block in range(blocks_for(count)):
        alive, lacks_one, lacks_two = numbers_below(count, block), 0, 0
        for hyperplane in range(uses.shape[1] // 2):
            above, below = uses[block, 2 * hyperplane], uses[block, 2 * hyperplane + 1]
            alive &= ~((below if signs[hyperplane] > 0 else 0) | (above if signs[hyperplane] < 0 else 0))
            lacking = above | below if signs[hyperplane] == 0 else 0
            lacks_two |= lacks_one & lacking
            lacks_one |= lacking
        if alive & ~lacks_one:
            return _cite(solver, cover, first_in(block, alive & ~lacks_one))
        if nearest < 0 and alive & ~lacks_two:
            nearest = first_in(block, alive & ~lacks_two)
    if nearest >= 0:
        for i in range(cover.sum_starts[nearest], cover.sum_starts[nearest + 1]):
            if signs[hyperplane_of(cover.sum_codes[i])] == 0:
                return cover.sum_codes[i] ^ 1, 0
    return OPEN, 0


@subroutine
def new_sum(solver: ClauseSolver, cover: Cover, level: int) -> tuple[int, int]:
    """Close the part with the refutation of the solver's state, once it needs as few assumptions as it can."""
    number = cover.counts.sums
    start = cover.sum_starts[number + 1] = cover.sum_starts[number]
    used = _store(solver, cover, solver.lp, level)
    if cover.sum_starts[number + 1] == start:
        return OPEN, 0
    if cover.sum_weights[start] == 0:
        cover.counts.inexact += 1
    else:
        _shorten(solver, cover, used)
    if number % 64 == 0:
        for code in range(cover.uses.shape[1]):
            cover.uses[number >> 6, code] = 0
    for i in range(start, cover.sum_starts[number + 1]):
        if cover.sum_codes[i] < cover.uses.shape[1]:
            cover.uses[number >> 6, cover.sum_codes[i]] |= bit_of(number)
    cover.counts.sums += 1
    return _cite(solver, cover, number)


@inlined
def _shorten(solver: ClauseSolver, cover: Cover, used: int) -> None:
    """Try to do without each assumption in turn, from the second deepest up. A shorter sum closes more parts."""
    probe, explicit, lp = cover.probe, cover.counts.explicit, solver.lp
    for dropped in range(solver.counts.rows - 2, explicit - 1, -1):
        bit = solver.bits[hyperplane_of(lp.rows[dropped])]
        if not used & bit:
            continue
        rows = explicit
        for i in range(explicit, solver.counts.rows):
            other = solver.bits[hyperplane_of(lp.rows[i])]
            if i != dropped and (other == 0 or used & other):
                probe.rows[rows] = lp.rows[i]
                rows += 1
        copy_state(probe, ROOT, TRIAL)
        if solve(probe, TRIAL, explicit, rows) == INFEASIBLE:
            fewer = _store(solver, cover, probe, TRIAL)
            used = used if fewer < 0 else fewer


@inlined
def _store(solver: ClauseSolver, cover: Cover, lp: Simplex, level: int) -> int:
    """Make an infeasible state's refutation the next sum, and return the bits that it uses.

    One that must be deferred does not replace another, and then gives -1.
    """
    counts, number = solver.counts, cover.counts.sums
    begin, start = counts.trace_words, cover.sum_starts[number]
    counts.deferred, counts.most_deferred = 0, 1 if cover.sum_starts[number + 1] == start else 0
    used = write_farkas(solver, lp, level, _COARSEST_WEIGHTS)
    counts.trace_words = begin
    if used >= 0:
        size = solver.deferred[0].row_count if counts.deferred else solver.trace[begin]
        for i in range(size):
            weight = 0 if counts.deferred else solver.trace[begin + 2 + 2 * i]
            code = solver.deferred_rows[0, i] if counts.deferred else row_code(solver.trace[begin + 1 + 2 * i], weight)
            cover.sum_codes[start + i], cover.sum_weights[start + i] = code, abs(weight)
        cover.sum_starts[number + 1] = start + size
    return used


@inlined
def _cite(solver: ClauseSolver, cover: Cover, number: int) -> tuple[int, int]:
    used = 0
    for i in range(cover.sum_starts[number], cover.sum_starts[number + 1]):
        used |= solver.bits[hyperplane_of(cover.sum_codes[i])]
    write(solver, FIRST_SUM + 2 * number)
    return LEAF, used
