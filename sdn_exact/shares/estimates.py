"""An estimate of a share: the proved weight of the closed boxes, and samples from the open ones."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.shares.boxes import START, STOP
from sdn_exact.encoding.measure import Axis
from sdn_exact.runtime.work import STOPS
from sdn_exact.shares.search import ShareSearch
from sdn_exact.shares.tree import float_masses
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import polling

_MOST_SAMPLES, _LEAST_SAMPLES, _SAMPLING_WORK, _SAMPLES_A_BATCH = 16_384, 256, 2**31, 256
_NORMAL_QUANTILE = 1.96


class Estimate(NamedTuple):
    """A sampled guess at a share, which proves nothing: its `value`, and a 95% confidence interval `low` to `high`."""

    value: float
    low: float
    high: float
    samples: int


def estimate(search: ShareSearch) -> Estimate | None:
    """Return an estimate within the search's bounds, or None if there is nothing to go by."""
    (lower, upper), growth = map(float, search.bounds), search.growth
    if not search.is_open:
        return Estimate((lower + upper) / 2, lower, upper, 0) if search.bounds != (0, 1) else None
    masses = float_masses(search.circuit.axes, growth.open.spans)
    hits, count = _sampled(search, masses)
    each = masses.sum() / max(count, 1)
    holds, fails = growth.closed[:2] + each * hits
    if not count or not holds + fails:
        return None
    value = holds / (holds + fails)
    # Two more samples on each side keep the interval from closing where few were drawn (Agresti and Coull).
    variance = (hits[0] + 2) * (1 - value) ** 2 + (hits[1] + 2) * value**2
    variance -= (hits[0] * (1 - value) - hits[1] * value) ** 2 / count
    error = _NORMAL_QUANTILE * math.sqrt(max(variance, 0)) * each / (holds + fails)
    low, high = np.clip([value - error, value + error], lower, upper).tolist()
    if 2 * error > upper - lower:  # The samples say less than the bounds do.
        value, low, high = (lower + upper) / 2, lower, upper
    return Estimate(min(max(float(value), low), high), low, high, count)


def _sampled(search: ShareSearch, masses: Array) -> tuple[Array, int]:
    """Return at how many points of the open boxes the event holds and fails, and how many were tried in time."""
    random, circuit = np.random.default_rng(0), search.circuit
    count = min(max(_SAMPLING_WORK // len(search.scale.flat.bias) ** 2, _LEAST_SAMPLES), _MOST_SAMPLES)
    spans = search.growth.open.spans[random.choice(len(masses), count, p=masses / masses.sum())]
    for number, axis in enumerate(circuit.axes):
        spans[:, number] = _positions(axis, spans[:, number], random.random(count))[:, None] + np.arange(2)
    tallies = [(0, 0, 0)]
    with suppress(*STOPS):
        for batch in polling(np.array_split(spans, count // _SAMPLES_A_BATCH)):
            signs, _ = search.scale.signs(batch, np.zeros(len(batch), np.int64))
            holds, fails = (signs.surely(conditions[0]).sum() for conditions in circuit.outcomes[:2])
            tallies.append((holds, fails, len(batch)))
    total = np.sum(tallies, axis=0)
    return total[:2], int(total[2])


def _positions(axis: Axis, spans: Array, quantiles: Array) -> Array:
    start, stop = spans[:, START], spans[:, STOP]
    positions = start + quantiles * (stop - start)
    if axis.bins:
        knots = np.array([[one.low, one.high] for one in axis.bins], float).ravel()
        below = np.cumsum([0.0, *(float(one.weight) for one in axis.bins)]).repeat(2)[1:-1]
        first, last = np.interp(start, knots, below), np.interp(stop, knots, below)
        positions = np.interp(first + quantiles * (last - first), below, knots)
    return np.clip(positions.astype(np.int64), start, stop - 1)
