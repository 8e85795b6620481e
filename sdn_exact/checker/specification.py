"""Checks the verdict on a global specification: a counterexample, or a case split in which every branch is refuted."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from sdn_exact.checker.cores import batched, spread
from sdn_exact.checker.rejection import Rejected
from sdn_exact.checker.specification_bounds import Bound, Bounder, refutes
from sdn_exact.errors import InputError
from sdn_exact.model.box import Box
from sdn_exact.model.network import Network
from sdn_exact.specs.meaning.branch import Branch
from sdn_exact.specs.meaning.query import Claim, Query
from sdn_exact.specs.meaning.reading import index, number, read_claim

Record = dict[str, Any]
MAX_OPEN_BOUNDS = 50_000_000
_NODES_A_BATCH = 10_000


def check(network: Network, box: Box, claim: Record, records: Iterator[Record], workers: int) -> str:
    """Return the accepted claim in words, or raise `Rejected`."""
    try:
        stated = read_claim(network, box, claim["specification"])
        checks = {"holds": partial(_check_holds, workers=workers), "violated": partial(_check_violated)}
        checks[claim["verdict"]](stated, records)
    except InputError as error:
        raise Rejected(f"the specification or a step is malformed: {error}") from None
    logits = f", for the outputs before the final {network.dropped}" if network.dropped and stated.about_values else ""
    return f"it is {'true' if claim['verdict'] == 'holds' else 'false'} that {stated}{logits}"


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
        raise Rejected(f"the route {route!r:.40} cannot prove this specification for this network")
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


def _inferences(query: Query, records: Iterator[Record], case: int) -> Iterator[Inference]:
    """Follow the case split. Each step works on the latest open branch, so the case is covered once none is left."""
    branches, step = [Branch.root(query)], 0
    while branches:
        step += 1
        place = f"case {case}, step {step}"
        try:
            yield from _apply(_next(records), branches, place)
        except Rejected as reason:
            raise Rejected(f"{place}: {reason}") from None
        if len(branches) * (len(query.circuit.nodes) + 10) > MAX_OPEN_BOUNDS:
            raise Rejected(f"{place}: too many branches are open at once")


def _apply(record: Record, branches: list[Branch], place: str) -> Iterator[Inference]:
    """Replace the latest branch by those that a step leaves open, and yield the arithmetic that it relies on."""
    branch = branches.pop()
    circuit, is_consistent = branch.circuit, branch.settle()
    state = branch.lower, branch.upper, branch.known
    if not is_consistent or "conflict" in record:
        if is_consistent or record != {"conflict": True}:
            raise Rejected("a branch must be closed as a conflict iff what it knows is contradictory")
    elif "split" in record:
        branches += reversed(branch.split(index(record["split"], 2 * len(circuit.conditions))))
    elif "cut" in record:
        below, above = branch.cut(index(record["cut"], circuit.inputs), _bound(record["at"]))
        branches += {"below": (above, below), "above": (below, above)}[record["first"]]
    elif "refute" in record:
        yield Inference(place, state, {_node(branch, node): _weight(weight) for node, weight in record["refute"]}, [])
    else:
        sides = (("lower", -1), ("upper", 1))
        bounds = [Bound(_node(branch, k), side, _bound(at)) for name, side in sides for k, at in record[name]]
        yield Inference(place, state, None, bounds)
        branches.append(branch.copy())
        for bound in bounds:
            branches[-1].narrow(*bound)


def _check_inference(bounder: Bounder, inference: Inference) -> None:
    place, state, weights, bounds = inference
    branch = Branch(bounder.circuit, *state)
    if weights is not None and not refutes(branch, weights):
        raise Rejected(f"{place}: the weights do not refute the branch")
    for node, side, bound in bounder.unproved(branch, bounds):
        raise Rejected(
            f"{place}: the {'upper' if side > 0 else 'lower'} bound {bound!r} on node {node} does not follow"
        )


def _node(branch: Branch, value: Any) -> int:
    if index(value, len(branch.circuit.nodes)) < branch.circuit.inputs:
        raise Rejected(f"node {value} is an input, which has no form")
    return value


def _bound(value: Any) -> float:
    if type(value) not in (int, float) or not -4 <= value <= 4:
        raise Rejected(f"{value!r:.40} is not a bound")
    return float(value)


def _weight(value: Any) -> Fraction:
    if isinstance(value, str):
        return Fraction(int(value, 16))
    if type(value) not in (int, float) or not math.isfinite(value):
        raise Rejected(f"{value!r:.40} is not a weight")
    return Fraction(value)
