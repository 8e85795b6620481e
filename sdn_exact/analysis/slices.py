"""Verifying a domain with one-hot groups: each choice of categories in turn, while climbing ranges over them all.

The choices that the user's rows make come first.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import chain, count, filterfalse, islice

import numpy as np

from sdn_exact.analysis.clearing import cleared_ahead
from sdn_exact.analysis.one_slice import SliceVerification
from sdn_exact.analysis.progress import Cleared
from sdn_exact.analysis.report import Report
from sdn_exact.analysis.run import Run
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.geometry.region_complex import MEASURED_INPUTS, RegionComplex
from sdn_exact.islands.turns import Turns
from sdn_exact.model.categories import Choice, Choices
from sdn_exact.model.domain import Domain
from sdn_solvers.matrix import Array

MOST_COUNTED_SLICES = 256
"""Of more slices than this, only those with findings are kept, so there are no counts; a proof searches again."""

_SECONDS_BEFORE_CLIMBING = 0.6
_FIRST_STEPS, _MOST_ROUNDS = 64, 12
_MOST_NOTES = 3
_POINTS = "Once the categories are chosen no input is free. Each slice is then one point, which has no finding."


class SlicesVerification:
    """`opened` starts a region complex on a domain. `gather` makes the report, and may be called after any stop."""

    def __init__(self, opened: Callable[[Domain], RegionComplex], choices: Choices, run: Run, whole: Atlas) -> None:
        self._opened, self.choices, self.run = opened, choices, run
        self.report = Report(whole, run.thresholds, choices=choices)
        self._kept: dict[Choice, SliceVerification] = {}
        self._starts = _by_choice(run.starts, choices)
        self._unfinished_starts = set(self._starts)
        self._current: Choice = ()
        self._passed: Choice = ()  # Every choice up to this one is finished.
        self._finished = self._cleared = self._complete = 0
        self._cleared_classes = set(range(whole.network.classes))
        self._notes: dict[str, None] = {}

    def verify(self) -> None:
        choices, run = self.choices, self.run
        if not choices.free:
            self._finished = self._cleared = self._complete = choices.count
            self._notes[_POINTS] = None
            return
        turns = Turns(self._climb(), _SECONDS_BEFORE_CLIMBING, choices.count)
        has_protrusions = run.thresholds.ratio and len(choices.free) <= MEASURED_INPUTS
        if run.lists is None and choices.count > MOST_COUNTED_SLICES and not has_protrusions:
            run.lists = False  # There will be no counts, so regions would serve no end.
        with run.work.bar("categories", "slices", choices.count) as advance, closing(self._in_order()) as order:
            for choice, is_clear in order:
                self._current = choice
                one = self._kept[choice] = self._slice(choice)
                one.verify(turns, estimates=not self._finished, is_clear=is_clear)
                self._finish(one)
                if self._finished < choices.count:
                    self._between_slices(advance, turns)

    def keep(self) -> None:
        for one in self._kept.values():
            one.keep()

    def gather(self) -> None:
        report, total = self.report, self.choices.count
        for one in self._kept.values():
            one.gather()
        report.slices = {choice: self._kept[choice].report for choice in sorted(self._kept)}
        report.findings = [finding for one in report.slices.values() for finding in one.findings]
        report.all_islands = self._cleared == total
        report.all_protrusions = self._complete == total or (report.all_islands and not report.thresholds.ratio)
        report.notes[:0] = islice(self._notes, _MOST_NOTES)
        report.cleared = self._what_is_cleared()
        if total == len(report.slices):
            _add_up(report)
        if total == len(report.slices) == 1:
            report.atlas = report.slices[self._current].atlas

    def _in_order(self) -> Generator[tuple[Choice, bool], None, None]:
        """Yield each choice, with whether it is known to hold no island. Counted slices keep their own searches."""
        choices, run = self.choices, self.run
        order = chain(self._starts, filterfalse(self._starts.__contains__, choices))
        if run.searches and run.lists is False and choices.count > MOST_COUNTED_SLICES:
            return cleared_ahead(self.report.atlas.network, choices, order, run.thresholds, run.work)
        return ((choice, False) for choice in order)

    def _slice(self, choice: Choice) -> SliceVerification:
        if choice in self._kept:
            return self._kept[choice]
        return SliceVerification(self._opened(self.choices.slice(choice)), self.run, self.choices.names(choice))

    def _finish(self, one: SliceVerification) -> None:
        one.gather()
        report = one.report
        self._notes |= dict.fromkeys(report.notes)
        self._cleared_classes.intersection_update(report.cleared.classes)
        if self.choices.count > MOST_COUNTED_SLICES:
            report.island_search = None
            if not report.findings and not report.other_pieces:
                del self._kept[self._current]
        if self._current in self._starts:
            self._unfinished_starts.remove(self._current)
        else:
            self._passed = self._current
        self._finished += 1
        self._cleared += report.all_islands
        self._complete += report.all_protrusions

    def _is_open(self, choice: Choice) -> bool:
        return choice in self._unfinished_starts if choice in self._starts else choice > self._passed

    def _between_slices(self, advance: Callable[[int], None], turns: Turns) -> None:
        advance(1)
        turns.finished_parts, turns.share = self._finished, 0.0
        if self.run.searches:
            self.run.check_patience()
            turns.take()

    def _what_is_cleared(self) -> Cleared:
        """A class is cleared only if it is so in every slice. The slice that a stop cut short adds its own share."""
        total, current = self.choices.count, self._kept.get(self._current)
        classes, share = self._cleared_classes if self._finished == total else set(), 0.0
        if current is not None and not current.report.all_islands:
            share = current.report.cleared.share
            if self._is_open(self._current) and self._finished == total - 1:
                classes = self._cleared_classes.intersection(current.report.cleared.classes)
        return Cleared(tuple(sorted(classes)), self._cleared / total + share * (1 / total), self._cleared)

    def _climb(self) -> Iterator[None]:
        """Visit the slices of the user's rows and then the others, in rounds, each twice as long as the one before."""
        for number in range(_MOST_ROUNDS):
            for choice in filter(self._is_open, chain(self._starts, self._shuffled(number))):
                yield from self._visit(choice, number)

    def _visit(self, choice: Choice, number: int) -> Iterator[None]:
        one = self._slice(choice)
        for _ in one.climb(self._starts.get(choice), number, _FIRST_STEPS << number):
            if one.report.findings:
                self._kept[choice] = one
            yield
            # Meanwhile the main search may have come to this slice by itself.
            if self._kept.get(choice, one) is not one or not self._is_open(choice):
                return
        yield

    def _shuffled(self, seed: int) -> Iterator[Choice]:
        """Yield each choice once if they are few; else draw from them without end."""
        generator, total = random.Random(seed), self.choices.count
        if total <= MOST_COUNTED_SLICES:
            return iter(generator.sample([*self.choices], total))
        return (tuple(map(generator.choice, self.choices.options)) for _ in count())


def _by_choice(starts: Array | None, choices: Choices) -> dict[Choice, Array]:
    """Group the user's rows by their choice, the commonest first."""
    rows: dict[Choice, list[list[float]]] = defaultdict(list)
    for row in [] if starts is None else starts.tolist():
        rows[choices.nearest(row)].append(row)
    return {choice: np.array(rows[choice]) for choice in sorted(rows, key=lambda choice: -len(rows[choice]))}


def _add_up(report: Report) -> None:
    """Give a report the counts that every one of its slices has."""
    slices = report.slices.values()
    if all(one.region_components is not None for one in slices):
        report.region_components = sum(one.region_components or 0 for one in slices)
    if all(one.components is not None for one in slices):
        report.pieces = sum(one.pieces or 0 for one in slices)
        components = [component for one in slices for component in one.components or ()]
        report.components = sorted(
            components, key=lambda one: (-(one.ball.at_hand.volume or 0), -len(one.region_set.regions))
        )
