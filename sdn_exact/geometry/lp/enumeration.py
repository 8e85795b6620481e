"""The compiled depth-first search through the prefixes of keys. One refutation rules out every region with a prefix.

The same search lists regions and, held on one wall of a source region, lists that region's neighbours.
"""

from __future__ import annotations

from sdn_exact.geometry.flat_network import EXPLICIT, IMPLICIT, FlatNetwork
from sdn_exact.geometry.lp.composition import ADDED, CONTRADICTED, add_phase, compose
from sdn_exact.geometry.lp.targets import first_above, has_grown_enough, is_sought, union, with_phase
from sdn_exact.geometry.lp.workspace import (
    ALREADY_FOUND,
    NO_HINT,
    PENDING,
    PROVISIONAL,
    REGION,
    UNSETTLED,
    EnumerationState,
    add_event,
    is_spent,
    log,
)
from sdn_exact.obligations.trees import BRANCH, DEFERRED, REFUTED, SKIPPED, WITNESS
from sdn_solvers.compiled import inlined, kernel, subroutine
from sdn_solvers.filtered_checks import POINT_SCALE
from sdn_solvers.filtered_search import EMPTY, FOUND, INCONCLUSIVE, search
from sdn_solvers.filtered_state import has_room, pop_rows, write
from sdn_solvers.matrix import Array
from sdn_solvers.simplex import MARGIN, copy_state, sign_of, start


@subroutine
def clear(state: EnumerationState, level: int, objective: int) -> None:
    """Drop every rule, and start the LP of `level` afresh."""
    solver = state.solver
    pop_rows(solver, 0)
    solver.counts.clauses, solver.lp.current.plane, solver.lp.current.margin = 0, -1, MARGIN
    start(solver.lp, level, objective)
    state.hints[level, 0] = NO_HINT


@subroutine
def add_prefix(network: FlatNetwork, state: EnumerationState, key: Array, length: int, facing: int) -> int:
    """Add the rules of `key[:length]` on side 0, and return the worst outcome."""
    outcome = ADDED
    for unit in range(length):
        if outcome != CONTRADICTED:
            phase = network.units[unit].first_phase + key[unit]
            outcome = max(outcome, add_phase(network, state.solver, phase, 0, facing, False))
    return outcome


@subroutine
def compose_through(network: FlatNetwork, state: EnumerationState, side: int, key: Array, unit: int) -> None:
    for stage in range(network.units[unit].stage + 1):
        compose(network, state.composition, state.solver.lp, side, stage, key)


@subroutine
def decide(state: EnumerationState, level: int, solved: int, hint: Array, outcome: int) -> int:
    """Search, given what adding the rules did. Only EMPTY writes to the tree."""
    solver, counts = state.solver, state.solver.counts
    begin, deferred = counts.trace_words, counts.deferred
    write(solver, REFUTED)
    if outcome == CONTRADICTED:
        write(solver, 0)
        answer = EMPTY
    else:
        answer = search(solver, level, solved, hint)
    if answer != EMPTY or not state.task.logging:
        counts.trace_words = begin
    if answer != EMPTY:
        counts.deferred = deferred
    elif counts.deferred > deferred:
        for number in range(deferred, counts.deferred):
            solver.deferred[number].tag = state.task.event_count
        add_event(state, PROVISIONAL)
    return answer


@inlined
def open_frame(state: EnumerationState, unit: int, solved: int, low: int, high: int, outcome: int) -> None:
    frame = state.frames[unit]
    frame.phase, frame.solved_rows, frame.outcome = -1, solved, outcome
    frame.target_start, frame.target_stop = low, high
    frame.rows, frame.clauses = state.solver.counts.rows, state.solver.counts.clauses


@inlined
def mention(network: FlatNetwork, phase: int, hyperplane: int) -> int:
    return network.mentions[network.phases[phase].mention_offset + hyperplane]


@inlined
def is_wall(network: FlatNetwork, here: int, there: int, hyperplane: int) -> bool:
    """As in `activations.walls`: the phases take opposite sides of the hyperplane, at least one explicitly."""
    return mention(network, here, hyperplane) * mention(network, there, hyperplane) <= -EXPLICIT * IMPLICIT


