"""Exact upper bounds: confirming the inputs that floats propose, and writing a witness briefly."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from sdn_exact.specs.nearest.question import DistanceQuestion, Known, Reached, float_rows
from sdn_exact.specs.nearest.rays import aimed, pulled_in
from sdn_solvers.matrix import Array, Vector
from sdn_solvers.stopping import polling

SLACK = 1e-3
"""A witness is further away than the distance by at most this share of it."""
_NUDGE = SLACK / 32
_APPROACH = Fraction(1, 2**30)
_MOST_COLUMNS_PUT_BACK = 64


def with_first_witnesses(question: DistanceQuestion, records: Sequence[Known]) -> list[Known]:
    """Give each record the upper bound that following its slopes finds, if any."""
    centers = float_rows(known.point for known in records)
    proposals = aimed(question, centers, np.array([known.label for known in records]))
    return [
        known._replace(reached=_confirmed(question, known, center, proposal))
        for known, center, proposal in zip(polling(records), centers, proposals)
    ]


def reached_by(question: DistanceQuestion, known: Known, point: Vector) -> Reached:
    """Return the upper bound that a valid input of another class gives, or a better one on the way to it."""
    distance, (center, start) = Fraction(question.metric.distance(known.point, point)), float_rows([known.point, point])
    [proposal] = pulled_in(question, center[None], np.array([known.label]), start[None], 32, 2)
    nearer = _confirmed(question, known, center, proposal)
    if nearer is not None and nearer.distance < distance:
        return nearer
    return Reached(distance, point, point, point, question.network.classify_exact(point))


def readable(question: DistanceQuestion, known: Known, reached: Reached) -> Reached:
    """Choose a witness that is barely beyond the limit, has short decimals, and changes no column for nothing."""
    center, limit, inside = float_rows([known.point, reached.limit, reached.inside])
    most = reached.distance * (1 + Fraction(SLACK))
    for proposal in _just_beyond(question, center, limit, inside):
        found = _confirmed(question, known, center, _fewest_changes(question, known.label, center, proposal))
        if found is not None and found.distance <= most:
            return reached._replace(witness=found.witness, label=found.label)
    near = approaching(question, known, reached)
    return reached._replace(witness=near, label=question.network.classify_exact(near))


def approaching(question: DistanceQuestion, known: Known, reached: Reached) -> Vector:
    """Return an input of the cell that is very near to the limit."""
    far = Fraction(question.metric.distance(known.point, reached.inside))
    step = _APPROACH * (reached.distance / far if reached.distance else 1)
    return tuple(end + step * (start - end) for start, end in zip(reached.inside, reached.limit))


def _just_beyond(question: DistanceQuestion, center: Array, limit: Array, inside: Array) -> Iterator[Array]:
    """Propose inputs a little past the limit: onwards from the record, and into the cell."""
    _, _, scales, is_whole = question.floats
    moving = (scales > 0) & ~is_whole
    with np.errstate(all="ignore"):
        length, depth = ((abs(end - limit) / scales)[moving].max(initial=0) for end in (center, inside))
        yield np.where(moving, limit + _NUDGE * (limit - center), limit)
        yield limit + np.fmin(1, SLACK / 2 * length / depth) * (inside - limit)


def _fewest_changes(question: DistanceQuestion, label: int, center: Array, point: Array) -> Array:
    """Put back one column after another, for as long as the class stays another."""
    for _ in range(_MOST_COLUMNS_PUT_BACK):
        changed = set(np.flatnonzero(point != center).tolist())
        columns = [list(column.inputs) for column in question.box.columns if not changed.isdisjoint(column.inputs)]
        if len(columns) < 2 or question.box.constraints:
            break
        trials = np.tile(point, (len(columns), 1))
        for trial, inputs in zip(trials, columns):
            trial[inputs] = center[inputs]
        still_other = trials[question.network.classify(trials) != label]
        if not len(still_other):
            break
        point = still_other[0]
    return point


def _confirmed(question: DistanceQuestion, known: Known, center: Array, proposal: Array) -> Reached | None:
    """Round a proposal to short decimals, away from the record. Return it if it is valid, and of another class."""
    box, scales, point = question.box, question.floats[2], list(known.point)
    moved = np.flatnonzero((proposal != center) & (scales > 0)).tolist()
    with np.errstate(all="ignore"):
        length = (abs(proposal - center)[moved] / scales[moved]).max(initial=0)
    for i in moved:
        if not 0 < (precision := (SLACK - 2 * _NUDGE) * length * scales[i]) < math.inf:
            return None
        if i in question.whole:
            value = Fraction(round(proposal[i]))
        else:
            unit = Fraction(10) ** math.floor(math.log10(precision))
            value = (math.ceil if proposal[i] > center[i] else math.floor)(Fraction(proposal[i]) / unit) * unit
        point[i] = min(max(value, box.lower[i]), box.upper[i])
    witness = tuple(point)
    if not moved or not box.admits(witness) or (label := question.network.classify_exact(witness)) == known.label:
        return None
    return Reached(Fraction(question.metric.distance(known.point, witness)), witness, witness, witness, label)
