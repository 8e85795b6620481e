"""The arrays that the compiled search over peaks works in. `checker.peak_bounds` defines position, gate and adjoint.

Hinges and inputs are treated alike. Each has a z, its positive part (the *value*), a gate, an adjoint, and the
*product* of gate and adjoint. For an input z is the margin's slope, the adjoint is 1, and the product is the input.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.margin import Margin
from sdn_exact.obligations.peak_steps import NUMBER_TYPE, SLOT_TYPE, STEP_TYPE
from sdn_solvers.matrix import Array
from sdn_solvers.records import Record

TARGETS = 64
LAYOUTS = 8
NO_NODE = -1
_MOST_VARIABLES, _TABLEAU_BYTES = 1000, 1 << 28
_MOST_LEVELS, _MOST_LP_LEVELS = 200, 80
_STEPS = 60_000
_MOST_WIDE_INPUTS, _WIDE_HINGES_AN_INPUT = 11, 8


class FlatMargin(NamedTuple):
    """A `Margin`, with what makes passes over it quick."""

    weights: Array
    transposed: Array
    bias: Array
    blocks: Array
    reads: Array  # of Span: the nodes that each one reads
    readers: Array  # of Span: those that read it
    inputs: int
    first_lead: int
    last_lead: int
    spans: Array
    metric: Array  # for each input, how little the hinges depend on it
    error: float
    is_wide: bool  # whether there are so many hinges for each input that halving boxes beats cutting them


class Span(Record):
    start: int
    stop: int


def flatten(margin: Margin) -> FlatMargin:
    weights, inputs = margin.weights, margin.inputs
    importance = np.zeros(len(weights))
    importance[-1] = 1
    for block in range(len(margin.blocks) - 1, 1, -1):
        start, stop = margin.blocks[block - 1 : block + 1]
        importance[:start] += importance[start:stop] @ abs(weights[start:stop, :start])
    dependence = importance @ weights[:, :inputs] ** 2
    metric = 1 / np.maximum(dependence / (dependence.max() or 1), 1e-6)
    hinges = int((importance[inputs:] > 1e-6 * importance[inputs:-1].max()).sum())
    return FlatMargin(
        weights,
        weights.T.copy(),
        margin.bias,
        margin.blocks,
        _spans(weights),
        _spans(weights.T),
        inputs,
        margin.first_lead,
        margin.last_lead,
        margin.spans,
        metric,
        margin.error,
        is_wide=inputs <= _MOST_WIDE_INPUTS and hinges >= _WIDE_HINGES_AN_INPUT * inputs,
    )


def _spans(matrix: Array) -> Array:
    is_used = matrix != 0
    stops = np.where(is_used.any(axis=1), len(matrix) - is_used[:, ::-1].argmax(axis=1), 0)
    return Span.from_columns(start=is_used.argmax(axis=1), stop=stops)


class NodeRange(Record):
    """What the branch in hand says of a node."""

    low: float
    high: float
    chord: float  # the slope of the line above its value
    below: float  # and of the line below
    gate_low: float
    gate_high: float
    adjoint_low: float
    adjoint_high: float
    product_low: float
    product_high: float
    free_low: float  # `low`, before the branch's own bound on the node


class Progress(Record):
    nanoseconds: float  # of work, estimated from counts so that a search is repeatable
    visits: int
    steps: int  # how many of the stack's are in use, and likewise
    slots: int
    numbers: int


class Stack(NamedTuple):
    """The open branches, one a level, and the steps that have led to them. The search works on the highest."""

    lower: Array
    upper: Array
    depth: Array  # how many cuts have made the branch
    steps: Array
    slots: Array
    numbers: Array
    progress: Progress


class Scratch(NamedTuple):
    """Working arrays, with one entry for each node unless they say otherwise."""

    ranges: Array  # of NodeRange
    lanes: Array  # (nodes, 2 · TARGETS): many back-substitutions side by side
    totals: Array  # for each lane
    middle: Array
    reach: Array
    active: Array  # a list of nodes
    input_rates: Array  # (nodes, inputs): how fast the bounds on z change with each input
    box: Array  # (2, nodes): the positions of a stretched box
    weights: Array  # as a proof states them: forward, then backward; NaN for a default
    pull: Array  # the coefficient that the forward weights give each value, or each input
    push: Array  # the coefficient that the backward weights give each product
    gates: Array  # with the offsets: a line for each product
    offsets: Array
    nearest: Array  # for each input: of the gradients that a box may hold, a mixture near the peaks' cone
    direction: Array  # for each input
    z: Array  # at the optimum of the relaxation, as are the next three
    value: Array
    adjoint: Array
    product: Array
    scores: Array


class Variables(Record):
    """How a layout expresses a node. A column is 0 if the quantity is `slope` times z, or `gate` times the adjoint."""

    value_column: int
    value_middle: float
    value_half: float
    slope: float
    product_column: int
    product_middle: float
    product_half: float
    gate: float
    z_scale: float
    adjoint_scale: float


class Row(Record):
    """An inequality, by its coefficients on one node, on the height and on the objective."""

    node: int
    on_z: float
    on_value: float
    on_adjoint: float
    on_product: float
    on_height: float
    on_objective: float


class Inequality(Record):
    """One of those that make a node's hull: its coefficients, and its slack with no share at the upper end."""

    on_z: float
    on_value: float
    on_adjoint: float
    on_product: float
    on_share: float
    slack: float
    scale: float


