"""Evidence against many alternatives of a formula at once: `BoxRule` bounds their comparisons in their own boxes.

The evidence is a text for each level of halving. The first has a character for each alternative, and each later one
has two for each box that the one before it cut. The characters are those of `halves`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from sdn_exact.checker.box_bounds import Boxes, BoxRule
from sdn_exact.checker.halves import CLOSED, CUTS, OPEN
from sdn_exact.checker.stream import RecordReader
from sdn_exact.encoding.alternatives import Alternatives, Demand
from sdn_exact.encoding.circuit import TRUE, Circuit
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.query import Claim, Query
from sdn_exact.encoding.steps import Step
from sdn_exact.obligations.rejection import Rejected, need
from sdn_solvers.matrix import Array, nearest_float
from sdn_solvers.stopping import polling

MOST_ENTRIES = 2**24
"""Of a level: its boxes times the coordinates."""
_NODES_AT_ONCE = 100_000

Direction = tuple[tuple[int, int], ...]
"""The terms of a form without its constant, in order. They have no common factor, and the last is positive."""


class Level(NamedTuple):
    """Boxes of a circuit's inputs, each with the number of its alternative."""

    numbers: Array
    boxes: Boxes

    def part(self, rows: Array | slice) -> Level:
        return Level(self.numbers[rows], Boxes(self.boxes.lower[rows], self.boxes.upper[rows]))


class AlternativeRule:
    """One circuit of the formula's values, on its whole space, serves every alternative."""

    def __init__(self, alternatives: Alternatives, floats: bool = True) -> None:
        claim, self.alternatives, self._floats = alternatives.claim, alternatives, floats
        self.circuit = Circuit(claim.space)
        self._values, _ = replace(claim, program=claim.program.with_truths([Step("and")])).build(self.circuit)
        self._latest: _DirectionBounds | None = None

    def roots(self) -> Level:
        """Return each alternative's box, cut to the circuit's. It is empty if a lower bound is above an upper one."""
        circuit, count = self.circuit, len(self.alternatives.own)
        need(count * len(circuit.variables) <= MOST_ENTRIES, "the alternatives have too many bounds")
        lower, upper = self.alternatives.boxes(range(count), circuit.variables)
        return Level(np.arange(count), Boxes(lower.clip(0, 2), upper.clip(-1, circuit.tops)))

    def halved(self, level: Level, chosen: Array, inputs: Array) -> Level:
        need(2 * len(chosen) * len(self.circuit.variables) <= MOST_ENTRIES, "a level has too many boxes")
        return Level(level.numbers[chosen].repeat(2), level.boxes.halved(chosen, inputs, np.array(self.circuit.steps)))

    def refutes(self, level: Level) -> Array:
        """Return whether each box is shown to hold no point of its alternative."""
        is_refuted: Array = np.asarray((level.boxes.lower > level.boxes.upper).any(axis=1))
        rows, size = np.flatnonzero(~is_refuted), _NODES_AT_ONCE // (len(self.circuit.nodes) + 100) + 1
        for first in polling(range(0, len(rows), size)):
            is_refuted[rows[first : first + size]] = self._has_unmet_demand(level.part(rows[first : first + size]))
        return is_refuted

    def _has_unmet_demand(self, level: Level) -> list[bool]:
        shared, own = self.alternatives.shared.demands, self.alternatives.own
        demands: list[list[Demand]] = [shared + own[number].demands for number in level.numbers.tolist()]
        forms = [[form for demand in row for option in demand for form in option] for row in demands]
        split = {form: _split(form) for row in forms for form in row}
        directions = sorted({direction for direction, _, _ in split.values()})
        if self._latest is None or not self._latest.nodes.keys() >= set(directions):
            self._latest = _DirectionBounds(self.circuit, self._values, directions, self._floats)
        tests = {form: self._latest.test(*parts) for form, parts in split.items()}
        ceilings = self._latest.ceilings(level.boxes, [[tests[form][0] for form in row] for row in forms])
        return [
            any(all(any(highs[tests[f][0]] < tests[f][1] for f in option) for option in demand) for demand in row)
            for row, highs in zip(demands, ceilings.tolist())
        ]


