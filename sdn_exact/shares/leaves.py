"""Weighing a batch of boxes: bounds on each outcome, by floats or by exact cutting, and where to cut next."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.checker.shares.boxes import START, STOP, Boxes
from sdn_exact.checker.shares.cells import CannotCut
from sdn_exact.checker.shares.chances import Chances
from sdn_exact.checker.shares.linear_bounds import Signs
from sdn_exact.checker.shares.tree import EXACT
from sdn_exact.encoding.event_circuit import EventCircuit
from sdn_exact.encoding.measure import REAL
from sdn_exact.shares.propagation import bound_boxes
from sdn_exact.shares.tree import MIXED, Leaves, exact_leaf, float_masses
from sdn_exact.shares.volumes import positive_shares
from sdn_exact.shares.workspace import Findings, findings, flatten, workspace
from sdn_solvers.compiled import call
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY

_LEAST_CELL_BITS, _USUAL_CELL_BITS, _MOST_CELL_BITS = 6, 10, 14
_CELLS_AN_AXIS = 6  # in the gap between a node's two forms
_FEW_KINKS, _HALVINGS_BEFORE_CUTTING = 6, 3
_CELLS_AT_A_TIE, _CELLS_A_BOX = 64, 5000
_THINNEST = 2.0**-12
TUNE = dict(power=0.5, floor=0.1, joint=0.01)


class _OpenSigns(NamedTuple):
    """For each box, about the tested signs that are not decided in it."""

    count: Array
    ties: Array  # how many are 0 throughout, as far as floats can tell
    pull: Array  # (boxes, inputs): each input's share in their range
    blur: Array  # the gap between their two forms, as a share of their range


class Scale:
    """Weighs boxes of one event."""

    def __init__(self, circuit: EventCircuit) -> None:
        self.circuit, self.flat = circuit, flatten(circuit)
        axes = circuit.axes
        is_read = self.flat.magnitudes[: circuit.inputs].any(axis=1) | self.flat.nodes["is_switch"][: circuit.inputs]
        is_read[[node for node in circuit.tested if node < circuit.inputs]] = True
        self._members = np.zeros((circuit.inputs, len(axes)))
        for number, axis in enumerate(axes):
            self._members[list(axis.inputs), number] = 1
        self._is_read = is_read @ self._members > 0
        self._is_real = np.array([axis.kind == REAL for axis in axes], bool)
        self._sizes = np.array([axis.size for axis in axes], float)

    def signs(self, spans: Array) -> tuple[Signs, Findings]:
        circuit, boxes = self.circuit, Boxes(self.circuit.axes, spans)
        found, signs = findings(len(spans), len(circuit.tested), circuit.inputs), Signs(circuit, boxes)
        call(bound_boxes, self.flat, workspace(self.flat), boxes.origin, boxes.width, boxes.allowed, found)
        for node, ends, forms in zip(circuit.tested, found.ends, found.forms):
            (signs.low[node], signs.high[node]), signs.forms[node] = ends, forms
        return signs, found

    def weigh(self, spans: Array, exactly: bool) -> Leaves:
        """Bound the outcomes in each box. `exactly` asks for exact cutting wherever a box is simple enough."""
        masses = float_masses(self.circuit.axes, spans)
        lengths, (signs, found) = spans[..., STOP] - spans[..., START], self.signs(spans)
        undecided = _open_signs(signs, found)
        bits = _cell_bits(undecided, lengths, masses)
        least = Chances(signs, 1 << bits, positive_shares).outcomes()
        outcomes = np.where((least == 1).any(axis=1), least.argmax(axis=1), MIXED).astype(np.int8)
        is_open = (outcomes == MIXED) & (masses > 0)
        cuts = np.where(is_open, self._cuts(found, undecided, lengths, bits, exactly), -1)
        least[:, 2] = 1 - least[:, 2]
        leaves = Leaves(spans, masses[:, None] * least, cuts, (-bits).astype(np.int8), outcomes, {})
        budgets = self._budgets(found, undecided, lengths, exactly)
        self._cut_exactly(leaves, np.where(is_open, np.where(cuts < 0, _CELLS_A_BOX, budgets), 0))
        return leaves

    def _cuts(self, found: Findings, undecided: _OpenSigns, lengths: Array, bits: Array, exactly: bool) -> Array:
        """Choose the axis that loosens the bounds most, and prefer one across the boundary, which may decide a half."""
        if not lengths.size:
            return np.full(len(lengths), -1)
        blame, pull = self._by_axis(found.blame, lengths), self._by_axis(undecided.pull, lengths)
        coarseness = (lengths > 1).sum(axis=1) / 2.0**bits * ~self._is_real.all() + TUNE["joint"] * (
            undecided.count > 1
        )
        scores = (blame + (coarseness[:, None] + 1e-9) * pull) * (pull + TUNE["floor"]) ** TUNE["power"]
        widths = np.where(self._is_read & (lengths > 1), lengths / self._sizes, 0)
        if exactly:  # Exact cutting needs the integers and categories fixed.
            widths[np.ix_(widths[:, ~self._is_real].any(axis=1), self._is_real)] = 0
        # The scores are guesses. Keeping every side in proportion makes the bounds meet whatever they say.
        is_fit = (widths > 0) & (~self._is_real | (widths >= _THINNEST * widths.max(axis=1, keepdims=True)))
        cuts = np.where(is_fit, scores + TINY * widths, -1).argmax(axis=1)
        return np.where(is_fit.any(axis=1), cuts, -1)

    def _by_axis(self, amounts: Array, lengths: Array) -> Array:
        """Add up amounts by axis. A group moves a form only as far as two of its options differ."""
        if len(self._members) == len(self._sizes):
            return amounts
        return amounts @ self._members / np.where(self._members.sum(axis=0) > 1, np.maximum(lengths / 2, 1), 1)

    def _budgets(self, found: Findings, undecided: _OpenSigns, lengths: Array, exactly: bool) -> Array:
        """Return how many cells to spend on cutting each box exactly."""
        is_tie = (undecided.ties == undecided.count) | ((undecided.ties > 0) & (found.kinks == 0))
        budgets = np.where(is_tie, _CELLS_AT_A_TIE, 0)
        if exactly:
            sides = (lengths / self._sizes)[:, self._is_real & self._is_read]
            is_small = sides.prod(axis=1) <= 2.0 ** (-_HALVINGS_BEFORE_CUTTING * sides.shape[1])
            is_fixed = (lengths[:, self._is_read & ~self._is_real] == 1).all(axis=1)
            budgets[is_fixed & (is_small | (found.kinks <= _FEW_KINKS))] = _CELLS_A_BOX
        return budgets

    def _cut_exactly(self, leaves: Leaves, budgets: Array) -> None:
        if budgets.any():
            from sdn_exact.checker.shares.cutting import Cutter

            cutter = Cutter(self.circuit)
        for row in np.flatnonzero(budgets).tolist():
            with suppress(CannotCut):
                weights: list[Any] = cutter.weights_in(leaves.spans[row].tolist(), budgets[row])
                leaves.exact[row], leaves.weights[row], leaves.outcomes[row] = exact_leaf(
                    self.circuit.axes, leaves.spans[row], weights
                )
                leaves.cuts[row], leaves.codes[row] = -1, EXACT


def _open_signs(signs: Signs, found: Findings) -> _OpenSigns:
    circuit, low, high = signs.circuit, found.ends[:, 0], found.ends[:, 1]
    spacings = np.array([circuit.spacings[node] for node in circuit.tested]).reshape(-1, 1)
    is_open = (low <= 0) & (high >= 0) & (np.maximum(high, -low) > spacings)
    is_tie = is_open & (high - low <= 4 * found.slacks)
    ones, above, below = np.ones(circuit.inputs), found.forms[:, :, 0], found.forms[:, :, 1]
    slopes, gap = abs(above[..., :-1] - below[..., :-1]) / 2, above + below
    spread = slopes @ ones + TINY
    blur = np.where(is_open, (gap[..., -1] + gap[..., :-1] @ ones / 2) / spread, 0).max(axis=0, initial=0)
    pull = np.einsum("tb,tbi->bi", is_open / spread, slopes)
    count = is_open.sum(axis=0)
    return _OpenSigns(count, is_tie.sum(axis=0), pull / np.maximum(count, 1)[:, None], blur)


def _cell_bits(undecided: _OpenSigns, lengths: Array, masses: Array) -> Array:
    """Make the cells of a convolution fine beside the looseness of the forms, as far as the box's weight is worth it."""
    wanted = np.log2(_CELLS_AN_AXIS * ((lengths > 1).sum(axis=1) + 1) / np.maximum(undecided.blur, TINY))
    most = np.maximum(_MOST_CELL_BITS + np.log2(masses + TINY) / 4, _USUAL_CELL_BITS)
    return np.maximum(np.minimum(wanted, most).round(), _LEAST_CELL_BITS).astype(np.int64)
