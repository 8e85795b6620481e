"""A query in floats and flat arrays, for sampling and for the compiled search."""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.circuit import Circuit, Every, Node, Sign
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.limits import MAX_NODES
from sdn_exact.encoding.query import Query
from sdn_exact.errors import ModelError
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY, circuit_error
from sdn_solvers.stopping import polling

FEW_INPUTS, _FEW_INPUTS_WITH_DIFFERENCES = 8, 6


class Wiring(NamedTuple):
    weights: Array  # (nodes, nodes); row k is zero outside starts[k]:stops[k]
    bias: Array
    starts: Array
    stops: Array
    blocks: Array  # where each block starts, and then the number of nodes
    steps: Array  # one for each input
    slopes: Array  # (nodes, 4): the two rising slopes, then the two falling ones
    switches: Array  # the condition of each of those slopes
    is_difference: Array
    link: Array  # for a difference neuron, the node whose test is 0 and so gives its value; for that node, the difference neuron; else -1
    owner: Array
    positive: Array  # the position of the condition "test > 0"; that of "test < 0" is the next
    ready: Array
    # One entry for each condition:
    node: Array  # the node of a sign, or -1 for a junction
    is_read: Array
    part_starts: Array
    parts: Array
    junctions: Array
    has_switches: bool  # whether a node other than a difference neuron has a slope that depends on a condition
    few_inputs: int  # how many inputs the neurons read, if halving their box can pay; otherwise 0
    goal: int
    given: Array
    rounding: float  # `circuit_error` of its nodes
    excess: int  # the node whose greatest test is wanted, or -1


def rounded(numerator: int, denominator: int) -> float:
    value = numerator / denominator
    return value if abs(value) >= TINY or not numerator else TINY if numerator > 0 else -TINY


def wire(query: Query) -> Wiring:
    circuit, nodes = query.circuit, query.circuit.nodes
    sides = [side for node in nodes for side in (node.rising, node.falling)]
    slopes = [rounded(*value.as_integer_ratio()) for side in sides for value in (side.first, side.second)]
    switches = [condition for side in sides for condition in (side.if_first, side.if_second)]
    parts = [condition.parts if isinstance(condition, Every) else () for condition in circuit.conditions]
    flat, given = [part for junction in parts for part in junction], [query.given, circuit.domain]
    signed = np.array([condition.node if isinstance(condition, Sign) else -1 for condition in circuit.conditions])
    return Wiring(
        *_forms(nodes),
        blocks=np.array([*(block.start for block in circuit.blocks()), len(nodes)]),
        steps=np.array(circuit.steps, np.float64),
        slopes=np.array(slopes, np.float64).reshape(-1, 4),
        switches=np.array(switches, np.int64).reshape(-1, 4),
        is_difference=np.array([node.is_difference for node in nodes], np.bool_),
        link=_links(circuit),
        owner=np.array([node.owner for node in nodes], np.int64),
        positive=np.array([node.positive >> 1 for node in nodes], np.int64),
        ready=np.array([node.ready for node in nodes], np.int64),
        node=signed,
        is_read=np.bincount(np.array([*flat, *switches, *given, query.goal]) >> 1, minlength=len(parts)) > 0,
        part_starts=np.array([*accumulate(map(len, parts), initial=0)]),
        parts=np.array(flat, np.int64),
        junctions=np.flatnonzero(signed < 0),
        has_switches=not all(node.is_hinge or node.is_difference for node in nodes),
        few_inputs=_few_inputs(circuit),
        goal=query.goal,
        given=np.array(given),
        rounding=circuit_error(len(nodes)),
        excess=-1,
    )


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


def _few_inputs(circuit: Circuit) -> int:
    """The directions of a derivative come last, and are read only by nodes that have one slope for both signs."""
    neurons = (node for node in circuit.nodes if node.rising != node.falling)
    count = 1 + max((i for node in neurons for i in node.form.terms if i < circuit.inputs), default=ONE)
    return count if count <= (_FEW_INPUTS_WITH_DIFFERENCES if circuit.links else FEW_INPUTS) else 0


def _forms(nodes: list[Node]) -> tuple[Array, Array, Array, Array]:
    count = len(nodes)
    if count > MAX_NODES:
        raise ModelError(
            f"The specification needs {count:,} inputs, neurons and comparisons, above the limit of {MAX_NODES:,}. "
            "Fix some inputs, or use a smaller network."
        )
    weights, bias, (starts, stops) = np.zeros((count, count)), np.zeros(count), np.zeros((2, count), np.int64)
    for index, node in enumerate(polling(nodes)):
        terms, read = node.form.terms, node.form.variables
        bias[index] = rounded(terms.get(ONE, 0), node.form.denominator)
        if read:
            weights[index, read] = [rounded(terms[variable], node.form.denominator) for variable in read]
            starts[index], stops[index] = read[0], read[-1] + 1
    return weights, bias, starts, stops
