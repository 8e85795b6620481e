"""Compile the kernels once, so that parallel test workers do not each do it."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import sdn_exact as sx
from tests.small_networks import QUIET, gaussian


def regions_and_cells():
    sx.verify(sx.example(), method="lp", stop_after="region-components", **QUIET)
    wide = sx.load(Path(__file__).parent / "data/hard/hidden_island_8d.safetensors")
    sx.verify(wide, ratio=0, **QUIET).proof().check()
    sx.verify(sx.example(), ratio=0, method="islands", **QUIET)


def circuits():
    sx.lipschitz(sx.example(), 2, sx.Box(0, "0.001"), **QUIET)
    sx.bounds(gaussian([14, 60, 1], sx.Relu()), **QUIET)
    sx.share(sx.example(), "land", **QUIET)
    peak = sx.Network.chain([[[1], [-1]], [[-1, -1]]], [[0, 0], [1]], [sx.Relu()], domain=sx.Box(-2, 2))
    sx.verify(peak, ratio=0, method="islands", **QUIET)


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for done in [pool.submit(regions_and_cells), pool.submit(circuits)]:
            done.result()
