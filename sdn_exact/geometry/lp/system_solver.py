"""Deciding a long run of an argument's systems, most of which have the same forms as the one before."""

from __future__ import annotations

from sdn_exact.geometry.lp.exact_search import tree_of
from sdn_exact.geometry.problems import problem_of
from sdn_exact.obligations.systems import ClauseSystem, ScaledForm
from sdn_exact.obligations.trees import POINT_BITS, REFUTED, WITNESS
from sdn_solvers.clause_search import ClauseSearch

_MOST_LITERALS_A_FORM = 4  # Each door's clauses name a form once at most, on each side of a wall.


class SystemSolver:
    """Keeps the last system's forms loaded in the compiled search. Unless `compiled`, it never loads numba."""

    def __init__(self, compiled: bool = True) -> None:
        self.compiled = compiled
        self._forms: dict[int, ScaledForm] | None = None
        self._room = 0

    def answer(self, system: ClauseSystem) -> list[int]:
        """Return the words of a point of the system, or those of a refutation, which start with `REFUTED`."""
        if not self.compiled:
            return tree_of(ClauseSearch(problem_of(system)).decide())
        self._load(system)
        found = self._filter.search_codes(system.rows, system.clauses, system.plane)
        if found is None:
            return tree_of(ClauseSearch(problem_of(system), compiled=True).decide())
        if isinstance(found, list):
            return [REFUTED, *found]
        return [WITNESS, *(found * 2.0**POINT_BITS).astype("int64").tolist()]

    def _load(self, system: ClauseSystem) -> None:
        from sdn_solvers.filtered_lp import FilteredLP

        literals = sum(map(len, system.clauses))
        if system.forms != self._forms or literals > self._room:
            self._forms, self._room = system.forms, max(literals, _MOST_LITERALS_A_FORM * len(system.forms))
            self._filter = FilteredLP(problem_of(system), self._room)
