"""The truth of a formula at each row of a table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sdn_exact.checker.rows.boxes import Refuter
from sdn_exact.encoding.circuit import TRUE, Circuit, negated
from sdn_exact.encoding.events import LOGIT_DIGITS, opposite
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.sigmoid import SigmoidClaim
from sdn_exact.encoding.table import ExactTable
from sdn_exact.obligations.specification_rows import HOLDS, UNDECIDED, VIOLATED
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import polling

_FEWEST_ROWS = 32  # Fewer are evaluated exactly in the time that their circuit takes to build.


def decide_formula(claim: ProgramClaim, table: ExactTable, verdicts: Array, floats: bool = True) -> None:
    """Fill in the verdicts that are `UNDECIDED`. One stays so only at a tie with the threshold of a Sigmoid."""
    hull = table.hull(claim.box)
    sides = {VIOLATED: replace(claim, box=hull, space=hull)}
    sides[HOLDS] = opposite(sides[VIOLATED])
    for rows in _batches(claim, table, verdicts) if floats else ():
        own = [
            [values[code] for code in np.unique(codes).tolist()]
            for values, codes in zip(table.values, table.codes[rows].T)
        ]
        circuit = Circuit(hull.relaxed().with_bounds(map(min, own), map(max, own)))
        for verdict, side in sides.items():
            _, is_so = (side.strengthened(LOGIT_DIGITS) if isinstance(side, SigmoidClaim) else side).build(circuit)
            points = table.floats[rows]
            is_shown = Refuter(Query(circuit, TRUE, negated(is_so), ())).refutes(points, points)
            verdicts[rows[is_shown]], rows = verdict, rows[~is_shown]
    for row in polling(np.flatnonzero(verdicts == UNDECIDED).tolist()):
        witness = (table.point(row),)
        verdicts[row] = next((verdict for verdict, side in sides.items() if side.is_violated_by(witness)), UNDECIDED)


def _batches(claim: ProgramClaim, table: ExactTable, verdicts: Array) -> Iterator[Array]:
    """Yield the open rows, and then those still open by groups that share the inputs which the formula compares.

    No error bound settles x = 1 at 1, but a circuit in which x is fixed does so exactly.
    """
    if len(rows := np.flatnonzero(verdicts == UNDECIDED)) >= _FEWEST_ROWS:
        yield rows
    rows, size = np.flatnonzero(verdicts == UNDECIDED), len(claim.box)
    for index in sorted({index for step in claim.program.truths for index in step.reads if index < size}):
        codes = table.codes[rows, index]
        for code in np.flatnonzero(np.bincount(codes) >= _FEWEST_ROWS):
            yield rows[codes == code]
        rows = rows[verdicts[rows] == UNDECIDED]
