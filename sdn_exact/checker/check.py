"""Checking a proof: bind it to the network, the domain and the decision rule, then check its claim."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol

from sdn_exact.checker.answers import check_argument
from sdn_exact.checker.batches import keep_freed_memory
from sdn_exact.checker.stream import RecordReader, read_lines
from sdn_exact.encoding.limits import TooLarge
from sdn_exact.errors import DomainError, InputError, OptionError
from sdn_exact.model.categories import Choices
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact
from sdn_exact.model.provenance import provenance, second_network_json, second_network_lines
from sdn_exact.model.wording import printable
from sdn_exact.obligations.grammar import FORMAT, VERSION, ProofRecord, read_domain
from sdn_exact.obligations.kinds import obligations_of
from sdn_exact.obligations.questions import Obligations
from sdn_exact.obligations.rejection import Rejected, need
from sdn_exact.runtime.display import Displayed
from sdn_exact.runtime.files import PathLike, readable
from sdn_exact.runtime.float_mode import require_ieee_arithmetic
from sdn_exact.runtime.settings import worker_count

if TYPE_CHECKING:
    from sdn_exact.encoding.query import Claim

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


class SpecificationLike(Protocol):
    """Any specification, such as `Monotone` or the result of `load_vnnlib`."""

    def on(self, network: Network, domain: Domain | None) -> Claim:
        """Return its claim about a network on a domain."""


@dataclass(frozen=True, repr=False)
class Check(Displayed):
    """The outcome of checking a proof. It is true iff the proof was accepted, and holds no unchecked text of it.

    Attributes
    ----------
    accepted : bool
        Whether the proof establishes its claim.
    text : str
        The accepted claim, whole and exact; or else the step that failed.
    network : Network
        With the decision rule that the claim is about.
    domain : Box or None
        The box that the accepted claim ranges over; for a hyperproperty, its box W.
    claim : dict or None
        The accepted claim as a proof file states it.
    other : Network or None
        The second network of a comparison, with the decision rule that the claim is about.

    Examples
    --------
    >>> net = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> result = sx.prove(net, sx.Lipschitz(1)).proof().check()
    >>> result.accepted, result.verdict
    (True, 'violated')
    """

    accepted: bool
    text: str
    network: Network
    domain: Domain | None = None
    claim: ProofRecord | None = None
    other: Network | None = None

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
        second = {} if self.other is None else second_network_json(self.network, self.other)
        return provenance(self.network, self.domain) | second | {"accepted": self.accepted} | outcome

    def __repr__(self) -> str:
        if not self.accepted or self.domain is None:
            return f"REJECTED: {self.text}."
        network, domain = self.network, self.domain.text()
        setting = f"Network {network.name} ({network.hash[:12]}) on {domain}; {network.decision_rule}."
        caveats = [f"Caveat: {caveat}" for caveat in network.caveats]
        second = [] if self.other is None else second_network_lines(self.other)
        return "\n".join([f"ACCEPTED: {self.text}.", *map(printable, [setting, *caveats]), *second])


def check(
    network: Network,
    path: PathLike,
    domain: Domain | None = None,
    workers: int | None = None,
    *,
    other: Network | None = None,
    query: SpecificationLike | None = None,
    logits: bool = False,
    floats: bool = True,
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
    other : Network, optional
        The second network, for a proof from `compare`. If it has `argmin`, the proof must too.
    query : Specification, optional
        The proof must decide this, such as `load_vnnlib(path)`, on the domain that `prove` would take.
    logits : bool
        Whether `query` is about the outputs before a final Sigmoid or Softmax, as in `prove`.
    floats : bool, default True
        Whether floats may decide a step, under a proved bound on their error. If not, exact arithmetic does it all.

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
    if isinstance(path, Network):
        raise OptionError("The second argument is the proof file. For two networks, write check(a, path, other=b).")
    if not isinstance(other, Network | None):
        raise OptionError(f"{other!r:.60} is not a network. Give the second one, from sx.load for example.")
    keep_freed_memory()
    lines = read_lines(readable(path))
    if query is None:
        box = None if domain is None else network.box(domain)
        return check_lines(network, lines, box, workers, other=other, floats=floats)
    if not hasattr(query, "on"):
        raise OptionError(f"{query!r:.60} is not a specification. Give one, such as sx.load_vnnlib(path).")
    from sdn_exact.encoding.sigmoid import as_meant

    claim = as_meant(query.on(network, domain), logits)
    result = check_lines(network, lines, claim.witness_box, workers, claim, other, floats)
    if result.verdict and hasattr(query, "objection"):  # A VNN-LIB query need not be about real numbers.
        [record] = islice(read_lines(readable(path)), 1, 2)
        has_witness = result.verdict == "violated" and result.claim is not None and result.claim["kind"] != "share"
        witness = tuple(tuple(map(exact, x)) for x in record["witness"]) if has_witness else None
        if objection := query.objection(claim, witness, logits):
            return Check(False, objection, network, domain)
    return result


def check_lines(
    network: Network,
    lines: Iterator[ProofRecord],
    domain: Domain | None = None,
    workers: int | None = None,
    query: Claim | None = None,
    other: Network | None = None,
    floats: bool = True,
) -> Check:
    """Check a proof, given as its header and then its records, and insist on the domain and query if given."""
    require_ieee_arithmetic()
    workers = worker_count(workers)
    try:
        header = next(lines)
        second = bound_other(network, other, header)
        ruled, box = bound_setting(network, header)
        if domain is not None and _is_same(box, domain):
            box = domain  # It has the user's names.
        obligations = _obligations(ruled, second, box, header["claim"])
        _insist(obligations, domain, query)
        text, claim = check_argument(obligations.argument, RecordReader(lines, workers, floats))
        if "verdict" in claim and obligations.ignores_marks and not obligations.domain.one_hot:
            text += _real_groups_remark(ruled, box, domain)
        return Check(True, text, ruled, obligations.domain, claim, second)
    except Rejected as rejection:
        return Check(False, str(rejection), network, domain)
    except TooLarge as error:
        return Check(False, f"the claim is too large. {error}".rstrip("."), network, domain)
    except MALFORMED as error:  # Its message could repeat the file.
        return Check(False, f"a record is malformed or ends too soon ({type(error).__name__})", network, domain)


def bound_setting(network: Network, header: ProofRecord) -> tuple[Network, Domain]:
    """Return the network with the proof's decision rule, and the proof's domain with the network's names."""
    need(header.get("format") == FORMAT, "the file is not a proof")
    need(header["version"] == VERSION, f"the format's version is not {VERSION}; a newer sdn-exact may read it")
    ruled, stated = _ruled(network, header, "network"), read_domain(header["domain"])
    try:
        return ruled, network.box(stated)
    except DomainError:
        raise Rejected("the proof's domain does not fit the network, or the bounds at which its file clips") from None


