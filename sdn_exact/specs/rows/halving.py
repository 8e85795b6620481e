"""Deciding a claim about pairs at many rows at once: each box near a record is tried, bounded, and else halved."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.rows.boxes import BY_SLOPES, BY_VALUES, Neighbourhoods
from sdn_exact.checker.rows.evaluation import RowEvaluator
from sdn_exact.encoding.at_record import Changes
from sdn_exact.encoding.properties import LipschitzClaim, PairClaim
from sdn_exact.specs.margins import outputs_at, pair_gradients, pair_margins
from sdn_exact.specs.rows.evidence import Violation
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import polling

_MOST_LEVELS = 64
_FIRST_STRIDES, _LATER_STRIDES = (1, 0.5, 0.25, 0.125), (0.5,)  # as shares of a box's width
_SHORT_STEP = 2.0**-10
_KEPT_DIGITS = 3


class Batch(NamedTuple):
    """Some rows, each of which is given up once it has more than `most_open` open boxes."""

    rows: Array
    most_open: int


class Settled(NamedTuple):
    """By row: a violation, or the codes that prove the claim, or else the open share."""

    violations: dict[int, Violation]
    cuts: dict[int, list[int]]
    left: dict[int, float]


class RowHalving:
    """What the batches of one table share."""

    def __init__(self, claim: PairClaim, evaluator: RowEvaluator) -> None:
        self.claim, self.evaluator, self.near = claim, evaluator, Neighbourhoods(claim, evaluator.table)

    def settle(self, batch: Batch) -> Settled:
        with np.errstate(all="ignore"):
            return self._settle(*batch)

    def _settle(self, rows: Array, most_open: int) -> Settled:
        near, result, levels = self.near, Settled({}, {}, {}), []
        lower, upper = near.roots(rows)
        for low, high in self._close_boxes(rows, lower, upper):
            is_open = ~np.isin(rows, [*result.violations])
            result.violations.update(self._violations(rows[is_open], low[is_open], high[is_open], _FIRST_STRIDES))
        for level in polling(range(_MOST_LEVELS)):
            rows, lower, upper = _kept(~np.isin(rows, [*result.violations]), rows, lower, upper)
            codes = self._codes(rows, lower, upper, level == 0)
            levels.append((rows, codes))
            rows, lower, upper, places = _kept(codes >= 0, rows, lower, upper, codes)
            distinct, counts = np.unique(rows, return_counts=True)
            is_crowded = counts > (most_open if level + 1 < _MOST_LEVELS else 0)
            result.left.update(zip(distinct[is_crowded].tolist(), (counts[is_crowded] / 2.0**level).tolist()))
            rows, lower, upper, places = _kept(~np.isin(rows, distinct[is_crowded]), rows, lower, upper, places)
            if not len(rows):
                break
            rows, (lower, upper) = rows.repeat(2), near.halved(lower, upper, places)
            result.violations.update(self._violations(rows, lower, upper, _LATER_STRIDES))
        for row, code in zip(*(np.concatenate(parts).tolist() for parts in zip(*levels))):
            if row not in result.violations and row not in result.left:
                result.cuts.setdefault(row, []).append(code)
        return result

    def _close_boxes(self, rows: Array, lower: Array, upper: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the boxes in which to climb first. A ratio is greatest close to the record, or a whole step from it."""
        if isinstance(self.claim, LipschitzClaim):
            records, widths = self.evaluator.table.floats[rows][:, self.near.moving], upper - lower
            short = widths[:, ~self.near.is_whole].min(axis=1, initial=1, keepdims=True) * _SHORT_STEP
            for step in (np.where(self.near.is_whole, 0, short), 1):
                yield np.maximum(lower, records - step), np.minimum(upper, records + step)
        yield lower, upper

    def _codes(self, rows: Array, lower: Array, upper: Array, are_roots: bool) -> Array:
        """Close what the rules can. Halve the rest at the input that moves the outputs most."""
        near = self.near
        widths = np.column_stack([(upper - lower) * self._influence, np.full(len(rows), -np.inf)])
        codes = np.where(near.closed_by_values(rows, lower, upper), BY_VALUES, widths.argmax(axis=1))
        left = np.flatnonzero(codes >= 0)
        codes[left[near.closed_by_slopes(rows[left], lower[left], upper[left], are_roots)]] = BY_SLOPES
        return codes

    @cached_property
    def _influence(self) -> Array:
        network = self.claim.network
        pulls = np.zeros(network.first_signals[-1])
        for stage, first in reversed([*zip(network.stages, network.first_signals)]):
            own = np.ones(stage.affine.width) if stage is network.stages[-1] else pulls[first : first + stage.outputs]
            on_z = own.repeat(stage.affine.width // len(own))
            pulls[stage.affine.start : stage.affine.stop] += on_z @ abs(stage.affine.matrix.floats[:, :-1])
        return pulls[self.near.moving] + 1e-9 * pulls[self.near.moving].max(initial=1e-200)

    def _violations(self, rows: Array, lower: Array, upper: Array, strides: tuple[float, ...]) -> dict[int, Violation]:
        """Return, for each row where it is confirmed, the best point that climbing found in its boxes."""
        if not (self.near.moving and len(rows)):
            return {}
        points, margins = self._climbed(rows, lower, upper, strides)
        order = np.argsort(-margins)[: np.count_nonzero(margins > 0)]
        proposed: dict[int, Changes] = {}
        for place in order[np.unique(rows[order], return_index=True)[1]].tolist():
            record = self.evaluator.table.point(row := int(rows[place]))
            changes = self._rounded(record, points[place].tolist(), (upper[place] - lower[place]).tolist())
            if self.near.reach.allows(record, changes):
                proposed[row] = changes
        if not proposed:
            return {}
        are_broken, labels = self.evaluator.broken(self.claim, [*proposed], [*proposed.values()])
        confirmed = compress(zip(proposed.items(), labels.tolist()), are_broken)
        return {row: Violation(({}, own), (int(self.evaluator.labels[row]), label)) for (row, own), label in confirmed}

    def _climbed(self, rows: Array, lower: Array, upper: Array, strides: tuple[float, ...]) -> tuple[Array, Array]:
        """Step from each box's centre along the signs of the gradient. Return the best valid points, and margins."""
        claim, moving, records = self.claim, self.near.moving, self.evaluator.table.floats[rows]
        before, others, at = outputs_at(claim.network, records), records.copy(), lower / 2 + upper / 2
        best, best_margins = at.copy(), np.full(len(rows), -np.inf)
        for stride in polling((*strides, 0)):
            others[:, moving] = point = self._valid(at, lower, upper)
            if stride:
                margins, gradients = pair_gradients(claim, others - records, before, others)
                at = (at + stride * (upper - lower) * np.sign(gradients[:, moving])).clip(lower, upper)
                for group in self.near.groups:
                    at[:, group] = gradients[:, moving][:, group]
            else:
                margins = pair_margins(claim, others - records, before, outputs_at(claim.network, others))
            is_better = (margins > best_margins) & (best_margins <= 0)
            best[is_better], best_margins[is_better] = point[is_better], margins[is_better]
        return best, best_margins

    def _valid(self, points: Array, lower: Array, upper: Array) -> Array:
        """Round the integers, and choose each group's greatest category among those that the box allows."""
        valid = np.where(self.near.is_whole, np.rint(points), points)
        for group in self.near.groups:
            merits = np.where(lower[:, group] > 0, np.inf, np.where(upper[:, group] < 1, -np.inf, points[:, group]))
            valid[:, group] = merits.argmax(axis=1)[:, None] == np.arange(len(group))
        return valid.clip(lower, upper)

    def _rounded(self, record: tuple[Fraction, ...], point: list[float], widths: list[float]) -> Changes:
        """Write a point in a few digits of its box's width, and keep it within reach."""
        changes = {}
        for index, x, width, is_whole in zip(self.near.moving, point, widths, self.near.is_whole.tolist()):
            if not 0 <= width < math.inf:
                continue
            value = Fraction(round(x)) if is_whole else Fraction(repr(round(x, _places(width))))
            low, high = self.near.reach.span(index, record[index])
            if (value := min(max(value, low), high)) != record[index]:
                changes[index] = value
        return changes


def _places(width: float) -> int:
    return _KEPT_DIGITS - math.floor(math.log10(width or 1e-300))


def _kept(is_kept: Array, *arrays: Array) -> list[Array]:
    return [array[is_kept] for array in arrays]
