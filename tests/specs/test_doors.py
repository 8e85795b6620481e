"""Specifications on door networks, against exact pairs of polygons, which need no circuit and no LP."""

import pickle
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import sdn_exact as sx
from polygon_oracle import UNIT, activate, cells, clip, sides
from sdn_exact.specs import constant_bounds
from small_networks import chain, gaussian

NETWORKS = {
    "doors": gaussian([2, 6, 4, 1], sx.Door(2, 2), seed=1),
    "triples": gaussian([2, 9, 1], sx.Door(3, "0.5"), seed=2),
    "gates": chain([np.random.default_rng(3).normal(size=shape) for shape in ((14, 3), (1, 8))], [sx.Gate()]),
}


def pieces(network):
    """Yield each polygon with the one output's form on it. Random weights give no thinner cell a form of its own."""
    for polygon, _ in cells(network):
        centre, forms = [sum(axis) / len(polygon) for axis in zip(*polygon)], np.eye(2, 3, dtype=object)
        for layer in network.layers:
            z = layer.affine.matrix.fractions() @ np.vstack([forms, UNIT])
            forms = np.array(activate(layer.activation, z, centre)[1])
        yield polygon, (network.output.matrix.fractions() @ np.vstack([forms, UNIT]))[0]


def shared_corners(polygon, other):
    """Return the corners of the intersection of two polygons, which both run anticlockwise."""
    for (a, b), (c, d) in sides(other):
        polygon = clip(polygon, (b - d, c - a, a * d - b * c))
    return polygon


def greatest_change(first, second, delta):
    """At a corner of the set of near pairs, one input is a corner of its polygon, or the step is one of its square."""
    steps = [(delta * a, delta * b) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    changes = [0]
    for (here, f), (there, g) in product(pieces(first), [*pieces(second)]):
        axes = zip(zip(*here), zip(*there))
        if any(min(a) - max(b) > delta or min(b) - max(a) > delta for a, b in axes):
            continue
        pairs = []
        for u, v in set(steps):
            pairs += [((a, b), (a + u, b + v)) for a, b in shared_corners(here, [(c - u, d - v) for c, d in there])]
        for a, b in (
            here if delta else ()
        ):  # With one network, the pairs in the other order cover the corners of `there`.
            pairs += [((a, b), near) for near in shared_corners(there, [(a + u, b + v) for u, v in steps])]
        changes += [abs(f @ [*x, 1] - g @ [*y, 1]) for x, y in pairs]
    return max(changes)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_smallest_epsilon_is_that_of_the_polygons(name):
    network, delta = NETWORKS[name], Fraction(1, 50)
    constant = sx.smallest_epsilon(network, delta, workers=1)
    assert constant.exact == greatest_change(network, network, delta)
    assert constant.proof().check()
    for share, expected in (("0.999", "violated"), ("1.001", "holds")):
        verdict = sx.prove(network, sx.Robust(delta, constant.exact * Fraction(share)), workers=1)
        assert verdict.verdict == verdict.proof().check().verdict == expected


def test_the_largest_difference_is_that_of_the_polygons():
    first, second = NETWORKS["doors"], NETWORKS["triples"]
    difference = sx.compare(first, second, workers=1)
    assert difference.exact == greatest_change(first, second, 0)
    assert difference.proof().check()


def test_the_example_takes_few_steps():
    constant = sx.smallest_epsilon(sx.example(), "0.05", workers=1)
    assert constant.constant == pytest.approx(31.7016455624)
    assert sum(1 for _ in constant.proof().records()) < 10_000


@pytest.mark.parametrize("activation", [sx.Relu(), sx.Door(2, 2)])
def test_a_constant_is_proved_without_another_search(activation, monkeypatch):
    network = gaussian([2, 6, 4, 2], activation)
    constants = [sx.smallest_epsilon(network, "3%", workers=1)]
    if network.continuous:
        constants += [sx.lipschitz(network, norm, workers=1) for norm in (1, "inf")]
    monkeypatch.delattr(constant_bounds, "decide")
    assert all(pickle.loads(pickle.dumps(constant)).proof().check() for constant in constants)


@pytest.mark.parametrize("layers", [[[[2, 0]]], [[[1, 0]], [[0, 3]]], [[[1, 0]], [[1, 0], [0, 0]]]])
@pytest.mark.parametrize("delta", [0, "0.5"])
def test_constants_of_linear_and_flat_outputs_are_proved(layers, delta):
    network = chain(layers, [sx.Relu()] * (len(layers) - 1))
    assert sx.smallest_epsilon(network, delta).proof().check() and sx.lipschitz(network).proof().check()
