"""Deciding a specification."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast, overload

from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.properties import LocallyRobustClaim
from sdn_exact.encoding.query import COMPOSITION, JACOBIAN, JACOBIAN_ON_RECORDS, Claim, Query, Witness
from sdn_exact.encoding.sigmoid import DIGITS, SigmoidClaim, as_meant
from sdn_exact.errors import DomainError, OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.runtime.work import STOPS, Running, Work, stop_reason
from sdn_exact.specs.branch_and_bound.search import BranchAndBound
from sdn_exact.specs.branch_and_bound.stages import StagedSearch
from sdn_exact.specs.counterexamples import steps_along, steps_on_a_line, tidied
from sdn_exact.specs.jumps import across_a_jump
from sdn_exact.specs.statements import Specification
from sdn_exact.specs.verdicts import Holds, Undecided, Verdict, Violated, is_after_sigmoid
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from distributed import Client

    from sdn_exact.formats.records import Rows
    from sdn_exact.specs.rows.result import RowVerdicts

_Claim = TypeVar("_Claim", bound=Claim)


class _Options(Running, total=False):
    logits: bool
    route: str | None
    data: Rows | None


@overload
def prove(
    network: Network,
    specification: Specification,
    domain: Domain | None = None,
    *,
    rows: None = None,
    **options: Unpack[_Options],
) -> Verdict: ...
@overload
def prove(
    network: Network,
    specification: Specification,
    domain: Domain | None = None,
    *,
    rows: Rows,
    **options: Unpack[_Options],
) -> RowVerdicts: ...
def prove(
    network: Network,
    specification: Specification,
    domain: Domain | None = None,
    *,
    rows: Rows | None = None,
    data: Rows | None = None,
    logits: bool = False,
    route: str | None = None,
    solver: str | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Verdict | RowVerdicts:
    """Decide a specification exactly, for every input of the domain, boundaries and ties included.

    Parameters
    ----------
    network : Network
    specification : Specification
        Such as `Monotone`, `Always`, or the result of `load_vnnlib`.
    domain : Box, optional
        Default: the one stored in the network, or for VNN-LIB the query's own bounds.
    rows : path, DataFrame, array or list of dicts, optional
        Decide the specification at each of these records, and not on the whole domain.
    data : path, DataFrame, array or list of dicts, optional
        Records for the search to start from, so that a counterexample is one of them, or near one, where it can be.
        They do not change the question.
    logits : bool
        Whether a question about outputs means the values before a final Sigmoid or Softmax.
    route : {"jacobian-on-records", "jacobian", "composition"}, optional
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
        Only `Holds` is true. Given `rows`, the result is `RowVerdicts`, which is true if every row holds.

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
    if rows is not None:
        return _at_rows(specification, claim, rows, logits, work)
    if isinstance(claim, LocallyRobustClaim):
        raise OptionError(
            "Local robustness is asked at records: give a table with --rows (rows=), or one input with --at (at=). "
            "For every input of the domain, ask robust-or-abstain."
        )
    verdict = verdict_on(claim, work, claim.routes[claim.routes.index(route) if route else 0 :], data)
    if isinstance(verdict, Violated):
        verdict = replace(verdict, after_sigmoid=is_after_sigmoid(claim, logits))
    return (
        verdict
        if isinstance(verdict, Undecided) and verdict.closed is not None
        else specification.answer(verdict, logits, work)
    )


def _at_rows(specification: Specification, claim: Claim, rows: Rows, logits: bool, work: Work) -> RowVerdicts:
    from sdn_exact.formats.records import read_records
    from sdn_exact.specs.rows.question import at_rows, require_a_meaning

    require_a_meaning(specification, claim)
    with Work(timeout=work.overtime).timed():
        records = read_records(rows, claim.network, claim.box)
    return at_rows(claim, records, logits, work)


def verdict_on(claim: Claim, work: Work, routes: tuple[str, ...], data: Rows | None = None) -> Verdict:
    """Decide a claim in the time that there is, with a climb among valid records, and from `data`, alongside."""
    from sdn_exact.specs.record_search import RecordSearch, Refuted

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
