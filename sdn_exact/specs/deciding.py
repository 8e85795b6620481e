"""Deciding a claim on its whole domain, by each of its routes in turn."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.query import COMPOSITION, JACOBIAN, JACOBIAN_ON_RECORDS, Claim, Query, Witness
from sdn_exact.encoding.sigmoid import DIGITS, SigmoidClaim
from sdn_exact.errors import DomainError
from sdn_exact.model.domain import Domain
from sdn_exact.runtime.work import STOPS, Work, stop_reason
from sdn_exact.specs.branch_and_bound.search import BranchAndBound
from sdn_exact.specs.branch_and_bound.stages import StagedSearch
from sdn_exact.specs.counterexamples import steps_along, steps_on_a_line, tidied
from sdn_exact.specs.jumps import across_a_jump
from sdn_exact.specs.record_search import RecordSearch, Refuted
from sdn_exact.specs.verdicts import Holds, Undecided, Verdict, Violated
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from sdn_exact.formats.records import Rows

_Claim = TypeVar("_Claim", bound=Claim)


def verdict_on(claim: Claim, work: Work, routes: tuple[str, ...], data: Rows | None = None) -> Verdict:
    """Decide a claim in the time that there is, with a climb among valid records, and from `data`, alongside."""
    searches: list[StagedSearch] = []
    try:
        with work.timed(), RecordSearch(claim, data).alongside():
            require_a_point(claim.witness_box, work)
            if isinstance(claim, SigmoidClaim):
                return _decide_by_refining(claim, work, searches)
            return decide(claim, work, routes, searches)
    except Refuted as found:
        return found.verdict
    except STOPS as stop:
        return Undecided(claim, stop_reason(stop), searches[-1].closed_share() if searches else 0.0)


def require_a_point(domain: Domain, work: Work) -> None:
    """Refuse constraints that contradict each other, since every claim would then hold."""
    if domain.constraints:
        some_point(domain, work)


def some_point(domain: Domain, work: Work) -> Vector:
    """Return an input that the domain admits, or refuse a domain that has none."""
    circuit = Circuit(domain)
    found = BranchAndBound([Query(circuit, TRUE, circuit.domain, (circuit.variables,))], work).first_point()
    if found is None:
        raise DomainError("No input meets all the bounds, marks and constraints of the domain. Loosen one.")
    return found[0].vectors(found[1])[0]


def _decide_by_refining(claim: SigmoidClaim, work: Work, searches: list[StagedSearch]) -> Verdict:
    """Narrow the bounds on the thresholds' logits until no value within them gives a violation, or every value does."""
    for digits in DIGITS:
        claim = replace(claim, digits=digits)
        searches[:] = [search := StagedSearch(claim, COMPOSITION, work)]
        found = search.first_point()
        if found is None:
            return Holds(claim, COMPOSITION, search.records)
        if not claim.is_violated_by(found[0].vectors(found[1])):
            found = StagedSearch(claim.strengthened(digits), COMPOSITION, work).first_point()
        if found is not None:
            witness = found[0].vectors(found[1])
            return Violated(claim, tidied(claim, witness) or witness)
    return Undecided(
        claim,
        f"The answer turns on a probability that equals its threshold to {DIGITS[-1]} digits, as in a test of "
        "equality. No rational input gives a rational probability other than 0.5: ask about a range instead.",
    )


def decide(
    claim: Claim, work: Work, routes: tuple[str, ...], searches: list[StagedSearch] | None = None
) -> Holds | Violated:
    """Take the routes in turn. A slope that breaks the claim between two whole numbers decides nothing.

    The search under way is kept in `searches`, for a caller that stops it.
    """
    searches = [] if searches is None else searches
    if witness := across_a_jump(claim, work):
        return Violated(claim, tidied(claim, witness) or witness)
    for route in routes:
        if route == JACOBIAN and JACOBIAN_ON_RECORDS in routes:  # The slope that was found lies in the box too.
            continue
        searches[:] = [search := StagedSearch(claim, route, work)]
        found = search.first_point()
        if found is None:
            return Holds(claim, route, search.records)
        vectors = found[0].vectors(found[1])
        if route == JACOBIAN_ON_RECORDS:
            witness = next(filter(claim.is_violated_by, steps_on_a_line(claim.box, *vectors)), None)
        else:
            witness = secant(claim, vectors) if route == JACOBIAN else vectors
        if witness := witness and tidied(claim, witness):
            return Violated(claim, witness)
    raise ArithmeticError("a point of the query does not violate the claim")


def over_the_reals(claim: _Claim) -> _Claim:
    """Return the claim on the box around its domain, without marks or constraints."""
    return replace(cast(Any, claim), box=claim.box.relaxed())


def secant(claim: Claim, tangent: Witness) -> Witness:
    """Return two real inputs that violate a claim, given a point and a direction in which the derivative does."""
    return next(filter(over_the_reals(claim).is_violated_by, steps_along(claim.box, *tangent)))
