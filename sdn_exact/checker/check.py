"""Checking a proof: bind it to the network, the domain and the decision rule, then check its claim."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sdn_exact.checker.cases import Cases
from sdn_exact.checker.kernel import need
from sdn_exact.checker.local import check_local
from sdn_exact.checker.rejection import Rejected
from sdn_exact.checker.stream import FORMAT, VERSION, Evidence, Record, read_lines
from sdn_exact.checker.surveys import check_survey
from sdn_exact.display import Displayed
from sdn_exact.errors import InputError
from sdn_exact.files import PathLike, readable
from sdn_exact.model.box import Box
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Network
from sdn_exact.model.provenance import provenance
from sdn_exact.work import Work

_CHECKS = dict.fromkeys(("empty", "nonempty", "adjacent", "not_adjacent", "bounding_box", "inner_ball"), check_local)
_CHECKS["survey"] = check_survey
# What the checker cannot read, it rejects.
_MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    StopIteration,
    InputError,
)


@dataclass(frozen=True, repr=False)
class Check(Displayed):
    """True iff the proof was accepted. `text` is then its claim, and otherwise the step that failed."""

    accepted: bool
    text: str
    network: Network
    domain: Box | None = None
    claim: Record | None = None

    def __bool__(self) -> bool:
        return self.accepted

    def to_json(self) -> dict[str, Any]:
        outcome = {"claim": self.text, "statement": self.claim} if self.accepted else {"failed_step": self.text}
        return provenance(self.network, self.domain) | {"accepted": self.accepted} | outcome

    def __repr__(self) -> str:
        if not self.accepted:
            return f"REJECTED: {self.text}."
        setting = f"{self.network.name} ({self.network.hash[:12]}) on {self.domain}; {self.network.decision_rule}."
        return "\n".join([f"ACCEPTED: {self.text}.", setting, *self.network.caveats])


def check(network: Network, path: PathLike, domain: Box | None = None, workers: int | None = None) -> Check:
    """Check a proof file. It brings its own domain and decision rule, unless `domain` or `argmin` insists on one."""
    return check_lines(network, read_lines(readable(path)), None if domain is None else network.box(domain), workers)


def check_lines(
    network: Network, lines: Iterator[Record], domain: Box | None = None, workers: int | None = None
) -> Check:
    workers = Work(workers).workers
    try:
        header = next(lines)
        network, box = bound_setting(network, header, domain)
        return Check(True, _check_claim(network, box, header["claim"], lines, workers), network, box, header["claim"])
    except Rejected as rejection:
        return Check(False, str(rejection), network, domain)
    except _MALFORMED as error:
        return Check(False, f"a record is malformed or ends too soon ({error!r:.200})", network, domain)


def bound_setting(network: Network, header: Record, domain: Box | None) -> tuple[Network, Box]:
    need(header.get("format") == FORMAT, "the file is not a proof")
    need(header["version"] == VERSION, f"the format's version is not {VERSION}; a newer sdn-exact may read it")
    need(header["network"] == network.hash, "the proof is about another network")
    need(
        header["argmin"] is True or (header["argmin"] is False and not network.argmin),
        "the proof is about another decision rule",
    )
    box = network.box(Box(**header["domain"]))
    same = domain is None or all(
        getattr(box, part) == getattr(domain, part) for part in ("lower", "upper", "integer", "one_hot")
    )
    need(same, f"the proof is about another domain, {box}")
    return network.replace(argmin=header["argmin"]), box


def _check_claim(network: Network, box: Box, claim: Record, records: Iterator[Record], workers: int) -> str:
    if claim["kind"] == "specification":
        from sdn_exact.checker import specification

        text = specification.check(network, box, claim, records, workers)
        need(next(records, None) is None, "the proof has records that its claim does not use")
        return text
    need(claim["kind"] in _CHECKS and box.free, "the claim is of an unknown kind, or its domain is one point")
    evidence = Evidence(records, workers)
    text = _CHECKS[claim["kind"]](Cases(Forms(network, box)), claim, evidence)
    evidence.finish()
    return text
