"""Floats accept only what the exact rules accept, and nearly all of it."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker.branch_bounds import Bounder, StatedBound, refutes
from sdn_exact.checker.float_bounds import Enclosure, FloatCircuit
from sdn_exact.encoding.branch import Branch


def random_branch(activation, seed):
    """A pair of runs with some signs assumed. Settling only what changed must give the same branch."""
    random = np.random.default_rng(seed)
    weights = [random.normal(size=(rows, columns)) for columns, rows in pairwise([2, 4, 4, 1])]
    network = sx.Network.chain(weights, [random.normal(size=len(w)) for w in weights], [activation] * 2)
    [query] = sx.Robust("0.1", "0.01").on(network, sx.Box(-1, 1)).queries("composition")
    branch = Branch.root(query)
    assert branch.settle()
    for condition in random.integers(2, 2 * len(query.circuit.conditions), 6).tolist():
        child, whole = branch.split(condition)[0], branch.split(condition)[0]
        assert child.settle_changes() == whole.settle()
        if not child.contradicted:
            assert child == whole
            branch = child
    return branch, random


def enclosure_of(branch):
    proved = np.array([[branch.truth(code) > 0 for code in range(2 * len(branch.known))]])
    bounds = np.array([branch.lower]), np.array([branch.upper])
    enclosure = Enclosure(FloatCircuit(branch.circuit), *bounds, proved, lambda share: share > 0.5)
    for number in range(1, len(enclosure.circuit.stages)):
        enclosure.interval(number)
        enclosure.enclose(number)
    return enclosure


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("activation", [sx.Relu(), sx.Abs(), sx.LeakyRelu(3), sx.Door(2, "0.3")])
def test_floats_agree_with_the_exact_rules(activation, seed):
    branch, random = random_branch(activation, seed)
    enclosure, bounder, bounds = enclosure_of(branch), Bounder(branch.circuit), []
    for number, stage in [*enumerate(enclosure.circuit.stages)][1:]:
        nodes = np.arange(len(stage.bias))
        totals, _ = enclosure.substituted(number, 0 * nodes, nodes)
        for side, row in zip((1, -1), totals.tolist()):
            bounds += [StatedBound(k, side, side * total) for k, total in enumerate(row, stage.nodes.start)]
    assert bounder.unproved(branch, bounds) == []
    tighter = [bound._replace(value=bound.value - bound.side * 1e-12) for bound in bounds]
    assert len(bounder.unproved(branch, tighter)) > len(bounds) / 2
    inputs, count = branch.circuit.inputs, len(branch.lower)
    for node in random.integers(inputs, count, 20).tolist():
        weights = np.zeros((1, count))
        weights[0, inputs:] = random.normal(size=count - inputs) / 1000
        weights[0, node] = random.normal()
        exact = {k: Fraction(weight) for k, weight in enumerate(weights[0].tolist()) if weight}
        assert enclosure.are_refuted(weights)[0] == refutes(branch, exact)
