"""The component that holds one input, found by walking outwards from it."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdn_exact.analysis.balls import LimitingBall
from sdn_exact.analysis.findings import Component
from sdn_exact.atlas.questions import region_at
from sdn_exact.atlas.region import OnBoundary, Region
from sdn_exact.geometry.parts import Part, split
from sdn_exact.geometry.state import Known, Limits
from sdn_exact.geometry.survey import Survey
from sdn_exact.model.box import Box
from sdn_exact.model.network import Network
from sdn_exact.work import Work


def component_at(
    network: Network, point: Any, domain: Box | None = None, limits: Limits | None = None, **running: Any
) -> Component | OnBoundary:
    """Return the connected part of its class that holds an input, with its limiting ball.

    Raises `Stopped` if the pieces are beyond the limits; `region_at(...).region_component()` needs none.
    """
    with Work(**running).timed() as work:
        region = region_at(network, point, domain)
        return region if isinstance(region, OnBoundary) else _component(region, point, limits, work)


def _component(region: Region, point: Any, limits: Limits | None, work: Work) -> Component:
    from sdn_exact.geometry.lp import reachable

    network, keys = region.network, np.array(reachable(region.forms, region.key, work), np.int16)
    known = Known(keys, set(), roots=np.zeros(len(keys), np.int64))
    survey, box = Survey(region.forms, known, "lp", limits or Limits(), partial=True), region.domain
    part = Part(survey, np.arange(len(keys)))
    if survey.measurable or not network.continuous:
        part = next(
            one for one in split(survey, survey.pieces(work)[1], of_cells=True) if one.contains(network.point(point))
        )
    if survey.measurable:
        return Component(part, LimitingBall.exact(survey.measures.solid(np.asarray(part.cells)), box, box.half_widths))
    return Component(part, LimitingBall.bounded(part.extent(box.half_widths), False, box, box.half_widths))
