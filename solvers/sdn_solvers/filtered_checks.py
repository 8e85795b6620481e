"""The checks, with rigorous error bounds, that let the simplex method's points and multipliers stand for exact ones."""

from __future__ import annotations

import numpy as np

from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.filtered_state import FIRST_DEFERRED, ClauseSolver, write
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import BOUND_GROWTH
from sdn_solvers.simplex import Simplex, hyperplane_of, sign_of, value_at
from sdn_solvers.vectors import add_multiple

POINT_SCALE = 2.0**44  # Witnesses are multiples of its inverse.
SHORT_WEIGHTS, _LONG_WEIGHTS = 2.0**16, 2.0**52
_NEGLIGIBLE_MULTIPLIER = 1e-8  # It only chooses the rows for which exact arithmetic will seek a certificate.


@subroutine
def is_witness(solver: ClauseSolver, point: Array) -> bool:
    """Round the point into `witness`, and return whether it is certain to meet the rows and clauses."""
    lp, witness, plane = solver.lp, solver.witness, solver.lp.current.plane
    if not abs(point[0]) < 1:
        return False
    for j in range(len(witness)):
        witness[j] = np.rint(point[j] * POINT_SCALE) / POINT_SCALE
    drift = 0.0  # how far the exact point on the plane can be from the witness
    if plane >= 0:
        least_slope = abs(lp.forms[plane, lp.current.steepest_axis]) - lp.errors[plane]
        if not least_slope > 0:
            return False
        drift = BOUND_GROWTH * (abs(value_at(lp.forms, 2 * plane, witness)) + lp.errors[plane]) / least_slope
    for j in range(len(witness)):
        if not abs(witness[j]) + drift < 1:
            return False
    for i in range(solver.counts.rows - 1, -1, -1):
        if not _clears(lp, lp.rows[i], witness, drift):
            return False
    for clause in range(solver.counts.clauses - 1, -1, -1):
        i, end = solver.clause_starts[clause], solver.clause_starts[clause + 1]
        while i < end and not _clears(lp, solver.literals[i], witness, drift):
            i += 1
        if i == end:
            return False
    return True


@inlined
def _clears(lp: Simplex, code: int, point: Array, drift: float) -> bool:
    return value_at(lp.forms, code, point) > lp.errors[hyperplane_of(code)] + drift * lp.norms[hyperplane_of(code)]


@subroutine
def write_farkas(solver: ClauseSolver, lp: Simplex, level: int, scale: float) -> int:
    """Round the multipliers of an infeasible state to integers and check them. Return the bits that they use, or -1.

    `lp` has the solver's forms, and rows that it assumes. The largest weight is `scale`, or more if that is too coarse.
    """
    sums, begin = solver.sums, solver.counts.trace_words
    size = len(lp.rates)
    largest = 1.0 if lp.current.entering >= 0 else 0.0
    for j in range(size):
        if lp.nonbasic[level, j] >= 0:
            largest = max(largest, abs(lp.rates[j]))
    while scale <= _LONG_WEIGHTS:
        solver.counts.trace_words, used, error, terms = begin, 0, 0.0, 0
        write(solver, 0)
        for j in range(size + 1):
            sums[j] = 0.0
        for column in range(size + 1):
            code = lp.nonbasic[level, column] if column < size else lp.current.entering
            if code < 0:
                continue
            weight = np.rint((-lp.rates[column] if column < size else 1.0) / largest * scale) * sign_of(code)
            hyperplane = hyperplane_of(code)
            if not (weight * solver.signs[hyperplane] > 0 or (hyperplane == lp.current.plane and abs(weight) > 0)):
                continue
            add_multiple(sums, lp.forms[hyperplane], weight)
            # Each error is at least the rounding of one long sum over its form; this check makes two.
            error += 3 * abs(weight) * lp.errors[hyperplane]
            if hyperplane != lp.current.plane:
                used |= solver.bits[hyperplane]
            terms += 1
            write(solver, hyperplane)
            write(solver, int(weight))
        maximum = sums[size]
        for j in range(size):
            maximum += abs(sums[j])
        if -np.inf < maximum < -error:
            solver.trace[begin] = terms
            return used
        scale *= 4 if scale < SHORT_WEIGHTS else _LONG_WEIGHTS / SHORT_WEIGHTS
    solver.counts.trace_words = begin
    return _defer(solver, lp, level)


@inlined
def _defer(solver: ClauseSolver, lp: Simplex, level: int) -> int:
    """Defer the certificate of an infeasible state, noting the rows that matter. Return the bits they use, or -1."""
    counts, size = solver.counts, len(lp.rates)
    if counts.deferred >= counts.most_deferred:
        counts.overflowed = True
        return -1
    entering, row_count, used = lp.current.entering, 0, 0
    noise = _NEGLIGIBLE_MULTIPLIER * (lp.norms[hyperplane_of(entering)] if entering >= 0 else 1.0)
    for column in range(size + 1):
        code = lp.nonbasic[level, column] if column < size else entering
        if code < 0 or hyperplane_of(code) == lp.current.plane:
            continue
        if column == size or -lp.rates[column] * lp.norms[hyperplane_of(code)] > noise:
            solver.deferred_rows[counts.deferred, row_count] = code
            row_count += 1
            used |= solver.bits[hyperplane_of(code)]
    solver.deferred[counts.deferred].row_count = row_count
    write(solver, FIRST_DEFERRED + counts.deferred)
    counts.deferred += 1
    return used
