"""Both geometries against an independent brute force, on seeded random networks."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from polygon_oracle import Oracle
from sdn_exact.analysis import exact_findings as measured
from sdn_exact.geometry.vertices.measures import Measures
from small_networks import QUIET, chain, gaussian, lifted, random_network

RADIUS, RATIO = Fraction(1, 2), Fraction(2, 5)


def balls(parts):
    return sorted((one.label, one.ball.volume, one.ball.center, one.ball.radius) for one in parts)


@pytest.mark.parametrize("seed", range(76))
def test_two_inputs(seed):
    network = random_network(seed, gates=seed >= 60)
    oracle = Oracle(network)
    islands, protrusions = oracle.findings(RADIUS, RATIO)
    for method in ("vertices", "lp"):
        report = sx.verify(network, None, RADIUS, RATIO, method=method, **QUIET)
        assert list(map(tuple, report.atlas.keys.tolist())) == oracle.keys
        assert list(map(tuple, report.atlas.edges().tolist())) == oracle.edges
        assert report.counts == oracle.counts | {"islands": len(islands), "protrusions": len(protrusions)}
        assert balls(report.components) == sorted(map(oracle.ball, oracle.components))
        assert balls(report.findings) == sorted(map(oracle.ball, islands + protrusions))
        for finding in report.findings:
            assert finding.contains(finding.witness) and finding.contains(finding.pair.inside)
            assert network.classify_exact(finding.pair.outside) == finding.pair.labels[1] != finding.label
        assert report.complete and report.proof().check()


@pytest.mark.parametrize("seed", range(100, 125))
def test_the_same_shapes_in_six_inputs(seed):
    network = random_network(seed)
    oracle, wide = Oracle(network), lifted(network, 3)
    for method in ("vertices", "lp"):
        report = sx.verify(wide, None, "0.9", 0, method=method, **QUIET)
        assert oracle.counts.items() <= report.counts.items()
        assert list(map(tuple, report.atlas.edges().tolist())) == oracle.edges
    assert (
        report.proof().check()
        and report.atlas.proof("edges").check()
        and report.atlas.proof("region_components").check()
    )


@pytest.mark.parametrize("seed", range(207, 221))
def test_both_geometries_and_the_checker_agree_in_one_three_and_four_inputs(seed):
    network = random_network(seed, (1, 3, 3, 4)[seed // 2 % 4])
    report = sx.verify(network, None, RADIUS, "0.1", method="vertices", **QUIET)
    by_lp = sx.regions(network, method="lp", edges=True, **QUIET)
    assert np.array_equal(by_lp.keys, report.atlas.keys) and np.array_equal(by_lp.edges(), report.atlas.edges())
    assert sum(one.ball.volume for one in report.components) == pytest.approx(2**network.inputs)
    assert report.proof().check()


@pytest.mark.parametrize("seed", range(300, 310))
def test_one_regions_neighbours_and_single_pairs(seed):
    network = random_network(seed)
    oracle, atlas = Oracle(network), sx.regions(network, method="lp", **QUIET)
    for index in range(0, len(atlas), 5):
        expected = sorted(b if a == index else a for a, b in oracle.edges if index in (a, b))
        assert [one.index for one in atlas[index].neighbours()] == expected
        proofs = {other: sx.adjacent(atlas[index], atlas[other]) for other in range(len(atlas)) if other != index}
        assert [other for other, proof in proofs.items() if proof] == expected
        assert all(proof.check() for proof in proofs.values())


def test_enclosures_hold_the_exact_values(monkeypatch):
    monkeypatch.setattr(measured, "_SMALL_ATLAS", 0)
    monkeypatch.setattr(measured, "_SMALL_SET", 0)
    for component in sx.verify(gaussian([3, 8, 6, 3], sx.Relu()), ratio=0, **QUIET).components:
        ball, exact = component.ball, component.exact_ball()
        assert (ball.basis, exact.basis) == ("enclosed", "exact")
        assert ball.radius_bounds[0] <= exact.radius <= ball.radius_bounds[1]
        assert [ball.volume, *ball.center] == pytest.approx([float(exact.volume), *map(float, exact.center)], abs=1e-12)


def test_a_wide_network_is_listed_through_its_narrow_slice():
    network = gaussian([2, 4, 4, 3], sx.Door(2))
    oracle = Oracle(network)
    report = sx.verify(lifted(network, 16), ratio=0, stop_after="region-components", **QUIET)
    assert list(map(tuple, report.atlas.keys.tolist())) == oracle.keys
    assert report.region_components == oracle.counts["region_components"]
    wide = gaussian([60, 6, 4, 3], sx.Door(2))
    assert sx.regions(wide, **QUIET).proof().check()


@pytest.mark.parametrize("method", ["vertices", "lp"])
def test_branches_read_earlier_signals(method):
    from sdn_exact.model.network import Affine, Layer
    from sdn_solvers.matrix import Matrix

    def affine(rows, start):
        return Affine(Matrix.of(rows), start)

    # relu(x) + |y| + max(x, y) - 1 > 0, with every layer reading the inputs.
    layers = [([[1, 0, 0]], sx.Relu()), ([[0, 1, 0]], sx.Abs()), ([[1, 0, 0], [0, 1, 0]], sx.Max(2))]
    network = sx.Network(2, tuple(Layer(affine(rows, 0), kind) for rows, kind in layers), affine([[1, 1, 1, -1]], 2))
    report = sx.verify(network, sx.Box(-1, 1), method=method, **QUIET)
    # Above the x axis: 1/2 + 5/6. Below it, where 2x - y > 1: 3/4.
    assert {one.label: one.ball.volume for one in report.components} == {1: Fraction(25, 12), 0: Fraction(23, 12)}


def test_deferred_balls_are_exact_when_read_and_not_before(monkeypatch):
    network = gaussian([3, 5, 4, 3], sx.Relu())
    monkeypatch.setattr(measured, "_QUICK_PRODUCTS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(Measures, "solid", None)
        report = sx.verify(network, ratio="0.3", **QUIET)
        assert report.findings and "protrusion" in str(report)
        assert {one["basis"] for one in report.to_json()["components"]} == {"enclosed"}
    copy = pickle.loads(pickle.dumps(report))
    monkeypatch.setattr(measured, "_QUICK_PRODUCTS", 10**9)
    at_once = sx.verify(network, ratio="0.3", **QUIET)
    assert sum(one.ball.volume for one in report.components) == 8
    for deferred, copied, exact in zip(*((*one.components, *one.findings) for one in (report, copy, at_once))):
        assert deferred.ball.basis == "exact" and exact.ball == deferred.ball == copied.ball
        assert deferred.ball.at_hand.radius_bounds[0] <= exact.ball.radius <= deferred.ball.at_hand.radius_bounds[1]
        assert deferred.ball.at_hand.radius == pytest.approx(float(exact.ball.radius), rel=1e-13)


@pytest.mark.parametrize(
    "half_width", [Fraction(1, 10**100), Fraction(1, 10**89), Fraction(10**200)], ids=["tiny", "small", "huge"]
)
def test_reported_balls_are_right_in_any_units(half_width, monkeypatch):
    monkeypatch.setattr(measured, "_QUICK_PRODUCTS", 0)
    network = chain([[[1 / half_width, Fraction(-1, 3)]]], [], sx.Box(-half_width, half_width))
    reported = sx.verify(network, radius="1%", ratio=0, **QUIET).to_json()["components"]
    for one, share in zip(reported, (Fraction(2, 3), Fraction(1, 3)), strict=True):
        assert one["radius"] == pytest.approx(float(share * half_width), rel=1e-12, abs=0)


@pytest.mark.parametrize("argmin", [False, True])
def test_many_classes_need_few_planes(argmin):
    network = gaussian([2, 16, 40], sx.Abs()).replace(argmin=argmin)
    atlas, by_lp = (sx.regions(network, method=method, edges=True, **QUIET) for method in ("vertices", "lp"))
    assert np.array_equal(by_lp.keys, atlas.keys) and np.array_equal(by_lp.edges(), atlas.edges())
    assert atlas.region_complex.polytopes.planes.count < 40 * 39 // 2 * len(np.unique(atlas.keys[:, :-1], axis=0)) / 5
