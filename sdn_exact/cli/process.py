"""What every command's process does: its settings, and turning a failure into a message and an exit status."""

import atexit
import gc
import io
import os
import sys
import threading
from collections.abc import Callable, Sequence

from sdn_exact.cli.options import BAD_INPUT, UNDECIDED
from sdn_exact.errors import InputError, Stopped
from sdn_exact.runtime.files import protecting_inputs
from sdn_solvers.messages import say


def run_guarded(run: Callable[[Sequence[str]], int], argv: Sequence[str] | None) -> int:
    """Run a command on its words, and return its exit status. `argv` is None if it is the whole process."""
    # The matrices are small, and BLAS threads would only compete with our own workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting garbage among the modules, while they load and at exit, would take a tenth of a short command.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with protecting_inputs():
            status = run(sys.argv[1:] if argv is None else argv)
    except (InputError, Stopped, KeyboardInterrupt, MemoryError, OSError) as failure:
        status = report_failure(failure)
    if argv is None and any(not thread.daemon for thread in threading.enumerate()[1:]):
        os._exit(status)  # A stop abandoned some compiled call, which Python would wait for. All output is flushed.
    return status


def report_failure(failure: BaseException) -> int:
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
