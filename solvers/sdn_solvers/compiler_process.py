"""A second process, which compiles kernels into the cache. It shares no stream with the user.

If its parent ends first, it finishes the kernel in hand, which takes seconds, so that even short runs warm the cache.
Ctrl-C at a terminal ends it at once. numba writes each file under another name first, so none is ever half written.
"""

from __future__ import annotations

import gc
import importlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

_START = """import gc, pickle, sys
gc.disable()
sys.path[:] = pickle.load(sys.stdin.buffer)
from sdn_solvers.compiler_process import serve
serve()"""
_MOST_SECONDS = 120  # for one kernel, however busy the machine is


class CompilerProcess:
    """Raises `OSError` if it cannot start, or has ended."""

    def __init__(self) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        if not sys.executable or getattr(sys, "frozen", False):
            raise OSError("there is no interpreter to start")
        child: Any = subprocess.Popen([sys.executable, "-P", "-c", _START], bufsize=0, **pipes)
        child.stdin.write(pickle.dumps(sys.path))
        self._child = child

    def compile(self, kernel: Any, signature: Any) -> None:
        """Return once the kernel is in the cache."""
        self._child.stdin.write(pickle.dumps((kernel.py_func.__module__, kernel.py_func.__name__, signature)))
        if not self._child.stdout.read(1):
            raise OSError("the compiler's process has ended")

    def close(self) -> None:
        self._child.kill()
        self._child.communicate()


def serve() -> None:
    """Compile each kernel that standard input names, and then write a byte."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        while True:
            module, name, signature = pickle.load(sys.stdin.buffer)
            if hasattr(signal, "alarm"):
                signal.alarm(_MOST_SECONDS)
            kernel = getattr(importlib.import_module(module), name)
            with _alone(os.path.join(kernel.stats.cache_path, f"{module}.{name}.lock")):
                kernel.compile(signature)
            os.write(sys.stdout.fileno(), b".")
            gc.collect()
    finally:
        os._exit(0)  # Whatever went wrong, the parent meets it again when it compiles for itself.


@contextmanager
def _alone(path: str) -> Iterator[None]:
    """Of several first runs at once, let one compile while the others wait. Without locks they all do."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            fcntl.flock(stack.enter_context(open(path, "wb")), fcntl.LOCK_EX)
        yield
