"""The greatest 2-norm of a network's Jacobian over its cells: best-first search, pruned by bounds on the Jacobians."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import count, pairwise

import numpy as np

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.runs import Run
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.exact_relaxation import Relaxation
from sdn_exact.specs.branch_and_bound.flat_circuit import polarity, rounded
from sdn_exact.specs.branch_and_bound.frontier import Frontier
from sdn_exact.specs.branch_and_bound.tasks import PreparedQuery, Subproblem, narrowed
from sdn_exact.specs.matrix_norm import norm_above, spectral_norm
from sdn_exact.specs.maximize import Extended, Incumbent
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.rounding import LEAST_SIZE, PRODUCT_ERROR

_CORNER_ENTRIES = 1 << 21
_DIVE_EVERY = 200


@dataclass(eq=False, slots=True)
class _BoundedBranch:
    """A branch, a bound on its norm, and the sign to split it on: TRUE if the branch is one cell."""

    branch: Subproblem
    bound: float
    condition: int


class SpectralSearch:
    """A `Maximizer` of the norm. The witness of each improvement is a point, and a direction that is stretched most."""

    def __init__(self, network: Network, box: Domain, work: Work) -> None:
        self.box, self.work = box, work
        circuit = Circuit(box.relaxed())
        self.outputs = Run(circuit, network, circuit.variables).outputs
        self.prepared = PreparedQuery(Query.exceeding(circuit, TRUE, Form.number(1), ()))
        self.circuit = circuit = self.prepared.query.circuit
        self._lower = self._upper_of_cells = Fraction()
        self._widths = [2 * half for half in box.half_widths]
        # Floats see the outputs and the widths in units that keep them in range.
        tallest = max((abs(output[v]) for output in self.outputs for v in output.variables), default=Fraction(1))
        self._unit = tallest / min(self._widths, default=1)
        self._stretch = np.array([_float(min(self._widths) / width) for width in self._widths])
        self._last = np.array(
            [[_float(output[v] / tallest) for v in range(len(circuit.nodes))] for output in self.outputs]
        )
        sides = self.prepared.flat.rising, self.prepared.flat.falling
        self._choices = np.array([side[name] for side in sides for name in ("first", "second")])
        self._switches = np.array([side[name] for side in sides for name in ("if_first", "if_second")])
        self._frontier: Frontier[_BoundedBranch] = Frontier()
        self._queue(self._bounded(Subproblem.of(Branch.root(self.prepared.query)), math.inf))

    def improvements(self) -> Iterator[Incumbent]:
        with self.work.bar("search", "branches") as advance:
            for turn in count():
                parent = self._frontier.take()
                if parent is None or self._exact(parent.bound) <= self._lower:
                    return
                if parent.condition == TRUE:
                    yield from self._measure(parent.branch)
                else:
                    children = self._children(parent)
                    if turn % _DIVE_EVERY == 0:
                        yield from self._dive(children)
                    self._queue(children)
                self._frontier.close(parent)
                advance(1)

    def ceilings(self) -> Iterator[Extended]:
        yield self._upper_of_cells
        if self._frontier:
            yield self._exact(self._frontier.highest_priority)

    def _exact(self, bound: float) -> Fraction:
        return Fraction(bound) * self._unit

    def _queue(self, children: list[_BoundedBranch]) -> None:
        for child in children:
            self._frontier.add(child, child.bound)

    def _dive(self, children: list[_BoundedBranch]) -> Iterator[Incumbent]:
        """Follow the higher bounds down to one cell, so that a search stopped early has a lower bound."""
        while children:
            self.work.check()
            highest = max(children, key=lambda child: child.bound)
            if highest.condition == TRUE:
                yield from self._measure(highest.branch)
                return
            children = self._children(highest)

    def _children(self, parent: _BoundedBranch) -> list[_BoundedBranch]:
        children = []
        for truth in (1, -1):
            known = parent.branch.known.copy()
            known[parent.condition >> 1] = truth
            children += self._bounded(parent.branch._replace(known=known), parent.bound)
        return children

    def _bounded(self, wide: Subproblem, ceiling: float) -> list[_BoundedBranch]:
        """Return the branch with a bound on its norm and the sign to split it on, unless it is empty."""
        branch = narrowed(self.prepared, wide)
        if branch is None:
            return []
        low, high = self._slopes(branch)
        bound, sizes = self._interval_norm(low, high)
        is_open = high > low
        if self._last.size << int(np.count_nonzero(is_open)) <= _CORNER_ENTRIES and self._exact(bound) > self._lower:
            bound = min(bound, self._corner_norm(low, high))
        condition = self._next_sign(branch, np.where(is_open, sizes.sum(axis=0) + LEAST_SIZE, 0.0))
        return [_BoundedBranch(branch, min(bound, ceiling), condition)]

    def _slopes(self, branch: Subproblem) -> tuple[Array, Array]:
        """Return each node's least and greatest slope."""
        can_rise, can_fall = branch.upper > 0, (branch.lower < 0) | (branch.upper <= 0)
        truths = branch.known[self._switches >> 1] * polarity(self._switches)
        possible = np.array([can_rise, can_rise, can_fall, can_fall]) & (truths >= 0)
        return np.where(possible, self._choices, np.inf).min(0), np.where(possible, self._choices, -np.inf).max(0)

    def _corner_norm(self, low: Array, high: Array) -> float:
        """Try every choice of extreme slopes, since the norm is convex in each. `sizes` bounds what is rounded."""
        flat = self.prepared.flat
        rates, sizes = self._last[None], abs(self._last)
        for start, stop in reversed([*pairwise(flat.blocks.tolist())]):
            block, weights = slice(start, stop), flat.weights[start:stop, :start]
            fixed = rates[:, :, :start] + (rates[:, :, block] * low[block]) @ weights
            opened = start + np.flatnonzero(high[block] > low[block])
            further = np.empty((1 << len(opened), *fixed.shape))
            further[0] = fixed
            for n, k in enumerate(opened):
                step = rates[:, :, k, None] * ((high[k] - low[k]) * flat.weights[k, :start])
                np.add(further[: 1 << n], step, out=further[1 << n : 2 << n])
            rates = further.reshape(len(further) * len(fixed), len(sizes), start)
            sizes[:, :start] += sizes[:, block] * np.maximum(high[block], -low[block]) @ abs(weights)
        jacobians = rates * self._stretch
        # The Frobenius norm is a cheap bound, and for most choices it is already too small to matter.
        rough = np.sqrt(np.einsum("nij,nij->n", jacobians, jacobians)) * (1 + PRODUCT_ERROR)
        bound = norm_above(jacobians[rough.argmax()])
        bound = max(bound, norm_above(jacobians[rough > bound]))
        errors = PRODUCT_ERROR * sizes[:, : len(self._widths)] * self._stretch + LEAST_SIZE
        return bound + float(errors.sum())

    def _interval_norm(self, low: Array, high: Array) -> tuple[float, Array]:
        """Enclose the Jacobian as middle ± radius, from the outputs back to the inputs."""
        flat = self.prepared.flat
        middle, radius = self._last.copy(), np.zeros_like(self._last)
        for start, stop in reversed([*pairwise(flat.blocks.tolist())]):
            block, weights = slice(start, stop), flat.weights[start:stop, :start]
            ends = [
                (middle[:, block] + side * radius[:, block]) * slope[block] for side in (1, -1) for slope in (low, high)
            ]
            least, most = np.minimum.reduce(ends), np.maximum.reduce(ends)
            middle[:, :start] += (least + most) / 2 @ weights
            radius[:, :start] += ((most - least) / 2 + PRODUCT_ERROR * np.maximum(most, -least)) @ abs(weights)
        sizes, inputs = abs(middle) + radius, len(self._widths)
        middle, radius = middle[:, :inputs] * self._stretch, radius[:, :inputs] * self._stretch + LEAST_SIZE
        bound = min(norm_above(abs(middle) + radius), norm_above(middle) + norm_above(radius))
        return bound, sizes

    def _next_sign(self, branch: Subproblem, influences: Array) -> int:
        """Choose the most influential open node of the first block that has one. A door needs all of its signs."""
        flat = self.prepared.flat
        signs = np.flatnonzero(flat.is_read & (flat.node >= 0) & (branch.known == 0))
        if len(signs):
            return 2 * int(signs[0])
        if not influences.any():
            return TRUE
        stop = flat.blocks[flat.blocks.searchsorted(np.flatnonzero(influences)[0], side="right")]
        return 2 * int(flat.positive[np.argmax(influences[:stop] * abs(flat.weights[:stop]).sum(axis=1))])

    def _measure(self, leaf: Subproblem) -> Iterator[Incumbent]:
        """Take a cell's exact Jacobian into account, if the cell has an interior."""
        relaxation = Relaxation(leaf.on(self.circuit))
        inside = relaxation.interior_point()
        if inside is None or not self._widths:
            return
        forms = [output.substituted(relaxation.values) for output in self.outputs]
        jacobian = Matrix.of([[2 * form[i] / width for i, width in enumerate(self._widths)] for form in forms])
        lower, upper, direction = spectral_norm(jacobian)
        self._upper_of_cells = max(self._upper_of_cells, upper)
        if lower > self._lower:
            steps = dict(zip(self.box.free, direction))
            point = tuple(form.at(relaxation.inputs(inside)) for form in self.circuit.variables)
            tangent = point, tuple(steps.get(i, Fraction()) for i in range(len(point)))
            yield Incumbent(lower, tangent, tangent)
            self._lower = lower


def _float(value: Fraction) -> float:
    return rounded(*value.as_integer_ratio())
