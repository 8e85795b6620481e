"""Kernels that turn a pattern into rows and clauses for the compiled search."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.flat_network import (
    FIRST_EFFECT,
    FIRST_HYPERPLANE,
    FIRST_NEURON,
    FIRST_OUTPUT,
    FIRST_PHASE,
    FIRST_RULE,
    FIRST_UNIT,
    FIRST_WEIGHT,
    READ_START,
    READ_STOP,
    Tables,
)
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.filtered_search import CLAUSES, PLANE, Solver, push_row
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import HUGE, SLACK_GROWTH, TINY
from sdn_solvers.simplex import Simplex, sign_of
from sdn_solvers.vectors import add_multiple, set_multiple

# What adding a phase did. A rule that floats cannot settle is left out: a refutation stands, a point does not.
ADDED, LEFT_OUT, CONTRADICTED = 0, 1, 2


class Composer(NamedTuple):
    """Float forms under two patterns at once. Side 1's tests are numbered after side 0's."""

    neurons: Array
    neuron_slacks: Array
    outputs: Array
    output_slacks: Array
    held: Array  # for each side and stage: the prefix that its forms are for, or -1 in the last place


def new_composer(net: Tables) -> Composer:
    totals, width = net.stages[-1], net.bases.shape[1]
    neurons, outputs = totals[FIRST_NEURON], totals[FIRST_OUTPUT]
    held = np.full((2, len(net.stages), len(net.units)), -1)
    return Composer(
        np.zeros((2, neurons, width)),
        np.zeros((2, neurons)),
        np.zeros((2, outputs, width)),
        np.zeros((2, outputs)),
        held,
    )


@inlined
def _norm(form: Array) -> float:
    total = 0.0
    for j in range(len(form)):
        total += abs(form[j])
    return total


@inlined
def _scaled(size: float, slack: float) -> float:
    """Zero only if a factor is, so that a slack of zero means an exact zero."""
    return size * slack + TINY if size != 0 and slack != 0 else 0.0


@subroutine
def compose(net: Tables, composer: Composer, lp: Simplex, side: int, stage: int, key: Array) -> None:
    """Put a stage's tests under `key` into `lp`. The earlier stages must have been composed for the same key."""
    here, after, held = net.stages[stage], net.stages[stage + 1], composer.held[side, stage]
    same = held[-1] == 0
    for unit in range(here[FIRST_UNIT]):
        same &= held[unit] == key[unit]
        held[unit] = key[unit]
    if same:
        return
    held[-1] = 0
    if stage > 0:
        _activate(net, composer, side, stage - 1, key)
    neurons, slacks = composer.neurons[side], composer.neuron_slacks[side]
    outputs, output_slacks = composer.outputs[side], composer.output_slacks[side]
    weight = here[FIRST_WEIGHT]
    for neuron in range(here[FIRST_NEURON], after[FIRST_NEURON]):
        slack = net.base_slacks[neuron]
        set_multiple(neurons[neuron], net.bases[neuron], 1.0)
        for output in range(here[READ_START], here[READ_STOP]):
            if output_slacks[output] != 0:
                slack += _scaled(net.weights[1, weight], output_slacks[output])
                add_multiple(neurons[neuron], outputs[output], net.weights[0, weight])
            weight += 1
        norm = _norm(neurons[neuron])
        slacks[neuron] = _scaled(SLACK_GROWTH, slack + net.rounding * norm) if norm < HUGE else np.inf
    for hyperplane in range(here[FIRST_HYPERPLANE], after[FIRST_HYPERPLANE]):
        plus, minus, row = (
            net.hyperplanes[hyperplane, 0],
            net.hyperplanes[hyperplane, 1],
            hyperplane + side * len(net.hyperplanes),
        )
        set_multiple(lp.forms[row], neurons[plus], 1.0)
        if minus >= 0:
            add_multiple(lp.forms[row], neurons[minus], -1.0)
        lp.forms[row, -1] -= net.constants[0, hyperplane]
        lp.errors[row] = (
            slacks[plus] + (slacks[minus] if minus >= 0 else 0.0) + net.rounding * net.constants[1, hyperplane]
        )
        lp.norms[row] = _norm(lp.forms[row, :-1])


