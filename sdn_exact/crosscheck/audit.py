"""`audit`: confirm or refute another tool's claims, exactly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sdn_exact.analysis.report import Report
from sdn_exact.atlas.building import forms_on, open_region_complex
from sdn_exact.crosscheck.claim_checks import OUTCOMES, ClaimChecker, Judgement
from sdn_exact.crosscheck.claims import read_claims
from sdn_exact.crosscheck.estimate import Estimate
from sdn_exact.crosscheck.items import LISTED, CheckedItem, listing
from sdn_exact.crosscheck.reference import Reference
from sdn_exact.errors import OptionError
from sdn_exact.geometry.state import Limits
from sdn_exact.model.categories import only_slice
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, counted
from sdn_exact.model.provenance import provenance
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.display import Tabular
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.work import Work

if TYPE_CHECKING:
    from distributed import Client

DEFINITIONS = ("ours", "paper")
_SHOWN = 10


def audit(
    network: Network,
    claims: PathLike | Mapping[str, Any] | Report | Estimate,
    domain: Domain | None = None,
    radius: Number | None = None,
    ratio: Number | None = None,
    *,
    definitions: str | None = None,
    method: str = "auto",
    limits: Limits | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Audit:
    """Decide each of another tool's claims exactly, and list what the claims leave out.

    Parameters
    ----------
    network : Network
    claims : str, path, dict, Report or Estimate
        Regions, edges and findings: a JSON file or its content, a table, or an earlier result.
    domain : Domain, optional
    radius, ratio : number or str, optional
        As for `verify`. Default, for these three: what the claims state, or else the default of `verify`.
    definitions : {"ours", "paper"}, optional
        What an island and a protrusion are. Default: what the claims state, or else "ours".
    method : {"auto", "lp", "vertices"}
        The exact geometry. The answers are the same.
    limits : Limits, optional
        Bounds on the exact search's work.
    workers : int, optional
        Threads. Default: one for each core.
    timeout : float, optional
        Seconds. Claims that are not reached in time are undecided.
    scheduler : str or dask.distributed.Client, optional
        A Dask cluster to search on.
    progress : bool
        Whether to show progress bars.

    Returns
    -------
    Audit

    Examples
    --------
    >>> absolute = sx.Network.chain([[[1], [-1]], [[1, 1]]], [[0, 0], [-1]], [sx.Relu()], domain=sx.Box(-2, 2))
    >>> sx.audit(absolute, {"regions": [{"point": [1.5], "class": 1}, {"point": [0.5], "class": 1}]}).counts
    {'confirmed': 1, 'refuted': 1, 'undecided': 0}
    """
    work = Work(workers, timeout, scheduler, progress)
    with Work(timeout=work.overtime).timed():
        read = read_claims(claims, network)
    given = {"domain": domain, "radius": radius, "ratio": ratio, "definitions": definitions}
    defaults = {"domain": None, "radius": "4%", "ratio": "0.2", "definitions": DEFINITIONS[0]}
    settings: dict[str, Any] = (
        defaults | read.settings | {name: value for name, value in given.items() if value is not None}
    )
    if (definitions := str(settings["definitions"]).strip().lower()) not in DEFINITIONS:
        raise OptionError(f"The definitions are {definitions!r:.40}. Choose {' or '.join(DEFINITIONS)}.")
    box = forms_on(network, settings["domain"]).box
    if "findings" in read.groups:  # Regions and edges are sets of real inputs, whatever the marks.
        box = only_slice(box, "An audit of findings")
    region_complex = open_region_complex(network, box, True, method, limits, None, False)
    thresholds = Thresholds.read(settings["radius"], settings["ratio"])
    reference = Reference.of(
        region_complex, thresholds, work, edges="edges" in read.groups, findings="findings" in read.groups
    )
    checker = ClaimChecker(reference, definitions)
    with Work(timeout=work.overtime).timed():
        judgements = checker.decide(read.claims)
    return Audit(reference, definitions, judgements, checker.unclaimed(judgements, read.groups))


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Tabular):
    """What `audit` returns.

    Attributes
    ----------
    reference : Reference
        The exact answers. Its `report` is that of `verify`.
    definitions : {"ours", "paper"}
    judgements : list of Judgement
        One for each claim, in the claims' order.
    unclaimed : dict of sequences of Item
        The regions, edges and findings that exist but are not claimed, for each of these groups that the claims list.
    """

    reference: Reference
    definitions: str
    judgements: list[Judgement]
    unclaimed: dict[str, Sequence[CheckedItem]]

    @property
    def counts(self) -> dict[str, int]:
        """How many claims are `confirmed`, `refuted` and `undecided`."""
        return {outcome: sum(one.outcome == outcome for one in self.judgements) for outcome in OUTCOMES}

    @property
    def verdict(self) -> str:
        """`refuted` if any claim is, or else `undecided` if any is, or else `confirmed`. Omissions do not count."""
        return next((outcome for outcome in ("refuted", "undecided") if self.counts[outcome]), "confirmed")

    @property
    def refuted(self) -> list[Judgement]:
        """The judgements of the claims that are false."""
        return [one for one in self.judgements if one.outcome == "refuted"]

    @property
    def notes(self) -> list[str]:
        """Why the audit stopped early, if it did."""
        return self.reference.stops

    def to_json(self, listed: int = LISTED) -> dict[str, Any]:
        """Return what `sdn-exact cross-check --claims FILE --json` prints, with the outcome of every claim.

        Parameters
        ----------
        listed : int
            How many claims of each outcome have their evidence too.

        Returns
        -------
        dict
        """
        atlas, seen, claims = self.reference.atlas, Counter[str](), []
        for one in self.judgements:
            seen[one.outcome] += 1
            evidence = {"evidence": one.item.to_json()} if one.item and seen[one.outcome] <= listed else {}
            claims.append(
                {"where": one.claim.where, "kind": one.claim.kind, "outcome": one.outcome, "reason": one.reason}
                | evidence
            )
        return provenance(atlas.network, atlas.domain) | {
            "thresholds": self.reference.report.thresholds.to_json(),
            "definitions": self.definitions,
            "verdict": self.verdict,
            "counts": self.counts,
            "claims": claims,
            "unclaimed": {group: listing(items, listed) for group, items in self.unclaimed.items()},
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        tally = ", ".join(f"{count:,} {outcome}" for outcome, count in self.counts.items())
        owner = "our" if self.definitions == "ours" else "the paper's"
        setting = f"{self.reference.report.thresholds}, {owner} definitions"
        lines = [f"{counted(len(self.judgements), 'claim')}: {tally} ({setting})"]
        doubtful = self.refuted + [one for one in self.judgements if one.outcome == "undecided"]
        lines += [f"  {one!r}" for one in doubtful[:_SHOWN]]
        if len(doubtful) > _SHOWN:
            lines.append(f"  … and {len(doubtful) - _SHOWN:,} more")
        for group, items in self.unclaimed.items():
            example = f", such as {items[0]!r}" if items else ""
            lines.append(f"Not claimed: {counted(len(items), group[:-1])}{example}")
        return "\n".join([*lines, *self.notes, *self.reference.atlas.footer])
