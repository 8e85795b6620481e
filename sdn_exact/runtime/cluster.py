"""Running tasks on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from typing import Any

from sdn_exact.errors import OptionError, Stopped, require
from sdn_exact.runtime.float_mode import require_ieee_arithmetic
from sdn_solvers.stopping import in_thread

_LOST = "The Dask cluster closed or lost its workers. Start it again, or leave --scheduler out."


@contextmanager
def cluster(
    function: Callable[..., Any], shared: Any, scheduler: Any
) -> Iterator[tuple[Callable[[Any], Future[Any]], int, Callable[[], None]]]:
    """Yield a function that starts a task, the number of threads, and a check that the cluster is still there.

    Losing the cluster raises `Stopped`, so that the caller keeps what it has proved.
    """
    distributed = require("distributed", "dask")
    with _client(distributed, scheduler) as client:

        def check() -> None:
            if client.status != "running":
                raise Stopped(_LOST)

        try:
            check()
            # Made by a task, not scattered, so that the scheduler can make it again when a worker dies.
            [remote] = client.map(_unwrap, [_Opaque(shared)], pure=False)
            executor, threads = client.get_executor(pure=False), max(2, sum(in_thread(client.nthreads).values()))
            try:
                yield lambda task: executor.submit(_call, function, remote, _Opaque(task)), threads, check
            finally:
                if client.status == "running":
                    with suppress(Exception):  # The cluster may be going down at this moment.
                        executor.shutdown(wait=False)
        except (CancelledError, OSError, distributed.KilledWorker):
            raise Stopped(_LOST) from None
        except Exception:
            check()
            raise


@contextmanager
def _client(distributed: Any, scheduler: Any) -> Iterator[Any]:
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    if not isinstance(scheduler, str):
        raise OptionError(f"The scheduler is {scheduler!r:.60}. Give a Dask Client, or a scheduler's address.")
    try:
        client = in_thread(lambda: distributed.Client(scheduler, timeout=10, set_as_default=False))
    except (OSError, ValueError) as error:
        raise OptionError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`."
        ) from None
    try:
        yield client
    finally:
        with suppress(Exception):
            client.close(timeout=0.5)


class _Opaque:
    """Keeps Dask from looking inside tuples and arrays for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(wrapped: _Opaque) -> Any:
    return wrapped.value


def _call(function: Callable[..., Any], shared: Any, task: _Opaque) -> Any:
    require_ieee_arithmetic()
    return function(shared, task.value)
