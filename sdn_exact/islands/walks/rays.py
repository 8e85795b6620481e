"""Straight ways out of a point, on which floats see a class lead throughout. They only propose."""

from __future__ import annotations

import numpy as np

from sdn_exact.model.forms import Forms
from sdn_solvers.matrix import Array

_RAYS, _BEST_RAYS = 96, 2
_COARSE, _FINE = np.array([0.02, 0.3, 1.0]), np.linspace(0, 1, 25)[1:] ** 1.5
_SHORTLIST = 6


def ray_ends(forms: Forms, point: Array, spans: Array) -> Array:
    """Return a few points that are `spans` from this one along some axis, the likeliest to be in sight first."""
    random, size = np.random.default_rng(0), len(point)
    label = int(forms.network.classify(forms.box.from_cube_floats(point[None]))[0])
    directions = np.vstack([np.eye(size)[:_RAYS], -np.eye(size)[:_RAYS], random.uniform(-1, 1, (_RAYS, size))])
    directions /= abs(directions).max(1, keepdims=True)
    ends = np.clip(point + directions * spans * (1 + 1e-6), -1, 1)
    ends = ends[(abs(ends - point) > spans).any(1)]
    for shares, kept in ((_COARSE, _SHORTLIST), (_FINE, _BEST_RAYS)):
        if len(ends):
            samples = point + shares[:, None, None] * (ends - point)
            leads = _leads(forms, samples.reshape(-1, size), label).reshape(len(shares), -1).min(0)
            best = np.argsort(-leads)[:kept]
            ends = ends[best[leads[best] > 0]]
    return ends


def _leads(forms: Forms, points: Array, label: int) -> Array:
    """Return the class's least lead over the others."""
    network = forms.network
    outputs = network.evaluate(forms.box.from_cube_floats(points))
    if network.outputs == 1:
        return outputs[:, 0] if label else -outputs[:, 0]
    scores = -outputs if network.argmin else outputs
    with np.errstate(all="ignore"):  # The outputs may have overflowed.
        return scores[:, label] - np.delete(scores, label, axis=1).max(1)
