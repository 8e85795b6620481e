"""The compiled form of `checker.shares.linear_bounds`, which gives the same bounds but for rounding.

In a small box most nodes are linear. So each z is carried forward as a form in the inputs and the values of the few
kinks, and back-substitution passes through the kinks alone.

**Rounding.** A node's *size* is the sum of the magnitudes of its terms, where a linear node counts with its own size
and a kink with its greatest value. A term passes through at most a few roundings for each node, forwards and again
backwards, so `rounding` times the size covers them all. That is never less than the checker's slack.
"""

import math

from sdn_exact.checker.shares.linear_bounds import STEEPNESS
from sdn_exact.checker.shares.tails import LEAST_EXPONENT, LEAST_TRIM, LONGEST_TRIMMED_SIDE, MOST_DEVIATIONS, TILT
from sdn_exact.shares.workspace import Batch, Findings, FlatEvent, Workspace
from sdn_solvers.compiled import inlined, kernel, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import BOUND_GROWTH, LEAST_SIZE, TINY
from sdn_solvers.row_sums import add_rows

_MIDDLE, _REACH, _SIZE = range(3)
_OWN_SHARE = 0.3  # of the blame for a node whose switch is open; the rest goes to what the switches read


@kernel
def bound_boxes(flat: FlatEvent, space: Workspace, batch: Batch, out: Findings) -> None:
    """Fill in the findings for each box."""
    for box in range(len(batch.origin)):
        _start(flat, space, batch.origin[box], batch.width[box], out, box)
        _decide_tests(flat, space, 0)
        symbols = 1 + len(batch.is_even)
        for depth in range(1, len(flat.layers)):
            if flat.layers[depth].starts_strand:
                symbols = _drop_kinks(space, symbols, out, box)
            _carry_forward(flat, space, depth, symbols)
            for side in range(2):
                _substitute_back(flat, space, depth, symbols, side, batch.allowed[box])
            _take_bounds(flat, space, depth, batch, out, box)
            _report(flat, space, depth, symbols, out, box)
            _decide_tests(flat, space, depth)
            symbols = _relax(flat, space, depth, symbols)
        _drop_kinks(space, symbols, out, box)


@inlined
def _fill(target: Array, value: float) -> None:
    for k in range(len(target)):
        target[k] = value


@inlined
def _scale(target: Array, source: Array, factor: float) -> None:
    for k in range(len(target)):
        target[k] = factor * source[k]


@subroutine
def _start(flat: FlatEvent, space: Workspace, origin: Array, width: Array, out: Findings, box: int) -> None:
    inputs = len(origin)
    for i in range(inputs):
        _fill(space.values[1 + i, :inputs], 0.0)
        space.values[0, i], space.values[1 + i, i], space.switching[i] = origin[i], width[i], 0.0
        space.low[i], space.high[i] = origin[i], origin[i] + width[i]
        space.ranges[_MIDDLE, i], space.ranges[_REACH, i] = origin[i] + width[i] / 2, width[i] / 2
        space.ranges[_SIZE, i], space.is_live[i] = space.high[i], True
        tested = flat.nodes[i].tested
        if tested >= 0:
            out.ends[tested, 0, box], out.ends[tested, 1, box] = space.low[i], space.high[i]
            out.forms[tested, box, 0, i], out.forms[tested, box, 0, inputs] = width[i], origin[i]
            out.forms[tested, box, 1, i], out.forms[tested, box, 1, inputs] = -width[i], -origin[i]
        if flat.nodes[i].is_switch and origin[i] == 0 and width[i] > 0:
            space.switching[i] = 1.0


