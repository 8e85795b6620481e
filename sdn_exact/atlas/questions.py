"""Questions about one or two regions, answered with proofs and without listing the others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sdn_exact.atlas.building import forms_on
from sdn_exact.atlas.region import OnBoundary, Region, locate, same_setting
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.proofs.local import Adjacency, Emptiness, adjacency_proof, emptiness_proof


def region_at(network: Network, point: Any, domain: Domain | None = None) -> Region | OnBoundary:
    """Return the region that holds an input, or `OnBoundary` if none does."""
    return locate(forms_on(network, domain), point, network.first_units[-1])


def emptiness(
    network: Network, pattern: Sequence[Any], label: int | str | None = None, domain: Domain | None = None
) -> Emptiness:
    """Prove that the inputs with a pattern, and a class if one is given, have no interior; or that they have."""
    return emptiness_proof(forms_on(network, domain), network.key(pattern, label))


def adjacent(first: Region, second: Region) -> Adjacency:
    """Prove that two regions share a (d-1)-dimensional boundary, or that they do not."""
    for region in (first, second):
        if not isinstance(region, Region):
            raise OptionError(f"{region!r:.200} is not a region. Take two from an atlas, or from region_at.")
    if not same_setting(first.forms, second.forms) or len(first.key) != len(second.key):
        raise OptionError("The regions are of different networks, domains or kinds of atlas. Take both from one atlas.")
    if first.key == second.key:
        raise OptionError("Both are the same region. Give two different ones.")
    return adjacency_proof(first.forms, first.key, second.key)
