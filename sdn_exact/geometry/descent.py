"""The compiled search through pattern prefixes. One refutation rules out every region with that prefix.

The same descent lists regions, and, held on one wall of an *anchor* region, lists that region's neighbours.
Its tree is written to the solver's trace as `sdn_exact.model.trees` describes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.compose import ADDED, CONTRADICTED, Composer, add_option, compose, new_composer
from sdn_exact.geometry.tables import CONTINUOUS, FIRST_OPTION, FIRST_SLOT, HIGH_TEST, LOW_TEST, MENTIONS, STAGE, Tables
from sdn_exact.model.trees import BRANCH, DEFERRED, REFUTED, SKIPPED, WITNESS
from sdn_solvers.compiled import inlined, kernel, merged, part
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
KIND, ANCHOR, SLOT, WALL, NUMBER = range(5)
# NUMBER is a target's index for REGION, the tree's end for TREE, and otherwise the length of a prefix.
REGION, PENDING, DOUBTFUL, TREE, INDEBTED = range(5)
# Entries of `Descent.state`.
RECORDS, LOGGING, ROLE, BUDGET, AT_ANCHOR, AT_SLOT, AT_WALL, AFTER, GIANT, SIZE_LIMIT = range(10)
# What the targets, which are sorted keys, are for.
NO_TARGETS, KNOWN, SOUGHT = range(3)
# Columns of `Descent.frames`: the situation before each slot is filled.
OPTION, ROW_COUNT, CLAUSE_COUNT, SOLVED, LOW, HIGH, RELAXED = range(7)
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
    size, capacity = net.bases.shape[1] - 1, room * (_RECORDS + _DEBTS) + 2 * len(net.options) + 8 * len(net.tests)
    largest = np.maximum.reduceat(np.diff(net.rule_starts[net.options[:, 0]]), net.slots[:-1, FIRST_OPTION])
    # Branching is only on the tests of a discontinuous stage, where there are clauses.
    in_clauses = int((np.diff(net.slots[:-1, LOW_TEST : HIGH_TEST + 1])[:, 0] * (1 - net.slots[:-1, CONTINUOUS])).sum())
    depth, literals = 2 * in_clauses + 2, 3 * int(largest.sum()) + 1
    return Descent(
        new_solver(2 * len(net.tests) + 1, size, length + 2, depth, literals, room * _TRACE_WORDS, room * _DEBTS),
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


@part
def clear(run: Descent, level: int, objective: int) -> None:
    """Drop every rule, and start the LP of `level` afresh."""
    solver = run.solver
    pop_rows(solver, 0)
    solver.counts[CLAUSES], solver.counts[PLANE], solver.lp.margin[0] = 0, -1, MARGIN
    start(solver.lp, level, objective)
    run.hints[level, 0] = 2.0  # outside the cube: no hint


@part
def add_prefix(net: Tables, run: Descent, key: Array, length: int, facing: int) -> int:
    """Add the rules of `key[:length]` on side 0, and return the worst outcome."""
    outcome = ADDED
    for slot in range(length):
        if outcome != CONTRADICTED:
            option = net.slots[slot, FIRST_OPTION] + key[slot]
            outcome = max(outcome, add_option(net, run.solver, option, 0, facing, False))
    return outcome


@merged
def compose_through(net: Tables, run: Descent, side: int, key: Array, slot: int) -> None:
    for stage in range(net.slots[slot, STAGE] + 1):
        compose(net, run.composer, run.solver.lp, side, stage, key)


@part
def record(run: Descent, kind: int, number: int) -> None:
    at = run.state[RECORDS]
    run.state[RECORDS] += 1
    run.records[at, KIND], run.records[at, NUMBER] = kind, number
    run.records[at, ANCHOR], run.records[at, WALL] = run.state[AT_ANCHOR], run.state[AT_WALL]
    run.records[at, SLOT] = run.state[AT_SLOT]
    for slot in range(len(run.key)):
        run.record_keys[at, slot] = run.key[slot]


@merged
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


@part
def log(run: Descent, word: int) -> None:
    if run.state[LOGGING]:
        write(run.solver, word)
        if word == WITNESS:
            for coordinate in run.solver.witness:
                write(run.solver, int(coordinate * POINT_SCALE))


@inlined
def open_frame(run: Descent, slot: int, solved: int, low: int, high: int, relaxed: int) -> None:
    frame = run.frames[slot]
    frame[OPTION], frame[SOLVED], frame[LOW], frame[HIGH], frame[RELAXED] = -1, solved, low, high, relaxed
    frame[ROW_COUNT], frame[CLAUSE_COUNT] = run.solver.counts[ROWS], run.solver.counts[CLAUSES]


@part
def first_above(targets: Array, low: int, high: int, slot: int, option: int) -> int:
    """Among targets that agree before `slot`, find the first with a later option."""
    while low < high:
        middle = (low + high) >> 1
        if targets[middle, slot] > option:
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


@part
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


@part
def is_satisfied(run: Descent, parts: Array) -> bool:
    """Return whether the anchor's part has grown enough for this round."""
    if not len(parts):
        return False
    root = find(parts, run.state[AT_ANCHOR])
    return -parts[root] > run.state[SIZE_LIMIT] or root == find(parts, run.state[GIANT])