@inlined
def _activate(net: Tables, composer: Composer, side: int, stage: int, key: Array) -> None:
    here, after = net.stages[stage], net.stages[stage + 1]
    neurons, slacks = composer.neurons[side], composer.neuron_slacks[side]
    outputs, output_slacks = composer.outputs[side], composer.output_slacks[side]
    for output in range(here[FIRST_OUTPUT], after[FIRST_OUTPUT]):
        neuron = output - here[FIRST_OUTPUT] + here[FIRST_NEURON]
        output_slacks[output] = slacks[neuron]
        set_multiple(outputs[output], neurons[neuron], 1.0)
    for unit in range(here[FIRST_UNIT], after[FIRST_UNIT]):
        phase = net.units[unit, FIRST_PHASE] + key[unit]
        for effect in range(net.phases[phase, FIRST_EFFECT], net.phases[phase + 1, FIRST_EFFECT]):
            output, neuron = net.effects[effect, 0], net.effects[effect, 1]
            set_multiple(outputs[output], neurons[neuron], net.effect_values[0, effect, 0])
            outputs[output, -1] += net.effect_values[0, effect, 1]
            slack = _scaled(net.effect_values[1, effect, 0], slacks[neuron])
            output_slacks[output] = slack + net.rounding * net.effect_values[1, effect, 1]


@subroutine
def add_phase(net: Tables, solver: Solver, phase: int, side: int, facing: int, only_on_plane: bool) -> int:
    """Add a phase's rules, on the tests of `side`, as they stand where the plane's test has the sign `facing`."""
    lp, plane, outcome = solver.lp, solver.counts[PLANE], ADDED
    for rule in range(net.phases[phase, FIRST_RULE], net.phases[phase + 1, FIRST_RULE]):
        begin = end = solver.clause_starts[solver.counts[CLAUSES]]
        satisfied = doubtful = on_plane = False
        for i in range(net.rule_starts[rule], net.rule_starts[rule + 1]):
            code = (net.literals[i] >> 1) + 2 * side * len(net.hyperplanes)
            hyperplane = code >> 1
            if hyperplane == plane:
                on_plane = True
                satisfied |= sign_of(code) == facing
            elif lp.errors[hyperplane] == 0:
                satisfied |= not net.literals[i] & 1
            elif _may_vanish(lp, hyperplane, plane):
                doubtful = True
            else:
                satisfied |= solver.signs[hyperplane] == sign_of(code)
                solver.literals[end] = code
                end += 1
        if (satisfied and not doubtful) or (only_on_plane and not on_plane):
            continue
        if doubtful:
            outcome = LEFT_OUT
        elif end == begin or (end == begin + 1 and solver.signs[solver.literals[begin] >> 1] != 0):
            return CONTRADICTED
        elif end == begin + 1:
            push_row(solver, solver.literals[begin], 0)
        else:
            solver.counts[CLAUSES] += 1
            solver.clause_starts[solver.counts[CLAUSES]] = end
    return outcome


@inlined
def _may_vanish(lp: Simplex, hyperplane: int, plane: int) -> bool:
    """Return False only if the test is certainly not zero on the whole plane, or on the whole cube."""
    form, error = lp.forms[hyperplane], lp.errors[hyperplane]
    if plane < 0:
        return not lp.norms[hyperplane] + abs(form[-1]) > 2 * error
    other, other_error, pivot = lp.forms[plane], lp.errors[plane], lp.steepest[0]
    for j in range(len(form) - 1, -1, -1):
        doubt = error * (abs(other[pivot]) + abs(other[j]) + 2 * other_error) + other_error * (
            abs(form[pivot]) + abs(form[j])
        )
        # Where one product overflows, a fused multiply-add makes the minor infinite even though it is zero.
        if 2 * doubt + TINY < abs(form[j] * other[pivot] - form[pivot] * other[j]) < np.inf:
            return False
    return True
