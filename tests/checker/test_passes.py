"""Float passes stay within their error bound of the exact forms."""

from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker.passes import FloatNetwork, Passes, evaluate
from sdn_exact.model.forms import Forms
from sdn_solvers import rounding
from sdn_solvers.matrix import Matrix
from small_networks import chain, random_network, stored

TINY, HUGE = Fraction(1, 3**700), 3**700
AWKWARD = [
    *map(stored, ("hard/cancellation", "hard/tiny_weights", "hard/mixed_layers", "hard/zero_neuron")),
    chain([[[TINY, TINY, 0]], [[2**200, 0]], [[2**90, 0]]], [sx.Abs(), sx.Abs()]),
    chain([[[HUGE, 1, 0]], [[TINY, 0]]], [sx.Abs()]),
    chain([[[2**290, 1, 0]], [[2**290, 0]], [[2**290, 0]], [[2**290, 0]]], [sx.Abs()] * 3),
    chain([[[1, 1, 0]], [[2**200, 0]]], [sx.LeakyRelu(TINY)]),
]
NETWORKS = [*AWKWARD, *(random_network(seed, gates=seed > 24) for seed in range(30))]


def is_within(floats, exact, error):
    """An error that is infinite or NaN claims nothing."""
    return not np.isfinite(error) or abs(Matrix.from_floats(floats).fractions() - exact).sum() <= error


@pytest.mark.parametrize("network", NETWORKS)
def test_forms_and_sums_are_within_their_bounds(network):
    random, forms = np.random.default_rng(0), Forms(network, network.box())
    keys = [network.key_exact(point) for point in random.uniform(-1, 1, (4, network.inputs))]
    floats = FloatNetwork(network, forms.box)
    passes, weights = Passes(floats, np.array(keys).T), random.normal(size=(forms.hyperplane_count, len(keys)))
    rounded, errors = passes.values(np.eye(forms.dimension + 1)[..., None]), floats.error * passes.sizes()[0]
    sums, sum_errors = passes.sums(weights), (abs(weights) * errors).sum(0) + rounding.TINY
    for n, key in enumerate(keys):
        exact = forms.hyperplanes(key)
        assert all(map(is_within, rounded[..., n], exact.fractions(), errors[:, n]))
        assert is_within(sums[:, n], (Matrix.from_floats(weights[:, n]) @ exact).fractions(), sum_errors[n])
    assert network in AWKWARD or errors.max() < 1e-9


@pytest.mark.parametrize("network", NETWORKS)
def test_a_sure_evaluation_is_right(network):
    points = np.random.default_rng(0).integers(-7, 8, (8, network.inputs)) * np.array(Fraction(1, 7))
    found = evaluate(FloatNetwork(network), points.astype(float))
    for point, key, outputs, errors, is_sure in zip(points, *found):
        if is_sure:
            assert tuple(key) == network.key_exact(point)
            assert all(map(is_within, outputs[:, None], network.evaluate_exact(point), errors))


def test_a_tie_that_rounding_breaks_is_not_sure():
    network = chain([[[1, 1, Fraction(-3, 10)]]], [])
    assert evaluate(FloatNetwork(network), np.array([[0.1, 0.2], [0.1, 0.3]])).is_sure.tolist() == [False, True]
