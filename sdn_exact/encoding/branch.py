"""What is known in one branch of a case split, and the rules that complete that knowledge."""

from __future__ import annotations

import math
from collections.abc import Iterable, MutableSequence
from dataclasses import dataclass, field
from fractions import Fraction

from sdn_exact.encoding.circuit import TRUE, Circuit, Condition, Every, Slope, negated
from sdn_exact.encoding.query import Query

Range = tuple[Fraction, Fraction]
_FLAT = (Fraction(), Fraction())


class _Readers:
    """What must be looked at again when a condition becomes known, or when a node's bounds change."""

    def __init__(self, circuit: Circuit) -> None:
        self.junctions: list[list[int]] = [[] for _ in circuit.conditions]
        self.parts: dict[int, tuple[Condition, ...]] = {}
        self.owners: dict[int, int] = {}  # for the position of each sign
        for position, condition in enumerate(circuit.conditions):
            if isinstance(condition, Every):
                self.parts[position] = condition.parts
                for reader in (position, *(part >> 1 for part in condition.parts)):
                    self.junctions[reader].append(position)
            else:
                self.owners[position] = condition.node
        self.signs = [(node.positive >> 1, node.negative >> 1) for node in circuit.nodes]
        self.sharers: list[list[int]] = []  # for each node, all those with its pre-activation, the owner first
        for index, node in enumerate(circuit.nodes):
            self.sharers.append([] if node.owner == index else self.sharers[node.owner])
            self.sharers[index].append(index)


@dataclass
class Branch:
    """Bounds on each node's pre-activation, and for each condition 1 (true), -1 (false) or 0 (open).

    The bounds are floats, each standing for its exact binary value. They are compared, but never rounded.
    """

    circuit: Circuit
    lower: MutableSequence[float]
    upper: MutableSequence[float]
    known: MutableSequence[int]
    contradicted: bool = False
    _narrowed: set[int] = field(default_factory=set, compare=False)  # the owners whose consequences are not drawn yet
    _learnt: list[int] = field(default_factory=list, compare=False)  # likewise, the positions of conditions
    _readers: _Readers | None = field(default=None, compare=False)

    @staticmethod
    def root(query: Query) -> Branch:
        circuit = query.circuit
        lower, upper = query.within or ([0.0] * circuit.inputs, circuit.tops)
        later = len(circuit.nodes) - len(lower)
        branch = Branch(circuit, [*lower] + [-1.0] * later, [*upper] + [1.0] * later, [0] * len(circuit.conditions))
        for condition in (TRUE, circuit.domain, *circuit.links, query.given, query.goal):
            branch.assume(condition)
        return branch

    def copy(self) -> Branch:
        state = self.lower[:], self.upper[:], self.known[:], self.contradicted
        return Branch(self.circuit, *state, set(self._narrowed), self._learnt[:], self._readers)

    def truth(self, condition: Condition) -> int:
        return -self.known[condition >> 1] if condition & 1 else self.known[condition >> 1]

    def assume(self, condition: Condition) -> None:
        position, truth = condition >> 1, -1 if condition & 1 else 1
        if not self.known[position]:
            self.known[position] = truth
            self._learnt.append(position)
        elif self.known[position] != truth:
            self.contradicted = True

    def narrow(self, index: int, side: int, bound: float) -> None:
        """Take an upper (side 1) or lower (side -1) bound on a pre-activation."""
        self.narrow_all([index], side, [bound])

    def narrow_all(self, nodes: Iterable[int], side: int, bounds: Iterable[float]) -> None:
        lower, upper, sharers, narrowed = self.lower, self.upper, self._read().sharers, self._narrowed
        ends = upper if side > 0 else lower
        for index, bound in zip(nodes, bounds):
            owner = sharers[index][0]
            if bound < ends[owner] if side > 0 else bound > ends[owner]:
                for sharer in sharers[index]:
                    ends[sharer] = bound
                if not lower[owner] < 0.0 < upper[owner]:  # Bounds on both sides of 0 have no consequence.
                    narrowed.add(owner)

    def split(self, condition: Condition) -> tuple[Branch, Branch]:
        """Return the branches where a condition holds and where it fails."""
        holds, fails = self.copy(), self.copy()
        holds.assume(condition)
        fails.assume(negated(condition))
        return holds, fails

    def cut(self, index: int, at: float) -> tuple[Branch, Branch]:
        """Return the branches where a pre-activation is at most `at`, and at least the next value it can take."""
        below, above, step = self.copy(), self.copy(), self.circuit.steps[index] if index < self.circuit.inputs else 0
        below.narrow(index, 1, math.floor(at / step) * step if step else at)
        above.narrow(index, -1, (math.floor(at / step) + 1) * step if step else at)
        return below, above

    def settle(self) -> bool:
        """Draw every consequence between bounds, signs and junctions. Return False iff they contradict each other."""
        self._narrowed = {node.owner for node in self.circuit.nodes}
        self._learnt = [position for position, truth in enumerate(self.known) if truth]
        return self.settle_changes()

    def settle_changes(self) -> bool:
        """Like `settle`, for a branch that was settled once and has since been changed only by its methods."""
        readers, stale = self._read(), set[int]()
        while (self._narrowed or self._learnt) and not self.contradicted:
            for position in self._learnt:
                stale.update(readers.junctions[position])
                if position in readers.owners:
                    self._narrowed.add(readers.owners[position])
            for owner in self._narrowed:
                self._settle_signs(owner, readers, stale)
            self._narrowed, self._learnt = set(), []
            while stale:
                position = stale.pop()
                self._settle_junction(2 * position, readers.parts[position])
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

    def _read(self) -> _Readers:
        if self._readers is None:
            self._readers = _Readers(self.circuit)
        return self._readers

    def _settle_signs(self, owner: int, readers: _Readers, stale: set[int]) -> None:
        """Make a pre-activation's bounds and signs agree. Add the junctions that read a new sign to `stale`."""
        known, low, high, (positive, negative) = self.known, self.lower[owner], self.upper[owner], readers.signs[owner]
        above, below = low > 0 or known[positive] > 0, high < 0 or known[negative] > 0
        if low < 0 and (above or known[negative] < 0):
            low = 0.0
        if high > 0 and (below or known[positive] < 0):
            high = 0.0
        if low > high or (above and high <= 0) or (below and low >= 0):
            self.contradicted = True
        for sharer in readers.sharers[owner]:
            self.lower[sharer], self.upper[sharer] = low, high
        if not known[positive] and (above or high <= 0):
            known[positive] = 1 if above else -1
            stale.update(readers.junctions[positive])
        if not known[negative] and (below or low >= 0):
            known[negative] = 1 if below else -1
            stale.update(readers.junctions[negative])

    def _settle_junction(self, junction: Condition, parts: tuple[Condition, ...]) -> None:
        known, unproved = self.known, []
        for part in parts:
            if not known[part >> 1]:
                unproved.append(part)
            elif (known[part >> 1] > 0) == part & 1:  # The part is false.
                self.assume(negated(junction))
                return
        if not unproved:
            self.assume(junction)
        elif known[junction >> 1] > 0:
            for part in unproved:
                self.assume(part)
        elif known[junction >> 1] < 0 and len(unproved) == 1:
            self.assume(negated(unproved[0]))
