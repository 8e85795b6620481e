"""Checking a proof: bind it to the network, the domain and the decision rule, then check its claim."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sdn_exact.checker.cases import Cases
from sdn_exact.checker.kernel import need
from sdn_exact.checker.local import LOCAL_KEYS, check_local
from sdn_exact.checker.rejection import Rejected
from sdn_exact.checker.stream import FORMAT, VERSION, Evidence, Record, read_lines
from sdn_exact.checker.surveys import check_survey
from sdn_exact.encoding.limits import TooLarge
from sdn_exact.errors import DomainError, InputError, OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Network
from sdn_exact.model.provenance import provenance, read_box
from sdn_exact.model.wording import printable
from sdn_exact.runtime.display import Displayed
from sdn_exact.runtime.files import PathLike, readable
from sdn_exact.runtime.float_mode import require_ieee_arithmetic
from sdn_exact.runtime.settings import worker_count

if TYPE_CHECKING:
    from sdn_exact.encoding.query import Claim
    from sdn_exact.specs.statements import Specification

# What the checker cannot read, it rejects.
MALFORMED = (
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
    """The outcome of checking a proof. It is true iff the proof was accepted, and holds no unchecked text of it.

    Attributes
    ----------
    accepted : bool
    text : str
        The accepted claim, whole and exact; or else the step that failed.
    network : Network
        With the decision rule that the claim is about.
    domain : Box or None
        The box that the accepted claim ranges over; for a hyperproperty, its box W.
    claim : dict or None
        The accepted claim as a proof file states it.
    """

    accepted: bool
    text: str
    network: Network
    domain: Domain | None = None
    claim: Record | None = None

    def __bool__(self) -> bool:
        return self.accepted

    @property
    def verdict(self) -> str | None:
        """The verdict that was proved, such as "holds" or "not_robust"; None if there is none, or on a rejection."""
        return None if self.claim is None else self.claim.get("verdict")

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact check --json` prints.

        Returns
        -------
        dict
            `accepted`, and then `claim` and `statement`, or `failed_step`; beside the keys of every result.
        """
        outcome = {"claim": self.text, "statement": self.claim} if self.accepted else {"failed_step": self.text}
        return provenance(self.network, self.domain) | {"accepted": self.accepted} | outcome

    def __repr__(self) -> str:
        if not self.accepted or self.domain is None:
            return f"REJECTED: {self.text}."
        network, domain = self.network, self.domain.text()
        setting = f"Network {network.name} ({network.hash[:12]}) on {domain}; {network.decision_rule}."
        caveats = [f"Caveat: {caveat}" for caveat in network.caveats]
        return "\n".join([f"ACCEPTED: {self.text}.", *map(printable, [setting, *caveats])])


def check(
    network: Network,
    path: PathLike,
    domain: Domain | None = None,
    workers: int | None = None,
    *,
    query: Specification | None = None,
    logits: bool = False,
) -> Check:
    """Check a proof file in exact arithmetic, without a solver.

    A proof brings its own claim, domain and decision rule. So read the accepted claim, or insist on yours.

    Parameters
    ----------
    network : Network
        If it has `argmin`, the proof must too.
    path : str or path
        The proof file.
    domain : Box, optional
        The claim must range over exactly this box. Its names are used in the claim.
    workers : int, optional
        The number of processes. Default: one for each core.
    query : Specification, optional
        The proof must decide this, such as `load_vnnlib(path)`, on the domain that `prove` would take.
    logits : bool
        Whether `query` is about the outputs before a final Sigmoid or Softmax, as in `prove`.

    Returns
    -------
    Check
        True iff the proof is accepted. An accepted proof may show a violation: see its `verdict`.

    Examples
    --------
    >>> net = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(net, sx.Monotone(0)).proof().save("rises.proof")
    >>> sx.check(net, "rises.proof").text
    'it is true that raising x0 never lowers output 0'
    >>> sx.check(net, "rises.proof", query=sx.Lipschitz(2))
    REJECTED: the proof is about another query.
    """
    lines = read_lines(readable(path))
    if query is None:
        return check_lines(network, lines, None if domain is None else network.box(domain), workers)
    if not hasattr(query, "on"):
        raise OptionError(f"{query!r:.60} is not a specification. Give one, such as sx.load_vnnlib(path).")
    from sdn_exact.encoding.sigmoid import as_meant

    claim = as_meant(query.on(network, domain), logits)
    return check_lines(network, lines, claim.witness_box, workers, claim)


