"""Damaged proofs of shares, and the checker's float rules against exact counting."""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker.shares import half_spaces
from sdn_exact.checker.shares.boxes import Boxes, halves, whole_domain
from sdn_exact.checker.shares.chances import Chances
from sdn_exact.checker.shares.linear_bounds import linear_bounds
from sdn_exact.checker.shares.tails import deviations_of, trim
from sdn_exact.encoding.event_circuit import EventCircuit
from sdn_exact.encoding.events import Event
from sdn_exact.obligations.packing import unpacked
from sdn_exact.shares.histograms import read_histograms
from sdn_exact.shares.leaves import Scale
from sdn_exact.shares.volumes import HalfSpaces
from small_networks import diamond, gaussian, random_network

NETWORK = gaussian([2, 12, 12, 2], sx.Relu(), seed=2)
GRID = sx.Box([-1, -2, 0, 0, -1, 0, 0, 0], [2, 2, 1, 2, 1, 1, 1, 1], integer=range(5), one_hot=[[5, 6, 7]])
POINTS = np.array(
    [
        (*rest, *hot)
        for *rest, hot in product(range(-1, 3), range(-2, 3), range(2), range(3), range(-1, 2), np.eye(3, dtype=int))
    ]
)


@pytest.fixture(scope="module")
def proof():
    return sx.share(NETWORK, 1, precision="2%", workers=1, progress=False).proof()


def check(proof, levels=None, **changes):
    records = proof.records if levels is None else [{"boxes": codes} for codes in levels].copy
    return replace(proof, claim=proof.claim | changes, records=records).check(workers=1)


def levels_of(proof):
    return [unpacked(record["boxes"]) for record in proof.records()]


def test_a_claim_that_says_more_than_the_boxes_is_rejected(proof):
    lower, upper = Fraction(proof.claim["lower"]), Fraction(proof.claim["upper"])
    assert check(proof) and check(proof, lower="0", upper="1")
    assert "lower bound" in check(proof, lower=str(lower + (upper - lower) / 50)).text
    assert "upper bound" in check(proof, upper=str(upper - (upper - lower) / 50)).text
    assert not check(proof, of=0)
    assert not check(proof, given=1)
    assert not check(proof, histograms=[[0, [["-1", "0", "1"]]]])
    assert not replace(proof, box=sx.Box([0, 0], 1)).check()
    assert not replace(proof, network=NETWORK.replace(argmin=True)).check()


@pytest.mark.parametrize(
    "changes",
    [
        {"lower": "-1"},
        {"upper": "2"},
        {"lower": 0},
        {"lower": "0x1/0x0"},
        {"of": 2},
        {"of": True},
        {"of": {"property": "lipschitz", "constant": "1", "norm": "inf"}},
        {"histograms": [[2, [["0", "1", "1"]]]]},
        {"histograms": [[0, [["-1", "0", "2"], ["0", "1", "-1"]]]]},
        {"histograms": [[0, [["-1", "1", "1"], ["0", "1", "1"]]]]},
        {"histograms": [[0, []]]},
    ],
)
def test_a_malformed_claim_is_rejected(proof, changes):
    assert not check(proof, **{"lower": "0", "upper": "1"} | changes)


def test_a_tree_that_does_not_tile_the_domain_is_rejected(proof):
    levels = levels_of(proof)
    assert check(proof, levels)
    for damaged in (levels[:-1], [*levels, [-2]], [*levels[:-1], levels[-1][:-1]], [*levels[:-1], levels[-1] * 2], []):
        assert not check(proof, damaged, lower="0", upper="1")
    for code in (2, -10_000, 2**70, 0.5, None):
        assert not check(proof, [[code], [-2, -2]], lower="0", upper="1")
    assert "lower bound" in check(proof, [[-2]]).text


def test_a_single_value_cannot_be_counted_twice():
    proof = sx.share(diamond(), 1, sx.Box(0, [1, 1], integer=[0, 1])).proof()
    assert "empty box" in check(proof, [[0], [0, -2], [-1, -1]], lower="0", upper="1").text


def test_an_exact_share_cannot_be_moved_and_an_uncuttable_box_is_rejected():
    proof = sx.share(diamond(0.5), 1, precision=0).proof()
    nearly = str(Fraction(1, 8) + Fraction(1, 10**40))
    assert check(proof).text.endswith("exactly 0.125") and not check(proof, lower=nearly, upper=nearly)
    assert "cannot be cut" in replace(proof, box=sx.Box(-1, [1, 1], integer=[0, 1])).check().text


