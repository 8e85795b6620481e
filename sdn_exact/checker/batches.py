"""Checking independent records in batches, on several cores where that pays."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")
_LEAST_BATCHES = 3
_SECONDS_ALONE = 0.1


def spread(
    function: Callable[[Any], Result], batches: Iterable[list[Any]], workers: int
) -> Generator[Result, None, None]:
    """Yield the function's result for every item of every batch, in order. Its errors are raised here."""
    batches = iter(batches)
    first = [*islice(batches, _LEAST_BATCHES)]
    is_parallel, batches = workers > 1 and len(first) == _LEAST_BATCHES, chain(first, batches)
    for batch, results in _offered(function, batches, workers) if is_parallel else ((one, []) for one in batches):
        # Workers only save time: a batch that none has answered in full, for whatever reason, is done here.
        # Not by `map`, which would take a StopIteration from a short record for the end of the list.
        yield from results if len(results) == len(batch) else (function(item) for item in batch)


def spread_if_slow(function: Callable[[Any], Result], items: Iterable[Any], workers: int) -> Iterator[Result]:
    """Like `spread` on batches of one item, for work that is often over before processes could start."""
    items, end = iter(items), time.monotonic() + _SECONDS_ALONE
    for item in items:
        yield function(item)
        if time.monotonic() > end:
            break
    yield from spread(function, ([item] for item in items), workers)


def _offered(
    function: Callable[[Any], Result], batches: Iterator[list[Any]], workers: int
) -> Iterator[tuple[list[Any], list[Result]]]:
    """Yield every batch, in order, with the results that a worker has for it."""
    from sdn_exact.runtime.fork_pool import ForkPool

    with closing(ForkPool(function, workers)) as pool:
        started: deque[tuple[int, list[Any]]] = deque()
        for number, batch in enumerate(batches):
            pool.start(number, batch)
            started.append((number, batch))
            if len(started) > 4 * workers:
                oldest, items = started.popleft()
                yield items, pool.results(oldest)
        for number, batch in started:
            yield batch, pool.results(number)


def batched(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    items = iter(items)
    while batch := [*islice(items, size)]:
        yield batch


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it stops giving each batch's arrays back, which can double the time."""
    np.empty(30 * 2**20, np.uint8)