@subroutine
def _carry_forward(flat: FlatEvent, space: Workspace, depth: int, symbols: int) -> None:
    """Write each z of a layer in the symbols, and bound it by interval arithmetic."""
    layer, count = flat.layers[depth], 0
    start, width = layer.start, layer.width
    for node in range(layer.first_read, layer.stop_read):
        space.live[count] = node
        count += space.is_live[node]
    live, bias, size = space.live[:count], flat.bias[start : start + width], space.intervals[_SIZE, :width]
    for symbol in range(symbols):
        _scale(space.layer[symbol, :width], bias, 0.0 if symbol else 1.0)
        add_rows(space.layer[symbol, :width], space.values[symbol], live, flat.weights, start)
    _scale(space.intervals[_MIDDLE, :width], bias, 1.0)
    _fill(space.intervals[_REACH, :width], 0.0)
    for k in range(width):
        size[k] = abs(bias[k])
    for part in range(3):
        matrix = flat.weights if part == _MIDDLE else flat.magnitudes
        add_rows(space.intervals[part, :width], space.ranges[part], live, matrix, start)


@subroutine
def _substitute_back(flat: FlatEvent, space: Workspace, depth: int, symbols: int, side: int, allowed: Array) -> None:
    """Find a form in the inputs above each z of a layer, or on side 1 above -z, and its greatest value."""
    width, inputs, pulls, later = flat.layers[depth].width, len(allowed), space.pulls[side], symbols
    top = space.tops[side, :width]
    _fill(top, 0.0)
    for symbol in range(symbols - 1, -1, -1):
        while later > 1 + inputs and space.kinks[later - 1].reads > symbol:
            later -= 1
        pull = pulls[symbol, :width]
        _scale(pull, space.layer[symbol, :width], -1.0 if side else 1.0)
        add_rows(pull, space.kink_forms[symbol], flat.counting[later:symbols], space.on_kinks, 0)
        if symbol > inputs:
            kink, on_z = space.kinks[symbol], space.on_kinks[symbol, :width]
            above, over, below, under = kink.above, kink.over, kink.below, kink.under
            for k in range(width):
                on_z[k] = pull[k] * (above if pull[k] > 0 else below)
                top[k] += pull[k] * (over if pull[k] > 0 else under)
    constant = pulls[0, :width]
    for k in range(width):
        constant[k] += top[k]
        top[k] = constant[k]
    for i in flat.singles:
        pull = pulls[1 + i, :width]
        for k in range(width):
            top[k] += pull[k] if pull[k] > 0 else 0.0
    for group in range(len(flat.group_ends) - 1):
        best = space.scales[:width]
        _fill(best, -1 / TINY)
        for i in flat.grouped[flat.group_ends[group] : flat.group_ends[group + 1]]:
            pull = pulls[1 + i, :width]
            for k in range(width if allowed[i] else 0):
                best[k] = pull[k] if pull[k] > best[k] else best[k]
        for k in range(width):
            top[k] += best[k]


@inlined
def _slack(flat: FlatEvent, size: float) -> float:
    return flat.rounding * size + LEAST_SIZE if size > 0 else 0.0


@subroutine
def _take_bounds(flat: FlatEvent, space: Workspace, depth: int, batch: Batch, out: Findings, box: int) -> None:
    layer = flat.layers[depth]
    for k in range(layer.count):
        middle, reach = space.intervals[_MIDDLE, k], space.intervals[_REACH, k]
        index, slack = layer.start + k, _slack(flat, space.intervals[_SIZE, k])
        up = min(space.tops[0, k], middle + reach) + slack if slack else 0.0
        down = min(space.tops[1, k], reach - middle) + slack if slack else 0.0
        space.low[index], space.high[index] = -down, up
        if batch.deviations[box] > 0 and flat.nodes[index].may_trim:
            if 0 < up <= LONGEST_TRIMMED_SIDE * down:
                space.high[index] = _trim(space.pulls[0], k, space.tops[0, k] + slack, up, batch, out, box)
            if 0 < down <= LONGEST_TRIMMED_SIDE * up:
                space.low[index] = -_trim(space.pulls[1], k, space.tops[1, k] + slack, down, batch, out, box)


