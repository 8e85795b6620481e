"""An early island in a long search, so that even a run that cannot finish may end in a proved verdict."""

from __future__ import annotations

import time
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from sdn_exact.analysis.bounded_findings import bounded_component, bounded_island
from sdn_exact.analysis.findings import Finding
from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import RegionSet
from sdn_exact.geometry.state import SearchState
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import Work
from sdn_solvers.arrays import distinct_rows
from sdn_solvers.matrix import Array, Matrix

_FIRST_SECONDS = 2.0  # A search that ends sooner needs no early island.
_EARLY_SHARE, _EARLY_SECONDS, _LATER_SHARE = 0.6, 12.0, 0.02
_MOST_REGIONS = 6


class EarlyIslandSearch:
    """Looks at regions as they are listed, for a share of the time, until it has proved one island."""

    def __init__(self, forms: Forms, thresholds: Thresholds, work: Work, report: Callable[[Finding], None]) -> None:
        self.forms, self.thresholds, self.work, self.report = forms, thresholds, work, report
        self.lengths = Matrix.of(thresholds.scales(forms.box)).floats
        self.spent, self.finished = 0.0, not thresholds.radius

    def look_at(self, keys: Array) -> None:
        """Try some newly listed regions, for as long as this search's share of the time allows."""
        elapsed = self.work.elapsed - _FIRST_SECONDS
        allowed = min(_EARLY_SHARE * elapsed, _EARLY_SECONDS + _LATER_SHARE * elapsed) - self.spent
        started = time.monotonic()
        for row in range(len(keys)):
            if self.finished or time.monotonic() - started > allowed:
                break
            regions = self._narrow_component(key_at(keys, row))
            others = keys[keys[:, -1] != keys[row, -1]][:1] if regions else ()
            if len(others):  # With a region of another class, the component does not fill the domain.
                self._prove(np.array(regions, np.int16), np.asarray(others))
        self.spent += time.monotonic() - started

    def _narrow_component(self, start: Key) -> list[Key] | None:
        """Walk outwards from a region, and give up as soon as its region component is wide or has many regions."""
        from sdn_exact.geometry.lp.driver import compiled_search_for

        search, regions = compiled_search_for(self.forms, len(start)), [start]
        reached, bounds = np.full((2, 2 * self.forms.dimension), -1.0)

        def stays_narrow(key: Key) -> bool:
            for axes in (2, 4, 8, len(self.lengths)):
                list(search.extend(np.array(key, np.int16), reached[: 2 * axes], bounds[: 2 * axes]))
                if Fraction(((reached[::2] + reached[1::2]) * self.lengths).max()) >= self.thresholds.radius:
                    return False
            return True

        if not stays_narrow(start):
            return None
        for key in regions:
            found = search.walk(np.array([key], np.int16), np.zeros(1, np.int64), None).keys
            added = set(map(tuple, found[found[:, -1] == start[-1]].tolist())).difference(regions)
            regions += sorted(added)
            if len(regions) > _MOST_REGIONS or not all(map(stays_narrow, added)):
                return None
        return regions

    def _prove(self, regions: Array, others: Array) -> None:
        keys, places = distinct_rows(np.vstack([regions, others]))
        region_complex = RegionComplex(self.forms, SearchState(keys, set()), "lp", partial=True)
        region_set = RegionSet(region_complex, np.sort(places[: len(regions)]))
        component, extent = bounded_component(region_set, self.thresholds, connected=False)
        if component.ball.size_bounds[1] < self.thresholds.radius:
            self.finished = True
            self.report(bounded_island(component, extent, self.thresholds))
