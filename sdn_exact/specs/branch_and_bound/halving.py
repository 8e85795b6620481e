"""Halving a query's box, many boxes at a time, under the checker's own rule. The proof is then just the cuts.

It leaves open the boxes where halving has stopped paying, as at a tie or where few neurons are unstable.
"""

from __future__ import annotations

import heapq
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.checker.box_bounds import Boxes, BoxRule
from sdn_exact.checker.halves import CLOSED, CUTS, OPEN
from sdn_exact.encoding.query import Query
from sdn_exact.model.numbers import to_float
from sdn_exact.runtime.solvers import HIGHS
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.flat_circuit import FEW_INPUTS, FlatCircuit
from sdn_exact.specs.branch_and_bound.sampling import Margins
from sdn_exact.specs.branch_and_bound.tasks import flat_of
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY

_MOST_NODES = 6000
_WORK_A_TASK, _MOST_BOXES_A_TASK = 2 * 10**8, 128  # The work on a box grows with the square of the nodes.
_WAITING_BYTES = 1 << 28
_CLUSTER_WINDOW = 64
_UNSTABLE_FOR_EACH_INPUT, _NARROWEST = 6, 2.0**-24
_TRIAL_BOXES = 256
_DEPTH_DECAY = 0.6

Watched = tuple[int, Fraction]


def can_halve(query: Query) -> bool:
    """A smaller box does not shrink the jump of a door or a gate, which only a split on its condition settles."""
    nodes = query.circuit.nodes
    is_continuous = all(node.is_hinge or node.is_difference for node in nodes)
    return is_continuous and 0 < query.circuit.inputs <= len(CUTS) and len(nodes) <= _MOST_NODES


class _Outcome(NamedTuple):
    """What a task found, for each of its boxes."""

    boxes: Boxes  # tightened
    is_refuted: Array
    inputs: Array  # the one to halve, or -1
    is_nearly_linear: Array
    centres: Array
    margins: Array  # positive if the centre seems to meet the query


class _Bounder:
    """What the tasks share."""

    def __init__(self, query: Query, wanted: Sequence[int]) -> None:
        self.query, self.wanted = query, wanted

    def __reduce__(self) -> tuple[Any, ...]:
        return _Bounder, (self.query, self.wanted)

    @cached_property
    def rule(self) -> BoxRule:
        return BoxRule(self.query, self.wanted)

    @cached_property
    def flat(self) -> FlatCircuit:
        return flat_of(self.query)

    @cached_property
    def _importance(self) -> list[float]:
        """How much an unstable neuron of each stage counts. An early one loosens all that comes after it."""
        depths: list[int] = []
        for stage in self.rule.floats.stages:
            depths.append(1 + max((depths[read] for read in stage.reads), default=0))
        return [_DEPTH_DECAY**depth for depth in depths]

    def bound(self, boxes: Boxes) -> _Outcome:
        rule, inputs = self.rule, len(self.rule.steps)
        boxes = Boxes(boxes.lower.copy(), boxes.upper.copy())
        lower, upper = boxes.lower[:, :inputs], boxes.upper[:, :inputs]
        widths = upper - lower
        scores, unstable = TINY * widths, np.zeros(len(widths))

        def watch(number: int, rows: Array, _: Array, totals: Array, pulls: dict[int, Array]) -> None:
            """Share out each neuron that is still unstable among the inputs that widen its range."""
            if 0 in pulls and not self.flat.is_difference[rule.floats.stages[number].nodes.start]:
                is_unstable = totals.min(axis=0) > 0
                rows = rows[is_unstable]
                spreads = abs(pulls[0][:, is_unstable]).sum(axis=0) * widths[rows]
                shares = spreads / (spreads.sum(axis=1, keepdims=True) + TINY)
                np.add.at(scores, rows, self._importance[number] * shares)
                np.add.at(unstable, rows, 1)

        is_refuted = rule.tighten(boxes, watch)
        scores[widths <= np.where(rule.steps > 0, 0, _NARROWEST)] = 0
        chosen = np.where(scores.any(axis=1), scores.argmax(axis=1), -1)
        is_nearly_linear = (unstable <= _UNSTABLE_FOR_EACH_INPUT * inputs) | (inputs > FEW_INPUTS)
        centres = (lower + upper) / 2
        centres = np.where(rule.steps > 0, np.rint(centres / np.maximum(rule.steps, TINY)) * rule.steps, centres)
        return _Outcome(boxes, is_refuted, chosen, is_nearly_linear, centres, self._margins(centres))

    def _margins(self, points: Array) -> Array:
        flat = self.flat
        given, domain, goal = Margins(flat, points.T).of(np.array([flat.given, flat.domain, flat.goal]))
        return np.where(np.minimum(given, domain) > 0, goal, -4.0)


