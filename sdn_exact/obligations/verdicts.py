"""What every kind of claim that states a verdict has in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sdn_exact.model.numbers import counted
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.rejection import need


class Tally(NamedTuple):
    """How many distinct findings there are at least, and which of these counts are exact."""

    thresholds: Thresholds
    islands: int
    protrusions: int
    all_islands: bool
    all_protrusions: bool

    @staticmethod
    def of(thresholds: Thresholds, kinds: Sequence[str], all_islands: bool, all_protrusions: bool) -> Tally:
        """Count findings by their kinds."""
        return Tally(thresholds, kinds.count("island"), kinds.count("protrusion"), all_islands, all_protrusions)

    @property
    def complete(self) -> bool:
        """No share is below 0, so at that ratio there is no protrusion."""
        return self.all_islands and (self.all_protrusions or not self.thresholds.ratio)

    @property
    def verdict(self) -> str:
        if self.islands or self.protrusions:
            return "not_robust"
        return "robust" if self.complete else "undecided"

    def record(self) -> ProofRecord:
        """Return the keys of a claim that state this. `all_islands` is there only if it says more than `complete`."""
        record = self.thresholds.to_json() | {
            "verdict": self.verdict,
            "complete": self.complete,
            "islands": self.islands,
            "protrusions": self.protrusions,
        }
        return record | {"all_islands": True} if self.all_islands and not self.complete else record

    def confirm(self, claim: ProofRecord) -> ProofRecord:
        """Return `record`, or reject a claim that states anything else."""
        checked = self.record()
        need(all(claim[name] == checked[name] for name in ("islands", "protrusions")), "the findings are miscounted")
        need(claim["verdict"] == self.verdict, f"the evidence supports the verdict {self.verdict}")
        need(claims_all_islands(claim) == self.all_islands, "the claim misstates whether it has all the islands")
        need(claim["complete"] is self.complete, "the claim misstates whether its findings are complete")
        return checked

    @property
    def heading(self) -> str:
        exact = self.thresholds.to_json()
        return f"{self.verdict} at R = {exact['radius']}, r = {exact['ratio']}"

    def text(self) -> str:
        """Write the verdict, and how many findings of each kind there are."""
        start = (
            f"{self.heading}, with {'exactly' if self.all_islands else 'at least'} {counted(self.islands, 'island')}"
        )
        protrusions = counted(self.protrusions, "protrusion")
        if self.all_islands and not self.complete:
            return f"{start} and at least {protrusions}"
        return f"{start} and {protrusions}"


def claims_all_islands(claim: ProofRecord) -> bool:
    return claim["complete"] is True or claim.get("all_islands") is True
