"""Ranges against a MILP, shares against a float baseline, and both shares and comparisons against published figures."""

from __future__ import annotations

import re
import sys
from functools import partial
from pathlib import Path

import numpy as np

import sdn_exact as sx
from benchmarks.harness import Bench, Timing
from benchmarks.specification_peers import milp_range

RANGES = ("iris_4-32-16-3", "diabetes_10-32-16-1", "wine_13-100-3")
LARGE_RANGES = ("wine_6-64-64-3", "wine_13-32-16-3", "cancer_30-32-16-1", "cancer_30-100-1")
FRESH_RANGES = ([4, 24, 16, 1], [12, 40, 1])

# ACAS Xu's networks for property 2, and the gap that probspecs leaves on 4_3 after 10 CPU s.
PROPERTY_2, LARGE_PROPERTY_2, PROBSPECS = ("2_1",), ("3_5", "4_3"), 0.028
# Fairify's networks, with the share that FairQuant leaves undecided, and its CPU seconds.
FAIRQUANT = (("AC-1", 0.09, 2), ("AC-8", 0.33, 5), ("AC-12", 0.29, 0.6))
# ACAS Xu's networks against their float16 copies, with an epsilon, and NeuroDiff's seconds on 12 threads.
NEURODIFF = (("2_1", "0.01", 4.2), ("3_3", "0.05", 1.7), ("2_7", "0.05", 11))
LARGE_NEURODIFF = (("3_3", "0.01", 142), ("2_7", "0.01", 478))
PROPERTY_1_BOX = ("--lower", "0.6,-0.5,-0.5,0.45,-0.5", "--upper", "0.679857769,0.5,0.5,0.5,-0.45")

_SHARE_SECONDS, _FRESH_SECONDS, _SECONDS, _LARGE_SECONDS = 10, 3, 60, 600
_PROOF = "quantities.proof"
_OUT_OF_REACH = "0.00001"  # a precision that keeps a search going until its timeout


def run(bench: Bench) -> None:
    _load_kernels(bench)
    for name in RANGES + (LARGE_RANGES if bench.large else ()):
        if file := bench.case(f"ordinary/{name}.safetensors"):
            output_range(bench, file)
    for name in PROPERTY_2 + (LARGE_PROPERTY_2 if bench.large else ()):
        if (file := _acas_xu(bench, name)) and (query := bench.case("public/acasxu/prop_2.vnnlib")):
            property_share(bench, file, query)
    for name, undecided, seconds in FAIRQUANT:
        if (file := bench.case(f"public/fairify/{name}.onnx")) and (grid := bench.case("public/fairify/AC_grid.json")):
            unfair_share(bench, file, grid, undecided, seconds)
    for name, epsilon, seconds in NEURODIFF + (LARGE_NEURODIFF if bench.large else ()):
        if (file := _acas_xu(bench, name)) and (half := bench.case(f"public/acasxu/half_{name}.onnx")):
            closeness(bench, file, half, epsilon, seconds)
    fresh_networks(bench)


def output_range(bench: Bench, file: Path) -> None:
    """Time both ends of output 0: the call beside the MILP's, and then the whole command."""
    network, seconds = sx.load(file), _limit(bench)
    theirs = bench.call(partial(milp_range, network, 0, seconds))
    ours = bench.call(partial(sx.bounds, network, output=0, timeout=seconds, progress=False))
    ends = [float(ours.result[0].lower), float(ours.result[0].upper)]
    outcome = f"{ends[0]:.6g} to {ends[1]:.6g}" if ours.result.complete else "NOT complete"
    bench.report(f"bounds {file.stem}, the call", ours, f"{outcome}; {_of_the_milp(ours, theirs)}")
    command = bench.command("bounds", file, "--output", 0, "--timeout", seconds, "--proof", _new_proof(bench))
    bench.report("  the command, with its proof", command, _of_the_milp(command, theirs))
    _check(bench, command, file)
    if theirs.result is None:
        note = "did not finish"
    else:
        note = "agrees" if np.allclose(theirs.result, ends, rtol=1e-5) else f"DIFFERS: {theirs.result}"
    bench.report("  a MILP in HiGHS, the call", theirs, note)


def _of_the_milp(ours: Timing, theirs: Timing) -> str:
    return f"{ours.wall / theirs.wall:.2f} of the MILP's time (must: 1; aim: 0.25)"


def property_share(bench: Bench, file: Path, query: Path) -> None:
    """Measure the gap after some seconds on one core. Ours include the start-up, and the baseline's do not."""
    timing, gap = _share(bench, _SHARE_SECONDS, "vnnlib", file, query, "--workers", 1)
    published = f"; {gap / PROBSPECS:.3f} of probspecs' {100 * PROBSPECS:.2g} on 4_3 (published)"
    bench.report(f"share of property 2, {file.stem[:16]}, one core", timing, _share_text(timing, gap) + published)
    _check(bench, timing, file)
    if script := bench.baseline("share_boxes.py"):
        theirs = bench.process([sys.executable, script, file, _SHARE_SECONDS])
        best = min(map(float, re.findall(r"gap (\S+)", theirs.result)))
        note = f"gap {100 * best:.3g} points by its better rule; ours is {gap / best:.3f} of it (must: 1; aim: 0.25)"
        bench.report("  share_boxes.py, in floats", theirs, note)


