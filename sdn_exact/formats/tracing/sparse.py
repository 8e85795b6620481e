"""Exact sparse matrices, so that an import costs as much as the model's weights and not their square."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdn_exact.model.sparse import Entries, SparseMatrix
from sdn_solvers.matrix import Array, Matrix, integer_product

_ENTRY_BYTES, _INTEGER_BYTES = 16, 32
# A dense product is quicker once the sparse one needs this many multiplications for each dense entry.
_DENSE_RATIO = 2
_LEAST_SPARSE_SIZE, _LEAST_SPARSITY = 2**16, 8


@dataclass(frozen=True, eq=False)
class Sparse:
    """Row i holds `numerators / denominator` at `columns`, from `starts[i]` up to `starts[i + 1]`."""

    starts: Array
    columns: Array
    numerators: Array
    denominator: int = 1

    @staticmethod
    def regular(columns: Array, values: Matrix) -> Sparse:
        """Make one row for each row of `columns`, which has the shape of `values`."""
        rows, width = columns.shape
        return Sparse(np.arange(rows + 1) * width, columns.ravel(), values.numerators.ravel(), values.denominator)

    @staticmethod
    def stack(parts: Sequence[Sparse]) -> Sparse:
        denominator = math.lcm(*(part.denominator for part in parts))
        numerators = [Matrix(part.numerators, part.denominator).over(denominator) for part in parts]
        starts = _starts(np.concatenate([part.lengths for part in parts]))
        return Sparse(starts, np.concatenate([part.columns for part in parts]), np.concatenate(numerators), denominator)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def bits(self) -> int:
        return max(map(int.bit_length, self.numerators), default=0)

    @cached_property
    def all_ones(self) -> bool:
        return self.bits <= 1 and bool((self.numerators == 1).all())

    def row(self, index: int) -> tuple[Array, Array]:
        """Return the columns and the numerators of one row."""
        entries = slice(self.starts[index], self.starts[index + 1])
        return self.columns[entries], self.numerators[entries]

    def take(self, rows: Array) -> Sparse:
        if len(rows) == len(self) and np.array_equal(rows, np.arange(len(rows))):
            return self
        lengths = self.lengths[rows]
        starts = _starts(lengths)
        entries = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return Sparse(starts, self.columns[entries], self.numerators[entries], self.denominator)

    def dense(self, columns: Array, width: int) -> Array:
        """Return the numerators as a full matrix, with the entries placed in `columns`."""
        full = np.zeros((len(self), width), dtype=object)
        full[self.rows, columns] = self.numerators
        return full

    def as_layer(self, columns: Array, width: int, dense_total: int) -> Matrix:
        """Return the rows, which are in lowest terms, with the entries placed in `columns`: sparse if that pays."""
        if not is_worth_keeping_sparse(len(columns), len(self) * width):
            return Matrix(self.dense(columns, width), self.denominator)
        rows = self.rows
        order = np.argsort(rows * width + columns, kind="stable")
        entries = Entries((len(self), width), rows, columns[order], self.numerators[order])
        return SparseMatrix(entries.where(entries.values.astype(bool)), self.denominator, dense_total)

    def times(self, other: Sparse, spend: Callable[[int], None]) -> Sparse:
        """Return the matrix product. `spend` is first told how many bytes that takes, and may refuse."""
        products = int(other.lengths[self.columns].sum())
        used, places = np.unique(other.columns, return_inverse=True)
        dense_entries = len(self) * len(other) + (len(self) + len(other)) * len(used)
        integer_bytes = _INTEGER_BYTES + (self.bits + other.bits) // 8
        if products > _DENSE_RATIO * dense_entries:
            spend(dense_entries * (_ENTRY_BYTES + integer_bytes) + products // 4)
            left = np.zeros((len(self), len(other)), dtype=object)
            np.add.at(left, (self.rows, self.columns), self.numerators)
            terms = integer_product(left, other.dense(places, len(used))).ravel()
            rows, columns = np.repeat(np.arange(len(self)), len(used)), np.tile(used, len(self))
        else:
            spend(products * (_ENTRY_BYTES + (0 if self.all_ones or other.all_ones else integer_bytes)))
            read, counts = other.take(self.columns), other.lengths[self.columns]
            rows, columns, terms = np.repeat(self.rows, counts), read.columns, read.numerators
            if not self.all_ones:
                factors = np.repeat(self.numerators, counts)
                terms = factors if other.all_ones else factors * terms
        return _summed(len(self), rows, columns, Matrix(terms, self.denominator * other.denominator))


def is_worth_keeping_sparse(nonzero: int, size: int) -> bool:
    return size >= _LEAST_SPARSE_SIZE and nonzero * _LEAST_SPARSITY <= size


def _summed(count: int, rows: Array, columns: Array, terms: Matrix) -> Sparse:
    """Add up the terms that share a place, and leave out the zeros."""
    places = rows * (columns.max(initial=0) + 1) + columns
    sums = terms.numerators
    if (places[1:] <= places[:-1]).any():
        order = np.argsort(places, kind="stable")
        firsts = np.flatnonzero(np.diff(places[order], prepend=-1))
        sums = np.add.reduceat(sums[order], firsts) if len(firsts) < len(sums) else sums[order]
        rows, columns = rows[order[firsts]], columns[order[firsts]]
    if not (nonzero := sums.astype(bool)).all():
        rows, columns, sums = rows[nonzero], columns[nonzero], sums[nonzero]
    values = Matrix(sums, terms.denominator).reduced()
    return Sparse(_starts(np.bincount(rows, minlength=count)), columns, values.numerators, values.denominator)


def _starts(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)])
