"""Checks the verdict on a global specification: a counterexample, or a case split in which every branch is refuted."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from itertools import compress, count
from operator import ne
from typing import Any, NamedTuple

from sdn_exact.checker.cores import batched, spread
from sdn_exact.checker.kernel import need
from sdn_exact.checker.rejection import Rejected
from sdn_exact.checker.specification_bounds import Bound, Bounder, refutes
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.query import Claim, Query
from sdn_exact.encoding.reading import index, number, read_claim
from sdn_exact.errors import DomainError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network

Record = dict[str, Any]
_NODES_A_BATCH = 10_000
_ENTRIES_AT_ONCE = 2**20


def read(network: Network, box: Domain, claim: Record, query: Claim | None) -> Claim:
    """Return the claim that a proof states, which must be `query` if there is one."""
    stated = read_claim(network, box, claim["specification"])
    need(query is None or _meaning(stated) == _meaning(query), "the proof is about another query")
    return stated


def check(claim: Claim, verdict: str, records: Iterator[Record], workers: int) -> tuple[str, Record]:
    """Return the accepted claim in words and as a record, or raise `Rejected`."""
    _check_input_limits(claim)
    checks = {"holds": partial(_check_holds, workers=workers), "violated": partial(_check_violated)}
    checks[verdict](claim, records)
    need(next(records, None) is None, "the proof has records that its claim does not use")
    checked = {"kind": "specification", "specification": claim.to_json(), "verdict": verdict}
    return f"it is {'true' if verdict == 'holds' else 'false'} that {claim}", checked


def _meaning(claim: Claim) -> Record:
    """Return what a claim says, apart from the box that it ranges over. No formula reads the decision rule."""
    stated = {key: value for key, value in claim.to_json().items() if key not in ("space", "digits")}
    return stated if isinstance(claim, ProgramClaim) else stated | {"argmin": claim.network.argmin}


def _check_input_limits(claim: Claim) -> None:
    """Only a formula can run the network outside its domain."""
    if claim.network.input_limits and isinstance(claim, ProgramClaim) and claim.program.runs:
        reach = claim.reach()
        try:
            claim.network.box(reach)
        except DomainError:
            raise Rejected("the formula may run the network beyond the bounds at which its file clips") from None


def _next(records: Iterator[Record]) -> Record:
    record = next(records, None)
    if record is None:
        raise Rejected("the proof ends while a branch is still open")
    return record


def _check_violated(claim: Claim, records: Iterator[Record]) -> None:
    witness = tuple(tuple(map(number, point)) for point in _next(records)["witness"])
    if not claim.is_violated_by(witness):
        raise Rejected("the witness does not violate the specification, or lies outside the domain")


def _check_holds(claim: Claim, records: Iterator[Record], workers: int) -> None:
    route = _next(records)["route"]
    if route not in claim.routes:
        raise Rejected("the route cannot prove this specification for this network")
    for case, query in enumerate(claim.queries(route)):
        if _next(records) != {"case": case}:
            raise Rejected(f"case {case} is missing")
        batches = batched(_inferences(query, records, case), _NODES_A_BATCH // (len(query.circuit.nodes) + 10) + 1)
        for _ in spread(partial(_check_inference, Bounder(query.circuit)), batches, workers):
            pass


class Inference(NamedTuple):
    """A step whose arithmetic is still to be checked, with the bounds and truths of its branch."""

    place: str
    state: tuple[list[float], list[float], list[int]]
    weights: dict[int, Fraction] | None
    bounds: list[Bound]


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


def _inferences(query: Query, records: Iterator[Record], case: int) -> Iterator[Inference]:
    """Follow the case split. Each step works on the latest open branch, so the case is covered once none is left."""
    branches, step = _OpenBranches(Branch.root(query)), 0
    while branches:
        step += 1
        place = f"case {case}, step {step}"
        try:
            yield from _apply(_next(records), branches, place)
        except Rejected as reason:
            raise Rejected(f"{place}: {reason}") from None


def _apply(record: Record, branches: _OpenBranches, place: str) -> Iterator[Inference]:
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
        bounds = [Bound(_node(branch, k), side, _bound(at)) for name, side in sides for k, at in record[name]]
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
