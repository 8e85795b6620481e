"""`verify`, and the questions about one input."""

from __future__ import annotations

from functools import partial

import numpy as np

import sdn_exact as sx
from benchmarks.harness import Bench, Timing

COMPONENTS = ("--radius", "0.04", "--stop-after", "region-components")


def run(bench: Bench) -> None:
    sx.verify(sx.example(), method="lp", stop_after="region-components")  # Load the kernels.
    bench.report("demo", bench.command("demo", repeat=3))
    for name, options, large in (
        ("public/sdn/paper_plane", ("--radius", "0.1"), False),
        ("random/relu_4-7-6-2", (), False),
        ("trained/mnist4x4_8_8", COMPONENTS, False),
        ("trained/mnist4x4_8_8", ("--radius", "4%", "--method", "regions"), False),
        ("trained/mnist4x4_20_20", COMPONENTS, True),
    ):
        if (bench.large or not large) and (file := bench.case(f"{name}.safetensors")):
            report(
                bench,
                " ".join(["verify", file.stem, *options[2:]]),
                bench.command("verify", file, *options, repeat=1 if large else 2),
            )
    for widths, activation in (
        ([2, 24, 24, 3], sx.Door(2)),
        ([2, 64, 64, 64, 3], sx.Relu()),
        ([2, 16, 16, 25], sx.Relu()),
        ([2, 16, 16, 250], sx.Relu()),
        ([3, 16, 16, 3], sx.Relu()),
        ([4, 8, 8, 3], sx.Relu()),
        ([4, 12, 12, 3], sx.Door(3)),
        ([8, 10, 10, 3], sx.Relu()),
        ([16, 18, 18, 4], sx.Door(3)),
    ):
        network = bench.network(widths, activation)
        method = "auto" if network.continuous or network.inputs <= 4 else "regions"  # Its cells take many minutes.
        report(bench, f"verify {network.name}", bench.command("verify", bench.saved(network), "--method", method))
        bench.report("  through the API", bench.call(partial(sx.verify, network, method=method, progress=False)))
    for network in (bench.network([2, 64, 64, 3], sx.Relu()), bench.network([16, 24, 24, 10], sx.Door(3))):
        point = np.random.default_rng(bench.seed).uniform(-1, 1, network.inputs)
        region = bench.call(partial(sx.region_at, network, point))
        bench.report(f"API, region_at on {network.name}", region)
        bench.report("  its neighbours", bench.call(region.result.neighbours))
        bench.report("  its rules in sympy", bench.call(region.result.rules().to_sympy))
        bench.report("  distance_to_other_class", bench.call(partial(sx.distance_to_other_class, network, point)))


def report(bench: Bench, title: str, timing: Timing) -> None:
    counts = ", ".join(f"{count:,} {name}" for name, count in timing.result["counts"].items() if count is not None)
    bench.report(title, timing, f"{timing.result['verdict']}: {counts}")
