"""Forward and backward passes in floats, under many keys at once. `sdn_solvers.rounding` proves their error bound.

Under a key the network is linear in the *homogeneous* point: its coordinates, and then 1. The last axis of every array
runs over the batch. A phase of -1 pads a prefix, and stages that the prefix does not reach get values of no meaning.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Layer, Network
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.rounding import LARGEST_PASS_SIZE, LEAST_PASS_SIZE, sum_error


class _Rounded(NamedTuple):
    """Exact numbers as the nearest floats, and with magnitudes that are 0 only for 0, and infinite if they are huge."""

    values: Array
    sizes: Array

    @staticmethod
    def of(exact: Matrix) -> _Rounded:
        return _Rounded(exact.floats, _capped(abs(exact.floats) + LEAST_PASS_SIZE * (exact.numerators != 0)))


def _capped(sizes: Array) -> Array:
    return np.where(sizes < LARGEST_PASS_SIZE, sizes, np.inf)


class _Effects:
    """A layer's activation, as a scale and an offset for each neuron. An output is the sum of the neurons that feed it.

    The tables have a row for each neuron and a column for each phase. Both doors of a layer have one, and their scales
    multiply: they name the same neuron only under keys that no input has.
    """

    def __init__(self, layer: Layer) -> None:
        width, columns = layer.affine.width, 1 + max(map(len, layer.units))
        self.feeds, owners = np.zeros(width, np.intp), [list[int]() for _ in range(width)]
        for number, unit in enumerate(layer.units):
            for neuron, output in {(one.source, one.output) for phase in unit for one in phase.effects}:
                self.feeds[neuron] = output
                owners[neuron].append(number)
        self._units = np.zeros((max(map(len, owners)), width), np.intp)
        scales, offsets = np.zeros((2, *self._units.shape, columns), object)
        for neuron, output in enumerate(self.feeds.tolist()):
            for table, number in enumerate(owners[neuron]):
                self._units[table, neuron] = number
                for column, phase in enumerate(layer.units[number], 1):
                    effect = next((one for one in phase.effects if one.output == output), None)
                    if effect is None:
                        scales[table, neuron, column] = int(neuron == output)
                    elif effect.source == neuron:
                        scales[table, neuron, column], offsets[table, neuron, column] = effect.scale, effect.offset
        self._starts = 1 + columns * np.arange(self._units.size).reshape(*self._units.shape, 1)
        self._scales = _Rounded.of(Matrix.of(scales))
        self._offsets = _Rounded.of(Matrix.of(offsets)) if offsets.any() else None

    def under(self, phases: Array) -> tuple[_Rounded, _Rounded | None]:
        """Return the neurons' scales, and their offsets unless there are none."""
        places = phases[self._units] + self._starts
        scales = (table.take(places) for table in self._scales)
        offsets = self._offsets and _Rounded(*(table.take(places).sum(0) for table in self._offsets))
        return _Rounded(*(one[0] if len(one) == 1 else one.prod(0) for one in scales)), offsets


class _Stage(NamedTuple):
    """z = direct · point + Σ weights · an earlier layer's scaled neurons. The hyperplanes are sides · z + constants."""

    direct: _Rounded
    reads: dict[int, _Rounded]
    sides: Array | None  # None where the hyperplanes are the neurons
    constants: _Rounded


class FloatNetwork:
    """A network in floats: on the cube coordinates of a box if one is given, and otherwise on its own inputs.

    `error` bounds what a pass loses, as a share of the size of its result.
    """

    def __init__(self, network: Network, box: Domain | None = None) -> None:
        self.network, self.effects = network, [*map(_Effects, network.layers)]
        self.stages = [self._stage(stage, box) for stage in network.stages]
        counts = [len(stage.constants.values) for stage in self.stages]
        self.hyperplanes = [slice(*ends) for ends in pairwise(np.cumsum([0, *counts]).tolist())]
        self.dimension = self.stages[0].direct.values.shape[1] - 1
        # A pass adds up at most this many terms on its way to one number.
        widths = [stage.affine.width for stage in network.stages]
        self.error = sum_error(network.inputs + sum(counts) + sum(widths) + 16 * len(widths))

    def _stage(self, stage: Layer, box: Domain | None) -> _Stage:
        affine, network = stage.affine, self.network
        weights = np.zeros((affine.width, network.first_signals[-1] + 1), object)
        weights[:, [*range(affine.start, affine.stop), -1]] = affine.matrix.numerators
        matrix, reads = Matrix(weights, affine.matrix.denominator), {}
        for layer, (start, stop) in enumerate(pairwise(network.first_signals)):
            if start < affine.stop and affine.start < stop:
                reads[layer] = _Rounded.of(matrix[:, start + self.effects[layer].feeds])
        direct, hyperplanes = matrix[:, [*range(network.inputs), -1]], stage.activation.hyperplanes(affine.width)
        sides = None
        if hyperplanes != [(neuron, None, 0) for neuron in range(affine.width)]:
            sides = np.zeros((len(hyperplanes), affine.width))
            for row, (plus, minus, _) in zip(sides, hyperplanes):
                row[plus] = 1
                if minus is not None:
                    row[minus] = -1
        constants = _Rounded.of(Matrix.of([-one.constant for one in hyperplanes])[:, None])
        return _Stage(_Rounded.of(direct if box is None else box.on_cube(direct)), reads, sides, constants)


