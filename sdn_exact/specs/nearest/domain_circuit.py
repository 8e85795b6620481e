"""One circuit of the whole domain, in which each record's ball is only a box. Building one for each would cost more."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

from sdn_exact.checker.box_bounds import BoxRule
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.query import Query
from sdn_exact.errors import InputError
from sdn_exact.model.numbers import outward
from sdn_exact.obligations.distances import other_class
from sdn_exact.specs.branch_and_bound.tasks import PreparedQuery, Subproblem, Task, TaskResult, perform
from sdn_exact.specs.nearest.deciding import Bounds
from sdn_exact.specs.nearest.question import DistanceQuestion, float_rows
from sdn_solvers.matrix import Array


class DomainCircuit:
    """The query for any class but one. The circuit's input n is v, where input `places[n]` is offset + scale · v."""

    def __init__(self, query: Query) -> None:
        self.query = query
        varying = [(i, x, node) for i, x in enumerate(query.circuit.variables) for node in x.variables]
        self.places = [i for i, _, _ in varying]
        self.offsets, self.scales = [x[ONE] for _, x, _ in varying], [x[node] for _, x, node in varying]
        self._is_plain = [(offset, scale) == (0, 1) for offset, scale in zip(self.offsets, self.scales)]

    @cached_property
    def rule(self) -> BoxRule:
        return BoxRule(self.query)

    @cached_property
    def floats(self) -> Array:
        """The offsets, and then the scales."""
        return float_rows([tuple(self.offsets), tuple(self.scales)])

    def rounded(self, point: Sequence[Fraction], towards: float) -> list[float]:
        """Return the circuit's inputs at a point, rounded down or up. Those for whole numbers are exact."""
        return [
            float(point[i].numerator)
            if is_plain and point[i].denominator == 1
            else outward((point[i] - offset) / scale, towards)
            for i, offset, scale, is_plain in zip(self.places, self.offsets, self.scales, self._is_plain)
        ]

    def enclosing(self, lower: Sequence[Fraction], upper: Sequence[Fraction]) -> Bounds:
        return self.rounded(lower, -math.inf), self.rounded(upper, math.inf)

    def search(self, bounds: Bounds) -> TaskResult:
        """Give a box one task of the branch and bound. It is refuted iff that leaves no point and no branch."""
        if self._root is None:
            return TaskResult(None, [])
        lower, upper, inputs = self._root.lower.copy(), self._root.upper.copy(), len(self.places)
        lower[:inputs], upper[:inputs] = bounds
        return perform(self._prepared, Task(0, self._root._replace(lower=lower, upper=upper)))

    @cached_property
    def _prepared(self) -> dict[int, PreparedQuery]:
        return {0: PreparedQuery(self.query)}

    @cached_property
    def _root(self) -> Subproblem | None:
        root = Branch.root(self.query)
        return Subproblem.of(root) if root.settle() else None


class DomainCircuits:
    """Each class's circuit, made when it is first needed; or None if it is too large, though a ball's may not be."""

    def __init__(self, question: DistanceQuestion) -> None:
        self.question = question
        self._made: dict[int, DomainCircuit | None] = {}

    def __reduce__(self) -> tuple[type, tuple[DistanceQuestion]]:
        return DomainCircuits, (self.question,)

    def __getitem__(self, label: int) -> DomainCircuit | None:
        if label not in self._made:
            try:
                self._made[label] = DomainCircuit(other_class(self.question.network, self.question.box, label))
            except InputError:
                self._made[label] = None
        return self._made[label]
