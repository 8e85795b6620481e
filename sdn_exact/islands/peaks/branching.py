"""Compiled heuristics: which position to cut, and where. They affect only the speed."""

from __future__ import annotations

import math

from sdn_exact.islands.peaks.bounds import bound_backwards, bound_forwards, gate_at
from sdn_exact.islands.peaks.relaxation import INFEASIBLE, inherit, is_negligible, solve
from sdn_exact.islands.peaks.workspace import NO_NODE, FlatMargin, Relaxations, Scratch, Stack
from sdn_solvers.compiled import inlined, inlined_before_typing, subroutine
from sdn_solvers.matrix import Array
from sdn_exact.specs.branch_and_bound.propagation import clear, copy

NARROWEST = 2.0**-20
_NARROWEST_GATE = 2.0**-6
_OVERALL = 0
_MEMORY, _OVERALL_MEMORY, _OVERALL_SHARE = 5, 100, 0.1
_LEAST_RATE, _MOST_RATE = 1e-6, 1e6
_LEAST_DROP, _REFUTED_DROP = 0.002, 1.5


@subroutine
def forced_face(flat: FlatMargin, scratch: Scratch, lower: Array, upper: Array) -> int:
    """Return an input that the sign of its slope puts on a face, though its position does not say so; or NO_NODE."""
    for j in range(flat.inputs):
        node = scratch.ranges[j]
        if node.gate_low == node.gate_high and gate_at(lower[j]) < gate_at(upper[j]):
            return j
    return NO_NODE


@subroutine
def loosest_input(flat: FlatMargin, scratch: Scratch, lower: Array, upper: Array) -> int:
    """Return the input that does most to leave hinges unstable, or NO_NODE if all that matter are narrow."""
    scores, first_stop = scratch.scores[: flat.inputs], flat.blocks[1]
    clear(scores)
    for k in range(flat.inputs, len(flat.bias)):
        node = scratch.ranges[k]
        if node.low < 0 < node.high:
            rates, cost = flat.weights[k] if k < first_stop else scratch.input_rates[k], node.product_high - node.product_low
            cost *= (node.chord * (1 - node.chord)) ** flat.knobs[5]
            for j in range(flat.inputs):
                scores[j] += cost * abs(rates[j])
    best, chosen = 0.0, NO_NODE
    for j in range(flat.inputs):
        width = gate_at(upper[j]) - gate_at(lower[j])
        if width > NARROWEST and scores[j] * width > best:
            best, chosen = scores[j] * width, j
    return chosen


@subroutine
def undecided_hinge(flat: FlatMargin, scratch: Scratch) -> int:
    """Return the first of the network's hinges whose sign is open, or NO_NODE."""
    for k in range(flat.inputs, flat.first_lead):
        node = scratch.ranges[k]
        if node.low < 0 < node.high and node.high - node.low > 3 * flat.error:
            return k
    return NO_NODE


@subroutine
def score_cuts(flat: FlatMargin, scratch: Scratch, unit: float, depth: float) -> None:
    """Score each node by what its relaxation adds to the margin's excess over the height, and choose where to cut it.

    A part of each score passes to the gates that widen the node's adjoint, and to the inputs that widen its z.
    """
    scores, ranges, inputs = scratch.scores, scratch.ranges, flat.inputs
    clear(scores)
    for k in range(inputs, len(scores) - 1):
        node, z = ranges[k], scratch.z[k]
        gain = scratch.adjoint[k] * scratch.value[k] - scratch.product[k] * z
        gain = max(gain, -flat.knobs[6] * gain) * flat.knobs[17]
        if node.gate_low < node.gate_high:
            on_value = abs(scratch.pull[k]) * (scratch.value[k] - max(z, 0.0))
            exact = scratch.adjoint[k] * (node.gate_high if z > 0 else node.gate_low)
            on_product = abs(scratch.push[k] * (scratch.product[k] - exact))
            gain += unit * (flat.knobs[18] * on_value + flat.knobs[19] * on_product)
            gain += flat.knobs[20] * (node.product_high - node.product_low) * node.chord * max(-node.low, 0.0)
        if gain > 1e-4 * depth + flat.error and not is_negligible(flat, scratch, k):
            scores[k] += gain
            width = node.adjoint_high - node.adjoint_low
            share = flat.knobs[7] * gain / (width + max(node.adjoint_low, -node.adjoint_high, 0.0))
            for reader in range(flat.readers[k].start, flat.readers[k].stop):
                spread = ranges[reader].product_high - ranges[reader].product_low
                scores[reader] += share * abs(flat.weights[reader, k]) * spread
            rates = flat.weights[k] if k < flat.blocks[1] else scratch.input_rates[k]
            share = flat.knobs[8] * gain / (max(node.high, 0.0) - min(node.free_low, 0.0))
            for j in range(inputs):
                scores[j] += share * abs(rates[j]) * (ranges[j].gate_high - ranges[j].gate_low)
    for k in range(len(scores)):
        node = ranges[k]
        scratch.cuts[k] = (node.gate_low + node.gate_high) / 2
        if node.gate_high - node.gate_low < (NARROWEST if k < inputs else _NARROWEST_GATE):
            scores[k] = 0.0
        elif k >= inputs and node.adjoint_low <= flat.error:
            has_off, has_on = node.low < 0, node.high > 0
            if has_off and has_on:
                if flat.knobs[9] == 1 or (flat.knobs[9] == 2 and node.adjoint_high < 0):
                    scratch.cuts[k] = 1.0 if node.high > -node.low else 0.0
            elif has_off or has_on:
                scratch.cuts[k] = 1.0 if has_on else 0.0