class Passes:
    """The network under each of some keys, which are the columns of an array (units, batch).

    A result is within `network.error` times its size of the exact one. Where that is infinite or NaN, nothing is known.
    """

    def __init__(self, network: FloatNetwork, keys: Array) -> None:
        self.network, self.count = network, keys.shape[1]
        spans = pairwise(network.network.first_units)
        with np.errstate(all="ignore"):
            self._effects = [effects.under(keys[slice(*span)]) for effects, span in zip(network.effects, spans)]

    def values(self, points: Array) -> Array:
        """Return the hyperplanes' values at homogeneous points (coordinates, ..., batch), as (hyperplanes, ..., batch).

        At the columns of the identity matrix, these are the coefficients of their forms.
        """
        with np.errstate(all="ignore"):
            stages = zip(self.network.stages, self._forward(points, of_sizes=False))
            return np.concatenate([_on_hyperplanes(stage, z, points[-1]) for stage, z in stages])

    def sizes(self, reaches: Array | None = None) -> tuple[Array, Array]:
        """Return the sizes of the hyperplanes and of the outputs, at points of these magnitudes or in the cube."""
        if reaches is None:
            reaches = np.ones((self.network.dimension + 1, 1))
        with np.errstate(all="ignore"):
            sizes = [*self._forward(reaches, of_sizes=True)]
            parts = (
                z if stage.sides is None else abs(stage.sides) @ z + stage.constants.sizes
                for stage, z in zip(self.network.stages, sizes)
            )
            return np.concatenate([np.broadcast_to(part, (len(part), self.count)) for part in parts]), sizes[-1]

    def _forward(self, points: Array, of_sizes: bool) -> Iterator[Array]:
        """Yield each stage's pre-activations. Their sizes come from the same sums, of the magnitudes."""
        scaled, inner = list[Array](), (slice(None), *[None] * (points.ndim - 2))
        for number, stage in enumerate(self.network.stages):
            z = _product(stage.direct[of_sizes], points)
            for layer, weights in stage.reads.items():
                z = z + _product(weights[of_sizes], scaled[layer])
            if of_sizes:
                z = _capped(z + LEAST_PASS_SIZE)
            yield z if of_sizes else np.broadcast_to(z, (*z.shape[:-1], self.count))
            for scales, offsets in self._effects[number : number + 1]:
                scaled.append(z * scales[of_sizes][inner])
                if offsets:
                    scaled[-1] += offsets[of_sizes][inner] * points[-1]
                if of_sizes:
                    scaled[-1] += LEAST_PASS_SIZE

    def sums(self, weights: Array) -> Array:
        """Return the form Σ weight · hyperplane, for exact weights (hyperplanes, batch), as (coordinates, batch).

        If it is finite, its coefficients' errors add up to at most `network.error` · Σ |weight| · size + `TINY`.
        """
        stages, pulls = self.network.stages, dict[int, Array]()
        total = np.zeros((self.network.dimension + 1, self.count))
        with np.errstate(all="ignore"):
            for number, stage in reversed([*enumerate(stages)]):
                on_z = weights[self.network.hyperplanes[number]]
                if stage.sides is not None:
                    total[-1] += stage.constants.values[:, 0] @ on_z
                    on_z = stage.sides.T @ on_z
                if number in pulls:
                    scales, offsets = self._effects[number]
                    on_z = on_z + pulls[number] * scales.values
                    if offsets:
                        total[-1] += (pulls[number] * offsets.values).sum(0)
                total += stage.direct.values.T @ on_z
                for layer, read in stage.reads.items():
                    pulls[layer] = pulls.get(layer, 0) + read.values.T @ on_z
        return total


def _product(matrix: Array, columns: Array) -> Array:
    return (matrix @ columns.reshape(len(columns), -1)).reshape(len(matrix), *columns.shape[1:])


def _on_hyperplanes(stage: _Stage, z: Array, one: Array) -> Array:
    if stage.sides is None:
        return z
    return _product(stage.sides, z) + _product(stage.constants.values, one[None])


class Evaluation(NamedTuple):
    """A row for each input. Where it `is_sure`, its key is exact, and its outputs are within their `errors`."""

    keys: Array
    outputs: Array
    errors: Array
    is_sure: Array


def evaluate(network: FloatNetwork, inputs: Array) -> Evaluation:
    """Evaluate a network, made without a box, on the nearest floats (samples, inputs) to some exact inputs."""
    keys, points = network.network.keys(inputs), np.vstack([inputs.T, np.ones(len(inputs))])
    passes = Passes(network, keys.T)
    sizes, output_sizes = passes.sizes(_capped(abs(points) + LEAST_PASS_SIZE))
    # The floats that chose the keys obey the same bound. So beyond twice the error, they had the exact signs too.
    with np.errstate(all="ignore"):
        is_sure: Any = (abs(passes.values(points)) > 2 * network.error * sizes).all(0)
    return Evaluation(keys, network.network.evaluate(inputs), network.error * output_sizes.T, is_sure)
