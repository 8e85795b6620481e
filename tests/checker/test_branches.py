"""The checker rejects every kind of damage that leaves a claim false or unsupported."""

import copy
import random
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker import branches, inferences
from sdn_exact.specs.branch_and_bound import search

BOX = sx.Box(-1, 1)


def network_of(widths, activation, seed=0):
    generator = np.random.default_rng(seed)
    weights = [generator.normal(size=(rows, columns)) for columns, rows in pairwise(widths)]
    return sx.Network.chain(weights, [generator.normal(size=len(w)) for w in weights], [activation] * (len(widths) - 2))


@pytest.fixture(scope="module", params=["cuts", "splits", "doors"])
def tight(request):
    """A proof of robustness at the smallest epsilon, so that nothing in it is to spare."""
    shapes = {
        "cuts": ([1, 14, 10, 1], sx.Relu()),
        "splits": ([4, 4, 3, 1], sx.Relu()),
        "doors": ([2, 4, 1], sx.Door(2, 2)),
    }
    proof = sx.smallest_epsilon(network_of(*shapes[request.param]), "0.5", BOX, workers=1).proof()
    return with_records(proof, list(proof.records()))


def with_records(proof, records):
    return replace(proof, records=lambda: records)


def with_claim(proof, **changes):
    return replace(proof, claim=proof.claim | {"specification": proof.claim["specification"] | changes})


def damaged(proof, key, change, most=6):
    """Yield the proof with each of the first records that have `key` replaced by the list `change(record)`."""
    records = list(proof.records())
    for position in [n for n, record in enumerate(records) if record.get(key) not in (None, [])][:most]:
        yield with_records(
            proof, [*records[:position], *change(copy.deepcopy(records[position])), *records[position + 1 :]]
        )


def test_the_proof_is_accepted_from_a_file(tight, tmp_path):
    tight.save(tmp_path / "proof")
    assert "it is true that changing each input by at most 0.5" in sx.check(tight.network, tmp_path / "proof").text


def test_the_exact_rules_alone_decide_as_floats_do(tight, monkeypatch):
    monkeypatch.delattr(inferences, "FloatCircuit")
    assert tight.check(floats=False)
    assert not with_claim(tight, delta="0.51").check(floats=False)


def test_branches_that_are_kept_as_differences_come_back_whole(tight, monkeypatch):
    monkeypatch.setattr(branches, "_MOST_WHOLE", 1)
    assert tight.check()


def test_a_smaller_epsilon_or_larger_delta_is_rejected(tight):
    epsilon = Fraction(tight.claim["specification"]["epsilon"])
    assert not with_claim(tight, epsilon=str(epsilon - Fraction(1, 2**60))).check()
    assert not with_claim(tight, delta="0.50000000000000000001").check()
    assert not replace(tight, box=sx.Box(-2, 2).fitted(tight.network.inputs)).check()
    assert not replace(tight, claim=tight.claim | {"verdict": "violated"}).check()


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("refute", lambda record: []),
        ("refute", lambda record: [record, record]),
        ("refute", lambda record: [{"refute": []}]),
        ("refute", lambda record: [{"conflict": True}]),
        ("refute", lambda record: [{"refute": [[node, float("nan")] for node, _ in record["refute"]]}]),
        ("refute", lambda record: [{"refute": [[0, 1.0], *record["refute"]]}]),
        ("split", lambda record: []),
        ("split", lambda record: [{"split": -1}]),
        ("cut", lambda record: []),
        ("cut", lambda record: [record | {"cut": 50}]),
        ("upper", lambda record: [record | {"upper": [[node, -1.0] for node, _ in record["upper"]]}]),
        ("lower", lambda record: [record | {"lower": [[node, float("nan")] for node, _ in record["lower"]]}]),
        ("upper", lambda record: [record | {"upper": [*record["upper"], [-1, 1.0]]}]),
        ("upper", lambda record: [record | {"upper": [*record["upper"], [0, 1.0]]}]),
        ("upper", lambda record: [record | {"upper": [*record["upper"], [record["upper"][0][0], 1.0, 1.0]]}]),
        ("lower", lambda record: [record | {"lower": [[node, "-1"] for node, _ in record["lower"]]}]),
        ("case", lambda record: []),
        ("route", lambda record: [{"route": "jacobian"}]),
    ],
)
def test_damage_is_rejected(tight, key, change):
    assert not any(proof.check() for proof in damaged(tight, key, change, most=2))


def test_a_bound_moved_past_the_truth_is_rejected():
    proof = sx.prove(network_of([2, 40, 1], sx.Relu()), sx.Always(lambda x, y: y[0] < 1000), BOX).proof()

    def moved(record):
        record["upper"][0][1] -= 2.0**-30
        return [record]

    assert proof.check()
    assert "the upper bound" in next(damaged(proof, "upper", moved)).check().text


def test_a_proof_cut_short_is_rejected(tight):
    assert "still open" in with_records(tight, list(tight.records())[:-1]).check().text


def test_no_random_change_proves_a_false_claim(tight):
    false = with_claim(tight, epsilon=str(Fraction(tight.claim["specification"]["epsilon"]) * Fraction(99, 100)))
    generator, junk = random.Random(0), [None, "x", -1, 1e300, [], {}, [[]], True, 0.5, [[1, 2, 3]], "0x5"]
    for _ in range(12):
        records = copy.deepcopy(list(false.records()))
        record = generator.choice(records[:30])
        record[generator.choice(list(record))] = generator.choice(junk)
        assert not with_records(false, records).check()


def test_a_closed_row_is_not_refuted_by_a_zero_maximum():
    network = sx.Network.chain([[[1.0]], [[1.0]]], [[0.5], [0.0]], [sx.Relu()])
    proof = sx.prove(network, sx.Never(lambda x, y: y[0] > 1.5), BOX).proof()
    steps = copy.deepcopy(proof.claim["specification"]["steps"])
    steps[-1] = {">=": steps[-1][">"]}
    assert proof.check()
    assert not with_claim(proof, steps=steps).check()


def test_the_jacobian_proves_nothing_about_a_network_that_jumps():
    network = network_of([1, 2, 1], sx.Door(1, 2))
    proof = sx.prove(network, sx.Lipschitz(100), sx.Box(50, 51)).proof()
    assert "route" in next(damaged(proof, "route", lambda record: [{"route": "jacobian"}])).check().text


def test_a_witness_must_violate_the_claim_inside_the_domain():
    network = sx.Network.chain([[[1.0, 0.0]]], [[0.0]], [])
    proof = sx.prove(network, sx.Monotone(0, 0, False), sx.Box([0, 0], [3, 1], integer=[0])).proof()
    assert "it is false that raising x0 never raises output 0" in proof.check().text
    for witness in ("0 0,0 0", "0 0,4 0", "0 0,0.5 0", "0 0,1 1", "0 0", "0 0,1"):
        assert not with_records(proof, [{"witness": [point.split() for point in witness.split(",")]}]).check()


def test_steps_that_were_not_kept_are_done_again(tight, monkeypatch):
    monkeypatch.setattr(search, "_KEPT_TRACE_BYTES", 0)
    again = sx.smallest_epsilon(tight.network, "0.5", BOX, workers=1)
    assert list(again.proof().records()) == list(tight.records())
