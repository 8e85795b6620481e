"""A formula as *alternatives*, each with a box of its own: the formula holds iff one of them does.

Saved proofs number the alternatives and their cases, so this is part of the format: docs/specification-proofs.md.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.limits import Allowance
from sdn_exact.encoding.program import Program, ProgramClaim
from sdn_exact.encoding.query import COMPOSITION, Query
from sdn_exact.encoding.steps import Step
from sdn_solvers.matrix import Array, nearest_float
from sdn_solvers.stopping import polling

Demand = list[list[Form]]
"""It is met where all the forms of one of its lists are at least 0."""


class Conjunction(NamedTuple):
    """Some `truths` that all hold. Then so do the `bounds`, each a form of one coordinate, and the `demands`."""

    truths: list[int]
    bounds: list[Form]
    demands: list[Demand]


class Alternatives:
    """Alternative n is that the conjunctions `shared` and `own[n]` both hold."""

    def __init__(self, claim: ProgramClaim) -> None:
        self.claim, self._truths = claim, claim.program.truths
        self._allowance = Allowance(claim.program.size)
        required = self._parts(len(self._truths) - 1, "and")
        choices = {
            truth: [self._conjunction(self._parts(part, "and")) for part in polling(self._parts(truth, "or"))]
            for truth in required
            if self._truths[truth].kind == "or"
        }
        chosen = max(choices, key=lambda t: (sum(bool(c.bounds) for c in choices[t]), len(choices[t])), default=-1)
        self.shared = self._conjunction([truth for truth in required if truth != chosen])
        self.own = choices.get(chosen, [Conjunction([], [], [])])
        shared_size = sum(1 + len(option) for demand in self.shared.demands for option in demand)
        self._allowance.spend(len(self.own) * shared_size)

    def _parts(self, truth: int, kind: str) -> list[int]:
        """List the truths that a truth joins by `kind`, through nested junctions of that kind or of one part."""
        parts, pending, seen = [], [truth], set[int]()
        while pending:
            if (truth := pending.pop()) not in seen:
                seen.add(truth)
                step = self._truths[truth]
                if step.kind == kind or len(step.parts) == 1:
                    self._allowance.spend(len(step.parts))
                    pending += step.parts[::-1]
                else:
                    parts.append(truth)
        return parts

    def _conjunction(self, truths: list[int]) -> Conjunction:
        """Junctions that lie deeper than a demand can say are left out of it, which only weakens it."""
        bounds, demands = list[Form](), list[Demand]()
        for truth in truths:
            forms = self._truths[truth].forms
            if not forms:
                options = (self._parts(part, "and") for part in self._parts(truth, "or"))
                demands.append([[form for part in option for form in self._truths[part].forms] for option in options])
            elif self.claim.program.bounded(forms[0]) is not None:
                bounds += forms
            else:
                demands.append([[*forms]])
        return Conjunction(truths, bounds, demands)

    def boxes(self, numbers: Sequence[int], coordinates: Sequence[Form]) -> tuple[Array, Array]:
        """Return lower and upper bounds (alternatives, variables), rounded outwards, that the alternatives imply.

        Each coordinate is given as a constant, or as a rising form of a variable of its own. Those count from 0.
        """
        variables = [max(form.terms, default=ONE) for form in coordinates]
        lower, upper = (np.full((1 + len(numbers), 1 + max(variables)), end) for end in (-np.inf, np.inf))
        for row, conjunction in enumerate(polling([self.shared, *(self.own[number] for number in numbers)])):
            for bound in conjunction.bounds:
                index = max(bound.terms)
                if (variable := variables[index]) != ONE:
                    weight, form = bound.terms[index], coordinates[index]
                    constant = bound.terms.get(ONE, 0) * form.denominator + weight * form.terms.get(ONE, 0)
                    edge = nearest_float(-constant, weight * form.terms[variable])
                    if weight > 0:
                        lower[row, variable] = max(lower[row, variable], math.nextafter(edge, -math.inf))
                    else:
                        upper[row, variable] = min(upper[row, variable], math.nextafter(edge, math.inf))
        return np.maximum(lower[1:], lower[0]), np.minimum(upper[1:], upper[0])

    def queries(self, numbers: Iterable[int]) -> Iterator[Query]:
        """Yield cases that have a point iff one of these alternatives does. Those with the same bounds go together."""
        groups: dict[frozenset[Form], list[Conjunction]] = {}
        for number in numbers:
            groups.setdefault(frozenset(self.own[number].bounds), []).append(self.own[number])
        for group in groups.values():
            yield from replace(self.claim, program=self._program(group)).queries(COMPOSITION)

    def _program(self, group: list[Conjunction]) -> Program:
        needed, pending = set[int](), [truth for one in (self.shared, *group) for truth in one.truths]
        while pending:
            if (truth := pending.pop()) not in needed:
                needed.add(truth)
                pending += self._truths[truth].parts
        places = {truth: place for place, truth in enumerate(sorted(needed))}

        def renumbered(truths: Iterable[int]) -> tuple[int, ...]:
            return tuple(places[truth] for truth in truths)

        steps = [self._truths[truth]._replace(parts=renumbered(self._truths[truth].parts)) for truth in places]
        steps += [Step("and", parts=renumbered(one.truths)) for one in group]
        steps.append(Step("or", parts=tuple(range(len(places), len(steps)))))
        steps.append(Step("and", parts=(*renumbered(self.shared.truths), len(steps) - 1)))
        return self.claim.program.with_truths(steps)
