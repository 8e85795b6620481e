"""Compiled heuristics: what to split a branch on. They affect only the speed."""

from __future__ import annotations

import math

from sdn_exact.specs.branch_and_bound.flat_circuit import FlatCircuit
from sdn_exact.specs.branch_and_bound.propagation import assume, direction, enclose, is_hinge, settle, signed
from sdn_exact.specs.branch_and_bound.simplex import INFEASIBLE, duplicate, solve
from sdn_exact.specs.branch_and_bound.workspace import BranchStack, NodeBounds, RelaxationStack, Scratch
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.vectors import clear

NONE = -1
_TOLERANCE = 1e-8
_ABS_ADJOINT_SHARE = 0.3
_PROBES, _PROBE_PIVOTS = 6, 12
_RELIABLE_SAMPLES, _RELIABLE_RIVALS = 2, 3
_OVERALL = 0  # The condition "true" is never split on, so its pseudocost is that of all splits.
_MEMORY, _OVERALL_MEMORY, _OVERALL_SHARE = 5, 100, 0.1
_LEAST_RATE, _MOST_RATE = 1e-6, 1e3
_DOMINANT_SHARE, _FEWEST_SCORED, _NARROWEST_DOMINANT = 0.22, 6, 2.0**-10
_LEAST_DROP, _REFUTED_DROP = 0.002, 1.5
_UNSTABLE_FOR_EACH_INPUT, _UNSTABLE_WITH_JUMPS = 6, 3
_NEGLIGIBLE = 1e-200
_NARROWEST = 2.0**-20


@subroutine
def critical_sign(flat: FlatCircuit, best_margins: Array, lower: Array, upper: Array, known: Array) -> int:
    """Return the sign on which the goal is nearest to failing, in the alternative where it is furthest from that."""
    for condition in range((flat.goal | 1) + 1):
        k = flat.node[condition >> 1]
        if k >= 0:
            least, most = (lower[k], upper[k]) if direction(flat, condition) > 0 else (-upper[k], -lower[k])
            best_margins[condition] = 2.0 if least > 0 else most
        else:
            best_margins[condition] = (
                best_margins[_critical_part(flat, best_margins, condition)] if condition > 1 else 2.0
            )
        if signed(known, condition) < 0:
            best_margins[condition] = -2.0
    condition = flat.goal
    while condition > 1 and flat.node[condition >> 1] < 0:
        condition = _critical_part(flat, best_margins, condition)
    return condition


@inlined
def _critical_part(flat: FlatCircuit, best_margins: Array, junction: int) -> int:
    """Return the weakest part of a conjunction, or the strongest alternative of its negation."""
    flip, first = junction & 1, flat.part_starts[junction >> 1]
    chosen = flat.parts[first] ^ flip
    for i in range(first, flat.part_starts[(junction >> 1) + 1]):
        if (best_margins[flat.parts[i] ^ flip] < best_margins[chosen]) != flip:
            chosen = flat.parts[i] ^ flip
    return chosen


@subroutine
def open_alternative(flat: FlatCircuit, margins: Array, known: Array, among: Array, tolerance: float) -> int:
    """Return the most promising open alternative of a disjunction that `among` asserts and the margins break."""
    for junction in flat.junctions[::-1]:
        if among[junction] < 0 and margins[junction] > -tolerance:
            chosen = NONE
            for i in range(flat.part_starts[junction], flat.part_starts[junction + 1]):
                piece = flat.parts[i]
                if signed(known, piece) < 0:
                    chosen = NONE
                    break
                if signed(known, piece) == 0 and (chosen == NONE or signed(margins, piece) < signed(margins, chosen)):
                    chosen = piece
            if chosen != NONE:
                return chosen ^ 1
    return NONE


@subroutine
def score_nodes(
    flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, lower: Array, upper: Array, known: Array
) -> bool:
    """Score each open condition by what the nodes that wait for it gain from being relaxed. Return whether any does.

    A neuron of a door layer waits for its doors and not for its sign: a door settles a whole group, and leaves no tie.
    """
    clear(scratch.scores)
    clear(scratch.attribution)
    is_gaining = False
    for k in range(len(flat.steps), len(lower)):
        if bounds.is_linear[k] or flat.is_difference[k]:
            continue
        condition, other = flat.rising[k].if_first >> 1, flat.falling[k].if_first >> 1
        if scratch.preactivations[k] <= 0:
            condition, other = other, condition
        if known[condition] and lower[k] < 0 < upper[k]:
            condition = flat.positive[k] if known[other] else other
        gap, height = abs(scratch.relaxed[k] - scratch.values[k]), bounds.greatest[k] - bounds.least[k]
        if not known[condition] and gap > _TOLERANCE * height:
            cost = gap * (abs(scratch.adjoint[k]) + _ABS_ADJOINT_SHARE * scratch.abs_adjoint[k] + 1e-12 / height)
            scratch.scores[condition] += cost * flat.urgency[k]
            if is_hinge(flat, k):  # A smaller box does not shrink a switch's jump.
                scratch.attribution[k] = cost
            is_gaining = True
    return is_gaining


