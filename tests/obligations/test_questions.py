"""Claims raise questions, whoever answers them."""

from collections import Counter

import pytest

import sdn_exact as sx
from sdn_exact.checker.answers import check_argument, checked_reply
from sdn_exact.checker.stream import RecordReader
from sdn_exact.obligations.kinds import KINDS, obligations_of
from sdn_exact.obligations.questions import Conclusion, HasPoint, Question
from sdn_exact.obligations.regions import AboutRegions
from sdn_exact.obligations.rejection import Rejected, need
from sdn_exact.proofs.answers import answer_all, gathered, has_point
from small_networks import chain, diamond


def questions_of(proof):
    """Name the questions that a proof's claim raises."""
    argument, reader = obligations_of(proof.network, proof.box, proof.claim).argument, RecordReader(proof.records())
    names = []

    def answer(question):
        names.append(type(question).__name__)
        yield from ()
        return checked_reply(question, reader)

    gathered(answer_all(argument, answer))
    assert reader.is_exhausted
    return names


def test_the_questions_of_each_kind():
    network = diamond()
    here, there = sx.region_at(network, [0.01, 0.01]), sx.region_at(network, [0.01, -0.01])
    assert questions_of(here.proof()) == questions_of(here.proof("bounding_box")) == ["HasPoint"]
    assert questions_of(here.proof("chebyshev_ball")) == []
    assert questions_of(sx.adjacent(here, there)) == ["CommonWall", "HasPoint"]
    assert questions_of(sx.regions(network, method="lp").proof("edges")) == ["RegionsByTrees", "EdgeList"]
    assert questions_of(sx.verify(network).proof()) == ["RegionsByCells", "FindingList", "FindingsInCells"]
    assert questions_of(sx.prove(network, sx.Robust(1, 9)).proof()) == ["ChosenRoute", "Cases", "Unsatisfiable"]
    assert questions_of(sx.prove(network, sx.Monotone(0)).proof()) == ["ViolatingPoints"]


def test_an_island_is_boxed_region_by_region():
    asked = Counter(questions_of(sx.verify(diamond(size=5), radius="0.3", ratio=0).proof()))
    assert (asked["NarrowBox"], asked["DistantPoints"], asked["HasPoint"]) == (1, 1, 2**5 + 2)


@AboutRegions
def both_occur(systems, claim):
    for entries in claim["regions"]:
        need((yield HasPoint(systems.inside(systems.key(entries)))), "a region is empty")
    return Conclusion("both regions occur", {"kind": "both", "regions": claim["regions"]})


def test_a_new_kind_is_one_function_and_one_entry(monkeypatch, tmp_path):
    monkeypatch.setattr("sdn_exact.obligations.local.both_occur", both_occur, raising=False)
    monkeypatch.setitem(KINDS, "both", "local:both_occur")
    network, claim = chain([[[1, 0]]], []), {"kind": "both", "regions": [[0], [1]]}
    argument = obligations_of(network, network.box(), claim).argument
    records, _ = gathered(answer_all(argument, lambda question: has_point(question.system)))
    sx.Proof(network, network.box(), claim, records.copy, "").save(tmp_path / "p")
    assert sx.check(network, tmp_path / "p").text == "both regions occur"
    assert "another domain" in sx.check(network, tmp_path / "p", sx.Box(0, 1)).text
    assert "another query" in sx.check(network, tmp_path / "p", query=sx.Monotone(0)).text
    assert not sx.Proof(network, network.box(), claim, records[:1].copy, "").check()
    assert not sx.Proof(network, network.box(), claim, (records * 2).copy, "").check()


def test_an_unknown_question_is_never_taken_as_answered():
    def argument():
        yield Question()
        return Conclusion("anything", {})

    with pytest.raises(Rejected, match="does not know"):
        check_argument(argument(), RecordReader([]))
