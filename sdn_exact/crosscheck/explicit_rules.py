"""The explicit rules of many keys at once, in floats, and the boxes that interval reasoning gets from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sdn_exact.model.forms import Forms
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array

_ENTRIES_AT_ONCE = 1_000_000
_SLACK = 1e-12  # keeps rounding from shrinking a box past its region


class ExplicitRules:
    """A *row* is an affine form of the cube coordinates that must be positive. Rows are padded with the constant 1."""

    def __init__(self, forms: Forms) -> None:
        self.forms, self.network = forms, forms.network
        self._bases = [forms.read_inputs(stage.affine).floats for stage in self.network.stages]
        self._literals = [_padded([phase.rows for phase in unit], (0, 0, 0), int) for unit in forms.units]
        self._effects = [
            [_padded([phase.effects for phase in unit], (layer.outputs, 0, 0, 0), float) for unit in layer.units]
            for layer in self.network.layers
        ]
        self.row_count = sum(table.shape[1] for table in self._literals)

    def batches(self, count: int) -> Iterator[slice]:
        """Cut `count` keys into batches whose forms fit in the processor's cache, or at least in memory."""
        size = max(1, _ENTRIES_AT_ONCE // (self.forms.hyperplane_count * (self.forms.dimension + 1)))
        return (slice(start, start + size) for start in range(0, count, size))

    def hyperplanes(self, keys: Array, last_stage: int) -> Array:
        """Return (keys, tests, d + 1), the tests up to a stage, each scaled to a largest entry of 1."""
        network, size = self.network, self.forms.dimension + 1
        signals, hyperplanes = np.zeros((len(keys), network.first_signals[last_stage] - network.inputs, size)), []
        for index, stage in enumerate(network.stages[: last_stage + 1]):
            start, stop = (max(0, end - network.inputs) for end in (stage.affine.start, stage.affine.stop))
            weights = stage.affine.matrix.floats[:, -1 - stop + start : -1]
            z = weights @ signals[:, start:stop] + self._bases[index]
            hyperplanes.append(self._stage_hyperplanes(z, index))
            if index < last_stage:
                first = network.first_signals[index] - network.inputs
                signals[:, first : first + stage.outputs] = self._outputs(z, keys, index)
        joined = np.concatenate(hyperplanes, axis=1)
        return np.nan_to_num(joined / np.maximum(abs(joined).max(2, keepdims=True), 1e-300))

    def literals(self, keys: Array, first_unit: int = 0) -> Array:
        """Return (keys, rows, 3): the test, sign and strictness of each explicit row, from a unit on."""
        units = range(first_unit, keys.shape[1])
        return np.concatenate([self._literals[unit][keys[:, unit]] for unit in units], axis=1)

    def rows(self, keys: Array) -> Array:
        """Return (keys, rows, d + 1) for whole keys."""
        return rows_of(self.hyperplanes(keys, len(self.network.layers)), np.arange(len(keys)), self.literals(keys))

    def boxes(self, keys: Array, rounds: int) -> Array:
        """Return (keys, 2, d), the lower and upper corners for whole keys."""
        boxes = whole_cubes(len(keys), self.forms.dimension)
        for batch in self.batches(len(keys)):
            boxes[batch] = tightened(self.rows(keys[batch]), boxes[batch], rounds)
        return boxes

    def _stage_hyperplanes(self, z: Array, stage: int) -> Array:
        hyperplanes = self.forms.stage_hyperplanes[stage]
        forms = z[:, [hyperplane.plus for hyperplane in hyperplanes]]
        if any(hyperplane.minus is not None for hyperplane in hyperplanes):
            forms -= z[:, np.array([hyperplane.minus for hyperplane in hyperplanes])]
        forms[:, :, -1] -= [to_float(hyperplane.constant) for hyperplane in hyperplanes]
        return forms

    def _outputs(self, z: Array, keys: Array, layer: int) -> Array:
        count, each = self.network.layers[layer].outputs, np.arange(len(keys))[:, None]
        outputs = z[:, [*range(count), 0]]  # The last takes the padding's effects.
        for table, phases in zip(self._effects[layer], keys.T[self.network.first_units[layer] :]):
            targets, sources, scales, offsets = np.moveaxis(table[phases], 2, 0)
            changed = z[each, sources.astype(int)] * scales[:, :, None]
            changed[:, :, -1] += offsets
            outputs[each, targets.astype(int)] = changed
        return outputs[:, :count]


def rows_of(hyperplanes: Array, owners: Array, literals: Array) -> Array:
    """Turn literals into rows. A hyperplane whose form is zero everywhere is settled by the literal's strictness."""
    rows = hyperplanes[owners[:, None], literals[:, :, 0]] * literals[:, :, 1:2]
    zero = ~rows.any(2)
    rows[zero, -1] = np.where(literals[zero, 2], -1, 1)
    return rows


def whole_cubes(count: int, dimension: int) -> Array:
    return np.tile([[-1.0], [1.0]], (count, 1, dimension))


def row_ranges(rows: Array, boxes: Array) -> tuple[Array, Array]:
    """Return the least and greatest value of each row on its key's box."""
    middle, half = (boxes[:, 1] + boxes[:, 0])[:, :, None] / 2, (boxes[:, 1] - boxes[:, 0])[:, :, None] / 2
    value, swing = (rows[:, :, :-1] @ middle)[:, :, 0] + rows[:, :, -1], (abs(rows[:, :, :-1]) @ half)[:, :, 0]
    return value - swing, value + swing


def tightened(rows: Array, boxes: Array, rounds: int) -> Array:
    """Shrink each box to where every row can still be positive. A box that is refuted gets lower > upper."""
    boxes, moving = boxes.copy(), np.arange(len(boxes))
    for _ in range(rounds):
        own, before = rows[moving], boxes[moving]
        room = row_ranges(own, before)[1] + _SLACK
        # From its best corner, a row stays positive for a distance of room / |slope| along each axis.
        pace = np.ascontiguousarray((own[:, :, :-1] / np.maximum(room, _SLACK)[:, :, None]).transpose(1, 0, 2))
        rising, falling = pace.max(0, initial=1e-300), pace.min(0, initial=-1e-300)
        lower, upper = (
            np.maximum(before[:, 0], before[:, 1] - 1 / rising),
            np.minimum(before[:, 1], before[:, 0] - 1 / falling),
        )
        lower[(room < 0).any(1)] = 2
        boxes[moving, 0], boxes[moving, 1] = lower, upper
        shrunk = (upper - lower < 0.97 * (before[:, 1] - before[:, 0])).any(1)
        moving = moving[shrunk & is_open(boxes[moving])]
        if not len(moving):
            break
    return boxes


def is_open(boxes: Array) -> Array:
    return np.asarray((boxes[:, 0] < boxes[:, 1]).all(1))


def _padded(groups: Sequence[Sequence[Any]], filler: tuple[int, ...], dtype: type) -> Array:
    longest = max(1, *map(len, groups))
    return np.array([[*group, *[filler] * (longest - len(group))] for group in groups], dtype=dtype)
