"""An event's circuit in flat arrays, and the state of the kernel that bounds it."""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.circuit import Sign
from sdn_exact.encoding.event_circuit import EventCircuit
from sdn_exact.encoding.float_forms import rounded
from sdn_exact.encoding.measure import CATEGORY
from sdn_exact.specs.branch_and_bound.flat_circuit import record_type
from sdn_solvers.matrix import Array
from sdn_solvers.row_sums import CHUNK

NODE = record_type(
    rising_first=np.float64,
    rising_second=np.float64,
    falling_first=np.float64,
    falling_second=np.float64,
    if_rising=np.int64,  # the conditions for the first slopes
    if_falling=np.int64,
    is_switch=np.bool_,  # whether some slope depends on its sign
    may_trim=np.bool_,
    tested=np.int64,  # its place among the tested nodes, or -1
)
LAYER = record_type(
    start=np.int64,  # the number of its first node
    count=np.int64,
    width=np.int64,  # the count, padded to whole chunks
    first_read=np.int64,  # it reads only nodes from here up to `stop_read`
    stop_read=np.int64,
    starts_strand=np.bool_,  # whether neither it nor any later layer reads an earlier one, but for the inputs
    stop_test=np.int64,  # the tests before this one can be decided once it is bounded
)
TEST = record_type(
    condition=np.int64,
    node=np.int64,  # that of a sign, or -1 for a conjunction
    sign=np.int64,
    spacing=np.float64,
    first_part=np.int64,
    stop_part=np.int64,
)
KINK = record_type(
    above=np.float64,  # below · z + under <= v <= above · z + over
    over=np.float64,
    below=np.float64,
    under=np.float64,
    gap=np.float64,  # how far apart those lines are, on average
    reads=np.int64,  # how many symbols its z reads
    blame=np.float64,
)


class FlatEvent(NamedTuple):
    """Nodes are numbered layer by layer, with padding."""

    weights: Array  # (read node, reading node)
    magnitudes: Array
    bias: Array
    nodes: Array
    layers: Array
    tests: Array  # the conditions that slopes depend on, in an order in which they can be decided
    parts: Array
    group_ends: Array  # where the inputs of each one-hot group start in `grouped`, and then where the last stops
    grouped: Array
    singles: Array  # the other inputs
    counting: Array  # 0, 1, 2, ...
    conditions: int
    rounding: float


class Workspace(NamedTuple):
    """A *symbol* is the constant 1, an input's t, or the value of a *kink*: a node that is not linear in the box."""

    values: Array  # (symbols, nodes): each value as a form in the symbols
    layer: Array  # (symbols, width): likewise each z of the layer in hand
    pulls: Array  # (2, symbols, width): the weight on each symbol when bounding z, and -z
    on_kinks: Array  # (symbols, width): the weight on each kink's z
    kink_forms: Array  # (symbols, symbols): a kink's z is its column
    kinks: Array  # by symbol
    directions: Array  # (symbols, inputs): how much each input moves a kink
    switching: Array  # the same for all the undecided switches
    ranges: Array  # (3, nodes): the middle, reach and size of each value
    intervals: Array  # (3, width): the same for each z of the layer
    tops: Array  # (2, width): upper bounds on z and -z
    scales: Array  # (width,): the slope of each linear node
    live: Array
    is_live: Array
    low: Array
    high: Array
    is_sure: Array  # by condition


class Batch(NamedTuple):
    """The arrays of `Boxes`, and the `deviations` at which to trim each."""

    origin: Array
    width: Array
    allowed: Array
    fineness: Array
    is_even: Array
    deviations: Array


class Findings(NamedTuple):
    """What the kernel finds for each box."""

    ends: Array  # (tested, 2, boxes): bounds on z
    forms: Array  # (tested, boxes, 2, inputs + 1)
    slacks: Array  # (tested, boxes)
    blame: Array  # (boxes, inputs): how much of the forms' looseness is due to each input's width
    kinks: Array
    lost: Array


