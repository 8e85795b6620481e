"""That cells tile the cube, and which of them can touch, from the tests that part them and without their volumes.

Finding an input's key is a sequence of *tests*: the phase of a unit, or for a door each of its rows in turn. The cells'
outcomes make a tree. If each cell is bounded only by tests with cells on both sides, then any input can be led down the
tree to a cell that holds it. docs/float-checks.md has the whole argument.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.float_cells import UNKNOWN, FloatCells
from sdn_exact.checker.keys import names, nodes_by_depth
from sdn_exact.obligations.packing import Lists
from sdn_exact.obligations.patterns import PatternSystems
from sdn_solvers.arrays import distinct, members, overlapping, ranges, scrambled
from sdn_solvers.literals import Literal, code_of
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import BOUND_GROWTH, GUARD

_NOT_ASKED, _HOLDS, _FAILS = range(3)
_PAIRS_AT_ONCE, _ROUNDS, _BOLDNESS = 1024, 40, 1.5

ExactSides = Callable[[int], tuple[list[int], list[int]]]
"""Gives a cell's sign for each hyperplane, and the codes of all those on which it may have a facet."""


class Inconclusive(Exception):
    """These cells need the argument by volumes."""


class _Test(NamedTuple):
    unit: int
    walls: list[tuple[int, int, int]]  # an outcome, another one, and a code that holds on the first's side


class Walls(NamedTuple):
    """Facets of cells, and the test that parts each from the cells beyond it."""

    cells: Array
    codes: Array
    tests: Array  # -1 if there is none
    nodes: Array
    steps: Array  # the outcome beyond, less the cell's own


