"""Looking regions up, the graph, and questions about one input."""

from fractions import Fraction

import networkx as nx
import pytest

import sdn_exact as sx
from small_networks import QUIET, chain, diamond, stored


def test_lookup_by_point_pattern_and_index():
    atlas = sx.regions(stored("hard/mixed_layers"))
    for region in atlas:
        assert atlas.at(region.witness) == region == atlas[(*region.pattern, region.label)] == atlas[region.index]
    with pytest.raises(sx.NoSuchRegion):
        atlas[[0, 0], "0000", [0, 1], 0]
    with pytest.raises(sx.OptionError, match="not a pattern"):
        atlas[[9, 0], "0000", [0, 1], 0]
    with pytest.raises(sx.DomainError, match="outside"):
        atlas.at([2, 0])


def test_boundaries_lie_in_no_region():
    seam = sx.regions(stored("hard/seam")).at([0.25, 0])
    assert isinstance(seam, sx.OnBoundary) and (seam.pattern, seam.label) == (("00",), 0)
    atlas = sx.regions(diamond())
    assert isinstance(atlas.at([0, 0.5]), sx.OnBoundary) and isinstance(atlas.at([1, 1]), sx.Region)
    # No door is ever open for z = (x, -x), so x = 0 is inside the one region although both neurons are zero there.
    closed = sx.regions(chain([[[1, 0], [-1, 0]], [[0, 0, 1]]], [sx.Door(2)]))
    assert len(closed) == 1 and closed.at([0]) == closed[0]


def test_touching_at_a_corner_is_not_adjacency(tmp_path):
    atlas = sx.regions(diamond(), classes=False)
    east, north, west = (atlas.at(point) for point in ([0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5]))
    proof = sx.adjacent(east, north)
    assert (
        proof and proof.hyperplane == (1, 0, 0) and proof.point[0] == 0 < proof.point[1] < 1 and "x0 = 0" in repr(proof)
    )
    assert not sx.adjacent(east, west) and "Not adjacent" in repr(sx.adjacent(east, west))
    atlas.write_graphml(tmp_path / "graph.graphml")
    assert nx.is_isomorphic(nx.read_graphml(tmp_path / "graph.graphml"), nx.cycle_graph(4))
    assert atlas.graph().nodes[east.index] == {"pattern": '["1010"]'}
    for other in (east, sx.regions(diamond(0.5), classes=False)[0], None):
        with pytest.raises(sx.OptionError):
            sx.adjacent(east, other)


def test_a_network_without_hidden_layers():
    network = chain([[[1, 1, 0]]], [])
    assert (len(sx.regions(network)), len(sx.regions(network).edges())) == (2, 1)
    patterns = sx.regions(network, classes=False, edges=True)
    assert (len(patterns), len(patterns.edges())) == (1, 0) and patterns.proof("edges").check()


def test_balls_of_one_region():
    region = sx.region_at(diamond(), [0.01, 0.01])
    assert (region.bounding_box().lower, region.bounding_box().upper) == ((0, 0), (Fraction(1, 8),) * 2)
    assert (region.chebyshev_ball().center, region.chebyshev_ball().radius) == ((Fraction(1, 32),) * 2, Fraction(1, 32))
    assert all(region.proof(of).check() for of in ("interior", "bounding_box", "chebyshev_ball"))


def test_the_component_of_one_input_can_be_less_than_its_region_component():
    network = stored("hard/hidden_island")
    [island] = sx.verify(network, radius="0.1").findings
    component = sx.component_at(network, island.witness)
    assert (component.ball.volume, component.ball.center) == (island.ball.volume, island.ball.center)
    assert len(sx.region_at(network, island.witness).region_component()) > len(component.regions)
    assert sx.component_at(diamond(size=5), [0.01, 0.02, 0.01, 0.01, 0.03]).ball.radius_bounds[1] < 0.26


def test_limits_give_honest_partial_answers():
    network = stored("trained/plane_10_10")
    assert sx.regions(network, limits=sx.Limits(vertices=10), **QUIET).method == "lp"
    report = sx.verify(network, method="vertices", limits=sx.Limits(vertices=10))
    assert (report.verdict, report.counts["regions"]) == ("undecided", None) and "--max-vertices" in report.notes[0]
    report = sx.verify(network, limits=sx.Limits(share_cells=0))
    assert (report.verdict, report.counts["pieces"]) == ("undecided", 45) and "--max-share-cells" in report.notes[0]
