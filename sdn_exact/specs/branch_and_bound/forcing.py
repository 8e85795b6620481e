"""What one asserted comparison forces, when it reads only inputs and hinges of inputs.

Write the comparison as f <= 0, and put a line below each hinge's term. Then f is a linear function of the inputs, plus
what each term exceeds its line by. So no such excess is above the *slack*: how far the linear part can be below 0.
With little slack, a convex term bounds its hinge's pre-activation. Concave terms of one input keep that input near the
ends of its range, which makes it a *switch*.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from sdn_exact.encoding.circuit import Circuit
from sdn_exact.encoding.form import ONE, Form

Range = tuple[Fraction, Fraction]

MARGIN = Fraction(1, 2**30)
"""Each deduction leaves this much to spare, so that floats can check it."""
_END_WIDTHS = [Fraction(1, 2**bits) for bits in range(16, 1, -1)]


class Limit(NamedTuple):
    """`side` · (the pre-activation of `node`) <= `bound`."""

    node: int
    side: int
    bound: Fraction


def interval(form: Form, ranges: dict[int, Range]) -> Range:
    """Return the range of a form of the inputs."""
    ends = [sorted(form[i] * end for end in ranges[i]) for i in form.variables]
    return form[ONE] + sum(low for low, _ in ends), form[ONE] + sum(high for _, high in ends)


def is_shallow(circuit: Circuit, node: int) -> bool:
    """Whether a node reads only inputs, and hinges of inputs."""
    read = (circuit.nodes[k] for k in circuit.nodes[node].form.terms if k >= circuit.inputs)
    return all(one.is_hinge and max(one.form.terms) < circuit.inputs for one in read)


class Forcing:
    """The comparison `side` · (the pre-activation of `node`) <= 0, for a node that `is_shallow`."""

    def __init__(self, circuit: Circuit, node: int, side: int) -> None:
        self.circuit, self.node, self.side = circuit, node, side
        self.box = {i: (Fraction(), Fraction(top)) for i, top in enumerate(circuit.tops)}
        self._form = circuit.nodes[node].form * side
        self.ranges = {k: interval(circuit.nodes[k].form, self.box) for k in self._form.terms if k >= circuit.inputs}
        self._lines = {k: self._line(k, *ends) for k, ends in self.ranges.items()}
        values = {i: Form.variable(i) for i in self.box}
        values |= {k: circuit.nodes[k].form * slope + offset for k, (slope, offset) in self._lines.items()}
        self.linear = self._form.substituted(values)
        self.slack = max(-interval(self.linear, self.box)[0], Fraction())
        self.concave: dict[int, list[int]] = {}  # for an input, the concave terms that read it alone
        for k in self.ranges:
            if self._bend(k) < 0 and len(read := circuit.nodes[k].form.variables) == 1:
                self.concave.setdefault(read[0], []).append(k)

    def limits(self) -> Iterator[Limit]:
        """Yield the bounds that the convex terms put on their pre-activations, where those are news."""
        for k, (low, high) in self.ranges.items():
            if low < 0 < high and self._bend(k) > 0:
                for side, arm, reach in zip((1, -1), self._arms(k), (high, -low)):
                    rise = side * self._form[k] * (arm - self._lines[k][0])
                    if rise * reach > self.slack + MARGIN:
                        yield Limit(k, side, (self.slack + MARGIN) / rise)

    def gap(self, index: int) -> Range | None:
        """Return a wide range of an input that it cannot take, if there is one. Being concave, its ends show that."""
        top, slope = self.box[index][1], self.linear[index]

        def is_excluded(x: Fraction) -> bool:
            excess = sum(self._excess(k, x, index) for k in self.concave[index])
            return excess + slope * (x - top if slope < 0 else x) > self.slack + MARGIN

        low = next(filter(is_excluded, (top * width for width in _END_WIDTHS)), None)
        high = next(filter(is_excluded, (top - top * width for width in _END_WIDTHS)), None)
        return None if low is None or high is None else (low, high)

    def weights(self, narrowed: dict[int, Range]) -> dict[int, Fraction]:
        """Return the weights that refute a branch in which a deduction fails, given new ranges of some hinges."""
        lines = self._lines | {k: self._line(k, *ends) for k, ends in narrowed.items()}
        return {self.node: Fraction(-self.side)} | {
            k: -self._form[k] * slope for k, (slope, _) in lines.items() if slope
        }

    def _arms(self, k: int) -> Range:
        return self.circuit.nodes[k].rising.first, self.circuit.nodes[k].falling.first

    def _bend(self, k: int) -> Fraction:
        rising, falling = self._arms(k)
        return self._form[k] * (rising - falling)

    def _line(self, k: int, low: Fraction, high: Fraction) -> Range:
        """Return the slope and offset of a line in z that, in place of a hinge's value, does not raise its term."""
        rising, falling = self._arms(k)
        if not low < 0 < high:
            return rising if low >= 0 else falling, Fraction()
        if self._bend(k) > 0:
            return sorted([rising, falling, Fraction()])[1], Fraction()
        chord = (rising * high - falling * low) / (high - low)
        return chord, (rising - chord) * high

    def _excess(self, k: int, x: Fraction, index: int) -> Fraction:
        form, (slope, offset), (rising, falling) = self.circuit.nodes[k].form, self._lines[k], self._arms(k)
        z = form[index] * x + form[ONE]
        return self._form[k] * (((rising if z > 0 else falling) - slope) * z - offset)
