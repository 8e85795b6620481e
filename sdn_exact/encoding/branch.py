"""What is known in one branch of a case split, and the rules that complete that knowledge."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from sdn_exact.encoding.circuit import TRUE, Circuit, Condition, Every, Slope, negated
from sdn_exact.encoding.query import Query

Range = tuple[Fraction, Fraction]
_FLAT = (Fraction(), Fraction())


@dataclass
class Branch:
    """Bounds on each node's pre-activation, and for each condition 1 (true), -1 (false) or 0 (open).

    The bounds are floats, each standing for its exact binary value. They are compared, but never rounded.
    """

    circuit: Circuit
    lower: list[float]
    upper: list[float]
    known: list[int]
    contradicted: bool = False

    @staticmethod
    def root(query: Query) -> Branch:
        circuit = query.circuit
        later = len(circuit.nodes) - circuit.inputs
        lower, upper = [0.0] * circuit.inputs + [-1.0] * later, circuit.tops + [1.0] * later
        branch = Branch(circuit, lower, upper, [0] * len(circuit.conditions))
        for condition in (TRUE, circuit.domain, *circuit.links, query.given, query.goal):
            branch.assume(condition)
        return branch

    def copy(self) -> Branch:
        return Branch(self.circuit, self.lower[:], self.upper[:], self.known[:], self.contradicted)

    def truth(self, condition: Condition) -> int:
        return -self.known[condition >> 1] if condition & 1 else self.known[condition >> 1]

    def assume(self, condition: Condition) -> bool:
        """Take a condition as true, and return whether that is new."""
        truth = self.truth(condition)
        if truth == 0:
            self.known[condition >> 1] = -1 if condition & 1 else 1
        self.contradicted |= truth < 0
        return truth == 0

    def narrow(self, index: int, side: int, bound: float) -> None:
        """Take an upper (side 1) or lower (side -1) bound on a pre-activation."""
        owner = self.circuit.nodes[index].owner
        if side > 0:
            self.upper[owner] = min(self.upper[owner], bound)
        else:
            self.lower[owner] = max(self.lower[owner], bound)

    def split(self, condition: Condition) -> tuple[Branch, Branch]:
        """Return the branches where a condition holds and where it fails."""
        holds, fails = self.copy(), self.copy()
        holds.assume(condition)
        fails.assume(negated(condition))
        return holds, fails

    def cut(self, index: int, at: float) -> tuple[Branch, Branch]:
        """Return the branches where an input is at most `at` and where it is at least the next value it can take."""
        below, above, step = self.copy(), self.copy(), self.circuit.steps[index]
        below.narrow(index, 1, math.floor(at / step) * step if step else at)
        above.narrow(index, -1, (math.floor(at / step) + 1) * step if step else at)
        return below, above

    def settle(self) -> bool:
        """Draw every consequence between bounds, signs and junctions. Return False iff they contradict each other."""
        junctions = [(2 * n, c.parts) for n, c in enumerate(self.circuit.conditions) if isinstance(c, Every)]
        while not self.contradicted:
            self._settle_signs()
            if not any([self._settle_junction(*junction) for junction in (*junctions, *reversed(junctions))]):  # noqa: C419
                break
        return not self.contradicted

    def slopes(self, index: int) -> tuple[Range, Range]:
        """Return a node's least and greatest slope where its pre-activation is positive, and where it is negative."""
        if self.lower[index] == self.upper[index] == 0:
            return _FLAT, _FLAT
        node = self.circuit.nodes[index]
        rising, falling = self._range(node.rising), self._range(node.falling)
        if self.lower[index] >= 0:
            return rising, rising
        return (falling, falling) if self.upper[index] <= 0 else (rising, falling)

    def linear_slope(self, index: int) -> Fraction | None:
        """Return the slope of a node, if it has only one in this branch."""
        rising, falling = self.slopes(index)
        return rising[0] if rising[0] == rising[1] == falling[0] == falling[1] else None

    def corners(self, index: int) -> list[tuple[Fraction, Fraction]]:
        """Return points (z, v) whose convex hull holds the node's pre-activation and value."""
        low, high = Fraction(self.lower[index]), Fraction(self.upper[index])
        rising, falling = self.slopes(index)
        kink = [(Fraction(0), Fraction(0))] if low < 0 < high else []
        return [(z, slope * z) for z, slopes in ((low, falling), (high, rising)) for slope in set(slopes)] + kink

    def lines(self, index: int, side: int) -> list[tuple[Fraction, Fraction]]:
        """Return (slope, offset) of the lines that bound a node's value from above (side 1) or below (side -1).

        Of two lines, the one that is exact on the longer part of the pre-activation's range comes first.
        """
        low, high = Fraction(self.lower[index]), Fraction(self.upper[index])
        rising, falling = self.slopes(index)
        right, left = (rising[1], falling[0]) if side > 0 else (rising[0], falling[1])
        if not low < 0 < high:
            return [(right if low >= 0 else left, Fraction())]
        if side * (right - left) >= 0:
            chord = (right * high - left * low) / (high - low)
            return [(chord, (right - chord) * high)]
        return [(slope, Fraction()) for slope in ((right, left) if high > -low else (left, right))]

    def _range(self, slope: Slope) -> Range:
        if self.truth(slope.if_first) > 0:
            return slope.first, slope.first
        if self.truth(slope.if_second) > 0:
            return slope.second, slope.second
        return min(slope.first, slope.second), max(slope.first, slope.second)

    def _settle_signs(self) -> None:
        lower, upper, known = self.lower, self.upper, self.known
        for index, node in enumerate(self.circuit.nodes):
            if node.owner != index:
                lower[index], upper[index] = lower[node.owner], upper[node.owner]
                continue
            positive, negative = node.positive >> 1, node.negative >> 1
            above, below = lower[index] > 0 or known[positive] > 0, upper[index] < 0 or known[negative] > 0
            if above or known[negative] < 0:
                lower[index] = max(lower[index], 0.0)
            if below or known[positive] < 0:
                upper[index] = min(upper[index], 0.0)
            low, high = lower[index], upper[index]
            self.contradicted |= low > high or (above and high <= 0) or (below and low >= 0)
            known[positive] = 1 if above else -1 if high <= 0 else 0
            known[negative] = 1 if below else -1 if low >= 0 else 0

    def _settle_junction(self, junction: Condition, parts: tuple[Condition, ...]) -> bool:
        truth, unproved = self.truth(junction), [part for part in parts if self.truth(part) <= 0]
        if not unproved:
            return self.assume(junction)
        if any(self.truth(part) < 0 for part in unproved):
            return self.assume(negated(junction))
        if truth > 0:
            assumed = [self.assume(part) for part in unproved]
            return any(assumed)
        return truth < 0 and len(unproved) == 1 and self.assume(negated(unproved[0]))
