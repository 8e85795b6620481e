"""Checking the arithmetic of many steps at once: in floats where those decide it, and otherwise exactly."""

from __future__ import annotations

from array import array
from fractions import Fraction
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.checker.batches import batched
from sdn_exact.checker.branch_bounds import Bounder, StatedBound, refutes
from sdn_exact.checker.float_bounds import Enclosure, FloatCircuit
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import Circuit
from sdn_exact.obligations.rejection import Rejected
from sdn_solvers.matrix import Array

_ENTRIES_AT_ONCE, _PULLS_AT_ONCE = 2**20, 2**14
_FEWEST_NODES_FOR_FLOATS = 12
_LOWER, _WEIGHT, _UPPER = -1, 0, 1


class _Entries(NamedTuple):
    """Bounds and weights, each with the row of its step in a batch. A bound's kind is its side."""

    rows: Array
    kinds: Array
    nodes: Array
    values: Array

    def where(self, chosen: Array | slice) -> _Entries:
        return _Entries(*(column[chosen] for column in self))


class Inferences:
    """Steps whose arithmetic is still to be checked. Each is a row, with the bounds and truths of its branch."""

    def __init__(self, case: int) -> None:
        self.case, self.steps = case, list[int]()
        self.lower, self.upper, self.known = array("d"), array("d"), array("b")
        self.refutations: list[int] = []  # their rows
        self.whole_weights: dict[int, dict[int, Fraction]] = {}  # for the rows whose weights are not all floats
        self._lists, self._nodes, self._values = array("q"), array("q"), array("d")

    def add_bounds(self, step: int, branch: Branch, lower: Any, upper: Any) -> list[tuple[array[int], array[float]]]:
        """Add a step with two lists of pairs. Return the nodes and the numbers of each, as they will be checked."""
        self._add_row(step, branch)
        return [self._add_pairs(_LOWER, lower), self._add_pairs(_UPPER, upper)]

    def add_refutation(self, step: int, branch: Branch, weights: Any) -> None:
        row = len(self.steps)
        self._add_row(step, branch)
        self.refutations.append(row)
        try:
            self._add_pairs(_WEIGHT, weights)
        except TypeError:
            self._add_pairs(_WEIGHT, [(node, 0) for node, _ in weights])
            self.whole_weights[row] = {k: Fraction(int(w, 16) if type(w) is str else float(w)) for k, w in weights}

    def entries(self) -> _Entries:
        rows, kinds, lengths = np.asarray(self._lists).reshape(-1, 3).T
        return _Entries(rows.repeat(lengths), kinds.repeat(lengths), np.asarray(self._nodes), np.asarray(self._values))

    def states(self) -> list[Array]:
        """Return the lower bounds, the upper ones and the truths, with a row for each step."""
        return [np.asarray(entries).reshape(len(self.steps), -1) for entries in (self.lower, self.upper, self.known)]

    def rejection(self, row: int, reason: str) -> Rejected:
        return Rejected(f"case {self.case}, step {self.steps[row]}: {reason}")

    def _add_row(self, step: int, branch: Branch) -> None:
        self.steps.append(step)
        self.lower.extend(branch.lower)
        self.upper.extend(branch.upper)
        self.known.extend(branch.known)

    def _add_pairs(self, kind: int, pairs: Any) -> tuple[array[int], array[float]]:
        firsts, seconds = zip(*pairs, strict=True) if pairs != [] else ((), ())
        nodes, values = array("q", firsts), array("d", seconds)
        self._lists.extend((len(self.steps) - 1, kind, len(nodes)))
        self._nodes += nodes
        self._values += values
        return nodes, values


