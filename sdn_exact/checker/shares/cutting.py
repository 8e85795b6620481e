"""The exact weight of each outcome in one box, by cutting it wherever a sign that is needed changes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from typing import Any

from flint import fmpq, fmpq_mat

from sdn_exact.checker.polytope import rational, total
from sdn_exact.checker.shares.cells import CannotCut, Cell, Slab
from sdn_exact.encoding.circuit import Condition, Sign, Slope
from sdn_exact.encoding.event_circuit import EventCircuit
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.measure import CATEGORY, REAL, Bin
from sdn_solvers.stopping import poll, polling

MOST_CELLS = 100_000


class _Open(Exception):
    """The sign of a row is needed, and is not known to be the same throughout the cell. None if no cut can help."""

    def __init__(self, row: list[int] | None) -> None:
        self.row = row


class Cutter:
    """Holds a circuit's exact weights. The constant 1 is a last value of layer 0."""

    def __init__(self, circuit: EventCircuit) -> None:
        self.circuit = circuit
        self.weights: list[dict[int, Any]] = []
        for layer in polling(circuit.layers):
            forms = [circuit.nodes[node].form for node in layer.nodes]
            read = {depth: circuit.layers[depth].nodes for depth in layer.reads} | {0: [*range(circuit.inputs), ONE]}
            self.weights.append(
                {
                    depth: fmpq_mat([[fmpq(form.terms.get(v, 0), form.denominator) for v in nodes] for form in forms])
                    for depth, nodes in read.items()
                }
            )

    def weights_in(self, spans: Sequence[Sequence[int]], most_cells: int = MOST_CELLS) -> list[Any]:
        """Return the weight of each outcome in a box, as a share of the whole. Or raise `CannotCut`."""
        axes = self.circuit.axes
        pieces = [
            axis.pieces(start, stop)
            if axis.kind == REAL
            else [Bin(Fraction(start), Fraction(stop), axis.mass(start, stop))]
            for axis, (start, stop) in zip(axes, spans, strict=True)
        ]
        if math.prod(map(len, pieces)) > most_cells:
            raise CannotCut("a box holds too many bins")
        terms: list[list[Any]] = [[], [], []]
        for box in product(*pieces):
            mass, pending = rational(math.prod(piece.weight for piece in box)), [self._start(box)]
            while pending:
                poll()
                if (most_cells := most_cells - 1) < 0:
                    raise CannotCut("a box holds too many regions")
                part = pending.pop()
                try:
                    outcome = part.outcome()
                except _Open as needed:
                    pending += part.sides(needed.row)
                    continue
                if outcome is not None:
                    terms[outcome].append(mass * part.cell.share())
        return [*map(total, terms)]

    def _start(self, box: Sequence[Bin]) -> _Part:
        """Write each input as a row in coordinates from -1 to 1: one for each real axis, then the others that vary."""
        ends, reals = {}, []
        for axis, (start, stop, _) in zip(self.circuit.axes, box):
            if axis.kind == CATEGORY:
                for place, index in enumerate(axis.inputs):
                    is_allowed = start <= place < stop
                    ends[index] = Fraction(is_allowed and stop - start == 1), Fraction(is_allowed)
            else:
                last = stop if axis.kind == REAL else stop - 1
                ends[axis.inputs[0]] = start * Fraction(axis.step), last * Fraction(axis.step)
            if axis.kind == REAL:
                reals.append(axis.inputs[0])
        varying = [*reals, *(index for index, (low, high) in ends.items() if low < high and index not in reals)]
        inputs = fmpq_mat(len(ends) + 1, len(varying) + 1)
        inputs[len(ends), len(varying)] = 1
        for index, (low, high) in ends.items():
            inputs[index, len(varying)] = rational((low + high) / 2)
        for column, index in enumerate(varying):
            inputs[index, column] = rational((ends[index][1] - ends[index][0]) / 2)
        return _Part(self, len(reals), Slab(), {0: inputs}, {0: inputs.numer_denom()[0].tolist()}, {0: inputs}, {}, {})


class _Part:
    """A cell of the real axes, with all that is known to hold on it but for a set without volume.

    For some layers it has the pre-activations, the same as integer rows, and the values.
    """

    def __init__(self, cutter: Cutter, reals: int, cell: Cell, *known: dict[int, Any]) -> None:
        self._cutter, self._circuit, self._reals, self.cell, self._known = cutter, cutter.circuit, reals, cell, known
        self._preactivations, self._rows, self._values, self._slopes, self._truths = known
        self._open: dict[int, list[int] | None] = {}

    def outcome(self) -> int | None:
        """Return the number of the outcome that holds here. Being excluded is tried first, as it needs the least."""
        outcomes = reversed([*enumerate(self._circuit.outcomes)])
        return next((number for number, conditions in outcomes if self._holds(conditions[0])), None)

    def sides(self, row: list[int] | None) -> list[_Part]:
        if row is None:
            raise CannotCut("a sign depends on an integer or a category that varies in the box")
        cells = self.cell.sides(row)
        return [_Part(self._cutter, self._reals, cell, *map(dict.copy, self._known)) for cell in cells]

    def _holds(self, condition: Condition) -> bool:
        position = condition >> 1
        if position in self._open:
            raise _Open(self._open[position])
        if position not in self._truths:
            sign = self._circuit.conditions[position]
            try:
                self._truths[position] = self._has(sign) if isinstance(sign, Sign) else self._all_hold(2 * position)
            except _Open as needed:
                self._open[position] = needed.row
                raise
        return bool(self._truths[position] != bool(condition & 1))

    def _all_hold(self, conjunction: Condition) -> bool:
        rows = []
        for part in self._circuit.parts[conjunction]:
            try:
                if not self._holds(part):
                    return False
            except _Open as needed:
                rows.append(needed.row)
        if rows:
            raise _Open(next(filter(None, rows), None))
        return True

    def _has(self, sign: Sign) -> bool:
        depth, place = self._circuit.places[sign.node]
        self._preactivation(depth)
        row = [sign.sign * int(entry) for entry in self._rows[depth][place]]
        real_row, reach = [*row[: self._reals], row[-1]], sum(map(abs, row[self._reals : -1]))
        low, high = self.cell.extent(real_row)
        if high + reach <= 0:
            return False
        if low - reach > 0 or (low - reach == 0 and low < high):
            return True
        raise _Open(None if reach else real_row)

    def _preactivation(self, depth: int) -> Any:
        if depth not in self._preactivations:
            first, *rest = (matrix * self._value(read) for read, matrix in self._cutter.weights[depth].items())
            self._preactivations[depth] = sum(rest, first)
            self._rows[depth] = self._preactivations[depth].numer_denom()[0].tolist()
        return self._preactivations[depth]

    def _value(self, depth: int) -> Any:
        if depth not in self._values:
            rows = zip(map(self._slope, self._circuit.layers[depth].nodes), self._preactivation(depth).tolist())
            self._values[depth] = fmpq_mat([[slope * entry for entry in row] for slope, row in rows])
        return self._values[depth]

    def _slope(self, index: int) -> Any:
        if index not in self._slopes:
            node = self._circuit.nodes[index]
            rising, falling = self._chosen(node.rising), self._chosen(node.falling)
            try:
                slope = rising if rising == falling or self._has(Sign(index, 1)) else falling
            except _Open:
                if self._has(Sign(index, -1)):  # It raises too, unless z is never negative.
                    raise
                slope = rising
            self._slopes[index] = rational(slope)
        return self._slopes[index]

    def _chosen(self, slope: Slope) -> Fraction:
        return slope.first if self._holds(slope.if_first) else slope.second
