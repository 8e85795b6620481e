"""The compiled branch and bound: depth first from one branch, for a measured amount of work."""

from __future__ import annotations

import math

from sdn_exact.specs.engine.bounds import certify, rounding, tighten, write
from sdn_exact.specs.engine.branching import (
    NONE,
    critical_sign,
    fractional_input,
    loosest_input,
    open_alternative,
    worst_node,
)
from sdn_exact.specs.engine.logic import assume, clear, copy, evaluate, find_wanted, signed
from sdn_exact.specs.engine.simplex import INFEASIBLE, OPTIMAL, inherit, rebase, solve
from sdn_exact.specs.engine.state import BASES, CONFLICT, CUT, REFUTE, SPLIT, Hull, Programs, Scratch, Stack
from sdn_exact.specs.engine.wiring import Wiring
from sdn_solvers.compiled import inlined, kernel, part
from sdn_solvers.matrix import Array

PAUSED, CANDIDATE, DOUBT, CLOSED, DIVIDED = range(5)
_REBASE_SHARE = 0.6
_NOISE = 16


@kernel
def descend(
    wiring: Wiring, stack: Stack, hull: Hull, scratch: Scratch, lp: Programs, budget: float, knobs: Array
) -> tuple[int, int]:
    """Search from level 0. Return why the search stopped, and how many levels are still open.

    After CANDIDATE, `scratch.point` seems to meet the query. After DOUBT, the highest level needs exact arithmetic.
    """
    level, room = 0, len(stack.trace) - 8 * len(wiring.bias) - 16
    stack.trace[0], is_first = 1, True
    while level >= 0 and scratch.work[0] < budget and stack.trace[0] < room and level + 1 < len(stack.changed):
        outcome = _visit(wiring, stack, hull, scratch, lp, level, is_first, knobs)
        if outcome in (CANDIDATE, DOUBT):
            return outcome, level + 1
        level, is_first = level + (1 if outcome == DIVIDED else -1), False
        scratch.work[0] += 50 * len(wiring.bias)
        knobs[9] += 1
    return PAUSED, level + 1


@inlined
def _visit(
    wiring: Wiring, stack: Stack, hull: Hull, scratch: Scratch, lp: Programs, level: int, is_first: bool, knobs: Array
) -> int:
    lower, upper, known = stack.lower[level], stack.upper[level], stack.known[level]
    find_wanted(wiring, hull, known)
    if not tighten(wiring, stack, hull, scratch, level, is_first):
        write(stack.trace, CONFLICT)
        return CLOSED
    wanted, loose = find_wanted(wiring, hull, known), 0
    for k in range(len(lower)):
        loose += not hull.is_linear[k]
    variables = 1 + len(wiring.steps) + loose
    cuts = loose > knobs[0]
    solved = False
    if wanted and variables <= len(lp.row) and (not cuts or loose <= knobs[1]):
        base = lp.base[level]
        if base < 0 or (variables < knobs[2] * lp.count[base] and base + 1 < BASES):
            rebase(wiring, hull, scratch, lp, lower, upper, level)
        status = solve(wiring, hull, scratch, lp, lower, upper, level)
        bound = certify(wiring, hull, scratch, lower, upper, lp.column[lp.base[level]])
        knobs[10] += 1
        if bound < 0:
            return _refuted(stack, scratch)
        if status != OPTIMAL:
            return DOUBT
        solved = True
        if wiring.excess >= 0 and scratch.weight[wiring.excess] > 0:
            highest = (bound / scratch.weight[wiring.excess] + lower[wiring.excess]) * (1 + rounding(wiring))
            upper[wiring.excess] = min(upper[wiring.excess], highest)
    condition, index, at = NONE, NONE, 0.0
    if solved:
        evaluate(wiring, scratch, False)
        condition = open_alternative(wiring, scratch.margins, known, hull.needed, 0.0)
        if condition == NONE:
            condition = worst_node(wiring, hull, scratch, lower, upper, known, knobs)
        if condition == NONE:
            condition = open_alternative(wiring, scratch.margins, known, known, 0.0)
        if condition == NONE:
            index = fractional_input(wiring, scratch, lower, upper)
            at = scratch.tests[index]
        if _is_flat(wiring, hull, scratch, lower, upper, known):
            condition = index = NONE
    if cuts or not solved:
        if not solved:
            sign = critical_sign(wiring, scratch.hopes, lower, upper, known)
            clear(scratch.weight)
            k = wiring.node[sign >> 1]
            if k >= 0:
                scratch.weight[k] = (1 - 2 * (sign & 1)) * (1 if sign >> 1 == wiring.positive[k] else -1)
            for j in range(len(lower)):
                scratch.rows[j] = -1
            if certify(wiring, hull, scratch, lower, upper, scratch.rows) < 0:
                return _refuted(stack, scratch)
            for j in range(len(wiring.steps)):
                scratch.tests[j] = upper[j] if scratch.pull[j] > 0 else lower[j]
        if cuts:
            widest = loosest_input(wiring, hull, scratch, lower, upper, knobs)
            if widest != NONE:
                condition, index, at = NONE, widest, (lower[widest] + upper[widest]) / 2
    if _is_candidate(wiring, hull, scratch, lower, upper):
        return CANDIDATE
    if not solved and index == NONE:
        condition = open_alternative(wiring, scratch.margins, known, hull.needed, 1e300)
    if condition == NONE and index == NONE:
        return DOUBT
    stack.promise[level] = signed(scratch.margins, wiring.goal)
    _duplicate(stack, lp, level)
    if condition != NONE:
        _split(wiring, stack, level, condition)
    else:
        _cut(wiring, stack, level, index, at, scratch.point[index] > at)
    return DIVIDED