def unfair_share(bench: Bench, file: Path, grid: Path, undecided: float, seconds: float) -> None:
    timing, gap = _share(bench, _SHARE_SECONDS, "fair", file, "--domain", grid, "--input", 8, "--values", "0,1")
    published = f"{gap / undecided:.3f} of FairQuant's {100 * undecided:.0f} after {seconds} CPU s (published)"
    note = f"{_share_text(timing, gap)}; {published} (must: 0.5; aim: under 1 point)"
    bench.report(f"unfair share of {file.stem}", timing, note)
    if bench.large:
        _check(bench, timing, file)
    else:
        print(f"  skipped: the check of its {(bench.scratch / _PROOF).stat().st_size / 2**20:.2f} MB needs --large")


def closeness(bench: Bench, file: Path, half: Path, epsilon: str, neurodiff: float) -> None:
    question = ("--output", 0, "--epsilon", epsilon, *PROPERTY_1_BOX)
    timing = bench.command("compare", file, half, *question, "--timeout", _limit(bench), "--proof", _new_proof(bench))
    published = f"{timing.wall / neurodiff:.2f} of NeuroDiff's {neurodiff} s on 12 threads (published)"
    goals = "aim: 0.5" if neurodiff > _SECONDS else "must: 6; aim: 0.5"
    bench.report(f"compare {half.stem}, at {epsilon}", timing, f"{timing.result['verdict']}; {published} ({goals})")
    _check(bench, timing, file, half)


def fresh_networks(bench: Bench) -> None:
    """Of these, only the ranges have a peer."""
    for widths in FRESH_RANGES:
        output_range(bench, bench.saved(bench.network(widths, sx.Relu())))
    for network in (bench.network([5, 32, 32, 2], sx.Relu()), bench.network([4, 12, 12, 2], sx.Door(2))):
        file = bench.saved(network)
        label = np.bincount(network.classify(np.random.default_rng(0).uniform(-1, 1, (999, network.inputs)))).argmax()
        timing, gap = _share(bench, _FRESH_SECONDS, "class", file, "--class", label)
        bench.report(f"share of class {label}, {network.name}", timing, _share_text(timing, gap))
        _check(bench, timing, file)
    network = bench.network([4, 24, 24, 2], sx.Relu())
    files = bench.saved(network), bench.saved(_in_float16(network))
    timing = bench.command("compare", *files, "--timeout", _SECONDS / 4, "--proof", _new_proof(bench))
    note = f"{timing.result['lower']:.4g} to {float(timing.result['upper']):.4g}"
    bench.report(f"largest difference of {network.name} from float16", timing, note)
    _check(bench, timing, *files)


def _in_float16(network: sx.Network) -> sx.Network:
    matrices = [stage.affine.matrix.floats.astype(np.float16).astype(np.float32) for stage in network.stages]
    weights, biases = [matrix[:, :-1] for matrix in matrices], [matrix[:, -1] for matrix in matrices]
    activations = [layer.activation for layer in network.layers]
    return sx.Network.chain(weights, biases, activations, domain=network.domain, name=f"{network.name}-float16")


def _share(bench: Bench, seconds: float, *words: object) -> tuple[Timing, float]:
    """Time a share until its timeout, and return the gap between its bounds too."""
    running = ("--precision", _OUT_OF_REACH, "--timeout", seconds, "--proof", _new_proof(bench))
    timing = bench.command("share", *words, *running)
    return timing, timing.result["upper"] - timing.result["lower"]


def _share_text(timing: Timing, gap: float) -> str:
    return f"{timing.result['lower']:.3%} to {timing.result['upper']:.3%}, gap {100 * gap:.3g} points"


def _check(bench: Bench, search: Timing, *networks: Path) -> None:
    if (proof := bench.scratch / _PROOF).exists():
        timing = bench.command("check", *networks, proof)
        note = f"{timing.wall / search.wall:.2f} of the command's time; {proof.stat().st_size / 2**20:.2f} MB"
        bench.report("  check", timing, note)


def _new_proof(bench: Bench) -> Path:
    path = bench.scratch / _PROOF
    path.unlink(missing_ok=True)
    return path


def _acas_xu(bench: Bench, name: str) -> Path | None:
    return bench.case(f"public/acasxu/ACASXU_run2a_{name}_batch_2000.onnx")


def _limit(bench: Bench) -> float:
    return _LARGE_SECONDS if bench.large else _SECONDS


def _load_kernels(bench: Bench) -> None:
    """Compile whatever is not cached yet, and load HiGHS, so that no timing includes that."""
    wide, small = Bench(None, 0, False, bench.scratch).network([14, 60, 1], sx.Relu()), sx.example()
    sx.bounds(wide, progress=False)
    sx.share(small, 1, precision="0.1%", progress=False)
    sx.share(wide, 1, precision="50%", timeout=_SECONDS, progress=False)
    milp_range(bench.network([2, 4, 1], sx.Relu()), 0, _SECONDS)
