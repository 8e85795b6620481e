"""The two kinds of linear reasoning in a specification's proof, in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import Circuit
from sdn_exact.encoding.form import ONE, combined
from sdn_solvers.matrix import Array, Matrix, integer_product

_PRECISIONS = (112, 400)


class StatedBound(NamedTuple):
    """An upper (side 1) or lower (side -1) bound on a node's pre-activation."""

    node: int
    side: int
    value: float


def refutes(branch: Branch, weights: Mapping[int, Fraction]) -> bool:
    """Decide whether Σ weight · (form - pre-activation), which is 0 at every point, is below 0 throughout the branch.

    The sum separates by node, and each node's term is greatest at a corner. A term that is greatest only where the
    pre-activation z is 0, and the branch excludes 0, stays below that greatest value.
    """
    nodes, scaled = branch.circuit.nodes, Matrix.of([*weights.values()])
    [pull] = combined([scaled.numerators.tolist()], scaled.denominator, [nodes[index].form for index in weights])
    total, is_approached = pull[ONE], False
    for index in {*weights, *pull.variables}:
        on_value, on_z = pull[index], weights.get(index, 0)
        terms = [(on_value * value - on_z * z, z) for z, value in branch.corners(index)]
        greatest = max(terms)[0]
        total += greatest
        if branch.truth(nodes[index].positive) > 0 or branch.truth(nodes[index].negative) > 0:
            is_approached |= all(z == 0 for term, z in terms if term == greatest)
    return total < 0 or (total == 0 and is_approached)


class Bounder:
    """Bounds pre-activations by back-substitution, or by intervals.

    Back-substitution runs on integers, in units of 2^-bits. Every pre-activation and value lies in [-1, 1], so
    rounding one coefficient changes a form by less than one unit, and the units lost are added to the bound.
    """

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._blocks = circuit.blocks()
        self._reads = [sorted({ONE}.union(*(circuit.nodes[k].form.terms for k in block))) for block in self._blocks]
        self._matrices = lru_cache(None)(self._fixed_matrices)
        self._lines: dict[int, tuple[object, list[int]]] = {}

    def unproved(self, branch: Branch, bounds: Sequence[StatedBound]) -> list[StatedBound]:
        """Return the bounds that follow from the branch by neither method."""
        for bits in _PRECISIONS:
            reached = zip(bounds, self._substitute(branch, bounds, bits) if bounds else ())
            bounds = [bound for bound, greatest in reached if greatest > math.ldexp(bound.side * bound.value, bits)]
            bounds = [bound for bound in bounds if _interval(branch, bound) > bound.side * bound.value]
        return list(bounds)

    def _substitute(self, branch: Branch, bounds: Sequence[StatedBound], bits: int) -> list[int]:
        """Find upper bounds, last block first: put a line for each value, and a form for each pre-activation."""
        count, last = len(self.circuit.nodes), max(bound.node for bound in bounds)
        lines = np.array([self._fixed_lines(branch, k, bits) for k in range(last + 1)], dtype=object)
        is_used = np.append(lines.any(axis=1), True)  # The last column, ONE, holds the constant terms.
        pull, on_preactivations = np.zeros((2, len(bounds), last + 2), dtype=object)
        for row, bound in enumerate(bounds):
            on_preactivations[row, bound.node] = bound.side << bits
        for block, read, matrix in reversed([*zip(self._blocks, self._reads, self._matrices(bits))]):
            nodes = np.arange(block.start, min(block.stop, last + 1))
            used = nodes[is_used[nodes] & pull[:, nodes].any(axis=0)]
            coefficients = pull[:, used]
            is_rising = coefficients > 0
            on_preactivations[:, used] += coefficients * np.where(is_rising, lines[used, 0], lines[used, 2]) >> bits
            bent = lines[used, 1::2].any(axis=1)
            offsets = np.where(is_rising[:, bent], lines[used[bent], 1], lines[used[bent], 3])
            pull[:, ONE] += (coefficients[:, bent] * offsets).sum(axis=1) >> bits
            rows = nodes[on_preactivations[:, nodes].any(axis=0)]
            if len(rows):
                kept = [n for n, k in enumerate(read) if k <= last and is_used[k]]
                forms = matrix[rows - block.start][:, kept]
                pull[:, np.array(read)[kept]] += integer_product(on_preactivations[:, rows], forms) >> bits
        ends = [
            [_fixed(Fraction(end), bits) for end in side[: self.circuit.inputs]]
            for side in (branch.upper, branch.lower)
        ]
        on_inputs = pull[:, : self.circuit.inputs]
        totals = pull[:, ONE] + (
            (on_inputs * np.where(on_inputs > 0, *np.array(ends, dtype=object))).sum(axis=1) >> bits
        )
        return (totals + _lost_units(count)).tolist()

    def _fixed_lines(self, branch: Branch, index: int, bits: int) -> list[int]:
        """Return the slope and offset of a line above a node's value, then of one below. Few change between steps."""
        node = self.circuit.nodes[index]
        switches = node.is_hinge or [branch.truth(c) for side in (node.rising, node.falling) for c in side[1::2]]
        key = (branch.lower[index], branch.upper[index], switches, bits)
        if self._lines.get(index, (None,))[0] != key:
            self._lines[index] = (
                key,
                [_fixed(number, bits) for side in (1, -1) for number in branch.lines(index, side)[0]],
            )
        return self._lines[index][1]

    def _fixed_matrices(self, bits: int) -> list[Array]:
        forms = [[self.circuit.nodes[k].form for k in block] for block in self._blocks]
        return [
            np.array(
                [[(form.terms.get(k, 0) << bits) // form.denominator for k in read] for form in block], dtype=object
            )
            for block, read in zip(forms, self._reads)
        ]


def _lost_units(nodes: int) -> int:
    """Bound what rounding can take from a bound.

    Coefficients stay below 2, since a form's own sum to at most 1. So each node loses a few units in each of the
    coefficients of its form, and each block one unit in each coefficient that it changes.
    """
    return 16 * (nodes + 2) ** 2


def _fixed(value: Fraction, bits: int) -> int:
    return (value.numerator << bits) // value.denominator


def _interval(branch: Branch, bound: StatedBound) -> Fraction:
    form = branch.circuit.nodes[bound.node].form * bound.side
    return form[ONE] + sum(max(form[k] * v for _, v in branch.corners(k)) for k in form.variables)
