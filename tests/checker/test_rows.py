"""Damaged proofs of the verdicts at rows."""

import copy
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker.check import check_lines

# Class 1 is a spike around x = 2, between 1.9 and 2.1. The second input is a whole number that does not matter.
SPIKE = sx.Network.chain([[[1, 0]], [[-10]]], [[-2], [1]], [sx.Abs()], domain=sx.Box(0, [4, 3], integer=[1]))
ROWS = np.array([[Fraction(x), 1] for x in ("0.5", "1.5", "1.4", "3", "5")])


def lines_of(specification, rows=ROWS, network=SPIKE):
    return copy.deepcopy([*sx.prove(network, specification, rows=rows, workers=1).proof().lines()])


def record(lines, name, number=0):
    return [line for line in lines[1:] if name in line][number]


def restate(lines, verdicts):
    """Change the verdicts, and the counts with them."""
    record(lines, "verdicts")["verdicts"] = verdicts
    counts = {name: verdicts.count(name[0]) for name in ("holds", "violated", "undecided")}
    lines[0]["claim"]["counts"] |= counts
    lines[0]["claim"]["verdict"] = "violated" if "v" in verdicts else "undecided" if "u" in verdicts else "holds"


def failure(lines, network=SPIKE, **options):
    check = check_lines(network, iter(lines), workers=1, **options)
    assert not check, check
    return check.text


@pytest.fixture
def lines():
    lines = lines_of(sx.LocallyRobust("0.5"))
    assert record(lines, "verdicts") == {"verdicts": "hvhhh"} and record(lines, "cuts")["cuts"][1] == "search"
    assert check_lines(SPIKE, iter(lines), workers=1) and check_lines(SPIKE, iter(lines), workers=1, floats=False)
    return lines


@pytest.mark.parametrize("cuts", [[-1], [-2], [0, -1, -1], [0, 0, 0, -1, -1, -1, -1], [1, -1, -1], [], [9], "domain"])
def test_a_violated_row_cannot_be_made_to_hold(lines, cuts):
    restate(lines, "hhhhh")
    lines.remove(record(lines, "changes"))
    record(lines, "cuts")["cuts"].insert(1, cuts)
    failure(lines)
    failure(lines, floats=False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [([[0, "1.9"]], "do not violate"), ([[0, "2.05"]], "out of reach"), ([[0, "2"], [1, "1.5"]], "out of reach")],
)
def test_a_violation_must_be_one(lines, changes, message):
    record(lines, "changes")["changes"] = [changes]
    assert message in failure(lines)


def test_every_box_must_be_accounted_for(lines):
    record(lines, "cuts")["cuts"][0] = [0, -1]
    assert "malformed" in failure(lines)
    record(lines, "cuts")["cuts"][0] = [-1, -1]
    assert "more cuts than boxes" in failure(lines)


def test_the_domain_does_not_cover_a_record_outside_it(lines):
    record(lines, "cuts")["cuts"][3] = "domain"
    assert "row 4: it lies outside" in failure(lines)


@pytest.mark.parametrize("name", ["rows", "holds", "violated", "undecided", "outside"])
def test_each_count_is_checked(lines, name):
    lines[0]["claim"]["counts"][name] += 1
    assert "stated counts" in failure(lines)


def test_the_records_are_those_of_the_hash(lines):
    values = record(lines, "values")["values"]
    values[values.index("0.5")] = "0.6"
    assert "stated hash" in failure(lines)
    record(lines, "values", 1)["values"] = ["1.5"]
    assert "marks" in failure(lines)
    record(lines, "codes")["codes"][0] = -1
    assert "column of the records" in failure(lines)


@pytest.mark.parametrize("specification", [sx.Fair(0, [2, 3]), sx.Never(lambda x, y: y[0] < -5)])
def test_a_verdict_that_needs_no_evidence_is_evaluated(specification):
    lines = lines_of(specification)
    assert check_lines(SPIKE, iter(lines), workers=1, floats=False)
    restate(lines, "h" + record(lines, "verdicts")["verdicts"][1:])
    assert "row 0: it does not have the stated verdict" in failure(lines)


def test_slopes_close_no_half_of_a_grid():
    """The network steps up between 1 and 2 and is flat elsewhere, so each half of the whole numbers has the slope 0."""
    box = sx.Box(0, [3, 3], integer=[0, 1])
    step = sx.Network.chain([[[4, 0], [4, 0]], [[9, -9]]], [[-5, -7], [0]], [sx.Relu()], domain=box)
    for domain in (box, box.fix({1: 0})):
        lines = lines_of(sx.Lipschitz(1), [[0, 0]], step.replace(domain=domain))
        restate(lines, "h")
        lines[-1] = {"cuts": [[0, -2, -2]]}
        assert "not closed" in failure(lines, step)


def test_one_search_of_the_domain_covers_many_rows():
    lines = lines_of(sx.Lipschitz(10), [[x / 2, 0] for x in range(8)])
    assert record(lines, "cuts")["cuts"] == ["domain"] * 8 and check_lines(SPIKE, iter(lines), workers=1)
    lines[0]["claim"]["specification"]["constant"] = "9"
    failure(lines)
