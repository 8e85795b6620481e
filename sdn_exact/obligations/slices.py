"""The claim `slices`: a verdict on a domain with one-hot groups, which adds up the verdicts on its slices."""

from __future__ import annotations

from dataclasses import dataclass

from sdn_exact.model.categories import Choice, Choices
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.model.wording import input_texts
from sdn_exact.obligations.grammar import ProofRecord, index, integers
from sdn_exact.obligations.island_verdict import about_one_slice
from sdn_exact.obligations.questions import Argument, Conclusion, Hint, Obligations
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.verdicts import Tally, claims_all_islands
from sdn_exact.obligations.whole_domain import counts_and_verdict


@dataclass
class NextSlice(Hint):
    """Which slice do the next records speak of, and what do they prove? Its `choice` and its `claim`."""

    record = "slice"


def over_categories(network: Network, domain: Domain, claim: ProofRecord) -> Obligations:
    need(not domain.constraints, "a claim about regions cannot have linear constraints")
    choices = Choices(domain.with_marks((), domain.one_hot))  # Integers count as real.
    need(choices.groups, "the domain has no categories to choose from")
    return Obligations(_verdict(network, choices, claim), choices.domain, ignores_marks=True)


def _verdict(network: Network, choices: Choices, claim: ProofRecord) -> Argument[Conclusion]:
    """The slices are disjoint, so their findings add up. A count is exact only if it is so in every slice."""
    thresholds, count = Thresholds.read(claim["radius"], claim["ratio"]), index(claim["slices"], choices.count + 1)
    islands = protrusions = 0
    # A slice without a free input is one point. Its class fills it, so it has no finding and takes no record.
    all_islands = complete = count == choices.count or not choices.free
    choice: Choice = ()
    detail = ""
    for _ in range(count):
        choice, (text, proved) = yield from _slice(network, choices, thresholds, after=choice)
        islands, protrusions = islands + proved["islands"], protrusions + proved["protrusions"]
        all_islands, complete = all_islands and claims_all_islands(proved), complete and proved["complete"]
        if proved["islands"] + proved["protrusions"] == 1:
            names = input_texts(choices.domain.input_names)
            detail = f"; in the slice for {', '.join(names[i] for i in choice)}: {text}"
    tally = Tally(thresholds, islands, protrusions, all_islands, complete)
    text = f"{tally.text()} in the {counted(choices.count, 'slice')} that the categories give"
    checked = {"kind": "slices", "slices": count} | tally.confirm(claim)
    return Conclusion(text + detail if islands + protrusions == 1 else text, checked)


def _slice(
    network: Network, choices: Choices, thresholds: Thresholds, after: Choice
) -> Argument[tuple[Choice, Conclusion]]:
    stated = yield NextSlice()
    choice, claim = tuple(integers(stated["choice"])), stated["claim"]
    need(choice in choices, "a slice is not one that the categories give")
    need(choice > after, "the slices are not given once each, in order")
    need(claim["kind"] in ("survey", "islands") and "verdict" in claim, "a slice's claim is no verdict")
    need(Thresholds.read(claim["radius"], claim["ratio"]) == thresholds, "a slice's claim has other thresholds")
    box = choices.slice(choice)
    obligations = (
        counts_and_verdict(network, box, claim) if claim["kind"] == "survey" else about_one_slice(network, box, claim)
    )
    return choice, (yield from obligations.argument)
