"""Running a claim's argument against a proof: for each kind of question, what checks its answer."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdn_exact.checker.kernel import check_answer, check_point
from sdn_exact.checker.paths import check_paths
from sdn_exact.checker.stream import RecordReader
from sdn_exact.obligations import questions
from sdn_exact.obligations.grammar import integers, rationals
from sdn_exact.obligations.packing import columns
from sdn_exact.obligations.questions import Argument, Conclusion, Question, StatedFinding
from sdn_exact.obligations.rejection import Rejected, need
from sdn_exact.obligations.systems import ClauseSystem, ScaledPoint


def check_argument(argument: Argument[Conclusion], reader: RecordReader) -> Conclusion:
    """Return the conclusion, if the records answer every question and hold nothing else. Or raise `Rejected`."""
    reply = None
    while True:
        try:
            question = argument.send(reply)
        except StopIteration as end:
            need(reader.is_exhausted, "the proof has records that its claim does not use")
            return end.value
        reply = checked_reply(question, reader)  # Outside the `try`: a short record raises StopIteration too.


def checked_reply(question: Question, reader: RecordReader) -> Any:
    """Check the records that answer a question, and return what they establish.

    Cells need FLINT and branches need circuits, so only the proofs that have them wait for those imports.
    """
    match question:
        case questions.HasPoint(system):
            return _answer(system, reader) is not None
        case questions.FindPoint(system):
            return _answer(system, reader)
        case questions.Hint():
            return reader.take(question.record)
        case questions.Satisfies(system, point):
            return check_point(system, point)
        case questions.Cases(claim) if reader.has("alternatives"):
            from sdn_exact.checker.alternatives import cases_left

            return cases_left(claim, reader)
        case questions.Cases(claim, route):
            return claim.queries(route)
        case questions.Unsatisfiable(query, number):
            from sdn_exact.checker.branches import check_unsatisfiable

            return check_unsatisfiable(query, number, reader)
        case questions.VerdictsAtRows(claim):
            from sdn_exact.checker.rows.verdicts import check_rows

            return check_rows(claim, reader)
        case questions.ShareBounds():
            from sdn_exact.checker.shares.tree import check_share

            return check_share(question, reader)
        case questions.RegionsByTrees():
            from sdn_exact.checker.search_trees import CheckedTrees

            return CheckedTrees(question, reader)
        case questions.RegionsByCells():
            from sdn_exact.checker.cells import CheckedCells

            return CheckedCells(question, reader)
        case questions.EdgeList(graph):
            listed = [np.column_stack(columns(table, int, int)) for table in reader.values("edges")]
            is_same = np.array_equal(np.vstack([graph.edges[:0], *listed]), graph.edges)
            return need(is_same, "the list of edges is not the list of common boundaries")
        case questions.FindingList(inputs):
            return [StatedFinding(kind, tuple(rationals(point, inputs))) for kind, point in reader.items("findings")]
        case questions.FindingsInCells():
            from sdn_exact.checker.cell_findings import check_findings

            return check_findings(question, reader.workers)
        case questions.LowPeaks():
            from sdn_exact.checker.peaks import check_low_peaks

            return check_low_peaks(question, reader)
        case questions.NarrowCells():
            from sdn_exact.checker.narrow_cells import check_narrow_cells

            return check_narrow_cells(question, reader)
        case questions.Paths():
            return check_paths(question, reader)
        case questions.RadiusBelow():
            from sdn_exact.checker.solids import is_radius_below

            return is_radius_below(question)
        case questions.CellShape():
            from sdn_exact.checker.solids import cell_shape

            return cell_shape(question)
        case questions.RegionsShare():
            from sdn_exact.checker.region_volumes import check_regions_share

            return check_regions_share(question, reader)
    raise Rejected("the claim raises a question that this checker does not know")


def _answer(system: ClauseSystem, reader: RecordReader) -> ScaledPoint | None:
    words = iter(integers(reader.take("answer")))
    point = check_answer(system, next(words), words)
    need(next(words, None) is None, "an answer has words left over")
    return point
