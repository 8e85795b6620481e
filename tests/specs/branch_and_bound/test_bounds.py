"""The compiled bounds enclose the exact pre-activations."""

from fractions import Fraction
from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import sdn_exact as sx
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.runs import Run
from sdn_exact.specs.branch_and_bound.exact import Valuation
from sdn_exact.specs.branch_and_bound.tasks import PreparedQuery, Subproblem, narrowed
from specs.brute_force import ACTIVATIONS

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=60)
# Whole numbers give ties; tenths and very unequal sizes give rounding errors.
NUMBERS = st.sampled_from([0.0, 1.0, -1.0, 2.0, 0.1, -0.3, 1e-9, -1e9, 1e-160]) | st.floats(-4, 4)
CORNERS = list(product((Fraction(0), Fraction(1)), repeat=2))


@st.composite
def networks(draw):
    activations = draw(st.lists(st.sampled_from(ACTIVATIONS), min_size=1, max_size=3))
    shapes = list(zip([4] * len(activations) + [1], [2, *(activation.outputs(4) for activation in activations)]))
    weights = [draw(arrays(float, shape, elements=NUMBERS, fill=st.nothing())) for shape in shapes]
    return sx.Network.chain(weights, [draw(arrays(float, rows, elements=NUMBERS)) for rows, _ in shapes], activations)


def whole_box(network):
    """A query that every input meets."""
    circuit = Circuit(sx.Box([-1, "0.1"], [1, 3]))
    Run(circuit, network, circuit.variables).has_class(0)
    return Query.exceeding(circuit, TRUE, Form.number(1), ())


def encloses(branch, valuation):
    return all(float(branch.lower[k]) <= z <= float(branch.upper[k]) for k, z in valuation.preactivations.items())


@SEEDED
@given(networks(), st.tuples(st.fractions(0, 1), st.fractions(0, 1)))
def test_the_bounds_on_a_box_hold_at_its_corners_and_inside(network, point):
    query = whole_box(network)
    branch = narrowed(PreparedQuery(query), Subproblem.of(Branch.root(query)))
    assert all(encloses(branch, Valuation.at(query.circuit, x)) for x in [*CORNERS, point])


@SEEDED
@given(networks(), st.sampled_from(CORNERS) | st.tuples(st.fractions(0, 1), st.fractions(0, 1)), st.data())
def test_a_branch_keeps_each_point_that_meets_its_splits(network, point, data):
    query = whole_box(network)
    branch, valuation = Branch.root(query), Valuation.at(query.circuit, point)
    signs = [sign for node in query.circuit.nodes for sign in (node.positive, node.negative)]
    for sign in data.draw(st.lists(st.sampled_from(signs), min_size=1, max_size=10)):
        branch.assume(valuation.as_found(sign))
    assert encloses(narrowed(PreparedQuery(query), Subproblem.of(branch)), valuation)


def test_the_bounds_of_a_first_layer_are_tight():
    weights = [np.array([[1, -2], [0.3, 0.1]]), np.ones((1, 2))]
    query = whole_box(sx.Network.chain(weights, [[1, -0.2], [-1]], [sx.Relu()]))
    branch = narrowed(PreparedQuery(query), Subproblem.of(Branch.root(query)))
    for k in (2, 3):
        values = [Valuation.at(query.circuit, corner).preactivations[k] for corner in CORNERS]
        assert 0 <= min(values) - Fraction(branch.lower[k]) < 1e-9
        assert 0 <= Fraction(branch.upper[k]) - max(values) < 1e-9
