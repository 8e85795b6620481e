"""The compiled branch and bound: depth first from one branch, for a measured amount of work."""

from __future__ import annotations

import math

from sdn_exact.specs.branch_and_bound.bounds import certify, tighten, write, write_refutation
from sdn_exact.specs.branch_and_bound.branching import (
    NONE,
    critical_sign,
    dominant_input,
    first_jump,
    fractional_input,
    learn,
    loosest_input,
    open_alternative,
    reliability_branching,
    score_nodes,
    should_cut,
)
from sdn_exact.specs.branch_and_bound.flat_circuit import FlatCircuit
from sdn_exact.specs.branch_and_bound.propagation import assume, direction, evaluate, mark_goal, mark_pending, signed
from sdn_exact.specs.branch_and_bound.simplex import (
    INFEASIBLE,
    OPTIMAL,
    STALLED,
    duplicate,
    is_tied,
    next_layout,
    solve,
)
from sdn_exact.specs.branch_and_bound.workspace import (
    CONFLICT,
    CUT,
    LAYOUTS,
    SPLIT,
    BranchStack,
    NodeBounds,
    RelaxationStack,
    Scratch,
)
from sdn_solvers.compiled import inlined, kernel, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY

PAUSED, CANDIDATE, INCONCLUSIVE, CLOSED, DIVIDED = range(5)
_NEW_LAYOUT_SHARE = 0.7
_SOLVE_WHILE_CUTTING, _SOLVE_WITH_JUMPS = 48, 128
_NOISE = 16


@kernel
def search_depth_first(
    flat: FlatCircuit, stack: BranchStack, bounds: NodeBounds, scratch: Scratch, lp: RelaxationStack, budget: float
) -> tuple[int, int]:
    """Search from level 0. Return why the search stopped, and how many levels are still open.

    After CANDIDATE, `scratch.point` seems to meet the query. After INCONCLUSIVE, floats can neither close nor divide
    the highest level, which needs exact arithmetic.
    """
    level, room = 0, len(stack.trace) - 8 * len(flat.bias) - 16
    is_first, top = True, len(stack.changed) - 1
    while 0 <= level < top and scratch.spent.nanoseconds < budget and stack.written.entries < room:
        result = _visit(flat, stack, bounds, scratch, lp, level, is_first)
        if result in (CANDIDATE, INCONCLUSIVE):
            return result, level + 1
        level, is_first = level + (1 if result == DIVIDED else -1), False
        scratch.spent.nanoseconds += 50 * len(flat.bias)
    return PAUSED, level + 1


@subroutine
def _visit(
    flat: FlatCircuit,
    stack: BranchStack,
    bounds: NodeBounds,
    scratch: Scratch,
    lp: RelaxationStack,
    level: int,
    is_first: bool,
) -> int:
    """Tighten the highest branch; then refute it, offer a point of it, or divide it."""
    lower, upper, known = stack.lower[level], stack.upper[level], stack.known[level]
    origin = stack.origin[level]
    assumed, origin.condition, stack.origin[level + 1].condition = origin.condition, 0, 0
    mark_goal(flat, bounds, known)
    if not tighten(flat, stack, bounds, scratch, level, is_first):
        write(stack, CONFLICT)
        return CLOSED
    goal_signs = mark_goal(flat, bounds, known)
    unstable, variables = _count_nonlinear(flat, bounds)
    cuts, jump, most = should_cut(flat, lower, upper, unstable), NONE, _SOLVE_WHILE_CUTTING
    if cuts and flat.has_jumps:
        mark_pending(flat, bounds.is_pending, known)
        jump, most = first_jump(flat, bounds, lower, upper, known), _SOLVE_WITH_JUMPS
        cuts = jump == NONE
    solves = goal_signs > 0 and variables <= len(lp.row) and (not cuts or unstable <= most)
    if solves:
        layout = lp.layout[level]
        status = _relax(flat, bounds, scratch, lp, lower, upper, level, variables)
        if assumed and layout == lp.layout[level]:  # Another layout measures the optimum in another unit.
            optimum = 0.0 if status == INFEASIBLE else lp.point[level, 0]
            learn(scratch, assumed, origin.score, origin.parent_optimum, optimum)
    else:
        status = _substitute(flat, bounds, scratch, lower, upper, known)
    if status != OPTIMAL:
        return _refuted(stack, scratch) if status == INFEASIBLE else INCONCLUSIVE
    return _divide(flat, stack, bounds, scratch, lp, level, cuts, solves, jump)


@inlined
def _count_nonlinear(flat: FlatCircuit, bounds: NodeBounds) -> tuple[int, int]:
    """Return the number of unstable neurons, and the number of variables that the relaxation needs."""
    unstable, variables = 0, 1 + len(flat.steps)
    for k in range(len(flat.bias)):
        if bounds.is_linear[k]:
            continue
        rising, falling, can_jump = flat.rising[k], flat.falling[k], flat.has_jumps and not flat.is_difference[k]
        if can_jump or rising.if_first != falling.if_first or rising.first != falling.first:
            unstable += 1
        if not is_tied(flat, bounds, k):
            variables += 1
    return unstable, variables


