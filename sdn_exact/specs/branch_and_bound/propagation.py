"""Compiled reasoning about conditions: `Branch.settle` and `Branch.lines`, and evaluation in floats."""

from __future__ import annotations

from sdn_exact.specs.branch_and_bound.flat_circuit import Wiring
from sdn_exact.specs.branch_and_bound.workspace import Hull, Scratch
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY
from sdn_solvers.vectors import dot


@inlined
def signed(entries: Array, condition: int) -> float:
    """Read a condition's truth or margin."""
    return entries[condition >> 1] * (1 - 2 * (condition & 1))


@inlined
def assume(known: Array, condition: int) -> None:
    known[condition >> 1] = 1 - 2 * (condition & 1)


@inlined
def copy(target: Array, source: Array) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@inlined
def clear(target: Array) -> None:
    for j in range(len(target)):
        target[j] = 0


@subroutine
def settle(wiring: Wiring, lower: Array, upper: Array, known: Array) -> bool:
    """Draw every consequence between bounds, signs and junctions. Return False iff they contradict each other."""
    progress, junctions = 1, wiring.junctions
    while progress:
        for k in range(len(lower)):
            if wiring.owner[k] != k:
                lower[k], upper[k] = lower[wiring.owner[k]], upper[wiring.owner[k]]
                continue
            sign = wiring.positive[k]
            above, below = (lower[k] > 0) | (known[sign] > 0), (upper[k] < 0) | (known[sign + 1] > 0)
            low = lower[k] = max(lower[k], 0.0) if above | (known[sign + 1] < 0) else lower[k]
            high = upper[k] = min(upper[k], 0.0) if below | (known[sign] < 0) else upper[k]
            if (low > high) | (above & (high <= 0)) | (below & (low >= 0)):
                return False
            known[sign], known[sign + 1] = 2 * above - ((high <= 0) | above), 2 * below - ((low >= 0) | below)
        progress = 0
        for turn in range(2 * len(junctions)):
            learnt = _settle_junction(wiring, known, junctions[min(turn, 2 * len(junctions) - 1 - turn)])
            if learnt < 0:
                return False
            progress += learnt
    return True


@inlined
def _settle_junction(wiring: Wiring, known: Array, junction: int) -> int:
    """Return how many conditions became known, or -1 on a contradiction."""
    first, last = wiring.part_starts[junction], wiring.part_starts[junction + 1]
    least, unproved, latest, truth = 1.0, 0, 0, known[junction]
    for i in range(first, last):
        least = min(least, signed(known, wiring.parts[i]))
        if signed(known, wiring.parts[i]) <= 0:
            unproved, latest = unproved + 1, wiring.parts[i]
    if least != 0:
        known[junction] = least
        return -1 if truth == -least else int(truth == 0)
    if truth > 0:
        for i in range(first, last):
            assume(known, wiring.parts[i])
        return unproved
    if truth < 0 and unproved == 1:
        assume(known, latest ^ 1)
        return 1
    return 0


@inlined
def slope_range(wiring: Wiring, known: Array, k: int, side: int) -> tuple[float, float]:
    """`side` is 0 for the rising slope, and 2 for the falling one."""
    first, second = wiring.slopes[k, side], wiring.slopes[k, side + 1]
    if signed(known, wiring.switches[k, side]) > 0:
        return first, first
    if signed(known, wiring.switches[k, side + 1]) > 0:
        return second, second
    return min(first, second), max(first, second)


@subroutine
def enclose(wiring: Wiring, hull: Hull, lower: Array, upper: Array, known: Array, start: int, stop: int) -> None:
    """Describe the nodes from `start` up to `stop` in the hull."""
    for k in range(start, stop):
        low, high = lower[k], upper[k]
        rising_low, rising_high = slope_range(wiring, known, k, 2 if low < 0 and high <= 0 else 0)
        falling_low, falling_high = slope_range(wiring, known, k, 0 if low >= 0 else 2)
        hull.is_linear[k] = rising_low == rising_high == falling_low == falling_high
        ends, lines, straddles = hull.ends[k], hull.lines[k], low < 0 < high
        ends[0], ends[1] = min(falling_low * low, falling_high * low), max(falling_low * low, falling_high * low)
        ends[2], ends[3] = min(rising_low * high, rising_high * high), max(rising_low * high, rising_high * high)
        hull.least[k] = min(ends[0], ends[2], 0.0 if straddles else ends[0])
        hull.greatest[k] = max(ends[1], ends[3], 0.0 if straddles else ends[1])
        for line in (0, 2):
            right, left = (rising_high, falling_low) if line == 0 else (rising_low, falling_high)
            best, other, offset = (right, left, 0.0) if high > -low or low >= 0 else (left, right, 0.0)
            if not straddles or right == left:
                other = best
            elif (1 - line) * (right - left) > 0:
                best = other = (right * high - left * low) / (high - low)
                offset = (right - left) * high * (-low / (high - low))
            lines[line, 0], lines[line, 1], lines[line + 1, 0], lines[line + 1, 1] = best, offset, other, offset


@subroutine
def find_wanted(wiring: Wiring, hull: Hull, known: Array) -> int:
    """Mark the conditions and the signs that the goal rests on in this branch, and count those signs."""
    needed, count = hull.needed, 0
    clear(needed)
    clear(hull.wanted)
    assume(needed, wiring.goal)
    for condition in range(wiring.goal >> 1, 0, -1):
        k = wiring.node[condition]
        if needed[condition] and k >= 0:
            hull.wanted[k] = needed[condition] * (1 if condition == wiring.positive[k] else -1)
            count += 1
        elif needed[condition]:
            for i in range(wiring.part_starts[condition], wiring.part_starts[condition + 1]):
                if signed(known, wiring.parts[i]) == needed[condition]:
                    needed[wiring.parts[i] >> 1] = known[wiring.parts[i] >> 1]
                    if needed[condition] < 0:
                        break
    return count


@subroutine
def evaluate(wiring: Wiring, scratch: Scratch, from_inputs: bool) -> None:
    """Fill in the values and the margins: from the inputs' tests alone, or else from every test as it stands."""
    tests, values, margins, joined = scratch.tests, scratch.values, scratch.margins, 0
    for k in range(len(tests) + 1):
        ready = wiring.ready[k] if k < len(tests) else len(margins)
        while joined < len(wiring.junctions) and wiring.junctions[joined] < ready:
            junction, least = wiring.junctions[joined], 1.0
            for i in range(wiring.part_starts[junction], wiring.part_starts[junction + 1]):
                least = min(least, signed(margins, wiring.parts[i]))
            margins[junction], joined = least, joined + 1
        if k == len(tests):
            break
        if from_inputs and k >= len(wiring.steps):
            start, stop = wiring.starts[k], wiring.stops[k]
            tests[k] = wiring.bias[k] + dot(wiring.weights[k, start:stop], values[start:stop])
        margins[wiring.positive[k]], margins[wiring.positive[k] + 1] = tests[k] - TINY**2, -tests[k] - TINY**2
        side = 0 if tests[k] > 0 else 2
        values[k] = tests[k] * wiring.slopes[k, side + (signed(margins, wiring.switches[k, side]) < 0)]
