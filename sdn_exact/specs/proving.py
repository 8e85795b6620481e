"""Deciding a specification."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

from sdn_exact.errors import OptionError
from sdn_exact.model.box import Box
from sdn_exact.model.network import Network
from sdn_exact.specs.engine.search import Search
from sdn_exact.specs.jumps import across_a_jump
from sdn_exact.specs.meaning.query import JACOBIAN, Claim, Witness
from sdn_exact.specs.statements import Specification
from sdn_exact.specs.verdicts import Holds, Undecided, Verdict, Violated
from sdn_exact.specs.witnesses import steps_along, tidied
from sdn_exact.work import STOPS, Work, stop_reason


def prove(
    network: Network,
    specification: Specification,
    domain: Box | None = None,
    *,
    logits: bool = False,
    route: str | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Verdict:
    """Decide a specification exactly, for every input of the domain: `Holds`, `Violated`, or `Undecided` if stopped.

    `logits` says that a question about outputs means the values before a final Sigmoid or Softmax.
    `route="composition"` skips the faster route through the Jacobian; the answer is the same.
    """
    work = Work(workers, timeout, scheduler, progress)
    if not isinstance(specification, Specification):
        raise OptionError(f"{specification!r:.60} is not a specification. Give one, such as sx.Monotone(input=0).")
    claim = specification.on(network, domain)
    require_meant_outputs(claim, logits)
    if route not in (None, *claim.routes):
        raise OptionError(f"The route is {route!r:.40}. For this claim give {' or '.join(claim.routes)}.")
    try:
        return decide(claim, work, claim.routes[claim.routes.index(route) if route else 0 :])
    except STOPS as stop:
        return Undecided(claim, stop_reason(stop))


def require_meant_outputs(claim: Claim, logits: bool) -> None:
    if claim.network.dropped and claim.about_values and not logits:
        raise OptionError(
            f"The network ends in {claim.network.dropped}, which the import dropped, so a question about output values "
            "would be answered for another function. If you mean the values before it, add --logits (logits=True)."
        )


def decide(claim: Claim, work: Work, routes: tuple[str, ...]) -> Holds | Violated:
    """Take the routes in turn. A slope that breaks the claim between two whole numbers decides nothing."""
    if witness := across_a_jump(claim, work):
        return Violated(claim, tidied(claim, witness) or witness)
    for route in routes:
        search = Search(claim.queries(route), work)
        found = search.first_point()
        if found is None:
            return Holds(claim, route, search.records)
        vectors = found[0].vectors(found[1])
        if witness := tidied(claim, secant(claim, vectors) if route == JACOBIAN else vectors):
            return Violated(claim, witness)
    raise ArithmeticError("a point of the query does not violate the claim")


def over_the_reals(claim: Claim) -> Any:
    return replace(cast(Any, claim), box=Box(claim.box.lower, claim.box.upper, claim.box.names))


def secant(claim: Claim, tangent: Witness) -> Witness:
    """Return two real inputs that violate a claim, given a point and a direction in which the derivative does."""
    return next(filter(over_the_reals(claim).is_violated_by, steps_along(claim.box, *tangent)))
