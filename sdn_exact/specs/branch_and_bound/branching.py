"""Compiled heuristics: what to split a branch on. They affect only the speed."""

from __future__ import annotations

import math

from sdn_exact.specs.branch_and_bound.flat_circuit import Wiring
from sdn_exact.specs.branch_and_bound.propagation import assume, clear, enclose, settle, signed
from sdn_exact.specs.branch_and_bound.simplex import INFEASIBLE, duplicate, solve
from sdn_exact.specs.branch_and_bound.workspace import Hull, Relaxations, Scratch, Stack
from sdn_solvers.compiled import inlined, inlined_before_typing, subroutine
from sdn_solvers.matrix import Array

NONE = -1
_TOLERANCE = 1e-8
_STRAIN_SHARE = 0.3
_PROBES, _PROBE_PIVOTS = 6, 12
_RELIABLE_SAMPLES, _RELIABLE_RIVALS = 2, 3
_OVERALL = 0  # The condition "true" is never split on, so its history is that of all splits.
_MEMORY, _OVERALL_MEMORY, _OVERALL_SHARE = 5, 100, 0.1
_LEAST_RATE, _MOST_RATE = 1e-6, 1e3
_DOMINANT_SHARE, _FEWEST_BLAMING, _NARROWEST_DOMINANT = 0.22, 6, 2.0**-10
_LEAST_DROP, _REFUTED_DROP = 0.002, 1.5
_LOOSE_FOR_EACH_INPUT = 6
_FAINT = 1e-200
_NARROWEST = 2.0**-20


@subroutine
def critical_sign(wiring: Wiring, hopes: Array, lower: Array, upper: Array, known: Array) -> int:
    """Return the sign on which the goal is nearest to failing, in the alternative where it is furthest from that."""
    for condition in range((wiring.goal | 1) + 1):
        k, flip = wiring.node[condition >> 1], 1 - 2 * (condition & 1)
        if k >= 0:
            flip *= 1 if condition >> 1 == wiring.positive[k] else -1
            least, most = (lower[k], upper[k]) if flip > 0 else (-upper[k], -lower[k])
            hopes[condition] = 2.0 if least > 0 else most
        else:
            hopes[condition] = hopes[_critical_part(wiring, hopes, condition)] if condition > 1 else 2.0
        if signed(known, condition) < 0:
            hopes[condition] = -2.0
    condition = wiring.goal
    while condition > 1 and wiring.node[condition >> 1] < 0:
        condition = _critical_part(wiring, hopes, condition)
    return condition


@inlined
def _critical_part(wiring: Wiring, hopes: Array, junction: int) -> int:
    flip, first = junction & 1, wiring.part_starts[junction >> 1]
    chosen = wiring.parts[first] ^ flip
    for i in range(first, wiring.part_starts[(junction >> 1) + 1]):
        if (hopes[wiring.parts[i] ^ flip] < hopes[chosen]) != flip:
            chosen = wiring.parts[i] ^ flip
    return chosen


@subroutine
def open_alternative(wiring: Wiring, margins: Array, known: Array, among: Array, tolerance: float) -> int:
    """Return the most promising open alternative of a disjunction that `among` asserts and the margins break."""
    for junction in wiring.junctions[::-1]:
        if among[junction] < 0 and margins[junction] > -tolerance:
            chosen = NONE
            for i in range(wiring.part_starts[junction], wiring.part_starts[junction + 1]):
                piece = wiring.parts[i]
                if signed(known, piece) < 0:
                    chosen = NONE
                    break
                if signed(known, piece) == 0 and (chosen == NONE or signed(margins, piece) < signed(margins, chosen)):
                    chosen = piece
            if chosen != NONE:
                return chosen ^ 1
    return NONE


@subroutine
def score_nodes(wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array, known: Array) -> bool:
    """Score each open condition by what the nodes that wait for it gain from being relaxed. Return whether any does."""
    clear(scratch.scores)
    clear(scratch.blame)
    is_gaining = False
    for k in range(len(wiring.steps), len(lower)):
        if hull.is_linear[k] or wiring.is_difference[k]:
            continue
        condition = wiring.switches[k, 0 if scratch.tests[k] > 0 else 2] >> 1
        if known[condition]:
            condition = wiring.positive[k] if lower[k] < 0 < upper[k] else 0
        gap, height = abs(scratch.relaxed[k] - scratch.values[k]), hull.greatest[k] - hull.least[k]
        if not known[condition] and gap > _TOLERANCE * height:
            cost = gap * (abs(scratch.pull[k]) + _STRAIN_SHARE * scratch.strain[k] + 1e-12 / height)
            scratch.scores[condition] += cost
            if wiring.switches[k, 0] + wiring.switches[k, 2] == 0:  # A smaller box does not shrink a switch's jump.
                scratch.blame[k] = cost
            is_gaining = True
    return is_gaining


@subroutine
def dominant_input(wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array) -> int:
    """Pass each node's score back to the values that widen its test. Return an input that gets much of it, or NONE.

    Halving such an input tightens many neurons at once, however many other inputs there are. It never settles
    a tie, as splits do, so it stops once the neurons are few or the input is narrow.
    """
    blame, inputs, blaming = scratch.blame, len(wiring.steps), 0
    for cost in blame:
        blaming += cost > 0
    if blaming < _FEWEST_BLAMING:
        return NONE
    for k in range(len(lower) - 1, inputs - 1, -1):
        if blame[k] > 0:
            width = _FAINT
            for j in range(wiring.starts[k], wiring.stops[k]):
                width += abs(wiring.weights[k, j]) * (hull.greatest[j] - hull.least[j])
            for j in range(wiring.starts[k], wiring.stops[k]):
                blame[j] += blame[k] / width * abs(wiring.weights[k, j]) * (hull.greatest[j] - hull.least[j])
    best, chosen, total = 0.0, NONE, 0.0
    for score in scratch.scores:
        best = max(best, score)
    for j in range(inputs):
        total += blame[j]
        if blame[j] > best and upper[j] - lower[j] > _NARROWEST_DOMINANT:
            best, chosen = blame[j], j
    return chosen if best > _DOMINANT_SHARE * total else NONE


