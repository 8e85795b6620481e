"""The `sdn-exact` command. Each subcommand is a module with `configure(parser)` and `run(args) -> exit status`."""

import argparse
import atexit
import gc
import importlib
import io
import os
import re
import sys
from collections.abc import Sequence

from sdn_exact.cli.options import BAD_INPUT, UNDECIDED
from sdn_exact.errors import InputError
from sdn_exact.version import __version__

COMMANDS = {
    "demo": "verify a small built-in network that has an island",
    "info": "describe a network, and forecast whether a full run is within reach",
    "verify": "find every island and protrusion, or prove that there is none",
    "regions": "list the regions, and the classification graph",
    "check": "check a proof file in exact arithmetic",
    "prove": "decide a global specification",
    "lipschitz": "compute the Lipschitz constant, or the smallest epsilon for a delta",
    "cross-check": "compare the sampling verifier, or another tool's claims, with the exact answer",
    "train": "train a sliding door or ReLU network",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = _with_negative_values(sys.argv[1:] if argv is None else argv)
    # The matrices are small, and BLAS threads would only compete with our own workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting garbage among the modules, while they load and at exit, would take a tenth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    parser = argparse.ArgumentParser(prog="sdn-exact", description="Exact verification of small neural networks.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
            if words[:1] == [name]:  # Import only the chosen command, to start quickly.
                module = importlib.import_module(f"sdn_exact.cli.{name.replace('-', '_')}")
                module.configure(command)
        args = parser.parse_args(words)
        return module.run(args)
    except InputError as error:
        print(f"sdn-exact: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("sdn-exact: interrupted.", file=sys.stderr)
        return UNDECIDED
    except MemoryError:
        print("sdn-exact: out of memory. Take a slice with --fix or --range, or use fewer --workers.", file=sys.stderr)
        return UNDECIDED


def _with_negative_values(words: Sequence[str]) -> list[str]:
    """Join `--lower -1,-2` into `--lower=-1,-2`, since argparse would take the value for an option."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-(\.?\d|inf)", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
