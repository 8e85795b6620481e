"""The compiled search through pattern prefixes. One refutation rules out every region with that prefix.

The same descent lists regions, and, held on one wall of an *anchor* region, lists that region's neighbours.
Its tree is written to the solver's trace as `sdn_exact.model.trees` describes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.flat_network import (
    CONTINUOUS,
    FIRST_PHASE,
    FIRST_UNIT,
    HIGH_HYPERPLANE,
    LOW_HYPERPLANE,
    MENTIONS,
    STAGE,
    Tables,
)
from sdn_exact.geometry.lp.composition import ADDED, CONTRADICTED, Composer, add_phase, compose, new_composer
from sdn_exact.model.trees import BRANCH, DEFERRED, REFUTED, SKIPPED, WITNESS
from sdn_solvers.compiled import inlined, inlined_before_typing, kernel, subroutine
from sdn_solvers.filtered_search import (
    CLAUSES,
    CRAMPED,
    DEBTS,
    DOUBT,
    EMPTY,
    FOUND,
    PLANE,
    POINT_SCALE,
    ROWS,
    SOLVES,
    TRACE,
    Solver,
    has_room,
    new_solver,
    pop_rows,
    search,
    write,
)
from sdn_solvers.matrix import Array
from sdn_solvers.simplex import MARGIN, copy_state, sign_of, start

# Columns of `Descent.records`, and their kinds.
KIND, ANCHOR, UNIT, WALL, NUMBER = range(5)
# NUMBER is a target's index for REGION, the tree's end for TREE, and otherwise the length of a prefix.
REGION, PENDING, DOUBTFUL, TREE, INDEBTED = range(5)
# Entries of `Descent.state`.
RECORDS, LOGGING, ROLE, BUDGET, AT_ANCHOR, AT_UNIT, AT_WALL, AFTER, GIANT, SIZE_LIMIT = range(10)
# What the targets, which are sorted keys, are for.
NO_TARGETS, KNOWN, SOUGHT = range(3)
# Columns of `Descent.frames`: the situation before each unit is filled.
PHASE, ROW_COUNT, CLAUSE_COUNT, SOLVED, LOW, HIGH, RELAXED = range(7)
_LONGEST_SCAN = 256
_RECORDS, _DEBTS, _TRACE_WORDS = 16384, 4096, 1 << 20


class Descent(NamedTuple):
    solver: Solver
    composer: Composer
    state: Array
    key: Array
    frames: Array
    hints: Array  # a witness of each prefix
    records: Array
    record_keys: Array
    record_points: Array  # filled only when logging
    spans: Array  # the targets that share each prefix of the anchor


def new_descent(net: Tables, length: int, logging: bool, room: int) -> Descent:
    """`room` multiplies the sizes of the buffers."""
    size, capacity = net.bases.shape[1] - 1, room * (_RECORDS + _DEBTS) + 2 * len(net.phases) + 8 * len(net.hyperplanes)
    largest = np.maximum.reduceat(np.diff(net.rule_starts[net.phases[:, 0]]), net.units[:-1, FIRST_PHASE])
    # Branching is only on the tests of a discontinuous stage, where there are clauses.
    in_clauses = int(
        (np.diff(net.units[:-1, LOW_HYPERPLANE : HIGH_HYPERPLANE + 1])[:, 0] * (1 - net.units[:-1, CONTINUOUS])).sum()
    )
    depth, literals = 2 * in_clauses + 2, 3 * int(largest.sum()) + 1
    return Descent(
        new_solver(2 * len(net.hyperplanes) + 1, size, length + 2, depth, literals, room * _TRACE_WORDS, room * _DEBTS),
        new_composer(net),
        np.zeros(10, np.int64),
        np.zeros(length, np.int16),
        np.zeros((length + 1, 7), np.int64),
        np.zeros((length + 1, size)),
        np.zeros((capacity, 5), np.int64),
        np.zeros((capacity, length), np.int16),
        np.zeros((capacity * logging, size), np.int64),
        np.zeros((length + 1, 2), np.int64),
    )


@subroutine
def clear(run: Descent, level: int, objective: int) -> None:
    """Drop every rule, and start the LP of `level` afresh."""
    solver = run.solver
    pop_rows(solver, 0)
    solver.counts[CLAUSES], solver.counts[PLANE], solver.lp.margin[0] = 0, -1, MARGIN
    start(solver.lp, level, objective)
    run.hints[level, 0] = 2.0  # outside the cube: no hint


@subroutine
def add_prefix(net: Tables, run: Descent, key: Array, length: int, facing: int) -> int:
    """Add the rules of `key[:length]` on side 0, and return the worst outcome."""
    outcome = ADDED
    for unit in range(length):
        if outcome != CONTRADICTED:
            phase = net.units[unit, FIRST_PHASE] + key[unit]
            outcome = max(outcome, add_phase(net, run.solver, phase, 0, facing, False))
    return outcome


@inlined_before_typing
def compose_through(net: Tables, run: Descent, side: int, key: Array, unit: int) -> None:
    for stage in range(net.units[unit, STAGE] + 1):
        compose(net, run.composer, run.solver.lp, side, stage, key)


@subroutine
def record(run: Descent, kind: int, number: int) -> None:
    at = run.state[RECORDS]
    run.state[RECORDS] += 1
    run.records[at, KIND], run.records[at, NUMBER] = kind, number
    run.records[at, ANCHOR], run.records[at, WALL] = run.state[AT_ANCHOR], run.state[AT_WALL]
    run.records[at, UNIT] = run.state[AT_UNIT]
    for unit in range(len(run.key)):
        run.record_keys[at, unit] = run.key[unit]


@inlined_before_typing
def decide(run: Descent, level: int, solved: int, hint: Array, outcome: int) -> int:
    """Search, given what adding the rules did. Only EMPTY writes to the tree."""
    solver, begin, debts = run.solver, run.solver.counts[TRACE], run.solver.counts[DEBTS]
    write(solver, REFUTED)
    if outcome == CONTRADICTED:
        write(solver, 0)
        answer = EMPTY
    else:
        answer = search(solver, level, solved, hint)
    if answer != EMPTY or not run.state[LOGGING]:
        solver.counts[TRACE] = begin
    if answer != EMPTY:
        solver.counts[DEBTS] = debts
    elif solver.counts[DEBTS] > debts:
        for debt in range(debts, solver.counts[DEBTS]):
            solver.debts[debt, 0] = run.state[RECORDS]
        record(run, INDEBTED, level)
    return answer


@subroutine
def log(run: Descent, word: int) -> None:
    if run.state[LOGGING]:
        write(run.solver, word)
        if word == WITNESS:
            for coordinate in run.solver.witness:
                write(run.solver, int(coordinate * POINT_SCALE))


@inlined
def open_frame(run: Descent, unit: int, solved: int, low: int, high: int, relaxed: int) -> None:
    frame = run.frames[unit]
    frame[PHASE], frame[SOLVED], frame[LOW], frame[HIGH], frame[RELAXED] = -1, solved, low, high, relaxed
    frame[ROW_COUNT], frame[CLAUSE_COUNT] = run.solver.counts[ROWS], run.solver.counts[CLAUSES]


@subroutine
def first_above(targets: Array, low: int, high: int, unit: int, phase: int) -> int:
    """Among targets that agree before `unit`, find the first with a later phase."""
    while low < high:
        middle = (low + high) >> 1
        if targets[middle, unit] > phase:
            high = middle
        else:
            low = middle + 1
    return low


@inlined
def find(parts: Array, item: int) -> int:
    """`parts` is a union-find forest, in which a root holds minus its size."""
    while parts[item] >= 0:
        item = parts[item]
    return item


@kernel
def join(parts: Array, first: int, second: int) -> None:
    first, second = find(parts, first), find(parts, second)
    if first != second:
        larger, smaller = (first, second) if parts[first] <= parts[second] else (second, first)
        parts[larger] += parts[smaller]
        parts[smaller] = larger


@subroutine
def is_sought(run: Descent, parts: Array, low: int, high: int) -> bool:
    """Return False only if no target in the range is both after AFTER and outside the anchor's part."""
    if run.state[ROLE] != SOUGHT:
        return True
    low = max(low, run.state[AFTER] + 1)
    if not len(parts) or high - low > _LONGEST_SCAN:
        return low < high
    mine = find(parts, run.state[AT_ANCHOR])
    while low < high and find(parts, low) == mine:
        low += 1
    return low < high


