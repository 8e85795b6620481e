"""The order in which the rows of a table are decided for a claim about pairs: the cheapest method first, for all."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.rows.evaluation import RowEvaluator
from sdn_exact.encoding.at_record import AtRecord
from sdn_exact.encoding.properties import PairClaim
from sdn_exact.encoding.table import ExactTable
from sdn_exact.runtime.work import Work
from sdn_exact.specs.deciding import decide
from sdn_exact.specs.rows.evidence import Evidence, Steps, Violation
from sdn_exact.specs.rows.halving import Batch, RowHalving
from sdn_exact.specs.verdicts import Holds
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import for_a_turn

_BOXES_A_BATCH, _ENTRIES_A_BATCH = 8192, 2**16
_MOST_OPEN = (0, 8, 256)  # boxes of one row, in each round
_MOST_HALVED_COLUMNS = 12  # With more, halving seldom closes what the root does not.
_FIRST_SECONDS, _GROWTH = 0.25, 4
_TURNS_FOR_THE_DOMAIN = 4

_Advance = Callable[[int], None]


class _Turn(NamedTuple):
    row: int
    seconds: float


def decide_pairs(claim: PairClaim, evaluator: RowEvaluator, outside: Array, evidence: Evidence, work: Work) -> None:
    """Add evidence for every row. It stays true wherever this is stopped."""
    with work.bar("rows", "rows", len(outside)) as advance:
        left, seconds, may_hold = _halve(RowHalving(claim, evaluator), evidence, work, advance), _FIRST_SECONDS, True
        while left:  # Every row has a turn before any has a second, which is longer.
            inside = [row for row in left if not outside[row]]
            if may_hold and len(inside) > _TURNS_FOR_THE_DOMAIN:  # One search of the whole domain may do for them all.
                with for_a_turn(_TURNS_FOR_THE_DOMAIN * seconds):
                    verdict, may_hold = decide(claim, work, claim.routes), False
                    if isinstance(verdict, Holds):
                        evidence.everywhere, evidence.covered = verdict.proof().records, inside
            turns = [_Turn(row, seconds if len(left) > 1 else math.inf) for row in evidence.open_among(left)]
            for (row, _), found in work.run(_decide, (claim, evaluator.table), turns):
                if isinstance(found, Violation):
                    evidence.violations[row] = found
                elif found is not None:
                    evidence.steps[row] = found
                advance(0 if found is None else 1)
            left, seconds = evidence.open_among(left), seconds * _GROWTH


def _halve(halving: RowHalving, evidence: Evidence, work: Work, advance: _Advance) -> list[int]:
    """Allow each row ever more boxes. Return the rows that are left, first those of which least is open."""
    near = halving.near
    rows, columns = [*range(len(near.table))], len(near.moving) - sum(len(group) - 1 for group in near.groups)
    for most_open in _MOST_OPEN if columns <= _MOST_HALVED_COLUMNS else _MOST_OPEN[:1]:
        size = max(1, min(_BOXES_A_BATCH // (8 + most_open), _ENTRIES_A_BATCH // len(near.claim.box)))
        batches = [Batch(np.array(rows[first : first + size]), most_open) for first in range(0, len(rows), size)]
        open_shares: dict[int, float] = {}
        for _, settled in work.run(RowHalving.settle, halving, batches):
            evidence.violations |= settled.violations
            evidence.cuts |= settled.cuts
            open_shares |= settled.left
            advance(len(settled.violations) + len(settled.cuts))
        rows = sorted(sorted(open_shares), key=open_shares.__getitem__)
    return rows


def _decide(shared: tuple[PairClaim, ExactTable], turn: _Turn) -> Violation | Steps | None:
    """Return a row's violation or its proof; or None if its turn ends first."""
    claim, table = shared
    own, verdict = AtRecord(claim.network, claim.box, claim, table.point(turn.row)), None
    with for_a_turn(turn.seconds):
        verdict = decide(own, Work(1, progress=False), own.routes)
    if verdict is None or isinstance(verdict, Holds):
        return None if verdict is None else verdict.steps
    changes = {index: new for index, (old, new) in enumerate(zip(*verdict.witness)) if old != new}
    return Violation(({}, changes), verdict.runs.classes)
