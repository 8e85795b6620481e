"""`audit`: confirm or refute another tool's claims, exactly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sdn_exact.atlas.building import open_region_complex
from sdn_exact.crosscheck.claim_checks import OUTCOMES, ClaimChecker, Judgement
from sdn_exact.crosscheck.claims import read_claims
from sdn_exact.crosscheck.items import LISTED, Item, listing
from sdn_exact.crosscheck.reference import Reference
from sdn_exact.errors import OptionError
from sdn_exact.geometry.state import Limits
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, counted
from sdn_exact.model.provenance import provenance
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.display import Tabular
from sdn_exact.runtime.work import Work

DEFINITIONS = ("ours", "paper")
_SHOWN = 10


def audit(
    network: Network,
    claims: Any,
    domain: Domain | None = None,
    radius: Number | None = None,
    ratio: Number | None = None,
    *,
    definitions: str | None = None,
    method: str = "auto",
    limits: Limits | None = None,
    **running: Any,
) -> Audit:
    """Decide each claim of a file, a dict or an earlier result, and list what the claims leave out.

    What is not given here comes from the claims, or else is the default of `verify`. `definitions` is "ours" or
    "paper". `running` is `workers`, `scheduler`, `progress` and `timeout`.
    """
    read = read_claims(claims, network)
    given = {"domain": domain, "radius": radius, "ratio": ratio, "definitions": definitions}
    defaults = {"domain": None, "radius": "4%", "ratio": "0.2", "definitions": DEFINITIONS[0]}
    settings: dict[str, Any] = (
        defaults | read.settings | {name: value for name, value in given.items() if value is not None}
    )
    if (definitions := str(settings["definitions"]).strip().lower()) not in DEFINITIONS:
        raise OptionError(f"The definitions are {definitions!r:.40}. Choose {' or '.join(DEFINITIONS)}.")
    region_complex = open_region_complex(network, settings["domain"], True, method, limits, None, False)
    thresholds, stages = Thresholds.read(settings["radius"], settings["ratio"]), {"edges", "findings"}
    reference = Reference.of(
        region_complex, thresholds, Work(**running), **{name: name in read.groups for name in stages}
    )
    checker = ClaimChecker(reference, definitions)
    judgements = checker.decide(read.claims)
    return Audit(reference, definitions, judgements, checker.unclaimed(judgements, read.groups))


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Tabular):
    """`unclaimed` holds the regions, edges and findings that exist but are not claimed, for each group in the file."""

    reference: Reference
    definitions: str
    judgements: list[Judgement]
    unclaimed: dict[str, Sequence[Item]]

    @property
    def counts(self) -> dict[str, int]:
        return {outcome: sum(one.outcome == outcome for one in self.judgements) for outcome in OUTCOMES}

    @property
    def verdict(self) -> str:
        """`refuted` if any claim is, or else `undecided` if any is, or else `confirmed`. Omissions do not count."""
        return next((outcome for outcome in ("refuted", "undecided") if self.counts[outcome]), "confirmed")

    @property
    def refuted(self) -> list[Judgement]:
        return [one for one in self.judgements if one.outcome == "refuted"]

    @property
    def notes(self) -> list[str]:
        return self.reference.stops

    def to_json(self, listed: int = LISTED) -> dict[str, Any]:
        """Every claim has its outcome; the first `listed` of each outcome have their evidence too."""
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
