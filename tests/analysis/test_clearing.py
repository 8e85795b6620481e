"""Slices that workers clear ahead of their turn."""

import multiprocessing
from fractions import Fraction

import pytest

import sdn_exact as sx
from sdn_exact.analysis import clearing, slices
from sdn_exact.model.categories import Choices
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import Work
from small_networks import QUIET, chain


def bands(*reaches):
    """Class 1 where |x| is below the category's reach: an island if that is positive and below 0.08."""
    size = 1 + len(reaches)
    box = sx.Box([-1] + [0] * len(reaches), 1, one_hot=[range(1, size)])
    first = [[int(i == j) for j in range(size + 1)] for i in range(size)]
    return chain([first, [[-1, *map(Fraction, reaches), 0]]], [sx.Abs()], box)


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(slices, "MOST_COUNTED_SLICES", 2)
    monkeypatch.setattr(clearing, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(clearing, "_SECONDS_A_SLICE", 1000)


def answers(network):
    choices = Choices(network.domain)
    found = [*clearing.cleared_ahead(network, choices, iter(choices), Thresholds.read("4%", 0), Work(2, **QUIET))]
    assert [choice for choice, _ in found] == [*choices]
    return [is_clear for _, is_clear in found]


def test_no_slice_with_an_island_is_cleared():
    assert answers(bands(2, -1, "0.05", 2, "0.001", -2)) == [False, True, False, True, False, True]


def test_workers_that_clear_few_are_given_up_and_no_slice_is_lost(monkeypatch):
    monkeypatch.setattr(clearing, "_SPARE_MISSES", 2)
    assert answers(bands(2, 2, "0.05", "0.05", *[2] * 12)) == [False, True, *[False] * 14]


@pytest.mark.parametrize("ratio", [0, "0.2"])
def test_the_report_and_its_proof_do_not_depend_on_the_workers(ratio):
    network = bands(2, -1, "0.05", 2, "0.001", "0.5")
    alone, shared = (sx.verify(network, ratio=ratio, method="islands", workers=n, **QUIET) for n in (1, 2))
    assert len(shared.islands) == 2 and shared.all_islands and not multiprocessing.active_children()
    assert (shared.cleared, shared.complete, shared.notes) == (alone.cleared, alone.complete, alone.notes)
    assert shared.proof().check(1).claim == alone.proof().check(1).claim
