"""How kernels are compiled, cached and called. With `NUMBA_DISABLE_JIT=1` they run as Python, for debugging.

Some parts of numba that are not public make kernels quicker to compile, load or call. Each is used only if it is
there, and no answer depends on it.
"""

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np
from numba import config, njit, types

from sdn_solvers.first_calls import NeedsMachineCode, with_machine_code, without_machine_code
from sdn_solvers.kernel_cache import improve_loading
from sdn_solvers.stopping import in_thread

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

LONG_CALL_ENTRIES = 20_000  # With rows of more entries than this in all, one LP can outlast a timeout's grace.
_COMPILER_FILES = ("references.py", "linking.py")


def _if_supported(**options: bool) -> dict[str, bool]:
    """Keep the undocumented options that this version of numba knows. It would refuse any other."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}


# Sums may be reordered and fused, which the error bounds allow for; NaN and infinity keep their meaning.
# Kernels allocate nothing, so they run without numba's reference counting, which would dominate small calls.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"} | _if_supported(_nrt=False)
_CALLED_BY_PYTHON = _if_supported(no_cfunc_wrapper=True)
_CALLED_BY_KERNELS = _if_supported(no_cfunc_wrapper=True, no_cpython_wrapper=True)
_ALWAYS_INLINED = _if_supported(forceinline=True)
_FREELY_INLINED = _if_supported(forceinline=False)  # Otherwise it would inherit the option of its first caller.

try:
    from sdn_solvers import references  # noqa: F401
    from sdn_solvers.linking import KernelCompiler

    _PIPELINE = {"pipeline_class": KernelCompiler}
except ImportError:
    _PIPELINE = {}

_ready: set[Callable[..., Any]] = set()


def call(function: Callable[..., Result], *arguments: Any, is_long: bool = False) -> Result:
    """Call a kernel so that it can be stopped while it compiles and, if it `is_long`, while it runs.

    Until its machine code is there, it runs as Python: `first_calls` says how.
    """
    if function in _ready:
        return in_thread(function, *arguments) if is_long else function(*arguments)
    with suppress(NeedsMachineCode):
        return without_machine_code(function, arguments)
    result = in_thread(with_machine_code, function, arguments)
    _ready.add(function)
    return result


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The machine code is cached on disk, if any cache folder is writable."""
    if config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # Machine code, too, passes infinity and NaN on in silence.
    # numba notices changes to the function's own file alone, so its cache is named after all that goes into it.
    function.__qualname__ += f"_{fingerprint(function):08x}"
    try:
        dispatcher = _compiled(function, cache=True, **_CALLED_BY_PYTHON)
    except RuntimeError:  # There is no cache folder.
        dispatcher = _compiled(function, **_CALLED_BY_PYTHON)
    if "_nrt" in _OPTIONS:
        improve_loading(dispatcher)
    return dispatcher


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _compiled(function, **_FREELY_INLINED, **_CALLED_BY_KERNELS)


def inlined(function: Function) -> Function:
    """Compile a small function into each kernel that calls it."""
    return _compiled(function, **_ALWAYS_INLINED, **_CALLED_BY_KERNELS)


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = njit(**_OPTIONS, **_PIPELINE, **options)(function)
    with suppress(AttributeError):
        # Otherwise each constant argument would get a compilation of its own.
        resolve, unliteral = dispatcher.get_call_template, types.unliteral
        dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(unliteral, args)), kws)
    return cast(Function, dispatcher)


def fingerprint(function: Callable[..., Any]) -> int:
    """Return a checksum of all that machine code depends on: sources, constants, fields and the compiler's options."""
    options = sorted((name, sorted(value) if isinstance(value, set) else value) for name, value in _OPTIONS.items())
    compiler = [_checksum(__file__), *(_checksum(str(Path(__file__).with_name(name))) for name in _COMPILER_FILES)]
    return zlib.crc32(repr((options, compiler, sorted(_ingredients(function, set())))).encode())


def _ingredients(function: Any, seen: set[str]) -> Iterator[str]:
    """Describe a function's module, and those of the compiled functions that it can reach."""
    path = function.__code__.co_filename
    if path in seen:
        return
    seen.add(path)
    yield str(_checksum(path))
    yield from _record_layouts(function.__globals__)
    for name, value in [*function.__globals__.items()]:
        if isinstance(value, int | float):
            yield f"{name} = {value!r}"
        elif isinstance(value, type) and issubclass(value, tuple):
            yield f"{name}{getattr(value, '_fields', ())}"
            yield from _record_layouts(vars(sys.modules[value.__module__]))
        elif isinstance(source := getattr(value, "__wrapped__", None), FunctionType) and _is_numba(value):
            yield from _ingredients(source, seen)


def _record_layouts(namespace: dict[str, Any]) -> Iterator[str]:
    """Describe a module's record dtypes, and those that its classes hold as `dtype`."""
    for name, value in [*namespace.items()]:
        layout = vars(value).get("dtype") if isinstance(value, type) else value
        if isinstance(layout, np.dtype):
            yield f"{name}{layout.descr}"


def _is_numba(value: object) -> bool:
    return type(value).__module__.startswith("numba.")


@cache
def _checksum(path: str) -> int:
    return zlib.crc32(Path(path).read_bytes())
