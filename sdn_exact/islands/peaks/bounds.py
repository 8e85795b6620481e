"""`checker.peak_bounds`, compiled for one branch at a time.

A proof does not state these bounds, so they must stay what the checker computes, up to rounding. Each decision here
therefore takes the allowance for rounding a second time.
"""

from __future__ import annotations

import math

from sdn_exact.checker.peak_bounds import STEEPNESS
from sdn_exact.islands.peaks.workspace import TARGETS, FlatMargin, NodeRange, Progress, Scratch
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.vectors import add_multiple, clear


@inlined
def gate_at(position: float) -> float:
    return min(max(position, 0.0), 1.0)


@inlined
def _level(position: float) -> float:
    return min(position, 0.0) + max(position - 1, 0.0)


@inlined
def positive_share(low: float, high: float) -> float:
    return high / (high + max(-low, 0.0)) if high > 0 else 0.0


@inlined
def adjoint_high_at(node: NodeRange, gate: float) -> float:
    return node.adjoint_high if gate == 0 or gate == 1 else min(node.adjoint_high, 0.0)


@subroutine
def bound_forwards(flat: FlatMargin, scratch: Scratch, progress: Progress, lower: Array, upper: Array) -> bool:
    """Bound each hinge's z. Return False on a contradiction."""
    ranges, middle, reach, totals = scratch.ranges, scratch.middle, scratch.reach, scratch.totals
    clear(middle)
    clear(reach)
    for j in range(flat.inputs):
        node = ranges[j]
        node.low, node.high = _level(lower[j]), _level(upper[j])
        node.product_low, node.product_high = gate_at(lower[j]), gate_at(upper[j])
        _pass_interval(
            flat.transposed[j],
            flat.readers[j].start,
            flat.readers[j].stop,
            scratch,
            node.product_low,
            node.product_high,
        )
    for block in range(len(flat.blocks) - 1):
        for first in range(flat.blocks[block], flat.blocks[block + 1], TARGETS):
            count = min(TARGETS, flat.blocks[block + 1] - first)
            if block:
                _substitute(flat, scratch, progress, block, first, count)
            for k in range(first, first + count):
                node, bottom, top = ranges[k], middle[k] - reach[k], middle[k] + reach[k]
                if block:
                    bottom, top = max(bottom, -totals[count + k - first]), min(top, totals[k - first])
                node.free_low = flat.bias[k] + bottom - flat.error
                node.low = max(node.free_low, _level(lower[k]))
                node.high = min(flat.bias[k] + top + flat.error, _level(upper[k]))
                if node.low > node.high + flat.error:
                    return False
                node.chord = positive_share(node.low, node.high)
                node.below = min(max(0.5 + STEEPNESS * (2 * node.chord - 1), 0.0), 1.0)
                if node.high > 0:
                    span = flat.readers[k]
                    _pass_interval(flat.transposed[k], span.start, span.stop, scratch, max(node.low, 0.0), node.high)
                    progress.nanoseconds += 10 + 0.3 * (span.stop - span.start)
    return True


@inlined
def _pass_interval(weights: Array, start: int, stop: int, scratch: Scratch, low: float, high: float) -> None:
    centre, radius = (high + low) / 2, (high - low) / 2
    some, middle, reach = weights[start:stop], scratch.middle[start:stop], scratch.reach[start:stop]
    for j in range(len(some)):
        middle[j] += centre * some[j]
        reach[j] += radius * abs(some[j])


