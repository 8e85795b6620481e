"""The cells of a map as polygons in the square [-1, 1]², with the stretches of boundary that two cells share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdn_solvers.arrays import hulls, ranges
from sdn_solvers.contacts import plane_names
from sdn_solvers.matrix import Array
from sdn_solvers.polytopes import Polytopes

OUTSIDE = -1


@dataclass(frozen=True, eq=False)
class Polygons:
    """Cell i has the corners `points[starts[i] : starts[i + 1]]`, anticlockwise.

    Segment j joins the two points `segments[j]`, and parts the two cells `sides[j]`; `OUTSIDE` stands for a cell
    beyond the square.
    """

    points: Array
    starts: Array
    segments: Array
    sides: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def owners(self) -> Array:
        """The cell of each point."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def centers(self) -> Array:
        return _means(self.points, self.owners)

    @cached_property
    def areas(self) -> Array:
        following = np.arange(1, len(self.points) + 1)
        following[self.starts[1:] - 1] = self.starts[:-1]
        x, y = (self.points - self.centers[self.owners]).T
        return np.bincount(self.owners, x * y[following] - y * x[following]) / 2

    def corners(self, cells: Array) -> Array:
        """Return the indices of some cells' points."""
        return ranges(self.starts[cells], self.starts[cells + 1] - self.starts[cells])

    def borders(self, groups: Array) -> Array:
        """Return which segments lie between cells of different groups. `groups` gives each cell's."""
        return (groups[self.sides[:, 0]] != groups[self.sides[:, 1]]) & (self.sides != OUTSIDE).all(1)

    def outline(self, cells: Array) -> Array:
        """Return which segments have one of the cells on exactly one side."""
        chosen = np.zeros(len(self) + 1, bool)
        chosen[cells] = True
        return chosen[self.sides[:, 0]] != chosen[self.sides[:, 1]]

    def largest(self, groups: Array) -> Array:
        """Return the largest cell of each group, in the groups' order."""
        order = np.lexsort([-self.areas, groups])
        return order[np.unique(groups[order], return_index=True)[1]]


def from_polygons(polytopes: Polytopes, transposed: bool) -> Polygons:
    """Lay out polytopes with two coordinates, which are swapped if `transposed`."""
    size = polytopes.size
    points, owners = polytopes.points[:size, :: -1 if transposed else 1], polytopes.owners[:size]
    x, y = (points - _means(points, owners)[owners]).T
    order = np.lexsort([np.arctan2(y, x), owners])
    # Leaving one of a vertex's two lines means walking along the other.
    vertex, line_index = (polytopes.neighbours[:size] > np.arange(size)[:, None]).nonzero()
    edges = np.column_stack([vertex, polytopes.neighbours[vertex, line_index]])
    halves, cells = polytopes.halves[vertex, 1 - line_index], owners[vertex]
    inner = halves >= 2 * polytopes.planes.sides
    names = plane_names(polytopes, halves[inner], polytopes.touched[cells[inner]])
    shared, sides = _overlaps(points, edges[inner], names, cells[inner])
    rim = np.column_stack([cells[~inner], np.full((~inner).sum(), OUTSIDE)])
    starts = np.searchsorted(owners[order], np.arange(polytopes.count + 1))
    return Polygons(points[order], starts, order.argsort()[np.vstack([shared, edges[~inner]])], np.vstack([sides, rim]))


def from_intervals(polytopes: Polytopes) -> Polygons:
    """Lay out polytopes with one coordinate, as upright bands."""
    ends = polytopes.points[: polytopes.size]
    low, high = (end[:, 0] for end in hulls(polytopes.owners[: polytopes.size], polytopes.count, ends, ends))
    order, cells = np.argsort(low + high), np.arange(polytopes.count)
    # The right side of each band, every band's bottom and top, and the left side of the first.
    firsts = np.concatenate([4 * order + 1, 4 * cells, 4 * cells + 2, [4 * order[0] + 3]])
    beyond = np.concatenate([order[1:], np.full(2 * len(cells) + 2, OUTSIDE)])
    segments = np.column_stack([firsts, firsts & ~3 | (firsts + 1) & 3])
    points = _rectangles(low, high, np.full(len(low), -1.0), np.ones(len(low)))
    return Polygons(points, 4 * np.arange(len(low) + 1), segments, np.column_stack([firsts // 4, beyond]))


def from_grid(labels: Array) -> tuple[Polygons, Array]:
    """Lay out a grid of labels, whose rows run upwards, as one cell for each run. Return the cells' labels too."""
    height, width = labels.shape
    firsts = np.flatnonzero(np.diff(labels, axis=1, prepend=-1))
    (row, column), lengths = np.divmod(firsts, width), np.diff(firsts, append=labels.size)
    points = 2 * _rectangles(column / width, (column + lengths) / width, row / height, (row + 1) / height) - 1
    none = np.empty((0, 2), np.int64)
    return Polygons(points, 4 * np.arange(len(firsts) + 1), none, none), labels.flat[firsts]


def _rectangles(left: Array, right: Array, bottom: Array, top: Array) -> Array:
    return np.column_stack([left, bottom, right, bottom, right, top, left, top]).reshape(-1, 2)


def _means(points: Array, owners: Array) -> Array:
    return np.column_stack([np.bincount(owners, axis) for axis in points.T]) / np.bincount(owners)[:, None]


def _overlaps(points: Array, edges: Array, names: Array, cells: Array) -> tuple[Array, Array]:
    """Sweep along each line for the stretches that have an edge on both sides. `names` are 2·line + side.

    Edges need not match end to end: where the network jumps, a cell can face several others.
    """
    lines = np.unique(names >> 1, return_inverse=True)[1]
    across, up = (np.bincount(lines, step) for step in abs(points[edges[:, 0]] - points[edges[:, 1]]).T)
    places = points[edges, (up > across).astype(int)[lines, None]].ravel()
    order = np.lexsort([places, np.repeat(lines, 2)])
    first, last = np.sort(order.argsort().reshape(-1, 2), axis=1).T
    sides = np.full((len(order), 2), OUTSIDE)
    sides[ranges(first, last - first), np.repeat(names & 1, last - first)] = np.repeat(cells, last - first)
    shared = np.flatnonzero((sides != OUTSIDE).all(1))
    shared = shared[places[order[shared]] < places[order[shared + 1]]]
    return edges.ravel()[order[shared[:, None] + [0, 1]]], sides[shared]
