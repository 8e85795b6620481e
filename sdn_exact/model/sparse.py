"""Layers that are mostly zeros, such as convolutions, kept as their other entries."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.stopping import polling

DENSE_WEIGHTS = 2**26
"""The most entries that a network's layers may have together, once each is written out in full."""
_PRODUCTS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Entries:
    """A matrix that has `values` at (`rows`, `columns`), and 0 elsewhere. No place repeats, and the rows ascend."""

    shape: tuple[int, ...]
    rows: Array
    columns: Array
    values: Array

    @staticmethod
    def of(matrix: Matrix) -> Entries:
        """List the numerators that are not 0, in reading order."""
        if isinstance(matrix, SparseMatrix):
            return matrix.entries
        places = np.nonzero(matrix.numerators)
        return Entries(matrix.shape, places[0], places[1], matrix.numerators[places])

    @cached_property
    def spans(self) -> list[slice]:
        """Where each row's entries lie."""
        return [slice(*ends) for ends in pairwise(np.searchsorted(self.rows, np.arange(self.shape[0] + 1)).tolist())]

    @cached_property
    def T(self) -> Entries:
        order = np.argsort(self.columns, kind="stable")
        return Entries(self.shape[::-1], self.columns[order], self.rows[order], self.values[order])

    def having(self, values: Array) -> Entries:
        return Entries(self.shape, self.rows, self.columns, values)

    def where(self, is_kept: Array) -> Entries:
        return Entries(self.shape, self.rows[is_kept], self.columns[is_kept], self.values[is_kept])

    def dense(self) -> Array:
        full = np.zeros(self.shape, self.values.dtype)
        full[self.rows, self.columns] = self.values
        return full

    def __abs__(self) -> Entries:
        return self.having(abs(self.values))

    def __pow__(self, exponent: int) -> Entries:
        return self.having(self.values**exponent)

    def __matmul__(self, other: Array) -> Array:
        """Multiply by a vector or a matrix, in its number type."""
        totals = np.zeros((self.shape[0], *other.shape[1:]), other.dtype)
        step = _PRODUCTS_AT_ONCE // max(1, totals[:1].size) + 1
        for first in polling(range(0, len(self.rows), step)):
            rows, columns, values = (part[first : first + step] for part in (self.rows, self.columns, self.values))
            starts = np.flatnonzero(np.diff(rows, prepend=-1))
            products = other[columns].T * values.astype(other.dtype, copy=False)
            totals[rows[starts]] += np.add.reduceat(products, starts, axis=-1).T
        return totals


class SparseMatrix(Matrix):
    """A matrix in lowest terms, given by its nonzero numerators in reading order.

    Whatever reads `numerators` or `floats` has it written out in full. `dense_total` counts the entries of it and of
    the layers before it, and above `DENSE_WEIGHTS` that is refused.
    """

    def __init__(self, entries: Entries, denominator: int, dense_total: int = 0) -> None:
        self.entries, self.denominator, self._dense_total = entries, denominator, dense_total

    @property
    def shape(self) -> tuple[int, ...]:
        return self.entries.shape

    @cached_property
    def numerators(self) -> Array:  # type: ignore[override]
        return self._written_out(self.entries)

    @cached_property
    def floats(self) -> Array:
        return self._written_out(self.rounded)

    @cached_property
    def rounded(self) -> Entries:
        """Each entry rounded to the nearest float64."""
        return self.entries.having(Matrix(self.entries.values, self.denominator).floats)

    def reduced(self) -> Matrix:
        return self

    def _written_out(self, entries: Entries) -> Array:
        if self._dense_total > DENSE_WEIGHTS:
            raise ModelError(
                f"The network has at least {self._dense_total:,} weights once its layers are dense matrices, above the "
                f"limit of {DENSE_WEIGHTS:,}. Use a smaller network, or ask `prove` about it, which keeps them sparse."
            )
        return entries.dense()

    def __len__(self) -> int:
        return self.shape[0]

    def __matmul__(self, other: Matrix) -> Matrix:
        entries, factors = self.entries, other.numerators
        if factors.ndim == 1:  # A ReLU leaves many zeros.
            entries = entries.where(factors.astype(bool)[entries.columns])
        return Matrix(entries @ factors, self.denominator * other.denominator)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SparseMatrix):
            return super().__eq__(other)
        return self._key() == other._key()

    def __hash__(self) -> int:
        return super().__hash__() if self._dense_total <= DENSE_WEIGHTS else hash(self.shape)

    def _key(self) -> tuple[Any, ...]:
        entries = self.entries
        return (
            self.shape,
            self.denominator,
            *(part.tolist() for part in (entries.rows, entries.columns, entries.values)),
        )
