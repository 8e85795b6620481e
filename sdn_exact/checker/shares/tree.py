"""Reading a tree of boxes, and adding up what its leaves show."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import numpy as np
from flint import fmpq

from sdn_exact.checker.batches import spread
from sdn_exact.checker.polytope import rational, total
from sdn_exact.checker.shares.boxes import START, STOP, Boxes, halves, whole_domain
from sdn_exact.checker.shares.cells import CannotCut
from sdn_exact.checker.shares.chances import Chances
from sdn_exact.checker.shares.cutting import Cutter
from sdn_exact.checker.shares.linear_bounds import linear_bounds
from sdn_exact.checker.shares.tails import TRIM_LEVELS, deviations_of
from sdn_exact.checker.stream import RecordReader
from sdn_exact.encoding.event_circuit import EventCircuit
from sdn_exact.encoding.measure import Axis
from sdn_exact.obligations.packing import unpacked
from sdn_exact.obligations.questions import ShareBounds
from sdn_exact.obligations.rejection import Rejected, need
from sdn_solvers.matrix import Array

EXACT, UNMEASURED = -1, -2
"""The codes of two kinds of leaf. Any lower code is -(16 · level + b): trim at that level, and use 2^b cells."""
BITS_A_LEVEL = 16
MOST_SPANS = 2**26
_ENTRIES_A_BATCH, _LEAVES_A_BATCH, _EXACT_LEAVES_A_BATCH = 2**20, 1024, 16

Sums = tuple[Any, Any, Any]
"""Lower bounds on the weights where an event holds, fails and is excluded."""


def check_share(question: ShareBounds, reader: RecordReader) -> tuple[Fraction, Fraction]:
    """Return a lower and an upper bound on an event's share."""
    circuit = EventCircuit(question.event)
    cutter, mass = cache(lambda: Cutter(circuit)), masses(circuit.axes)

    def weigh(leaves: tuple[Array, Array]) -> list[tuple[int, int]]:
        spans, codes = leaves
        if codes[0] == EXACT:
            terms = [_exact_weights(cutter(), box) for box in spans.tolist()]
        else:
            trims, bits = np.divmod(-codes, BITS_A_LEVEL)
            signs = linear_bounds(circuit, Boxes(circuit.axes, spans, reader.floats), deviations_of(trims))
            least = Chances(signs, 2**bits).outcomes()
            weights = map(mass, spans.tolist())
            terms = [[weight * rational(one) for one in row] for weight, row in zip(weights, least.tolist())]
        return [(int(one.p), int(one.q)) for one in map(total, zip(*terms))]

    levels = leaves_by_level(circuit.axes, lambda: np.array(unpacked(reader.take("boxes")), np.int64))
    sums = [*spread(weigh, _batches(circuit, levels), reader.workers)]
    holds, fails, excluded = (total([fmpq(*one[outcome]) for one in sums]) for outcome in range(3))
    need(excluded < 1, "the condition has the share zero")
    return bounds_from((holds, fails, excluded))


def bounds_from(sums: Sums) -> tuple[Fraction, Fraction]:
    holds, fails, excluded = sums
    lower, upper = holds / (1 - excluded), 1 - fails / (1 - excluded)
    return Fraction(int(lower.p), int(lower.q)), Fraction(int(upper.p), int(upper.q))


def masses(axes: Sequence[Axis]) -> Callable[[Sequence[Sequence[int]]], Any]:
    """Return a function that gives the exact weight of a box."""

    @lru_cache(2**16)
    def of_span(axis: int, start: int, stop: int) -> Any:
        return rational(axes[axis].mass(start, stop))

    return lambda box: math.prod((of_span(axis, *span) for axis, span in enumerate(box)), start=fmpq(1))


def leaves_by_level(axes: Sequence[Axis], next_codes: Callable[[], Array]) -> Iterator[tuple[Array, Array]]:
    """Yield the spans and the codes of each level's leaves, which tile the domain. A code from 0 up cuts that axis."""
    spans = whole_domain(axes)
    while len(spans):
        codes = next_codes()
        need(len(codes) == len(spans), "a level of the tree has the wrong number of boxes")
        need(((codes > -BITS_A_LEVEL * TRIM_LEVELS) & (codes < len(axes))).all(), "a box has an unknown code")
        yield spans[codes < 0], codes[codes < 0]
        spans, cuts = spans[codes >= 0], codes[codes >= 0]
        need(spans.size <= MOST_SPANS, "a level of the tree has too many boxes")
        spans = halves(spans, cuts)
        need((spans[..., START] < spans[..., STOP]).all(), "a cut leaves an empty box")


def _batches(circuit: EventCircuit, levels: Iterator[tuple[Array, Array]]) -> Iterator[list[tuple[Array, Array]]]:
    widest = max(1, *(len(layer.nodes) for layer in circuit.layers))
    most = min(max(_ENTRIES_A_BATCH // widest**2, 1), _LEAVES_A_BATCH)
    for spans, codes in levels:
        for chosen, size, group in ((codes == EXACT, _EXACT_LEAVES_A_BATCH, 1), (codes < UNMEASURED, most, 2)):
            rows = np.flatnonzero(chosen)
            parts = [rows[first : first + size] for first in range(0, len(rows), size)]
            for first in range(0, len(parts), group):
                yield [(spans[part], codes[part]) for part in parts[first : first + group]]


def _exact_weights(cutter: Cutter, box: Sequence[Sequence[int]]) -> list[Any]:
    try:
        return cutter.weights_in(box)
    except CannotCut as cause:
        raise Rejected(f"a box cannot be cut exactly: {cause}") from None
