"""Bounds on a circuit's nodes in many branches at once, in floats that allow for their own rounding.

Arrays are (branches, nodes). `proved` is (branches, conditions): whether each condition, by its code, is known true.

**Rounding.** A node's *size* bounds the sum of the magnitudes of its form's terms, anywhere in the branch. Putting a
form in place of w · z adds products whose magnitudes total at most |w| · size. Each passes through the rounding of its
coefficient, of a few products, and of at most one addition for each node; so `sum_error(nodes + 16)` times |w| · size
is twice what they can lose. That much is added for the node that is bounded, and to the offset of every line, where
w = pull · slope. An offset is widened by that share of itself too, for its own rounding and that of adding it up.
The pulls' magnitudes total at most 1, so `LEAST_SIZE` in each size covers underflow and weights raised to `TINY`.

Without `floats`, `Enclosure` bounds nodes in rationals. The bounds that it is given are floats either way.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sdn_exact.checker.rationals import like, product, rationals, shortened
from sdn_exact.encoding.circuit import Circuit, Node
from sdn_exact.encoding.float_forms import rounded, rounded_forms
from sdn_exact.encoding.form import ONE
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import LEAST_SIZE, sum_error
from sdn_solvers.stopping import polling

Lean = Callable[[Array], Array]
"""From the share of z's range that is positive, how far a line outside a kink leans to its rising arm: 0 to 1."""


class Stage(NamedTuple):
    """Consecutive nodes that read only earlier stages. Stage 0 is the inputs."""

    nodes: slice
    bias: Array
    reads: dict[int, Array]  # for each stage that it reads, the weights: a row for each of its own nodes
    slopes: Array  # (rising or falling, first or second, nodes)
    switches: Array  # likewise: the condition under which the slope is that


class FloatCircuit:
    def __init__(self, circuit: Circuit, floats: bool = True) -> None:
        weights, bias, _, stops = rounded_forms(circuit.nodes)
        bias = bias if floats else rationals(bias)
        self.reads = np.maximum.accumulate(stops)  # for each node, a number of first nodes that holds all that it reads
        self.first_switched = np.full(len(circuit.conditions), len(bias))  # the first node whose slope each one sets
        self.error = sum_error(len(bias) + 16)
        self.stages: list[Stage] = []
        starts = [0, *_stage_starts(circuit)]
        for own in (slice(*ends) for ends in pairwise([*starts, len(bias)])):
            nodes = circuit.nodes[own]
            read = set[int]().union(*(node.form.terms for node in nodes)) - {ONE}
            numbers = sorted({bisect_right(starts, index) - 1 for index in read})
            reads = {number: like(bias, weights[own, self.stages[number].nodes].copy()) for number in numbers}
            sides = [node.rising for node in nodes], [node.falling for node in nodes]
            slopes = [([_float(s.first) for s in side], [_float(s.second) for s in side]) for side in sides]
            switches = [([s.if_first for s in side], [s.if_second for s in side]) for side in sides]
            self.stages.append(Stage(own, bias[own], reads, like(bias, np.array(slopes)), np.array(switches, np.intp)))
            np.minimum.at(self.first_switched, self.stages[-1].switches >> 1, own.start)


def _float(value: Fraction) -> float:
    return rounded(value.numerator, value.denominator)


def _stage_starts(circuit: Circuit) -> list[int]:
    """A node that reads its own stage must start another. One of another kind, or of another run, does so for speed."""

    def kind(node: Node) -> tuple[bool, bool]:
        return node.is_difference, not any(side.first or side.second for side in (node.rising, node.falling))

    starts: list[int] = []
    for index, node in enumerate(circuit.nodes[circuit.inputs :], circuit.inputs):
        latest = max(node.form.terms, default=ONE)
        if starts and latest < starts[-1] and kind(node) == kind(circuit.nodes[index - 1]):
            is_new_run = ONE < latest < circuit.inputs <= max(circuit.nodes[index - 1].form.terms, default=ONE)
            if not is_new_run:
                continue
        starts.append(index)
    return starts


