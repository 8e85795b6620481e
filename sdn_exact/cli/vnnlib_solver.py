"""The `sdn-exact-vnnlib` command: the solver interface of the VNN-LIB 2.0 standard."""

import argparse
import time
from collections.abc import Sequence

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.options import ANSWERED, add_work
from sdn_exact.cli.process import report_failure, run_guarded
from sdn_exact.cli.vnnlib_capabilities import CAPABILITIES
from sdn_exact.cli.vnnlib_options import add_query
from sdn_exact.version import __version__


def main(argv: Sequence[str] | None = None) -> int:
    return run_guarded(_run, argv)


def _run(words: Sequence[str]) -> int:
    started, parser = time.monotonic(), _parser()
    args = parser.parse_args(words)
    invocation = Invocation(args, started)
    if args.command == "verify":
        from sdn_exact.cli.vnnlib_verify import verify

        verify(args, invocation)
    else:
        invocation.print("\n".join(CAPABILITIES[args.capability]))
    return min(map(report_failure, invocation.failures), default=ANSWERED)


class _Name(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("sdn-exact")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sdn-exact-vnnlib", description="sdn-exact as a VNN-LIB 2.0 solver.")
    parser.add_argument("--name", action=_Name, nargs=0, help="show the solver's name and exit")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    summary = "answer sat, unsat, unknown or timed-out"
    verify = commands.add_parser("verify", help=summary, description=f"Decide a query, and {summary}.")
    add_query(verify)
    add = verify.add_argument
    add("--serialise-assignments", metavar="FOLDER", help="write each tensor there as a TensorProto, and print none")
    add("--logits", action="store_true", help="ask about the values before a final Sigmoid or Softmax")
    add("--proof", metavar="FILE", help="save the evidence, for `sdn-exact check`")
    add_work(verify)

    supports = commands.add_parser("supports", help="list one capability", description="List one capability.")
    choice = supports.add_mutually_exclusive_group(required=True)
    for name in CAPABILITIES:
        choice.add_argument(f"--{name}", dest="capability", action="store_const", const=name)
    return parser
