"""The result of `verify`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Unpack

from sdn_exact.analysis.findings import Component, Finding
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.model.numbers import counted
from sdn_exact.model.provenance import provenance
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.display import Drawable, Tabular, render
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.work import Running, Work

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

_LISTED = 5
_NOUNS = {"regions": "region", "region_components": "region component", "pieces": "piece", "components": "component"}


@dataclass(repr=False, eq=False)
class Report(Tabular, Drawable):
    """The result of `verify`. Even after a stop, all that it says is proved, except findings marked estimated.

    Attributes
    ----------
    atlas : Atlas
        The regions. Pass it to `verify` to try other thresholds without a new search.
    thresholds : Thresholds
    findings : list of Finding
        The islands and protrusions, most telling first.
    components : list of Component or None
        Largest first; None until they are all known.
    region_components, pieces : int or None
        How many there are; None until they are all known.
    all_islands, all_protrusions : bool
        Whether the findings of that kind are proved to be all there are.
    notes : list of str
        Why the run is not complete, and what to try next.
    seconds : float

    Examples
    --------
    >>> report = sx.verify(sx.example())
    >>> report.complete, report.counts["pieces"], len(report.islands)
    (True, 101, 3)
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
        """The islands among the findings. All are proved."""
        return [finding for finding in self.findings if finding.kind == "island"]

    @property
    def protrusions(self) -> list[Finding]:
        """The proved protrusions. Estimated ones are in `findings` alone."""
        return [finding for finding in self.findings if finding.kind == "protrusion" and finding.evidence == "proved"]

    @property
    def complete(self) -> bool:
        """Whether the findings are proved to be all there are."""
        return self.all_islands and self.all_protrusions

    @property
    def verdict(self) -> Literal["robust", "not_robust", "undecided"]:
        """The answer: "not_robust" if a finding is proved, "robust" if it is proved that there is none."""
        if self.islands or self.protrusions:
            return "not_robust"
        return "robust" if self.complete else "undecided"

    @property
    def counts(self) -> dict[str, int | None]:
        """The regions, region components, pieces and components, each None until finished; and the proved findings."""
        return {
            "regions": len(self.atlas) if self.atlas.complete else None,
            "region_components": self.region_components,
            "pieces": self.pieces,
            "components": None if self.components is None else len(self.components),
            "islands": len(self.islands),
            "protrusions": len(self.protrusions),
        }

    def proof(self, **running: Unpack[Running]) -> Proof:
        """Return a proof of the verdict, and of the counts and findings behind it.

        Parameters
        ----------
        **running
            `workers`, `timeout`, `scheduler` and `progress`, as for `regions`.

        Returns
        -------
        Proof
        """
        from sdn_exact.proofs.whole_domain import StatedVerdict, whole_domain_proof

        findings = [(one.kind, one.witness) for one in (*self.islands, *self.protrusions)]
        verdict = StatedVerdict(self.thresholds, findings, self.complete)
        with Work(**running).timed() as work:
            return whole_domain_proof(self.atlas.region_complex, self._last_stage(), work, verdict, self._headline())

    def _last_stage(self) -> str:
        """Return how far a proof must go to cover the counts and the findings."""
        # Findings that stand for whole region components may come before the pieces, or be left from before them.
        has_cells = all(island.region_set.cells is not None for island in self.islands)
        if self.components is not None and (self.all_islands or has_cells):
            return "components"
        return "region_components" if self.region_components or self.islands else "regions"

    def write_html(self, path: PathLike, **settings: Any) -> None:
        """Write one offline page with the verdict, the findings and a map.

        Parameters
        ----------
        path : str or path
        **settings
            Which slice to map and how, as for `plot`.
        """
        render("page", self, path, **settings)

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact verify --json` prints."""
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

    def _headline(self) -> str:
        islands = _found(self.islands, "island", self.all_islands)
        protrusions = "protrusions not sought"
        if self.thresholds.ratio:
            protrusions = _found(self.protrusions, "protrusion", self.all_protrusions)
        return f"{self.verdict.replace('_', ' ').upper()} at {self.thresholds}: {islands}, {protrusions}"

    def __repr__(self) -> str:
        lines = [self._headline()]
        lines += [f"  {number}. {finding!r}" for number, finding in enumerate(self.findings[:_LISTED], 1)]
        if len(self.findings) > _LISTED:
            lines.append(f"  … and {len(self.findings) - _LISTED:,} more")
        finished = [counted(count, noun) for key, noun in _NOUNS.items() if (count := self.counts[key]) is not None]
        counts = ", ".join(finished) or f"{counted(len(self.atlas), 'region')} so far"
        return "\n".join([*lines, f"{counts} ({self.seconds:.2f} s)", *self.notes, *self.atlas.footer])


def _found(findings: list[Finding], noun: str, are_all: bool) -> str:
    if are_all:
        return counted(len(findings), noun)
    return f"at least {counted(len(findings), noun)}" if findings else f"no {noun} proved"