@dataclass(eq=False, slots=True)
class _Box:
    """A box of the tree. One that is nearly linear starts a trial: unless a few cuts close it, it is left open."""

    bounds: tuple[Array, Array] | None  # on every node while it waits; on the inputs alone if it starts a trial
    ceilings: Sequence[float]  # for each excess
    trial: _Box | None = None
    mark: str = ""
    halves: Sequence[_Box] = ()
    spent: int = 0

    @property
    def ceiling(self) -> float:
        return max(self.ceilings, default=math.inf)


class OpenBox(NamedTuple):
    """A part of a query's box, as `Query.within` takes it, and an upper bound there on each excess."""

    bounds: tuple[list[float], list[float]]
    ceilings: Sequence[float]


class Halving:
    """A best-first search. With the same number of workers it always takes the same course.

    To bound the greatest of some forms, give as `excesses` what `Circuit.watch` returned for each, in two ways of
    writing it. A box is then also closed if none exceeds `threshold` in it, which the caller may raise at any time.
    """

    def __init__(self, query: Query, work: Work, excesses: Sequence[tuple[Watched, Watched]] = ()) -> None:
        self.query, self.work, self.threshold = query, work, 0.0
        self.trial_boxes: float = _TRIAL_BOXES
        if work.solver == HIGHS:  # Then each LP on an open box costs far more, the larger the circuit.
            self.trial_boxes += len(query.circuit.nodes) ** 2 // 8
        self._scales = np.array([max(to_float(scale), TINY) for ways in excesses for _, scale in ways])
        self._bounder = _Bounder(query, [node for ways in excesses for node, _ in ways])
        lower, upper = self._bounder.rule.root()
        self._root = _Box((lower[0], upper[0]), [math.inf] * len(excesses))
        self._order, nodes = count(), len(query.circuit.nodes)
        self._waiting: list[tuple[float, int, _Box]] = [(0.0, 0, self._root)]
        self._most_waiting = _WAITING_BYTES // (16 * nodes + 400)
        self._size = min(_MOST_BOXES_A_TASK, _WORK_A_TASK // nodes**2 + 1)

    def candidates(self) -> Iterator[tuple[list[float], float]]:
        """Search to the end. After each task, yield its most promising point, with the goal's margin there."""
        queue: deque[Boxes] = deque()
        running: deque[tuple[Boxes, list[_Box]]] = deque()
        finished: dict[int, _Outcome] = {}
        self._start_more(queue, running)
        with self.work.bar("halving", "boxes") as advance:
            for done, outcome in self.work.run(_Bounder.bound, self._bounder, queue):
                finished[id(done)] = outcome
                while running and id(running[0][0]) in finished:
                    task, boxes = running.popleft()
                    outcome = finished.pop(id(task))
                    best = outcome.margins.argmax()
                    yield outcome.centres[best].tolist(), outcome.margins[best]
                    self._commit(boxes, outcome)
                    self._start_more(queue, running)
                    advance(len(boxes))

    @property
    def text(self) -> str:
        """The tree of a finished search, as the checker reads it."""
        return "".join(box.mark for box in self._tree())

    @property
    def ceiling(self) -> float:
        """An upper bound on the excess, at whatever moment the search was stopped."""
        return max([self.threshold, *(box.ceiling for box in self._tree() if box.mark in ("", OPEN))])

    def open_boxes(self) -> list[OpenBox]:
        """Return what a finished search has left open, in the order of `text`."""
        leaves = (box for box in self._tree() if box.mark == OPEN)
        return [OpenBox((box.bounds[0].tolist(), box.bounds[1].tolist()), box.ceilings) for box in leaves if box.bounds]

    def open_queries(self) -> list[Query]:
        return [replace(self.query, within=box.bounds) for box in self.open_boxes()]

    def _tree(self) -> Iterator[_Box]:
        pending = [self._root]
        while pending:
            box = pending.pop()
            yield box
            if box.mark not in ("", OPEN):
                pending += reversed(box.halves)

    def _start_more(self, queue: deque[Boxes], running: deque[tuple[Boxes, list[_Box]]]) -> None:
        window = _CLUSTER_WINDOW if self.work.scheduler is not None else 2 * self.work.workers - 1
        while self._waiting and len(running) < window:
            boxes: list[_Box] = []
            while self._waiting and len(boxes) < self._size:
                box = heapq.heappop(self._waiting)[2]
                if box.ceiling <= self.threshold:
                    box.mark, box.bounds = CLOSED, None
                elif box.trial is None or box.trial.mark != OPEN:
                    boxes.append(box)
            if boxes:
                queue.append(Boxes(*map(np.array, zip(*(box.bounds for box in boxes if box.bounds)))))
                running.append((queue[-1], boxes))
            if len(boxes) < self._size:  # A small task would spend its time on overhead, so wait for more boxes.
                break

    def _commit(self, boxes: list[_Box], outcome: _Outcome) -> None:
        """Close each box, leave it open or halve it. It has no mark until its halves are there, in case of a stop."""
        steps, ceilings = self._bounder.rule.steps, self._ceilings(outcome.boxes)
        for row, box in enumerate(boxes):
            box.ceilings, box.bounds = [*map(min, box.ceilings, ceilings[row])], None
            if outcome.is_refuted[row] or box.ceiling <= self.threshold:
                box.mark = CLOSED
                continue
            if box.trial is None and (outcome.is_nearly_linear[row] or outcome.inputs[row] < 0):
                box.trial = box
                box.bounds = (
                    outcome.boxes.lower[row, : len(steps)].copy(),
                    outcome.boxes.upper[row, : len(steps)].copy(),
                )
            if box.trial is not None:
                box.trial.spent += 2
                if box.trial.spent > self.trial_boxes or outcome.inputs[row] < 0:
                    box.trial.mark, box.trial.halves = OPEN, ()
                if box.trial.mark == OPEN:
                    continue
            halves = outcome.boxes.halved(np.array([row]), outcome.inputs[[row]], steps)
            box.halves = [_Box(bounds, box.ceilings, box.trial) for bounds in zip(*halves)]
            box.mark = CUTS[outcome.inputs[row]]
            priority = box.ceiling if len(self._scales) else outcome.margins[row]
            for half in box.halves:  # When too many wait, the newest come first.
                key = -math.inf if len(self._waiting) > self._most_waiting else -priority
                heapq.heappush(self._waiting, (key, -1 - next(self._order), half))

    def _ceilings(self, boxes: Boxes) -> list[list[float]]:
        """The scales are powers of two, and no factor is below TINY, so the products are exact or infinite."""
        upper = boxes.upper[:, self._bounder.wanted]
        ceilings = np.where(upper > 0, np.maximum(upper, TINY) * self._scales, 0.0)
        return np.minimum(ceilings[:, ::2], ceilings[:, 1::2]).tolist()