def flatten(circuit: EventCircuit) -> FlatEvent:
    widths = [-(-len(layer.nodes) // CHUNK) * CHUNK for layer in circuit.layers]
    starts = [*accumulate(widths, initial=0)]
    spans = [slice(start, start + len(layer.nodes)) for start, layer in zip(starts, circuit.layers)]
    numbers = {node: starts[depth] + row for node, (depth, row) in circuit.places.items()}
    weights, bias, layers = np.zeros((starts[-1], starts[-1])), np.zeros(starts[-1]), []
    tests, parts, depths = _tests(circuit, numbers)
    for depth, layer in enumerate(circuit.layers):
        bias[spans[depth]] = layer.bias
        for read, matrix in layer.reads.items():
            weights[spans[read], spans[depth]] = matrix.T
        reads = spans[min(layer.reads, default=0)].start, spans[max(layer.reads, default=0)].stop
        is_first = not any(0 < read < depth for later in circuit.layers[depth:] for read in later.reads)
        stop_test = np.searchsorted(depths, depth, "right")
        layers.append((starts[depth], len(layer.nodes), widths[depth], *reads, is_first, stop_test))
    groups = [axis.inputs for axis in circuit.axes if axis.kind == CATEGORY]
    return FlatEvent(
        weights,
        abs(weights),
        bias,
        _nodes(circuit, numbers, starts[-1], tests),
        np.array(layers, LAYER),
        tests,
        parts,
        np.array([*accumulate(map(len, groups), initial=0)], np.int64),
        np.array([index for group in groups for index in group], np.int64),
        np.array([axis.inputs[0] for axis in circuit.axes if axis.kind != CATEGORY], np.int64),
        np.arange(starts[-1] + 2),
        2 * len(circuit.conditions),
        circuit.rounding,
    )


def _nodes(circuit: EventCircuit, numbers: dict[int, int], count: int, tests: Array) -> Array:
    nodes, tested = np.zeros(count, NODE), {node: place for place, node in enumerate(circuit.tested)}
    for index, number in numbers.items():
        sides = circuit.nodes[index].rising, circuit.nodes[index].falling
        slopes = (rounded(*slope.as_integer_ratio()) for side in sides for slope in (side.first, side.second))
        nodes[number] = (
            *slopes,
            *circuit.switches(index),
            False,
            circuit.is_kinked_hinge(index),
            tested.get(index, -1),
        )
    nodes["is_switch"][tests["node"][tests["node"] >= 0]] = True
    return nodes


def _tests(circuit: EventCircuit, numbers: dict[int, int]) -> tuple[Array, Array, list[int]]:
    """Return the conditions that slopes depend on, their parts, and for each the last layer that it reads."""
    needed = {switch >> 1 for node in numbers for switch in circuit.switches(node)}
    for position in reversed(range(len(circuit.conditions))):
        if position in needed and not isinstance(condition := circuit.conditions[position], Sign):
            needed.update(part >> 1 for part in condition.parts)
    depths, tests, parts = dict[int, int](), {}, list[int]()
    for position in sorted(needed):
        if isinstance(condition := circuit.conditions[position], Sign):
            node = condition.node
            depths[position] = circuit.places[node][0]
            tests[position] = (2 * position, numbers[node], condition.sign, circuit.spacings[node], 0, 0)
        else:
            depths[position] = max((depths[part >> 1] for part in condition.parts), default=0)
            tests[position] = (2 * position, -1, 0, 0.0, len(parts), len(parts) + len(condition.parts))
            parts += condition.parts
    order = sorted(tests, key=depths.__getitem__)
    return np.array([tests[one] for one in order], TEST), np.array(parts, np.int64), [depths[one] for one in order]


def workspace(flat: FlatEvent) -> Workspace:
    count, inputs, width = len(flat.bias), flat.layers[0]["count"], flat.layers["width"].max()
    symbols = 1 + flat.layers["count"].sum()
    return Workspace(
        values=np.empty((symbols, count)),
        layer=np.empty((symbols, width)),
        pulls=np.empty((2, symbols, width)),
        on_kinks=np.empty((symbols, width)),
        kink_forms=np.empty((symbols, symbols)),
        kinks=np.empty(symbols, KINK),
        directions=np.empty((symbols, inputs)),
        switching=np.empty(inputs),
        ranges=np.empty((3, count)),
        intervals=np.empty((3, width)),
        tops=np.empty((2, width)),
        scales=np.empty(width),
        live=np.empty(count, np.int64),
        is_live=np.zeros(count, np.bool_),
        low=np.empty(count),
        high=np.empty(count),
        is_sure=np.empty(flat.conditions, np.bool_),
    )


def findings(boxes: int, tested: int, inputs: int) -> Findings:
    arrays = (tested, 2, boxes), (tested, boxes, 2, inputs + 1), (tested, boxes), (boxes, inputs)
    ends, forms, slacks, blame = map(np.zeros, arrays)
    return Findings(ends, forms, slacks, blame, np.zeros(boxes, np.int64), np.zeros(boxes))
