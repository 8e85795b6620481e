"""The search over the peaks of one class: which branch comes next, and how the pieces make one proof."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from sdn_exact.checker.peak_bounds import greatest_height
from sdn_exact.checker.peaks import add_piece, distinct
from sdn_exact.encoding.limits import TooLarge
from sdn_exact.encoding.margin import Margin, margin_of
from sdn_exact.errors import OverLimit
from sdn_exact.geometry.state import SpooledList
from sdn_exact.islands.peaks.tasks import PreparedMargin, Task, TaskResult, perform
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.questions import PeakSites
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.frontier import Frontier
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import polling

_FIRST_NANOSECONDS, _MOST_NANOSECONDS, _GROWTH = 1e7, 1.5e8, 1.1
_LP_NANOSECONDS = 60  # times the cube of the nodes: several LPs from nothing
_CLUSTER_WINDOW, _AHEAD = 64, 8  # tasks under way on a cluster; and for each thread after the first
_SAMPLES = 1000


@dataclass(eq=False)
class _ProofNode:
    """A node of the proof tree: its task until that is done, and then a child for each branch that it left open."""

    task: Task | None
    records: int = -1  # their place in the spool
    sites: PeakSites | None = None
    children: list[_ProofNode] = field(default_factory=list)


def margin_for(forms: Forms, thresholds: Thresholds, label: int) -> Margin | None:
    try:
        return margin_of(forms.network, forms.box, thresholds, label)
    except TooLarge as error:
        raise OverLimit(str(error)) from None


def root_task(margin: Margin) -> Task:
    return Task(np.array(margin.root(greatest_height(margin))))


class PeakSearch:
    """Rules out low peaks of one class's margin, and names the sites where it cannot. It always takes the same course.

    Parameters
    ----------
    forms : Forms
        A continuous network on a domain.
    thresholds : Thresholds
    label : int
    work : Work
    keeps_evidence : bool
        Whether `records` will be wanted. If not, it searches again.
    """

    def __init__(self, forms: Forms, thresholds: Thresholds, label: int, work: Work, keeps_evidence: bool) -> None:
        self.forms, self.thresholds, self.label, self.work = forms, thresholds, label, work
        self._spool = SpooledList() if keeps_evidence else None
        self._frontier: Frontier[_ProofNode] = Frontier()
        self._root: _ProofNode | None = None
        self._samples: tuple[Array, Array] | None = None  # the positions of the root, and at random points
        self._finished = 0

    @cached_property
    def _margin(self) -> Margin | None:
        return margin_for(self.forms, self.thresholds, self.label)

    def run(self) -> Iterator[PeakSites]:
        """Yield the new sites, if any, after each task. Once this ends, every island of the class is at a site."""
        if self._margin is None:
            self._root = _ProofNode(None)
            return
        root = _ProofNode(root_task(self._margin))
        self._frontier.add(root, 0)
        self._root = root
        queue: deque[Task] = deque()
        running: deque[tuple[Task, _ProofNode]] = deque()
        results: dict[int, TaskResult] = {}
        self._start_more(queue, running)
        for done, result in self.work.run(perform, PreparedMargin(self._margin), queue):
            results[id(done)] = result
            while running and id(running[0][0]) in results:  # in the order in which they were started
                task, node = running.popleft()
                sites = self._commit(node, results.pop(id(task)))
                self._start_more(queue, running)
                yield sites

    def _start_more(self, queue: deque[Task], running: deque[tuple[Task, _ProofNode]]) -> None:
        """Tasks start short, to share out a small search, and grow, since each solves its first LP from nothing."""
        window = _CLUSTER_WINDOW if self.work.scheduler is not None else 1 + _AHEAD * (self.work.workers - 1)
        while len(running) < window and (node := self._frontier.take()) and node.task:
            first = max(_FIRST_NANOSECONDS, _LP_NANOSECONDS * node.task.positions.shape[1] ** 3)
            budget = min(first * _GROWTH ** min(self._finished, 100), _MOST_NANOSECONDS)
            queue.append(node.task._replace(nanoseconds=budget))
            running.append((queue[-1], node))

    def _commit(self, node: _ProofNode, result: TaskResult) -> PeakSites:
        sites = PeakSites(result.points, result.windows, [])
        for point in result.pieces:
            add_piece(sites, self.forms, self.label, point)
        if self._spool is not None:
            node.records = self._finished
            self._spool.append(result.records)
        node.sites, node.children = sites if any(sites) else None, [*map(_ProofNode, result.branches)]
        for child in node.children:
            self._frontier.add(child, 0)
        self._frontier.close(node)
        node.task, self._finished = None, self._finished + 1
        return sites

    def _in_order(self) -> Iterator[_ProofNode]:
        pending = [self._root] if self._root and self._margin else []
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    @property
    def sites(self) -> PeakSites:
        """All the sites so far, in the proof's order."""
        sites = PeakSites([], [], [])
        for node in self._in_order():
            for known, more in zip(sites, node.sites or ()):
                known.extend(more)  # type: ignore[attr-defined]
        return distinct(sites)

    @property
    def cleared(self) -> float:
        """An estimate, by sampling, of the share of the domain that no open branch reaches. It is 1 only at the end."""
        if self._root is None or self._margin is None or not self._frontier:
            return 0.0 if self._root is None else 1.0
        if self._samples is None:
            self._samples = root_task(self._margin).positions, _sampled_positions(self._margin)
        (whole, samples), is_open = self._samples, np.zeros(_SAMPLES, bool)
        for task in (node.task for node in self._frontier if node.task):
            lower, upper = task.positions
            cut = np.flatnonzero((lower != whole[0]) | (upper != whole[1]))
            is_open |= ((lower[cut] <= samples[:, cut]) & (samples[:, cut] <= upper[cut])).all(axis=1)
        return 1 - max(int(is_open.sum()), 1) / _SAMPLES

    def records(self) -> Iterator[ProofRecord]:
        """Yield the answer to `LowPeaks`, once the search has ended. `sites` is then the reply."""
        if self._spool is None:
            self._spool, self._finished = SpooledList(), 0
            deque(self.run(), maxlen=0)
        yield {"peaks": self.label}
        for node in polling(self._in_order()):
            yield from self._spool[node.records]


def _sampled_positions(margin: Margin) -> Array:
    """Return the positions of the inputs and of the hinges at random points."""
    values = np.zeros((_SAMPLES, len(margin.bias)))
    values[:, : margin.inputs] = np.random.default_rng(0).random((_SAMPLES, margin.inputs))
    positions = values.copy()
    for start, stop in pairwise(margin.blocks):
        z = values[:, :start] @ margin.weights[start:stop, :start].T + margin.bias[start:stop]
        values[:, start:stop], positions[:, start:stop] = np.maximum(z, 0), np.where(z > 0, z + 1, z)
    return positions
