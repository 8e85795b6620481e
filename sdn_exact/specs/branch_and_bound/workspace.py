"""The arrays that the compiled search works in. As everywhere here, z is a node's pre-activation."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from sdn_exact.specs.branch_and_bound.flat_circuit import FEW_INPUTS, record_type
from sdn_solvers.matrix import Array

LANES = 64
LAYOUTS = 6
TIED = -2
"""In place of a column: a difference neuron that is read from its link, which spares a variable and an equation."""
BOUNDS, SPLIT, CUT, REFUTE, CONFLICT = range(5)
"""A trace is a run of floats, one entry for each step of a proof:

    BOUNDS, n, then n × (2 · node + 1 if upper, bound)      SPLIT, condition      CUT, input, at, 1 if above is first
    REFUTE, n, then n × (node, weight)                      CONFLICT
"""

LINES = record_type(slope=np.float64, other_slope=np.float64, offset=np.float64)
"""Two lines in z, perhaps equal, that bound a value on one side. The first is the closer over most of z's range."""
ENDS = record_type(
    least_at_lower=np.float64, greatest_at_lower=np.float64, least_at_upper=np.float64, greatest_at_upper=np.float64
)
"""The range of a value at the lower and at the upper bound of z."""
ORIGIN = record_type(condition=np.int64, score=np.float64, parent_optimum=np.float64)
"""The split that made a branch. Its condition is 0 if there is nothing to learn from it."""
PSEUDOCOST = record_type(rate=np.float64, samples=np.float64)
"""The mean drop in the optimum for each unit of a split's score, and how many splits that is the mean of."""
REACH = record_type(above=np.float64, below=np.float64)
"""How far z can go above and below 0."""
_WRITTEN, _SPENT = record_type(entries=np.int64), record_type(nanoseconds=np.float64)


class BranchStack(NamedTuple):
    """The open branches, one a level. The search works on the highest."""

    lower: Array
    upper: Array
    known: Array
    changed: Array  # bounds before this node are as tight as back-substitution makes them
    priority: Array  # how near the parent's best point came to the goal
    origin: Array  # of ORIGIN
    trace: Array
    written: Any  # a record, so that kernels can change it: the `entries` of the trace that are in use


class NodeBounds(NamedTuple):
    """What the branch in hand says of each node."""

    above: Array  # of LINES
    below: Array  # of LINES
    ends: Array  # of ENDS
    least: Array
    greatest: Array
    is_linear: Array
    size: Array  # at least the sum of the magnitudes of the terms of z: rounding errors are relative to it
    goal_signs: Array  # the sign that the goal needs z to have, or 0
    goal_conditions: Array  # for each condition, 1 or -1 if the goal rests on its being true or false
    is_pending: Array  # for each condition, whether it is open and a slope or an unmet disjunction waits for it


class Scratch(NamedTuple):
    """Working arrays, with one entry for each node unless they say otherwise."""

    lanes: Array  # (nodes, LANES): many back-substitutions side by side
    totals: Array  # for each lane, its bound
    errors: Array  # for each lane, the magnitudes that its rounding error is relative to
    targets: Array  # the nodes whose bounds are being tightened
    rows: Array  # integers for any brief use
    input_rates: Array  # (nodes, FEW_INPUTS): how fast the bounds on z change with each input
    weight: Array  # the weights of a certificate
    adjoint: Array  # the coefficient that they give each value
    abs_adjoint: Array  # the same without cancellation
    tied_adjoint: Array  # the coefficient that they should give the value of each tied difference neuron
    preactivations: Array
    values: Array
    relaxed: Array  # the values at the optimum of the relaxation
    point: Array  # the inputs of a candidate
    attribution: Array  # how much of the scores is due to the node's range
    margins: Array  # for each condition: positive iff it holds at the point in hand
    scores: Array  # for each condition, or each input: how good a split on it seems
    ranks: Array  # the conditions' scores, corrected by their pseudocosts
    best_margins: Array  # for each condition and its negation, the greatest margin that the bounds allow
    pseudocosts: Array  # of PSEUDOCOST, for each condition and its negation
    spent: Any  # a record: the `nanoseconds` of work, estimated from counts so that a search is repeatable