@inlined
def crosses(net: Tables, here: int, there: int, test: int) -> bool:
    """Return whether the test is a wall between two options, as `activations.walls` defines it."""
    return net.mentions[net.options[here, MENTIONS] + test] * net.mentions[net.options[there, MENTIONS] + test] <= -2


@part
def arrive(run: Descent, parts: Array, target: int) -> None:
    log(run, WITNESS)
    for j in range(len(run.solver.witness) * run.state[LOGGING]):
        run.record_points[run.state[RECORDS], j] = int(run.solver.witness[j] * POINT_SCALE)
    record(run, REGION, target)
    if len(parts):
        join(parts, run.state[AT_ANCHOR], target)


@kernel
def descend(net: Tables, run: Descent, targets: Array, parts: Array, root: int, anchor_option: int) -> bool:
    """Search below `run.key[:root]`, whose frame is open. False if the tree overflowed, or a wall is in doubt."""
    solver, key, wall, slot = run.solver, run.key, run.state[AT_WALL], root
    while slot >= root:
        frame, stage = run.frames[slot], net.slots[slot, STAGE]
        frame[OPTION] += 1
        option = net.slots[slot, FIRST_OPTION] + frame[OPTION]
        if option == net.slots[slot + 1, FIRST_OPTION]:
            slot -= 1
            continue
        key[slot], low = frame[OPTION], frame[LOW]
        high = frame[LOW] = first_above(targets, low, frame[HIGH], slot, frame[OPTION])
        blocked = wall >= 0 and slot == root and not crosses(net, anchor_option, option, wall >> 1)
        if blocked or not is_sought(run, parts, low, high):
            log(run, SKIPPED)
            continue

        side = int(wall >= 0 and stage > net.slots[root, STAGE])
        if side:
            compose_through(net, run, side, key, slot)
        elif wall < 0 and slot == net.stages[stage, FIRST_SLOT]:
            compose(net, run.composer, solver.lp, side, stage, key)
        known = run.state[ROLE] == KNOWN and low < high
        if known and slot + 1 == len(key):
            record(run, REGION, low)
            continue
        pop_rows(solver, frame[ROW_COUNT])
        solver.counts[CLAUSES] = frame[CLAUSE_COUNT]
        outcome = max(frame[RELAXED], add_option(net, solver, option, side, -sign_of(wall), False))
        copy_state(solver.lp, slot, slot + 1)
        answer = FOUND if known else decide(run, slot + 1, frame[SOLVED], run.hints[slot], outcome)
        if answer == EMPTY:
            continue
        if answer == DOUBT or (outcome != ADDED and not known):
            if wall >= 0:
                return False
            log(run, DEFERRED)
            record(run, DOUBTFUL, slot + 1)
        elif slot + 1 == len(key):
            arrive(run, parts, low)
            if is_satisfied(run, parts):
                return True
            reserve = len(solver.debts) + 4 * len(net.tests)  # A test is a wall of two slots, with two records each.
            if wall >= 0 and run.state[RECORDS] + reserve >= len(run.records):
                solver.counts[CRAMPED] = 1
                return False
        elif wall < 0 and is_spent(run):
            log(run, DEFERRED)
            record(run, PENDING, slot + 1)
        else:
            log(run, BRANCH)
            slot += 1
            open_frame(run, slot, frame[SOLVED] if known else solver.counts[ROWS], low, high, outcome)
            for j in range(len(solver.witness)):
                run.hints[slot, j] = 2.0 if known else solver.witness[j]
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
    for slot in range(length):
        low = first_above(targets, low, high, slot, run.key[slot] - 1)
        high = first_above(targets, low, high, slot, run.key[slot])
    open_frame(run, length, 0, low, high, outcome)
    log(run, BRANCH)
