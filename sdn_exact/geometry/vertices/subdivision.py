"""The vertex geometry: cut the whole domain into cells, stage by stage, keeping every cell's vertices."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sdn_exact.errors import OverLimit
from sdn_exact.geometry.cells import CellDecomposition
from sdn_exact.geometry.vertices.contests import Matches, contenders, matches
from sdn_exact.geometry.vertices.stage_planes import StagePlanes
from sdn_exact.model.activations import Unit
from sdn_exact.model.forms import Forms
from sdn_exact.runtime.work import Work
from sdn_solvers.arrays import distinct_pairs, places_among, scrambled, slices, with_room
from sdn_solvers.contacts import contacts
from sdn_solvers.literals import code_of, row_code
from sdn_solvers.matrix import Array
from sdn_solvers.polytopes import Polytopes
from sdn_solvers.rounding import SLACK_GROWTH

_UNKNOWN = 2
_FORMS_A_VERTEX = 4
_BYTES_A_VERTEX, _SMALL_LIMIT = 130, 1_000_000
_REBOX_GROWTH, _FEW_CELLS = 4, 500


class TooManyVertices(OverLimit):
    def __init__(self, limit: int) -> None:
        super().__init__(
            f"The cells need more room than {limit:,} vertices. "
            "Raise --max-vertices, use --method lp, or take a slice with --fix or --range."
        )


def allowed_bytes(limit: int) -> int:
    """A limit on vertices is on memory too, unless that is small anyway."""
    return _BYTES_A_VERTEX * max(limit, _SMALL_LIMIT)


class Subdivision:
    """The cells of every region. `keys` are the regions, and `owners` gives each cell's."""

    def __init__(self, forms: Forms, stages: int, work: Work, limit: int) -> None:
        self.forms, self.limit, self.source = forms, limit, StagePlanes(forms, stages, selecting=True)
        self.polytopes = Polytopes.cube(self.source.planes)
        self.owners = np.zeros(1, np.int64)
        # From this stage on the network is continuous; cells remember which cell of that moment they came from.
        self.tail = 1 + max((n for n in range(stages) if not forms.network.stages[n].activation.continuous), default=-1)
        self.ancestors = np.zeros(1, np.int64)
        with work.bar("regions", "steps", forms.network.first_units[stages]) as advance:
            for stage in range(stages):
                self._cut_stage(stage, advance)
        self.keys = self.source.prefixes

    def _cut_stage(self, stage: int, advance: Callable[[int], None]) -> None:
        units, count = self.forms.network.stages[stage].units, self.polytopes.count
        self._origins = np.arange(count)
        self._phases = np.full((count, len(units)), -1, np.int16)
        if self.source.is_contest(stage):
            self._by_contests(units, advance)
        elif all(len(unit) == 2 and len(unit[0].rows) == 1 for unit in units):
            self._by_signs(units, advance)
        else:
            self._signs = self._signs_by_box()
            for index, unit in enumerate(units):
                self._first_match(index, unit)
                advance(1)
        origins = self._origins[: self.polytopes.count]
        if stage + 1 < self.source.stages:  # The next stage's forms take as much room as this many vertices.
            self._check_size(len(origins) * self.source.planes_a_prefix(stage + 1) // _FORMS_A_VERTEX)
        self._check_size(self.polytopes.size, len(origins) if self.tail == 0 else len(self.source.prefixes))
        self.ancestors = np.arange(len(origins)) if stage < self.tail else self.ancestors[origins]
        self.owners = self.source.advance(self.owners[origins], self._phases[: len(origins)])

    def _boxes(self) -> tuple[Array, Array]:
        """Return the middle of each cell's bounding box, with a last coordinate of 1, and its reach along each axis."""
        lower, upper = self.polytopes.bounds()
        middles = np.column_stack([(lower + upper) / 2, np.ones(len(lower))])[:, None]
        return middles, ((upper - lower) * (SLACK_GROWTH / 2))[:, None]

    def _signs_by_box(self) -> Array:
        """Return the side of each hyperplane that each cell is on, where the cell's bounding box shows it."""
        (middles, reaches), prefixes = self._boxes(), self.owners[self._origins[: self.polytopes.count]]
        signs = np.empty((len(prefixes), self.source.errors.shape[1]), np.int8)
        for rows in slices(len(prefixes), self.source.hyperplanes[0].size):
            hyperplanes = self.source.hyperplanes.take(prefixes[rows], 0)
            errors = self.source.errors.take(prefixes[rows], 0)
            with np.errstate(all="ignore"):
                middle = (middles[rows] @ hyperplanes)[:, 0]
                # The second error covers the rounding of the box's middle.
                reach = (reaches[rows] @ abs(hyperplanes[:, :-1]))[:, 0] + 2 * errors
                # 1 above `reach`, -1 below its negative, else _UNKNOWN; `np.where` takes several times as long.
                signs[rows] = _UNKNOWN - (middle > reach).view(np.int8) - 3 * (middle < -reach).view(np.int8)
        first = self.forms.first_hyperplanes[self.source.stage]
        always_zero = self.source.network.hyperplanes["is_always_zero"][first : first + signs.shape[1]]
        signs[:, always_zero] = 0
        return signs

    def _by_signs(self, units: list[Unit], advance: Callable[[int], None]) -> None:
        """Fill units that each follow one sign. In each round, every cell takes the next hyperplane it needs."""
        self._signs = self._signs_by_box()
        cells, done, boxed = np.arange(self.polytopes.count), 0, self.polytopes.count
        while len(cells):
            # While cells are few, a round costs more than new and smaller boxes, which spare some.
            if _REBOX_GROWTH * boxed < self.polytopes.count < _FEW_CELLS:
                boxed, known = self.polytopes.count, self._signs[: self.polytopes.count]
                self._signs = np.where(known == _UNKNOWN, self._signs_by_box(), known)
            unknown = self._signs.take(cells, 0) == _UNKNOWN
            hyperplanes = unknown.argmax(1)
            waiting = unknown[np.arange(len(cells)), hyperplanes]
            cells, hyperplanes = cells[waiting], hyperplanes[waiting]
            cells = np.concatenate([cells, self._resolve(cells, hyperplanes)])
            settled = int(hyperplanes.min(initial=len(units)))
            advance(settled - done)
            done = settled
        # A row holds iff its sign times the cell's is at least 1 if it is strict, and at least 0 if not.
        hyperplanes, signs, strict = np.array([unit[0].rows[0] for unit in units]).T
        known = self._signs[: self.polytopes.count].take(hyperplanes, 1)
        self._phases = (known * signs.astype(np.int8) < strict.astype(np.int8)).astype(np.int16)

    def _first_match(self, index: int, unit: Unit) -> None:
        """Give each cell the first phase whose rows hold, cutting it only by hyperplanes that still matter."""
        for number, phase in enumerate(unit[:-1]):
            cells = (self._phases[: self.polytopes.count, index] < 0).nonzero()[0]
            if not len(cells):
                return
            for hyperplane, sign, strict in phase.rows:
                cells = np.concatenate(
                    [cells, self._resolve(cells[self._signs[cells, hyperplane] == _UNKNOWN], hyperplane)]
                )
                cells = cells[sign * self._signs[cells, hyperplane] >= strict]
            self._phases[cells, index] = number
        phases = self._phases[: self.polytopes.count, index]
        phases[phases < 0] = len(unit) - 1

    def _resolve(self, cells: Array, hyperplane: Array | int) -> Array:
        """Find each cell's side of one hyperplane, and return the new cells that hold the negative parts."""
        if not len(cells):
            return cells
        before = self.polytopes.count
        self._signs[cells, hyperplane], cut = self.polytopes.split(cells, 2 * self._planes(cells, hyperplane))
        self._check_size(self.polytopes.size, self.polytopes.count if self.tail == 0 else 0)
        added, parents = slice(before, self.polytopes.count), cells[cut]
        self._signs, self._phases, self._origins = (
            with_room(a, added.stop) for a in (self._signs, self._phases, self._origins)
        )
        for array in (self._signs, self._phases, self._origins):
            array[added] = array.take(parents, 0)
        outsides = np.arange(added.start, added.stop)
        self._signs[outsides, hyperplane if isinstance(hyperplane, int) else hyperplane[cut]] = -1
        return outsides

    def _by_contests(self, units: list[Unit], advance: Callable[[int], None]) -> None:
        """Clip a copy of each cell for each neuron that may win there, which keeps each winner's part in one piece."""
        may_win = contenders(self.source, self.owners, self._boxes())
        contests = [matches(may_win[:, index], unit) for index, unit in enumerate(units)]
        self.source.select(
            np.concatenate([np.repeat(self.owners[one.cells], one.counts) for one in contests]),
            np.concatenate([one.rows[:, 0] for one in contests]),
        )
        for index, unit in enumerate(units):
            self._clip_copies(index, matches(may_win[self._origins, index], unit) if index else contests[0])
            advance(1)

    def _clip_copies(self, index: int, contest: Matches) -> None:
        cells, starts = contest.cells, np.cumsum(contest.counts) - contest.counts
        self._check_size(self.polytopes.size * len(cells) // self.polytopes.count)
        copies, alive = self.polytopes.take(cells), np.ones(len(cells), bool)
        for step in range(contest.counts.max()):
            chosen = (alive & (contest.counts > step)).nonzero()[0]
            hyperplanes, signs, strict = contest.rows[starts[chosen] + step].T
            halves = row_code(self._planes(cells[chosen], hyperplanes), signs)
            alive[chosen] = copies.split(chosen, halves, keep_both=False)[0] >= strict
        self.polytopes, cells = copies.take(alive.nonzero()[0]), cells[alive]
        self._phases, self._origins = self._phases[cells], self._origins[cells]
        self._phases[:, index] = contest.phases[alive]

    def _planes(self, cells: Array, hyperplanes: Array | int) -> Array:
        return self.source.planes_of(self.owners.take(self._origins.take(cells)), hyperplanes)

    def _check_size(self, vertices: int, prefixes: int = 0) -> None:
        """Stop as soon as the vertices, and the planes of that many prefixes in every later stage, cannot fit."""
        size, source = self.forms.dimension, self.source
        planes = source.planes.count + prefixes * sum(
            map(source.planes_a_prefix, range(source.stage + 1, source.stages))
        )
        needed = 16 * (vertices * (3 * size + 2) + planes * (size + 2))  # A growing array is held twice for a moment.
        if vertices > self.limit or needed > allowed_bytes(self.limit):
            raise TooManyVertices(self.limit)

    def decomposition(self, work: Work) -> CellDecomposition:
        """Return the cells by their facets, with every contact."""
        cells, halves = facets = self.polytopes.facets()
        work.check()
        codes = 2 * self.source.hyperplane_of(halves >> 1) + (halves & 1)
        flips = (codes >= 2 * self.forms.first_hyperplanes[self.tail]) & ~self.polytopes.touched[cells]
        pairs = [np.column_stack([cells[flips], self._flipped(cells[flips], codes[flips])])]
        if not flips.all():
            pairs.append(contacts(self.polytopes, facets, ~flips, work.check))
        starts = np.searchsorted(cells, np.arange(self.polytopes.count + 1))
        return CellDecomposition(self.owners, starts, codes, distinct_pairs(np.concatenate(pairs)))

    def _flipped(self, cells: Array, codes: Array) -> Array:
        """Return the cell beyond each facet, where the network is continuous and no other hyperplane holds a vertex.

        There a facet changes one unit alone. That cell exists, so distinct hashes identify it beyond doubt.
        """
        first, length = self.forms.network.first_units[self.tail], self.keys.shape[1]
        changed_units, phases = np.zeros((2, 2 * self.forms.hyperplane_count), np.int64)
        for number, unit in enumerate(self.forms.units[first:length]):
            for phase, rules in enumerate(unit):  # Each side of a hyperplane is a row of one phase.
                rows = [*map(code_of, rules.rows)]
                changed_units[rows], phases[rows] = number, phase
        phase_steps = phases[np.arange(len(phases)) ^ 1] - phases
        for seed in range(1, 2**20):
            weights = scrambled(np.arange(length - first + 1) + (seed << 32))
            hashes = np.einsum("rs,s->r", self.keys[:, first:], weights[:-1].view(np.int64))[self.owners]
            hashes += scrambled(self.ancestors - (seed << 32)).view(np.int64)
            order = hashes.argsort()
            if np.diff(hashes[order]).all():
                break
        wanted = hashes[cells] + (weights.view(np.int64)[changed_units] * phase_steps)[codes]
        return order[places_among(hashes[order], wanted)]


def rebuilt(forms: Forms, keys: Array, decomposition: CellDecomposition) -> Polytopes:
    """Return the polytopes of cells that are known only by their rows."""
    source = StagePlanes(forms, forms.stage_of_unit[keys.shape[1] - 1] + 1, selecting=True)
    prefix = np.zeros(len(keys), np.int64)
    cells = np.repeat(np.arange(len(decomposition.owners)), np.diff(decomposition.starts))
    hyperplanes, halves = np.divmod(decomposition.codes, 2)
    for stage in range(source.stages):
        first, last = forms.first_hyperplanes[stage : stage + 2]
        here = (first <= hyperplanes) & (hyperplanes < last)
        named = prefix[decomposition.owners[cells[here]]], hyperplanes[here] - first
        if source.is_contest(stage):
            source.select(*named)
        halves[here] += 2 * source.planes_of(*named)
        prefix = source.advance(prefix, keys[:, slice(*forms.network.first_units[stage : stage + 2])])
    cubes = Polytopes.cube(source.planes).take(np.zeros(len(decomposition.owners), np.int64))
    return cubes.clipped(decomposition.starts[:-1], np.diff(decomposition.starts), halves)[0]
