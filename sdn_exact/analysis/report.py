"""The result of `verify`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sdn_exact.analysis.findings import Component, Finding
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.model.numbers import counted
from sdn_exact.model.provenance import provenance
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.display import Drawable, Tabular, render
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.work import Work

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

_LISTED = 5


@dataclass(repr=False, eq=False)
class Report(Tabular, Drawable):
    """A count is None until its stage is finished; `islands` and `protrusions` always count what is proved.

    `notes` say why a run is not complete, and what to try next.
    """

    atlas: Atlas
    thresholds: Thresholds
    findings: list[Finding] = field(default_factory=list)
    components: list[Component] | None = None
    region_components: int | None = None
    pieces: int | None = None
    all_islands: bool = False
    all_protrusions: bool = False
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def islands(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind == "island"]

    @property
    def protrusions(self) -> list[Finding]:
        """The proved ones. Estimated protrusions are in `findings` alone."""
        return [finding for finding in self.findings if finding.kind == "protrusion" and finding.evidence == "proved"]

    @property
    def complete(self) -> bool:
        """Whether the findings are proved to be all there are."""
        return self.all_islands and self.all_protrusions

    @property
    def verdict(self) -> str:
        return "not_robust" if self.islands or self.protrusions else "robust" if self.complete else "undecided"

    @property
    def counts(self) -> dict[str, int | None]:
        return {
            "regions": len(self.atlas) if self.atlas.complete else None,
            "region_components": self.region_components,
            "pieces": self.pieces,
            "components": None if self.components is None else len(self.components),
            "islands": len(self.islands),
            "protrusions": len(self.protrusions),
        }

    def proof(self, **running: Any) -> Proof:
        """Return a proof of the verdict, and of the counts and findings behind it."""
        from sdn_exact.proofs.surveys import Verdict, survey_proof

        # Findings that stand for whole region components may come before the pieces, or be left from before them.
        refined = self.components is not None and (
            self.all_islands or all(f.region_set.cells is not None for f in self.islands)
        )
        stage = (
            "components" if refined else "region_components" if self.region_components or self.islands else "regions"
        )
        findings = [(one.kind, one.witness) for one in (*self.islands, *self.protrusions)]
        verdict = Verdict(self.thresholds, findings, self.complete)
        with Work(**running).timed() as work:
            return survey_proof(self.atlas.region_complex, stage, work, verdict, repr(self).splitlines()[0])

    def write_html(self, path: PathLike, **settings: Any) -> None:
        """Write one offline page with the verdict, the findings and a map."""
        render("page", self, path, **settings)

    def to_json(self) -> dict[str, Any]:
        return provenance(self.atlas.network, self.atlas.domain) | {
            "thresholds": self.thresholds.to_json(),
            "verdict": self.verdict,
            "complete": self.complete,
            "counts": self.counts,
            "regions_found": len(self.atlas),
            "method": self.atlas.method,
            "notes": self.notes,
            "components": None if self.components is None else [one.to_json() for one in self.components],
            "findings": [finding.to_json() for finding in self.findings],
        }

    def __repr__(self) -> str:
        def found(findings: list[Finding], noun: str, all_known: bool) -> str:
            return (
                counted(len(findings), noun)
                if all_known
                else f"at least {counted(len(findings), noun)}"
                if findings
                else f"no {noun} proved"
            )

        islands = found(self.islands, "island", self.all_islands)
        protrusions = (
            found(self.protrusions, "protrusion", self.all_protrusions)
            if self.thresholds.ratio
            else "protrusions not sought"
        )
        stages = [
            (self.counts[name], name.replace("_", " ")[:-1])
            for name in ("regions", "region_components", "pieces", "components")
        ]
        counts = ", ".join(counted(count, noun) for count, noun in stages if count is not None)
        lines = [f"{self.verdict.replace('_', ' ').upper()} at {self.thresholds}: {islands}, {protrusions}"]
        lines += [f"  {number}. {finding!r}" for number, finding in enumerate(self.findings[:_LISTED], 1)]
        lines += [f"  … and {len(self.findings) - _LISTED:,} more"] * (len(self.findings) > _LISTED)
        lines += [f"{counts or counted(len(self.atlas), 'region') + ' so far'} ({self.seconds:.2f} s)"]
        return "\n".join([*lines, *self.notes, *self.atlas.footer])
