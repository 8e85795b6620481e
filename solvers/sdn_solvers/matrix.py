"""Exact rational arrays: Python integers over one common denominator."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdn_solvers.stopping import poll, polling

Array = NDArray[Any]
Vector = tuple[Fraction, ...]

# From this many multiplications for each entry converted, FLINT repays the conversion.
_FLINT_RATIO = 6
# Long products are cut into this many multiplications, between which the work can be stopped.
_PRODUCTS_AT_ONCE, _PYTHON_PRODUCTS_AT_ONCE = 10**7, 10**4
_LONG_BITS, _SUMMED = 1024, 4096


def nearest_float(numerator: int, denominator: int) -> float:
    """Return the correctly rounded quotient, or an infinity where it overflows."""
    try:
        return numerator / denominator
    except OverflowError:
        return math.inf if (numerator > 0) == (denominator > 0) else -math.inf


def common_divisor(denominator: int, numerators: Collection[int]) -> int:
    """Return the greatest common divisor of them all.

    It divides any sum of them. Starting with one saves a long gcd for each term that shares most of a long
    denominator, as the weights behind a scaler do.
    """
    if denominator.bit_length() > _LONG_BITS:
        denominator = math.gcd(denominator, sum(islice(numerators, _SUMMED)))
    return math.gcd(denominator, *numerators)


class Matrix:
    """An immutable rational array of any shape: `numerators / denominator`, with `denominator > 0`.

    A matrix of affine forms holds one form a row, with the constant term last.
    """

    def __init__(self, numerators: Array, denominator: int = 1) -> None:
        self.numerators: Array = np.asarray(numerators, dtype=object)
        self.denominator = denominator

    @staticmethod
    def from_floats(values: Any) -> Matrix:
        """Take finite floats at their exact binary values."""
        floats = np.asarray(values, dtype=np.float64)
        if not np.isfinite(floats).all():
            raise ValueError("NaN and infinity have no exact value")
        fractions, exponents = np.frexp(floats.ravel())
        mantissas = np.ldexp(fractions, 53).astype(np.int64)
        trailing_zeros = np.maximum(np.frexp((mantissas & -mantissas).astype(np.float64))[1] - 1, 0)
        exponents = np.where(mantissas == 0, 0, exponents - 53 + trailing_zeros)
        lowest = int(exponents.min(initial=0))
        numerators = (mantissas >> trailing_zeros).astype(object) << (exponents - lowest).astype(object)
        matrix = Matrix(numerators.reshape(floats.shape), 1 << -lowest)
        matrix.__dict__["floats"] = floats.copy()
        return matrix

    @staticmethod
    def of(values: Any) -> Matrix:
        """Take a nested sequence of integers, floats and Fractions at their exact values."""
        entries = np.asarray(values, dtype=object)
        ratios = [(int(v), 1) if isinstance(v, np.integer) else v.as_integer_ratio() for v in entries.flat]
        denominator = math.lcm(*{q for _, q in ratios})
        numerators = np.array([p * (denominator // q) for p, q in ratios], dtype=object)
        return Matrix(numerators.reshape(entries.shape), denominator)

    @staticmethod
    def zeros(*shape: int) -> Matrix:
        return Matrix(np.zeros(shape, dtype=object))

    @staticmethod
    def identity(rows: int, columns: int | None = None) -> Matrix:
        return Matrix(np.eye(rows, columns, dtype=object))

    @staticmethod
    def join(parts: Iterable[Matrix], axis: int = 0) -> Matrix:
        parts = list(parts)
        denominator = math.lcm(*(part.denominator for part in parts))
        return Matrix(np.concatenate([part.over(denominator) for part in parts], axis), denominator)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numerators.shape

    @property
    def T(self) -> Matrix:
        return Matrix(self.numerators.T, self.denominator)

    @cached_property
    def floats(self) -> Array:
        """Each entry rounded to the nearest float64."""
        if self.denominator.bit_count() == 1 and self.denominator < 2**1000:  # The division is then exact.
            with suppress(OverflowError):
                return np.asarray(self.numerators.astype(np.float64) / float(self.denominator))
        rounded = [nearest_float(numerator, self.denominator) for numerator in self.numerators.flat]
        return np.array(rounded, dtype=np.float64).reshape(self.shape)

    def fractions(self) -> Array:
        entries = [Fraction(numerator, self.denominator) for numerator in polling(self.numerators.flat)]
        return np.array(entries, dtype=object).reshape(self.shape)

    def reduced(self) -> Matrix:
        """Return the same values over their least common denominator."""
        divisor = common_divisor(self.denominator, self.numerators.ravel().tolist())
        if divisor == 1:
            return self
        # Weights are floats, so it is mostly a power of two, by which long numbers shift far quicker than they divide.
        numerators = (
            self.numerators >> divisor.bit_length() - 1 if divisor.bit_count() == 1 else self.numerators // divisor
        )
        return Matrix(numerators, self.denominator // divisor)

    def reshape(self, *shape: int) -> Matrix:
        return Matrix(self.numerators.reshape(shape), self.denominator)

    def at(self, point: Sequence[Fraction]) -> Vector:
        """Evaluate each row as an affine form."""
        return tuple((self @ Matrix.of([*point, 1])).fractions())

    def over(self, denominator: int) -> Array:
        factor = denominator // self.denominator
        return self.numerators if factor == 1 else self.numerators * factor

    def __len__(self) -> int:
        return len(self.numerators)

    def __getitem__(self, index: Any) -> Matrix:
        return Matrix(self.numerators[index], self.denominator)

    def __neg__(self) -> Matrix:
        return Matrix(-self.numerators, self.denominator)

    def __add__(self, other: Matrix) -> Matrix:
        denominator = math.lcm(self.denominator, other.denominator)
        return Matrix(self.over(denominator) + other.over(denominator), denominator)

    def __sub__(self, other: Matrix) -> Matrix:
        denominator = math.lcm(self.denominator, other.denominator)
        return Matrix(self.over(denominator) - other.over(denominator), denominator)

    def __mul__(self, other: Matrix | Fraction | int) -> Matrix:
        """Multiply entry by entry, with numpy's broadcasting."""
        factor = other.numerators if isinstance(other, Matrix) else other.numerator
        return Matrix(self.numerators * factor, self.denominator * other.denominator)

    def __matmul__(self, other: Matrix) -> Matrix:
        return Matrix(integer_product(self.numerators, other.numerators), self.denominator * other.denominator)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Matrix) and self.shape == other.shape and not (self - other).numerators.any()

    def __hash__(self) -> int:
        reduced = self.reduced()
        return hash((reduced.denominator, *reduced.numerators.flat))

    def __repr__(self) -> str:
        return f"Matrix({np.array2string(self.fractions(), separator=', ', formatter={'object': str})})"


def integer_product(left: Array, right: Array) -> Array:
    """Multiply two arrays of Python integers as matrices."""
    poll()
    if left.ndim == right.ndim == 2:
        rows, columns = len(left), right.shape[1]
        if left.size * columns > _FLINT_RATIO * (left.size + right.size + rows * columns):
            from flint import fmpz_mat

            factor, entries, step = fmpz_mat(right.tolist()), list[int](), _PRODUCTS_AT_ONCE // right.size + 1
            for first in range(0, rows, step):
                poll()
                entries += map(int, (fmpz_mat(left[first : first + step].tolist()) * factor).entries())
            return np.array(entries, dtype=object).reshape(rows, columns)
    if left.ndim == 2 and left.size > _PYTHON_PRODUCTS_AT_ONCE:
        parts = np.array_split(left, min(len(left), left.size // _PYTHON_PRODUCTS_AT_ONCE + 1))
        return np.concatenate([part @ right for part in polling(parts)])
    if right.ndim == 2 and right.size > _PYTHON_PRODUCTS_AT_ONCE and left.ndim == 1:
        return integer_product(right.T, left)
    return left @ right
