"""Compiled bounds and certificates. Each allows for its own rounding, so that exact arithmetic agrees with it.

Every result is a sum of products, in which a node with weight w contributes magnitudes of at most |w| · size. So its
rounding error, that of the weights and slopes included, is far below `rounding` times the sum of these.
"""

from __future__ import annotations

from sdn_exact.specs.branch_and_bound.flat_circuit import FEW_INPUTS, Wiring
from sdn_exact.specs.branch_and_bound.propagation import clear, enclose, settle
from sdn_exact.specs.branch_and_bound.workspace import BOUNDS, LANES, TIED, Hull, Scratch, Stack
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import LEAST_SIZE, TINY
from sdn_solvers.vectors import add_multiple

_WORTH_RECORDING = 0.02


@inlined
def write(trace: Array, entry: float) -> None:
    trace[int(trace[0])] = entry
    trace[0] += 1


@subroutine
def tighten(wiring: Wiring, stack: Stack, hull: Hull, scratch: Scratch, level: int, is_first: bool) -> bool:
    """Narrow the bounds block by block, and describe every node in the hull. Return False on a contradiction.

    The first branch of a search sets the sizes, which then serve for all of its descendants.
    """
    lower, upper, known, trace = stack.lower[level], stack.upper[level], stack.known[level], stack.trace
    if not settle(wiring, lower, upper, known):
        return False
    enclose(wiring, hull, lower, upper, known, 0, len(lower))
    for block in range(len(wiring.blocks) - 1):
        start, stop = wiring.blocks[block], wiring.blocks[block + 1]
        if start <= stack.changed[level] and not is_first:
            continue
        for k in range(start, stop if is_first else start):
            hull.size[k] = _interval(wiring, hull, k)[2] + LEAST_SIZE
        opened, count = (
            int(trace[0]),
            _choose_targets(wiring, hull, scratch, lower, upper, known, start, stop, is_first),
        )
        trace[0] += 2
        for first in range(0, count, LANES // 2):
            targets = scratch.targets[first : min(count, first + LANES // 2)]
            _substitute(wiring, hull, scratch, block, targets)
            for n, k in enumerate(targets):
                low, high, _ = _interval(wiring, hull, k)
                _narrow(trace, lower, upper, k, max(low, -scratch.totals[2 * n + 1]), min(high, scratch.totals[2 * n]))
        trace[opened], trace[opened + 1] = BOUNDS, (trace[0] - opened - 2) / 2
        if trace[opened + 1] == 0:
            trace[0] = opened
        elif not settle(wiring, lower, upper, known):
            return False
        else:
            enclose(wiring, hull, lower, upper, known, 0, len(lower))
        for k in range(start, stop if is_first else start):
            hull.size[k] = max(hull.size[k], -lower[k], upper[k])
    return True


@subroutine
def _choose_targets(
    wiring: Wiring,
    hull: Hull,
    scratch: Scratch,
    lower: Array,
    upper: Array,
    known: Array,
    start: int,
    stop: int,
    is_first: bool,
) -> int:
    """List the nodes of a block whose bounds matter: to a relaxation, to an open sign, or to the goal."""
    matters, count = scratch.rows, 0
    for k in range(start, stop):
        sign, is_test = wiring.positive[k], hull.least[k] == hull.greatest[k] == 0
        is_open = (wiring.is_read[sign] and not known[sign]) or (wiring.is_read[sign + 1] and not known[sign + 1])
        is_open = is_open and (is_test or lower[k] < 0 < upper[k])
        is_echo = is_test and not (wiring.is_read[sign] or wiring.is_read[sign + 1] or lower[k] < 0 < upper[k])
        is_echo = is_echo and wiring.slopes[k, 0] == wiring.slopes[k, 2]  # Only a link reads it.
        matters[k] = is_open or is_echo or hull.wanted[k] != 0 or (is_first and max(-lower[k], upper[k]) == 1)
    for k in range(start, len(lower)):
        if not hull.is_linear[k]:
            matters[wiring.owner[k]] = 1
    for k in range(start, stop):
        if matters[k] and wiring.owner[k] == k and lower[k] < upper[k]:
            scratch.targets[count], count = k, count + 1
    return count


@subroutine
def _interval(wiring: Wiring, hull: Hull, k: int) -> tuple[float, float, float]:
    """Return bounds on a test from those of the values it reads, and the sum of its terms' magnitudes."""
    start, stop, bias = wiring.starts[k], wiring.stops[k], wiring.bias[k]
    weights, least, greatest = wiring.weights[k, start:stop], hull.least[start:stop], hull.greatest[start:stop]
    low, high, below, above = bias, bias, min(bias, 0.0), max(bias, 0.0)
    for j in range(len(weights)):
        one, other = weights[j] * least[j], weights[j] * greatest[j]
        small, large = (one, other) if one < other else (other, one)
        low, high = low + small, high + large
        below, above = below + (small if small < 0 else 0.0), above + (large if large > 0 else 0.0)
    error = wiring.rounding * (above - below + LEAST_SIZE)
    # Where no term can have a sign, neither can the sum, and that needs no allowance.
    low, high = max(low - error, -1.0 if below else 0.0), min(high + error, 1.0 if above else 0.0)
    return low, high, above - below


@inlined
def _narrow(trace: Array, lower: Array, upper: Array, k: int, low: float, high: float) -> None:
    low = -TINY if 0 < abs(low) < TINY else low
    high = TINY if 0 < abs(high) < TINY else high
    enough = _WORTH_RECORDING * (min(high, upper[k]) - max(low, lower[k]))
    if low > lower[k] and (low - lower[k] > enough or lower[k] <= 0 <= low):
        lower[k] = low
        write(trace, 2 * k)
        write(trace, low)
    if high < upper[k] and (upper[k] - high > enough or high <= 0 <= upper[k]):
        upper[k] = high
        write(trace, 2 * k + 1)
        write(trace, high)


@subroutine
def _substitute(wiring: Wiring, hull: Hull, scratch: Scratch, block: int, targets: Array) -> None:
    """Set totals[2n] and totals[2n + 1] to upper bounds on the test of target n and on its negative."""
    lanes, totals, errors, inputs = scratch.lanes, scratch.totals, scratch.errors, len(wiring.steps)
    width = (2 * len(targets) + 3) & ~3
    for j in range(wiring.blocks[block]):
        if j < inputs or hull.least[j] != 0 or hull.greatest[j] != 0:
            clear(lanes[j, :width])
            for n, k in enumerate(targets):
                lanes[j, 2 * n], lanes[j, 2 * n + 1] = wiring.weights[k, j], -wiring.weights[k, j]
    for n, k in enumerate(targets):
        totals[2 * n], totals[2 * n + 1] = wiring.bias[k], -wiring.bias[k]
        errors[2 * n] = errors[2 * n + 1] = hull.size[k]
    for earlier in range(block - 1, -1, -1):
        _substitute_block(wiring, hull, scratch, wiring.blocks[earlier], wiring.blocks[earlier + 1], width)
    for j in range(inputs):
        for lane in range(width):
            totals[lane] += lanes[j, lane] * (hull.greatest[j] if lanes[j, lane] > 0 else hull.least[j])
    for lane in range(width):
        totals[lane] += wiring.rounding * errors[lane]
    for n, k in enumerate(targets):
        for j in range(min(inputs, FEW_INPUTS)):
            scratch.spread[k, j] = abs(lanes[j, 2 * n]) + abs(lanes[j, 2 * n + 1])


@subroutine
def _substitute_block(wiring: Wiring, hull: Hull, scratch: Scratch, start: int, stop: int, width: int) -> None:
    """Replace each value of a block by the line that bounds it on the side needed, and each test by its form."""
    lanes, totals, errors, rows, weights = scratch.lanes, scratch.totals, scratch.errors, scratch.rows, wiring.weights
    count, first, last = 0, start, 0
    for k in range(start, stop):
        if hull.least[k] == 0 and hull.greatest[k] == 0:
            continue
        row, bias, size, used = lanes[k], wiring.bias[k], hull.size[k], 0.0
        high, high_offset, low, low_offset = (
            hull.lines[k, 0, 0],
            hull.lines[k, 0, 1],
            hull.lines[k, 2, 0],
            hull.lines[k, 2, 1],
        )
        for lane in range(width):
            pull = row[lane]
            weight = row[lane] = pull * (high if pull > 0 else low)
            totals[lane] += pull * (high_offset if pull > 0 else low_offset) + weight * bias
            errors[lane] += abs(weight) * size
            used += abs(weight)
        if used:
            rows[count], count = k, count + 1
            first, last = min(first, wiring.starts[k]), max(last, wiring.stops[k])
    for n in range(0, count, 4):
        k0, k1, k2, k3 = rows[n], rows[min(n + 1, count - 1)], rows[min(n + 2, count - 1)], rows[min(n + 3, count - 1)]
        row0, row1, row2, row3 = lanes[k0], lanes[k1], lanes[k2], lanes[k3]
        for j in range(first, last):
            if hull.least[j] != 0 or hull.greatest[j] != 0:
                w0, w1 = weights[k0, j], weights[k1, j] * (n + 1 < count)
                w2, w3 = weights[k2, j] * (n + 2 < count), weights[k3, j] * (n + 3 < count)
                target = lanes[j]
                for lane in range(width):
                    target[lane] += w0 * row0[lane] + w1 * row1[lane] + w2 * row2[lane] + w3 * row3[lane]
    scratch.work[0] += 0.1 * count * max(last - first, 0) * (width + 16) + 5 * (stop - start)


@subroutine
def certify(wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array, column: Array) -> float:
    """Complete the weights, and return an upper bound on their sum. It refutes the branch if it is negative.

    The sum, of weight · (form - test) over the nodes, is 0 at every point. A node without a column in the relaxation
    gets the further weight that replaces its value by its nearer line. A tied difference neuron gets its lift through its link.
    """
    weights, pull, inputs = scratch.weight, scratch.pull, len(wiring.steps)
    total, size = 0.0, LEAST_SIZE
    clear(pull)
    clear(scratch.strain)
    for k in range(len(weights) - 1, inputs - 1, -1):
        link = wiring.link[k]
        if link > k:  # A link reads nothing later than its difference neuron, so it can wait until now.
            if column[k] == TIED:
                weights[link] = (scratch.lift[k] - pull[k]) / wiring.weights[link, k]
            total += _collect(wiring, hull, scratch, lower, upper, link)
            size += abs(weights[link]) * hull.size[link]
        if not 0 <= link < k:
            if column[k] == -1:
                weights[k] += pull[k] * hull.lines[k, 0 if pull[k] > 0 else 2, 0]
            total += _collect(wiring, hull, scratch, lower, upper, k)
            size += abs(weights[k]) * hull.size[k]
    for j in range(inputs):
        weights[j] = 0.0
        total += pull[j] * (upper[j] if pull[j] > 0 else lower[j])
    return total + wiring.rounding * size


@inlined
def _collect(wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array, k: int) -> float:
    """Pass a node's weight on to the values that it reads, and return the most that its own term can be."""
    weight, pull, end = scratch.weight[k], scratch.pull, int(scratch.pull[k] > 0)
    best = max(pull[k] * hull.ends[k, end] - weight * lower[k], pull[k] * hull.ends[k, 2 + end] - weight * upper[k])
    if weight != 0:
        start, stop = wiring.starts[k], wiring.stops[k]
        add_multiple(pull[start:stop], wiring.weights[k, start:stop], weight)
        for j in range(start, stop):
            scratch.strain[j] += abs(weight * wiring.weights[k, j])
    return (max(best, 0.0) if lower[k] < 0 < upper[k] else best) + weight * wiring.bias[k]
