"""A step may borrow a later step's branch only where that changes nothing that it relies on."""

from array import array

import pytest

import sdn_exact as sx
from sdn_exact.checker.inferences import InferenceChecker, Inferences
from sdn_exact.encoding.branch import Branch
from sdn_exact.obligations.rejection import Rejected
from small_networks import gaussian

[QUERY] = sx.Robust("0.1", "0.01").on(gaussian([2, 4, 1], sx.Door(2, 2)), None).queries("composition")
LAST = QUERY.excess[0]


def root():
    branch = Branch.root(QUERY)
    branch.settle()
    branch.lower, branch.upper, branch.known = (
        array("d", branch.lower),
        array("d", branch.upper),
        array("b", branch.known),
    )
    return branch


def with_tighter_bounds():
    """Only bounds differ from the root."""
    branch = root()
    for index in range(LAST):
        branch.narrow(index, 1, 0.01)
    return branch


def with_shut_doors():
    """Only truths differ from the root."""
    branch = root()
    for node in QUERY.circuit.nodes:
        if not node.is_hinge:
            branch.known[node.rising.if_first >> 1] = branch.known[node.falling.if_first >> 1] = -1
    return branch


def is_accepted(*steps, floats=True):
    batch = Inferences(0)
    for number, (branch, bound) in enumerate(steps):
        batch.add_bounds(number, branch, [], [[LAST, bound]])
    try:
        InferenceChecker(QUERY.circuit, floats)(batch)
    except Rejected:
        return False
    return True


@pytest.mark.parametrize("floats", [True, False])
@pytest.mark.parametrize("narrower", [with_tighter_bounds(), with_shut_doors()])
def test_a_bound_cannot_rest_on_what_a_later_step_knows(narrower, floats):
    bound = next(n / 64 for n in range(64) if is_accepted((narrower, n / 64)))
    assert is_accepted((root(), 1), (narrower, bound), floats=floats)
    assert not is_accepted((root(), bound), (narrower, bound), floats=floats)
    assert not is_accepted((root(), bound), (root(), 1), (narrower, bound), floats=floats)
