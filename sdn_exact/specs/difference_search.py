"""The search for two networks' largest difference: halving, and then `maximize` on the boxes that it leaves."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache

from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.comparisons import CloseClaim
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.twins import Twin, matching_twins, tie_twins
from sdn_exact.model.numbers import outward
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.halving import Halving, OpenBox, can_halve
from sdn_exact.specs.branch_and_bound.tasks import sample_point
from sdn_exact.specs.branch_and_bound.twin_finding import find_twins
from sdn_exact.specs.deciding import some_point
from sdn_exact.specs.maximize import Extended, Maximum, maximize_excess
from sdn_solvers.matrix import Vector

_SAMPLE_EVERY = 16


def greatest_difference(claim: CloseClaim, work: Work) -> Maximum:
    """Return proved bounds on the excess of a claim whose epsilon is 0, and the best input, even after a stop."""
    search = _Search(claim, work)
    with search.found.until_stopped(), work.timed():
        search.run()
    return replace(search.found, upper=max(search.found.lower, search.ceiling()))


class _Search:
    def __init__(self, claim: CloseClaim, work: Work) -> None:
        self.found = Maximum(lower=Fraction())
        self._claim, self._work = claim, work
        self._halving: Halving | None = None

    def run(self) -> None:
        self._offer(some_point(self._claim.box, self._work))
        first, second = self._claim.runs()
        circuit, excesses = first.circuit, [form for form in self._claim.excesses(first, second) if form.terms]
        whole = _exceeding_any(circuit, excesses)
        twins = matching_twins(first, second) or find_twins(whole)
        boxes = [OpenBox(([0.0] * circuit.inputs, circuit.tops), [math.inf] * len(excesses))]
        if excesses and can_halve(whole):
            boxes = self._halve(whole, excesses, twins)
        floor = Fraction(self.found.lower)
        rest = maximize_excess(_parts(circuit, excesses, floor, twins, boxes), self._work)
        best = rest.best or self.found.best
        self.found.stop, self.found.upper = rest.stop, floor + rest.upper
        self.found.lower, self.found.best = floor + rest.lower, best

    def ceiling(self) -> Extended:
        by_halving = math.inf if self._halving is None else self._halving.ceiling
        return min(self.found.upper, by_halving if by_halving == math.inf else Fraction(by_halving))

    def _halve(self, whole: Query, excesses: Sequence[Form], twins: Sequence[Twin]) -> list[OpenBox]:
        tied = replace(whole, circuit=whole.circuit.copy())
        rewritten = tie_twins(tied.circuit, twins)
        watched = [(tied.circuit.watch(form), tied.circuit.watch(form.substituted(rewritten))) for form in excesses]
        halving = self._halving = Halving(tied, self._work, watched)
        for turn, (centre, margin) in enumerate(halving.candidates()):
            if margin > 0:
                self._offer(whole.vectors([*map(Fraction, centre)])[0])
            if turn % _SAMPLE_EVERY == 0 and (sampled := sample_point(whole, turn, climb=True)):
                self._offer(whole.vectors(sampled)[0])
            halving.threshold = outward(self.found.lower, -math.inf)
        return halving.open_boxes()

    def _offer(self, point: Vector) -> None:
        difference = self._claim.difference_at(point)
        if self._claim.box.admits(point) and (self.found.best is None or difference > self.found.lower):
            self.found.lower, self.found.best = difference, (point,)


def _exceeding_any(circuit: Circuit, excesses: Sequence[Form]) -> Query:
    circuit = circuit.copy()
    return Query(circuit, TRUE, circuit.some(map(circuit.above, excesses)), (circuit.variables,))


def _parts(
    circuit: Circuit, excesses: Sequence[Form], floor: Fraction, twins: Sequence[Twin], boxes: Sequence[OpenBox]
) -> Iterator[Query]:
    """Yield a query for each excess on each box where it may pass the floor, the highest ceilings first."""

    @cache
    def query(number: int) -> Query:
        whole = Query.exceeding(circuit, TRUE, excesses[number] - floor, (circuit.variables,))
        tie_twins(whole.circuit, twins)
        return whole

    parts = [(ceiling, number, box.bounds) for box in boxes for number, ceiling in enumerate(box.ceilings)]
    for ceiling, number, bounds in sorted(parts, reverse=True):
        if ceiling > floor:
            yield replace(query(number), within=bounds)
