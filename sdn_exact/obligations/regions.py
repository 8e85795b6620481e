"""What all claims about regions have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Network
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import Argument, Conclusion, Obligations
from sdn_exact.obligations.rejection import need


class AboutRegions(NamedTuple):
    """Makes a kind of claim of an argument about regions. They are sets of real inputs, so marks are no part of it."""

    argue: Callable[[PatternSystems, ProofRecord], Argument[Conclusion]]

    def __call__(self, network: Network, domain: Domain, claim: ProofRecord) -> Obligations:
        need(not domain.constraints, "a claim about regions cannot have linear constraints")
        need(domain.free, "a claim about regions cannot be about one point")
        box = domain.relaxed()
        return Obligations(self.argue(PatternSystems(Forms(network, box)), claim), box, ignores_marks=True)
