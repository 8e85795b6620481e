"""Best constants: the Lipschitz constant, and the smallest epsilon for a delta."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from sdn_exact.encoding.pairs import RunPair
from sdn_exact.encoding.properties import LipschitzClaim, RobustClaim, distance
from sdn_exact.encoding.query import COMPOSITION, JACOBIAN, Witness
from sdn_exact.encoding.sigmoid import as_meant
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.cell_optimum import cell_optimum
from sdn_exact.specs.branch_and_bound.exact import Valuation
from sdn_exact.specs.constant_bounds import Constant, constant_of, squared_ratio
from sdn_exact.specs.counterexamples import steps_along
from sdn_exact.specs.deciding import decide, over_the_reals, require_a_point
from sdn_exact.specs.maximize import Extended, Maximum, maximize_excess, run_maximizer
from sdn_exact.specs.statements import Lipschitz, Robust, norm_name
from sdn_exact.specs.verdicts import Violated

if TYPE_CHECKING:
    from distributed import Client


def smallest_epsilon(
    network: Network,
    delta: Number,
    domain: Domain | None = None,
    *,
    logits: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Constant:
    """Return the least epsilon for which `Robust(delta, epsilon)` holds: the most that an output can move.

    Parameters
    ----------
    network : Network
    delta : number or str
        How far apart two inputs may be on each axis. Text is an exact decimal, and `"4%"` is a share of each range.
    domain : Box, optional
        Default: the one stored in the network.
    logits : bool
        Whether the outputs meant are those before a final Sigmoid or Softmax.
    workers : int, optional
        The number of threads. Default: one for each core.
    timeout : float, optional
        Seconds, after which the result has the bounds proved so far.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    progress : bool
        Whether a long search shows a progress bar.

    Returns
    -------
    Constant

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.smallest_epsilon(double, "0.1").exact
    Fraction(1, 5)
    """
    work, claim = Work(workers, timeout, scheduler, progress), Robust(delta, 0).on(network, domain)
    as_meant(claim, logits)  # refuses a question that a dropped operator would change
    return _find(claim, "inf", partial(_greatest_change, claim, work), work)


def lipschitz(
    network: Network,
    norm: float | str = "inf",
    domain: Domain | None = None,
    *,
    logits: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Constant:
    """Return the least K with ‖f(x) - f(x′)‖ <= K ‖x - x′‖ on the domain.

    It is exact in the norms 1 and "inf", and infinite if the network jumps. In the 2-norm it is enclosed closely.

    Parameters
    ----------
    network : Network
    norm : {1, 2, "inf"}
        For inputs and outputs alike. The 2-norm needs a domain without marks or constraints.
    domain : Box, optional
        Default: the one stored in the network.
    logits : bool
        Whether the outputs meant are those before a final Sigmoid or Softmax.
    workers : int, optional
        The number of threads. Default: one for each core.
    timeout : float, optional
        Seconds, after which the result has the bounds proved so far.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    progress : bool
        Whether a long search shows a progress bar.

    Returns
    -------
    Constant

    Examples
    --------
    >>> plane = sx.Network.chain([[[3, -4]]], [[0]], [], domain=sx.Box(0, 1))
    >>> [sx.lipschitz(plane, norm).constant for norm in (1, 2, "inf")]
    [4.0, 5.0, 7.0]
    """
    work, norm = Work(workers, timeout, scheduler, progress), norm_name(norm)
    if norm not in ("1", "2", "inf"):
        raise OptionError(f"The norm is {norm!r:.20}. Give 1, 2 or inf.")
    claim = Lipschitz(0, "inf" if norm == "2" else norm).on(network, domain)
    as_meant(claim, logits)  # refuses a question that a dropped operator would change
    return _find(claim, norm, partial(_euclidean if norm == "2" else _polyhedral, claim, work), work)


def _find(claim: RobustClaim | LipschitzClaim, norm: str, search: Callable[[], Maximum], work: Work) -> Constant:
    """Run a search whose best point is a pair of inputs, under the deadline."""
    maximum = Maximum(lower=Fraction())
    with maximum.until_stopped(), work.timed():
        require_a_point(claim.box, work)
        maximum = search()
    return constant_of(claim, norm, maximum, work)


def _greatest_change(claim: RobustClaim, work: Work) -> Maximum:
    """Search the claim's cases without their restated goals, which would not follow a rising threshold.

    The steps serve the claim if each restated goal has a node of its own, so that nothing else follows from it.
    """
    pair = RunPair.within(claim.network, claim.box, claim.reaches)
    maximum = maximize_excess(map(pair.exceeding, pair.changes), work, keep_proof=True)
    if maximum.steps:
        restated = (change - Fraction(maximum.upper) for change in pair.changes_by_differences)
        if not all(map(pair.circuit.is_new_comparison, restated)):
            maximum.steps = None
    return maximum


def _polyhedral(claim: LipschitzClaim, work: Work) -> Maximum:
    """The norms 1 and inf. The steepest derivative is the constant on a box, and otherwise an upper bound."""
    if not claim.network.continuous:
        return _greatest_ratio(claim, math.inf, work)
    if claim.box.is_box:
        return _with_pair(claim, claim.norm, maximize_excess(claim.queries(JACOBIAN), work, keep_proof=True))
    real = maximize_excess(over_the_reals(claim).queries(JACOBIAN), work)
    if real.stop:
        return Maximum(Fraction(), real.upper, stop=real.stop)
    return _greatest_ratio(claim, real.upper, work)


def _with_pair(claim: LipschitzClaim, norm: str, slope: Maximum) -> Maximum:
    """Replace the best point of a derivative, which is a point and a direction, by two inputs."""
    maximum = replace(slope, best=None, limit=None)
    if slope.best is not None:
        with maximum.until_stopped():
            maximum.best = _steepest(claim, slope.best, Fraction(slope.lower), norm)
    return maximum


def _steepest(claim: LipschitzClaim, tangent: Witness, slope: Fraction, norm: str) -> Witness | None:
    """Return two inputs along a tangent whose outputs part at its slope, or nearly so."""
    for wanted in (slope, slope * (1 - Fraction(1, 2**29))):
        for pair in islice(steps_along(claim.box, *tangent), 14 if wanted == slope else None):
            if squared_ratio(claim.network, pair, norm) >= wanted**2:
                return pair
    return None


def _greatest_ratio(claim: LipschitzClaim, ceiling: Extended, work: Work) -> Maximum:
    """Dinkelbach's method on pairs of inputs: each violation's cell gives a greater ratio, of which there are few.

    A cell whose closure holds two equal inputs with different outputs lies across a jump.
    """
    maximum = Maximum(Fraction(), ceiling)
    with maximum.until_stopped():
        while maximum.lower < maximum.upper:
            claim = replace(claim, constant=Fraction(maximum.lower))
            verdict = decide(claim, work, (COMPOSITION,))
            if isinstance(verdict, Violated):
                maximum.lower, maximum.best = next(_better_ratios(claim, verdict.witness))
            else:
                maximum.upper, maximum.steps = maximum.lower, verdict.steps
    return maximum


def _better_ratios(claim: LipschitzClaim, witness: Witness) -> Iterator[tuple[Extended, Witness]]:
    for query in claim.queries(COMPOSITION):
        for start, end in (witness, witness[::-1]):
            inputs = query.inputs([*start, *(b - a for a, b in zip(start, end))])
            if Valuation.at(query.circuit, inputs).meets(query):
                optimum = cell_optimum(query, inputs)
                here, there = query.vectors(optimum.limit)
                length = distance(here, there, claim.norm)
                yield claim.constant + optimum.excess / length if length else math.inf, query.vectors(optimum.point)


def _euclidean(claim: LipschitzClaim, work: Work) -> Maximum:
    """Without a jump, the constant over the reals is the greatest norm of a cell's Jacobian."""
    from sdn_exact.specs.spectral_norm import SpectralSearch

    network, box = claim.network, claim.box
    if not box.is_box:
        raise OptionError(
            "The 2-norm constant is computed for a box of real inputs only. "
            "Take the marks and constraints off the domain, which gives an upper bound; or use the norm 1 or inf."
        )
    if not network.continuous:
        polyhedral = _greatest_ratio(claim, math.inf, work)
        if polyhedral.lower == math.inf:
            return polyhedral
        if polyhedral.stop:  # Its finite bounds are in another norm.
            return Maximum(lower=Fraction(), stop=polyhedral.stop)
    return _with_pair(claim, "2", run_maximizer(SpectralSearch(network, box, work)))
