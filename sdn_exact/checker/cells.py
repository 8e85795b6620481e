"""Evidence by cells: convex polytopes that tile a domain with few free inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

import numpy as np

from sdn_exact.checker.batches import spread_if_slow
from sdn_exact.checker.exact_cells import GRID, ExactCells, grid_box
from sdn_exact.checker.float_cells import FloatCells, float_cells
from sdn_exact.checker.keys import ListedKeys
from sdn_exact.checker.passes import FloatNetwork
from sdn_exact.checker.stream import RecordReader
from sdn_exact.checker.tiling import Inconclusive, Tiling
from sdn_exact.model.network import Key
from sdn_exact.obligations.packing import Lists, columns, lists
from sdn_exact.obligations.questions import RegionsByCells
from sdn_exact.obligations.rejection import Rejected, need
from sdn_exact.obligations.systems import scaled
from sdn_solvers.arrays import connected, distinct, distinct_pairs, scrambled
from sdn_solvers.matrix import Array, Vector
from sdn_solvers.rounding import ROUNDING

MOST_INPUTS = 4
_ENTRIES_AT_ONCE = 2**17
_FEW_PAIRS = 1000
_NO_PAIRS = np.empty((0, 2), np.int64)


class CheckedCells:
    """A `RegionGraph` from cells, which each have an interior and lie in their region, and which tile the cube.

    A cell's region is in `owners`, and its class in `classes`. There is a `tiling` unless exact volumes had to show it.
    """

    def __init__(self, question: RegionsByCells, reader: RecordReader) -> None:
        self.forms, self.listed = question.systems.forms, ListedKeys(question.systems, question.key_length, reader)
        need(self.forms.dimension <= MOST_INPUTS, f"cells are evidence for at most {MOST_INPUTS} free inputs")
        tables = [columns(table, int, list) for table in reader.values("cells")]
        self.owners = np.concatenate([np.empty(0, np.int64), *(owners for owners, _ in tables)])
        need(np.array_equal(distinct(self.owners), np.arange(len(self.listed))), "a listed region has no cell")
        codes, corners = Lists.join([codes for _, codes in tables]), Lists.join([*map(lists, reader.values("corners"))])
        reached = self.forms.first_hyperplanes[self.forms.stage_of_unit[question.key_length - 1] + 1]
        need(((codes.words >= 0) & (codes.words < 2 * reached)).all(), "a cell's code is not one of this network's")
        keys, codes = self.listed.rows[self.owners], codes._replace(words=codes.words.astype(np.int64))
        self.classes, self.exact = self.listed.classes[self.owners], ExactCells(question.systems, keys, codes)
        self.tiling: Tiling | None = None
        has_corners = len(corners.lengths) == len(keys) and not (corners.lengths % self.forms.dimension).any()
        if reader.floats and has_corners and keys.size:
            with suppress(Inconclusive):
                by_unit = np.ascontiguousarray(keys.T)
                in_floats = self._in_floats(by_unit, codes, corners, reader.workers)
                self.tiling = Tiling(question.systems, by_unit, codes, in_floats, self.exact.sides)
        if self.tiling is None:
            self.exact.check_tiling(self.owners, reader.workers)

    def _in_floats(self, keys: Array, codes: Lists, corners: Lists, workers: int) -> FloatCells:
        network = FloatNetwork(self.forms.network, self.forms.box)
        is_zero = np.array([*map(self.forms.is_always_zero, range(self.forms.hyperplane_count))], bool)
        step = 1 + _ENTRIES_AT_ONCE // (self.forms.hyperplane_count + 2**self.forms.dimension)
        padded = np.vstack([keys, np.full((len(self.forms.units) - len(keys), keys.shape[1]), -1, keys.dtype)])

        def part(first: int) -> FloatCells:
            ends = first, first + step
            return float_cells(network, is_zero, padded[:, slice(*ends)], codes.part(*ends), corners.part(*ends))

        return FloatCells.join([*spread_if_slow(part, range(0, keys.shape[1], step), workers)])

    @cached_property
    def extents(self) -> tuple[Array, Array, Array]:
        """Each cell's bounding box in floats, and a bound on the error of its sides."""
        lower, upper = np.zeros((2, len(self.owners), self.forms.dimension))
        errors, is_plain = np.zeros(len(lower)), np.zeros(len(lower), bool)
        if self.tiling:
            is_plain, (starts, _, points, radii) = self.tiling.cells[:2]
            lower[is_plain], upper[is_plain] = (
                f.reduceat(points.T, starts[:-1][is_plain]) for f in (np.minimum, np.maximum)
            )
            errors[is_plain] = np.maximum.reduceat(radii, starts[:-1][is_plain])
        for cell in np.flatnonzero(~is_plain).tolist():
            points = np.array([[entry / v.point[-1] for entry in v.point[:-1]] for v in self.exact.polytope(cell)])
            lower[cell], upper[cell] = points.min(0), points.max(0)
        return lower, upper, errors + 4 * ROUNDING

    @cached_property
    def hulls(self) -> tuple[Array, Array]:
        """The lower and upper corners of boxes that surely hold the cells."""
        lower, upper, errors = self.extents
        return lower - errors[:, None], upper + errors[:, None]

    @cached_property
    def grid_boxes(self) -> Array:
        """Boxes (cells, 2, d) that hold the cells, in units of 1 / GRID."""
        if self.tiling:
            return np.stack([np.floor(self.hulls[0] * GRID), np.ceil(self.hulls[1] * GRID)], 1).astype(np.int64)
        return np.array([grid_box(self.exact.polytope(cell)) for cell in range(len(self.owners))], order="F")

    @cached_property
    def _contacts(self) -> tuple[Array, Array]:
        """Pairs of cells that touch, and the pairs of the tiling's facets on which any others do."""
        with suppress(Inconclusive):
            if self.tiling:
                return self.tiling.contacts(self.hulls)
        return self.exact.contacts(), _NO_PAIRS

    def _touching(self, is_wanted: Callable[[Array], Array]) -> Iterator[Array]:
        """Yield pairs of cells that touch, until no other wanted pair does. What is wanted may shrink meanwhile."""
        sure, facets = self._contacts
        yield sure[is_wanted(sure)]
        if not self.tiling:
            return
        # The first few contacts make most of the others needless.
        turns, doubtful = scrambled(np.arange(len(facets))) % 64, [_NO_PAIRS]
        for first, stop in pairwise([0, 2, 8, 24, 64] if len(facets) > _FEW_PAIRS else [0, 64]):
            some = facets[(first <= turns) & (turns < stop)]
            some = some[is_wanted(self.tiling.cells_of(some))]
            pairs, found = self.tiling.cells_of(some), self.tiling.compare(some)
            doubtful.append(pairs[found == 0])
            yield pairs[found > 0]
        pairs = np.vstack(doubtful)
        while len(pairs := pairs[is_wanted(pairs)]):
            some, pairs = np.split(pairs, [1 + len(pairs) // 8])
            yield some[[self.exact.touch(*pair) for pair in some.tolist()]]

    def _connected(self, colours: Array, labels: Array) -> Array:
        """Number the sets of cells that contacts within a colour make of the sets with these labels."""

        def would_join(pairs: Array) -> Array:
            return np.equal(*colours[pairs.T]) & np.not_equal(*labels[pairs.T])

        for pairs in self._touching(would_join):
            labels = connected(len(labels), labels[pairs])[labels]
        return np.unique(labels, return_inverse=True)[1]

    @cached_property
    def edges(self) -> Array:
        edges, place_values = _NO_PAIRS, np.array([len(self.listed), 1])

        def is_new(pairs: Array) -> Array:
            regions = np.sort(self.owners[pairs])
            return np.not_equal(*regions.T) & ~np.isin(regions @ place_values, edges @ place_values)

        for pairs in self._touching(is_new):
            edges = distinct_pairs(np.vstack([edges, self.owners[pairs]]))
        return edges

    @cached_property
    def pieces(self) -> Array:
        """For each cell, the number of its piece."""
        return self._connected(self.owners, np.arange(len(self.owners)))

    @cached_property
    def components(self) -> Array:
        """For each cell, the number of its component."""
        return self._connected(self.classes, self.pieces)

    @property
    def keys(self) -> list[Key]:
        return self.listed.tuples

    def count(self, name: str) -> int:
        if name in ("regions", "edges"):
            return len(self.listed if name == "regions" else self.edges)
        if name == "region_components":
            pairs = np.column_stack([self.owners, len(self.listed) + self.components])
            return len(distinct(connected(int(pairs.max()) + 1, pairs)))
        return int((self.pieces if name == "pieces" else self.components).max()) + 1

    def holding(self, witness: Vector) -> int:
        """Return a cell of an input's region whose closure holds it."""
        key, point = self.forms.network.key_exact(witness), scaled(self.forms.box.to_cube(witness))
        [start], [stop] = self.listed.below(np.array([key], self.listed.rows.dtype))
        cells = np.flatnonzero((start <= self.owners) & (self.owners < stop)).tolist()
        found = next((cell for cell in cells if self.exact.holds(cell, point)), None)
        if found is None:
            raise Rejected("a finding's witness lies in no region")
        return found
