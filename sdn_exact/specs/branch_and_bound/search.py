"""The search over all the cases of a claim: which branch comes next, and how the pieces make one proof."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import Circuit
from sdn_exact.encoding.query import Query
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.exact import Record
from sdn_exact.specs.branch_and_bound.frontier import Frontier
from sdn_exact.specs.branch_and_bound.progress import closed_shares
from sdn_exact.specs.branch_and_bound.tasks import Method, PreparedQuery, Subproblem, Task, TaskResult, perform
from sdn_solvers.matrix import Vector
from sdn_solvers.stopping import poll, polling

# Loading the compiled search takes longer than this many exact steps on a circuit this small.
_SMALL_CIRCUIT, _EXACT_FIRST = 32, 32
_SAMPLE_EVERY, _SAMPLE_EVERY_WITH_JUMPS = 6, 31
_MOST_EFFORT, _ROUNDS_PER_EFFORT = 4, 4
_MOST_WAITING = 2000
_KEPT_TRACE_BYTES = 1 << 28
_CLUSTER_WINDOW = 64
_BATCH_WEIGHTS = 2_000_000
_DISCARDED = Subproblem(np.empty(0), np.empty(0), np.empty(0), Method.EXACT)


@dataclass(eq=False)
class _ProofNode:
    """A node of the proof tree: the steps of its task, and a child for each branch that those leave open."""

    task: Task
    steps: TaskResult | PreparedQuery  # the query, where the task must be done again
    children: list[_ProofNode] | None = None  # None until the task is done


class _Unfinished(NamedTuple):
    """A branch that a stop left open. Its excess is at most `ceiling`, which a step or two will usually prove."""

    prepared: PreparedQuery
    ceiling: Fraction | None

    def records(self, task: Task) -> Iterator[Record]:
        branches = [task.branch]
        while branches:
            poll()
            result = perform(
                {task.case: self.prepared}, Task(task.case, branches.pop(), self.ceiling, solver=task.solver)
            )
            if result.point is not None:
                raise ArithmeticError("a point lies above a proved bound")
            yield from result.records()
            branches += reversed(result.branches)


@dataclass(frozen=True)
class ProofSteps:
    """For each case, its tasks in the proof's order. Calling it yields the records; those not kept are made again."""

    cases: list[list[tuple[Task, TaskResult | PreparedQuery | _Unfinished]]]

    def __call__(self) -> Iterator[Record]:
        for case, tasks in enumerate(self.cases):
            yield {"case": case}
            for task, steps in polling(tasks):
                if isinstance(steps, _Unfinished):
                    yield from steps.records(task)
                else:
                    yield from (steps if isinstance(steps, TaskResult) else perform({task.case: steps}, task)).records()

    def steps(self) -> Iterator[Record]:
        """Yield the records of a proof with one case, without the one that numbers it."""
        return islice(self(), 1, None)


