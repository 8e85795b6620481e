"""Refuting a query about a large circuit of hinges by linear bounds, in matrix products and with no LP.

Back-substitution comes first, then optimised slopes. If those leave a gap, one early neuron is split, and every later
bound is optimised again. That makes few branches, each far tighter than one of the compiled search.

A bound from optimised slopes is proved by a cut whose far side is refuted, so these are the usual steps of a proof.
Each is tested with the checker's rigorous floats before anything rests on it.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.float_bounds import Enclosure, FloatCircuit
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import Circuit, Condition, Every, Sign
from sdn_exact.encoding.limits import MAX_NODES
from sdn_exact.encoding.query import Query
from sdn_exact.specs.branch_and_bound.exact import Record
from sdn_exact.specs.branch_and_bound.flat_circuit import FEW_INPUTS, polarity
from sdn_exact.specs.branch_and_bound.slopes import Bound, Slopes
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import polling

_FEWEST_NODES, _FEWEST_HINGES_TO_SPLIT = 33, 400
_GOAL_STEPS, _ROOT_STEPS, _STEPS = 40, 20, 8
_PROBLEMS_AT_ONCE, _MOST_COMPARISONS, _MOST_WEIGHTS = 128, 256, 2**26
_LEAST_GAIN, _ROOM, _SLACK = 0.02, 1e-3, 1e-9  # shares of a node's range, and the last of its size
_DEPTH_DECAY, _EARLY_FAVOUR = 0.08, 10
_DIGITS, _MOST_LEFT = 6, 16
LEFT: Record = {}


def can_bound(query: Query) -> bool:
    circuit = query.circuit
    is_plain = circuit.inputs > 0 and not circuit.links and all(node.is_hinge for node in circuit.nodes)
    return is_plain and circuit.inputs + _FEWEST_NODES <= len(circuit.nodes) <= MAX_NODES


class _Gap(NamedTuple):
    """A bound that leaves the goal open: each node's part in its looseness, and its z where the bound is reached."""

    value: float
    nodes: Array
    costs: Array
    z: Array


class _Refutation(NamedTuple):
    nodes: Array
    weights: Array  # in single precision

    def record(self) -> Record:
        used = np.flatnonzero(self.weights)
        return {"refute": [*map(list, zip(self.nodes[used].tolist(), _shortened(self.weights[used]).tolist()))]}


def _shortened(weights: Array) -> Array:
    """Round to a few decimal digits, which halves the proof."""
    weights = weights.astype(np.float64)
    powers = 10.0 ** (_DIGITS - np.ceil(np.log10(abs(weights) + 1e-30))).clip(0, 22)
    return np.rint(weights * powers) / powers


@dataclass(frozen=True)
class _Steps:
    """Iterating it yields records, which take far more room than their weights."""

    steps: list[Record | _Refutation]

    def __iter__(self) -> Iterator[Record]:
        return (step.record() if isinstance(step, _Refutation) else step for step in polling(self.steps))


