"""Bounding a share by halving the boxes that leave most of it undecided."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdn_exact.checker.shares.boxes import halves
from sdn_exact.checker.shares.cells import MOST_POLYTOPE_AXES, CannotCut
from sdn_exact.checker.shares.cutting import Cutter
from sdn_exact.checker.shares.tree import EXACT, MOST_SPANS, bounds_from
from sdn_exact.encoding.circuit import FALSE
from sdn_exact.encoding.event_circuit import EventCircuit
from sdn_exact.encoding.events import Event
from sdn_exact.encoding.measure import REAL
from sdn_exact.errors import DomainError
from sdn_exact.runtime.work import Work
from sdn_exact.shares.tree import EXCLUDED, GAP, Growth, Leaves, Tree, exact_leaf, unmeasured_root
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    from sdn_exact.shares.leaves import Scale

MOST_BOXES, MOST_EXACT_AXES = 2**25, 4
_SMALL_CIRCUIT, _CELLS_AT_THE_ROOT, _CELLS_IF_EXACT = 16, 32, 400
_LEAST_ROUND, _ROUND_SHARE = 32, 8
_WORK_A_TASK, _MOST_BOXES_A_TASK, _EXACT_BOXES_A_TASK = 2**26, 2048, 8
_BOXES_TO_FIND_THE_CONDITION = 20_000
_FINEST_BY_FLOATS, _FINEST_AT_PLANE_JUMPS = Fraction(1, 10**6), Fraction(1, 1000)
_SECONDS_A_REPORT = 15
_PADDING, _SUM_ERROR = 2.0**-9, 2.0**-36

Bounds = tuple[Fraction, Fraction]
_Task = tuple[int, Array, Array, bool]
"""A number within its round, and the arguments of `Scale.weigh`."""


class Moment(NamedTuple):
    """The bounds after some `seconds` of a search, rounded to floats, and how many `boxes` it had made by then."""

    seconds: float
    lower: float
    upper: float
    boxes: int


class ShareSearch:
    """A search for bounds on an event's share. `bounds` and `tree` are true at any moment, also after a stop.

    If the bounds are to be very close, as `precision` foretells, it cuts exactly wherever it can. `run` can be called
    again, to go on.
    """

    def __init__(self, event: Event, work: Work, precision: Fraction | int = 1) -> None:
        self.event, self.circuit, self._work = event, EventCircuit(event), work
        has_plane_jumps = len(self.circuit.axes) <= 2 and not event.network.continuous
        self._wants_exact = precision < (_FINEST_AT_PLANE_JUMPS if has_plane_jumps else _FINEST_BY_FLOATS)
        self.real_axes = sum(axis.kind == REAL for axis in self.circuit.axes)
        self.growth = Growth.of_root(unmeasured_root(self.circuit.axes))
        self.bounds: Bounds = (Fraction(0), Fraction(1))
        self.history: list[Moment] = []
        self._is_started, self._has_condition = False, self.circuit.outcomes.excluded != (FALSE,)
        self._next_report = work.elapsed + _SECONDS_A_REPORT
        self._most_boxes = min(MOST_BOXES, MOST_SPANS // max(len(self.circuit.axes), 1))

    @cached_property
    def scale(self) -> Scale:
        from sdn_exact.shares.leaves import Scale  # An event that is cut at the root need not wait for numba.

        return Scale(self.circuit)

    @property
    def is_open(self) -> bool:
        """Whether some box can be cut further."""
        return len(self.growth.open.cuts) > 0

    @property
    def is_full(self) -> bool:
        """Whether the tree is as large as memory and the proof format allow."""
        return self.growth.boxes >= MOST_BOXES or len(self.growth.open.cuts) >= self._most_boxes // 2

    @property
    def meets_the_condition(self) -> bool:
        """Whether the event's condition and the domain's constraints are proved to leave some weight."""
        return not self._has_condition or self.bounds != (0, 1)

    def tree(self) -> Tree:
        return self.growth.tree(self.circuit.axes)

    def run(self, is_enough: Callable[[Fraction, Fraction], bool], most_boxes: int = MOST_BOXES) -> None:
        """Cut boxes until the bounds are enough, the tree has that many boxes or is full, or none is open."""
        if not self._is_started:
            self._take(Growth.of_root(self._root()))
            self._is_started = True

        def is_over() -> bool:
            return not self.is_open or self.is_full or self.growth.boxes >= most_boxes or is_enough(*self.bounds)

        if is_over():
            return
        rows, done = self._round(most_boxes), dict[int, Leaves]()
        queue = deque(self._tasks(rows))
        try:
            with self._work.bar("Bounding the share", "boxes") as advance:
                for (number, *_), leaves in self._work.run(_weigh, self.scale, queue):
                    done[number] = leaves
                    if len(done) == len(rows):
                        self._grow(rows, done)
                        rows = [] if is_over() else self._round(most_boxes)
                        queue += self._tasks(rows)
                    advance(len(leaves.cuts))
        finally:
            self._grow(rows, done)

    def _root(self) -> Leaves:
        """Cut a simple event exactly, at once. That also finds most conditions of share zero."""
        axes = self.circuit.axes
        root, is_small = unmeasured_root(axes), len(self.circuit.places) - self.circuit.inputs <= _SMALL_CIRCUIT
        is_last_chance = self._wants_exact and self.real_axes > MOST_EXACT_AXES
        if is_small or is_last_chance or self._has_condition or not axes:
            is_cheap = self.real_axes <= MOST_EXACT_AXES or self.real_axes > MOST_POLYTOPE_AXES
            cells = _CELLS_IF_EXACT if is_last_chance else _CELLS_AT_THE_ROOT if is_cheap else _CELLS_AT_THE_ROOT // 4
            with suppress(CannotCut):
                weights = Cutter(self.circuit).weights_in(root.spans[0].tolist(), cells)
                root.exact[0], root.weights[0], root.outcomes[0] = exact_leaf(axes, root.spans[0], weights)
                root.codes[0] = EXACT
                return root
        return _weigh(self.scale, (0, root.spans, self.scale.first_trims(), self._is_exact))

    @property
    def _is_exact(self) -> bool:
        is_lost = not self.meets_the_condition and self.growth.boxes > _BOXES_TO_FIND_THE_CONDITION
        return (self._wants_exact or is_lost) and self.real_axes <= MOST_EXACT_AXES

    def _round(self, most_boxes: int) -> list[Array]:
        """Choose the open boxes that leave most undecided, and deal them into tasks."""
        gaps = self.growth.open.weights @ GAP
        count = min(len(gaps), max(_LEAST_ROUND, len(gaps) // _ROUND_SHARE), (most_boxes - self.growth.boxes + 1) // 2)
        chosen = np.sort(np.argpartition(-gaps, count - 1)[:count])
        size = min(_WORK_A_TASK // len(self.scale.flat.bias) ** 2 + 1, _MOST_BOXES_A_TASK)
        if self._is_exact and self.real_axes:
            size = min(size, _EXACT_BOXES_A_TASK)
        return np.array_split(chosen, max(-(-count // size), min(self._work.workers, count // 128)))

    def _tasks(self, rows: list[Array]) -> Iterator[_Task]:
        boxes = self.growth.open
        for number, part in enumerate(rows):
            yield number, halves(boxes.spans[part], boxes.cuts[part]), boxes.trims[part].repeat(2), self._is_exact

    def _grow(self, rows: list[Array], done: dict[int, Leaves]) -> None:
        """Take in the finished tasks of a round, in an order that does not depend on the workers."""
        finished = sorted(done.items())
        done.clear()
        if finished:
            cut = np.concatenate([rows[number] for number, _ in finished])
            self._take(self.growth.grown(cut, [leaves for _, leaves in finished]))

    def _take(self, growth: Growth) -> None:
        self.growth, self.bounds = growth, self._bounds_of(growth)
        self.history.append(Moment(self._work.elapsed, float(self.bounds[0]), float(self.bounds[1]), growth.boxes))
        if self._work.elapsed > self._next_report:
            self._next_report = self._work.elapsed + _SECONDS_A_REPORT
            self._work.say(
                "So far the share is between {:.6g}% and {:.6g}%.".format(*(100 * float(end) for end in self.bounds))
            )

    def _bounds_of(self, growth: Growth) -> Bounds:
        holds, fails, admitted = (growth.closed + [column.sum() for column in growth.open.weights.T]).tolist()
        if not len(growth.open.cuts) and admitted - holds - fails <= _SUM_ERROR * admitted:
            sums = growth.tree(self.circuit.axes).exact_sums(growth.exact)
            if sums[EXCLUDED] == 1:
                raise DomainError(
                    "The inputs that meet the condition and the domain's constraints have the share zero, so there is "
                    "no share among them. Widen the condition; to ask about one value of a real input, fix that input."
                )
            return bounds_from(sums)
        return _padded(holds / admitted, 1 - fails / admitted) if admitted else (Fraction(0), Fraction(1))


def _weigh(scale: Scale, task: _Task) -> Leaves:
    return scale.weigh(*task[1:])


def _padded(lower: float, upper: float) -> Bounds:
    """Round outwards to a few digits of the gap, with room for the sums' rounding and for the checker's to differ."""
    room = _PADDING * abs(upper - lower) + _SUM_ERROR
    scale = 10 ** (1 + math.ceil(-math.log10(room)))
    low, high = math.floor(Fraction(lower - room) * scale), math.ceil(Fraction(upper + room) * scale)
    return Fraction(max(low, 0), scale), Fraction(min(high, scale), scale)
