"""Sparse affine forms with exact coefficients."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import repeat

import numpy as np

from sdn_exact.model.sparse import Entries
from sdn_solvers.matrix import Array, Matrix, common_divisor
from sdn_solvers.stopping import polling

ONE = -1
"""The variable whose value is always 1: its coefficient is the constant term."""

Rational = Fraction | int


class Form:
    """Σ terms[v] · (variable v) / denominator, in lowest terms and with no zero term, so equal forms compare equal."""

    __slots__ = ("_hash", "denominator", "terms")

    def __init__(self, terms: Mapping[int, int], denominator: int = 1) -> None:
        divisor = common_divisor(denominator, terms.values())
        if divisor == 1 and all(terms.values()):
            self.terms = dict(terms)
        else:
            self.terms = {variable: numerator // divisor for variable, numerator in terms.items() if numerator}
        self.denominator = denominator // divisor
        self._hash = 0

    @staticmethod
    def variable(index: int, scale: Rational = 1) -> Form:
        return Form({index: scale.numerator}, scale.denominator)

    @staticmethod
    def number(value: Rational) -> Form:
        return Form.variable(ONE, value)

    @staticmethod
    def of(terms: Iterable[tuple[int, Rational]]) -> Form:
        """Add up some variables, each with its coefficient."""
        ratios = [(variable, *weight.as_integer_ratio()) for variable, weight in terms]
        common = math.lcm(*[denominator for _, _, denominator in ratios])
        return Form(_total([(common // d, {variable: n}) for variable, n, d in ratios]), common)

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
        return Fraction(*self.ratio_at(values))

    def ratio_at(self, values: Sequence[Fraction]) -> tuple[int, int]:
        """Return the value as a numerator and a positive denominator, which need not be in lowest terms."""
        total, common = 0, 1
        for variable, term in self.terms.items():
            numerator, denominator = (1, 1) if variable == ONE else values[variable].as_integer_ratio()
            if common % denominator:
                factor = denominator // math.gcd(common, denominator)
                total, common = total * factor, common * factor
            total += term * numerator * (common // denominator)
        return total, common * self.denominator

    def substituted(self, values: Sequence[Form] | Mapping[int, Form]) -> Form:
        """Put a form in place of every variable."""
        forms = [_UNIT if variable == ONE else values[variable] for variable in self.terms]
        return combined([[*self.terms.values()]], self.denominator, forms)[0]

    def __add__(self, other: Form | Rational) -> Form:
        return self._plus(other, 1)

    def __sub__(self, other: Form | Rational) -> Form:
        return self._plus(other, -1)

    def _plus(self, other: Form | Rational, sign: int) -> Form:
        other = other if isinstance(other, Form) else Form.number(other)
        common = math.lcm(self.denominator, other.denominator)
        parts = (common // self.denominator, self.terms), (sign * common // other.denominator, other.terms)
        return Form(_total(parts), common)

    def __neg__(self) -> Form:
        return self * -1

    def __mul__(self, factor: Rational) -> Form:
        shared = math.gcd(factor.numerator, self.denominator)
        numerator, denominator = factor.numerator // shared, self.denominator // shared * factor.denominator
        return Form(self.terms if numerator == 1 else {v: numerator * t for v, t in self.terms.items()}, denominator)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.denominator == other.denominator and self.terms == other.terms

    def __hash__(self) -> int:
        self._hash = self._hash or hash((self.denominator, frozenset(self.terms.items())))
        return self._hash

    def __repr__(self) -> str:
        return f"Form({self.terms}, {self.denominator})"


_UNIT = Form.number(1)


def combined(rows: Iterable[Sequence[int]], denominator: int, forms: Sequence[Form]) -> list[Form]:
    """Return Σ row[i] · forms[i] / denominator for each row."""
    common = math.lcm(*(form.denominator for form in forms))
    scales = [common // form.denominator for form in forms]
    terms = [form.terms for form in forms]
    return [
        Form(
            _total((weight * scale, own) for weight, scale, own in zip(row, scales, terms, strict=True)),
            denominator * common,
        )
        for row in polling(rows)
    ]


def applied(matrix: Matrix, forms: Sequence[Form]) -> list[Form]:
    """Apply an affine map, whose last column is its bias."""
    forms, read = [*forms, _UNIT], [form.variables for form in forms]
    if len(forms) != matrix.shape[1]:
        raise ValueError("a matrix needs one form for each of its weights")
    variables = [variable for own in read for variable in own]
    if max(map(len, read), default=0) > 1 or len(set(variables)) < len(variables):
        entries = Entries.of(matrix)
        common = math.lcm(*(form.denominator for form in forms))
        scaled = [{v: term * (common // form.denominator) for v, term in form.terms.items()} for form in forms]
        rows = (zip(entries.values[span].tolist(), entries.columns[span].tolist()) for span in polling(entries.spans))
        return [Form(_total((weight, scaled[k]) for weight, k in row), matrix.denominator * common) for row in rows]
    return _applied_to_separate(matrix, forms, np.array([own[0] if own else ONE for own in [*read, []]]))


def _applied_to_separate(matrix: Matrix, forms: Sequence[Form], variables: Array) -> list[Form]:
    """Each form reads a variable of its own, or is a constant. So only the constant terms have to be added up."""
    common = math.lcm(*(form.denominator for form in forms))
    constants, slopes = (
        np.array([form.terms.get(v, 0) * (common // form.denominator) for form, v in zip(forms, read)], object)
        for read in (repeat(ONE), variables.tolist())
    )
    entries = Entries.of(matrix)
    biases = entries.where(constants.astype(bool)[entries.columns]) @ constants
    entries = entries.where(variables[entries.columns] != ONE)
    read, terms = variables.astype(object)[entries.columns], entries.values * slopes[entries.columns]
    denominator = matrix.denominator * common
    return [
        Form(dict(zip([*read[span].tolist(), ONE], [*terms[span].tolist(), bias])), denominator)
        for span, bias in polling(zip(entries.spans, biases.tolist()))
    ]


def _total(parts: Iterable[tuple[int, Mapping[int, int]]]) -> dict[int, int]:
    """Add up multiples of some terms."""
    total: dict[int, int] = {}
    for factor, terms in parts:
        if factor:
            for variable, term in terms.items():
                total[variable] = total.get(variable, 0) + factor * term
    return total


def power_above(value: Rational) -> Fraction:
    """Return the least power of two that is at least a positive number."""
    numerator, denominator = value.numerator, value.denominator
    exponent = numerator.bit_length() - denominator.bit_length()
    if denominator << max(exponent, 0) < numerator << max(-exponent, 0):
        exponent += 1
    return Fraction(1 << max(exponent, 0), 1 << max(-exponent, 0))
