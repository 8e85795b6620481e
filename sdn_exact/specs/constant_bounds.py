"""A best constant, with its proved bounds and the inputs that show the lower one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sdn_exact.encoding.properties import LipschitzClaim, RobustClaim, distance
from sdn_exact.encoding.query import COMPOSITION, Witness
from sdn_exact.errors import OptionError
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import bound_text, exact_text, json_number, outward, shown, to_float
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.runtime.display import Displayed
from sdn_exact.runtime.work import Work, stop_reason
from sdn_exact.specs.branch_and_bound.exact import Record
from sdn_exact.specs.deciding import decide
from sdn_exact.specs.maximize import Extended, Maximum
from sdn_exact.specs.runs import Runs
from sdn_exact.specs.verdicts import Holds
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

_SHOWN_DIGITS = 12


def squared_ratio(network: Network, pair: Witness, norm: str) -> Fraction:
    """Return (‖f(x) - f(x′)‖ / ‖x - x′‖)², which is rational in every norm."""

    def squared(left: Vector, right: Vector) -> Fraction:
        if norm == "2":
            return sum(((a - b) ** 2 for a, b in zip(left, right)), Fraction())
        return distance(left, right, norm) ** 2

    return squared(*map(network.evaluate_exact, pair)) / squared(*pair)


@dataclass(frozen=True, repr=False)
class Constant(Displayed):
    """A best constant, as `lipschitz` and `smallest_epsilon` return it.

    Attributes
    ----------
    claim : Claim
        The property whose constant this is, on its network and domain.
    norm : {"1", "2", "inf"}
    lower, upper : Fraction or float
        Exact bounds on the constant, which hold even if the search stopped early. Either may be `math.inf`.
    inputs : tuple of tuple of Fraction, optional
        Two inputs that attain `lower`, or come close to it. There are none if `lower` is 0.
    reason : str, optional
        Why the search stopped early, if it did.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> constant = sx.lipschitz(double)
    >>> constant.exact, constant.attained, bool(constant.proof().check())
    (Fraction(2, 1), True, True)
    """

    claim: RobustClaim | LipschitzClaim
    norm: str
    lower: Extended
    upper: Extended
    inputs: Witness | None
    reason: str | None
    _work: Work = field(compare=False)
    _steps: Callable[[], Iterable[Record]] | None = field(default=None, compare=False)

    @property
    def complete(self) -> bool:
        """Whether the search ran to its end."""
        return self.reason is None

    @property
    def exact(self) -> Extended | None:
        """The constant itself, unless it is irrational or the search stopped early."""
        return self.lower if self.lower == self.upper else None

    @property
    def constant(self) -> float | None:
        """The constant as a float, or None if the search stopped early."""
        return to_float(self.lower) if self.complete else None

    @cached_property
    def runs(self) -> Runs | None:
        """The `inputs`, with their exact `outputs` and `classes`."""
        return None if self.inputs is None else Runs(self.claim.network, self.claim.box, self.inputs)

    @cached_property
    def attained(self) -> bool:
        """Whether `inputs` reach the lower bound, and do not merely approach it."""
        if self.runs is None:
            return False
        if isinstance(self.claim, RobustClaim):
            return distance(self.runs.outputs[0], self.runs.outputs[1], "inf") >= self.lower
        return squared_ratio(self.claim.network, self.runs.inputs, self.norm) >= self.lower**2

    def proof(self) -> Proof:
        """Prove that the property holds with this constant. `inputs` show that it is least.

        Returns
        -------
        Proof

        Raises
        ------
        OptionError
            For the 2-norm, an infinite constant, or a search that stopped early.
        """
        if self.norm == "2" or not isinstance(self.exact, Fraction):
            raise OptionError("Only a finite constant in the norm 1 or inf, from a finished search, has a proof file.")
        changes: dict[str, Any] = {"epsilon" if isinstance(self.claim, RobustClaim) else "constant": self.exact}
        claim = replace(self.claim, **changes)
        if self._steps is None:
            return decide(claim, self._work, claim.routes).proof()
        # Derivatives give a constant only on a box.
        return Holds(claim, claim.routes[0] if claim.box.is_box else COMPOSITION, self._steps).proof()

    @property
    def title(self) -> str:
        """What the constant is, in words."""
        if isinstance(self.claim, RobustClaim):
            return f"The most that an output moves by {self.claim.nearby()}"
        return f"The Lipschitz constant in the {self.norm}-norm"

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact lipschitz --json` prints.

        Returns
        -------
        dict
            `lower` and `upper` are rounded outwards, and `exact_lower` and `exact_upper` are strings.
        """
        bounds = {"lower": outward(self.lower, -math.inf), "upper": outward(self.upper, math.inf)}
        settings = {
            key: value for key, value in self.claim.to_json().items() if key in ("property", "delta", "relative")
        }
        return (
            provenance(self.claim.network, self.claim.box)
            | settings
            | {"norm": self.norm, "complete": self.complete, "reason": self.reason}
            | {"constant": json_number(self.lower) if self.complete else None}
            | {name: json_number(bound) for name, bound in bounds.items()}
            | {"exact_lower": bound_text(self.lower), "exact_upper": bound_text(self.upper), "attained": self.attained}
            | {"inputs": self.inputs and [[*map(exact_text, point)] for point in self.inputs]}
            | (self.runs.to_json() if self.runs else {})
        )

    def __str__(self) -> str:
        if self.lower == math.inf:
            answer = "is infinite: the network jumps."
        elif isinstance(self.exact, Fraction):
            answer = f"is {shown(self.exact)}."
        else:
            answer = f"lies between {outward(self.lower, -math.inf)!r} and {outward(self.upper, math.inf)!r}."
        lines = [f"{self.title} {answer}", *filter(None, [self.reason])]
        if self.runs:
            shows = f"{'attain' if self.attained else 'approach'} {'it' if self.exact else 'the lower bound'}"
            lines += [f"These inputs {'lie across a jump' if self.lower == math.inf else shows}:", str(self.runs)]
        return "\n".join([*lines, *footer(self.claim.network, self.claim.box)])

    __repr__ = __str__


def outward_text(bound: Extended, side: int) -> str:
    """Write an upper (side 1) or lower (side -1) bound: exactly if that is short, and otherwise rounded outwards."""
    if not isinstance(bound, Fraction):
        return str(bound)
    if len(text := exact_text(bound)) <= _SHOWN_DIGITS + 2:
        return text
    context = Context(_SHOWN_DIGITS, ROUND_CEILING if side > 0 else ROUND_FLOOR)
    return f"{context.divide(bound.numerator, bound.denominator):g}"


def constant_of(claim: RobustClaim | LipschitzClaim, norm: str, maximum: Maximum, work: Work) -> Constant:
    """Return the constant that a search found, whose best point is a pair of inputs."""
    settings = Work(work.workers, progress=work.progress)  # A cluster's client would not pickle.
    reason = stop_reason(maximum.stop) if maximum.stop else None
    return Constant(claim, norm, maximum.lower, maximum.upper, maximum.best, reason, settings, maximum.steps)
