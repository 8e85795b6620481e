"""The compiled clause search, for one question given in exact numbers."""

from __future__ import annotations

import numpy as np

from sdn_solvers.compiled import kernel
from sdn_solvers.filtered_search import CLAUSES, EMPTY, FOUND, ROWS, TRACE, Solver, new_solver, search
from sdn_solvers.planes import rounding_errors
from sdn_solvers.rules import Question
from sdn_solvers.simplex import start

_TRACE_WORDS = 1 << 20


def float_answer(question: Question) -> tuple[float, ...] | list[int] | None:
    """Return a point, or the words of a refutation, that floats have made sure of; or None if they are in doubt."""
    codes = [[2 * test + (sign < 0) for test, sign, _ in clause] for clause in question.clauses]
    rows = {clause[0] for clause in codes if len(clause) == 1}
    if question.plane is not None or not all(codes) or any(code ^ 1 in rows for code in rows):
        return None
    # A literal whose test only reaches zero at the cube's surface is beyond floats, so it is split off exactly.
    clauses, forms = [clause for clause in codes if len(clause) > 1], question.forms.floats
    never = sorted({code for clause in clauses for code in clause if _never_holds(question, code)})
    opening = [word for code in never for word in (-1 - code, 1, code >> 1, 1 - 2 * (code & 1))]
    clauses = [[code for code in clause if code not in never] for clause in clauses]
    literals = [code for clause in clauses for code in clause]
    solver = new_solver(len(forms), forms.shape[1] - 1, 2, len(set(literals)) + 1, sum(map(len, codes)), _TRACE_WORDS)
    lp, explicit = solver.lp, np.array(sorted(rows), np.int64)
    with np.errstate(all="ignore"):
        lp.forms[:], lp.errors[:], lp.norms[:] = forms, rounding_errors(forms), abs(forms[:, :-1]).sum(1)
    lp.rows[: len(rows)], solver.signs[explicit >> 1] = explicit, 1 - 2 * (explicit & 1)
    solver.literals[: len(literals)] = literals
    solver.clause_starts[1 : len(clauses) + 1] = np.cumsum([*map(len, clauses)])
    solver.counts[[ROWS, CLAUSES]] = len(rows), len(clauses)
    answer = _search(solver)
    if answer == FOUND:
        return tuple(solver.witness.tolist())
    return opening + solver.trace[: solver.counts[TRACE]].tolist() if answer == EMPTY else None


def _never_holds(question: Question, code: int) -> bool:
    *slopes, constant = question.forms.numerators[code >> 1]
    return sum(map(abs, slopes)) <= (constant if code & 1 else -constant)


@kernel
def _search(solver: Solver) -> int:
    start(solver.lp, 0, -1)
    return search(solver, 0, 0, solver.witness)  # The witness starts as the cube's centre, which is a fair hint.
