"""A network on a domain as flat float and integer arrays, with bounds on what rounding lost."""

from __future__ import annotations

from collections.abc import Iterable, Sized
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sdn_exact.model.float_mode import require_ieee_arithmetic
from sdn_exact.model.forms import Forms
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.planes import ROUNDING
from sdn_solvers.rules import Literal, code_of
from sdn_solvers.stopping import poll

# Columns of `Tables.stages`; one more row holds the totals.
FIRST_NEURON, FIRST_OUTPUT, FIRST_TEST, FIRST_SLOT, FIRST_WEIGHT, READ_START, READ_STOP = range(7)
# Columns of `Tables.slots`.
FIRST_OPTION, STAGE, LOW_TEST, HIGH_TEST, CONTINUOUS = range(5)
# Columns of `Tables.options`.
FIRST_RULE, FIRST_EFFECT, MENTIONS = range(3)
IMPLICIT, EXPLICIT = 1, 2
_LEAST_SIZE = 2.0**-1000  # Rounding this much is more than any underflow.


class Tables(NamedTuple):
    """Neurons, outputs, tests, slots and options are numbered through all stages; outputs leave out the inputs.

    A form's *slack* bounds both its error on the cube and the rounding of one sum over it or its fellows:
    the slack of a weighted sum is Σ size(weight) · slack + `rounding` · (its own L1 norm).
    """

    stages: Array
    slots: Array
    options: Array
    rounding: float
    weights: Array  # (2, n): each stage's weights on earlier outputs, row by row; and their sizes
    bases: Array  # each neuron's terms in the cube coordinates, and its bias
    base_slacks: Array
    tests: Array  # the neuron added, the neuron subtracted or -1, and whether the test is zero under every pattern
    constants: Array  # (2, tests): values and sizes
    rule_starts: Array
    literals: Array  # 2 · row code + strict
    effects: Array  # output, neuron
    effect_values: Array  # (2, effects, 2): values and sizes of scale and offset
    mentions: Array  # at an option's MENTIONS + test: ±EXPLICIT, ±IMPLICIT or 0, as it names that test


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
        [neurons, outputs, forms.first_tests, network.first_slots, first_weights, [*reads, [0, 0]]]
    )
    rounding = (max(stop - start for start, stop in reads) + forms.dimension + 8) * ROUNDING
    bases = np.concatenate([_with_sizes(forms.read_inputs(stage.affine)) for stage in network.stages], axis=1)
    blank = ~bases[1].any(1) & np.concatenate([~w[1].any(1) for w in weights])
    tests = [
        (first + plus, -1 if minus is None else first + minus, minus is None and not constant and blank[first + plus])
        for first, stage_tests in zip(neurons, forms.stage_tests)
        for plus, minus, constant in stage_tests
    ]
    options = [(stage, option) for stage, slot in zip(forms.stage_of_slot, forms.slots) for option in slot]
    rules = [[*((row,) for row in option.rows), *option.clauses] for _, option in options]
    effects = [(stage, effect) for stage, option in options for effect in option.effects]
    slots, mentions, first_mentions = _slots(forms)
    return Tables(
        stages,
        slots,
        np.column_stack([_starts(rules), _starts(option.effects for _, option in options), first_mentions]),
        rounding,
        np.concatenate([w.reshape(2, -1) for w in weights], axis=1),
        bases[0].copy(),
        rounding * bases[1].sum(1),
        np.array(tests, np.int64).reshape(-1, 3),
        _with_sizes(Matrix.of([test.constant for stage_tests in forms.stage_tests for test in stage_tests])),
        _starts(rule for option in rules for rule in option),
        np.array([2 * code_of(one) + one.strict for option in rules for rule in option for one in rule], np.int64),
        np.array([(outputs[stage] + e.output, neurons[stage] + e.source) for stage, e in effects], np.int64).reshape(
            -1, 2
        ),
        _with_sizes(Matrix.of([(effect.scale, effect.offset) for _, effect in effects]).reshape(-1, 2)),
        mentions,
    )


def _slots(forms: Forms) -> tuple[Array, Array, list[int]]:
    slots, mentions, first_mentions = [], [], []  # type: ignore[var-annotated]
    for stage, slot in zip(forms.stage_of_slot, forms.slots):
        named = [
            {test: sign * IMPLICIT for clause in option.clauses for test, sign, _ in clause}
            | {test: sign * EXPLICIT for test, sign, _ in option.rows}
            for option in slot
        ]
        tests = {test for option in named for test in option} or {0}
        low, high = min(tests), max(tests) + 1
        slots.append((len(first_mentions), stage, low, high, forms.network.stages[stage].activation.continuous))
        for option in named:
            first_mentions.append(len(mentions) - low)
            mentions += [option.get(test, 0) for test in range(low, high)]
    slots.append((len(first_mentions), len(forms.network.stages), 0, 0, False))
    return np.array(slots, np.int64), np.array(mentions, np.int64), [*first_mentions, 0]


def _starts(groups: Iterable[Sized]) -> Array:
    return np.array([*accumulate(map(len, groups), initial=0)], np.int64)


def _with_sizes(matrix: Matrix, columns: slice = slice(None)) -> Array:
    """Return the rounded values, and sizes that are zero only where the exact value is."""
    poll()
    values = matrix.floats[..., columns]
    sizes = abs(values)
    tiny = sizes < _LEAST_SIZE
    sizes[tiny] = _LEAST_SIZE * (matrix.numerators[..., columns][tiny] != 0)
    return np.array([values, sizes])
