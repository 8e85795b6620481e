"""A network's class margins and their slopes, in floats on the cube. Nothing here is rigorous."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sdn_exact.model.activations import Abs, LeakyRelu, Relu
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Affine, Layer, Network
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array


class Slopes(NamedTuple):
    """Near sample s, output i of a layer moves `scales[s, i]` times as fast as neuron `sources[s, i]`.

    Without `sources`, each output follows the neuron of its own index.
    """

    scales: Array
    sources: Array | None = None

    def push_forward(self, moves: Array) -> Array:
        """Turn moves of the neurons, one a row, into moves of the outputs. The slopes must be those of one sample."""
        return (moves if self.sources is None else moves[:, self.sources[0]]) * self.scales


class FloatLayer:
    """One stage of a network. `blocks[0]` weighs the cube coordinates, and `blocks[n]` the outputs of layer n - 1."""

    def __init__(self, forms: Forms, stage: Layer, dtype: type[np.floating]) -> None:
        self.activation, self.width, self.outputs = stage.activation, stage.affine.width, stage.outputs
        self.dimension, bias = forms.dimension, stage.affine.matrix.floats[:, -1]
        blocks = dict(_blocks(forms.network, stage.affine)) or {0: np.zeros((self.width, forms.network.inputs))}
        if 0 in blocks:
            bias = bias + blocks[0] @ [*map(to_float, forms.box.center)]
            blocks[0] = blocks[0][:, list(forms.box.free)] * [*map(to_float, forms.box.half_widths)]
        self.bias, self.blocks = bias.astype(dtype), {n: block.astype(dtype, "C") for n, block in blocks.items()}
        self._transposed = {n: block.T.copy() for n, block in self.blocks.items()}
        self._slope = to_float(stage.activation.slope) if isinstance(stage.activation, Relu | LeakyRelu | Abs) else None
        if self._slope is None:
            self._effects = _effect_table(stage)

    @cached_property
    def hyperplanes(self) -> tuple[Array, Array, Array]:
        """The columns `plus`, `minus` (-1 for none) and `constant` of the activation's hyperplanes."""
        planes = self.activation.hyperplanes(self.width)
        return (
            np.array([one.plus for one in planes], int),
            np.array([-1 if one.minus is None else one.minus for one in planes], int),
            np.array([to_float(one.constant) for one in planes]),
        )

    def linear_part(self, signals: list[Array]) -> Array:
        first, *others = (signals[n] @ block for n, block in self._transposed.items())
        return sum(others, first)

    def jacobian(self, earlier: list[Array]) -> Array:
        """Return each neuron's slope along each axis, a row for an axis, from those of the earlier layers' outputs."""
        terms = (earlier[n - 1] @ block if n else block for n, block in self._transposed.items())
        return sum(terms, np.zeros((self.dimension, self.width)))

    def apply(self, z: Array) -> Array:
        return np.maximum(z, 0) if self._slope == 0 else self.activation.apply(z)

    def slopes(self, z: Array) -> Slopes:
        if self._slope is not None:
            return Slopes(z > 0 if self._slope == 0 else self._slope + (1 - self._slope) * (z > 0).astype(z.dtype))
        phases = self.activation.choose(z)
        effects = self._effects[np.arange(phases.shape[1]), phases].reshape(len(z), -1, 3)
        outputs = effects[..., 0].astype(int)
        scales, sources = (
            np.ones((len(z), self.outputs + 1), z.dtype),
            np.tile(np.arange(self.outputs + 1), (len(z), 1)),
        )
        np.put_along_axis(sources, outputs, effects[..., 1].astype(int), 1)
        np.put_along_axis(scales, outputs, effects[..., 2], 1)
        return Slopes(scales[:, :-1], sources[:, :-1])

    def pull_back(self, slopes: Slopes, gradients: Array) -> Array:
        """Turn gradients with respect to the outputs into those with respect to the neurons."""
        if slopes.sources is None:
            return gradients * slopes.scales
        pulled = np.zeros((len(gradients), self.width), gradients.dtype)
        pulled[np.arange(len(gradients))[:, None], slopes.sources] = gradients * slopes.scales
        return pulled


