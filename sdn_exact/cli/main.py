"""The `sdn-exact` command.

Each subcommand is a module with `configure(parser)`, and `run(args, invocation)`, which returns the exit status.
"""

import argparse
import importlib
import json
import re
import time
from collections.abc import Sequence

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.options import REJECTED
from sdn_exact.cli.process import report_failure, run_guarded
from sdn_exact.errors import Stopped
from sdn_exact.runtime.solvers import solving_with
from sdn_exact.version import __version__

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
    "distance": "compute how far each record of a table is from another class",
    "test": "decide every claim of a claims file, and write a report",
    "cross-check": "compare the sampling verifier, or another tool's claims, with the exact answer",
    "train": "train a sliding door or ReLU network",
    "warm": "compile the kernels now, so that no later run waits for them",
}


def main(argv: Sequence[str] | None = None) -> int:
    return run_guarded(_run, argv)


def _run(typed: Sequence[str]) -> int:
    started, words = time.monotonic(), _with_negative_values(typed)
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
        with solving_with(invocation.clock.solver):
            status = module.run(args, invocation)
    except Stopped as stop:
        if args.json:  # There is no result to print, but a program is waiting for one object.
            invocation.print(json.dumps({"version": __version__, "verdict": "undecided", "reason": str(stop)}))
        raise
    failed = min(map(report_failure, invocation.failures), default=status)
    return REJECTED if status == REJECTED else failed  # A gate that fails matters more than a missing file.


def _with_negative_values(words: Sequence[str]) -> list[str]:
    """Join `--lower -1,-2` into `--lower=-1,-2`, since argparse would take the value for an option."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-(\.?\d|inf)", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
