"""Stopping long work from outside, within a fraction of a second.

Whoever starts the work installs a check with `watching`, and every loop that can be long calls `poll`. Native code
cannot poll, so a long call to it runs `in_thread` or `in_process` while the caller does.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")

POLL_SECONDS = 0.05

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)
_CHILD = """import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
function, arguments = pickle.load(sys.stdin.buffer)
pickle.dump(function(*arguments), sys.stdout.buffer)"""


def poll() -> None:
    """Run the innermost check of this thread, which raises if the work is to stop."""
    _check.get()()


def polling(items: Iterable[Result]) -> Iterator[Result]:
    """Yield the items, with a `poll` before each."""
    check = _check.get()
    for item in items:
        check()
        yield item


def current_check() -> Callable[[], None]:
    return _check.get()


@contextmanager
def watching(check: Callable[[], None]) -> Iterator[None]:
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


class TurnIsOver(Exception):
    """One of several searches that take turns has had its time."""


def turn_of(seconds: float) -> Callable[[], None]:
    """Return a check that raises `TurnIsOver` after some time, and passes on any other stop."""
    end, outer = time.monotonic() + seconds, current_check()

    def check() -> None:
        outer()
        if time.monotonic() > end:
            raise TurnIsOver

    return check


@contextmanager
def for_a_turn(seconds: float) -> Iterator[None]:
    """Leave the block, at one of its polls, once it has had some time."""
    with suppress(TurnIsOver), watching(turn_of(seconds)):
        yield


def in_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function that releases the GIL. After a stop it runs on to its end, so its arguments are spoilt."""
    from concurrent.futures import ThreadPoolExecutor, wait

    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    while not wait([future], POLL_SECONDS).done:
        poll()
    return future.result()


def in_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a pure function that holds the GIL, in a process that a stop kills. Starting it takes about 0.1 s."""
    import pickle
    import subprocess

    request = pickle.dumps(sys.path) + pickle.dumps((function, arguments))
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with suppress(OSError):
        child = subprocess.Popen([sys.executable, "-P", "-c", _CHILD], **pipes)
        try:
            answer, _ = in_thread(child.communicate, request)
        finally:
            child.kill()
        if child.wait() == 0:
            return pickle.loads(answer)
    poll()
    return function(*arguments)  # There is no second process, or the function raises: let it do so here.
