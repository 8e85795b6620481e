"""Calling a kernel whose machine code is not cached yet, so that a small job never waits for the compiler.

The kernel runs as Python. Once that has taken a moment, a second process compiles it. A call that is still running
when the machine code arrives, or that has gone on too long, has its arrays put back and is made again with that code.
So the search takes the same steps as ever, up to the rounding of sums.

With `SDN_EXACT_WAIT_FOR_KERNELS=1` each kernel is simply compiled when it is first called.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from numba.extending import is_jitted

from sdn_solvers.messages import say
from sdn_solvers.stopping import POLL_SECONDS, current_check, poll, watching

if TYPE_CHECKING:
    from sdn_solvers.compiler_process import CompilerProcess

WAIT = "SDN_EXACT_WAIT_FOR_KERNELS"
_TRIVIAL_SECONDS = 0.05  # Jobs that take less as Python are not worth a compiler.
_PATIENCE_SECONDS = 3.0  # Beyond this, the job is not small, and its core may be the one that the compiler needs.
_MOST_SAVED_BYTES = 48 << 20  # Nor is a job small whose kernel has more state than this.
_MOST_CACHE_FAILURES = 4

_may_compile = ContextVar("may_compile", default=True)


class NeedsMachineCode(Exception):
    """The call is to be made `with_machine_code`. Its arguments are as they were."""


@dataclass(eq=False)
class _ColdKernel:
    function: Any
    signature: Any
    seconds: float = 0.0  # spent without its machine code
    is_submitted: bool = False
    is_over: threading.Event = field(default_factory=threading.Event)  # The second process can do no more for it.


@cache
def has_second_process() -> bool:
    """Whether there is an interpreter to start, and a core for it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores > 1 and bool(sys.executable) and not getattr(sys, "frozen", False)


class _Queue:
    """The kernels that were not in the cache."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.kernels: dict[Any, _ColdKernel] = {}
        self._lock = threading.Lock()
        self._process: CompilerProcess | None = None

    @property
    def seconds(self) -> float:
        return sum(kernel.seconds for kernel in [*self.kernels.values()])

    def start(self, wanted: _ColdKernel) -> bool:
        """Have them all compiled, the wanted one first. Return False if no second process can compile that one."""
        if not (wanted.is_submitted or (wanted.function.stats.cache_path and has_second_process())):
            return False
        from sdn_solvers.compiler_process import CompilerProcess

        with self._lock:
            for kernel in (wanted, *self.kernels.values()):
                while not kernel.is_submitted and kernel.function.stats.cache_path:
                    request = kernel.function, kernel.signature, kernel.is_over
                    kernel.is_submitted = self._process is not None and self._process.submit(*request)
                    if not kernel.is_submitted:
                        self._process = CompilerProcess()
        return True


_queue = _Queue()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_queue.reset)


def without_machine_code(function: Any, arguments: tuple[Any, ...]) -> Any:
    """Run a kernel as Python; or raise `NeedsMachineCode`, once the second process has made that if it can."""
    kernel = _cold(function, arguments)
    if kernel is None:
        raise NeedsMachineCode
    with suppress(NeedsMachineCode):
        return _interpreted(kernel, arguments)
    kernel.seconds = max(kernel.seconds, _PATIENCE_SECONDS)
    if _queue.start(kernel):
        while not kernel.is_over.wait(POLL_SECONDS):
            _announce()
            poll()
    raise NeedsMachineCode


def with_machine_code(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Call a kernel, and compile it first if need be."""
    # A full disk fails the writing of a kernel's cache, but the machine code stays in memory for the next try.
    for _ in range(_MOST_CACHE_FAILURES):
        with suppress(OSError):
            return function(*arguments)
    return function(*arguments)


def while_compiling(function: Any, arguments: tuple[Any, ...]) -> Callable[[], bool]:
    """For a caller that has another way to get on: return a test of whether it should still do so."""
    kernel, started = _cold(function, arguments), time.monotonic()

    def should_go_on() -> bool:
        if kernel is None:
            return False
        kernel.seconds = max(kernel.seconds, time.monotonic() - started)
        return not kernel.is_over.is_set() if _queue.start(kernel) else kernel.seconds < _PATIENCE_SECONDS

    return should_go_on


def _cold(function: Any, arguments: tuple[Any, ...]) -> _ColdKernel | None:
    """Load a kernel from the cache. Return it if it is not there, and is worth doing without."""
    if os.environ.get(WAIT) == "1" or not is_jitted(function):
        return None
    if function not in _queue.kernels:
        signature, token = tuple(map(function.typeof_pyval, arguments)), _may_compile.set(False)
        try:
            function.compile(signature)
            return None
        except NeedsMachineCode:
            _queue.kernels.setdefault(function, _ColdKernel(function, signature))
        except OSError:  # It was compiled after all, and only the cache could not be written.
            return None
        finally:
            _may_compile.reset(token)
    return _queue.kernels[function]


def _interpreted(kernel: _ColdKernel, arguments: tuple[Any, ...]) -> Any:
    from sdn_solvers.interpreting import arrays_in, interpret

    outer_check, last, stops = current_check(), time.monotonic(), list[Exception]()

    def check() -> None:
        nonlocal last
        try:
            outer_check()
        except Exception as stop:
            stops.append(stop)
            raise
        now = time.monotonic()
        kernel.seconds, last = kernel.seconds + now - last, now
        if not kernel.is_submitted and _queue.seconds > _TRIVIAL_SECONDS:
            _queue.start(kernel)
        if kernel.is_over.is_set() or kernel.seconds > _PATIENCE_SECONDS:
            raise NeedsMachineCode

    check()
    arrays = [*arrays_in(arguments)]
    if sum(array.nbytes for array in arrays) > _MOST_SAVED_BYTES:
        raise NeedsMachineCode
    saved = [array.copy() for array in arrays]
    try:
        with watching(check):
            result = interpret(kernel.function, arguments)
    except Exception:  # Python raises in some places where machine code goes on, as with an infinity.
        if stops:
            raise
        for array, before in zip(arrays, saved):
            if array.flags.writeable:
                array[...] = before
        raise NeedsMachineCode from None
    kernel.seconds += time.monotonic() - last
    return result


@cache
def _announce() -> None:
    """Say once why a first run is slow."""
    say("Compiling the solver for this machine. It takes some seconds, once for each cache folder.")


def _watch_the_compiler() -> None:
    from numba.core.event import Listener, register

    class Watcher(Listener):
        def on_start(self, started: Any) -> None:
            if not _may_compile.get():
                raise NeedsMachineCode
            with suppress(AttributeError, KeyError):
                if started.data["dispatcher"].py_func.__module__.startswith("sdn_"):
                    _announce()

        def on_end(self, ended: Any) -> None:
            pass

    register("numba:compile", Watcher())


with suppress(ImportError):
    _watch_the_compiler()
