"""Questions about one or two regions, answered with proofs and without listing the others."""

from __future__ import annotations

from collections.abc import Sequence

from sdn_exact.atlas.building import forms_on
from sdn_exact.atlas.region import OnBoundary, Region, locate, same_setting
from sdn_exact.errors import OptionError
from sdn_exact.model.activations import StatedPattern
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Numbers
from sdn_exact.proofs.local import Adjacency, Emptiness, adjacency_proof, emptiness_proof


def region_at(network: Network, point: Numbers, domain: Domain | None = None) -> Region | OnBoundary:
    """Return the region that holds an input, without listing the others.

    Parameters
    ----------
    network : Network
    point : array
        Inside the domain. Text such as `"0.1"` is exact, and a float is its binary value.
    domain : Domain, optional
        Default: the one stored in the network.

    Returns
    -------
    Region or OnBoundary
        The latter if no region holds the input.

    Examples
    --------
    >>> net = sx.Network.chain([[[1]], [[2]]], [[0], [-1]], [sx.Relu()], domain=sx.Box(-1, 1))
    >>> sx.region_at(net, [0.75])
    <Region 1, class 1>
    >>> sx.region_at(net, [0])
    <(0) is on a boundary; its own pattern is 0, class 0>
    """
    return locate(forms_on(network, domain), point, network.key_length(with_class=True))


def emptiness(
    network: Network, pattern: Sequence[StatedPattern], label: int | str | None = None, domain: Domain | None = None
) -> Emptiness:
    """Decide, with a proof, whether the inputs with an activation pattern have no interior.

    Parameters
    ----------
    network : Network
    pattern : sequence
        One for each layer, as in `Region.pattern`.
    label : int or str, optional
        A class, by index or name, that the inputs must have too.
    domain : Domain, optional
        Default: the one stored in the network.

    Returns
    -------
    Emptiness
        A proof either way, which is true iff there is no interior.

    Examples
    --------
    >>> net = sx.Network.chain([[[1]], [[2]]], [[0], [-1]], [sx.Relu()], domain=sx.Box(-1, 1))
    >>> bool(sx.emptiness(net, ["0"], label=1)), bool(sx.emptiness(net, ["1"], label=1))
    (True, False)
    """
    return emptiness_proof(forms_on(network, domain), network.key(pattern, label))


def adjacent(first: Region, second: Region) -> Adjacency:
    """Decide, with a proof, whether two regions share a (d-1)-dimensional boundary.

    Parameters
    ----------
    first, second : Region
        Two different regions of one network and domain.

    Returns
    -------
    Adjacency
        A proof either way, which is true iff they do. It then has a `point` and the `hyperplane` of the boundary.

    Examples
    --------
    >>> net = sx.Network.chain([[[1]], [[2]]], [[0], [-1]], [sx.Relu()], domain=sx.Box(-1, 1))
    >>> left, middle, right = sx.regions(net)
    >>> sx.adjacent(middle, right).point
    (Fraction(1, 2),)
    >>> bool(sx.adjacent(left, right))
    False
    """
    for region in (first, second):
        if not isinstance(region, Region):
            raise OptionError(f"{region!r:.200} is not a region. Take two from an atlas, or from region_at.")
    if not same_setting(first.forms, second.forms) or len(first.key) != len(second.key):
        raise OptionError("The regions are of different networks, domains or kinds of atlas. Take both from one atlas.")
    if first.key == second.key:
        raise OptionError("Both are the same region. Give two different ones.")
    return adjacency_proof(first.forms, first.key, second.key)
