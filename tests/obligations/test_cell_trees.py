"""Pieces and components by descent, against polygon clipping; and their proofs, whole and damaged."""

import copy

import pytest

import sdn_exact as sx
from polygon_oracle import Oracle
from sdn_exact.checker.check import check_lines
from sdn_exact.errors import OverLimit
from sdn_exact.obligations.trees import REFUTED
from sdn_exact.runtime.work import Work
from small_networks import DATA, QUIET, gaussian, lifted, random_network, stored

NETWORKS = [gaussian([2, 6, 4, 2], sx.Door(2), seed) for seed in range(3)] + [gaussian([2, 9, 3], sx.Door(3))]
NETWORKS += [one for one in map(random_network, range(24)) if not one.continuous]


@pytest.mark.parametrize("network", NETWORKS)
def test_the_counts_are_those_of_polygon_clipping(network):
    proof = sx.regions(lifted(network, 3), method="lp", workers=1, **QUIET).proof("components")
    counts, oracle = proof.claim["counts"], Oracle(network)
    assert proof.claim["contacts"] == "descent" and proof.check(workers=1)
    assert (counts["pieces"], counts["components"]) == (oracle.counts["pieces"], oracle.counts["components"])


def test_a_stored_proof_that_compares_pairs_is_accepted():
    result = sx.check(stored("hard/hidden_island_8d"), DATA / "pieces_by_pairs.proof", workers=1)
    assert result and "24 pieces, 6 components" in result.text


def test_every_answer_is_needed():
    network = stored("hard/hidden_island_8d")
    lines = list(sx.regions(network, method="lp", **QUIET).proof("components").lines())
    answers = [index for index, line in enumerate(lines) if "answer" in line]
    assert check_lines(network, iter(lines))
    for index in answers[::5]:
        words = lines[index]["answer"]
        opposite = [3, *[1] * 8] if words[0] == REFUTED else [REFUTED, 0]
        for damage in ([], [{"answer": opposite}], [{"answer": words[:-1]}]):
            assert not check_lines(network, iter([*lines[:index], *damage, *lines[index + 1 :]]))
    for change in ({"contacts": "pairs"}, {"contacts": "guessed"}, {"counts": {"pieces": 23}}):
        header = copy.deepcopy(lines[0])
        header["claim"] |= change
        assert not check_lines(network, iter([header, *lines[1:]]))


def test_the_limit_counts_solves():
    atlas = sx.regions(stored("hard/hidden_island_8d"), method="lp", limits=sx.Limits(piece_solves=20), **QUIET)
    with pytest.raises(OverLimit, match="more than 20 solves"):
        atlas.region_complex.pieces(Work(1))
