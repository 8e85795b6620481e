"""The last steps to a peak of a class's margin, by LPs. Gradient steps zigzag across the kinks that meet there.

Near a point, the lead over each rival is an affine form plus a multiple of the distance gone beyond each kink. Without
the kinks that bend upwards this is concave, so one LP maximises it. For one hidden layer it is a lower bound, and
for more it is close; a step stands only if the margin rises.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sdn_exact.islands.climbing.margins import FloatLayer, Margins
from sdn_solvers.highs import HotModel
from sdn_solvers.matrix import Array

_MOST_KINKS = 40
_SHORTEST_STEP, _LONGEST_STEP = 1e-8, 0.15
_OFF_KINKS = 1e-12
_NUDGE = 1e-7  # The step of the differences that measure a bend. A jump then counts as a very sharp bend.


class LocalModel(NamedTuple):
    """After a step v the leads are `leads(v) - bends @ max(0, kinks(v))`. A form is its slopes, then its constant."""

    leads: Array
    kinks: Array
    bends: Array


def local_model(margins: Margins, point: Array, label: int, reach: float) -> LocalModel:
    """Describe the leads of a class over its rivals, with the nearest kinks that bend down within `reach`."""
    # On a kink itself, activations differ in which side's slope they give.
    values = margins.preactivations(point[None] + _OFF_KINKS * np.cos(np.arange(len(point))))
    slopes = [stage.slopes(z) for stage, z in zip(margins.stages[:-1], values)]
    mixtures = margins.scores[label] - np.delete(margins.scores, label, 0)
    on_point, *on_outputs = margins.gradients(slopes, mixtures)
    tangents: list[Array] = []
    kinks, bends = [np.empty((0, len(point) + 1))], [np.empty((len(mixtures), 0))]
    for stage, z, slope, sensitivity in zip(margins.stages, values, slopes, on_outputs):
        moving = stage.jacobian(tangents)
        tangents.append(slope.push_forward(moving))
        forms, bent = _kinks(stage, z[0], moving, reach)
        kinks.append(forms)
        bends.append(np.maximum(-sensitivity @ bent.T, 0))
    forms, bent = np.vstack(kinks), np.hstack(bends)
    distances = np.where(bent.any(0), -forms[:, -1] / abs(forms[:, :-1]).sum(1), np.inf)
    nearest = np.argsort(distances)[: min(_MOST_KINKS, np.isfinite(distances).sum())]
    return LocalModel(np.column_stack([on_point, mixtures @ values[-1][0]]), forms[nearest], bent[:, nearest])


def _kinks(stage: FloatLayer, z: Array, moving: Array, reach: float) -> tuple[Array, Array]:
    """Return a layer's hyperplanes within reach, each positive on its far side, and how the outputs bend there."""
    plus, minus, constants = stage.hyperplanes
    neurons = np.vstack([np.column_stack([moving.T, z]), np.zeros(len(moving) + 1)])
    forms = neurons[plus] - neurons[minus]
    forms[:, -1] -= constants
    distances = abs(forms[:, -1]) / abs(forms[:, :-1]).sum(1)
    near = np.argsort(distances)[: min(4 * _MOST_KINKS, (distances < reach).sum())]
    if not len(near):
        return forms[near], np.empty((0, stage.outputs))
    beyond = np.where(forms[near, -1] > 0, -1.0, 1.0)

    def outputs(nudges: int) -> Array:
        moved = np.tile(z, (len(near), 1))
        moved[np.arange(len(near)), plus[near]] += nudges * _NUDGE * beyond - forms[near, -1]
        return stage.apply(moved)

    return forms[near] * beyond[:, None], (outputs(1) - 2 * outputs(-1) + outputs(-3)) / _NUDGE


def best_step(model: LocalModel, lower: Array, upper: Array) -> Array | None:
    """Return the step between two bounds that maximises the least lead of a model, or None if the LP fails."""
    middle, half = (lower + upper) / 2, (upper - lower) / 2

    def on_box(forms: Array) -> Array:
        return np.column_stack([forms[:, :-1] * half, forms[:, -1] + forms[:, :-1] @ middle])

    # The LP's variables all run from -1 to 1: the step, the overshoot beyond each kink, and the least lead.
    leads, kinks = on_box(model.leads), on_box(model.kinks)
    half_overshoots = np.maximum(abs(kinks[:, :-1]).sum(1) + kinks[:, -1], 0) / 2
    losses = model.bends * half_overshoots
    least, span = model.leads[:, -1].min(), 2 * abs(leads[:, :-1]).sum(1).max()
    beyond_kinks = [-kinks[:, :-1], np.diag(half_overshoots), np.zeros(len(kinks)), half_overshoots - kinks[:, -1]]
    below_leads = [leads[:, :-1], -losses, np.full(len(leads), -span), leads[:, -1] - losses.sum(1) - least]
    rows = np.vstack([np.column_stack(beyond_kinks), np.column_stack(below_leads)])
    rows /= np.maximum(abs(rows).max(1, keepdims=True), np.finfo(float).tiny)
    cost = np.zeros(rows.shape[1] - 1)
    cost[-1] = 1
    proposal = HotModel(len(cost)).maximize(cost, range(len(rows)), rows.__getitem__)
    return None if proposal is None or proposal.point is None else middle + half * proposal.point[: len(half)]


def ascent(margins: Margins, point: Array, label: int, reach: float) -> Iterator[tuple[Array, float]]:
    """Yield a point and its margin, and again after each LP, until a peak. `reach` limits the first step."""
    shares = 0.5 ** np.arange(6)[:, None]
    height = margins.with_gradients(point[None], np.array([label]))[0][0]
    while reach > _SHORTEST_STEP:
        yield point, height
        model = local_model(margins, point, label, reach)
        step = best_step(model, np.maximum(-1 - point, -reach), np.minimum(1 - point, reach))
        if step is None or abs(step).max() < _SHORTEST_STEP:
            return
        tried = np.clip(point + shares * step, -1, 1)
        heights = margins.with_gradients(tried, np.full(len(tried), label))[0]
        best = heights.argmax()
        if heights[best] > height:
            point, height = tried[best], heights[best]
            if best == 0 and abs(step).max() > 0.99 * reach:
                reach = min(2 * reach, _LONGEST_STEP)
        else:
            reach = min(reach, abs(step).max()) / 64
