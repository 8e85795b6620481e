"""Both geometries' float forms lie within their stated errors of the exact ones, at every scale."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import sdn_exact as sx
from convex_oracle import seeded
from sdn_exact.geometry.flat_network import flatten
from sdn_exact.geometry.lp.enumeration import open_prefix
from sdn_exact.geometry.lp.workspace import new_enumeration_state
from sdn_exact.geometry.vertices.stage_planes import StagePlanes
from sdn_exact.model.forms import Forms
from sdn_solvers.rounding import ROUNDING
from small_networks import chain

ACTIVATIONS = [sx.Relu(), sx.LeakyRelu("0.1"), sx.Abs(), sx.Clip("-0.3", "0.7"), sx.Max(2), sx.Door(2, "1.1")]
ORDINARY, EXTREME = [0], [0, -1074, -1040, -600, -310, -150, 400, 990, 1022, 1030]


@st.composite
def keyed_networks(draw, exponents):
    """Return a network on a box, and the key of some input, which need not be in the box."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    activations = draw(st.lists(st.sampled_from(ACTIVATIONS), min_size=1, max_size=3))
    inputs = width = draw(st.integers(1, 6))
    layers = []
    for activation in [*activations, None]:
        neurons = 2 * draw(st.integers(1, 4))
        # Thirds and sevenths are not floats, and so few values make sums that cancel exactly.
        numerators = random.integers(-3, 4, (neurons, width + 1)).astype(object)
        shape = draw(st.sampled_from([(1, 1), (neurons, 1), numerators.shape]))
        scales = np.full(shape, Fraction(2)) ** random.choice(exponents, shape).astype(object)
        layers.append(numerators * scales / draw(st.sampled_from([1, 3, 7])))
        width = activation.outputs(neurons) if activation else 0
    box = draw(st.sampled_from([sx.Box(-1, 1), sx.Box("0.1", "0.7"), sx.Box(1000, "1000.001")]))
    forms = Forms(chain(layers, activations), box.fitted(inputs))
    return forms, forms.network.key_exact(random.normal(size=inputs).tolist())


def by_lp_geometry(forms, key):
    network = flatten(forms)
    state = new_enumeration_state(network, len(key), logging=False, room=1)
    state.key[:] = key
    open_prefix(network, state, np.zeros((0, len(key)), np.int16), len(key) - 1)
    return state.solver.lp.forms[: forms.hyperplane_count], state.solver.lp.errors[: forms.hyperplane_count]


def by_vertex_geometry(forms, key):
    first_units = forms.network.first_units
    source = StagePlanes(forms, len(forms.network.stages))
    for start, stop in pairwise(first_units[:-1]):
        source.advance(np.zeros(1, np.int64), np.array([key[start:stop]], np.int16))
    own = slice(source.planes.sides, source.planes.count)
    return source.planes.forms[own], source.planes.errors[own]


def checked_errors(forms, key):
    """Check each finite error, and return them all."""
    with np.errstate(all="ignore"):
        results = [by_lp_geometry(forms, key), by_vertex_geometry(forms, key)]
    for floats, errors in results:
        for exact, form, error in zip(forms.hyperplanes(key).fractions(), floats, errors, strict=True):
            if np.isfinite(error):
                rounded = [*map(Fraction, form)]
                distance = sum(abs(a - b) for a, b in zip(exact, rounded))  # the most that they differ on the cube
                evaluation = len(form) * Fraction(ROUNDING) / 2 * sum(map(abs, rounded))
                assert distance + evaluation <= Fraction(error)
    return np.concatenate([errors for _, errors in results])


@seeded
@given(keyed_networks(ORDINARY))
def test_at_ordinary_scales_the_errors_hold_and_are_small(network_and_key):
    assert checked_errors(*network_and_key).max() < 1e-5


@seeded
@given(keyed_networks(EXTREME) | keyed_networks([0, -1074, -1040, -600, -310]))
def test_the_errors_hold_through_underflow_and_overflow(network_and_key):
    assert not (checked_errors(*network_and_key) < 0).any()
