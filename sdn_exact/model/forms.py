"""The exact affine forms and rules that a pattern gives, on the cube coordinates of a domain."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from sdn_exact.model.activations import ONE, Effect, Phase, Unit, walls
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Affine, Key, Network
from sdn_solvers.literals import Literal, Rules
from sdn_solvers.matrix import Matrix

# Enough for the prefixes of a search's recent regions, without holding a whole atlas in big integers.
_CACHED_ENTRIES = 4_000_000


class Forms:
    """A network on a domain. Hyperplanes and units are numbered through all stages; a key may be any prefix."""

    def __init__(self, network: Network, box: Domain) -> None:
        self.network, self.box = network, box
        self.dimension = len(box.free)
        self.stage_hyperplanes = [stage.activation.hyperplanes(stage.affine.width) for stage in network.stages]
        self.first_hyperplanes = tuple(accumulate(map(len, self.stage_hyperplanes), initial=0))
        self.hyperplane_count = self.first_hyperplanes[-1]
        self.stage_of_unit = [n for n, stage in enumerate(network.stages) for _ in range(stage.unit_count)]
        widest = max(stage.affine.width for stage in network.stages)
        cache = lru_cache(max(16, _CACHED_ENTRIES // (8 * widest * (self.dimension + 1))))
        self._preactivations = cache(self._compose)
        self._passed = cache(self._pass_unchanged)
        self._hyperplanes = cache(self._stage_hyperplanes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Forms, (self.network, self.box)

    @cached_property
    def units(self) -> list[Unit]:
        """Every unit of a key, with its literals numbered through all stages."""

        def shifted(literals: Sequence[Literal], first: int) -> tuple[Literal, ...]:
            return tuple(Literal(hyperplane + first, sign, strict) for hyperplane, sign, strict in literals)

        def renumbered(phase: Phase, first: int) -> Phase:
            clauses = tuple(shifted(clause, first) for clause in phase.clauses)
            return Phase(shifted(phase.rows, first), clauses, phase.effects)

        return [
            tuple(renumbered(phase, first) for phase in unit)
            for stage, first in zip(self.network.stages, self.first_hyperplanes)
            for unit in stage.units
        ]

    def rules(self, key: Key) -> Rules:
        """Return the explicit and implicit rules of a key, as literals on its hyperplanes."""
        phases = [unit[phase] for unit, phase in zip(self.units, key)]
        rows = tuple(row for phase in phases for row in phase.rows)
        return Rules(rows, tuple(clause for phase in phases for clause in phase.clauses))

    def walls(self, here: Key, there: Key) -> list[Literal]:
        """Return the literals, true `here`, whose hyperplanes hold every common boundary of two different keys."""
        unit = first_difference(here, there)
        return walls(self.units[unit][here[unit]], self.units[unit][there[unit]])

    def hyperplane(self, key: Key, hyperplane: int) -> Matrix:
        """Return one hyperplane's form, as a matrix of one row."""
        stage = self.stage_of_hyperplane(hyperplane)
        return self.stage_forms(key, stage)[hyperplane - self.first_hyperplanes[stage], None]

    def is_always_zero(self, hyperplane: int) -> bool:
        """Whether a hyperplane's form is one neuron, which reads no earlier layer and is zero on the whole domain."""
        stage = self.stage_of_hyperplane(hyperplane)
        plus, minus, constant = self.stage_hyperplanes[stage][hyperplane - self.first_hyperplanes[stage]]
        affine = self.network.stages[stage].affine
        weights = affine.matrix.numerators[plus, max(0, self.network.inputs - affine.start) : -1]
        return minus is None and not (constant or any(weights) or any(self._read[stage].numerators[plus]))

    def stage_of_hyperplane(self, hyperplane: int) -> int:
        return bisect_right(self.first_hyperplanes, hyperplane) - 1

    def hyperplanes(self, key: Key) -> Matrix:
        """Return the hyperplanes of every stage that the key reaches, one form a row."""
        return Matrix.join(
            self.stage_forms(key, stage) for stage in range(self.stage_of_unit[max(len(key), 1) - 1] + 1)
        )

    def stage_forms(self, key: Key, stage: int) -> Matrix:
        """Return one stage's hyperplanes. Only the phases of earlier stages matter."""
        return self._hyperplanes(key[: self.network.first_units[stage]], stage)

    def preactivations(self, key: Key, stage: int) -> Matrix:
        """Return one stage's pre-activations. Those of the last stage are the network's outputs."""
        return self._preactivations(key[: self.network.first_units[stage]], stage)

    def hyperplanes_of(self, z: Matrix, stage: int) -> Matrix:
        """Return a stage's hyperplanes, given its pre-activations as forms; or their values, given one column."""
        plus, minus, constants = self._hyperplane_columns[stage]
        return _plus_constants(z[plus] if None in minus else z[plus] - z[minus], constants)

    def _stage_hyperplanes(self, prefix: Key, stage: int) -> Matrix:
        return self.hyperplanes_of(self._preactivations(prefix, stage), stage)

    @cached_property
    def _hyperplane_columns(self) -> list[tuple[list[int], list[Any], list[Any]]]:
        return [
            ([one.plus for one in stage], [one.minus for one in stage], [-one.constant or 0 for one in stage])
            for stage in self.stage_hyperplanes
        ]

    def _compose(self, prefix: Key, stage: int) -> Matrix:
        total, first_units = self._read[stage], self.network.first_units
        for layer, (window, weights) in self._weights[stage].items():
            before, phases = prefix[: first_units[layer]], prefix[first_units[layer] :]
            units = zip(self.network.layers[layer].units, phases)
            effects = [one for unit, phase in units for one in unit[phase].effects if one.output in window]
            # Where a layer changes few neurons, as doors do, many prefixes share what it would give if it changed none.
            is_correction = 3 * len(effects) <= len(window)
            if is_correction:
                total = total + self._passed(before, layer, stage)
            else:
                unchanged = set(window).difference(one.output for one in effects)
                effects = [one for one in effects if one.scale or one.offset] + [Effect(i, i, ONE) for i in unchanged]
            if effects:
                outputs, sources, scales, offsets = map(list, zip(*effects))
                z = self._preactivations(before, layer)
                rows = _plus_constants(z[sources] * Matrix.of(scales)[:, None], offsets)
                columns = weights[:, [output - window.start for output in outputs]]
                total = total + columns @ (rows - z[outputs] if is_correction else rows)
        return total

    def _pass_unchanged(self, prefix: Key, layer: int, stage: int) -> Matrix:
        window, weights = self._weights[stage][layer]
        return weights @ self._preactivations(prefix, layer)[window.start : window.stop]

    @cached_property
    def _weights(self) -> list[dict[int, tuple[range, Matrix]]]:
        """For each stage, and each layer that it reads: which of the layer's outputs, and their weights."""

        def windows(affine: Affine) -> Iterator[tuple[int, tuple[range, Matrix]]]:
            for layer, (start, stop) in enumerate(pairwise(self.network.first_signals)):
                first, last = max(affine.start, start), min(affine.stop, stop)
                if first < last:
                    weights = affine.matrix[:, first - affine.start : last - affine.start]
                    yield layer, (range(first - start, last - start), weights)

        return [dict(windows(stage.affine)) for stage in self.network.stages]

    @cached_property
    def _read(self) -> list[Matrix]:
        return [self.read_inputs(stage.affine) for stage in self.network.stages]

    def read_inputs(self, affine: Affine) -> Matrix:
        """Return the part of an affine map that no pattern changes: its bias, and its terms in the inputs."""
        read = max(0, min(affine.stop, self.network.inputs) - affine.start)
        forms = np.zeros((affine.width, (self.network.inputs if read else self.dimension) + 1), dtype=object)
        forms[:, affine.start : affine.start + read] = affine.matrix.numerators[:, :read]
        forms[:, -1] = affine.matrix.numerators[:, -1]
        matrix = Matrix(forms, affine.matrix.denominator)
        return self.box.on_cube(matrix) if read else matrix


def first_difference(here: Key, there: Key) -> int:
    """Return the first unit in which two different keys have different phases."""
    return next(unit for unit, (a, b) in enumerate(zip(here, there)) if a != b)


def _plus_constants(forms: Matrix, constants: Sequence[Any]) -> Matrix:
    if not any(constants):
        return forms
    return Matrix.join([forms[:, :-1], forms[:, -1:] + Matrix.of(constants)[:, None]], axis=1)