def _blocks(network: Network, affine: Affine) -> Iterator[tuple[int, Array]]:
    """Yield the weights on the inputs (0) and on each layer (from 1), for those that an affine map reads."""
    for n, (start, stop) in enumerate(pairwise((0, *network.first_signals))):
        first, last = max(affine.start, start), min(affine.stop, stop)
        if first < last:
            weights = affine.matrix.floats[:, first - affine.start : last - affine.start]
            if weights.any():
                yield n, np.pad(weights, [(0, 0), (first - start, stop - last)])


def _effect_table(layer: Layer) -> Array:
    """Return (output, source, scale) by unit, phase and effect. Padding names an output just past the last."""
    most_effects = max(len(phase.effects) for unit in layer.units for phase in unit)
    table = np.full((len(layer.units), max(map(len, layer.units)), most_effects, 3), float(layer.outputs))
    for unit, phases in enumerate(layer.units):
        for phase, (_, _, effects) in enumerate(phases):
            for place, effect in enumerate(effects):
                table[unit, phase, place] = effect.output, effect.source, to_float(effect.scale)
    return table


class Margins:
    """The *margin* of a class is its least lead over another class: positive where it wins, negative where it loses.

    Attributes
    ----------
    scores : ndarray (classes, outputs)
        The class with the highest score wins.
    cost : int
        Roughly the number of multiplications that one point takes.
    """

    def __init__(self, forms: Forms, dtype: type[np.floating] = np.float64) -> None:
        network, self.dtype = forms.network, dtype
        self.dimension, self.classes = forms.dimension, network.classes
        self.stages = [FloatLayer(forms, stage, dtype) for stage in network.stages]
        self.scores = np.array([[0], [1]], dtype) if network.outputs == 1 else np.eye(network.outputs, dtype=dtype)
        if network.argmin:
            self.scores = -self.scores
        weights = sum(block.size for stage in self.stages for block in stage.blocks.values())
        self.cost = weights + 20 * (self.dimension + sum(stage.width for stage in self.stages))

    def preactivations(self, points: Array) -> list[Array]:
        """Return every stage's pre-activations, of which the last are the outputs."""
        signals, found = [points], []
        for stage in self.stages:
            found.append(stage.linear_part(signals) + stage.bias)
            if stage is not self.stages[-1]:
                signals.append(stage.apply(found[-1]))
        return found

    def labels(self, points: Array) -> Array:
        """Return the class of each point, for an array of points of any shape."""
        outputs = self.preactivations(points.reshape(-1, self.dimension).astype(self.dtype, copy=False))[-1]
        return (outputs @ self.scores.T).argmax(1).reshape(points.shape[:-1])

    def changing_units(self, points: Array) -> int:
        """Count the hidden units that do not have one phase at all the points."""
        phases = (stage.activation.choose(z) for stage, z in zip(self.stages[:-1], self.preactivations(points)))
        return sum(int((one != one[0]).any(0).sum()) for one in phases)

    def with_gradients(self, points: Array, labels: Array) -> tuple[Array, Array]:
        """Return the margin of each point's label, and its gradient."""
        *hidden, outputs = self.preactivations(points)
        scores, rows = outputs @ self.scores.T, np.arange(len(points))
        own = scores[rows, labels]
        scores[rows, labels] = -np.inf
        rivals = scores.argmax(1)
        slopes = [stage.slopes(z) for stage, z in zip(self.stages, hidden)]
        return own - scores[rows, rivals], self.gradients(slopes, self.scores[labels] - self.scores[rivals])[0]

    def gradients(self, slopes: list[Slopes], mixtures: Array) -> list[Array]:
        """Differentiate mixtures of the outputs with respect to the cube coordinates, and each layer's outputs."""
        found: dict[int, Array] = {}
        pulled = mixtures
        for index in reversed(range(len(self.stages))):
            stage = self.stages[index]
            if index < len(slopes):
                if index + 1 not in found:  # Nothing reads this layer.
                    found[index + 1] = np.zeros((len(mixtures), stage.outputs), self.dtype)
                pulled = stage.pull_back(slopes[index], found[index + 1])
            for n, block in stage.blocks.items():
                found[n] = found[n] + pulled @ block if n in found else pulled @ block
        return [found[n] for n in range(len(self.stages))]
