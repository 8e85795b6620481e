"""Compiled bounds and certificates. Each allows for its own rounding, so that exact arithmetic agrees with it.

Every result is a sum of products, in which a node with weight w contributes magnitudes of at most |w| · size. So its
rounding error, that of the weights and slopes included, is far below `rounding` times the sum of these.
"""

from __future__ import annotations

import numpy as np

from sdn_exact.specs.branch_and_bound.flat_circuit import FEW_INPUTS, FlatCircuit
from sdn_exact.specs.branch_and_bound.propagation import enclose, mark_pending, settle
from sdn_exact.specs.branch_and_bound.workspace import BOUNDS, LANES, REFUTE, TIED, BranchStack, NodeBounds, Scratch
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import LEAST_SIZE, TINY
from sdn_solvers.vectors import add_multiple, clear

_WORTH_RECORDING = 0.02
_STEPS_A_WIDTH = 1000


@inlined
def write(stack: BranchStack, entry: float) -> None:
    stack.trace[stack.written.entries] = entry
    stack.written.entries += 1


@inlined
def begin_pairs(stack: BranchStack, kind: int) -> int:
    """Start a step of the trace that lists pairs. Return its place, for `end_pairs`."""
    write(stack, kind)
    write(stack, 0)
    return stack.written.entries - 2


@inlined
def end_pairs(stack: BranchStack, place: int) -> int:
    """Fill in the number of pairs that were written, and return it."""
    count = (stack.written.entries - place - 2) // 2
    stack.trace[place + 1] = count
    return count


@subroutine
def write_refutation(stack: BranchStack, scratch: Scratch) -> None:
    place = begin_pairs(stack, REFUTE)
    for k, weight in enumerate(scratch.weight):
        if weight != 0:
            write(stack, k)
            write(stack, weight)
    end_pairs(stack, place)


