"""Linear bounds on a circuit's pre-activations, by back-substitution, for many boxes at once.

Each node has a *slack*: a share of the sum of the magnitudes of its terms, which covers every rounding in a step that
reads it. It is 0 only where z is exactly 0. The lines around a node's value are moved apart by it, so that they pay
for the rounding in whichever bound uses them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.rationals import like, product, shortened
from sdn_exact.checker.shares.boxes import Boxes
from sdn_exact.checker.shares.tails import trim
from sdn_exact.encoding.circuit import Condition, Sign, Slope, negated
from sdn_exact.encoding.event_circuit import EventCircuit, FloatLayer
from sdn_exact.encoding.float_forms import rounded
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import LEAST_SIZE
from sdn_solvers.stopping import polling

STEEPNESS = 16.0
"""How fast a line inside a kink turns from one arm to the other. With a jump, rounding could decide which it is."""

_ENTRIES_AT_ONCE = 2**15


class Signs:
    """What is known of some nodes' z in each box: its ends, and `forms` (boxes, 2, inputs + 1) above z and -z.

    All of it may fail on a share of the box that is at most `lost`.
    """

    def __init__(self, circuit: EventCircuit, boxes: Boxes) -> None:
        self.circuit, self.boxes = circuit, boxes
        self.low: dict[int, Array] = {}
        self.high: dict[int, Array] = {}
        self.forms: dict[int, Array] = {}
        self.lost = np.zeros(len(boxes), boxes.origin.dtype)
        self._sure: dict[Condition, Array] = {}

    def surely(self, condition: Condition) -> Array:
        """Tell for each box whether the ends show that a condition holds throughout."""
        if condition not in self._sure:
            circuit, sign = self.circuit, self.circuit.conditions[condition >> 1]
            if isinstance(sign, Sign):
                low, high = self.low[sign.node], self.high[sign.node]
                low, high = (low, high) if sign.sign > 0 else (-high, -low)
                sure = high <= circuit.spacings[sign.node] if condition & 1 else low > 0
            else:
                sure = np.full(len(self.boxes), not condition & 1)
                for part in circuit.parts[condition & ~1]:
                    sure = sure | self.surely(negated(part)) if condition & 1 else sure & self.surely(part)
            self._sure[condition] = sure
        return self._sure[condition]

    def sufficient(self, condition: Condition, sign: Sign) -> Array:
        """Return for each box a form whose being positive implies a condition on a sign."""
        form = -self.forms[sign.node][:, int((sign.sign > 0) != bool(condition & 1))]
        if condition & 1:
            form[:, -1] += self.circuit.spacings[sign.node]
        return form


class _Lines(NamedTuple):
    """below · z + under <= v <= above · z + over, and least <= v <= most, for the `live` nodes. The rest have v = 0."""

    live: Array
    above: Array
    over: Array
    below: Array
    under: Array
    least: Array
    most: Array

    def of(self, boxes: slice) -> _Lines:
        """Keep some boxes, and the nodes that are live in them."""
        if not self.above.size:
            return _Lines(self.live, *(column[boxes] for column in self[1:]))
        kept = np.flatnonzero(np.any([column[boxes] != 0 for column in self[1:5]], axis=(0, 1)))
        return _Lines(self.live[kept], *(column[boxes].take(kept, 1) for column in self[1:]))


def linear_bounds(circuit: EventCircuit, boxes: Boxes, deviations: Array) -> Signs:
    """Bound each layer in turn, by the better of back-substitution and interval arithmetic; then `trim` its hinges."""
    signs = Signs(circuit, boxes)
    lines = [_inputs(signs)]
    for layer in polling(circuit.layers[1:]):
        middle, reach, size = _intervals(layer, lines, len(boxes))
        slack = np.where(size > 0, circuit.rounding * size + LEAST_SIZE, 0)
        rough = np.hstack([middle + reach + slack, reach - middle + slack])
        forms = _forms(signs, layer, lines, rough)
        forms[..., -1] += np.tile(slack, 2)
        tops = boxes.highest(forms)
        ends = np.minimum(tops, rough)
        ends[np.tile(size == 0, 2)] = 0
        hinges = np.tile([*map(circuit.is_kinked_hinge, layer.nodes)], 2)
        if deviations.any() and hinges.any():
            ends[:, hinges], losses = trim(boxes, forms[:, hinges], tops[:, hinges], ends[:, hinges], deviations)
            signs.lost += losses.sum(axis=1)
        high, low = ends[:, : len(layer.nodes)], -ends[:, len(layer.nodes) :]
        for row, node in enumerate(layer.nodes):
            signs.low[node], signs.high[node] = low[:, row], high[:, row]
            signs.forms[node] = forms[:, row :: len(layer.nodes)]
        lines.append(_relaxed(signs, layer, low, high, slack))
    return signs


def _inputs(signs: Signs) -> _Lines:
    boxes, count = signs.boxes, signs.circuit.inputs
    low, high = boxes.origin, boxes.origin + boxes.width
    for node in range(count):
        signs.low[node], signs.high[node] = low[:, node], high[:, node]
        if node in signs.circuit.tested:
            form = like(low, np.zeros((len(boxes), count + 1)))
            form[:, node], form[:, -1] = boxes.width[:, node], boxes.origin[:, node]
            signs.forms[node] = np.stack([form, -form], axis=1)
    no_lines = np.zeros(0)
    return _Lines(np.arange(count), no_lines, no_lines, no_lines, no_lines, low, high)


def _intervals(layer: FloatLayer, lines: list[_Lines], count: int) -> tuple[Array, Array, Array]:
    """Return the middle and the reach of each z by interval arithmetic, and the sum of the magnitudes of its terms."""
    middle = np.tile(like(lines[0].most, layer.bias), (count, 1))
    reach, size = np.zeros_like(middle), abs(middle)
    for depth, weights in layer.reads.items():
        read, weights = lines[depth], weights[:, lines[depth].live].T
        middle += (read.most + read.least) / 2 @ weights
        reach += (read.most - read.least) / 2 @ abs(weights)
        size += np.maximum(read.most, -read.least) @ abs(weights)
    return middle, reach, size


def _forms(signs: Signs, layer: FloatLayer, lines: list[_Lines], rough: Array) -> Array:
    """Return forms above each z, and then each -z; for a node that is plainly 0, just its `rough` bounds.

    A few boxes at a time have fewer live nodes, and fit the cache.
    """
    circuit, width = signs.circuit, len(layer.nodes)
    weights, constants = like(rough, np.zeros((*rough.shape, circuit.inputs))), rough.copy()
    may_die = np.array([_is_plain_relu(circuit, node) for node in layer.nodes])
    step = 1 + _ENTRIES_AT_ONCE // (width * max(len(read.live) for read in lines) + 1)
    for some in (slice(first, first + step) for first in range(0, len(rough), step)):
        rows = np.flatnonzero(~may_die | (rough[some, :width] > 0).any(axis=0))
        own, places = [read.of(some) for read in lines], (some, np.concatenate([rows, rows + width]))
        weights[places], constants[places] = _substituted(circuit, layer, rows, own)
    return signs.boxes.forms(weights, constants)


def _is_plain_relu(circuit: EventCircuit, index: int) -> bool:
    """Where intervals show that such a node is 0, better bounds on it would change nothing."""
    return circuit.nodes[index].is_hinge and not circuit.nodes[index].falling.first and index not in circuit.tested


def _substituted(circuit: EventCircuit, layer: FloatLayer, rows: Array, lines: list[_Lines]) -> tuple[Array, Array]:
    """Bound some z, then their -z, from above: last layer first, put a line for each value and a form for each z."""
    shape = len(lines[0].most), 2 * len(rows)
    constants = np.tile(like(lines[0].most, np.concatenate([layer.bias[rows], -layer.bias[rows]])), (shape[0], 1))
    pulls = {depth: weights[rows][:, lines[depth].live] for depth, weights in layer.reads.items()}
    pulls = {depth: np.vstack([pull, -pull]) for depth, pull in pulls.items()}
    while depth := max(pulls, default=0):
        pull, read, earlier = pulls.pop(depth), lines[depth], circuit.layers[depth]
        rising, bias = np.maximum(pull, 0), earlier.bias[read.live]
        falling = pull - rising
        constants += (rising @ (read.over + read.above * bias)[..., None])[..., 0]
        constants += (falling @ (read.under + read.below * bias)[..., None])[..., 0]
        on_z = rising * read.above[:, None]
        on_z += falling * read.below[:, None]
        for source, weights in earlier.reads.items():
            added = product(on_z.reshape(math.prod(shape), len(read.live)), weights[read.live][:, lines[source].live])
            added = added.reshape(*shape, added.shape[1])
            pulls[source] = pulls[source] + added if source in pulls else added
    return np.broadcast_to(pulls.get(0, 0.0), (*shape, circuit.inputs)), constants


def _relaxed(signs: Signs, layer: FloatLayer, low: Array, high: Array, slack: Array) -> _Lines:
    nodes = [signs.circuit.nodes[index] for index in layer.nodes]
    least_rising, most_rising = _slopes(signs, [node.rising for node in nodes])
    least_falling, most_falling = _slopes(signs, [node.falling for node in nodes])
    up, down = np.maximum(high, 0), np.minimum(low, 0)
    steepest = np.maximum(
        np.where(up > 0, np.maximum(most_rising, -least_rising), 0),
        np.where(down < 0, np.maximum(most_falling, -least_falling), 0),
    )
    above, over, most = _line_above(most_rising, least_falling, low, high)
    below, under, least = (-one for one in _line_above(-least_rising, -most_falling, low, high))
    live, slack = np.flatnonzero(steepest.any(axis=0)), slack * steepest
    return _Lines(live, *(one[:, live] for one in (above, over + slack, below, under - slack, least, most)))


def _line_above(rising: Array, falling: Array, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Return the slope and the offset of a line above a function with these two slopes, and its greatest value."""
    up, down = np.maximum(high, 0), np.minimum(low, 0)
    share = shortened(up / like(up, np.where(up > 0, up - down, 1)))
    share = np.where(rising >= falling, share, np.clip(0.5 + STEEPNESS * (2 * share - 1), 0, 1))
    slope = share * rising + (1 - share) * falling
    offset = np.maximum(np.maximum((rising - slope) * up, (falling - slope) * down), 0)
    ends = (np.maximum(z, 0) * rising + np.minimum(z, 0) * falling for z in (low, high, np.clip(0, low, high)))
    return slope, offset, np.maximum.reduce([*ends])


def _slopes(signs: Signs, slopes: list[Slope]) -> tuple[Array, Array]:
    """Return the least and the greatest value that each slope can take in each box."""
    values = [[rounded(*value.as_integer_ratio()) for value in (slope.first, slope.second)] for slope in slopes]
    first, second = like(signs.boxes.origin, np.array(values)).T
    if (first == second).all():
        return first, first
    is_first = np.column_stack([signs.surely(slope.if_first) for slope in slopes])
    is_second = np.column_stack([signs.surely(slope.if_second) for slope in slopes])
    one, other = np.where(is_second, second, first), np.where(is_first, first, second)
    return np.minimum(one, other), np.maximum(one, other)
