"""Checks the verdict on a global specification: a counterexample, or a case split in which every branch is refuted."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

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


def check(network: Network, box: Box, claim: Record, records: Iterator[Record]) -> str:
    """Return the accepted claim in words, or raise `Rejected`."""
    try:
        stated = read_claim(network, box, claim["specification"])
        {"holds": _check_holds, "violated": _check_violated}[claim["verdict"]](stated, records)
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


def _check_holds(claim: Claim, records: Iterator[Record]) -> None:
    route = _next(records)["route"]
    if route not in claim.routes:
        raise Rejected(f"the route {route!r:.40} cannot prove this specification for this network")
    for case, query in enumerate(claim.queries(route)):
        if _next(records) != {"case": case}:
            raise Rejected(f"case {case} is missing")
        _check_case(query, records, case)


def _check_case(query: Query, records: Iterator[Record], case: int) -> None:
    """Each step works on the latest open branch, so the case is covered once no branch is left."""
    bounder, branches, step = Bounder(query.circuit), [Branch.root(query)], 0
    while branches:
        step += 1
        try:
            branches += reversed(_apply(_next(records), branches.pop(), bounder))
        except Rejected as reason:
            raise Rejected(f"case {case}, step {step}: {reason}") from None
        if len(branches) * (len(query.circuit.nodes) + 10) > MAX_OPEN_BOUNDS:
            raise Rejected(f"case {case}, step {step}: too many branches are open at once")


def _apply(record: Record, branch: Branch, bounder: Bounder) -> tuple[Branch, ...]:
    """Check one step, and return the branches that it leaves open, in order."""
    circuit, is_consistent = branch.circuit, branch.settle()
    if not is_consistent or "conflict" in record:
        if is_consistent or record != {"conflict": True}:
            raise Rejected("a branch must be closed as a conflict iff its bounds and conditions contradict each other")
        return ()
    if "split" in record:
        return branch.split(index(record["split"], 2 * len(circuit.conditions)))
    if "cut" in record:
        below, above = branch.cut(index(record["cut"], circuit.inputs), _bound(record["at"]))
        return {"below": (below, above), "above": (above, below)}[record["first"]]
    if "refute" in record:
        if not refutes(branch, {_node(branch, node): _weight(weight) for node, weight in record["refute"]}):
            raise Rejected("the weights do not refute the branch")
        return ()
    bounds = [
        Bound(_node(branch, node), side, _bound(bound))
        for name, side in (("lower", -1), ("upper", 1))
        for node, bound in record[name]
    ]
    for node, side, bound in bounder.unproved(branch, bounds):
        raise Rejected(f"the {'upper' if side > 0 else 'lower'} bound {bound!r} on node {node} does not follow")
    for node, side, bound in bounds:
        branch.narrow(node, side, bound)
    return (branch,)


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