class LinearBounds:
    """It starts with the bounds that need no split. `finish` gives the steps so far, and what they leave open."""

    def __init__(self, query: Query) -> None:
        self._circuit, self._floats = query.circuit, FloatCircuit(query.circuit)
        self._steps: list[Record | _Refutation] = []
        self._query, self._left, self._kept = query, list[Query](), 0
        self._goals, self._is_flat = _comparisons(query.circuit, query.goal)
        self._is_any = bool(query.goal & 1)
        root = Branch.root(query)
        root.settle()
        signs = np.select([np.array(root.lower) == 0, np.array(root.upper) == 0], [1.0, -1.0])
        signs[: query.circuit.inputs] = 0
        self._open = [(root, signs)]
        with np.errstate(all="ignore"):
            self._substitute(root)
            self._bound_goals(root, signs)
        if root.contradicted:
            self._end()

    @property
    def is_closed(self) -> bool:
        return not (self._open or self._left)

    def finish(self) -> tuple[Iterable[Record], list[Query]]:
        """Return the records, with a `LEFT` in place of the steps of each query that they leave."""
        while self._open:
            self._end()
        return _Steps(self._steps), self._left

    def search(self) -> Iterator[Array]:
        """Split depth first, while that pays. At each split, yield the inputs that reach the bound."""
        circuit = self._circuit
        hinges = sum(node.rising != node.falling for node in circuit.nodes)
        pays = circuit.inputs > FEW_INPUTS and hinges >= _FEWEST_HINGES_TO_SPLIT and not any(circuit.steps)
        decay = 0.0
        while pays and self._is_flat and self._open and self._kept < _MOST_WEIGHTS and len(self._left) < _MOST_LEFT:
            if (gap := self._tighten(_STEPS if decay else _ROOT_STEPS)) is None:
                self._end()
            else:
                yield gap.z[: circuit.inputs]
                decay = decay or self._best_decay(gap)
                self._split(*self._choice(gap, decay))

    def _tighten(self, steps: int) -> _Gap | None:
        """Bound the latest branch. Return its gap, if it is still open and has a neuron to split."""
        branch, signs = self._open[-1]
        with np.errstate(all="ignore"):
            self._bound_neurons(branch, signs, steps)
            return self._bound_goals(branch, signs)

    def _choice(self, gap: _Gap, decay: float) -> tuple[int, int]:
        """Return a neuron to split and its likelier side. Each stage counts `decay` times the one before it."""
        depths = np.searchsorted([stage.nodes.start for stage in self._floats.stages], gap.nodes, side="right")
        best = np.where(gap.costs > 0, gap.costs * decay**depths, -1).argmax()
        return int(gap.nodes[best]), 1 if gap.z[best] > 0 else -1

    def _best_decay(self, gap: _Gap) -> float:
        """An early neuron loosens all that it reaches, which one split understates. But it may reach little, as in a
        convolution. So try the first split both ways, and favour early neurons unless they gain far less.
        """
        early, anywhere = self._choice(gap, _DEPTH_DECAY), self._choice(gap, 1.0)
        if early == anywhere or (needed := _EARLY_FAVOUR * self._gain(gap, early)) >= gap.value / _EARLY_FAVOUR:
            return _DEPTH_DECAY
        return 1.0 if self._gain(gap, anywhere) > needed else _DEPTH_DECAY

    def _gain(self, gap: _Gap, choice: tuple[int, int]) -> float:
        """Split a copy, and return how much lower the bound is on the likelier side."""
        trial = copy.copy(self)
        trial._steps, trial._open = [], self._open[-1:]
        trial._split(*choice)
        return gap.value if (left := trial._tighten(_STEPS)) is None else gap.value - left.value

    def _end(self) -> None:
        branch, _ = self._open.pop()
        self._steps.append({"conflict": True} if branch.contradicted else LEFT)
        if not branch.contradicted:
            self._left.append(replace(self._query, within=(branch.lower, branch.upper)))

    def _split(self, node: int, first: int) -> None:
        branch, signs = self._open.pop()
        self._steps.append({"cut": node, "at": 0.0, "first": "above" if first > 0 else "below"})
        halves = dict(zip((-1, 1), branch.cut(node, 0.0)))
        for side in (-first, first):
            halves[side].settle_changes()
            self._open.append((halves[side], np.where(np.arange(len(signs)) == node, side, signs)))

    def _enclosure(self, branch: Branch, stages: int) -> Enclosure:
        """Enclose the first stages as the checker does."""
        enclosure = Enclosure.of_branches(self._floats, [branch.lower], [branch.upper], [branch.known])
        enclosure.enclose_before(stages)
        return enclosure

    def _substitute(self, branch: Branch) -> None:
        """Bound each stage by intervals, and by back-substitution where those leave a sign open."""
        enclosure = self._enclosure(branch, 0)
        for number, stage in enumerate(polling(self._floats.stages[1:]), 1):
            if branch.contradicted:
                return
            [least], [most] = enclosure.interval(number)
            unstable = np.flatnonzero((least < 0) & (most > 0) & (max(stage.reads, default=0) > 0))
            for some in _parts(unstable, _PROBLEMS_AT_ONCE):
                totals, _ = enclosure.substituted(number, 0 * some, some)
                most[some], least[some] = np.minimum(most[some], totals[0]), np.maximum(least[some], -totals[1])
            slack, first, record = _SLACK * enclosure.sizes[number][0], stage.nodes.start, dict[str, object]()
            for name, side, new, old in (("lower", -1, least, enclosure.lower), ("upper", 1, most, enclosure.upper)):
                new = new + side * slack
                gains = np.flatnonzero(side * new < side * old[0, stage.nodes])
                record[name] = pairs = [*map(list, zip((first + gains).tolist(), new[gains].tolist()))]
                for node, bound in pairs:
                    branch.narrow(node, side, bound)
            self._steps.append(record)
            branch.settle_changes()
            lower, upper = np.array([branch.lower]), np.array([branch.upper])
            if ((lower != enclosure.lower) | (upper != enclosure.upper))[0, :first].any():
                enclosure = self._enclosure(branch, number + 1)
            else:
                enclosure.lower, enclosure.upper = lower, upper
                enclosure.enclose(number)

    def _bound_neurons(self, branch: Branch, signs: Array, steps: int) -> None:
        for stage in self._floats.stages[1:]:
            lower, upper = np.array(branch.lower[stage.nodes]), np.array(branch.upper[stage.nodes])
            has_kink = stage.slopes[0, 0] != stage.slopes[1, 0]
            nodes = stage.nodes.start + np.flatnonzero((lower < 0) & (upper > 0) & has_kink)
            is_exact = stage.reads.keys() <= {0} and not signs[: stage.nodes.stop].any()
            if len(nodes) and not is_exact and not branch.contradicted:
                enclosure = self._enclosure(branch, len(self._floats.stages))
                for some in _parts(nodes[np.argsort(self._places[nodes], kind="stable")], _PROBLEMS_AT_ONCE // 2):
                    self._optimise(branch, enclosure, signs, some.repeat(2), np.tile([1, -1], len(some)), steps)

    @cached_property
    def _places(self) -> Array:
        """For each node, the first input that it depends on. In a convolution, nearby nodes read the same few."""
        places = np.arange(len(self._circuit.nodes))
        for stage in self._floats.stages:
            for number, block in stage.reads.items():
                read = np.where(block != 0, places[self._floats.stages[number].nodes], len(places))
                places[stage.nodes] = np.minimum(places[stage.nodes], read.min(axis=1))
        return places

    def _bound_goals(self, branch: Branch, signs: Array) -> _Gap | None:
        """Bound the comparisons that may still hold. Return the gap of the one that matters most."""
        goals = [goal for condition, goal in self._goals.items() if branch.truth(condition) >= 0]
        if branch.contradicted or not 0 < len(goals) <= _MOST_COMPARISONS:
            return None
        nodes, sides = np.array(goals).T
        enclosure = self._enclosure(branch, len(self._floats.stages))
        slopes, bound = self._optimise(branch, enclosure, signs, nodes, sides, _GOAL_STEPS)
        shares = bound.values / slopes.widths[np.searchsorted(slopes.kept, nodes)]
        row = shares.argmax() if self._is_any else shares.argmin()
        costs = (bound.pulls * bound.offsets)[row]
        if branch.contradicted or not costs.max() > 0:
            return None
        return _Gap(bound.values[row], slopes.kept, costs, slopes.point(bound)[row])

    def _optimise(
        self, branch: Branch, enclosure: Enclosure, signs: Array, nodes: Array, sides: Array, steps: int
    ) -> tuple[Slopes, Bound]:
        """Lower the bounds on side · z of some nodes, and keep those that gain. The enclosure is of a wider branch."""
        signs = np.where(np.arange(len(signs)) <= nodes.max(), signs, 0)
        wanted = (signs != 0) | np.isin(np.arange(len(signs)), nodes)
        slopes = Slopes(self._floats, enclosure.lower[0], enclosure.upper[0], wanted)
        places, objective = np.searchsorted(slopes.kept, nodes), np.zeros((len(nodes), len(slopes.kept)))
        objective[np.arange(len(nodes)), places], widths = sides, slopes.widths[places]
        bound = slopes.bound(slopes.lowered(objective, signs[slopes.kept], steps, -_ROOM * widths))
        edges = np.minimum(bound.values + _ROOM * widths, np.where(bound.values < 0, bound.values / 2, np.inf))
        olds = np.where(sides > 0, slopes.upper[places], -slopes.lower[places])
        gains = (edges < olds - _LEAST_GAIN * widths) | ((edges < 0) & (olds >= 0))
        cuts = nodes[gains], sides[gains], sides[gains] * np.maximum(edges[gains], -2)
        self._cut_off(branch, enclosure, slopes.kept, cuts, bound.weights[gains].astype(np.float32))
        return slopes, bound

    def _cut_off(
        self, branch: Branch, enclosure: Enclosure, kept: Array, cuts: tuple[Array, Array, Array], weights: Array
    ) -> None:
        """Cut each node at an edge, if the weights refute the far side."""
        (nodes, sides, edges), far = cuts, copy.copy(enclosure)
        far.lower, far.upper = (ends.repeat(len(nodes), axis=0) for ends in (enclosure.lower, enclosure.upper))
        for ends, side, narrow in ((far.lower, 1, np.maximum), (far.upper, -1, np.minimum)):
            places = np.flatnonzero(sides == side), nodes[sides == side]
            ends[places] = narrow(ends[places], edges[sides == side])
        full = np.zeros(far.lower.shape)
        full[:, kept] = _shortened(weights)
        for row in np.flatnonzero(far.are_refuted(full)):
            if branch.contradicted:
                return
            node, side, edge, beyond = int(nodes[row]), int(sides[row]), float(edges[row]), branch.copy()
            beyond.narrow(node, -side, edge)
            self._steps.append({"cut": node, "at": edge, "first": "above" if side > 0 else "below"})
            self._steps.append(_Refutation(kept, weights[row]) if beyond.settle_changes() else {"conflict": True})
            self._kept += len(kept)
            branch.narrow(node, side, edge)
            branch.settle_changes()


def _parts(nodes: Array, size: int) -> Iterator[Array]:
    return polling(nodes[first : first + size] for first in range(0, len(nodes), size))


def _comparisons(circuit: Circuit, goal: Condition) -> tuple[dict[Condition, tuple[int, int]], bool]:
    """Return the (node, side) of each comparison that the goal rests on, and whether one junction joins them all.

    A comparison is false where side · z < 0.
    """
    found, junctions, pending = {}, set[Condition](), [goal]
    while pending:
        entry = circuit.conditions[(condition := pending.pop()) >> 1]
        if isinstance(entry, Sign) and entry.node >= circuit.inputs:
            found[condition] = entry.node, entry.sign * polarity(condition)
        elif isinstance(entry, Every) and condition not in junctions:
            junctions.add(condition)
            pending += [part ^ (condition & 1) for part in entry.parts]
    return found, len(junctions) <= 1
