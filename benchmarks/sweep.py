"""Every command, public function and costly method, on door and ReLU networks, small and ten times larger.

`python -m benchmarks.sweep [--profile] [--seed N] TEXT` runs only the jobs whose size or text holds TEXT.
"""

from __future__ import annotations

import argparse
import contextlib
import cProfile
import gc
import inspect
import math
import os
import pickle
import pstats
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import sdn_exact as sx
from benchmarks.harness import Bench
from benchmarks.sweep_inputs import ALONE, Inputs, Size
from benchmarks.sweep_jobs import AFTERWARDS, JOBS
from sdn_exact.cli.main import COMMANDS

Times = dict[str, float]
"""CPU seconds of a job, under "", and of each method of its result. They are infinite where the cap stopped it."""

_FAMILIES = (sx.Door(2), sx.Relu())
_CAP, _LARGE_CAP, _MOST_WORKERS = 4, 60, 4
_SHOWN = 0.05  # A method that never takes this many seconds gets no line.
_NOTICED, _MOST_GROWTH, _MOST_OF_JOB = 0.5, 30, 5
_DRAWINGS = ("plot", "_repr_mimebundle_")  # At each size, only the first job to give a type of result draws it.
_PROGRAMS = {"sdn-exact": "sdn_exact.cli.main", "sdn-exact-vnnlib": "sdn_exact.cli.vnnlib_solver"}


class _Capped(BaseException):
    """No handler in the product may take it for an error of its own."""


def run(bench: Bench, chosen: str = "", profiles: bool = False) -> None:
    _require_everything()
    if not chosen:  # No job should be charged for compiling.
        bench.process([sys.executable, "-m", "sdn_exact", "warm"])
    print(f"  {'CPU seconds; ! marks what is out of proportion':<62}{'door':>7}{'larger':>8}{'×':>6}", end="")
    print(f"{'ReLU':>10}{'larger':>8}{'×':>6}", flush=True)
    seen, failed = set[type](), []
    with ProcessPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS)) as pool:
        for sweep in pool.map(partial(_swept, bench, chosen, profiles), JOBS):
            print(*sweep.lines, sep="", end="", flush=True)
            seen, failed = seen | sweep.seen, failed + sweep.failed
    if failed:
        raise SystemExit(f"These jobs failed: {'; '.join(failed)}")
    if not chosen and (missed := _with_costly_methods() - seen):
        raise SystemExit(f"No job of the sweep gave a {', '.join(sorted(one.__name__ for one in missed))}.")


def _swept(bench: Bench, chosen: str, profiles: bool, group: tuple[str, Size, Size]) -> _Sweep:
    (title, *sizes), sweep = group, _Sweep(bench, profiles)
    jobs = [job for job in JOBS[group] if re.search(chosen, f"{title}: {job}")]
    if jobs:
        sweep.lines.append(f"  ten times the {title}\n")
    for job in jobs:
        try:
            sweep.lines += _lines(job, sweep.columns(job, sizes))
        except Exception:  # The other jobs' times are still wanted.
            sweep.lines.append(f"    {job} FAILED\n{traceback.format_exc(-3)}")
            sweep.failed.append(job)
    return sweep


def _public() -> dict[str, Any]:
    return {name: getattr(sx, name) for name in [*sx.__all__, "from_torch", "to_torch"]}


def _require_everything() -> None:
    text = "\n".join(job for jobs in JOBS.values() for job in jobs)
    wanted = [f"{name}(" for name, value in _public().items() if inspect.isfunction(value)]
    wanted += [f"sdn-exact {name}" for name in COMMANDS]
    if missing := [name for name in wanted if not re.search(rf"(?<![\w.]){re.escape(name)}", text)]:
        raise SystemExit(f"The sweep has no job for {', '.join(missing)}. Add one to benchmarks/sweep_jobs.py.")


def _with_costly_methods() -> set[type]:
    """No job is meant to end undecided."""
    classes = {value for value in _public().values() if inspect.isclass(value)} - {sx.Undecided}
    return {one for one in classes if any(hasattr(one, name) for name in ("proof", "plot", "to_dataframe", "check"))}


