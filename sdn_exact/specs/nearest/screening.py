"""Lower bounds for a batch of records: the largest ball that linear bounds alone keep in each one's class.

One circuit of the whole domain serves every record, as a box in which the inputs that may not change are narrow.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from sdn_exact.checker.box_bounds import Boxes, BoxRule
from sdn_exact.errors import InputError
from sdn_exact.model.numbers import to_float
from sdn_exact.obligations.distances import other_class
from sdn_exact.specs.nearest.question import Cleared, DistanceQuestion, Known, float_rows, short
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import GUARD, TINY
from sdn_solvers.stopping import polling

_HALVINGS, _RUNGS_AN_OCTAVE = 7, 5


class Screen:
    """Bisects a ladder of radii, whose top is the largest that is wanted."""

    def __init__(self, question: DistanceQuestion) -> None:
        self.question = question
        self._rules: dict[int, BoxRule | None] = {}

    def __call__(self, records: Sequence[Known]) -> list[Known]:
        found = list(records)
        for label in {known.label for known in records} if self._ladder else ():
            if rule := self._rule(label):
                places = [n for n, known in enumerate(records) if known.label == label]
                rungs = self._highest_rungs(rule, float_rows(records[n].point for n in places))
                for n, rung in zip(places, rungs.tolist()):
                    if rung >= 0:
                        found[n] = records[n].with_empty_ball(self.question, Cleared(self._ladder[rung]))
        return found

    @cached_property
    def _ladder(self) -> list[Fraction]:
        box, metric, up_to = self.question.box, self.question.metric, self.question.up_to
        top = metric.farthest(box, box.lower) if up_to is None else min(up_to, metric.farthest(box, box.lower))
        shares = np.exp2(np.arange(1 - 2**_HALVINGS, 0) / _RUNGS_AN_OCTAVE).tolist()
        return [*(short(top * Fraction(share), 2) for share in shares), top] if top else []

    def _rule(self, label: int) -> BoxRule | None:
        if label not in self._rules:
            try:
                self._rules[label] = BoxRule(other_class(self.question.network, self.question.box.relaxed(), label))
            except InputError:  # The whole domain's circuit is too large, though each record's may not be.
                self._rules[label] = None
        return self._rules[label]

    def _highest_rungs(self, rule: BoxRule, centers: Array) -> Array:
        """Return for each centre a rung whose ball the rule refutes, or -1."""
        radii, top = np.array([*map(to_float, self._ladder)]), len(self._ladder) - 1
        cleared = np.where(self._are_refuted(rule, centers, radii[[top]]), top, -1)
        rest = np.flatnonzero(cleared < 0)
        for halving in polling(reversed(range(_HALVINGS) if len(rest) else ())):
            tried = cleared[rest] + 2**halving
            cleared[rest] = np.where(self._are_refuted(rule, centers[rest], radii[tried]), tried, cleared[rest])
        return cleared

    def _are_refuted(self, rule: BoxRule, centers: Array, radii: Array) -> Array:
        """Each box is widened by far more than the few roundings that lead to it can lose."""
        box, (lower, _, scales, is_whole) = self.question.box, self.question.floats
        free, widths = list(box.free), np.array([to_float(2 * half) for half in box.half_widths])
        boxes = Boxes(*(bounds.repeat(len(centers), axis=0) for bounds in rule.root()))
        with np.errstate(all="ignore"):
            reach = np.maximum(radii[:, None], TINY) * np.where(scales > 0, scales + TINY, 0) * (1 + GUARD)
            reach = np.where(is_whole & (centers == np.rint(centers)), np.floor(reach), reach)
            reach = (reach + GUARD * (abs(centers) + abs(lower) + reach) + TINY)[:, free]
            offsets = (centers - lower)[:, free]
            boxes.lower[:, : len(free)] = np.fmax((offsets - reach) / widths - GUARD, 0)
            boxes.upper[:, : len(free)] = np.fmin((offsets + reach) / widths + GUARD, 1)
        return rule.tighten(boxes) & np.isfinite(widths).all()