def check_lines(
    network: Network,
    lines: Iterator[Record],
    domain: Domain | None = None,
    workers: int | None = None,
    query: Claim | None = None,
) -> Check:
    require_ieee_arithmetic()
    workers = worker_count(workers)
    try:
        header = next(lines)
        ruled, box = bound_setting(network, header)
        if header["claim"]["kind"] == "specification":
            return _check_specification(ruled, box, header["claim"], lines, workers, domain, query)
        need(query is None, "the proof is about another query")
        return _check_geometry(ruled, box, header["claim"], Evidence(lines, workers), domain)
    except Rejected as rejection:
        return Check(False, str(rejection), network, domain)
    except TooLarge as error:
        return Check(False, f"the claim is too large. {error}".rstrip("."), network, domain)
    except MALFORMED as error:  # Its message could repeat the file.
        return Check(False, f"a record is malformed or ends too soon ({type(error).__name__})", network, domain)


def bound_setting(network: Network, header: Record) -> tuple[Network, Domain]:
    """Return the network with the proof's decision rule, and the proof's domain with the network's names."""
    need(header.get("format") == FORMAT, "the file is not a proof")
    need(header["version"] == VERSION, f"the format's version is not {VERSION}; a newer sdn-exact may read it")
    need(header["network"] == network.hash, "the proof is about another network")
    need(
        header["argmin"] is True or (header["argmin"] is False and not network.argmin),
        "the proof is about another decision rule",
    )
    stated = read_box(header["domain"])
    try:
        return network.replace(argmin=header["argmin"]), network.box(stated)
    except DomainError:
        raise Rejected("the proof's domain does not fit the network, or the bounds at which its file clips") from None


def _check_geometry(network: Network, box: Domain, claim: Record, evidence: Evidence, domain: Domain | None) -> Check:
    """Regions are sets of real inputs, so integer and one-hot marks are no part of these claims."""
    need(not box.constraints, "a claim about regions cannot have linear constraints")
    box = box.relaxed()
    _insist(box, domain and domain.relaxed())
    need(claim["kind"] in ("survey", *LOCAL_KEYS) and box.free, "the claim is of an unknown kind, or about one point")
    cases = Cases(Forms(network, box))
    if claim["kind"] == "survey":
        text, checked = check_survey(cases, claim, evidence)
    else:
        text = check_local(cases, claim, evidence)
        checked = {key: claim[key] for key in ("kind", "region", *LOCAL_KEYS[claim["kind"]])}
    evidence.finish()
    return Check(True, text, network, box, checked)


def _check_specification(
    network: Network,
    box: Domain,
    claim: Record,
    records: Iterator[Record],
    workers: int,
    domain: Domain | None,
    query: Claim | None,
) -> Check:
    from sdn_exact.checker import specification

    stated = specification.read(network, domain if domain and _is_same(box, domain) else box, claim, query)
    _insist(stated.witness_box, domain)
    text, checked = specification.check(stated, claim["verdict"], records, workers)
    return Check(True, text, network, stated.witness_box, checked)


def _is_same(box: Domain, other: Domain) -> bool:
    return all(
        getattr(box, part) == getattr(other, part) for part in ("lower", "upper", "integer", "one_hot", "constraints")
    )


def _insist(box: Domain, domain: Domain | None) -> None:
    if domain is not None and not _is_same(box, domain):
        raise Rejected(f"the proof is about another domain, {box.text(most=6)}")
