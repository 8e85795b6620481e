"""Evidence that a query about a circuit has no point: a case split in which every branch is refuted."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from itertools import compress, count
from operator import ne
from typing import Any, NamedTuple

from sdn_exact.checker.batches import batched, spread
from sdn_exact.checker.branch_bounds import Bounder, StatedBound, refutes
from sdn_exact.checker.stream import RecordReader
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.query import Query
from sdn_exact.obligations.grammar import ProofRecord, index
from sdn_exact.obligations.rejection import Rejected, need

_NODES_A_BATCH = 10_000
_ENTRIES_AT_ONCE = 2**20
_ENDS_EARLY = "the proof ends while a branch is still open"


def check_unsatisfiable(query: Query, case: int, reader: RecordReader) -> None:
    need(reader.next_record(_ENDS_EARLY) == {"case": case}, f"case {case} is missing")
    batches = batched(_inferences(query, reader, case), _NODES_A_BATCH // (len(query.circuit.nodes) + 10) + 1)
    for _ in spread(partial(_check_inference, Bounder(query.circuit)), batches, reader.workers):
        pass


class Inference(NamedTuple):
    """A step whose arithmetic is still to be checked, with the bounds and truths of its branch."""

    place: str
    state: tuple[list[float], list[float], list[int]]
    weights: dict[int, Fraction] | None
    bounds: list[StatedBound]


class _OpenBranches:
    """A stack that keeps its top whole, and of each other branch only where it differs from the one above it."""

    def __init__(self, root: Branch) -> None:
        self._top = root
        self._below: list[tuple[bool, list[dict[int, Any]]]] = [(False, [])]

    def __bool__(self) -> bool:
        return bool(self._below)

    def push(self, *branches: Branch) -> None:
        for branch in branches:
            pairs = zip(_state(self._top), _state(branch))
            changes = [{n: old[n] for n in compress(count(), map(ne, old, new))} for old, new in pairs]
            self._below.append((self._top.contradicted, changes))
            self._top = branch

    def pop(self) -> Branch:
        branch = self._top.copy()
        self._top.contradicted, changes = self._below.pop()
        for entries, changed in zip(_state(self._top), changes):
            for position, old in changed.items():
                entries[position] = old
        return branch


def _state(branch: Branch) -> tuple[list[Any], list[Any], list[Any]]:
    return branch.lower, branch.upper, branch.known


def _inferences(query: Query, reader: RecordReader, case: int) -> Iterator[Inference]:
    """Follow the case split. Each step works on the latest open branch, so the case is covered once none is left."""
    branches, step = _OpenBranches(Branch.root(query)), 0
    while branches:
        step += 1
        place = f"case {case}, step {step}"
        try:
            yield from _apply(reader.next_record(_ENDS_EARLY), branches, place)
        except Rejected as reason:
            raise Rejected(f"{place}: {reason}") from None


def _apply(record: ProofRecord, branches: _OpenBranches, place: str) -> Iterator[Inference]:
    """Replace the latest branch by those that a step leaves open, and yield the arithmetic that it relies on."""
    branch = branches.pop()
    circuit, is_consistent = branch.circuit, branch.settle()
    state = _state(branch)
    if not is_consistent or "conflict" in record:
        if is_consistent or record != {"conflict": True}:
            raise Rejected("a branch must be closed as a conflict iff what it knows is contradictory")
    elif "split" in record:
        branches.push(*reversed(branch.split(index(record["split"], 2 * len(circuit.conditions)))))
    elif "cut" in record:
        below, above = branch.cut(index(record["cut"], circuit.inputs), _bound(record["at"]))
        branches.push(*{"below": (above, below), "above": (below, above)}[record["first"]])
    elif "refute" in record:
        yield Inference(place, state, {_node(branch, node): _weight(weight) for node, weight in record["refute"]}, [])
    else:
        sides = (("lower", -1), ("upper", 1))
        bounds = [StatedBound(_node(branch, k), side, _bound(at)) for name, side in sides for k, at in record[name]]
        for some in batched(bounds, _ENTRIES_AT_ONCE // (len(circuit.nodes) + 1) + 1):
            yield Inference(place, state, None, some)
        narrowed = branch.copy()
        for bound in bounds:
            narrowed.narrow(*bound)
        branches.push(narrowed)


def _check_inference(bounder: Bounder, inference: Inference) -> None:
    place, state, weights, bounds = inference
    branch = Branch(bounder.circuit, *state)
    if weights is not None and not refutes(branch, weights):
        raise Rejected(f"{place}: the weights do not refute the branch")
    for node, side, _ in bounder.unproved(branch, bounds):
        raise Rejected(f"{place}: the {'upper' if side > 0 else 'lower'} bound on node {node} does not follow")


def _node(branch: Branch, value: Any) -> int:
    if index(value, len(branch.circuit.nodes)) < branch.circuit.inputs:
        raise Rejected(f"node {value} is an input, which has no form")
    return value


def _bound(value: Any) -> float:
    if type(value) not in (int, float) or not -4 <= value <= 4:
        raise Rejected("a bound is not a number from -4 to 4")
    return float(value)


def _weight(value: Any) -> Fraction:
    if isinstance(value, str):
        return Fraction(int(value, 16))
    if type(value) not in (int, float) or not math.isfinite(value):
        raise Rejected("a weight is not a finite number")
    return Fraction(value)