@subroutine
def tighten(
    flat: FlatCircuit, stack: BranchStack, bounds: NodeBounds, scratch: Scratch, level: int, is_first: bool
) -> bool:
    """Narrow the bounds on the pre-activations block by block, and fill in `bounds`. Return False on a contradiction.

    The first branch of a search sets the sizes, which then serve for all of its descendants.
    """
    lower, upper, known = stack.lower[level], stack.upper[level], stack.known[level]
    if not settle(flat, lower, upper, known):
        return False
    enclose(flat, bounds, lower, upper, known)
    mark_pending(flat, bounds.is_pending, known)
    for block in range(len(flat.blocks) - 1):
        start, stop = flat.blocks[block], flat.blocks[block + 1]
        if is_first:
            for k in range(start, stop):
                bounds.size[k] = _interval(flat, bounds, k)[2] + LEAST_SIZE
        elif start <= stack.changed[level]:
            continue
        count = _choose_targets(flat, bounds, scratch, lower, upper, known, start, stop, is_first)
        place = begin_pairs(stack, BOUNDS)
        for first in range(0, count, LANES // 2):
            targets = scratch.targets[first : min(count, first + LANES // 2)]
            _substitute(flat, bounds, scratch, block, targets)
            for n, k in enumerate(targets):
                low, high, _ = _interval(flat, bounds, k)
                # A lower bound on the excess would not outlast a rise of the threshold.
                low = lower[k] if k == flat.excess else max(low, -scratch.totals[2 * n + 1])
                _narrow(stack, lower, upper, k, low, min(high, scratch.totals[2 * n]), is_first)
        if end_pairs(stack, place) == 0:
            stack.written.entries = place
        elif not settle(flat, lower, upper, known):
            return False
        else:
            enclose(flat, bounds, lower, upper, known)
        if is_first:
            for k in range(start, stop):
                bounds.size[k] = max(bounds.size[k], -lower[k], upper[k])
    return True


@subroutine
def _choose_targets(
    flat: FlatCircuit,
    bounds: NodeBounds,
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
        sign, is_zero = flat.positive[k], bounds.least[k] == bounds.greatest[k] == 0
        is_open = (bounds.is_pending[sign] and not known[sign]) or (bounds.is_pending[sign + 1] and not known[sign + 1])
        is_open = is_open and (is_zero or lower[k] < 0 < upper[k])
        is_read = flat.is_read[sign] or flat.is_read[sign + 1]
        is_link_only = is_zero and not (is_read or lower[k] < 0 < upper[k])
        is_link_only = is_link_only and flat.rising[k].first == flat.falling[k].first
        is_unbounded = is_first and max(-lower[k], upper[k]) == 1
        matters[k] = is_open or is_link_only or bounds.goal_signs[k] != 0 or is_unbounded
    for k in range(start, len(lower)):
        if not bounds.is_linear[k]:
            matters[flat.owner[k]] = 1
    for k in range(start, stop):
        if matters[k] and flat.owner[k] == k and lower[k] < upper[k]:
            scratch.targets[count], count = k, count + 1
    return count


@subroutine
def _interval(flat: FlatCircuit, bounds: NodeBounds, k: int) -> tuple[float, float, float]:
    """Return bounds on a pre-activation from those of the values it reads, and the sum of its terms' magnitudes."""
    start, stop, bias = flat.starts[k], flat.stops[k], flat.bias[k]
    weights, least, greatest = flat.weights[k, start:stop], bounds.least[start:stop], bounds.greatest[start:stop]
    low, high, below, above = bias, bias, min(bias, 0.0), max(bias, 0.0)
    for j in range(len(weights)):
        one, other = weights[j] * least[j], weights[j] * greatest[j]
        small, large = (one, other) if one < other else (other, one)
        low, high = low + small, high + large
        below, above = below + (small if small < 0 else 0.0), above + (large if large > 0 else 0.0)
    error = flat.rounding * (above - below + LEAST_SIZE)
    # Where no term can have a sign, neither can the sum, and that needs no allowance.
    low, high = max(low - error, -1.0 if below else 0.0), min(high + error, 1.0 if above else 0.0)
    return low, high, above - below


@inlined
def _narrow(stack: BranchStack, lower: Array, upper: Array, k: int, low: float, high: float, is_first: bool) -> None:
    """Record the bounds that are news. The first branch's stay tight, since they may only just prove the claim."""
    low = -TINY if 0 < abs(low) < TINY else low
    high = TINY if 0 < abs(high) < TINY else high
    width = min(high, upper[k]) - max(low, lower[k])
    if low > lower[k] and (low - lower[k] > _WORTH_RECORDING * width or lower[k] <= 0 <= low):
        lower[k] = low if is_first else max(lower[k], -_shortened(-low, width))
        write(stack, 2 * k)
        write(stack, lower[k])
    if high < upper[k] and (upper[k] - high > _WORTH_RECORDING * width or high <= 0 <= upper[k]):
        upper[k] = high if is_first else min(upper[k], _shortened(high, width))
        write(stack, 2 * k + 1)
        write(stack, upper[k])


@subroutine
def _shortened(bound: float, width: float) -> float:
    """Raise a bound to a short decimal, which is quicker to write and to read. Its sign is kept."""
    scale = 1e4
    while scale < 1e16 and scale * width < _STEPS_A_WIDTH:
        scale *= 100
    short = np.ceil(bound * scale) / scale
    return short if short >= bound and short != 0 and scale * width >= _STEPS_A_WIDTH else bound


@subroutine
def _substitute(flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, block: int, targets: Array) -> None:
    """Set totals[2n] and totals[2n + 1] to upper bounds on the pre-activation of target n and on its negative."""
    lanes, totals, errors, inputs = scratch.lanes, scratch.totals, scratch.errors, len(flat.steps)
    width = (2 * len(targets) + 3) & ~3
    for j in range(flat.blocks[block]):
        if j < inputs or bounds.least[j] != 0 or bounds.greatest[j] != 0:
            clear(lanes[j, :width])
            for n, k in enumerate(targets):
                lanes[j, 2 * n], lanes[j, 2 * n + 1] = flat.weights[k, j], -flat.weights[k, j]
    for n, k in enumerate(targets):
        totals[2 * n], totals[2 * n + 1] = flat.bias[k], -flat.bias[k]
        errors[2 * n] = errors[2 * n + 1] = bounds.size[k]
    for earlier in range(block - 1, -1, -1):
        _substitute_block(flat, bounds, scratch, flat.blocks[earlier], flat.blocks[earlier + 1], width)
    for j in range(inputs):
        for lane in range(width):
            totals[lane] += lanes[j, lane] * (bounds.greatest[j] if lanes[j, lane] > 0 else bounds.least[j])
    for lane in range(width):
        totals[lane] += flat.rounding * errors[lane]
    for n, k in enumerate(targets):
        for j in range(min(inputs, FEW_INPUTS)):
            scratch.input_rates[k, j] = abs(lanes[j, 2 * n]) + abs(lanes[j, 2 * n + 1])


@subroutine
def _substitute_block(
    flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, start: int, stop: int, width: int
) -> None:
    """Replace each value of a block by its line on the side needed, and each pre-activation by its form."""
    lanes, totals, errors, rows, weights = scratch.lanes, scratch.totals, scratch.errors, scratch.rows, flat.weights
    count, first, last = 0, start, 0
    for k in range(start, stop):
        if bounds.least[k] == 0 and bounds.greatest[k] == 0:
            continue
        row, bias, size, used = lanes[k], flat.bias[k], bounds.size[k], 0.0
        high, high_offset = bounds.above[k].slope, bounds.above[k].offset
        low, low_offset = bounds.below[k].slope, bounds.below[k].offset
        for lane in range(width):
            adjoint = row[lane]
            weight = row[lane] = adjoint * (high if adjoint > 0 else low)
            totals[lane] += adjoint * (high_offset if adjoint > 0 else low_offset) + weight * bias
            errors[lane] += abs(weight) * size
            used += abs(weight)
        if used:
            rows[count], count = k, count + 1
            first, last = min(first, flat.starts[k]), max(last, flat.stops[k])
    for n in range(0, count, 4):  # Four rows at a time, for fewer passes over the lanes.
        k0, k1, k2, k3 = rows[n], rows[min(n + 1, count - 1)], rows[min(n + 2, count - 1)], rows[min(n + 3, count - 1)]
        row0, row1, row2, row3 = lanes[k0], lanes[k1], lanes[k2], lanes[k3]
        for j in range(first, last):
            if bounds.least[j] != 0 or bounds.greatest[j] != 0:
                w0 = weights[k0, j]
                w1 = weights[k1, j] if n + 1 < count else 0.0
                w2 = weights[k2, j] if n + 2 < count else 0.0
                w3 = weights[k3, j] if n + 3 < count else 0.0
                target = lanes[j]
                for lane in range(width):
                    target[lane] += w0 * row0[lane] + w1 * row1[lane] + w2 * row2[lane] + w3 * row3[lane]
    scratch.spent.nanoseconds += 0.1 * count * max(last - first, 0) * (width + 16) + 5 * (stop - start)


@subroutine
def certify(
    flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, lower: Array, upper: Array, column: Array
) -> float:
    """Complete the weights, and return an upper bound on their sum. It refutes the branch if it is negative.

    The sum, of weight · (form - pre-activation) over the nodes, is 0 at every point. A node without a column in the
    relaxation gets the further weight that replaces its value by its nearer line. A tied difference neuron gets its
    `tied_adjoint` through the weight of its link.
    """
    weights, adjoint, inputs = scratch.weight, scratch.adjoint, len(flat.steps)
    total, size = 0.0, LEAST_SIZE
    clear(adjoint)
    clear(scratch.abs_adjoint)
    for k in range(len(weights) - 1, inputs - 1, -1):
        link = flat.link[k]
        if link > k:  # A link reads nothing later than its difference neuron, so it can wait until now.
            if column[k] == TIED:
                weights[link] = (scratch.tied_adjoint[k] - adjoint[k]) / flat.weights[link, k]
            total += _collect(flat, bounds, scratch, lower, upper, link)
            size += abs(weights[link]) * bounds.size[link]
        if not 0 <= link < k:
            if column[k] == -1:
                weights[k] += adjoint[k] * (bounds.above[k].slope if adjoint[k] > 0 else bounds.below[k].slope)
            total += _collect(flat, bounds, scratch, lower, upper, k)
            size += abs(weights[k]) * bounds.size[k]
    for j in range(inputs):
        weights[j] = 0.0
        total += adjoint[j] * (upper[j] if adjoint[j] > 0 else lower[j])
    return total + flat.rounding * size


@inlined
def _collect(flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, lower: Array, upper: Array, k: int) -> float:
    """Pass a node's weight on to the values that it reads, and return the most that its own term can be."""
    weight, adjoint, ends = scratch.weight[k], scratch.adjoint, bounds.ends[k]
    at_lower = ends.greatest_at_lower if adjoint[k] > 0 else ends.least_at_lower
    at_upper = ends.greatest_at_upper if adjoint[k] > 0 else ends.least_at_upper
    best = max(adjoint[k] * at_lower - weight * lower[k], adjoint[k] * at_upper - weight * upper[k])
    if weight != 0:
        start, stop = flat.starts[k], flat.stops[k]
        add_multiple(adjoint[start:stop], flat.weights[k, start:stop], weight)
        for j in range(start, stop):
            scratch.abs_adjoint[j] += abs(weight * flat.weights[k, j])
    return (max(best, 0.0) if lower[k] < 0 < upper[k] else best) + weight * flat.bias[k]
