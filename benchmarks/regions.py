"""Listing regions and edges: against peers, by geometry, by workers, and as the job grows."""

from __future__ import annotations

from functools import partial
from importlib.util import find_spec

import sdn_exact as sx
from benchmarks import region_peers
from benchmarks.harness import Bench
from sdn_exact.model.network import Network

SHAPES = ("2-64-64-64-3", "3-32-32-3", "4-16-16-3", "5-16-16-3", "8-10-10-3", "16-8-6-3")
ONE_CORE = {"workers": 1, "progress": False}
# The vertices of the widest network pass the default limit, which would leave that row without an answer.
_ROOMY = sx.Limits(vertices=40_000_000)


def run(bench: Bench) -> None:
    sx.regions(sx.example(), method="lp", edges=True)  # Load the kernels.
    for shape in SHAPES:
        file = bench.cases and bench.case(f"random/relu_{shape}.safetensors")
        against_peers(bench, shape, sx.load(file) if file else bench.network([*map(int, shape.split("-"))], sx.Relu()))
    for inputs, width in ((2, 96), (3, 48), (4, 16), (5, 16)):
        by_geometry(bench, bench.network([inputs, width, width, 3], sx.Relu()))
    for inputs, width in ((2, 120), (3, 60), (4, 12), (5, 12 if bench.large else 6)):
        by_geometry(bench, bench.network([inputs, width, width, 3], sx.Door(2)))
    growth(bench)
    for name, large in (
        ("trained/mnist4x4_8_8", False),
        ("trained/mnist4x4_20_20", True),
        ("public/sdn/followup_mnist", True),
    ):
        if (bench.large or not large) and (file := bench.case(f"{name}.safetensors")):
            timing = bench.command("regions", file)
            bench.report(f"regions {file.stem}", timing, f"{timing.result['counts']['regions']:,} regions")


def against_peers(bench: Bench, shape: str, network: Network) -> None:
    edges = network.inputs < 16
    ours = bench.call(partial(sx.regions, network, classes=False, edges=edges, **ONE_CORE), repeat=3)
    note, peer = (
        f"{len(ours.result):,} regions by {ours.result.method}",
        "regioncam" if network.inputs == 2 else "affinitree",
    )
    if find_spec(peer) and (bench.large or network.inputs in (2, 4, 8, 16)):
        theirs = bench.call(partial(getattr(region_peers, peer), network), repeat=3 if network.inputs == 2 else 1)
        note += f"; {ours.cpu / theirs.cpu:.2g} of {peer}'s {theirs.cpu:.3f} CPU s for {theirs.result:,}"
        if share := region_peers.EDGE_SUBDIVISION_SHARE.get(shape):
            estimate = share * theirs.cpu
            note += f". Estimate, not run: {ours.cpu / estimate:.2g} of {estimate:.3f} CPU s for Berzins's code"
    bench.report(f"API, {'patterns and edges' if edges else 'patterns'} of {shape}", ours, note)


def by_geometry(bench: Bench, network: Network) -> None:
    for method in ("vertices", "lp", "auto"):
        timing = bench.call(partial(sx.regions, network, edges=True, method=method, limits=_ROOMY, **ONE_CORE))
        bench.report(
            f"API, regions and edges of {network.name}, {method}",
            timing,
            f"{len(timing.result):,} regions by {timing.result.method}",
        )


def growth(bench: Bench) -> None:
    """Each second network has about ten times the regions of the first."""
    for widths, activation in (
        ([2, 48, 48, 3], sx.Relu()),
        ([2, 160, 160, 3], sx.Relu()),
        ([16, 24, 24, 10], sx.Door(3)),
        ([16, 45, 45, 10], sx.Door(3)),
    ):
        file = bench.saved(bench.network(widths, activation))
        timing = bench.command("regions", file, "--workers", 1)
        bench.report(f"regions {file.stem}, one worker", timing, f"{timing.result['counts']['regions']:,} regions")
    both = bench.command("regions", file, "--workers", 2, "--checkpoint", bench.scratch / "regions.atlas")
    bench.report(f"regions {file.stem}, two workers", both, f"{timing.wall / both.wall:.2f} times as fast")
    bench.report(
        "the same, from its checkpoint", bench.command("regions", file, "--checkpoint", bench.scratch / "regions.atlas")
    )
