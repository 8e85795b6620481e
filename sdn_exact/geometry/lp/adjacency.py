"""The compiled search for a region's neighbours: across each of its walls in turn."""

from __future__ import annotations

from sdn_exact.geometry.flat_network import FlatNetwork
from sdn_exact.geometry.lp.composition import ADDED, CONTRADICTED, add_phase
from sdn_exact.geometry.lp.enumeration import (
    add_prefix,
    clear,
    compose_through,
    decide,
    is_wall,
    mention,
    open_frame,
    report_region,
    search_below,
)
from sdn_exact.geometry.lp.targets import has_grown_enough, is_sought, with_phase
from sdn_exact.geometry.lp.workspace import TREE, UNSETTLED, EnumerationState, add_event, is_spent, log
from sdn_exact.obligations.trees import BRANCH, FLIP, REFUTED, SKIPPED
from sdn_solvers.compiled import inlined, kernel, subroutine
from sdn_solvers.filtered_search import EMPTY, FOUND
from sdn_solvers.filtered_state import has_room, write
from sdn_solvers.matrix import Array
from sdn_solvers.simplex import FEASIBLE, choose_plane, hold_equal, row_code, sign_of


@kernel
def find_neighbours(
    network: FlatNetwork,
    state: EnumerationState,
    keys: Array,
    sources: Array,
    targets: Array,
    forest: Array,
    exhausted: Array,
    later: bool,
) -> int:
    """Report the neighbours of `keys[sources]`, and return how many sources this call got through.

    With `later`, only targets after the source are sought. With a `forest`, only those in other sets are, each one
    found is joined to the source, and a source is marked `exhausted` unless its set grew enough first.
    """
    for done in range(len(sources)):
        if done and is_spent(state):
            return done
        source = state.task.source = sources[done]
        state.task.first_sought = source + 1 if later else 0
        if not exhausted[source] and not has_grown_enough(state.task, forest):
            exhausted[source] = _cross_walls(network, state, keys[source], targets, forest)
    return len(sources)


@subroutine
def _cross_walls(network: FlatNetwork, state: EnumerationState, key: Array, targets: Array, forest: Array) -> bool:
    """Search beyond each wall of the source. Return False if its set grew enough before the last."""
    task, counts, composed, convex = state.task, state.solver.counts, False, True
    low, high = 0, len(targets)
    for unit in range(len(key)):
        convex &= network.units[unit].is_continuous
        state.sharing[unit].start, state.sharing[unit].stop = low, high
        low, high = with_phase(targets, low, high, unit, key[unit])
    for unit in range(len(key) - 1, -1, -1):  # Late units first: they leave the least to search.
        here = network.units[unit].first_phase + key[unit]
        for hyperplane in range(network.units[unit].hyperplane_stop - 1, network.units[unit].hyperplane_start - 1, -1):
            sign = mention(network, here, hyperplane)
            beyond = _sought_phase(network, state, targets, forest, unit, here, hyperplane) if sign else -1
            if beyond < 0:
                continue
            begin = counts.trace_words
            task.wall_unit, task.wall = unit, row_code(hyperplane, sign)
            settled = (
                convex and not task.logging and _has_other_half(network, state, key, targets, forest, unit, beyond)
            )
            if not settled:
                if not composed:
                    compose_through(network, state, 0, key, len(key) - 1)
                    composed = True
                settled = _cross(network, state, key, targets, forest, unit, beyond) and has_room(state.solver)
            if has_grown_enough(task, forest):
                counts.trace_words = begin
                return False
            if not settled:
                if not has_room(state.solver):
                    counts.overflowed = True
                counts.trace_words = begin
                add_event(state, UNSETTLED)
            elif task.logging:
                add_event(state, TREE).tree_end = counts.trace_words
    return True


@inlined
def _sought_phase(
    network: FlatNetwork, state: EnumerationState, targets: Array, forest: Array, unit: int, here: int, hyperplane: int
) -> int:
    """Return a phase beyond the wall under which some target is sought, or -1."""
    first, low = network.units[unit].first_phase, state.sharing[unit].start
    for phase in range(network.units[unit + 1].first_phase - first):
        if is_wall(network, here, first + phase, hyperplane):
            low, high = with_phase(targets, low, state.sharing[unit].stop, unit, phase)
            if is_sought(state.task, forest, low, high):
                return phase
    return -1


