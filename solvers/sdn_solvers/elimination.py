"""Exact Gaussian elimination on integer matrices, by FLINT: solving, rank and null vectors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from sdn_solvers.matrix import Array, Matrix, integer_product
from sdn_solvers.stopping import in_process, poll

Result = TypeVar("Result")

_LONGEST_CALL_SECONDS = 0.4  # FLINT cannot be interrupted, so a longer call gets a process of its own.
_QUICK_SOLVE_ROWS = 8
_SPARSE_ROWS = 48  # A smaller system is solved sooner than its shape is studied.
_PRIME = 2**61 - 1


def solve(square: Array, right: Array) -> Matrix:
    """Solve an integer system for one right-hand side. Raises ZeroDivisionError if it is singular."""
    if len(square) > _SPARSE_ROWS:
        is_nonzero = square.astype(bool)
        rows, columns = max(_diagonal(is_nonzero), _diagonal(is_nonzero.T)[::-1], key=lambda block: len(block[0]))
        if len(square) // 2 < len(rows) < len(square):
            return _solve_around(square, right, rows, columns)
    numerators, denominator = _eliminating(_solve, square, right)
    return Matrix(np.array(numerators, dtype=object), denominator)


def _diagonal(is_nonzero: Array) -> tuple[Array, Array]:
    """Return the rows and columns of a diagonal block, among the rows that have at most two entries."""
    rows = np.flatnonzero(is_nonzero.sum(axis=1) <= 2)
    is_private = is_nonzero[rows] & (is_nonzero[rows].sum(axis=0) == 1)
    has_one = is_private.any(axis=1)
    return rows[has_one], is_private[has_one].argmax(axis=1)


def _solve_around(square: Array, right: Array, rows: Array, columns: Array) -> Matrix:
    """Solve by the Schur complement of a diagonal block. In an LP for a distance, that is nearly all of a basis."""
    other_rows, other_columns = (np.setdiff1d(np.arange(len(square)), block) for block in (rows, columns))
    pivots, beside = square[rows, columns], np.column_stack([square[:, other_columns], right])
    scale = math.lcm(*pivots)
    eliminated = beside[rows] * (scale // pivots)[:, None]
    rest = beside[other_rows] * scale - integer_product(square[np.ix_(other_rows, columns)], eliminated)
    solved, numerators = solve(rest[:, :-1], rest[:, -1]), np.zeros(len(square), dtype=object)
    numerators[other_columns] = solved.numerators * scale
    numerators[columns] = eliminated[:, -1] * solved.denominator - eliminated[:, :-1] @ solved.numerators
    return Matrix(numerators, solved.denominator * scale).reduced()


def rank(integers: Array) -> int:
    from flint import nmod_mat

    # The rank modulo a prime is quick, and never above the true one.
    if nmod_mat((integers % _PRIME).tolist(), _PRIME).rank() == min(integers.shape):
        return min(integers.shape)
    return _eliminating(_rank, integers)


def null_vector(integers: Array) -> list[int]:
    """Return a shortest integer vector on some line that the matrix maps to zero, or [] if there is none."""
    vector = _eliminating(_null_vector, integers)
    divisor = math.gcd(*vector)
    return [entry // divisor for entry in vector]


def _eliminating(function: Callable[..., Result], integers: Array, *others: Array) -> Result:
    """Run one of FLINT's eliminations, in a process of its own if it is likely to be long."""
    poll()
    size = min(integers.shape)
    if size > _QUICK_SOLVE_ROWS:
        bits = max(map(int.bit_length, map(int, integers.flat)))
        seconds = integers.size * bits * (size / 4e9 + bits / 2e10)  # fitted to solves of 40 to 300 rows
        if seconds > _LONGEST_CALL_SECONDS / (1 if function is _solve else size):  # The others are not p-adic.
            return in_process(function, integers, *others)
    return function(integers, *others)


def _solve(square: Array, right: Array) -> tuple[list[int], int]:
    from flint import fmpz_mat

    numerators, denominator = fmpz_mat(square.tolist()).solve(fmpz_mat(right[:, None].tolist())).numer_denom()
    return [*map(int, numerators.entries())], int(denominator)


def _rank(integers: Array) -> int:
    from flint import fmpz_mat

    return fmpz_mat(integers.tolist()).rank()


def _null_vector(integers: Array) -> list[int]:
    from flint import fmpz_mat

    basis, nullity = fmpz_mat(integers.tolist()).nullspace()
    return [int(basis[i, 0]) for i in range(integers.shape[1])] if nullity else []
