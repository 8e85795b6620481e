"""The compiled search that splits a region until one guard sees all of each part.

A guard sees all of a part if, in each clause, it meets an assumed literal or else every literal that is still open. So
a part stands for many convex cells, and is split only where no point can meet that many literals at once.
"""

from __future__ import annotations

from sdn_exact.geometry.flat_network import FlatNetwork
from sdn_exact.geometry.lp.composition import ADDED, Composition, add_phase, compose
from sdn_exact.islands.cells.guards import place_guard
from sdn_exact.islands.cells.workspace import (
    CELL_LEVEL,
    ROOT,
    UNSETTLED,
    Cover,
    contains,
    empty,
    insert,
)
from sdn_exact.obligations.guard_trees import CONFLICT, FIRST_GUARD, FIRST_SUM, POSTPONED
from sdn_solvers.compiled import inlined, kernel
from sdn_solvers.filtered_checks import write_farkas
from sdn_solvers.filtered_search import backtrack, enter
from sdn_solvers.filtered_state import ClauseSolver, pop_rows, write
from sdn_solvers.matrix import Array
from sdn_solvers.simplex import (
    FEASIBLE,
    INFEASIBLE,
    copy_state,
    hyperplane_of,
    row_code,
    sign_of,
    solve,
    start,
)

# A node gives a code to split on and 0; or LEAF and the bits of the assumptions that its leaf uses; or OPEN and 0.
_LEAF, _OPEN = -1, -2
_EVERY_BIT = (1 << 63) - 1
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
    _begin(solver, cover)
    depth, given = 0, solver.counts.rows
    while True:
        code, used = _visit(solver, cover, depth)
        if code == _LEAF:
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


@inlined
def _begin(solver: ClauseSolver, cover: Cover) -> None:
    counts, probe = cover.counts, cover.probe
    solver.counts.trace_words = counts.guards = counts.sums = counts.inexact = 0
    for clause in range(solver.counts.clauses):
        empty(cover.clause_sets[clause])
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            insert(cover.clause_sets[clause], solver.literals[i])
    for i in range(counts.explicit):
        probe.rows[i] = solver.lp.rows[i]
    start(solver.lp, 0, -1)
    start(probe, ROOT, -1)
    solve(probe, ROOT, 0, counts.explicit)


@inlined
def _visit(solver: ClauseSolver, cover: Cover, depth: int) -> tuple[int, int]:
    """Close the current part or choose its split, trying what needs no LP first."""
    counts = cover.counts
    if 2 * solver.counts.trace_words > len(solver.trace):
        write(solver, POSTPONED)
        return _LEAF, _EVERY_BIT
    code, used = _read_clauses(solver, cover)
    if code == _OPEN:
        code, used = _reuse_sum(solver, cover)
    if code == _OPEN:
        code, used = _reuse_guard(solver, cover)
    if code != _OPEN:
        return code, used
    if counts.guards + counts.sums >= counts.budget or counts.inexact >= _MOST_INEXACT:
        write(solver, POSTPONED)
        return _LEAF, _EVERY_BIT
    status = solve(solver.lp, depth, 0, solver.counts.rows)
    if status == FEASIBLE:
        code, used = _new_guard(solver, cover)
    elif status == INFEASIBLE:
        code, used = _new_sum(solver, cover, depth)
    if code != _OPEN:
        return code, used
    counts.inexact += 1
    write(solver, UNSETTLED)
    return _LEAF, _EVERY_BIT


@inlined
def _read_clauses(solver: ClauseSolver, cover: Cover) -> tuple[int, int]:
    """Fill in `assumed` and `needed`. Close the part if a clause is broken, and split on a clause's last literal."""
    empty(cover.assumed)
    empty(cover.needed)
    for i in range(solver.counts.rows):
        insert(cover.assumed, solver.lp.rows[i])
    forced = _OPEN
    for clause in range(solver.counts.clauses):
        if _earliest_assumed(solver, clause) >= 0:
            continue
        still_open, used, last = 0, 0, _OPEN
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            if solver.signs[hyperplane_of(code)] == 0:
                still_open, last = still_open + 1, code
                insert(cover.needed, code)
            else:
                used |= solver.bits[hyperplane_of(code)]
        if still_open == 0:
            write(solver, CONFLICT)
            return _LEAF, used
        if still_open == 1:
            forced = last
    return forced, 0


@inlined
def _earliest_assumed(solver: ClauseSolver, clause: int) -> int:
    """Return the code of the clause that was assumed first, or -1."""
    earliest = -1
    for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
        code = solver.literals[i]
        is_assumed = solver.signs[hyperplane_of(code)] == sign_of(code)
        if is_assumed and (earliest < 0 or solver.bits[hyperplane_of(code)] < solver.bits[hyperplane_of(earliest)]):
            earliest = code
    return earliest


@inlined
def _reuse_sum(solver: ClauseSolver, cover: Cover) -> tuple[int, int]:
    """Close the part with an earlier sum, or split where one closes a half."""
    forced, nogoods, assumed, terms = _OPEN, cover.nogoods, cover.assumed, cover.sum_terms
    for number in range(cover.counts.sums):
        lacking = 0
        for word in range(len(assumed)):
            missing = nogoods[number, word] & ~assumed[word]
            lacking += (missing != 0) + (missing & (missing - 1) != 0)
        if lacking == 0:
            return _cite_sum(solver, cover, number)
        if lacking == 1 and forced == _OPEN:
            for i in range(cover.sum_starts[number], cover.sum_starts[number + 1], 2):
                if solver.signs[terms[i]] == 0:
                    forced = row_code(terms[i], -terms[i + 1])
    return forced, 0


