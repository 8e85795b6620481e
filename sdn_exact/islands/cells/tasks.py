"""One task of the cell stream: to list the regions below some prefixes, or to cover some parts of regions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from sdn_exact.geometry.lp.driver import CompiledSearch
from sdn_exact.geometry.lp.outcomes import Tree
from sdn_exact.islands.cells.driver import CoverSearch
from sdn_exact.islands.cells.entries import Part
from sdn_exact.model.network import Key
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.pieces import Subregion

Task = tuple[Part, ...]
"""Either prefixes alone, or parts of regions alone."""

_REGIONS_A_TASK = 64


class Searches(NamedTuple):
    """What all the tasks of one stream share. `regions` may be kept to a window, while `covers` never is."""

    regions: CompiledSearch
    covers: CoverSearch
    label: int | None


@dataclass
class Outcome:
    """What a task found, and the tasks that it leaves. The evidence is empty unless it is kept."""

    tasks: list[Task] = field(default_factory=list)
    cells: list[Subregion] = field(default_factory=list)
    trees: list[tuple[Key, Tree]] = field(default_factory=list)
    covers: list[ProofRecord] = field(default_factory=list)


def perform(searches: Searches, task: Task) -> Outcome:
    """Work on a task for about a tenth of a second at most."""
    if len(task[0].key) < searches.regions.length:
        return _list_regions(searches, [part.key for part in task])
    outcome, left, work = Outcome(), list(task), 0
    while left and work < searches.covers.budget:
        entry, spent = searches.covers.cover(left.pop())
        work += spent
        left += entry.postponed()
        outcome.cells += entry.cells()
        if searches.regions.logging:
            outcome.covers.append(entry.stated())
    outcome.tasks = _halves(left)
    return outcome


def _list_regions(searches: Searches, prefixes: list[Key]) -> Outcome:
    listing = searches.regions.list_below(prefixes)
    keys = [tuple(key) for batch in listing.keys for key in batch.tolist()]
    regions = [Part(key) for key in keys if searches.label in (None, key[-1])]
    batches = [tuple(regions[first : first + _REGIONS_A_TASK]) for first in range(0, len(regions), _REGIONS_A_TASK)]
    return Outcome(tasks=[*_halves([*map(Part, listing.pending)]), *batches], trees=listing.trees)


def _halves(parts: list[Part]) -> list[Task]:
    return [tuple(parts[half::2]) for half in range(min(2, len(parts)))]
