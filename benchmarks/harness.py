"""What every benchmark shares: fresh networks, timing, peak memory and the table of results."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import sdn_exact as sx
from sdn_exact.model.activations import Activation
from sdn_exact.model.network import Network

# A child forked from this large process would inherit its peak memory, so a small launcher starts the command.
_LAUNCHER = """
import resource, signal, subprocess, sys, time
start = time.perf_counter()
cue, child = sys.argv[2], subprocess.Popen(sys.argv[3:], stderr=subprocess.PIPE, text=True)
for line in child.stderr:
    sys.stderr.write(line)
    if cue and cue in line:
        child.send_signal(signal.SIGINT)
        cue = ""
status = child.wait()
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=open(sys.argv[1], "w"))
sys.exit(status)
"""


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    result: Any
    peak_mb: float | None = None


@dataclass
class Bench:
    """`large` asks for the runs that take minutes; `scratch` is a folder that is removed afterwards."""

    cases: Path | None
    seed: int
    large: bool
    scratch: Path
    baselines: Path | None = None

    def case(self, name: str) -> Path | None:
        """Return a file of the `--cases` folder, or None, with a note, if it is absent."""
        return _file_under(self.cases, name, "--cases")

    def baseline(self, name: str) -> Path | None:
        """Likewise, for a script of the `--baselines` folder."""
        return _file_under(self.baselines, name, "--baselines")

    def network(self, widths: Sequence[int], activation: Activation) -> Network:
        """Return a random network on [-1, 1]^d, from this run's seed."""
        weights, biases = random_parameters(widths, self.seed)
        name = "-".join(map(str, [activation.kind, *widths]))
        return sx.Network.chain(weights, biases, [activation] * (len(widths) - 2), domain=sx.Box(-1, 1), name=name)

    def saved(self, network: Network) -> Path:
        path = self.scratch / f"{network.name}.safetensors"
        sx.save(network, path)
        return path

    def call(self, function: Callable[[], Any], repeat: int = 1) -> Timing:
        """Time a call in this process; the best of `repeat` leaves start-up out."""
        timings = []
        for _ in range(repeat):
            wall, cpu = time.perf_counter(), time.process_time()
            result = function()
            timings.append(Timing(time.perf_counter() - wall, time.process_time() - cpu, result))
        return min(timings, key=lambda timing: timing.wall)

    def command(self, *words: object, repeat: int = 1, interrupt_at: str = "") -> Timing:
        """Time a whole `sdn-exact ... --json` command; the result is its JSON."""
        command = [sys.executable, "-m", "sdn_exact", *words, "--json"]
        best = min((self.process(command, interrupt_at) for _ in range(repeat)), key=lambda timing: timing.wall)
        return replace(best, result=json.loads(best.result))

    def process(self, command: Sequence[object], interrupt_at: str = "") -> Timing:
        """Time a program; the result is its output. It gets Ctrl-C once a message holds the text `interrupt_at`."""
        words = [*map(str, command)]
        with tempfile.NamedTemporaryFile("r", dir=self.scratch) as usage:
            launcher = [sys.executable, "-c", _LAUNCHER, usage.name, interrupt_at, *words]
            done = subprocess.run(launcher, capture_output=True, text=True)
            if done.returncode not in (0, 3):
                raise RuntimeError(f"{' '.join(words)} failed: {done.stderr[-2000:]}")
            wall, cpu, peak = map(float, usage.read().split())
        return Timing(wall, cpu, done.stdout, peak / (2**20 if os.uname().sysname == "Darwin" else 2**10))

    def report(self, title: str, timing: Timing, note: str = "") -> None:
        memory = "" if timing.peak_mb is None else f"{timing.peak_mb:.0f} MB"
        print(f"  {title:<66} {timing.wall:9.3f} s {timing.cpu:9.3f} CPU s {memory:>8}  {note}", flush=True)


def random_parameters(widths: Sequence[int], seed: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    random = np.random.default_rng([seed, *widths])
    weights = [random.normal(0, (2 / a) ** 0.5, (b, a)).astype(np.float32) for a, b in pairwise(widths)]
    return weights, [random.normal(0, 0.2, width).astype(np.float32) for width in widths[1:]]


def _file_under(folder: Path | None, name: str, option: str) -> Path | None:
    if folder and (folder / name).exists():
        return folder / name
    print(f"  skipped: no {name} under {option}")
    return None
