"""Options and output that the commands share."""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from sdn_exact.errors import FileError, InputError, Stopped
from sdn_exact.runtime.files import writable
from sdn_exact.runtime.work import Work
from sdn_solvers.messages import discard

ANSWERED, REJECTED, BAD_INPUT, UNDECIDED = 0, 1, 2, 3

_OUTPUTS = ("checkpoint", "proof", "graphml", "plot", "html")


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
    """Return the keyword arguments that every long-running API function takes, with the time that is left."""
    timeout = args.clock.remaining
    return {"workers": args.workers, "timeout": timeout, "scheduler": args.scheduler, "progress": not args.quiet}


def overtime(args: argparse.Namespace) -> AbstractContextManager[Work]:
    """Bound a step that has no partial result, such as reading a network or writing a proof, by the timeout."""
    return Work(timeout=args.clock.overtime).timed()


def add_gate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fail-on-violation", action="store_true", help="exit with 1 on not_robust or violated")


def verdict_status(verdict: str, args: argparse.Namespace) -> int:
    if verdict == "undecided":
        return UNDECIDED
    return REJECTED if args.fail_on_violation and verdict in ("not_robust", "violated") else ANSWERED


def show(result: Shown, args: argparse.Namespace, **json_settings: Any) -> None:
    print_result(json.dumps(result.to_json(**json_settings), allow_nan=False) if args.json else str(result), args)


def print_result(text: str, args: argparse.Namespace) -> None:
    """Print a result. If that fails, the command's files must still be written."""
    try:
        print(text, flush=True)
    except OSError as error:
        discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):  # There the reader has had enough, as `head` does.
            args.failures.append(FileError(f"Cannot print the result: {error.strerror}. Free space, or use a pipe."))


def check_outputs(args: argparse.Namespace) -> None:
    """Refuse now, once the inputs are read, any file that could not be written without harm at the end."""
    taken: dict[Path, str] = {}
    for option in _OUTPUTS:
        if (name := getattr(args, option, None)) and taken.setdefault(writable(name).resolve(), option) != option:
            raise FileError(f"--{option} would overwrite {name}, which this command also writes. Give another name.")


def write(path: str | None, writer: Callable[[str], object], args: argparse.Namespace) -> None:
    """Write one of the command's files, if it was asked for. A failure is reported after the others are written."""
    try:
        if path:
            writer(path)
    except InputError as error:
        args.failures.append(error)
    except Stopped as stop:
        args.failures.append(Stopped(f"{path} was not written. {stop}"))


def write_in_time(path: str | None, writer: Callable[[str], object], args: argparse.Namespace) -> None:
    """Like `write`, for a file that may need another search."""
    with overtime(args):
        write(path, writer, args)
