from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from specs.brute_force import decided, random_network

HAIR = Fraction(1, 2**60)
DOUBLE = sx.Network.chain([[[2.0]], [[1.0]]], [[0.0], [0.0]], [sx.Relu()])


@pytest.mark.parametrize("seed", [0, 1, 4, 8])
def test_robustness_written_out_agrees_with_the_built_in_property(seed):
    network, delta = random_network(seed, 2), Fraction(1, 4)
    epsilon = sx.smallest_epsilon(network, delta, sx.Box(-1, 1)).exact

    def robust(bound):
        return sx.Hyperproperty(
            sx.Box([-1, -1, -delta, -delta], [1, 1, delta, delta]),
            lambda w: [w[:2], [sx.minimum(sx.maximum(x, -1), 1) for x in w[:2] + w[2:]]],
            lambda x, y: bound - sx.maximum(abs(y[0] - y[1])),
        )

    assert decided(network, robust(epsilon)) == "holds"
    assert decided(network, robust(epsilon - HAIR)) == "violated"


def test_three_runs_state_convexity():
    def convex(sign):
        return sx.Hyperproperty(
            sx.Box([-1, -1], 1),
            lambda w: [[w[0]], [w[1]], [(w[0] + w[1]) / 2]],
            lambda x, y: sign * (y[0] + y[1] - 2 * y[2]),
        )

    assert decided(DOUBLE, convex(1)) == "holds"
    verdict = sx.prove(DOUBLE, convex(-1))
    (a,), (b,), (middle,) = verdict.counterexample
    assert a * b < 0 and middle == (a + b) / 2 and verdict.witness == ((a, b),)
    assert "At w = " in str(verdict)


def test_in_and_sat_as_networks(tmp_path):
    ordered = sx.Network.chain([[[1.0, 0.0], [1.0, 1.0]]], [[0.0, 0.0]], [])  # x and x + step

    def slope_at_most(slope):
        return sx.Network.chain([[[-slope, slope, 1, -1]], [[1.0]]], [[0.0], [0.0]], [sx.Door(1, 3)])

    box = sx.Box([-1, 0], [1, 1])
    verdict = sx.prove(DOUBLE, sx.Hyperproperty(box, ordered, slope_at_most(2.0)))
    verdict.proof().save(tmp_path / "proof")
    assert verdict and sx.check(DOUBLE, tmp_path / "proof")
    assert (verdict.claim.box.lower, verdict.claim.box.upper) == ((-1,), (2,))
    plain = sx.Network.chain([[[-1.5, 1.5, 1, -1]]], [[0.0]], [])
    assert decided(DOUBLE, sx.Hyperproperty(box, ordered, plain)) == "violated"


def test_formulas_keep_their_strictness():
    box = sx.Box(-1, 1)
    assert decided(DOUBLE, sx.Always(lambda x, y: (x[0] > 0).implies(y[0] > 0)), box) == "holds"
    assert decided(DOUBLE, sx.Always(lambda x, y: (x[0] >= 0).implies(y[0] > 0)), box) == "violated"
    assert decided(DOUBLE, sx.Always(lambda x, y: y[0] == abs(x[0]) + x[0]), box) == "holds"
    assert decided(DOUBLE, sx.Never(lambda x, y: (y[0] != 0) & ~(x[0] > 0) | False), box) == "holds"
    assert decided(DOUBLE, sx.Always(lambda x, y: (np.array([[0.5]]) @ y)[0] >= sx.relu(x)[0]), box) == "holds"
    assert decided(DOUBLE, sx.Never(lambda x, y: (x[0] <= "0.1") & (y[0] > "0.2")), box) == "holds"


def test_a_long_chain_of_conjunctions_needs_no_recursion():
    def bounded(x, y):
        formula = y[0] >= 0
        for _ in range(1500):
            formula &= y[0] <= 2
        return formula

    assert decided(DOUBLE, sx.Always(bounded), sx.Box(-1, 1)) == "holds"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda x, y: x[0] * y[0] > 0, "not piecewise-affine"),
        (lambda x, y: 1 / x[0] > 0, "not piecewise-affine"),
        (lambda x, y: max(x[0], y[0]) > 0, "no truth value"),
        (lambda x, y: 0 < x[0] < 1, "no truth value"),
        (lambda x, y: y[0] > 0 if x[0] else False, "no truth value"),
        (lambda x, y: y[0], "Expected a formula"),
        (lambda x, y: y[0] > float("nan"), "not a finite number"),
    ],
)
def test_what_cannot_be_traced_is_refused(formula, message):
    with pytest.raises(sx.OptionError, match=message):
        sx.prove(DOUBLE, sx.Always(formula), sx.Box(0, 1))


@pytest.mark.parametrize("seed", range(2))
def test_robustness_is_decided_at_its_constant_when_one_input_of_many_dominates(seed):
    random = np.random.default_rng(seed)
    weights = [random.normal(size=(10, 5)), random.normal(size=(1, 10))]
    network = sx.Network.chain(weights, [random.normal(size=10), [0.0]], [sx.Relu()])
    box = sx.Box([0] * 5, [100, 1, 1, 1, 1])
    epsilon = sx.smallest_epsilon(network, "8%", box, workers=1, timeout=20).exact
    assert decided(network, sx.Robust("8%", epsilon), box, timeout=20) == "holds"
    assert decided(network, sx.Robust("8%", epsilon - HAIR), box, timeout=20) == "violated"