class _Lines(NamedTuple):
    """Of the nodes of a stage that are `alive`, not 0 in every branch: v <= slope · (z - bias) + offset; then -v."""

    alive: Array
    slopes: tuple[Array, Array]
    offsets: tuple[Array, Array]
    reads: dict[int, Array]  # the stage's weights, among the nodes that are alive


class Enclosure:
    """What some branches say of each node's value. Call `interval` and then `enclose` for each stage in turn."""

    def __init__(self, circuit: FloatCircuit, lower: Array, upper: Array, proved: Array, lean: Lean) -> None:
        self.circuit, self.lower, self.upper, self.proved, self._lean = circuit, lower, upper, proved, lean
        least, most = self._bounds(circuit.stages[0])
        self.values, self.sizes = {0: (least, most)}, dict[int, Array]()
        self.lines = {0: _Lines(np.arange(least.shape[1]), (0 * most, 0 * most), (most, -least), {})}

    @staticmethod
    def of_branches(circuit: FloatCircuit, lower: ArrayLike, upper: ArrayLike, known: ArrayLike) -> Enclosure:
        """Take a row for each `Branch`. The lines are those of the exact rule for a proof's bounds."""
        truths = np.asarray(known)
        proved = np.stack([truths > 0, truths < 0], axis=2).reshape(len(truths), -1)
        return Enclosure(circuit, np.asarray(lower), np.asarray(upper), proved, lambda share: share > 0.5)

    def enclose_before(self, stop: int) -> None:
        for number in polling(range(1, stop)):
            self.interval(number)
            self.enclose(number)

    def _bounds(self, stage: Stage) -> tuple[Array, Array]:
        return like(stage.bias, self.lower[:, stage.nodes]), like(stage.bias, self.upper[:, stage.nodes])

    def interval(self, number: int) -> tuple[Array, Array]:
        """Return bounds on a stage's pre-activations, from those on the values that it reads."""
        stage = self.circuit.stages[number]
        middle, reach, size = np.zeros((3, len(self.lower), len(stage.bias)), stage.bias.dtype)
        for read, weights in stage.reads.items():
            (least, most), magnitudes = self.values[read], abs(weights.T)
            middle += product((most + least) / 2, weights.T)
            reach += product((most - least) / 2, magnitudes)
            size += product(np.maximum(most, -least), magnitudes)
        self.sizes[number] = size = size + (abs(stage.bias) + LEAST_SIZE)
        middle, reach = middle + stage.bias, reach + self.circuit.error * size
        return middle - reach, middle + reach

    def arms(self, number: int) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        """Return (right, left) such that v <= right · z where z >= 0 and v <= left · z where z <= 0; then for -v."""
        stage, ranges = self.circuit.stages[number], []
        for (first, second), (if_first, if_second) in zip(stage.slopes, stage.switches):
            if np.array_equal(first, second):
                ranges.append((first, first))
            else:
                one = np.where(self.proved[:, if_second] & ~self.proved[:, if_first], second, first)
                other = np.where(self.proved[:, if_first], first, second)
                ranges.append((np.minimum(one, other), np.maximum(one, other)))
        (least_rising, most_rising), (least_falling, most_falling) = ranges
        return (most_rising, least_falling), (-least_rising, -most_falling)

    def enclose(self, number: int) -> None:
        """Bound a stage's values by numbers and by lines. Any slope makes a line, since its offset is fitted to it."""
        stage, arms = self.circuit.stages[number], self.arms(number)
        low, high = self._bounds(stage)
        top, bottom = np.maximum(high, 0), np.minimum(low, 0)
        nearest = np.maximum(low, 0), np.minimum(high, 0)
        most, negated_least = (
            np.maximum(
                np.maximum(right * top + left * nearest[1], right * nearest[0] + left * bottom),
                right * nearest[0] + left * nearest[1],
            )
            for right, left in arms
        )
        self.values[number] = -negated_least, most
        is_alive = (most != 0) | (negated_least != 0)
        alive = np.flatnonzero(is_alive.any(axis=0))
        top, bottom, size, is_alive = (array[:, alive] for array in (top, bottom, self.sizes[number], is_alive))
        share = shortened(top / like(top, np.where(top > 0, top - bottom, 1)))
        slopes, offsets, leaning = [], [], self._lean(share)
        for right, left in ((right[..., alive], left[..., alive]) for right, left in arms):
            weight = np.where(right >= left, share, leaning)
            slope = weight * right + (1 - weight) * left
            offset = np.maximum(np.maximum((right - slope) * top, (left - slope) * bottom), 0)
            offset += self.circuit.error * (abs(slope) * size + offset) + slope * stage.bias[alive]
            slopes.append(np.ascontiguousarray(slope * is_alive))
            offsets.append(np.ascontiguousarray(offset * is_alive))
        reads = {read: weights[alive][:, self.lines[read].alive] for read, weights in stage.reads.items()}
        self.lines[number] = _Lines(alive, (slopes[0], slopes[1]), (offsets[0], offsets[1]), reads)

    def substituted(self, number: int, branches: Array, nodes: Array) -> tuple[Array, dict[int, Array]]:
        """Bound z and -z from above, for pairs of a branch and a node of a stage, by back-substitution.

        Return the bounds (2, pairs); and for each stage that was reached, the *pull* or coefficient on its live values.
        """
        stage, signs = self.circuit.stages[number], np.array([[1.0], [-1.0]])
        totals = signs * stage.bias[nodes] + self.circuit.error * self.sizes[number][branches, nodes]
        pulls = {read: signs[..., None] * rows[:, self.lines[read].alive][nodes] for read, rows in stage.reads.items()}
        for read in reversed(range(number)):
            if read not in pulls:
                continue
            lines, rising = self.lines[read], np.maximum(pulls[read], 0)
            falling = rising - pulls[read]
            above, below = (offset.take(branches, axis=0) for offset in lines.offsets)
            totals += np.einsum("spn,pn->sp", rising, above) + np.einsum("spn,pn->sp", falling, below)
            rising *= lines.slopes[0].take(branches, axis=0)
            falling *= lines.slopes[1].take(branches, axis=0)
            rising += falling
            for earlier, weights in lines.reads.items():
                added = product(rising, weights)
                if earlier in pulls:
                    added += pulls[earlier]
                pulls[earlier] = added
        return totals, pulls

    def are_refuted(self, weights: Array) -> Array:
        """Decide for each branch whether Σ weight · (form - z) is below 0 throughout. The inputs' weights must be 0."""
        pull, total, size = np.zeros(weights.shape), np.zeros(len(weights)), np.full(len(weights), LEAST_SIZE)
        for number, stage in reversed([*enumerate(self.circuit.stages)]):
            own, on_value = weights[:, stage.nodes], pull[:, stage.nodes]
            low, high = self.lower[:, stage.nodes], self.upper[:, stage.nodes]
            right, left = (np.where(on_value > 0, up, down) * abs(on_value) for up, down in zip(*self.arms(number)))
            corners = (low, high, np.clip(0, low, high))
            terms = [right * np.maximum(z, 0) + left * np.minimum(z, 0) - own * z for z in corners]
            total += np.max(terms, axis=0).sum(axis=1) + own @ stage.bias
            size += (abs(own) * (self.sizes.get(number, 0) + np.maximum(-low, high))).sum(axis=1)
            for read, rows in stage.reads.items():
                pull[:, self.circuit.stages[read].nodes] += own @ rows
        # A term passes through two sums here: that of its pull, and the total.
        return np.isfinite(total) & (total < -1.5 * self.circuit.error * size)
