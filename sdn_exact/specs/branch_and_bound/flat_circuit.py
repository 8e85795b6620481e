"""A query in floats and flat arrays, for sampling and for the compiled search."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.encoding.circuit import Circuit, Every, Sign, Slope
from sdn_exact.encoding.float_forms import rounded, rounded_forms
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.query import Query
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import circuit_error
from sdn_solvers.stopping import polling

FEW_INPUTS, _FEW_INPUTS_WITH_DIFFERENCES = 8, 6
_URGENCY_A_LAYER = 0.4  # An open door loosens all later layers, which the gap in its own relaxation does not show.


def record_type(**fields: type) -> np.dtype[Any]:
    """Return a structured dtype whose items have attributes, in kernels and in plain Python alike."""
    return np.dtype((np.record, np.dtype([*fields.items()], align=True)))


SLOPE = record_type(first=np.float64, if_first=np.int64, second=np.float64, if_second=np.int64)
"""A `Slope` in floats."""


class FlatCircuit(NamedTuple):
    """A query's circuit. A node's pre-activation z is affine in earlier values, and its value is a slope times z."""

    weights: Array  # (nodes, nodes); row k is zero outside starts[k]:stops[k]
    bias: Array
    starts: Array
    stops: Array
    blocks: Array  # where each block starts, and then the number of nodes
    steps: Array  # one for each input
    rising: Array  # the SLOPE where z > 0
    falling: Array  # the SLOPE where z < 0
    is_difference: Array
    link: Array  # pairs a difference neuron with the node whose equation z = 0 gives its value, both ways; else -1
    owner: Array
    positive: Array  # the position of the condition z > 0; that of z < 0 is the next
    ready: Array
    urgency: Array  # a factor on each node's score for branching
    # One entry for each condition:
    node: Array  # the node of a sign, or -1 for a junction
    first_node: Array  # the earliest node whose sign it rests on
    is_read: Array
    is_switch: Array  # whether a slope depends on it
    part_starts: Array
    parts: Array
    junctions: Array
    has_switches: bool  # whether a node other than a difference neuron has a slope that depends on a condition
    has_jumps: bool  # whether some of those are doors or gates, and not derivatives
    few_inputs: int  # how many inputs the neurons read, if halving their box can pay; otherwise 0
    goal: int
    given: int
    domain: int
    rounding: float  # `circuit_error` of its nodes
    excess: int  # the node whose greatest pre-activation is wanted, or -1


def polarity(condition: Any) -> Any:
    """Return 1 for a condition and -1 for a negated one, whose code is odd. An array of codes gives an array."""
    return 1 - 2 * (condition & 1)


def flatten(query: Query) -> FlatCircuit:
    circuit, nodes = query.circuit, query.circuit.nodes
    rising, falling = _slopes(node.rising for node in nodes), _slopes(node.falling for node in nodes)
    parts = [condition.parts if isinstance(condition, Every) else () for condition in circuit.conditions]
    all_parts = np.array([part for junction in parts for part in junction], np.int64)
    switches = [side[name] for side in (rising, falling) for name in ("if_first", "if_second")]
    read = np.concatenate([all_parts, *switches, [query.given, circuit.domain, query.goal]])
    signed = np.array([condition.node if isinstance(condition, Sign) else -1 for condition in circuit.conditions])
    has_jumps = _has_jumps(circuit)
    return FlatCircuit(
        *rounded_forms(nodes),
        blocks=np.array([*(block.start for block in circuit.blocks()), len(nodes)]),
        steps=np.array(circuit.steps, np.float64),
        rising=rising,
        falling=falling,
        is_difference=np.array([node.is_difference for node in nodes], np.bool_),
        link=_links(circuit),
        owner=np.array([node.owner for node in nodes], np.int64),
        positive=np.array([node.positive >> 1 for node in nodes], np.int64),
        ready=np.array([node.ready for node in nodes], np.int64),
        urgency=_URGENCY_A_LAYER ** depths_of(circuit) if has_jumps else np.ones(len(nodes)),
        node=signed,
        first_node=_first_nodes(circuit),
        is_read=np.bincount(read >> 1, minlength=len(parts)) > 0,
        is_switch=np.bincount(np.concatenate(switches) >> 1, minlength=len(parts)) > 0,
        part_starts=np.array([*accumulate(map(len, parts), initial=0)]),
        parts=all_parts,
        junctions=np.flatnonzero(signed < 0),
        has_switches=not all(node.is_hinge or node.is_difference for node in nodes),
        has_jumps=has_jumps,
        few_inputs=_few_inputs(circuit, has_jumps),
        goal=query.goal,
        given=query.given,
        domain=circuit.domain,
        rounding=circuit_error(len(nodes)),
        excess=-1,
    )


def _slopes(slopes: Iterable[Slope]) -> Array:
    rows = [
        (rounded(*first.as_integer_ratio()), if_first, rounded(*second.as_integer_ratio()), if_second)
        for first, if_first, second, if_second in slopes
    ]
    return np.array(rows, SLOPE)


def _links(circuit: Circuit) -> Array:
    """Pair each difference neuron with one equation that reads no later node. No node is in two pairs."""
    links = np.full(len(circuit.nodes), -1)
    for equation in (circuit.conditions[link >> 1] for link in circuit.links):
        if not (isinstance(equation, Every) and equation.parts):
            continue
        if isinstance(sign := circuit.conditions[equation.parts[0] >> 1], Sign):
            difference = max(circuit.nodes[sign.node].form.variables, default=0)
            if circuit.nodes[difference].is_difference and links[difference] == links[sign.node] == -1:
                links[difference], links[sign.node] = sign.node, difference
    return links


def _has_jumps(circuit: Circuit) -> bool:
    """The slopes of a derivative are switched by the signs of neurons. Those of doors and gates are not."""
    neurons = {node.positive for node in circuit.nodes if node.is_hinge and node.rising != node.falling}
    switched = (node for node in circuit.nodes if not (node.is_hinge or node.is_difference))
    return any(node.rising.if_first not in neurons for node in switched)


def depths_of(circuit: Circuit) -> Array:
    """Return each node's layer: one more than that of the deepest node that it reads."""
    depths = {ONE: -1}
    for index, node in enumerate(polling(circuit.nodes)):
        depths[index] = 1 + max(map(depths.__getitem__, node.form.terms), default=-1)
    return np.array([*depths.values()][1:])


def _first_nodes(circuit: Circuit) -> Array:
    firsts: list[int] = []
    for condition in circuit.conditions:
        if isinstance(condition, Sign):
            firsts.append(condition.node)
        else:
            firsts.append(min((firsts[part >> 1] for part in condition.parts), default=0))
    return np.array(firsts)


def _few_inputs(circuit: Circuit, has_jumps: bool) -> int:
    """The directions of a derivative come last, and are read only by nodes that have one slope for both signs."""
    neurons = (node for node in circuit.nodes if node.rising != node.falling or (has_jumps and not node.is_hinge))
    count = 1 + max((i for node in neurons for i in node.form.terms if i < circuit.inputs), default=ONE)
    has_differences = any(node.is_difference for node in circuit.nodes)
    return count if count <= (_FEW_INPUTS_WITH_DIFFERENCES if has_differences else FEW_INPUTS) else 0