class Tiling:
    """Or raises `Inconclusive`. `keys` is (units, cells)."""

    def __init__(
        self, systems: PatternSystems, keys: Array, codes: Lists, cells: FloatCells, exact: ExactSides
    ) -> None:
        self.forms, self.keys, self.codes = systems.forms, keys, codes
        self._tests = [*_tests(systems, len(keys))]
        self._outcomes, is_inside = self._outcomes_of(keys, cells.signs)
        others = np.flatnonzero(~(is_inside & cells.is_plain))
        wall_cells, wall_codes = [np.arange(keys.shape[1]).repeat(codes.lengths)], [codes.words]
        self.cells = cells.without(~is_inside) if (cells.is_plain & ~is_inside).any() else cells
        if len(others):
            signs, touched = zip(*map(exact, others.tolist()))
            self._outcomes[:, others], is_inside[others] = self._outcomes_of(keys[:, others], np.array(signs).T)
            wall_cells.append(others.repeat([*map(len, touched)]))
            wall_codes += [np.array(one, np.int64) for one in touched]
        if not is_inside.all():
            raise Inconclusive
        self._walls = self._parted(np.concatenate(wall_cells), np.concatenate(wall_codes))
        if (self._walls.tests[: len(codes.words)] < 0).any():
            raise Inconclusive

    def _outcomes_of(self, keys: Array, signs: Array) -> tuple[Array, Array]:
        """Return each test's outcomes (tests, cells), and whether the signs settle them all and give the key."""
        outcomes, is_inside = [], np.ones(keys.shape[1], bool)

        def holds(row: Literal) -> Array:
            side = signs[row.hyperplane]
            return side == row.sign if row.strict else (side == row.sign) | (side == 0)

        for unit, phases in zip(self.forms.units, keys):
            is_door = any(phase.clauses for phase in unit)
            for number, phase in enumerate(unit):
                is_open = phases >= number if is_door else phases == number
                for row in phase.rows:
                    if is_door:
                        is_inside &= ~is_open | (signs[row.hyperplane] != UNKNOWN)
                        outcomes.append(np.where(is_open, _FAILS - holds(row), _NOT_ASKED).astype(keys.dtype))
                    is_open = is_open & holds(row)
                is_inside &= is_open == (phases == number)
            if not is_door:
                outcomes.append(phases)
        return np.array(outcomes), is_inside

    def _parted(self, cells: Array, codes: Array) -> Walls:
        """Find for each facet a test of its cell that other cells reach too, and leave by the other side of it."""
        rows = np.ascontiguousarray(self._outcomes.T)
        paths, base = names(rows), int(rows.max()) + 1
        order = paths.argsort()
        if (paths[order[1:]] == paths[order[:-1]]).any():
            raise Inconclusive
        ranks, (by_code, starts) = order.argsort(), members(codes, 2 * self.forms.hyperplane_count)
        walls = Walls(cells, codes, *np.full((3, len(cells)), -1))
        for number, (test, outcomes, nodes) in enumerate(zip(self._tests, self._outcomes, nodes_by_depth(rows[order]))):
            children = None
            for here, there, code in test.walls:
                own = by_code[starts[code] : starts[code + 1]]
                own = own[outcomes[cells[own]] == here]
                if len(own) and there < base:
                    children = nodes * base + outcomes[order] if children is None else children
                    wanted = children[ranks[cells[own]]] + there - here
                    own = own[children.take(children.searchsorted(wanted), mode="clip") == wanted]
                    walls.tests[own], walls.nodes[own], walls.steps[own] = (
                        number,
                        nodes[ranks[cells[own]]],
                        there - here,
                    )
        return walls

    def contacts(self, boxes: tuple[Array, Array]) -> tuple[Array, Array]:
        """Return pairs of cells that touch, and the pairs of facets, by number, on which any others may."""
        stages, walls = self.forms.network.stages, self._walls
        tail = 1 + max((n for n, stage in enumerate(stages) if not stage.activation.continuous), default=-1)
        is_late = np.array([self.forms.stage_of_unit[test.unit] >= tail for test in self._tests])
        flips = is_late[walls.tests] & self.cells.is_plain[walls.cells]
        return self._flipped(np.flatnonzero(flips)), self._facing(np.flatnonzero(~flips & (walls.tests >= 0)), boxes)

    def _flipped(self, facets: Array) -> Array:
        """Beyond a plain cell's facet, where no jump is left, lies the one cell that differs in that test alone."""
        weights, cells = scrambled(np.arange(1, len(self._tests) + 1)).view(np.int64), self._walls.cells[facets]
        hashes = np.zeros(self.keys.shape[1], np.int64)
        for weight, outcomes in zip(weights, self._outcomes):
            hashes += outcomes.astype(np.int64) * weight
        order, wanted = hashes.argsort(), hashes[cells] + weights[self._walls.tests[facets]] * self._walls.steps[facets]
        others = order.take(hashes[order].searchsorted(wanted), mode="clip")
        if not (np.diff(hashes[order]).all() and np.array_equal(hashes[others], wanted)):
            raise Inconclusive
        return np.column_stack([cells, others])

    def _facing(self, facets: Array, boxes: tuple[Array, Array]) -> Array:
        """Two cells can touch only on a wall of the first test in which they differ, and where their boxes meet."""
        cells, codes, tests, nodes, _ = (column[facets] for column in self._walls)
        planes = (tests * len(boxes[0]) + nodes) * self.forms.hyperplane_count + (codes >> 1)
        groups = distinct(planes).searchsorted(planes)
        lower, upper = (np.column_stack([groups + 1, corner[cells]]) for corner in boxes)
        near, far = np.flatnonzero(codes & 1), np.flatnonzero(~codes & 1)
        found = overlapping((lower[near], upper[near]), (lower[far], upper[far]))
        return facets[np.vstack([np.empty((0, 2), int), *(np.column_stack([near[a], far[b]]) for a, b in found)])]

    def cells_of(self, pairs: Array) -> Array:
        return self._walls.cells[pairs]

    def compare(self, pairs: Array) -> Array:
        """Return for pairs of facets 1 where they surely overlap, -1 where they surely do not, and otherwise 0."""
        found, cells = np.zeros(len(pairs), np.int8), self.cells_of(pairs)
        vertices, rows = np.diff(self.cells.polytopes.starts)[cells], self.codes.lengths[cells]
        for side in (0, 1):
            undecided = np.flatnonzero((found == 0) & self.cells.is_plain[cells].all(1))
            # Pairs of like size go together, so that they need little padding.
            undecided = undecided[np.lexsort([vertices[undecided, side], rows[undecided, 1 - side] // 2])]
            for first in range(0, len(undecided), _PAIRS_AT_ONCE):
                some = undecided[first : first + _PAIRS_AT_ONCE]
                found[some] = self._compared(pairs[some, side], pairs[some, 1 - side], side * _ROUNDS)
        return found

    def _compared(self, facets: Array, others: Array, rounds: int) -> Array:
        """Test the vertices of each facet against the rows of the cell beyond it."""
        (here, there), polytopes, starts = self._walls.cells[[facets, others]], self.cells.polytopes, self.codes.starts
        counts = np.diff(polytopes.starts)[here]
        vertices, pair = ranges(polytopes.starts[here], counts), np.arange(len(here)).repeat(counts)
        is_on = (polytopes.facets[:, vertices] == (facets - starts[here] + 2 * self.forms.dimension)[pair]).any(0)
        vertices = vertices[is_on][_padded(pair[is_on].searchsorted(np.arange(len(here) + 1)), np.arange(len(here)))]
        own, rows = _padded(starts, here), _padded(starts, there)
        # The cells have the same forms up to the stage in which their keys first differ.
        differs = np.vstack([self.keys[:-1, here] != self.keys[:-1, there], np.ones(len(here), bool)]).argmax(0)
        shared = np.array(self.forms.first_hyperplanes)[np.array(self.forms.stage_of_unit)[differs] + 1]
        codes, own_codes = self.codes.words[rows], self.codes.words[own][:, None]
        is_shared = (codes >> 1 < shared) & (rows != others)
        is_opposed = (is_shared & (own_codes == codes ^ 1).any(0)).any(0)
        is_idle = (rows == others) | (is_shared & (own_codes == codes).any(0))
        *slopes, values = self.cells.rows[:, rows][:, :, None]
        for slope, coordinate in zip(slopes, polytopes.points[:, vertices]):
            values = values + slope * coordinate
        margins = 3 * self.cells.errors[rows] + BOUND_GROWTH * polytopes.radii[vertices].max(0)
        low, high = (np.where(is_idle[:, None], 4, values + sign * margins[:, None]) for sign in (-2, 2))
        found = (low.min(0) > 0).any(0) | (low.mean(1) > GUARD).all(0)
        found = np.where(is_opposed | (high.max(1) < 0).any(0), -1, found)
        if rounds and (found == 0).any():
            found[found == 0] = _by_means(low[..., found == 0], high[..., found == 0], rounds)
        return found


@np.errstate(all="ignore")
def _by_means(low: Array, high: Array, rounds: int) -> Array:
    """Seek a mean of the vertices at which all rows are positive, or a mean of the rows that is negative at them all.

    The arrays are (rows, vertices, batch). Any weights would be sound, and these are those of a zero-sum game.
    """
    scales = abs(low).max(1, keepdims=True)
    low, high, found = low / scales, high / scales, np.zeros(low.shape[2], np.int8)
    (on_rows, row_gains), (on_vertices, gains) = np.zeros((2, *low[:, 0].shape)), np.zeros((2, *low[0].shape))
    for _ in range(rounds):
        at_rows = np.einsum("rvn,vn->rn", low, _weights(on_vertices + gains))
        on_rows, row_gains = on_rows - at_rows, -at_rows
        gains = np.einsum("rvn,rn->vn", high, _weights(on_rows + row_gains))
        on_vertices += gains
        found[(at_rows > GUARD).all(0)], found[(gains < -GUARD).all(0)] = 1, -1
    return found


def _weights(scores: Array) -> Array:
    weights = np.exp(_BOLDNESS * (scores - scores.max(0)))
    return weights / weights.sum(0)


def _padded(starts: Array, chosen: Array) -> Array:
    """Return the places (longest, chosen) of some lists' entries. A shorter list repeats its last."""
    first, stop = starts[chosen], starts[chosen + 1]
    return np.minimum(first + np.arange((stop - first).max())[:, None], stop - 1)


def _tests(systems: PatternSystems, length: int) -> Iterator[_Test]:
    for number, unit in enumerate(systems.forms.units[:length]):
        if any(phase.clauses for phase in unit):
            codes = (code_of(row) for phase in unit for row in phase.rows)
            yield from (_Test(number, [(_HOLDS, _FAILS, code), (_FAILS, _HOLDS, code ^ 1)]) for code in codes)
        else:
            walls = ((here, *beyond) for here in range(len(unit)) for beyond in enumerate(systems.walls(number, here)))
            yield _Test(number, [(here, there, code) for here, there, codes in walls for code in codes])
