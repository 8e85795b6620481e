"""Deciding the cases of a claim: by each quicker method that suits them, and the rest by branch and bound."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import groupby, islice
from typing import NamedTuple

from sdn_exact.encoding.alternatives import Alternatives
from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.comparisons import Comparison
from sdn_exact.encoding.limits import TooLarge
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.query import Claim, Query
from sdn_exact.encoding.sigmoid import SigmoidClaim
from sdn_exact.encoding.twins import tie_twins
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import exact_text
from sdn_exact.runtime.solvers import HIGHS
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.attack import Attack, can_attack
from sdn_exact.specs.branch_and_bound.exact import Record
from sdn_exact.specs.branch_and_bound.flat_circuit import FEW_INPUTS
from sdn_exact.specs.branch_and_bound.halving import Halving, can_halve
from sdn_exact.specs.branch_and_bound.head_start import head_start, points_while_halving
from sdn_exact.specs.branch_and_bound.linear_bounds import LEFT, LinearBounds, can_bound
from sdn_exact.specs.branch_and_bound.logic import refutation_by_logic
from sdn_exact.specs.branch_and_bound.search import BranchAndBound, ProofSteps
from sdn_exact.specs.branch_and_bound.sifting import Sifting, pays_to_sift
from sdn_exact.specs.branch_and_bound.switches import SwitchProof, decide_by_switches
from sdn_exact.specs.branch_and_bound.twin_finding import find_twins
from sdn_solvers.matrix import Vector

_CHARACTERS_A_RECORD = 100_000
_LEVELS_AN_ATTACK, _SPLITS_AN_ATTACK, _TASKS_AN_ATTACK = 3, 4, 4
_MANY_NEURONS = 1000


class _Opening(NamedTuple):
    """The first records of a case, and how many queries they leave to the branch and bound."""

    records: Iterable[Record]
    queries: int


@dataclass(frozen=True)
class _Steps:
    """Calling it yields the levels of alternatives; then each case's opening, and the steps of what it left."""

    levels: list[str]
    openings: list[_Opening]
    rest: ProofSteps

    def __call__(self) -> Iterator[Record]:
        yield from ({"alternatives": text} for text in self.levels)
        runs = groupby(self.rest(), key=lambda record: "case" in record)
        queries = (steps for is_heading, steps in runs if not is_heading)
        for case, opening in enumerate(self.openings):
            yield {"case": case}
            left = islice(queries, opening.queries)
            for record in opening.records:
                yield from next(left) if record == LEFT else [record]
            for steps in left:
                yield from steps


class _Found(Exception):
    """Ends the branch and bound from inside one of the other methods. The arguments are a query and a point of it."""


def _alternatives(claim: Claim) -> Alternatives | None:
    """Return those of a formula. After a Sigmoid, they are of one about the logits whose violations are the claim's."""
    formula = claim.strengthened(claim.digits) if isinstance(claim, SigmoidClaim) else claim
    try:
        return Alternatives(formula) if isinstance(formula, ProgramClaim) else None
    except TooLarge:  # They share too many of their parts.
        return None


def _is_large(claim: Claim) -> bool:
    """Halving a box with few inputs decides a formula sooner, unless the network is large."""
    is_formula = isinstance(claim, ProgramClaim)
    return is_formula and (len(claim.witness_box.free) > FEW_INPUTS or claim.network.first_signals[-1] > _MANY_NEURONS)


def _is_square(rounds: float) -> bool:
    """Attacks come at square numbers of rounds, so their share of a long search falls."""
    return math.sqrt(rounds).is_integer()


