"""Many inputs: most of the work fits in a slice of the domain with one axis for each first-layer neuron."""

from __future__ import annotations

import numpy as np

from sdn_exact.model.box import Box
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Affine, Layer, Network
from sdn_solvers.matrix import Array, Matrix, rank

_GRID = 2.0**30
_WORTHWHILE_RATIO = 2


def narrowed(forms: Forms) -> Forms | None:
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
    return Forms(Network(width, layers, later[-1].affine, argmin=network.argmin), Box(-1, 1).fitted(width))


def _embedding(preactivations: Array) -> Array:
    """Map a small cube into the large one, about the point where the pre-activations are nearest to zero."""
    slopes, constants = preactivations[:, :-1], preactivations[:, -1]
    inverse, center = np.linalg.pinv(slopes), np.zeros(slopes.shape[1])
    for _ in range(50):
        center = np.clip(center - inverse @ (slopes @ center + constants), -0.75, 0.75)
    axes = inverse * ((0.99 - abs(center)) / np.maximum(abs(inverse).sum(1), 1e-150)).min()
    embedding = np.vstack([np.column_stack([axes, center]), np.eye(len(slopes) + 1)[-1]])
    return np.rint(embedding * _GRID) / _GRID
