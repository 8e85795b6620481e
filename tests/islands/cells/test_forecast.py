"""The estimate of the cell stream's time."""

import pytest

import sdn_exact as sx
from cell_streams import question_about
from sdn_exact.islands.cells.driver import CoverSearch
from sdn_exact.islands.cells.entries import Part
from sdn_exact.islands.cells.forecast import _SECONDS_A_BUDGET, estimated_seconds
from small_networks import gaussian


def estimate(network):
    question = question_about(network, "4%")
    return estimated_seconds(question.systems.forms, question.thresholds)


def test_the_estimate_is_near_the_work_of_the_whole_search():
    network = gaussian([5, 8, 8, 3], sx.Door(2))
    question = question_about(network, "4%")
    search = CoverSearch(question.systems.forms, question.thresholds, logging=False)
    pending, work = [()], 0
    while pending:
        listing = search.regions.list_below(pending)
        pending = listing.pending
        work += sum(search.cover(Part(tuple(key)))[1] for keys in listing.keys for key in keys.tolist())
    assert estimate(network) == estimate(network) == pytest.approx(work / search.budget * _SECONDS_A_BUDGET, rel=0.5)


def test_networks_beyond_reach():
    assert estimate(gaussian([20, 70, 2], sx.Relu())) > 1e9
    assert estimate(gaussian([50, 400, 2], sx.Relu())) is None
