"""Evidence that a query about a circuit has no point: a case split in which every branch is refuted."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sdn_exact.checker.batches import batched, spread
from sdn_exact.checker.inferences import Inference, InferenceChecker
from sdn_exact.checker.stream import RecordReader
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.twins import Twin, can_be_tied, tie_twins
from sdn_exact.model.numbers import exact
from sdn_exact.obligations.grammar import ProofRecord, index
from sdn_exact.obligations.rejection import Rejected, need

_NODES_A_BATCH, _MOST_RATIO_CHARACTERS = 150_000, 80
_ENDS_EARLY = "the proof ends while a branch is still open"


def check_unsatisfiable(query: Query, case: int, reader: RecordReader) -> None:
    need(reader.next_record(_ENDS_EARLY) == {"case": case}, f"case {case} is missing")
    if reader.has("twins"):
        query = _tied(query, reader.take("twins"))
    boxes: Sequence[tuple[list[float], list[float]]] = [([], [])]  # One box, with no further bounds.
    if reader.has("halves"):
        from sdn_exact.checker.halves import open_boxes

        boxes = open_boxes(query, "".join(reader.items("halves")), reader.workers)
    batches = batched(_inferences(query, boxes, reader, case), _NODES_A_BATCH // (len(query.circuit.nodes) + 300) + 1)
    for _ in spread(InferenceChecker(query.circuit), ([batch] for batch in batches), reader.workers):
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
    """A stack of settled branches. It keeps its top whole, and of each other only where it differs from the next."""

    def __init__(self, root: Branch) -> None:
        root.settle_changes()
        self._top = root
        self._below: list[tuple[bool, list[tuple[Any, Any]]]] = [(False, [])]

    def __bool__(self) -> bool:
        return bool(self._below)

    @property
    def top(self) -> Branch:
        return self._top

    def replace_top(self, *branches: Branch) -> None:
        """Put some branches in place of the top, of which the last becomes the top."""
        was_contradicted, changes = self._below.pop()
        below = self._top.copy()
        below.contradicted = was_contradicted
        for entries, (places, old) in zip(_arrays(below), changes):
            entries[places] = old
        for branch in branches:
            branch.settle_changes()
            pairs = [(old, np.flatnonzero(old != new)) for old, new in zip(_arrays(below), _arrays(branch))]
            self._below.append((below.contradicted, [(places, old[places]) for old, places in pairs]))
            below = branch
        self._top = below


def _arrays(branch: Branch) -> list[Any]:
    """Return views of a branch's bounds and truths."""
    return [np.asarray(entries) for entries in (branch.lower, branch.upper, branch.known)]


def _inferences(
    query: Query, boxes: Sequence[tuple[list[float], list[float]]], reader: RecordReader, case: int
) -> Iterator[Inference]:
    """Follow the case split. Each step works on the latest open branch, so a box is covered once none is left."""
    root, step = Branch.root(query), 0
    root.settle()
    root.lower, root.upper, root.known = array("d", root.lower), array("d", root.upper), array("b", root.known)
    for box in boxes:
        start = root.copy()
        for node, (low, high) in enumerate(zip(*box)):
            start.narrow(node, -1, low)
            start.narrow(node, 1, high)
        branches = _OpenBranches(start)
        while branches:
            step += 1
            place = f"case {case}, step {step}"
            try:
                yield from _apply(reader.next_record(_ENDS_EARLY), branches, place)
            except Rejected as reason:
                raise Rejected(f"{place}: {reason}") from None


def _apply(record: ProofRecord, branches: _OpenBranches, place: str) -> Iterator[Inference]:
    """Replace the latest branch by those that a step leaves open, and yield the arithmetic that it relies on."""
    branch = branches.top
    circuit, state = branch.circuit, (branch.lower, branch.upper, branch.known)
    if branch.contradicted or "conflict" in record:
        if not branch.contradicted or record != {"conflict": True}:
            raise Rejected("a branch must be closed as a conflict iff what it knows is contradictory")
        branches.replace_top()
    elif "split" in record:
        branches.replace_top(*reversed(branch.split(index(record["split"], 2 * len(circuit.conditions)))))
    elif "cut" in record:
        below, above = branch.cut(index(record["cut"], len(circuit.nodes)), _bound(record["at"]))
        branches.replace_top(*{"below": (above, below), "above": (below, above)}[record["first"]])
    elif "refute" in record:
        yield Inference(place, state, {_node(branch, node): _weight(weight) for node, weight in record["refute"]}, [])
        branches.replace_top()
    else:
        sides = (("lower", -1), ("upper", 1))
        bounds = [(_node(branch, k), side, _bound(at)) for name, side in sides for k, at in record[name]]
        yield Inference(place, state, None, bounds)
        narrowed = branch.copy()
        for bound in bounds:
            narrowed.narrow(*bound)
        branches.replace_top(narrowed)


def _node(branch: Branch, value: Any) -> int:
    if index(value, len(branch.circuit.nodes)) < branch.circuit.inputs:
        raise Rejected(f"node {value} is an input, which has no form")
    return value


def _bound(value: Any) -> float:
    if type(value) not in (int, float) or not -4 <= value <= 4:
        raise Rejected("a bound is not a number from -4 to 4")
    return float(value)


def _weight(value: Any) -> float | int:
    if isinstance(value, str):
        return int(value, 16)
    if type(value) not in (int, float) or not math.isfinite(value):
        raise Rejected("a weight is not a finite number")
    return value
