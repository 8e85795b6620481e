"""Fresh networks on scikit-learn's tables, and islands planted in them."""

from __future__ import annotations

import warnings
from itertools import islice

import numpy as np

import sdn_exact as sx
from sdn_exact.islands.climbing.escape import explore
from sdn_exact.islands.climbing.margins import Margins
from sdn_exact.islands.climbing.peaks import ascent
from sdn_exact.islands.climbing.population import random_starts
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Affine, Network
from sdn_solvers.matrix import Array, Matrix

_CLIMBS, _MOST_LPS = 100, 80
_DEFAULT_RADIUS = 0.08  # 4% of each side of the cube


def table(name: str, columns: int | None = None) -> tuple[Array, Array]:
    """Return the inputs and labels of iris, wine or breast_cancer; with `columns`, just the first few."""
    from sklearn import datasets

    inputs, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    return inputs[:, :columns], labels


def perceptron(name: str, columns: int | None, hidden: tuple[int, ...], seed: int) -> Network:
    """Return scikit-learn's MLP on a standardised table, with the table's range as its domain."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    inputs, labels = table(name, columns)
    inputs = (inputs - inputs.mean(0)) / inputs.std(0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network = sx.from_sklearn(MLPClassifier(hidden, max_iter=1000, random_state=seed).fit(inputs, labels))
    widths = "-".join(map(str, [network.inputs, *hidden, network.outputs]))
    return network.replace(domain=sx.Box(inputs.min(0), inputs.max(0)), name=f"fresh_{name}_{widths}")


def trained(name: str, activations: str | None, seed: int) -> Network:
    """Return what `train` makes of a table by default."""
    network = sx.train(*table(name), activations=activations, seed=seed, progress=False).network
    return network.replace(name=f"trained_{name}_{activations or 'door'}")


def planted(network: Network, seed: int) -> Network | None:
    """Shift one output's bias until a natural peak is 1e-4 to 1e-3 above zero, and seems to be an island.

    The lowest such peak is taken, which disturbs the classes least. Returns None if none is found.
    """
    margins, random = Margins(Forms(network, network.box())), np.random.default_rng(seed)
    peaks = []
    with np.errstate(all="ignore"):
        for start in random_starts(_CLIMBS, margins.dimension, random):
            label = int(random.integers(network.classes))
            *_, (peak, height) = islice(ascent(margins, start, label, 0.15), _MOST_LPS)
            peaks.append((peak, label, height))
    for peak, label, height in sorted(peaks, key=lambda found: abs(found[-1])):
        output = network.output.matrix.floats.copy()
        output[:, -1] += (10 ** random.uniform(-4, -3) - height) * _raising(margins, label)
        shifted = network.replace(output=Affine(Matrix.from_floats(output), network.output.start))
        spans = np.full(margins.dimension, _DEFAULT_RADIUS)
        if explore(Margins(Forms(shifted, shifted.box())), peak, label, spans, random) is not None:
            return shifted.replace(name=f"{network.name}_island")
    return None


def _raising(margins: Margins, label: int) -> Array:
    """Return the change of the output biases that raises a class's margin by 1 everywhere."""
    own = margins.scores[label]
    return own if own.any() else -margins.scores[1 - label]
