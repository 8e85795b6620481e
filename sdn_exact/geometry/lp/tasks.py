"""Regions, edges and region components by LP, cut into tasks. The results do not depend on which worker ran what."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from sdn_exact.errors import OverLimit
from sdn_exact.geometry.lp.outcomes import Neighbours
from sdn_exact.geometry.lp.plain_search import PlainSearch
from sdn_exact.geometry.lp.region_components import ClassForest, advance
from sdn_exact.geometry.lp.searches import new_search, search_for
from sdn_exact.geometry.lp.subspace import on_subspace
from sdn_exact.geometry.state import EvidenceLog, SearchState, SpooledList
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.runtime.solvers import HIGHS
from sdn_exact.runtime.work import Work
from sdn_solvers.arrays import distinct_pairs, distinct_rows
from sdn_solvers.matrix import Array

_CHECKPOINT_SECONDS = 5.0
_SOURCES_A_TASK = 2048
_FEWEST_REGIONS_FOR_RAYS = 40_000  # With fewer, they save less than compiling them costs.


class Watchers(NamedTuple):
    """`checkpoint` is called when what is known is worth saving, and `found` with each batch of new regions."""

    checkpoint: Callable[[], None] | None = None
    found: Callable[[Array], None] | None = None


def list_regions(forms: Forms, known: SearchState, work: Work, limit: int, watchers: Watchers) -> None:
    """Search below the pending prefixes. However this ends, `known` holds what was found and what is left."""
    length, fresh = known.keys.shape[1], known.pending == {()}
    spool = SpooledList() if known.log and fresh else None
    if fresh and not spool and (subspace := on_subspace(forms)):
        inner = SearchState(known.keys[:0])
        try:
            _search(new_search(work.solver, subspace, length), inner, work, limit, Watchers(), None)
        finally:
            known.keys = distinct_rows(np.vstack([known.keys, inner.keys]))[0]
    _search(
        new_search(work.solver, forms, length, bool(spool), None if spool else known.keys),
        known,
        work,
        limit,
        watchers,
        spool,
    )
    if known.log and spool:
        known.log["regions"] = spool


def _search(
    search: PlainSearch, known: SearchState, work: Work, limit: int, watchers: Watchers, spool: SpooledList | None
) -> None:
    found, count, saved = [known.keys], 0 if () in known.pending else len(known.keys), work.elapsed
    # One assignment commits a result, so that Ctrl-C cannot lose a prefix.
    pending = frozenset(known.pending)

    def publish() -> None:
        found[:] = [np.vstack(found)]  # in two steps, so that the batches are freed before the sorting
        found[:] = [distinct_rows(found[0])[0]]
        known.keys, known.pending = found[0], set(pending)

    queue = deque(_shared_out(sorted(pending)))
    try:
        with work.bar("regions", "regions") as counted:
            for task, listing in work.run(type(search).list_below, search, queue):
                found.append(batch := np.vstack([search.no_keys, *listing.keys]))
                pending = pending.difference(task).union(listing.pending)
                queue.extendleft(_shared_out(listing.pending))
                if spool:
                    spool.append(listing.trees)
                if not pending:
                    break
                counted(len(batch))
                if (count := count + len(batch)) > limit:
                    raise OverLimit(
                        f"There are more than {limit:,} regions. "
                        "Raise --max-regions, or take a slice with --fix or --range."
                    )
                if watchers.found:
                    watchers.found(batch)
                if watchers.checkpoint and work.elapsed > saved + _CHECKPOINT_SECONDS * (1 + count / 1e6):
                    publish()
                    watchers.checkpoint()
                    saved = work.elapsed
    finally:
        publish()


def _shared_out(prefixes: list[Key]) -> list[tuple[Key, ...]]:
    return [tuple(prefixes[half::2]) for half in range(min(2, len(prefixes)))]


def edges(forms: Forms, keys: Array, work: Work, log: EvidenceLog | None) -> Array:
    pairs, spool = [], SpooledList() if log else None
    queue = deque((first, min(first + _SOURCES_A_TASK, len(keys))) for first in range(0, len(keys), _SOURCES_A_TASK))
    with work.bar("edges", "regions", len(keys)) as counted:
        for (first, last), walk in work.run(
            _later_neighbours, new_search(work.solver, forms, keys.shape[1], bool(log), keys), queue
        ):
            sources, _, targets = walk.contacts.T
            pairs.append(np.column_stack([sources, targets]))
            if first + walk.done < last:
                queue.appendleft((first + walk.done, last))
            if spool:
                spool.append(walk.trees)
            counted(walk.done)
    if log and spool:
        log["edges"] = spool
    return distinct_pairs(np.vstack(pairs))


def _later_neighbours(search: PlainSearch, sources: tuple[int, int]) -> Neighbours:
    return search.walk(search.known, np.arange(*sources), search.known, later=True)


def reachable(forms: Forms, start: Key, work: Work) -> list[Key]:
    """Return a region's region component, without a list of the other regions."""
    search, seen, frontier = search_for(work.solver, forms, len(start)), {start}, deque([start])
    with work.bar("neighbours", "regions") as counted:
        while frontier:
            keys = np.array(list(islice(frontier, _SOURCES_A_TASK)), np.int16)
            walk = search.walk(keys, np.arange(len(keys)), None)
            for _ in range(walk.done):
                frontier.popleft()
            found = set(map(tuple, walk.keys[walk.keys[:, -1] == start[-1]].tolist())) - seen
            seen |= found
            frontier += found
            counted(walk.done)
    return sorted(seen)


def join_classes(forms: Forms, known: SearchState, work: Work) -> Iterator[Array]:
    """Fill `known.roots` class by class. After each task yield the regions of the class that it finished, if any."""
    keys, roots = known.keys, np.asarray(known.roots)
    spool = SpooledList() if known.log and roots.max() < 0 else None
    searches = _joining_searches(forms, keys, work.solver, bool(spool))
    regions = {label: np.flatnonzero(keys[:, -1] == label) for label in np.unique(keys[roots < 0, -1]).tolist()}
    # The smallest class gives early findings. After it the largest go first, so that no long one is left to run alone.
    labels = sorted(regions, key=lambda label: -len(regions[label]))
    queue = deque(ClassForest.begin(label, keys[regions[label]]) for label in labels[-1:] + labels[:-1])
    with work.bar("region components", "links", sum(len(rows) - 1 for rows in regions.values())) as counted:
        for _, (state, walk) in work.run(advance, searches, queue):
            rows = regions[state.label]
            if spool:
                spool.append((state.label, int(state.parents.argmin()), walk))
            if walk is None:
                _, first, sets = np.unique(state.roots(), return_index=True, return_inverse=True)
                roots[rows] = rows[first[sets]]
                yield rows
                continue
            queue.appendleft(state)
            counted(len(walk.contacts))
            yield rows[:0]
    if known.log and spool:
        known.log["joins"] = spool


def _joining_searches(forms: Forms, keys: Array, solver: str, logging: bool) -> list[PlainSearch]:
    """Return the searches for contacts, the cheapest first. Only the last is exhaustive."""
    subspace = None if logging else on_subspace(forms)
    searches = [new_search(solver, each, keys.shape[1], logging) for each in (subspace, forms) if each]
    if len(keys) >= _FEWEST_REGIONS_FOR_RAYS and solver != HIGHS and not forms.network.continuous:
        from sdn_exact.geometry.lp.ray_search import RaySearch

        rays = RaySearch(subspace or forms, keys.shape[1], logging)
        if rays.pays(keys[keys[:, -1] == np.bincount(keys[:, -1]).argmax()]):
            searches.insert(0, rays)
    return searches