def bound_other(network: Network, other: Network | None, header: ProofRecord) -> Network | None:
    """Return the second network with the proof's decision rule for it, or None if the proof is about one network."""
    if other is None:
        need("other" not in header, "the proof compares two networks, so give both, in its order")
        return None
    need(header.get("format") == FORMAT, "the file is not a proof")
    need("other" in header, "the proof is about one network, so give only that")
    is_swapped = header["network"] == other.hash != network.hash == header["other"]["network"]
    need(not is_swapped, "the proof has these two networks in the other order")
    return _ruled(other, header["other"], "second network")


def _ruled(network: Network, stated: ProofRecord, what: str) -> Network:
    need(stated["network"] == network.hash, f"the proof is about another {what}")
    need(
        stated["argmin"] is True or (stated["argmin"] is False and not network.argmin),
        "the proof is about another decision rule",
    )
    return network.replace(argmin=stated["argmin"])


def _obligations(network: Network, other: Network | None, box: Domain, claim: ProofRecord) -> Obligations:
    if other is None:
        return obligations_of(network, box, claim)
    from sdn_exact.obligations.specification_pairs import about_two_networks

    return about_two_networks(network, other, box, claim)


def _insist(obligations: Obligations, domain: Domain | None, query: Claim | None) -> None:
    """Reject a proof that is about another query or domain than the user's."""
    if query is not None:
        stated = obligations.specification
        need(stated is not None and stated.meaning() == query.meaning(), "the proof is about another query")
    if domain is not None:
        groups = domain.one_hot if obligations.domain.one_hot else ()  # A claim that keeps its groups is about them.
        wanted = domain.with_marks((), groups) if obligations.ignores_marks else domain
        if not _is_same(obligations.domain, wanted):
            raise Rejected(f"the proof is about another domain, {obligations.domain.text(most=6)}")


def _real_groups_remark(network: Network, box: Domain, wanted: Domain | None) -> str:
    """Return what to add to a verdict that takes every input as real, where some may be known as categories."""
    if wanted is not None and Choices(wanted).groups:
        need(box.one_hot == wanted.one_hot, "the proof is about a domain without these one-hot groups")
    groups = (*box.one_hot, *(network.domain.one_hot if network.domain else ()))
    if set(box.free).isdisjoint(i for group in groups for i in group):
        return ""
    return "; one-hot inputs are taken as real numbers, so this is no verdict on the categories"


def _is_same(box: Domain, other: Domain) -> bool:
    """Compare all but the names."""
    fields = ("lower", "upper", "integer", "one_hot", "constraints")
    return all(getattr(box, field) == getattr(other, field) for field in fields)
