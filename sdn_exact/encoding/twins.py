"""Tying the neurons of two similar networks by their differences. FROZEN: this module is part of the proof format.

Like those of `auxiliary`, these nodes and links exclude no point, whichever neurons are taken for twins. A good choice
only makes relaxations tighter. docs/specification-proofs.md defines the construction.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from sdn_exact.encoding.auxiliary import Rewriting
from sdn_exact.encoding.circuit import FALSE, TRUE, Circuit, Slope, negated
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.runs import Run


class Twin(NamedTuple):
    """Two hinge nodes, where the `later` one's pre-activation is taken to be near `ratio` times the `earlier` one's."""

    earlier: int
    later: int
    ratio: Fraction


def tie_matching(earlier: Run, later: Run) -> None:
    """Tie a run to an earlier run of any network, neuron by neuron, for as many first layers as match.

    Layers match if they have one activation and one width; their weights may differ, and so may the runs' inputs.
    Call this after the formula's comparisons are made, since it restates those that read both runs.
    """
    tie_twins(later.circuit, matching_twins(earlier, later))


def matching_twins(earlier: Run, later: Run) -> list[Twin]:
    """Pair the hinges of the layers that match. One that is constant, or that the two runs share, has no twin."""
    count = 0
    for old_layer, new_layer, end in zip(earlier.network.layers, later.network.layers, earlier.hinges_after_layer):
        if (old_layer.activation, old_layer.affine.width) != (new_layer.activation, new_layer.affine.width):
            break
        count = end
    twins: dict[int, Twin] = {}
    for old, new in zip(earlier.hinges[:count], later.hinges):
        if len(old.value.variables) == len(new.value.variables) == 1:
            [first], [second] = old.value.variables, new.value.variables
            twin = Twin(first, second, old.value[first] / new.value[second])
            if second >= later.first_node and can_be_tied(later.circuit, twin):
                twins.setdefault(second, twin)
    return list(twins.values())


def can_be_tied(circuit: Circuit, twin: Twin) -> bool:
    """Decide whether the later hinge, at `ratio` times the earlier one's pre-activation, has that times its value."""
    if not circuit.inputs <= twin.earlier < twin.later < len(circuit.nodes):
        return False
    old, new = circuit.nodes[twin.earlier], circuit.nodes[twin.later]
    slopes = (old.rising, old.falling) if twin.ratio > 0 else (old.falling, old.rising)
    return twin.ratio != 0 and new.is_hinge and new.rising != new.falling and slopes == (new.rising, new.falling)


def tie_twins(circuit: Circuit, twins: Sequence[Twin]) -> Mapping[int, Form]:
    """Add a difference neuron for each pair that `can_be_tied`, and restate what reads both runs in terms of those.

    Return each node's value in those terms.

    Let g be the later hinge, z' its pre-activation, and z `ratio` times the earlier one's. Then g(z') - g(z) is z' - z
    times a slope between g's two: the rising one if z and z' are >= 0, and the falling one if both are <= 0.
    """
    nodes, rewritten = circuit.nodes[:], Rewriting()
    circuit.has_twins |= bool(twins)
    equations = []
    for earlier, later, ratio in twins:
        old, new = nodes[earlier], nodes[later]
        positive, negative = (old.positive, old.negative) if ratio > 0 else (old.negative, old.positive)
        both_on = circuit.every([negated(negative), negated(new.negative)])
        both_off = circuit.every([negated(positive), negated(new.positive)])
        between = Slope(new.rising.first, both_on, new.falling.first, both_off)
        difference = circuit.unit((new.form - old.form * ratio).substituted(rewritten), between, between)
        rewritten[later] = rewritten[earlier] * ratio + difference
        equations.append(Form.variable(later) - Form.variable(earlier, ratio) - difference)
    circuit.links += [circuit.zero(equation) for equation in equations]
    earlier_of, restated = {twin.later: twin.earlier for twin in twins}, set[int]()
    for index, node in enumerate(nodes):
        read = node.form.terms
        if not node.is_hinge or index in earlier_of or any(nodes[k].is_difference for k in read if k != ONE):
            continue
        if any(k in restated or earlier_of.get(k) in read for k in read):
            rewritten[index] = _restated(circuit, index, node.form.substituted(rewritten))
            restated.add(index)
    return rewritten


def _restated(circuit: Circuit, index: int, form: Form) -> Form:
    """Link a hinge or a comparison to one of an equal form, which back-substitution bounds far more tightly."""
    node, positive, negative = circuit.nodes[index], circuit.above(form), circuit.above(-form)
    for own, other in ((node.positive, positive), (node.negative, negative)):
        circuit.links += [circuit.some([negated(own), other]), circuit.some([own, negated(other)])]
    if node.rising == node.falling or {positive, negative} & {TRUE, FALSE}:
        return Form.variable(index)
    between = Slope(node.rising.first, negated(negative), node.falling.first, negated(positive))
    value = circuit.unit(form, between, between)
    circuit.links.append(circuit.zero(Form.variable(index) - value))
    return value
