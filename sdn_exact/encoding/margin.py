"""A class's margin, its least lead over the other classes, as a circuit of plain ReLUs.

Proofs cite its nodes by number, so its construction is part of their format: docs/peak-proofs.md defines it.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.circuit import Circuit, Slope, normalised
from sdn_exact.encoding.float_forms import rounded_forms
from sdn_exact.encoding.form import ONE, Form, Rational
from sdn_exact.encoding.limits import MAX_MARGIN_NODES, TooLarge
from sdn_exact.encoding.runs import Run, largest
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.thresholds import Thresholds
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import circuit_error


class Margin(NamedTuple):
    """Node k has z = bias[k] + weights[k] · v and the value v = max(z, 0), and the inputs lie in [0, 1].

    In order come the inputs, the network's hinges, the leads, the hinges that take their least, and the margin. The
    magnitudes of a node's exact weights and bias add up to at most 1.
    """

    weights: Array
    bias: Array
    blocks: Array  # where each block starts, and then the number of nodes; a block reads only what lies before it
    inputs: int
    first_lead: int
    last_lead: int
    spans: Array  # along each input, a length that is at least 2R; above 1 if the domain is too narrow for that
    error: float  # at least what rounding can take from one bound

    def unbounded(self) -> Array:
        """Return the least and the greatest position that each node can have at all, as an array (2, nodes)."""
        return np.array([[-1.0], [2.0]]).repeat(len(self.bias), axis=1)

    def root(self, height: float) -> tuple[Array, Array]:
        """Return the least and greatest position of each node, at a peak where the margin is from 0 to `height`."""
        lower, upper = self.unbounded()
        lower[self.first_lead : self.last_lead + 1] = lower[-1] = 1.0
        upper[-1] = min(1 + height + self.error, 2.0)
        return lower, upper


class _ReluCircuit(Circuit):
    """It has one ReLU for each hyperplane, so that the slopes on the two sides of a kink are never taken apart."""

    def __init__(self, box: Domain) -> None:
        super().__init__(box)
        self._relus: dict[Form, tuple[int, bool]] = {}

    def hinge(self, form: Form, slope: Rational = 0) -> Form:
        if form.is_constant:
            return form if form[ONE] > 0 else form * slope
        z, scale = normalised(form)
        if z not in self._relus:
            self._relus[z] = self.relu(form), scale > 0
        node, was_positive = self._relus[z]
        value = Form.variable(node, abs(scale) * (1 - slope))
        return value + form * slope if was_positive == (scale > 0) else value + form

    def relu(self, form: Form) -> int:
        """Add a node whose pre-activation is a positive multiple of the form."""
        if len(self.nodes) >= MAX_MARGIN_NODES:
            raise TooLarge(
                f"A search over peaks takes up to {MAX_MARGIN_NODES:,} inputs and neurons. Use a smaller network."
            )
        z, scale = normalised(form) if form.terms else (form, 1)
        return self._add(z if scale > 0 else -z, Slope.fixed(1), Slope.fixed(0), None)


def margin_of(network: Network, box: Domain, thresholds: Thresholds, label: int) -> Margin | None:
    """Return the margin of a class of a continuous network, or None if that class is plainly nowhere or everywhere."""
    circuit = _ReluCircuit(box.relaxed())
    scores = Run(circuit, network, circuit.variables).scores
    others = [(other, scores[label] - score) for other, score in enumerate(scores) if other != label]
    if any(lead.is_constant and (lead[ONE] < 0 or (lead[ONE] == 0 and other < label)) for other, lead in others):
        return None
    leads = [*dict.fromkeys(lead for _, lead in others if not lead.is_constant)]
    if not leads:
        return None
    lead_nodes = [circuit.relu(lead) for lead in leads]
    circuit.relu(-largest(circuit, [-lead for lead in leads]))
    weights, bias, _, _ = rounded_forms(circuit.nodes)
    blocks = np.array([*(block.start for block in circuit.blocks()), len(bias)])
    spans = np.array([_above(min(thresholds.radius / scale, Fraction(2))) for scale in thresholds.scales(box)])
    return Margin(weights, bias, blocks, circuit.inputs, lead_nodes[0], lead_nodes[-1], spans, circuit_error(len(bias)))


def _above(length: Fraction) -> float:
    """Round up, far enough that a rounded difference of two floats in [0, 1] which reaches it is truly as long."""
    return float(length) + math.ldexp(1, -50)
