"""Which polytopes share a patch of a facet, where the facets need not match."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sdn_solvers.arrays import overlapping, ranges
from sdn_solvers.elimination import rank
from sdn_solvers.matrix import Array
from sdn_solvers.polytopes import Polytopes


def contacts(polytopes: Polytopes, facets: tuple[Array, Array], wanted: Array, tick: Callable[[], None]) -> Array:
    """Return the pairs of polytopes that lie on either side of a (d-1)-dimensional patch of two `wanted` facets.

    `facets` is `polytopes.facets()`. Two facets are compared only if they name the same plane, or if both belong to
    touched polytopes and their planes coincide.
    """
    starts = np.searchsorted(facets[0], np.arange(polytopes.count + 1))
    owners, halves = facets[0][wanted], facets[1][wanted]
    faces = polytopes.take(owners, halves)
    names = plane_names(polytopes, halves, faces.touched)
    labels = np.unique(names >> 1, return_inverse=True)[1] + 1
    lower, upper = (np.column_stack([labels, corner]) for corner in faces.bounds())
    here, there = np.flatnonzero((names & 1 == 0) & _have_area(faces)), np.flatnonzero(names & 1)
    found, span = [np.empty((0, 2), np.int64)], 2 * polytopes.planes.count
    codes = facets[0] * span + facets[1]
    for query, box in overlapping((lower[here], upper[here]), (lower[there], upper[there])):
        tick()
        face, other = here[query], there[box]
        counts = np.diff(starts)[owners[other]]
        pair, theirs = np.repeat(np.arange(len(face)), counts), facets[1][ranges(starts[owners[other]], counts)]
        # A plane that bounds both polytopes needs no cut: it parts them, or has both on one side.
        place = np.searchsorted(codes, owners[face[pair]] * span + (theirs & ~1)).clip(max=len(codes) - 1)
        differences, is_other = codes[place] ^ (owners[face[pair]] * span + theirs), theirs != halves[other[pair]]
        kept = np.flatnonzero(np.bincount(pair, is_other & (differences == 1), len(face)) == 0)
        needed = is_other & (differences > 1)
        counts = np.bincount(pair[needed], minlength=len(face))
        _, met = faces.take(face[kept]).clipped((np.cumsum(counts) - counts)[kept], counts[kept], theirs[needed])
        found.append(np.column_stack([owners[face[kept[met]]], owners[other[kept[met]]]]))
    return np.concatenate(found)


def plane_names(polytopes: Polytopes, halves: Array, touched: Array) -> Array:
    """Recode half-spaces so that the coincident planes of touched polytopes share a number."""
    planes, places = np.unique(halves >> 1, return_inverse=True)
    codes = 2 * planes
    first: dict[tuple[int, ...], int] = {}
    for place in np.unique(places[touched]).tolist():
        form = polytopes.planes.exact(int(planes[place]))
        flipped = next(entry for entry in form if entry) < 0
        codes[place] = first.setdefault(tuple(-form if flipped else form), codes[place] ^ flipped) ^ flipped
    return codes[places] ^ halves & 1


def _have_area(faces: Polytopes) -> Array:
    """Only a cut through a vertex can leave a facet without area."""
    have, starts = np.ones(faces.count, bool), np.searchsorted(faces.owners, np.arange(faces.count + 1))
    for face in np.flatnonzero(faces.touched).tolist():
        corners = [faces.exact_point(vertex).numerators for vertex in range(starts[face], starts[face + 1])]
        have[face] = rank(np.array(corners)) == faces.planes.dimension
    return have
