"""The cell decomposition by LP: each region cut by its clauses, and enough contacts to connect the cells."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, pairwise, product

import numpy as np

from sdn_exact.errors import OverLimit
from sdn_exact.geometry.cells import CellDecomposition
from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.lp.exact_search import Contact, meet
from sdn_exact.geometry.problems import region_problem
from sdn_exact.model.forms import Forms
from sdn_exact.runtime.work import Work
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.literals import Literal, code_of
from sdn_solvers.matrix import Array

_SOLVES_BEFORE_FORECAST = 1000
_FEW_REGIONS = 30  # Cutting this many takes less time than loading numba.


def cells_by_lp(forms: Forms, keys: Array, work: Work, limit: int) -> CellDecomposition:
    """Cut each region by its clauses. Stops as soon as that looks like taking more than `limit` solves."""
    solves = 0
    cells: dict[int, list[tuple[Literal, ...]]] = {}

    def tick() -> None:
        nonlocal solves
        solves += 1
        if solves > _SOLVES_BEFORE_FORECAST and solves * len(keys) > limit * (len(cells) + 1):
            raise _over_limit(limit)
        work.check()

    with work.bar("cells", "regions", len(keys)) as advance:
        for region in np.random.default_rng(0).permutation(len(keys)).tolist():  # shuffled, for a fair forecast
            problem = region_problem(forms, key_at(keys, region))
            if all(len(clause) == 1 for clause in problem.clauses):
                cells[region] = [tuple(clause[0] for clause in problem.clauses)]
            else:
                cells[region] = [cell.rows for cell in ClauseSearch(problem, tick, len(keys) > _FEW_REGIONS).cells()]
            advance(1)
    rows = [cell for region in range(len(keys)) for cell in cells[region]]
    return CellDecomposition(
        np.repeat(np.arange(len(keys)), [len(cells[region]) for region in range(len(keys))]),
        np.cumsum([0, *map(len, rows)]),
        np.array([code_of(row) for cell in rows for row in cell], np.int64),
        np.empty((0, 2), np.int64),
    )


def contacts_by_lp(forms: Forms, keys: Array, cells: CellDecomposition, edges: Array, work: Work, limit: int) -> Array:
    """Return contacts that span every piece, and then every component. `edges` are those within each class."""
    from networkx.utils import UnionFind

    joined, contacts, solves = UnionFind(range(len(cells.owners))), [], 0
    with work.bar("pieces", "pairs") as advance:
        for first, second, certain in _candidate_contacts(cells, edges):
            if joined[first] == joined[second]:
                continue
            if (solves := solves + 1) > limit:
                raise _over_limit(limit)
            advance(1)
            here, there = key_at(keys, cells.owners[first]), key_at(keys, cells.owners[second])
            rows = cells.rows(first), cells.rows(second)
            if certain or isinstance(meet(forms, here, there, rows, len(keys) > _FEW_REGIONS), Contact):
                joined.union(first, second)
                contacts.append((first, second))
    return np.array(contacts, np.int64).reshape(-1, 2)


def _candidate_contacts(cells: CellDecomposition, edges: Array) -> Iterator[tuple[int, int, bool]]:
    """Yield the pairs of cells within each region and then along each edge, and whether they are bound to touch."""
    firsts = np.searchsorted(cells.owners, np.arange(cells.owners[-1] + 2)).tolist()
    of_region = [range(first, last) for first, last in pairwise(firsts)]
    for group in of_region:
        yield from ((first, second, False) for first, second in combinations(group, 2))
    for here, there in edges.tolist():
        alone = len(of_region[here]) == len(of_region[there]) == 1
        yield from ((first, second, alone) for first, second in product(of_region[here], of_region[there]))


def _over_limit(limit: int) -> OverLimit:
    return OverLimit(
        f"Cutting the regions into pieces would take more than {limit:,} solves. "
        "Raise --max-piece-solves, or take a slice with --fix or --range."
    )
