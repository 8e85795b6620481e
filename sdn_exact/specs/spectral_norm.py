"""The greatest 2-norm of a network's Jacobian over its cells: best-first search, pruned by bounds on the Jacobians."""

from __future__ import annotations

import heapq
import math
from fractions import Fraction
from itertools import count, pairwise

import numpy as np

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.query import Query, Witness
from sdn_exact.encoding.runs import Run
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.exact_relaxation import Relaxation
from sdn_exact.specs.branch_and_bound.flat_circuit import rounded
from sdn_exact.specs.branch_and_bound.tasks import Open, Problem, narrowed
from sdn_solvers.matrix import Array, Matrix, Vector
from sdn_solvers.rounding import LEAST_SIZE, PRODUCT_ERROR

_SQUARINGS = 5
_CORNER_ENTRIES = 1 << 21
_ROOT_BITS = 80
_DIVE_EVERY = 200
_Entry = tuple[float, int, Open, int]
"""The negated bound on a branch's norm, a serial number, the branch, and the sign to split it on."""


class SpectralSearch:
    """`lower` and `upper` enclose the greatest norm at any time. `tangent` is a point and a direction for `lower`."""

    def __init__(self, network: Network, box: Domain) -> None:
        self.box = box
        circuit = Circuit(box.relaxed())
        self.outputs = Run(circuit, network, circuit.variables).outputs
        self.problem = Problem(Query.exceeding(circuit, TRUE, Form.number(1), ()))
        self.circuit = circuit = self.problem.query.circuit
        self.lower = self._settled = Fraction()
        self.tangent: Witness | None = None
        self._widths = [2 * half for half in box.half_widths]
        # Floats see the outputs and the widths in units that keep them in range.
        tallest = max((abs(output[v]) for output in self.outputs for v in output.variables), default=Fraction(1))
        self._unit = tallest / min(self._widths, default=1)
        self._stretch = np.array([_float(min(self._widths) / width) for width in self._widths])
        self._last = np.array(
            [[_float(output[v] / tallest) for v in range(len(circuit.nodes))] for output in self.outputs]
        )
        self._order = count()
        self._waiting = self._bounded(Open.of(Branch.root(self.problem.query)), math.inf)

    @property
    def upper(self) -> Fraction:
        return max([self._settled, *(Fraction(-entry[0]) * self._unit for entry in self._waiting[:1])])

    def run(self, work: Work) -> None:
        with work.bar("search", "branches") as advance:
            for turn in count():
                if not self._waiting or Fraction(-self._waiting[0][0]) * self._unit <= self.lower:
                    return
                _, _, branch, condition = self._waiting[0]
                children = self._children(branch, condition)
                if turn % _DIVE_EVERY == 0:
                    self._dive(children, work)
                for child in children:
                    heapq.heappush(self._waiting, child)
                heapq.heappop(self._waiting)  # Last, so that `upper` is right whenever the search is interrupted.
                advance(1)

    def _dive(self, children: list[_Entry], work: Work) -> None:
        """Follow the higher bounds down to one cell, so that a search stopped early has a lower bound."""
        while children:
            work.check()
            children = self._children(*min(children)[2:])

    def _children(self, branch: Open, condition: int) -> list[_Entry]:
        if condition == TRUE:
            self._measure(branch)
            return []
        children = []
        for truth in (1, -1):
            known = branch.known.copy()
            known[condition >> 1] = truth
            children += self._bounded(branch._replace(known=known), branch.promise)
        return children

    def _bounded(self, wide: Open, ceiling: float) -> list[_Entry]:
        """Return the branch with a bound on its norm and the sign to split it on, unless it is empty."""
        branch = narrowed(self.problem, wide)
        if branch is None:
            return []
        low, high = self._slopes(branch)
        bound, sizes = self._interval_norm(low, high)
        if self._last.size << int((high > low).sum()) <= _CORNER_ENTRIES and Fraction(bound) * self._unit > self.lower:
            bound = min(bound, self._corner_norm(low, high))
        bound, condition = min(bound, ceiling), self._next_sign(branch, (high > low) * (sizes.sum(axis=0) + LEAST_SIZE))
        return [(-bound, next(self._order), branch._replace(promise=bound), condition)]

    def _slopes(self, branch: Open) -> tuple[Array, Array]:
        """Return each node's least and greatest slope."""
        wiring = self.problem.wiring
        truths = branch.known[wiring.switches >> 1] * (1 - 2 * (wiring.switches & 1))
        sides = np.repeat(np.column_stack([branch.upper > 0, (branch.lower < 0) | (branch.upper <= 0)]), 2, axis=1)
        possible = sides & (truths >= 0)
        return np.where(possible, wiring.slopes, np.inf).min(1), np.where(possible, wiring.slopes, -np.inf).max(1)

    def _corner_norm(self, low: Array, high: Array) -> float:
        """Try every choice of extreme slopes, since the norm is convex in each. `sizes` bounds what is rounded."""
        wiring = self.problem.wiring
        rates, sizes = self._last[None], abs(self._last)
        for start, stop in reversed([*pairwise(wiring.blocks.tolist())]):
            block, weights = slice(start, stop), wiring.weights[start:stop, :start]
            fixed = rates[:, :, :start] + (rates[:, :, block] * low[block]) @ weights
            opened = start + np.flatnonzero(high[block] > low[block])
            further = np.empty((1 << len(opened), *fixed.shape))
            further[0] = fixed
            for n, k in enumerate(opened):
                step = rates[:, :, k, None] * ((high[k] - low[k]) * wiring.weights[k, :start])
                np.add(further[: 1 << n], step, out=further[1 << n : 2 << n])
            rates = further.reshape(len(further) * len(fixed), len(sizes), start)
            sizes[:, :start] += sizes[:, block] * np.maximum(high[block], -low[block]) @ abs(weights)
        jacobians = rates * self._stretch
        # The Frobenius norm is a cheap bound, and for most choices it is already too small to matter.
        rough = np.sqrt(np.einsum("nij,nij->n", jacobians, jacobians)) * (1 + PRODUCT_ERROR)
        bound = _norm_above(jacobians[rough.argmax()])
        bound = max(bound, _norm_above(jacobians[rough > bound]))
        errors = PRODUCT_ERROR * sizes[:, : len(self._widths)] * self._stretch + LEAST_SIZE
        return bound + float(errors.sum())

    def _interval_norm(self, low: Array, high: Array) -> tuple[float, Array]:
        """Enclose the Jacobian as middle ± radius, from the outputs back to the inputs."""
        wiring = self.problem.wiring
        middle, radius = self._last.copy(), np.zeros_like(self._last)
        for start, stop in reversed([*pairwise(wiring.blocks.tolist())]):
            block, weights = slice(start, stop), wiring.weights[start:stop, :start]
            ends = [
                (middle[:, block] + side * radius[:, block]) * slope[block] for side in (1, -1) for slope in (low, high)
            ]
            least, most = np.minimum.reduce(ends), np.maximum.reduce(ends)
            middle[:, :start] += (least + most) / 2 @ weights
            radius[:, :start] += ((most - least) / 2 + PRODUCT_ERROR * np.maximum(most, -least)) @ abs(weights)
        sizes, inputs = abs(middle) + radius, len(self._widths)
        middle, radius = middle[:, :inputs] * self._stretch, radius[:, :inputs] * self._stretch + LEAST_SIZE
        bound = min(_norm_above(abs(middle) + radius), _norm_above(middle) + _norm_above(radius))
        return bound, sizes

    def _next_sign(self, branch: Open, doubts: Array) -> int:
        """Choose the most influential open node of the first block that has one. A door needs all of its signs."""
        wiring = self.problem.wiring
        signs = np.flatnonzero(wiring.is_read & (wiring.node >= 0) & (branch.known == 0))
        if len(signs):
            return 2 * int(signs[0])
        if not doubts.any():
            return TRUE
        stop = wiring.blocks[wiring.blocks.searchsorted(np.flatnonzero(doubts)[0], side="right")]
        return 2 * int(wiring.positive[np.argmax(doubts[:stop] * abs(wiring.weights[:stop]).sum(axis=1))])

    def _measure(self, leaf: Open) -> None:
        """Take a cell's exact Jacobian into account, if the cell has an interior."""
        relaxation = Relaxation(leaf.on(self.circuit))
        inside = relaxation.interior_point()
        if inside is None or not self._widths:
            return
        forms = [output.substituted(relaxation.values) for output in self.outputs]
        jacobian = Matrix.of([[2 * form[i] / width for i, width in enumerate(self._widths)] for form in forms])
        lower, upper, direction = spectral_norm(jacobian)
        self._settled = max(self._settled, upper)
        if lower > self.lower:
            steps = dict(zip(self.box.free, direction))
            point = tuple(form.at(relaxation.inputs(inside)) for form in self.circuit.variables)
            self.lower, self.tangent = lower, (point, tuple(steps.get(i, Fraction()) for i in range(len(point))))


