"""The verdict on one claim of an assessment."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sdn_exact.assessment.questions import VerdictName
from sdn_exact.model.wording import printable
from sdn_exact.runtime.display import Displayed


@dataclass(frozen=True, repr=False)
class Outcome(Displayed):
    """The verdict on one claim of an `Assessment`.

    Attributes
    ----------
    name : str
        The user's name for the claim, or else its statement.
    statement : str
        Exactly what was decided.
    verdict : {"holds", "violated", "undecided"}
    headline : str
        The answer in one plain sentence.
    result : object or None
        What `prove`, `verify`, `share`, `compare` or `distances` returned; None if none was needed or reached.
    seconds : float

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> isinstance(sx.assess(double, [sx.Lipschitz(1)]).outcomes[0].result, sx.Violated)
    True
    """

    name: str
    statement: str
    verdict: VerdictName
    headline: str
    result: Any
    seconds: float

    def to_json(self) -> dict[str, Any]:
        """Return this claim as the JSON of `test` lists it."""
        return vars(self) | {"result": None if self.result is None else self.result.to_json()}

    @property
    def restates(self) -> bool:
        """Whether the headline has the whole statement in it."""
        return self.statement[1:] in self.headline

    def __repr__(self) -> str:
        name = "" if self.name == self.statement and self.restates else f"{self.name.rstrip('.')}. "
        return printable(f"{self.verdict.upper():9} {name}{self.headline}")