@subroutine
def report_region(state: EnumerationState, forest: Array, target: int) -> None:
    """Report the current key as a region, with the solver's witness."""
    log(state, WITNESS)
    if state.task.logging:
        for j in range(len(state.solver.witness)):
            state.event_points[state.task.event_count, j] = int(state.solver.witness[j] * POINT_SCALE)
    add_event(state, REGION).target = target
    if len(forest):
        union(forest, state.task.source, target)


@kernel
def search_below(
    network: FlatNetwork, state: EnumerationState, targets: Array, forest: Array, root: int, source_phase: int
) -> bool:
    """Search below `state.key[:root]`, whose frame is open. False if a buffer is full, or a wall is left unsettled."""
    solver, task, key, unit = state.solver, state.task, state.key, root
    wall, is_on_wall = task.wall, task.wall >= 0
    while unit >= root:
        frame, stage = state.frames[unit], network.units[unit].stage
        frame.phase += 1
        phase = network.units[unit].first_phase + frame.phase
        if phase == network.units[unit + 1].first_phase:
            unit -= 1
            continue
        key[unit], low = frame.phase, frame.target_start
        high = frame.target_start = first_above(targets, low, frame.target_stop, unit, frame.phase)
        blocked = is_on_wall and unit == root and not is_wall(network, source_phase, phase, wall >> 1)
        if blocked or not is_sought(task, forest, low, high):
            log(state, SKIPPED)
            continue

        side = 1 if is_on_wall and stage > network.units[root].stage else 0
        if side == 1:
            compose_through(network, state, side, key, unit)
        elif not is_on_wall and unit == network.stages[stage].first_unit:
            compose(network, state.composition, solver.lp, side, stage, key)
        known = task.target_role == ALREADY_FOUND and low < high
        if known and unit + 1 == len(key):
            add_event(state, REGION).target = low
            continue
        pop_rows(solver, frame.rows)
        solver.counts.clauses = frame.clauses
        outcome = max(frame.outcome, add_phase(network, solver, phase, side, -sign_of(wall), False))
        if known or outcome != CONTRADICTED:
            copy_state(solver.lp, unit, unit + 1)
        answer = FOUND if known else decide(state, unit + 1, frame.solved_rows, state.hints[unit], outcome)
        if answer == EMPTY:
            continue
        if answer == INCONCLUSIVE or (outcome != ADDED and not known):
            if is_on_wall:
                return False
            log(state, DEFERRED)
            add_event(state, UNSETTLED).prefix_length = unit + 1
        elif unit + 1 == len(key):
            report_region(state, forest, low)
            if has_grown_enough(task, forest):
                return True
            # A hyperplane is a wall of at most two units, with two events each.
            reserve = len(solver.deferred) + 4 * len(network.hyperplanes)
            if is_on_wall and task.event_count + reserve >= len(state.events):
                solver.counts.overflowed = True
                return False
        elif not is_on_wall and is_spent(state):
            log(state, DEFERRED)
            add_event(state, PENDING).prefix_length = unit + 1
        else:
            log(state, BRANCH)
            unit += 1
            open_frame(state, unit, frame.solved_rows if known else solver.counts.rows, low, high, outcome)
            for j in range(len(solver.witness)):
                state.hints[unit, j] = NO_HINT if known else solver.witness[j]
    return has_room(solver)


@kernel
def open_prefix(network: FlatNetwork, state: EnumerationState, targets: Array, length: int) -> None:
    """Prepare to `search_below` the prefix `state.key[:length]`, which some input has."""
    clear(state, length, -1)
    compose_through(network, state, 0, state.key, length)
    outcome, low, high = add_prefix(network, state, state.key, length, 0), 0, len(targets)
    for unit in range(length):
        low, high = with_phase(targets, low, high, unit, state.key[unit])
    open_frame(state, length, 0, low, high, outcome)
    log(state, BRANCH)
