"""Protrusions by bounds on shares: by hand, against the exact method, and with damaged proofs."""

import copy
import math
import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.analysis import one_slice
from sdn_exact.analysis.class_shares import ClassShares
from sdn_exact.analysis.region_weights import chernoff_weights
from sdn_exact.checker.region_volumes import share_at_most
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.model.forms import Forms
from sdn_exact.obligations.ball_bounds import PieceBounds, box_of, volume
from sdn_exact.obligations.patterns import PatternSystems
from small_networks import QUIET, chain, diamond, random_network

RUNNING = {"workers": 1, **QUIET}


def slab(size):
    """Class 1 where the first input is within 0.1 of 0. That is two pieces."""
    rest = [0] * size
    return chain([[[1, *rest], [-1, *rest]], [[-1, -1, Fraction(1, 10)]]], [sx.Relu()])


def corner(size):
    """Class 1 on the simplex at the origin of the unit cube."""
    return chain([[[-1] * size + [1]]], [], sx.Box(0, 1))


def proved(report):
    result = report.proof(**RUNNING).check(1)
    assert result, result
    assert (result.verdict, result.claim["complete"]) == (report.verdict, report.complete)
    assert result.claim["protrusions"] == len(report.protrusions)
    return report


@pytest.fixture
def unlisted(monkeypatch):
    monkeypatch.setattr(one_slice, "looks_small", lambda forms: False)


@pytest.fixture
def without_boxes(monkeypatch):
    monkeypatch.setattr(ClassShares, "by_boxes", lambda *_: iter(()))


@pytest.mark.parametrize("size", [5, 16])
def test_a_slab_protrudes_iff_it_is_thinner_than_the_ratio(size):
    report = proved(sx.verify(slab(size), **RUNNING))
    assert report.complete and [one.label for one in report.findings] == [1, 1]
    assert sorted(one.witness[0] > 0 for one in report.findings) == [False, True]
    for finding in report.findings:
        low, high = finding.share_bounds
        # Along the first axis the ball is centred on ±0.05, and so is 1.95 long within the domain.
        assert low <= Fraction(20, 195) <= high < 0.11 and finding.contains(finding.witness)
        assert "the protrusion at" in pickle.loads(pickle.dumps(finding.proof())).check(1).text
    assert proved(pickle.loads(pickle.dumps(report))).to_json() == report.to_json()
    assert proved(sx.verify(slab(size), ratio="0.09", **RUNNING)).verdict == "robust"


def test_a_share_near_the_ratio_needs_the_centre():
    finding, _ = proved(sx.verify(slab(5), ratio="0.1026", **RUNNING)).protrusions
    assert abs(finding.ball.center[0]) == pytest.approx(0.05) and finding.ball.radius == pytest.approx(1)
    assert "not be below" in damaged(finding.proof(), ratio="20/195")
    damaged(finding.proof(), first_piece(facets=[0] * 6))
    assert not sx.verify(slab(5), ratio=Fraction(20, 195), **RUNNING).protrusions


def test_a_slab_too_thin_for_floats():
    network = chain([[[1] * 5 + [0], [-1] * 5 + [0]], [[-1, -1, 1e-30]]], [sx.Relu()])
    report = proved(sx.verify(network, **RUNNING))
    assert report.complete and [one.share_bounds[1] < 1e-29 for one in report.protrusions] == [True, True]


def test_a_half_space_and_a_lone_class_are_robust():
    for row in ([1] + [0] * 16, [1] * 16 + [0], [0] * 16 + [1]):
        assert proved(sx.verify(chain([[row]], []), **RUNNING)).verdict == "robust"


