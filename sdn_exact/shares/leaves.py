"""Weighing a batch of boxes: bounds on each outcome, by floats or by exact cutting, and where to cut next."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.shares.boxes import START, STOP, Boxes
from sdn_exact.checker.shares.cells import CannotCut
from sdn_exact.checker.shares.chances import Chances
from sdn_exact.checker.shares.cutting import Cutter
from sdn_exact.checker.shares.linear_bounds import Signs
from sdn_exact.checker.shares.tails import TRIM_LEVELS, deviations_of
from sdn_exact.checker.shares.tree import BITS_A_LEVEL, EXACT
from sdn_exact.encoding.event_circuit import EventCircuit
from sdn_exact.encoding.measure import REAL
from sdn_exact.shares.propagation import bound_boxes
from sdn_exact.shares.tree import GAP, MIXED, Leaves, exact_leaf, float_masses
from sdn_exact.shares.volumes import HalfSpaces
from sdn_exact.shares.workspace import Batch, Findings, findings, flatten, workspace
from sdn_solvers.compiled import call
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY

_LEAST_CELL_BITS, _USUAL_CELL_BITS, _MOST_CELL_BITS = 6, 10, 14
_CELLS_AN_AXIS = 8  # in the gap between a node's two forms
_FEW_KINKS, _HALVINGS_BEFORE_CUTTING = 6, 3
_CELLS_AT_A_TIE, _CELLS_A_BOX = 64, 5000
_THINNEST = 2.0**-12
_AXES_TO_TRIM, _FIRST_TRIM, _HARDEST_TRIM = 4, 6, 3
_TRIMMED_SHARES = 0.1, 0.25, 0.7  # of a box's gap: little, much and most
_MANY_NODES = 2000


class _OpenSigns(NamedTuple):
    """For each box, about the tested signs that are not decided in it."""

    number: Array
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
        self._is_worth_trimming = self._is_read.sum() >= _AXES_TO_TRIM
        self._sizes = np.array([axis.size for axis in axes], float)

    def first_trims(self) -> Array:
        """Return the level at which to trim the whole domain. With few axes, the ends of a range are not rare."""
        return np.array([_FIRST_TRIM if self._is_worth_trimming else 0])

    def signs(self, spans: Array, trims: Array) -> tuple[Signs, Findings]:
        circuit, boxes = self.circuit, Boxes(self.circuit.axes, spans)
        found, signs = findings(len(spans), len(circuit.tested), circuit.inputs), Signs(circuit, boxes)
        batch = Batch(boxes.origin, boxes.width, boxes.allowed, boxes.fineness, boxes.is_even, deviations_of(trims))
        call(bound_boxes, self.flat, workspace(self.flat), batch, found, is_long=len(self.flat.bias) > _MANY_NODES)
        for node, ends, forms in zip(circuit.tested, found.ends, found.forms):
            (signs.low[node], signs.high[node]), signs.forms[node] = ends, forms
        signs.lost = found.lost
        return signs, found

    def weigh(self, spans: Array, trims: Array, exactly: bool) -> Leaves:
        """Bound the outcomes in each box. `exactly` asks for exact cutting wherever a box is simple enough."""
        leaves, budgets, trimmed_share = self._in_floats(spans, trims, exactly)
        # Where trimming lost most of what is undecided, a box may well be decided without it.
        again = np.flatnonzero(trimmed_share > _TRIMMED_SHARES[-1])
        if len(again):
            plain, plain_budgets, _ = self._in_floats(spans[again], np.zeros(len(again), np.int64), exactly)
            is_better = plain.weights @ GAP < leaves.weights[again] @ GAP
            for old, new in zip((*leaves[:-1], budgets), (*plain[:-1], plain_budgets)):
                if old is not leaves.trims:
                    old[again[is_better]] = new[is_better]
        self._cut_exactly(leaves, budgets)
        return leaves

    def _in_floats(self, spans: Array, trims: Array, exactly: bool) -> tuple[Leaves, Array, Array]:
        """Return the leaves, the cells to spend on cutting each exactly, and how much of its gap is due to trimming."""
        masses = float_masses(self.circuit.axes, spans)
        lengths, (signs, found) = spans[..., STOP] - spans[..., START], self.signs(spans, trims)
        undecided = _open_signs(signs, found)
        bits = _cell_bits(undecided, lengths, masses)
        least = Chances(signs, 1 << bits, HalfSpaces(signs.boxes).positive_shares).outcomes()
        outcomes = np.where((least == 1).any(axis=1), least.argmax(axis=1), MIXED).astype(np.int16)
        is_open = (outcomes == MIXED) & (masses > 0)
        cuts = np.where(is_open, self._cuts(found, undecided, lengths, bits, exactly), -1)
        trimmed_share = found.lost * np.maximum((least > 0).sum(axis=1), 1) / np.maximum(1 - least.sum(axis=1), TINY)
        codes, least[:, 2] = -(BITS_A_LEVEL * trims + bits).astype(np.int16), 1 - least[:, 2]
        leaves = Leaves(spans, masses[:, None] * least, cuts, _next_trims(trims, trimmed_share), codes, outcomes, {})
        budgets = np.where(cuts < 0, _CELLS_A_BOX, self._budgets(found, undecided, lengths, exactly))
        return leaves, np.where(is_open, budgets, 0), trimmed_share

    def _cuts(self, found: Findings, undecided: _OpenSigns, lengths: Array, bits: Array, exactly: bool) -> Array:
        """Choose the axis that loosens the bounds most, through the kinks or through the cells of a convolution."""
        if not lengths.size:
            return np.full(len(lengths), -1)
        blame, pull = self._by_axis(found.blame, lengths), self._by_axis(undecided.pull, lengths)
        coarseness = 0 if self._is_real.all() else (lengths > 1).sum(axis=1, keepdims=True) / 2.0 ** bits[:, None]
        scores = blame + (coarseness + 1e-9) * pull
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
        is_tie = (undecided.ties > 0) & ((undecided.ties == undecided.number) | (found.kinks == 0))
        budgets = np.where(is_tie, _CELLS_AT_A_TIE, 0)
        if exactly:
            sides = (lengths / self._sizes)[:, self._is_real & self._is_read]
            is_small = sides.prod(axis=1) <= 2.0 ** (-_HALVINGS_BEFORE_CUTTING * sides.shape[1])
            is_fixed = (lengths[:, self._is_read & ~self._is_real] == 1).all(axis=1)
            budgets[is_fixed & (is_small | (found.kinks <= _FEW_KINKS))] = _CELLS_A_BOX
        return budgets

    def _cut_exactly(self, leaves: Leaves, budgets: Array) -> None:
        if not budgets.any():
            return
        cutter = Cutter(self.circuit)
        for row in np.flatnonzero(budgets).tolist():
            with suppress(CannotCut):
                weights = cutter.weights_in(leaves.spans[row].tolist(), budgets[row])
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
    """Make the cells of a convolution fine beside the looseness of the forms, if the box's weight is worth it."""
    wanted = np.log2(_CELLS_AN_AXIS * ((lengths > 1).sum(axis=1) + 1) / np.maximum(undecided.blur, TINY))
    most = np.maximum(_MOST_CELL_BITS + np.log2(masses + TINY) / 4, _USUAL_CELL_BITS)
    return np.maximum(np.minimum(wanted, most).round(), _LEAST_CELL_BITS).astype(np.int64)


def _next_trims(trims: Array, trimmed_share: Array) -> Array:
    """Trim less where that is much of the gap, and more where it is little."""
    moves = np.digitize(trimmed_share, _TRIMMED_SHARES) - 1
    return np.where(trims > 0, np.clip(trims + moves, _HARDEST_TRIM, TRIM_LEVELS - 1), 0)
