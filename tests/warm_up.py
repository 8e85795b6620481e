"""Compile the kernels once, so that parallel test workers do not each do it."""

from pathlib import Path

import sdn_exact as sx

if __name__ == "__main__":
    sx.verify(sx.example(), method="lp", stop_after="region-components", progress=False)
    wide = sx.load(Path(__file__).parent / "data/hard/hidden_island_8d.safetensors")
    sx.verify(wide, ratio=0, progress=False).proof().check()
    sx.lipschitz(sx.example(), 2, sx.Box(0, "0.001"), progress=False)
