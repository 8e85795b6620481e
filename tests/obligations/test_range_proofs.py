import copy
from fractions import Fraction

import pytest

import sdn_exact as sx
from sdn_exact.checker.check import check_lines
from sdn_exact.specs.branch_and_bound import search, tasks
from tests.small_networks import chain, gaussian

SAW = chain([[[-1, 0], [1, 1]], [[1, 0]]], [sx.Gate()])  # x + 1 where x < 0, and 0 elsewhere
HAIR = Fraction(1, 10**40)


def proof_lines(network, domain=None):
    lines = copy.deepcopy([*sx.bounds(network, domain, workers=1).proof().lines()])
    assert outcome(network, lines)
    return lines


def outcome(network, lines):
    return check_lines(network, iter(lines), workers=1)


def end_of(lines, side):
    return lines[0]["claim"]["ranges"][0][side]


def segments(lines):
    return [line for line in lines if "reached" in line]


@pytest.mark.parametrize("network", [SAW, gaussian([2, 6, 1], sx.Relu())], ids=["jump", "continuous"])
@pytest.mark.parametrize("side", ["lower", "upper"])
@pytest.mark.parametrize("shift", [HAIR, -HAIR])
def test_an_end_cannot_move_by_a_hair(network, side, shift):
    lines = proof_lines(network)
    end_of(lines, side)["value"] = str(Fraction(end_of(lines, side)["value"]) + shift)
    assert "does not reach" in outcome(network, lines).text


def test_a_mere_bound_cannot_move_inwards():
    network = gaussian([2, 6, 1], sx.Relu())
    lines = proof_lines(network)
    lines.remove(segments(lines)[1])
    end_of(lines, "upper")["status"] = "bound"
    assert "is at most" in outcome(network, lines).text
    end_of(lines, "upper")["value"] = str(Fraction(end_of(lines, "upper")["value"]) - HAIR)
    assert not outcome(network, lines)


@pytest.mark.parametrize(("side", "status"), [("upper", "attained"), ("lower", "approached"), ("upper", "exact")])
def test_the_status_of_an_end_cannot_change(side, status):
    lines = proof_lines(SAW)
    end_of(lines, side)["status"] = status
    assert not outcome(SAW, lines)


@pytest.mark.parametrize("segment", [[["0"], ["0"]], [["0"], ["0.5"]], [["0"], ["-2"]], [["0"]], [[0], [-1]], []])
def test_a_limit_must_be_approached_from_its_side_and_within_the_domain(segment):
    lines = proof_lines(SAW)
    segments(lines)[1]["reached"] = [["0"], ["-1"]]
    assert outcome(SAW, lines)
    segments(lines)[1]["reached"] = segment
    assert not outcome(SAW, lines)


@pytest.mark.parametrize(
    ("marks", "cause"),
    [({"integer": [0]}, "moving an integer"), ({"constraints": [{"coefficients": [1], "at_most": "-0.5"}]}, "outside")],
)
def test_a_limit_must_respect_marks_and_constraints(marks, cause):
    lines = proof_lines(SAW, sx.Box([-1], [1], **marks))
    end_of(lines, "upper").update(value="1", status="approached")
    segments(lines)[1]["reached"] = [["0"], ["-1"]]
    assert cause in outcome(SAW, lines).text


@pytest.mark.parametrize(
    "damage",
    [
        lambda claim: claim["steps"][0].update(run=[{"0": "0.5"}]),
        lambda claim: claim["steps"].insert(1, claim["steps"][0]),
        lambda claim: claim["steps"].append({">": [{"0": "1"}]}),
        lambda claim: claim["steps"][1].update({">": [{"1": "2"}]}),
        lambda claim: claim["ranges"].append(claim["ranges"][0]),
        lambda claim: claim["ranges"][0].pop("upper"),
        lambda claim: claim.update(steps=claim["steps"][:1], ranges=[]),
    ],
)
def test_a_damaged_claim_is_rejected(damage):
    lines = proof_lines(SAW)
    damage(lines[0]["claim"])
    assert not outcome(SAW, lines)


def test_no_record_can_be_left_out():
    lines = proof_lines(SAW)
    assert not any(outcome(SAW, lines[:n] + lines[n + 1 :]) for n in range(1, len(lines)))


def test_a_cut_of_a_neuron_cannot_move_far(monkeypatch):
    monkeypatch.setattr(tasks.PreparedQuery, "gains_from_lp_bounds", True)
    monkeypatch.setattr(tasks, "_TRIAL_EFFORT", 1e-9)
    monkeypatch.setattr(search, "_EXACT_FIRST", 0)
    network = gaussian([3, 8, 6, 1], sx.Relu())
    lines = proof_lines(network)
    n = next(n for n, line in enumerate(lines) if line.get("cut", 0) >= 3)
    is_above = lines[n]["first"] == "above"
    for change in ({"at": -1 if is_above else 1}, {"first": "below" if is_above else "above"}, {"cut": 99}):
        assert not outcome(network, [*lines[:n], lines[n] | change, *lines[n + 1 :]])
