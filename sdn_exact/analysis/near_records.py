"""How a finding lies among the user's records."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from sdn_exact.model.numbers import counted, exact_text, json_number, outward
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.model.wording import printable
from sdn_solvers.matrix import Vector

NAMED_ROWS = 3


@dataclass(frozen=True)
class NearRecords:
    """The records that lie in a finding, and the nearest one. Rows count from 0.

    Distances are L∞, in the metric of the run's radius, and another category counts as 1.

    Attributes
    ----------
    inside : tuple of int
        The rows that have the finding's class, and lie in it or on its boundary. This is decided exactly.
    undecided : tuple of int
        Rows that may lie in it too. There are none unless only one cell of the finding is known.
    nearest : int
        The row that is at most `upper` from the finding: the first inside, if there is one.
    nearest_input : tuple of Fraction
        That row as an input of the network.
    lower, upper : Fraction
        Proved bounds on the least distance from any row to the finding.
    names : tuple of str
        The lines or labels of the first few rows inside; or else that of the nearest.

    Examples
    --------
    >>> report = sx.verify(sx.example(), rows=[[0.1, 0.1], [0.7252, 0.753]])
    >>> report.findings[0].records.inside, report.findings[0].records.distance
    ((1,), Fraction(0, 1))
    """

    inside: tuple[int, ...]
    undecided: tuple[int, ...]
    nearest: int
    nearest_input: Vector
    lower: Fraction
    upper: Fraction
    names: tuple[str, ...]

    @property
    def distance(self) -> Fraction | None:
        """The exact least distance, or None if there are only bounds."""
        return self.lower if self.lower == self.upper else None

    def text(self, thresholds: Thresholds) -> str:
        """Say which records the finding holds, or how far away the nearest is.

        Parameters
        ----------
        thresholds : Thresholds
            Those of the finding, which give the unit.
        """
        names = printable(", ".join([*self.names, "…"] if len(self.inside) > len(self.names) else self.names))
        maybe = f", and perhaps {len(self.undecided):,} more" if self.undecided else ""
        if self.inside:
            return f"holds {counted(len(self.inside), 'record')} ({names}){maybe}"
        lower, upper = map(thresholds.length_text, (self.lower, self.upper))
        if lower == upper:
            return f"nearest record {upper} away ({names})"
        return f"nearest record between {lower} and {upper} away ({names})"

    def to_json(self) -> dict[str, Any]:
        """Return a finding's `records` in the JSON of `verify`. The bounds are rounded outwards."""
        return {
            "inside": [*self.inside],
            "undecided": [*self.undecided],
            "nearest": self.nearest,
            "nearest_input": [*map(exact_text, self.nearest_input)],
            "lower": json_number(outward(self.lower, -math.inf)),
            "upper": json_number(outward(self.upper, math.inf)),
            "exact": self.distance is not None,
        }
