"""Cells in floats: their vertices, from the facets that a proof says meet there, and their side of every hyperplane.

A cell is *plain* if floats confirm that it is a simple polytope with just those vertices. Nothing here rejects a proof.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.float_polytopes import MOST_FACETS, SimplePolytopes, meeting_points
from sdn_exact.checker.passes import FloatNetwork, Passes
from sdn_exact.obligations.packing import Lists
from sdn_solvers.arrays import distinct, ranges
from sdn_solvers.literals import sign_of
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import BOUND_GROWTH, ROUNDING

UNKNOWN = 2
"""In place of a sign: the form is not known to be zero, >= 0 or <= 0 on the whole cell."""


class FloatCells(NamedTuple):
    """Facets 2j and 2j + 1 of a cell are the cube's lower and upper sides along axis j, and the rest are its codes."""

    is_plain: Array
    polytopes: SimplePolytopes  # empty where a cell is not plain
    signs: Array  # (hyperplanes, cells); a sign is strict at every vertex that does not name the hyperplane
    rows: Array  # (d + 1, codes): each code's form over its norm, which is positive in the cell
    errors: Array  # of those rows, in the L1 norm

    @staticmethod
    def join(parts: Sequence[FloatCells]) -> FloatCells:
        is_plain, polytopes, *others = zip(*parts)
        starts, *columns = zip(*polytopes)
        joined = SimplePolytopes(np.concatenate([[0], *map(np.diff, starts)]).cumsum(), *map(np.hstack, columns))
        return FloatCells(np.hstack(is_plain), joined, *map(np.hstack, others))

    def without(self, is_left_out: Array) -> FloatCells:
        is_plain, polytopes = self.is_plain & ~is_left_out, self.polytopes
        counts = np.diff(polytopes.starts) * is_plain
        columns = (column[..., is_plain[polytopes.owners]] for column in polytopes[1:])
        return self._replace(is_plain=is_plain, polytopes=SimplePolytopes(np.append(0, counts.cumsum()), *columns))


def cube_sides(size: int) -> Array:
    """Return the forms u_j + 1 and -u_j + 1, for each axis in turn."""
    return np.column_stack([np.eye(size).repeat(2, 0) * np.tile([1, -1], size)[:, None], np.ones(2 * size)])


def float_cells(network: FloatNetwork, is_zero: Array, keys: Array, codes: Lists, corners: Lists) -> FloatCells:
    """`keys` is (units, cells). The `codes` must be the network's, and `corners` have d facets for each vertex."""
    size, passes = network.dimension, Passes(network, keys)
    sides, values = cube_sides(size), passes.values(np.eye(size + 1)[..., None])
    forms = np.concatenate([values, np.broadcast_to(sides[..., None], (*sides.shape, passes.count))])
    errors = np.vstack([network.error * passes.sizes()[0], np.zeros((len(sides), passes.count))])
    # Each cell's facets, as codes of `forms`.
    starts = codes.starts + len(sides) * np.arange(len(codes.starts))
    own, cells = ranges(starts[:-1] + len(sides), codes.lengths), np.arange(passes.count).repeat(np.diff(starts))
    facets = 2 * (len(values) + np.arange(starts[-1]) - starts[cells])
    facets[own] = codes.words
    with np.errstate(all="ignore"):
        norms = abs(forms).sum(1)
        rows = forms[facets >> 1, :, cells].T * (sign_of(facets) / norms[facets >> 1, cells])
        row_errors = BOUND_GROWTH * errors[facets >> 1, cells] / norms[facets >> 1, cells] + 2 * ROUNDING
        polytopes, is_plain = _stated_vertices(corners, np.diff(starts), size)
        named = starts[polytopes.owners] + polytopes.facets
        points, radii = meeting_points(rows[:, named].transpose(1, 0, 2), row_errors[named])
        polytopes = polytopes._replace(points=points, radii=radii)
        signs = _signs(polytopes, facets[named] >> 1, forms, 3 * errors, norms)
    is_named = np.bincount(named.ravel(), minlength=len(facets)) > 0
    is_plain[cells[signs[facets >> 1, cells] != sign_of(facets)]] = is_plain[cells[own[~is_named[own]]]] = False
    # Two facets of one hyperplane would each hide the other from the test of a vertex.
    is_plain[_repeated(cells * len(forms) + (facets >> 1)) // len(forms)] = False
    signs[np.flatnonzero(is_zero)] = 0
    return FloatCells(is_plain, polytopes, signs[: len(values)], rows[:, own], row_errors[own]).without(~is_plain)


def _stated_vertices(corners: Lists, facet_counts: Array, size: int) -> tuple[SimplePolytopes, Array]:
    """Return vertices that have no points yet, and whether each cell's are distinct and closed under its edges."""
    starts, stated = corners.starts // size, corners.words.reshape(-1, size).T
    owners, limits = np.arange(len(facet_counts)).repeat(np.diff(starts)), facet_counts.clip(max=MOST_FACETS - 2 * size)
    facets = stated.clip(0, limits[owners] - 1).astype(np.int16)
    polytopes, is_closed = SimplePolytopes(starts, facets, facets, owners), np.diff(starts) > 0
    is_closed[owners[(np.diff(facets, axis=0) <= 0).any(0)]] = False
    is_closed[_repeated(polytopes.names()) // MOST_FACETS**size] = False
    edges, counts = np.unique(polytopes.edge_names(), return_counts=True)
    is_closed[edges[counts != 2] // MOST_FACETS ** (size - 1)] = False
    return polytopes, is_closed


def _repeated(numbers: Array) -> Array:
    numbers = np.sort(numbers)
    return numbers[1:][np.diff(numbers) == 0]


def _signs(polytopes: SimplePolytopes, named: Array, forms: Array, errors: Array, norms: Array) -> Array:
    """Evaluate every form at every vertex that does not name it, for cells with equally many vertices at a time."""
    counts, signs = np.diff(polytopes.starts), np.full(errors.shape[::-1], UNKNOWN, np.int8)
    points = np.column_stack([polytopes.points.T, np.ones(len(polytopes.radii))])
    forms, errors, norms = (np.ascontiguousarray(array.T) for array in (forms, errors, norms))
    for count in distinct(counts[counts > 0]).tolist():
        cells = np.flatnonzero(counts == count)
        vertices = polytopes.starts[cells] + np.arange(count)[:, None]
        values = np.empty((count, len(cells), forms.shape[2]))
        np.matmul(points[vertices.T], forms[cells], out=values.transpose(1, 0, 2))
        places = named[:, vertices] + forms.shape[2] * np.arange(vertices.size).reshape(vertices.shape)
        margins = errors[cells] + BOUND_GROWTH * polytopes.radii[vertices].max(0)[:, None] * norms[cells]
        values.put(places, np.inf)
        is_positive = values.min(0) > margins
        values.put(places, -np.inf)
        is_negative = values.max(0) < -margins
        signs[cells] = (
            UNKNOWN - (is_positive > is_negative).view(np.int8) - 3 * (is_negative > is_positive).view(np.int8)
        )
    return signs.T
