"""The pieces of work that a search over peaks hands to its workers. Each is pure, and takes a fraction of a second."""

from __future__ import annotations

import threading
from base64 import b64encode
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.checker.peak_bounds import preactivation_bounds
from sdn_exact.checker.peaks import box_of, narrow_centre, shares_piece, window_around
from sdn_exact.encoding.margin import Margin
from sdn_exact.islands.peaks import workspace
from sdn_exact.islands.peaks.depth_first import NARROW, PAUSED, PIECE, search_depth_first
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.peak_steps import NUMBER_TYPE, SLOT_TYPE, STEP_TYPE
from sdn_exact.obligations.questions import Window
from sdn_solvers.compiled import call
from sdn_solvers.matrix import Array, Matrix, Vector

_LONG_VISIT_NODES = 300  # With more, the relaxation of a single branch can outlast a timeout's grace.
_SITE_NANOSECONDS = 2e6
_MOST_UNSTABLE_IN_A_WINDOW, _NARROWEST_WINDOW = 12, 2.0**-8


class Task(NamedTuple):
    """Work on one branch, given by the lower and upper bounds on its positions."""

    positions: Array
    depth: int = 0
    nanoseconds: float = 0.0


class TaskResult(NamedTuple):
    """The first records of a branch's proof, the branches that they leave open in order, and the sites they name."""

    records: list[ProofRecord]
    branches: list[Task]
    points: list[Vector]
    windows: list[Window]
    pieces: list[Array]
    visits: int = 0
    nanoseconds: float = 0.0


class PreparedMargin:
    """A margin, with the arrays that its tasks share, and each thread's own."""

    def __init__(self, margin: Margin) -> None:
        self.margin, self._local = margin, threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return PreparedMargin, (self.margin,)

    @cached_property
    def flat(self) -> workspace.FlatMargin:
        return workspace.flatten(self.margin)

    def take_workspace(self) -> workspace.Workspace:
        """A kernel that a stop abandons goes on writing, so a workspace is used again only if it is given back."""
        return vars(self._local).pop("workspace", None) or workspace.new_workspace(
            len(self.flat.bias), self.flat.inputs
        )

    def give_back(self, arrays: workspace.Workspace) -> None:
        self._local.workspace = arrays


def perform(prepared: PreparedMargin, task: Task) -> TaskResult:
    margin, arrays = prepared.margin, prepared.take_workspace()
    stack, _, lp = arrays
    stack.lower[0], stack.upper[0] = task.positions
    stack.depth[0], lp.layout[0] = task.depth, -1
    progress, count, status = stack.progress, 1, NARROW
    progress.nanoseconds = progress.visits = progress.steps = progress.slots = progress.numbers = 0
    result = TaskResult([], [], [], [], [])
    while count and status != PAUSED:
        is_long = len(margin.bias) > _LONG_VISIT_NODES
        status, count = call(search_depth_first, prepared.flat, *arrays, count - 1, task.nanoseconds, is_long=is_long)
        if status == NARROW:
            box = box_of(margin, np.array([stack.lower[count], stack.upper[count]]))
            result.points.extend(narrow_centre(margin, box))
            continue
        result.records.extend(_taken_steps(stack))
        if status != PAUSED:
            count -= 1
            halves = _name_site(margin, np.array([stack.lower[count], stack.upper[count]]), status, result)
            result.branches.extend(Task(half, int(stack.depth[count]) + 1) for half in halves)
            progress.nanoseconds += _SITE_NANOSECONDS
            status = PAUSED if result.branches else status
    result.records.extend(_taken_steps(stack))
    open_branches = np.stack([stack.lower[:count], stack.upper[:count]], axis=1)[::-1]
    result.branches.extend(map(Task, open_branches, stack.depth[:count].tolist()[::-1]))
    result = result._replace(visits=int(progress.visits), nanoseconds=float(progress.nanoseconds))
    prepared.give_back(arrays)
    return result


def _taken_steps(stack: workspace.Stack) -> list[ProofRecord]:
    """Empty the stack's steps into a record, if there are any."""
    progress = stack.progress
    steps, slots, numbers = progress.steps, progress.slots, progress.numbers
    progress.steps = progress.slots = progress.numbers = 0
    return [_record(stack.steps[:steps], stack.slots[:slots], stack.numbers[:numbers])] if steps else []


def _record(steps: Any, slots: Any, numbers: Any) -> ProofRecord:
    parts = {"steps": (steps, STEP_TYPE), "slots": (slots, SLOT_TYPE), "numbers": (numbers, NUMBER_TYPE)}
    return {name: b64encode(np.asarray(*part).tobytes()).decode() for name, part in parts.items()}


def _name_site(margin: Margin, positions: Array, status: int, result: TaskResult) -> list[Array]:
    """Close a branch that may hold a peak by a piece or a small window, or else return its halves."""
    point = _point_of_piece(margin, positions) if status == PIECE else None
    if point is not None:
        result.records.append({"piece": point.tolist()})
        result.pieces.append(point)
        return []
    box = box_of(margin, positions)
    [low], [high] = preactivation_bounds(margin, *box[:, None])
    unstable = np.flatnonzero((np.minimum(-low, high) > 2 * margin.error)[: margin.first_lead])
    widths = np.diff(box[:, : margin.inputs], axis=0)[0]
    axis = int((widths * margin.weights[:, : margin.inputs].any(axis=0)).argmax())
    if (unstable >= margin.inputs).sum() <= _MOST_UNSTABLE_IN_A_WINDOW or widths[axis] <= _NARROWEST_WINDOW:
        result.records.append({"window": True})
        result.windows.append(window_around(margin, positions))
        return []
    below, above = positions.copy(), positions.copy()
    below[1, axis] = above[0, axis] = at = np.float32(box[:, axis].mean())
    result.records.append(_record([axis], [], [at]))
    return [below, above]


def _point_of_piece(margin: Margin, positions: Array) -> Array | None:
    """Propose a point deep inside a linear piece that holds a branch. A hinge held at its kink may take either side."""
    from sdn_solvers.evidence import Point
    from sdn_solvers.exact_lp import ExactLP
    from sdn_solvers.literals import Literal

    [low], [high] = preactivation_bounds(margin, *positions[:, None])
    inputs, hinges = margin.inputs, range(margin.inputs, margin.first_lead)
    for is_on in (high > 0, low >= 0):
        forms, values = np.zeros((2, margin.first_lead, inputs + 1))
        values[:inputs] = np.column_stack([np.eye(inputs), np.ones(inputs)]) / 2
        for k in hinges:
            forms[k] = margin.weights[k, :k] @ values[:k]
            forms[k, -1] += margin.bias[k]
            values[k] = forms[k] if is_on[k] else 0
        rows = [Literal(k, 1 if is_on[k] else -1) for k in hinges if forms[k].any()]
        answer = ExactLP(Matrix.of(forms)).point(rows)
        if isinstance(answer, Point):
            point = (Matrix.of(answer.coordinates).floats + 1) / 2
            if shares_piece(margin, positions, point):
                return point
    return None