@subroutine
def _trim(pulls: Array, k: int, top: float, end: float, batch: Batch, out: Findings, box: int) -> float:
    """Do what `checker.shares.tails.trim` does, for one side of one node."""
    fineness, reach, variance = batch.fineness[box], 0.0, 0.0
    for i in range(len(fineness)):
        width = abs(pulls[1 + i, k]) if batch.is_even[i] else 0.0
        reach, variance = reach + width / 2, variance + width * width * (1 + 2 * fineness[i]) / 12
    deviation = math.sqrt(variance)
    trimmed = max(top - reach + batch.deviations[box] * deviation, 0.0)
    if not (trimmed < end - LEAST_TRIM * reach and deviation > TINY):
        return end
    above_mean = min(reach - (top - trimmed), MOST_DEVIATIONS * deviation)
    rate = TILT * above_mean / variance / (1 - (above_mean / reach) ** 2)
    exponent, gain = rate * (top - trimmed), 1.0
    for i in range(len(fineness)):
        width = rate * abs(pulls[1 + i, k]) if batch.is_even[i] else 0.0
        if width > LEAST_EXPONENT:
            step = width * fineness[i]
            of_step, of_all = -math.expm1(-step), -math.expm1(-width - step)
            scaled = of_all * step / of_step if step > 0 else of_all
            exponent += math.log(scaled / (width + step))
            if step < 2:  # Otherwise there is no gain, and 1 - of_step would be inexact.
                gain = min(gain, 1 / (math.e * (1 - of_step) * scaled))
    out.lost[box] += BOUND_GROWTH * math.exp(min(exponent + math.log(gain), 0.0)) + TINY
    return trimmed


@subroutine
def _report(flat: FlatEvent, space: Workspace, depth: int, symbols: int, out: Findings, box: int) -> None:
    """Give out the bounds that the outcomes test, and note what keeps any sign open."""
    layer, inputs, pulls = flat.layers[depth], len(space.switching), space.pulls
    for k in range(layer.count):
        index, slack = layer.start + k, _slack(flat, space.intervals[_SIZE, k])
        low, high, tested = space.low[index], space.high[index], flat.nodes[index].tested
        if tested >= 0:
            out.ends[tested, 0, box], out.ends[tested, 1, box], out.slacks[tested, box] = low, high, slack
            for side in range(2):
                out.forms[tested, box, side, inputs] = pulls[side, 0, k] + slack
                for i in range(inputs):
                    out.forms[tested, box, side, i] = pulls[side, 1 + i, k]
        if tested >= 0 and low < 0 < high:
            for symbol in range(1 + inputs, symbols):
                pull = (abs(pulls[0, symbol, k]) + abs(pulls[1, symbol, k])) / 2
                space.kinks[symbol].blame += pull * space.kinks[symbol].gap / (high - low)
        if flat.nodes[index].is_switch and low < 0 < high:
            for i in range(inputs):
                space.switching[i] += (abs(pulls[0, 1 + i, k]) + abs(pulls[1, 1 + i, k])) / (high - low)


@subroutine
def _decide_tests(flat: FlatEvent, space: Workspace, depth: int) -> None:
    for number in range(flat.layers[depth - 1].stop_test if depth else 0, flat.layers[depth].stop_test):
        test = flat.tests[number]
        holds, fails = True, False
        if test.node >= 0:
            low, high = space.low[test.node], space.high[test.node]
            holds, fails = (low > 0, high <= test.spacing) if test.sign > 0 else (high < 0, -low <= test.spacing)
        for part in flat.parts[test.first_part : test.stop_part]:
            holds, fails = holds and space.is_sure[part], fails or space.is_sure[part ^ 1]
        space.is_sure[test.condition], space.is_sure[test.condition + 1] = holds, fails


@inlined
def _slopes(is_sure: Array, switch: int, first: float, second: float) -> tuple[float, float]:
    one, other = second if is_sure[switch ^ 1] else first, first if is_sure[switch] else second
    return min(one, other), max(one, other)


@inlined
def _line_above(rising: float, falling: float, low: float, high: float) -> tuple[float, float, float]:
    up, down = max(high, 0.0), min(low, 0.0)
    share = up / (up - down) if up > 0 else 0.0
    if rising < falling:
        share = min(max(0.5 + STEEPNESS * (2 * share - 1), 0.0), 1.0)
    slope = share * rising + (1 - share) * falling
    most = max(high * (rising if high > 0 else falling), low * (rising if low > 0 else falling))
    offset = max((rising - slope) * up, (falling - slope) * down, 0.0)
    return slope, offset, max(most, 0.0) if low < 0 < high else most


