"""The search for the islands of one box, which lists no regions.

A *cover* names places of which every island holds one, and climbing guesses such places. The ledger settles each.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from itertools import islice
from typing import TYPE_CHECKING

from sdn_exact.islands.components import ComponentLedger
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import Window
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array, Vector

if TYPE_CHECKING:
    from sdn_exact.islands.cells.stream import CellStream
    from sdn_exact.islands.peaks.search import PeakSearch

Steps = Generator[None, None, None]
"""Work that pauses every tenth of a second or so, and whenever it has proved an island."""

_SECONDS_A_CANDIDATE, _SECONDS_A_REGION = 0.5, 0.05
_NEARLY_ALL = 0.999


class IslandSearch:
    """`ledger.islands` are proved at every moment. They are all there are once `has_all_islands`.

    `cleared_classes` are those whose islands are all known. Every input counts as real, whatever the box's marks.
    """

    def __init__(self, forms: Forms, thresholds: Thresholds, work: Work, keeps_evidence: bool = False) -> None:
        box = forms.box
        self.forms = Forms(forms.network, box.relaxed()) if box.integer or box.one_hot else forms
        self.thresholds, self.work, self.keeps_evidence = thresholds, work, keeps_evidence
        self.evidence = "peaks" if forms.network.continuous else "cells"
        self.ledger = ComponentLedger(self.forms, thresholds, work)
        self.peaks: dict[int, PeakSearch] = {}
        self.streams: dict[tuple[int | None, Window | None], CellStream] = {}
        self.cleared_classes: list[int] = []
        self.is_covered = False

    @property
    def has_all_islands(self) -> bool:
        return self.is_covered and not self.ledger.undecided

    @property
    def cleared(self) -> float:
        """The share of the search that is done, from 0 to 1."""
        if self.has_all_islands:
            return 1.0
        if self.evidence == "peaks":
            share = sum(search.cleared for search in self.peaks.values()) / self.forms.network.classes
        else:
            share = sum(stream.cleared for stream in self.streams.values())
        return min(share, _NEARLY_ALL)

    def settle_inputs(self, inputs: Iterable[Vector]) -> Steps:
        """Settle the components that hold some inputs, such as the witnesses of islands found by other means."""
        for point in inputs:
            if self.ledger.settle_point(self.forms.box.to_cube(point)):
                yield

    def climb(self, starts: Array | None, seed: int = 0, steps: int | None = None) -> Steps:
        """Look for islands near peaks of the classes' margins, without end by default. `starts` are some inputs."""
        from sdn_exact.islands.climbing.candidates import candidates

        for points in islice(candidates(self.forms, self.thresholds, self.work, starts, seed), steps):
            yield
            for point in points:
                self.ledger.try_point(point, _SECONDS_A_CANDIDATE)
                yield

    def try_regions(self, keys: Array) -> Steps:
        """Look for islands at those of some regions that are narrow."""
        for key in keys:
            from sdn_exact.islands.narrow_regions import point_if_narrow  # It loads the compiled search.

            if point := point_if_narrow(self.forms, self.thresholds, key):
                self.ledger.try_point(point, _SECONDS_A_REGION)
            yield

    def cover(self) -> Steps:
        """Settle every place where an island can be."""
        classes = range(self.forms.network.classes)
        if self.thresholds.radius and self.evidence == "peaks":
            yield from _in_turn([self._cover_class(label) for label in classes])
        elif self.thresholds.radius:
            yield from self._cover_cells(None, None)
        self.is_covered = True
        if self.has_all_islands:
            self.cleared_classes = [*classes]

    def _cover_class(self, label: int) -> Steps:
        from sdn_exact.islands.peaks.search import PeakSearch

        search = self.peaks[label] = PeakSearch(self.forms, self.thresholds, label, self.work, self.keeps_evidence)
        for sites in search.run():
            for point in sites.points:
                if self.ledger.settle_point(point):
                    yield
            yield from self._settle_cells(map(Subregion, sites.regions))
            for window in sites.windows:
                if (label, window) not in self.streams:
                    yield from self._cover_cells(label, window)
        if not self.ledger.undecided:
            self.cleared_classes.append(label)

    def _cover_cells(self, label: int | None, window: Window | None) -> Steps:
        from sdn_exact.islands.cells.stream import CellStream

        stream = CellStream(self.forms, self.thresholds, self.work, self.keeps_evidence, label, window)
        self.streams[label, window] = stream
        for cells in stream.run():
            yield from self._settle_cells(cells)

    def _settle_cells(self, cells: Iterable[Subregion]) -> Steps:
        for cell in cells:
            self.work.check()
            if self.ledger.settle_cell(cell):
                yield
        yield


def _in_turn(searches: list[Steps]) -> Steps:
    """Take one step of each in turn, so that a hard class does not hide the islands of an easy one."""
    with ExitStack() as stack:
        waiting = deque(stack.enter_context(closing(search)) for search in searches)
        while waiting:
            search = waiting.popleft()
            for _ in search:
                waiting.append(search)
                yield
                break
