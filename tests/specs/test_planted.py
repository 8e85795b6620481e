"""Hand-worked cases: violations of size 2^-60, on boundaries and at ties, and claims with nothing to spare."""

import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import sdn_exact as sx
from specs.brute_force import decided

HAIR = Fraction(1, 2**60)
HARD = Path(__file__).parents[1] / "data" / "hard"
UNIT = sx.Box(0, 1)


def chain(*layers, activation=None, **details):
    weights = [np.array(weight, dtype=object) for weight, _ in layers]
    biases = [np.array(bias, dtype=object) for _, bias in layers]
    return sx.Network.chain(weights, biases, [activation or sx.Relu()] * (len(layers) - 1), **details)


def with_dent(seed, depth):
    """A random network that rises with x0, less a dent of the given depth that is 2^-59 wide."""
    random = np.random.default_rng(seed)
    at = Fraction(int(random.integers(1, 1000)), 1000)
    weights = [[int(a), int(b)] for a, b in zip(random.integers(0, 4, 5), random.integers(-3, 4, 5))]
    biases = [int(bias) for bias in random.integers(-3, 3, 5)]
    dent = [-depth / HAIR * factor for factor in (1, -2, 1)]
    first = weights + [[1, 0]] * 3, [*biases, -at + HAIR, -at, -at - HAIR]
    return chain(first, ([[HAIR / 16] * 5 + dent], [0]))


@pytest.mark.parametrize("seed", range(2))
def test_a_dent_too_small_for_floats(seed, engine):
    for route in ("jacobian", "composition"):
        assert decided(with_dent(seed, HAIR), sx.Monotone(0), UNIT, route=route) == "violated"
        assert decided(with_dent(seed, 0 * HAIR), sx.Monotone(0), UNIT, route=route) == "holds"


def test_a_violation_only_in_a_corner(engine):
    network = chain(([[1, 1], [1, -1]], [0, 0]), ([[1, 1]], [0]))  # greatest, 2, where x0 = 1
    assert decided(network, sx.Always(lambda x, y: y[0] + x[1] <= 3), UNIT) == "holds"
    assert decided(network, sx.Always(lambda x, y: y[0] + x[1] <= 3 - HAIR), UNIT) == "violated"
    assert sx.prove(network, sx.Always(lambda x, y: y[0] + x[1] < 3), UNIT).counterexample == ((1, 1),)


def test_a_jump_onto_a_pattern_without_interior(engine):
    """h1 + h2 is 1 everywhere but at x = 0, where it is 2."""
    network = chain(([[1], [0], [0]], [0, 1, -1]), ([[0, 1, 1]], [0]), activation=sx.Door(1, 2))
    box = sx.Box(-1, "0.7")
    assert sx.prove(network, sx.Never(lambda x, y: y[0] > 1), box).counterexample == ((0,),)
    assert decided(network, sx.Monotone(0), box) == decided(network, sx.Monotone(0, 0, False), box) == "violated"
    assert decided(network, sx.Robust("1e-40", 1), box) == "holds"
    assert decided(network, sx.Robust("1e-40", 1 - HAIR), box) == "violated"
    assert decided(network, sx.Robust(0, 0), box) == "holds"
    assert decided(network, sx.Lipschitz("1e30"), box) == "violated"
    assert [sx.lipschitz(network, norm, box).exact for norm in (1, 2, "inf")] == [math.inf] * 3
    assert sx.lipschitz(network, 2, sx.Box("0.1", 1)).exact == 0


def test_kinks_that_meet_make_no_false_slope(engine):
    """relu(x) - relu(-x) is x; with both neurons off, as they are at 0 alone, its slope would be 0."""
    network = chain(([[1], [-1], [1]], [0, 0, 5]), ([[1, -1, Fraction(-1, 2)]], [0]))
    assert decided(network, sx.Monotone(0), sx.Box(-1, 1)) == "holds"
    cancelling = chain(([[1], [-1], [1]], [0, 0, 5]), ([[1, -1, -1]], [0]))
    assert [sx.lipschitz(cancelling, norm, sx.Box(-1, 1)).exact for norm in (1, 2, "inf")] == [0] * 3


def test_a_lead_can_fall_while_its_output_rises(engine):
    network = chain(([[1], [1]], [0, Fraction(-1, 2)]), ([[0, 1 + HAIR], [1, 0]], [0, 0]))
    assert decided(network, sx.Monotone(0, 1), UNIT) == "holds"
    assert decided(network, sx.Monotone(0, 1, versus=0), UNIT) == "violated"
    assert decided(network, sx.Monotone(0, 0, False, versus=1), sx.Box(0, "0.5")) == "holds"


