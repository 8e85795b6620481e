"""What the parts of one run of `verify` share: what was asked, and the way that findings reach the report."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from sdn_exact.analysis.effort import Effort
from sdn_exact.analysis.findings import Finding
from sdn_exact.analysis.report import Report
from sdn_exact.errors import Stopped
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array

STAGES = ("regions", "region-components", "pieces", "protrusions")
_SHOWN_AT_ONCE = 3
_MINUTES, _MINUTES_WITH_ISLAND = 30, 8


@dataclass
class Run:
    """`lists` is None where the network's size decides. `searches` allows the search for islands without regions.

    `samples_pieces` allows protrusions to be sought without them.
    """

    thresholds: Thresholds
    work: Work
    stop_after: str
    lists: bool | None
    searches: bool
    keeps_evidence: bool
    starts: Array | None
    samples_pieces: bool = True
    effort: Effort = field(default_factory=Effort)
    _shown: int = 0
    _has_finding: bool = False
    _searching_since: float | None = None

    def announce(self, finding: Finding) -> None:
        """Show the first few proved findings of a long run at once."""
        if finding.evidence != "proved":
            return
        self._has_finding = True
        if self._shown < _SHOWN_AT_ONCE and self.work.is_long:
            self._shown += 1
            self.work.say(f"Proved after {self.work.elapsed:.1f} s: {finding!r}")

    @property
    def patience(self) -> float:
        """The seconds that the search for islands may take. Without a timeout it too must end, but later."""
        minutes = _MINUTES_WITH_ISLAND if self._has_finding else _MINUTES
        return self.work.remaining or 60 * minutes

    def check_patience(self) -> None:
        """Raise `Stopped` if no timeout is set, and it is too long since the first call."""
        if self._searching_since is None:
            self._searching_since = self.work.elapsed
        if self.work.timeout is None and self.work.elapsed - self._searching_since > self.patience:
            raise Stopped(
                f"The search for islands ended after {self.patience / 60:.0f} minutes, as it does without --timeout. "
                "Give a longer one, or take a slice with --fix or --range."
            )


@dataclass
class Collector:
    """Adds findings to one slice's report, so that no island is there twice, whichever method proved it."""

    report: Report
    run: Run
    categories: tuple[str, ...]

    def add(self, findings: Iterable[Finding]) -> None:
        """Add findings that overlap none that is there."""
        for finding in findings:
            self.report.findings.append(self._named(finding))
            self.run.announce(self.report.findings[-1])
            self.run.work.check()

    def add_listed(self, islands: Iterable[Finding]) -> None:
        """Add islands of the atlas, in place of those in them that were proved without it."""
        for island in islands:
            earlier = [one for one in self.report.findings if is_walked(one) and island.contains(one.witness)]
            self._exchange(earlier, island)
            self.run.work.check()

    def replace_listed(self, islands: Iterable[Finding]) -> None:
        """Islands found as whole region components give way to the components that they are made of."""
        if not self.report.findings:
            return self.add(islands)
        listed = [*map(self._named, islands)]
        walked = filter(is_walked, self.report.findings)
        self.report.findings = listed + [one for one in walked if not any(new.contains(one.witness) for new in listed)]

    def add_walked(self, island: Finding) -> None:
        """Add an island that the ledger proved, in place of any finding that holds it or lies in it."""

        def overlaps(one: Finding) -> bool:
            if is_walked(one):  # The ledger's islands are distinct, and each keeps its witness.
                return one.witness == island.witness
            return one.label == island.label and (one.contains(island.witness) or island.contains(one.witness))

        self._exchange([*filter(overlaps, self.report.findings)], island)

    def _exchange(self, old: list[Finding], new: Finding) -> None:
        self.report.findings = [*(one for one in self.report.findings if one not in old), self._named(new)]
        if not any(one.kind == "island" for one in old):
            self.run.announce(self.report.findings[-1])

    def _named(self, finding: Finding) -> Finding:
        box = self.report.domain
        return replace(finding, categories=self.categories, _marked=box) if box.one_hot else finding


def is_walked(finding: Finding) -> bool:
    """Whether a finding was proved without the atlas."""
    return finding.region_set.region_complex.partial
