"""The verdict on a specification: a counterexample, or cases of which none has a point."""

from __future__ import annotations

from sdn_exact.encoding.at_record import AtRecord
from sdn_exact.encoding.plain_words import failure_text
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import Property
from sdn_exact.encoding.query import Claim
from sdn_exact.encoding.wording import record_text
from sdn_exact.errors import DomainError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.questions import Argument, Cases, Conclusion, Hint, Obligations, Unsatisfiable
from sdn_exact.obligations.rejection import Rejected, need
from sdn_exact.obligations.specification_grammar import number, read_claim


class ChosenRoute(Hint):
    """By which of the claim's routes is it proved? Its name."""

    record = "route"


class ViolatingPoints(Hint):
    """Which points violate the claim? Their coordinates, as exact text."""

    record = "witness"


def verdict(network: Network, domain: Domain, stated: ProofRecord) -> Obligations:
    claim = read_claim(network, domain, stated["specification"])
    return Obligations(argue_verdict(claim, stated["verdict"]), claim.witness_box, specification=claim)


def argue_verdict(claim: Claim, verdict: str) -> Argument[Conclusion]:
    need(verdict in ("holds", "violated"), "the verdict is neither holds nor violated")
    _require_input_limits(claim)
    if verdict == "holds":
        route = yield ChosenRoute()
        need(route in claim.routes, "the route cannot prove this specification for this network")
        for case, query in enumerate((yield Cases(claim, route))):
            yield Unsatisfiable(query, case)
        text = f"it is true that {claim}"
    else:
        points = yield ViolatingPoints()
        witness = tuple(tuple(map(number, point)) for point in points)
        need(
            claim.is_violated_by(witness), "the witness does not violate the specification, or lies outside the domain"
        )
        text = f"it is false that {claim}"
        if isinstance(claim, Property | AtRecord):
            text += f". {failure_text(claim, witness)}: {record_text(claim.box, witness[0])}"
    checked = {"kind": "specification", "specification": claim.to_json(), "verdict": verdict}
    return Conclusion(text, checked)


def _require_input_limits(claim: Claim) -> None:
    """Only a formula can run the network outside its domain."""
    if claim.network.input_limits and isinstance(claim, ProgramClaim) and claim.program.runs:
        reach = claim.reach()
        try:
            claim.network.box(reach)
        except DomainError:
            raise Rejected("the formula may run the network beyond the bounds at which its file clips") from None
