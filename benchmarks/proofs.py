"""What proofs cost: to write, to check, and for one pair of regions."""

from __future__ import annotations

import statistics
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

import sdn_exact as sx
from benchmarks.harness import Bench
from benchmarks.imports import ACAS, SLICE
from sdn_exact.model.network import Network

# Widths, activation, and the command with its options.
FRESH = [
    ([2, 24, 24, 3], sx.Door(2), "verify"),
    ([2, 64, 64, 3], sx.Relu(), "verify"),
    ([3, 24, 24, 3], sx.Relu(), "verify --method regions"),
    ([4, 8, 8, 3], sx.Door(2), "verify --method regions"),
    ([4, 8, 8, 3], sx.Relu(), "verify --method regions"),
    ([4, 8, 8, 3], sx.Door(2), "regions --edges"),
    ([5, 10, 10, 3], sx.Relu(), "regions --edges"),
    ([8, 6, 6, 3], sx.Door(2), "regions --edges"),
    ([8, 8, 8, 3], sx.Relu(), "regions --edges"),
]


def run(bench: Bench) -> None:
    wide = bench.network([16, 18, 18, 10], sx.Door(3))
    for widths, activation, words in FRESH:
        write_and_check(bench, bench.saved(bench.network(widths, activation)), *words.split(), exact=widths[0] == 2)
    write_and_check(bench, bench.saved(wide), "regions")
    if file := bench.case(ACAS):
        write_and_check(bench, file, "verify", "--radius=0.02", "--argmin", *SLICE)
    if file := bench.case("ordinary/iris_4-32-16-3.safetensors"):
        write_and_check(bench, file, "verify", "--ratio", "0", "--method", "regions")
    if bench.large and (file := bench.case("trained/mnist4x4_20_20.safetensors")):
        write_and_check(bench, file, "regions")
    if file := bench.case("public/sdn/paper_plane.safetensors"):
        write_and_check(bench, file, "verify", "--radius", "0.1", exact=True)
        proofs = bench.call(lambda: [sx.adjacent(a, b) for a, b in combinations(sx.regions(sx.load(file)), 2)])
        accepted = sum(bool(proof.check()) for proof in proofs.result)
        note = f"{len(proofs.result):,} pairs, {sum(map(bool, proofs.result))} adjacent, {accepted:,} accepted"
        bench.report("API, every pair of paper_plane", proofs, note)
    if file := bench.case("trained/mnist4x4_8_8.safetensors"):
        write_and_check(bench, file, "regions", exact=True)
        write_and_check(bench, file, "verify", "--radius", "0.04", "--stop-after", "region-components", exact=True)
        write_and_check(bench, file, "verify", "--radius", "0.04", "--ratio", "0", "--method", "regions")
        wide = sx.load(file)
    adjacency(bench, wide)


def write_and_check(bench: Bench, file: Path, command: str, *options: str, exact: bool = False) -> None:
    """A check without floats is slow, so it is timed only if `exact`, or in a large run."""
    proof = bench.scratch / "claim.proof"
    plain = bench.command(command, file, *options)
    written = bench.command(command, file, *options, "--proof", proof)
    note = f"adds {written.wall / plain.wall - 1:.0%} to {plain.wall:.2f} s; {proof.stat().st_size / 2**20:.2f} MB"
    bench.report(
        " ".join([command, file.stem, *(word for word in options if "=" not in word), "--proof"]), written, note
    )
    for switch in ([], ["--no-floats"]) if exact or bench.large else ([],):
        checked = bench.command("check", file, proof, *switch)
        bench.report(" ".join(["  check", *switch]), checked, f"{checked.wall / plain.wall:.2f} of the search's time")


def adjacency(bench: Bench, network: Network) -> None:
    atlas, random = sx.regions(network, progress=False), np.random.default_rng(bench.seed)
    firsts = [atlas[index] for index in random.integers(len(atlas), size=100)]
    for title, seconds in (
        ("at random", [atlas[index] for index in random.integers(len(atlas), size=100)]),
        ("that touch", [random.choice(region.neighbours()) for region in firsts]),
    ):
        timings = [bench.call(partial(sx.adjacent, a, b)) for a, b in zip(firsts, seconds) if a != b]
        median = statistics.median_low(timing.wall for timing in timings)
        bench.report(
            f"API, median adjacency proof on {network.name}, pairs {title}",
            next(t for t in timings if t.wall == median),
            f"{1000 * median:.1f} ms",
        )
