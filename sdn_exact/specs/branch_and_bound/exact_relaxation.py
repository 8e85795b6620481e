"""The linear relaxation of a branch, in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.form import ONE, Form, Rational
from sdn_solvers.evidence import Farkas, Optimum, Point
from sdn_solvers.exact_lp import ExactLP
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Matrix, Vector
from sdn_solvers.stopping import polling


class RelaxationRow(NamedTuple):
    """`form` >= 0, or > 0 if strict. It reads the value of `node` and, at the rate `on_z`, its pre-activation."""

    node: int
    on_z: Rational
    form: Form
    strict: bool = False


class Relaxation:
    """Each input, and each node with several slopes, is a variable on [-1, 1]; the other nodes are substituted."""

    def __init__(self, branch: Branch) -> None:
        self.branch, self.circuit = branch, branch.circuit
        self.slopes = [*map(branch.linear_slope, range(len(self.circuit.nodes)))]
        self.size = 0
        self.rows: list[RelaxationRow] = []
        self.preactivations: dict[int, Form] = {}
        self.values: dict[int, Form] = {}
        needs_differences = any(
            slope is None and not node.is_difference for slope, node in zip(self.slopes, self.circuit.nodes)
        )
        for index, node in enumerate(polling(self.circuit.nodes)):
            if index < self.circuit.inputs:
                self.preactivations[index] = self.values[index] = self._variable(
                    branch.lower[index], branch.upper[index]
                )
            elif needs_differences or self.values.keys() >= node.form.terms.keys() - {ONE}:
                self.preactivations[index] = node.form.substituted(self.values)
                if node.owner == index:
                    self.rows += self._sign_rows(index)
                if needs_differences or not node.is_difference:
                    self._add_value(index)
        self._literals = [Literal(position, 1, row.strict) for position, row in enumerate(self.rows)]
        self._lp = ExactLP(self._matrix([row.form for row in self.rows]), interior=False)

    def point(self) -> Vector | dict[int, int]:
        """Return a point of the relaxation, or weights on the nodes that refute the branch."""
        answer = self._lp.point(self._literals)
        return answer.coordinates if isinstance(answer, Point) else self._weights(answer)

    def interior_point(self) -> Vector | None:
        """Return a point strictly inside the box and every row that is not identically 0, if there is one."""
        rows = [Literal(position, 1) for position, row in enumerate(self.rows) if row.form.terms or row.strict]
        answer = ExactLP(self._lp.forms).point(rows)
        return answer.coordinates if isinstance(answer, Point) else None

    def highest(self, index: int) -> Vector:
        """Return where a node's pre-activation is greatest on the relaxation's closure, which must not be empty."""
        best = self._lp.maximum(self._literals, self._matrix([self.preactivations[index]])[0])
        if not isinstance(best, Optimum):
            raise ArithmeticError("a cell that holds a point was found empty")
        return best.point

    def inputs(self, point: Vector) -> Vector:
        return tuple(self.values[index].at(point) for index in range(self.circuit.inputs))

    def _variable(self, low: Fraction | float, high: Fraction | float) -> Form:
        low, high = Fraction(low), Fraction(high)
        self.size += 1
        return Form.variable(self.size - 1, (high - low) / 2) + (low + high) / 2

    def _sign_rows(self, index: int) -> Iterator[RelaxationRow]:
        branch, node = self.branch, self.circuit.nodes[index]
        for sign, bound, condition in (
            (1, branch.lower[index], node.positive),
            (-1, -branch.upper[index], node.negative),
        ):
            if bound >= 0:
                yield RelaxationRow(index, sign, self.preactivations[index] * sign, branch.truth(condition) > 0)

    def _add_value(self, index: int) -> None:
        z, slope = self.preactivations[index], self.slopes[index]
        if slope is not None:
            self.values[index] = z * slope
            return
        corners = self.branch.corners(index)
        value = self.values[index] = self._variable(min(v for _, v in corners), max(v for _, v in corners))
        for side in (1, -1):
            for rate, offset in self.branch.lines(index, side):
                self.rows.append(RelaxationRow(index, side * rate, (z * rate + offset - value) * side))

    def _matrix(self, forms: list[Form]) -> Matrix:
        """Return the forms' numerators. One spare column keeps a relaxation without variables well formed."""
        numerators = np.zeros((len(forms), self.size + 2), dtype=object)
        for row, form in zip(numerators, polling(forms)):
            row[list(form.terms)] = list(form.terms.values())
        return Matrix(numerators)

    def _weights(self, farkas: Farkas) -> dict[int, int]:
        """Turn weights on the rows into weights on the nodes' pre-activations, by undoing the substitutions."""
        own: dict[int, Rational] = {}
        for literal, weight in zip(farkas.rows, farkas.weights):
            row = self.rows[literal.hyperplane]
            own[row.node] = own.get(row.node, 0) + row.on_z * weight * row.form.denominator
        weights: dict[int, Rational] = {}
        adjoint = Form({})
        for index in polling(reversed(range(self.circuit.inputs, len(self.slopes)))):
            if total := own.get(index, 0) + adjoint[index] * (self.slopes[index] or 0):
                weights[index], adjoint = total, adjoint + self.circuit.nodes[index].form * total
        scale = math.lcm(*(weight.denominator for weight in weights.values()))
        return {index: int(weight * scale) for index, weight in weights.items()}
