"""Comparing two networks on one domain."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from sdn_exact.encoding.comparisons import CloseClaim, Comparison, SameClassClaim, require_same_inputs
from sdn_exact.errors import DomainError, ModelError, OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import folded, index_of
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, exact
from sdn_exact.model.wording import listed, name_text
from sdn_exact.runtime.work import Work
from sdn_exact.specs.deciding import verdict_on
from sdn_exact.specs.difference import Difference, largest_difference
from sdn_exact.specs.verdicts import Verdict

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Difference", "compare"]


def compare(
    network: Network,
    other: Network,
    domain: Domain | None = None,
    *,
    epsilon: Number | None = None,
    output: int | str | None = None,
    same_class: bool = False,
    margin: Number | None = None,
    logits: bool = False,
    by_position: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Verdict | Difference:
    """Decide whether two networks stay close, or give the same class; or find their largest difference.

    Their layers and activations may differ. Each keeps its own decision rule.

    Parameters
    ----------
    network, other : Network
        The first and the second, such as an original and its pruned copy.
    domain : Box, optional
        Default: the one that the networks store.
    epsilon : number or str, optional
        Decide whether the outputs never differ by more than this. Text is an exact decimal.
    output : int or str, optional
        Compare this output alone. Default: all.
    same_class : bool
        Decide whether the classes are always equal.
    margin : number or str, optional
        With `same_class`, ask only about inputs where the first network's class leads by at least this.
    logits : bool
        Whether the outputs meant are those before a final Sigmoid or Softmax.
    by_position : bool
        Match inputs and classes by their order, even if the networks name them differently.
    workers : int, optional
        The number of threads. Default: one for each core.
    timeout : float, optional
        Seconds, after which the verdict is `Undecided`, and a difference has the bounds proved so far.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    progress : bool
        Whether a long search shows a progress bar.

    Returns
    -------
    Holds, Violated, Undecided or Difference
        A `Difference` if neither `epsilon` nor `same_class` is given.

    Examples
    --------
    >>> ramp = sx.Network.chain([[[1]], [[1]]], [[0], [0]], [sx.Relu()], domain=sx.Box(-1, 1))
    >>> leaky = sx.Network.chain([[[1]], [[1]]], [[0], [0]], [sx.LeakyRelu("0.1")])
    >>> sx.compare(ramp, leaky, epsilon="0.05").verdict, sx.compare(ramp, leaky, same_class=True).verdict
    ('violated', 'holds')
    >>> sx.compare(ramp, leaky).exact
    Fraction(1, 10)
    """
    work = Work(workers, timeout, scheduler, progress)
    claim = comparison_of(network, other, domain, epsilon, output, same_class, margin, logits, by_position)
    if isinstance(claim, CloseClaim) and epsilon is None:
        return largest_difference(claim, work)
    return verdict_on(claim, work, claim.routes)


def comparison_of(
    network: Network,
    other: Network,
    domain: Domain | None,
    epsilon: Number | None,
    output: int | str | None,
    same_class: bool,
    margin: Number | None,
    logits: bool,
    by_position: bool,
) -> Comparison:
    """Return the claim that the arguments of `compare` make."""
    _require_one_question(epsilon, output, same_class, margin)
    network, other = aligned(network, other, by_position)
    require_a_domain(network, other, domain)
    box = network.box(domain)
    claim: Comparison
    if same_class:
        claim = SameClassClaim(network, box, other, exact(0 if margin is None else margin, "The margin"))
    else:
        names = network.class_names if network.outputs > 1 else None
        index = None if output is None else index_of(output, names, network.outputs, "output")
        claim = CloseClaim(network, box, other, Fraction() if epsilon is None else exact(epsilon, "The epsilon"), index)
    if not logits:
        _refuse_dropped_operators(claim)
    return claim


def _require_one_question(epsilon: object, output: object, same_class: bool, margin: object) -> None:
    if same_class and (epsilon is not None or output is not None):
        raise OptionError("--same-class is about classes, and --epsilon and --output about values. Ask one at a time.")
    if margin is not None and not same_class:
        raise OptionError("--margin says where the classes must agree. Add --same-class, or leave it out.")


def aligned(network: Network, other: Network, by_position: bool = False) -> tuple[Network, Network]:
    """Return both networks, the first with the names and the stored domain that they have in common.

    It stores no domain if they store different ones.
    """
    for one in (network, other):
        if not isinstance(one, Network):
            raise OptionError(f"{one!r:.60} is not a network. Give two, from sx.load or sx.from_torch for example.")
    require_same_inputs(network, other)
    inputs = _shared_names("inputs", _input_names(network), _input_names(other), by_position)
    classes = network.class_names
    if network.classes == other.classes:
        classes = _shared_names("classes", classes, other.class_names, by_position)
    stored = {_unnamed(one.domain) for one in (network, other) if one.domain is not None}
    return network.replace(
        input_names=inputs, class_names=classes, domain=stored.pop() if len(stored) == 1 else None
    ), other


def require_a_domain(network: Network, other: Network, domain: Domain | None) -> None:
    """Refuse to choose between two stored domains. The networks must be `aligned`."""
    if domain is None and network.domain is None and other.domain is not None:
        raise DomainError(
            "The two networks store different domains. Give the one to compare them on: --lower and --upper, or "
            "--domain FILE; in Python, a Box such as network.domain."
        )


def _input_names(network: Network) -> tuple[str, ...] | None:
    return network.input_names or (network.domain.names if network.domain else None)


def _unnamed(box: Domain) -> Domain:
    return Domain(box.lower, box.upper, None, box.integer, box.one_hot, box.constraints)


def _shared_names(
    what: str, first: Sequence[str] | None, second: Sequence[str] | None, by_position: bool
) -> tuple[str, ...] | None:
    if first and second and not by_position and [*map(folded, first)] != [*map(folded, second)]:
        place = next(n for n, (old, new) in enumerate(zip(first, second)) if folded(old) != folded(new))
        old, new = (listed([*map(name_text, names[place:])], ", ", 4) for names in (first, second))
        raise ModelError(
            f"The networks name their {what} differently from position {place} on: the first has {old}, and the "
            f"second has {new}. Export both with their {what} in one order; or, if only the names differ, add "
            "--by-position (by_position=True)."
        )
    return tuple(first or second or ()) or None


def _refuse_dropped_operators(claim: Comparison) -> None:
    read = claim.networks if isinstance(claim, CloseClaim) else [claim.network]
    for place, network in zip(("first", "second"), read):
        if network.dropped and claim.about_values:
            raise OptionError(
                f"The {place} network ends in {name_text(network.dropped)}, which the import dropped, so this question "
                "about output values would be answered for another function. If you mean the values before it, add "
                "--logits (logits=True). --same-class without a margin needs no such choice."
            )
