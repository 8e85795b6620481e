"""The state of the compiled search for one region's guards.

A *guard* is a point of the region. It *sees* another if each clause has a literal that holds at both, for then the
segment between them lies in the region. Guards and sums are searched 64 at a time: number n is bit n % 64 of *block*
n // 64, and a table has a word for each block and code.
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

# Each way to close a part gives a code to split on and 0; or LEAF and the bits of the assumptions that the leaf which
# it wrote uses; or OPEN and 0, if it does not apply.
LEAF, OPEN = -1, -2
EVERY_BIT = (1 << 63) - 1
UNSETTLED = 1 << 40  # a leaf that floats could not decide, for exact arithmetic to replace
ROOT, TRIAL, INSET = range(3)  # The probe's states: for the region's rows; for more rows; and with a wider margin.
LONGEST_WALK = 129
_GUARDS_PER_LEAF = 3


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
    probe: Simplex  # It shares the solver's forms, and solves rows other than the assumed ones.
    counts: CoverCounts
    met_by: Array  # for each clause, the code in it that was assumed first, or -1
    guards: Array  # of Guard
    points: Array
    truths: Array  # the table of guards at which a code certainly holds
    wide: Array  # a word for each block of guards
    widths: Array  # 2R along each axis, rounded up
    axes: Array  # those along which the cube is that wide, the longest first
    span: Array  # the least and the greatest coordinates of a walk
    sum_starts: Array
    sum_codes: Array
    sum_weights: Array  # their magnitudes; 0 where a sum is deferred to exact arithmetic
    uses: Array  # the table of sums that use a code


def new_workspace(network: FlatNetwork, widths: Array, budget: int) -> tuple[ClauseSolver, Cover]:
    size, hyperplanes, units = len(widths), len(network.hyperplanes), network.units[:-1]
    literals_of_phase = np.diff(network.rule_starts[network.phases["first_rule"]])
    literals = int(np.maximum.reduceat(literals_of_phase, units["first_phase"]).sum()) + 1
    # Only a discontinuous unit has clauses. The tables have room for their codes alone.
    splittable = int(units["hyperplane_stop"][~units["is_continuous"]].max(initial=0))
    # One more form is the objective of a walk.
    solver = new_clause_solver(hyperplanes + 1, size, 1, splittable + 1, literals, MOST_WORDS, 1)
    lp, probe = solver.lp, new_simplex(hyperplanes + literals, size, INSET + 1)
    guards, terms = _GUARDS_PER_LEAF * budget + LONGEST_WALK, budget * (min(hyperplanes, size) + 1)
    return solver, Cover(
        probe=probe._replace(forms=lp.forms, errors=lp.errors, norms=lp.norms),
        counts=CoverCounts.new(budget=budget),
        met_by=np.zeros(literals, np.int64),
        guards=Guard.zeros(guards),
        points=np.zeros((guards, size)),
        truths=np.zeros((guards // 64 + 1, 2 * splittable), np.int64),
        wide=np.zeros(guards // 64 + 1, np.int64),
        widths=widths,
        axes=np.argsort(widths, kind="stable")[: np.count_nonzero(widths <= 2)],
        span=np.zeros((2, size)),
        sum_starts=np.zeros(budget + 1, np.int64),
        sum_codes=np.zeros(terms, np.int64),
        sum_weights=np.zeros(terms, np.int64),
        uses=np.zeros((budget // 64 + 1, 2 * splittable), np.int64),
    )


@inlined
def bit_of(number: int) -> int:
    return 1 << (number & 63)


@inlined
def has(table: Array, number: int, code: int) -> bool:
    return table[number >> 6, code] & bit_of(number) != 0


@inlined
def blocks_for(count: int) -> int:
    return (count + 63) >> 6


@inlined
def numbers_below(count: int, block: int) -> int:
    """Return the block's word for all the numbers below `count`."""
    return -1 if block < count >> 6 else bit_of(count) - 1


@inlined
def first_in(block: int, word: int) -> int:
    """Return the least number in a word that is not zero."""
    number = 64 * block
    for step in (32, 16, 8, 4, 2, 1):
        if word & ((1 << step) - 1) == 0:
            word >>= step
            number += step
    return number
