"""The circuits of comparisons are part of the proof format. If a digest changes, saved proofs no longer check."""

import hashlib
import json
from fractions import Fraction

import pytest

import sdn_exact as sx
from encoding.test_frozen_circuits import BOX, DOORS, MARKED, MIXED, RELU, described, network
from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.comparisons import CloseClaim, SameClassClaim
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.runs import Run
from sdn_exact.encoding.twins import matching_twins, tie_matching


def moved(model):
    """Return a copy in which the first weight of each layer is larger."""
    matrices = [stage.affine.matrix.floats.copy() for stage in model.stages]
    for matrix in matrices:
        matrix[0, 0] += 0.125
    activations = [layer.activation for layer in model.layers]
    return sx.Network.chain([m[:, :-1] for m in matrices], [m[:, -1] for m in matrices], activations)


def digest(query):
    return hashlib.sha256(json.dumps(described(query)).encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        (CloseClaim(RELU, BOX, moved(RELU), Fraction(1, 10), None), "0dd87a98e4a5ae37"),
        (CloseClaim(MIXED, MARKED, moved(MIXED), Fraction(1, 10), 1), "53acc9e6c38a53c2"),
        (SameClassClaim(DOORS, BOX, moved(DOORS).replace(argmin=True), Fraction()), "9085eb00590d6d38"),
        (SameClassClaim(RELU, BOX, moved(RELU), Fraction(1, 2)), "aa2a1a6db2e15c2b"),
    ],
)
def test_a_comparison_keeps_its_numbering(claim, expected):
    [query] = claim.queries("composition")
    assert digest(query) == expected


def test_a_restated_hinge_keeps_its_numbering():
    circuit = Circuit(BOX)
    first, second = (Run(circuit, model, circuit.variables) for model in (RELU, moved(RELU)))
    goal = circuit.above(circuit.hinge(second.outputs[0] - first.outputs[0], -1) - 1)
    tie_matching(first, second)
    assert digest(Query(circuit, TRUE, goal, ())) == "68220979ebe0db56"


@pytest.mark.parametrize(
    ("other", "count"),
    [
        (RELU, 0),
        (moved(RELU), 1 + 4),  # Three neurons of the first layer are shared.
        (moved(network(sx.Relu(), sx.Abs())), 1),
        (network(sx.Abs(), sx.Relu()), 0),
    ],
)
def test_only_layers_that_match_are_tied(other, count):
    circuit = Circuit(BOX)
    assert len(matching_twins(Run(circuit, RELU, circuit.variables), Run(circuit, other, circuit.variables))) == count
