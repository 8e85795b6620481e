"""The state of the compiled enumeration, and the events and trees by which it reports to Python."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.flat_network import FlatNetwork
from sdn_exact.geometry.lp.composition import Composition, new_composition
from sdn_exact.obligations.trees import WITNESS
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.filtered_checks import POINT_SCALE
from sdn_solvers.filtered_state import ClauseSolver, new_clause_solver, write
from sdn_solvers.matrix import Array
from sdn_solvers.records import Record

# The kinds of event.
REGION = 0  # A region was found.
PENDING = 1  # A prefix is not empty, and is left to a later task.
UNSETTLED = 2  # Floats were inconclusive about a prefix, or about a wall.
TREE = 3  # A wall's tree is complete.
PROVISIONAL = 4  # A refutation rests on deferred certificates.
# What the targets, which are sorted keys, are for: nothing; regions that need no LP; the only regions to look for.
NO_TARGETS, ALREADY_FOUND, SOUGHT = range(3)
NO_HINT = 2.0  # a coordinate outside the cube
_EVENTS, _DEFERRED, _TRACE_WORDS = 16384, 4096, 1 << 20


class EnumerationTask(Record):
    """What one call is to do, and where it has got to. The *source* is the region whose neighbours are sought."""

    target_role: int
    logging: bool  # whether trees are written to the solver's trace
    budget: int  # of solves
    largest_set: int  # a member of the union-find set that needs no search
    size_limit: int  # the size beyond which a set has grown enough
    first_sought: int  # Earlier targets are not sought.
    source: int
    wall_unit: int
    wall: int  # the code of the source's row that is being crossed; -1 while listing regions
    event_count: int


class SearchEvent(Record):
    kind: int
    source: int
    wall_unit: int
    wall: int
    target: int  # of a REGION
    prefix_length: int  # of a PENDING or UNSETTLED prefix
    tree_end: int  # of a TREE, in the trace


class UnitFrame(Record):
    """The state of the depth-first search before a unit's phase is chosen."""

    phase: int  # the last one tried
    rows: int
    clauses: int
    solved_rows: int  # how many of the rows the simplex state of this level meets
    target_start: int  # the targets with this prefix and a phase not yet tried
    target_stop: int
    outcome: int  # the worst of `add_phase` on the prefix


class TargetRange(Record):
    start: int
    stop: int


class EnumerationState(NamedTuple):
    solver: ClauseSolver
    composition: Composition
    task: EnumerationTask
    key: Array
    frames: Array  # a UnitFrame for each unit
    hints: Array  # a witness of each prefix
    events: Array  # of SearchEvent
    event_keys: Array
    event_points: Array  # filled only when logging
    sharing: Array  # for each prefix of the source: the TargetRange that shares it


def new_enumeration_state(network: FlatNetwork, length: int, logging: bool, room: int) -> EnumerationState:
    """Make a state for keys of one length. `room` multiplies the sizes of the buffers."""
    size, hyperplanes, units = network.bases.shape[1] - 1, len(network.hyperplanes), network.units[:-1]
    events = room * (_EVENTS + _DEFERRED) + 2 * len(network.phases) + 8 * hyperplanes
    literals_of_phase = np.diff(network.rule_starts[network.phases["first_rule"]])
    literals = 3 * int(np.maximum.reduceat(literals_of_phase, units["first_phase"]).sum()) + 1
    # Only a discontinuous unit has clauses, whose hyperplanes a search may split on.
    with_clauses = units[~units["is_continuous"]]
    depth = 2 * int((with_clauses["hyperplane_stop"] - with_clauses["hyperplane_start"]).sum()) + 2
    return EnumerationState(
        solver=new_clause_solver(
            2 * hyperplanes + 1, size, length + 2, depth, literals, room * _TRACE_WORDS, room * _DEFERRED
        ),
        composition=new_composition(network),
        task=EnumerationTask.new(),
        key=np.zeros(length, np.int16),
        frames=UnitFrame.zeros(length + 1),
        hints=np.zeros((length + 1, size)),
        events=SearchEvent.zeros(events),
        event_keys=np.zeros((events, length), np.int16),
        event_points=np.zeros((events if logging else 0, size), np.int64),
        sharing=TargetRange.zeros(length + 1),
    )


@subroutine
def add_event(state: EnumerationState, kind: int) -> SearchEvent:
    """Report an event at the current key, and return it, for the caller to fill in the field of its kind."""
    task, at = state.task, state.task.event_count
    event = state.events[at]
    event.kind, event.source, event.wall_unit, event.wall = kind, task.source, task.wall_unit, task.wall
    for unit in range(len(state.key)):
        state.event_keys[at, unit] = state.key[unit]
    task.event_count += 1
    return event


@subroutine
def log(state: EnumerationState, word: int) -> None:
    """Write a word of the search tree, as `sdn_exact.obligations.trees` describes, if trees are kept."""
    if state.task.logging:
        write(state.solver, word)
        if word == WITNESS:
            for coordinate in state.solver.witness:
                write(state.solver, int(coordinate * POINT_SCALE))


@inlined
def is_spent(state: EnumerationState) -> bool:
    """Return whether this call has done its share of solves, or filled a good part of a buffer."""
    counts = state.solver.counts
    return (
        2 * counts.deferred > len(state.solver.deferred)
        or counts.solves >= state.task.budget
        or 4 * state.task.event_count > len(state.events)
        or 2 * counts.trace_words > len(state.solver.trace)
    )
