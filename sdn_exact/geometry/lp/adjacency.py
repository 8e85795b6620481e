"""Kernels that work around one region: its neighbours across each wall, and its bounding box."""

from __future__ import annotations

from sdn_exact.geometry.flat_network import (
    CONTINUOUS,
    FIRST_HYPERPLANE,
    FIRST_PHASE,
    FIRST_UNIT,
    HIGH_HYPERPLANE,
    LOW_HYPERPLANE,
    MENTIONS,
    STAGE,
    Tables,
)
from sdn_exact.geometry.lp.composition import ADDED, CONTRADICTED, LEFT_OUT, add_phase
from sdn_exact.geometry.lp.enumeration import (
    AFTER,
    AT_ANCHOR,
    AT_UNIT,
    AT_WALL,
    DOUBTFUL,
    LOGGING,
    TREE,
    Descent,
    add_prefix,
    arrive,
    clear,
    compose_through,
    crosses,
    decide,
    descend,
    first_above,
    is_satisfied,
    is_sought,
    is_spent,
    log,
    open_frame,
    record,
)
from sdn_exact.model.trees import BRANCH, FLIP, REFUTED, SKIPPED
from sdn_solvers.compiled import inlined, inlined_before_typing, kernel
from sdn_solvers.filtered_search import (
    CRAMPED,
    EMPTY,
    FOUND,
    PLANE,
    ROWS,
    TRACE,
    has_room,
    push_row,
    write,
)
from sdn_solvers.matrix import Array
from sdn_solvers.simplex import FEASIBLE, MARGIN, hold_equal, sign_of

_LEAST_STEP, _GREATEST_STEP = 2.0**-22, 2.0**-12


@kernel
def walk(
    net: Tables, run: Descent, keys: Array, anchors: Array, targets: Array, parts: Array, exhausted: Array, later: bool
) -> int:
    """Record the neighbours of `keys[anchors]`, and return how many anchors this call got through.

    With `later`, only targets after the anchor are sought. With `parts`, only those in other parts are, each one
    found is joined to it, and an anchor is marked `exhausted` unless its part grew enough first.
    """
    for done in range(len(anchors)):
        if done and is_spent(run):
            return done
        anchor = run.state[AT_ANCHOR] = anchors[done]
        run.state[AFTER] = anchor if later else -1
        if not exhausted[anchor] and not is_satisfied(run, parts):
            exhausted[anchor] = _walk_around(net, run, keys[anchor], targets, parts)
    return len(anchors)


@inlined_before_typing
def _walk_around(net: Tables, run: Descent, key: Array, targets: Array, parts: Array) -> bool:
    spans, composed, convex = run.spans, False, True
    spans[0, 0], spans[0, 1] = 0, len(targets)
    for unit in range(len(key)):
        convex &= net.units[unit, CONTINUOUS] != 0
        spans[unit + 1, 0] = first_above(targets, spans[unit, 0], spans[unit, 1], unit, key[unit] - 1)
        spans[unit + 1, 1] = first_above(targets, spans[unit + 1, 0], spans[unit, 1], unit, key[unit])
    for unit in range(len(key) - 1, -1, -1):  # Late units first: they leave the least to search.
        here = net.units[unit, FIRST_PHASE] + key[unit]
        for hyperplane in range(net.units[unit, HIGH_HYPERPLANE] - 1, net.units[unit, LOW_HYPERPLANE] - 1, -1):
            mention = net.mentions[net.phases[here, MENTIONS] + hyperplane]
            beyond = _sought_phase(net, run, targets, parts, unit, here, hyperplane) if mention else -1
            if beyond < 0:
                continue
            begin = run.solver.counts[TRACE]
            run.state[AT_UNIT], run.state[AT_WALL] = unit, 2 * hyperplane + (mention < 0)
            settled = convex and not run.state[LOGGING] and _has_other_half(net, run, key, targets, parts, unit, beyond)
            if not settled:
                if not composed:
                    compose_through(net, run, 0, key, len(key) - 1)
                    composed = True
                settled = _cross(net, run, key, targets, parts, unit, beyond) and has_room(run.solver)
            if is_satisfied(run, parts):
                run.solver.counts[TRACE] = begin
                return False
            if not settled:
                run.solver.counts[CRAMPED] |= not has_room(run.solver)
                run.solver.counts[TRACE] = begin
                record(run, DOUBTFUL, unit)
            elif run.state[LOGGING]:
                record(run, TREE, run.solver.counts[TRACE])
    return True


@inlined
def _sought_phase(
    net: Tables, run: Descent, targets: Array, parts: Array, unit: int, here: int, hyperplane: int
) -> int:
    """Return a phase beyond the wall under which some target is sought, or -1."""
    first, low, high = net.units[unit, FIRST_PHASE], run.spans[unit, 0], run.spans[unit, 1]
    for phase in range(net.units[unit + 1, FIRST_PHASE] - first):
        if crosses(net, here, first + phase, hyperplane):
            low = first_above(targets, low, high, unit, phase - 1)
            if is_sought(run, parts, low, first_above(targets, low, high, unit, phase)):
                return phase
    return -1


@inlined
def _flipped(run: Descent, key: Array, targets: Array, unit: int, beyond: int) -> tuple[int, int]:
    """Make `run.key` the key with one unit changed, and return the range of targets that equal it."""
    low, high = run.spans[unit, 0], run.spans[unit, 1]
    for i in range(len(key)):
        run.key[i] = beyond if i == unit else key[i]
    for i in range(unit, len(key)):
        low = first_above(targets, low, high, i, run.key[i] - 1)
        high = first_above(targets, low, high, i, run.key[i])
    return low, high


