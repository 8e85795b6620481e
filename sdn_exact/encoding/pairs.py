"""The two ways to see how a network changes: two runs, or one run and its derivative."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from sdn_exact.encoding.auxiliary import tie
from sdn_exact.encoding.circuit import Circuit
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.runs import Run, derivative
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network


class RunPair:
    """Two runs, at x and at x + d, for every d between `lower` and `upper` that keeps both in the domain."""

    def __init__(self, network: Network, box: Domain, lower: Sequence[Fraction], upper: Sequence[Fraction]) -> None:
        size, bits = len(box), {index for group in box.one_hot for index in group}
        steps = Domain(lower, upper, None, sorted(bits.union(box.integer)))
        self.circuit = circuit = Circuit(box.times(steps.fitted(size)))
        start, self.step = circuit.variables[:size], circuit.variables[size:]
        end = [x + d for x, d in zip(start, self.step)]
        self.shown = start, end
        inside = [circuit.at_least(form) for x, a, b in zip(end, box.lower, box.upper) for form in (x - a, -x + b)]
        inside += [circuit.at_least(end[index]) for index in sorted(bits)]
        self.given = circuit.every([*inside, circuit.admitted(box, end)])
        self.first, self.second = Run(circuit, network, start), Run(circuit, network, end)
        self.changes_by_differences = tie(self.first, self.second)
        self.changes = [after - before for before, after in zip(self.first.outputs, self.second.outputs)]

    @staticmethod
    def within(network: Network, box: Domain, reaches: Sequence[Fraction]) -> RunPair:
        reaches = [min(reach, high - low) for reach, low, high in zip(reaches, box.lower, box.upper, strict=True)]
        return RunPair(network, box, [-reach for reach in reaches], reaches)

    def exceeding(self, excess: Form) -> Query:
        return Query.exceeding(self.circuit, self.given, excess, self.shown)


class Tangent:
    """One run at x, and its derivative along each direction between `lower` and `upper`. x is anywhere in the box."""

    def __init__(self, network: Network, box: Domain, lower: Sequence[int], upper: Sequence[int]) -> None:
        self.circuit = circuit = Circuit(box.relaxed().times(Domain(lower, upper)))
        self.shown = point, direction = circuit.variables[: len(box)], circuit.variables[len(box) :]
        self.changes, self.given = derivative(circuit, point, direction, Run(circuit, network, point).outputs)

    @staticmethod
    def along(network: Network, box: Domain, index: int) -> Tangent:
        axis = [1 if i == index else 0 for i in range(len(box))]
        return Tangent(network, box, axis, axis)

    def exceeding(self, excess: Form) -> Query:
        return Query.exceeding(self.circuit, self.given, excess, self.shown)
