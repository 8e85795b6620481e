"""The claim `islands` is printed as proved, and rejected when damaged."""

import json
from functools import cache

import pytest

import sdn_exact as sx
from sdn_exact.checker.check import check_lines
from small_networks import chain, diamond, stored

# Class 1 where |x| is within 1/32 of 1/2.
TWINS = chain([[[1, 0]], [[1, -0.5]], [[-1, 1 / 32]]], [sx.Abs(), sx.Abs()])
NETWORKS = {"peaks": (TWINS, "4%"), "cells": (stored("hard/coincident_doors"), "0.1")}
EACH = pytest.mark.parametrize("evidence", NETWORKS)


@cache
def report_of(evidence):
    network, radius = NETWORKS[evidence]
    return sx.verify(network, radius=radius, ratio=0, method="islands", proof=True)


def lines_of(evidence, **settings):
    return json.loads(json.dumps([*report_of(evidence).proof(**settings).lines()]))


def checked(evidence, lines, /, **claim):
    header = lines[0] | {"claim": lines[0]["claim"] | claim}
    return check_lines(NETWORKS[evidence][0], iter([header, *lines[1:]]), workers=1)


@pytest.mark.parametrize(
    ("network", "radius", "ratio", "text"),
    [
        (diamond(), "4%", 0, "robust at R = 4%, r = 0: there is no island"),
        (diamond(), 0, 0, "robust at R = 0, r = 0: there is no island"),
        (diamond(), "4%", "0.2", "undecided at R = 4%, r = 0.2: there is no island; protrusions are undecided"),
        (TWINS, "4%", 0, "not_robust at R = 4%, r = 0: there are exactly 2 islands"),
        (TWINS, "4%", "0.2", "not_robust at R = 4%, r = 0.2: there are exactly 2 islands; protrusions are undecided"),
    ],
)
def test_each_claim_in_words(network, radius, ratio, text):
    report = sx.verify(network, radius=radius, ratio=ratio, method="islands")
    result = report.proof().check()
    assert (result.text, result.verdict, result.claim["complete"]) == (text, report.verdict, report.complete)


@EACH
def test_some_islands_are_not_all(evidence):
    report, some = report_of(evidence), lines_of(evidence, islands_alone=True)
    assert lines_of(evidence)[0]["claim"]["evidence"] == evidence
    assert checked(evidence, some).text.endswith("there are at least 2 islands")
    assert "there is at least 1 island, at (" in report.islands[0].proof().check().text
    assert not checked(evidence, some, all_islands=True, complete=True)


@EACH
@pytest.mark.parametrize(
    "claim",
    [
        {"verdict": "robust"},
        {"islands": 3},
        {"protrusions": 1},
        {"ratio": "0.2"},
        {"radius": "0.001"},
        {"radius": "0"},
        {"radius": "90%"},
        {"complete": False},
        {"evidence": "trees"},
    ],
    ids=str,
)
def test_another_claim_is_rejected(evidence, claim):
    assert checked(evidence, lines_of(evidence)) and not checked(evidence, lines_of(evidence), **claim)


def test_peaks_prove_nothing_about_doors():
    assert "jumps" in checked("cells", lines_of("cells"), evidence="peaks").text


@EACH
def test_no_record_can_be_left_out(evidence):
    lines = lines_of(evidence)
    needed = [n for n in range(1, len(lines)) if "steps" not in lines[n]]  # A search may split more than it must.
    assert not any(checked(evidence, lines[:n] + lines[n + 1 :]) for n in needed)
    assert not any(checked(evidence, lines[:n]) for n in range(1, len(lines)))


@EACH
def test_no_island_can_be_hidden_or_counted_twice(evidence):
    header, findings, *rest = lines_of(evidence)
    first, second = findings["findings"]
    for listed in ([], [first], [second], [first, first], [first, second, first], [["protrusion", first[1]], second]):
        claim = {"islands": len(listed), "verdict": "not_robust" if listed else "robust"}
        assert not checked(evidence, [header, {"findings": listed}, *rest], **claim)


def test_an_empty_claim_is_rejected():
    nothing = {"verdict": "undecided", "islands": 0, "complete": False, "all_islands": False}
    assert "states nothing" in checked("peaks", lines_of("peaks")[:1], **nothing).text


def test_a_survey_can_have_all_the_islands_and_leave_protrusions_open():
    for network in (diamond(), diamond(size=5)):
        report = sx.verify(network, stop_after="pieces")
        assert (
            "undecided at R = 4%, r = 0.2, with exactly 0 islands and at least 0 protrusions"
            in report.proof().check().text
        )
        header, *records = report.proof().lines()
        assert not check_lines(network, iter([header | {"claim": header["claim"] | {"radius": "30%"}}, *records]))