@inlined
def cut(stack: Stack, level: int, k: int, at: float) -> None:
    """Leave the part above a cut at its level, and put the part below it on the next."""
    copy(stack.lower[level + 1], stack.lower[level])
    copy(stack.upper[level + 1], stack.upper[level])
    stack.upper[level + 1, k] = stack.lower[level, k] = at


@inlined_before_typing
def reliability_branching(flat: FlatMargin, stack: Stack, scratch: Scratch, lp: Relaxations, level: int) -> int:
    """Return the node whose cut lowers both optima most: by its pseudocosts if they are reliable, or else on trial."""
    for k, score in enumerate(scratch.scores):
        scratch.ranks[k] = score * math.sqrt(_rate(scratch, 2 * k + 1) * _rate(scratch, 2 * k + 2))
    best, chosen, depth, reliable = 0.0, NO_NODE, max(lp.point[lp.place[level], 0], 1e-9), 0
    for _ in range(int(flat.knobs[10])):
        k, merit = _take_best(scratch.ranks), 1.0
        if k == NO_NODE or reliable == flat.knobs[11]:
            break
        score, pseudocosts = scratch.scores[k], scratch.pseudocosts
        is_reliable = min(pseudocosts[2 * k + 1].samples, pseudocosts[2 * k + 2].samples) >= flat.knobs[12]
        for side in range(2):
            left = depth - _rate(scratch, 2 * k + 1 + side) * score
            if not is_reliable:
                left = _probe(flat, stack, scratch, lp, level, k, side, (1 - _REFUTED_DROP) * depth)
                learn(scratch, 2 * k + 1 + side, score, depth, left)
            merit *= min(max(1 - left / depth, 0.0) + _LEAST_DROP, _REFUTED_DROP) / _REFUTED_DROP
            if merit <= best:
                break
        if is_reliable:
            reliable += 1
        if merit > best or chosen == NO_NODE:
            best, chosen = merit, k
            for side, origin in enumerate((stack.origin[level + 1], stack.origin[level])):
                origin.pseudocost, origin.score, origin.parent_optimum = 2 * k + 1 + side, score, depth
    return chosen


@inlined_before_typing
def _probe(
    flat: FlatMargin, stack: Stack, scratch: Scratch, lp: Relaxations, level: int, k: int, side: int, refuted: float
) -> float:
    """Return the optimum on one side of a cut after a few pivots, or `refuted`."""
    lower, upper, progress = scratch.box[0], scratch.box[1], stack.progress
    copy(lower, stack.lower[level])
    copy(upper, stack.upper[level])
    scratch.box[1 - side, k] = scratch.cuts[k]
    if not (bound_forwards(flat, scratch, progress, lower, upper) and bound_backwards(flat, scratch, progress, lower, upper)):
        return refuted
    inherit(lp, level)
    status = solve(flat, scratch, progress, lp, level + 1, int(flat.knobs[13]))
    return refuted if status == INFEASIBLE else lp.point[lp.place[level + 1], 0]


@inlined
def _rate(scratch: Scratch, index: int) -> float:
    """Return the drop in the optimum to expect for each unit of a cut's score."""
    own, usual = scratch.pseudocosts[index], max(scratch.pseudocosts[_OVERALL].rate, _LEAST_RATE)
    return (own.rate if own.samples else usual) + _OVERALL_SHARE * usual


@subroutine
def learn(scratch: Scratch, index: int, score: float, before: float, after: float) -> None:
    """Add a cut to the running means. A refutation shows only that the optimum dropped by all that it had."""
    own, overall = scratch.pseudocosts[index], scratch.pseudocosts[_OVERALL]
    rate = max(before - after, 0.0) / score if after > 0 else max(before / score, own.rate)
    for pseudocost, memory in ((own, _MEMORY), (overall, _OVERALL_MEMORY)):
        pseudocost.samples = min(pseudocost.samples + 1, memory)
        pseudocost.rate += (min(rate, _MOST_RATE) - pseudocost.rate) / pseudocost.samples


@inlined
def _take_best(scores: Array) -> int:
    best, chosen = 0.0, NO_NODE
    for position, score in enumerate(scores):
        if score > best:
            best, chosen = score, position
    scores[max(chosen, 0)] = 0.0
    return chosen
