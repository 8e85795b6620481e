"""Best constants: the Lipschitz constant, and the smallest epsilon for a delta."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import Any

from sdn_exact.encoding.properties import LipschitzClaim, RobustClaim, distance
from sdn_exact.encoding.query import COMPOSITION, JACOBIAN, Witness
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number
from sdn_exact.runtime.work import STOPS, Work, stop_reason
from sdn_exact.specs.branch_and_bound.cell_optimum import summit
from sdn_exact.specs.branch_and_bound.exact import Valuation
from sdn_exact.specs.constant_bounds import Bounds, Constant, squared_ratio
from sdn_exact.specs.counterexamples import steps_along
from sdn_exact.specs.maximize import maximize
from sdn_exact.specs.proving import decide, over_the_reals, require_a_point, require_meant_outputs
from sdn_exact.specs.statements import Lipschitz, Robust, norm_name
from sdn_exact.specs.verdicts import Violated


def smallest_epsilon(
    network: Network,
    delta: Number,
    domain: Domain | None = None,
    *,
    logits: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Constant:
    """Return the least epsilon for which `Robust(delta, epsilon)` holds; or, if stopped, the bounds so far."""
    work, claim = Work(workers, timeout, scheduler, progress), Robust(delta, 0).on(network, domain)
    require_meant_outputs(claim, logits)
    bounds = Bounds()
    try:
        with work.timed():
            require_a_point(claim.box, work)
            _maximise(claim, COMPOSITION, bounds, work)
    except STOPS as stop:
        bounds.reason = stop_reason(stop)
    return Constant.of(claim, "inf", bounds, work)


def lipschitz(
    network: Network,
    norm: Any = "inf",
    domain: Domain | None = None,
    *,
    logits: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Constant:
    """Return the least K with ‖f(x) - f(x′)‖ <= K ‖x - x′‖ on the domain; or, if stopped, the bounds so far.

    It is exact in the norms 1 and "inf", and infinite if the network jumps. In the 2-norm it is enclosed closely.
    """
    work, norm = Work(workers, timeout, scheduler, progress), norm_name(norm)
    if norm not in ("1", "2", "inf"):
        raise OptionError(f"The norm is {norm!r:.20}. Give 1, 2 or inf.")
    claim = Lipschitz(0, "inf" if norm == "2" else norm).on(network, domain)
    require_meant_outputs(claim, logits)
    bounds = Bounds()
    try:
        with work.timed():
            require_a_point(claim.box, work)
            (_euclidean if norm == "2" else _polyhedral)(claim, bounds, work)
    except STOPS as stop:
        bounds.reason = stop_reason(stop)
    return Constant.of(claim, norm, bounds, work)


def _polyhedral(claim: LipschitzClaim, bounds: Bounds, work: Work) -> None:
    if not claim.network.continuous:
        return _raise_ratio(claim, bounds, work)
    if claim.box.is_box:
        return _maximise(claim, JACOBIAN, bounds, work)
    real = Bounds()
    try:
        _maximise(over_the_reals(claim), JACOBIAN, real, work)
    finally:
        bounds.upper = real.upper
    return _raise_ratio(claim, bounds, work)


def _maximise(claim: RobustClaim | LipschitzClaim, route: str, bounds: Bounds, work: Work) -> None:
    maximum = maximize(claim.queries(route), work)
    bounds.lower, bounds.upper = maximum.lower, maximum.upper
    if isinstance(claim, RobustClaim):
        bounds.pair = maximum.best
    elif maximum.best is not None:
        bounds.pair = _steepest(claim, maximum.best, maximum.lower)
    if maximum.stop:
        raise maximum.stop


def _steepest(claim: LipschitzClaim, tangent: Witness, slope: Fraction, norm: str | None = None) -> Witness | None:
    """Return two inputs along a tangent whose outputs part at its slope, or nearly so."""
    for wanted in (slope, slope * (1 - Fraction(1, 2**29))):
        for pair in islice(steps_along(claim.box, *tangent), 14 if wanted == slope else None):
            if squared_ratio(claim.network, pair, norm or claim.norm) >= wanted**2:
                return pair
    return None


def _raise_ratio(claim: LipschitzClaim, bounds: Bounds, work: Work) -> None:
    """Dinkelbach's method on pairs of inputs: each violation's cell gives a greater ratio, of which there are few.

    A cell whose closure holds two equal inputs with different outputs lies across a jump.
    """
    while bounds.lower < bounds.upper:
        claim = replace(claim, constant=Fraction(bounds.lower))
        verdict = decide(claim, work, (COMPOSITION,))
        if not isinstance(verdict, Violated):
            bounds.upper = bounds.lower
            return
        bounds.lower, bounds.pair = next(_better_ratios(claim, verdict.witness))


def _better_ratios(claim: LipschitzClaim, witness: Witness) -> Iterator[tuple[Fraction | float, Witness]]:
    for query in claim.queries(COMPOSITION):
        for start, end in (witness, witness[::-1]):
            inputs = query.inputs([*start, *(b - a for a, b in zip(start, end))])
            if Valuation.at(query.circuit, inputs).meets(query):
                top = summit(query, inputs)
                here, there = query.vectors(top.limit)
                length = distance(here, there, claim.norm)
                yield claim.constant + top.excess / length if length else math.inf, query.vectors(top.point)


def _euclidean(claim: LipschitzClaim, bounds: Bounds, work: Work) -> None:
    """Without a jump, the constant over the reals is the greatest norm of a cell's Jacobian."""
    from sdn_exact.specs.spectral_norm import SpectralSearch

    network, box = claim.network, claim.box
    if not box.is_box:
        raise OptionError(
            "The 2-norm constant is computed for a box of real inputs only. "
            "Take the marks and constraints off the domain, which gives an upper bound; or use the norm 1 or inf."
        )
    if not network.continuous:
        other = Bounds()
        _raise_ratio(claim, other, work)
        if other.lower == math.inf:
            bounds.lower, bounds.pair = other.lower, other.pair
            return
    search = SpectralSearch(network, box)
    try:
        search.run(work)
    finally:
        bounds.lower, bounds.upper = search.lower, search.upper
        bounds.pair = search.tangent and _steepest(claim, search.tangent, search.lower, "2")
