"""A rough estimate of how long the cell stream takes, by sampling the tree of its tasks. No clock is read."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sdn_exact.islands.cells.entries import Part
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.tree_sampling import TreeSample, Weighted, thinned

if TYPE_CHECKING:
    from sdn_exact.geometry.lp.driver import CompiledSearch
    from sdn_exact.islands.cells.driver import CoverSearch

_PROBES, _FEWEST_PER_LENGTH, _SOLVES_A_PROBE = 1000, 4, 8
_PROBED_ENTRIES = 5_000_000  # of the rules of all the probes of prefixes together
_PARTS_A_ROUND, _BUDGETS_A_ROUND, _BUDGETS_IN_ALL = 200, 4, 16
_SECONDS_A_BUDGET = 0.05
_HOPELESS = 1e15  # regions or seconds; an estimate stops there


def estimated_seconds(forms: Forms, thresholds: Thresholds) -> float | None:
    """Estimate the time that `CellStream` takes on one core, by Knuth's method, in about a second.

    Parameters
    ----------
    forms : Forms
    thresholds : Thresholds

    Returns
    -------
    float or None
        None if the network is too large to probe. Settling the narrow cells is not included. An estimate of more than
        some hours tends to be far too low.
    """
    probes = min(_PROBES, _PROBED_ENTRIES // (forms.hyperplane_count * (forms.dimension + 1) + 1))
    length = forms.network.first_units[-1]
    if probes < _FEWEST_PER_LENGTH * length:
        return None
    from sdn_exact.islands.cells.driver import CoverSearch  # loads numba

    search, random = CoverSearch(forms, thresholds, logging=False), np.random.default_rng(0)
    regions = _sampled_regions(search.regions, probes // length)
    return _HOPELESS if regions is None else _budgets_to_cover(search, regions, random) * _SECONDS_A_BUDGET


def _sampled_regions(search: CompiledSearch, kept: int) -> Weighted[Part] | None:
    """Return regions whose weights add up to an estimate of their number, or None if that is hopelessly large."""
    search.solves, found, sample = _SOLVES_A_PROBE, Weighted[Part](), TreeSample(Part(()), kept)
    for part, weight in sample:
        if weight > _HOPELESS:
            return None
        listing = search.list_below([part.key])
        found += [(Part(tuple(key)), weight) for keys in listing.keys for key in keys.tolist()]
        for prefix in listing.pending:
            sample.add(Part(prefix), len(prefix), weight)
    return found


def _budgets_to_cover(search: CoverSearch, parts: Weighted[Part], random: np.random.Generator) -> float:
    """Each round covers a sample of the parts that the last postponed, which then stands for all of them."""
    budget, total, spent = search.budget, 0.0, 0.0
    search.budget = max(budget // 4, 1)
    while parts:
        chosen, parts = thinned(parts, _PARTS_A_ROUND, random), []
        allowed = spent + (_BUDGETS_A_ROUND if spent < _BUDGETS_IN_ALL else 0)
        sampled = cost = 0.0
        for at in random.permutation(len(chosen)):
            part, weight = chosen[at]
            entry, work = search.cover(part)
            parts += [(postponed, weight) for postponed in entry.postponed()]
            sampled, cost, spent = sampled + weight, cost + weight * work / budget, spent + work / budget
            if spent > allowed:
                break
        factor = sum(weight for _, weight in chosen) / sampled
        total, parts = total + factor * cost, [(part, factor * weight) for part, weight in parts]
    return total
