"""A rational that takes any float that it meets at its exact value, and refuses to become one."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq, fmpq_mat

from sdn_solvers.matrix import Array

_BITS, _FUNCTION_BITS, _LEAST_EXPONENT = 64, 256, -1000


def _exact(number: Any) -> Any:
    if type(number) is Rational:
        return number.value
    return fmpq(*number.as_integer_ratio()) if isinstance(number, float) else fmpq(operator.index(number))


def _arithmetic(operation: Callable[[Any, Any], Any]) -> Callable[[Rational, Any], Any]:
    def method(self: Rational, other: Any) -> Any:
        if type(other) is Rational:
            return Rational(operation(self.value, other.value))
        return NotImplemented if isinstance(other, np.ndarray) else Rational(operation(self.value, _exact(other)))

    return method


def _comparison(operation: Callable[[Any, Any], bool]) -> Callable[[Rational, Any], Any]:
    def method(self: Rational, other: Any) -> Any:
        if isinstance(other, float) and math.isinf(other):
            return operation(0, other)
        return NotImplemented if isinstance(other, np.ndarray) else operation(self.value, _exact(other))

    return method


def _function(name: str) -> Callable[[Rational], Rational]:
    """numpy calls these methods by name. FLINT's ball arithmetic must show that they are right to `_BITS` bits."""

    def method(self: Rational) -> Rational:
        before, ctx.prec = ctx.prec, _FUNCTION_BITS
        try:
            ball = getattr(arb(max(self.value, _LEAST_EXPONENT)), name)()
        finally:
            ctx.prec = before
        if not ball.rad() * 2**_BITS <= abs(ball.mid()) + (name == "log"):
            raise ArithmeticError(name)
        mantissa, exponent = ball.mid().man_exp()
        return Rational(mantissa * fmpq(2) ** int(exponent))

    return method


class Rational:
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(lambda a, b: b - a)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(lambda a, b: b / a)
    __mod__ = _arithmetic(lambda a, b: a - b * (a / b).floor())
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__ = map(_comparison, (operator.eq, operator.ne))
    sqrt, exp, expm1, log = map(_function, ("sqrt", "exp", "expm1", "log"))

    def __neg__(self) -> Rational:
        return Rational(-self.value)

    def __abs__(self) -> Rational:
        return Rational(abs(self.value))

    def __pow__(self, exponent: int) -> Rational:
        return Rational(self.value**exponent)

    def __bool__(self) -> bool:
        return self.value != 0

    def __floor__(self) -> int:
        return int(self.value.floor())

    def __ceil__(self) -> int:
        return int(self.value.ceil())

    def as_integer_ratio(self) -> tuple[int, int]:
        return int(self.value.p), int(self.value.q)


as_rationals = np.frompyfunc(lambda number: Rational(_exact(number)), 1, 1)


def matrix_product(left: Array, right: Array) -> Array:
    first, second = (fmpq_mat(*matrix.shape, [*map(_exact, matrix.flat)]) for matrix in (left, right))
    return np.array([*map(Rational, (first * second).entries())], object).reshape(len(left), -1)