@subroutine
def _divide(
    flat: FlatCircuit,
    stack: BranchStack,
    bounds: NodeBounds,
    scratch: Scratch,
    lp: RelaxationStack,
    level: int,
    cuts: bool,
    solved: bool,
    jump: int,
) -> int:
    """Divide on an input if that pays; else on the goal's alternatives, a node, another disjunction, or an integer.

    Without a relaxation to choose a node by, a `jump` comes first.
    """
    lower, upper, known = stack.lower[level], stack.upper[level], stack.known[level]
    is_flat = solved and _is_flat(flat, bounds, scratch, known)
    index, condition = loosest_input(flat, bounds, scratch, lower, upper) if cuts else NONE, NONE
    at = (lower[index] + upper[index]) / 2
    if index == NONE and solved:
        evaluate(flat, scratch, False)
        condition = open_alternative(flat, scratch.margins, known, bounds.goal_conditions, 0.0)
        if not score_nodes(flat, bounds, scratch, lower, upper, known) and condition == NONE:
            condition = open_alternative(flat, scratch.margins, known, known, 0.0)
            index = fractional_input(flat, scratch, lower, upper)
            at = scratch.preactivations[index]
        elif condition == NONE and not flat.few_inputs:
            index = dominant_input(flat, bounds, scratch, lower, upper)
            at = (lower[index] + upper[index]) / 2
    if _is_candidate(flat, bounds, scratch, lower, upper):
        return CANDIDATE
    stack.priority[level] = signed(scratch.margins, flat.goal)
    if jump != NONE and not solved:
        condition = jump
    elif index == NONE and not solved:
        condition = open_alternative(flat, scratch.margins, known, bounds.goal_conditions, math.inf)
    elif index == NONE and condition == NONE and not is_flat:
        condition = reliability_branching(flat, stack, bounds, scratch, lp, level)
    if is_flat or (condition == NONE and index == NONE):
        return INCONCLUSIVE
    duplicate(stack, lp, level)
    if condition != NONE:
        _split(flat, stack, level, condition)
    else:
        _cut(flat, stack, level, index, at, scratch.point[index] > at)
    return DIVIDED


@subroutine
def _relax(
    flat: FlatCircuit,
    bounds: NodeBounds,
    scratch: Scratch,
    lp: RelaxationStack,
    lower: Array,
    upper: Array,
    level: int,
    variables: int,
) -> int:
    """Solve the branch's relaxation. The answer is INFEASIBLE only if the weights are a certificate of that."""
    layout = lp.layout[level]
    if layout < 0 or (variables < _NEW_LAYOUT_SHARE * lp.size[layout] and layout + 1 < LAYOUTS):
        next_layout(flat, bounds, scratch, lp, lower, upper, level)
    status = solve(flat, bounds, scratch, lp, lower, upper, level, 200 + 30 * variables)
    bound = certify(flat, bounds, scratch, lower, upper, lp.column[lp.layout[level]])
    if bound < 0:
        return INFEASIBLE
    if flat.excess >= 0 and scratch.weight[flat.excess] > 0:
        highest = (bound / scratch.weight[flat.excess] + lower[flat.excess]) * (1 + flat.rounding)
        upper[flat.excess] = highest if TINY < highest < upper[flat.excess] else upper[flat.excess]
    return OPTIMAL if status == OPTIMAL else STALLED


@subroutine
def _substitute(
    flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, lower: Array, upper: Array, known: Array
) -> int:
    """In place of the relaxation, bound the goal's critical sign by back-substitution, and go to its best corner."""
    sign = critical_sign(flat, scratch.best_margins, lower, upper, known)
    k = flat.node[sign >> 1]
    for j in range(len(lower)):
        scratch.weight[j], scratch.rows[j] = 0.0, -1
    if k >= 0:
        scratch.weight[k] = direction(flat, sign)
    bound = certify(flat, bounds, scratch, lower, upper, scratch.rows)
    for j in range(len(flat.steps)):
        scratch.preactivations[j] = upper[j] if scratch.adjoint[j] > 0 else lower[j]
    return INFEASIBLE if bound < 0 else OPTIMAL


@inlined
def _is_flat(flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, known: Array) -> bool:
    """Decide whether the optimum only touches a strict part of the goal, which exact arithmetic may refute."""
    for k, sign in enumerate(bounds.goal_signs):
        is_strict = sign != 0 and known[flat.positive[k] if sign > 0 else flat.positive[k] + 1] > 0
        if is_strict and sign * scratch.preactivations[k] < _NOISE * flat.rounding * bounds.size[k]:
            return True
    return False


@inlined
def _is_candidate(flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, lower: Array, upper: Array) -> bool:
    """Move the inputs onto the box and its grid, and evaluate the query there."""
    for j, step in enumerate(flat.steps):
        value = math.floor(scratch.preactivations[j] / step + 0.5) * step if step else scratch.preactivations[j]
        scratch.point[j] = scratch.preactivations[j] = min(value, upper[j]) if value > lower[j] else lower[j]
    evaluate(flat, scratch, True)
    noise = 0.0 if flat.excess < 0 else flat.rounding * bounds.size[flat.excess]
    given = min(signed(scratch.margins, flat.given), signed(scratch.margins, flat.domain))
    return signed(scratch.margins, flat.goal) > noise and given > -1e-9


@subroutine
def _refuted(stack: BranchStack, scratch: Scratch) -> int:
    write_refutation(stack, scratch)
    return CLOSED


@inlined
def _split(flat: FlatCircuit, stack: BranchStack, level: int, condition: int) -> None:
    assume(stack.known[level + 1], condition)
    assume(stack.known[level], condition ^ 1)
    stack.changed[level] = stack.changed[level + 1] = flat.first_node[condition >> 1]
    write(stack, SPLIT)
    write(stack, condition)


@inlined
def _cut(flat: FlatCircuit, stack: BranchStack, level: int, index: int, at: float, above_first: bool) -> None:
    step = flat.steps[index]
    at = math.floor(at / step) * step if step else at
    below, above = (level, level + 1) if above_first else (level + 1, level)
    stack.upper[below, index], stack.lower[above, index] = at, at + step
    stack.changed[level] = stack.changed[level + 1] = 0
    write(stack, CUT)
    write(stack, index)
    write(stack, at)
    write(stack, above_first)
