"""Every stage's hyperplanes under many prefixes at once, as planes for the vertex geometry."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.flat_network import flatten
from sdn_exact.geometry.keys import key_at
from sdn_exact.model.forms import Forms
from sdn_solvers.arrays import distinct_rows, ranges, slices
from sdn_solvers.matrix import Array
from sdn_solvers.planes import Planes
from sdn_solvers.rounding import HUGE, SLACK_GROWTH, TINY


class FormBatch(NamedTuple):
    """Forms as (prefix, coefficient, neuron), with slacks as `sdn_solvers.rounding` defines them."""

    forms: Array
    slacks: Array


class StagePlanes:
    """Goes through the first `stages` stages in order.

    Under prefix p, the current stage's hyperplane h is plane `firsts[-1] + p · hyperplanes + h`.
    """

    def __init__(self, forms: Forms, stages: int) -> None:
        self.forms, self.network, self.stages = forms, flatten(forms), stages
        self.planes = Planes(forms.dimension)
        self.prefixes = np.zeros((1, 0), np.int16)
        self.stage = 0
        self.firsts: list[int] = []
        # Earlier layers' outputs, from the first that a stage after the current one still reads.
        self._carried, self._first_output = FormBatch(np.zeros((1, forms.dimension + 1, 0)), np.zeros((1, 0))), 0
        self._neurons = self._compose(self._carried, 0)
        self._add_hyperplanes()

    def advance(self, prefix: Array, phases: Array) -> Array:
        """Go on to the next stage, given the prefix and phases of each cell. Return each cell's new prefix."""
        rows, places = distinct_rows(np.column_stack([prefix >> 15, prefix & 0x7FFF, phases]).astype(np.int16))
        parents, phases = rows[:, 0].astype(np.int64) << 15 | rows[:, 1], rows[:, 2:]
        self.prefixes = np.hstack([self.prefixes[parents], phases])
        self.stage += 1
        if self.stage < self.stages:
            self._pass_layer(parents, phases)
            self._add_hyperplanes()
        return places

    def hyperplane_of(self, planes: Array) -> Array:
        stage = np.searchsorted(self.firsts, planes, side="right") - 1
        first_hyperplanes = self.network.stages["first_hyperplane"]
        return (
            first_hyperplanes[stage]
            + (planes - np.array(self.firsts)[stage]) % np.maximum(np.diff(first_hyperplanes), 1)[stage]
        )

    def _pass_layer(self, parents: Array, phases: Array) -> None:
        """Work out the new stage's neurons a few prefixes at a time, so that the layer's outputs stay in the cache."""
        stages, size = self.network.stages, self.forms.dimension + 1
        later, end = stages[self.stage + 1 : self.stages], stages["first_output"][self.stage]
        keep = later["read_start"][later["read_stop"] > later["read_start"]].min(initial=end)
        first = self._first_output
        neurons, carried = (
            FormBatch(np.empty((len(parents), size, width)), np.empty((len(parents), width)))
            for width in (self.forms.network.stages[self.stage].affine.width, end - keep)
        )
        for rows in slices(len(parents), size * max(end - first, self._neurons.slacks.shape[1])):
            outputs = self._activate(parents[rows], phases[rows])
            if self._carried.slacks.size:
                outputs = FormBatch(
                    *(np.concatenate([a[parents[rows]], b], -1) for a, b in zip(self._carried, outputs))
                )
            neurons.forms[rows], neurons.slacks[rows] = self._compose(outputs, first)
            carried.forms[rows], carried.slacks[rows] = (array[..., keep - first :] for array in outputs)
        self._neurons, self._carried, self._first_output = neurons, carried, keep

    @np.errstate(all="ignore")
    def _compose(self, outputs: FormBatch, first_output: int) -> FormBatch:
        network, (here, after) = self.network, self.network.stages[self.stage : self.stage + 2]
        neurons = slice(here.first_neuron, after.first_neuron)
        width, read = neurons.stop - neurons.start, here.read_stop - here.read_start
        window = slice(here.read_start - first_output, here.read_stop - first_output) if read else slice(0)
        own = slice(here.first_weight, after.first_weight)
        weights, sizes = network.weights[own].reshape(width, read), network.weight_sizes[own].reshape(width, read)
        count, size = outputs.forms.shape[:2]
        z = (outputs.forms[:, :, window].reshape(count * size, read) @ weights.T).reshape(count, size, width)
        z += network.bases[neurons].T
        # The floor keeps products from underflowing, so that a slack of zero means an exact zero.
        slacks = _floored(outputs.slacks[:, window]) @ _floored(sizes).T + network.base_slacks[neurons]
        norms = np.einsum("pjn->pn", abs(z))
        return FormBatch(z, np.where(norms < HUGE, SLACK_GROWTH * (slacks + network.rounding * norms), np.inf))

    @np.errstate(all="ignore")
    def _add_hyperplanes(self) -> None:
        network, (here, after), (z, slacks) = (
            self.network,
            self.network.stages[self.stage : self.stage + 2],
            self._neurons,
        )
        hyperplanes = network.hyperplanes[here.first_hyperplane : after.first_hyperplane]
        plus, minus = hyperplanes["plus"] - here.first_neuron, hyperplanes["minus"] - here.first_neuron
        self.hyperplanes, self.errors = z, slacks
        if len(plus) != z.shape[2] or (minus >= 0).any() or hyperplanes["constant_size"].any():
            subtracts, minus = minus >= 0, np.maximum(minus, 0)
            self.hyperplanes = z[:, :, plus] - np.where(subtracts, z[:, :, minus], 0)
            self.hyperplanes[:, -1] -= hyperplanes["constant"]
            self.errors = slacks[:, plus] + np.where(subtracts, slacks[:, minus], 0)
            self.errors += network.rounding * hyperplanes["constant_size"]
        exact = partial(_exact_hyperplane, self.forms, self.prefixes, self.stage)
        self.firsts.append(self.planes.add(self.hyperplanes.transpose(0, 2, 1), self.errors, exact))

    @np.errstate(all="ignore")
    def _activate(self, parents: Array, phases: Array) -> FormBatch:
        network, (here, after) = self.network, self.network.stages[self.stage - 1 : self.stage + 1]
        width = after.first_output - here.first_output
        first_phases = network.units["first_phase"][here.first_unit : after.first_unit + 1]
        first_effects = network.phases["first_effect"][first_phases[0] : first_phases[-1] + 1]
        chosen, counts = phases + (first_phases[:-1] - first_phases[0]), np.diff(first_effects)
        outputs, sources = network.effects["output"] - here.first_output, network.effects["neuron"] - here.first_neuron
        own = slice(first_effects[0], first_effects[-1])
        # Each output takes one effect; the first `width` of these stand for "unchanged".
        unit_of = np.repeat(np.arange(phases.shape[1]), np.diff(first_phases))
        if phases.shape[1] == width and np.array_equal(outputs[own], np.repeat(unit_of, counts)):
            which = np.where(counts, width + first_effects[:-1], unit_of).take(chosen)
        else:
            counts = counts.take(chosen)
            effects = ranges(first_effects.take(chosen).ravel(), counts.ravel())
            which = np.tile(np.arange(width), (len(parents), 1))
            which[np.repeat(np.arange(len(parents)), counts.sum(1)), outputs.take(effects)] = width + effects
        scales, scale_sizes = (np.append(np.ones(width), network.effects[name]) for name in ("scale", "scale_size"))
        offsets, offset_sizes = (
            np.append(np.zeros(width), network.effects[name]) for name in ("offset", "offset_size")
        )
        z, slacks = self._neurons.forms.take(parents, 0), self._neurons.slacks.take(parents, 0)
        if not np.array_equal(outputs[own], sources[own]) or width != z.shape[2]:
            sources = np.concatenate([np.arange(width), sources]).take(which)
            z, slacks = np.take_along_axis(z, sources[:, None], 2), np.take_along_axis(slacks, sources, 1)
        z *= scales.take(which)[:, None]
        slacks = _floored(slacks) * _floored(scale_sizes).take(which)
        if offset_sizes.any():
            z[:, -1] += offsets.take(which)
            slacks += network.rounding * offset_sizes.take(which)
        return FormBatch(z, slacks)


def _floored(values: Array) -> Array:
    return values + np.where(values != 0, TINY, 0.0)


def _exact_hyperplane(forms: Forms, prefixes: Array, stage: int, index: int) -> Array:
    prefix, hyperplane = divmod(index, len(forms.stage_hyperplanes[stage]))
    return forms.stage_forms(key_at(prefixes, prefix), stage).numerators[hyperplane]
