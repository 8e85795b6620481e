"""A rough estimate of how long the cell stream takes, by sampling the tree of its tasks."""

from __future__ import annotations

import time
from collections import defaultdict

import numpy as np

from sdn_exact.islands.cells.entries import Part
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds

_MOST_ENTRIES = 400_000  # of the rules of one region; beyond it even a probe is slow
_SECONDS = 1.5
_PROBES, _FEWEST_PER_LENGTH, _SOLVES_A_PROBE = 1000, 8, 8
_REGIONS, _PARTS_PER_ROUND, _PROBE_BUDGET = 200, 24, 512

Weighted = list[tuple[Part, float]]
"""Each part with how many it stands for."""


def estimated_seconds(forms: Forms, thresholds: Thresholds) -> float | None:
    """Estimate the time that `CellStream` takes on one core, by Knuth's method, in about a second.

    Parameters
    ----------
    forms : Forms
    thresholds : Thresholds

    Returns
    -------
    float or None
        None if the network is too large to probe. Settling the narrow cells is not included.
    """
    if forms.hyperplane_count * (forms.dimension + 1) > _MOST_ENTRIES:
        return None
    return _Probes(forms, thresholds).seconds()


class _Probes:
    """Of the tasks at each depth a few are done, and each stands for those that are not."""

    def __init__(self, forms: Forms, thresholds: Thresholds) -> None:
        from sdn_exact.islands.cells.driver import CoverSearch  # loads numba

        self._search, self._random = CoverSearch(forms, thresholds, logging=False), np.random.default_rng(0)
        self._search.regions.solves = _SOLVES_A_PROBE
        self._search.budget = min(self._search.budget, _PROBE_BUDGET)

    def seconds(self) -> float | None:
        parts, total = self._sampled_regions(), 0.0
        if not parts:
            return None
        self._search.cover(parts[0][0])  # Loading the kernels does not count.
        deadline, kept = time.thread_time() + _SECONDS, _REGIONS
        while parts:
            chosen, parts = self._thinned(parts, kept), []
            for part, weight in chosen:
                begun = time.thread_time()
                postponed = self._search.cover(part)[0].postponed()
                total += weight * (time.thread_time() - begun)
                parts += [(one, weight) for one in postponed]
            kept = _PARTS_PER_ROUND if time.thread_time() < deadline else 1
        return total

    def _sampled_regions(self) -> Weighted:
        """Return regions whose weights add up to an estimate of their number, or none if that takes too long."""
        search, found, deadline = self._search.regions, Weighted(), None
        waiting: dict[int, Weighted] = defaultdict(list, {0: [(Part(()), 1.0)]})
        while waiting:
            chosen = self._thinned(waiting.pop(min(waiting)), max(_FEWEST_PER_LENGTH, _PROBES // search.length))
            for part, weight in chosen:
                listing = search.list_below([part.key])
                found += [(Part(tuple(key)), weight) for keys in listing.keys for key in keys.tolist()]
                for prefix in listing.pending:
                    waiting[len(prefix)].append((Part(prefix), weight))
                deadline = deadline or time.thread_time() + _SECONDS
                if time.thread_time() > deadline:
                    return []
        return found

    def _thinned(self, parts: Weighted, kept: int) -> Weighted:
        """Choose at most `kept` parts, evenly spaced by weight, and share the whole weight out among them."""
        if len(parts) <= kept:
            return parts
        totals = np.cumsum([weight for _, weight in parts])
        share = totals[-1] / kept
        marks = np.searchsorted(totals, (np.arange(kept) + self._random.random()) * share).clip(max=len(parts) - 1)
        return [(parts[at][0], float(count * share)) for at, count in zip(*np.unique(marks, return_counts=True))]
