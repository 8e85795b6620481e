"""Claims about two networks: the verdict on a comparison, or the largest difference."""

from __future__ import annotations

from sdn_exact.encoding.comparisons import CloseClaim, Comparison, SameClassClaim
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text
from sdn_exact.obligations.grammar import ProofRecord, index
from sdn_exact.obligations.questions import Argument, Conclusion, Obligations
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.specification import ViolatingPoints, argue_verdict
from sdn_exact.obligations.specification_grammar import number


def about_two_networks(network: Network, other: Network, domain: Domain, stated: ProofRecord) -> Obligations:
    need(stated["kind"] in ("specification", "difference"), "the claim is of no kind that is about two networks")
    claim = _read_comparison(network, other, domain, stated["specification"])
    if stated["kind"] == "specification":
        return Obligations(argue_verdict(claim, stated["verdict"]), domain, specification=claim)
    if not isinstance(claim, CloseClaim):
        raise ValueError("only outputs have a largest difference")
    return Obligations(_largest_difference(claim), domain)


def _read_comparison(network: Network, other: Network, box: Domain, stated: ProofRecord) -> Comparison:
    if stated["property"] == SameClassClaim.name:
        return SameClassClaim(network, box, other, number(stated["margin"]))
    need(stated["property"] == CloseClaim.name, "the property is not about two networks")
    output = None if stated["output"] is None else index(stated["output"], network.outputs)
    return CloseClaim(network, box, other, number(stated["epsilon"]), output)


def _largest_difference(claim: CloseClaim) -> Argument[Conclusion]:
    """An input gives the lower bound, and the claim's epsilon is the upper one."""
    [written] = yield ViolatingPoints()
    point = tuple(map(number, written))
    need(claim.box.admits(point), "the witness lies outside the domain")
    yield from argue_verdict(claim, "holds")
    lower, upper = exact_text(claim.difference_at(point)), exact_text(claim.epsilon)
    value = f"exactly {upper}" if lower == upper else f"at least {lower} and at most {upper}"
    text = f"the largest difference between the two networks in {claim.subject} is {value}{claim.outputs_meant}"
    return Conclusion(text, {"kind": "difference", "specification": claim.to_json()})
