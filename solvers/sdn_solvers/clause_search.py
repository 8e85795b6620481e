"""The lazy clause search, in exact arithmetic: solve the explicit rows, and branch only on a clause that needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from sdn_solvers.evidence import Conflict, Farkas, Optimum, Point, Refutation, Split
from sdn_solvers.exact_lp import ExactLP
from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.literals import Clause, Literal
from sdn_solvers.matrix import Matrix, Vector

Signs = dict[int, int]


@dataclass(frozen=True)
class Cell:
    """A convex subset, with interior, of a problem's feasible set: all of the cube where `rows` hold."""

    rows: tuple[Literal, ...]
    point: Vector


class ClauseSearch:
    """Searches of one feasibility problem. `tick` is called at each branch, and may raise to stop them.

    `compiled` makes each LP much quicker, but loads numba.
    """

    def __init__(
        self, problem: FeasibilityProblem, tick: Callable[[], None] = lambda: None, compiled: bool = False
    ) -> None:
        self.problem, self.tick, self.compiled = problem, tick, compiled
        self.explicit: Signs = {}
        for clause in problem.clauses:
            if len(clause) == 1:
                self.explicit.setdefault(clause[0].hyperplane, clause[0].sign)

    @cached_property
    def exact_lp(self) -> ExactLP:
        if not self.compiled:
            return ExactLP(self.problem.forms, self.problem.plane)
        from sdn_solvers.filtered_lp import FilteredLP

        return FilteredLP(self.problem)

    def decide(self, signs: Signs | None = None) -> Point | Refutation:
        """Return a feasible point, or a case split that shows that there is none."""
        signs = self.explicit if signs is None else signs
        found, undecided = self._relaxed(signs)
        if not isinstance(found, Point):
            return found
        literal = self._repair(undecided, found.coordinates)
        if literal is None:
            return found
        branches = []
        for sign in (literal.sign, -literal.sign):
            branch = self.decide(signs | {literal.hyperplane: sign})
            if isinstance(branch, Point) or not self._depends(branch, literal.hyperplane):
                return branch
            branches.append(branch)
        return Split(literal, *branches)

    def cells(self, signs: Signs | None = None, clauses: list[Clause] | None = None) -> Iterator[Cell]:
        """Yield disjoint cells that hold the whole feasible set but for a set without interior."""
        signs = self.explicit if signs is None else signs
        found, undecided = self._relaxed(signs, clauses)
        if not isinstance(found, Point):
            return
        # A clause whose hole misses this cell would only cut it for nothing.
        while undecided and isinstance(self.exact_lp.point(_rows(signs | {t: -s for t, s, _ in undecided[0]})), Farkas):
            undecided.pop(0)
        if not undecided:
            yield Cell(_rows(signs), found.coordinates)
            return
        hyperplane, sign, _ = undecided[0][0]
        for side in (sign, -sign):
            yield from self.cells(signs | {hyperplane: side}, undecided)

    def supremum(self, objective: Matrix) -> Optimum | None:
        """Return the least upper bound of a form on the feasible set, or None if that is empty.

        An optimum counts only on a branch with interior, since closed branches have stray flat parts.
        """
        best: Optimum | None = None
        stack, ceiling = [self.explicit], abs(objective.fractions()[:-1]).sum() + objective.fractions()[-1]
        while stack and not (best and best.value == ceiling):
            signs = stack.pop()
            found, undecided = self._relaxed(signs)
            bound = self.exact_lp.maximum(_rows(signs), objective) if isinstance(found, Point) else None
            if not isinstance(bound, Optimum) or (best and bound.value <= best.value):
                continue
            literal = self._repair(undecided, bound.point)
            if literal is None:
                best = bound
            else:
                stack += [signs | {literal.hyperplane: sign} for sign in (-literal.sign, literal.sign)]
        return best

    def _relaxed(self, signs: Signs, clauses: list[Clause] | None = None) -> tuple[Point | Refutation, list[Clause]]:
        """Solve the assumed signs alone, and return what is left of the clauses that they do not satisfy."""
        self.tick()
        undecided = [
            tuple(literal for literal in clause if literal.hyperplane not in signs)
            for clause in (self.problem.clauses if clauses is None else clauses)
            if not any(signs.get(hyperplane) == sign for hyperplane, sign, _ in clause)
        ]
        return self.exact_lp.point(_rows(signs)) if all(undecided) else Conflict(), undecided

    def _repair(self, undecided: list[Clause], point: Vector) -> Literal | None:
        """Return a literal of the shortest clause that the point breaks, or None if it breaks none."""
        hyperplanes = sorted({literal.hyperplane for clause in undecided for literal in clause})
        values = dict(zip(hyperplanes, self.problem.forms.numerators[hyperplanes] @ Matrix.of([*point, 1]).numerators))
        broken = [
            clause for clause in undecided if all(sign * values[hyperplane] <= 0 for hyperplane, sign, _ in clause)
        ]
        broken.sort(key=len)
        return max(broken[0], key=lambda one: one.sign * values[one.hyperplane]) if broken else None

    def _depends(self, refutation: Refutation, hyperplane: int) -> bool:
        """Return False only if the refutation stands without an assumption on that hyperplane."""
        if isinstance(refutation, Split):
            return self._depends(refutation.holds, hyperplane) or self._depends(refutation.fails, hyperplane)
        return isinstance(refutation, Conflict) or any(row.hyperplane == hyperplane for row in refutation.rows)


def _rows(signs: Signs) -> tuple[Literal, ...]:
    return tuple(Literal(hyperplane, sign) for hyperplane, sign in signs.items())
