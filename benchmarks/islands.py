"""Verdicts about islands where regions cannot be listed: whole commands with `--ratio 0`, and their proofs."""

from __future__ import annotations

import importlib.util
import re
import sys
from pathlib import Path

import sdn_exact as sx
from benchmarks import planting
from benchmarks.harness import Bench, Timing

RADIUS = ("--radius", "0.04")
ACAS_XU = ("--argmin", "--lower", "-0.328422877,-0.5,-0.5,-0.5,-0.5", "--upper", "0.679857769,0.5,0.5,0.5,0.5")

# A file under --cases, its options, and the float baseline to compare with.
COMPLETE = (
    ("ordinary/iris_4-100-3.safetensors", (), "rising_boxes.py"),
    ("ordinary/wine_6-100-3.safetensors", (), "rising_boxes.py"),
    ("ordinary/wine_5-64-64-3.safetensors", (), "rising_boxes.py"),
    ("ordinary/cancer_30-100-1.safetensors", (), "low_peaks.py"),
    ("ordinary/wine_sdn_13-12-12-3.safetensors", (), None),
    ("trained/mnist4x4_4_4.safetensors", RADIUS, None),
)
LARGE = (
    ("ordinary/wine_6-64-64-3.safetensors", (), None),
    ("ordinary/wine_13-100-3.safetensors", (), None),
    ("ordinary/wine_13-32-16-3.safetensors", (), None),
    ("ordinary/cancer_30-32-16-1.safetensors", (), None),
    ("ordinary/diabetes_10-32-16-1.safetensors", (), None),
    ("trained/mnist4x4_8_8.safetensors", RADIUS, None),
)
FIRST_ISLAND = (
    ("ordinary/diabetes_10-32-16-1_island.safetensors", ()),
    ("ordinary/diabetes_10-100-1_island.safetensors", ()),
    ("ordinary/wine_13-32-16-3_island.safetensors", ()),
    *((f"public/acasxu/ACASXU_run2a_{name}_batch_2000.onnx", ACAS_XU) for name in ("1_1", "2_7", "3_3")),
)
# A table, how many of its columns, the hidden widths, and whether all its islands are within reach.
FRESH = (
    ("iris", None, (100,), True),
    ("wine", 6, (100,), True),
    ("breast_cancer", None, (100,), True),
    ("wine", None, (32, 16), False),
    ("breast_cancer", 10, (32, 16), False),
)
_SECONDS, _LARGE_SECONDS = 60, 300
_BASELINE_WORDS = {"rising_boxes.py": (_LARGE_SECONDS,), "low_peaks.py": (0.04, _LARGE_SECONDS)}


def run(bench: Bench) -> None:
    _load_kernels(bench)
    for name, options, baseline in COMPLETE + (LARGE if bench.large else ()):
        if file := bench.case(name):
            timing = complete(bench, file, *options)
            if baseline:
                compare(bench, baseline, file, timing)
    if bench.large and (file := bench.case("public/fairify/GC-1.onnx")):
        complete(bench, file, "--domain", file.with_name("GC_domain.json"))
    for name, options in FIRST_ISLAND:
        if file := bench.case(name):
            first_island(bench, file, *options)
    if importlib.util.find_spec("sklearn"):
        fresh_networks(bench)
    else:
        print("  skipped: fresh networks need scikit-learn")


def fresh_networks(bench: Bench) -> None:
    for name, columns, hidden, is_within_reach in FRESH:
        network = planting.perceptron(name, columns, hidden, bench.seed)
        if is_within_reach or bench.large:
            complete(bench, bench.saved(network))
        if with_island := planting.planted(network, bench.seed):
            first_island(bench, bench.saved(with_island))
        else:
            print(f"  skipped: no peak of {network.name} makes an island")
    if not importlib.util.find_spec("torch"):
        print("  skipped: `train` needs torch")
        return
    for name in ("iris", "wine", "breast_cancer"):
        for activations in (None, "relu"):
            complete(bench, bench.saved(planting.trained(name, activations, bench.seed)))


def complete(bench: Bench, file: Path, *options: object) -> Timing:
    """Time the search for all the islands, and the check of its proof."""
    seconds, proof = _LARGE_SECONDS if bench.large else _SECONDS, _new_proof(bench)
    timing = bench.command("verify", file, "--ratio", 0, *options, "--timeout", seconds, "--proof", proof)
    outcome = "complete" if timing.result["complete"] else "NOT complete"
    bench.report(f"verify {file.stem}", timing, f"{timing.result['verdict']}, {outcome}, {_islands(timing)} islands")
    _check(bench, file, proof, timing, options)
    return timing


def first_island(bench: Bench, file: Path, *options: object) -> None:
    """Time a command that is interrupted as soon as it announces an island, until it has written the proof.

    No island is announced in a run's first second, so one that is found then is timed by a run with that timeout.
    """
    proof = _new_proof(bench)
    words = ("verify", file, "--ratio", 0, *options, "--proof", proof)
    timing = bench.command(*words, "--timeout", 1)
    if not _islands(timing):
        timing = bench.command(*words, "--timeout", _SECONDS, interrupt_at="Proved after")
    bench.report(f"first island of {file.stem}", timing, "proved" if _islands(timing) else "NONE")
    if _islands(timing):
        _check(bench, file, proof, timing, options)


def compare(bench: Bench, baseline: str, file: Path, ours: Timing) -> None:
    """Time a float script of the `--baselines` folder, which takes its settings and then the network's file."""
    if script := bench.baseline(baseline):
        timing = bench.process([sys.executable, script, *_BASELINE_WORDS[baseline], file])
        note = f"verify takes {ours.wall / timing.wall:.2f} of its time"
        if re.search("unfinished|undecided", timing.result):
            note += ", and it did not finish"
        bench.report(f"  {baseline}, in floats", timing, note)


def _check(bench: Bench, file: Path, proof: Path, search: Timing, options: tuple[object, ...]) -> None:
    if proof.exists():
        timing = bench.command("check", file, proof, *(["--argmin"] if "--argmin" in options else []))
        note = f"{timing.wall / search.wall:.2f} of the search's time; {proof.stat().st_size / 2**20:.2f} MB"
        bench.report("  check", timing, note)


def _new_proof(bench: Bench) -> Path:
    path = bench.scratch / "islands.proof"
    path.unlink(missing_ok=True)
    return path


def _islands(timing: Timing) -> int:
    return timing.result["counts"]["islands"] or 0


def _load_kernels(bench: Bench) -> None:
    """Compile whatever is not cached yet, so that no timing includes it."""
    for activation in (sx.Relu(), sx.Door(2)):
        for inputs in (3, 8):
            network = bench.network([inputs, 8, 8, 3], activation)
            sx.verify(network, radius="20%", ratio=0, method="islands", progress=False)
            sx.verify(network, ratio=0, method="lp", progress=False)
