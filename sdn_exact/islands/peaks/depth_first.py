"""The compiled branch and bound over peaks: depth first from one branch, for a measured amount of work."""

from __future__ import annotations

import math

import numpy as np

from sdn_exact.islands.peaks.bounds import bound_backwards, bound_forwards, gate_at, is_refuted
from sdn_exact.islands.peaks.branching import (
    forced_face,
    loosest_gate,
    loosest_input,
    undecided_hinge,
)
from sdn_exact.islands.peaks.relaxation import (
    INFEASIBLE,
    OPTIMAL,
    count_variables,
    inherit,
    is_negligible,
    next_layout,
    solve,
)
from sdn_exact.islands.peaks.rising import find_direction
from sdn_exact.islands.peaks.workspace import LAYOUTS, NO_NODE, FlatMargin, Relaxations, Scratch, Stack
from sdn_exact.obligations.peak_steps import INSIDE, REFUTED
from sdn_solvers.compiled import inlined, kernel, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.vectors import copy

PAUSED, NARROW, PIECE, TIE, CLOSED, DIVIDED = range(6)
_FEW_INPUTS, _WIDE_UNSTABLE_AN_INPUT = 6, 3
_NEW_LAYOUT_SHARE = 0.5
_LEAST_OBJECTIVE = 1e-8
_SPARE = 2.0**-22  # more than the ends of a box lose as float32


@kernel
def search_depth_first(
    flat: FlatMargin, stack: Stack, scratch: Scratch, lp: Relaxations, level: int, budget: float
) -> tuple[int, int]:
    """Search from the highest open level. Return why the search stopped, and how many levels are still open.

    After NARROW, the level above the open ones has just been closed as a narrow box inside the class. After PIECE, the
    highest branch may hold a peak, and no sign in it is open. After TIE, floats can neither close nor divide it.
    """
    progress, room = stack.progress, len(stack.numbers) - 2 * len(flat.bias)
    while 0 <= level < len(stack.lower) - 1 and lp.place[level] < len(lp.point) - 1:
        if progress.nanoseconds > budget or progress.steps == len(stack.steps) or progress.numbers > room:
            break
        result = _visit(flat, stack, scratch, lp, level)
        if result in (NARROW, PIECE, TIE):
            return result, level if result == NARROW else level + 1
        level += 1 if result == DIVIDED else -1
        progress.nanoseconds += 20 * len(flat.bias)
    return PAUSED, level + 1


@subroutine
def _visit(flat: FlatMargin, stack: Stack, scratch: Scratch, lp: Relaxations, level: int) -> int:
    """Close the highest branch by the cheapest means that will do, or divide it."""
    lower, upper, progress = stack.lower[level], stack.upper[level], stack.progress
    if not (
        bound_forwards(flat, scratch, progress, lower, upper) and bound_backwards(flat, scratch, progress, lower, upper)
    ):
        _write_step(stack, REFUTED)
        return CLOSED
    if find_direction(flat, scratch, progress, lower, upper, False) and _rises(flat, scratch):
        return _refuted(stack, scratch)
    k = forced_face(flat, scratch, lower, upper)
    if k != NO_NODE:
        return _divide(stack, lp, level, k, scratch.ranges[k].gate_low)
    variables, is_boxed = count_variables(flat, scratch), lp.layout[level] < 0 and _is_box(flat, lower, upper)
    halves = variables > len(lp.row) or (is_boxed and _should_halve(flat, scratch))
    if halves and find_direction(flat, scratch, progress, lower, upper, True):
        k = _leaving_input(flat, scratch, lower, upper)
        if k != NO_NODE:
            return _divide(stack, lp, level, k, 1.0 if scratch.direction[k] > 0 else 0.0)
    k = loosest_input(flat, scratch, lower, upper)
    if is_boxed and _is_inside(flat, scratch):
        if _is_inside_wide_box(flat, stack, scratch, lower, upper):
            return CLOSED
        if not halves or k == NO_NODE:
            return _inside(stack, 0, gate_at(lower[0]), gate_at(upper[0]), NARROW)
    if halves:
        return TIE if k == NO_NODE else _divide(stack, lp, level, k, (gate_at(lower[k]) + gate_at(upper[k])) / 2)
    return _relax(flat, stack, scratch, lp, level, variables)


@subroutine
def _relax(flat: FlatMargin, stack: Stack, scratch: Scratch, lp: Relaxations, level: int, variables: int) -> int:
    """Refute a branch by its relaxation; or divide it where that is loose, or else on an open sign."""
    layout, place = lp.layout[level], lp.place[level]
    is_fresh = layout < 0 or (variables < _NEW_LAYOUT_SHARE * lp.size[layout] and layout + 1 < LAYOUTS)
    while True:
        if is_fresh:
            next_layout(flat, scratch, lp, level)
        status = solve(flat, scratch, stack.progress, lp, level)
        if status == INFEASIBLE and is_refuted(flat, scratch):
            return _refuted(stack, scratch)
        # An ancestor's row need not follow from the present bounds, which are made afresh.
        if status == OPTIMAL or is_fresh or lp.layout[level] + 1 == LAYOUTS:
            break
        is_fresh = True
    if status == OPTIMAL and lp.point[place, 0] > _LEAST_OBJECTIVE:
        unit = lp.variables[lp.layout[level], len(flat.bias) - 1].z_scale
        k = loosest_gate(flat, scratch, unit * lp.point[place, 0])
        if k != NO_NODE:
            return _divide(stack, lp, level, k, (scratch.ranges[k].gate_low + scratch.ranges[k].gate_high) / 2)
    k = undecided_hinge(flat, scratch)
    return PIECE if k == NO_NODE else _divide(stack, lp, level, k, 0.5)


