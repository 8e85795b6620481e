"""The records of evidence by cells, from the polytopes of the vertex geometry."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.packing import Lists
from sdn_exact.proofs.packing import tables
from sdn_exact.runtime.work import Work
from sdn_solvers.arrays import members

_CORNER_WORDS_A_RECORD = 1_000_000


def cell_records(region_complex: RegionComplex, work: Work) -> Iterator[ProofRecord]:
    decomposition = region_complex.decomposition(work)
    codes = Lists(decomposition.starts, decomposition.codes)
    yield from tables("cells", decomposition.owners, codes)
    if region_complex.by_vertices:
        yield from tables("corners", _corners(region_complex), most_words=_CORNER_WORDS_A_RECORD)


def _corners(region_complex: RegionComplex) -> Lists:
    """Return the facets that meet at each vertex of each cell: the cube's sides first, and then the cell's codes."""
    polytopes = region_complex.polytopes
    (cells, halves), sides, base = polytopes.facets(), polytopes.planes.sides, 2 * polytopes.planes.count
    order, starts = members(polytopes.owners[: polytopes.size], polytopes.count)
    owners, named = polytopes.owners[order, None], np.sort(polytopes.halves.take(order, 0), axis=1)
    firsts = cells.searchsorted(np.arange(polytopes.count))
    places = (cells * base + halves).searchsorted(owners * base + named) - firsts[owners]
    facets = np.where(named < 2 * sides, named >> 1, sides + places)
    return Lists(starts * facets.shape[1], facets.astype(np.int32).ravel())
