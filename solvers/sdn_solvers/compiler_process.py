"""A second process, which compiles kernels into the cache. It shares no stream with the user.

If its parent ends first, it finishes what it was asked for, which takes seconds, so that short runs warm the cache.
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
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from queue import SimpleQueue
from typing import Any

_START = """import gc, pickle, sys
gc.disable()
sys.path[:] = pickle.load(sys.stdin.buffer)
from sdn_solvers.compiler_process import serve
serve()"""
_MOST_SECONDS = 120  # for one kernel, however busy the machine is


class CompilerProcess:
    """It compiles the kernels in the order in which they are submitted, and ends when none is left."""

    def __init__(self) -> None:
        self._requests: SimpleQueue[Any] = SimpleQueue()
        self._unanswered: deque[threading.Event] = deque()
        self._lock, self._has_ended = threading.Lock(), False

    def submit(self, kernel: Any, signature: Any, is_over: threading.Event) -> bool:
        """Set the event once the kernel is in the cache, or has failed. Return False if this process has ended."""
        with self._lock:
            if self._has_ended:
                return False
            self._requests.put((kernel.py_func.__module__, kernel.py_func.__name__, signature))
            self._unanswered.append(is_over)
            if len(self._unanswered) == 1:
                threading.Thread(target=self._run, daemon=True).start()
            return True

    def _run(self) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with suppress(OSError), subprocess.Popen([sys.executable, "-P", "-c", _START], bufsize=0, **pipes) as child:
            threading.Thread(target=self._send, args=(child,), daemon=True).start()
            self._receive(child)
            child.kill()
        with self._lock:  # The callers of any that are left compile for themselves, and see whatever error there is.
            self._has_ended = True
            self._requests.put(None)
            for is_over in self._unanswered:
                is_over.set()

    def _send(self, child: Any) -> None:
        try:
            for message in chain([sys.path], iter(self._requests.get, None)):
                child.stdin.write(pickle.dumps(message))
        except Exception:
            child.kill()

    def _receive(self, child: Any) -> None:
        while not self._has_ended and child.stdout.read(1):
            with self._lock:
                self._unanswered.popleft().set()
                self._has_ended = not self._unanswered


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
            with suppress(OSError):  # The parent may have ended.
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
