"""Many inputs: most of the work fits in a slice of the domain with one axis for each first-layer neuron."""

from __future__ import annotations

import numpy as np

from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Affine, Layer, Network
from sdn_solvers.elimination import rank
from sdn_solvers.matrix import Array, Matrix

_GRID = 2.0**20
_NEWTON_STEPS = 40
_WORTHWHILE_RATIO = 2


def on_subspace(forms: Forms) -> Forms | None:
    """Return the network on a slice whose pre-activations fill an open set of all those that the domain reaches.

    Its regions and contacts are then regions and contacts on the whole domain, so that only what the slice lacks
    needs an LP in every input. Returns None where that would not pay.
    """
    network = forms.network
    first, *rest = network.stages
    width = first.affine.width
    if not rest or forms.dimension < _WORTHWHILE_RATIO * width or any(s.affine.start < network.inputs for s in rest):
        return None
    exact = forms.preactivations((), 0)
    if not np.isfinite(exact.floats).all() or not 1e-100 < abs(exact.floats[:, :-1]).max() < 1e100:
        return None
    embedding = Matrix.from_floats(_embedding(exact.floats))
    composed = exact @ embedding
    inside = all(abs(embedding.numerators[:-1]).sum(1) < embedding.denominator)
    if not inside or rank(composed.numerators[:, :-1]) != rank(exact.numerators[:, :-1]):
        return None
    later = [Layer(Affine(s.affine.matrix, s.affine.start - network.inputs + width), s.activation) for s in rest]
    layers = (Layer(Affine(composed), first.activation), *later[:-1])
    return Forms(Network(width, layers, later[-1].affine, argmin=network.argmin), Domain(-1, 1).fitted(width))


def _embedding(preactivations: Array) -> Array:
    """Map a small cube into the large one. Each input serves the one principal direction that it moves most."""
    slopes, constants = preactivations[:, :-1], preactivations[:, -1]
    left, lengths, directions = np.linalg.svd(slopes, full_matrices=False)
    center = _nearest_to_zero(directions, left.T @ constants / np.maximum(lengths, 1e-9 * lengths[0]))
    room = 0.999 * (1 - abs(center))
    embedding = np.zeros((len(center) + 1, len(slopes) + 1))
    pull, free = abs(directions) * room, np.ones(len(center), bool)
    for turn in range(len(center)):  # The directions take turns, so that none is left without inputs.
        axis = turn % len(slopes)
        chosen = np.where(free, pull[axis], -1).argmax()
        embedding[chosen, axis], free[chosen] = np.copysign(room[chosen], directions[axis, chosen]), False
    embedding[:, -1] = [*center, 1]
    return np.trunc(embedding * _GRID) / _GRID


def _nearest_to_zero(slopes: Array, constants: Array) -> Array:
    """Return a point well inside the cube where the forms are small: most regions gather around their common zero."""
    weights = np.zeros(len(slopes))
    for _ in range(_NEWTON_STEPS):
        point = np.tanh(weights @ slopes)
        step = np.linalg.solve(
            (slopes * (1 - point**2)) @ slopes.T + 1e-3 * np.eye(len(slopes)), slopes @ point + constants
        )
        weights -= step / max(1, abs(step @ slopes).max())
    return np.clip(np.tanh(weights @ slopes), -0.999, 0.999)
