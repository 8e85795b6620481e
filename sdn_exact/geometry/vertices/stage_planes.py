"""Every stage's hyperplanes under many prefixes at once, as planes for the vertex geometry."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.flat_network import flatten
from sdn_exact.geometry.keys import key_at
from sdn_exact.model.activations import Max, Min
from sdn_exact.model.forms import Forms
from sdn_solvers.arrays import distinct, distinct_rows, ranges, slices
from sdn_solvers.matrix import Array
from sdn_solvers.planes import Planes
from sdn_solvers.rounding import HUGE, SLACK_GROWTH, TINY


class FormBatch(NamedTuple):
    """Forms as (prefix, coefficient, neuron), with slacks as `sdn_solvers.rounding` defines them."""

    forms: Array
    slacks: Array


class StagePlanes:
    """Goes through the first `stages` stages in order.

    Under prefix p, the current stage's hyperplane h has the *index* p · hyperplanes + h. A stage's planes follow in
    order of their indices. A stage that picks the best of each group of neurons has a hyperplane for each pair of
    them. With `selecting`, it is a *contest*, which has only the planes given to `select`.
    """

    def __init__(self, forms: Forms, stages: int, selecting: bool = False) -> None:
        self.forms, self.network, self.stages, self.selecting = forms, flatten(forms), stages, selecting
        self.planes = Planes(forms.dimension)
        self.prefixes = np.zeros((1, 0), np.int16)
        self.stage = 0
        self.firsts: list[int] = []
        self._selected: dict[int, Array] = {}  # the indices of each contest's planes
        # Earlier layers' outputs, from the first that a stage after the current one still reads.
        self._carried, self._first_output = FormBatch(np.zeros((1, forms.dimension + 1, 0)), np.zeros((1, 0))), 0
        self.neurons = self._compose(self._carried, 0)
        self._begin_stage()

    def advance(self, prefix: Array, phases: Array) -> Array:
        """Go on to the next stage, given the prefix and phases of each cell. Return each cell's new prefix."""
        rows, places = distinct_rows(np.column_stack([prefix >> 15, prefix & 0x7FFF, phases]).astype(np.int16))
        parents, phases = rows[:, 0].astype(np.int64) << 15 | rows[:, 1], rows[:, 2:]
        self.prefixes = np.hstack([self.prefixes[parents], phases])
        self.stage += 1
        if self.stage < self.stages:
            self._pass_layer(parents, phases)
            self._begin_stage()
        return places

    def is_contest(self, stage: int) -> bool:
        activation = self.forms.network.stages[stage].activation
        return self.selecting and isinstance(activation, Max | Min) and activation.group_size > 2

    def planes_a_prefix(self, stage: int) -> int:
        """Return about how many forms a stage holds for each prefix."""
        width = self.forms.network.stages[stage].affine.width
        return width if self.is_contest(stage) else len(self.forms.stage_hyperplanes[stage])

    def select(self, prefixes: Array, hyperplanes: Array) -> None:
        """Give a contest its planes, all at once."""
        flat = self._flat_hyperplanes()
        indices = self._selected[self.stage] = distinct(prefixes * len(flat) + hyperplanes)
        exact = partial(_exact_hyperplane, self.forms, self.prefixes, self.stage, indices)
        self.planes.add(*self._differences(indices // len(flat), flat[indices % len(flat)]), exact)

    def planes_of(self, prefixes: Array, hyperplanes: Array | int) -> Array:
        """Return the planes of the current stage's hyperplanes, which are numbered from 0."""
        indices = prefixes * len(self.forms.stage_hyperplanes[self.stage]) + hyperplanes
        selected = self._selected.get(self.stage)
        return self.firsts[-1] + (indices if selected is None else np.searchsorted(selected, indices))

    def hyperplane_of(self, planes: Array) -> Array:
        stages = np.searchsorted(self.firsts, planes, side="right") - 1
        indices, first_hyperplanes = planes - np.array(self.firsts)[stages], self.network.stages["first_hyperplane"]
        for stage, selected in self._selected.items():
            indices[stages == stage] = selected[indices[stages == stage]]
        return first_hyperplanes[stages] + indices % np.maximum(np.diff(first_hyperplanes), 1)[stages]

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
        for rows in slices(len(parents), size * max(end - first, self.neurons.slacks.shape[1])):
            outputs = self._activate(parents[rows], phases[rows])
            if self._carried.slacks.size:
                outputs = FormBatch(
                    *(np.concatenate([a[parents[rows]], b], -1) for a, b in zip(self._carried, outputs))
                )
            neurons.forms[rows], neurons.slacks[rows] = self._compose(outputs, first)
            carried.forms[rows], carried.slacks[rows] = (array[..., keep - first :] for array in outputs)
        self.neurons, self._carried, self._first_output = neurons, carried, keep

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

    def _begin_stage(self) -> None:
        self.firsts.append(self.planes.count)
        if self.is_contest(self.stage):
            return
        (z, slacks), hyperplanes = self.neurons, self._flat_hyperplanes()
        self.hyperplanes, self.errors = z, slacks
        if len(hyperplanes) != z.shape[2] or (hyperplanes["minus"] >= 0).any() or hyperplanes["constant_size"].any():
            forms, self.errors = self._differences(np.arange(len(z))[:, None], hyperplanes)
            self.hyperplanes = forms.transpose(0, 2, 1).copy()
        exact = partial(_exact_hyperplane, self.forms, self.prefixes, self.stage, range(self.errors.size))
        self.planes.add(self.hyperplanes.transpose(0, 2, 1), self.errors, exact)

    def _flat_hyperplanes(self) -> Array:
        return self.network.hyperplanes[slice(*self.forms.first_hyperplanes[self.stage : self.stage + 2])]

    @np.errstate(all="ignore")
    def _differences(self, prefixes: Array, hyperplanes: Array) -> tuple[Array, Array]:
        """Return the forms of flat hyperplanes under prefixes, with the coefficients last, and their errors."""
        (z, slacks), first = self.neurons, self.network.stages[self.stage].first_neuron
        plus, minus = hyperplanes["plus"] - first, hyperplanes["minus"] - first
        subtracts, minus = minus >= 0, np.maximum(minus, 0)
        forms = z[prefixes, :, plus] - np.where(subtracts[:, None], z[prefixes, :, minus], 0)
        forms[..., -1] -= hyperplanes["constant"]
        errors = slacks[prefixes, plus] + np.where(subtracts, slacks[prefixes, minus], 0)
        return forms, errors + self.network.rounding * hyperplanes["constant_size"]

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
        z, slacks = self.neurons.forms.take(parents, 0), self.neurons.slacks.take(parents, 0)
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


def _exact_hyperplane(forms: Forms, prefixes: Array, stage: int, indices: range | Array, place: int) -> Array:
    prefix, hyperplane = divmod(int(indices[place]), len(forms.stage_hyperplanes[stage]))
    return forms.stage_forms(key_at(prefixes, prefix), stage).numerators[hyperplane]