def _split(form: Form) -> tuple[Direction, int, int]:
    """Return (d, a, b), such that the form is a positive multiple of a · d + b."""
    terms = sorted(term for term in form.terms.items() if term[0] != ONE)
    factor = math.gcd(*(weight for _, weight in terms))
    factor = -factor if terms and terms[-1][1] < 0 else factor
    return tuple((value, weight // factor) for value, weight in terms), factor, form.terms.get(ONE, 0)


class _DirectionBounds:
    """The circuit with a node for each direction that is not 0 throughout: the direction is s · z, with s > 0."""

    def __init__(self, circuit: Circuit, values: list[Form], directions: list[Direction], floats: bool) -> None:
        circuit, self._first = circuit.copy(), len(circuit.nodes)
        forms = {direction: Form(dict(direction)).substituted(values) for direction in directions}
        self.nodes = {direction: circuit.watch(form) if form.terms else None for direction, form in forms.items()}
        self._rule = BoxRule(Query(circuit, TRUE, TRUE, ()), floats=floats)

    def test(self, direction: Direction, factor: int, constant: int) -> tuple[int, float]:
        """Return a column of `ceilings` and a number. Where the column is below that, factor · d + constant is < 0."""
        if (watched := self.nodes[direction]) is None:
            return -1, math.inf if constant < 0 else -math.inf
        node, scale = watched
        edge = nearest_float(-constant * scale.denominator, abs(factor) * scale.numerator)
        return 2 * (node - self._first) + (1 if factor < 0 else 0), math.nextafter(edge, -math.inf)

    def ceilings(self, inputs: Boxes, columns: list[list[int]]) -> Array:
        """Bound z and -z of each direction from above, and then give 0. `columns` are those that each box needs."""
        width = inputs.lower.shape[1]
        distinct, back = np.unique(np.hstack(inputs), axis=0, return_inverse=True)
        boxes = Boxes(*(bounds.repeat(len(distinct), axis=0) for bounds in self._rule.root()))
        boxes.lower[:, :width], boxes.upper[:, :width] = distinct[:, :width], distinct[:, width:]
        wanted, flat = np.zeros(boxes.lower.shape, bool), np.array([c for row in columns for c in row], np.intp)
        wanted[back.ravel().repeat([*map(len, columns)])[flat >= 0], self._first + flat[flat >= 0] // 2] = True
        self._rule.tighten(boxes, wanted=wanted)
        sides = np.stack([boxes.upper[:, self._first :], -boxes.lower[:, self._first :]], axis=2)
        return np.pad(sides.reshape(len(distinct), -1), [(0, 0), (0, 1)])[back.ravel()]


def cases_left(claim: Claim, reader: RecordReader) -> Iterator[Query]:
    """Check that the rule refutes every closed box. Return the cases of the alternatives that have an open one."""
    need(type(claim) is ProgramClaim, "only a formula has alternatives")
    rule = AlternativeRule(Alternatives(cast(ProgramClaim, claim)), reader.floats)
    level, left = rule.roots(), set[int]()
    while reader.has("alternatives"):
        text = reader.take("alternatives")
        need(set(text) <= {*CUTS[: rule.circuit.inputs], CLOSED, OPEN}, "the alternatives cut what is not an input")
        need(len(text) == len(level.numbers) > 0, "a level of the alternatives does not mark each box once")
        marks = np.frombuffer(text.encode("ascii"), np.uint8)
        closed = level.part(marks == ord(CLOSED))
        for number in closed.numbers[~rule.refutes(closed)]:
            raise Rejected(f"the bounds do not refute alternative {number}")
        left.update(level.numbers[marks == ord(OPEN)].tolist())
        cut = np.flatnonzero(marks >= ord(CUTS[0]))
        level = rule.halved(level, cut, marks[cut].astype(np.intp) - ord(CUTS[0]))
    need(not len(level.numbers), "the alternatives end while a box is still open")
    return rule.alternatives.queries(sorted(left))
