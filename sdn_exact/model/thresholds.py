"""The two thresholds of a robustness verdict, and the metric that a radius is measured in."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import Number, exact, exact_text, length_or_share, shown, to_float
from sdn_solvers.matrix import Vector


@dataclass(frozen=True)
class Thresholds:
    """What counts as an island or a protrusion.

    Attributes
    ----------
    radius : Fraction
        R. An island's limiting ball has a smaller radius.
    relative : bool
        Whether R was a percentage, so that each axis is first scaled to its width in the domain.
    ratio : Fraction
        r. A protrusion's class fills a smaller share of its limiting ball.
    """

    radius: Fraction
    relative: bool
    ratio: Fraction

    @staticmethod
    def read(radius: Number, ratio: Number) -> Thresholds:
        """Check the thresholds as a user gave them, and read them exactly.

        Parameters
        ----------
        radius, ratio : number or str
            As for `verify`.
        """
        length, relative = length_or_share(radius, "The radius")
        if length < 0:
            raise OptionError(f"The radius is {radius}, which is negative. Give a length such as 0.04, or 4%.")
        if not 0 <= (share := exact(ratio, "The ratio")) <= 1:
            raise OptionError(f"The ratio is {ratio}. Give a share from 0 to 1, such as 0.2; 0 skips protrusions.")
        return Thresholds(length, relative, share)

    def scales(self, box: Domain) -> Vector:
        """Return the length, in the metric of R, of a step of 1 along each cube coordinate.

        Parameters
        ----------
        box : Domain
        """
        return (Fraction(1, 2),) * len(box.free) if self.relative else box.half_widths

    def length_text(self, length: Fraction | float) -> str:
        """Write a length rounded, as a percentage if R is one.

        Parameters
        ----------
        length : Fraction or float
        """
        return f"{100 * to_float(length):.3g}%" if self.relative else f"{to_float(length):.3g}"

    def to_json(self) -> dict[str, Any]:
        """Return `radius` and `ratio` as exact text."""
        radius = f"{exact_text(100 * self.radius)}%" if self.relative else exact_text(self.radius)
        return {"radius": radius, "ratio": exact_text(self.ratio)}

    def __str__(self) -> str:
        radius = f"{shown(100 * self.radius)}%" if self.relative else shown(self.radius)
        return f"R = {radius}, r = {shown(self.ratio)}"
