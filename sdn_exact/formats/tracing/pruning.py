"""Leave out the layers that an import made in case they were needed, and that nothing reads."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import accumulate

import numpy as np

from sdn_exact.model.network import Affine, Layer
from sdn_solvers.matrix import Array


def without_unread(
    inputs: int, layers: Sequence[Layer], output: Affine, spare: Collection[int]
) -> tuple[tuple[Layer, ...], Affine]:
    """Return the layers and the output, without those of the `spare` layers on which no later step has a weight."""
    if not spare:
        return tuple(layers), output
    firsts = list(accumulate((layer.outputs for layer in layers), initial=inputs))
    is_read, is_kept = np.zeros(firsts[-1], dtype=bool), np.ones(firsts[-1], dtype=bool)
    _mark_reads(output, is_read)
    kept = []
    for index in reversed(range(len(layers))):
        signals = slice(firsts[index], firsts[index + 1])
        if index in spare and not is_read[signals].any():
            is_kept[signals] = False
        else:
            kept.append(layers[index])
            _mark_reads(layers[index].affine, is_read)
    renumbered = (Layer(_renumbered(layer.affine, is_kept), layer.activation) for layer in reversed(kept))
    return tuple(renumbered), _renumbered(output, is_kept)


def _mark_reads(affine: Affine, is_read: Array) -> None:
    weighted = affine.matrix.numerators[:, :-1].astype(bool).any(axis=0)
    # A constant step still has columns, and must keep some.
    is_read[affine.start : affine.stop] |= weighted if weighted.any() else True


def _renumbered(affine: Affine, is_kept: Array) -> Affine:
    columns = np.append(is_kept[affine.start : affine.stop], True)
    return Affine(affine.matrix if columns.all() else affine.matrix[:, columns], int(is_kept[: affine.start].sum()))
