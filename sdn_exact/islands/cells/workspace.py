"""The state of the compiled search for one region's guards.

A *guard* is a point of the region. It *sees* another if each clause has a literal that holds at both, for then the
segment between them lies in the region. A set of codes is a row of 64-bit words, which has room for those of clauses.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.flat_network import FlatNetwork
from sdn_exact.obligations.guard_trees import MOST_WORDS
from sdn_solvers.compiled import inlined
from sdn_solvers.filtered_state import ClauseSolver, new_clause_solver
from sdn_solvers.matrix import Array
from sdn_solvers.records import Record
from sdn_solvers.simplex import Simplex, new_simplex

UNSETTLED = 1 << 40  # a leaf that floats could not decide, for exact arithmetic to replace
ROOT, CELL_LEVEL, INSET = range(3)  # The probe's states: the region's rows; a cell's; and those with a wider margin.
LONGEST_WALK = 129
_GUARDS_PER_LEAF = 4


class CoverCounts(Record):
    explicit: int  # how many of the solver's rows are the region's own
    budget: int  # of guards and sums, after which branches are postponed
    guards: int
    sums: int
    inexact: int  # sums and leaves that need exact arithmetic


class Guard(Record):
    bits: int  # Its coordinates are multiples of 2^-bits.
    link: int  # a guard that it sees
    is_wide: bool  # whether the guards that links join to it span 2R


class Cover(NamedTuple):
    probe: Simplex  # It shares the solver's forms, and places guards.
    counts: CoverCounts
    widths: Array  # 2R along each axis, rounded up
    axes: Array  # those along which the cube is that wide, the longest first
    guards: Array  # of Guard
    points: Array
    truths: Array  # the set of codes that certainly hold at each guard
    sum_starts: Array
    sum_terms: Array  # hyperplanes and weights, in turn
    sum_is_deferred: Array  # If so, only the signs of its weights are known.
    nogoods: Array  # the set of codes that each sum refutes
    clause_sets: Array
    assumed: Array
    needed: Array  # the open literals of the clauses that no assumption meets
    span: Array  # the least and the greatest coordinates of a walk


def new_workspace(network: FlatNetwork, widths: Array, budget: int) -> tuple[ClauseSolver, Cover]:
    size, hyperplanes, units = len(widths), len(network.hyperplanes), network.units[:-1]
    literals_of_phase = np.diff(network.rule_starts[network.phases["first_rule"]])
    literals = int(np.maximum.reduceat(literals_of_phase, units["first_phase"]).sum()) + 1
    splittable = int(units["hyperplane_stop"][~units["is_continuous"]].max(initial=0))
    # One more form is the objective of a walk.
    solver = new_clause_solver(hyperplanes + 1, size, 1, splittable + 1, literals, MOST_WORDS, 1)
    lp, words = solver.lp, splittable // 32 + 1
    sums, guards = budget + 1, _GUARDS_PER_LEAF * budget + LONGEST_WALK + 1
    probe = new_simplex(hyperplanes + literals, size, INSET + 1)
    return solver, Cover(
        probe=probe._replace(forms=lp.forms, errors=lp.errors, norms=lp.norms),
        counts=CoverCounts.new(budget=budget),
        widths=widths,
        axes=np.argsort(widths, kind="stable")[: np.count_nonzero(widths <= 2)],
        guards=Guard.zeros(guards),
        points=np.zeros((guards, size)),
        truths=np.zeros((guards, words), np.int64),
        sum_starts=np.zeros(sums + 1, np.int64),
        sum_terms=np.zeros(2 * sums * (min(hyperplanes, size) + 2), np.int64),
        sum_is_deferred=np.zeros(sums, bool),
        nogoods=np.zeros((sums, words), np.int64),
        clause_sets=np.zeros((literals, words), np.int64),
        assumed=np.zeros(words, np.int64),
        needed=np.zeros(words, np.int64),
        span=np.zeros((2, size)),
    )


@inlined
def empty(codes: Array) -> None:
    for word in range(len(codes)):
        codes[word] = 0


@inlined
def insert(codes: Array, code: int) -> None:
    """A code beyond the set's room is one of the region's own rows, which always hold."""
    if code >> 6 < len(codes):
        codes[code >> 6] |= np.int64(1) << (code & 63)


@inlined
def contains(codes: Array, code: int) -> bool:
    return codes[code >> 6] >> (code & 63) & 1 != 0


@inlined
def share_every_clause(clause_sets: Array, clauses: int, first: Array, second: Array) -> bool:
    """Return whether each clause has a literal in both sets."""
    for clause in range(clauses):
        shared = 0
        for word in range(len(first)):
            shared |= clause_sets[clause, word] & first[word] & second[word]
        if shared == 0:
            return False
    return True
