"""The exact box around the inputs that a formula's linear constraints allow, such as a triangle."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.program import MAX_CASES, UNLIMITED, PartialBox, Program
from sdn_exact.errors import DomainError
from sdn_solvers.evidence import Farkas
from sdn_solvers.exact_lp import ExactLP
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Matrix
from sdn_solvers.stopping import polling

MAX_WORK = 4_000_000
"""Of all LPs together: constraints × inputs × missing bounds."""


def polytope_cover(program: Program) -> list[PartialBox]:
    """Return boxes that hold every violation, judging by all comparisons of inputs alone.

    A bound that no comparison of one input states is the exact optimum of an LP, or infinite if there is none.
    """
    cases = [[_Polyhedron(forms) for forms in _independent(case)] for case in _cases(program)]
    if sum(part.work for parts in cases for part in parts) > MAX_WORK:
        raise DomainError("Too many inputs are bounded only by linear constraints. Assert a bound on each side.")
    cover = []
    for parts in cases:
        boxes = [part.box() for part in polling(parts)]
        if None not in boxes:
            cover.append({index: ends for box in boxes if box for index, ends in box.items()})
    return cover


def _cases(program: Program) -> list[list[Form]]:
    """Return lists of forms, such that at every violation the forms of some list are all >= 0."""
    covers: list[list[list[Form]]] = []
    for step in polling(program.truths):
        parts = [covers[part] for part in step.parts]
        if step.kind == "and":
            cases: list[list[Form]] = [[form for part in parts if len(part) == 1 for form in part[0]]]
            for part in sorted((part for part in parts if len(part) != 1), key=len):
                if len(cases) * len(part) <= MAX_CASES:  # Leaving a conjunct out can only widen the box.
                    cases = [old + new for old in cases for new in part]
        elif step.kind == "or":
            cases = [case for part in parts for case in part]
            cases = cases if all(cases) and len(cases) <= MAX_CASES else [[]]
        elif step.forms[0].is_constant:
            cases = [[]] if step.forms[0][ONE] >= 0 else []
        else:
            cases = [[step.forms[0]]] if step.forms[0].variables[-1] < program.variables else [[]]
        covers.append(cases)
    return covers[-1]


def _independent(forms: Sequence[Form]) -> Iterable[list[Form]]:
    """Split the forms into groups that share no input."""
    leaders: dict[int, int] = {}

    def leader(index: int) -> int:
        while leaders.setdefault(index, index) != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    for form in forms:
        first, *others = form.variables
        for other in others:
            leaders[leader(other)] = leader(first)
    groups: dict[int, list[Form]] = {}
    for form in forms:
        groups.setdefault(leader(form.variables[0]), []).append(form)
    return groups.values()


class _Polyhedron:
    """The points where some forms are all >= 0.

    The LP solver needs a bounded box, so a missing side is put at ±reach. An answer counts only if its multipliers do
    not lean on such a side, for then they prove it everywhere. By Cramer's rule and Hadamard's inequality, a reach
    above the product of the largest rows' norms holds a feasible point and an optimal one, if there are any.
    """

    def __init__(self, forms: Sequence[Form]) -> None:
        self.forms = forms
        self.rows = [form for form in forms if len(form.variables) > 1]
        self.stated: PartialBox = {index: UNLIMITED for form in forms for index in form.variables}
        for form in forms:
            if len(form.variables) == 1:
                [index] = form.variables
                (low, high), edge = self.stated[index], -form[ONE] / form[index]
                self.stated[index] = (max(low, edge), high) if form[index] > 0 else (low, min(high, edge))
        self.missing = [(i, side) for i, ends in self.stated.items() for side in (0, 1) if ends[side] in UNLIMITED]
        self.work = len(self.rows) * len(self.stated) * max(len(self.missing), 1)

    def box(self) -> PartialBox | None:
        """Return the stated bounds with the missing ones filled in, or None if there is no point."""
        if any(low > high for low, high in self.stated.values()):
            return None
        if not self.rows:
            return self.stated
        sizes = [abs(Fraction(form.terms.get(ONE, 0), min(_slopes(form)))) for form in self.forms]
        modest = 4 * math.ceil(sum(sizes) + 1)
        norms = sorted(sum(map(abs, form.terms.values())) for form in self.forms)
        found = self._box_within(modest)  # Floats can guide these LPs, and nearly always they are enough.
        if found is None or any(found[index][side] in UNLIMITED for index, side in self.missing):
            found = self._box_within(max(modest, math.prod(norms[-len(self.stated) :]) + 1))
        return found

    def _box_within(self, reach: int) -> PartialBox | None:
        ends = {i: (Fraction(max(low, -reach)), Fraction(min(high, reach))) for i, (low, high) in self.stated.items()}
        center = {index: (low + high) / 2 for index, (low, high) in ends.items()}
        radii = {index: high - center[index] for index, (_, high) in ends.items()}

        def on_cube(form: Form) -> list[Fraction | int]:
            slopes = [form[index] * radius if index in form.terms else 0 for index, radius in radii.items()]
            return [*slopes, _at(form, center)]

        programs = ExactLP(Matrix.of([*map(on_cube, self.rows)]))
        literals = [Literal(n, 1, strict=False) for n in range(len(self.rows))]
        if isinstance(programs.maximum(literals, Matrix.zeros(len(radii) + 1)), Farkas):
            return None
        found = {index: list(stated) for index, stated in self.stated.items()}
        for index, side in self.missing:
            sign = 1 if side else -1
            objective = Form.variable(index, sign)
            best = programs.maximum(literals, Matrix.of(on_cube(objective)))
            if not isinstance(best, Farkas):
                found[index][side] = sign * self._proved_maximum(objective, best.multipliers)
        return {index: (low, high) for index, (low, high) in found.items()}

    def _proved_maximum(self, objective: Form, multipliers: Sequence[Fraction]) -> Fraction | float:
        """Bound objective + Σ multiplier · row, which is at least the objective, by the stated bounds alone."""
        total = Form.sum([objective, *(row * y for row, y in zip(self.rows, multipliers) if y > 0)])
        ends = {index: self.stated[index][1 if total.terms[index] > 0 else 0] for index in total.variables}
        if any(end in UNLIMITED for end in ends.values()):
            return math.inf
        return _at(total, {index: Fraction(end) for index, end in ends.items()})


def _slopes(form: Form) -> list[int]:
    return [abs(form.terms[index]) for index in form.variables]


def _at(form: Form, point: dict[int, Fraction]) -> Fraction:
    return sum((form[index] * point[index] for index in form.variables), form[ONE])
