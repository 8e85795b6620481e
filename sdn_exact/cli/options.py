"""The options and exit statuses that the commands share."""

import argparse

from sdn_exact.runtime.solvers import SOLVERS

ANSWERED, REJECTED, BAD_INPUT, UNDECIDED = 0, 1, 2, 3


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of the summary")


def add_workers(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help="cores to use (default: all)")


def add_work(parser: argparse.ArgumentParser, has_plain_method: bool = True) -> None:
    group = parser.add_argument_group("running")
    add_workers(group)
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    group.add_argument("--timeout", type=float, metavar="S", help="stop after S seconds and report what is proved")
    group.add_argument("--quiet", action="store_true", help="show no progress")
    if has_plain_method:
        text = "highs: the plain method, which compiles nothing and is slower; the answers are the same"
        group.add_argument("--solver", choices=SOLVERS, help=text)


def add_gate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fail-on-violation", action="store_true", help="exit with 1 on not_robust or violated")


def verdict_status(verdict: str, args: argparse.Namespace) -> int:
    if verdict == "undecided":
        return UNDECIDED
    return REJECTED if args.fail_on_violation and verdict in ("not_robust", "violated") else ANSWERED