def _float(value: Fraction) -> float:
    return rounded(*value.as_integer_ratio())


def _norm_above(matrices: Array) -> float:
    """Bound the 2-norm of a float matrix, or of each in a stack, by a high power of its Gram matrix."""
    bound = abs(matrices).max(initial=0.0)
    if not bound:
        return 0.0
    power = (matrices if matrices.shape[-2] <= matrices.shape[-1] else matrices.swapaxes(-1, -2)) / bound
    for squarings in range(1, _SQUARINGS + 2):
        power = power @ power.swapaxes(-1, -2)
        size = math.sqrt(np.einsum("...ij,...ij->...", power, power).max())  # the greatest Frobenius norm
        power, bound = power / size, bound * size ** (0.5**squarings)
    return float(bound) * (1 + PRODUCT_ERROR)


def spectral_norm(matrix: Matrix) -> tuple[Fraction, Fraction, Vector]:
    """Return exact bounds on the 2-norm, and a direction that the matrix stretches by at least the lower one."""
    largest = max(map(abs, matrix.numerators.flat))
    if not largest:
        return Fraction(), Fraction(), ()
    left = np.linalg.svd(Matrix(matrix.numerators, largest).floats, full_matrices=False)[0][:, 0]
    guesses = [matrix.T @ Matrix.from_floats(np.round(left / abs(left).max() * 2.0**bits)) for bits in (4, 52)]
    square, direction = max(
        ((_squared(matrix @ v) / _squared(v), v) for v in guesses if v.numerators.any()), key=lambda g: g[0]
    )
    gram, above = matrix @ matrix.T if len(matrix) <= matrix.shape[1] else matrix.T @ matrix, square
    while not _is_semidefinite(np.eye(len(gram), dtype=object) * above - gram.fractions()):
        above += max(15 * (above - square), square / 2**_ROOT_BITS)
    return (
        _root(square)[0],
        _root(above)[1],
        tuple(Matrix(direction.numerators, max(map(abs, direction.numerators))).fractions()),
    )


def _squared(vector: Matrix) -> Fraction:
    return Fraction(int(vector.numerators @ vector.numerators), vector.denominator**2)


def _is_semidefinite(matrix: Array) -> bool:
    while len(matrix):
        pivot, row = matrix[0, 0], matrix[0, 1:]
        if pivot < 0 or (pivot == 0 and row.any()):
            return False
        matrix = matrix[1:, 1:] - np.outer(row, row) / (pivot or Fraction(1))
    return True


def _root(square: Fraction) -> tuple[Fraction, Fraction]:
    """Return close bounds on a square root, which are equal if it is rational."""
    numerator, denominator = square.as_integer_ratio()
    top, bottom = math.isqrt(numerator), math.isqrt(denominator)
    if (top * top, bottom * bottom) == (numerator, denominator):
        return Fraction(top, bottom), Fraction(top, bottom)
    unit = Fraction(2) ** ((numerator.bit_length() - denominator.bit_length()) // 2 - _ROOT_BITS)
    below = math.isqrt(math.floor(square / unit**2))
    return below * unit, (below + 1) * unit
