"""The choice between the plain search and the compiled one, which loads numba."""

from __future__ import annotations

from functools import lru_cache

from sdn_exact.geometry.lp.plain_search import PlainSearch
from sdn_exact.model.forms import Forms
from sdn_exact.runtime.solvers import HIGHS
from sdn_solvers.matrix import Array


def new_search(
    solver: str, forms: Forms, length: int, logging: bool = False, known: Array | None = None
) -> PlainSearch:
    if solver == HIGHS:
        return PlainSearch(forms, length, logging, known)
    from sdn_exact.geometry.lp.driver import CompiledSearch

    return CompiledSearch(forms, length, logging, known)


@lru_cache(4)
def search_for(solver: str, forms: Forms, length: int) -> PlainSearch:
    """Keep the flat network and the buffers between small searches."""
    return new_search(solver, forms, length)
