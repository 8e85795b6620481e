"""A rough count of a network's regions, in a few seconds at most, by sampling the tree that the region search walks."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Literal

from sdn_exact.atlas.building import forms_on, regions
from sdn_exact.geometry.region_complex import MEASURED_INPUTS
from sdn_exact.geometry.state import Limits
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key, Network
from sdn_exact.runtime.tree_sampling import TreeSample

_QUICK_VERTICES = 100_000
_MOST_ENTRIES = 4_000_000  # of the rules of one region; beyond it even a probe is slow
_PROBES, _FEWEST_PER_LENGTH, _SOLVES_A_PROBE = 2000, 12, 8
_HOPELESS, _SECONDS = 1e9, 3.0
_QUICK_WORK = 2_000_000  # regions × inputs, as for 125,000 regions of 16 inputs

Outlook = Literal["quick", "long", "out_of_reach", "unknown"]


@dataclass(frozen=True)
class Forecast:
    """How many regions a network has on a domain.

    Attributes
    ----------
    regions : int
    kind : {"counted", "estimated", "at_least"}
        Only a counted number is proved. "at_least" marks an estimate that was cut short.
    """

    regions: int
    kind: Literal["counted", "estimated", "at_least"]


def forecast(network: Network, box: Domain) -> Forecast | None:
    """Count the regions if that is quick, and else estimate them. Returns None if the network is too large to probe."""
    if sum(stage.affine.width for stage in network.stages) * (len(box.free) + 1) > _MOST_ENTRIES:
        return None
    if len(box.free) <= MEASURED_INPUTS:
        limits = Limits(vertices=_QUICK_VERTICES)
        atlas = regions(network, box, method="vertices", limits=limits, timeout=_SECONDS, progress=False)
        if atlas.complete:
            return Forecast(len(atlas), "counted")
    return _estimate(forms_on(network, box))


def listing_outlook(count: Forecast | None, free_inputs: int) -> Outlook:
    """Say whether listing the regions that were forecast is within reach."""
    if count is None or count.regions > Limits().regions:
        return "out_of_reach"
    if count.kind == "at_least":
        return "unknown"
    return "quick" if count.regions * max(free_inputs, 16) <= _QUICK_WORK else "long"


def _estimate(forms: Forms) -> Forecast:
    """Knuth's estimate of a tree's leaves, stratified by depth.

    Of the prefixes of each length a few are searched a little further, and each stands for those that are not.
    """
    from sdn_exact.geometry.lp.driver import CompiledSearch  # loads numba

    length = forms.network.first_units[-1]
    search, sample = CompiledSearch(forms, length), TreeSample[Key]((), max(_FEWEST_PER_LENGTH, _PROBES // length))
    search.solves = _SOLVES_A_PROBE
    found, deadline = 0.0, None
    for prefix, weight in sample:
        listing = search.list_below([prefix])
        found += weight * sum(map(len, listing.keys))
        for child in listing.pending:
            sample.add(child, len(child), weight)
        deadline = deadline or time.monotonic() + _SECONDS  # not counting the start of the compiled search
        if (weight > _HOPELESS or time.monotonic() > deadline) and (waiting := sample.waiting_weight):
            return Forecast(int(rounded(found + waiting, 2)), "at_least")
    return Forecast(int(rounded(found, 2)), "estimated")


def rounded(estimate: float, digits: int) -> float:
    return float(f"{estimate:.{digits}g}")
