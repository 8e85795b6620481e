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

KEY, CODES, TREE, GUARDS, NARROW, SIZES, TERMS = range(7)


@cache
def _true_answer():
    question = question_about(gaussian([3, 6, 4, 2], sx.Door(2), 1), "0.2")
    return question, answered(question, budget=3)[1]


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
    assert {POSTPONED, FIRST_GUARD, FIRST_SUM} <= {word for entry in entries(records) for word in entry[TREE]}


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


def _negated_weights(terms):
    return [-word if n % 2 else word for n, word in enumerate(terms)]


DAMAGE = {
    "a tree cut short": (TREE, lambda tree: tree[:-1]),
    "a tree with a word left over": (TREE, lambda tree: [*tree, CONFLICT]),
    "a split with its halves swapped": (TREE, lambda tree: [tree[0] ^ 1, *tree[1:]]),
    "a split on no hyperplane": (TREE, lambda tree: [-(10**12), *tree[1:]]),
    "a false conflict": (TREE, lambda tree: [CONFLICT]),
    "a cell that is not convex": (TREE, lambda tree: [CELL]),
    "one guard for everything": (TREE, lambda tree: [FIRST_GUARD]),
    "one sum for everything": (TREE, lambda tree: [FIRST_SUM]),
    "a part that postpones itself": (TREE, lambda tree: [POSTPONED]),
    "an assumption more": (CODES, lambda codes: [*codes, 0, 1]),
    "a key cut short": (KEY, lambda key: key[:-1]),
    "no guards": (GUARDS, lambda guards: []),
    "a guard cut short": (GUARDS, lambda guards: guards[:-1]),
    "a guard outside the cube": (GUARDS, lambda guards: [0, *guards[1:]]),
    "a guard on too fine a grid": (GUARDS, lambda guards: [64, *guards[1:]]),
    "a link to no guard": (GUARDS, lambda guards: [guards[0], -1, *guards[2:]]),
    "a guard mirrored": (GUARDS, lambda guards: [*guards[:2], *(-word for word in guards[2:5]), *guards[5:]]),
    "no links": (GUARDS, lambda guards: [n // 5 if n % 5 == 1 else word for n, word in enumerate(guards)]),
    "weights negated": (TERMS, _negated_weights),
    "a weight of zero": (TERMS, lambda terms: [terms[0], 0, *terms[2:]]),
    "a term on no hyperplane": (TERMS, lambda terms: [-1, *terms[1:]]),
    "terms cut short": (TERMS, lambda terms: terms[:-2]),
    "a sum of nothing": (SIZES, lambda sizes: [0, *sizes]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_a_cover_is_rejected(damage):
    (field, change), (question, records) = DAMAGE[damage], true_answer()
    entry = next(
        entry
        for entry in entries(records)
        if {FIRST_GUARD, FIRST_SUM} <= set(entry[TREE]) and not entry[NARROW] and POSTPONED not in entry[TREE]
    )
    entry[field] = change(entry[field])
    records[-1]["narrow_cells"] += entry[TREE].count(CELL)
    assert_rejected(question, records)


@pytest.mark.parametrize(
    "change",
    [lambda cell: [], lambda cell: [cell[:1]], lambda cell: [[cell[0], *(code ^ 1 for code in cell[1:])]]],
    ids=["dropped", "without its rows", "negated"],
)
def test_damage_to_a_narrow_cell_is_rejected(change):
    question, records = true_answer()
    entry = next(entry for entry in entries(records) if len(entry[NARROW]) == 1 and len(entry[NARROW][0]) > 1)
    entry[NARROW] = change(entry[NARROW][0])
    records[-1]["narrow_cells"] += len(entry[NARROW]) - 1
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
    [entry] = [entry for entry in entries(records) if entry[KEY] == [1, 1, 1]]
    assert len(entry[NARROW]) == 2
    entry[GUARDS], entry[NARROW] = [0, 1, 1, -1, 0, 1, -1, 1], []
    records[-1]["narrow_cells"] = len(cells) - 2
    with pytest.raises(Rejected, match="does not see"):
        checked(question, records)


def test_what_rounding_hides_is_decided_exactly():
    # Both rows hold only where 0 < x < 2^-70, and floats see the third as 1 - x.
    thin = Fraction(1, 2**70)
    network = chain([[[1, 0], [-1, thin], [-1, 1 + thin], [1, -1]], [[1, 1, 1, 1, 0]]], [sx.Relu()])
    region = RegionRules(question_about(network, 0).systems, (1, 1, 1, 0, 1))
    assert region.true_at(np.array([[1 << 44]]))[0, 4:8].tolist() == [True, False, False, False]
    assert np.flatnonzero(region.refuted_by([2], [0, -(2**80), 1, -(2**80)])).tolist() == [1, 3]
    for terms in ([0, 1, 1, 1], [2, 1, 3, 1]):
        with pytest.raises(Rejected):
            region.refuted_by([2], terms)
