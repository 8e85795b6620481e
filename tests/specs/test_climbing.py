"""Counterexamples among valid records, and what an undecided verdict says."""

import time
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.specs import deciding
from sdn_exact.specs.branch_and_bound.progress import closed_shares
from sdn_exact.specs.climbing import Climb
from sdn_exact.specs.record_search import RecordSearch, Refuted
from sdn_solvers.stopping import poll
from specs.brute_force import decided, expected, random_network, records

GROUPS = [f"g{group}" for group in range(8)]
NAMES = ["age", "pay", *(f"{group}={category}" for group in GROUPS for category in "abcde")]
PEOPLE = sx.Box(0, [90, 1000, *[1] * 40], NAMES, ["age"], GROUPS).subject_to({"age": 10, "pay": 1}, at_most=1500)


def needle(activation):
    """The output is pay / 100, less twice that where all eight groups are at `c`: one choice in 390,625."""
    count = [1 if name.endswith("=c") else 0 for name in NAMES[2:]]
    weights = [[[0, 0.02, *np.multiply(count, 40)], [0, 0.01, *count]], [[-1, 1]]]
    return sx.Network.chain(weights, [[-320, 0], [-5]], [activation], domain=PEOPLE)


def climbed(claim):
    search = RecordSearch(claim)
    with pytest.raises(Refuted) as found:
        for _ in range(300):
            search._step()
    return found.value.verdict


@pytest.mark.parametrize(
    "specification",
    [
        sx.Never(lambda x, y: sx.all_of(x[i] == 1 for i in range(4, 42, 5)) & (x[1] > 990)),
        sx.Robust("2%", "0.09"),
        sx.RobustOrAbstain("0.1%"),
        sx.Fair("g3"),
        sx.Lipschitz(1),
    ],
)
@pytest.mark.parametrize("activation", [sx.Relu(), sx.Door(1, "0.5")])
def test_each_kind_of_claim_is_refuted_by_valid_records(specification, activation):
    verdict = climbed(specification.on(needle(activation), None))
    assert all(map(PEOPLE.admits, verdict.counterexample)) and verdict.proof().check()


def test_climbing_goes_on_in_the_pauses_of_another_search():
    deadline = time.monotonic() + 60
    with pytest.raises(Refuted), RecordSearch(sx.Lipschitz("0.01").on(sx.example(), None)).alongside():
        while time.monotonic() < deadline:
            poll()


def test_a_rare_violation_is_found_at_the_users_own_record():
    people = [{"age": age, "pay": 123.25} | dict.fromkeys(GROUPS, "abc"[age % 3]) for age in range(20, 23)]
    verdict = sx.prove(needle(sx.Relu()), sx.Monotone("pay"), data=people[::-1], workers=1)
    assert verdict.to_json()["record"] == {name: str(value) for name, value in people[0].items()}
    assert verdict.origin.endswith("row 2 of the data.") and verdict.origin in str(verdict)


@pytest.mark.parametrize("seed", range(5))
def test_no_claim_that_holds_gets_a_proposal(seed):
    box = sx.Box([-2, 0, 0, 0], [2, 1, 1, 1], integer=[0], one_hot=[[1, 2, 3]])
    network = random_network(seed, 4, outputs=1)
    values = {x: network.evaluate_exact(x) for x in records(box)}
    rises = all(values[(x[0] + 1, *x[1:])] >= values[x] for x in values if x[0] < 2)
    with np.errstate(all="ignore"):
        proposals = islice(Climb(sx.Monotone(0).on(network, box), box, None).steps(), 5)
        assert any(proposals) != rises
    assert decided(network, sx.Monotone(0), box) == expected(rises)


def test_slopes_are_taken_on_records_and_not_between_categories(monkeypatch):
    monkeypatch.setattr(RecordSearch, "_step", lambda _: None)
    box = sx.Box(0, [1, 1, 1], one_hot=[[1, 2]])
    for bias, verdict in ((-3, "holds"), (-2.5, "violated")):  # The falling neuron is on where x0 + 2 + bias > 0.
        network = sx.Network.chain([[[1, 2, 2], [1, 0, 0]], [[-2, 1]]], [[bias, 0], [0]], [sx.Relu()], domain=box)
        assert decided(network, sx.Monotone(0)) == verdict
        assert getattr(sx.prove(network, sx.Monotone(0)), "route", "jacobian-on-records") == "jacobian-on-records"


def test_the_closed_share_of_a_tree():
    def node(kinds, *children):
        return SimpleNamespace(steps=SimpleNamespace(records=lambda: [{kind: 0} for kind in kinds]), children=children)

    waiting = SimpleNamespace(steps=None, children=None)
    half_done = node(["cut", "conflict"], waiting)
    tree = node(["split", "split", "lower", "split", "refute"], waiting, node(["refute"]), half_done)
    assert closed_shares([tree, waiting, node(["refute"])]) == [1 / 8 + 1 / 4 + 1 / 4, 0, 1]


def test_an_undecided_verdict_says_how_much_is_closed(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(deciding.StagedSearch, "first_point", interrupt)
    monkeypatch.setattr(deciding.StagedSearch, "closed_share", lambda _: 0.99999)
    verdict = sx.prove(needle(sx.Relu()), sx.Lipschitz(1000))
    assert "at least 99.9% of the search tree" in str(verdict)
    assert verdict.to_json()["closed_share_of_search"] == 0.99999