class InferenceChecker:
    """Without `floats`, the exact rules decide everything."""

    def __init__(self, circuit: Circuit, floats: bool = True) -> None:
        self.circuit, self._uses_floats = circuit, floats and len(circuit.nodes) >= _FEWEST_NODES_FOR_FLOATS

    @cached_property
    def _floats(self) -> FloatCircuit:
        return FloatCircuit(self.circuit)

    @cached_property
    def _bounder(self) -> Bounder:
        return Bounder(self.circuit)

    def __call__(self, batch: Inferences) -> None:
        """Raise `Rejected` for the first step that does not hold."""
        entries, states = batch.entries(), batch.states()
        self._require_well_formed(batch, entries)
        is_unproved, unrefuted = entries.kinds != _WEIGHT, np.array(batch.refutations, np.intp)
        if self._uses_floats:
            with np.errstate(all="ignore"):  # Huge weights overflow, which proves nothing.
                is_unproved, unrefuted = self._left_by_floats(states, entries, unrefuted)
        for row in sorted({*entries.rows[is_unproved].tolist(), *unrefuted.tolist()}):
            branch = Branch(self.circuit, *(state[row].tolist() for state in states))
            own = slice(*np.searchsorted(entries.rows, [row, row + 1]))
            _, sides, nodes, values = (column.tolist() for column in entries.where(own))
            if row in unrefuted:
                weights = batch.whole_weights.get(row) or dict(zip(nodes, map(Fraction, values)))
                if not refutes(branch, weights):
                    raise batch.rejection(row, "the weights do not refute the branch")
            bounds = compress(map(StatedBound, nodes, sides, values), is_unproved[own])
            for some in batched(bounds, _ENTRIES_AT_ONCE // (len(self.circuit.nodes) + 1) + 1):
                for node, side, _ in self._bounder.unproved(branch, some):
                    name = "upper" if side > 0 else "lower"
                    raise batch.rejection(row, f"the {name} bound on node {node} does not follow")

    def _require_well_formed(self, batch: Inferences, entries: _Entries) -> None:
        rows, kinds, nodes, values = entries
        for is_right, reason in (
            ((self.circuit.inputs <= nodes) & (nodes < len(self.circuit.nodes)), "it cites a node that has no form"),
            ((kinds == _WEIGHT) | (abs(values) <= 4), "a bound is not a number from -4 to 4"),
            (np.isfinite(values), "a weight is not a finite number"),
        ):
            if not is_right.all():
                raise batch.rejection(rows[is_right.argmin()], reason)

    def _left_by_floats(self, states: list[Array], entries: _Entries, refutations: Array) -> tuple[Array, Array]:
        """Return whether each entry is a bound that floats do not show, and the refutations that they do not."""
        reads = np.zeros(len(states[0]), np.intp)
        np.maximum.at(reads, entries.rows, self._floats.reads[entries.nodes])
        reads[refutations] = len(self.circuit.nodes)
        is_kept = ~self._is_served_by_next(states, reads)
        branches = np.cumsum(is_kept) - is_kept  # for each row, the number of the first kept one from there on
        enclosure = Enclosure.of_branches(self._floats, *(state[is_kept] for state in states))
        entries, is_weight = entries._replace(rows=branches[entries.rows]), entries.kinds == _WEIGHT
        is_unproved = _unproved_bounds(enclosure, entries)
        if len(refutations):
            weights, (rows, _, nodes, values) = np.zeros(enclosure.lower.shape), entries.where(is_weight)
            weights[rows, nodes] = values
            refutations = refutations[~enclosure.are_refuted(weights)[branches[refutations]]]
        return is_unproved, refutations

    def _is_served_by_next(self, states: list[Array], reads: Array) -> Array:
        """Decide for each row whether the next one's branch can stand in for its own, as it mostly can after bounds.

        A row relies on the bounds and slopes of its first `reads` nodes alone. The next must agree with it on those,
        and rely on them too, so that whatever stands in for that one agrees as well. A refutation keeps its branch.
        """
        (lower, upper, known), count = states, len(self.circuit.nodes)
        moved = np.where((lower[1:] != lower[:-1]) | (upper[1:] != upper[:-1]), np.arange(count), count).min(axis=1)
        switched = np.where(known[1:] != known[:-1], self._floats.first_switched, count).min(axis=1)
        is_served = (reads[:-1] <= np.minimum(moved, switched)) & (reads[:-1] <= reads[1:]) & (reads[:-1] < count)
        return np.append(is_served, False)


def _unproved_bounds(enclosure: Enclosure, entries: _Entries) -> Array:
    """Enclose every stage, and return whether each entry is a bound that does not follow. Its row is its branch."""
    branches, sides, nodes, values = entries
    is_unproved, limits = sides != _WEIGHT, sides * values
    for number, stage in enumerate(enclosure.circuit.stages[1:], 1):
        least, most = enclosure.interval(number)
        here = np.flatnonzero((stage.nodes.start <= nodes) & (nodes < stage.nodes.stop) & is_unproved)
        pairs, width = (branches[here], nodes[here] - stage.nodes.start), len(stage.bias)
        is_unproved[here] = ~(np.where(sides[here] > 0, most[pairs], -least[pairs]) <= limits[here])
        is_wanted = np.zeros(least.shape, bool)  # Both bounds of a node come from one substitution.
        is_wanted[pairs[0][is_unproved[here]], pairs[1][is_unproved[here]]] = True
        wanted, size = np.nonzero(is_wanted), max(_PULLS_AT_ONCE // width, 64)
        for first in range(0, len(wanted[0]), size):
            some = wanted[0][first : first + size], wanted[1][first : first + size]
            totals, _ = enclosure.substituted(number, *some)
            most[some], least[some] = totals[0], -totals[1]
        is_unproved[here] &= ~(np.where(sides[here] > 0, most[pairs], -least[pairs]) <= limits[here])
        enclosure.enclose(number)
    return is_unproved
