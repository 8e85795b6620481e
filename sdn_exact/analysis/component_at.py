"""The component that holds one input, found by walking outwards from it."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdn_exact.analysis.balls import LimitingBall
from sdn_exact.analysis.findings import Component
from sdn_exact.atlas.questions import region_at
from sdn_exact.atlas.region import OnBoundary, Region
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import RegionSet, split
from sdn_exact.geometry.state import Known, Limits
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.runtime.work import Work


def component_at(
    network: Network, point: Any, domain: Domain | None = None, limits: Limits | None = None, **running: Any
) -> Component | OnBoundary:
    """Return the connected part of its class that holds an input, with its limiting ball.

    Raises `Stopped` if the pieces are beyond the limits; `region_at(...).region_component()` needs none.
    """
    with Work(**running).timed() as work:
        region = region_at(network, point, domain)
        return region if isinstance(region, OnBoundary) else _component(region, point, limits, work)


def _component(region: Region, point: Any, limits: Limits | None, work: Work) -> Component:
    from sdn_exact.geometry.lp.stages import reachable

    network, keys = region.network, np.array(reachable(region.forms, region.key, work), np.int16)
    known = Known(keys, set(), roots=np.zeros(len(keys), np.int64))
    region_complex, box = RegionComplex(region.forms, known, "lp", limits or Limits(), partial=True), region.domain
    region_set = RegionSet(region_complex, np.arange(len(keys)))
    if region_complex.measurable or not network.continuous:
        region_set = next(
            one
            for one in split(region_complex, region_complex.pieces(work)[1], of_cells=True)
            if one.contains(network.point(point))
        )
    if region_complex.measurable:
        return Component(
            region_set,
            LimitingBall.exact(region_complex.measures.solid(np.asarray(region_set.cells)), box, box.half_widths),
        )
    return Component(region_set, LimitingBall.bounded(region_set.extent(box.half_widths), False, box, box.half_widths))