@subroutine
def is_satisfied(run: Descent, parts: Array) -> bool:
    """Return whether the anchor's part has grown enough for this round."""
    if not len(parts):
        return False
    root = find(parts, run.state[AT_ANCHOR])
    return -parts[root] > run.state[SIZE_LIMIT] or root == find(parts, run.state[GIANT])


@inlined
def crosses(net: Tables, here: int, there: int, hyperplane: int) -> bool:
    """Return whether the test is a wall between two phases, as `activations.walls` defines it."""
    return (
        net.mentions[net.phases[here, MENTIONS] + hyperplane] * net.mentions[net.phases[there, MENTIONS] + hyperplane]
        <= -2
    )


@subroutine
def arrive(run: Descent, parts: Array, target: int) -> None:
    log(run, WITNESS)
    for j in range(len(run.solver.witness) * run.state[LOGGING]):
        run.record_points[run.state[RECORDS], j] = int(run.solver.witness[j] * POINT_SCALE)
    record(run, REGION, target)
    if len(parts):
        join(parts, run.state[AT_ANCHOR], target)


@kernel
def descend(net: Tables, run: Descent, targets: Array, parts: Array, root: int, anchor_phase: int) -> bool:
    """Search below `run.key[:root]`, whose frame is open. False if the tree overflowed, or a wall is in doubt."""
    solver, key, wall, unit = run.solver, run.key, run.state[AT_WALL], root
    while unit >= root:
        frame, stage = run.frames[unit], net.units[unit, STAGE]
        frame[PHASE] += 1
        phase = net.units[unit, FIRST_PHASE] + frame[PHASE]
        if phase == net.units[unit + 1, FIRST_PHASE]:
            unit -= 1
            continue
        key[unit], low = frame[PHASE], frame[LOW]
        high = frame[LOW] = first_above(targets, low, frame[HIGH], unit, frame[PHASE])
        blocked = wall >= 0 and unit == root and not crosses(net, anchor_phase, phase, wall >> 1)
        if blocked or not is_sought(run, parts, low, high):
            log(run, SKIPPED)
            continue

        side = int(wall >= 0 and stage > net.units[root, STAGE])
        if side:
            compose_through(net, run, side, key, unit)
        elif wall < 0 and unit == net.stages[stage, FIRST_UNIT]:
            compose(net, run.composer, solver.lp, side, stage, key)
        known = run.state[ROLE] == KNOWN and low < high
        if known and unit + 1 == len(key):
            record(run, REGION, low)
            continue
        pop_rows(solver, frame[ROW_COUNT])
        solver.counts[CLAUSES] = frame[CLAUSE_COUNT]
        outcome = max(frame[RELAXED], add_phase(net, solver, phase, side, -sign_of(wall), False))
        copy_state(solver.lp, unit, unit + 1)
        answer = FOUND if known else decide(run, unit + 1, frame[SOLVED], run.hints[unit], outcome)
        if answer == EMPTY:
            continue
        if answer == DOUBT or (outcome != ADDED and not known):
            if wall >= 0:
                return False
            log(run, DEFERRED)
            record(run, DOUBTFUL, unit + 1)
        elif unit + 1 == len(key):
            arrive(run, parts, low)
            if is_satisfied(run, parts):
                return True
            reserve = len(solver.debts) + 4 * len(
                net.hyperplanes
            )  # A test is a wall of two units, with two records each.
            if wall >= 0 and run.state[RECORDS] + reserve >= len(run.records):
                solver.counts[CRAMPED] = 1
                return False
        elif wall < 0 and is_spent(run):
            log(run, DEFERRED)
            record(run, PENDING, unit + 1)
        else:
            log(run, BRANCH)
            unit += 1
            open_frame(run, unit, frame[SOLVED] if known else solver.counts[ROWS], low, high, outcome)
            for j in range(len(solver.witness)):
                run.hints[unit, j] = 2.0 if known else solver.witness[j]
    return has_room(solver)


@inlined
def is_spent(run: Descent) -> bool:
    """Return whether this call has done its share of solves, or filled half its buffers."""
    counts = run.solver.counts
    return (
        2 * counts[DEBTS] > len(run.solver.debts)
        or counts[SOLVES] >= run.state[BUDGET]
        or 4 * run.state[RECORDS] > len(run.records)
        or 2 * counts[TRACE] > len(run.solver.trace)
    )


@kernel
def open_prefix(net: Tables, run: Descent, targets: Array, length: int) -> None:
    """Prepare to `descend` from `run.key[:length]`, a prefix that is not empty."""
    clear(run, length, -1)
    compose_through(net, run, 0, run.key, length)
    outcome, low, high = add_prefix(net, run, run.key, length, 0), 0, len(targets)
    for unit in range(length):
        low = first_above(targets, low, high, unit, run.key[unit] - 1)
        high = first_above(targets, low, high, unit, run.key[unit])
    open_frame(run, length, 0, low, high, outcome)
    log(run, BRANCH)
