"""Damaged and forged evidence about narrow cells."""

from copy import deepcopy
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import sdn_exact as sx
from cell_streams import answered, checked, question_about
from sdn_exact.checker.check import MALFORMED
from sdn_exact.checker.region_rules import RegionRules
from sdn_exact.obligations.guard_trees import CELL, CONFLICT, FIRST_GUARD, FIRST_SUM, POSTPONED
from sdn_exact.obligations.questions import Window
from sdn_exact.obligations.rejection import Rejected
from small_networks import chain, diamond, gaussian


@cache
def _true_answer():
    question = question_about(gaussian([3, 6, 4, 2], sx.Door(2), 1), "0.2")
    trees, *covers, count = answered(question, budget=3)[1]
    return question, [trees, {"covers": [entry for record in covers for entry in record["covers"]]}, count]


def true_answer():
    question, records = _true_answer()
    return question, deepcopy(records)


def entries(records, name="covers"):
    [record] = [record for record in records if name in record]
    return record[name]


def assert_rejected(question, records):
    with pytest.raises((Rejected, *MALFORMED)):
        checked(question, records)


def test_the_true_answer_is_accepted_and_has_every_kind_of_evidence():
    question, records = true_answer()
    assert checked(question, records)
    assert {POSTPONED, FIRST_GUARD, FIRST_SUM} <= {word for entry in entries(records) for word in entry["tree"]}


@pytest.mark.parametrize("record", range(3))
def test_no_record_can_be_dropped(record):
    question, records = true_answer()
    del records[record]
    assert_rejected(question, records)


@pytest.mark.parametrize("name", ["key_trees", "covers"])
@pytest.mark.parametrize("at", [0, 5, -1])
def test_no_entry_can_be_dropped_or_repeated(name, at):
    for damage in (lambda found: found.pop(at), lambda found: found.append(found[at])):
        question, records = true_answer()
        damage(entries(records, name))
        assert_rejected(question, records)


DAMAGE = {
    "a tree cut short": ("tree", lambda tree: tree[:-1]),
    "a tree with a word left over": ("tree", lambda tree: [*tree, CONFLICT]),
    "a split with its halves swapped": ("tree", lambda tree: [tree[0] ^ 1, *tree[1:]]),
    "a split on no hyperplane": ("tree", lambda tree: [-(10**12), *tree[1:]]),
    "a false conflict": ("tree", lambda tree: [CONFLICT]),
    "a cell that is not convex": ("tree", lambda tree: [CELL]),
    "one guard for everything": ("tree", lambda tree: [FIRST_GUARD]),
    "one sum for everything": ("tree", lambda tree: [FIRST_SUM]),
    "a part that postpones itself": ("tree", lambda tree: [POSTPONED]),
    "an assumption more": ("codes", lambda codes: [*codes, 0, 1]),
    "a key cut short": ("key", lambda key: key[:-1]),
    "no guards": ("points", lambda points: []),
    "a guard cut short": ("points", lambda points: points[:-1]),
    "guards mirrored": ("points", lambda points: [-word for word in points]),
    "a guard outside the cube": ("bits", lambda bits: [0, *bits[1:]]),
    "a guard on too fine a grid": ("bits", lambda bits: [64, *bits[1:]]),
    "one grid for all": ("bits", lambda bits: bits[:1]),
    "a link to no guard": ("links", lambda links: [-1, *links[1:]]),
    "no links": ("links", lambda links: list(range(len(links)))),
    "terms negated": ("terms", lambda terms: [code ^ 1 for code in terms]),
    "a term below the codes": ("terms", lambda terms: [-1, *terms[1:]]),
    "a term above the codes": ("terms", lambda terms: [1000, *terms[1:]]),
    "terms cut short": ("terms", lambda terms: terms[:-1]),
    "weights negated": ("weights", lambda weights: [-weight for weight in weights]),
    "weights of zero": ("weights", lambda weights: [0] * len(weights)),
    "a weight too heavy": ("weights", lambda weights: [hex(2**2000), *weights[1:]]),
    "a sum of nothing": ("sizes", lambda sizes: [0, *sizes]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_a_cover_is_rejected(damage):
    (field, change), (question, records) = DAMAGE[damage], true_answer()
    entry = next(
        entry
        for entry in entries(records)
        if {FIRST_GUARD, FIRST_SUM} <= set(entry["tree"]) and not entry["narrow"] and POSTPONED not in entry["tree"]
    )
    entry[field] = change(entry[field])
    records[-1]["narrow_cells"] += entry["tree"].count(CELL)
    assert_rejected(question, records)


@pytest.mark.parametrize(
    "change",
    [lambda cell: [], lambda cell: [cell[:1]], lambda cell: [[cell[0], *(code ^ 1 for code in cell[1:])]]],
    ids=["dropped", "without its rows", "negated"],
)
def test_damage_to_a_narrow_cell_is_rejected(change):
    question, records = true_answer()
    entry = next(entry for entry in entries(records) if len(entry["narrow"]) == 1 and len(entry["narrow"][0]) > 1)
    entry["narrow"] = change(entry["narrow"][0])
    records[-1]["narrow_cells"] += len(entry["narrow"]) - 1
    assert_rejected(question, records)


def test_an_answer_does_not_serve_a_larger_question():
    window = Window((Fraction(0), Fraction(0)), (Fraction(1), Fraction(1)))
    _, records = answered(question := question_about(diamond(), "0.06", 1, window))
    assert checked(question, records) == []
    assert_rejected(question_about(diamond(), "0.07", 1, window), records)
    assert_rejected(question_about(diamond(), "0.06", None, window), records)
    assert_rejected(question_about(diamond(), "0.06", 1), records)


def test_a_point_of_a_prefix_does_not_stand_for_its_regions():
    records = [{"key_trees": [[[], [3, 0, 0]]]}, {"narrow_cells": 0}]
    with pytest.raises(Rejected, match="ends at a prefix"):
        checked(question_about(diamond(), "0.5", 1), records)


def test_guards_in_two_pieces_of_a_region_cannot_be_linked():
    # With no door, x and y differ in sign: two quadrants that touch in a point. Each is 1 wide, and both are 2.
    network = chain([[[1, 0, 0], [0, 1, 0]], [[0, 0, 1]]], [sx.Door(2)])
    question = question_about(network, "0.75")
    cells, records = answered(question)
    [entry] = [entry for entry in entries(records) if entry["key"] == [1, 1, 1]]
    assert len(entry["narrow"]) == 2
    entry.update(bits=[0, 0], points=[1, -1, -1, 1], links=[1, 1], narrow=[])
    records[-1]["narrow_cells"] = len(cells) - 2
    with pytest.raises(Rejected, match="does not see"):
        checked(question, records)


def test_what_rounding_hides_is_decided_exactly():
    # Both rows hold only where 0 < x < 2^-70, and floats see the third as 1 - x.
    thin = Fraction(1, 2**70)
    network = chain([[[1, 0], [-1, thin], [-1, 1 + thin], [1, -1]], [[1, 1, 1, 1, 0]]], [sx.Relu()])
    region = RegionRules(question_about(network, 0).systems, (1, 1, 1, 0, 1))
    assert region.true_at(np.array([[1 << 44]]))[0, 4:8].tolist() == [True, False, False, False]
    assert np.flatnonzero(region.refuted_by([2], [1, 3], [2**80, 2**80])).tolist() == [1, 3]
    for terms in ([0, 2], [4, 6]):
        with pytest.raises(Rejected):
            region.refuted_by([2], terms, [1, 1])
