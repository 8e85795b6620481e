"""The compiled branch and bound: depth first from one branch, for a measured amount of work."""

from __future__ import annotations

import math

from sdn_exact.specs.branch_and_bound.bounds import certify, tighten, write
from sdn_exact.specs.branch_and_bound.branching import (
    NONE,
    critical_sign,
    dominant_input,
    fractional_input,
    learn,
    loosest_input,
    open_alternative,
    score_nodes,
    should_cut,
    strongest,
)
from sdn_exact.specs.branch_and_bound.flat_circuit import Wiring
from sdn_exact.specs.branch_and_bound.propagation import assume, evaluate, find_wanted, signed
from sdn_exact.specs.branch_and_bound.simplex import INFEASIBLE, OPTIMAL, STALLED, duplicate, is_tied, rebase, solve
from sdn_exact.specs.branch_and_bound.workspace import (
    BASES,
    CONFLICT,
    CUT,
    REFUTE,
    SPLIT,
    Hull,
    Relaxations,
    Scratch,
    Stack,
)
from sdn_solvers.compiled import inlined, inlined_before_typing, kernel, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY

PAUSED, CANDIDATE, DOUBT, CLOSED, DIVIDED = range(5)
_REBASE_SHARE = 0.7
_SOLVE_WHILE_CUTTING = 48
_NOISE = 16


@kernel
def descend(
    wiring: Wiring, stack: Stack, hull: Hull, scratch: Scratch, lp: Relaxations, budget: float
) -> tuple[int, int]:
    """Search from level 0. Return why the search stopped, and how many levels are still open.

    After CANDIDATE, `scratch.point` seems to meet the query. After DOUBT, the highest level needs exact arithmetic.
    """
    level, room = 0, len(stack.trace) - 8 * len(wiring.bias) - 16
    stack.trace[0], is_first = 1, True
    while level >= 0 and scratch.work[0] < budget and stack.trace[0] < room and level + 1 < len(stack.changed):
        outcome = _visit(wiring, stack, hull, scratch, lp, level, is_first)
        if outcome in (CANDIDATE, DOUBT):
            return outcome, level + 1
        level, is_first = level + (1 if outcome == DIVIDED else -1), False
        scratch.work[0] += 50 * len(wiring.bias)
    return PAUSED, level + 1


@inlined_before_typing
def _visit(
    wiring: Wiring, stack: Stack, hull: Hull, scratch: Scratch, lp: Relaxations, level: int, is_first: bool
) -> int:
    """Tighten the highest branch; then refute it, offer a point of it, or divide it."""
    lower, upper, known = stack.lower[level], stack.upper[level], stack.known[level]
    origin, stack.origin[level], stack.origin[level + 1] = stack.origin[level], 0, 0
    find_wanted(wiring, hull, known)
    if not tighten(wiring, stack, hull, scratch, level, is_first):
        write(stack.trace, CONFLICT)
        return CLOSED
    wanted, loose, variables = find_wanted(wiring, hull, known), 0, 1 + len(wiring.steps)
    for k in range(len(lower)):
        variables += not (hull.is_linear[k] or is_tied(wiring, hull, k))
        is_neuron = wiring.switches[k, 0] != wiring.switches[k, 2] or wiring.slopes[k, 0] != wiring.slopes[k, 2]
        loose += is_neuron and not hull.is_linear[k]
    cuts = should_cut(wiring, lower, upper, loose)
    solves = wanted > 0 and variables <= len(lp.row) and (not cuts or loose <= _SOLVE_WHILE_CUTTING)
    if solves:
        base = lp.base[level]
        status = _relax(wiring, hull, scratch, lp, lower, upper, level, variables)
        if origin and base == lp.base[level]:  # Another base measures the optimum in another unit.
            optimum = 0.0 if status == INFEASIBLE else lp.point[level, 0]
            learn(scratch, origin, stack.stake[level, 0], stack.stake[level, 1], optimum)
    else:
        status = _substitute(wiring, hull, scratch, lower, upper, known)
    if status != OPTIMAL:
        return _refuted(stack, scratch) if status == INFEASIBLE else DOUBT
    return _divide(wiring, stack, hull, scratch, lp, level, cuts, solves)


