"""Evidence that a query about a circuit has no point: a case split in which every branch is refuted."""

from __future__ import annotations

from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sdn_exact.checker.batches import spread
from sdn_exact.checker.inferences import InferenceChecker, Inferences
from sdn_exact.checker.stream import RecordReader
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.twins import Twin, can_be_tied, tie_twins
from sdn_exact.model.numbers import exact
from sdn_exact.obligations.grammar import ProofRecord, index
from sdn_exact.obligations.rejection import Rejected, need
from sdn_solvers.matrix import Array

_NODES_A_BATCH, _STEPS_A_BATCH = 300_000, 1500
_MOST_WHOLE, _MOST_RATIO_CHARACTERS = 16, 80
_ENDS_EARLY = "the proof ends while a branch is still open"


def check_unsatisfiable(query: Query, case: int, reader: RecordReader) -> None:
    need(reader.next_record(_ENDS_EARLY) == {"case": case}, f"case {case} is missing")
    if reader.has("twins"):
        query = _tied(query, reader.take("twins"))
    boxes: Sequence[tuple[list[float], list[float]]] = [([], [])]  # One box, with no further bounds.
    if reader.has("halves"):
        from sdn_exact.checker.halves import open_boxes

        boxes = open_boxes(query, "".join(reader.items("halves")), reader.workers, reader.floats)
    batches = ([batch] for batch in _inferences(query, boxes, reader, case))
    for _ in spread(InferenceChecker(query.circuit, reader.floats), batches, reader.workers):
        pass


def _tied(query: Query, stated: Any) -> Query:
    circuit, count = query.circuit.copy(), len(query.circuit.nodes)
    need(all(type(text) is str and len(text) <= _MOST_RATIO_CHARACTERS for *_, text in stated), "a ratio is malformed")
    twins = [Twin(index(earlier, count), index(later, count), exact(ratio)) for earlier, later, ratio in stated]
    need(len({node for twin in twins for node in twin[:2]}) == 2 * len(twins), "a node is in two pairs of twins")
    need(all(can_be_tied(circuit, twin) for twin in twins), "a pair of twins are not two hinges of one kind")
    tie_twins(circuit, twins)
    return replace(query, circuit=circuit)


class _OpenBranches:
    """A stack of settled branches. It keeps the latest whole, and of each other only where it differs from the next."""

    def __init__(self) -> None:
        self.whole: deque[Branch] = deque()
        self._differences: list[tuple[bool, list[tuple[Array, Array]]]] = []

    def push(self, branch: Branch) -> None:
        branch.settle_changes()
        self.whole.append(branch)
        if len(self.whole) > _MOST_WHOLE:
            oldest = self.whole.popleft()
            pairs = [(old, np.flatnonzero(old != new)) for old, new in zip(_arrays(oldest), _arrays(self.whole[0]))]
            self._differences.append((oldest.contradicted, [(places, old[places]) for old, places in pairs]))

    def pop(self) -> Branch:
        branch = self.whole.pop()
        if self._differences and not self.whole:
            below = branch.copy()
            below.contradicted, changes = self._differences.pop()
            for entries, (places, old) in zip(_arrays(below), changes):
                entries[places] = old
            self.whole.append(below)
        return branch


def _arrays(branch: Branch) -> list[Array]:
    """Return views of a branch's bounds and truths."""
    return [np.asarray(entries) for entries in (branch.lower, branch.upper, branch.known)]


def _inferences(
    query: Query, boxes: Sequence[tuple[list[float], list[float]]], reader: RecordReader, case: int
) -> Iterator[Inferences]:
    """Follow the case split. Each step works on the latest open branch, so a box is covered once none is left."""
    root, branches, batch, step = Branch.root(query), _OpenBranches(), Inferences(case), 0
    root.settle()
    root.lower, root.upper, root.known = array("d", root.lower), array("d", root.upper), array("b", root.known)
    for lower, upper in boxes:
        start = root.copy()
        start.narrow_all(range(len(lower)), -1, lower)
        start.narrow_all(range(len(upper)), 1, upper)
        branches.push(start)
        while branches.whole:
            step += 1
            try:
                _apply(reader.next_record(_ENDS_EARLY), branches, batch, step)
            except Rejected as reason:
                raise Rejected(f"case {case}, step {step}: {reason}") from None
            if len(batch.lower) > _NODES_A_BATCH or len(batch.steps) > _STEPS_A_BATCH:
                yield batch
                batch = Inferences(case)
    if batch.steps:
        yield batch


def _apply(record: ProofRecord, branches: _OpenBranches, batch: Inferences, step: int) -> None:
    """Replace the latest branch by those that a step leaves open. Add the arithmetic that it relies on to the batch."""
    branch = branches.pop()
    if branch.contradicted or "conflict" in record:
        if not branch.contradicted or record != {"conflict": True}:
            raise Rejected("a branch must be closed as a conflict iff what it knows is contradictory")
    elif "split" in record:
        for child in reversed(branch.split(index(record["split"], 2 * len(branch.known)))):
            branches.push(child)
    elif "cut" in record:
        need(type(record["at"]) in (int, float) and -4 <= record["at"] <= 4, "a cut is not at a number from -4 to 4")
        below, above = branch.cut(index(record["cut"], len(branch.lower)), float(record["at"]))
        for child in {"below": (above, below), "above": (below, above)}[record["first"]]:
            branches.push(child)
    elif "refute" in record:
        batch.add_refutation(step, branch, record["refute"])
    else:
        for side, (nodes, bounds) in zip((-1, 1), batch.add_bounds(step, branch, record["lower"], record["upper"])):
            branch.narrow_all(nodes, side, bounds)
        branches.push(branch)
