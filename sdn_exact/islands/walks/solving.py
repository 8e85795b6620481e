"""Deciding one system, with the words that a proof gives for it."""

from __future__ import annotations

from typing import NamedTuple

from sdn_exact.checker.kernel import read_point
from sdn_exact.obligations.grammar import integers
from sdn_exact.obligations.systems import ClauseSystem, ScaledPoint
from sdn_exact.obligations.trees import EXACT_WITNESS, REFUTED
from sdn_exact.proofs.answers import gathered, has_point
from sdn_exact.proofs.records import words


class Answer(NamedTuple):
    """The value of an `answer` record, and its point unless it is a refutation."""

    words: list[int | str]
    point: ScaledPoint | None

    @staticmethod
    def at(point: ScaledPoint) -> Answer:
        return Answer([EXACT_WITNESS, *words([point[-1], *point[:-1]])], point)


def solve(system: ClauseSystem) -> Answer:
    if system.is_plainly_empty:
        return Answer([REFUTED, 0], None)
    [record], is_found = gathered(has_point(system, compiled=True))
    first, *rest = integers(record["answer"])
    return Answer(record["answer"], read_point(first, iter(rest), system.dimension) if is_found else None)
