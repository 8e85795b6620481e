"""A network on a domain as flat arrays, with bounds on what rounding lost. Both geometries compose forms from it."""

from __future__ import annotations

from collections.abc import Iterable, Sized
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sdn_exact.model.activations import Phase
from sdn_exact.model.forms import Forms
from sdn_exact.runtime.float_mode import require_ieee_arithmetic
from sdn_solvers.literals import code_of
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.records import Record
from sdn_solvers.rounding import TINY, composition_error
from sdn_solvers.stopping import poll

IMPLICIT, EXPLICIT = 1, 2


class FlatStage(Record):
    first_neuron: int
    first_output: int
    first_hyperplane: int
    first_unit: int
    first_weight: int
    read_start: int  # It reads the earlier outputs from here...
    read_stop: int  # ...to just before here.


class FlatUnit(Record):
    first_phase: int
    stage: int
    hyperplane_start: int  # Its rules name hyperplanes from here...
    hyperplane_stop: int  # ...to just before here.
    is_continuous: bool


class FlatPhase(Record):
    first_rule: int
    first_effect: int
    mention_offset: int


class FlatHyperplane(Record):
    """The zeros of neuron `plus`, less neuron `minus` unless that is -1, less `constant`."""

    plus: int
    minus: int
    constant: float
    constant_size: float
    is_always_zero: bool  # under every key


class FlatLiteral(Record):
    code: int
    strict: bool


class FlatEffect(Record):
    """Under its phase, `output` is `scale` · `neuron` + `offset`."""

    output: int
    neuron: int
    scale: float
    scale_size: float
    offset: float
    offset_size: float


class FlatNetwork(NamedTuple):
    """Neurons, outputs, hyperplanes, units and phases are numbered through all stages; outputs leave out the inputs.

    `stages`, `units` and `phases` end with an extra record, so that each range stops where the next one starts.
    A number's *size* is its magnitude, and is zero only if the exact number is. `sdn_solvers.rounding` defines *slack*.
    """

    stages: Array  # of FlatStage
    units: Array  # of FlatUnit
    phases: Array  # of FlatPhase
    hyperplanes: Array  # of FlatHyperplane
    effects: Array  # of FlatEffect
    literals: Array  # of FlatLiteral
    rule_starts: Array  # the first literal of each rule, which is a row or a clause
    mentions: Array  # at a phase's `mention_offset` + hyperplane: ±EXPLICIT, ±IMPLICIT or 0, as its rules name that
    rounding: float  # ρ, the `composition_error`
    weights: Array  # each stage's weights on earlier outputs, row by row
    weight_sizes: Array
    bases: Array  # each neuron's terms in the cube coordinates, and its bias
    base_slacks: Array


class _Rounded(NamedTuple):
    values: Array
    sizes: Array


def flatten(forms: Forms) -> FlatNetwork:
    require_ieee_arithmetic()
    network = forms.network
    reads = [[max(0, end - network.inputs) for end in (s.affine.start, s.affine.stop)] for s in network.stages]
    weights = [
        _rounded(s.affine.matrix, slice(-1 - stop + start, -1)) for s, (start, stop) in zip(network.stages, reads)
    ]
    stages = FlatStage.from_columns(
        first_neuron=_starts(range(stage.affine.width) for stage in network.stages),
        first_output=_starts(range(stage.outputs) for stage in network.stages),
        first_hyperplane=forms.first_hyperplanes,
        first_unit=network.first_units,
        first_weight=_starts(range(block.values.size) for block in weights),
        read_start=[*(start for start, _ in reads), 0],
        read_stop=[*(stop for _, stop in reads), 0],
    )
    rounding = composition_error(max(stop - start for start, stop in reads), forms.dimension)
    bases, base_sizes = _bases(forms)
    is_blank = ~base_sizes.any(1) & np.concatenate([~block.sizes.any(1) for block in weights])
    phases = [phase for unit in forms.units for phase in unit]
    rules = [[*((row,) for row in phase.rows), *phase.clauses] for phase in phases]
    units, mentions, mention_offsets = _units(forms)
    return FlatNetwork(
        stages=stages,
        units=units,
        phases=FlatPhase.from_columns(
            first_rule=_starts(rules),
            first_effect=_starts(phase.effects for phase in phases),
            mention_offset=mention_offsets,
        ),
        hyperplanes=_hyperplanes(forms, stages, is_blank),
        effects=_effects(forms, stages),
        literals=FlatLiteral.array((code_of(one), one.strict) for phase in rules for rule in phase for one in rule),
        rule_starts=_starts(rule for phase in rules for rule in phase),
        mentions=mentions,
        rounding=rounding,
        weights=np.concatenate([block.values.ravel() for block in weights]),
        weight_sizes=np.concatenate([block.sizes.ravel() for block in weights]),
        bases=np.ascontiguousarray(bases),
        base_slacks=rounding * base_sizes.sum(1),
    )