def test_ties_decide_fairness(engine):
    network = chain(([[0, 1]], [0]), ([[1]], [0]))  # relu(sex): class 0 at the tie, else class 1
    assert decided(network, sx.Fair(1, [0, 1]), UNIT) == "violated"
    assert decided(network, sx.Fair(1, [0, 1], ties="share"), UNIT) == "holds"
    touching = chain(([[1, 0], [0, 1]], [0, 0]), ([[1, 0], [0, 1]], [0, 0]))  # scores x0 and sex, tied only at x0 = 1
    assert decided(touching, sx.Fair(1, [0, 1]), sx.Box([1, 0], [2, 1])) == "holds"
    assert decided(touching, sx.Fair(1, [0, 1]), sx.Box([1 - HAIR, 0], [2, 1])) == "violated"
    assert decided(touching.replace(argmin=True), sx.Fair(1, [0, 1]), sx.Box([1, 0], [2, 1])) == "violated"


def test_sharing_needs_one_winner_for_all_the_values():
    network = chain(([[1], [-1]], [-1, 1]), ([[-1, 0], [0, -1]], [0, 0]))  # winners {0}, {0, 1}, {1} at 0, 1, 2
    box = sx.Box(0, 2)
    assert decided(network, sx.Fair(0, [0, 1], ties="share"), box) == "holds"
    assert decided(network, sx.Fair(0, [1, 2], ties="share"), box) == "holds"
    assert decided(network, sx.Fair(0, [0, 1, 2], ties="share"), box) == "violated"


def test_the_abstaining_band_must_be_wider_than_delta(engine):
    network = chain(([[1]], [2]), ([[-1], [1], [0]], [2, -2, Fraction(1, 4)]))  # class 2 strictly inside ±1/4
    box = sx.Box(-1, 1)
    assert decided(network, sx.RobustOrAbstain(Fraction(1, 2) - HAIR, 2), box) == "holds"
    assert sx.prove(network, sx.RobustOrAbstain("25%", 2), box).counterexample == ((-0.25,), (0.25,))
    assert decided(network, sx.RobustOrAbstain(HAIR), box) == "violated"


def test_integer_inputs_skip_a_dent_between_them():
    network = chain(([[1], [1], [1]], [0, Fraction(-1, 4), Fraction(-1, 2)]), ([[1, -2, 2]], [0]))
    assert decided(network, sx.Monotone(0), sx.Box(0, 3)) == "violated"
    assert decided(network, sx.Monotone(0), sx.Box(0, 3, integer=[0])) == "holds"


def test_identical_runs_cancel_without_a_search():
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape) for shape in ((60, 30), (60, 60), (5, 60))]
    weights[0][:, 3] = 0
    network = sx.Network.chain(weights, [np.ones(len(w)) for w in weights], [sx.Door(3, 2), sx.Relu()])
    proof = sx.prove(network, sx.Fair(3, [0, 1]), UNIT).proof()
    assert list(proof.records()) == [{"route": "composition"}, {"case": 0}, {"conflict": True}]
    assert proof.check()


@pytest.mark.parametrize("scale", [Fraction(10) ** 400, Fraction(10) ** -400])
def test_weights_beyond_the_range_of_floats(scale, engine):
    network = chain(([[scale], [-scale]], [0, scale / 2]), ([[1, 2]], [0]))
    assert sx.lipschitz(network, "inf", UNIT).exact == sx.lipschitz(network, 2, UNIT).exact == scale
    assert decided(network, sx.Robust("0.25", scale / 4), UNIT) == "holds"
    assert decided(network, sx.Robust("0.25", scale / 4 * (1 - HAIR)), UNIT) == "violated"


def test_a_domain_of_one_point(engine):
    network, point = chain(([[1, 1]], [0]), ([[1]], [0])), sx.Box(1, 1)
    assert decided(network, sx.Always(lambda x, y: y[0] == 2), point) == "holds"
    assert decided(network, sx.Always(lambda x, y: y[0] > 2), point) == "violated"
    assert decided(network, sx.Monotone(0, 0, False), point) == "holds"
    assert [sx.lipschitz(network, norm, point).exact for norm in (1, 2, "inf")] == [0] * 3


def test_the_needle():
    network = sx.load(HARD / "needle.safetensors")
    assert decided(network, sx.Lipschitz(2)) == "holds"
    assert decided(network, sx.Lipschitz("1.99999999999999999999")) == "violated"