@subroutine
def _substitute(flat: FlatMargin, scratch: Scratch, progress: Progress, block: int, first: int, count: int) -> None:
    """Set `totals` to upper bounds on some nodes' z, less their biases, and then on their negatives."""
    lanes, ranges, totals = scratch.lanes, scratch.ranges, scratch.totals[: 2 * count]
    for j in range(flat.blocks[block]):
        if j < flat.inputs or ranges[j].high > 0:
            weights, rising, falling = flat.transposed[j, first : first + count], lanes[j], lanes[j, count:]
            for lane in range(count):
                rising[lane] = weights[lane]
            for lane in range(count):
                falling[lane] = -weights[lane]
    clear(totals)
    for earlier in range(block - 1, -1, -1):
        _substitute_block(flat, scratch, progress, flat.blocks[earlier], flat.blocks[earlier + 1], 2 * count)
    for j in range(flat.inputs):
        row, low, high = lanes[j], ranges[j].product_low, ranges[j].product_high
        for lane in range(len(totals)):
            totals[lane] += row[lane] * (high if row[lane] > 0 else low)
        for n in range(count):
            scratch.input_rates[first + n, j] = (abs(row[n]) + abs(row[count + n])) / 2


@subroutine
def _substitute_block(
    flat: FlatMargin, scratch: Scratch, progress: Progress, start: int, stop: int, width: int
) -> None:
    lanes, ranges, totals, rows, weights = scratch.lanes, scratch.ranges, scratch.totals, scratch.active, flat.weights
    count, first, last = 0, start, 0
    for k in range(start, stop):
        if ranges[k].high > 0 and flat.readers[k].stop:
            row, bias, chord, below = lanes[k], flat.bias[k], ranges[k].chord, ranges[k].below
            offset = max(-chord * ranges[k].low, 0.0)
            for lane in range(width):
                pull = row[lane]
                weight = row[lane] = pull * (chord if pull > 0 else below)
                totals[lane] += max(pull, 0.0) * offset + weight * bias
            rows[count], count = k, count + 1
            first, last = min(first, flat.reads[k].start), max(last, flat.reads[k].stop)
    for n in range(0, count, 4):  # Four rows at a time, for fewer passes over the lanes.
        k0, k1, k2, k3 = rows[n], rows[min(n + 1, count - 1)], rows[min(n + 2, count - 1)], rows[min(n + 3, count - 1)]
        row0, row1, row2, row3 = lanes[k0], lanes[k1], lanes[k2], lanes[k3]
        for j in range(first, last):
            if j < flat.inputs or ranges[j].high > 0:
                w0, w1 = weights[k0, j], weights[k1, j] if n + 1 < count else 0.0
                w2, w3 = weights[k2, j] if n + 2 < count else 0.0, weights[k3, j] if n + 3 < count else 0.0
                target = lanes[j]
                for lane in range(width):
                    target[lane] += w0 * row0[lane] + w1 * row1[lane] + w2 * row2[lane] + w3 * row3[lane]
    progress.nanoseconds += 0.05 * count * (max(last - first, 0) + 8) * (width + 16)


@subroutine
def bound_backwards(flat: FlatMargin, scratch: Scratch, progress: Progress, lower: Array, upper: Array) -> bool:
    """Bound each gate and adjoint, and the margin's slopes. Return False on a contradiction."""
    middle, reach, last = scratch.middle, scratch.reach, len(flat.bias) - 1
    clear(middle)
    clear(reach)
    for k in range(last, -1, -1):
        node, bottom, top = scratch.ranges[k], middle[k] - reach[k] - flat.error, middle[k] + reach[k] + flat.error
        node.gate_low, node.gate_high = gate_at(lower[k]), gate_at(upper[k])
        node.adjoint_low = node.adjoint_high = 1.0
        if k < flat.inputs:
            node.free_low, node.low, node.high = bottom, max(node.low, bottom), min(node.high, top)
        elif k < last:
            node.adjoint_low, node.adjoint_high = bottom, top
            if bottom > flat.error:
                node.gate_low, node.gate_high = math.ceil(node.gate_low), math.floor(node.gate_high)
        node.gate_low = 1.0 if node.low > flat.error else node.gate_low
        node.gate_high = 0.0 if node.high < -flat.error else node.gate_high
        if node.gate_low > node.gate_high or node.low > node.high + flat.error:
            return False
        if k < flat.inputs:
            node.product_low, node.product_high = node.gate_low, node.gate_high
            continue
        node.product_low = min(node.gate_low * node.adjoint_low, node.gate_high * node.adjoint_low)
        node.product_high = max(
            node.gate_low * adjoint_high_at(node, node.gate_low), node.gate_high * adjoint_high_at(node, node.gate_high)
        )
        if node.gate_high > 0:
            span = flat.reads[k]
            _pass_interval(flat.weights[k], span.start, span.stop, scratch, node.product_low, node.product_high)
            progress.nanoseconds += 10 + 0.3 * (span.stop - span.start)
    return True


