"""The compiled form of `checker.shares.half_spaces`. It allows as much for rounding."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.shares.boxes import START, STOP, Boxes
from sdn_exact.checker.shares.half_spaces import (
    GRID_GUARD,
    GRID_SHIFT,
    LEAST_SIMPLEX,
    MOST_REAL_AXES,
    distribution,
    has_closed_form,
)
from sdn_exact.encoding.measure import CATEGORY, INTEGER, REAL
from sdn_exact.shares.tree import distinct_spans
from sdn_solvers.compiled import call, inlined, kernel, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import ROUNDING, TINY

_KINDS = REAL, INTEGER, CATEGORY
_REAL, _INTEGER, _CATEGORY = range(3)


class _Layout(NamedTuple):
    kinds: Array
    firsts: Array  # where each axis's inputs start in `inputs`
    inputs: Array
    spans: Array
    is_plain: Array
    corners: Array  # of each `distribution`: a position, and the share below it
    corner_ends: Array  # (boxes, axes, 2): which of them belong to a span; none, on an axis without a histogram


class _Scratch(NamedTuple):
    widths: Array  # how far each axis moves the form
    lows: Array
    order: Array
    sums: Array  # one for each corner
    signs: Array
    chances: Array  # (3, cells)


class HalfSpaces:
    """Measures half-spaces in one batch of boxes."""

    def __init__(self, boxes: Boxes) -> None:
        axes, corners, ends = boxes.axes, [np.zeros((0, 2))], np.zeros(boxes.spans.shape, np.int64)
        for number in (number for number, axis in enumerate(axes) if axis.bins):
            spans, places = distinct_spans(boxes.spans[:, number])
            tables = [np.transpose(distribution(axes[number], *span)) for span in spans]
            starts = np.cumsum([sum(map(len, corners)), *map(len, tables)])
            ends[:, number] = np.column_stack([starts[places], starts[places + 1]])
            corners += tables
        self._layout = _Layout(
            np.array([_KINDS.index(axis.kind) for axis in axes], np.int64),
            np.cumsum([0, *(len(axis.inputs) for axis in axes)]),
            np.array([index for axis in axes for index in axis.inputs], np.int64),
            boxes.spans,
            has_closed_form(boxes),
            np.ascontiguousarray(np.concatenate(corners)),
            ends,
        )

    def positive_shares(self, rows: Array, forms: Array, cells: Array) -> Array:
        """Bound the share where each form is positive, on its box among `rows`, convolving that many `cells`."""
        axes, shares = len(self._layout.kinds), np.zeros(len(rows))
        (widths, lows), (sums, signs) = np.empty((2, axes)), np.empty((2, 2**MOST_REAL_AXES))
        chances = np.empty((3, cells.max(initial=0) + axes + 2))
        scratch = _Scratch(widths, lows, np.empty(axes, np.int64), sums, signs, chances)
        call(measure_half_spaces, self._layout, scratch, rows, np.ascontiguousarray(forms), cells, shares)
        return shares


@kernel
def measure_half_spaces(
    layout: _Layout, scratch: _Scratch, rows: Array, forms: Array, cells: Array, out: Array
) -> None:
    for i in range(len(rows)):
        form, spans, size = forms[i], layout.spans[rows[i]], 0.0
        for entry in form:
            size += abs(entry)
        bottom, spread = form[-1] - 4 * (len(form) + 11) * ROUNDING * size - TINY, 0.0
        for axis in range(len(spans)):
            low, high = _term_range(layout, axis, spans[axis], form)
            scratch.lows[axis], scratch.widths[axis] = low, high - low
            bottom, spread = bottom + low, spread + (high - low)
            place = axis
            while place and scratch.widths[scratch.order[place - 1]] < high - low:
                scratch.order[place] = scratch.order[place - 1]
                place -= 1
            scratch.order[place] = axis
        if bottom > 0 or bottom + spread <= 0:
            share = 1.0 if bottom > 0 else 0.0
        elif layout.is_plain[rows[i]]:
            share = _by_corners(scratch, bottom + spread, spread)
        else:
            unit = spread / (cells[i] - GRID_SHIFT)
            share = _by_convolution(layout, scratch, rows[i], form, unit, math.floor(GRID_GUARD - bottom / unit) + 1)
        out[i] = max(share, 0.0)


@inlined
def _term_range(layout: _Layout, axis: int, span: Array, form: Array) -> tuple[float, float]:
    first = layout.firsts[axis]
    if layout.kinds[axis] != _CATEGORY:
        return min(form[layout.inputs[first]], 0.0), max(form[layout.inputs[first]], 0.0)
    low = high = form[layout.inputs[first + span[START]]]
    for index in layout.inputs[first + span[START] : first + span[STOP]]:
        low, high = min(low, form[index]), max(high, form[index])
    return low, high


@subroutine
def _by_corners(scratch: _Scratch, top: float, spread: float) -> float:
    count, divisor, reach, sums, signs = 0, 1.0, top / spread, scratch.sums, scratch.signs
    sums[0], signs[0] = 0.0, 1.0
    for place, axis in enumerate(scratch.order):
        width = scratch.widths[axis] / spread
        if place == count and divisor * width * (count + 1) >= LEAST_SIMPLEX:
            for corner in range(1 << count):
                sums[corner + (1 << count)], signs[corner + (1 << count)] = sums[corner] + width, -signs[corner]
            count += 1
            divisor *= width * count
        else:
            reach -= width
    total = 0.0
    for corner in range(1 << count):
        rest, term = max(reach - sums[corner], 0.0), signs[corner]
        for _ in range(count):
            term *= rest
        total += term
    return (total - (1 << count) * ((1 << count) + 4 * MOST_REAL_AXES * count + 3) * ROUNDING) / divisor


@subroutine
def _by_convolution(layout: _Layout, scratch: _Scratch, box: int, form: Array, unit: float, needed: int) -> float:
    """Convolve the axes in two halves, narrowest first, which keeps the arrays short. Then join the halves."""
    one, other, spare = scratch.chances[0], scratch.chances[1], scratch.chances[2]
    spans, one[0], other[0] = layout.spans[box], 1.0, 1.0
    length, other_length, entries, windows = 1, 1, 0, 0
    for place in range(len(spans) - 1, -1, -1):
        axis = scratch.order[place]
        slope, count = scratch.widths[axis] / unit, spans[axis, STOP] - spans[axis, START]
        first, corners = (
            layout.firsts[axis],
            layout.corners[layout.corner_ends[box, axis, 0] : layout.corner_ends[box, axis, 1]],
        )
        entries += int(slope) + 1 + len(corners)
        if slope <= 1:
            continue
        old, new = one[:length], spare[: length + int(slope)]
        for j in range(len(new)):
            new[j] = 0.0
        if layout.kinds[axis] == _CATEGORY:
            for option, index in enumerate(layout.inputs[first + spans[axis, START] : first + spans[axis, STOP]]):
                chance = _below(corners, option + 1) - _below(corners, option) if len(corners) else 1 / count
                _add_shifted(new, old, int((form[index] - scratch.lows[axis]) / unit), chance)
            entries += count
        elif len(corners):
            rises = form[layout.inputs[first]] > 0
            _add_weighted(new, old, slope, count, corners, layout.kinds[axis] == _INTEGER, rises)
        elif layout.kinds[axis] == _INTEGER:
            _add_integer(new, old, slope, count)
        else:
            _add_uniform(new, old, slope)
            windows += 1
        one, length, other, other_length, spare = other, other_length, spare, len(new), one
    for j in range(other_length - 2, -1, -1):
        other[j] += other[j + 1]
    total = 0.0
    for j in range(max(needed - other_length + 1, 0), length):
        total += one[j] * other[max(needed - j, 0)]
    return total - (16 * entries + 3 + 2.0 * windows * entries * entries) * ROUNDING


@inlined
def _add_shifted(new: Array, old: Array, shift: int, chance: float) -> None:
    target = new[shift : shift + len(old)]
    for j in range(len(target)):
        target[j] += chance * old[j]


@subroutine
def _below(corners: Array, position: float) -> float:
    """Interpolate the share of a span's weight that lies below a position."""
    low, high = 0, len(corners) - 1
    if not corners[low, 0] < position < corners[high, 0]:
        return 0.0 if position <= corners[low, 0] else 1.0
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if corners[middle, 0] <= position else (low, middle)
    along = (position - corners[low, 0]) / (corners[high, 0] - corners[low, 0])
    return corners[low, 1] + along * (corners[high, 1] - corners[low, 1])


