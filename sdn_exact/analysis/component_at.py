"""The component that holds one input, found by walking outwards from it."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from sdn_exact.analysis.balls import LimitingBall
from sdn_exact.analysis.findings import Component
from sdn_exact.atlas.building import forms_on
from sdn_exact.atlas.questions import region_at
from sdn_exact.atlas.region import OnBoundary, Region
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import RegionSet, split
from sdn_exact.geometry.state import Limits, SearchState
from sdn_exact.model.categories import Choices
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Numbers
from sdn_exact.runtime.work import Running, Work


def component_at(
    network: Network,
    point: Numbers,
    domain: Domain | None = None,
    limits: Limits | None = None,
    **running: Unpack[Running],
) -> Component | OnBoundary:
    """Return the connected component of its class that holds an input, without listing the other regions.

    Parameters
    ----------
    network : Network
    point : array
        Inside the domain. Text such as `"0.1"` is exact, and a float is its binary value.
    domain : Domain, optional
        Default: the one stored in the network. Its one-hot groups keep the categories that the input has.
    limits : Limits, optional
        How much work cutting the regions into pieces may take.
    **running
        `workers`, `timeout`, `scheduler` and `progress`, as for `regions`.

    Returns
    -------
    Component or OnBoundary
        The latter if no region holds the input.

    Raises
    ------
    Stopped
        At the timeout, or if the pieces are beyond the limits. `Region.region_component` needs no pieces.

    Examples
    --------
    >>> net = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 1))
    >>> component = sx.component_at(net, [0.6])
    >>> component.label, component.ball.volume
    (1, Fraction(1, 2))
    """
    with Work(**running).timed() as work:
        choices = Choices(forms_on(network, domain).box)
        region = region_at(network, point, choices.slice(choices.of_record(network.point(point))))
        return region if isinstance(region, OnBoundary) else _component(region, point, limits, work)


def _component(region: Region, point: Numbers, limits: Limits | None, work: Work) -> Component:
    from sdn_exact.geometry.lp.tasks import reachable

    network, keys = region.network, np.array(reachable(region.forms, region.key, work), np.int16)
    known = SearchState(keys, set(), roots=np.zeros(len(keys), np.int64))
    region_complex, box = RegionComplex(region.forms, known, "lp", limits or Limits(), partial=True), region.domain
    region_set = RegionSet(region_complex, np.arange(len(keys)))
    if region_complex.measurable or not network.continuous:
        components = split(region_complex, region_complex.pieces(work)[1], of_cells=True)
        region_set = next(one for one in components if one.contains(network.point(point)))
    if region_complex.measurable:
        solid = region_complex.measures.solid(np.asarray(region_set.cells))
        return Component(region_set, LimitingBall.exact(solid, box, box.half_widths))
    return Component(region_set, LimitingBall.bounded(region_set.extent(box.half_widths), False, box, box.half_widths))