@inlined
def _flipped(state: EnumerationState, key: Array, targets: Array, unit: int, beyond: int) -> tuple[int, int]:
    """Make `state.key` the key with one unit changed, and return the range of targets that equal it."""
    low, high = state.sharing[unit].start, state.sharing[unit].stop
    for i in range(len(key)):
        state.key[i] = beyond if i == unit else key[i]
    for i in range(unit, len(key)):
        low, high = with_phase(targets, low, high, i, state.key[i])
    return low, high


@inlined
def _has_other_half(
    network: FlatNetwork, state: EnumerationState, key: Array, targets: Array, forest: Array, unit: int, beyond: int
) -> bool:
    """Two convex regions that differ in one sign of the last stage are the halves of one polytope, so they touch."""
    phases = network.units[unit + 1].first_phase - network.units[unit].first_phase
    if phases != 2 or network.units[unit].stage != network.units[len(key) - 1].stage:
        return False
    low, high = _flipped(state, key, targets, unit, beyond)
    if low < high and is_sought(state.task, forest, low, high):
        report_region(state, forest, low)
    return low < high


@subroutine
def _cross(
    network: FlatNetwork, state: EnumerationState, key: Array, targets: Array, forest: Array, unit: int, beyond: int
) -> bool:
    """Search the far side of the current wall, and return False if floats cannot settle it."""
    solver, wall, stage = state.solver, state.task.wall, network.units[unit].stage
    lp, plane = solver.lp, wall >> 1
    clear(state, unit, -1)
    choose_plane(lp, plane)
    outcome = CONTRADICTED if lp.errors[plane] == 0 else add_prefix(network, state, key, len(key), sign_of(wall))
    for i in range(len(key)):
        state.key[i] = key[i]
    low, high = state.sharing[unit].start, state.sharing[unit].stop

    # Where the network is continuous and no other rule lies in the wall, crossing it changes this unit alone.
    flips = network.units[unit].is_continuous and outcome == ADDED and not _has_vanished(network, state, stage + 1)
    if flips:
        low, high = _flipped(state, key, targets, unit, beyond)
        log(state, FLIP)
        if not is_sought(state.task, forest, low, high):
            log(state, SKIPPED)
            return True
    else:
        for i in range(network.stages[stage].first_unit, unit):
            if outcome != CONTRADICTED:
                phase = network.units[i].first_phase + key[i]
                outcome = max(outcome, add_phase(network, solver, phase, 0, -sign_of(wall), True))

    if outcome != CONTRADICTED and hold_equal(lp, unit, plane) != FEASIBLE:
        return _misses_cube(state, plane)
    answer = decide(state, unit, 0, state.hints[unit], outcome)
    if answer != FOUND:
        return answer == EMPTY
    if flips:
        report_region(state, forest, low)
        return True
    log(state, BRANCH)
    open_frame(state, unit, solver.counts.rows, low, high, outcome)
    for j in range(len(solver.witness)):
        state.hints[unit, j] = solver.witness[j]
    return search_below(network, state, targets, forest, unit, network.units[unit].first_phase + key[unit])


@inlined
def _misses_cube(state: EnumerationState, plane: int) -> bool:
    """Return whether a hyperplane certainly misses the cube, and write the refutation that would show it."""
    lp = state.solver.lp
    if state.task.logging:
        for word in (REFUTED, 1, plane, -1 if lp.forms[plane, -1] > 0 else 1):
            write(state.solver, word)
    return abs(lp.forms[plane, -1]) > lp.norms[plane] + 2 * lp.errors[plane]


@inlined
def _has_vanished(network: FlatNetwork, state: EnumerationState, first_stage: int) -> bool:
    """Return whether a form from this stage on is zero under the source's key, but perhaps not under another."""
    last = network.stages[network.units[len(state.key)].stage]
    for hyperplane in range(network.stages[first_stage].first_hyperplane, last.first_hyperplane):
        if state.solver.lp.errors[hyperplane] == 0 and not network.hyperplanes[hyperplane].is_always_zero:
            return True
    return False
