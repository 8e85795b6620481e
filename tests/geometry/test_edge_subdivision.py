"""Edge subdivision against the polygon oracle and the LP geometry, and what it must leave to them."""

from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from polygon_oracle import Oracle
from sdn_exact.atlas.building import forms_on
from sdn_exact.geometry.vertices import edge_subdivision
from sdn_exact.runtime.work import Work
from sdn_solvers import arrangement
from small_networks import DATA, QUIET, chain, diamond, gaussian, random_network

HINGES = [sx.Relu(), sx.LeakyRelu("0.1"), sx.Abs()]


def graph_of(network, classes=True, most=10**6):
    return edge_subdivision.region_graph(forms_on(network, None), classes, Work(**QUIET), most, 10**9)


def assert_same_as_by_lp(graph, network, classes=True):
    by_lp = sx.regions(network, classes=classes, edges=True, method="lp", workers=1, **QUIET)
    assert np.array_equal(graph.keys, by_lp.keys) and np.array_equal(graph.edges, by_lp.edges())
    assert graph.keys.dtype == by_lp.keys.dtype


@pytest.mark.parametrize("seed", range(9))
def test_two_inputs_against_polygons(seed):
    network = gaussian([2, 5, 4, 1 + seed % 5], HINGES[seed % 3], seed).replace(argmin=seed in (1, 2, 8))
    graph, oracle = graph_of(network), Oracle(network)
    assert list(map(tuple, graph.keys.tolist())) == oracle.keys
    assert list(map(tuple, graph.edges.tolist())) == oracle.edges


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("widths", [[1, 70, 9, 3], [2, 9, 8, 8, 7, 12], [3, 9, 5, 4], [4, 6, 5, 1], [6, 4, 4, 3]])
def test_any_number_of_inputs_against_lps(widths, classes):
    network = gaussian(widths, HINGES[len(widths) % 2])
    assert_same_as_by_lp(graph_of(network, classes), network, classes)


def test_ties_and_hard_cases_are_right_or_refused():
    stored = [sx.load(path) for path in sorted((DATA / "hard").glob("*.safetensors"))]
    networks = [random_network(seed, 1 + seed // 2 % 3) for seed in range(300)]
    graphs = [(graph_of(one), one) for one in [*networks, *stored] if one.inputs <= 4]
    assert sum(graph is not None for graph, _ in graphs) > 30
    for graph, network in graphs:
        if graph:
            assert_same_as_by_lp(graph, network)


@pytest.mark.parametrize(("gap", "regions"), [(0, None), (Fraction(1, 10**25), 7), (-Fraction(1, 10**25), 7)])
def test_three_lines_that_nearly_meet_are_told_apart_exactly(gap, regions):
    third = Fraction(1, 3)
    network = chain([[[1, 0, -third], [0, 1, -third / 7], [1, 7, gap - 2 * third]], [[1, 1, 1, 9]]], [sx.Relu()])
    graph = graph_of(network, classes=False)
    assert (graph and len(graph.keys)) == regions
    if graph:
        assert ([0, 0, 1] in graph.keys.tolist()) == (gap > 0)
    assert len(sx.regions(network, **QUIET)) == (regions or 6)


@pytest.mark.parametrize("seed", range(3))
def test_every_value_is_within_its_error(seed, monkeypatch):
    signs, checked = arrangement.Arrangement._signs, []

    def checking(self, vertices, layer, count, exact):
        for planes, positive, values, errors in zip(vertices.planes, vertices.positive, *layer):
            found = exact(planes, positive.view(np.uint8))
            checked.append((abs(found - values) <= errors).all())
        return signs(self, vertices, layer, count, exact)

    monkeypatch.setattr(arrangement.Arrangement, "_signs", checking)
    assert graph_of(gaussian([2 + seed % 2, 4, 3, 3, 3], HINGES[seed], seed))
    assert len(checked) > 100 and all(checked)


def test_equal_hashes_are_never_taken_for_equal_faces(monkeypatch):
    network, outcomes = gaussian([2, 3, 2, 2], sx.Relu()), set()
    for seed in range(150):
        random = np.random.default_rng(seed)
        monkeypatch.setattr(arrangement, "scrambled", lambda values, r=random: r.integers(1, 300, len(values)))
        outcomes.add(bool(graph := graph_of(network)))
        if graph:
            assert_same_as_by_lp(graph, network)
    assert outcomes == {False, True}


def test_other_networks_and_large_ones_are_left_to_other_methods():
    assert graph_of(diamond()) is graph_of(gaussian([2, 4, 3], sx.Door(2))) is None
    assert graph_of(gaussian([2, 9, 3], sx.Relu()), most=10) is None


@pytest.mark.parametrize("widths", [[2, 6, 5, 3], [6, 6, 5, 3]])
def test_the_atlas_answers_everything_else(widths, tmp_path):
    network = gaussian(widths, sx.Relu())
    atlas, by_lp = sx.regions(network, **QUIET), sx.regions(network, method="lp", **QUIET)
    assert atlas.region_complex.known.by_edge_subdivision and atlas.method == "vertices"
    atlas.save(tmp_path / "saved.atlas")
    for one in (atlas, sx.load_atlas(tmp_path / "saved.atlas", network)):
        assert one.method == "vertices" and np.array_equal(one.edges(), by_lp.edges())
        assert sx.verify(one, ratio=0, **QUIET).counts == sx.verify(by_lp, ratio=0, **QUIET).counts
    assert atlas.proof("edges").check()
