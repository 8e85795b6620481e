"""The search for counterexamples by projected gradient steps, for a formula about one run on a real box.

Each point of a batch has a *target*: an alternative of the formula, and one way to meet each of its demands. The point
climbs the target's *margin*, the least of those comparisons, within the alternative's box. This needs no circuit and
no compiled code. It only proposes: exact evaluation decides.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.alternatives import Alternatives
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.model.numbers import to_float
from sdn_exact.specs.branch_and_bound.float_slice import FloatSlice
from sdn_solvers.matrix import Array, Vector, nearest_float
from sdn_solvers.stopping import polling

_FIRST_STEPS, _STEPS = 20, 80
_PRODUCTS_A_STEP, _FEWEST_POINTS, _MOST_POINTS = 2 * 10**7, 8, 256
_LONGEST_STEP, _SHORTEST_FIRST_STEP, _LAST_STEP = 1.0, 0.05, 0.02  # The last is a share of the first.
_LARGEST_INPUT = 10**30
_MOMENTUM, _LEAST_LEAK = 0.6, 1e-3
_ROOM = 1e-4  # A margin above this share of its terms survives any rounding.
_INWARDS = (0, 1e-6)  # A strict bound excludes the face of its box.


class _Target(NamedTuple):
    alternative: int
    forms: tuple[Form, ...]


class _Climbed(NamedTuple):
    """The best point that one climb reached."""

    margin: float
    target: _Target
    point: Array


def can_attack(claim: ProgramClaim) -> bool:
    space, steps = claim.space, claim.program.value_steps
    is_one_run = [(step.kind, step.forms) for step in steps] == [("run", tuple(map(Form.variable, range(len(space)))))]
    fits_floats = max(map(abs, space.lower + space.upper)) < _LARGEST_INPUT
    return is_one_run and bool(space.free) and fits_floats and not (space.integer or space.one_hot)


class Attack:
    """Each round starts half of its points near the best of those before it. It always takes the same course."""

    def __init__(self, alternatives: Alternatives) -> None:
        self._alternatives, self._claim = alternatives, alternatives.claim
        space = self._claim.space
        self._free = np.array(space.free)
        self._lower, self._upper = (np.array([*map(to_float, ends)]) for ends in (space.lower, space.upper))
        self._constraints = [-Form.of(enumerate(row)) + bound for row, bound in space.constraints]
        self._random = np.random.default_rng(0)
        self._best: list[_Climbed] = []
        self._aimed = 0

    @cached_property
    def _slice(self) -> FloatSlice:
        return FloatSlice(self._claim.network, self._lower, self._free)

    def round(self, numbers: Sequence[int], hint: Vector | None = None) -> Vector | None:
        """Return a point that violates the claim, if a climb in one of these alternatives finds one.

        New climbs start around the `hint`, or else around the centres of their boxes.
        """
        if not numbers:
            return None
        with np.errstate(all="ignore"):
            size = min(max(_PRODUCTS_A_STEP // self._slice.cost, _FEWEST_POINTS), _MOST_POINTS)
            wanted, steps = set(numbers), _STEPS if self._best else _FIRST_STEPS
            parents = [one for one in self._best if one.target.alternative in wanted][: size // 4]
            fresh = [self._target(numbers) for _ in range(size - 2 * len(parents))]
            climbed = self._climb([*fresh, *(one.target for one in 2 * parents)], 2 * parents, hint, steps)
        self._best = sorted([*climbed, *parents], key=lambda one: -one.margin)
        best = max(climbed, key=lambda one: one.margin)
        if not (best.margin >= 0 and np.isfinite(best.point).all()):
            return None
        centre = np.mean(self._boxes([best.target]), axis=0)[:, 0]
        points = (self._exact(best.target, best.point + share * (centre - best.point)) for share in _INWARDS)
        return next((point for point in points if self._claim.is_violated_by((point,))), None)

    def _target(self, numbers: Sequence[int]) -> _Target:
        """Take a few alternatives in turn, and one of many at random."""
        self._aimed += 1
        number = numbers[self._aimed % len(numbers) if len(numbers) <= _MOST_POINTS else self._pick(numbers)]
        demands = self._alternatives.shared.demands + self._alternatives.own[number].demands
        forms = [form for demand in demands if demand for form in demand[self._pick(demand)]]
        return _Target(number, (*forms, *self._constraints))

    def _pick(self, choices: Sequence[object]) -> int:
        return int(self._random.integers(len(choices))) if len(choices) > 1 else 0

    def _climb(
        self, targets: list[_Target], parents: list[_Climbed], hint: Vector | None, steps: int
    ) -> list[_Climbed]:
        """The last targets are those of the `parents`. Stop early once some point is well inside its target."""
        lower, upper = self._boxes(targets)
        margins = _Margins(targets, self._free, self._lower)
        centres = (lower + upper) / 2 if hint is None else np.array([*map(to_float, hint)])[self._free, None]
        points, lengths = self._starts(lower, upper, centres, parents)
        heading = np.zeros(points.shape, np.float32)
        leaks = np.where(np.arange(len(targets)) % 2, _LEAST_LEAK, self._random.random(len(targets))).astype(np.float32)
        best, best_points = np.full(len(targets), -np.inf), points.copy()
        for _ in polling(range(steps)):
            preactivations = self._slice.preactivations(points)
            margin, size, on_inputs, on_outputs = margins.at(points, preactivations[-1])
            is_better = margin > best
            best[is_better], best_points[:, is_better] = margin[is_better], points[:, is_better]
            if (margin > _ROOM * size).any():
                break
            gradient = np.nan_to_num(self._slice.gradient(preactivations, on_outputs, leaks) + on_inputs, copy=False)
            heading = _MOMENTUM * heading + gradient / (abs(gradient).max(axis=0) + np.finfo(np.float32).tiny)
            points = np.minimum(np.maximum(points + lengths * np.sign(heading), lower), upper)
            lengths *= _LAST_STEP ** (1 / steps)
            leaks *= _LAST_STEP ** (1 / steps)
        return [*map(_Climbed, best.tolist(), targets, best_points.T)]

    def _boxes(self, targets: list[_Target]) -> tuple[Array, Array]:
        coordinates = [*map(Form.variable, range(len(self._lower)))]
        lower, upper = self._alternatives.boxes([target.alternative for target in targets], coordinates)
        return np.maximum(lower, self._lower).T[self._free], np.minimum(upper, self._upper).T[self._free]

    def _starts(self, lower: Array, upper: Array, centres: Array, parents: list[_Climbed]) -> tuple[Array, Array]:
        """Return points, from the centres out to the corners or near a parent, and the length of each first step."""
        random, count, widths = self._random, lower.shape[1], upper - lower
        spreads = np.where(np.arange(count) % 4 == 0, 0, np.exp2(random.uniform(-1, 3, count)))
        points = centres + widths * spreads * (random.random(lower.shape) - 0.5)
        lengths = _LONGEST_STEP * _SHORTEST_FIRST_STEP ** random.random(count)
        for column, parent in enumerate(parents, count - len(parents)):
            is_kept = random.random(len(lower)) > 0.5 * random.random() ** 2
            points[is_kept, column] = parent.point[is_kept]
            lengths[column] *= _LAST_STEP ** random.random()
        return points.clip(lower, upper), lengths * widths

    def _exact(self, target: _Target, free: Array) -> Vector:
        """Return the whole point. What rounding put on or past a bound is put exactly on it."""
        space, alternatives = self._claim.space, self._alternatives
        point = list(space.lower)
        for index, x in zip(space.free, free.tolist()):
            if x > self._lower[index]:
                point[index] = Fraction(x) if x < self._upper[index] else space.upper[index]
        for bound in (*alternatives.shared.bounds, *alternatives.own[target.alternative].bounds):
            if bound.ratio_at(point)[0] < 0:
                point[max(bound.terms)] = -bound[ONE] / bound[max(bound.terms)]
        return tuple(point)


class _Margins:
    """The comparisons of a batch's targets, in floats, each scaled so that its largest weight is 1."""

    def __init__(self, targets: list[_Target], free: Array, fixed: Array) -> None:
        forms = dict.fromkeys([Form.number(1), *(form for target in targets for form in target.forms)])
        rows = {form: row for row, form in enumerate(forms)}
        read = sorted({value for form in forms for value in form.terms})
        columns, self._weights = {value: n for n, value in enumerate(read)}, np.zeros((len(rows), len(read)))
        for form, row in rows.items():
            largest = max((abs(weight) for value, weight in form.terms.items() if value != ONE), default=1)
            for value, weight in form.terms.items():
                self._weights[row, columns[value]] = nearest_float(weight, largest)
        self._unread = np.full((len(rows), len(targets)), np.inf)
        for column, target in enumerate(targets):
            self._unread[[rows[form] for form in target.forms] or 0, column] = 0
        values = np.array(read)
        self._values = np.append(fixed, 1)[np.where(values < len(fixed), values, 0), None].repeat(len(targets), axis=1)
        self._is_free, self._is_output = np.isin(values, free), values >= len(fixed)
        self._inputs, self._outputs = np.searchsorted(free, values[self._is_free]), values[self._is_output] - len(fixed)

    def at(self, points: Array, outputs: Array) -> tuple[Array, Array, Array, Array]:
        """Return each point's margin, the size of its terms, and its weights on the free inputs and on the outputs."""
        self._values[self._is_free], self._values[self._is_output] = points[self._inputs], outputs[self._outputs]
        margins = self._weights @ self._values + self._unread
        least = self._weights[margins.argmin(axis=0)].T
        on_inputs, on_outputs = np.zeros(points.shape, np.float32), np.zeros(outputs.shape)
        on_inputs[self._inputs], on_outputs[self._outputs] = least[self._is_free], least[self._is_output]
        return margins.min(axis=0), abs(least * self._values).sum(axis=0), on_inputs, on_outputs
