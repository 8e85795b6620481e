"""The rule that refutes boxes of a query's inputs, many at once, with no help from the proof.

The search applies the same rule, so a proof need only say where it cut.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.float_bounds import Enclosure, FloatCircuit
from sdn_exact.checker.rationals import rounded_up
from sdn_exact.encoding.circuit import TRUE, Circuit, Condition, Every, Sign
from sdn_exact.encoding.query import Query
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import polling

_STEEPNESS = 4.0
_PAIRS_AT_ONCE = 512

Watcher = Callable[[int, Array, Array, Array, dict[int, Array]], None]
"""Is shown the arguments of each `Enclosure.substituted`, and then its results."""


class Boxes(NamedTuple):
    """Bounds (boxes, nodes) on every pre-activation. The first nodes are the inputs."""

    lower: Array
    upper: Array

    def halved(self, chosen: Array, inputs: Array, steps: Array) -> Boxes:
        """Cut each chosen box at the middle of one input. Return its lower half and then its upper one, in turn."""
        lower, upper = (bounds[chosen.repeat(2)] for bounds in self)
        below, step = 2 * np.arange(len(chosen)), steps[inputs]
        at = (lower[below, inputs] + upper[below, inputs]) / 2
        at = np.where(step > 0, np.floor(at / np.where(step > 0, step, 1)) * step, at)
        upper[below, inputs], lower[below + 1, inputs] = at, at + step
        return Boxes(lower, upper)


def _lean(share: Array) -> Array:
    """It has no jump, at which rounding could make the search and the checker take different lines."""
    return np.clip(0.5 + _STEEPNESS * (share - 0.5), 0, 1)


class BoxRule:
    """The nodes `wanted` are bounded as tightly as possible in every box, even where their sign is settled.

    Without `floats`, each bound is worked out in rationals and then rounded outwards.
    """

    def __init__(self, query: Query, wanted: Sequence[int] = (), floats: bool = True) -> None:
        circuit, self.floats = query.circuit, FloatCircuit(query.circuit, floats)
        self.steps, self._tops, self._codes = np.array(circuit.steps), circuit.tops, 2 * len(circuit.conditions)
        self._assumed = np.array([circuit.domain, query.given, query.goal])
        self._exclusions = np.array(_exclusions(circuit), np.intp).reshape(-1, 2)
        self._junctions = [_Junctions(circuit, stage.switches.ravel().tolist()) for stage in self.floats.stages]
        self._last_junctions = _Junctions(circuit, self._assumed.tolist())
        read = set(self._exclusions.ravel() >> 1).union(self._last_junctions.read, *(j.read for j in self._junctions))
        self._signs = np.array([(node.positive, node.negative) for node in circuit.nodes], np.intp).reshape(-1, 2)
        self._is_wanted = np.isin(np.arange(len(circuit.nodes)), wanted)
        self._is_read = np.isin(self._signs >> 1, list(read)).any(axis=1) | self._is_wanted
        self._has_kink = np.array([node.rising != node.falling for node in circuit.nodes], bool)

    def root(self) -> Boxes:
        lower, upper = np.full((1, len(self._signs)), -1.0), np.ones((1, len(self._signs)))
        lower[0, : len(self._tops)], upper[0, : len(self._tops)] = 0, self._tops
        return Boxes(lower, upper)

    def tighten(self, boxes: Boxes, watch: Watcher | None = None, wanted: Array | None = None) -> Array:
        """Narrow the bounds in place. Return whether each box is shown to hold no point of the query.

        `wanted` (boxes, nodes) names the wanted nodes box by box.
        """
        wanted = self._is_wanted[None] if wanted is None else wanted
        proved = np.zeros((len(boxes.lower), self._codes), bool, order="F")
        proved[:, TRUE] = True
        enclosure = Enclosure(self.floats, *boxes, proved, _lean)
        for number, stage in enumerate(polling(self.floats.stages)):
            has_values = stage.slopes.any()  # No form reads a node that was made only for its sign.
            if number and (has_values or self._is_read[stage.nodes].any() or wanted[:, stage.nodes].any()):
                self._junctions[number].derive(proved)
                self._narrow(enclosure, number, watch, wanted)
                if has_values:
                    enclosure.enclose(number)
            if self._is_read[stage.nodes].any():
                self._derive_signs(boxes, stage.nodes, proved)
        for condition, excluded in self._exclusions.tolist():
            proved[:, excluded ^ 1] |= proved[:, condition]
        self._last_junctions.derive(proved)
        return np.logical_or.reduce(proved[:, self._assumed ^ 1], axis=1)

    def _derive_signs(self, boxes: Boxes, nodes: slice, proved: Array) -> None:
        low, high, (positive, negative) = boxes.lower[:, nodes], boxes.upper[:, nodes], self._signs[nodes].T
        proved[:, positive] |= low > 0
        proved[:, positive ^ 1] |= high <= 0
        proved[:, negative] |= high < 0
        proved[:, negative ^ 1] |= low >= 0

    def _narrow(self, enclosure: Enclosure, number: int, watch: Watcher | None, wanted: Array) -> None:
        """Bound a stage by intervals; then by back-substitution, where a sign or a slope that matters is still open."""
        nodes = self.floats.stages[number].nodes
        low, high, (least, most) = enclosure.lower[:, nodes], enclosure.upper[:, nodes], enclosure.interval(number)
        np.maximum(low, -rounded_up(-least), out=low)
        np.minimum(high, rounded_up(most), out=high)
        (most_rising, least_falling), (negated_rising, negated_falling) = enclosure.arms(number)
        is_loose = (most_rising != -negated_rising) | (least_falling != -negated_falling)
        is_open = is_loose | ((low < 0) & (high > 0) & (self._has_kink[nodes] | self._is_read[nodes]))
        all_boxes, all_targets = np.nonzero(is_open | wanted[:, nodes])
        for first in polling(range(0, len(all_boxes), _PAIRS_AT_ONCE)):
            pairs = all_boxes[first : first + _PAIRS_AT_ONCE], all_targets[first : first + _PAIRS_AT_ONCE]
            totals, pulls = enclosure.substituted(number, *pairs)
            totals = rounded_up(totals)
            high[pairs], low[pairs] = np.minimum(high[pairs], totals[0]), np.maximum(low[pairs], -totals[1])
            if watch is not None:
                watch(number, *pairs, totals, pulls)


def _exclusions(circuit: Circuit) -> list[tuple[Condition, ...]]:
    """Return the pairs of conditions that a link says are never both true, in both orders."""
    denied = (circuit.conditions[link >> 1] for link in circuit.links if link & 1)
    pairs = [junction.parts for junction in denied if isinstance(junction, Every) and len(junction.parts) == 2]
    return [*pairs, *(pair[::-1] for pair in pairs)]


class _Junctions:
    """The conjunctions beneath some conditions, in waves that each read only signs and earlier waves."""

    def __init__(self, circuit: Circuit, conditions: Iterable[Condition]) -> None:
        self.read, pending = {TRUE}, [condition >> 1 for condition in conditions]
        while pending:
            if (position := pending.pop()) not in self.read:
                self.read.add(position)
                if isinstance(junction := circuit.conditions[position], Every):
                    pending += [part >> 1 for part in junction.parts]
        depths: dict[int, int] = {}
        waves: dict[tuple[int, int], dict[Condition, tuple[Condition, ...]]] = {}
        for position in sorted(self.read - {TRUE}):
            if not isinstance(junction := circuit.conditions[position], Sign):
                depths[position] = 1 + max(depths.get(part >> 1, 0) for part in junction.parts)
                waves.setdefault((depths[position], len(junction.parts)), {})[2 * position] = junction.parts
        self._waves = [(np.array([*waves[key]]), np.array([*waves[key].values()]).T) for key in sorted(waves)]

    def derive(self, proved: Array) -> None:
        """A conjunction is true if all its parts are, and false if one is false."""
        for codes, parts in self._waves:
            proved[:, codes] = proved[:, parts].all(axis=1)
            proved[:, codes ^ 1] = proved[:, parts ^ 1].any(axis=1)