class _Sweep:
    def __init__(self, bench: Bench, profiles: bool) -> None:
        self.bench, self.profiles, self.seen = bench, profiles, set[type]()
        self.drawn: dict[tuple[type, Size], str] = {}
        self.cap = _LARGE_CAP if bench.large else _CAP
        self.lines, self.failed = list[str](), list[str]()

    def columns(self, job: str, sizes: list[Size]) -> list[Times]:
        if not any(hasattr(Inputs, word) for word in re.findall(r"\w+", job)):  # It takes no network.
            return [self.times(job, sizes[0], _FAMILIES[0]), {}, {}, {}]
        return [self.times(job, size, family) for family in _FAMILIES for size in sizes]

    def times(self, job: str, size: Size, family: sx.Activation) -> Times:
        """Each job gets inputs of its own, so that none gains by what another has cached."""
        modules = len(sys.modules)
        with tempfile.TemporaryDirectory(dir=self.bench.scratch) as folder:
            inputs = Inputs(size, family, self.bench.seed, Path(folder))
            if job.split()[0] in _PROGRAMS:
                return {"": self._command(job, inputs)}
            times = dict(self._call(job, inputs))
        gc.unfreeze()
        has_imported = len(sys.modules) > modules and math.inf not in times.values()
        return self.times(job, size, family) if has_imported else times

    def _command(self, job: str, inputs: Inputs) -> float:
        program, *words = (re.sub(r"{(\w+)}", lambda name: str(getattr(inputs, name[1])), word) for word in job.split())
        code = f"import sys; from {_PROGRAMS[program]} import main; sys.exit(main())"
        limit = partial(resource.setrlimit, resource.RLIMIT_CPU, (2 * self.cap, 2 * self.cap))
        before = sum(os.times()[2:4])
        done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, preexec_fn=limit)
        if done.returncode in (-signal.SIGKILL, -signal.SIGXCPU):
            return math.inf
        if done.returncode not in (0, 1, 3) or "Traceback" in done.stderr:
            raise RuntimeError(f"{job} failed: {done.stderr[-2000:]}")
        return sum(os.times()[2:4]) - before

    def _call(self, job: str, inputs: Inputs) -> Iterator[tuple[str, float]]:
        named = {word: getattr(inputs, word) for word in re.findall(r"\w+", job) if hasattr(Inputs, word)}
        public = {name: _on_one_core(value) for name, value in _public().items()}
        scope = public | vars(inputs) | named | {"out": inputs.out, "job": job, "pickle": pickle}
        seconds, result = self._timed(job, scope)
        yield "", seconds
        yield from self._afterwards(result, scope, "")

    def _afterwards(self, result: Any, scope: dict[str, Any], prefix: str) -> Iterator[tuple[str, float]]:
        if not type(result).__module__.startswith("sdn_exact"):
            return
        self.seen.add(type(result))
        is_drawn = self.drawn.setdefault((type(result), scope["size"]), scope["job"]) == scope["job"]
        for name, call in AFTERWARDS.items():
            has_it = name in ("repr", "pickle") or callable(getattr(result, name, None))
            if has_it and (is_drawn or name not in _DRAWINGS):
                with contextlib.suppress(sx.InputError, sx.Stopped):  # as for a plot of six inputs
                    seconds, made = self._timed(call, scope | {"it": result})
                    yield prefix + name, seconds
                    if name == "proof":
                        yield from self._afterwards(made, scope, "proof.")

    def _timed(self, code: str, scope: dict[str, Any]) -> tuple[float, Any]:
        gc.freeze()  # Or a collection among all the modules would fall to some quick call.
        profile, start = cProfile.Profile(), time.process_time()
        # A timer of CPU time would make the CPU clock coarse.
        signal.signal(signal.SIGALRM, partial(_stop_after, start + self.cap))
        signal.setitimer(signal.ITIMER_REAL, self.cap, 0.5)
        try:
            with profile if self.profiles else contextlib.nullcontext():
                result = eval(code, scope)
            seconds = time.process_time() - start
        except _Capped:
            seconds, result = math.inf, None
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if self.profiles and seconds > _NOTICED:
            print(f"{code}: {seconds:.2f} s at {scope['size']}, {scope['activation']}")
            pstats.Stats(profile).strip_dirs().sort_stats("cumulative").print_stats(30)
        return seconds, result


def _stop_after(deadline: float, *_: Any) -> None:
    if time.process_time() > deadline:
        raise _Capped


def _on_one_core(value: Callable[..., Any]) -> Callable[..., Any]:
    if not inspect.isfunction(value):
        return value
    taken = inspect.signature(value).parameters
    return partial(value, **{name: setting for name, setting in ALONE.items() if name in taken or "running" in taken})


def _lines(job: str, columns: list[Times]) -> Iterator[str]:
    for name in dict.fromkeys(name for times in columns for name in times):
        if name and all(times.get(name, 0) < _SHOWN for times in columns):
            continue
        title = f"  .{name}" if name else re.sub("[{}]", "", job)
        yield f"    {title:<60.60}{_pair(name, *columns[:2])}  {_pair(name, *columns[2:])}\n"


def _pair(name: str, small: Times, large: Times) -> str:
    first, second = small.get(name, math.nan), large.get(name, math.nan)
    growth = second / max(first, 1e-4)
    outlasts_job = second > _MOST_OF_JOB * large.get("", math.inf) and name not in _DRAWINGS
    is_odd = second > _NOTICED and (math.isinf(second) or growth > _MOST_GROWTH or outlasts_job)
    text = f"{first:7.3f}{second:8.3f}{growth:6.1f}".replace("nan", "  -").replace("inf", "cap")
    return text + ("!" if is_odd else " ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("text", metavar="TEXT", help="a regular expression")
    parser.add_argument("--profile", action="store_true", help="print the profile of each slow call")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run(Bench(None, args.seed, False, Path(scratch)), args.text, args.profile)
