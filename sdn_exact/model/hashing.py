"""The text whose SHA-256 names a network. FROZEN: saved proofs name their networks by it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sdn_exact.model.sparse import Entries, SparseMatrix
from sdn_solvers.matrix import Matrix


def every_numerator(matrix: Matrix) -> Iterator[bytes]:
    """Yield a line for each row, with its numerators in hexadecimal."""
    if not isinstance(matrix, SparseMatrix):
        yield from (f"{' '.join(map(hex, row))}\n".encode() for row in matrix.numerators.tolist())
        return
    entries = matrix.entries
    starts_row = np.diff(entries.rows, prepend=-1) > 0
    gaps = np.where(starts_row, entries.columns, np.diff(entries.columns, prepend=0) - 1)
    zeros = {gap: "0x0 " * gap for gap in np.flatnonzero(np.bincount(gaps)).tolist()}
    for span in entries.spans:
        words = [f"{zeros[gap]}{value:#x}" for gap, value in zip(gaps[span].tolist(), entries.values[span].tolist())]
        after = matrix.shape[1] - 1 - entries.columns[span].max(initial=-1)
        yield f"{' '.join(words)}{' 0x0' * after}\n".lstrip(" ").encode()


def nonzero_numerators(matrix: Matrix) -> Iterator[bytes]:
    """Yield the shape and the number of nonzero entries; their places, in reading order; and their numerators."""
    entries = Entries.of(matrix)
    yield f"sparse {matrix.shape[0]} {matrix.shape[1]} {len(entries.rows)}\n".encode()
    yield (entries.rows * matrix.shape[1] + entries.columns).astype("<i8").tobytes()
    yield from (f"{' '.join(map(hex, entries.values[span].tolist()))}\n".encode() for span in entries.spans)
