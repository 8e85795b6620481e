"""Compiled reasoning about conditions: `Branch.settle` and `Branch.lines`, and evaluation in floats."""

from __future__ import annotations

from typing import Any

from sdn_exact.encoding.circuit import TRUE
from sdn_exact.specs.branch_and_bound.flat_circuit import FlatCircuit, polarity
from sdn_exact.specs.branch_and_bound.workspace import NodeBounds, Scratch
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY
from sdn_solvers.vectors import clear, dot

_polarity = inlined(polarity)


@inlined
def signed(entries: Array, condition: int) -> float:
    """Read a condition's truth or margin."""
    return entries[condition >> 1] * _polarity(condition)


@inlined
def assume(known: Array, condition: int) -> None:
    known[condition >> 1] = _polarity(condition)


@inlined
def direction(flat: FlatCircuit, condition: int) -> int:
    """Return 1 if a condition on a node's sign bounds the pre-activation from below, and -1 if from above."""
    is_positive = condition >> 1 == flat.positive[flat.node[condition >> 1]]
    return _polarity(condition) if is_positive else -_polarity(condition)


@inlined
def is_hinge(flat: FlatCircuit, k: int) -> bool:
    """Decide whether a node's slope depends on its own sign alone."""
    return flat.rising[k].if_first == TRUE and flat.falling[k].if_first == TRUE


@subroutine
def settle(flat: FlatCircuit, lower: Array, upper: Array, known: Array) -> bool:
    """Draw every consequence between bounds, signs and junctions. Return False iff they contradict each other."""
    progress, junctions = 1, flat.junctions
    while progress:
        for k in range(len(lower)):
            if flat.owner[k] != k:
                lower[k], upper[k] = lower[flat.owner[k]], upper[flat.owner[k]]
                continue
            sign = flat.positive[k]
            above, below = (lower[k] > 0) | (known[sign] > 0), (upper[k] < 0) | (known[sign + 1] > 0)
            low = lower[k] = max(lower[k], 0.0) if above | (known[sign + 1] < 0) else lower[k]
            high = upper[k] = min(upper[k], 0.0) if below | (known[sign] < 0) else upper[k]
            if (low > high) | (above & (high <= 0)) | (below & (low >= 0)):
                return False
            known[sign] = 1 if above else -1 if high <= 0 else 0
            known[sign + 1] = 1 if below else -1 if low >= 0 else 0
        progress = 0
        for turn in range(2 * len(junctions)):
            learnt = _settle_junction(flat, known, junctions[min(turn, 2 * len(junctions) - 1 - turn)])
            if learnt < 0:
                return False
            progress += learnt
    return True


@inlined
def _settle_junction(flat: FlatCircuit, known: Array, junction: int) -> int:
    """Return how many conditions became known, or -1 on a contradiction."""
    first, last = flat.part_starts[junction], flat.part_starts[junction + 1]
    least, unproved, latest, truth = 1.0, 0, 0, known[junction]
    for i in range(first, last):
        least = min(least, signed(known, flat.parts[i]))
        if signed(known, flat.parts[i]) <= 0:
            unproved, latest = unproved + 1, flat.parts[i]
    if least != 0:
        known[junction] = least
        if truth == -least:
            return -1
        return 1 if truth == 0 else 0
    if truth > 0:
        for i in range(first, last):
            assume(known, flat.parts[i])
        return unproved
    if truth < 0 and unproved == 1:
        assume(known, latest ^ 1)
        return 1
    return 0


@inlined
def _slope_range(slope: Any, known: Array) -> tuple[float, float]:
    """Return the least and greatest value of a SLOPE."""
    first, second = slope.first, slope.second
    if signed(known, slope.if_first) > 0:
        return first, first
    if signed(known, slope.if_second) > 0:
        return second, second
    return min(first, second), max(first, second)