@inlined
def _cite_sum(solver: ClauseSolver, cover: Cover, number: int) -> tuple[int, int]:
    used = 0
    for i in range(cover.sum_starts[number], cover.sum_starts[number + 1], 2):
        used |= solver.bits[cover.sum_terms[i]]
    write(solver, FIRST_SUM + 2 * number)
    return _LEAF, used


@inlined
def _new_sum(solver: ClauseSolver, cover: Cover, level: int) -> tuple[int, int]:
    """Move the refutation of an infeasible state from the trace to the list of sums."""
    begin, number, terms = solver.counts.trace_words, cover.counts.sums, cover.sum_terms
    solver.counts.deferred, solver.counts.most_deferred = 0, 1
    write_farkas(solver, level)
    solver.counts.trace_words = begin
    is_deferred = cover.sum_is_deferred[number] = solver.counts.deferred > 0
    end = cover.sum_starts[number]
    empty(cover.nogoods[number])
    for i in range(solver.deferred[0].row_count if is_deferred else solver.trace[begin]):
        if is_deferred:
            terms[end], terms[end + 1] = hyperplane_of(solver.deferred_rows[0, i]), sign_of(solver.deferred_rows[0, i])
        else:
            terms[end], terms[end + 1] = solver.trace[begin + 1 + 2 * i], solver.trace[begin + 2 + 2 * i]
        insert(cover.nogoods[number], row_code(terms[end], terms[end + 1]))
        end += 2
    if end == cover.sum_starts[number]:
        return _OPEN, 0
    cover.sum_starts[number + 1] = end
    cover.counts.sums += 1
    cover.counts.inexact += is_deferred
    return _cite_sum(solver, cover, number)


@inlined
def _reuse_guard(solver: ClauseSolver, cover: Cover) -> tuple[int, int]:
    truths, needed = cover.truths, cover.needed
    for number in range(cover.counts.guards - 1, -1, -1):
        missing = 0
        for word in range(len(needed)):
            missing |= needed[word] & ~truths[number, word]
        if missing == 0 and _sees_all(solver, cover, number):
            return _cite_guard(solver, cover, number)
    return _OPEN, 0


@inlined
def _sees_all(solver: ClauseSolver, cover: Cover, number: int) -> bool:
    """Return whether a guard that meets the `needed` literals meets an assumed one of each clause that has any."""
    for clause in range(solver.counts.clauses):
        assumed = met = 0
        for word in range(len(cover.assumed)):
            codes = cover.clause_sets[clause, word] & cover.assumed[word]
            assumed, met = assumed | codes, met | (codes & cover.truths[number, word])
        if assumed != 0 and met == 0:
            return False
    return True


@inlined
def _cite_guard(solver: ClauseSolver, cover: Cover, number: int) -> tuple[int, int]:
    """Each clause uses an assumed literal that the guard meets, or the failure of all those that it does not."""
    used = 0
    for clause in range(solver.counts.clauses):
        by_one, by_rest = _EVERY_BIT, 0
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            side, bit = solver.signs[hyperplane_of(code)] * sign_of(code), solver.bits[hyperplane_of(code)]
            if not contains(cover.truths[number], code):
                by_rest |= bit if side < 0 else _EVERY_BIT
            elif side > 0:
                by_one = min(by_one, bit)
        used |= min(by_one, by_rest)
    write(solver, FIRST_GUARD + 2 * number)
    return _LEAF, used


@inlined
def _new_guard(solver: ClauseSolver, cover: Cover) -> tuple[int, int]:
    """Place a guard that sees the whole part, or split on a literal that stands in the way."""
    probe, rows = cover.probe, cover.counts.explicit
    for clause in range(solver.counts.clauses):
        probe.rows[rows] = _earliest_assumed(solver, clause)
        if probe.rows[rows] >= 0:
            rows += 1
            continue
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            if solver.signs[hyperplane_of(code)] != 0:
                continue
            if contains(cover.needed, code ^ 1):
                return code, 0
            probe.rows[rows] = code
            rows += 1
    copy_state(probe, ROOT, CELL_LEVEL)
    if solve(probe, CELL_LEVEL, 0, rows) != FEASIBLE:
        return _obstacle(solver, cover, rows), 0
    if not place_guard(solver, cover, rows, 0):
        return _OPEN, 0
    cover.counts.guards += 1
    return _cite_guard(solver, cover, cover.counts.guards - 1)


@inlined
def _obstacle(solver: ClauseSolver, cover: Cover, rows: int) -> int:
    """Return the open literal with most weight in the probe's refutation, or else any open one."""
    probe, chosen, heaviest = cover.probe, _OPEN, 0.0
    for i in range(cover.counts.explicit, rows):
        if solver.signs[hyperplane_of(probe.rows[i])] == 0:
            chosen = probe.rows[i]
    for column in range(len(probe.rates) + 1):
        is_entering = column == len(probe.rates)
        code = probe.current.entering if is_entering else probe.nonbasic[CELL_LEVEL, column]
        if code >= 0 and solver.signs[hyperplane_of(code)] == 0:
            weight = (1.0 if is_entering else -probe.rates[column]) * probe.norms[hyperplane_of(code)]
            if weight > heaviest:
                chosen, heaviest = code, weight
    return chosen
