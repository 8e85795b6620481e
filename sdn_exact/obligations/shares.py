"""Bounds on the share of a domain where an event holds."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

from sdn_exact.encoding.events import Event, Subject
from sdn_exact.encoding.measure import Bin
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import FairClaim
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text
from sdn_exact.obligations.grammar import ProofRecord, index
from sdn_exact.obligations.questions import Argument, Conclusion, Obligations, ShareBounds
from sdn_exact.obligations.rejection import Rejected, need
from sdn_exact.obligations.specification_grammar import number, read_claim

_LONG_BITS, _SHOWN_PLACES = 200, 20


def share(network: Network, domain: Domain, stated: ProofRecord) -> Obligations:
    subject = _subject(network, domain, stated["of"])
    given = None if stated["given"] is None else _subject(network, domain, stated["given"])
    size = len(domain if isinstance(subject, int) else subject.witness_box)
    histograms = {
        index(column, size): tuple(Bin(*map(number, one)) for one in bins) for column, bins in stated["histograms"]
    }
    event = Event(network, domain, subject, given, histograms)
    argument = _argument(event, _bound(stated["lower"]), _bound(stated["upper"]))
    return Obligations(argument, event.space, specification=None if isinstance(subject, int) else subject)


def _argument(event: Event, lower: Fraction, upper: Fraction) -> Argument[Conclusion]:
    least, most = yield ShareBounds(event)
    need(lower <= least, "the boxes do not show the lower bound")
    need(most <= upper, "the boxes do not show the upper bound")
    claim = stated_share(event, lower, upper)
    if not isinstance(event.subject, int):  # A share of zero still leaves room for violations without weight.
        claim["verdict"] = "violated" if lower > 0 else "undecided"
    return Conclusion(share_text(event, lower, upper), claim)


def stated_share(event: Event, lower: Fraction, upper: Fraction) -> ProofRecord:
    """Return the claim as a proof states it. A long fraction is hexadecimal, which is quick to read and write."""
    texts = [f"{end.numerator:#x}/{end.denominator:#x}" if _is_long(end) else exact_text(end) for end in (lower, upper)]
    return {"kind": "share", **event.to_json(), "lower": texts[0], "upper": texts[1]}


def share_text(event: Event, lower: Fraction, upper: Fraction) -> str:
    """Return the claim in words. Long fractions are rounded outwards."""
    if lower == upper and not _is_long(lower):
        return f"{event} is exactly {exact_text(lower)}"
    scale = 10**_SHOWN_PLACES
    low = Fraction(math.floor(lower * scale), scale) if _is_long(lower) else lower
    high = Fraction(math.ceil(upper * scale), scale) if _is_long(upper) else upper
    known = "is known exactly, as a long fraction, and " if lower == upper else ""
    return f"{event} {known}is between {exact_text(low)} and {exact_text(high)}"


def _is_long(value: Fraction) -> bool:
    return value.denominator.bit_length() > _LONG_BITS


def _bound(text: Any) -> Fraction:
    bound = Fraction(*(int(part, 16) for part in text.split("/"))) if text.startswith("0x") else number(text)
    need(0 <= bound <= 1, "a bound on a share is not between 0 and 1")
    return bound


def _subject(network: Network, domain: Domain, stated: Any) -> Subject:
    if not isinstance(stated, dict):
        return index(stated, network.classes)
    claim = read_claim(network, domain, stated)
    if not isinstance(claim, ProgramClaim | FairClaim):
        raise Rejected("this kind of specification has no share")
    if network.input_limits and isinstance(claim, ProgramClaim) and claim.program.runs:
        network.box(claim.reach())  # Refuses runs beyond the bounds at which the network's file clips.
    return claim