@inlined
def _is_box(flat: FlatMargin, lower: Array, upper: Array) -> bool:
    """Decide whether only inputs have been cut."""
    for k in range(flat.inputs, len(lower) - 1):
        if (lower[k] > -1 or upper[k] < 2) and not flat.first_lead <= k <= flat.last_lead:
            return False
    return True


@subroutine
def _should_halve(flat: FlatMargin, scratch: Scratch) -> bool:
    """Halving the box pays while the inputs are few, and more hinges are unstable than can meet at a point."""
    unstable, free = 0, 0
    for k in range(len(flat.bias)):
        node = scratch.ranges[k]
        if k < flat.inputs:
            free += int(node.gate_low < node.gate_high)
        elif node.low < 0 < node.high and not is_negligible(flat, scratch, k):
            unstable += 1
    if free <= _FEW_INPUTS:
        return unstable > free + 1
    return flat.is_wide and unstable > _WIDE_UNSTABLE_AN_INPUT * free


@subroutine
def _rises(flat: FlatMargin, scratch: Scratch) -> bool:
    """State `scratch.direction` as weights, and test them."""
    largest = 0.0
    for step in scratch.direction:
        largest = max(largest, abs(step))
    for slot in range(len(scratch.weights)):
        scratch.weights[slot] = math.nan
    for j, step in enumerate(scratch.direction):
        if step != 0:
            scratch.weights[len(flat.bias) + j] = np.float32(-step / largest)
    return is_refuted(flat, scratch)


@inlined
def _leaving_input(flat: FlatMargin, scratch: Scratch, lower: Array, upper: Array) -> int:
    """Return the input by whose face `scratch.direction` most steeply leaves the domain, or NO_NODE."""
    best, chosen = 0.0, NO_NODE
    for j, step in enumerate(scratch.direction):
        if (upper[j] > 1 if step > 0 else lower[j] < 0) and step * scratch.nearest[j] > best:
            best, chosen = step * scratch.nearest[j], j
    return chosen


@subroutine
def _is_inside(flat: FlatMargin, scratch: Scratch) -> bool:
    least = math.inf
    for k in range(flat.first_lead, flat.last_lead + 1):
        least = min(least, scratch.ranges[k].free_low)
    return least > flat.error


@subroutine
def _is_inside_wide_box(flat: FlatMargin, stack: Stack, scratch: Scratch, lower: Array, upper: Array) -> bool:
    """Try to close a box inside the class by stretching it to 2R, along the axis on which the margin can fall least."""
    least, axis, start = math.inf, NO_NODE, 0.0
    for j in range(flat.inputs):
        span, low, high = flat.spans[j] + _SPARE, gate_at(lower[j]), gate_at(upper[j])
        begin = min(max((low + high - span) / 2, 0.0), 1 - span)
        fall = (span - high + low) / math.sqrt(flat.metric[j])
        if span <= 1 and fall < least:
            least, axis, start = fall, j, begin
    if axis == NO_NODE:
        return False
    low, high = float(np.float32(start)), float(np.float32(min(start + flat.spans[axis] + _SPARE, 1.0)))
    for k in range(len(lower)):
        scratch.box[0, k], scratch.box[1, k] = (
            (gate_at(lower[k]), gate_at(upper[k])) if k < flat.inputs else (-1.0, 2.0)
        )
    scratch.box[0, axis], scratch.box[1, axis] = min(scratch.box[0, axis], low), max(scratch.box[1, axis], high)
    bound_forwards(flat, scratch, stack.progress, scratch.box[0], scratch.box[1])
    return _is_inside(flat, scratch) and _inside(stack, axis, low, high, CLOSED) == CLOSED


@inlined
def _write_step(stack: Stack, step: int) -> None:
    stack.steps[stack.progress.steps] = step
    stack.progress.steps += 1
    stack.progress.visits += 1


@inlined
def _write_slot(stack: Stack, slot: int) -> None:
    stack.slots[stack.progress.slots] = slot
    stack.progress.slots += 1


@inlined
def _write_number(stack: Stack, number: float) -> None:
    stack.numbers[stack.progress.numbers] = number
    stack.progress.numbers += 1


@subroutine
def _inside(stack: Stack, axis: int, low: float, high: float, result: int) -> int:
    _write_step(stack, INSIDE)
    _write_slot(stack, axis)
    _write_number(stack, low)
    _write_number(stack, high)
    return result


@subroutine
def _refuted(stack: Stack, scratch: Scratch) -> int:
    count = 0
    for slot, weight in enumerate(scratch.weights):
        if not math.isnan(weight):
            _write_slot(stack, slot)
            _write_number(stack, weight)
            count += 1
    _write_step(stack, REFUTED - count)
    return CLOSED


@subroutine
def _divide(stack: Stack, lp: Relaxations, level: int, k: int, at: float) -> int:
    """Leave the part above a cut at its level, and put the part below it on the next."""
    copy(stack.lower[level + 1], stack.lower[level])
    copy(stack.upper[level + 1], stack.upper[level])
    stack.upper[level + 1, k] = stack.lower[level, k] = np.float32(at)
    stack.depth[level] = stack.depth[level + 1] = stack.depth[level] + 1
    inherit(lp, level)
    _write_step(stack, k)
    _write_number(stack, at)
    return DIVIDED
