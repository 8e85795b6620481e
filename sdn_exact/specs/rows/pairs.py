"""The order in which the rows of a table are decided for a claim about pairs: the cheapest method first, for all."""

from __future__ import annotations

import math
import time
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.rows.evaluation import RowEvaluator
from sdn_exact.encoding.at_record import AtRecord
from sdn_exact.encoding.properties import PairClaim
from sdn_exact.encoding.query import COMPOSITION
from sdn_exact.encoding.table import ExactTable
from sdn_exact.runtime.work import Work
from sdn_exact.specs.rows.evidence import Evidence, Steps, Violation
from sdn_exact.specs.rows.halving import Batch, RowHalving
from sdn_solvers.stopping import current_check, watching

_BOXES_A_BATCH = 8192
_MOST_OPEN = (0, 8, 256)  # boxes of one row, in each round
_MOST_HALVED_INPUTS = 12  # With more, halving seldom closes what the root does not.
_FIRST_SECONDS, _GROWTH = 0.25, 4


class _Turn(NamedTuple):
    row: int
    seconds: float


class _OutOfTurn(Exception):
    """A row's search has had its time."""


def decide_pairs(claim: PairClaim, evaluator: RowEvaluator, evidence: Evidence, work: Work) -> None:
    """Add evidence for every row. It stays true wherever this is stopped."""
    halving, left = RowHalving(claim, evaluator), dict.fromkeys(range(len(evaluator.table)), 1.0)
    with work.bar("rows", "rows", len(left)) as advance:
        for most_open in _MOST_OPEN if len(halving.near.moving) <= _MOST_HALVED_INPUTS else _MOST_OPEN[:1]:
            batches, left = _batches(_easiest_first(left), most_open, len(claim.box)), {}
            for _, settled in work.run(RowHalving.settle, halving, batches):
                evidence.violations.update(settled.violations)
                evidence.cuts.update(settled.cuts)
                left |= settled.left
                advance(len(settled.violations) + len(settled.cuts))
        seconds = _FIRST_SECONDS
        while left:  # Every row has a turn before any has a second, which is longer.
            turns = [_Turn(row, seconds if len(left) > 1 else math.inf) for row in _easiest_first(left)]
            for (row, _), found in work.run(_decide, (claim, evaluator.table), turns):
                if isinstance(found, Violation):
                    evidence.violations[row] = found
                elif found is not None:
                    evidence.steps[row] = found
                advance(0 if found is None else 1)
            left = {
                row: share
                for row, share in left.items()
                if row not in evidence.violations and row not in evidence.steps
            }
            seconds *= _GROWTH


def _easiest_first(open_shares: dict[int, float]) -> list[int]:
    return sorted(open_shares, key=lambda row: (open_shares[row], row))


def _batches(rows: list[int], most_open: int, inputs: int) -> list[Batch]:
    size = max(1, min(_BOXES_A_BATCH // (8 + most_open), 2**16 // inputs))
    return [Batch(np.array(rows[first : first + size]), most_open) for first in range(0, len(rows), size)]


def _decide(shared: tuple[PairClaim, ExactTable], turn: _Turn) -> Violation | Steps | None:
    """Return a row's violation or its proof; or None if its turn ends first."""
    from sdn_exact.specs.branch_and_bound.stages import StagedSearch
    from sdn_exact.specs.counterexamples import tidied

    (claim, table), outer, deadline = shared, current_check(), time.monotonic() + turn.seconds

    def check() -> None:
        outer()
        if time.monotonic() > deadline:
            raise _OutOfTurn

    own = AtRecord(claim.network, claim.box, claim, table.point(turn.row))
    search = StagedSearch(own, COMPOSITION, Work(1, progress=False))
    try:
        with watching(check):
            found = search.first_point()
    except _OutOfTurn:
        return None
    if found is None:
        return search.records
    if (witness := tidied(own, found[0].vectors(found[1]))) is None:
        raise ArithmeticError("a point of the query does not violate the claim")
    changes = {index: new for index, (old, new) in enumerate(zip(*witness)) if old != new}
    return Violation(({}, changes), tuple(map(claim.network.classify_exact, witness)))
