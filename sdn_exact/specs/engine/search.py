"""The search over all the cases of a claim: which branch comes next, and how the pieces make one proof."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from typing import Any

from sdn_exact.specs.engine.exact import Record
from sdn_exact.specs.engine.tasks import Method, Open, Outcome, Problem, Task, perform
from sdn_exact.specs.meaning.branch import Branch
from sdn_exact.specs.meaning.query import Query
from sdn_exact.work import Work
from sdn_solvers.matrix import Vector

# Loading the compiled search takes longer than this many exact steps on a circuit this small.
_SMALL_CIRCUIT, _EXACT_FIRST = 32, 48
_SAMPLE_EVERY = 6
_CROWD = 2000
_KEPT_TRACE_BYTES = 1 << 28
_CLUSTER_WINDOW = 64


@dataclass(eq=False)
class _Part:
    """A part of the proof. Its outcome's steps come first, and then the parts for the branches that those leave."""

    task: Task | None
    outcome: Outcome | None = None
    parts: list[_Part] = field(default_factory=list)


class Search:
    """Branch and bound on several queries at once. With the same number of workers it always takes the same course.

    To find the greatest excess over the queries' threshold, start with `rise` = 0 and raise it after each point.
    """

    def __init__(self, queries: Iterable[Query], work: Work, rise: Fraction | None = None) -> None:
        self.work, self.rise = work, rise
        self.problems: list[Problem] = []
        self.tasks_done = 0
        self._roots: list[_Part] = []
        self._waiting: list[list[tuple[Any, ...]]] = []
        self._running: deque[tuple[Task, _Part | None]] = deque()
        self._order, self._turn, self._kept = count(), 0, 0
        for case, query in enumerate(queries):
            self.problems.append(Problem(query))
            self._waiting.append([])
            root = Branch.root(query)
            self._roots.append(self._wait(case, Open.of(root, Method.FLOATS)))
            if not root.settle():
                self._waiting[case].clear()
                self._roots[case].outcome = Outcome({"conflict": True}, [])
            work.check()

    def points(self) -> Generator[tuple[int, Vector], None, None]:
        """Yield a case and a point of it whenever one is found. If this ends, no case has another point."""
        with self.work.bar("search", "tasks") as advance:
            for case in (case for case, waiting in enumerate(self._waiting) if waiting):
                sample = self._roots[case].task.branch._replace(method=Method.SAMPLE)  # type: ignore[union-attr]
                point = perform(self.problems, Task(case, sample, self.rise)).point
                advance(1)
                yield from [(case, point)] * (point is not None)  # type: ignore[misc]
            for task, outcome in self._outcomes():
                if outcome.point is not None:
                    yield task.case, outcome.point
                advance(1)

    def first_point(self) -> tuple[int, Vector] | None:
        with closing(self.points()) as points:
            return next(points, None)

    def ceilings(self) -> Iterator[Fraction]:
        """Yield an upper bound on the excess in each branch that is still open."""
        running = (task for task, part in self._running if part)
        for case, branch, rise, _ in (*running, *(entry[-1].task for waiting in self._waiting for entry in waiting)):
            node, scale = self.problems[case].query.excess
            yield rise + scale * Fraction(branch.upper[node])

    def records(self) -> Iterator[Record]:
        """Yield the proof of a search that ended without a point. Steps that were too many to keep are done again."""
        for case, root in enumerate(self._roots):
            yield {"case": case}
            parts = [root]
            while parts:
                part = parts.pop()
                yield from (part.outcome or perform(self.problems, part.task)).records()
                parts += reversed(part.parts)

    def _outcomes(self) -> Iterator[tuple[Task, Outcome]]:
        """Run tasks, and take their outcomes in the order in which they were started."""
        queue: deque[Task] = deque()
        finished: dict[int, Outcome] = {}
        self._start_more(queue)
        with closing(self.work.run(perform, self.problems, queue)) as results:  # type: ignore[type-var]
            for task, outcome in results:
                finished[id(task)] = outcome
                while self._running and id(self._running[0][0]) in finished:
                    first, part = self._running[0]
                    outcome = finished.pop(id(first))
                    if part is not None:
                        self._commit(part, first, outcome)
                    self._running.popleft()
                    yield first, outcome
                    self._start_more(queue)

    def _commit(self, part: _Part, task: Task, outcome: Outcome) -> None:
        self.tasks_done += 1
        parts = [self._wait(task.case, branch) for branch in reversed(outcome.branches)]
        if self.rise is None:
            self._kept += getattr(outcome.steps, "nbytes", 0)
            keep = self._kept < _KEPT_TRACE_BYTES or isinstance(outcome.steps, dict)
            part.parts, part.task, part.outcome = (
                parts[::-1],
                None if keep else task,
                Outcome(outcome.steps, []) if keep else None,
            )
        else:
            part.task = None

    def _wait(self, case: int, branch: Open) -> _Part:
        """Queue a branch: the most promising first, or the newest first when that would let too many wait."""
        part, waiting, query = _Part(Task(case, branch, self.rise)), self._waiting[case], self.problems[case].query
        merit = branch.promise if self.rise is None or query.excess is None else branch.upper[query.excess[0]]
        is_urgent = len(waiting) > _CROWD or (branch.method == Method.EXACT and self.rise is None)
        heapq.heappush(waiting, (-float("inf") if is_urgent else -merit, -next(self._order), part))
        return part

    def _start_more(self, queue: deque[Task]) -> None:
        window = _CLUSTER_WINDOW if self.work.scheduler is not None else 3 * self.work.workers - 2
        while len(self._running) < window and (cases := [c for c, waiting in enumerate(self._waiting) if waiting]):
            self._turn += 1
            case = cases[self._turn % len(cases)]
            part = heapq.heappop(self._waiting[case])[-1]
            task = part.task._replace(rise=self.rise)
            circuit = self.problems[case].query.circuit
            if self._turn <= _EXACT_FIRST and len(circuit.nodes) - circuit.inputs <= _SMALL_CIRCUIT:
                task = task._replace(branch=task.branch._replace(method=Method.EXACT))
            started: list[tuple[Task, _Part | None]] = [(task, part)]
            if task.branch.method == Method.FLOATS and self._turn % _SAMPLE_EVERY == 0:
                started.append(
                    (task._replace(branch=task.branch._replace(method=Method.SAMPLE), seed=self._turn), None)
                )
            self._running += started
            queue += [task for task, _ in started]
