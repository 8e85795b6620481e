"""Deciding a specification."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.properties import MonotoneClaim
from sdn_exact.encoding.query import COMPOSITION, JACOBIAN, Claim, Query, Witness, ends_in_sigmoid
from sdn_exact.encoding.sigmoid import DIGITS, SigmoidClaim, as_meant
from sdn_exact.errors import DomainError, OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.runtime.work import STOPS, Work, stop_reason
from sdn_exact.specs.branch_and_bound.search import BranchAndBound
from sdn_exact.specs.branch_and_bound.stages import StagedSearch
from sdn_exact.specs.counterexamples import steps_along, tidied
from sdn_exact.specs.jumps import across_a_jump
from sdn_exact.specs.statements import Specification
from sdn_exact.specs.verdicts import Holds, Undecided, Verdict, Violated
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from distributed import Client

_Claim = TypeVar("_Claim", bound=Claim)


def prove(
    network: Network,
    specification: Specification,
    domain: Domain | None = None,
    *,
    logits: bool = False,
    route: str | None = None,
    solver: str | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Verdict:
    """Decide a specification exactly, for every input of the domain, boundaries and ties included.

    Parameters
    ----------
    network : Network
    specification : Specification
        Such as `Monotone`, `Always`, or the result of `load_vnnlib`.
    domain : Box, optional
        Default: the one stored in the network, or for VNN-LIB the query's own bounds.
    logits : bool
        Whether a question about outputs means the values before a final Sigmoid or Softmax.
    route : {"jacobian", "composition"}, optional
        "composition" skips the faster route through the Jacobian. The answer is the same.
    solver : {"auto", "highs"}, optional
        "highs" takes the plain method: bounds in numpy, and LPs by HiGHS that rationals check. It compiles nothing.
    workers : int, optional
        The number of threads. Default: one for each core.
    timeout : float, optional
        Seconds, after which the verdict is `Undecided`.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    progress : bool
        Whether a long search shows a progress bar.

    Returns
    -------
    Holds, Violated or Undecided
        Only `Holds` is true.

    Examples
    --------
    >>> absolute = sx.Network.chain([[[1], [-1]], [[1, 1]]], [[0, 0], [0]], [sx.Relu()])
    >>> [sx.prove(absolute, sx.Monotone(0), sx.Box(low, 1)).verdict for low in (0, -1)]
    ['holds', 'violated']
    """
    work = Work(workers, timeout, scheduler, progress, solver)
    if not isinstance(specification, Specification):
        raise OptionError(f"{specification!r:.60} is not a specification. Give one, such as sx.Monotone(input=0).")
    with Work(timeout=work.overtime).timed():  # Without the claim there is nothing to be undecided about.
        claim = as_meant(specification.on(network, domain), logits)
    if route not in (None, *claim.routes):
        raise OptionError(f"The route is {route!r:.40}. For this claim give {' or '.join(claim.routes)}.")
    try:
        with work.timed():
            require_a_point(claim.witness_box, work)
            if isinstance(claim, SigmoidClaim):
                verdict = _decide_by_refining(claim, work)
            else:
                verdict = decide(claim, work, claim.routes[claim.routes.index(route) if route else 0 :])
    except STOPS as stop:
        return Undecided(claim, stop_reason(stop))
    if isinstance(verdict, Violated) and ends_in_sigmoid(network) and not logits:
        verdict = replace(verdict, after_sigmoid=isinstance(claim, SigmoidClaim | MonotoneClaim))
    return specification.answer(verdict, logits, work)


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


def _decide_by_refining(claim: SigmoidClaim, work: Work) -> Verdict:
    """Narrow the bounds on the thresholds' logits until no value within them gives a violation, or every value does."""
    for digits in DIGITS:
        claim = replace(claim, digits=digits)
        search = StagedSearch(claim, COMPOSITION, work)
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


def decide(claim: Claim, work: Work, routes: tuple[str, ...]) -> Holds | Violated:
    """Take the routes in turn. A slope that breaks the claim between two whole numbers decides nothing."""
    if witness := across_a_jump(claim, work):
        return Violated(claim, tidied(claim, witness) or witness)
    for route in routes:
        search = StagedSearch(claim, route, work)
        found = search.first_point()
        if found is None:
            return Holds(claim, route, search.records)
        vectors = found[0].vectors(found[1])
        if witness := tidied(claim, secant(claim, vectors) if route == JACOBIAN else vectors):
            return Violated(claim, witness)
    raise ArithmeticError("a point of the query does not violate the claim")


def over_the_reals(claim: _Claim) -> _Claim:
    """Return the claim on the box around its domain, without marks or constraints."""
    return replace(cast(Any, claim), box=claim.box.relaxed())


def secant(claim: Claim, tangent: Witness) -> Witness:
    """Return two real inputs that violate a claim, given a point and a direction in which the derivative does."""
    return next(filter(over_the_reals(claim).is_violated_by, steps_along(claim.box, *tangent)))
