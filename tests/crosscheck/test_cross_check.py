import json
import pickle
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import networkx
import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.cli.main import main
from sdn_exact.crosscheck.differences import Matching

DATA = Path(__file__).parents[1] / "data"


def test_enough_samples_agree(diamond):
    result = sx.cross_check(diamond, radius="0.2", samples=50_000)
    assert result.verdict == "agrees" and result.errors["regions"]["volume"].largest < 0.1
    assert result.recall[-1] == {
        "samples": 50_000,
        "regions": 1,
        "edges": 1,
        "region_components": 1,
        "islands": 1,
        "protrusions": None,
    }


@pytest.mark.parametrize(("seed", "neighbourhood"), [(0, 1e-6), (1, 0.02), (2, 0.05)])
def test_differences_equal_plain_set_arithmetic(seed, neighbourhood):
    network = sx.example()
    result, atlas = sx.cross_check(network, samples=4000, seed=seed, neighbourhood=neighbourhood), sx.regions(network)
    graphs = []
    for keys, edges in ((atlas.keys, atlas.edges()), (result.estimate.keys, result.estimate.edges)):
        names = [*map(tuple, keys.tolist())]
        graphs.append(networkx.Graph([(names[a], names[b]) for a, b in edges]))
        graphs[-1].add_nodes_from(names)
    for how, (has, lacks) in (("missed", graphs), ("false", graphs[::-1])):
        assert {item.keys[0] for item in result.differences[f"{how}_regions"]} == has.nodes - lacks.nodes
        edges = {frozenset(edge) for edge in has.edges if not lacks.has_edge(*edge)}
        assert {frozenset(item.keys) for item in result.differences[f"{how}_edges"]} == edges
    parts = [
        list(networkx.connected_components(networkx.subgraph_view(g, filter_edge=lambda a, b: a[-1] == b[-1])))
        for g in graphs
    ]
    for how, (wholes, others) in (("split", parts), ("joined", parts[::-1])):
        items = result.differences[f"{how}_components"]
        assert len(items) == sum(sum(bool(whole & other) for other in others) > 1 for whole in wholes)
        assert all(bool(item.proof()) == (how == "split") for item in items)
    assert all(network.key_exact(item.witness) == item.keys[0] for item in result.differences["missed_regions"])


def test_an_island_cut_off_by_missed_edges_is_false_and_a_dropped_one_missed():
    result = sx.cross_check(sx.example(), samples=20_000)
    assert all("radius" in item.remark for item in result.differences["false_islands"])
    blind = Matching(replace(result.estimate, findings=[]), result.reference).differences()
    assert (len(blind["missed_islands"]), len(blind["missed_protrusions"]), len(blind["false_islands"])) == (2, 1, 0)


def test_a_hidden_island_is_a_difference_of_definition():
    result = sx.cross_check(sx.load(DATA / "hard" / "hidden_island.safetensors"), radius="10%", ratio=0, samples=20_000)
    [hidden] = result.definitions["only_ours"]
    assert hidden.finding.kind == "island" and not result.differences["missed_islands"]


@pytest.mark.parametrize(("ratio", "count"), [(Fraction(21, 32), 0), (Fraction(21, 32) + Fraction(1, 10**30), 4)])
def test_the_papers_share_is_decided_exactly(diamond, ratio, count):
    assert sx.cross_check(diamond, radius=0, ratio=ratio, samples=100).exact_counts["protrusions"] == count


@pytest.mark.parametrize(("radius", "count"), [(Fraction(1, 8), 0), (Fraction(1, 8) + Fraction(1, 10**30), 1)])
def test_the_papers_radius_is_decided_exactly(diamond, radius, count):
    assert sx.cross_check(diamond, radius=radius, samples=100).exact_counts["islands"] == count


def test_the_papers_ball_is_not_clipped(diamond):
    """On one quadrant the triangle fills 1/2 of its clipped ball, and its class 21/32 of the whole one."""
    result = sx.cross_check(diamond, sx.Box(0, 1), radius=0, ratio="0.55", samples=100)
    assert result.exact_counts["protrusions"] == 0
    assert [item.finding.share for item in result.definitions["only_ours"]] == [pytest.approx(0.5)]


@pytest.mark.parametrize("seed", range(6))
def test_the_papers_shares_match_a_grid(random_network, seed):
    network = random_network(seed)
    reference = sx.cross_check(network, radius=0, ratio=1, samples=100).reference
    grid = (np.mgrid[:300, :300].reshape(2, -1).T + 0.37) / 150 - 1
    points = network.box().from_cube_floats(grid)
    owners, shares = reference.find(network.keys(points)), reference.paper["protrusion"]
    for region in np.flatnonzero(np.bincount(owners[owners >= 0]) > 3000):
        center = points[owners == region].mean(0)
        ball = center + abs(points[owners == region] - center).max() * grid[::7]
        share = np.mean(network.classify(ball) == reference.keys[region, -1])
        assert shares.low[region] - 0.03 < share < shares.high[region] + 0.03


def test_many_inputs_leave_protrusions_undecided(random_network):
    result = sx.cross_check(random_network(0, inputs=5), ratio="0.9", samples=5000, method="vertices")
    assert not result.errors and not result.to_json(0)["complete"] and "false_protrusions" not in result.differences
    assert result.undecided["protrusions"] == result.estimate.counts["protrusions"] > 0


def test_a_timeout_blames_sampling_for_nothing():
    result = sx.cross_check(sx.example(), samples=1000, timeout=1e-9)
    assert result.verdict == "undecided" and not result.differences and "Timed out" in repr(result)


def test_the_command(tmp_path, capsys):
    network = str(DATA / "trained" / "plane_10_10.safetensors")
    words = ["cross-check", network, "--samples", "500", "--max-listed", "1"]
    outputs = ["--plot", str(tmp_path / "recall.svg"), "--proofs", str(tmp_path / "proofs")]
    assert main([*words, "--json", *outputs]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["exact"]["paper_counts"]["edges"], result["verdict"]) == (98, "differs")
    assert "sample budget" in (tmp_path / "recall.svg").read_text()
    assert main(["check", network, str(tmp_path / "proofs" / "missed_edges_0.proof")]) == 0
    assert main([*words, "--fail-on-violation"]) == 1
    assert main([*words, *outputs]) == main([*words, "--claims", "any.json"]) == main([*words, "--plot", "a.txt"]) == 2


def test_a_comparison_is_pickled_with_its_differences():
    result = sx.cross_check(sx.example(), samples=2000, neighbourhood=0.05)
    assert result.differences["joined_components"] or result.differences["split_components"]
    assert pickle.loads(pickle.dumps(result)).to_json(3) == result.to_json(3)