@inlined
def default_gate(node: NodeRange, push: float) -> float:
    """Return the slope of the line that bounds a hinge's product by its adjoint, on the side that `push` needs."""
    share = positive_share(node.adjoint_low, node.adjoint_high)
    return node.gate_low + (node.gate_high - node.gate_low) * (share if push > 0 else 1 - share)


@inlined
def pass_back(flat: FlatMargin, pull: Array, k: int, weight: float) -> None:
    """Add a multiple of a node's weights to what it reads."""
    if weight != 0:
        start, stop = flat.reads[k].start, flat.reads[k].stop
        add_multiple(pull[start:stop], flat.weights[k, start:stop], weight)


@inlined
def pass_on(flat: FlatMargin, push: Array, k: int, weight: float) -> None:
    """Add a multiple of the weights on a node to its readers."""
    if weight != 0:
        start, stop = flat.readers[k].start, flat.readers[k].stop
        add_multiple(push[start:stop], flat.transposed[k, start:stop], weight)


@subroutine
def is_refuted(flat: FlatMargin, scratch: Scratch) -> bool:
    """Decide whether `scratch.weights`, which must be float32 values, rule a peak out."""
    nodes, inputs, pull, push, ranges = len(flat.bias), flat.inputs, scratch.pull, scratch.push, scratch.ranges
    forward, backward = scratch.gates, scratch.offsets
    height = 0.0 if math.isnan(scratch.weights[0]) else scratch.weights[0]
    clear(pull)
    clear(push)
    add_multiple(push, flat.bias, height)
    for k in range(nodes - 1, inputs - 1, -1):
        forward[k] = scratch.weights[k]
        if math.isnan(forward[k]):
            forward[k] = pull[k] * (ranges[k].chord if pull[k] > 0 else ranges[k].below)
        pass_back(flat, pull, k, forward[k])
    total, size = 0.0, abs(height) + flat.error
    for k in range(nodes):
        node, backward[k] = ranges[k], scratch.weights[nodes + k]
        if math.isnan(backward[k]):
            backward[k] = 0.0 if k < inputs else push[k] * default_gate(node, push[k])
        pass_on(flat, push, k, backward[k])
        size += abs(backward[k])
        if k < inputs:
            along_low, along_high = _greatest_at_ends(node, height, -backward[k])
            total += max(along_low + pull[k] * node.gate_low, along_high + pull[k] * node.gate_high)
            continue
        along_low, along_high = _greatest_at_ends(node, pull[k], -forward[k] - (height if k == nodes - 1 else 0.0))
        rate_low, rate_high = push[k] * node.gate_low - backward[k], push[k] * node.gate_high - backward[k]
        along_low += max(rate_low * node.adjoint_low, rate_low * adjoint_high_at(node, node.gate_low))
        along_high += max(rate_high * node.adjoint_low, rate_high * adjoint_high_at(node, node.gate_high))
        total += max(along_low, along_high) + forward[k] * flat.bias[k]
        size += abs(forward[k])
    return total + backward[nodes - 1] < -2 * flat.error * size


@inlined
def _greatest_at_ends(node: NodeRange, on_value: float, on_z: float) -> tuple[float, float]:
    kink = min(max(node.low, 0.0), node.high)
    at_kink = on_value * max(kink, 0.0) + on_z * kink
    at_low, at_high = on_value * max(node.low, 0.0) + on_z * node.low, on_value * max(node.high, 0.0) + on_z * node.high
    return max(at_low, at_kink), max(at_high, at_kink)
