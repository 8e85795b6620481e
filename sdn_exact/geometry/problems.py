"""The feasibility problems that keys give: whether a region exists, and whether two regions meet."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.obligations.systems import ClauseSystem
from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.literals import Literal, Rules, literal_of
from sdn_solvers.matrix import Matrix


def region_problem(forms: Forms, key: Key) -> FeasibilityProblem:
    """Ask whether the inputs with this key have an interior."""
    return FeasibilityProblem.inside(forms.hyperplanes(key), forms.rules(key))


def contact_problem(
    forms: Forms, here: Key, there: Key, wall: Literal, extra: tuple[Sequence[Literal], ...] = ((), ())
) -> FeasibilityProblem:
    """Ask whether two keys, which agree before the wall's unit, meet on the wall; each side may have `extra` rows.

    Up to the wall's stage they share their hyperplanes. The later ones of `there` are numbered from
    `hyperplane_count` on.
    """
    shared = forms.first_hyperplanes[forms.stage_of_hyperplane(wall.hyperplane) + 1]

    def renumbered(literals: Iterable[Literal]) -> tuple[Literal, ...]:
        return tuple(
            one if one.hyperplane < shared else Literal(one.hyperplane + forms.hyperplane_count, *one[1:])
            for one in literals
        )

    mine, theirs, hyperplanes = forms.rules(here), forms.rules(there), forms.hyperplanes(here)
    padding = Matrix.zeros(forms.hyperplane_count + shared - len(hyperplanes), forms.dimension + 1)
    return FeasibilityProblem.across(
        Matrix.join([hyperplanes, padding, forms.hyperplanes(there)[shared:]]),
        wall,
        Rules((*mine.rows, *extra[0]), mine.clauses),
        Rules(renumbered((*theirs.rows, *extra[1])), tuple(map(renumbered, theirs.clauses))),
    )


def problem_of(system: ClauseSystem) -> FeasibilityProblem:
    """Put a system as the solvers take it."""
    common = math.lcm(*{denominator for _, denominator in system.forms.values()})
    forms = np.zeros((max(system.forms, default=0) + 1, system.dimension + 1), dtype=object)
    for hyperplane, (row, denominator) in system.forms.items():
        forms[hyperplane] = [entry * (common // denominator) for entry in row]
    clauses = (*zip(sorted(system.rows)), *system.clauses)
    return FeasibilityProblem(
        Matrix(forms, common), tuple(tuple(map(literal_of, clause)) for clause in clauses), system.plane
    )
