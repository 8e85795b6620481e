"""The gradient attack, and linear bounds with optimised slopes."""

import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker.check import check_lines
from sdn_exact.encoding.alternatives import Alternatives
from sdn_exact.specs.branch_and_bound import linear_bounds
from sdn_exact.specs.branch_and_bound.attack import Attack
from sdn_exact.specs.branch_and_bound.float_slice import FloatSlice
from small_networks import gaussian, random_network

ALONE = {"progress": False, "workers": 1}


def attacked(network, violation, domain=None, rounds=2):
    alternatives = Alternatives(sx.Never(violation).on(network, domain))
    attack = Attack(alternatives)
    return next(filter(None, (attack.round(range(len(alternatives.own))) for _ in range(rounds))), None)


@pytest.mark.parametrize("seed", range(0, 60, 2))
def test_a_slice_has_the_outputs_and_the_slopes_of_its_network(seed):
    network, random = random_network(seed, 3, gates=seed % 10 == 0), np.random.default_rng(seed)
    point, free, weights = random.uniform(-1, 1, 3), np.array([0, 2]), random.normal(size=network.outputs)
    part = FloatSlice(network, point * [0, 1, 0], free)
    preactivations = part.preactivations(point[free, None])
    np.testing.assert_allclose(preactivations[-1][:, 0], network.evaluate(point), atol=1e-4)
    slopes = (network.evaluate(point + 1e-7 * np.eye(3)[free]) - network.evaluate(point)) @ weights / 1e-7
    np.testing.assert_allclose(part.gradient(preactivations, weights[:, None], np.zeros(1))[:, 0], slopes, atol=1e-3)


def test_the_attack_leaves_a_plateau_for_a_corner_that_sampling_never_sees():
    signs = np.random.default_rng(0).choice([-1, 1], 200)
    network = sx.Network.chain([[signs], [[1]]], [[-190], [0]], [sx.Relu()], domain=sx.Box(-1, 1))
    assert attacked(network, lambda x, y: y[0] >= 10) == tuple(signs)
    assert attacked(network, lambda x, y: y[0] > 10) is None
    inside = attacked(network, lambda x, y: (y[0] > 4) & (y[0] < 5) & (x[0] * int(signs[0]) < "-0.9"))
    assert 194 < np.dot(signs, inside) < 195 and inside[0] * signs[0] < Fraction("-0.9")


def test_the_attack_keeps_to_the_constraints_of_the_domain():
    network = sx.Network.chain([[[1] * 20]], [[0]], [])
    domain = sx.Domain([0] * 20, [1] * 20, constraints=[{"coefficients": [1] * 10 + [0] * 10, "at_most": 3}])
    assert domain.admits(attacked(network, lambda x, y: y[0] > 12, domain))


@pytest.mark.parametrize("seed", range(4))
def test_linear_bounds_and_the_branches_that_they_leave_make_one_proof(seed, monkeypatch):
    monkeypatch.setattr(linear_bounds, "_FEWEST_HINGES_TO_SPLIT", 0)
    monkeypatch.setattr(linear_bounds, "_FEWEST_NODES", 0)
    if seed == 3:  # Both ways to split are tried, and the second is taken.
        monkeypatch.setattr(linear_bounds, "_EARLY_FAVOUR", 1e-9)
    network = gaussian([9, 5, 5, 4, 2], [sx.Relu(), sx.LeakyRelu("0.1"), sx.Abs()][seed % 3], seed)
    top = sx.bounds(network, output=0, **ALONE)[0]
    gap, junction = (top.upper - top.lower) / 200, [sx.all_of, sx.any_of][seed % 2]

    def formula(threshold):
        return sx.Never(lambda x, y: junction(y[0] >= threshold, y[1] >= (100 if seed % 2 else -100)))

    false = formula(top.upper - gap).on(network, None)
    bounds = linear_bounds.LinearBounds(next(false.queries("composition")))
    assert list(bounds.search()) and bounds.finish()[1]
    proof = pickle.loads(pickle.dumps(sx.prove(network, formula(top.upper + gap), **ALONE))).proof()
    assert proof.check(1) and check_lines(network, proof.lines(), workers=1, floats=False)
    assert not replace(proof, claim=proof.claim | {"specification": false.to_json()}).check(1)


@pytest.mark.parametrize(("radius", "verdict"), [("0.002", "holds"), ("0.5", "violated")])
def test_a_wide_network_needs_no_compiled_search(radius, verdict, monkeypatch):
    monkeypatch.setattr("sdn_exact.specs.branch_and_bound.search.perform", None)
    network = gaussian([100, 40, 40, 40, 5], sx.Relu())
    label = network.classify(np.zeros(100))
    formula = sx.Never(lambda x, y: sx.any_of(y[j] >= y[label] for j in range(5) if j != label))
    result = sx.prove(network, formula, sx.Box(f"-{radius}", radius), **ALONE)
    assert result.verdict == verdict and result.proof().check(1)
