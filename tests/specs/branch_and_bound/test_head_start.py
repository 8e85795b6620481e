"""While the search compiles, halving may decide a claim."""

from itertools import count

import pytest

import sdn_exact as sx
from sdn_exact.specs.branch_and_bound import head_start, tasks
from small_networks import QUIET, gaussian

NETWORK = gaussian([3, 20, 20, 1], sx.Relu())


@pytest.fixture(scope="module")
def top():
    return float(sx.bounds(NETWORK, workers=1, **QUIET)[0].upper)


def below(bound):
    return sx.prove(NETWORK, sx.Always(lambda _, y: y[0] <= bound), workers=1, **QUIET)


def compile_for(rounds, monkeypatch):
    turns = count()
    monkeypatch.setattr(head_start, "is_search_loaded", lambda: False)
    monkeypatch.setattr(head_start, "while_search_compiles", lambda _: lambda: next(turns) < rounds)


def test_a_claim_is_proved_without_the_compiled_search(top, monkeypatch):
    compile_for(10**6, monkeypatch)
    monkeypatch.setattr(tasks, "_compiled", None)
    verdict = below(top + 0.01)
    assert verdict and verdict.proof().check(workers=1)


def test_the_compiled_search_takes_over_when_it_is_ready(top, monkeypatch):
    compile_for(3, monkeypatch)
    verdict = below(top + 0.01)
    assert verdict and verdict.proof().check(workers=1) and not any("halves" in step for step in verdict.steps())


def test_a_counterexample_is_found_without_the_compiled_search(top, monkeypatch):
    compile_for(10**6, monkeypatch)
    monkeypatch.setattr(tasks, "best_sample", lambda *_: None)
    monkeypatch.setattr(tasks, "_compiled", None)
    verdict = below(top - 0.01)
    assert verdict.verdict == "violated" and verdict.proof().check(workers=1)
