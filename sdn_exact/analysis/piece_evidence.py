"""What decides whether one piece is a protrusion, and the records that state it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.model.network import Key
from sdn_exact.obligations.ball_bounds import Interval
from sdn_exact.obligations.closure import Bounds
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.protrusions import BY_REGIONS
from sdn_exact.obligations.questions import RegionsByTrees
from sdn_exact.obligations.verdicts import Tally
from sdn_exact.proofs.records import chunked, rational_words
from sdn_exact.proofs.search_trees import TreeWriter
from sdn_exact.runtime.work import Work

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof


@dataclass(frozen=True, eq=False)
class ShareEvidence:
    """Bounds on a class's share of a box: from a tree of boxes, or from the volumes of the `regions` of a listing."""

    box: Bounds
    share: Interval
    records: Callable[[], Iterable[ProofRecord]]
    regions: RegionComplex | None = None


class PieceEvidence(NamedTuple):
    """A piece's record but for its `share`; the records that bound it and lead away from it; and a bound on a share."""

    key: Key
    stated: ProofRecord
    records: list[ProofRecord]
    share: ShareEvidence


def with_pieces(proof: Proof, pieces: Sequence[PieceEvidence], tally: Tally, work: Work) -> Proof:
    """Extend a proof about islands by its protrusions, and then by the other pieces if the tally is complete."""
    claim = {name: value for name, value in proof.claim.items() if name != "all_islands"} | tally.record()
    records = partial(_records, proof.records, pieces, claim["kind"] == "survey", _Running(work))
    text = f"{proof.explanation}\nFor pieces: boxes about each limiting ball, and bounds on its class's share of a box."
    return replace(proof, claim=claim, records=records, explanation=text.lstrip())


@dataclass
class _Running:
    work: Work

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster and a deadline belong to the process that set them."""
        return _Running, (Work(self.work.workers, progress=self.work.progress),)


def _records(
    first: Callable[[], Iterable[ProofRecord]], pieces: Sequence[PieceEvidence], has_regions: bool, running: _Running
) -> Iterator[ProofRecord]:
    yield from first()
    numbers: dict[ShareEvidence, int] = {}
    for _, stated, records, share in pieces:
        source = rational_words(share.box) if share.regions is None else BY_REGIONS
        yield {"piece": stated | {"share": numbers.get(share, source)}}
        yield from records
        if share in numbers:
            continue
        numbers[share] = len(numbers)
        if share.regions is not None and not has_regions:
            has_regions = True
            yield from _region_records(share.regions, running.work)
        yield from share.records()


def _region_records(region_complex: RegionComplex, work: Work) -> Iterator[ProofRecord]:
    question = RegionsByTrees(PatternSystems(region_complex.forms), region_complex.keys.shape[1], False, False)
    yield from chunked("regions", region_complex.keys.tolist(), len)
    yield from TreeWriter(region_complex, work).records(question)
