"""How far a run has come in ruling islands out, and how a summary says so."""

from __future__ import annotations

from typing import NamedTuple

from sdn_exact.model.network import Network
from sdn_exact.model.wording import listed, printable

_LISTED_CLASSES = 10


class Cleared(NamedTuple):
    """The `classes`, and the number of `slices`, whose islands are all known.

    `share` is the part of the search for islands that is done, from 0 to 1. It is a guide, and no volume.
    """

    classes: tuple[int, ...] = ()
    share: float = 0.0
    slices: int = 0

    def headline(self, network: Network, slices: int, radius: str) -> str:
        """Say where islands are ruled out, for a stopped run that has found none. It had this many `slices` to do."""
        if self.classes:
            return f"No island of {self._class_names(network)} at {radius}; the other classes undecided"
        if self.slices:
            return f"No island at {radius} in {self.slices:,} of {slices:,} slices; the others undecided"
        return f"Islands undecided at {radius}: none proved, and no class cleared yet"

    def text(self, network: Network, slices: int) -> str:
        """Say how much is done. The share is rounded down, so that only a finished search shows 100%."""
        share = "Under 0.1%" if self.share < 0.001 else f"{int(1000 * self.share) / 10:g}%"
        known = [self._class_names(network)] if self.classes else []
        if self.slices:
            known.append(f"{self.slices:,} of {slices:,} slices")
        done = f"{share} of the search for islands is done"
        return f"{done}; cleared: {', and '.join(known)}." if known else f"{done}."

    def _class_names(self, network: Network) -> str:
        names = [printable(network.class_name(label)) for label in self.classes]
        return f"{'class' if len(names) == 1 else 'classes'} {listed(names, ', ', _LISTED_CLASSES)}"
