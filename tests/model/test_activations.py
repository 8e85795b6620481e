"""An activation's hyperplanes, units and phases describe the function that it computes."""

import pickle
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sdn_exact as sx
from small_networks import chain

SEEDED = settings(derandomize=True, deadline=None, database=None)
# Halves are exact in floats, and so few that ties and zeros are common.
HALVES = st.integers(-4, 4).map(lambda n: Fraction(n, 2))
SIZES = st.sampled_from([1, 2, 3, 6])
ACTIVATIONS = st.one_of(
    st.sampled_from([sx.Relu(), sx.Abs(), sx.Gate()]),
    st.builds(sx.LeakyRelu, HALVES),
    st.lists(HALVES, min_size=2, max_size=2, unique=True).map(lambda ends: sx.Clip(*sorted(ends))),
    st.builds(sx.Door, SIZES, HALVES),
    st.builds(sx.Max, SIZES),
    st.builds(sx.Min, SIZES),
)
PREACTIVATIONS = st.lists(HALVES, min_size=6, max_size=6)


def activation_only(activation, width):
    return chain(
        [
            np.eye(width, width + 1, dtype=int),
            np.eye(activation.outputs(width), activation.outputs(width) + 1, dtype=int),
        ],
        [activation],
    )


@pytest.mark.parametrize(
    ("z", "outputs", "pattern"),
    [
        ([1, -1, 2, 3, -4, -5, 6, 7], [1, -1, 4, 6, 0, 0, 6, 7], (1, 2)),
        ([0, 1, 0, -1, 1, 1, 1, -1], [0, 1, 0, -1, 2, 2, 1, -1], (2, None)),
        ([-1, -1, -2, -2, 1, -1, 0, 0], [0, 0, -2, -2, 1, -1, 0, 0], (None, 0)),
    ],
)
def test_the_first_strict_groups_are_the_doors(z, outputs, pattern):
    network = activation_only(sx.Door(2, 2), 8)
    assert list(network.evaluate_exact(z)) == network.evaluate(z).tolist() == outputs
    assert network.pattern(network.key_exact(z)) == (pattern,)


@pytest.mark.parametrize(
    "activation",
    [sx.Door(2, 3), sx.Door(1), sx.Relu(), sx.Abs(), sx.LeakyRelu("0.1"), sx.Clip(-1, 1), sx.Max(4), sx.Min(2)],
    ids=str,
)
def test_exactly_one_phase_applies_and_it_is_the_one_evaluated(activation):
    for z in product(range(-2, 2), repeat=4):
        assert_phases_describe(activation, z)


def assert_phases_describe(activation, z):
    hyperplanes, units = activation.hyperplanes(len(z)), activation.units(len(z))
    values = [z[plus] - (0 if minus is None else z[minus]) - constant for plus, minus, constant in hyperplanes]
    batch, outputs = np.array([z], dtype=object), list(z[: activation.outputs(len(z))])
    for unit, chosen in zip(units, activation.choose(batch)[0], strict=True):
        holds = [
            all(any(one.holds(values[one.hyperplane]) for one in rule) for rule in (*zip(phase.rows), *phase.clauses))
            for phase in unit
        ]
        assert holds == [number == chosen for number in range(len(unit))]
        for output, source, scale, offset in unit[chosen].effects:
            outputs[output] = scale * z[source] + offset
    assert activation.apply(batch)[0].tolist() == outputs


@SEEDED
@given(ACTIVATIONS, PREACTIVATIONS)
def test_the_phases_describe_any_activation(activation, z):
    assert_phases_describe(activation, z)


@SEEDED
@given(ACTIVATIONS, PREACTIVATIONS)
def test_floats_agree_with_fractions_where_nothing_rounds(activation, z):
    exact, floats = np.array([z], dtype=object), np.array([z], dtype=float)
    assert activation.apply(floats).tolist() == activation.apply(exact).tolist()
    assert activation.choose(floats).tolist() == activation.choose(exact).tolist()


@SEEDED
@given(ACTIVATIONS, PREACTIVATIONS, st.integers(1, 10**20))
def test_magnifying_scales_the_outputs_and_keeps_the_phases(activation, z, factor):
    batch, magnified = np.array([z], dtype=object), activation.magnified(factor)
    assert magnified.apply(factor * batch).tolist() == (factor * activation.apply(batch)).tolist()
    assert magnified.choose(factor * batch).tolist() == activation.choose(batch).tolist()


@SEEDED
@given(ACTIVATIONS, PREACTIVATIONS)
def test_a_pattern_reads_back_as_its_phases(activation, z):
    [phases] = activation.choose(np.array([z], dtype=object)).tolist()
    assert len(phases) == activation.unit_count(6)
    assert list(activation.phases(activation.pattern(phases, 6), 6)) == phases


@SEEDED
@given(ACTIVATIONS)
def test_an_activation_is_made_again_from_its_settings(activation):
    assert type(activation)(**vars(activation)) == activation == pickle.loads(pickle.dumps(activation))
