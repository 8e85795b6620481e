"""The finding for a protrusion that was proved by bounds on a share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sdn_exact.analysis.findings import Finding

if TYPE_CHECKING:
    from sdn_exact.analysis.piece_evidence import PieceEvidence
    from sdn_exact.proofs.proof import Proof


@dataclass(frozen=True, eq=False, repr=False)
class BoundedProtrusion(Finding):
    """A protrusion that was proved by bounds on its limiting ball and on its class's share.

    If its region is not convex, `contains` and `sample` know only the convex cell about the witness.

    Attributes
    ----------
    piece : PieceEvidence
        What `proof` draws on.
    """

    piece: PieceEvidence = field(kw_only=True)

    def proof(self) -> Proof:
        """Return a proof that this is a protrusion."""
        from sdn_exact.analysis.verdict_proofs import SliceVerdict
        from sdn_exact.proofs.whole_domain import StatedVerdict
        from sdn_exact.runtime.work import Work

        stated = StatedVerdict(self.thresholds, [(self.kind, self.witness)], complete=False)
        verdict = SliceVerdict(self.region_set.region_complex, stated, None, pieces=[self.piece])
        return verdict.proof(Work(), f"At {self.thresholds}: {self!r}.")
