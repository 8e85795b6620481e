"""Checking independent records on several cores. Python's integers hold the GIL, so this takes processes."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from multiprocessing.connection import wait
from typing import Any, TypeVar

Result = TypeVar("Result")
_LEAST_BATCHES = 3


def spread(function: Callable[[Any], Result], batches: Iterable[list[Any]], workers: int) -> Iterator[Result]:
    """Yield the function's result for every item of every batch, in order. Its errors are raised here."""
    batches = iter(batches)
    first = [*islice(batches, _LEAST_BATCHES)]
    # Only a fork works from any script or notebook, and it is safe only on Linux.
    may_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    if workers == 1 or len(first) < _LEAST_BATCHES or not may_fork:
        # Not `map`, which would take a StopIteration from a short record for the end of the list.
        yield from (function(item) for batch in chain(first, batches) for item in batch)
        return
    with closing(_Pool(function, workers)) as pool:
        started: deque[tuple[int, list[Any]]] = deque()
        for number, batch in enumerate(chain(first, batches)):
            pool.start(number, batch)
            started.append((number, batch))
            if len(started) > 4 * workers:
                yield from pool.results(*started.popleft())
        for number, batch in started:
            yield from pool.results(number, batch)


def batched(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    items = iter(items)
    while batch := [*islice(items, size)]:
        yield batch


class _Pool:
    """Workers only save time: a batch that one does not answer, for whatever reason, is done again here."""

    def __init__(self, function: Callable[[Any], Any], workers: int) -> None:
        self._function, self._processes, self._idle = function, list[Any](), list[Any]()
        self._busy: dict[Any, int] = {}
        self._done: dict[int, list[Any]] = {}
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

    def results(self, number: int, batch: list[Any]) -> list[Any]:
        while number in self._busy.values():
            self._collect()
        return self._done.pop(number) if number in self._done else [self._function(item) for item in batch]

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
