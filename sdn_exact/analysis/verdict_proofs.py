"""Which proof backs a verdict: a survey of the regions, a search for islands, or one of these for each slice."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from sdn_exact.atlas.building import open_region_complex
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.model.categories import Choice, Choices
from sdn_exact.model.network import Network
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.verdicts import Tally
from sdn_exact.proofs.proof import Proof
from sdn_exact.proofs.whole_domain import StatedVerdict, whole_domain_proof
from sdn_exact.runtime.work import Work

if TYPE_CHECKING:
    from sdn_exact.analysis.piece_evidence import PieceEvidence
    from sdn_exact.islands.search import IslandSearch


class SliceVerdict(NamedTuple):
    """What is known of one box. `stage` is the last that a survey must cover, or None to prove islands without one.

    `pieces` are those that bounds on shares decided: the stated protrusions, and then any others.
    """

    region_complex: RegionComplex
    stated: StatedVerdict
    stage: str | None
    search: IslandSearch | None = None
    pieces: Sequence[PieceEvidence] = ()

    def proof(self, work: Work, headline: str = "") -> Proof:
        if self.pieces:
            from sdn_exact.analysis.piece_evidence import with_pieces

            return with_pieces(self._of_islands(work, headline), self.pieces, self.stated.tally, work)
        if self.stage is not None:
            return whole_domain_proof(self.region_complex, self.stage, work, self.stated, headline)
        from sdn_exact.islands.proof import island_proof
        from sdn_exact.islands.search import IslandSearch

        search = self.search or IslandSearch(self.region_complex.forms, self.stated.thresholds, work)
        witnesses = [witness for _, witness in self.stated.findings]
        return island_proof(search, witnesses, self.stated.all_islands, work, headline)

    def _of_islands(self, work: Work, headline: str) -> Proof:
        """Return the part of the proof that comes before the pieces. It may have nothing to state."""
        islands, forms = [one for one in self.stated.findings if one[0] == "island"], self.region_complex.forms
        stated = StatedVerdict(self.stated.thresholds, islands, False, self.stated.all_islands)
        if self.stage is None and not islands and not stated.all_islands:
            return Proof(forms.network, forms.box, {"kind": "islands"}, list, headline)
        return self._replace(stated=stated, pieces=()).proof(work, headline)


def slices_proof(
    network: Network, choices: Choices, known: Mapping[Choice, SliceVerdict], tally: Tally, work: Work, headline: str
) -> Proof:
    """Return a proof of a verdict over categories. A slice that is not `known` has no finding."""
    if not tally.all_islands:
        known = {choice: one for choice, one in known.items() if one.stated.findings}
    is_whole = tally.all_islands and bool(choices.free)
    claim = {"kind": "slices", "slices": choices.count if is_whole else len(known)} | tally.record()
    text = f"{headline}\nEvidence: a proof for each slice{'' if tally.all_islands else ' that has a finding'}."
    records = partial(_slice_records, network, choices, known, tally, work)
    return Proof(network, choices.domain, claim, records, text.lstrip())


def _slice_records(
    network: Network, choices: Choices, known: Mapping[Choice, SliceVerdict], tally: Tally, work: Work
) -> Iterator[ProofRecord]:
    for choice in choices if tally.all_islands and choices.free else sorted(known):
        work.check()
        proof = (known.get(choice) or _without_findings(network, choices, choice, tally)).proof(work)
        yield {"slice": {"choice": list(choice), "claim": proof.claim}}
        yield from proof.records()


def _without_findings(network: Network, choices: Choices, choice: Choice, tally: Tally) -> SliceVerdict:
    region_complex = open_region_complex(network, choices.slice(choice), True, "auto", None, None, True)
    stated = StatedVerdict(tally.thresholds, [], tally.complete, all_islands=True)
    needs_survey = tally.complete and bool(tally.thresholds.ratio)
    return SliceVerdict(region_complex, stated, "components" if needs_survey else None)
