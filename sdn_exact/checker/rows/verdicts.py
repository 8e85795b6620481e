"""Evidence for the verdict at each record of a table."""

from __future__ import annotations

from itertools import compress
from typing import Any

import numpy as np

from sdn_exact.checker.branches import check_unsatisfiable
from sdn_exact.checker.rows.boxes import BY_SLOPES, BY_VALUES, Neighbourhoods
from sdn_exact.checker.rows.evaluation import RowEvaluator
from sdn_exact.checker.rows.formulas import decide_formula
from sdn_exact.checker.stream import RecordReader
from sdn_exact.encoding.at_record import AtRecord, Reach
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import FairClaim, PairClaim
from sdn_exact.encoding.query import COMPOSITION, Claim
from sdn_exact.encoding.table import ExactTable
from sdn_exact.errors import DomainError
from sdn_exact.obligations.grammar import index
from sdn_exact.obligations.rejection import Rejected, need
from sdn_exact.obligations.specification_grammar import number
from sdn_exact.obligations.specification_rows import BY_DOMAIN, BY_SEARCH, HOLDS, UNDECIDED, VIOLATED, Counts
from sdn_solvers.matrix import Array

_ROWS_AT_ONCE = 1024


def check_rows(claim: Claim, reader: RecordReader) -> tuple[Counts, ExactTable, bool]:
    """Confirm each verdict. Return their counts, the records, and whether the whole domain is still to prove."""
    table = _table(claim.network.inputs, reader)
    try:
        outside = table.outside(claim.network, claim.box, str)
    except DomainError:
        raise Rejected("a record does not suit the domain's marks, or lies where the network's file clips") from None
    text = "".join(reader.items("verdicts"))
    need(len(text) == len(table) and set(text) <= {HOLDS, VIOLATED, UNDECIDED}, "a row's verdict is missing")
    stated, needs_the_domain = np.array([*text]), False
    if isinstance(claim, PairClaim):
        _check_violations(claim, table, np.flatnonzero(stated == VIOLATED).tolist(), reader)
        needs_the_domain = _check_holding(claim, table, np.flatnonzero(stated == HOLDS), outside, reader)
    else:
        found = np.full(len(table), UNDECIDED)
        if isinstance(claim, FairClaim):
            found = np.where(RowEvaluator(claim.network, table, reader.floats).unfair(claim)[0], VIOLATED, HOLDS)
        elif isinstance(claim, ProgramClaim):
            decide_formula(claim, table, found, reader.floats)
        _need_all((stated == found) | (stated == UNDECIDED), range(len(table)), "it does not have the stated verdict")
    return Counts.of(text, int(outside.sum())), table, needs_the_domain


def _need_all(are_right: Any, rows: Any, failure: str) -> None:
    if not np.all(are_right):
        raise Rejected(f"row {rows[int(np.argmin(are_right))]}: {failure}")


def _table(inputs: int, reader: RecordReader) -> ExactTable:
    values, codes = [], []
    for _ in range(inputs):
        values.append([*map(number, reader.items("values"))])
        codes.append([*reader.items("codes")])
        is_list = set(map(type, codes[-1])) == {int} and len(codes[-1]) == len(codes[0])
        need(is_list and set(codes[-1]) == set(range(len(values[-1]))), "a column of the records is malformed")
    return ExactTable(values, np.array(codes).T)


def _check_violations(claim: PairClaim, table: ExactTable, rows: list[int], reader: RecordReader) -> None:
    changes = [{index(i, len(claim.box)): number(value) for i, value in own} for own in reader.items("changes")]
    need(len(changes) == len(rows), "a violated row has no changes")
    if rows:
        reach = Reach(claim)
        _need_all([*map(reach.allows, map(table.point, rows), changes)], rows, "its changes are out of reach")
        are_broken, _ = RowEvaluator(claim.network, table, reader.floats).broken(claim, rows, changes)
        _need_all(are_broken, rows, "its changes do not violate the specification")


def _check_holding(claim: PairClaim, table: ExactTable, rows: Array, outside: Array, reader: RecordReader) -> bool:
    """Return whether a row relies on the claim's holding on the whole domain, which is not checked here."""
    cuts = [*reader.items("cuts")]
    need(len(cuts) == len(rows), "a row that holds has no cuts")
    is_searched, is_covered = (np.array([own == way for own in cuts], bool) for way in (BY_SEARCH, BY_DOMAIN))
    _need_all(~(is_covered & outside[rows]), rows, "it lies outside the domain")
    is_halved, near = ~(is_searched | is_covered), Neighbourhoods(claim, table, reader.floats)
    halved, codes = rows[is_halved], [*compress(cuts, is_halved)]
    for first in range(0, len(codes), _ROWS_AT_ONCE):
        _check_boxes(near, halved[first : first + _ROWS_AT_ONCE], codes[first : first + _ROWS_AT_ONCE])
    for row in rows[is_searched].tolist():
        [query] = AtRecord(claim.network, claim.box, claim, table.point(row)).queries(COMPOSITION)
        try:
            check_unsatisfiable(query, 0, reader)
        except Rejected as reason:
            raise Rejected(f"row {row}: {reason}") from None
    return bool(is_covered.any())


def _check_boxes(near: Neighbourhoods, rows: Array, cuts: list[list[int]]) -> None:
    """Each row's codes go through its boxes level by level. It is covered once no box is left."""
    unread, owners = [*map(iter, cuts)], np.arange(len(rows))
    (lower, upper), are_roots = near.roots(rows), True
    while len(owners):
        codes = np.array([index(next(unread[owner]) - BY_SLOPES, len(near.moving) - BY_SLOPES) for owner in owners])
        codes += BY_SLOPES
        for code in set(codes.tolist()) & {BY_VALUES, BY_SLOPES}:
            boxes = rows[owners[codes == code]], lower[codes == code], upper[codes == code]
            are_closed = (
                near.closed_by_values(*boxes) if code == BY_VALUES else near.closed_by_slopes(*boxes, are_roots)
            )
            _need_all(are_closed, boxes[0], "a box is not closed by its rule")
        is_cut = codes >= 0
        lower, upper = near.halved(lower[is_cut], upper[is_cut], codes[is_cut])
        owners, are_roots = owners[is_cut].repeat(2), False
    _need_all([not [*codes] for codes in unread], rows, "it has more cuts than boxes")
