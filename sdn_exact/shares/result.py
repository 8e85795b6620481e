"""Proved bounds on a share."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sdn_exact.checker.shares.boxes import Boxes
from sdn_exact.encoding.circuit import Circuit
from sdn_exact.encoding.events import Event
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.measure import with_plain_groups
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted, exact_text, outward, to_float
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.model.wording import printable
from sdn_exact.obligations.shares import share_text, stated_share
from sdn_exact.runtime.display import Drawable, Tabular
from sdn_exact.shares.estimates import Estimate
from sdn_exact.shares.search import Moment
from sdn_exact.shares.tree import Tree
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

_OUTCOMES = np.array(["inside", "outside", "excluded", "mixed"])


class ShareBoxes(NamedTuple):
    """Boxes that tile a domain, as arrays with a row for each.

    Attributes
    ----------
    lower, upper : numpy.ndarray
        The corners, in the domain's units and rounded to floats. A one-hot input may be 1 where its `upper` is.
    outcome : numpy.ndarray of str
        "inside" or "outside" the set, or "excluded" by the condition: that holds of the whole box, but for a part
        without weight. Otherwise "mixed".
    """

    lower: Array
    upper: Array
    outcome: Array


@dataclass(frozen=True, repr=False, eq=False)
class Share(Tabular, Drawable):
    """Proved bounds on the fraction of a domain that lies in a set.

    Attributes
    ----------
    lower, upper : Fraction
        The bounds, as fractions of 1. They hold even if the search was stopped.
    precision : Fraction
        How far apart they were asked to be at most.
    reason : str or None
        Why they are further apart than that, and what to try.
    estimate : Estimate or None
        A sampled `value` with its 95% confidence interval, `low` to `high`. It proves nothing.
    history : tuple of Moment
        The `seconds`, `lower`, `upper` and `boxes` after each round of the search.
    event : Event
        What the share is of. `str(event)` gives it in words. Its `subject` is a class, or the claim that the set's
        inputs violate; `given` is the condition, likewise, or None.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 2))
    >>> result = sx.share(double, 1)
    >>> result.lower, result.exact
    (Fraction(3, 4), True)
    """

    event: Event
    lower: Fraction
    upper: Fraction
    precision: Fraction
    reason: str | None
    estimate: Estimate | None
    history: tuple[Moment, ...]
    _tree: Tree

    @property
    def network(self) -> Network:
        """The network that the share is about."""
        return self.event.network

    @property
    def domain(self) -> Domain:
        """The domain that was measured."""
        return self.event.space

    @property
    def complete(self) -> bool:
        """Whether the bounds are at most `precision` apart."""
        return self.upper - self.lower <= self.precision

    @property
    def exact(self) -> bool:
        """Whether the bounds are equal."""
        return self.lower == self.upper

    @property
    def claim(self) -> str:
        """What is proved, in the words in which `check` confirms it."""
        return share_text(self.event, self.lower, self.upper)

    def boxes(self) -> ShareBoxes:
        """Return the boxes that the search ended with, decided or not.

        Returns
        -------
        ShareBoxes
            The arrays `lower`, `upper` and `outcome`.
        """
        spans, _, outcomes = map(np.concatenate, zip(*self._tree.leaves()))
        boxes, variables = Boxes(self._tree.axes, spans), Circuit(with_plain_groups(self.domain)).variables
        corners = np.array([to_float(form[ONE]) for form in variables]) + np.zeros((2, len(spans), 1))
        for column, form in enumerate(variables):
            for i in form.variables:
                corners[:, :, column] += to_float(form[i]) * (boxes.origin[:, i] + boxes.width[:, i] * [[0], [1]])
        return ShareBoxes(corners[0], corners[1], _OUTCOMES[outcomes])

    def proof(self) -> Proof:
        """Return the tree of boxes, which proves these bounds whether or not they are `complete`.

        Returns
        -------
        Proof
        """
        from sdn_exact.proofs.proof import Proof

        stated = stated_share(self.event, self.lower, self.upper)
        return Proof(self.network, self.event.box, stated, self._tree.records, str(self))

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact share --json` prints.

        Returns
        -------
        dict
            `lower` and `upper` rounded outwards, `complete`, `estimate` and more, beside the keys of every result.
        """
        estimate = self.estimate and {"label": "an estimate, not proved", "confidence": 0.95, **self.estimate._asdict()}
        return provenance(self.network, self.domain) | {
            "claim": self.claim,
            "lower": outward(self.lower, -math.inf),
            "upper": outward(self.upper, math.inf),
            "exact_lower": exact_text(self.lower),
            "exact_upper": exact_text(self.upper),
            "exact": self.exact,
            "precision": to_float(self.precision),
            "complete": self.complete,
            "reason": self.reason,
            "estimate": estimate,
            "boxes": self._leaf_count,
        }

    @property
    def _leaf_count(self) -> int:
        return sum(int((level.codes < 0).sum()) for level in self._tree.levels)

    def __str__(self) -> str:
        low, high = percent_text(self.lower, -1), percent_text(self.upper, 1)
        size = f"about {float(100 * self.lower):.6g}%" if self.exact and low != high else f"{low} to {high}"
        lines = [f"{'SHARE' if self.complete else 'SO FAR'}: {low if low == high else size}.", f"Proved: {self.claim}."]
        if self.estimate and self.estimate.samples:
            value, least, most = (f"{100 * one:.4g}%" for one in self.estimate[:3])
            sampled = counted(self.estimate.samples, "sample")
            lines.append(f"Estimate, not proved: {value} (95% confidence: {least} to {most}; {sampled}).")
        if self.reason:
            lines.append(self.reason)
        return "\n".join([*map(printable, lines), *footer(self.network, self.domain)])

    __repr__ = __str__


def percent_text(value: Fraction, side: int) -> str:
    """Write a percentage, rounded outwards if it is long."""
    return f"{exact_text(Fraction(side * math.ceil(side * value * 10**14), 10**12))}%"
