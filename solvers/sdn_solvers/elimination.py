"""Exact Gaussian elimination on integer matrices, by FLINT: solving, rank and null vectors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.stopping import in_process, poll

Result = TypeVar("Result")

_LONGEST_CALL_SECONDS = 0.4  # FLINT cannot be interrupted, so a longer call gets a process of its own.
_QUICK_SOLVE_ROWS = 8
_PRIME = 2**61 - 1


def solve(square: Array, right: Array) -> Matrix:
    """Solve an integer system for one right-hand side. Raises ZeroDivisionError if it is singular."""
    numerators, denominator = _eliminating(_solve, square, right)
    return Matrix(np.array(numerators, dtype=object), denominator)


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