class StagedSearch:
    """It answers as `BranchAndBound` does. A claim about one network that is not a formula goes straight to that."""

    def __init__(self, claim: Claim, route: str, work: Work) -> None:
        self._claim, self._work = claim, work
        self._openings: list[_Opening] = []
        self._levels: list[str] = []
        self._attack: Attack | None = None
        self._attacked: Sequence[int] = ()
        self._search = BranchAndBound(self._left_open(self._cases(route)), work)
        self._search.after_task, self._tasks = self._after_task, 0

    def first_point(self) -> tuple[Query, Vector] | None:
        try:
            return self._search.first_point()
        except _Found as found:
            return found.args[0], found.args[1]

    @property
    def records(self) -> _Steps:
        """The proof of a search that ended without a point."""
        return _Steps(self._levels, self._openings, self._search.records)

    def closed_share(self) -> float:
        """Return at least how much of the search tree is closed. The queries of the branch and bound weigh alike."""
        shares = self._search.closed_shares()
        return sum(shares) / len(shares) if shares else 0.0

    def _cases(self, route: str) -> Iterator[Query]:
        """Yield the claim's cases, but for those of a formula that its network and its boxes alone decide."""
        claim, alternatives = self._claim, _alternatives(self._claim)
        if alternatives is None:
            yield from claim.queries(route)
            return
        sifts = not isinstance(claim, SigmoidClaim) and pays_to_sift(alternatives)
        if can_attack(alternatives.claim) and (sifts or _is_large(claim)):
            self._attack, self._attacked = Attack(alternatives), range(len(alternatives.own))
            self._attack_once()
        if not sifts:
            yield from claim.queries(route)
            return
        sifting = Sifting(alternatives)
        for depth, self._attacked in enumerate(sifting.levels()):
            if depth % _LEVELS_AN_ATTACK == 0:
                self._attack_once()
        self._levels += sifting.texts
        self._attack_once()
        yield from alternatives.queries(self._attacked)

    def _after_task(self) -> None:
        self._tasks += 1
        if _is_square(self._tasks / _TASKS_AN_ATTACK):
            self._attack_once()

    def _attack_once(self, hint: Vector | None = None) -> None:
        if self._attack is not None and (point := self._attack.round(self._attacked, hint)):
            circuit = Circuit(Domain(point, point))
            raise _Found(Query(circuit, TRUE, TRUE, (circuit.variables,)), ())

    def _left_open(self, queries: Iterable[Query]) -> Iterator[Query]:
        for query in queries:
            records, left = self._open(query) if isinstance(self._claim, Comparison | ProgramClaim) else ([], [query])
            self._openings.append(_Opening(records, len(left)))
            yield from left

    def _open(self, query: Query) -> tuple[Iterable[Record], list[Query]]:
        if records := refutation_by_logic(query):
            return records, []
        if isinstance(decided := decide_by_switches(query), SwitchProof):
            return decided, []
        if decided is not None:
            raise _Found(query, decided)
        bounds = LinearBounds(query) if _is_large(self._claim) and can_bound(query) else None
        if bounds is not None and bounds.is_closed:
            return bounds.finish()
        records = []
        if twins := find_twins(query):
            query = replace(query, circuit=query.circuit.copy())
            tie_twins(query.circuit, twins)
            records.append({"twins": [[earlier, later, exact_text(ratio)] for earlier, later, ratio in twins]})
        elif bounds is not None:
            self._split(bounds, query)
            return bounds.finish()
        has_two_networks = query.circuit.has_twins or isinstance(self._claim, Comparison)
        if not can_halve(query):
            return records, [query]
        is_plain = self._work.solver == HIGHS
        halving = self._halved(query) if has_two_networks or is_plain else head_start(query, self._work)
        if halving is None:
            return records, [query]
        if not isinstance(halving, Halving):
            raise _Found(query, halving)
        text, size = halving.text, _CHARACTERS_A_RECORD
        records += [{"halves": text[first : first + size]} for first in range(0, len(text), size)]
        return records, halving.open_queries()

    def _split(self, bounds: LinearBounds, query: Query) -> None:
        self._attack_once()
        with self._work.bar("bounds", "splits") as advance:
            for splits, inputs in enumerate(bounds.search(), 1):
                if _is_square(splits / _SPLITS_AN_ATTACK):
                    self._attack_once(query.vectors([*map(Fraction, inputs.tolist())])[0])
                advance(1)

    def _halved(self, query: Query) -> Halving | Vector:
        halving = Halving(query, self._work)
        return next((point for point in points_while_halving(halving) if point is not None), halving)