def test_whatever_tree_is_accepted_proves_only_the_truth(proof):
    truth, random = sx.share(NETWORK, 1, precision=0, progress=False).lower, np.random.default_rng(0)
    for _ in range(4):
        levels = [
            [int(random.integers(2) if code >= 0 else -random.integers(2, 192)) for code in codes]
            for codes in levels_of(proof)
        ]
        assert check(proof, levels, lower="0", upper="1")
        assert not check(proof, levels, lower=str(truth + Fraction(1, 10**9)), upper="1")
        assert not check(proof, levels, lower="0", upper=str(truth - Fraction(1, 10**9)))


@pytest.mark.parametrize("seed", range(12))
def test_every_level_of_trimming_is_sound_and_the_kernel_agrees_with_the_checker(seed):
    network = random_network(seed, inputs=8) if seed % 3 else gaussian([8, 8, 8, 2], sx.Relu(), seed)
    circuit = EventCircuit(Event(network, network.box(GRID), 0))
    truth = np.mean([network.classify_exact(tuple(map(Fraction, point))) == 0 for point in POINTS.tolist()])
    trims = np.arange(12)
    spans, cells = whole_domain(circuit.axes).repeat(12, axis=0), np.full(12, 256)
    checked = Chances(linear_bounds(circuit, Boxes(circuit.axes, spans), deviations_of(trims)), cells).outcomes()
    assert (checked[:, 0] <= truth).all() and (checked[:, 1] <= 1 - truth).all()
    signs, _ = Scale(circuit).signs(spans, trims)
    found = Chances(signs, cells, HalfSpaces(signs.boxes).positive_shares).outcomes()
    assert found == pytest.approx(checked, abs=1e-7)


def test_half_spaces_and_tails_on_a_grid_against_counting():
    network, random = gaussian([8, 2], sx.Relu()), np.random.default_rng(1)
    axes = EventCircuit(Event(network, network.box(GRID), 0)).axes
    boxes, rows = Boxes(axes, whole_domain(axes).repeat(200, axis=0)), np.arange(200)
    forms = np.vstack([random.normal(size=(100, 9)), random.integers(-3, 4, (100, 9))])
    local = (POINTS - POINTS.min(axis=0)) / np.ptp(POINTS, axis=0)
    values = (forms[:, :-1] @ local.T + forms[:, -1:]).round(12)
    for measure in (partial(half_spaces.positive_shares, boxes), HalfSpaces(boxes).positive_shares):
        coarse, fine = (measure(rows, forms, np.full(200, cells)) for cells in (16, 4096))
        assert (np.maximum(coarse, fine) <= (values > 0).mean(axis=1)).all()
        assert fine == pytest.approx((values > 0).mean(axis=1), abs=0.01)
    both = np.stack([forms, -forms], axis=1)
    tops = boxes.highest(both)
    ends, losses = trim(boxes, both, tops, tops, deviations_of(1 + rows % 3))
    beyond = np.column_stack([(side * values > end[:, None] + 1e-9).mean(axis=1) for side, end in zip((1, -1), ends.T)])
    assert beyond.any() and (beyond <= losses).all()


def test_the_kernel_convolves_histograms_as_the_checker_does():
    network, random = gaussian([8, 2], sx.Relu()), np.random.default_rng(2)
    box = network.box(GRID.with_marks([0, 1, 2], GRID.one_hot))
    stated = {0: {-1: 1, 1: 5, 2: 2}, 3: ([2, 0, 7], [0.1, 0.5, 1, 3]), 5: 1, 6: 0, 7: 3}
    axes = EventCircuit(Event(network, box, 0, None, read_histograms(stated, box))).axes
    boxes = Boxes(axes, halves(whole_domain(axes).repeat(30, axis=0), np.arange(30) % len(axes)))
    arguments = np.arange(60), boxes.forms(random.normal(size=(60, 1, 8)), np.zeros((60, 1)))[:, 0], np.full(60, 512)
    checked = half_spaces.positive_shares(boxes, *arguments)
    assert HalfSpaces(boxes).positive_shares(*arguments) == pytest.approx(checked, abs=1e-9)


def test_a_tail_of_real_inputs_is_bounded_closely():
    network = gaussian([8, 2], sx.Relu())
    axes = EventCircuit(Event(network, network.box(None), 0)).axes
    boxes, forms = Boxes(axes, whole_domain(axes)), np.array([[[1.0] * 8 + [-4], [-1.0] * 8 + [4]]])
    ends, losses = trim(boxes, forms, boxes.highest(forms), boxes.highest(forms), np.array([3.0]))
    depth = 4 - ends[0, 0]
    truth = (depth**8 - 8 * (depth - 1) ** 8) / 40320
    assert 1 < depth < 2 and truth < losses[0, 0] < 4 * truth
