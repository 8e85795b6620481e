"""Which neurons of a group may be its best in each cell. Only those need comparing, however large the group."""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np

from sdn_exact.geometry.vertices.stage_planes import StagePlanes
from sdn_exact.model.activations import Max, Min, Unit
from sdn_solvers.arrays import slices
from sdn_solvers.matrix import Array


class Matches(NamedTuple):
    """Each cell with each phase that it may have, and `counts` of that phase's `rows`: one against each rival."""

    cells: Array
    phases: Array
    counts: Array
    rows: Array  # (hyperplane, sign, strict)


@np.errstate(all="ignore")
def contenders(source: StagePlanes, prefixes: Array, boxes: tuple[Array, Array]) -> Array:
    """Return (cell, group, neuron): False where the best neuron at the middle of a cell's box is better all over it."""
    activation, (middles, reaches) = cast(Max | Min, source.forms.network.stages[source.stage].activation), boxes
    size, found = activation.group_size, []
    for rows in slices(len(prefixes), source.neurons.forms[0].size):
        z, slacks = (array.take(prefixes[rows], 0) for array in source.neurons)
        z, slacks = activation.sign * z.reshape(*z.shape[:2], -1, size), slacks.reshape(len(z), -1, size)
        best = np.einsum("cj,cjgn->cgn", middles[rows, 0], z).argmax(2)[..., None]
        leads = np.take_along_axis(z, best[:, None], 3) - z
        # The second error covers the rounding of the box's middle.
        errors = 2 * (np.take_along_axis(slacks, best, 2) + slacks)
        reach = np.einsum("cj,cjgn->cgn", reaches[rows, 0], abs(leads[:, :-1])) + errors
        found.append(~(np.einsum("cj,cjgn->cgn", middles[rows, 0], leads) > reach))
    return np.concatenate(found)


def matches(may_win: Array, unit: Unit) -> Matches:
    """`may_win` is (cell, neuron) for one group. A phase has a row against each other neuron, in their order."""
    cells, phases = may_win.nonzero()
    is_rival = may_win[cells]
    is_rival[np.arange(len(cells)), phases] = False
    match, rivals = is_rival.nonzero()
    own = phases[match]
    pairs, places = np.unique(own * len(unit) + rivals - (rivals > own), return_inverse=True)
    rows = np.array([unit[pair // len(unit)].rows[pair % len(unit)] for pair in pairs.tolist()], np.int64)
    return Matches(cells, phases, is_rival.sum(1), rows.reshape(-1, 3)[places])
