"""The compiled clause search, for feasibility problems that are given in exact numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from fractions import Fraction

import numpy as np

from sdn_solvers.compiled import LONG_CALL_ENTRIES, call, kernel
from sdn_solvers.evidence import Farkas, Point
from sdn_solvers.exact_lp import ExactLP, onto_plane
from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.filtered_search import EMPTY, FOUND, INCONCLUSIVE, search
from sdn_solvers.filtered_state import ClauseSolver, new_clause_solver
from sdn_solvers.literals import Literal, code_of, sign_of
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import form_errors
from sdn_solvers.simplex import FEASIBLE, MARGIN, choose_plane, hold_equal, start

_TRACE_WORDS = 1 << 16


class FilteredLP(ExactLP):
    """Tries floats with error bounds first. Its points meet their rows, but need not be deep inside."""

    def __init__(self, problem: FeasibilityProblem, most_literals: int = 0) -> None:
        """`most_literals` makes room for other clauses than the problem's."""
        super().__init__(problem.forms, problem.plane)
        forms, literals = problem.forms.floats, max(most_literals, sum(map(len, problem.clauses)))
        self._solver = new_clause_solver(
            len(forms), self.size, 2, min(literals, len(forms)) + 1, literals, _TRACE_WORDS
        )
        lp = self._solver.lp
        with np.errstate(all="ignore"):
            lp.forms[:], lp.errors[:], lp.norms[:] = forms, form_errors(forms), abs(forms[:, :-1]).sum(1)

    def point(self, rows: Sequence[Literal]) -> Point | Farkas:
        answer = self._search(set(map(code_of, rows)), [])
        if not isinstance(answer, list):
            return answer or super().point(rows)
        terms = [*zip(answer[1::2], answer[2::2])]
        named = (Literal(hyperplane, 1 if weight > 0 else -1, hyperplane != self.plane) for hyperplane, weight in terms)
        return Farkas(tuple(named), tuple(abs(weight) for _, weight in terms))

    def decide(self, clauses: Iterable[Sequence[Literal]]) -> Point | list[int] | None:
        """Return a point, or the words of a refutation, that floats have made sure of; or None if they cannot."""
        codes = [[*map(code_of, clause)] for clause in clauses]
        others = [clause for clause in codes if len(clause) != 1]
        # A literal whose form only reaches zero at the cube's surface is beyond floats, so it is split off exactly.
        never = sorted({code for clause in others for code in clause if self._never_holds(code)})
        opening = [word for code in never for word in (-1 - code, 1, code >> 1, sign_of(code))]
        others = [[code for code in clause if code not in never] for clause in others]
        answer = self._search({clause[0] for clause in codes if len(clause) == 1}, others)
        return opening + answer if isinstance(answer, list) else answer

    def _never_holds(self, code: int) -> bool:
        *slopes, constant = self.forms.numerators[code >> 1]
        return sum(map(abs, slopes)) + sign_of(code) * constant <= 0

    def _search(self, rows: set[int], clauses: list[list[int]]) -> Point | list[int] | None:
        found = self.search_codes(rows, clauses, self.plane)
        if found is None or isinstance(found, list):
            return found
        point = tuple(map(Fraction, found.tolist()))
        return Point(point if self.plane is None else onto_plane(point, self.forms.numerators[self.plane]))

    def search_codes(
        self, rows: Set[int], clauses: Sequence[Sequence[int]], plane: int | None
    ) -> Array | list[int] | None:
        """Like `decide`, for row codes and on any plane. A point is in floats, and has yet to go `onto_plane`."""
        if any(code ^ 1 in rows for code in rows):
            return None
        solver, explicit = self._solver, np.array(sorted(rows), np.int64)
        solver.signs[:] = 0
        solver.lp.rows[: len(rows)], solver.signs[explicit >> 1] = explicit, sign_of(explicit)
        if clauses:
            solver.clause_starts[1 : len(clauses) + 1] = ends = np.cumsum([*map(len, clauses)])
            solver.literals[: ends[-1]] = [code for clause in clauses for code in clause]
        counts = solver.counts
        counts.rows, counts.clauses, counts.trace_words = len(rows), len(clauses), 0
        answer = call(_decide, solver, -1 if plane is None else plane, is_long=solver.lp.forms.size > LONG_CALL_ENTRIES)
        if answer == FOUND:
            return solver.witness.copy()
        return solver.trace[: counts.trace_words].tolist() if answer == EMPTY else None


@kernel
def _decide(solver: ClauseSolver, plane: int) -> int:
    solver.lp.current.plane, solver.lp.current.margin = -1, MARGIN  # The last problem may have had a plane.
    start(solver.lp, 0, -1)
    if plane >= 0:
        choose_plane(solver.lp, plane)
        if hold_equal(solver.lp, 0, plane) != FEASIBLE:
            return INCONCLUSIVE
    return search(solver, 0, 0, solver.witness)  # The last witness, or the cube's centre, is a fair hint.
