"""Which solver proposes: our compiled kernels, or HiGHS and numpy alone. The answers are the same."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from sdn_exact.errors import OptionError

AUTO, HIGHS = SOLVERS = ("auto", "highs")

_solver = ContextVar("solver", default=AUTO)


def chosen_solver(solver: str | None = None) -> str:
    """Return the one that is asked for, or else that of the enclosing work."""
    if solver is not None and not (isinstance(solver, str) and solver in SOLVERS):
        raise OptionError(f"There is no solver {solver!r:.40}. Choose from {', '.join(SOLVERS)}.")
    return solver or _solver.get()


@contextmanager
def solving_with(solver: str | None) -> Iterator[None]:
    token = _solver.set(chosen_solver(solver))
    try:
        yield
    finally:
        _solver.reset(token)


def call_with(solver: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Carry the choice to another thread or machine."""
    with solving_with(solver):
        return function(*arguments)
