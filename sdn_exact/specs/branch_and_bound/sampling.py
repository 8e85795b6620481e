"""The cheap search for counterexamples: an evolution strategy that climbs towards the goal, with no compiled code."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sdn_exact.encoding.circuit import TRUE
from sdn_exact.specs.branch_and_bound.flat_circuit import FlatCircuit, polarity
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY
from sdn_solvers.stopping import polling

_PARENTS = 12
_FINEST_STEP_BITS = 10


class Margins:
    """For each condition and each point of a batch, a number that is positive iff the condition holds in floats."""

    def __init__(self, flat: FlatCircuit, points: Array) -> None:
        self.flat = flat
        self.margins = np.empty((len(flat.node), points.shape[1]))
        self.values = np.empty((len(flat.bias), points.shape[1]))
        self.values[: len(points)] = points
        self._joined = 0
        for start, stop in pairwise(flat.blocks.tolist()):
            self._block(start, stop)
        self._join(len(flat.node))

    def of(self, conditions: Array) -> Array:
        return self.margins[conditions >> 1] * polarity(conditions)[:, None]

    def _block(self, start: int, stop: int) -> None:
        flat, block = self.flat, slice(start, stop)
        read = slice(flat.starts[block].min(), flat.stops[block].max())
        preactivations = flat.weights[block, read] @ self.values[read] + flat.bias[block, None]
        signs = np.flatnonzero(flat.is_read[flat.positive[block]] | flat.is_read[flat.positive[block] + 1])
        self.margins[flat.positive[block][signs]] = preactivations[signs] - TINY**2
        self.margins[flat.positive[block][signs] + 1] = -preactivations[signs] - TINY**2
        rising, falling = (self._slopes(side[block], block) for side in (flat.rising, flat.falling))
        self.values[block] = np.maximum(preactivations, 0) * (rising - falling) + preactivations * falling

    def _slopes(self, slopes: Array, block: slice) -> Array:
        """Return a block's slopes at each point. A difference neuron's does not matter, since only links read it."""
        switches = np.where(self.flat.is_difference[block], TRUE, slopes["if_first"])
        if not switches.any():
            return slopes["first"][:, None]
        self._join(self.flat.ready[block.stop - 1])
        return np.where(self.of(switches) > 0, slopes["first"][:, None], slopes["second"][:, None])

    def _join(self, count: int) -> None:
        if count == self._joined:
            return
        flat = self.flat
        for junction in flat.junctions[(self._joined <= flat.junctions) & (flat.junctions < count)]:
            parts = flat.parts[flat.part_starts[junction] : flat.part_starts[junction + 1]]
            self.margins[junction] = self.of(parts).min(axis=0, initial=1.0)
        self._joined = count


def best_sample(
    flat: FlatCircuit, lower: Array, upper: Array, groups: Sequence[list[int]], seed: int, size: int, rounds: int
) -> Array | None:
    """Return the best point found between the bounds, if it seems to meet the query. `groups` are one-hot inputs."""
    random = np.random.default_rng(seed)
    lower, upper, steps = lower[:, None], upper[:, None], flat.steps[:, None]
    parents, merits = (lower + upper) / 2, np.array([-np.inf])
    for generation in polling(range(rounds)):
        points = _children(random, parents, upper - lower, steps, size if generation else 4 * size, generation == 0)
        for group in groups:
            points[group] = points[group].argmax(axis=0) == np.arange(len(group))[:, None]
        points = np.where(steps > 0, np.rint(points / np.maximum(steps, TINY)) * steps, points).clip(lower, upper)
        margins = Margins(flat, points)
        given, [goal] = margins.of(np.array([flat.given, flat.domain])).min(axis=0), margins.of(np.array([flat.goal]))
        merits = np.concatenate([merits, np.where(given > 0, goal, given - 4)])
        merits, order = np.unique(merits, return_index=True)  # Equal merits are usually equal points.
        parents, merits = np.hstack([parents, points])[:, order[-_PARENTS:]], merits[-_PARENTS:]
        if merits[-1] > 0 and flat.excess < 0:
            break
    return parents[:, -1] if merits[-1] > 0 else None


def _children(random: np.random.Generator, parents: Array, widths: Array, steps: Array, size: int, wide: bool) -> Array:
    """Move some coordinates of each parent. Moves past the box end on its faces, where extremes tend to be."""
    shape = (len(parents), size)
    reach = random.uniform(0.4, 0.8, size) if wide else np.exp2(-_FINEST_STEP_BITS * random.random(size) ** 2)
    moved = random.random(shape) < random.random(size) * (3 if wide else 1) + 1 / (1 + len(parents))
    moves = np.where(moved, random.uniform(-1, 1, shape) * reach * (widths + steps), 0.0)
    return parents[:, random.integers(parents.shape[1], size=size)] + moves
