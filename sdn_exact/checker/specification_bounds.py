"""The two kinds of linear reasoning in a specification's proof, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from sdn_exact.specs.meaning.branch import Branch
from sdn_exact.specs.meaning.circuit import Circuit
from sdn_exact.specs.meaning.form import ONE, Form, combined
from sdn_solvers.matrix import Array, Matrix

Bound = tuple[int, int, float]
"""A node, 1 for an upper or -1 for a lower bound on its test, and the bound."""


def refutes(branch: Branch, weights: Mapping[int, Fraction]) -> bool:
    """Decide whether Σ weight · (form - test), which is 0 at every point, is below 0 throughout the branch.

    The sum separates by node, and each node's part is greatest at a corner. A part that is greatest only where the
    test is 0, and the branch excludes 0, stays below that greatest value.
    """
    nodes, scaled = branch.circuit.nodes, Matrix.of([*weights.values()])
    [pull] = combined([scaled.numerators.tolist()], scaled.denominator, [nodes[index].form for index in weights])
    total, is_approached = pull[ONE], False
    for index in {*weights, *pull.variables}:
        on_value, on_test = pull[index], weights.get(index, 0)
        parts = [(on_value * value - on_test * test, test) for test, value in branch.corners(index)]
        greatest = max(parts)[0]
        total += greatest
        if branch.truth(nodes[index].positive) > 0 or branch.truth(nodes[index].negative) > 0:
            is_approached |= all(test == 0 for part, test in parts if part == greatest)
    return total < 0 or (total == 0 and is_approached)


class Bounder:
    """Bounds tests by intervals, and by back-substitution."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._blocks = [(block, *_dense([circuit.nodes[index].form for index in block])) for block in circuit.blocks()]

    def unproved(self, branch: Branch, bounds: Sequence[Bound]) -> Iterator[Bound]:
        """Yield the bounds that follow from the branch by neither method."""
        if bounds:
            forms = [self.circuit.nodes[index].form * side for index, side, _ in bounds]
            for bound, form, greatest in zip(bounds, forms, self._substitute(branch, forms)):
                if greatest > bound[1] * bound[2] and _interval(branch, form) > bound[1] * bound[2]:
                    yield bound

    def _substitute(self, branch: Branch, forms: Sequence[Form]) -> list[Fraction]:
        """Return an upper bound on each form: from the last block to the first, put a line in place of each value."""
        columns, pull = _dense(forms)
        for block, read, matrix in reversed(self._blocks):
            inside = np.flatnonzero((columns >= block.start) & (columns < block.stop))
            lines = {n: _lines(branch, columns[n]) for n in inside.tolist()}
            live = [n for n in lines if any(lines[n])]
            outside = np.flatnonzero(columns < block.start)
            coefficients, pull, nodes, columns = pull[:, live], pull[:, outside], columns[live], columns[outside]
            if live:
                slopes, offsets = (_chosen(coefficients, Matrix.of([lines[n][i::2] for n in live])) for i in (0, 1))
                kept = [n for n, index in enumerate(read.tolist()) if not _is_zero(branch, index)]
                columns, pull = _sum(columns, pull, read[kept], slopes @ matrix[np.ix_(nodes - block.start, kept)])
                columns, pull = _sum(columns, pull, np.array([ONE]), _row_sums(offsets))
        ends = Matrix.of([(1, 1) if index == ONE else (branch.upper[index], branch.lower[index]) for index in columns])
        return _row_sums(_chosen(pull, ends)).fractions()[:, 0].tolist()


def _is_zero(branch: Branch, index: int) -> bool:
    return index != ONE and branch.linear_slope(index) == 0


def _lines(branch: Branch, index: int) -> tuple[Fraction, ...]:
    """Return the slope and offset of a line above the node's value, then of one below.

    The slopes are rounded to floats, which keeps the numbers short; the offsets are exact for those slopes.
    """
    slope = branch.linear_slope(index)
    if slope is not None:
        return slope, Fraction(), slope, Fraction()
    above, below = (Fraction(float(branch.lines(index, side)[0][0])) for side in (1, -1))
    corners = branch.corners(index)
    return above, max(v - above * z for z, v in corners), below, min(v - below * z for z, v in corners)


def _interval(branch: Branch, form: Form) -> Fraction:
    return form[ONE] + sum(max(form[index] * v for _, v in branch.corners(index)) for index in form.variables)


def _chosen(coefficients: Matrix, factors: Matrix) -> Matrix:
    """Multiply each entry by its column's first factor if it is positive, and by the second if not."""
    numerators = np.where(coefficients.numerators > 0, factors.numerators[:, 0], factors.numerators[:, 1])
    return coefficients * Matrix(numerators, factors.denominator)


def _row_sums(matrix: Matrix) -> Matrix:
    return Matrix(matrix.numerators.sum(axis=1, keepdims=True), matrix.denominator)


def _dense(forms: Sequence[Form]) -> tuple[Array, Matrix]:
    """Return the variables that the forms read, ONE first, and the forms' coefficients on them."""
    columns = sorted({ONE}.union(*(form.terms for form in forms)))
    rows = (Matrix(np.array([[form.terms.get(v, 0) for v in columns]], object), form.denominator) for form in forms)
    return np.array(columns), Matrix.join(rows)


def _sum(columns: Array, matrix: Matrix, other_columns: Array, other: Matrix) -> tuple[Array, Matrix]:
    """Add two matrices whose columns stand for different lists of variables."""
    union, both = np.union1d(columns, other_columns), Matrix.join([matrix, other], axis=1)
    total = np.zeros((len(matrix), len(union)), dtype=object)
    total[:, union.searchsorted(other_columns)] = both.numerators[:, len(columns) :]
    total[:, union.searchsorted(columns)] += both.numerators[:, : len(columns)]
    return union, Matrix(total, both.denominator)