def test_a_simplex():
    """Its centre is 1/6 along each axis and its radius 5/6, so the ball is the cube, of which it fills 1/120."""
    [finding] = proved(sx.verify(corner(5), ratio=Fraction(1, 119), **RUNNING)).protrusions
    assert finding.share_bounds[0] <= Fraction(1, 120) <= finding.share_bounds[1]
    network = chain([[[-1] * 5 + [0.5]]], [], sx.Box(0, 1))  # The ball is now [0, 1/2] along each axis.
    assert len(proved(sx.verify(network, ratio=Fraction(1, 119), **RUNNING)).protrusions) == 1
    assert proved(sx.verify(network, ratio=Fraction(1, 121), **RUNNING)).verdict == "robust"


def test_the_pieces_of_an_island_are_no_protrusions():
    report = proved(sx.verify(corner(5), radius="0.9", **RUNNING))
    assert report.islands and all(one.label == 0 for one in report.protrusions)


def test_a_narrow_piece_needs_a_wide_path():
    """Each piece of the diamond is 0.125 wide, and the whole 0.25."""
    report = proved(sx.verify(diamond(size=5), radius="0.1", limits=sx.Limits(estimates=8), **RUNNING))
    proof = report.protrusions[0].proof()
    assert any("paths" in record for record in proof.records())
    assert "island" in damaged(proof, lambda records: [one for one in records if "paths" not in one])
    assert "island" in damaged(proof, radius="0.2")


def test_without_regions(unlisted):
    report = proved(sx.verify(slab(6), **RUNNING))
    assert (report.method, report.all_islands, report.complete, len(report.protrusions)) == ("islands", True, False, 2)
    assert report.protrusions[0].proof().check(1) and len(report.to_dataframe()) == 2
    for settings in ({"method": "islands"}, {"ratio": 0}, {"limits": sx.Limits(estimates=0)}):
        assert not sx.verify(slab(6), **settings, **RUNNING).findings


def test_categories():
    """The slab is 0.1 wide on each side for a cook, and 0.5 for a clerk."""
    rows = [[1, *[0] * 7], [-1, *[0] * 7], [0] * 6 + [1, 0]]
    box = sx.Box([-1] * 5 + [0, 0], 1, [*"abcde", "cook", "clerk"], one_hot=[["cook", "clerk"]])
    network = chain([rows, [[-1, -1, 0.4, 0.1]]], [sx.Relu()], box)
    report = proved(sx.verify(network, **RUNNING))
    assert report.complete and [one.categories for one in report.findings] == [("cook",)] * 2
    assert report.findings[0].proof().check(1)
    assert proved(sx.verify(network, ratio="0.05", **RUNNING)).verdict == "robust"


@pytest.mark.parametrize("seed", range(12))
def test_nothing_is_proved_that_the_exact_method_denies(seed, monkeypatch):
    network, ratio = random_network(seed, inputs=2 + seed % 2), ("0.2", "0.45", "0.7")[seed % 3]
    exact = sx.verify(network, ratio=ratio, **RUNNING)
    monkeypatch.setattr(RegionComplex, "measurable", False)
    report = proved(sx.verify(network, ratio=ratio, method="lp", limits=sx.Limits(estimates=8), **RUNNING))
    matches = [[one for one in exact.protrusions if one.contains(found.witness)] for found in report.protrusions]
    assert all(matches) and len({id(one[0]) for one in matches}) == len(matches)
    for found, [true, *_] in zip(report.protrusions, matches):
        assert found.share_bounds[0] <= true.share_bounds[1] and true.share_bounds[0] <= found.share_bounds[1]
    assert not report.complete or len(matches) == len(exact.protrusions)


def test_a_ball_lies_between_its_boxes():
    random = np.random.default_rng(0)
    for _ in range(200):
        corners = [tuple(Fraction(int(n), 50) for n in point) for point in random.integers(-50, 51, (4, 3))]
        scales = tuple(Fraction(int(n)) for n in random.integers(1, 4, 3))
        center = [sum(axis) / 4 for axis in zip(*corners)]
        radius = max(abs(u - c) * s for point in corners for u, c, s in zip(point, center, scales))
        ball = tuple(min(1, sign * c + radius / s) for c, s in zip(center, scales) for sign in (1, -1))
        box, gaps = box_of(corners), random.integers(0, 3, (2, 6)).tolist()
        reached = tuple(end - Fraction(gap, 50) for end, gap in zip(box, gaps[0]))
        bounds = tuple(min(1, end + Fraction(gap, 50)) for end, gap in zip(box, gaps[1]))
        for is_convex in (False, True):
            inner, outer, (least, most) = PieceBounds.of_box(reached, bounds, is_convex).ball(scales)
            assert all(a <= b <= c for a, b, c in zip(inner, ball, outer)) and least <= volume(ball) <= most


