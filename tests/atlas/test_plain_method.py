"""The compiled searches against the plain method, in which HiGHS proposes and rationals check."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import sdn_exact as sx
from small_networks import QUIET, diamond, gaussian, lifted, random_network

ALONE = {"workers": 1, **QUIET}
WITHOUT_NUMBA = """
import sys
sys.modules["numba"] = None
import sdn_exact as sx
from sdn_exact.cli.main import main

network = sx.load("net.safetensors")
atlas = sx.regions(network, solver="highs")
assert atlas[0].neighbours() and atlas[0].region_component() and atlas[0].chebyshev_ball().radius > 0
assert atlas.proof("edges").check(workers=1)
report = sx.verify(network, radius="0.3", solver="highs", workers=1)
assert report.complete and report.proof().check() and str(report)
assert sx.prove(sx.load("wide.safetensors"), sx.Lipschitz(1000), solver="highs").proof().check()
for words in ("regions net.safetensors --proof p", "verify net.safetensors --proof q"):
    assert main([*words.split(), "--solver", "highs"]) == 0
"""


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 6])
def test_regions_edges_and_components_are_the_same(seed):
    network = random_network(seed, inputs=2 + seed % 3)
    compiled = sx.regions(network, method="lp", **ALONE)
    plain = sx.regions(network, solver="highs", proof=True, **ALONE)
    assert plain.method == "lp" and np.array_equal(plain.keys, compiled.keys)
    assert [*map(list, plain.region_components(**ALONE))] == [*map(list, compiled.region_components(**ALONE))]
    assert plain.proof("region_components", **ALONE).check(workers=1)
    assert [one.key for one in plain[0].neighbours()] == [one.key for one in compiled[0].neighbours()]
    assert np.array_equal(plain.edges(**ALONE), compiled.edges(**ALONE)) and plain.proof("edges").check(workers=1)


def test_the_islands_and_their_balls_are_the_same():
    network = lifted(diamond(), 3)
    compiled, plain = (sx.verify(network, None, "2.5", 0, method="lp", solver=s, **ALONE) for s in ("auto", "highs"))
    assert plain.counts == compiled.counts and plain.proof().check(workers=1)
    assert [one.ball.radius for one in plain.islands] == [one.ball.radius for one in compiled.islands] != []


@pytest.mark.parametrize("activation", [sx.Relu(), sx.Door(2)])
@pytest.mark.parametrize("seed", range(2))
def test_verdicts_are_the_same_just_above_and_below_the_maximum(seed, activation, monkeypatch):
    monkeypatch.setattr("sdn_exact.specs.branch_and_bound.search._EXACT_FIRST", 0)
    monkeypatch.setattr("sdn_exact.specs.branch_and_bound.tasks.best_sample", lambda *_: None)
    network = gaussian([3, 4, 4, 1], activation, seed)
    top = float(sx.bounds(network, **ALONE)[0].upper)
    for bound, expected in ((top + 1e-3, "holds"), (top - 1e-3, "violated")):
        claim = sx.Always(lambda _, y, bound=bound: y[0] <= bound)
        compiled, plain = (sx.prove(network, claim, solver=solver, **ALONE) for solver in ("auto", "highs"))
        assert compiled.verdict == plain.verdict == expected and plain.proof().check(workers=1)
    compiled, plain = (sx.prove(network, sx.Monotone(0), solver=solver, **ALONE) for solver in ("auto", "highs"))
    assert compiled.verdict == plain.verdict and plain.proof().check(workers=1)


def test_it_needs_no_numba(tmp_path):
    sx.save(gaussian([2, 4, 2], sx.Door(2), seed=1), tmp_path / "net.safetensors")
    sx.save(gaussian([1, 36, 1], sx.Relu()), tmp_path / "wide.safetensors")
    done = subprocess.run([sys.executable, "-c", WITHOUT_NUMBA], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_atlas_keeps_its_solver():
    atlas = pickle.loads(pickle.dumps(sx.regions(diamond(), solver="highs", **ALONE)))
    assert atlas.region_complex.solver == "highs"


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(sx.OptionError, match="Choose from auto, highs"):
        sx.regions(diamond(), solver="gurobi")
    with pytest.raises(sx.OptionError, match="no plain form"):
        sx.verify(diamond(), method="islands", solver="highs")
