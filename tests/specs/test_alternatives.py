"""Formulas with many boxes, against deciding each alternative by itself; and their proofs, damaged."""

import pickle
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker.box_bounds import Boxes, BoxRule
from sdn_solvers.stopping import watching
from small_networks import chain, gaussian, random_network

ALONE = {"progress": False, "workers": 1}
ABSOLUTE = chain([[[1, 0], [-1, 0]], [[1, 1, 0]]], [sx.Relu()])


def bands(count, slack=Fraction(1, 1000), changed=None):
    """Say that |x| leaves its own range on one of many small intervals, but for one with the `changed` top."""
    ends = [Fraction(2 * k + 1, count + 1) - 1 for k in range(count + 1)]
    tops = [max(abs(a), abs(b)) + slack for a, b in zip(ends, ends[1:])]  # noqa: RUF007
    tops[3] += changed or 0
    return sx.Never(
        lambda x, y: sx.any_of((x[0] >= a) & (x[0] <= b) & (y[0] >= c) for a, b, c in zip(ends, ends[1:], tops))
    )


def levels(verdict):
    return [record["alternatives"] for record in verdict.proof().records() if "alternatives" in record]


def with_records(proof, records):
    return replace(proof, records=[{"route": "composition"}, *records].copy)


def test_thousands_of_alternatives_take_a_character_each():
    verdict = pickle.loads(pickle.dumps(sx.prove(ABSOLUTE, bands(1000), **ALONE)))
    assert levels(verdict) == ["." * 1000]
    assert verdict.proof().check(1)


def test_one_alternative_that_is_met_only_at_its_end_is_found():
    verdict = sx.prove(ABSOLUTE, bands(300, changed=-Fraction(1, 1000)), **ALONE)
    assert verdict.counterexample == ((Fraction(7, 301) - 1,),)


def test_an_alternative_that_floats_cannot_refute_is_left_to_the_search():
    verdict = sx.prove(ABSOLUTE, bands(20, changed=Fraction(1, 10**40) - Fraction(1, 1000)), **ALONE)
    assert levels(verdict)[0] == "...a" + "." * 16 and "?" in levels(verdict)[-1]
    assert sum("case" in record for record in verdict.proof().records()) == 1
    assert verdict.proof().check(1)
    only_levels = with_records(verdict.proof(), [{"alternatives": text} for text in levels(verdict)])
    assert "ends while" in only_levels.check(1).text


@pytest.mark.parametrize(
    "texts",
    [
        ["." * 20],
        ["..." + "a" + "." * 16],
        ["..." + "a" + "." * 16, ".."],
        ["..." + "b" + "." * 16, ".."],
        ["..." + "?" + "." * 16],
        ["." * 19],
        ["..." + "a" + "." * 16, "."],
        [""],
        [["."] * 20],
        [None],
    ],
)
def test_no_levels_prove_a_false_claim(texts):
    false = sx.prove(ABSOLUTE, bands(20, changed=-Fraction(1, 1000)), **ALONE).proof()
    false = replace(false, claim=false.claim | {"verdict": "holds"})
    damaged = with_records(false, [{"alternatives": text} for text in texts])
    assert not damaged.check(1) and not damaged.check(1, floats=False)


def test_bounding_a_batch_of_boxes_can_be_stopped():
    claim = bands(20).on(gaussian([1, 40, 40, 1], sx.Relu()), None)
    rule, polls = BoxRule(next(claim.queries("composition"))), []
    for count in (1, 500):
        with watching(partial(polls.append, count)):
            rule.tighten(Boxes(*(bounds.repeat(count, axis=0) for bounds in rule.root())))
    assert polls.count(500) > polls.count(1) > 0


def test_only_a_formula_has_alternatives():
    proof = sx.prove(ABSOLUTE, sx.Lipschitz(2), **ALONE).proof()
    assert "only a formula" in with_records(proof, [{"alternatives": "."}]).check(1).text


@pytest.mark.parametrize("seed", range(12))
def test_the_verdict_is_that_of_the_alternatives_one_by_one(seed):
    random = np.random.default_rng(seed)
    network = random_network(seed) if seed % 3 else gaussian([2, 6, 6, 2], sx.Relu(), seed)
    domain = sx.Box([-1, -3], [1, 3], integer=[1] if seed % 4 == 1 else [])
    lows = np.round(random.uniform(-1.1, 1, (10, 2)), 2)
    highs, gaps = lows + np.round(random.uniform(-0.01, 0.4, (10, 2)), 2), random.uniform(0.3, 6, 10)
    centres = network.evaluate((lows + highs) / 2)[:, 0]

    def alternative(k, x, y):
        box = sx.all_of((x[i] >= lows[k, i]) & (x[i] < highs[k, i]) for i in range(2))
        above, below = 3 * y[0] > 3 * (centres[k] + gaps[k]), y[0] - x[0] / 8 <= centres[k] - gaps[k]
        return box & [above, below, above | below, (above & (x[0] >= x[1])) | (y[0] - y[0] > 0)][k % 4]

    def verdict(numbers):
        formula = sx.Never(lambda x, y: (x[0] <= 0.9) & sx.any_of(alternative(k, x, y) for k in numbers))
        return sx.prove(network, formula, domain, **ALONE)

    together = verdict(range(10))
    assert bool(together) == all(verdict([k]) for k in range(10))
    assert together.proof().check(1) and together.proof().check(1, floats=False)
    assert not together or levels(together)