@subroutine
def dominant_input(flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, lower: Array, upper: Array) -> int:
    """Pass each node's score back to the values that widen its range. Return an input that gets much of it, or NONE.

    Halving such an input tightens many neurons at once, however many other inputs there are. It never settles
    a tie, as splits do, so it stops once the neurons are few or the input is narrow.
    """
    attribution, inputs, scored = scratch.attribution, len(flat.steps), 0
    for cost in attribution:
        if cost > 0:
            scored += 1
    if scored < _FEWEST_SCORED:
        return NONE
    for k in range(len(lower) - 1, inputs - 1, -1):
        if attribution[k] > 0:
            width = _NEGLIGIBLE
            for j in range(flat.starts[k], flat.stops[k]):
                width += abs(flat.weights[k, j]) * (bounds.greatest[j] - bounds.least[j])
            for j in range(flat.starts[k], flat.stops[k]):
                attribution[j] += (
                    attribution[k] / width * abs(flat.weights[k, j]) * (bounds.greatest[j] - bounds.least[j])
                )
    best, chosen, total = 0.0, NONE, 0.0
    for score in scratch.scores:
        best = max(best, score)
    for j in range(inputs):
        total += attribution[j]
        if attribution[j] > best and upper[j] - lower[j] > _NARROWEST_DOMINANT:
            best, chosen = attribution[j], j
    return chosen if best > _DOMINANT_SHARE * total else NONE


@subroutine
def reliability_branching(
    flat: FlatCircuit, stack: BranchStack, bounds: NodeBounds, scratch: Scratch, lp: RelaxationStack, level: int
) -> int:
    """Return the condition that lowers both optima most: by its pseudocosts if they are reliable, or else on trial.

    It is returned in the sense with the higher optimum, which is the likelier to hold a counterexample.
    """
    for position, score in enumerate(scratch.scores):
        rate = math.sqrt(_rate(scratch, 2 * position) * _rate(scratch, 2 * position + 1)) if score > 0 else 0.0
        scratch.ranks[position] = score * rate
    best, chosen, depth, reliable = 0.0, NONE, max(lp.point[level, 0], 1e-9), 0
    for _ in range(_PROBES):
        position, merit, first, highest = take_best(scratch.ranks), 1.0, NONE, -math.inf
        if position == NONE or reliable == _RELIABLE_RIVALS:
            break
        score, pseudocosts = scratch.scores[position], scratch.pseudocosts
        is_reliable = min(pseudocosts[2 * position].samples, pseudocosts[2 * position + 1].samples) >= _RELIABLE_SAMPLES
        for condition in range(2 * position, 2 * position + 2):
            left = depth - _rate(scratch, condition) * score
            if not is_reliable:
                left = _probe(flat, stack, bounds, scratch, lp, level, condition, (1 - _REFUTED_DROP) * depth)
                learn(scratch, condition, score, depth, left)
            merit *= min(max(1 - left / depth, 0.0) + _LEAST_DROP, _REFUTED_DROP) / _REFUTED_DROP
            if first == NONE or left > highest:
                highest, first = left, condition
            if merit <= best:
                break
        if is_reliable:
            reliable += 1
        if merit > best or chosen == NONE:
            best, chosen = merit, first
            for origin, condition in ((stack.origin[level], chosen ^ 1), (stack.origin[level + 1], chosen)):
                origin.condition, origin.score, origin.parent_optimum = condition, score, depth
    return chosen


@subroutine
def _probe(
    flat: FlatCircuit,
    stack: BranchStack,
    bounds: NodeBounds,
    scratch: Scratch,
    lp: RelaxationStack,
    level: int,
    condition: int,
    refuted: float,
) -> float:
    """Return the optimum after assuming a condition and taking a few pivots, or `refuted`."""
    lower, upper, known = stack.lower[level + 1], stack.upper[level + 1], stack.known[level + 1]
    duplicate(stack, lp, level)
    assume(known, condition)
    if not settle(flat, lower, upper, known):
        return refuted
    enclose(flat, bounds, lower, upper, known)
    status = solve(flat, bounds, scratch, lp, lower, upper, level + 1, _PROBE_PIVOTS)
    return refuted if status == INFEASIBLE else lp.point[level + 1, 0]


@inlined
def _rate(scratch: Scratch, condition: int) -> float:
    """Return the drop in the optimum to expect for each unit of a condition's score."""
    own, usual = scratch.pseudocosts[condition], max(scratch.pseudocosts[_OVERALL].rate, _LEAST_RATE)
    return (own.rate if own.samples else usual) + _OVERALL_SHARE * usual


