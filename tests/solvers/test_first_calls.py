"""A kernel runs as Python until its machine code is there, and a second process makes that."""

import math
import os
import subprocess
import sys
import time

import pytest

import sdn_exact as sx
from sdn_solvers import compiled, first_calls
from small_networks import QUIET, diamond, gaussian, random_network

KERNELS = """
from typing import NamedTuple
import numpy as np
from sdn_solvers.compiled import kernel
from sdn_solvers.records import Record

class Count(Record):
    steps: int

class State(NamedTuple):
    totals: np.ndarray
    count: Count

@kernel
def add_up(state, rounds):
    for _ in range(rounds):
        for j in range(len(state.totals)):
            state.totals[j] += j
        state.count.steps += 1
    return state.count.steps
"""
JOB = """
import sys, numpy as np
from sdn_solvers import first_calls
from sdn_solvers.compiled import call
{setting}
from sdn_small import Count, State, add_up
state = State(np.ones(3), Count.new())
assert call(add_up, state, {rounds}) == {rounds} and state.totals.tolist() == [1, 1 + {rounds}, 1 + 2 * {rounds}]
print("loaded" if add_up.stats.cache_hits else "compiled" if add_up.signatures else "interpreted")
"""
LONG = 10**8
needs_two_cores = pytest.mark.skipif(
    not first_calls.has_second_process(), reason="On one core there is no second process."
)


@pytest.fixture
def job(tmp_path):
    (tmp_path / "sdn_small.py").write_text(KERNELS)
    settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), first_calls.WAIT: "0"}

    def run(rounds, setting=""):
        command = [sys.executable, "-c", JOB.format(rounds=rounds, setting=setting)]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@needs_two_cores
def test_a_long_call_starts_again_with_the_other_processs_machine_code(job):
    assert (job(10), job(LONG), job(10)) == ("interpreted", "loaded", "loaded")
    read_only = "import tempfile; tempfile.TemporaryFile = lambda **_: open('/no/such/folder/file')"
    assert job(10, f"{read_only}; import sdn_small; assert not sdn_small.add_up.stats.cache_path") == "loaded"


@needs_two_cores
def test_a_job_that_ends_first_still_warms_the_cache(job, tmp_path):
    asked = """
import atexit, threading
from sdn_solvers.compiler_process import CompilerProcess
first_calls._TRIVIAL_SECONDS, sent, send = -1, threading.Event(), CompilerProcess._send
def send_one(self, child):
    self._requests.put(None), send(self, child), sent.set()
CompilerProcess._send = send_one
atexit.register(sent.wait, 60)
"""
    assert job(10, asked) == "interpreted"
    deadline = time.monotonic() + 120
    while not any(tmp_path.glob("cache/*/*.nbc")) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert job(10) == "loaded"


@pytest.mark.parametrize("obstacle", ["first_calls.has_second_process = bool", "sys.executable = '/no/such/python'"])
def test_without_a_second_process_a_long_call_compiles_for_itself(job, obstacle):
    assert job(LONG, f"first_calls._PATIENCE_SECONDS = 0.1; {obstacle}") == "compiled"


def test_a_damaged_cache_is_written_again(job, tmp_path):
    waiting = "import os; os.environ[first_calls.WAIT] = '1'"
    assert job(10, waiting) == "compiled"
    for ending, length in (("nbc", 40), ("nbi", 0)):
        [path] = tmp_path.glob(f"cache/*/*.{ending}")
        os.truncate(path, length)
        assert job(10, waiting) == "compiled"
    assert job(10) == "loaded"


def _answers():
    atlas = sx.regions(random_network(2, inputs=3), method="lp", edges=True, proof=True, **QUIET)
    peaks = sx.verify(diamond(2.0**-6), ratio=0, method="islands", **QUIET)
    cells = sx.verify(gaussian([2, 4, 2], sx.Door(2)), ratio=0, method="islands", **QUIET)
    share = sx.share(gaussian([3, 6, 2], sx.Relu(), seed=1), 0, precision="0.1", **QUIET)
    verdict = sx.prove(gaussian([2, 12, 1], sx.Relu()), sx.Lipschitz(50), **QUIET)
    assert all(proof.check(workers=1) for proof in (atlas.proof("edges"), *(x.proof() for x in (peaks, cells, share))))
    bounds = [float(share.lower), float(share.upper)]
    return atlas.keys.tolist(), atlas.edges().tolist(), len(peaks.islands), len(cells.islands), verdict.verdict, bounds


def test_interpreted_kernels_give_the_same_answers(monkeypatch):
    *expected, bounds = _answers()
    monkeypatch.setattr(compiled, "_ready", set())
    monkeypatch.setattr(compiled, "with_machine_code", None)
    monkeypatch.setattr(first_calls, "_cold", first_calls._ColdKernel)
    monkeypatch.setattr(first_calls, "_TRIVIAL_SECONDS", math.inf)
    monkeypatch.setattr(first_calls, "_PATIENCE_SECONDS", math.inf)
    monkeypatch.setattr(first_calls._Queue, "start", lambda *_: False)
    *found, other_bounds = _answers()
    assert found == expected and other_bounds == pytest.approx(bounds, abs=0.01)
