"""Refuting a formula's alternatives side by side, under the checker's own rule. The search gets those that are left."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sdn_exact.checker.alternatives import MOST_ENTRIES, AlternativeRule, Level
from sdn_exact.checker.halves import CLOSED, CUTS, OPEN
from sdn_exact.encoding.alternatives import Alternatives
from sdn_solvers.matrix import Array

_FEWEST_BOXES = 9  # With fewer, a circuit for each costs little.
_MOST_LEVELS, _MOST_BOXES_EACH = 40, 256


def pays_to_sift(alternatives: Alternatives) -> bool:
    claim = alternatives.claim
    fits = len(alternatives.own) * len(claim.space) <= MOST_ENTRIES
    return fits and bool(claim.space.free) and len({tuple(one.bounds) for one in alternatives.own}) >= _FEWEST_BOXES


class Sifting:
    """`texts` are the levels, as the checker reads them. `left` has the alternatives that they leave open."""

    def __init__(self, alternatives: Alternatives) -> None:
        self._rule = AlternativeRule(alternatives)
        self.texts: list[str] = []
        self.left: set[int] = set()
        self._spent = np.zeros(len(alternatives.own), int)

    def levels(self) -> Iterator[list[int]]:
        """Search to the end. After each level, yield the alternatives that are not refuted yet."""
        rule = self._rule
        level = rule.roots()
        # Each box is cut across the input on which it is still widest, as a share of its alternative's own box.
        widths = np.maximum(level.boxes.upper - level.boxes.lower, np.finfo(float).tiny)
        while len(level.numbers):
            is_open, (lower, upper) = ~rule.refutes(level), level.boxes
            can_cut = upper - lower > np.maximum(4 * np.spacing(upper), np.array(rule.circuit.steps) / 2)
            shares = np.where(can_cut, (upper - lower) / widths[level.numbers], 0)[:, : len(CUTS)]
            inputs = shares.argmax(axis=1) if shares.size else np.zeros(len(shares), int)
            cut = self._to_cut(level, is_open, shares.sum(axis=1) > 0)
            marks = np.where(is_open, ord(OPEN), ord(CLOSED))
            marks[cut] = ord(CUTS[0]) + inputs[cut]
            self.texts.append(marks.astype(np.uint8).tobytes().decode())
            level = rule.halved(level, cut, inputs[cut])
            yield sorted(self.left.union(level.numbers.tolist()))

    def _to_cut(self, level: Level, is_open: Array, can_cut: Array) -> Array:
        """Give up on each alternative that has had its share of boxes. Return the open boxes of the others."""
        numbers, circuit = level.numbers, self._rule.circuit
        self._spent += 2 * np.bincount(numbers[is_open], minlength=len(self._spent))
        is_over = len(self.texts) >= _MOST_LEVELS or 2 * is_open.sum() * len(circuit.variables) > MOST_ENTRIES
        self.left.update(numbers[is_open & (is_over | ~can_cut | (self._spent[numbers] > _MOST_BOXES_EACH))].tolist())
        return np.flatnonzero(is_open & ~np.isin(numbers, list(self.left)))
