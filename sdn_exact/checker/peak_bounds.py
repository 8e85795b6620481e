"""What a branch says of a peak, for many branches at once. docs/peak-proofs.md proves each rule, and its rounding.

At a peak each node lies on a staircase. A hinge has z < 0 and the gate 0, or z = 0, or z > 0 and the gate 1. An input
is its own gate, and the margin's slope along it takes the place of z: at most 0 below the input's top, and at least 0
above its bottom. The *position* z + gate says where on the staircase a node is, and a branch bounds each position.

Arrays are (branches, nodes). Every exact quantity lies in [-1, 1], so one absolute `error` covers any bound.
The rules run on rationals if the margin's weights are those.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.rationals import like, product, shortened
from sdn_exact.encoding.margin import Margin
from sdn_solvers.matrix import Array

STEEPNESS = 2.0
"""How fast the line below a hinge turns from one arm to the other. With a jump, rounding could decide which it is."""


class PeakBounds(NamedTuple):
    """Bounds on each node's z, its gate, and its adjoint: the rate of the margin in its value."""

    low: Array
    high: Array
    gate_low: Array
    gate_high: Array
    adjoint_low: Array
    adjoint_high: Array

    @property
    def is_contradicted(self) -> Array:
        return np.logical_or.reduce((self.low > self.high) | (self.gate_low > self.gate_high), axis=1)

    def adjoint_high_at(self, gate: Array) -> Array:
        """A hinge's gate is fractional only where its adjoint is negative."""
        return np.where(gate % 1 == 0, self.adjoint_high, np.minimum(self.adjoint_high, 0))


def _level(position: Array) -> Array:
    """Return the z at a position. It is exact for positions from -1 to 2."""
    return np.minimum(position, 0) + np.maximum(position - 1, 0)


def _positive_share(low: Array, high: Array) -> Array:
    positive, negative = np.maximum(high, 0), np.maximum(-low, 0)
    return shortened(positive / like(low, np.where(positive > 0, positive + negative, 1)))


def _slope_below(chord: Array) -> Array:
    return np.clip(0.5 + STEEPNESS * (2 * chord - 1), 0, 1)


def preactivation_bounds(margin: Margin, lower: Array, upper: Array) -> tuple[Array, Array]:
    """Bound each hinge's z block by block, by back-substitution and by intervals. An input keeps its position's z."""
    lower, upper = like(margin.weights, lower), like(margin.weights, upper)
    low, high, inputs = _level(lower), _level(upper), margin.inputs
    least, most, chord = np.zeros((3, *low.shape), low.dtype)
    least[:, :inputs], most[:, :inputs] = np.clip(lower[:, :inputs], 0, 1), np.clip(upper[:, :inputs], 0, 1)
    blocks = [slice(*ends) for ends in pairwise(margin.blocks.tolist())]
    for depth, block in enumerate(blocks):
        rows, bias = margin.weights[block, : block.start], margin.bias[block]
        bottom, top = _image(rows.T, least[:, : block.start], most[:, : block.start])
        if depth:
            bounds = _substituted(margin, blocks[:depth], np.vstack([rows, -rows]), (low, high, chord, least, most))
            top, bottom = np.minimum(top, bounds[:, : len(rows)]), np.maximum(bottom, -bounds[:, len(rows) :])
        low[:, block] = np.maximum(low[:, block], bias + bottom - margin.error)
        high[:, block] = np.minimum(high[:, block], bias + top + margin.error)
        least[:, block], most[:, block] = np.maximum(low[:, block], 0), np.maximum(high[:, block], 0)
        chord[:, block] = _positive_share(low[:, block], high[:, block])
    return low, high


def _image(matrix: Array, low: Array, high: Array) -> tuple[Array, Array]:
    middle, reach = product((high + low) / 2, matrix), product((high - low) / 2, abs(matrix))
    return middle - reach, middle + reach


def _substituted(margin: Margin, earlier: list[slice], rows: Array, known: tuple[Array, ...]) -> Array:
    """Bound rows · v from above: last block first, put a line for each value, and a form for each pre-activation."""
    low, high, chord, least, most = known
    inputs, total = margin.inputs, np.zeros((len(low), len(rows)), low.dtype)
    pulls = [rows[:, block] for block in (slice(inputs), *earlier)]  # shared by the branches, until they differ
    for depth, block in reversed([*enumerate(earlier)]):
        pull, above, below = pulls.pop(), chord[:, block], _slope_below(chord[:, block])
        offset = np.maximum(-above * low[:, block], (1 - above) * high[:, block])
        rising, falling = np.maximum(pull, 0), np.minimum(pull, 0)
        constants = offset + above * margin.bias[block], below * margin.bias[block]
        total += (rising @ constants[0][..., None] + falling @ constants[1][..., None])[..., 0]
        for place, read in enumerate((slice(inputs), *earlier[:depth])):
            if (weights := margin.weights[block, read]).any():
                added = rising @ (above[..., None] * weights) + falling @ (below[..., None] * weights)
                pulls[place] = pulls[place] + added
    ends = np.maximum(pulls[0], 0) @ most[:, :inputs, None] + np.minimum(pulls[0], 0) @ least[:, :inputs, None]
    return total + ends[..., 0]