@subroutine
def _add_weighted(new: Array, old: Array, slope: float, count: int, corners: Array, whole: bool, rises: bool) -> None:
    edge, before = 0.0, 0.0 if rises else 1.0
    for j in range(int(slope) + 1):
        following = min(np.ceil((j + 1) / slope * (count - 1)) if whole else (j + 1) / slope * count, count)
        if following > edge:
            after = _below(corners, following if rises else count - following)
            _add_shifted(new, old, j, abs(after - before))
            edge, before = following, after


@inlined
def _add_integer(new: Array, old: Array, slope: float, count: int) -> None:
    if count <= slope:
        step = slope / (count - 1)
        for value in range(count):
            _add_shifted(new, old, min(int(value * step), int(slope)), 1 / count)
        return
    edge = 0.0
    for j in range(int(slope) + 1):
        following = min(np.ceil((j + 1) / slope * (count - 1)), count)
        _add_shifted(new, old, j, (following - edge) / count)
        edge = following


@inlined
def _add_uniform(new: Array, old: Array, slope: float) -> None:
    """A running sum of the window, whose error is at most two roundings for each step."""
    whole, window = int(slope), 0.0
    for j in range(len(new)):
        leaving = old[j - whole] if j >= whole else 0.0
        window += (old[j] if j < len(old) else 0.0) - leaving
        new[j] = (window + (slope - whole) * leaving) / slope
