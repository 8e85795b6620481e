"""The result of `verify`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Unpack

from sdn_exact.analysis.bounded_protrusions import BoundedProtrusion
from sdn_exact.analysis.findings import Component, Finding
from sdn_exact.analysis.progress import Cleared
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.errors import OptionError
from sdn_exact.model.categories import Choice, Choices
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import counted
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.display import Drawable, Tabular, render
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.work import Running, Work

if TYPE_CHECKING:
    from sdn_exact.analysis.piece_evidence import PieceEvidence
    from sdn_exact.analysis.verdict_proofs import SliceVerdict
    from sdn_exact.islands.search import IslandSearch
    from sdn_exact.proofs.proof import Proof

_LISTED = 5
_NOUNS = {"regions": "region", "region_components": "region component", "pieces": "piece", "components": "component"}


@dataclass(repr=False, eq=False)
class Report(Tabular, Drawable):
    """The result of `verify`. Even after a stop, all that it says is proved, except findings marked estimated.

    Attributes
    ----------
    atlas : Atlas
        The regions, as far as they were listed; empty if there are several slices. Pass it to `verify` to try other
        thresholds without listing them again.
    thresholds : Thresholds
    findings : list of Finding
        The islands and protrusions, most telling first.
    components : list of Component or None
        Largest first; None unless they are all known.
    region_components, pieces : int or None
        How many there are; None unless they are all known.
    all_islands, all_protrusions : bool
        Whether the findings of that kind are proved to be all there are.
    notes : list of str
        Why the run is not complete, and what to try next.
    seconds : float
    cleared : Cleared
        The `classes` and the number of `slices` whose islands are all known, and the search's finished `share`.
    choices : Choices or None
        The choices of categories, if the domain has a one-hot group with a free input.
    slices : dict
        Then the report of each slice, by the indices of the inputs that are 1 in it. Of more than 256 slices, only
        those with findings are kept.
    by_search : bool
        Whether what is known of the islands comes from the search for them, and not from a list of the regions.
    island_search : IslandSearch or None
        That search, which `proof` draws on.
    other_pieces : list of PieceEvidence
        If bounds on shares decided every piece, the evidence for those that are no protrusions.
    rows, rows_outside : int or None
        If `verify` was given `rows`: how many, and how many of them lie outside the domain's bounds.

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
    cleared: Cleared = field(default_factory=Cleared)
    choices: Choices | None = None
    slices: dict[Choice, Report] = field(default_factory=dict)
    by_search: bool = False
    island_search: IslandSearch | None = None
    other_pieces: list[PieceEvidence] = field(default_factory=list)
    rows: int | None = None
    rows_outside: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the search, which is large, and is made again if a proof needs it."""
        return self.__dict__ | {"island_search": None}

    @property
    def domain(self) -> Domain:
        """The domain that the verdict is about."""
        return self.atlas.domain if self.choices is None else self.choices.domain

    @property
    def islands(self) -> list[Finding]:
        """The islands among the findings. All are proved."""
        return [finding for finding in self.findings if finding.kind == "island"]

    @property
    def protrusions(self) -> list[Finding]:
        """The proved protrusions. Estimated ones are in `findings` alone."""
        return [finding for finding in self.findings if finding.kind == "protrusion" and finding.evidence == "proved"]

    @property
    def rows_in_findings(self) -> list[int]:
        """The rows, counted from 0, that lie in a proved finding."""
        located = (one.records for one in (*self.islands, *self.protrusions) if one.records)
        return sorted({row for records in located for row in records.inside})

    @property
    def about_rows(self) -> list[str]:
        """The line, if `verify` was given `rows`, that says how many of them lie in findings."""
        if self.rows is None:
            return []
        text = f"Records in a proved finding: {len(self.rows_in_findings):,} of {self.rows:,}."
        if self.rows_outside:
            text += f" Outside the domain, so in none, but measured where they are: {self.rows_outside:,}."
        return [text]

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
        """The regions, region components, pieces and components, each None unless finished; and the proved findings."""
        has_every_slice = self.choices is None or len(self.slices) == self.choices.count
        is_listed = has_every_slice and all(one.atlas.complete for one in self._parts)
        return {
            "regions": self._regions_found if is_listed else None,
            "region_components": self.region_components,
            "pieces": self.pieces,
            "components": None if self.components is None else len(self.components),
            "islands": len(self.islands),
            "protrusions": len(self.protrusions),
        }

    @property
    def _parts(self) -> list[Report]:
        return [self] if self.choices is None else [*self.slices.values()]

    @property
    def _slice_count(self) -> int:
        return 1 if self.choices is None else self.choices.count

    @property
    def _regions_found(self) -> int:
        return sum(len(one.atlas) for one in self._parts)

    @property
    def method(self) -> Literal["islands", "vertices", "lp"]:
        """What the verdict rests on: the search for "islands", or the geometry that listed the regions."""
        if not self._parts or any(one.by_search for one in self._parts):
            return "islands"
        return "lp" if any(one.atlas.method == "lp" for one in self._parts) else "vertices"

    @property
    def footer(self) -> list[str]:
        """The lines that say what the verdict is about."""
        lines = footer(self.atlas.network, self.domain, of_regions=True, of_categories=True)
        if self.choices is not None and self.choices.count > 1:
            lines.insert(1, f"Each of the {self.choices.count:,} choices of categories is a slice of its own.")
        return lines

    def proof(self, *, islands_alone: bool = False, **running: Unpack[Running]) -> Proof:
        """Return a proof of the verdict and its findings; and of the counts, if the verdict rests on them.

        Parameters
        ----------
        islands_alone : bool, default False
            Prove only that the islands are islands, which is quick.
        **running
            `workers`, `timeout`, `scheduler` and `progress`, as for `regions`.

        Returns
        -------
        Proof

        Raises
        ------
        OptionError
            If the search for islands was stopped before it had proved anything.
        """
        from sdn_exact.analysis.verdict_proofs import slices_proof
        from sdn_exact.obligations.verdicts import Tally

        if (islands_alone and not self.islands) or (self.method == "islands" and not self.has_proof):
            raise OptionError("This run has proved no finding, nor that there is none. Give it more time.")
        headline = f"At least {counted(len(self.islands), 'island')}." if islands_alone else self._headline()
        with Work(**running | {"solver": running.get("solver") or self.atlas.region_complex.solver}).timed() as work:
            if self.choices is None:
                return self._verdict(islands_alone).proof(work, headline)
            counts = len(self.islands), 0 if islands_alone else len(self.protrusions)
            tally = Tally(self.thresholds, *counts, self.all_islands and not islands_alone, self.all_protrusions)
            known = {choice: one._verdict(islands_alone) for choice, one in self.slices.items()}
            return slices_proof(self.atlas.network, self.choices, known, tally, work, headline)

    @property
    def has_proof(self) -> bool:
        """Whether the run came far enough for `proof` to have something to state."""
        has_components = self.choices is None and self.region_components is not None
        return bool(self.islands or self.protrusions) or self.all_islands or has_components

    def _verdict(self, islands_alone: bool) -> SliceVerdict:
        from sdn_exact.analysis.verdict_proofs import SliceVerdict
        from sdn_exact.proofs.whole_domain import StatedVerdict

        region_complex, islands = self.atlas.region_complex, [(one.kind, one.witness) for one in self.islands]
        if islands_alone:
            return SliceVerdict(
                region_complex, StatedVerdict(self.thresholds, islands, False), None, self.island_search
            )
        findings = islands + [(one.kind, one.witness) for one in self.protrusions]
        stated = StatedVerdict(self.thresholds, findings, self.complete, self.all_islands)
        pieces = [one.piece for one in self.protrusions if isinstance(one, BoundedProtrusion)]
        can_survey = not pieces or (self.region_components is not None and not region_complex.measurable)
        stage = self._last_stage() if can_survey else None
        return SliceVerdict(region_complex, stated, stage, self.island_search, pieces + self.other_pieces)

    def _last_stage(self) -> str | None:
        """Return how far a survey must go to cover the counts and the findings; None if it cannot cover them."""
        is_unlisted = any(one.region_set.region_complex.partial for one in self.islands)
        if is_unlisted or (self.by_search and self.all_islands) or (self.islands and self.region_components is None):
            return None
        # Findings that stand for whole region components may come before the pieces, or be left from before them.
        has_cells = all(island.region_set.cells is not None for island in self.islands)
        if self.components is not None and (self.all_islands or has_cells):
            return "components"
        return "region_components" if self.region_components else "regions"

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
        return provenance(self.atlas.network, self.domain) | {
            "thresholds": self.thresholds.to_json(),
            "verdict": self.verdict,
            "complete": self.complete,
            "all_islands": self.all_islands,
            "counts": self.counts,
            "slices": self._slice_count,
            "cleared": self.cleared._asdict() | {"classes": [*self.cleared.classes]},
            "regions_found": self._regions_found,
            "method": self.method,
            "notes": self.notes,
            "components": None if self.components is None else [*map(self._component_json, self.components)],
            "rows": self.rows
            and {"count": self.rows, "outside": self.rows_outside, "in_findings": self.rows_in_findings},
            "findings": [finding.to_json() for finding in self.findings],
        }

    def categories_of(self, component: Component) -> tuple[str, ...]:
        """Return the names of the one-hot inputs that are 1 in the slice of a component or a finding.

        Parameters
        ----------
        component : Component
        """
        if self.choices is None:
            return ()
        return self.choices.names(self.choices.nearest(component.region_set.region_complex.forms.box.lower))

    def _component_json(self, component: Component) -> dict[str, Any]:
        return component.to_json() | {"categories": [*self.categories_of(component)]}

    def _headline(self) -> str:
        """Say what is known first: the verdict, or else where islands are ruled out."""
        radius, ratio = str(self.thresholds).partition(",")[0], self.thresholds.ratio
        if self.verdict != "undecided":
            islands = _found(self.islands, "island", self.all_islands)
            protrusions = (
                _found(self.protrusions, "protrusion", self.all_protrusions) if ratio else "protrusions not sought"
            )
            return f"{self.verdict.replace('_', ' ').upper()} at {self.thresholds}: {islands}, {protrusions}"
        if self.all_islands:
            return f"No island at {radius}; protrusions undecided"
        return self.cleared.headline(self.atlas.network, self._slice_count, radius)

    @property
    def progress(self) -> list[str]:
        """The line, if one is needed, that says how far the search for islands came."""
        if self.all_islands or not (self.cleared.share or self.method == "islands"):
            return []
        return [self.cleared.text(self.atlas.network, self._slice_count)]

    def __repr__(self) -> str:
        lines = [self._headline()]
        lines += [f"  {number}. {finding!r}" for number, finding in enumerate(self.findings[:_LISTED], 1)]
        if len(self.findings) > _LISTED:
            lines.append(f"  … and {len(self.findings) - _LISTED:,} more")
        known = self.counts
        counts = ", ".join(counted(count, noun) for key, noun in _NOUNS.items() if (count := known[key]) is not None)
        if not counts and (self.method == "islands" or self.all_islands):
            counts = "Regions not counted"
        counts = counts or f"{counted(self._regions_found, 'region')} so far"
        lines += self.about_rows
        return "\n".join([*lines, f"{counts} ({self.seconds:.2f} s)", *self.progress, *self.notes, *self.footer])


def _found(findings: list[Finding], noun: str, are_all: bool) -> str:
    if are_all:
        return counted(len(findings), noun)
    return f"at least {counted(len(findings), noun)}" if findings else f"{noun}s undecided"
