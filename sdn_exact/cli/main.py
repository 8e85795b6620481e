"""The `sdn-exact` command.

Each subcommand is a module with `configure(parser)`, and `run(args, invocation)`, which returns the exit status.
"""

import argparse
import atexit
import gc
import importlib
import io
import json
import os
import re
import sys
import threading
import time
from collections.abc import Sequence

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.options import BAD_INPUT, REJECTED, UNDECIDED
from sdn_exact.errors import InputError, Stopped
from sdn_exact.runtime.files import protecting_inputs
from sdn_exact.version import __version__
from sdn_solvers.messages import say

COMMANDS = {
    "demo": "verify a small built-in network that has an island",
    "info": "describe a network, and forecast whether a verdict is within reach",
    "verify": "find every island and protrusion, or prove that there is none",
    "regions": "list the regions, and the classification graph",
    "check": "check a proof file in exact arithmetic",
    "prove": "decide a global specification",
    "lipschitz": "compute the Lipschitz constant, or the smallest epsilon for a delta",
    "bounds": "compute the exact range of each output, or of a lead between two",
    "share": "bound the fraction of the domain where a class wins, a query holds or fairness fails",
    "compare": "decide whether two networks stay close, or give the same class",
    "cross-check": "compare the sampling verifier, or another tool's claims, with the exact answer",
    "train": "train a sliding door or ReLU network",
}


def main(argv: Sequence[str] | None = None) -> int:
    # The matrices are small, and BLAS threads would only compete with our own workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting garbage among the modules, while they load and at exit, would take a tenth of a short command.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with protecting_inputs():
            status = _run(_with_negative_values(sys.argv[1:] if argv is None else argv))
    except (InputError, Stopped, KeyboardInterrupt, MemoryError, OSError) as failure:
        status = _report(failure)
    if argv is None and any(not thread.daemon for thread in threading.enumerate()[1:]):
        os._exit(status)  # A stop abandoned some compiled call, which Python would wait for. All output is flushed.
    return status


def _run(words: list[str]) -> int:
    started = time.monotonic()
    parser = argparse.ArgumentParser(prog="sdn-exact", description="Exact verification of small neural networks.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:  # Import only the chosen command, to start quickly.
            module = importlib.import_module(f"sdn_exact.cli.{name.replace('-', '_')}")
            module.configure(command)
    args = parser.parse_args(words)
    invocation = Invocation(args, started)
    try:
        status = module.run(args, invocation)
    except Stopped as stop:
        if args.json:  # There is no result to print, but a program is waiting for one object.
            invocation.print(json.dumps({"version": __version__, "verdict": "undecided", "reason": str(stop)}))
        raise
    failed = min(map(_report, invocation.failures), default=status)
    return REJECTED if status == REJECTED else failed  # A gate that fails matters more than a missing file.


def _report(failure: BaseException) -> int:
    """Say what went wrong, and return the exit status for it."""
    if isinstance(failure, KeyboardInterrupt):
        say("sdn-exact: interrupted.")
    elif isinstance(failure, MemoryError):
        say("sdn-exact: out of memory. Take a slice with --fix or --range, or use fewer --workers.")
    elif isinstance(failure, OSError):
        say(f"sdn-exact: {failure}. Check the file's name, its permissions and the free space.")
    else:
        say(f"sdn-exact: {failure}")
    return BAD_INPUT if isinstance(failure, InputError | OSError) else UNDECIDED


def _with_negative_values(words: Sequence[str]) -> list[str]:
    """Join `--lower -1,-2` into `--lower=-1,-2`, since argparse would take the value for an option."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-(\.?\d|inf)", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
