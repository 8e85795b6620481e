import math
import os
from fractions import Fraction
from itertools import product

import pytest

import sdn_exact as sx
from specs.brute_force import GATE_SEEDS, Table, critical_points, decided, expected, random_network, records

HAIR = Fraction(1, 2**60)
# Seeds below 10 give one hidden layer of each kind, and the next ten give two. Set the variable for a longer run.
SEEDS = range(int(os.environ["SDN_EXACT_SEEDS"])) if "SDN_EXACT_SEEDS" in os.environ else (0, 1, 2, 4, 7, 8, 16)
SEEDS = (*SEEDS, *GATE_SEEDS)
# The exact half alone has no bounds to prune with, so it gets only the smallest networks.
with_engines = pytest.mark.parametrize(
    ("seed", "engine"),
    [(seed, "exact" if seed % 20 in (1, 4, 6) else "compiled") for seed in SEEDS],
    indirect=["engine"],
)


@with_engines
def test_one_real_input(seed, engine):
    network, box, delta = random_network(seed, 1), sx.Box(-2, 2), Fraction(1, 3)
    table = Table(network, critical_points(network, -2, 2, delta))
    for sign in (1, -1):
        for route in {None, "composition"}:
            verdict = decided(network, sx.Monotone(0, 0, sign > 0), box, route=route)
            assert verdict == expected(table.is_monotone(0, 0, sign))
    for abstain in (None, 1):
        verdict = decided(network, sx.RobustOrAbstain(delta, abstain), box)
        assert verdict == expected(table.is_robust_or_abstains(delta, abstain))
    epsilon = sx.smallest_epsilon(network, delta, box, workers=1).exact
    assert 0 <= epsilon - table.epsilon(delta) < HAIR**3
    assert decided(network, sx.Robust(delta, epsilon), box) == "holds"
    assert not epsilon or decided(network, sx.Robust(delta, epsilon - HAIR), box) == "violated"
    for norm in ("1", "inf"):
        steepest = table.lipschitz(norm)
        assert sx.lipschitz(network, norm, box, workers=1).exact == (steepest if steepest < 2**100 else math.inf)


@with_engines
def test_integer_and_one_hot_inputs(seed, engine):
    network, box = random_network(seed, 4), sx.Box([-1, 0, 0, 0], [1, 2, 1, 1], integer=[0, 1], one_hot=[[2, 3]])
    table = Table(network, records(box))
    for moving, sign in product((0, 1), (1, -1)):
        assert decided(network, sx.Monotone(moving, 0, sign > 0), box) == expected(table.is_monotone(moving, 0, sign))
    assert decided(network, sx.Fair(1, [0, 1, 2]), box) == expected(table.is_fair(1))
    assert decided(network, sx.Fair(one_hot=[2, 3]), box) == expected(table.is_fair(2, 3))
    assert decided(network, sx.RobustOrAbstain("1.5", 0), box) == expected(table.is_robust_or_abstains(1, 0))
    assert sx.smallest_epsilon(network, 1, box, workers=1).exact == table.epsilon(1)
    assert decided(network, sx.Robust(1, table.epsilon(1)), box) == "holds"
    highest = max(y[0] for y in table.outputs.values())
    assert decided(network, sx.Always(lambda x, y: y[0] <= highest), box) == "holds"
    assert decided(network, sx.Always(lambda x, y: y[0] < highest), box) == "violated"


@pytest.mark.parametrize("seed", SEEDS)
def test_lipschitz_constant_of_records(seed):
    network, box = random_network(seed, 2), sx.Box(-1, 1, integer=[0, 1]).fitted(2)
    norm = ("1", "inf")[seed % 2]
    constant = sx.lipschitz(network, norm, box, workers=1)
    assert constant.exact == Table(network, records(box)).lipschitz(norm)
    assert constant.attained or not constant.exact


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if random_network(seed, 2).continuous])
def test_the_jacobian_agrees_with_composition(seed):
    network, box, norm = random_network(seed, 2, width=2), sx.Box(-1, 1), ("1", "inf")[seed % 2]
    for moving, increasing in product((0, 1), (True, False)):
        monotone = sx.Monotone(moving, 0, increasing)
        assert decided(network, monotone, box) == decided(network, monotone, box, route="composition")
    constant = sx.lipschitz(network, norm, box, workers=1).exact
    for route in ("jacobian", "composition"):
        assert decided(network, sx.Lipschitz(constant, norm), box, route=route) == "holds"
        assert not constant or decided(network, sx.Lipschitz(constant - HAIR, norm), box, route=route) == "violated"


@with_engines
def test_two_real_inputs_against_a_grid(seed, engine):
    """A grid cannot show that a claim holds, but it bounds each constant from below and refutes false proofs."""
    network, box, delta = random_network(seed, 2), sx.Box(-1, 1), Fraction(1, 4)
    table = Table(network, list(product([Fraction(n, 4) for n in range(-4, 5)], repeat=2)))
    epsilon = sx.smallest_epsilon(network, delta, box, workers=1).exact
    assert epsilon >= table.epsilon(delta)
    assert decided(network, sx.Robust(delta, epsilon), box) == "holds"
    assert not epsilon or decided(network, sx.Robust(delta, epsilon - HAIR), box) == "violated"
    values = [Fraction(n, 4) for n in range(-4, 5)]
    assert decided(network, sx.Fair(0, values), box) == "violated" or table.is_fair(0)
    assert decided(network, sx.Monotone(1), box) == "violated" or table.is_monotone(1, 0, 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_distance_to_another_class_is_that_to_a_record(seed):
    network, box = random_network(seed, 4), sx.Box([-2, 0, 0, 0], [2, 3, 1, 1], integer=[0, 1], one_hot=[[2, 3]])
    table = Table(network, records(box))
    for x in table.points[::13]:
        others = [y for y in table.points if table.classes[y] != table.classes[x]]
        found = sx.distance_to_other_class(network, x, box)
        assert found.distance == min((max(abs(a - b) for a, b in zip(x, y)) for y in others), default=math.inf)
        assert (found.attained and found.witness in others) or not others
