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
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

Result = TypeVar("Result")
_LEAST_BATCHES = 3
_function: Callable[[Any], Any]  # set in each worker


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
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (function,))
    running: deque[Future[list[Result]]] = deque()
    try:
        for batch in chain(first, batches):
            running.append(pool.submit(_apply, batch))
            if len(running) > 4 * workers:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def batched(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    items = iter(items)
    while batch := [*islice(items, size)]:
        yield batch


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    gc.disable()  # Checking makes no cycles, and each collection would copy the parent's pages.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _apply(batch: list[Any]) -> list[Any]:
    return [_function(item) for item in batch]
