"""`sdn-exact warm`

A kernel is compiled for the types that it is called with, so small jobs that call them all do the compiling.
"""

import argparse
import gc
import json
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import numpy as np

import sdn_exact as sx
from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.options import ANSWERED, add_json, add_workers
from sdn_exact.errors import FileError, OptionError
from sdn_exact.runtime.work import Work
from sdn_exact.version import __version__
from sdn_solvers.stopping import in_process

_ALONE: dict[str, Any] = {"workers": 1, "progress": False}


def configure(parser: argparse.ArgumentParser) -> None:
    add_workers(parser)
    add_json(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    from sdn_exact.geometry.lp.enumeration import search_below

    work, statistics = Work(args.workers), getattr(search_below, "stats", None)
    if statistics is None:
        raise OptionError("NUMBA_DISABLE_JIT is set, so nothing is compiled. Unset it to warm the cache.")
    if not statistics.cache_path:
        raise FileError("No cache folder can be written. Set NUMBA_CACHE_DIR to one, here and for later runs.")
    kernels = {name for _, names in work.run(in_process, _perform, JOBS) for name in names}
    summary = f"{len(kernels)} kernels are compiled for this processor, and cached."
    invocation.print(json.dumps({"version": __version__, "kernels": len(kernels)}) if args.json else summary)
    return ANSWERED


def _perform(job: Callable[[], None]) -> set[str]:
    """Do a job in a process of its own, and return the names of the kernels that it called."""
    from numba.extending import is_jitted

    from sdn_solvers.first_calls import WAIT

    os.environ[WAIT] = "1"
    gc.set_threshold(500_000)  # Collecting garbage would take a tenth of the time.
    job()
    ours = [module for name, module in [*sys.modules.items()] if name.startswith("sdn_")]
    called = (value for module in ours for value in vars(module).values() if is_jitted(value) and value.signatures)
    return {f"{one.__module__}.{one.__name__}" for one in called if not one.targetoptions.get("no_cpython_wrapper")}


def _random_network(*widths: int) -> "sx.Network":
    random = np.random.default_rng(0)
    weights = [random.normal(0, (2 / a) ** 0.5, (b, a)).astype(np.float32) for a, b in pairwise(widths)]
    biases = [random.normal(0, 0.2, width).astype(np.float32) for width in widths[1:]]
    return sx.Network.chain(weights, biases, [sx.Relu()] * (len(widths) - 2), domain=sx.Box(-1, 1))


def _diamond(inputs: int) -> "sx.Network":
    """Class 1 is an island about 0."""
    weights = [np.vstack([np.eye(inputs), -np.eye(inputs)]), -np.ones((1, 2 * inputs))]
    return sx.Network.chain(weights, [np.zeros(2 * inputs), [2.0**-6]], [sx.Relu()], domain=sx.Box(-1, 1))


def _regions_and_cells() -> None:
    from sdn_exact.geometry.lp.ray_search import warm_up

    listed = sx.verify(sx.example(), method="lp", **_ALONE).atlas.region_complex
    warm_up(listed.forms, listed.keys)
    sx.verify(sx.example(), ratio=0, method="islands", **_ALONE)


def _branch_and_bound() -> None:
    sx.bounds(_random_network(14, 60, 1), **_ALONE)


def _peaks_and_walks() -> None:
    sx.verify(_diamond(3), ratio=0, method="islands", **_ALONE)


def _shares() -> None:
    sx.share(sx.example(), "land", **_ALONE)


def _training() -> None:
    if find_spec("torch"):  # It is an extra.
        sx.train("disc", hidden=4, activations=sx.Door(2), samples=100, epochs=1, progress=False)


JOBS = (_regions_and_cells, _branch_and_bound, _peaks_and_walks, _shares, _training)
"""The longest comes first. Kernels that share subroutines share a job."""
