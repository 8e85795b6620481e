"""What a reviewer needs to know about any result."""

from typing import Any

from sdn_exact.model.box import Box
from sdn_exact.model.network import Network
from sdn_exact.version import __version__


def provenance(network: Network, box: Box | None) -> dict[str, Any]:
    """Return the keys that every JSON result starts with."""
    return {
        "version": __version__,
        "network": {"name": network.name, "hash": network.hash, "class_names": network.class_names},
        "domain": box and box.to_json(),
        "decision_rule": network.decision_rule,
        "caveats": list(network.caveats),
    }


def read_box(stated: dict[str, Any]) -> Box:
    """Read a box from a proof. Its names are left out, since nothing ties them to the network."""
    integer, groups = stated.get("integer", []), stated.get("one_hot", [])
    if any(type(index) is not int for marked in (integer, *groups) for index in marked):
        raise ValueError("a marked input is not an index")
    return Box(stated["lower"], stated["upper"], None, integer, groups)
