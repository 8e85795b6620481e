"""Running a kernel's source as Python. Its error bounds hold for sums in any order, so they hold here too."""

from __future__ import annotations

import builtins
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from operator import itemgetter
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll

_CALLS_A_POLL = 256
_calls = count()
_translating = threading.Lock()
_namespaces: dict[str, dict[str, Any]] = {}


def interpret(kernel: Any, arguments: tuple[Any, ...]) -> Any:
    """Call a kernel as Python, with a `poll` now and then. Where a narrow integer would overflow, it raises."""
    with _translating:
        function = _in_python(kernel)
    with np.errstate(all="ignore", over="raise"):
        return _as_returned(function(*map(_with_quick_fields, arguments)))


def arrays_in(value: Any) -> Iterator[Array]:
    """Yield all of a kernel's arguments that it could change."""
    if isinstance(value, tuple):
        for item in value:
            yield from arrays_in(item)
    elif isinstance(value, np.void) and isinstance(value.base, np.ndarray):  # A record lives in an array.
        yield value.base
    elif isinstance(value, np.ndarray):
        yield value


def _with_quick_fields(value: Any) -> Any:
    """View records through a type of our own, since reading an attribute of numpy's would take most of the time."""
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_with_quick_fields, value))
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view(_quick_layout(value.dtype))
    if isinstance(value, np.void) and isinstance(value.base, np.ndarray) and value.base.shape == (1,):
        return _with_quick_fields(value.base)[0]
    return value


@cache
def _quick_layout(layout: Any) -> Any:
    def attribute(name: str) -> property:
        return property(itemgetter(name), lambda record, value: record.__setitem__(name, value))

    return np.dtype((type("QuickRecord", (np.void,), {name: attribute(name) for name in layout.names}), layout))


def _as_returned(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_returned, value))
    return value.item() if isinstance(value, np.number | np.bool_) else value


def _in_python(value: Any) -> Any:
    """Return a compiled function as a Python one that calls only such. Any other value is returned as it is."""
    for (module, name), replacement in _IN_NUMPY.items():
        if module in sys.modules and value is getattr(sys.modules[module], name, replacement):
            return replacement
    if not is_jitted(value):
        return value
    source = value.py_func
    closure = tuple(CellType(_in_python(cell.cell_contents)) for cell in source.__closure__ or ())
    return FunctionType(source.__code__, _namespace(source.__globals__), None, source.__defaults__, closure)


def _namespace(original: dict[str, Any]) -> dict[str, Any]:
    """Copy a module's names. Our modules are left out, since a subroutine that is reached through one has no entry."""
    namespace = _namespaces.setdefault(original["__name__"], {})
    if not namespace:
        namespace["__builtins__"] = _BUILTINS
        for name, value in [*original.items()]:
            if not (isinstance(value, ModuleType) and value.__name__.startswith("sdn_")):
                namespace.setdefault(name, _in_python(value))
    return namespace


def _polling(builtin: Callable[..., Any]) -> Callable[..., Any]:
    def polled(*arguments: Any) -> Any:
        if not next(_calls) % _CALLS_A_POLL:
            poll()
        return builtin(*arguments)

    return polled


def _add_multiple(target: Array, source: Array, factor: float) -> None:
    target += factor * source[: len(target)]


def _add_rows(target: Array, weights: Array, rows: Array, matrix: Array, column: int) -> None:
    target += weights[rows] @ matrix[rows, column : column + len(target)]


_BUILTINS = vars(builtins) | {"range": _polling(range), "len": _polling(len)}  # Every long loop calls one of these.
_IN_NUMPY: dict[tuple[str, str], Callable[..., Any]] = {
    ("sdn_solvers.vectors", "dot"): lambda first, second: first.dot(second[: len(first)]),
    ("sdn_solvers.vectors", "add_multiple"): _add_multiple,
    ("sdn_solvers.vectors", "set_multiple"): lambda target, source, by: np.multiply(source[: len(target)], by, target),
    ("sdn_solvers.vectors", "copy"): lambda target, source: np.copyto(target[: len(source)], source, "unsafe"),
    ("sdn_solvers.vectors", "clear"): lambda target: target.fill(0),
    ("sdn_solvers.row_sums", "add_rows"): _add_rows,
}
"""What is written as LLVM code, or is much quicker in numpy than in a loop."""
