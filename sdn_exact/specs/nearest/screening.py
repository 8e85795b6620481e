"""Lower bounds for a batch of records: the largest ball that linear bounds alone keep in each one's class."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from sdn_exact.checker.box_bounds import Boxes
from sdn_exact.model.numbers import to_float
from sdn_exact.specs.nearest.domain_circuit import DomainCircuit, DomainCircuits
from sdn_exact.specs.nearest.question import Cleared, Known, float_rows, short
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import GUARD, TINY
from sdn_solvers.stopping import polling

_HALVINGS, _RUNGS_AN_OCTAVE = 7, 5


class Screen:
    """Bisects a ladder of radii, whose top is the largest that is wanted."""

    def __init__(self, circuits: DomainCircuits) -> None:
        self.question, self._circuits = circuits.question, circuits

    def __call__(self, records: Sequence[Known]) -> list[Known]:
        found = list(records)
        for label in {known.label for known in records} if self._ladder else ():
            if circuit := self._circuits[label]:
                places = [n for n, known in enumerate(records) if known.label == label]
                rungs = self._highest_rungs(circuit, float_rows(records[n].point for n in places))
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

    def _highest_rungs(self, circuit: DomainCircuit, centers: Array) -> Array:
        """Return for each centre a rung whose ball is refuted, or -1."""
        radii, top = np.array([*map(to_float, self._ladder)]), len(self._ladder) - 1
        cleared = np.where(self._are_refuted(circuit, centers, radii[[top]]), top, -1)
        rest = np.flatnonzero(cleared < 0)
        for halving in polling(reversed(range(_HALVINGS) if len(rest) else ())):
            tried = cleared[rest] + 2**halving
            cleared[rest] = np.where(self._are_refuted(circuit, centers[rest], radii[tried]), tried, cleared[rest])
        return cleared

    def _are_refuted(self, circuit: DomainCircuit, centers: Array, radii: Array) -> Array:
        """Each box is widened by far more than the few roundings that lead to it can lose."""
        centers, (_, _, scales, is_whole) = (
            centers[:, circuit.places],
            (x[circuit.places] for x in self.question.floats),
        )
        (offsets, widths), inputs = circuit.floats, slice(len(circuit.places))
        boxes = Boxes(*(bounds.repeat(len(centers), axis=0) for bounds in circuit.rule.root()))
        is_free = np.isin(circuit.places, self.question.metric.free)
        with np.errstate(all="ignore"):
            reach = (radii[:, None] + TINY) * np.where(is_free, scales + TINY, 0) * (1 + GUARD)
            reach = np.where(
                is_whole & (centers == np.rint(centers)), np.floor(reach + GUARD * (1 + abs(centers))), reach
            )
            reach += GUARD * (abs(centers) + abs(offsets) + reach) + TINY
            boxes.lower[:, inputs] = np.fmax((centers - offsets - reach) / widths - GUARD, 0)
            boxes.upper[:, inputs] = np.fmin((centers - offsets + reach) / widths + GUARD, boxes.upper[:, inputs])
        return circuit.rule.tighten(boxes) & np.isfinite(widths).all() & (widths > TINY).all()