class Relaxations(NamedTuple):
    """Each level's LP. A *layout* fixes the variables; a branch keeps its ancestor's until that is much too large."""

    size: Array  # for each layout, the number of variables; variable 0 is the objective
    variables: Array  # of Variables, (layouts, nodes)
    layout: Array  # for each level; -1 if it has no LP yet
    place: Array  # for each level, where its LP is kept
    point: Array  # for each place, as are the next three
    costs: Array
    inverse: Array  # (variables, variables): the rate of each variable in the slack of each tight row
    tight: Array  # of Row
    entering: Array  # of one Row
    row: Array
    rates: Array
    hull: Array  # of Inequality


Workspace = tuple[Stack, Scratch, Relaxations]


def new_workspace(nodes: int, inputs: int) -> Workspace:
    return _new_stack(nodes), _new_scratch(nodes, inputs), _new_relaxations(nodes)


def _new_stack(nodes: int) -> Stack:
    return Stack(
        lower=np.empty((_MOST_LEVELS, nodes)),
        upper=np.empty((_MOST_LEVELS, nodes)),
        depth=np.zeros(_MOST_LEVELS, np.int64),
        steps=np.empty(_STEPS, STEP_TYPE),
        slots=np.empty(16 * _STEPS, SLOT_TYPE),
        numbers=np.empty(16 * _STEPS, NUMBER_TYPE),
        progress=Progress.new(),
    )


def _new_scratch(nodes: int, inputs: int) -> Scratch:
    shapes = {
        "lanes": (nodes, 2 * TARGETS),
        "totals": 2 * TARGETS,
        "input_rates": (nodes, inputs),
        "box": (2, nodes),
        "weights": 2 * nodes,
        "nearest": inputs,
        "direction": inputs,
    }
    arrays = {name: np.zeros(shapes.get(name, nodes)) for name in Scratch._fields}
    others = {"ranges": NodeRange.zeros(nodes), "active": np.zeros(nodes, np.int64)}
    return Scratch(**arrays | others)


def _new_relaxations(nodes: int) -> Relaxations:
    variables = min(2 * nodes + 1, _MOST_VARIABLES)
    places = min(_MOST_LP_LEVELS, _TABLEAU_BYTES // (8 * variables**2))
    return Relaxations(
        size=np.zeros(LAYOUTS, np.int64),
        variables=Variables.zeros(LAYOUTS * nodes).reshape(LAYOUTS, nodes),
        layout=np.full(_MOST_LEVELS, -1),
        place=np.zeros(_MOST_LEVELS, np.int64),
        point=np.empty((places, variables)),
        costs=np.empty((places, variables)),
        inverse=np.empty((places, variables, variables)),
        tight=Row.zeros(places * variables).reshape(places, variables),
        entering=Row.zeros(1),
        row=np.zeros(variables),
        rates=np.zeros(variables),
        hull=Inequality.zeros(8),
    )
