"""The compiled search that splits a region until each part is refuted, or seen whole by one guard."""

from __future__ import annotations

from sdn_exact.geometry.flat_network import FlatNetwork
from sdn_exact.geometry.lp.composition import ADDED, Composition, add_phase, compose
from sdn_exact.islands.cells.guards import new_guard, reuse_guard
from sdn_exact.islands.cells.sums import new_sum, reuse_sum
from sdn_exact.islands.cells.workspace import EVERY_BIT, LEAF, OPEN, ROOT, UNSETTLED, Cover
from sdn_exact.obligations.guard_trees import CONFLICT, POSTPONED
from sdn_solvers.compiled import inlined, kernel, subroutine
from sdn_solvers.filtered_search import backtrack, enter
from sdn_solvers.filtered_state import ClauseSolver, pop_rows, write
from sdn_solvers.matrix import Array
from sdn_solvers.simplex import FEASIBLE, INFEASIBLE, hyperplane_of, sign_of, solve, start

_MOST_INEXACT = 32


@kernel
def load_region(network: FlatNetwork, composition: Composition, solver: ClauseSolver, key: Array) -> bool:
    """Give the solver a key's forms and rules. Return False if floats cannot tell which forms are zero."""
    pop_rows(solver, 0)
    solver.counts.clauses = 0
    for stage in range(len(network.stages) - 1):
        compose(network, composition, solver.lp, 0, stage, key)
    for unit in range(len(key)):
        if add_phase(network, solver, network.units[unit].first_phase + key[unit], 0, 0, False) != ADDED:
            return False
    return True


@kernel
def cover_region(solver: ClauseSolver, cover: Cover) -> None:
    """Write the tree of the solver's rows and clauses to its trace."""
    counts, depth, given = cover.counts, 0, solver.counts.rows
    solver.counts.trace_words = counts.guards = counts.sums = counts.inexact = 0
    for i in range(counts.explicit):
        cover.probe.rows[i] = solver.lp.rows[i]
    start(solver.lp, 0, -1)
    start(cover.probe, ROOT, -1)
    solve(cover.probe, ROOT, 0, counts.explicit)
    while True:
        code, used = _visit(solver, cover, depth)
        if code == LEAF:
            depth = backtrack(solver, depth, used)
            if depth < 0:
                break
            pop_rows(solver, given + depth)
            code = solver.splits[depth].code ^ 1
        else:
            split = solver.splits[depth]
            split.code, split.start, split.second_start = code, solver.counts.trace_words, -1
            write(solver, -1 - code)
        enter(solver, 0, depth, code)
        depth += 1
    pop_rows(solver, given)


@subroutine
def _visit(solver: ClauseSolver, cover: Cover, depth: int) -> tuple[int, int]:
    """Close the current part or choose its split, trying what needs no LP first."""
    counts, is_long = cover.counts, 4 * solver.counts.trace_words > 3 * len(solver.trace)
    code, used = (OPEN, 0) if is_long else _read_clauses(solver, cover)
    if code == OPEN and not is_long:
        code, used = reuse_sum(solver, cover)
    if code == OPEN:
        code, used = reuse_guard(solver, cover)
    if code != OPEN:
        return code, used
    if is_long or counts.guards + counts.sums >= counts.budget or counts.inexact >= _MOST_INEXACT:
        write(solver, POSTPONED)
        return LEAF, EVERY_BIT
    status = solve(solver.lp, depth, 0, solver.counts.rows)
    if status == FEASIBLE:
        code, used = new_guard(solver, cover)
    elif status == INFEASIBLE:
        code, used = new_sum(solver, cover, depth)
    if code != OPEN:
        return code, used
    counts.inexact += 1
    write(solver, UNSETTLED)
    return LEAF, EVERY_BIT


@inlined
def _read_clauses(solver: ClauseSolver, cover: Cover) -> tuple[int, int]:
    """Fill in `met_by`. Close the part if a clause is broken, and split on the last open literal of one."""
    forced = OPEN
    for clause in range(solver.counts.clauses):
        met_by, earliest, still_open, last_open, used = -1, EVERY_BIT, 0, OPEN, 0
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            side, bit = solver.signs[hyperplane_of(code)] * sign_of(code), solver.bits[hyperplane_of(code)]
            if side == 0:
                still_open, last_open = still_open + 1, code
            elif side < 0:
                used |= bit
            elif bit < earliest:
                met_by, earliest = code, bit
        cover.met_by[clause] = met_by
        if met_by < 0 and still_open == 0:
            write(solver, CONFLICT)
            return LEAF, used
        if met_by < 0 and still_open == 1:
            forced = last_open
    return forced, 0