@subroutine
def _relax(flat: FlatEvent, space: Workspace, depth: int, symbols: int) -> int:
    """Write each value of a layer in the symbols, with a new one for each kink. Return how many there are now."""
    layer, count, ranges = flat.layers[depth], symbols, space.ranges
    scales = space.scales[: layer.width]
    _fill(scales, 0.0)
    for k in range(layer.count):
        index = layer.start + k
        node, low, high, size = flat.nodes[index], space.low[index], space.high[index], space.intervals[_SIZE, k]
        rise_low, rise_high = _slopes(space.is_sure, node.if_rising, node.rising_first, node.rising_second)
        fall_low, fall_high = _slopes(space.is_sure, node.if_falling, node.falling_first, node.falling_second)
        least_slope = min(rise_low if high > 0 else fall_low, fall_low if low < 0 else rise_low)
        most_slope = max(rise_high if high > 0 else fall_high, fall_high if low < 0 else rise_high)
        steepest = max(most_slope, -least_slope) if size > 0 else 0.0
        space.is_live[index] = steepest > 0
        if steepest > 0 and least_slope == most_slope:
            scales[k], ranges[_SIZE, index] = most_slope, steepest * max(size, high, -low)
            ranges[_MIDDLE, index], ranges[_REACH, index] = most_slope * (high + low) / 2, steepest * (high - low) / 2
        elif steepest > 0:
            kink, slack = space.kinks[count], steepest * _slack(flat, size)
            above, over, most = _line_above(rise_high, fall_low, low, high)
            below, under, least = _line_above(-rise_low, -fall_high, low, high)
            kink.above, kink.over, kink.below, kink.under = above, over + slack, -below, -under - slack
            kink.gap, kink.reads, kink.blame = (above + below) * (high + low) / 2 + over + under, symbols, 0.0
            ranges[_MIDDLE, index], ranges[_REACH, index] = (most - least) / 2, (most + least) / 2
            ranges[_SIZE, index] = max(most, least)
            _fill(space.values[count, : layer.start + layer.width], 0.0)
            space.values[count, index] = 1.0
            _note_kink(space, k, count, rise_low < rise_high or fall_low < fall_high)
            count += 1
    for symbol in range(symbols):
        values, z = space.values[symbol, layer.start : layer.start + layer.width], space.layer[symbol, : layer.width]
        for k in range(layer.width):
            values[k] = scales[k] * z[k]
    return count


@inlined
def _note_kink(space: Workspace, k: int, symbol: int, is_switching: bool) -> None:
    for read in range(space.kinks[symbol].reads):
        space.kink_forms[read, symbol] = space.layer[read, k]
    direction, own, switching = space.directions[symbol], TINY, TINY
    for i in range(len(direction)):
        direction[i] = (abs(space.pulls[0, 1 + i, k]) + abs(space.pulls[1, 1 + i, k])) / 2
        own, switching = own + direction[i], switching + space.switching[i]
    if is_switching:
        for i in range(len(direction)):
            direction[i] = _OWN_SHARE * direction[i] + (1 - _OWN_SHARE) * own * (space.switching[i] / switching)


@subroutine
def _drop_kinks(space: Workspace, symbols: int, out: Findings, box: int) -> int:
    """Pass each kink's blame on to what makes the range of its z: inputs and earlier kinks. Return the symbols left."""
    blame, inputs = out.blame[box], len(space.switching)
    out.kinks[box] += symbols - 1 - inputs
    for symbol in range(symbols - 1, inputs, -1):
        kink, total = space.kinks[symbol], TINY
        for i in range(inputs):
            total += space.directions[symbol, i]
        for read in range(1 + inputs, kink.reads):
            total += abs(space.kink_forms[read, symbol]) * space.kinks[read].gap
        rate = kink.blame / total
        for i in range(inputs):
            blame[i] += rate * space.directions[symbol, i]
        for read in range(1 + inputs, kink.reads):
            space.kinks[read].blame += rate * abs(space.kink_forms[read, symbol]) * space.kinks[read].gap
    return 1 + inputs
