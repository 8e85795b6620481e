"""Regions and edges of a generic chain of ReLU-like layers, from the vertices of its arrangement alone."""

from __future__ import annotations

from fractions import Fraction
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sdn_exact.model.activations import Abs, LeakyRelu, Relu
from sdn_exact.model.forms import Forms
from sdn_exact.runtime.work import Work
from sdn_solvers.arrangement import Arrangement, Enclosure, Unsuitable
from sdn_solvers.arrays import distinct_pairs, slices
from sdn_solvers.elimination import solve
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.rounding import SLACK_GROWTH, TINY, composition_error

_MOST_CLASSES = 32  # Each class takes a step over all the vertices.
# What a vertex takes at the peak: for each neuron of a layer, and for each input while its edges are paired.
_BYTES_A_NEURON, _BYTES_AN_INPUT = 32, 150


class _Step(NamedTuple):
    """An affine map of the step before. The first `hinges` values are multiplied by `slope` where they are negative."""

    matrix: Matrix
    hinges: int
    slope: Fraction

    @property
    def bytes(self) -> int:
        return -(-self.hinges // 8)


class RegionGraph(NamedTuple):
    keys: Array
    edges: Array
    cell_vertices: int  # about how many vertices the cells would have, if each held its own


def region_graph(forms: Forms, has_classes: bool, work: Work, most_vertices: int, room: int) -> RegionGraph | None:
    """Return the regions and their edges; or None if the network is of another kind, degenerate or too large.

    `room` is in bytes.
    """
    steps = _steps(forms, has_classes)
    if not steps:
        return None
    each = _BYTES_A_NEURON * max(len(step.matrix) for step in steps) + _BYTES_AN_INPUT * forms.dimension
    arrangement = Arrangement(forms.dimension, sum(step.bytes for step in steps), min(most_vertices, room // each))
    parts = [Enclosure(arrangement.corners, np.zeros_like(arrangement.corners))]
    try:
        with work.bar("regions", "steps", len(steps)) as advance:
            for number, step in enumerate(steps):
                parts = [_mapped(parts, steps[number - 1] if number else None, step.matrix)]
                parts = arrangement.cut(parts[0], step.hinges, partial(_exact_values, steps[: number + 1]))
                advance(1)
        del parts
        cells = arrangement.cells()
    except Unsuitable:
        return None
    keys, regions = _keys(cells.positive, steps, len(forms.network.layers))
    cell_vertices = int((1 << (arrangement.vertices.planes >= 0).sum(1)).sum())
    return RegionGraph(keys, distinct_pairs(regions.take(cells.pairs)), cell_vertices)


def _steps(forms: Forms, has_classes: bool) -> list[_Step]:
    """Return a step for each layer, and those that choose the class; or none, if the network is no such chain."""
    network, steps = forms.network, []
    stages = network.stages if has_classes else network.layers
    for number, stage in enumerate(stages):
        if number and (stage.affine.start, stage.affine.stop) != network.first_signals[number - 1 : number + 1]:
            return []
        matrix = stage.affine.matrix if number else forms.preactivations((), 0)
        if isinstance(stage.activation, Relu | LeakyRelu | Abs):
            steps.append(_Step(matrix, len(matrix), stage.activation.slope))
        elif number == len(network.layers) and len(matrix) <= _MOST_CLASSES:
            steps += _tournament(-matrix if network.argmin else matrix)
        else:
            return []
    return steps


def _tournament(outputs: Matrix) -> list[_Step]:
    """Let each class in turn meet the best of those before it. The last whose lead is positive wins.

    The planes where two classes tie are not generic, since three meet wherever two do. These are.
    """
    leads = [outputs[1:] - outputs[:1]]
    for waiting in range(len(outputs) - 2, 0, -1):  # Each lead falls by what the last class gained.
        leads.append(Matrix.from_floats(np.column_stack([-np.ones(waiting), np.eye(waiting), np.zeros(waiting)])))
    return [_Step(matrix, 1, Fraction(0)) for matrix in leads]


@np.errstate(all="ignore")
def _mapped(parts: list[Enclosure], step: _Step | None, matrix: Matrix) -> Enclosure:
    """Apply the hinges of a step, in place, and then an affine map. The bound is that for composed forms."""
    weights, biases = matrix.floats[:, :-1].T, matrix.floats[:, -1]
    sizes, rounding = SLACK_GROWTH * (abs(weights) + TINY), composition_error(len(weights), 0)
    least_errors, done = rounding * abs(biases) + TINY * (1 + sizes.sum(0)), 0
    values, errors = np.empty((2, sum(len(part.values) for part in parts), len(matrix)))
    for part in parts:
        for batch in slices(len(part.values), 4 * len(weights)):
            inputs, input_errors = part.values[batch], part.errors[batch]
            if step:
                _activate(inputs[:, : step.hinges], input_errors[:, : step.hinges], step.slope)
            rows, done = slice(done, done + len(inputs)), done + len(inputs)
            np.add(inputs @ weights, biases, out=values[rows])
            np.add((input_errors + rounding * abs(inputs)) @ sizes, least_errors, out=errors[rows])
    return Enclosure(values, errors)


def _activate(values: Array, errors: Array, slope: Fraction) -> None:
    """Every sign is already proved, so the exact value takes the same side of the hinge."""
    is_positive = values > 0
    if not slope:
        values *= is_positive
        errors *= is_positive
        return
    [factor] = Matrix.of([slope]).floats
    if not abs(factor) > TINY:
        raise Unsuitable
    factors = np.where(is_positive, 1.0, factor)
    values *= factors
    errors *= abs(factors)


def _exact_values(steps: list[_Step], planes: Array, positive: Array) -> Array:
    """Return the last step's values at a vertex, correctly rounded. See `ExactValues`."""
    size, signs, first = len(planes), np.unpackbits(positive).tolist(), 0
    # Side 2j - 2d is where coordinate j is -1, and the next is where it is 1.
    rows = [[int(j == side // 2 + size) for j in range(size)] + [1 - 2 * (side % 2)] for side in planes[planes < 0]]
    outputs = Matrix.identity(size, size + 1)
    for step in steps:
        forms = step.matrix @ Matrix.join([outputs, Matrix.identity(size + 1)[-1:]])
        rows += forms.numerators[planes[(first <= planes) & (planes < first + step.hinges)] - first].tolist()
        factors = [step.slope if i < step.hinges and not signs[first + i] else 1 for i in range(len(forms))]
        outputs, first = forms * Matrix.of(factors)[:, None], first + 8 * step.bytes
    system = np.array([[*map(int, row)] for row in rows], object)
    point = solve(system[:, :-1], -system[:, -1])
    return (forms @ Matrix.join([point, Matrix.of([1])])).floats


def _keys(positive: Array, steps: list[_Step], layers: int) -> tuple[Array, Array]:
    """Return the sorted keys, and each cell's place among them. The cells' bytes are overwritten."""
    starts = [*accumulate((step.bytes for step in steps), initial=0)]
    end, has_classes = starts[layers], len(steps) > layers
    if has_classes:  # The class takes the place of its steps' bytes, of which one bit each is in use.
        labels = ((positive[:, end : starts[-1]] >> 7) * np.arange(1, len(steps) - layers + 1)).max(1)
        positive[:, end], positive[:, end + 1 :] = labels, 0
    words = positive.view(">u8")[:, : (end + has_classes + 7) // 8].astype(np.uint64)
    order = np.lexsort(words.T[::-1])
    words = words.take(order, 0)
    is_first = np.concatenate([[True], (words[1:] != words[:-1]).any(1)])
    places, packed = np.empty_like(order), positive.take(order[is_first], 0)
    places[order] = np.cumsum(is_first) - 1
    columns = [np.unpackbits(packed[:, at:], axis=1, count=step.hinges) for at, step in zip(starts, steps[:layers])]
    if has_classes:
        columns.append(packed[:, end, None])
    return np.concatenate(columns, axis=1, dtype=np.int16), places
