"""The verdicts on a specification at each record of a table."""

from __future__ import annotations

from typing import NamedTuple

from sdn_exact.encoding.at_record import place_text
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import FairClaim, PairClaim
from sdn_exact.encoding.query import Claim
from sdn_exact.encoding.table import ExactTable
from sdn_exact.encoding.wording import formula_text
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.questions import Argument, Conclusion, Obligations, VerdictsAtRows
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.specification import argue_verdict
from sdn_exact.obligations.specification_grammar import read_claim

HOLDS, VIOLATED, UNDECIDED = "hvu"
"""A row's verdict, as a proof writes it."""
BY_SEARCH, BY_DOMAIN = "search", "domain"
"""In place of a row's cuts: it has a case split of its own, or the claim holds on the whole domain."""


class Counts(NamedTuple):
    """How many rows there are, how many have each verdict, and how many of them all lie outside the domain."""

    rows: int
    holds: int
    violated: int
    undecided: int
    outside: int

    @staticmethod
    def of(verdicts: str, outside: int) -> Counts:
        holds, violated, undecided = map(verdicts.count, (HOLDS, VIOLATED, UNDECIDED))
        return Counts(len(verdicts), holds, violated, undecided, outside)

    @property
    def verdict(self) -> str:
        return "violated" if self.violated else "undecided" if self.undecided else "holds"


def is_about_records(claim: Claim) -> bool:
    """Decide whether a claim has a meaning at a record. A formula must run its network at the record, or nowhere."""
    if not isinstance(claim, ProgramClaim):
        return isinstance(claim, PairClaim | FairClaim)
    plain = tuple(map(Form.variable, range(len(claim.box))))
    return claim.space is claim.box and all(claim.program.steps[run].forms == plain for run in claim.program.runs)


def stated_rows(claim: Claim, counts: Counts, records: str) -> ProofRecord:
    stated = {"kind": "rows", "specification": claim.to_json(), "verdict": counts.verdict}
    return stated | {"counts": counts._asdict(), "records": records}


def rows_text(claim: Claim, counts: Counts, table: ExactTable) -> str:
    """Return what is proved. A formula's text leaves out only the bounds that every record meets."""
    if isinstance(claim, ProgramClaim):
        said = f"the record does not have {formula_text(claim.program.steps, claim.network, table.hull(claim.box))}"
    else:
        said = f"{claim.in_words()}{place_text(claim)} the record"
    text = f"of {counted(counts.rows, 'record')} with the hash {table.hash}, it is true for {counts.holds:,}"
    text += f", unknown for {counts.undecided:,}" if counts.undecided else ""
    text += f" and false for {counts.violated:,} that {said}{claim.outputs_meant}"
    return text + (f"; the domain is widened for each of the {counts.outside:,} outside it" if counts.outside else "")


def at_rows(network: Network, domain: Domain, stated: ProofRecord) -> Obligations:
    return Obligations(_argument(read_claim(network, domain, stated["specification"]), stated), domain)


def _argument(claim: Claim, stated: ProofRecord) -> Argument[Conclusion]:
    need(is_about_records(claim), "the specification has no meaning at a record")
    counts, table, needs_the_domain = yield VerdictsAtRows(claim)
    if needs_the_domain:
        yield from argue_verdict(claim, "holds")
    checked = stated_rows(claim, counts, table.hash)
    need(stated["records"] == table.hash, "the records do not have the stated hash")
    need(all(stated[key] == checked[key] for key in ("counts", "verdict")), "the rows do not give the stated counts")
    return Conclusion(rows_text(claim, counts, table), checked)
