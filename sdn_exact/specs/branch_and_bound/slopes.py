"""Linear bounds on a circuit of hinges, with their slopes and multipliers chosen by gradient steps.

Put a line for each hinge: its chord where the bound pulls against the bend, and otherwise one through the kink, whose
slope is a `share` of the way between the two arms. Add a `multiplier` of each sign that a branch assumes. Any choice
gives a bound, and the best gives that of the triangle relaxation's LP. Nothing here is rigorous: it proposes weights.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.checker.float_bounds import FloatCircuit
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY
from sdn_solvers.stopping import polling

_SHARE_STEP, _MULTIPLIER_STEP, _LAST_STEP = 0.3, 0.1, 0.1  # The last step is a share of the first.
_MOMENTUM, _MEMORY = 0.6, 0.95


class Problems(NamedTuple):
    """Bound `objective` · z from above, where `signs` · z >= 0. Arrays are (problems, nodes)."""

    objective: Array
    signs: Array
    shares: Array
    multipliers: Array

    def part(self, rows: Array | slice) -> Problems:
        return Problems(*(array[rows] for array in self))


class Bound(NamedTuple):
    """For each problem: the bound, the weights on the nodes that show it, and how it came about."""

    values: Array
    weights: Array
    pulls: Array  # on each node's value
    slopes: Array
    offsets: Array


class _Stage(NamedTuple):
    own: slice
    reads: slice
    weights: Array


class Slopes:
    """Its nodes are the circuit's `kept` ones: the inputs, those `wanted`, and the live ones that these read."""

    def __init__(self, floats: FloatCircuit, lower: Array, upper: Array, wanted: Array) -> None:
        rising, falling = (np.concatenate([stage.slopes[side, 0] for stage in floats.stages]) for side in (0, 1))
        rising, falling = np.where(upper <= 0, falling, rising), np.where(lower >= 0, rising, falling)
        is_kept = _with_ancestors(floats, wanted, (rising != 0) | (falling != 0))
        self.kept, self.inputs = np.flatnonzero(is_kept), len(floats.stages[0].bias)
        self.lower, self.upper = lower[is_kept], upper[is_kept]
        self._falling, self.bends = falling[is_kept], (rising - falling)[is_kept]
        self._bias = np.concatenate([stage.bias for stage in floats.stages])[is_kept]
        self.widths = np.maximum(self.upper - self.lower, TINY)
        self.chords = np.where(self.bends != 0, self.upper / self.widths, 0)
        self._offsets = -self.chords * self.bends * self.lower
        places, self._stages = np.append(0, np.cumsum(is_kept)), list[_Stage]()
        for stage in (stage for stage in floats.stages[1:] if is_kept[stage.nodes].any()):
            spans = [slice(*places[[one.start, one.stop]]) for one in (floats.stages[n].nodes for n in stage.reads)]
            own = slice(*places[[stage.nodes.start, stage.nodes.stop]])
            reads = slice(min((span.start for span in spans), default=0), max((span.stop for span in spans), default=0))
            weights = np.zeros((own.stop - own.start, reads.stop - reads.start))
            for span, (number, block) in zip(spans, stage.reads.items()):
                block = block[is_kept[stage.nodes]][:, is_kept[floats.stages[number].nodes]]
                weights[:, span.start - reads.start : span.stop - reads.start] = block
            self._stages.append(_Stage(own, reads, weights))

    def bound(self, problems: Problems) -> Bound:
        objective, signs, shares, multipliers = problems
        weights = objective + signs * multipliers
        pulls, slopes, offsets = np.zeros((3, *weights.shape))
        for own, reads, matrix in reversed(self._stages):
            pull, bend = pulls[:, own], self.bends[own]
            is_chord = pull * bend > 0
            slopes[:, own] = self._falling[own] + np.where(is_chord, self.chords[own], shares[:, own]) * bend
            offsets[:, own] = is_chord * self._offsets[own]
            weights[:, own] += pull * slopes[:, own]
            pulls[:, reads] += weights[:, own] @ matrix
        on_inputs, inputs = pulls[:, : self.inputs], slice(self.inputs)
        values = weights @ self._bias + np.einsum("pn,pn->p", pulls, offsets) + on_inputs @ self.lower[inputs]
        return Bound(values + np.maximum(on_inputs, 0) @ self.widths[inputs], weights, pulls, slopes, offsets)

    def point(self, bound: Bound) -> Array:
        """Return the pre-activations at which the lines reach the bound."""
        z, values, inputs = *np.zeros((2, *bound.pulls.shape)), slice(self.inputs)
        z[:, inputs] = values[:, inputs] = self.lower[inputs] + (bound.pulls[:, inputs] > 0) * self.widths[inputs]
        for own, reads, matrix in self._stages:
            z[:, own] = values[:, reads] @ matrix.T + self._bias[own]
            values[:, own] = bound.slopes[:, own] * z[:, own] + bound.offsets[:, own]
        return z

    def lowered(self, objective: Array, signs: Array, steps: int, enough: Array) -> Problems:
        """Take Adam's steps on each problem until its bound is below `enough`. Return the best choices."""
        shares = np.tile(np.where(self.chords > 0.5, 1.0, 0.0), (len(objective), 1))
        best = Problems(objective, np.broadcast_to(signs, objective.shape), shares, np.zeros(objective.shape))
        values, rows = np.full(len(objective), np.inf), np.arange(len(objective))
        current = best.part(rows)
        free, signed = np.flatnonzero(self.bends), np.flatnonzero(signs)
        scales = (abs(objective) @ self.widths)[:, None] / self.widths[signed]
        mean, square = np.zeros((2, len(rows), len(free) + len(signed)))
        for step in polling(range(steps + 1)):
            bound = self.bound(current)
            is_better = bound.values < values[rows]
            better = rows[is_better]
            values[better] = bound.values[is_better]
            best.shares[better], best.multipliers[better] = current.shares[is_better], current.multipliers[is_better]
            is_open = ~(values < enough)[rows]
            if step == steps or not is_open.any():
                break
            z = self.point(bound)
            on_shares = np.minimum(bound.pulls[:, free] * self.bends[free], 0) * z[:, free]
            gradient = np.hstack([on_shares, current.signs[:, signed] * z[:, signed]])
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient**2 - square)
            pace = _LAST_STEP ** (step / steps) * (1 - _MEMORY ** (step + 1)) ** 0.5 / (1 - _MOMENTUM ** (step + 1))
            moves = pace * mean / (np.sqrt(square) + TINY)
            current.shares[:, free] = (current.shares[:, free] - _SHARE_STEP * moves[:, : len(free)]).clip(0, 1)
            moved = current.multipliers[:, signed] - _MULTIPLIER_STEP * scales[rows] * moves[:, len(free) :]
            current.multipliers[:, signed] = np.maximum(moved, 0)
            if is_open.mean() < 0.8:
                rows, current, mean, square = rows[is_open], current.part(is_open), mean[is_open], square[is_open]
        return best


def _with_ancestors(floats: FloatCircuit, wanted: Array, is_alive: Array) -> Array:
    is_kept = wanted.copy()
    is_kept[floats.stages[0].nodes] = True
    for stage in reversed(floats.stages):
        for number, block in stage.reads.items():
            read = floats.stages[number].nodes
            is_kept[read] |= block[is_kept[stage.nodes]].any(axis=0) & is_alive[read]
    return is_kept
