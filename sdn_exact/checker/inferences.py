"""Checking the arithmetic of many steps at once: in floats where those decide it, and otherwise exactly."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.checker.batches import batched
from sdn_exact.checker.branch_bounds import Bounder, StatedBound, refutes
from sdn_exact.checker.float_bounds import Enclosure, FloatCircuit
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import Circuit
from sdn_exact.obligations.rejection import Rejected
from sdn_solvers.matrix import Array

_ENTRIES_AT_ONCE, _PAIRS_AT_ONCE = 2**20, 512
_FEWEST_NODES_FOR_FLOATS = 12


class Inference(NamedTuple):
    """A step whose arithmetic is still to be checked, with the bounds and truths of its branch."""

    place: str
    state: tuple[Any, Any, Any]
    weights: dict[int, float | int] | None
    bounds: list[tuple[int, int, float]]  # as in `StatedBound`


class InferenceChecker:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit

    @cached_property
    def _floats(self) -> FloatCircuit:
        return FloatCircuit(self.circuit)

    @cached_property
    def _bounder(self) -> Bounder:
        return Bounder(self.circuit)

    def __call__(self, inferences: Sequence[Inference]) -> None:
        """Raise `Rejected` for the first that does not hold."""
        if len(self.circuit.nodes) >= _FEWEST_NODES_FOR_FLOATS:
            with np.errstate(all="ignore"):  # Huge weights overflow, which proves nothing.
                inferences = self._left_by_floats(inferences)
        for place, state, weights, bounds in inferences:
            branch = Branch(self.circuit, *state)
            if weights is not None and not refutes(branch, {k: Fraction(weight) for k, weight in weights.items()}):
                raise Rejected(f"{place}: the weights do not refute the branch")
            for some in batched(bounds, _ENTRIES_AT_ONCE // (len(self.circuit.nodes) + 1) + 1):
                for node, side, _ in self._bounder.unproved(branch, [StatedBound(*bound) for bound in some]):
                    raise Rejected(
                        f"{place}: the {'upper' if side > 0 else 'lower'} bound on node {node} does not follow"
                    )

    def _left_by_floats(self, inferences: Sequence[Inference]) -> list[Inference]:
        """Return the refutations, and the bounds, that floats do not show."""
        lower, upper, known = (np.array(arrays) for arrays in zip(*(inference.state for inference in inferences)))
        proved = np.stack([known > 0, known < 0], axis=2).reshape(len(known), -1)
        enclosure = Enclosure(self._floats, lower, upper, proved, lambda share: share > 0.5)
        stated = [(row, *bound) for row, inference in enumerate(inferences) for bound in inference.bounds]
        is_unproved = _unproved_bounds(enclosure, np.array(stated).reshape(-1, 4))
        left = [inference._replace(bounds=[]) for inference in inferences]
        for row, node, side, value in (stated[place] for place in np.flatnonzero(is_unproved)):
            left[row].bounds.append((node, side, value))
        weights = np.zeros(lower.shape)
        for row, inference in enumerate(inferences):
            if inference.weights and int not in map(type, inference.weights.values()):
                weights[row, list(inference.weights)] = list(inference.weights.values())
        pairs = zip(left, enclosure.are_refuted(weights))
        return [one for one, is_refuted in pairs if one.bounds or (one.weights is not None and not is_refuted)]


def _unproved_bounds(enclosure: Enclosure, stated: Array) -> Array:
    """Enclose every stage. `stated` has a row (branch, node, side, value) for each bound."""
    (branches, nodes, sides), limits = stated[:, :3].T.astype(np.intp), stated[:, 2] * stated[:, 3]
    is_unproved = np.ones(len(stated), bool)
    for number, stage in enumerate(enclosure.circuit.stages[1:], 1):
        least, most = enclosure.interval(number)
        here = np.flatnonzero((stage.nodes.start <= nodes) & (nodes < stage.nodes.stop))
        pairs = branches[here], nodes[here] - stage.nodes.start
        is_unproved[here] = ~(np.where(sides[here] > 0, most[pairs], -least[pairs]) <= limits[here])
        here = here[is_unproved[here]]
        for some in (here[first : first + _PAIRS_AT_ONCE] for first in range(0, len(here), _PAIRS_AT_ONCE)):
            width = len(stage.bias)  # Both bounds of a node come from one substitution.
            distinct, places = np.unique(branches[some] * width + nodes[some] - stage.nodes.start, return_inverse=True)
            totals, _ = enclosure.substituted(number, *np.divmod(distinct, width))
            is_unproved[some] = ~(np.where(sides[some] > 0, *totals[:, places]) <= limits[some])
        enclosure.enclose(number)
    return is_unproved
