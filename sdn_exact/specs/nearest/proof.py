"""The records of a proof of distances. `obligations/distances.py` asks for them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from sdn_exact.model.numbers import exact_text
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.proofs.proof import Proof
from sdn_exact.proofs.records import rational_words
from sdn_exact.runtime.settings import worker_count
from sdn_exact.specs.nearest.passes import forked_batches
from sdn_exact.specs.nearest.question import DistanceQuestion, Known
from sdn_exact.specs.nearest.search import searched_again

_AT_ONCE = 8


def distances_proof(
    question: DistanceQuestion, records: list[Known], search: bool, workers: int | None, headline: str
) -> Proof:
    """Without `search`, a lower bound whose steps were not kept is left out."""
    if not search:
        records = [one if one.cleared and one.cleared.steps else one._replace(cleared=None) for one in records]
    claim = {"kind": "distances", "scales": [*map(exact_text, question.metric.scales)], "records": len(records)}
    return Proof(question.network, question.box, claim, partial(_records, question, records, workers), headline)


def _records(question: DistanceQuestion, records: list[Known], workers: int | None) -> Iterator[ProofRecord]:
    for first, batch in forked_batches(partial(_with_steps, question), records, _AT_ONCE, worker_count(workers)):
        for case, (point, _, _, cleared, reached) in enumerate(batch, first):
            segment = reached and [rational_words(reached.limit), rational_words(reached.inside)]
            ball = cleared and rational_words([cleared.radius])
            yield {"distance": {"record": rational_words(point), "reached": segment, "ball": ball}}
            if cleared and cleared.steps:
                yield {"case": case}
                yield from cleared.steps()


def _with_steps(question: DistanceQuestion, records: list[Known]) -> list[Known]:
    return [
        known
        if known.cleared is None or known.cleared.steps
        else known._replace(cleared=known.cleared._replace(steps=searched_again(question, known, known.cleared.radius)))
        for known in records
    ]