def peak_bounds(margin: Margin, lower: Array, upper: Array) -> PeakBounds:
    """Bound the pre-activations forwards, and then the adjoints backwards. An input's adjoint is 1."""
    low, high = preactivation_bounds(margin, lower, upper)
    gate_low, gate_high = like(low, np.clip(lower, 0, 1)), like(low, np.clip(upper, 0, 1))
    bounds = PeakBounds(low, high, gate_low, gate_high, *np.ones((2, *low.shape), low.dtype))
    least, most = np.zeros((2, *low.shape), low.dtype)  # of gate · adjoint
    least[:, -1] = most[:, -1] = 1
    starts = [0, *margin.blocks[:-1].tolist(), len(margin.bias) - 1]
    for start, stop in reversed([*pairwise(starts)]):
        part = PeakBounds(*(array[:, start:stop] for array in bounds))
        bottom, top = _image(margin.weights[stop:, start:stop], least[:, stop:], most[:, stop:])
        bottom, top = bottom - margin.error, top + margin.error
        if start:
            part.adjoint_low[:], part.adjoint_high[:] = bottom, top
            part.gate_low[bottom > 0] = np.ceil(part.gate_low[bottom > 0])
            part.gate_high[bottom > 0] = np.floor(part.gate_high[bottom > 0])
        else:
            part.low[:], part.high[:] = np.maximum(part.low, bottom), np.minimum(part.high, top)
        part.gate_low[part.low > 0], part.gate_high[part.high < 0] = 1, 0
        gates = part.gate_low, part.gate_high
        least[:, start:stop] = np.minimum(*(gate * part.adjoint_low for gate in gates))
        most[:, start:stop] = np.maximum(*(gate * part.adjoint_high_at(gate) for gate in gates))
    return bounds


def greatest_height(margin: Margin) -> float:
    """Bound the margin on any island: from a higher point, some axis has a segment 2R long within the class."""
    bounds = peak_bounds(margin, *margin.unbounded()[:, None])
    slopes = np.maximum(-bounds.low[0], bounds.high[0])[: margin.inputs]
    return min((slopes * margin.spans)[margin.spans <= 1].tolist(), default=math.inf)


def are_refuted(margin: Margin, bounds: PeakBounds, stated: Array) -> Array:
    """Decide for each branch whether a weighted sum of equations, which is 0 at a peak, is below 0 throughout.

    `stated` has a weight for each node's forward equation, then one for its backward equation, or NaN for a default.
    The first weight, since an input has no forward equation, is that of the equation for the margin's height.
    """
    inputs, height = margin.inputs, like(margin.weights, np.nan_to_num(stated[:, :1]))
    forward, backward = _completed(margin, bounds, height, stated)
    pull, push = product(forward, margin.weights), product(backward, margin.weights.T) + height * margin.bias
    on_value, on_z, on_product, on_adjoint = pull.copy(), -forward, push, -backward
    on_value[:, :inputs], on_z[:, :inputs] = height, -backward[:, :inputs]
    on_product[:, :inputs], on_adjoint[:, :inputs] = pull[:, :inputs], 0
    on_z[:, -1:] -= height
    # Each node lies in the hull of the two ends of its staircase, and its term is greatest at a corner of one.
    kink, ends = np.minimum(np.maximum(bounds.low, 0), bounds.high), []
    for z, gate in ((bounds.low, bounds.gate_low), (bounds.high, bounds.gate_high)):
        rate, highest = on_product * gate + on_adjoint, bounds.adjoint_high_at(gate)
        highest[:, :inputs] = 1
        along = np.maximum(*(on_value * np.maximum(at, 0) + on_z * at for at in (z, kink)))
        ends.append(along + np.maximum(rate * bounds.adjoint_low, rate * highest))
    total = np.maximum(*ends).sum(axis=1) + forward @ margin.bias + backward[:, -1]
    size = abs(forward).sum(axis=1) + abs(backward).sum(axis=1) + abs(height[:, 0])
    return total < -margin.error * (size + margin.error)


def _completed(margin: Margin, bounds: PeakBounds, height: Array, stated: Array) -> tuple[Array, Array]:
    """Fill in the weights that back-substitution would take. Any others would be as sound."""
    forward, backward = np.split(like(margin.weights, np.nan_to_num(stated)), 2, axis=1)
    lacks_forward, lacks_backward = np.split(np.isnan(stated), 2, axis=1)
    forward[:, : margin.inputs] = 0
    blocks = [slice(*ends) for ends in pairwise(margin.blocks.tolist())]
    for block in reversed(blocks):
        pull = product(forward[:, block.stop :], margin.weights[block.stop :, block])
        chord = _positive_share(bounds.low[:, block], bounds.high[:, block])
        np.copyto(
            forward[:, block], pull * np.where(pull > 0, chord, _slope_below(chord)), where=lacks_forward[:, block]
        )
    for block in blocks:
        push = product(backward[:, : block.start], margin.weights[block, : block.start].T) + height * margin.bias[block]
        share = _positive_share(bounds.adjoint_low[:, block], bounds.adjoint_high[:, block])
        bottom, top = bounds.gate_low[:, block], bounds.gate_high[:, block]
        gate = bottom + (top - bottom) * np.where(push > 0, share, 1 - share)
        np.copyto(backward[:, block], push * gate, where=lacks_backward[:, block])
    return forward, backward
