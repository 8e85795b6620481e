"""How long work is run: its deadline, its progress bars and its workers."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from sdn_exact.errors import OptionError, Stopped
from sdn_exact.runtime.float_mode import require_ieee_arithmetic
from sdn_exact.runtime.settings import worker_count
from sdn_exact.runtime.solvers import call_with, chosen_solver, solving_with
from sdn_solvers.messages import MESSAGES, say
from sdn_solvers.stopping import POLL_SECONDS, current_check, watching

if TYPE_CHECKING:
    from concurrent.futures import Future

    from distributed import Client

Task = TypeVar("Task")
Result = TypeVar("Result")

_QUIET_SECONDS = 1.0
_GRACE_SECONDS = 0.6

STOPS = (Stopped, KeyboardInterrupt)
INTERRUPTED = "Interrupted by Ctrl-C."


def stop_reason(stop: BaseException) -> str:
    return INTERRUPTED if isinstance(stop, KeyboardInterrupt) else str(stop)


class Scheduling(TypedDict, total=False):
    """The keywords that every long-running function takes.

    Attributes
    ----------
    workers : int or None
        How many threads to use. Default: one for each core.
    timeout : float or None
        Seconds. Default: no limit.
    scheduler : str, distributed.Client or None
        A Dask cluster to run on, in place of threads.
    progress : bool
        Whether long work shows progress on standard error. Default: True.
    """

    workers: int | None
    timeout: float | None
    scheduler: str | Client | None
    progress: bool


class Running(Scheduling, total=False):
    """Those keywords, for a function that also has a plain method.

    Attributes
    ----------
    solver : {"auto", "highs"}
        "highs" takes the plain method, which compiles nothing. Default: that of the atlas, or "auto".
    """

    solver: str | None


class Work:
    """One run's settings. `scheduler` is a Dask address or `Client`; without one, workers are threads.

    Threads cost nothing to start and work from any script or notebook; the compiled kernels release the GIL.
    """

    def __init__(
        self,
        workers: int | None = None,
        timeout: float | None = None,
        scheduler: str | Client | None = None,
        progress: bool = True,
        solver: str | None = None,
    ) -> None:
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise OptionError(f"timeout is {timeout!r}. Give a positive number of seconds.")
        require_ieee_arithmetic()
        self.workers, self.solver = worker_count(workers), chosen_solver(solver)
        self.timeout, self.scheduler, self.progress = timeout, scheduler, progress
        self.started = time.monotonic()
        self._has_timed_out = False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def remaining(self) -> float | None:
        """The timeout to hand on to a later step."""
        return self.timeout and max(self.timeout - self.elapsed, 1e-9)

    @property
    def overtime(self) -> float | None:
        """Likewise, for a last short step that is worth a moment beyond the deadline."""
        return self.timeout and max(self.timeout - self.elapsed, 0) + max(_GRACE_SECONDS, self.timeout / 25)

    @property
    def is_long(self) -> bool:
        return self.elapsed > _QUIET_SECONDS

    def check(self) -> None:
        """Raise `Stopped` once the time is up."""
        if self.timeout is not None and self.elapsed > self.timeout:
            self._has_timed_out = True
            raise Stopped("Timed out. Raise --timeout, or take a slice with --fix or --range.")

    @contextmanager
    def timed(self) -> Iterator[Work]:
        """Let the deadline stop all that the block calls, however deep. Like Ctrl-C it strikes once, so that what was
        proved can then be gathered. Without a timeout, that of an enclosing block still applies.

        Any work that the block starts takes this one's solver.
        """
        with watching(current_check() if self.timeout is None else self._check_once), solving_with(self.solver):
            yield self

    def _check_once(self) -> None:
        if not self._has_timed_out:
            self.check()

    def say(self, text: str) -> None:
        if self.progress:
            from tqdm import tqdm

            with tqdm.external_write_mode(file=MESSAGES):
                say(text)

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
                shown = progress_bar(title, unit, total, initial=done)
            self.check()
            current_check()()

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
        must be pure, since Dask may run it twice and a stop abandons it.
        """
        queue = tasks if isinstance(tasks, deque) else deque(tasks)
        while queue and self.scheduler is None and (self.workers == 1 or len(queue) == 1):
            self.check()
            task = queue.popleft()
            yield task, function(shared, task)
        function = partial(call_with, self.solver, function)
        if queue and self.scheduler is None:
            with _threads(function, shared, self.workers) as submit:
                yield from self._drain(submit, queue, self.workers)
        elif queue:
            from sdn_exact.runtime.cluster import cluster

            with cluster(function, shared, self.scheduler) as (submit, threads, check_cluster):
                yield from self._drain(submit, queue, threads, check_cluster)

    def _drain(
        self, submit: Callable[[Any], Future[Any]], queue: deque[Any], workers: int, *checks: Callable[[], None]
    ) -> Iterator[Any]:
        from concurrent.futures import FIRST_COMPLETED, wait

        running: dict[Future[Any], Any] = {}
        while queue or running:
            for check in (self.check, current_check(), *checks):
                check()
            while queue and len(running) < 2 * workers:
                task = queue.popleft()
                running[submit(task)] = task
            for future in wait(running, timeout=POLL_SECONDS, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


def progress_bar(title: str, unit: str, total: int | None, initial: int = 0) -> Any:
    from tqdm import tqdm

    interval = 0.2 if MESSAGES.isatty() else 5
    return tqdm(
        desc=title, unit=f" {unit}", total=total, initial=initial, leave=False, mininterval=interval, file=MESSAGES
    )


@contextmanager
def _threads(function: Callable[..., Any], shared: Any, workers: int) -> Iterator[Callable[[Any], Future[Any]]]:
    """Yield a function that starts a task. Those still running at the end stop at their next poll."""
    from concurrent.futures import ThreadPoolExecutor

    pool, is_over = ThreadPoolExecutor(workers), threading.Event()

    def check() -> None:
        if is_over.is_set():
            raise Stopped("The task is no longer needed.")

    def perform(task: Any) -> Any:
        with watching(check):
            return function(shared, task)

    try:
        yield lambda task: pool.submit(perform, task)
    finally:
        is_over.set()
        pool.shutdown(wait=False, cancel_futures=True)
