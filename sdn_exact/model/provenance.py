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
