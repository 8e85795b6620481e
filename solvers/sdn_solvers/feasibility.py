"""The feasibility problem that the clause searches decide."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from sdn_solvers.literals import Clause, Literal, Rules
from sdn_solvers.matrix import Matrix


@dataclass(frozen=True)
class FeasibilityProblem:
    """Is there a point of the open cube, on `plane` if there is one, where a literal of each clause holds strictly?

    An explicit row is a clause of one literal. No literal's form vanishes on the whole plane, or the whole cube.
    """

    forms: Matrix
    clauses: tuple[Clause, ...]
    plane: int | None = None

    @staticmethod
    def inside(forms: Matrix, rules: Rules) -> FeasibilityProblem:
        """Ask whether the points that meet the rules have an interior."""
        return FeasibilityProblem(
            forms, _settled(rules, {t: 0 for t, form in enumerate(forms.numerators) if not any(form)})
        )

    @staticmethod
    def across(forms: Matrix, wall: Literal, here: Rules, there: Rules) -> FeasibilityProblem:
        """Ask whether a patch of the wall's hyperplane has `here` on the wall's side and `there` on the other."""
        plane = forms.numerators[wall.hyperplane] * wall.sign
        pivot = next((j for j, entry in enumerate(plane[:-1]) if entry), None)
        if pivot is None:
            return FeasibilityProblem(forms, ((),))
        rows = forms.numerators
        candidates = (rows[:, -1] * plane[pivot] == rows[:, pivot] * plane[-1]).nonzero()[0].tolist()
        sides = {
            t: rows[t, pivot] * plane[pivot]
            for t in candidates
            if all(rows[t] * plane[pivot] == plane * rows[t, pivot])
        }
        clauses = _settled(here, sides) + _settled(there, {hyperplane: -side for hyperplane, side in sides.items()})
        return FeasibilityProblem(forms, tuple(dict.fromkeys(clauses)), wall.hyperplane)

    def assuming(self, literals: Iterable[Literal]) -> FeasibilityProblem:
        return FeasibilityProblem(self.forms, (*((literal,) for literal in literals), *self.clauses), self.plane)


def _settled(rules: Rules, known: dict[int, int]) -> tuple[Clause, ...]:
    """Decide the literals whose forms have a known sign, and make the others strict."""
    return tuple(
        tuple(Literal(hyperplane, sign) for hyperplane, sign, _ in clause if hyperplane not in known)
        for clause in (*((row,) for row in rules.rows), *rules.clauses)
        if not any(literal.hyperplane in known and literal.holds(known[literal.hyperplane]) for literal in clause)
    )
