"""Which method `verify` would take, and whether its answer about islands is within reach. It is all an estimate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from sdn_exact.analysis.forecast import Forecast, Outlook, listing_outlook, rounded
from sdn_exact.analysis.one_slice import MOST_MEASURED_REGIONS, MOST_UNASKED_REGIONS
from sdn_exact.analysis.size import looks_small
from sdn_exact.analysis.slices import MOST_COUNTED_SLICES
from sdn_exact.geometry.region_complex import MEASURED_INPUTS
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds

_QUICK_SECONDS, _LONG_SECONDS = 300, 7200
# Rough costs on one core: of starting a slice, and of a region, which is measured by its vertices or listed by LPs.
_SECONDS_A_SLICE, _SECONDS_A_VERTEX, _SECONDS_AN_INPUT = 0.02, 4e-5, 2e-5
_MOST_COUNTED_FOR_TIME = 10**30  # It keeps the product with a number of slices a float.


@dataclass(frozen=True)
class VerdictForecast:
    """How `verify` would answer about islands, by an estimate.

    Attributes
    ----------
    method : {"regions", "peaks", "cells"}
        Listing the regions; a search of each class's peaks; or cutting the regions of a network with jumps into cells.
    slices : int
        How many choices of categories there are, each of which is verified in turn.
    seconds : float or None
        For all the slices, on one core; it can be ten times off. None if there is no end in sight.
    outlook : {"quick", "long", "out_of_reach", "unknown"}
        Whether that takes up to five minutes, up to two hours, or more. "unknown" is mostly out of reach too.
    protrusions : bool
        Whether every protrusion would be found. If not, the verdict "robust" mostly needs a ratio of 0.
    """

    method: Literal["regions", "peaks", "cells"]
    slices: int
    seconds: float | None
    outlook: Outlook
    protrusions: bool


def forecast_verdict(forms: Forms, regions: Forecast | None, slices: int, thresholds: Thresholds) -> VerdictForecast:
    """Forecast a run from one of its slices, whose `regions` are None if it is too large to probe."""
    is_continuous, is_measurable = forms.network.continuous, forms.dimension <= MEASURED_INPUTS
    method: Literal["regions", "peaks", "cells"] = "peaks" if is_continuous else "cells"
    if regions is None:
        return VerdictForecast(method, slices, None, "out_of_reach", False)
    is_counted = regions.kind != "at_least"
    lists_first = looks_small(forms) and (is_measurable or slices <= MOST_COUNTED_SLICES)
    protrusions = is_measurable and is_counted and regions.regions <= MOST_MEASURED_REGIONS
    per_region = _SECONDS_A_VERTEX * 2**forms.dimension if is_measurable else _SECONDS_AN_INPUT * forms.dimension
    listing = regions.regions * per_region
    if lists_first and (protrusions or (is_continuous and is_counted and regions.regions <= MOST_UNASKED_REGIONS)):
        method, seconds = "regions", listing
    elif not is_continuous and (limit := listing_outlook(regions, forms.dimension)) not in ("quick", "long"):
        return VerdictForecast(method, slices, None, limit, False)  # Cells outnumber regions.
    elif (search := _search_seconds(forms, thresholds)) is None:
        return VerdictForecast(method, slices, None, "unknown", False)
    else:
        seconds = search + listing if protrusions or (lists_first and not is_continuous) else search
    total = (seconds + _SECONDS_A_SLICE) * min(slices, _MOST_COUNTED_FOR_TIME)
    outlook: Outlook = "quick" if total <= _QUICK_SECONDS else "long" if total <= _LONG_SECONDS else "out_of_reach"
    return VerdictForecast(method, slices, rounded(total, 1), outlook, protrusions and outlook != "out_of_reach")


def _search_seconds(forms: Forms, thresholds: Thresholds) -> float | None:
    # Imported here, since a network whose regions are counted needs no compiled search.
    if forms.network.continuous:
        from sdn_exact.islands.peaks.forecast import estimated_seconds
    else:
        from sdn_exact.islands.cells.forecast import estimated_seconds
    return estimated_seconds(forms, thresholds)
