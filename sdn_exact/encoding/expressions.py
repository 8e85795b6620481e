"""Piecewise-affine expressions and formulas, as users write them in Python."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, overload

import numpy as np

from sdn_exact.encoding.form import Form
from sdn_exact.encoding.program import Program
from sdn_exact.encoding.steps import Step
from sdn_exact.errors import OptionError
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, exact
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll

_OPPOSITE = {">": ">=", ">=": ">", "and": "or", "or": "and"}


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """A comparison of `form` with 0, or a junction of `parts`. Combine formulas with &, | and ~."""

    kind: str
    form: Form | None = None
    parts: tuple[Formula, ...] = ()
    is_negated: bool = False

    def __and__(self, other: Formula | bool) -> Formula:
        return all_of(self, other)

    def __or__(self, other: Formula | bool) -> Formula:
        return any_of(self, other)

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Formula:
        return Formula(self.kind, self.form, self.parts, not self.is_negated)

    def implies(self, other: Formula | bool) -> Formula:
        """Return the formula that holds unless this one does and `other` does not.

        Parameters
        ----------
        other : Formula or bool

        Returns
        -------
        Formula
        """
        return any_of(~self, other)

    def __bool__(self) -> bool:
        raise OptionError(
            "A formula or expression has no truth value yet. In place of and, or, not, if, max, min and comparisons "
            "of whole arrays, use &, |, ~, sx.maximum, sx.minimum and sx.all_of(a <= b for a, b in zip(...))."
        )


class Expression:
    """A number that depends on the inputs. It supports +, -, abs, comparisons, and * and / by constants."""

    def __init__(self, tape: Tape, form: Form) -> None:
        self.tape, self.form = tape, form

    def __add__(self, other: Expression | Number) -> Expression:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return Expression(self.tape, self.form + self.tape.form(other))

    def __mul__(self, other: Number) -> Expression:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return Expression(self.tape, self.form * _constant(other))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Number) -> Expression:
        if not _constant(other):
            raise OptionError("An expression is divided by 0. Check the divisor.")
        return self * (1 / _constant(other))

    def __rtruediv__(self, other: Any) -> Any:
        return _constant(self)

    __pow__ = __rpow__ = __rtruediv__

    def __neg__(self) -> Expression:
        return Expression(self.tape, -self.form)

    def __sub__(self, other: Expression | Number) -> Expression:
        return -(-self + other)

    def __rsub__(self, other: Expression | Number) -> Expression:
        return -self + other

    __bool__ = Formula.__bool__

    def __abs__(self) -> Expression:
        return 2 * relu(self) - self

    def __gt__(self, other: Expression | Number) -> Formula:
        return Formula(">", self.form - self.tape.form(other))

    def __ge__(self, other: Expression | Number) -> Formula:
        return Formula(">=", self.form - self.tape.form(other))

    def __lt__(self, other: Expression | Number) -> Formula:
        return ~(self >= other)

    def __le__(self, other: Expression | Number) -> Formula:
        return ~(self > other)

    def __eq__(self, other: Any) -> Formula:  # type: ignore[override]
        return (self >= other) & (self <= other)

    def __ne__(self, other: Any) -> Formula:  # type: ignore[override]
        return ~(self == other)


Formulas = Formula | bool | np.bool_ | Iterable["Formulas"]
Operands = Expression | Number | Iterable["Operands"]


def _constant(value: Any) -> Fraction:
    if isinstance(value, Expression):
        raise OptionError("Products, quotients and powers of expressions are not piecewise-affine. Scale by numbers.")
    return exact(value, "A constant in an expression")


def _flat(items: Iterable[Any]) -> list[Any]:
    nested = (_flat(item) if isinstance(item, Iterable) and not isinstance(item, str) else [item] for item in items)
    return [entry for entries in nested for entry in entries]


def _formula(value: Any) -> Formula:
    if isinstance(value, bool | np.bool_):
        return Formula("and" if value else "or")
    if not isinstance(value, Formula):
        raise OptionError(f"Expected a formula, and got a {type(value).__name__}. Compare two things, as in y[0] > 1.")
    return value


def all_of(*formulas: Formulas) -> Formula:
    """Return the conjunction of some formulas. That of none is true.

    Parameters
    ----------
    *formulas : Formula, bool, or iterables of them

    Returns
    -------
    Formula

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Always(lambda x, y: sx.all_of(y[0] >= 0, y[0] <= 2))).verdict
    'holds'
    """
    return Formula("and", parts=tuple(map(_formula, _flat(formulas))))


def any_of(*formulas: Formulas) -> Formula:
    """Return the disjunction of some formulas. That of none is false.

    Parameters
    ----------
    *formulas : Formula, bool, or iterables of them

    Returns
    -------
    Formula

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Never(lambda x, y: sx.any_of(y[0] < 0, y[0] > 2))).verdict
    'holds'
    """
    return Formula("or", parts=tuple(map(_formula, _flat(formulas))))


@overload
def relu(value: Expression) -> Expression: ...
@overload
def relu(value: Number) -> Fraction: ...
@overload
def relu(value: Array | list[Any] | tuple[Any, ...]) -> Array: ...
def relu(value: Any) -> Any:
    """Return max(value, 0), of one expression or of each entry of an array.

    Parameters
    ----------
    value : Expression, number, or an array of them

    Returns
    -------
    Expression, number or array

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Always(lambda x, y: sx.relu(y[0] - 1) <= x[0])).verdict
    'holds'
    """
    if isinstance(value, Expression):
        return value.tape.add(Step("relu", (value.form,)), 1)[0]
    if isinstance(value, np.ndarray | list | tuple):
        return np.array([*map(relu, value)], dtype=object)
    return max(_constant(value), Fraction(0))


def maximum(*values: Operands) -> Expression | Fraction:
    """Return the largest of some expressions and numbers.

    Parameters
    ----------
    *values : Expression, number, or arrays of them
        At least one in all.

    Returns
    -------
    Expression or number

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Always(lambda x, y: sx.maximum(x, y) == y[0])).verdict
    'holds'
    """
    entries: list[Any] = [value if isinstance(value, Expression) else _constant(value) for value in _flat(values)]
    if not entries:
        raise OptionError("There is no largest or smallest of nothing. Give at least one expression.")
    while len(entries) > 1:
        winners = [left + relu(right - left) for left, right in zip(entries[::2], entries[1::2])]
        entries = winners + entries[2 * len(winners) :]
    return entries[0]


def minimum(*values: Operands) -> Expression | Fraction:
    """Return the smallest of some expressions and numbers.

    Parameters
    ----------
    *values : Expression, number, or arrays of them
        At least one in all.

    Returns
    -------
    Expression or number

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Always(lambda x, y: sx.minimum(x, y) == x[0])).verdict
    'holds'
    """
    return -maximum(-(value if isinstance(value, Expression) else _constant(value)) for value in _flat(values))


def _truth(formula: Formula, negate: bool, parts: tuple[int, ...]) -> Step:
    forms = () if formula.form is None else (-formula.form if negate else formula.form,)
    return Step(_OPPOSITE[formula.kind] if negate else formula.kind, forms, parts)


class Tape:
    """Records the steps that expressions take, as a `Program`."""

    def __init__(self, variables: int) -> None:
        self._steps: list[Step] = []
        self._values = 0
        self.variables = self._new_values(variables)

    def form(self, value: Any) -> Form:
        if not isinstance(value, Expression):
            return Form.number(_constant(value))
        if value.tape is not self:
            raise OptionError("An expression comes from another specification. Build it from the arguments given.")
        return value.form

    def add(self, step: Step, results: int) -> Array:
        self._steps.append(step)
        return self._new_values(results)

    def call(self, network: Network, arguments: Any, under_test: bool) -> Array:
        forms = tuple(map(self.form, _flat([arguments])))
        if len(forms) != network.inputs:
            raise OptionError(
                f"{network.name} has {network.inputs} inputs, but is given {len(forms)}. Give one for each."
            )
        return self.add(Step("run", forms) if under_test else Step("apply", forms, network=network), network.outputs)

    def program(self, violation: Any) -> Program:
        """Write out a formula with its negations moved onto the comparisons, and without recursion."""
        truths: list[Step] = []
        places: dict[tuple[int, bool], int] = {}
        root = _formula(violation)
        pending = [(root, False, iter(root.parts))]
        while pending:
            poll()
            formula, inherited, rest = pending[-1]
            negate = inherited != formula.is_negated
            for part in rest:
                if (id(part), negate) not in places:
                    if part.parts:
                        pending.append((part, negate, iter(part.parts)))
                        break
                    places[id(part), negate] = len(truths)
                    truths.append(_truth(part, negate != part.is_negated, ()))
            else:
                pending.pop()
                places[id(formula), inherited] = len(truths)
                truths.append(_truth(formula, negate, tuple([places[id(part), negate] for part in formula.parts])))
        return Program(len(self.variables), (*self._steps, *truths))

    def _new_values(self, count: int) -> Array:
        self._values += count
        made = [Expression(self, Form.variable(index)) for index in range(self._values - count, self._values)]
        return np.array(made, dtype=object)
