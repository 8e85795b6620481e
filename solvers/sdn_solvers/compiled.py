"""How the kernels are compiled."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which the error bounds allow for; NaN and infinity keep their meaning.
# Kernels allocate nothing, so they run without numba's reference counting, which would dominate small calls.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class _Announcer(event.Listener):
    """Says once why a first run is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("sdn_"):
            self.said = True
            print("Compiling the solver for this machine. It takes up to a minute, and is kept.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The machine code is cached on disk."""
    # numba notices changes to the function's own file alone, so its cache is named after all that it may call.
    function.__qualname__ += f"_{_fingerprint(function):08x}"
    dispatcher: Any = _compiled(function, cache=True, no_cfunc_wrapper=True)
    # Loading machine code needs none of the compiler's registries, which take a third of a short command to import.
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return cast(Function, dispatcher)


def part(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _compiled(function, **_INTERNAL)


def inlined(function: Function) -> Function:
    """Compile a small function into each kernel that calls it."""
    return _compiled(function, forceinline=True, **_INTERNAL)


def merged(function: Function) -> Function:
    """Paste a function into its callers before compiling. Each level of calls optimises all that is below it again."""
    return _compiled(function, inline="always", **_INTERNAL)


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = njit(**_OPTIONS, **options)(function)
    resolve = dispatcher.get_call_template
    # Otherwise each constant argument would get a compilation of its own.
    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(types.unliteral, args)), kws)
    return cast(Function, dispatcher)


def _fingerprint(function: Callable[..., Any]) -> int:
    """Return a checksum of the files of the compiled functions that this one's module can reach."""
    seen: set[str] = set()
    waiting = [function]
    while waiting:
        current = waiting.pop()
        if current.__code__.co_filename not in seen:
            seen.add(current.__code__.co_filename)
            waiting += [value.py_func for value in current.__globals__.values() if hasattr(value, "py_func")]
    return sum(map(_checksum, seen)) % 2**32


@cache
def _checksum(path: str) -> int:
    return zlib.crc32(Path(path).read_bytes())
