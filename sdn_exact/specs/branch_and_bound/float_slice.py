"""A network on a box, in single precision and with its gradient. What only fixed inputs reach is folded into biases."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.model.activations import Abs, Activation, Clip, Gate, LeakyRelu, Max, Min, Relu
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float
from sdn_exact.model.sparse import Entries, SparseMatrix
from sdn_solvers.matrix import Array, Matrix

_SPARSE_COST, _MOST_DENSE = 40, 2**25  # A sparse product costs about that many times more for each entry.
_LEAK_DECAY, _TINY = 2, 1e-30


class _Stage(NamedTuple):
    reads: slice
    weights: Array | Entries
    bias: Array
    activation: Activation
    writes: slice


class FloatSlice:
    """Arrays have a column for each point. Its inputs are the network's `free` ones; the others stay as in `point`."""

    def __init__(self, network: Network, point: Array, free: Array) -> None:
        is_live, values = np.isin(np.arange(network.inputs), free), point
        self._inputs, self._stages = len(free), list[_Stage]()
        for stage in network.stages:
            affine, activation = stage.affine, stage.activation
            read = slice(affine.start, affine.stop)
            is_whole = stage is network.stages[-1] or not isinstance(activation, Relu | LeakyRelu | Abs | Clip)
            is_row_live, weights = _live_part(affine.matrix, is_live[read], is_whole)
            bias = affine.at(np.where(is_live[read], 0, values[read])[None])
            first, before = int(is_live.sum()), int(is_live[: affine.start].sum())
            is_live = np.append(is_live, np.ones(stage.outputs, bool) if is_whole else is_row_live)
            values = np.append(values, activation.apply(bias))
            reads, writes = slice(before, before + weights.shape[1]), slice(first, int(is_live.sum()))
            self._stages.append(_Stage(reads, weights, bias.T[is_row_live].astype(np.float32), activation, writes))

    @property
    def cost(self) -> int:
        """About how many multiplications a pass takes for each point."""
        weights = (stage.weights for stage in self._stages)
        products = sum(len(w.rows) * _SPARSE_COST if isinstance(w, Entries) else w.size for w in weights)
        return products + 100 * self._stages[-1].writes.stop

    def preactivations(self, points: Array) -> list[Array]:
        """Return those of each stage. The last are the outputs."""
        signals, found = np.empty((self._stages[-1].writes.start, points.shape[1]), np.float32), []
        signals[: self._inputs] = points
        for stage in self._stages:
            found.append(stage.weights @ signals[stage.reads] + stage.bias)
            if stage is not self._stages[-1]:
                is_relu = isinstance(stage.activation, Relu)
                signals[stage.writes] = np.maximum(found[-1], 0) if is_relu else stage.activation.apply(found[-1].T).T
        return found

    def gradient(self, preactivations: list[Array], on_outputs: Array, leaks: Array) -> Array:
        """Return the gradient of a weighted sum of the outputs, with weights of its own at each point.

        A ReLU that is off passes on up to the point's share `leaks`, the more the nearer it is to being on. So a
        point where a whole layer is off still has a way to go.
        """
        pulls = np.zeros((self._stages[-1].writes.start, on_outputs.shape[1]), np.float32)
        pull = on_outputs.astype(np.float32)
        for stage, z in zip(self._stages[::-1], preactivations[::-1]):
            if stage is not self._stages[-1] and isinstance(stage.activation, Relu):
                below = np.minimum(z, 0)
                nearness = np.exp(below * (_LEAK_DECAY * len(z) / (_TINY - below.sum(axis=0))))
                pull = pulls[stage.writes] * np.maximum(z > 0, nearness * leaks)
            elif stage is not self._stages[-1]:
                pull = _pulled_back(stage.activation, z.T, pulls[stage.writes].T).T
            pulls[stage.reads] += stage.weights.T @ pull
        return pulls[: self._inputs]


def _live_part(matrix: Matrix, is_live: Array, keeps_rows: bool) -> tuple[Array, Array | Entries]:
    """Return which rows read a live signal, and their weights on those."""
    if not isinstance(matrix, SparseMatrix):
        weights = matrix.floats[:, :-1][:, is_live]
        is_kept = (np.count_nonzero(weights, axis=1) > 0) | keeps_rows
        return is_kept, weights[is_kept].astype(np.float32)
    entries = matrix.rounded.where(np.append(is_live, False)[matrix.entries.columns])
    is_kept = (np.bincount(entries.rows, minlength=len(matrix)) > 0) | keeps_rows
    rows, columns = np.cumsum(is_kept)[entries.rows] - 1, np.cumsum(is_live)[entries.columns] - 1
    live = Entries((int(is_kept.sum()), int(is_live.sum())), rows, columns, entries.values.astype(np.float32))
    return is_kept, live.dense() if live.shape[0] * live.shape[1] <= min(
        _SPARSE_COST * len(rows), _MOST_DENSE
    ) else live


def _pulled_back(activation: Activation, z: Array, pull: Array) -> Array:
    """Turn a gradient on a layer's outputs into one on its pre-activations. Both have a row for each point."""
    if isinstance(activation, LeakyRelu | Abs):
        return np.where(z > 0, pull, pull * np.float32(to_float(activation.slope)))
    if isinstance(activation, Clip):
        return pull * (activation.choose(z) == 1)
    if isinstance(activation, Max | Min):
        wins = activation.choose(z)[..., None] == np.arange(activation.group_size)
        return (pull[..., None] * wins).reshape(z.shape)
    if isinstance(activation, Gate):
        return np.stack([0 * pull, pull * (activation.choose(z) == 1)], axis=2).reshape(z.shape)
    return pull * np.where(z == 0, 1, activation.apply(z) / z)  # A door scales each neuron.
