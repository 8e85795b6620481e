"""The cheap search for counterexamples: random points, bred towards the goal. It needs no compiled code."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sdn_exact.specs.branch_and_bound.flat_circuit import Wiring
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY
from sdn_solvers.stopping import polling

_PARENTS = 12
_FINEST_STEP_BITS = 10


class Margins:
    """For each condition and each point of a batch, a number that is positive iff the condition holds in floats."""

    def __init__(self, wiring: Wiring, points: Array) -> None:
        self.wiring = wiring
        self.margins = np.empty((len(wiring.node), points.shape[1]))
        self.values = np.empty((len(wiring.bias), points.shape[1]))
        self.values[: len(points)] = points
        self._joined = 0
        for start, stop in pairwise(wiring.blocks.tolist()):
            self._block(start, stop)
        self._join(len(wiring.node))

    def of(self, conditions: Array) -> Array:
        return self.margins[conditions >> 1] * (1 - 2 * (conditions & 1))[:, None]

    def _block(self, start: int, stop: int) -> None:
        wiring, block = self.wiring, slice(start, stop)
        read = slice(wiring.starts[block].min(), wiring.stops[block].max())
        tests = wiring.weights[block, read] @ self.values[read] + wiring.bias[block, None]
        signs = np.flatnonzero(wiring.is_read[wiring.positive[block]] | wiring.is_read[wiring.positive[block] + 1])
        self.margins[wiring.positive[block][signs]] = tests[signs] - TINY**2
        self.margins[wiring.positive[block][signs] + 1] = -tests[signs] - TINY**2
        slopes, switches = wiring.slopes[block], wiring.switches[block]
        rising, falling = slopes[:, 0, None], slopes[:, 2, None]
        if switches[~wiring.is_difference[block], ::2].any():
            self._join(wiring.ready[stop - 1])
            switches = switches * ~wiring.is_difference[block, None]
            rising = np.where(self.of(switches[:, 0]) > 0, rising, slopes[:, 1, None])
            falling = np.where(self.of(switches[:, 2]) > 0, falling, slopes[:, 3, None])
        self.values[block] = np.maximum(tests, 0) * (rising - falling) + tests * falling

    def _join(self, count: int) -> None:
        wiring = self.wiring
        for junction in wiring.junctions[(self._joined <= wiring.junctions) & (wiring.junctions < count)]:
            parts = wiring.parts[wiring.part_starts[junction] : wiring.part_starts[junction + 1]]
            self.margins[junction] = self.of(parts).min(axis=0, initial=1.0)
        self._joined = count


def best_sample(
    wiring: Wiring, lower: Array, upper: Array, groups: Sequence[list[int]], seed: int, size: int, rounds: int
) -> Array | None:
    """Return the best point found between the bounds, if it seems to meet the query. `groups` are one-hot inputs."""
    random = np.random.default_rng(seed)
    lower, upper, steps = lower[:, None], upper[:, None], wiring.steps[:, None]
    parents, merits = (lower + upper) / 2, np.array([-np.inf])
    for generation in polling(range(rounds)):
        points = _children(random, parents, upper - lower, steps, size * (1 if generation else 4), generation == 0)
        for group in groups:
            points[group] = points[group].argmax(axis=0) == np.arange(len(group))[:, None]
        points = np.where(steps > 0, np.rint(points / np.maximum(steps, TINY)) * steps, points).clip(lower, upper)
        margins = Margins(wiring, points)
        given, [goal] = margins.of(wiring.given).min(axis=0), margins.of(np.array([wiring.goal]))
        merits = np.concatenate([merits, np.where(given > 0, goal, given - 4)])
        merits, order = np.unique(merits, return_index=True)  # Equal merits are usually equal points.
        parents, merits = np.hstack([parents, points])[:, order[-_PARENTS:]], merits[-_PARENTS:]
        if merits[-1] > 0 and wiring.excess < 0:
            break
    return parents[:, -1] if merits[-1] > 0 else None


def _children(random: np.random.Generator, parents: Array, widths: Array, steps: Array, size: int, wide: bool) -> Array:
    """Move some coordinates of each parent. Moves past the box end on its faces, where extremes tend to be."""
    shape = (len(parents), size)
    reach = random.uniform(0.4, 0.8, size) if wide else np.exp2(-_FINEST_STEP_BITS * random.random(size) ** 2)
    moved = random.random(shape) < random.random(size) * (3 if wide else 1) + 1 / (1 + len(parents))
    moves = random.uniform(-1, 1, shape) * reach * (widths + steps) * moved
    return parents[:, random.integers(parents.shape[1], size=size)] + moves
