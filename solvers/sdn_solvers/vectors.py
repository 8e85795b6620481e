"""Operations on short contiguous float64 vectors, for kernels. The first argument sets the length, but for `copy`.

These plain loops define them, and run when the JIT is off or numba lacks the helpers that simd.py is built on.
"""

from contextlib import suppress

from numba import config

from sdn_solvers.compiled import inlined
from sdn_solvers.matrix import Array


@inlined
def dot(first: Array, second: Array) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@inlined
def add_multiple(target: Array, source: Array, factor: float) -> None:
    for j in range(len(target)):
        target[j] += factor * source[j]


@inlined
def set_multiple(target: Array, source: Array, factor: float) -> None:
    for j in range(len(target)):
        target[j] = factor * source[j]


@inlined
def copy(target: Array, source: Array) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@inlined
def clear(target: Array) -> None:
    for j in range(len(target)):
        target[j] = 0


if not config.DISABLE_JIT:
    with suppress(ImportError):
        from sdn_solvers import simd

        dot, add_multiple, set_multiple = simd.dot, simd.add_multiple, simd.set_multiple
