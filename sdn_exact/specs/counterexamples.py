"""From a point of a query to inputs that a person can read, and that fail in the model's own floats if any do."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, cast

import numpy as np

from sdn_exact.encoding.at_record import AtRecord, changed
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.query import Claim, Witness
from sdn_exact.encoding.sigmoid import SigmoidClaim
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array, Vector

_DIGITS = (1, 2, 3, 4, 6, 8, 12, 16, 20, 24)
_SHORTEST_STEP_BITS = 1 << 16


def in_floats(network: Network, point: Vector) -> Array:
    """Return the outputs as the model's float type gives them."""
    with np.errstate(over="ignore"):
        return network.evaluate(np.array([*map(to_float, point)]).astype(network.dtype), network.dtype)


class _InFloats:
    """Stands in for a network, and answers as its float type does."""

    def __init__(self, network: Network, after_sigmoid: bool) -> None:
        self._network, self._after_sigmoid = network, after_sigmoid

    def __getattr__(self, name: str) -> Any:
        return getattr(self._network, name)

    def evaluate_exact(self, point: Vector) -> Vector:
        outputs = in_floats(self._network, point)
        if self._after_sigmoid:
            with np.errstate(over="ignore"):
                outputs = 1 / (1 + np.exp(-outputs))
        return tuple(map(Fraction, outputs.tolist()))

    def classify_exact(self, point: Vector) -> int:
        return int(self._network.stages[-1].activation.choose(in_floats(self._network, point)[None])[0, 0])


def fails_in_floats(claim: Claim, witness: Witness, after_sigmoid: bool = False) -> bool:
    if isinstance(claim, SigmoidClaim):
        claim, after_sigmoid = ProgramClaim(claim.network, claim.box, claim.space, claim.program), True
    rounded = {name: _InFloats(network, after_sigmoid) for name, network in zip(("network", "other"), claim.networks)}
    try:
        return replace(cast(Any, claim), **rounded).is_violated_by(witness)
    except (OverflowError, ValueError):  # An output is infinite or NaN.
        return False


def tidied(claim: Claim, witness: Witness, record: Vector | None = None) -> Witness | None:
    """Return the roundest violation near a witness, or None if there is none. What it shares with a record stays."""
    record = claim.record if isinstance(claim, AtRecord) else record
    roundings = _roundings(claim.witness_box, witness, record or [None] * len(witness[0]))
    candidates = list(dict.fromkeys([*roundings, witness]))
    faithful = (candidate for candidate in candidates if fails_in_floats(claim, candidate))
    return next(filter(claim.is_violated_by, faithful), None) or next(filter(claim.is_violated_by, candidates), None)


def _roundings(box: Domain, witness: Witness, kept: Sequence[Fraction | None]) -> Iterator[Witness]:
    whole = set(box.integer).union(*box.one_hot)
    widths = [high - low for low, high in zip(box.lower, box.upper)]
    sizes = [math.floor(math.log10(w.numerator) - math.log10(w.denominator)) if w else 0 for w in widths]
    for digits in _DIGITS:
        grids = [1 if index in whole else Fraction(10) ** (size - digits) for index, size in enumerate(sizes)]
        yield tuple(
            tuple(
                x if x == own else min(max(Fraction(round(x / grid) * grid), a), b)
                for x, own, grid, a, b in zip(point, kept, grids, box.lower, box.upper)
            )
            for point in witness
        )


def steps_along(box: Domain, point: Vector, direction: Vector) -> Iterator[Witness]:
    """Yield ever closer pairs in the box that start near a point and differ by a multiple of a direction."""
    room = min([half / abs(direction[i]) for i, half in zip(box.free, box.half_widths) if direction[i]], default=1)
    bits = 1
    while bits <= _SHORTEST_STEP_BITS:
        share = Fraction(1, 1 << bits)
        start = tuple(x + share * (middle - x) for x, middle in zip(point, box.center))
        yield start, tuple(x + share * room * step for x, step in zip(start, direction))
        bits += 1 + bits // 2


def steps_on_a_line(box: Domain, point: Vector, axis: Vector) -> Iterator[Witness]:
    """Yield pairs that differ along one axis only: the whole numbers around a point, and then ever closer ones."""
    index = axis.index(Fraction(1))
    at, width = point[index], box.upper[index] - box.lower[index]
    ends = [(Fraction(low), Fraction(low + 1)) for low in (math.floor(at), math.ceil(at) - 1)]
    steps = [] if index in box.integer else [width / 4**power for power in (1, 2, 3, 4, 6, 8, 12, 16, 32, 64)]
    for pair in [*ends, *((at, at + sign * step) for step in steps for sign in (1, -1))]:
        yield tuple(changed(point, {index: x}) for x in pair)
