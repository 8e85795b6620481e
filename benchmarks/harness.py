"""What every benchmark shares: fresh networks, timing, peak memory and the table of results."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import sdn_exact as sx
from sdn_exact.model.activations import Activation
from sdn_exact.model.network import Network

# A child forked from this large process would inherit its peak memory, so a small launcher starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:])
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

    def case(self, name: str) -> Path | None:
        """Return a file of the `--cases` folder, or None, with a note, if it is absent."""
        if self.cases and (self.cases / name).exists():
            return self.cases / name
        print(f"  skipped: no {name} under --cases")
        return None

    def network(self, widths: Sequence[int], activation: Activation) -> Network:
        """Return a random network on [-1, 1]^d, from this run's seed."""
        random = np.random.default_rng([self.seed, *widths])
        weights = [random.normal(0, (2 / a) ** 0.5, (b, a)).astype(np.float32) for a, b in pairwise(widths)]
        biases = [random.normal(0, 0.2, width).astype(np.float32) for width in widths[1:]]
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

    def command(self, *words: object, repeat: int = 1) -> Timing:
        """Time a whole `sdn-exact ... --json` command; the result is its JSON."""
        return min((self._launch(words) for _ in range(repeat)), key=lambda timing: timing.wall)

    def _launch(self, words: Sequence[object]) -> Timing:
        with tempfile.NamedTemporaryFile("r", dir=self.scratch) as usage:
            command = [sys.executable, "-m", "sdn_exact", *map(str, words), "--json"]
            done = subprocess.run(
                [sys.executable, "-c", _LAUNCHER, usage.name, *command], capture_output=True, text=True
            )
            if done.returncode not in (0, 3):
                raise RuntimeError(f"{' '.join(command)} failed: {done.stderr[-2000:]}")
            wall, cpu, peak = map(float, usage.read().split())
        return Timing(wall, cpu, json.loads(done.stdout), peak / (2**20 if os.uname().sysname == "Darwin" else 2**10))

    def report(self, title: str, timing: Timing, note: str = "") -> None:
        memory = "" if timing.peak_mb is None else f"{timing.peak_mb:.0f} MB"
        print(f"  {title:<66} {timing.wall:9.3f} s {timing.cpu:9.3f} CPU s {memory:>8}  {note}", flush=True)
