"""The largest difference between two networks, with its proved bounds and an input that shows the lower one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from sdn_exact.encoding.comparisons import CloseClaim
from sdn_exact.errors import OptionError
from sdn_exact.model.numbers import exact_text, json_number, outward, shown
from sdn_exact.runtime.display import Tabular
from sdn_exact.runtime.work import Work, stop_reason
from sdn_exact.specs.deciding import decide
from sdn_exact.specs.difference_search import greatest_difference
from sdn_exact.specs.maximize import Extended
from sdn_exact.specs.runs import ComparedRuns
from sdn_exact.specs.verdicts import claim_footer, claim_provenance
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from sdn_exact.obligations.grammar import ProofRecord
    from sdn_exact.proofs.proof import Proof


@dataclass(frozen=True, repr=False)
class Difference(Tabular):
    """The largest difference between two networks' outputs, as `compare` returns it.

    Attributes
    ----------
    claim : Claim
        It has the `network`, the `other` one, the `box`, and the `output` that is compared, or None for all.
    lower, upper : Fraction or float
        Exact bounds on the difference, which hold even if the search stopped early. `upper` may be `math.inf`.
    input : tuple of Fraction, optional
        An input that attains `lower`, or comes close to it. There is none only after an early stop.
    reason : str, optional
        Why the search stopped early, if it did.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> difference = sx.compare(double, sx.Network.chain([[[3]]], [[0]], []))
    >>> difference.exact, difference.input, bool(difference.proof().check())
    (Fraction(1, 1), (Fraction(1, 1),), True)
    """

    claim: CloseClaim
    lower: Fraction
    upper: Extended
    input: Vector | None
    reason: str | None
    _work: Work = field(compare=False)

    @property
    def complete(self) -> bool:
        """Whether the search ran to its end."""
        return self.reason is None

    @property
    def exact(self) -> Fraction | None:
        """The largest difference itself, unless the search stopped early."""
        return self.lower if self.lower == self.upper else None

    @cached_property
    def runs(self) -> ComparedRuns | None:
        """The exact `outputs` and `classes` of each network at `input`."""
        return None if self.input is None else ComparedRuns.at(self.claim, self.input)

    @cached_property
    def attained(self) -> bool:
        """Whether `input` reaches the lower bound. Beside a jump it can only come close."""
        return self.input is not None and self.claim.difference_at(self.input) >= self.lower

    @property
    def title(self) -> str:
        """What was measured, in words."""
        return f"The largest difference between the two networks in {self.claim.subject}"

    def proof(self) -> Proof:
        """Prove the lower bound by `input`, and the upper one by a second search.

        Returns
        -------
        Proof

        Raises
        ------
        OptionError
            If the search stopped early.
        """
        if self.exact is None or self.input is None:
            raise OptionError("Only a finished search has a proof file. To prove a bound, give it as --epsilon.")
        claim = replace(self.claim, epsilon=self.exact)
        bound = decide(claim, self._work, claim.routes).proof()
        stated = {"kind": "difference", "specification": claim.to_json()}
        return replace(bound, claim=stated, records=partial(_records, self.input, bound), explanation=str(self))

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact compare --json` prints, given neither `--epsilon` nor `--same-class`.

        Returns
        -------
        dict
            `lower` and `upper` are rounded outwards, and `exact_lower` and `exact_upper` are strings.
        """
        exact_upper = exact_text(self.upper) if isinstance(self.upper, Fraction) else "inf"
        return (
            claim_provenance(self.claim)
            | {"output": self.claim.output, "complete": self.complete, "reason": self.reason}
            | {"difference": json_number(self.lower) if self.complete else None}
            | dict(zip(("lower", "upper"), map(json_number, self._rounded_bounds())))
            | {"exact_lower": exact_text(self.lower), "exact_upper": exact_upper, "attained": self.attained}
            | {"input": self.input and [*map(exact_text, self.input)]}
            | (self.runs.to_json() if self.runs else {})
        )

    def _rounded_bounds(self) -> tuple[float, float]:
        return outward(self.lower, -math.inf), outward(self.upper, math.inf)

    def __str__(self) -> str:
        lower, upper = self._rounded_bounds()
        answer = f"lies between {lower!r} and {upper!r}" if self.exact is None else f"is {shown(self.exact)}"
        lines = [f"{self.title} {answer}{self.claim.outputs_meant}.", *filter(None, [self.reason])]
        if self.runs:
            target = "the lower bound" if self.exact is None else "it"
            lines += [f"This input {'attains' if self.attained else 'approaches'} {target}:", str(self.runs)]
        return "\n".join([*lines, *claim_footer(self.claim)])

    __repr__ = __str__


def _records(point: Vector, bound: Proof) -> Iterator[ProofRecord]:
    yield {"witness": [[*map(exact_text, point)]]}
    yield from bound.records()


def largest_difference(claim: CloseClaim, work: Work) -> Difference:
    """Maximize the excess of a claim whose epsilon is 0."""
    maximum = greatest_difference(claim, work)
    settings = Work(work.workers, progress=work.progress)  # A cluster's client would not pickle.
    reason, point = stop_reason(maximum.stop) if maximum.stop else None, maximum.best[0] if maximum.best else None
    return Difference(claim, Fraction(maximum.lower), maximum.upper, point, reason, settings)