@inlined_before_typing
def strongest(wiring: Wiring, stack: Stack, hull: Hull, scratch: Scratch, lp: Relaxations, level: int) -> int:
    """Return the condition that lowers both optima most: by its history if that is long enough, or else on trial.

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
        score, history = scratch.scores[position], scratch.history
        is_reliable = min(history[2 * position, 1], history[2 * position + 1, 1]) >= _RELIABLE_SAMPLES
        for condition in range(2 * position, 2 * position + 2):
            left = depth - _rate(scratch, condition) * score
            if not is_reliable:
                left = _probe(wiring, stack, hull, scratch, lp, level, condition, (1 - _REFUTED_DROP) * depth)
                learn(scratch, condition, score, depth, left)
            merit *= min(max(1 - left / depth, 0.0) + _LEAST_DROP, _REFUTED_DROP) / _REFUTED_DROP
            if first == NONE or left > highest:
                highest, first = left, condition
            if merit <= best:
                break
        reliable += is_reliable
        if merit > best or chosen == NONE:
            best, chosen = merit, first
            for side in range(2):
                stack.origin[level + side] = chosen ^ 1 ^ side
                stack.stake[level + side, 0], stack.stake[level + side, 1] = score, depth
    return chosen


@inlined_before_typing
def _probe(
    wiring: Wiring,
    stack: Stack,
    hull: Hull,
    scratch: Scratch,
    lp: Relaxations,
    level: int,
    condition: int,
    refuted: float,
) -> float:
    """Return the optimum after assuming a condition and taking a few pivots, or `refuted`."""
    lower, upper, known = stack.lower[level + 1], stack.upper[level + 1], stack.known[level + 1]
    duplicate(stack, lp, level)
    assume(known, condition)
    if not settle(wiring, lower, upper, known):
        return refuted
    enclose(wiring, hull, lower, upper, known, 0, len(lower))
    status = solve(wiring, hull, scratch, lp, lower, upper, level + 1, _PROBE_PIVOTS)
    return refuted if status == INFEASIBLE else lp.point[level + 1, 0]


@inlined
def _rate(scratch: Scratch, condition: int) -> float:
    """Return the drop in the optimum to expect for each unit of a condition's score."""
    history = scratch.history
    usual = max(history[_OVERALL, 0], _LEAST_RATE)
    return (history[condition, 0] if history[condition, 1] else usual) + _OVERALL_SHARE * usual


@subroutine
def learn(scratch: Scratch, condition: int, score: float, before: float, after: float) -> None:
    """Add a split to the running means. A refutation shows only that the optimum dropped by all that it had."""
    history = scratch.history
    rate = max(before - after, 0.0) / score if after > 0 else max(before / score, history[condition, 0])
    for entry, memory in ((condition, _MEMORY), (_OVERALL, _OVERALL_MEMORY)):
        history[entry, 1] = min(history[entry, 1] + 1, memory)
        history[entry, 0] += (min(rate, _MOST_RATE) - history[entry, 0]) / history[entry, 1]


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
def fractional_input(wiring: Wiring, scratch: Scratch, lower: Array, upper: Array) -> int:
    best, chosen = 1e-6, NONE
    for j, step in enumerate(wiring.steps):
        if step > 0 and lower[j] < scratch.tests[j] < upper[j]:
            share = scratch.tests[j] / step % 1
            if min(share, 1 - share) > best:
                best, chosen = min(share, 1 - share), j
    return chosen


@subroutine
def loosest_input(wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array) -> int:
    """Share out the cost of each open sign among the inputs that widen its test, and return the costliest input.

    A hinge costs what its relaxation adds to the bound. Where signs switch other nodes, each sign costs the same.
    """
    inputs = len(wiring.steps)
    scores = scratch.scores[:inputs]
    for j in range(inputs):
        scores[j] = _FAINT * (upper[j] - lower[j]) / (wiring.steps[j] or 1.0)
    for k in range(inputs, len(lower) if wiring.few_inputs else 0):
        if lower[k] < 0 < upper[k] and wiring.owner[k] == k and wiring.switches[k, 0] + wiring.switches[k, 2] == 0:
            spread, total = scratch.spread[k], _FAINT
            for j in range(wiring.few_inputs):
                total += spread[j] * (upper[j] - lower[j])
            cost = abs(scratch.pull[k]) * (hull.lines[k, 0, 1] - hull.lines[k, 2, 1])
            for j in range(wiring.few_inputs):
                scores[j] += (1.0 if wiring.has_switches else cost) * spread[j] * (upper[j] - lower[j]) / total
    for j in range(inputs):
        scores[j] *= upper[j] - lower[j] > (0.0 if wiring.steps[j] else _NARROWEST)
    return take_best(scores)


@subroutine
def should_cut(wiring: Wiring, lower: Array, upper: Array, loose: int) -> bool:
    """Halving the box pays while many neurons are loose and the inputs are few, or have few whole values."""
    bits = 0.0
    for j, step in enumerate(wiring.steps):
        bits += math.log2(1 + (upper[j] - lower[j]) / step) if step else math.inf
    return 0 < bits <= loose or 0 < _LOOSE_FOR_EACH_INPUT * wiring.few_inputs < loose
