"""What proofs cost: to write, to check, and for one pair of regions."""

from __future__ import annotations

import statistics
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

import sdn_exact as sx
from benchmarks.harness import Bench
from sdn_exact.model.network import Network


def run(bench: Bench) -> None:
    plane, wide = bench.network([2, 24, 24, 3], sx.Door(2)), bench.network([16, 18, 18, 10], sx.Door(3))
    write_and_check(bench, bench.saved(plane), "verify")
    write_and_check(bench, bench.saved(wide), "regions")
    if file := bench.case("public/sdn/paper_plane.safetensors"):
        write_and_check(bench, file, "verify", "--radius", "0.1")
        proofs = bench.call(lambda: [sx.adjacent(a, b) for a, b in combinations(sx.regions(sx.load(file)), 2)])
        accepted = sum(bool(proof.check()) for proof in proofs.result)
        note = f"{len(proofs.result):,} pairs, {sum(map(bool, proofs.result))} adjacent, {accepted:,} accepted"
        bench.report("API, every pair of paper_plane", proofs, note)
    if file := bench.case("trained/mnist4x4_8_8.safetensors"):
        write_and_check(bench, file, "regions")
        write_and_check(bench, file, "verify", "--radius", "0.04", "--stop-after", "region-components")
        write_and_check(bench, file, "verify", "--radius", "0.04", "--ratio", "0", "--method", "regions")
        wide = sx.load(file)
    adjacency(bench, wide)


def write_and_check(bench: Bench, file: Path, command: str, *options: str) -> None:
    proof = bench.scratch / "claim.proof"
    plain = bench.command(command, file, *options, repeat=2)
    written = bench.command(command, file, *options, "--proof", proof, repeat=2)
    note = f"adds {written.wall / plain.wall - 1:.0%} to {plain.wall:.2f} s; {proof.stat().st_size / 2**20:.2f} MB"
    bench.report(" ".join([command, file.stem, *options[2:], "--proof"]), written, note)
    checked = bench.command("check", file, proof)
    bench.report("  check", checked, f"{checked.wall / plain.wall:.2f} of the search's time")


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