@subroutine
def learn(scratch: Scratch, condition: int, score: float, before: float, after: float) -> None:
    """Add a split to the running means. A refutation shows only that the optimum dropped by all that it had."""
    own, overall = scratch.pseudocosts[condition], scratch.pseudocosts[_OVERALL]
    rate = max(before - after, 0.0) / score if after > 0 else max(before / score, own.rate)
    for pseudocost, memory in ((own, _MEMORY), (overall, _OVERALL_MEMORY)):
        pseudocost.samples = min(pseudocost.samples + 1, memory)
        pseudocost.rate += (min(rate, _MOST_RATE) - pseudocost.rate) / pseudocost.samples


@inlined
def take_best(scores: Array) -> int:
    """Return the position of the highest positive score, which is then forgotten; or NONE."""
    best, chosen = 0.0, NONE
    for position, score in enumerate(scores):
        if score > best:
            best, chosen = score, position
    scores[max(chosen, 0)] = 0.0
    return chosen


@subroutine
def fractional_input(flat: FlatCircuit, scratch: Scratch, lower: Array, upper: Array) -> int:
    """Return the integer input that is furthest from a whole value, or NONE."""
    best, chosen = 1e-6, NONE
    for j, step in enumerate(flat.steps):
        if step > 0 and lower[j] < scratch.preactivations[j] < upper[j]:
            share = scratch.preactivations[j] / step % 1
            if min(share, 1 - share) > best:
                best, chosen = min(share, 1 - share), j
    return chosen


@subroutine
def loosest_input(flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, lower: Array, upper: Array) -> int:
    """Share out the cost of each open sign among the inputs that widen its node's range, and return the costliest.

    A hinge costs what its relaxation adds to the bound. Where signs switch other nodes, each sign costs the same.
    """
    inputs = len(flat.steps)
    scores = scratch.scores[:inputs]
    for j in range(inputs):
        scores[j] = _NEGLIGIBLE * (upper[j] - lower[j]) / (flat.steps[j] or 1.0)
    for k in range(inputs, len(lower)):
        if flat.few_inputs and is_hinge(flat, k) and _crosses(flat, bounds, lower, upper, k):
            rates, total = scratch.input_rates[k], _NEGLIGIBLE
            for j in range(flat.few_inputs):
                total += rates[j] * (upper[j] - lower[j])
            cost = abs(scratch.adjoint[k]) * (bounds.above[k].offset - bounds.below[k].offset)
            for j in range(flat.few_inputs):
                scores[j] += (1.0 if flat.has_switches else cost) * rates[j] * (upper[j] - lower[j]) / total
    for j in range(inputs):
        if upper[j] - lower[j] <= (0.0 if flat.steps[j] else _NARROWEST):
            scores[j] = 0.0
    return take_best(scores)


@inlined
def _crosses(flat: FlatCircuit, bounds: NodeBounds, lower: Array, upper: Array, k: int) -> bool:
    """Decide whether a node owns a hyperplane that crosses the branch, and whose side matters."""
    matters = bounds.is_pending[flat.positive[k]] | bounds.is_pending[flat.positive[k] + 1] | (not bounds.is_linear[k])
    return matters & (flat.owner[k] == k) & (lower[k] < 0) & (upper[k] > 0)


@subroutine
def first_jump(flat: FlatCircuit, bounds: NodeBounds, lower: Array, upper: Array, known: Array) -> int:
    """Return the condition of the first undecided door or gate, if few hyperplanes before it cross the branch.

    An open door unsettles all that follows it however small the box is, so halving would trace its whole boundary.
    """
    crossing = 0
    for k in range(len(flat.steps), len(lower)):
        if not (bounds.is_linear[k] or flat.is_difference[k]):
            condition = flat.rising[k].if_first
            if known[condition >> 1] or upper[k] <= 0:
                condition = flat.falling[k].if_first
            if not known[condition >> 1]:
                return condition
        if _crosses(flat, bounds, lower, upper, k):
            crossing += 1
            if crossing > flat.few_inputs:
                break
    return NONE


@subroutine
def should_cut(flat: FlatCircuit, lower: Array, upper: Array, unstable: int) -> bool:
    """Halving the box pays while many neurons are unstable and the inputs are few, or have few whole values."""
    bits = 0.0
    for j, step in enumerate(flat.steps):
        bits += math.log2(1 + (upper[j] - lower[j]) / step) if step else math.inf
    enough = _UNSTABLE_WITH_JUMPS if flat.has_jumps else _UNSTABLE_FOR_EACH_INPUT
    return 0 < bits <= unstable or 0 < enough * flat.few_inputs < unstable
