"""Kernels that turn a key into rows and clauses for the compiled search."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.flat_network import FlatNetwork
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.filtered_state import ClauseSolver, push_row
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import HUGE, SLACK_GROWTH, TINY
from sdn_solvers.simplex import Simplex, hyperplane_of, sign_of
from sdn_solvers.vectors import add_multiple, set_multiple

# What adding a phase did, from best to worst. A rule that floats cannot settle is left out: a refutation then stands,
# and a point does not.
ADDED, LEFT_OUT, CONTRADICTED = 0, 1, 2


class Composition(NamedTuple):
    """Float forms under two keys at once, one for each *side* of a wall. Side 1's hyperplanes follow side 0's."""

    neurons: Array
    neuron_slacks: Array
    outputs: Array
    output_slacks: Array
    is_composed: Array  # for each side and stage: whether it has forms...
    prefixes: Array  # ...and the prefix that they are for


def new_composition(network: FlatNetwork) -> Composition:
    totals, width = network.stages[-1], network.bases.shape[1]
    return Composition(
        neurons=np.zeros((2, totals.first_neuron, width)),
        neuron_slacks=np.zeros((2, totals.first_neuron)),
        outputs=np.zeros((2, totals.first_output, width)),
        output_slacks=np.zeros((2, totals.first_output)),
        is_composed=np.zeros((2, len(network.stages)), bool),
        prefixes=np.zeros((2, len(network.stages), len(network.units)), np.int64),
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
def compose(network: FlatNetwork, composition: Composition, lp: Simplex, side: int, stage: int, key: Array) -> None:
    """Put a stage's hyperplanes under `key` into `lp`. The earlier stages must have been composed for the same key."""
    here, after, prefix = network.stages[stage], network.stages[stage + 1], composition.prefixes[side, stage]
    is_current = composition.is_composed[side, stage]
    for unit in range(here.first_unit):
        is_current &= prefix[unit] == key[unit]
        prefix[unit] = key[unit]
    if is_current:
        return
    composition.is_composed[side, stage] = True
    if stage > 0:
        _activate(network, composition, side, stage - 1, key)
    neurons, slacks = composition.neurons[side], composition.neuron_slacks[side]
    outputs, output_slacks = composition.outputs[side], composition.output_slacks[side]
    weight, read_start, read_stop = here.first_weight, here.read_start, here.read_stop
    for neuron in range(here.first_neuron, after.first_neuron):
        slack = network.base_slacks[neuron]
        set_multiple(neurons[neuron], network.bases[neuron], 1.0)
        for output in range(read_start, read_stop):
            if output_slacks[output] != 0:
                slack += _scaled(network.weight_sizes[weight], output_slacks[output])
                add_multiple(neurons[neuron], outputs[output], network.weights[weight])
            weight += 1
        norm = _norm(neurons[neuron])
        slacks[neuron] = _scaled(SLACK_GROWTH, slack + network.rounding * norm) if norm < HUGE else np.inf
    for number in range(here.first_hyperplane, after.first_hyperplane):
        hyperplane, row = network.hyperplanes[number], number + side * len(network.hyperplanes)
        set_multiple(lp.forms[row], neurons[hyperplane.plus], 1.0)
        error = slacks[hyperplane.plus]
        if hyperplane.minus >= 0:
            add_multiple(lp.forms[row], neurons[hyperplane.minus], -1.0)
            error += slacks[hyperplane.minus]
        lp.forms[row, -1] -= hyperplane.constant
        lp.errors[row] = error + network.rounding * hyperplane.constant_size
        lp.norms[row] = _norm(lp.forms[row, :-1])


@inlined
def _activate(network: FlatNetwork, composition: Composition, side: int, stage: int, key: Array) -> None:
    here, after = network.stages[stage], network.stages[stage + 1]
    neurons, slacks = composition.neurons[side], composition.neuron_slacks[side]
    outputs, output_slacks = composition.outputs[side], composition.output_slacks[side]
    for output in range(here.first_output, after.first_output):
        neuron = output - here.first_output + here.first_neuron
        output_slacks[output] = slacks[neuron]
        set_multiple(outputs[output], neurons[neuron], 1.0)
    for unit in range(here.first_unit, after.first_unit):
        phase = network.units[unit].first_phase + key[unit]
        for number in range(network.phases[phase].first_effect, network.phases[phase + 1].first_effect):
            effect = network.effects[number]
            set_multiple(outputs[effect.output], neurons[effect.neuron], effect.scale)
            outputs[effect.output, -1] += effect.offset
            slack = _scaled(effect.scale_size, slacks[effect.neuron])
            output_slacks[effect.output] = slack + network.rounding * effect.offset_size


@subroutine
def add_phase(
    network: FlatNetwork, solver: ClauseSolver, phase: int, side: int, facing: int, only_on_plane: bool
) -> int:
    """Add a phase's rules, on the hyperplanes of `side`, as they stand just off the plane on its side `facing`."""
    lp, plane, outcome = solver.lp, solver.lp.current.plane, ADDED
    for rule in range(network.phases[phase].first_rule, network.phases[phase + 1].first_rule):
        begin = end = solver.clause_starts[solver.counts.clauses]
        satisfied = inconclusive = on_plane = False
        for i in range(network.rule_starts[rule], network.rule_starts[rule + 1]):
            code = network.literals[i].code + 2 * side * len(network.hyperplanes)
            hyperplane = hyperplane_of(code)
            if hyperplane == plane:
                on_plane = True
                satisfied |= sign_of(code) == facing
            elif lp.errors[hyperplane] == 0:  # The form is exactly zero.
                satisfied |= not network.literals[i].strict
            elif _may_vanish(lp, hyperplane, plane):
                inconclusive = True
            else:
                satisfied |= solver.signs[hyperplane] == sign_of(code)
                solver.literals[end] = code
                end += 1
        if (satisfied and not inconclusive) or (only_on_plane and not on_plane):
            continue
        if inconclusive:
            outcome = LEFT_OUT
        elif end == begin or (end == begin + 1 and solver.signs[hyperplane_of(solver.literals[begin])] != 0):
            return CONTRADICTED
        elif end == begin + 1:
            push_row(solver, solver.literals[begin], 0)
        else:
            solver.counts.clauses += 1
            solver.clause_starts[solver.counts.clauses] = end
    return outcome


@inlined
def _may_vanish(lp: Simplex, hyperplane: int, plane: int) -> bool:
    """Return False only if a form is certainly not zero on the whole plane, or without one, on the whole cube."""
    form, error = lp.forms[hyperplane], lp.errors[hyperplane]
    if plane < 0:
        return not lp.norms[hyperplane] + abs(form[-1]) > 2 * error
    other, other_error, pivot = lp.forms[plane], lp.errors[plane], lp.current.steepest_axis
    for j in range(len(form) - 1, -1, -1):
        minor_error = error * (abs(other[pivot]) + abs(other[j]) + 2 * other_error)
        minor_error += other_error * (abs(form[pivot]) + abs(form[j]))
        # Where one product overflows, a fused multiply-add makes the minor infinite even though it is zero.
        if 2 * minor_error + TINY < abs(form[j] * other[pivot] - form[pivot] * other[j]) < np.inf:
            return False
    return True
