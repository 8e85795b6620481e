"""A limit on the work that a run gives to proving protrusions by bounds on shares."""

from __future__ import annotations

from dataclasses import dataclass

_MICROSECONDS_AN_ESTIMATE = 100_000


@dataclass
class Effort:
    """Work is counted in forecast microseconds of one core, so that the answers depend on no clock."""

    spent: float = 0.0

    def takes(self, microseconds: float, estimates: int) -> bool:
        """Count some work and return True, if it fits in what the limit on `estimates` allows."""
        fits = self.spent + microseconds <= estimates * _MICROSECONDS_AN_ESTIMATE
        if fits:
            self.spent += microseconds
        return fits
