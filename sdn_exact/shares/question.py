"""How much of a domain has a class, meets a formula or breaks fairness."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from numbers import Integral
from typing import TYPE_CHECKING, Any

from sdn_exact.encoding.events import LOGIT_DIGITS, Event, Subject
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import FairClaim
from sdn_exact.encoding.sigmoid import SigmoidClaim, as_meant
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import index_of
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, length_or_share
from sdn_exact.runtime.work import STOPS, Work, stop_reason
from sdn_exact.shares.estimates import estimate
from sdn_exact.shares.histograms import read_histograms
from sdn_exact.shares.result import Share
from sdn_exact.shares.search import MOST_EXACT_AXES, ShareSearch
from sdn_exact.specs.statements import Never, Specification
from sdn_exact.specs.vnnlib import Vnnlib
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    from distributed import Client

Inputs = int | str | Callable[[Array, Array], Any] | Specification
"""A set of inputs: a class, a formula that holds on it, or a specification that it violates."""

DEFAULT_PRECISION = "1%"
_BOXES_IF_HOPELESS, _BOXES_WITHOUT_THE_CONDITION = 20_000, 500_000


def share(
    network: Network,
    of: Inputs,
    domain: Domain | None = None,
    *,
    precision: Number = DEFAULT_PRECISION,
    given: Inputs | None = None,
    histograms: Mapping[Any, Any] | None = None,
    logits: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Share:
    """Bound the fraction of the domain that has a class, meets a formula or violates a specification.

    Real inputs are uniform. Integers and categories are counted.

    Parameters
    ----------
    network : Network
    of : int, str, callable or Specification
        A class, by index or name. Or a function of the inputs x and the outputs y that gives a formula, for the share
        where it holds. Or `Fair`, `Never`, `Always`, a `Hyperproperty` or a VNN-LIB query, for the share that violates
        it: for a query, that is the share that meets its assertions.
    domain : Box, optional
        Default: the one stored in the network, or for VNN-LIB the query's own bounds. With linear constraints, the
        share is of the part that meets them.
    precision : number or str
        How far apart the bounds may be: a fraction of 1, or a percentage. 0 asks for the exact value.
    given : int, str, callable or Specification, optional
        A condition, in the same terms as `of`. The share is then taken among the inputs that meet it.
    histograms : dict, optional
        For some inputs, their weights in place of the uniform one: `(weights, edges)`, as `numpy.histogram` gives; for
        an integer also `{value: weight}`; and for each input of a one-hot group, one number. Inputs are independent.
    logits : bool
        Whether a formula about outputs means the values before a final Sigmoid or Softmax.
    workers : int, optional
        The number of threads. Default: one for each core.
    timeout : float, optional
        Seconds, after which the result has the bounds so far.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    progress : bool
        Whether a long search shows a progress bar.

    Returns
    -------
    Share

    Examples
    --------
    >>> total = sx.Network.chain([[[1, 1]]], [[0]], [], domain=sx.Box(1, [6, 6], integer=[0, 1]))
    >>> sx.share(total, lambda x, y: y[0] >= 10, precision=0).lower  # two dice
    Fraction(1, 6)
    >>> sx.share(total, lambda x, y: y[0] >= 10, given=lambda x, y: x[0] == 6, precision=0).lower
    Fraction(1, 2)
    """
    work, width = Work(workers, timeout, scheduler, progress), _precision(precision)
    try:
        with Work(timeout=work.overtime).timed():  # Without the circuit there is nothing to bound.
            event = event_of(network, of, domain, given, histograms, logits)
            search = ShareSearch(event, work, width)
        try:
            with work.timed():
                reason = _narrow(search, width)
        except STOPS as stop:
            reason = stop_reason(stop)
    except RecursionError:
        raise OptionError("The formula is nested too deeply. Join its parts with sx.all_of and sx.any_of.") from None
    guess, (lower, upper) = None, search.bounds
    with suppress(*STOPS), Work(timeout=work.overtime).timed():
        guess = estimate(search)
    why_wider = None if upper - lower <= width else reason
    return Share(event, lower, upper, width, why_wider, guess, tuple(search.history), search.tree())


def _precision(stated: Number) -> Fraction:
    width, _ = length_or_share(stated, "The precision")
    if not 0 <= width <= 1:
        raise OptionError(f"The precision is {stated}. Give a fraction from 0 to 1, or a percentage such as 0.5%.")
    return width


def event_of(
    network: Network, of: Inputs, domain: Domain | None, given: Inputs | None, histograms: Any, logits: bool
) -> Event:
    subject = _subject(network, of, domain, logits)
    box = network.box(domain) if isinstance(subject, int) else subject.box
    space = box if isinstance(subject, int) else subject.witness_box
    condition = None if given is None else _subject(network, given, box, logits)
    return Event(network, box, subject, condition, read_histograms(histograms, space))


def _subject(network: Network, stated: Inputs, domain: Domain | None, logits: bool) -> Subject:
    if isinstance(stated, Integral | str):
        return index_of(stated, network.class_names, network.classes, "class")
    if isinstance(stated, Vnnlib) and stated.typed is not None:
        raise OptionError(
            f"{stated.name} is not about real numbers, and shares are measured in real arithmetic. "
            "To read it that way, add --real (real=True)."
        )
    specification = Never(stated) if callable(stated) else stated
    claim = specification.on(network, domain) if isinstance(specification, Specification) else None
    claim = as_meant(claim, logits) if isinstance(claim, ProgramClaim) else claim
    if not isinstance(claim, ProgramClaim | FairClaim):
        raise OptionError(
            f"{stated!r:.60} names no set of inputs, so it has no share. Give a class, a formula such as "
            "lambda x, y: y[0] > 1, sx.Fair or a VNN-LIB query."
        )
    return claim


def _narrow(search: ShareSearch, width: Fraction) -> str:
    """Search until the bounds are close enough. Return the reason to give if they are not."""

    def is_enough(lower: Fraction, upper: Fraction) -> bool:
        is_lost = not search.meets_the_condition and search.growth.boxes > _BOXES_WITHOUT_THE_CONDITION
        return upper - lower < width or is_lost  # Strictly, so that the bounds are close enough as floats too.

    if not width and search.real_axes > MOST_EXACT_AXES:
        search.run(is_enough, _BOXES_IF_HOPELESS)
        return (
            f"The exact value needs every region cut out, and with {search.real_axes} real inputs that is out of reach "
            f"here. Give a precision above 0, or fix all but {MOST_EXACT_AXES} of the real inputs."
        )
    search.run(is_enough)
    if not search.meets_the_condition:
        return (
            "No input that meets the condition was found: its share is zero, or tiny. Widen it, or narrow the domain."
        )
    if search.is_full:
        return "The search has as many boxes as it may keep. Give a larger precision, or take a slice with --fix."
    if any(isinstance(one, SigmoidClaim) for one in (search.event.subject, search.event.given)):
        return (
            f"A threshold on a Sigmoid has an irrational logit, which is taken to {LOGIT_DIGITS} digits. Give a "
            "precision above 0, or ask about the values before the Sigmoid, with --logits."
        )
    return "No box can be cut any finer. Give a larger precision."
