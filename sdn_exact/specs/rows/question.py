"""Deciding a claim at each record of a table."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from sdn_exact.checker.rows.evaluation import RowEvaluator
from sdn_exact.encoding.at_record import AtRecord
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import FairClaim, PairClaim
from sdn_exact.encoding.query import Claim
from sdn_exact.encoding.table import ExactTable
from sdn_exact.errors import DomainError, OptionError
from sdn_exact.model.records import Records
from sdn_exact.model.row_names import is_file
from sdn_exact.obligations.specification_rows import HOLDS, UNDECIDED, VIOLATED, is_about_records
from sdn_exact.runtime.work import STOPS, Work, stop_reason
from sdn_exact.specs.rows.evidence import Evidence, Violation
from sdn_exact.specs.rows.result import RowVerdicts
from sdn_solvers.matrix import Array, Vector
from sdn_solvers.stopping import polling

_TIED = "A probability equals its threshold to hundreds of digits. Ask about the values before it, with --logits."


def require_a_meaning(specification: object, claim: Claim) -> None:
    if getattr(specification, "typed", None) is not None:
        raise OptionError("The query is not about real numbers, as records are. To read it that way, add --real.")
    if isinstance(claim, AtRecord):
        raise OptionError("The question is both at one input and at the rows of a table. Give either --at or --rows.")
    if not is_about_records(claim):
        raise OptionError(
            "This specification runs the network at inputs of its own making, so it says nothing about a record. Leave "
            "the rows out, or state a formula of one input and its outputs, with sx.Always or sx.Never."
        )


def exact_table(records: Records) -> ExactTable:
    """Read each distinct cell once."""
    values: list[list[Fraction]] = [[] for _ in range(records.inputs)]
    codes = np.zeros((len(records), records.inputs), np.int32, order="F")
    numbers = [(column, n) for column, n in records.sources if not column.categories]
    wanted: dict[int, list[tuple[int, int, int]]] = {}  # by row: each cell's column, and its input and code
    for (column, n), (texts, own) in zip(polling(numbers), records.table.coded(n for _, n in numbers)):
        [index] = column.inputs
        distinct, rows, codes[:, index] = np.unique(own, return_index=True, return_inverse=True)
        fills = [column.fill(texts[code]) for code in distinct] if column.fills else [None] * len(rows)
        values[index] = [Fraction(fill or 0) for fill in fills] if column.fills else [Fraction()] * len(rows)
        for code, row in enumerate(rows.tolist()):
            if fills[code] is None:
                wanted.setdefault(row, []).append((n, index, code))
    for row, cells in polling(wanted.items()):
        for (_, index, code), value in zip(cells, records.table.numbers(row, [n for n, _, _ in cells])):
            values[index][code] = value
    for index in (index for column, _ in records.sources if column.categories for index in column.inputs):
        bits = records.floats[:, index].astype(int)
        values[index], codes[:, index] = [*map(Fraction, range(bits.min(), bits.max() + 1))], bits - bits.min()
    return ExactTable(values, codes)


def at_rows(claim: Claim, records: Records, logits: bool, work: Work) -> RowVerdicts:
    """Decide a claim that has a meaning at a record. Rows that a stop leaves are undecided."""
    if not len(records):
        raise DomainError("The table has no rows. Give one record at least.")
    with Work(timeout=work.overtime).timed():  # Without the records' classes there is nothing to report.
        table = exact_table(records)
        outside = table.outside(claim.network, claim.box, lambda row: f"The record at {records.where(row)}")
        evaluator = RowEvaluator(claim.network, table)
        labels = evaluator.labels
    verdicts, evidence, reason = np.full(len(table), UNDECIDED), Evidence(), _TIED
    try:
        with work.timed():
            _decide(claim, evaluator, outside, verdicts, evidence, work)
    except STOPS as stop:
        reason = stop_reason(stop)
    verdicts[[*evidence.violations]] = VIOLATED
    verdicts[evidence.holding] = HOLDS
    why = reason if (verdicts == UNDECIDED).any() else None
    lines = records.lines.tolist() if hasattr(records.lines, "tolist") else [*records.lines]
    return RowVerdicts(claim, why, logits, table, lines, is_file(records), "".join(verdicts), outside, labels, evidence)


def _decide(
    claim: Claim, evaluator: RowEvaluator, outside: Array, verdicts: Array, evidence: Evidence, work: Work
) -> None:
    if isinstance(claim, FairClaim):
        are_unfair, labels = evaluator.unfair(claim)
        settings = claim.settings
        for row in np.flatnonzero(are_unfair).tolist():
            evidence.violations[row] = _unfair(claim, settings, evaluator.table.point(row), labels[row].tolist())
        verdicts[~are_unfair] = HOLDS
    elif isinstance(claim, ProgramClaim):
        from sdn_exact.checker.rows.formulas import decide_formula

        decide_formula(claim, evaluator.table, verdicts)
    elif isinstance(claim, PairClaim):
        from sdn_exact.specs.rows.pairs import decide_pairs

        decide_pairs(claim, evaluator, outside, evidence, work)


def _unfair(claim: FairClaim, settings: list[dict[int, Fraction]], record: Vector, labels: list[int]) -> Violation:
    """Start from the record's own value if it is one of the claim's. Ties that must be shared can take every value."""
    own = next((n for n, one in enumerate(settings) if all(record[i] == value for i, value in one.items())), 0)
    others = [n for n, label in enumerate(labels) if n != own and (claim.share or label != labels[own])]
    chosen = [own, *(others if claim.share else others[:1])]
    return Violation(tuple(settings[n] for n in chosen), tuple(labels[n] for n in chosen))
