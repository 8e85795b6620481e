"""How long work is run: its deadline, its progress bars and its workers."""

from __future__ import annotations

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from sdn_exact.errors import OptionError, require

Task = TypeVar("Task")
Result = TypeVar("Result")

_QUIET_SECONDS = 1.0


class Stopped(Exception):
    """The deadline or a work limit was reached. Whoever started the work reports what is proved so far."""


class OverLimit(Stopped):
    """One stage reached its work limit. Later stages that do not need it may still run."""


STOPS = (Stopped, KeyboardInterrupt)


def stop_reason(stop: BaseException) -> str:
    return "Interrupted by Ctrl-C." if isinstance(stop, KeyboardInterrupt) else str(stop)


class Work:
    """One run's settings. `scheduler` is a Dask address or `Client`; without one, workers are threads.

    Threads cost nothing to start and work from any script or notebook; the compiled kernels release the GIL.
    """

    def __init__(
        self, workers: int | None = None, timeout: float | None = None, scheduler: Any = None, progress: bool = True
    ) -> None:
        if workers is not None and (not isinstance(workers, int) or workers < 1):
            raise OptionError(f"workers is {workers!r}. Give a whole number, 1 or more.")
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise OptionError(f"timeout is {timeout!r}. Give a positive number of seconds.")
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.workers = workers or cores or 1
        self.timeout, self.scheduler, self.progress = timeout, scheduler, progress
        self.started = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def is_long(self) -> bool:
        return self.elapsed > _QUIET_SECONDS

    def check(self) -> None:
        """Raise `Stopped` once the time is up."""
        if self.timeout is not None and self.elapsed > self.timeout:
            raise Stopped(
                f"Timed out after {self.timeout:g} s. Raise --timeout, or take a slice with --fix or --range."
            )

    def say(self, text: str) -> None:
        if self.progress:
            from tqdm import tqdm

            tqdm.write(text, file=sys.stderr)

    @contextmanager
    def bar(self, title: str, unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Yield a function that counts work done and checks the deadline. The bar appears only on long work."""
        shown, done, opened = None, 0, time.monotonic()

        def advance(count: int) -> None:
            nonlocal shown, done
            done += count
            if shown is not None:
                shown.update(count)
            elif self.progress and time.monotonic() - opened > _QUIET_SECONDS:
                from tqdm import tqdm

                interval = 0.2 if sys.stderr.isatty() else 5
                shown = tqdm(desc=title, unit=f" {unit}", total=total, initial=done, leave=False, mininterval=interval)
            self.check()

        try:
            yield advance
        finally:
            if shown is not None:
                shown.close()

    def run(
        self, function: Callable[[Any, Task], Result], shared: Any, tasks: Iterable[Task]
    ) -> Iterator[tuple[Task, Result]]:
        """Yield each task with `function(shared, task)`, in any order.

        If `tasks` is a deque it is consumed from the left, and the caller may add to it between results. A task
        should take a second or less, since stopping waits for it, and be pure, since Dask may run it twice.
        """
        queue = tasks if isinstance(tasks, deque) else deque(tasks)
        while queue and self.scheduler is None and (self.workers == 1 or len(queue) == 1):
            self.check()
            task = queue.popleft()
            yield task, function(shared, task)
        if queue:
            yield from (self._on_threads if self.scheduler is None else self._on_dask)(function, shared, queue)

    def _on_threads(self, function: Callable[..., Any], shared: Any, queue: deque[Any]) -> Iterator[Any]:
        pool = ThreadPoolExecutor(self.workers)
        try:
            yield from self._drain(lambda task: pool.submit(function, shared, task), queue, self.workers)
        finally:
            pool.shutdown(cancel_futures=True)

    def _on_dask(self, function: Callable[..., Any], shared: Any, queue: deque[Any]) -> Iterator[Any]:
        with self._client() as client:
            # Made by a task, not scattered, so that the scheduler can make it again when a worker dies.
            [remote] = client.map(_unwrap, [_Opaque(shared)], pure=False)
            executor = client.get_executor(pure=False)
            try:
                threads = max(2, sum(client.nthreads().values()))
                yield from self._drain(
                    lambda task: executor.submit(_call, function, remote, _Opaque(task)), queue, threads
                )
            finally:
                executor.shutdown(wait=False)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        if not isinstance(self.scheduler, str):
            yield self.scheduler
            return
        try:
            client = require("distributed", "dask").Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OptionError(
                f"No Dask scheduler answers at {self.scheduler} ({error}). Start one with `dask scheduler`."
            ) from None
        with client:
            yield client

    def _drain(self, submit: Callable[[Any], Future[Any]], queue: deque[Any], workers: int) -> Iterator[Any]:
        running: dict[Future[Any], Any] = {}
        while queue or running:
            self.check()
            while queue and len(running) < 2 * workers:
                task = queue.popleft()
                running[submit(task)] = task
            for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


class _Opaque:
    """Keeps Dask from looking inside tuples and arrays for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(wrapped: _Opaque) -> Any:
    return wrapped.value


def _call(function: Callable[..., Any], shared: Any, task: _Opaque) -> Any:
    return function(shared, task.value)
