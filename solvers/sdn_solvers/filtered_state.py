"""The state of the compiled clause search: its rows and clauses, its open case splits, and its trace.

A refutation is written to the trace as integers:

    0                                    a clause is false under the signs assumed
    n > 0, then n × (hyperplane, weight) the weighted sum of the forms is negative on the cube
    -1 - code, then two refutations      a case split: first with that row, then with its opposite
    FIRST_DEFERRED + i                   the rows of deferred certificate i seem to cancel exactly

Where sets touch without overlapping, the best sum has a maximum of exactly zero, which floats cannot confirm. The
search goes on as if they had, and *defers* the certificate: EMPTY stands only once the caller has found each exactly.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_solvers.compiled import inlined
from sdn_solvers.matrix import Array
from sdn_solvers.records import Record
from sdn_solvers.simplex import Simplex, hyperplane_of, new_simplex, sign_of

FIRST_DEFERRED = 1 << 60


class SolverCounts(Record):
    rows: int
    clauses: int
    trace_words: int
    solves: int
    deferred: int
    most_deferred: int  # how many certificates the caller allows to be deferred
    overflowed: bool  # whether a buffer was too small


class OpenSplit(Record):
    code: int  # the row that its first half assumes
    start: int  # where it starts in the trace
    second_start: int  # where its second half does, or -1 during the first
    first_used: int  # the bits of the assumptions that the first half's refutation used


class DeferredCertificate(Record):
    tag: int  # for the caller, to say which problem it belongs to
    row_count: int


class ClauseSolver(NamedTuple):
    lp: Simplex
    counts: SolverCounts
    signs: Array  # the sign assumed for each hyperplane, or 0
    bits: Array  # for each of those, the bit of the split that assumed it; 0 for explicit rows
    clause_starts: Array
    literals: Array  # the row codes of all the clauses
    trace: Array
    deferred: Array  # of DeferredCertificate
    deferred_rows: Array  # the row codes of each
    witness: Array
    sums: Array  # scratch, for a weighted sum of forms
    splits: Array  # an OpenSplit for each depth


def new_clause_solver(
    hyperplanes: int, variables: int, levels: int, depth: int, literals: int, trace_words: int, deferred: int = 0
) -> ClauseSolver:
    """`levels` is how many simplex states the caller keeps, and `depth` how many splits can be open at once."""
    return ClauseSolver(
        lp=new_simplex(hyperplanes, variables, levels + depth),
        counts=SolverCounts.new(),
        signs=np.zeros(hyperplanes, np.int64),
        bits=np.zeros(hyperplanes, np.int64),
        clause_starts=np.zeros(literals + 2, np.int64),
        literals=np.zeros(literals + 1, np.int64),
        trace=np.empty(trace_words, np.int64),
        deferred=DeferredCertificate.zeros(deferred),
        deferred_rows=np.zeros((deferred, min(hyperplanes, variables) + 1), np.int64),
        witness=np.zeros(variables),
        sums=np.zeros(variables + 1),
        splits=OpenSplit.zeros(depth),
    )


@inlined
def push_row(solver: ClauseSolver, code: int, bit: int) -> None:
    solver.lp.rows[solver.counts.rows] = code
    solver.counts.rows += 1
    solver.signs[hyperplane_of(code)], solver.bits[hyperplane_of(code)] = sign_of(code), bit


@inlined
def pop_rows(solver: ClauseSolver, count: int) -> None:
    for i in range(count, solver.counts.rows):
        solver.signs[hyperplane_of(solver.lp.rows[i])] = 0
    solver.counts.rows = count


@inlined
def write(solver: ClauseSolver, word: int) -> None:
    """A full trace keeps its last word, and `has_room` turns the answer into INCONCLUSIVE."""
    solver.trace[solver.counts.trace_words] = word
    solver.counts.trace_words = min(solver.counts.trace_words + 1, len(solver.trace) - 1)


@inlined
def has_room(solver: ClauseSolver) -> bool:
    return solver.counts.trace_words < len(solver.trace) - 1
