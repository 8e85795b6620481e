"""The first run with an empty kernel cache, beside a later run and the plain method of `--solver highs`."""

from __future__ import annotations

import fcntl
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import sdn_exact as sx
from benchmarks.harness import Bench, Timing
from sdn_solvers.first_calls import WAIT

ACAS_XU = (("1_1", 1), ("1_1", 3), ("2_1", 2), ("1_5", 2), ("3_3", 2))  # The last two are the hardest to start.
_PLAIN_SECONDS, _LARGE_PLAIN_SECONDS = 5, 1200


def run(bench: Bench) -> None:
    for number, (title, words) in enumerate(_jobs(bench)):
        cache = bench.scratch / f"cache-{number}"
        with patch.dict(os.environ, {"NUMBA_CACHE_DIR": str(cache), WAIT: "0"}):
            first = bench.command(*words)
            _await_the_compiler(cache)
            bench.report(f"{title}: first run", first, _answer(first))
            later = bench.command(*words, repeat=3)
            bench.report(f"{title}: later runs", later, _answer(later))
        limit = _LARGE_PLAIN_SECONDS if bench.large else _PLAIN_SECONDS
        plain = bench.command(*words, "--solver", "highs", "--timeout", limit)
        bench.report(f"{title}: --solver highs", plain, _answer(plain))
    if bench.large:
        with patch.dict(os.environ, {"NUMBA_CACHE_DIR": str(bench.scratch / "cache")}):
            timing = bench.process([sys.executable, "-m", "sdn_exact", "warm"])
        bench.report("warm", timing, timing.result.strip())


def _jobs(bench: Bench) -> Iterator[tuple[str, list[object]]]:
    yield "regions and edges, 12-6-3", ["regions", bench.saved(bench.network([12, 6, 3], sx.Relu())), "--edges"]
    if file := bench.case("trained/mnist4x4_8_8.safetensors"):
        yield "regions, (8, 8)", ["regions", file]
    for name, number in ACAS_XU:
        if file := bench.case(f"public/acasxu/ACASXU_run2a_{name}_batch_2000.onnx"):
            query = file.with_name(f"prop_{number}.vnnlib")
            yield f"ACAS Xu {name}, property {number}", ["prove", "vnnlib", file, query]


def _await_the_compiler(cache: Path) -> None:
    """A first run's second process may outlast it, and would slow the next timing. It locks a file for each kernel."""
    finished = None
    while finished != (locks := sorted(cache.rglob("*.lock"))):
        for path in locks:
            with path.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH)
        finished = locks
        time.sleep(1)


def _answer(timing: Timing) -> str:
    result = timing.result
    return result.get("verdict") or f"{'' if result['complete'] else 'stopped at '}{result['regions_found']:,} regions"
