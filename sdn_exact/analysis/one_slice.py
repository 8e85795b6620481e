"""Verifying one box: by listing its regions, by the search for islands, or by one and then the other."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from sdn_exact.analysis.listing import Listing
from sdn_exact.analysis.progress import Cleared
from sdn_exact.analysis.report import Report
from sdn_exact.analysis.run import STAGES, Collector, Run, is_walked
from sdn_exact.analysis.size import looks_small
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.errors import OverLimit
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.islands.turns import Turns
from sdn_exact.model.numbers import counted
from sdn_exact.runtime.work import STOPS
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    from sdn_exact.islands.search import IslandSearch

MOST_UNASKED_REGIONS = 50_000
_REGIONS_A_STEP = 200
MOST_MEASURED_REGIONS = 150_000
_SECONDS_BEFORE_CLIMBING, _LISTING_SECONDS_BEFORE_CLIMBING = 0.4, 1.5
# A listing shows no island until it ends, so early ones matter more there. After one, the verdict is known.
_WEIGHT_WHILE_LISTING, _WEIGHT_WITH_ISLAND = 3.0, 0.25
_SECONDS_BETWEEN_LOOKS, _SECONDS_WITHOUT_COVER = 0.3, 30.0
_FEWEST_REGIONS_TO_FORECAST, _FORECAST_SLACK = 20_000, 4
_NO_PROTRUSIONS = (
    "Finding all protrusions needs a list of the regions, and at most four free inputs. "
    "Take a slice for them, as in --around POINT --free A,B; --ratio 0 asks about islands alone."
)
_TOO_MANY_FOR_PROTRUSIONS = (
    "Finding all protrusions needs a list of the regions, which would take long. "
    "Try --method regions, or a slice with --fix or --range; --ratio 0 asks about islands alone."
)


class SliceVerification:
    """Adds to the report as it goes, so that stopping at any moment and then calling `gather` leaves it true."""

    def __init__(self, region_complex: RegionComplex, run: Run, categories: tuple[str, ...] = ()) -> None:
        self.region_complex, self.run = region_complex, run
        self.report = Report(Atlas(region_complex), run.thresholds)
        self._collector = Collector(self.report, run, categories)
        self._listed, self._newest = 0, region_complex.keys[:0]
        self._outlines: dict[int, object] = {}  # of the ledger's islands, when their findings were made

    def verify(self, turns: Turns | None = None, estimates: bool = True, is_clear: bool = False) -> None:
        """Do all that the run asks for. By default, `turns` climbs in this box.

        `is_clear` says that a search has already ruled out islands.
        """
        run, report, lists = self.run, self.report, self.run.lists
        listing = Listing(self._collector, estimates)
        is_small = looks_small(self.region_complex.forms) if lists is None else lists
        delay = _LISTING_SECONDS_BEFORE_CLIMBING if is_small else _SECONDS_BEFORE_CLIMBING
        turns = turns or Turns(self.climb(run.starts), delay)
        try:
            is_listed = is_small and self._list(listing, turns, may_give_up=lists is None)
            if not is_listed and not self.region_complex.measurable:  # First, since the search may never end.
                self._sample_pieces(turns)
            if is_clear:
                report.by_search, report.all_islands, report.all_protrusions = True, True, not run.thresholds.ratio
            elif run.searches and not report.all_islands:
                self._search(turns)
            if not is_listed:
                self._seek_protrusions(listing)
        finally:
            if not report.all_islands and not report.by_search:
                report.notes[:0] = listing.obstacles

    def climb(self, starts: Array | None, seed: int = 0, steps: int | None = None) -> Iterator[None]:
        """Look for early islands: by climbing, and between its steps among the regions that were listed last."""
        search = self._island_search()
        for _ in search.climb(starts, seed, steps):
            newest, self._newest = self._newest[:_REGIONS_A_STEP], self._newest[_REGIONS_A_STEP:]
            for _ in chain([None], search.try_regions(newest)):
                self._collect()
                yield

    def keep(self) -> None:
        """Bring the checkpoint, if there is one, up to date."""
        self.region_complex.keep(self.run.work)

    def gather(self) -> None:
        """Bring the report up to date with the search for islands."""
        report, search = self.report, self.report.island_search
        if report.all_islands:
            report.cleared = Cleared(tuple(range(self.region_complex.forms.network.classes)), 1.0, 1)
        elif search is not None:
            report.cleared = Cleared(tuple(sorted(search.cleared_classes)), search.cleared, 0)
            with suppress(*STOPS):  # A second stop costs the last island, and not the report.
                self._collect()

    def _list(self, listing: Listing, turns: Turns, may_give_up: bool) -> bool:
        """Return whether the regions were listed. If they were not asked for, too many of them end the attempt."""
        run, region_complex = self.run, self.region_complex
        is_needed = region_complex.measurable or not region_complex.forms.network.continuous
        most = MOST_UNASKED_REGIONS if may_give_up and not is_needed else None
        try:
            watcher = None if run.stop_after == STAGES[0] else partial(self._watch, turns, most)
            listing.through(STAGES.index(run.stop_after), watcher)
        except OverLimit:
            if not may_give_up or self.report.atlas.complete:
                raise
            return False
        return True

    def _watch(self, turns: Turns, most: int | None, regions: Array) -> None:
        self._listed += len(regions)
        if most is not None and self._listed > most:
            raise OverLimit("The regions are too many to list unasked.")
        self._newest = regions
        turns.take(_WEIGHT_WITH_ISLAND if self.report.islands else _WEIGHT_WHILE_LISTING)
        self._newest = regions[:0]

    def _search(self, turns: Turns) -> None:
        """Find all the islands without the regions. Those that a listing has proved are settled first."""
        report, search = self.report, self._island_search()
        if hours := self._hopeless_hours():
            report.notes.append(
                f"Finding all the islands would take roughly {counted(hours, 'hour')}, by an estimate. "
                "Give a --timeout to try, or take a slice with --fix or --range."
            )
            return
        report.by_search, report.all_protrusions = True, not report.thresholds.ratio
        self._outlines.clear()  # Findings of the listing may have taken the place of the ledger's.
        for _ in search.settle_inputs([one.witness for one in report.islands if not is_walked(one)]):
            self._collect()
        try:
            self._cover(search, turns)
        except OverLimit as limit:  # The network is too large for a cover, but not for climbing.
            report.notes.append(str(limit))
            turns.take_all(self.run.work.remaining or _SECONDS_WITHOUT_COVER)
        self._collect()
        report.all_islands = search.has_all_islands
        report.notes[:0] = search.ledger.undecided

    def _hopeless_hours(self) -> int | None:
        """Forecast the cover of a door network whose listing has given the verdict, if it would not end in time."""
        forms, work, atlas = self.region_complex.forms, self.run.work, self.report.atlas
        is_settled = atlas.complete and self.report.islands and not forms.network.continuous
        if not is_settled or len(atlas) < _FEWEST_REGIONS_TO_FORECAST or work.timeout or work.scheduler:
            return None
        from sdn_exact.islands.cells.forecast import estimated_seconds

        seconds = (estimated_seconds(forms, self.run.thresholds) or 0) / work.workers
        return math.ceil(seconds / 3600) if seconds > _FORECAST_SLACK * self.run.patience else None

    def _cover(self, search: IslandSearch, turns: Turns) -> None:
        work = self.run.work
        percent, next_look = 0, work.elapsed + _SECONDS_BETWEEN_LOOKS
        with work.bar("islands", "%", 100) as advance, closing(search.cover()) as steps:
            for _ in steps:
                self._collect()
                if work.elapsed > next_look:  # Estimating the share takes a while.
                    turns.share = search.cleared
                    advance(gained := max(0, int(100 * turns.share) - percent))
                    percent, next_look = percent + gained, work.elapsed + _SECONDS_BETWEEN_LOOKS
                self.run.check_patience()
                turns.take(_WEIGHT_WITH_ISLAND if self.report.islands else 1.0)

    def _seek_protrusions(self, listing: Listing) -> None:
        if not self.run.thresholds.ratio:
            return
        if not self.region_complex.measurable:
            self.report.notes.append(_NO_PROTRUSIONS)
        elif self.run.lists is None and not self._listed and self._is_quick_to_measure():
            listing.through(len(STAGES) - 1)
            self.report.notes += listing.obstacles if self.report.by_search else []
        else:
            self.report.notes.append(_TOO_MANY_FOR_PROTRUSIONS)
            self._sample_pieces(None)

    def _sample_pieces(self, turns: Turns | None) -> None:
        """Try to prove some protrusions without the regions, while climbing takes its `turns`."""
        if self.run.samples_pieces and self.run.thresholds.ratio and self.region_complex.limits.estimates:
            from sdn_exact.analysis.protrusion_search import ProtrusionSearch

            ProtrusionSearch(self._collector, turns.take if turns else None).try_rare_classes()

    def _is_quick_to_measure(self) -> bool:
        from sdn_exact.analysis.forecast import forecast

        count = forecast(self.region_complex.forms.network, self.region_complex.forms.box)
        return count is not None and count.kind != "at_least" and count.regions <= MOST_MEASURED_REGIONS

    def _island_search(self) -> IslandSearch:
        if self.report.island_search is None:
            from sdn_exact.islands.search import IslandSearch

            forms, run = self.region_complex.forms, self.run
            self.report.island_search = IslandSearch(forms, run.thresholds, run.work, run.keeps_evidence)
        return self.report.island_search

    def _collect(self) -> None:
        """Make findings of the islands that the ledger has proved, or outlined anew, since the last call."""
        for number, island in enumerate(self._island_search().ledger.islands):
            if self._outlines.get(number) is not island.outline:
                from sdn_exact.analysis.walked_findings import island_finding

                self._collector.add_walked(island_finding(island, self.run.thresholds))
                self._outlines[number] = island.outline
