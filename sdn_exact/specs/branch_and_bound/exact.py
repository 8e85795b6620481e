"""Branch and bound in exact arithmetic. It decides every branch, and takes over wherever floats are inconclusive."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import TRUE, Circuit, Condition, Every, negated
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.query import Query
from sdn_exact.specs.branch_and_bound.exact_relaxation import Relaxation
from sdn_solvers.matrix import Vector
from sdn_solvers.stopping import polling

Record = dict[str, Any]
_NEARBY_STEPS = 24


class ExactStep(NamedTuple):
    """One step of a proof, and the branches that it leaves open, in order."""

    record: Record
    branches: tuple[Branch, ...] = ()


class Valuation:
    """The truth of conditions, given the exact value of the pre-activations."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.preactivations: dict[int, Fraction] = {}
        self._truths: list[bool] = []

    @staticmethod
    def at(circuit: Circuit, inputs: Sequence[Fraction]) -> Valuation:
        """Evaluate the circuit. Difference neurons are left at 0, so the links mean nothing here."""
        valuation, values = Valuation(circuit), list[Form]()
        for index, node in enumerate(polling(circuit.nodes)):
            z = inputs[index] if index < circuit.inputs else node.form.substituted(values)[ONE]
            valuation.preactivations[index] = z
            values.append(Form.number(0 if node.is_difference else valuation.value(index)))
        return valuation

    def holds(self, condition: Condition) -> bool:
        for entry in self.circuit.conditions[len(self._truths) : (condition >> 1) + 1]:
            if isinstance(entry, Every):
                self._truths.append(all(self._truths[part >> 1] != part & 1 for part in entry.parts))
            else:
                self._truths.append(entry.sign * self.preactivations.get(entry.node, 0) > 0)
        return self._truths[condition >> 1] != condition & 1

    def as_found(self, condition: Condition) -> Condition:
        return condition if self.holds(condition) else negated(condition)

    def value(self, index: int) -> Fraction:
        node, z = self.circuit.nodes[index], self.preactivations[index]
        slope = node.rising if z > 0 else node.falling
        return z * (slope.first if self.holds(slope.if_first) else slope.second)

    def meets(self, query: Query) -> bool:
        return all(map(self.holds, (self.circuit.domain, query.given, query.goal)))


def advance(query: Query, branch: Branch) -> ExactStep | Vector:
    """Refute a branch, split it, or return values of the inputs that meet the query."""
    if not branch.settle():
        return ExactStep({"conflict": True})
    relaxation = Relaxation(branch)
    point = relaxation.point()
    if isinstance(point, dict):
        return ExactStep({"refute": [[index, hex(weight)] for index, weight in point.items()]})
    inputs = relaxation.inputs(point)
    for index, (value, step) in enumerate(zip(inputs, query.circuit.steps)):
        if step and value % Fraction(step):
            at = math.floor(value / Fraction(step)) * step
            return ExactStep({"cut": index, "at": at, "first": "below"}, branch.cut(index, at))
    relaxed = Valuation(query.circuit)
    relaxed.preactivations = {index: z.at(point) for index, z in polling(relaxation.preactivations.items())}
    for condition in _violated_conditions(query, relaxation, relaxed, point):
        return ExactStep({"split": condition}, branch.split(condition))
    return inputs


def _violated_conditions(
    query: Query, relaxation: Relaxation, relaxed: Valuation, point: Vector
) -> Iterator[Condition]:
    """Yield open conditions that explain why a point of the relaxation is not a point of the query."""
    branch, circuit = relaxation.branch, query.circuit
    yield from _open_alternative(branch, relaxed, query.goal)
    for index, node in enumerate(circuit.nodes):
        # A difference neuron's chord has the slack of its rounded bounds, which alone can keep a tie unrefuted.
        if node.is_difference and index in relaxation.values and branch.lower[index] < 0 < branch.upper[index]:
            least, greatest = sorted(
                relaxed.preactivations[index] * slope for slope in (node.rising.first, node.rising.second)
            )
            if not least <= relaxation.values[index].at(point) <= greatest:
                yield relaxed.as_found(node.positive)
    for index, node in enumerate(circuit.nodes):
        is_relaxed = relaxation.slopes[index] is None and not node.is_difference
        if is_relaxed and relaxation.values[index].at(point) != relaxed.value(index):
            switch = (node.rising if relaxed.preactivations[index] > 0 else node.falling).if_first
            yield from _open_alternative(branch, relaxed, switch if branch.truth(switch) > 0 else negated(switch))
            yield from (relaxed.as_found(c) for c in (switch, node.positive, node.negative) if not branch.truth(c))
    switches = {
        side.if_first for node in circuit.nodes if not node.is_difference for side in (node.rising, node.falling)
    }
    for condition in (circuit.domain, query.given, *sorted(switches)):
        yield from _open_alternative(branch, relaxed, condition if branch.truth(condition) > 0 else negated(condition))


def _open_alternative(branch: Branch, relaxed: Valuation, condition: Condition) -> Iterator[Condition]:
    """If the point breaks a condition that the branch assumes, yield an open alternative of a disjunction within it."""
    while branch.truth(condition) > 0 and not relaxed.holds(condition):
        junction = branch.circuit.conditions[condition >> 1]
        if not isinstance(junction, Every):
            raise ArithmeticError("a point of a relaxation breaks one of its rows")
        if condition & 1:
            condition = max(map(negated, junction.parts), key=branch.truth)
        else:
            condition = next(part for part in junction.parts if not relaxed.holds(part))
        if not branch.truth(condition):
            yield condition


def cell(query: Query, inputs: Sequence[Fraction], valuation: Valuation, *also: Condition) -> Branch:
    """Return a convex branch around a point, where each node is linear and the conditions `also` keep their truth."""
    circuit, branch = query.circuit, Branch.root(query)
    pending = [*also]
    for node in circuit.nodes:
        if not node.is_difference:
            pending += [node.rising.if_first, node.falling.if_first]
            rising, falling = (
                s.first if valuation.holds(s.if_first) else s.second for s in (node.rising, node.falling)
            )
            if rising != falling:
                pending.append(node.positive)
    seen = {TRUE}
    while pending:
        condition = valuation.as_found(pending.pop())
        if condition not in seen:
            seen.add(condition)
            branch.assume(condition)
            if isinstance(junction := circuit.conditions[condition >> 1], Every):
                failing = [part for part in junction.parts if not valuation.holds(part)]
                pending += failing[:1] or junction.parts
    for index, step in enumerate(circuit.steps):
        if step:
            branch.lower[index] = branch.upper[index] = float(inputs[index])
    return branch


def take_bounds(branch: Branch, record: Record) -> None:
    """Narrow a branch by the bounds that a step states, if it states any."""
    for name, side in (("lower", -1), ("upper", 1)):
        for node, bound in record.get(name, ()):
            branch.narrow(node, side, bound)


def confirm(query: Query, proposed: Sequence[float]) -> Vector | None:
    """Return an exact point that meets the query: the proposed one, or else one with the same slopes everywhere."""
    inputs = tuple(map(Fraction, proposed))
    valuation = Valuation.at(query.circuit, inputs)
    if valuation.meets(query):
        return inputs
    branches = [cell(query, inputs, valuation)]
    for _ in range(_NEARBY_STEPS):
        result = advance(query, branches.pop())
        if not isinstance(result, ExactStep):
            return result
        branches += reversed(result.branches)
        if not branches:
            break
    return None
