"""A generic arrangement of bent hyperplanes in the cube, held by its vertices alone.

Planes come a layer at a time, as functions that are affine on each face so far. Only their values at the vertices are
kept, and those are interpolated along edges, as in edge subdivision (Berzins, 2023). A whole layer takes d rounds:
round j joins the vertices that lie on j of its planes into edges, and finds where a later plane crosses each.

While no vertex lies on more than d planes, a face is named by its signs, and a vertex has one edge for each way to
leave one of its planes. So two vertices are joined iff they name the same edge. A name is hashed to a *code*. Each
edge has two ends, so a code that comes up exactly twice is one edge beyond doubt.

Every sign is proved, by an error bound or exactly. Whatever breaks these conditions raises `Unsuitable`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdn_solvers.arrays import places_among, scrambled, slices
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import HUGE, ROUNDING, SLACK_GROWTH, TINY
from sdn_solvers.stopping import poll

_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0).astype(np.int64)
# An exact vertex costs as much as hundreds in floats, so another method is quicker where many are needed.
_FREE_EXACT_VERTICES, _VERTICES_AN_EXACT_ONE = 4, 300

ExactValues = Callable[[Array, Array], Array]
"""Given a vertex's planes and its `positive` bytes, return the layer's values there, correctly rounded."""


class Unsuitable(Exception):
    """The arrangement is not generic, is beyond floats, or has too many vertices."""


class Vertices(NamedTuple):
    planes: Array  # the d that meet at each vertex, ascending. The cube's sides are negative.
    positive: Array  # a bit for each plane of the finished layers, packed
    codes: Array  # the sum, over the planes, of a weight times 0, 1 or 2 for a negative, zero or positive sign
    heights: Array  # near a linear function, so that few faces have two lowest vertices


class Enclosure(NamedTuple):
    """Functions at the vertices, a column each. The exact values are within `errors` of `values`."""

    values: Array
    errors: Array


class Cells(NamedTuple):
    positive: Array  # each cell's packed bits
    pairs: Array  # the two cells of each facet, some more than once


class Arrangement:
    """Plane p has bit p of `positive`, in the order of `np.packbits`. Each layer starts a new byte."""

    def __init__(self, dimension: int, most_bytes: int, most_vertices: int) -> None:
        self.dimension, self.most_vertices = dimension, most_vertices
        self._bytes = self._exact_vertices = 0
        axes, words = np.arange(dimension), most_bytes // 8 + 1
        # Mixed once, consecutive numbers keep some equal sums.
        self._weights = scrambled(scrambled(np.arange(64 * words + 2 * dimension))).view(np.int64)
        high = np.arange(2**dimension)[:, None] >> axes & 1
        self.corners, planes = 2.0 * high - 1, 2 * (axes - dimension) + high
        self.vertices = Vertices(
            planes,
            np.zeros((len(planes), words), np.uint64),
            -self._weights[planes].sum(1),
            self.corners @ np.sqrt(axes + np.pi),
        )

    @np.errstate(all="ignore")
    def cut(self, layer: Enclosure, count: int, exact: ExactValues) -> list[Enclosure]:
        """Add the zeros of the first `count` functions as planes. Return all the functions at each round's vertices."""
        first, largest = 8 * self._bytes, np.maximum(layer.values.max(0), -layer.values.min(0)) + layer.errors.max(0)
        if not largest.max() < HUGE:
            raise Unsuitable
        # No value inside a face exceeds the largest at a vertex, so this covers the rounding of any interpolation.
        rounding = 4 * ROUNDING * largest + TINY
        rounds, total = [(self.vertices, layer, self._signs(self.vertices, layer, count, exact))], len(layer.values)
        for own in range(self.dimension):
            vertices, layer, signs = rounds[-1]
            near, left, far, column = self._crossings(vertices, signs, own)
            if not len(near):
                break
            if (total := total + len(near)) > self.most_vertices:
                raise Unsuitable
            shares, layer = _interpolated(layer, near, far, column, rounding)
            vertices = self._on_edges(vertices, near, left, far, first + column, shares)
            rounds.append((vertices, layer, self._signs(vertices, layer, count, exact)))
        all_vertices, layers, all_signs = zip(*rounds)
        self.vertices = Vertices(*map(np.concatenate, zip(*all_vertices)))
        self._finish_layer(np.packbits(np.concatenate(all_signs), axis=1))
        return list(layers)

    def _signs(self, vertices: Vertices, layer: Enclosure, count: int, exact: ExactValues) -> Array:
        """Return where the values are positive. Those in doubt are first replaced by exact ones."""
        values, errors = layer.values[:, :count], layer.errors[:, :count]
        # On a vertex's own planes, the values are zero. All the vertices of a round have equally many.
        others = count - np.count_nonzero(vertices.planes[0] >= 8 * self._bytes)
        is_sure = np.concatenate([abs(values[rows]) > errors[rows] for rows in slices(len(values), 4 * count)])
        if np.count_nonzero(is_sure) != others * len(values):
            doubtful = np.flatnonzero(is_sure.sum(1) != others)
            self._exact_vertices += len(doubtful)
            if self._exact_vertices > _FREE_EXACT_VERTICES + len(self.vertices.codes) // _VERTICES_AN_EXACT_ONE:
                raise Unsuitable
            for vertex in doubtful.tolist():
                found = exact(vertices.planes[vertex], vertices.positive[vertex].view(np.uint8))
                layer.values[vertex], layer.errors[vertex] = found, ROUNDING * abs(found) + TINY
                if np.count_nonzero(abs(values[vertex]) > errors[vertex]) != others:
                    raise Unsuitable
        return values > 0

    def _crossings(self, vertices: Vertices, signs: Array, own: int) -> tuple[Array, Array, Array, Array]:
        """Find where later planes cross the edges that lie on `own` planes of this layer.

        For each crossing, return an end of the edge, the way in which it is left, the other end and the plane's column.
        """
        ways = 2 * (self.dimension - own)
        leaving, arriving = self._edges(vertices, self.dimension - own)
        near, far = leaving // ways, arriving // ways
        edge, column = np.divmod(np.flatnonzero(signs.take(near, 0) != signs.take(far, 0)), signs.shape[1])
        if own:
            later = np.flatnonzero(8 * self._bytes + column > vertices.planes[:, -1].take(near.take(edge)))
            edge, column = edge.take(later), column.take(later)
        return near.take(edge), leaving.take(edge) % ways, far.take(edge), column

    def _edges(self, vertices: Vertices, free: int) -> tuple[Array, Array]:
        """Pair up the ways to leave each vertex's first `free` planes, as indices into (vertex, plane, sign)."""
        poll()
        planes = vertices.planes[:, :free]
        weights, codes = self._weights.take(planes), np.empty((*planes.shape, 2), np.int64)
        codes[..., 0], codes[..., 1] = vertices.codes[:, None] - weights, vertices.codes[:, None] + weights
        stays_inside = np.ones(codes.shape, bool)
        stays_inside[..., 0] = planes >= 0
        ways = np.flatnonzero(stays_inside)
        codes = codes.take(ways)
        order = codes.argsort()
        if (codes.take(order[1:-1:2]) == codes.take(order[2::2])).any():
            raise Unsuitable
        return ways.take(order[::2]), ways.take(order[1::2])

    def _on_edges(self, ends: Vertices, near: Array, left: Array, far: Array, planes: Array, shares: Array) -> Vertices:
        """Return the vertices where the planes cross those edges."""
        place, sign, size = left >> 1, 2 * (left & 1) - 1, self.dimension
        kept = np.arange(size - 1) + (np.arange(size - 1) >= np.arange(size)[:, None])
        kept_planes = ends.planes.take(size * near[:, None] + kept.take(place, 0))
        edge_codes = ends.codes.take(near) + sign * self._weights.take(ends.planes.take(size * near + place))
        return Vertices(
            np.column_stack([kept_planes, planes]),
            ends.positive.take(near, 0) | ends.positive.take(far, 0),
            edge_codes + self._weights.take(planes),
            (1 - shares) * ends.heights.take(near) + shares * ends.heights.take(far),
        )

    def _finish_layer(self, packed: Array) -> None:
        first, self._bytes = self._bytes, self._bytes + packed.shape[1]
        self.vertices.positive.view(np.uint8)[:, first : self._bytes] = packed
        tables = 2 * self._weights[8 * first : 8 * self._bytes].reshape(-1, 8) @ _BITS_OF_BYTE
        for table, column in zip(tables, packed.T):
            self.vertices.codes[:] += table.take(column)

    def cells(self) -> Cells:
        """Return the cells and their facets. Each is found at a vertex from which all of its edges lead upwards."""
        vertices, size = self.vertices, self.dimension
        ranks = np.empty(len(vertices.codes), np.int64)
        ranks[vertices.heights.argsort()] = np.arange(len(ranks))
        first, second = self._edges(vertices, size)
        rises = np.zeros((len(ranks), size, 2), bool)
        rises.put(np.where(ranks.take(first // (2 * size)) < ranks.take(second // (2 * size)), first, second), True)
        positive, codes = self._lowest_cells(rises)
        facets, weights = self._lowest_facets(rises)
        sides = [places_among(codes, facets + sign * weights) for sign in (-1, 1)]
        return Cells(positive, np.column_stack(sides))

    def _lowest_cells(self, rises: Array) -> tuple[Array, Array]:
        """Return the cells' bits and their codes, which are distinct and ascending."""
        vertex = np.flatnonzero((rises[..., 0] | rises[..., 1]).all(1))
        codes, positive = self.vertices.codes.take(vertex), self.vertices.positive.take(vertex, 0).view(np.uint8)
        for place in range(self.dimension):
            kept, vertex, plane, sign = self._leave(rises, vertex, place)
            codes, positive = codes.take(kept) + sign * self._weights.take(plane), positive.take(kept, 0)
            rising = np.flatnonzero((sign > 0) & (plane >= 0))
            positive[rising, plane.take(rising) >> 3] |= (128 >> (plane.take(rising) & 7)).astype(np.uint8)
        order = codes.argsort()
        codes, positive = codes.take(order), positive.take(order, 0)
        repeats = np.flatnonzero(codes[1:] == codes[:-1])
        if (positive[repeats] != positive[repeats + 1]).any():
            raise Unsuitable
        return np.delete(positive, repeats, 0), np.delete(codes, repeats)

    def _lowest_facets(self, rises: Array) -> tuple[Array, Array]:
        """Return the code of each facet inside the cube, and the weight of its plane."""
        can_leave = rises[..., 0] | rises[..., 1]
        is_lowest = can_leave.sum(1, keepdims=True) - can_leave == self.dimension - 1
        vertex, stay = np.divmod(np.flatnonzero(is_lowest & (self.vertices.planes >= 0)), self.dimension)
        codes = self.vertices.codes.take(vertex)
        for other in range(self.dimension - 1):
            kept, vertex, plane, sign = self._leave(rises, vertex, other + (other >= stay))
            codes, stay = codes.take(kept) + sign * self._weights.take(plane), stay.take(kept)
        return codes, self._weights.take(self.vertices.planes.take(self.dimension * vertex + stay))

    def _leave(self, rises: Array, vertex: Array, place: Array | int) -> tuple[Array, Array, Array, Array]:
        """Leave one plane of each vertex in each way that rises. Return its position, the vertex, plane and sign."""
        poll()
        at = self.dimension * vertex + place
        ways = np.flatnonzero(rises.reshape(-1, 2).take(at, 0))
        kept = ways >> 1
        return kept, vertex.take(kept), self.vertices.planes.take(at.take(kept)), 2 * (ways & 1) - 1


def _interpolated(ends: Enclosure, near: Array, far: Array, column: Array, rounding: Array) -> tuple[Array, Enclosure]:
    """Return how far along each edge its `column` is zero, and all the functions there.

    At the computed share t, an interpolated value is off by at most its ends' errors, weighted by 1 - t and t, plus
    `rounding`. So the exact share is within `shift` of t: the column's possible value there, over its least change
    along the edge. Each function moves by at most `shift` times its own greatest change.
    """
    width = ends.values.shape[1]
    start, start_error = (abs(array.take(width * near + column)) for array in ends)
    end, end_error = (abs(array.take(width * far + column)) for array in ends)
    shares = start / (start + end)
    residual = (1 - shares) * start_error + shares * end_error + 2 * rounding.take(column)
    shift = SLACK_GROWTH * np.minimum(residual / ((start - start_error) + (end - end_error)), 1)
    near_weight, far_weight = (SLACK_GROWTH * (share + shift)[:, None] for share in (1 - shares, shares))
    values, errors = np.empty((2, len(near), width))
    for rows in slices(len(near), 4 * width):
        origin, change = ends.values.take(near[rows], 0), ends.values.take(far[rows], 0)
        change -= origin
        np.multiply(change, shares[rows, None], out=values[rows])
        values[rows] += origin
        np.multiply(np.abs(change, out=change), SLACK_GROWTH * shift[rows, None], out=errors[rows])
        errors[rows] += near_weight[rows] * ends.errors.take(near[rows], 0)
        errors[rows] += far_weight[rows] * ends.errors.take(far[rows], 0)
        errors[rows] += rounding
    on_plane = width * np.arange(len(near)) + column
    values.put(on_plane, 0)
    errors.put(on_plane, 0)
    return shares, Enclosure(values, errors)
