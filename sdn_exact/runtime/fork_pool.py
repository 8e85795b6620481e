"""A pool of forked processes, for work on Python's integers, which hold the GIL."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any


class ForkPool:
    """Applies a function to the items of numbered batches. Any batch may go unanswered, for the caller to do itself."""

    def __init__(self, function: Callable[[Any], Any], workers: int) -> None:
        self._processes, self._idle = list[Any](), list[Any]()
        self._busy: dict[Any, int] = {}
        self._done: dict[int, list[Any]] = {}
        # Only a fork works from any script or notebook, and it is safe only on Linux.
        if sys.platform == "linux" and not multiprocessing.current_process().daemon:
            self._fork(function, workers)

    def _fork(self, function: Callable[[Any], Any], workers: int) -> None:
        context = multiprocessing.get_context("fork")
        with suppress(OSError):
            for _ in range(workers):
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(function, theirs), daemon=True)
                with theirs:
                    process.start()
                self._processes.append(process)
                self._idle.append(ours)

    def start(self, number: int, batch: list[Any]) -> None:
        while self._busy and not self._idle:
            self._collect()
        if self._idle:
            pipe = self._idle.pop()
            with suppress(OSError):
                pipe.send(batch)
                self._busy[pipe] = number

    def results(self, number: int) -> list[Any]:
        """Wait for a batch. It has no results if its worker died or raised, or if there was no worker."""
        while number in self._busy.values():
            self._collect()
        return self._done.pop(number, [])

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.join()

    def _collect(self) -> None:
        ready: list[Any] = wait(self._busy)
        for pipe in ready:
            number = self._busy.pop(pipe)
            with suppress(EOFError, OSError):
                self._done[number] = pipe.recv()
                self._idle.append(pipe)


def _serve(function: Callable[[Any], Any], pipe: Any) -> None:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.disable()  # Checking makes no cycles, and each collection would copy the parent's pages.
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        while True:
            pipe.send([function(item) for item in pipe.recv()])
    finally:
        os._exit(1)  # Silently, since the parent meets the same error when it does the batch again.


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
