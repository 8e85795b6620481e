"""Compiled heuristics: what to split a branch on. They affect only the speed."""

from __future__ import annotations

from sdn_exact.specs.engine.logic import signed
from sdn_exact.specs.engine.state import FEW_INPUTS, Hull, Scratch
from sdn_exact.specs.engine.wiring import Wiring
from sdn_solvers.compiled import inlined, part
from sdn_solvers.matrix import Array

NONE = -1
_TOLERANCE = 1e-8


@part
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


@part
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


@part
def worst_node(
    wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array, known: Array, knobs: Array
) -> int:
    """Return a condition of the node whose relaxation costs the bound most, in the sense that the optimum has it."""
    best, chosen = 0.0, NONE
    for k in range(len(wiring.steps), len(lower)):
        if hull.is_linear[k]:
            continue
        test, value, side = scratch.tests[k], scratch.relaxed[k], 0 if scratch.tests[k] > 0 else 2
        gap, condition = abs(value - scratch.values[k]), wiring.switches[k, side]
        if wiring.is_twin[k]:
            one, other = wiring.slopes[k, 0] * test, wiring.slopes[k, 1] * test
            gap = max(value - max(one, other), min(one, other) - value) * knobs[3]
        if wiring.is_twin[k] or known[condition >> 1]:
            condition = 2 * wiring.positive[k] if lower[k] < 0 < upper[k] else 0
        height = hull.greatest[k] - hull.least[k]
        if known[condition >> 1] == 0 and gap > _TOLERANCE * height:
            gap = gap * (1 - knobs[5]) + knobs[5] * max(hull.lines[k, 0, 1], -hull.lines[k, 2, 1])
            score = gap * (abs(scratch.pull[k]) + knobs[4] * scratch.strain[k] + 1e-12 / height)
            if score > best:
                best, chosen = score, condition ^ (signed(scratch.margins, condition) < 0)
    return chosen


@part
def fractional_input(wiring: Wiring, scratch: Scratch, lower: Array, upper: Array) -> int:
    best, chosen = 1e-6, NONE
    for j, step in enumerate(wiring.steps):
        if step > 0 and lower[j] < scratch.tests[j] < upper[j]:
            share = scratch.tests[j] / step % 1
            if min(share, 1 - share) > best:
                best, chosen = min(share, 1 - share), j
    return chosen


@part
def loosest_input(wiring: Wiring, hull: Hull, scratch: Scratch, lower: Array, upper: Array, knobs: Array) -> int:
    """Share out what each node's relaxation costs the bound among the inputs that widen its test; return the worst."""
    inputs, scores = min(len(wiring.steps), FEW_INPUTS), scratch.totals
    for j in range(inputs):
        scores[j] = knobs[6] * abs(scratch.pull[j]) * (upper[j] - lower[j])
    for k in range(inputs, len(lower)):
        if not hull.is_linear[k]:
            spread, total = scratch.spread[wiring.owner[k]], 1e-300
            for j in range(inputs):
                total += spread[j] * (upper[j] - lower[j])
            cost = (abs(scratch.pull[k]) + knobs[7] * scratch.strain[k]) * (hull.lines[k, 0, 1] - hull.lines[k, 2, 1])
            for j in range(inputs):
                scores[j] += cost * spread[j] * (upper[j] - lower[j]) / total
    best, chosen = -1.0, NONE
    for j in range(inputs):
        score = scores[j] * (upper[j] - lower[j]) ** knobs[8]
        if upper[j] - lower[j] > 2.0**-20 and score > best:
            best, chosen = score, j
    return chosen
