"""What a reviewer needs to know about any result."""

from typing import Any

from sdn_exact.model.domain import SHOWN_SIDES, Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted
from sdn_exact.model.wording import printable
from sdn_exact.version import __version__


def provenance(network: Network, box: Domain | None) -> dict[str, Any]:
    """Return the keys that every JSON result starts with."""
    return {
        "version": __version__,
        "network": {"name": network.name, "hash": network.hash, "class_names": network.class_names},
        "domain": box and box.to_json(),
        "decision_rule": network.decision_rule,
        "caveats": list(network.caveats),
    }


def second_network_json(network: Network, other: Network) -> dict[str, Any]:
    """Return the keys that a result about two networks adds. Its caveats are those of both."""
    keys = provenance(other, None)
    caveats = [*network.caveats, *(f"Second network: {caveat}" for caveat in other.caveats)]
    return {"other": keys["network"] | {"decision_rule": keys["decision_rule"]}, "caveats": caveats}


def second_network_lines(other: Network) -> list[str]:
    """Return the lines that a summary about two networks adds."""
    caveats = [f"Second network: {caveat}" for caveat in other.caveats]
    return [*map(printable, [f"Second network {other.name} ({other.hash[:12]}); {other.decision_rule}.", *caveats])]


def footer(network: Network, domain: Domain, *, of_regions: bool = False, of_categories: bool = False) -> list[str]:
    """Return the lines that end every summary. Regions are sets of real inputs with an interior, which it then says.

    A result `of_categories` takes each one-hot group as a choice.
    """
    marks = ["integer"] if domain.integer else []
    if not of_categories and not set(domain.free).isdisjoint(i for group in domain.one_hot for i in group):
        marks.append("one-hot")
    where = domain.text(SHOWN_SIDES, by_column=not (of_regions and "one-hot" in marks))
    if len(domain.free) < len(domain) and where == domain.text(SHOWN_SIDES, by_column=False):
        where += f", a slice with {counted(len(domain) - len(domain.free), 'input')} fixed"
    if of_regions and marks:
        where += f"; {' and '.join(marks)} inputs are treated as real"
    rule = f"Decision rule: {network.decision_rule}." + (" Sets without interior are ignored." if of_regions else "")
    return [*map(printable, [f"Network {network.name}. Domain {where}.", rule, *network.caveats])]
