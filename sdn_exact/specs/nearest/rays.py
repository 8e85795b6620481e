"""Proposals, in floats and for a batch of records at once, of near inputs of another class. Categories stay."""

from __future__ import annotations

import numpy as np

from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float
from sdn_exact.specs.margins import class_scores
from sdn_exact.specs.nearest.question import DistanceQuestion, float_rows
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import polling

_LINEARISATIONS, _NEWTON_STEPS = 6, 5
_OVERSHOOT, _NUDGE = 1.03, 1e-7


def aimed(question: DistanceQuestion, centers: Array, labels: Array) -> Array:
    """Return for each record an input that seems to have another class; or the record itself.

    Each round goes to the nearest corner at which the leads, taken as linear where the last round ended, fall to 0.
    """
    lower, upper, scales, is_whole = (column[question.numeric] for column in question.floats)
    starts, points, best = centers[:, question.numeric], centers.copy(), centers.copy()
    shortest = np.full(len(centers), np.inf)
    with np.errstate(all="ignore"):
        for number in polling(range(_LINEARISATIONS if question.numeric else 0)):
            leads, slopes = _linearised(question, points, labels)
            at_start = leads - (slopes * (points[:, question.numeric] - starts)[:, None]).sum(2)
            room = np.where(slopes < 0, (upper - starts)[:, None], (starts - lower)[:, None])
            radii = _radii(at_start, abs(slopes) * scales, room / scales)
            own = np.arange(len(centers)), radii.argmin(1)
            reach = radii[own][:, None] * scales * _OVERSHOOT ** (1 + number)
            moves = np.fmin(
                np.where(is_whole, np.ceil(reach), reach), np.where(is_whole, np.floor(room[own]), room[own])
            )
            points[:, question.numeric] = starts - np.sign(slopes[own]) * moves
            length = (moves / scales).max(1)
            is_better = (length < shortest) & _is_other(question, points[:, None], labels)[:, 0]
            best[is_better], shortest[is_better] = points[is_better], length[is_better]
    return pulled_in(question, centers, labels, best, 4, 5)


def pulled_in(
    question: DistanceQuestion, centers: Array, labels: Array, points: Array, parts: int, rounds: int
) -> Array:
    """Clip inputs of another class to ever smaller balls while they stay so. Each round cuts the doubt into `parts`."""
    _, _, scales, is_whole = question.floats
    moves, each = points - centers, np.arange(len(points))
    is_numeric = np.isin(np.arange(len(scales)), question.numeric)

    def clipped(radii: Array) -> Array:
        reach = radii[:, :, None] * scales
        reach = np.where(is_numeric, np.where(is_whole, np.floor(reach + _NUDGE), reach), np.inf)
        return centers[:, None] + np.clip(moves[:, None], -reach, reach)

    with np.errstate(all="ignore"):
        high = (abs(moves) / scales)[:, question.numeric].max(1, initial=0)
        width = high
        for _ in range(rounds):
            width = width / parts
            radii = high[:, None] - width[:, None] * np.arange(parts - 1, -1, -1)
            is_other = _is_other(question, clipped(radii[:, :-1]), labels)
            high = radii[each, np.column_stack([is_other, np.ones(len(points), bool)]).argmax(1)]
        return clipped(high[:, None])[:, 0]


def _leads(network: Network, points: Array, labels: Array) -> Array:
    """Return (records, points, classes): how far each record's class is ahead of each class, and inf for itself."""
    outputs = network.evaluate(points.reshape(-1, network.inputs))
    scores = class_scores(network, outputs).reshape(*points.shape[:2], -1)
    is_own = (np.arange(network.classes) == labels[:, None])[:, None]
    return np.where(is_own, np.inf, np.take_along_axis(scores, labels[:, None, None], 2) - scores)


def _is_other(question: DistanceQuestion, points: Array, labels: Array) -> Array:
    is_other = (
        question.network.classify(points.reshape(-1, points.shape[2])).reshape(len(points), -1) != labels[:, None]
    )
    for row, at_most in question.box.constraints:
        is_other &= points @ float_rows([row])[0] <= to_float(at_most)
    return is_other


def _linearised(question: DistanceQuestion, points: Array, labels: Array) -> tuple[Array, Array]:
    """Return the leads (records, classes) and their slopes (records, classes, numeric inputs), by differences."""
    lower, upper, _, _ = question.floats
    steps = _NUDGE * (upper - lower)[question.numeric]
    nearby = points[:, None].repeat(len(steps) + 1, axis=1)
    nearby[:, np.arange(len(steps)) + 1, question.numeric] += steps
    leads = _leads(question.network, nearby, labels)
    return leads[:, 0], np.nan_to_num((leads[:, 1:] - leads[:, :1]).swapaxes(1, 2) / steps)


def _radii(leads: Array, rates: Array, room: Array) -> Array:
    """Solve Σ rate · min(radius, room) = lead. The sum is concave, so Newton's method rises to it; or to infinity."""
    radii = np.zeros((*leads.shape, 1))
    for _ in range(_NEWTON_STEPS):
        missing = leads - (rates * np.minimum(radii, room)).sum(2)
        radii += np.fmax(missing / (rates * (radii < room)).sum(2), 0)[:, :, None]
    return radii[:, :, 0]
