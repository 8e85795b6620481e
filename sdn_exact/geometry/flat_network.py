"""A network on a domain as flat float and integer arrays, with bounds on what rounding lost."""

from __future__ import annotations

from collections.abc import Iterable, Sized
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sdn_exact.model.forms import Forms
from sdn_exact.runtime.float_mode import require_ieee_arithmetic
from sdn_solvers.feasibility import Literal, code_of
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.rounding import TINY, composition_error
from sdn_solvers.stopping import poll

# Columns of `Tables.stages`; one more row holds the totals.
FIRST_NEURON, FIRST_OUTPUT, FIRST_HYPERPLANE, FIRST_UNIT, FIRST_WEIGHT, READ_START, READ_STOP = range(7)
# Columns of `Tables.units`.
FIRST_PHASE, STAGE, LOW_HYPERPLANE, HIGH_HYPERPLANE, CONTINUOUS = range(5)
# Columns of `Tables.phases`.
FIRST_RULE, FIRST_EFFECT, MENTIONS = range(3)
IMPLICIT, EXPLICIT = 1, 2


class Tables(NamedTuple):
    """Neurons, outputs, tests, units and phases are numbered through all stages; outputs leave out the inputs.

    A form's *slack* bounds both its error on the cube and the rounding of one sum over it or its fellows:
    the slack of a weighted sum is Σ size(weight) · slack + `rounding` · (its own L1 norm).
    """

    stages: Array
    units: Array
    phases: Array
    rounding: float
    weights: Array  # (2, n): each stage's weights on earlier outputs, row by row; and their sizes
    bases: Array  # each neuron's terms in the cube coordinates, and its bias
    base_slacks: Array
    hyperplanes: (
        Array  # the neuron added, the neuron subtracted or -1, and whether the test is zero under every pattern
    )
    constants: Array  # (2, tests): values and sizes
    rule_starts: Array
    literals: Array  # 2 · row code + strict
    effects: Array  # output, neuron
    effect_values: Array  # (2, effects, 2): values and sizes of scale and offset
    mentions: Array  # at a phase's MENTIONS + test: ±EXPLICIT, ±IMPLICIT or 0, as it names that test


def literal_of(code: int) -> Literal:
    return Literal(code >> 1, 1 - 2 * (code & 1))


def tabulate(forms: Forms) -> Tables:
    require_ieee_arithmetic()
    network = forms.network
    neurons = _starts(range(stage.affine.width) for stage in network.stages)
    outputs = _starts(range(stage.outputs) for stage in network.stages)
    reads = [[max(0, end - network.inputs) for end in (s.affine.start, s.affine.stop)] for s in network.stages]
    weights = [
        _with_sizes(s.affine.matrix, slice(-1 - stop + start, -1)) for s, (start, stop) in zip(network.stages, reads)
    ]
    first_weights = _starts(w[0].ravel() for w in weights)
    stages = np.column_stack(
        [neurons, outputs, forms.first_hyperplanes, network.first_units, first_weights, [*reads, [0, 0]]]
    )
    rounding = composition_error(max(stop - start for start, stop in reads), forms.dimension)
    bases = np.concatenate([_with_sizes(forms.read_inputs(stage.affine)) for stage in network.stages], axis=1)
    blank = ~bases[1].any(1) & np.concatenate([~w[1].any(1) for w in weights])
    hyperplanes = [
        (first + plus, -1 if minus is None else first + minus, minus is None and not constant and blank[first + plus])
        for first, stage_hyperplanes in zip(neurons, forms.stage_hyperplanes)
        for plus, minus, constant in stage_hyperplanes
    ]
    phases = [(stage, phase) for stage, unit in zip(forms.stage_of_unit, forms.units) for phase in unit]
    rules = [[*((row,) for row in phase.rows), *phase.clauses] for _, phase in phases]
    effects = [(stage, effect) for stage, phase in phases for effect in phase.effects]
    units, mentions, first_mentions = _units(forms)
    return Tables(
        stages,
        units,
        np.column_stack([_starts(rules), _starts(phase.effects for _, phase in phases), first_mentions]),
        rounding,
        np.concatenate([w.reshape(2, -1) for w in weights], axis=1),
        bases[0].copy(),
        rounding * bases[1].sum(1),
        np.array(hyperplanes, np.int64).reshape(-1, 3),
        _with_sizes(
            Matrix.of(
                [
                    hyperplane.constant
                    for stage_hyperplanes in forms.stage_hyperplanes
                    for hyperplane in stage_hyperplanes
                ]
            )
        ),
        _starts(rule for phase in rules for rule in phase),
        np.array([2 * code_of(one) + one.strict for phase in rules for rule in phase for one in rule], np.int64),
        np.array([(outputs[stage] + e.output, neurons[stage] + e.source) for stage, e in effects], np.int64).reshape(
            -1, 2
        ),
        _with_sizes(Matrix.of([(effect.scale, effect.offset) for _, effect in effects]).reshape(-1, 2)),
        mentions,
    )


def _units(forms: Forms) -> tuple[Array, Array, list[int]]:
    units, mentions, first_mentions = [], [], []  # type: ignore[var-annotated]
    for stage, unit in zip(forms.stage_of_unit, forms.units):
        named = [
            {hyperplane: sign * IMPLICIT for clause in phase.clauses for hyperplane, sign, _ in clause}
            | {hyperplane: sign * EXPLICIT for hyperplane, sign, _ in phase.rows}
            for phase in unit
        ]
        hyperplanes = {hyperplane for phase in named for hyperplane in phase} or {0}
        low, high = min(hyperplanes), max(hyperplanes) + 1
        units.append((len(first_mentions), stage, low, high, forms.network.stages[stage].activation.continuous))
        for phase in named:
            first_mentions.append(len(mentions) - low)
            mentions += [phase.get(hyperplane, 0) for hyperplane in range(low, high)]
    units.append((len(first_mentions), len(forms.network.stages), 0, 0, False))
    return np.array(units, np.int64), np.array(mentions, np.int64), [*first_mentions, 0]


def _starts(groups: Iterable[Sized]) -> Array:
    return np.array([*accumulate(map(len, groups), initial=0)], np.int64)


def _with_sizes(matrix: Matrix, columns: slice = slice(None)) -> Array:
    """Return the rounded values, and sizes that are zero only where the exact value is."""
    poll()
    values = matrix.floats[..., columns]
    sizes = abs(values)
    tiny = sizes < TINY
    sizes[tiny] = TINY * (matrix.numerators[..., columns][tiny] != 0)
    return np.array([values, sizes])
