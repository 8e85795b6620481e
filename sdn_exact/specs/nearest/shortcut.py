"""Answering a record's questions without a circuit of its own. It gives no steps for a proof, and may give no answer.

Floats, under their error bounds, refute the ball as a box of the domain's circuit. They cannot refute a tiny box about
the optimum. But few regions meet there, so an exact LP for each settles it; and mostly the only one is already solved.
"""

from __future__ import annotations

import math
from fractions import Fraction

from sdn_exact.specs.nearest.cells import Cells
from sdn_exact.specs.nearest.deciding import Bounds, parts_around
from sdn_exact.specs.nearest.domain_circuit import DomainCircuit
from sdn_exact.specs.nearest.question import DistanceQuestion, Known, Reached
from sdn_solvers.matrix import Vector

_INWARDS = 1 - Fraction(1, 2**30)


class Shortcut:
    """Each question returns an input of another class that meets it; True if there is none; or else False."""

    def __init__(self, question: DistanceQuestion, known: Known, circuit: DomainCircuit) -> None:
        self._question, self._center, self._label, self._circuit = question, known.point, known.label, circuit

    def within(self, radius: Fraction) -> Vector | bool:
        """Ask for an input at most this far away."""
        return self._search(self._bounds(radius, is_open=False), radius)

    def closer(self, reached: Reached, cells: Cells) -> Vector | bool:
        """Ask for an input that is strictly nearer than a cell's optimum."""
        circuit, bounds = self._circuit, self._bounds(reached.distance, is_open=True)
        cuts = parts_around(circuit.query.circuit, bounds, reached.limit, circuit.rounded(reached.limit, math.inf))
        for part in [bounds] if cuts is None else cuts.parts:
            if (answer := self._search(part, reached.distance)) is not True:
                return answer
        if cuts is None:
            return True
        lower, upper = list(reached.limit), list(reached.limit)
        for i, offset, scale, low, high in zip(circuit.places, circuit.offsets, circuit.scales, *cuts.rest):
            if self._question.metric.scales[i]:
                lower[i], upper[i] = offset + scale * Fraction(low), offset + scale * Fraction(high)
        return cells.are_no_nearer(reached, lower, upper)

    def _bounds(self, radius: Fraction, is_open: bool) -> Bounds:
        question = self._question
        lower, upper = question.metric.ball(question.box, self._center, radius)
        for i in question.whole.intersection(question.metric.free):
            reach = radius * question.metric.scales[i]
            steps = math.ceil(reach) - 1 if is_open else math.floor(reach)
            lower[i] = max(Fraction(math.ceil(lower[i])), self._center[i] - steps)
            upper[i] = min(Fraction(math.floor(upper[i])), self._center[i] + steps)
        lows, highs = self._circuit.enclosing(lower, upper)
        return [max(low, 0.0) for low in lows], [*map(min, highs, self._circuit.query.circuit.tops)]

    def _search(self, bounds: Bounds, radius: Fraction) -> Vector | bool:
        """The bounds of real inputs are rounded outwards, so a point is first brought back strictly inside the ball."""
        question, result = self._question, self._circuit.search(bounds)
        if result.point is None:
            return not result.branches
        [found] = self._circuit.query.vectors(result.point)
        ball = zip(found, *question.metric.ball(question.box, self._center, radius * _INWARDS))
        point = tuple(x if i in question.whole else min(max(x, low), high) for i, (x, low, high) in enumerate(ball))
        return point if question.box.admits(point) and question.network.classify_exact(point) != self._label else False
