"""The search over all the cases of a claim: which branch comes next, and how the pieces make one proof."""

from __future__ import annotations

import heapq
import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count

import numpy as np

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.query import Query
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.exact import Record
from sdn_exact.specs.branch_and_bound.tasks import Method, Open, Outcome, Problem, Task, perform
from sdn_solvers.matrix import Vector
from sdn_solvers.stopping import polling

# Loading the compiled search takes longer than this many exact steps on a circuit this small.
_SMALL_CIRCUIT, _EXACT_FIRST = 32, 32
_SAMPLE_EVERY = 6
_MOST_EFFORT, _ROUNDS_PER_EFFORT = 4, 4
_CROWD = 2000
_KEPT_TRACE_BYTES = 1 << 28
_CLUSTER_WINDOW = 64
_WAVE_WEIGHTS = 2_000_000
_SPENT = Open(np.empty(0), np.empty(0), np.empty(0), Method.EXACT)


@dataclass(eq=False)
class _Part:
    """A part of the proof: the steps of its task, and then the parts for the branches that those leave open."""

    task: Task
    steps: Outcome | Problem  # the problem, where the task must be done again
    parts: list[_Part] = field(default_factory=list)


@dataclass(frozen=True)
class ProofSteps:
    """For each case, its tasks in the proof's order. Calling it yields the records; those not kept are made again."""

    cases: list[list[tuple[Task, Outcome | Problem]]]

    def __call__(self) -> Iterator[Record]:
        for case, tasks in enumerate(self.cases):
            yield {"case": case}
            for task, steps in polling(tasks):
                yield from (steps if isinstance(steps, Outcome) else perform({case: steps}, task)).records()


class BranchAndBound:
    """Branch and bound on several queries at once. With the same number of workers it always takes the same course.

    To find the greatest excess over the queries' threshold, start with `rise` = 0 and raise it after each point.
    """

    def __init__(self, queries: Iterable[Query], work: Work, rise: Fraction | None = None) -> None:
        self.work, self.rise = work, rise
        self._queries = enumerate(queries)
        self._is_exhausted = False
        self._problems: dict[int, Problem] = {}
        self._roots: list[_Part] = []
        self._open: set[_Part] = set()
        self._waiting: dict[int, list[tuple[float, int, _Part]]] = {}
        self._running: deque[tuple[Task, _Part | None]] = deque()
        self._order, self._turn, self._kept = count(), 0, 0

    def points(self) -> Generator[tuple[Query, Vector], None, None]:
        """Yield a query and a point of it whenever one is found. If this ends, no query has another point."""
        with self.work.bar("search", "tasks") as advance:
            while not self._is_exhausted:
                with closing(self._wave()) as outcomes:
                    for task, outcome in outcomes:
                        if outcome.point is not None:
                            yield self._problems[task.case].query, outcome.point
                        if self._open:
                            advance(1)

    def first_point(self) -> tuple[Query, Vector] | None:
        with closing(self.points()) as points:
            return next(points, None)

    def ceilings(self) -> Iterator[Fraction | float]:
        """Yield upper bounds on the excess that cover whatever is still open."""
        yield from [math.inf] * (not self._is_exhausted)
        for case, branch, rise, *_ in (part.task for part in self._open):
            node, scale = self._problems[case].query.excess
            yield (rise or 0) + scale * Fraction(branch.upper[node])

    @property
    def records(self) -> ProofSteps:
        """The proof of a search that ended without a point."""
        cases: list[list[tuple[Task, Outcome | Problem]]] = []
        for root in self._roots:
            cases.append([])
            parts = [root]
            while parts:
                part = parts.pop()
                cases[-1].append((part.task, part.steps))
                parts += reversed(part.parts)
        return ProofSteps(cases)

    def _wave(self) -> Generator[tuple[Task, Outcome], None, None]:
        """Take up as many further queries as fit in memory, sample each, and then search them side by side."""
        self._problems, self._waiting, weights = {}, {}, 0
        for case, query in polling(self._queries):
            root, self._problems[case], self._waiting[case] = Branch.root(query), Problem(query), []
            if root.settle():
                self._roots.append(self._wait(case, Open.of(root)))
                sample = self._roots[-1].task.by(Method.SAMPLE)
                yield sample, perform(self._problems, sample)
            else:
                self._roots.append(_Part(Task(case, _SPENT), Outcome({"conflict": True}, [])))
            weights += sum(len(node.form.terms) for node in query.circuit.nodes)
            if weights > _WAVE_WEIGHTS:
                break
        else:
            self._is_exhausted = True
        yield from self._outcomes()

    def _outcomes(self) -> Generator[tuple[Task, Outcome], None, None]:
        """Run tasks, and take their outcomes in the order in which they were started."""
        queue: deque[Task] = deque()
        finished: dict[int, Outcome] = {}
        self._start_more(queue)
        for done, outcome in self.work.run(perform, self._problems, queue):
            finished[id(done)] = outcome
            while self._running and id(self._running[0][0]) in finished:
                task, part = self._running.popleft()
                outcome = finished.pop(id(task))
                if part is not None:
                    self._commit(part, task, outcome)
                yield task, outcome
                self._start_more(queue)

    def _commit(self, part: _Part, task: Task, outcome: Outcome) -> None:
        parts = [self._wait(task.case, branch) for branch in reversed(outcome.branches)]
        self._open.remove(
            part
        )  # Only now, so that the open branches cover the rest whenever the search is interrupted.
        if self.rise is None:
            self._kept += getattr(outcome.steps, "nbytes", 0)
            part.parts, part.task, part.steps = parts[::-1], task, self._problems[task.case]
            if self._kept < _KEPT_TRACE_BYTES or task.branch.method == Method.EXACT:
                part.steps, part.task = Outcome(outcome.steps, []), task._replace(branch=_SPENT)

    def _wait(self, case: int, branch: Open) -> _Part:
        """Queue a branch: the most promising first, or the newest first when too many would wait."""
        part, waiting = _Part(Task(case, branch, self.rise), self._problems[case]), self._waiting[case]
        merit = branch.promise if self.rise is None else branch.upper[self._problems[case].query.excess[0]]
        if len(waiting) > _CROWD or (branch.method == Method.EXACT and self.rise is None):
            merit = math.inf
        self._open.add(part)
        heapq.heappush(waiting, (-merit, -next(self._order), part))
        return part

    def _start_more(self, queue: deque[Task]) -> None:
        """Let the cases take turns, and now and then sample the branch that comes up."""
        window = _CLUSTER_WINDOW if self.work.scheduler is not None else 3 * self.work.workers - 2
        while len(self._running) < window and (waiting := [*filter(None, self._waiting.values())]):
            self._turn += 1
            _, _, part = heapq.heappop(waiting[self._turn % len(waiting)])
            # Each task solves its first relaxation from nothing, so a long search takes longer tasks. A search for the
            # greatest excess does not: its bound falls only between tasks.
            effort = min(_MOST_EFFORT, 1 + self._turn / (_ROUNDS_PER_EFFORT * window)) if self.rise is None else 1
            task = part.task._replace(rise=self.rise, seed=self._turn, effort=effort)
            circuit = self._problems[task.case].query.circuit
            if self._turn <= _EXACT_FIRST and len(circuit.nodes) - circuit.inputs <= _SMALL_CIRCUIT:
                task = task.by(Method.EXACT)
            self._running.append((task, part))
            queue.append(task)
            if task.branch.method == Method.FLOATS and self._turn % _SAMPLE_EVERY == 0:
                queue.append(task.by(Method.SAMPLE))
                self._running.append((queue[-1], None))
