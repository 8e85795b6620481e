"""Bounds on a class's share of boxes, tightened only as far as some piece needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TYPE_CHECKING

from sdn_exact.analysis.piece_evidence import ShareEvidence
from sdn_exact.analysis.region_weights import chernoff_weights
from sdn_exact.checker.batches import batched
from sdn_exact.checker.region_volumes import share_at_most
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.model.network import Key
from sdn_exact.obligations.ball_bounds import whole_cube
from sdn_exact.obligations.closure import Bounds
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.protrusions import class_in_box
from sdn_exact.proofs.records import chunked, words
from sdn_exact.runtime.work import Work

if TYPE_CHECKING:
    from sdn_exact.shares.search import ShareSearch

_FIRST_BOXES, _GROWTH = 128, 4
_BOXES_TO_SHOW_PROMISE, _HOPELESS_GAP = 2000, Fraction(9, 10)
_ENTRIES_A_BATCH = 2**18
_ROOM = 1 + Fraction(1, 2**20)  # for a checker whose ball arithmetic rounds differently


class ClassShares:
    """`affords` counts some microseconds of work, if they are left. `listing` has all the regions, if there is one."""

    def __init__(
        self, systems: PatternSystems, listing: RegionComplex | None, work: Work, affords: Callable[[float], bool]
    ) -> None:
        self.systems, self.forms, self.listing, self.work, self.affords = systems, systems.forms, listing, work, affords
        self._searches: dict[tuple[int, Bounds], ShareSearch] = {}
        self._found: dict[tuple[int, Bounds], list[ShareEvidence]] = {}
        self._by_regions: dict[int, ShareEvidence | None] = {}
        self.largest_first: dict[int, list[Key]] = {}
        """The regions of each class that `by_regions` has bounded, by those bounds."""

    def by_boxes(self, label: int, box: Bounds) -> Iterator[ShareEvidence]:
        """Yield the bounds that are known, and then ever closer ones while effort is left and there is hope."""
        found, width = self._found.setdefault((label, box), []), self.forms.network.first_signals[-1]
        yield from found
        while True:
            search, boxes = self._searches.get((label, box)), _FIRST_BOXES * _GROWTH ** len(found)
            if search is not None and _is_stuck(search):
                return
            if not self.affords(10_000 + boxes * (5 + width**2 / 200)):
                return
            if search is None:
                from sdn_exact.shares.search import ShareSearch

                search = ShareSearch(class_in_box(self.forms, label, box), self.work)
            search.run(lambda lower, upper: lower == upper, boxes)
            self._searches[label, box] = search
            found.append(ShareEvidence(box, search.bounds, search.tree().records))
            yield found[-1]

    def by_regions(self, label: int) -> ShareEvidence | None:
        """Add up bounds on the volumes of a class's regions. Unlike boxes, these lose nothing to jumps."""
        if label not in self._by_regions:
            self._by_regions[label] = None if self.listing is None else self._add_regions(self.listing, label)
        return self._by_regions[label]

    def _add_regions(self, listing: RegionComplex, label: int) -> ShareEvidence | None:
        rows = listing.keys[listing.keys[:, -1] == label]
        rules, size = self.forms.hyperplane_count, self.forms.dimension
        if not self.affords(len(rows) * (500 + rules * size + rules**3 / 2000)):
            return None
        shares, stated = dict[Key, Fraction](), list[list[int | str]]()
        for keys in batched(sorted(map(tuple, rows.tolist())), 1 + _ENTRIES_A_BATCH // rules**2):
            self.work.check()
            systems = [*map(self.systems.inside, keys)]
            weights = chernoff_weights(systems)
            shares.update(zip(keys, map(share_at_most, systems, weights)))
            stated += map(words, weights)
        if (upper := rounded_up(sum(shares.values()) * _ROOM)) >= 1:
            return None
        self.largest_first[label] = sorted(shares, key=shares.__getitem__, reverse=True)
        return ShareEvidence(whole_cube(size), (Fraction(0), upper), [*chunked("weights", stated, len)].copy, listing)


def _is_stuck(search: ShareSearch) -> bool:
    lower, upper = search.bounds
    is_hopeless = search.history[-1].boxes >= _BOXES_TO_SHOW_PROMISE and upper - lower > _HOPELESS_GAP
    return is_hopeless or not search.is_open or search.is_full


def rounded_up(value: Fraction, bits: int = 40) -> Fraction:
    """Round up to about so many significant bits."""
    scale = Fraction(2) ** (bits + value.denominator.bit_length() - value.numerator.bit_length())
    return math.ceil(value * scale) / scale
