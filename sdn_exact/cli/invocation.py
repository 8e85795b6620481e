"""One run of a command: its deadline, and the printing and writing of its outputs."""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from sdn_exact.errors import FileError, InputError, Stopped
from sdn_exact.runtime.files import writable
from sdn_exact.runtime.work import Scheduling, Work
from sdn_solvers.messages import discard

_OUTPUT_OPTIONS = ("checkpoint", "proof", "graphml", "plot", "html", "table", "junit")


class _Result(Protocol):
    @property
    def to_json(self) -> Callable[..., dict[str, Any]]: ...


class Invocation:
    """Holds a command to its `--timeout`, which counts from the monotonic time `started`.

    An output that fails is added to `failures` and reported at the end, so that it costs none of the others.
    """

    def __init__(self, args: argparse.Namespace, started: float) -> None:
        self._args = args
        self.clock = Work(timeout=getattr(args, "timeout", None), solver=getattr(args, "solver", None))
        self.clock.started = started
        self.failures: list[Exception] = []

    def running(self, *, timed: bool = True) -> Scheduling:
        """Return the keywords of a long-running function; if `timed`, with the time that is left."""
        args, timeout = self._args, self.clock.remaining if timed else None
        return Scheduling(workers=args.workers, timeout=timeout, scheduler=args.scheduler, progress=not args.quiet)

    def overtime(self) -> AbstractContextManager[Work]:
        """Bound a step that has no partial result, such as reading a network or writing a proof, by the timeout."""
        return Work(timeout=self.clock.overtime).timed()

    def check_outputs(self) -> None:
        """Refuse now, once the inputs are read, any file that could not be written without harm at the end."""
        table = getattr(self._args, "table", None)
        if table and Path(table).suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".tsv"):
            raise FileError(f"The table is written as CSV, which {table} would hide. End its name with .csv.")
        taken: dict[Path, str] = {}
        for option in _OUTPUT_OPTIONS:
            name = getattr(self._args, option, None)
            if name and taken.setdefault(writable(name).resolve(), option) != option:
                raise FileError(
                    f"--{option} would overwrite {name}, which this command also writes. Give another name."
                )

    def show(self, result: _Result, **json_settings: Any) -> None:
        """Print a result's summary, or with `--json` its JSON."""
        self.print(json.dumps(result.to_json(**json_settings), allow_nan=False) if self._args.json else str(result))

    def print(self, text: str) -> None:
        try:
            print(text, flush=True)
        except OSError as error:
            discard(sys.stdout)
            if not isinstance(error, BrokenPipeError):  # There the reader has had enough, as `head` does.
                message = f"Cannot print the result: {error.strerror}. Free space, or use a pipe."
                self.failures.append(FileError(message))

    def write(self, path: str | None, writer: Callable[[str], object]) -> None:
        """Write one of the command's files, if it was asked for."""
        try:
            if path:
                writer(path)
        except InputError as error:
            self.failures.append(error)
        except Stopped as stop:
            self.failures.append(Stopped(f"{path} was not written. {stop}"))

    def write_in_time(self, path: str | None, writer: Callable[[str], object]) -> None:
        """Like `write`, for a file that may need another search."""
        with self.overtime():
            self.write(path, writer)