@subroutine
def enclose(flat: FlatCircuit, bounds: NodeBounds, lower: Array, upper: Array, known: Array) -> None:
    """Bound each node's value, by numbers and by lines, given the bounds on its pre-activation."""
    for k in range(len(lower)):
        low, high, ends = lower[k], upper[k], bounds.ends[k]
        rising_low, rising_high = _slope_range(flat.falling[k] if low < 0 and high <= 0 else flat.rising[k], known)
        falling_low, falling_high = _slope_range(flat.rising[k] if low >= 0 else flat.falling[k], known)
        bounds.is_linear[k] = rising_low == rising_high == falling_low == falling_high
        ends.least_at_lower = min(falling_low * low, falling_high * low)
        ends.greatest_at_lower = max(falling_low * low, falling_high * low)
        ends.least_at_upper = min(rising_low * high, rising_high * high)
        ends.greatest_at_upper = max(rising_low * high, rising_high * high)
        least = min(ends.least_at_lower, ends.least_at_upper)
        greatest = max(ends.greatest_at_lower, ends.greatest_at_upper)
        bounds.least[k] = min(least, 0.0) if low < 0 < high else least
        bounds.greatest[k] = max(greatest, 0.0) if low < 0 < high else greatest
        _set_lines(bounds.above[k], low, high, falling_low, rising_high, rising_high > falling_low)
        _set_lines(bounds.below[k], low, high, falling_high, rising_low, rising_low < falling_high)


@inlined
def _set_lines(lines: Any, low: float, high: float, left: float, right: float, needs_chord: bool) -> None:
    """Bound a kink with slopes `left` and `right` on [low, high]: by its chord on its inner side, else by its arms."""
    slope, other, offset = (right, left, 0.0) if high > -low or low >= 0 else (left, right, 0.0)
    if not low < 0 < high or right == left:
        other = slope
    elif needs_chord:
        slope = other = (right * high - left * low) / (high - low)
        offset = (right - left) * high * (-low / (high - low))
    lines.slope, lines.other_slope, lines.offset = slope, other, offset


@subroutine
def mark_goal(flat: FlatCircuit, bounds: NodeBounds, known: Array) -> int:
    """Mark the conditions and the signs that the goal rests on in this branch, and count those signs."""
    needed, count = bounds.goal_conditions, 0
    clear(needed)
    clear(bounds.goal_signs)
    assume(needed, flat.goal)
    for condition in range(flat.goal >> 1, 0, -1):
        k = flat.node[condition]
        if needed[condition] and k >= 0:
            bounds.goal_signs[k] = needed[condition] * direction(flat, 2 * condition)
            count += 1
        elif needed[condition]:
            for i in range(flat.part_starts[condition], flat.part_starts[condition + 1]):
                if signed(known, flat.parts[i]) == needed[condition]:
                    needed[flat.parts[i] >> 1] = known[flat.parts[i] >> 1]
                    if needed[condition] < 0:
                        break
    return count


@subroutine
def mark_pending(flat: FlatCircuit, is_pending: Array, known: Array) -> None:
    """Mark the open conditions that still matter. Past a door that is known to open, no group's signs do."""
    for position, truth in enumerate(known):
        is_pending[position] = flat.is_switch[position] and not truth
    for junction in flat.junctions[::-1]:
        first, last = flat.part_starts[junction], flat.part_starts[junction + 1]
        waits = is_pending[junction] or known[junction] < 0
        for i in range(first, last):
            waits = waits and signed(known, flat.parts[i]) >= 0
        for i in range(first, last):
            is_pending[flat.parts[i] >> 1] |= waits and not known[flat.parts[i] >> 1]


@subroutine
def evaluate(flat: FlatCircuit, scratch: Scratch, from_inputs: bool) -> None:
    """Fill in the values and the margins: from the inputs alone, or else from every pre-activation as it stands."""
    preactivations, values, margins, joined = scratch.preactivations, scratch.values, scratch.margins, 0
    for k in range(len(preactivations) + 1):
        ready = flat.ready[k] if k < len(preactivations) else len(margins)
        while joined < len(flat.junctions) and flat.junctions[joined] < ready:
            junction, least = flat.junctions[joined], 1.0
            for i in range(flat.part_starts[junction], flat.part_starts[junction + 1]):
                least = min(least, signed(margins, flat.parts[i]))
            margins[junction], joined = least, joined + 1
        if k == len(preactivations):
            break
        if from_inputs and k >= len(flat.steps):
            start, stop = flat.starts[k], flat.stops[k]
            preactivations[k] = flat.bias[k] + dot(flat.weights[k, start:stop], values[start:stop])
        z = preactivations[k]
        margins[flat.positive[k]], margins[flat.positive[k] + 1] = z - TINY**2, -z - TINY**2
        slope = flat.rising[k] if z > 0 else flat.falling[k]
        values[k] = z * (slope.second if signed(margins, slope.if_first) < 0 else slope.first)