@inlined_before_typing
def _divide(
    wiring: Wiring, stack: Stack, hull: Hull, scratch: Scratch, lp: Relaxations, level: int, cuts: bool, solved: bool
) -> int:
    """Divide on an input if that pays; else on the goal's alternatives, a node, another disjunction, or an integer."""
    lower, upper, known = stack.lower[level], stack.upper[level], stack.known[level]
    is_flat = solved and _is_flat(wiring, hull, scratch, known)
    index, condition = loosest_input(wiring, hull, scratch, lower, upper) if cuts else NONE, NONE
    at = (lower[index] + upper[index]) / 2
    if index == NONE and solved:
        evaluate(wiring, scratch, False)
        condition = open_alternative(wiring, scratch.margins, known, hull.needed, 0.0)
        if not score_nodes(wiring, hull, scratch, lower, upper, known) and condition == NONE:
            condition = open_alternative(wiring, scratch.margins, known, known, 0.0)
            index = fractional_input(wiring, scratch, lower, upper)
            at = scratch.tests[index]
        elif condition == NONE and not wiring.few_inputs:
            index = dominant_input(wiring, hull, scratch, lower, upper)
            at = (lower[index] + upper[index]) / 2
    if _is_candidate(wiring, hull, scratch, lower, upper):
        return CANDIDATE
    stack.promise[level] = signed(scratch.margins, wiring.goal)
    if index == NONE and not solved:
        condition = open_alternative(wiring, scratch.margins, known, hull.needed, math.inf)
    elif index == NONE and condition == NONE and not is_flat:
        condition = strongest(wiring, stack, hull, scratch, lp, level)
    if is_flat or (condition == NONE and index == NONE):
        return DOUBT
    duplicate(stack, lp, level)
    if condition != NONE:
        _split(wiring, stack, level, condition)
    else:
        _cut(wiring, stack, level, index, at, scratch.point[index] > at)
    return DIVIDED


@inlined_before_typing
def _relax(
    wiring: Wiring,
    hull: Hull,
    scratch: Scratch,
    lp: Relaxations,
    lower: Array,
    upper: Array,
    level: int,
    variables: int,
) -> int:
    """Solve the branch's relaxation. The answer is INFEASIBLE only if the weights are a certificate of that."""
    base = lp.base[level]
    if base < 0 or (variables < _REBASE_SHARE * lp.size[base] and base + 1 < BASES):
        rebase(wiring, hull, scratch, lp, lower, upper, level)
    status = solve(wiring, hull, scratch, lp, lower, upper, level, 200 + 30 * variables)
    bound = certify(wiring, hull, scratch, lower, upper, lp.column[lp.base[level]])
    if bound < 0:
        return INFEASIBLE
    if wiring.excess >= 0 and scratch.weight[wiring.excess] > 0:
        highest = (bound / scratch.weight[wiring.excess] + lower[wiring.excess]) * (1 + wiring.rounding)
        upper[wiring.excess] = highest if TINY < highest < upper[wiring.excess] else upper[wiring.excess]
    return OPTIMAL if status == OPTIMAL else STALLED


@inlined_before_typing
def _substitute(wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array, known: Array) -> int:
    """In place of the relaxation, bound the goal's critical sign by back-substitution, and go to its best corner."""
    sign = critical_sign(wiring, scratch.hopes, lower, upper, known)
    k = wiring.node[sign >> 1]
    for j in range(len(lower)):
        scratch.weight[j], scratch.rows[j] = 0.0, -1
    if k >= 0:
        scratch.weight[k] = (1 - 2 * (sign & 1)) * (1 if sign >> 1 == wiring.positive[k] else -1)
    bound = certify(wiring, hull, scratch, lower, upper, scratch.rows)
    for j in range(len(wiring.steps)):
        scratch.tests[j] = upper[j] if scratch.pull[j] > 0 else lower[j]
    return INFEASIBLE if bound < 0 else OPTIMAL


@inlined
def _is_flat(wiring: Wiring, hull: Hull, scratch: Scratch, known: Array) -> bool:
    """Decide whether the optimum only touches a strict part of the goal, which exact arithmetic may refute."""
    for k, sign in enumerate(hull.wanted):
        is_strict = sign != 0 and known[wiring.positive[k] + (sign < 0)] > 0
        if is_strict and sign * scratch.tests[k] < _NOISE * wiring.rounding * hull.size[k]:
            return True
    return False


@inlined
def _is_candidate(wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array) -> bool:
    """Move the inputs' tests onto the box and its grid, and evaluate the query there."""
    for j, step in enumerate(wiring.steps):
        value = math.floor(scratch.tests[j] / step + 0.5) * step if step else scratch.tests[j]
        scratch.point[j] = scratch.tests[j] = min(value, upper[j]) if value > lower[j] else lower[j]
    evaluate(wiring, scratch, True)
    noise = 0.0 if wiring.excess < 0 else wiring.rounding * hull.size[wiring.excess]
    given = min(signed(scratch.margins, wiring.given[0]), signed(scratch.margins, wiring.given[1]))
    return signed(scratch.margins, wiring.goal) > noise and given > -1e-9


@subroutine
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
