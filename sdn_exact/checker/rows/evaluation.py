"""Evaluating a claim at many given points: in floats where their error bound settles it, and otherwise exactly."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sdn_exact.checker.passes import Evaluation, FloatNetwork, evaluate
from sdn_exact.encoding.at_record import Changes, changed
from sdn_exact.encoding.properties import (
    FairClaim,
    LipschitzClaim,
    MonotoneClaim,
    PairClaim,
    RobustClaim,
    RobustOrAbstainClaim,
)
from sdn_exact.encoding.table import ExactTable
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY, sum_error
from sdn_solvers.stopping import polling

_SIGNALS_AT_ONCE = 2**17


class RowEvaluator:
    """Runs a network on rows of a table, with or without changes. Unless `floats`, all is done exactly."""

    def __init__(self, network: Network, table: ExactTable, floats: bool = True) -> None:
        self.network, self.table, self._floats = network, table, floats
        self._rounded = FloatNetwork(network)

    @cached_property
    def labels(self) -> Array:
        """The class of every row."""
        return self.labels_with({})

    def labels_with(self, changes: Changes) -> Array:
        """Return the class of every row, with the same changes to each."""
        points = self.table.floats.copy()
        points[:, [*changes]] = [*map(to_float, changes.values())]
        return self._labels(range(len(points)), [changes] * len(points), self._evaluate(points))

    def unfair(self, claim: FairClaim) -> tuple[Array, Array]:
        """Return whether each row's copies disagree, and their classes (rows, values)."""
        settings = claim.settings
        labels = np.column_stack([*map(self.labels_with, settings)])
        differ = (labels != labels[:, :1]).any(axis=1)
        for row in polling(np.flatnonzero(differ).tolist() if claim.share else ()):
            differ[row] = claim.is_broken_by(*(changed(self.table.point(row), setting) for setting in settings))
        return differ, labels

    def broken(self, claim: PairClaim, rows: Sequence[int], changes: Sequence[Changes]) -> tuple[Array, Array]:
        """Return whether each of some rows breaks a claim together with its changed copy, and that copy's class."""
        records = self.table.floats[[*rows]]
        others = records.copy()
        for point, own in zip(others, changes, strict=True):
            point[[*own]] = [*map(to_float, own.values())]
        after = self._evaluate(others)
        labels = self._labels(rows, changes, after)
        if isinstance(claim, RobustOrAbstainClaim):
            own_labels = self.labels[[*rows]]
            return (own_labels != labels) & (own_labels != claim.abstain) & (labels != claim.abstain), labels
        before = self._evaluate(records)
        with np.errstate(all="ignore"):
            margins = excesses(claim, others - records, after.outputs - before.outputs)
            are_broken = before.is_sure & after.is_sure & (margins > _allowance(claim, records, others, before, after))
        for place in polling(np.flatnonzero(~are_broken).tolist()):
            record = self.table.point(rows[place])
            are_broken[place] = claim.is_broken_by(record, changed(record, changes[place]))
        return are_broken, labels

    def _evaluate(self, points: Array) -> Evaluation:
        size = 1 + _SIGNALS_AT_ONCE // self.network.first_signals[-1]
        parts = [
            evaluate(self._rounded, points[first : first + size]) for first in polling(range(0, len(points), size))
        ]
        whole = Evaluation(*map(np.concatenate, zip(*parts)))
        return whole._replace(is_sure=whole.is_sure & self._floats)

    def _labels(self, rows: Sequence[int], changes: Sequence[Changes], evaluation: Evaluation) -> Array:
        labels = evaluation.keys[:, -1].astype(int)
        for place in polling(np.flatnonzero(~evaluation.is_sure).tolist()):
            labels[place] = self.network.classify_exact(changed(self.table.point(rows[place]), changes[place]))
        return labels


def excesses(claim: PairClaim, steps: Array, moves: Array) -> Array:
    """Return by how much pairs break a claim about values, given how their inputs and their outputs differ."""
    if isinstance(claim, MonotoneClaim):
        return np.sign(steps[:, claim.input]) * -claim.score(moves.T)
    if isinstance(claim, RobustClaim):
        return abs(moves).max(axis=1) - to_float(claim.epsilon)
    if not isinstance(claim, LipschitzClaim):
        raise TypeError("no claim about values")
    output_lengths, input_lengths = (np.linalg.norm(one, float(claim.norm), axis=1) for one in (moves, steps))
    return output_lengths - to_float(claim.constant) * input_lengths


def _allowance(claim: PairClaim, records: Array, others: Array, before: Evaluation, after: Evaluation) -> Array:
    """Bound the error of `excesses`. Rounding keeps the order of two inputs, so a step that is not 0 has the true sign.

    An excess reads each output once at most, so it inherits the sum of their errors. The rest is a sum of products
    of the rounded inputs, outputs and constants.
    """
    constant, epsilon = (to_float(getattr(claim, name, 0)) + TINY for name in ("constant", "epsilon"))
    size = (abs(before.outputs) + abs(after.outputs)).sum(axis=1) + epsilon
    size += constant * (abs(records) + abs(others) + TINY).sum(axis=1)
    rounding = sum_error(claim.network.inputs + claim.network.outputs + 8)
    return 2 * (before.errors + after.errors).sum(axis=1) + rounding * size
