"""Instances of VNN-COMP's benchmarks, as whole commands: `prove`, its `check`, and Marabou where it is installed."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import Bench

CAP, LARGE_CAP = 5, 300
"""Seconds for Marabou. `prove` always has the longer."""


def run(bench: Bench) -> None:
    suite = bench.case("competition.json")
    for case in json.loads(suite.read_text()) if suite else ():
        if suite and case["args"][:2] == ["prove", "vnnlib"]:
            _instance(bench, *(suite.parent / name for name in case["args"][2:4]))


def _instance(bench: Bench, network: Path, query: Path) -> None:
    proof, words = bench.scratch / "competition.proof", ("prove", "vnnlib", network, query, "--timeout", LARGE_CAP)
    verdict = bench.command(*words, "--proof", proof).result["verdict"]  # It also warms the caches.
    timing, notes = bench.command(*words), [verdict]
    if verdict != "undecided":
        checked = bench.command("check", network, proof)
        notes.append(f"check {checked.wall:.2f} s of {proof.stat().st_size / 1e6:.1f} MB")
    if answer := _marabou(bench, network, query, LARGE_CAP if bench.large else CAP):
        notes.append(f"Marabou {answer}")
    bench.report(f"{network.parent.name}: {query.stem}"[:66], timing, ", ".join(notes))


def _marabou(bench: Bench, network: Path, query: Path, cap: int) -> str | None:
    """Return its answer and its time, or None if it is not installed."""
    program = shutil.which("Marabou", path=Path(sys.executable).parent) or shutil.which("Marabou")
    if program is None:
        return None
    command, started = [program, network.resolve(), query.resolve(), "--verbosity", "0"], time.perf_counter()
    with subprocess.Popen(
        command, cwd=bench.scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as process:
        try:
            output, _ = process.communicate(timeout=cap)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # The program is a script, which starts the solver.
            return f"over {cap} s"
    said = re.search(r"^(unsat|sat)$", output, re.MULTILINE)
    verdict = {"unsat": "holds", "sat": "violated"}[said[1]] if said else "failed"
    return f"{verdict} {time.perf_counter() - started:.2f} s"