class RelaxationStack(NamedTuple):
    """Each level's LP. A *layout* fixes the variables; a branch keeps its ancestor's until that is much too large."""

    # One for each layout:
    size: Array  # the number of variables; variable 0 is the depth inside the goal
    column: Array  # each node's variable, or -1, or TIED
    middle: Array  # a node's value is middle + half · variable
    half: Array
    forms: Array  # (nodes, variables): z is center + forms · variables
    center: Array
    length: Array  # how many variables z reads; -1 if it is left out
    span: Array  # the same for the value of a tied difference neuron, which has its link's row of `forms` and `center`
    norm: Array
    reach: Array  # of REACH
    # One for each level:
    layout: Array
    point: Array
    costs: Array
    inverse: Array  # (variables, variables): the rate of each variable in the slack of each tight row
    row_node: Array
    row_on_z: Array  # the tight row's coefficient on its node's z
    row_on_value: Array
    # The row being pivoted in:
    row: Array
    rates: Array


def new_stack(nodes: int, conditions: int, levels: int, trace: int) -> BranchStack:
    return BranchStack(
        lower=np.empty((levels, nodes)),
        upper=np.empty((levels, nodes)),
        known=np.empty((levels, conditions), np.int8),
        changed=np.zeros(levels, np.int64),
        priority=np.zeros(levels),
        origin=np.zeros(levels, ORIGIN),
        trace=np.empty(trace),
        written=np.zeros(1, _WRITTEN)[0],
    )


def new_node_bounds(nodes: int, conditions: int) -> NodeBounds:
    return NodeBounds(
        above=np.zeros(nodes, LINES),
        below=np.zeros(nodes, LINES),
        ends=np.zeros(nodes, ENDS),
        least=np.zeros(nodes),
        greatest=np.zeros(nodes),
        is_linear=np.zeros(nodes, np.bool_),
        size=np.zeros(nodes),
        goal_signs=np.zeros(nodes, np.int8),
        goal_conditions=np.zeros(conditions, np.int8),
        is_pending=np.zeros(conditions, np.bool_),
    )


def new_scratch(nodes: int, conditions: int) -> Scratch:
    return Scratch(
        lanes=np.zeros((nodes + 1, LANES)),
        totals=np.zeros(LANES),
        errors=np.zeros(LANES),
        targets=np.zeros(nodes + 4, np.int64),
        rows=np.zeros(nodes + 4, np.int64),
        input_rates=np.zeros((nodes, FEW_INPUTS)),
        weight=np.zeros(nodes),
        adjoint=np.zeros(nodes),
        abs_adjoint=np.zeros(nodes),
        tied_adjoint=np.zeros(nodes),
        preactivations=np.zeros(nodes),
        values=np.zeros(nodes),
        relaxed=np.zeros(nodes),
        point=np.zeros(nodes),
        attribution=np.zeros(nodes),
        margins=np.zeros(conditions),
        scores=np.zeros(conditions),
        ranks=np.zeros(conditions),
        best_margins=np.zeros(2 * conditions),
        pseudocosts=np.zeros(2 * conditions, PSEUDOCOST),
        spent=np.zeros(1, _SPENT)[0],
    )


def new_relaxations(nodes: int, variables: int, levels: int) -> RelaxationStack:
    middle, half, center, norm = np.empty((4, LAYOUTS, nodes))
    column, length, span = np.empty((3, LAYOUTS, nodes), np.int64)
    point, costs, row_on_z, row_on_value = np.empty((4, levels, variables))
    return RelaxationStack(
        size=np.zeros(LAYOUTS, np.int64),
        column=column,
        middle=middle,
        half=half,
        forms=np.empty((LAYOUTS, nodes, variables)),
        center=center,
        length=length,
        span=span,
        norm=norm,
        reach=np.empty((LAYOUTS, nodes), REACH),
        layout=np.full(levels, -1),
        point=point,
        costs=costs,
        inverse=np.empty((levels, variables, variables)),
        row_node=np.empty((levels, variables), np.int64),
        row_on_z=row_on_z,
        row_on_value=row_on_value,
        row=np.zeros(variables),
        rates=np.zeros(variables),
    )
