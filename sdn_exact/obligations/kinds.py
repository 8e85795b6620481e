"""The kinds of claim that a proof can state.

To add one, write a module here with a function `(network, domain, claim) -> Obligations`, and enter it in `KINDS`.
It is trusted, so list it in docs/proofs.md. For a claim about regions, `regions.AboutRegions` makes that function.
The checker changes only if the claim raises a question that `questions` does not have yet.
"""

from __future__ import annotations

from pkgutil import resolve_name

from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.questions import Obligations
from sdn_exact.obligations.rejection import need

# By name, so that checking one kind does not wait for the others' imports.
KINDS = {
    "empty": "local:emptiness",
    "nonempty": "local:emptiness",
    "adjacent": "local:adjacency",
    "not_adjacent": "local:adjacency",
    "bounding_box": "local:bounding_box",
    "inner_ball": "local:inner_ball",
    "survey": "whole_domain:counts_and_verdict",
    "islands": "island_verdict:about_one_slice",
    "slices": "slices:over_categories",
    "ranges": "ranges:ranges",
    "distances": "distances:distances",
    "share": "shares:share",
    "specification": "specification:verdict",
    "rows": "specification_rows:at_rows",
}


def obligations_of(network: Network, domain: Domain, claim: ProofRecord) -> Obligations:
    """Return what a proof of the claim must show."""
    need(claim["kind"] in KINDS, "the claim is of an unknown kind")
    return resolve_name(f"{__package__}.{KINDS[claim['kind']]}")(network, domain, claim)
