"""Runs of a network inside a circuit, their classes and their derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from sdn_exact.encoding.circuit import TRUE, Circuit, Condition, Slope, negated
from sdn_exact.encoding.form import ONE, Form, applied
from sdn_exact.encoding.limits import MAX_NODES, TooLarge
from sdn_exact.errors import ModelError
from sdn_exact.model.activations import Abs, Activation, Clip, Door, Gate, LeakyRelu, Max, Min, Relu
from sdn_exact.model.network import Network


class HingeNeuron(NamedTuple):
    """`value` is `preactivation` where that is positive, and `slope` times it elsewhere."""

    preactivation: Form
    slope: Fraction
    value: Form


class Run:
    """One copy of a network, reading the forms `inputs`."""

    def __init__(self, circuit: Circuit, network: Network, inputs: Sequence[Form]) -> None:
        if len(circuit.nodes) > MAX_NODES:
            raise TooLarge(
                f"The specification's inputs, neurons and comparisons are above the limit of {MAX_NODES:,}. "
                "Fix some inputs, or use a smaller network."
            )
        self.circuit, self.network = circuit, network
        self.first_node = len(circuit.nodes)
        self.hinges: list[HingeNeuron] = []
        self.hinges_after_layer: list[int] = []
        signals = list(inputs)
        for layer in network.layers:
            preactivations = applied(layer.affine.matrix, signals[layer.affine.start : layer.affine.stop])
            signals += self._activate(layer.activation, preactivations)
            self.hinges_after_layer.append(len(self.hinges))
        self.outputs = applied(network.output.matrix, signals[network.output.start : network.output.stop])

    @property
    def scores(self) -> list[Form]:
        """One form for each class. The class is the first with the largest score."""
        if len(self.outputs) == 1:
            return [Form({}), *self.outputs]
        return [-output for output in self.outputs] if self.network.argmin else self.outputs

    def has_class(self, label: int) -> Condition:
        circuit, scores = self.circuit, self.scores
        leads = [scores[label] - score for score in scores]
        return circuit.every([*map(circuit.above, leads[:label]), *map(circuit.at_least, leads[label + 1 :])])

    def is_beaten(self, label: int) -> Condition:
        scores = self.scores
        return self.circuit.some(self.circuit.above(score - scores[label]) for score in scores)

    def _hinge(self, z: Form, slope: Fraction = Fraction(0)) -> Form:
        self.hinges.append(HingeNeuron(z, slope, self.circuit.hinge(z, slope)))
        return self.hinges[-1].value

    def _activate(self, activation: Activation, preactivations: list[Form]) -> list[Form]:
        if isinstance(activation, Relu | LeakyRelu | Abs):
            return [self._hinge(z, activation.slope) for z in preactivations]
        if isinstance(activation, Clip):
            low, high = activation.lower, activation.upper
            return [self._hinge(z - low) - self._hinge(z - high) + low for z in preactivations]
        if isinstance(activation, Max | Min):
            size, sign = activation.group_size, activation.sign
            best = preactivations[::size]
            for member in range(1, size):
                best = [
                    old + self._hinge((new - old) * sign) * sign for old, new in zip(best, preactivations[member::size])
                ]
            return best
        if isinstance(activation, Door):
            return self._doors(activation, preactivations)
        if isinstance(activation, Gate):
            slopes = [Slope.switched(self.circuit.above(condition), 1, 0) for condition in preactivations[::2]]
            return [self.circuit.unit(value, slope, slope) for value, slope in zip(preactivations[1::2], slopes)]
        raise ModelError(f"Specifications do not support the activation {activation}.")

    def _doors(self, door: Door, preactivations: list[Form]) -> list[Form]:
        circuit, size = self.circuit, door.group_size
        groups = [preactivations[first : first + size] for first in range(0, len(preactivations), size)]

        def first_to_qualify(sign: int) -> list[Condition]:
            chosen, none_yet = [], TRUE
            for group in groups:
                qualifies = circuit.every(circuit.above(z * sign) for z in group)
                chosen.append(circuit.every([none_yet, qualifies]))
                none_yet = circuit.every([none_yet, negated(qualifies)])
            return chosen

        return [
            circuit.unit(z, Slope.switched(active, door.alpha, 1), Slope.switched(inactive, 0, 1))
            for group, active, inactive in zip(groups, first_to_qualify(1), first_to_qualify(-1))
            for z in group
        ]


def largest(circuit: Circuit, forms: Sequence[Form]) -> Form:
    """Return the maximum, by a knockout between neighbours."""
    while len(forms) > 1:
        winners = [left + circuit.hinge(right - left) for left, right in zip(forms[::2], forms[1::2])]
        forms = [*winners, *forms[2 * len(winners) :]]
    return forms[0]


def derivative(
    circuit: Circuit, inputs: Sequence[Form], direction: Sequence[Form], outputs: Sequence[Form]
) -> tuple[list[Form], Condition]:
    """Differentiate `outputs` of a circuit of hinges, as the box's coordinates `inputs` move along `direction`.

    The result is the true derivative wherever the returned condition holds: each hinge is off its kink, or stays on
    it. That is so, for every direction, on a dense open part of the box.
    """
    rates = dict.fromkeys(range(len(circuit.nodes)), Form({}))
    for position, step in zip(inputs, direction, strict=True):
        rates.update({index: step * (1 / position[index]) for index in position.variables})

    def rate(form: Form) -> Form:
        return (form - form[ONE]).substituted(rates)

    hinges = [(index, node) for index, node in enumerate(circuit.nodes) if node.rising != node.falling]
    changes = []
    for index, node in hinges:
        slope = Slope.switched(node.positive, node.rising.first, node.falling.first)
        changes.append(rate(node.form))
        rates[index] = circuit.unit(changes[-1], slope, slope)
    smooth = circuit.every(
        circuit.some([node.positive, node.negative, circuit.zero(change)]) for (_, node), change in zip(hinges, changes)
    )
    return [*map(rate, outputs)], smooth