class BranchAndBound:
    """Branch and bound on several queries at once. With the same number of workers it always takes the same course.

    To find the greatest excess of the queries, start with `threshold` = 0 and raise it after each point. To find that
    of each query, raise its entry in `thresholds` instead. Such a search has `records` only if it `keeps_proof`.
    """

    def __init__(
        self, queries: Iterable[Query], work: Work, threshold: Fraction | None = None, keeps_proof: bool = False
    ) -> None:
        self.work, self.threshold = work, threshold
        self.thresholds: dict[int, Fraction] = {}
        self.after_task: Callable[[], None] | None = None  # It may end the search by raising.
        self._keeps_proof = keeps_proof or threshold is None
        self._queries = enumerate(queries)
        self._is_exhausted = False
        self._prepared: dict[int, PreparedQuery] = {}
        self._roots: list[_ProofNode] = []
        self._frontier: Frontier[_ProofNode] = Frontier()
        self._running: deque[tuple[Task, _ProofNode | None]] = deque()
        self._turn, self._kept = 0, 0

    def points(self) -> Generator[tuple[Query, Vector], None, None]:
        """Yield a query and a point of it whenever one is found. If this ends, no query has another point."""
        with closing(self.numbered_points()) as points:
            yield from ((query, point) for _, query, point in points)

    def numbered_points(self) -> Generator[tuple[int, Query, Vector], None, None]:
        """Like `points`, with the number of each one's case first."""
        with self.work.bar("search", "tasks") as advance:
            while not self._is_exhausted:
                with closing(self._batch()) as results:
                    for task, result in results:
                        if result.point is not None:
                            yield task.case, self._prepared[task.case].query, result.point
                        if self._frontier:
                            advance(1)
                            if self.after_task is not None:
                                self.after_task()

    def first_point(self) -> tuple[Query, Vector] | None:
        with closing(self.points()) as points:
            return next(points, None)

    def ceilings(self, case: int | None = None) -> Iterator[Fraction | float]:
        """Yield upper bounds on the excess that cover whatever is still open, in one case or in all."""
        if not (self._is_exhausted if case is None else case < len(self._roots)):
            yield math.inf
        for task in (node.task for node in self._frontier if case in (None, node.task.case)):
            index, scale = self._prepared[task.case].query.excess
            yield (task.threshold or 0) + scale * Fraction(task.branch.upper[index])

    @property
    def records(self) -> ProofSteps:
        """The proof of a search that ended without a point."""
        return ProofSteps([[*_in_order(root, None)] for root in self._roots])

    def closed_shares(self) -> list[float] | None:
        """Return at least how much of each case's tree is closed, or None while the number of cases is unknown."""
        return closed_shares(self._roots) if self._is_exhausted else None

    def records_below(self, case: int, ceiling: Fraction) -> ProofSteps | None:
        """Return the proof that one case's excess is at most its threshold or, if that is more, its highest ceiling.

        It is None if the search was stopped before it took up that case.
        """
        return ProofSteps([[*_in_order(self._roots[case], ceiling)]]) if case < len(self._roots) else None

    def _batch(self) -> Generator[tuple[Task, TaskResult], None, None]:
        """Take up as many further queries as fit in memory, sample each, and then search them side by side."""
        self._prepared, self._frontier, weights = {}, Frontier(), 0
        for case, query in polling(self._queries):
            root, self._prepared[case] = Branch.root(query), PreparedQuery(query)
            if root.settle():
                self._roots.append(self._wait(case, Subproblem.of(root)))
                sample = self._roots[-1].task.by(Method.SAMPLE)
                yield sample, perform(self._prepared, sample)
            else:
                self._roots.append(_ProofNode(Task(case, _DISCARDED), TaskResult({"conflict": True}, []), []))
            weights += sum(len(node.form.terms) for node in query.circuit.nodes)
            if weights > _BATCH_WEIGHTS:
                break
        else:
            self._is_exhausted = True
        yield from self._results()

    def _results(self) -> Generator[tuple[Task, TaskResult], None, None]:
        """Run tasks, and take their results in the order in which they were started."""
        queue: deque[Task] = deque()
        finished: dict[int, TaskResult] = {}
        self._start_more(queue)
        for done, result in self.work.run(perform, self._prepared, queue):
            finished[id(done)] = result
            while self._running and id(self._running[0][0]) in finished:
                task, node = self._running.popleft()
                result = finished.pop(id(task))
                if node is not None:
                    self._commit(node, task, result)
                yield task, result
                self._start_more(queue)

    def _commit(self, node: _ProofNode, task: Task, result: TaskResult) -> None:
        children = [self._wait(task.case, branch) for branch in reversed(result.branches)]
        self._frontier.close(node)
        if self._keeps_proof:
            self._kept += getattr(result.steps, "nbytes", 0)
            node.children, node.task, node.steps = children[::-1], task, self._prepared[task.case]
            if self._kept < _KEPT_TRACE_BYTES or not isinstance(result.steps, np.ndarray):
                node.steps, node.task = TaskResult(result.steps, []), task._replace(branch=_DISCARDED)

    def _wait(self, case: int, branch: Subproblem) -> _ProofNode:
        """Queue a branch: the most promising first, or the newest first when too many would wait."""
        task = Task(case, branch, self.thresholds.get(case, self.threshold), solver=self.work.solver)
        node = _ProofNode(task, self._prepared[case])
        # Beside a jump, floats cannot tell which side the optimum is on. So such a branch often has a better point.
        is_urgent = branch.method == Method.EXACT and (self.threshold is None or self._prepared[case].flat.has_jumps)
        if self._frontier.waiting(case) > _MOST_WAITING or is_urgent:
            priority = math.inf
        elif self.threshold is None:
            priority = branch.priority
        else:
            priority = branch.upper[self._prepared[case].query.excess[0]]
        self._frontier.add(node, priority, case)
        return node

    def _start_more(self, queue: deque[Task]) -> None:
        """Let the cases take turns, and now and then sample the branch that comes up."""
        window = _CLUSTER_WINDOW if self.work.scheduler is not None else 3 * self.work.workers - 2
        while len(self._running) < window and (node := self._frontier.take(self._turn + 1)):
            self._turn += 1
            # Each task solves its first relaxation from nothing, so a long search takes longer tasks. A search for the
            # greatest excess does not: its bound falls only between tasks.
            effort = 1.0
            if self.threshold is None:
                effort = min(_MOST_EFFORT, 1 + self._turn / (_ROUNDS_PER_EFFORT * window))
            threshold = self.thresholds.get(node.task.case, self.threshold)
            task = node.task._replace(threshold=threshold, seed=self._turn, effort=effort)
            if self._turn <= _EXACT_FIRST and is_small(self._prepared[task.case].query.circuit):
                task = task.by(Method.EXACT)
            self._running.append((task, node))
            queue.append(task)
            if task.branch.method == Method.FLOATS and self._is_time_to_sample(task.case):
                queue.append(task.by(Method.SAMPLE))
                self._running.append((queue[-1], None))

    def _is_time_to_sample(self, case: int) -> bool:
        """Sampling climbs badly across jumps, and the tasks of a search that has them are mostly short."""
        return self._turn % (_SAMPLE_EVERY_WITH_JUMPS if self._prepared[case].flat.has_jumps else _SAMPLE_EVERY) == 0


def is_small(circuit: Circuit) -> bool:
    """Whether a search starts with exact steps, which often end it before the compiled search would have loaded."""
    return len(circuit.nodes) - circuit.inputs <= _SMALL_CIRCUIT


def _in_order(
    root: _ProofNode, ceiling: Fraction | None
) -> Iterator[tuple[Task, TaskResult | PreparedQuery | _Unfinished]]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.children is None and isinstance(node.steps, PreparedQuery):
            yield node.task, _Unfinished(node.steps, ceiling)
        else:
            yield node.task, node.steps
            pending += reversed(node.children or [])