def test_chernoffs_bound_on_a_simplex():
    system = PatternSystems(Forms(corner(8), sx.Box([0] * 8, [1] * 8))).inside((1,))
    [weights] = chernoff_weights([system])
    # The least of exp(t) / t^8 is (e/8)^8, about seven times the volume.
    assert Fraction(1, math.factorial(8)) < share_at_most(system, weights) < 1.1 * (math.e / 8) ** 8
    assert share_at_most(system, [0, 1]) == share_at_most(system, [10**400, 1]) == 1


def damaged(proof, change=lambda records: records, **claim):
    """Return why a proof is rejected after a change."""
    records = change(copy.deepcopy([*proof.records()]))
    result = replace(proof, claim=proof.claim | claim, records=records.copy).check(1)
    assert not result
    return result.text


def first_piece(**values):
    def change(records):
        next(one for one in records if "piece" in one)["piece"].update(values)
        return records

    return change


def pieces_of(records):
    return [number for number, record in enumerate(records) if "piece" in record]


def test_damaged_pieces_are_rejected():
    report = sx.verify(slab(16), **RUNNING)
    one, whole = report.protrusions[0].proof(), report.proof(**RUNNING)
    cube = [1] * 33
    assert "not be below" in damaged(one, ratio="0.1")
    assert "not be below" in damaged(one, first_piece(share=[10, -5, *[10] * 31]), ratio="0.1")
    assert "no interior" in damaged(one, first_piece(share=[0, 0, *cube[2:]]))
    assert "leaves the domain" in damaged(one, first_piece(share=[2, *cube[1:]]))
    assert "breaks" in damaged(one, first_piece(points=[[1, *[0] * 15, 2]]))
    assert "breaks" in damaged(one, first_piece(witness=[*[0] * 16, 1]))
    assert "island" in damaged(one, first_piece(points=[]))
    assert "island" in damaged(one, radius="60%")
    for change in (first_piece(box=[1] * 32 + [100]), first_piece(share=0), first_piece(share=None)):
        damaged(one, change)
    assert "the same" in damaged(one, lambda records: records * 2, protrusions=2)
    for count in (0, 2, -1, True, "1"):
        damaged(one, protrusions=count)
    damaged(one, complete=True)
    assert "not stated" in damaged(sx.verify(slab(16), ratio="0.05", **RUNNING).proof(**RUNNING), ratio="0.2")
    assert "missing" in damaged(whole, lambda records: records[: pieces_of(records)[-1]])

    def with_another_class(records):
        records[pieces_of(records)[2]]["piece"]["share"] = 0
        return records

    assert "another class" in damaged(whole, with_another_class)


def test_a_share_by_the_volumes_of_regions(without_boxes):
    report = proved(sx.verify(corner(8), **RUNNING))
    proof = report.protrusions[0].proof()
    assert proof.check(1) and pickle.loads(pickle.dumps(proof)).check(1)

    def weights(value):
        return lambda records: [{"weights": value} if "weights" in one else one for one in records]

    assert "do not each" in damaged(proof, weights([]))
    assert "not be below" in damaged(proof, weights([[0, 1]]))
    for value in ([-1, 1], [1, -1], [1, 0], [1, 1, 1]):
        assert "malformed" in damaged(proof, weights([value]))
    damaged(proof, lambda records: [{"regions": [[0]]} if "regions" in one else one for one in records])