@inlined
def _is_flat(wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array, known: Array) -> bool:
    """Decide whether the optimum only touches a strict part of the goal, which exact arithmetic may refute."""
    for k in range(len(lower)):
        if hull.wanted[k] and known[wiring.positive[k] + (hull.wanted[k] < 0)] > 0:
            if hull.wanted[k] * scratch.tests[k] < _NOISE * rounding(wiring) * hull.size[k]:
                return True
    return False


@inlined
def _is_candidate(wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array) -> bool:
    """Move the inputs' tests onto the box and its grid, and evaluate the query there."""
    for j, step in enumerate(wiring.steps):
        value = math.floor(scratch.tests[j] / step + 0.5) * step if step else scratch.tests[j]
        scratch.point[j] = scratch.tests[j] = min(value, upper[j]) if value > lower[j] else lower[j]
    evaluate(wiring, scratch, True)
    noise = 0.0 if wiring.excess < 0 else rounding(wiring) * hull.size[wiring.excess]
    given = min(signed(scratch.margins, wiring.given[0]), signed(scratch.margins, wiring.given[1]))
    return signed(scratch.margins, wiring.goal) > noise and given > -1e-9


@part
def _refuted(stack: Stack, scratch: Scratch) -> int:
    trace, opened = stack.trace, int(stack.trace[0])
    trace[0] += 2
    for k, weight in enumerate(scratch.weight):
        if weight != 0:
            write(trace, k)
            write(trace, weight)
    trace[opened], trace[opened + 1] = REFUTE, (trace[0] - opened - 2) / 2
    return CLOSED


@inlined
def _duplicate(stack: Stack, lp: Programs, level: int) -> None:
    copy(stack.lower[level + 1], stack.lower[level])
    copy(stack.upper[level + 1], stack.upper[level])
    copy(stack.known[level + 1], stack.known[level])
    stack.promise[level + 1] = stack.promise[level]
    inherit(lp, level, level + 1)


@inlined
def _split(wiring: Wiring, stack: Stack, level: int, condition: int) -> None:
    assume(stack.known[level + 1], condition)
    assume(stack.known[level], condition ^ 1)
    stack.changed[level] = stack.changed[level + 1] = max(wiring.node[condition >> 1], 0)
    write(stack.trace, SPLIT)
    write(stack.trace, condition)


@inlined
def _cut(wiring: Wiring, stack: Stack, level: int, index: int, at: float, above_first: bool) -> None:
    step = wiring.steps[index]
    at = math.floor(at / step) * step if step else at
    stack.upper[level + 1 - above_first, index], stack.lower[level + above_first, index] = at, at + step
    stack.changed[level] = stack.changed[level + 1] = 0
    write(stack.trace, CUT)
    write(stack.trace, index)
    write(stack.trace, at)
    write(stack.trace, above_first)
