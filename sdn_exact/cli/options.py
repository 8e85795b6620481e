"""Options and output that the commands share."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from typing import Any, Protocol

ANSWERED, REJECTED, BAD_INPUT, UNDECIDED = 0, 1, 2, 3


class Shown(Protocol):
    @property
    def to_json(self) -> Callable[..., dict[str, Any]]: ...


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of the summary")


def add_workers(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help="cores to use (default: all)")


def add_work(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    add_workers(group)
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    group.add_argument("--timeout", type=float, metavar="S", help="stop after S seconds and report what is proved")
    group.add_argument("--quiet", action="store_true", help="show no progress")


def work_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments that every long-running API function takes and passes to `Work`."""
    return {"workers": args.workers, "timeout": args.timeout, "scheduler": args.scheduler, "progress": not args.quiet}


def add_gate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fail-on-violation", action="store_true", help="exit with 1 on not_robust or violated")


def verdict_status(verdict: str, args: argparse.Namespace) -> int:
    if verdict == "undecided":
        return UNDECIDED
    return REJECTED if args.fail_on_violation and verdict in ("not_robust", "violated") else ANSWERED


def show(result: Shown, args: argparse.Namespace, **json_settings: Any) -> None:
    say(json.dumps(result.to_json(**json_settings), allow_nan=False) if args.json else str(result))


def say(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # The reader has had enough, as `head` does, but the files must still be written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
