"""The compiled dual simplex method agrees with the exact relaxation of the same branch."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import sdn_exact as sx
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.runs import Run
from sdn_exact.specs.branch_and_bound import workspace
from sdn_exact.specs.branch_and_bound.depth_first import search_depth_first
from sdn_exact.specs.branch_and_bound.exact_relaxation import Relaxation
from sdn_exact.specs.branch_and_bound.tasks import PreparedQuery, TaskResult

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=40)


@st.composite
def networks(draw):
    widths = [draw(st.integers(1, 4)), *draw(st.lists(st.integers(2, 6), min_size=1, max_size=3)), 1]
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    weights = [random.integers(-16, 17, (rows, columns)) / 8 for columns, rows in pairwise(widths)]
    activations = [draw(st.sampled_from([sx.Relu(), sx.Abs(), sx.LeakyRelu("0.25")])) for _ in widths[2:]]
    return sx.Network.chain(weights, [random.integers(-4, 5, len(w)) / 8 for w in weights], activations)


def above(network, threshold):
    circuit = Circuit(sx.Box(-1, 1).fitted(network.inputs))
    return Query.exceeding(circuit, TRUE, Run(circuit, network, circuit.variables).outputs[0] - threshold, ())


def visit_root(query):
    """Return the root with the bounds that the kernel gave it, the kernel's last step, and its LP's optimum if any."""
    prepared, branch = PreparedQuery(query), Branch.root(query)
    sizes = len(branch.lower), len(branch.known)
    stack, lp = workspace.new_stack(*sizes, 3, 10_000), workspace.new_relaxations(sizes[0], prepared.variables, 3)
    stack.lower[0], stack.upper[0], stack.known[0] = branch.lower, branch.upper, branch.known
    search_depth_first(prepared.flat, stack, workspace.new_node_bounds(*sizes), workspace.new_scratch(*sizes), lp, 1.0)
    step = {}
    for step in TaskResult(stack.trace[: stack.written.entries], []).records():
        for side, name in ((-1, "lower"), (1, "upper")):
            for node, bound in step.get(name, ()):
                branch.narrow(node, side, bound)
    branch.settle()
    return branch, step, lp.point[0, 0] * branch.upper[query.excess[0]] if lp.layout[0] >= 0 else None


def exact_optimum(query, branch):
    relaxation, node = Relaxation(branch), query.excess[0]
    return relaxation.preactivations[node].at(relaxation.highest(node))


@SEEDED
@given(networks())
def test_the_optimum_is_that_of_the_exact_relaxation(network):
    query = above(network, network.evaluate_exact([0] * network.inputs)[0] - Fraction(1, 64))
    branch, _, optimum = visit_root(query)
    ceiling = branch.upper[query.excess[0]]
    assert optimum == pytest.approx(min(float(exact_optimum(query, branch)), ceiling), abs=1e-6 * ceiling)


@SEEDED
@given(networks(), st.sampled_from([Fraction(99, 100), Fraction(101, 100)]))
def test_a_branch_is_refuted_iff_its_exact_relaxation_is_empty(network, share):
    low = network.evaluate_exact([0] * network.inputs)[0] - 1
    query = above(network, low)
    near = above(network, low + share * query.excess[1] * exact_optimum(query, visit_root(query)[0]))
    branch, step, optimum = visit_root(near)
    assume(optimum is not None)  # Otherwise the bounds alone have closed the branch.
    assert ("refute" in step) == isinstance(Relaxation(branch).point(), dict)


def test_a_triangle_relaxation_by_hand():
    """On [-1, 1] the chords give relu(x) + relu(-x) <= 1 everywhere, and relu(x - 1/2) >= 0."""
    network = sx.Network.chain([[[1], [-1], [1]], [[1, 1, -1]]], [[0, 0, -0.5], [0]], [sx.Relu()])
    query = above(network, Fraction(1, 4))
    assert visit_root(query)[2] * query.excess[1] == pytest.approx(0.75)
