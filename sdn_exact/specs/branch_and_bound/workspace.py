"""The arrays that the compiled search works in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.specs.branch_and_bound.flat_circuit import FEW_INPUTS
from sdn_solvers.matrix import Array

LANES = 64
BASES = 6
TIED = -2
"""In place of a column: a difference neuron that is read from its link, which spares a variable and an equation."""
BOUNDS, SPLIT, CUT, REFUTE, CONFLICT = range(5)
"""A trace is a run of floats, one entry for each step of a proof:

    BOUNDS, n, then n × (2 · node + 1 if upper, bound)      SPLIT, condition      CUT, input, at, 1 if above is first
    REFUTE, n, then n × (node, weight)                      CONFLICT
"""


class Stack(NamedTuple):
    """The open branches, one a level. The search works on the highest."""

    lower: Array
    upper: Array
    known: Array
    changed: Array  # bounds before this node are as tight as back-substitution makes them
    promise: Array  # how near the parent's best point came to the goal
    origin: Array  # the condition that made the branch, or 0 if there is nothing to learn from it
    stake: Array  # (levels, 2): that condition's score, and the parent's optimum
    trace: Array  # entry 0 counts the entries used


class Hull(NamedTuple):
    """What the branch in hand says of each node."""

    lines: Array  # (nodes, 4, 2): slope and offset of two lines above the value, then of two below
    ends: Array  # (nodes, 4): the least and greatest value at the test's lower bound, then at its upper bound
    least: Array
    greatest: Array
    is_linear: Array
    size: Array  # at least the sum of the magnitudes in the node's test: rounding errors are relative to it
    wanted: Array  # the sign that the goal needs the test to have, or 0
    needed: Array  # for each condition, 1 or -1 if the goal rests on its being true or false


class Scratch(NamedTuple):
    lanes: Array  # (nodes, LANES): many back-substitutions side by side
    totals: Array
    errors: Array
    targets: Array
    rows: Array
    spread: Array  # (nodes, FEW_INPUTS): how fast the bounds on each test change with each input
    weight: Array  # the weights of a certificate
    lift: Array  # the coefficient that they should give the value of each tied difference neuron
    pull: Array  # the coefficient that they give each value
    strain: Array  # the same without cancellation
    tests: Array
    values: Array
    relaxed: Array  # the values at the optimum of the relaxation
    margins: Array
    point: Array
    scores: Array  # for each condition, or each input: how good a split on it seems
    ranks: Array  # the conditions' scores, corrected by their history
    hopes: Array  # for each condition and its negation, the greatest margin that the bounds allow
    blame: Array  # for each node: how much of the scores is due to its range
    history: Array  # for each condition and its negation: the drop in the optimum per unit of score, and its samples
    work: Array  # one number: roughly the nanoseconds spent


class Relaxations(NamedTuple):
    """Relaxations. A *base* fixes the variables; a branch keeps its ancestor's base until that is much too large."""

    # One for each base:
    size: Array  # the number of variables; variable 0 is the depth inside the goal
    column: Array  # each node's variable, or -1, or TIED
    middle: Array  # a node's value is middle + half · variable
    half: Array
    tests: Array  # (nodes, variables): a node's test is center + tests · variables
    center: Array
    length: Array  # how many variables the test reads; -1 if it is left out
    span: Array  # the same for the value of a tied difference neuron, which takes its link's place in `tests` and `center`
    norm: Array
    reach: Array  # (nodes, 2): how far the test can go above and below 0
    # One for each level:
    base: Array
    point: Array
    costs: Array
    inverse: Array  # (variables, variables): the rate of each variable in the slack of each tight row
    row_node: Array
    row_rate: Array  # the tight row's coefficient on its node's test
    row_lift: Array  # and on its value
    # The row being pivoted in:
    row: Array
    rates: Array


def new_stack(nodes: int, conditions: int, levels: int, trace: int) -> Stack:
    return Stack(
        np.empty((levels, nodes)),
        np.empty((levels, nodes)),
        np.empty((levels, conditions), np.int8),
        np.zeros(levels, np.int64),
        np.zeros(levels),
        np.zeros(levels, np.int64),
        np.zeros((levels, 2)),
        np.empty(trace),
    )


def new_hull(nodes: int, conditions: int) -> Hull:
    least, greatest, size = np.zeros((3, nodes))
    flags = np.zeros(nodes, np.bool_), size, np.zeros(nodes, np.int8), np.zeros(conditions, np.int8)
    return Hull(np.zeros((nodes, 4, 2)), np.zeros((nodes, 4)), least, greatest, *flags)


def new_scratch(nodes: int, conditions: int) -> Scratch:
    totals, errors = np.zeros((2, LANES))
    targets, rows = np.zeros((2, nodes + 4), np.int64)
    weight, lift, pull, strain, tests, values, relaxed, point = np.zeros((8, nodes))
    lanes, spread = np.zeros((nodes + 1, LANES)), np.zeros((nodes, FEW_INPUTS))
    vectors = weight, lift, pull, strain, tests, values, relaxed, np.zeros(conditions), point
    return Scratch(
        lanes,
        totals,
        errors,
        targets,
        rows,
        spread,
        *vectors,
        np.zeros(conditions),
        np.zeros(conditions),
        np.zeros(2 * conditions),
        np.zeros(nodes),
        np.zeros((2 * conditions, 2)),
        np.zeros(1),
    )


def new_relaxations(nodes: int, variables: int, levels: int) -> Relaxations:
    middle, half, center, norm = np.empty((4, BASES, nodes))
    column, length, span = np.empty((3, BASES, nodes), np.int64)
    point, costs, row_rate, row_lift = np.empty((4, levels, variables))
    return Relaxations(
        size=np.zeros(BASES, np.int64),
        column=column,
        middle=middle,
        half=half,
        tests=np.empty((BASES, nodes, variables)),
        center=center,
        length=length,
        span=span,
        norm=norm,
        reach=np.empty((BASES, nodes, 2)),
        base=np.full(levels, -1),
        point=point,
        costs=costs,
        inverse=np.empty((levels, variables, variables)),
        row_node=np.empty((levels, variables), np.int64),
        row_rate=row_rate,
        row_lift=row_lift,
        row=np.zeros(variables),
        rates=np.zeros(variables),
    )
