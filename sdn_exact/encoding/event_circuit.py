"""The part of an event's circuit that its outcomes depend on, in layers."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.circuit import Condition, Every, Sign, negated
from sdn_exact.encoding.events import Event
from sdn_exact.encoding.float_forms import rounded_forms
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.measure import axes_of
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import circuit_error
from sdn_solvers.stopping import polling

_MOST_ALTERNATIVES = 64
_FINEST_SPACING = Fraction(1, 2**60)


class FloatLayer(NamedTuple):
    """Nodes that read only earlier layers. `reads` has their rounded weights on each layer that they read."""

    nodes: list[int]
    reads: dict[int, Array]
    bias: Array


class EventCircuit:
    """An event's axes, outcomes and nodes. Layer 0 holds the inputs.

    `parts` has the parts of each conjunction, with those of nested conjunctions in their place. `tested` lists the
    nodes whose signs the outcomes read.
    """

    def __init__(self, event: Event) -> None:
        self.circuit, self.outcomes = event.build()
        self.nodes, self.conditions, self.inputs = self.circuit.nodes, self.circuit.conditions, self.circuit.inputs
        self.axes = axes_of(self.circuit, event.histograms)
        self.parts: dict[Condition, tuple[Condition, ...]] = {}
        for position, condition in enumerate(polling(self.conditions)):
            if isinstance(condition, Every):
                self.parts[2 * position] = tuple(sorted({p for part in condition.parts for p in self.implied(part)}))
        self.tested = sorted(self._signs(one for outcome in self.outcomes for one in outcome))
        strands, layers = self._strands(self._needed()), defaultdict[tuple[int, int], list[int]](list)
        for block in self.circuit.blocks():
            for index in filter(strands.__contains__, block):
                layers[strands[index], block.start].append(index)
        self.layers = self._float_layers([[*range(self.inputs)], *(layers[key] for key in sorted(layers))])
        self.places = {node: (i, row) for i, layer in enumerate(self.layers) for row, node in enumerate(layer.nodes)}
        self.rounding = circuit_error(len(self.places))
        self._exclusive: dict[Condition, bool] = {}

    def implied(self, condition: Condition) -> tuple[Condition, ...]:
        """Return the parts of a conjunction, and any other condition alone."""
        return self.parts.get(condition, (condition,))

    def switches(self, node: int) -> tuple[Condition, Condition]:
        """Return the conditions that choose a node's rising and falling slopes."""
        return self.nodes[node].rising.if_first, self.nodes[node].falling.if_first

    def is_kinked_hinge(self, node: int) -> bool:
        return self.nodes[node].is_hinge and self.nodes[node].rising != self.nodes[node].falling

    def is_disjoint_union(self, condition: Condition) -> bool:
        """Decide whether every two alternatives of a negated conjunction plainly contradict each other."""
        if condition not in self._exclusive:
            alternatives = [self.implied(negated(part)) for part in self.parts[negated(condition)]]
            self._exclusive[condition] = len(alternatives) <= _MOST_ALTERNATIVES and all(
                not self._contraries(first).isdisjoint(second) for first, second in combinations(alternatives, 2)
            )
        return self._exclusive[condition]

    @cached_property
    def spacings(self) -> dict[int, float]:
        """For each node, half of a number that its z is always a multiple of; or 0. This decides ties on a grid."""
        of_values = {ONE: Fraction(1)} | dict(enumerate(map(Fraction, self.circuit.steps)))
        halves = dict.fromkeys(range(self.inputs), 0.0)
        for index in polling(index for layer in self.layers[1:] for index in layer.nodes):
            node, spacing = self.nodes[index], Fraction()
            terms = node.form.terms
            if all(of_values[v] for v in terms):
                spacing = _divisor(term * of_values[v] for v, term in terms.items()) / node.form.denominator
            spacing = spacing if spacing >= _FINEST_SPACING else Fraction()
            slopes = (slope for side in (node.rising, node.falling) for slope in (side.first, side.second))
            halves[index], of_values[index] = float(spacing / 2), spacing * _divisor(slopes)
        return halves

    def _contraries(self, conditions: Iterable[Condition]) -> set[Condition]:
        """Return conditions that are false wherever all of these hold."""
        contraries = set()
        for condition in conditions:
            contraries.add(negated(condition))
            if not condition & 1 and isinstance(sign := self.conditions[condition >> 1], Sign):
                node = self.nodes[sign.node]
                contraries.add(node.negative if sign.sign > 0 else node.positive)
        return contraries

    def _signs(self, conditions: Iterable[Condition], seen: set[int] | None = None) -> set[int]:
        """Return the nodes whose signs some conditions read, but not through the positions in `seen`."""
        pending, seen, nodes = list(conditions), set() if seen is None else seen, set()
        while pending:
            if (position := pending.pop() >> 1) not in seen:
                seen.add(position)
                if isinstance(condition := self.conditions[position], Sign):
                    nodes.add(condition.node)
                else:
                    pending += condition.parts
        return nodes

    def _needed(self) -> set[int]:
        """Only links read a difference neuron, so the slope of every value that is needed is one of two."""
        needed, seen = set(self.tested), set[int]()
        for index in polling(reversed(range(self.inputs, len(self.nodes)))):
            if index in needed:
                read = self.nodes[index].form.variables
                if any(self.nodes[one].is_difference for one in read):
                    raise ValueError("an outcome reads a difference neuron")
                needed.update(read, self._signs(self.switches(index), seen))
        return needed

    def _strands(self, needed: set[int]) -> dict[int, int]:
        """Give nodes one number if they are connected other than by inputs, which keeps separate runs apart.

        Nodes that are connected to none share the number 0, and so one layer.
        """
        strands = {index: {index} for index in sorted(needed) if index >= self.inputs}
        for index in polling(strands):
            for read in {*self.nodes[index].form.variables, *self._signs(self.switches(index))} & strands.keys():
                if strands[read] is not strands[index]:
                    smaller, larger = sorted((strands[read], strands[index]), key=len)
                    larger |= smaller
                    strands.update(dict.fromkeys(smaller, larger))
        firsts: dict[int, int] = {}
        return {i: firsts.setdefault(id(strand), i + 1) if len(strand) > 1 else 0 for i, strand in strands.items()}

    def _float_layers(self, layers: list[list[int]]) -> list[FloatLayer]:
        weights, bias, _, _ = rounded_forms(self.nodes)
        result = []
        for depth, nodes in enumerate(polling(layers)):
            reads = ((i, weights[np.ix_(nodes, earlier)]) for i, earlier in enumerate(layers[:depth]) if earlier)
            result.append(FloatLayer(nodes, {i: matrix for i, matrix in reads if matrix.any()}, bias[nodes]))
        return result


def _divisor(numbers: Iterable[Fraction]) -> Fraction:
    """Return the greatest number of which all are whole multiples."""
    numbers = list(numbers)
    return Fraction(math.gcd(*(one.numerator for one in numbers)), math.lcm(*(one.denominator for one in numbers)))