@inlined
def _has_other_half(
    net: Tables, run: Descent, key: Array, targets: Array, parts: Array, unit: int, beyond: int
) -> bool:
    """Two convex regions that differ in one sign of the last stage are the halves of one polytope, so they touch."""
    phases = net.units[unit + 1, FIRST_PHASE] - net.units[unit, FIRST_PHASE]
    if phases != 2 or net.units[unit, STAGE] != net.units[len(key) - 1, STAGE]:
        return False
    low, high = _flipped(run, key, targets, unit, beyond)
    if low < high and is_sought(run, parts, low, high):
        arrive(run, parts, low)
    return low < high


@inlined_before_typing
def _cross(net: Tables, run: Descent, key: Array, targets: Array, parts: Array, unit: int, beyond: int) -> bool:
    """Search the far side of the wall, and return False if floats cannot settle it."""
    solver, wall, stage = run.solver, run.state[AT_WALL], net.units[unit, STAGE]
    lp, plane = solver.lp, wall >> 1
    clear(run, unit, -1)
    solver.counts[PLANE], lp.steepest[0] = plane, 0
    for j in range(len(lp.rates)):
        if abs(lp.forms[plane, j]) > abs(lp.forms[plane, lp.steepest[0]]):
            lp.steepest[0] = j
    outcome = CONTRADICTED if lp.errors[plane] == 0 else add_prefix(net, run, key, len(key), sign_of(wall))
    for i in range(len(key)):
        run.key[i] = key[i]
    low, high = run.spans[unit, 0], run.spans[unit, 1]

    # Where the network is continuous and no other rule lies in the wall, crossing it changes this unit alone.
    flips = net.units[unit, CONTINUOUS] and outcome == ADDED and not _has_vanished(net, run, stage + 1, len(key))
    if flips:
        low, high = _flipped(run, key, targets, unit, beyond)
        log(run, FLIP)
        if not is_sought(run, parts, low, high):
            log(run, SKIPPED)
            return True
    else:
        for i in range(net.stages[stage, FIRST_UNIT], unit):
            if outcome != CONTRADICTED:
                outcome = max(
                    outcome, add_phase(net, solver, net.units[i, FIRST_PHASE] + key[i], 0, -sign_of(wall), True)
                )

    if outcome != CONTRADICTED and hold_equal(lp, unit, plane) != FEASIBLE:
        return _misses_cube(run, plane)
    lp.margin[0] = MARGIN + 4 * lp.errors[plane] / abs(lp.forms[plane, lp.steepest[0]])
    answer = decide(run, unit, 0, run.hints[unit], outcome)
    if answer != FOUND:
        return answer == EMPTY
    if flips:
        arrive(run, parts, low)
        return True
    log(run, BRANCH)
    open_frame(run, unit, solver.counts[ROWS], low, high, outcome)
    for j in range(len(solver.witness)):
        run.hints[unit, j] = solver.witness[j]
    return descend(net, run, targets, parts, unit, net.units[unit, FIRST_PHASE] + key[unit])


@inlined
def _misses_cube(run: Descent, plane: int) -> bool:
    lp = run.solver.lp
    for word in (REFUTED, 1, plane, -1 if lp.forms[plane, -1] > 0 else 1):
        if run.state[LOGGING]:
            write(run.solver, word)
    return abs(lp.forms[plane, -1]) > lp.norms[plane] + 2 * lp.errors[plane]


@inlined
def _has_vanished(net: Tables, run: Descent, first_stage: int, length: int) -> bool:
    """Return whether a later test is zero under this pattern, but perhaps not under another."""
    for hyperplane in range(
        net.stages[first_stage, FIRST_HYPERPLANE], net.stages[net.units[length, STAGE], FIRST_HYPERPLANE]
    ):
        if run.solver.lp.errors[hyperplane] == 0 and not net.hyperplanes[hyperplane, 2]:
            return True
    return False


@kernel
def extend(net: Tables, run: Descent, key: Array, reached: Array, bounds: Array, first: int) -> int:
    """Widen a bounding box to hold one more region, from direction `first` on; return the one in doubt, if any.

    Direction 2j is u_j and 2j + 1 is -u_j. Some point exceeds `reached`, and none exceeds `bounds`.
    """
    solver, lp, hyperplane = run.solver, run.solver.lp, 2 * len(net.hyperplanes)
    compose_through(net, run, 0, key, len(key) - 1)
    for direction in range(first, len(bounds)):
        step = _LEAST_STEP
        while bounds[direction] < 1:
            for j in range(len(lp.rates)):
                lp.forms[hyperplane, j] = sign_of(direction) * (j == direction >> 1)
            lp.forms[hyperplane, -1], lp.norms[hyperplane], lp.errors[hyperplane] = (
                -bounds[direction],
                1.0,
                3 * net.rounding,
            )
            clear(run, 0, 2 * hyperplane)
            push_row(solver, 2 * hyperplane, 0)
            outcome = add_prefix(net, run, key, len(key), 0)
            answer = decide(run, 0, 0, run.hints[0], outcome)
            solver.counts[TRACE] = 0
            if answer == EMPTY:
                break
            if outcome == LEFT_OUT or step > _GREATEST_STEP:
                return direction
            if answer == FOUND:
                reached[direction] = sign_of(direction) * solver.witness[direction >> 1]
            else:  # A sharp tip reaches further than the margin lets a witness go.
                step *= 8
            bounds[direction] = min(1.0, max(reached[direction], bounds[direction]) + step)
    return len(bounds)