def rebased(network: FlatNetwork, forms: Forms) -> FlatNetwork:
    """Return `flatten(forms)`, given the same network on a box with the same fixed inputs."""
    bases, base_sizes = _bases(forms)
    return network._replace(bases=np.ascontiguousarray(bases), base_slacks=network.rounding * base_sizes.sum(1))


def _bases(forms: Forms) -> _Rounded:
    blocks = (_rounded(forms.read_inputs(stage.affine)) for stage in forms.network.stages)
    return _Rounded(*map(np.concatenate, zip(*blocks)))


def _hyperplanes(forms: Forms, stages: Array, is_blank: Array) -> Array:
    """`is_blank` marks the neurons whose weights and bias are all zero."""
    placed = [
        (first + plus, -1 if minus is None else first + minus, constant)
        for first, hyperplanes in zip(stages["first_neuron"].tolist(), forms.stage_hyperplanes)
        for plus, minus, constant in hyperplanes
    ]
    constants = _rounded(Matrix.of([constant for _, _, constant in placed]))
    return FlatHyperplane.array(
        (plus, minus, value, size, minus < 0 and not size and is_blank[plus])
        for (plus, minus, _), value, size in zip(placed, constants.values.tolist(), constants.sizes.tolist())
    )


def _effects(forms: Forms, stages: Array) -> Array:
    first_outputs, first_neurons = stages["first_output"].tolist(), stages["first_neuron"].tolist()
    effects = [
        (stage, effect)
        for stage, unit in zip(forms.stage_of_unit, forms.units)
        for phase in unit
        for effect in phase.effects
    ]
    values, sizes = _rounded(Matrix.of([(effect.scale, effect.offset) for _, effect in effects]).reshape(-1, 2))
    (scales, offsets), (scale_sizes, offset_sizes) = values.T, sizes.T
    return FlatEffect.from_columns(
        output=[first_outputs[stage] + effect.output for stage, effect in effects],
        neuron=[first_neurons[stage] + effect.source for stage, effect in effects],
        scale=scales,
        scale_size=scale_sizes,
        offset=offsets,
        offset_size=offset_sizes,
    )


def _units(forms: Forms) -> tuple[Array, Array, list[int]]:
    """Return the units, the table of mentions, and each phase's offset into it."""
    units = []
    mentions: dict[int, int] = {}
    offsets: list[int] = []
    length = 0
    for stage, unit in zip(forms.stage_of_unit, forms.units):
        named = [_mentions(phase) for phase in unit]
        hyperplanes = {hyperplane for phase in named for hyperplane in phase} or {0}
        start, stop = min(hyperplanes), max(hyperplanes) + 1
        units.append((len(offsets), stage, start, stop, forms.network.stages[stage].activation.continuous))
        for phase in named:
            offsets.append(length - start)
            mentions |= {length - start + hyperplane: mention for hyperplane, mention in phase.items()}
            length += stop - start
    units.append((len(offsets), len(forms.network.stages), 0, 0, False))
    table = np.zeros(length, np.int64)
    table[[*mentions]] = [*mentions.values()]
    return FlatUnit.array(units), table, [*offsets, 0]


def _mentions(phase: Phase) -> dict[int, int]:
    implicit = {hyperplane: sign * IMPLICIT for clause in phase.clauses for hyperplane, sign, _ in clause}
    return implicit | {hyperplane: sign * EXPLICIT for hyperplane, sign, _ in phase.rows}


def _starts(groups: Iterable[Sized]) -> Array:
    return np.array([*accumulate(map(len, groups), initial=0)], np.int64)


def _rounded(matrix: Matrix, columns: slice = slice(None)) -> _Rounded:
    poll()
    values = matrix.floats[..., columns]
    sizes = abs(values)
    tiny = sizes < TINY
    sizes[tiny] = np.where(matrix.numerators[..., columns][tiny] != 0, TINY, 0.0)
    return _Rounded(values, sizes)
