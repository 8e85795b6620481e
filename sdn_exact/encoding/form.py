"""Sparse affine forms with exact coefficients."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from sdn_solvers.matrix import Matrix
from sdn_solvers.stopping import poll

ONE = -1
"""The variable whose value is always 1: its coefficient is the constant term."""

Rational = Fraction | int


class Form:
    """Σ terms[v] · (variable v) / denominator, in lowest terms and with no zero term, so equal forms compare equal."""

    __slots__ = ("denominator", "terms")

    def __init__(self, terms: Mapping[int, int], denominator: int = 1) -> None:
        divisor = math.gcd(denominator, *terms.values())
        self.terms = {variable: numerator // divisor for variable, numerator in terms.items() if numerator}
        self.denominator = denominator // divisor

    @staticmethod
    def variable(index: int, scale: Rational = 1) -> Form:
        return Form({index: scale.numerator}, scale.denominator)

    @staticmethod
    def number(value: Rational) -> Form:
        return Form.variable(ONE, value)

    @staticmethod
    def sum(forms: Iterable[Form]) -> Form:
        forms = list(forms)
        return combined([[1] * len(forms)], 1, forms)[0]

    @property
    def variables(self) -> list[int]:
        return sorted(self.terms.keys() - {ONE})

    @property
    def is_constant(self) -> bool:
        return self.terms.keys() <= {ONE}

    @property
    def size(self) -> int:
        """Count the terms, and a long one as several."""
        return len(self.terms) + sum(map(int.bit_length, self.terms.values())) // 1024

    def __getitem__(self, variable: int) -> Fraction:
        return Fraction(self.terms.get(variable, 0), self.denominator)

    def at(self, values: Sequence[Fraction]) -> Fraction:
        total = sum(Fraction(term) if v == ONE else term * values[v] for v, term in self.terms.items())
        return Fraction(total, self.denominator)

    def substituted(self, values: Sequence[Form] | Mapping[int, Form]) -> Form:
        """Put a form in place of every variable."""
        forms = [_UNIT if variable == ONE else values[variable] for variable in self.terms]
        return combined([[*self.terms.values()]], self.denominator, forms)[0]

    def __add__(self, other: Form | Rational) -> Form:
        return Form.sum([self, other if isinstance(other, Form) else Form.number(other)])

    def __sub__(self, other: Form | Rational) -> Form:
        return self + -other

    def __neg__(self) -> Form:
        return self * -1

    def __mul__(self, factor: Rational) -> Form:
        numerator = factor.numerator
        return Form({v: numerator * term for v, term in self.terms.items()}, self.denominator * factor.denominator)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.denominator == other.denominator and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((self.denominator, frozenset(self.terms.items())))

    def __repr__(self) -> str:
        return f"Form({self.terms}, {self.denominator})"


_UNIT = Form.number(1)


def combined(rows: Iterable[Sequence[int]], denominator: int, forms: Sequence[Form]) -> list[Form]:
    """Return Σ row[i] · forms[i] / denominator for each row."""
    common = math.lcm(*(form.denominator for form in forms))
    scales = [common // form.denominator for form in forms]
    results = []
    for row in rows:
        poll()
        total: dict[int, int] = {}
        for weight, scale, form in zip(row, scales, forms, strict=True):
            if weight and form.terms:
                factor = weight * scale
                for variable, term in form.terms.items():
                    total[variable] = total.get(variable, 0) + factor * term
        results.append(Form(total, denominator * common))
    return results


def applied(matrix: Matrix, forms: Sequence[Form]) -> list[Form]:
    """Apply an affine map, whose last column is its bias."""
    return combined(matrix.numerators.tolist(), matrix.denominator, [*forms, _UNIT])


def power_above(value: Rational) -> Fraction:
    """Return the least power of two that is at least a positive number."""
    power = Fraction(2) ** (value.numerator.bit_length() - value.denominator.bit_length())
    return power if power >= value else 2 * power
