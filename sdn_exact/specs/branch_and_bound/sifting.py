"""Refuting a formula's alternatives side by side, under the checker's own rule. The search gets those that are left."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sdn_exact.checker.alternatives import MOST_ENTRIES, AlternativeRule, Level
from sdn_exact.checker.halves import CLOSED, CUTS, OPEN
from sdn_exact.encoding.alternatives import Alternatives
from sdn_exact.encoding.circuit import Circuit
from sdn_solvers.matrix import Array

_FEWEST_BOXES = 9  # With fewer, a circuit for each costs little.
_MOST_NEURONS = 10_000  # The circuit on the whole space has them all, even where each box fixes most inputs.
_MOST_LEVELS = 40
_BOXES_EACH = (0, 256, 256, 30, 14, 14, 6, 6, 6, 0)  # by its free inputs, before a search of its own is quicker


def pays_to_sift(alternatives: Alternatives) -> bool:
    claim = alternatives.claim
    called = (step.called(claim.network) for step in claim.program.value_steps)
    neurons = sum(stage.affine.width for network in called if network for stage in network.stages)
    fits = neurons <= _MOST_NEURONS and len(alternatives.own) * len(claim.space) <= MOST_ENTRIES
    has_many = len({tuple(one.bounds) for one in alternatives.own}) >= _FEWEST_BOXES
    return fits and has_many and Circuit(claim.space).inputs > 0


class Sifting:
    """`texts` are the levels, as the checker reads them. `left` has the alternatives that they leave open."""

    def __init__(self, alternatives: Alternatives) -> None:
        self._rule = AlternativeRule(alternatives)
        self.texts: list[str] = []
        self.left: set[int] = set()

    def levels(self) -> Iterator[list[int]]:
        """Search to the end. After each level, yield the alternatives that are not refuted yet."""
        rule = self._rule
        level = rule.roots()
        # Each box is cut across the input on which it is still widest, as a share of its alternative's own box.
        widths = np.maximum(level.boxes.upper - level.boxes.lower, np.finfo(float).tiny)
        allowed = np.take(_BOXES_EACH, self._can_cut(level).sum(axis=1), mode="clip")
        while len(level.numbers):
            is_open, (numbers, (lower, upper)) = ~rule.refutes(level), level
            shares = np.where(self._can_cut(level), (upper - lower) / widths[numbers], 0)[:, : len(CUTS)]
            allowed -= 2 * np.bincount(numbers[is_open], minlength=len(allowed))
            is_over = len(self.texts) >= _MOST_LEVELS or 2 * is_open.sum() * len(rule.circuit.variables) > MOST_ENTRIES
            self.left.update(numbers[is_open & (is_over | (shares.sum(axis=1) == 0) | (allowed[numbers] < 0))].tolist())
            cut = np.flatnonzero(is_open & ~np.isin(numbers, list(self.left)))
            inputs = shares[cut].argmax(axis=1)
            marks = np.where(is_open, ord(OPEN), ord(CLOSED))
            marks[cut] = ord(CUTS[0]) + inputs
            self.texts.append(marks.astype(np.uint8).tobytes().decode())
            level = rule.halved(level, cut, inputs)
            yield sorted(self.left.union(level.numbers.tolist()))

    def _can_cut(self, level: Level) -> Array:
        lower, upper = level.boxes
        return upper - lower > np.maximum(4 * np.spacing(abs(upper)), np.array(self._rule.circuit.steps) / 2)
