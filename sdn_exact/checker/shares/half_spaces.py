"""Lower bounds on the share of a box's weight where a linear form is positive."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import lru_cache
from itertools import product

import numpy as np

from sdn_exact.checker.rationals import like, rationals
from sdn_exact.checker.shares.boxes import START, STOP, Boxes
from sdn_exact.encoding.measure import CATEGORY, INTEGER, REAL, Axis
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY, sum_error
from sdn_solvers.stopping import polling

MOST_REAL_AXES = 8
LEAST_SIMPLEX = 1e-7
"""Inclusion and exclusion divides by k! times the product of k widths. Narrow axes go, to keep that above this."""
GRID_SHIFT = (3 - math.sqrt(5)) / 2
"""Taken off the number of cells, so that simple fractions of a form's range do not fall on the edge of one."""
GRID_GUARD = 1e-6


def form_error(forms: Array) -> Array:
    """Bound the rounding in a few sums over each form's terms."""
    return 4 * sum_error(forms.shape[-1] + 8) * (abs(forms) @ np.ones(forms.shape[-1])) + TINY


def has_closed_form(boxes: Boxes) -> Array:
    """Tell for each box whether only a few real axes of even weight vary in it."""
    is_plain = np.array([axis.kind == REAL and not axis.bins for axis in boxes.axes], bool)
    if is_plain.sum() > MOST_REAL_AXES or any(axis.kind == REAL and axis.bins for axis in boxes.axes):
        return np.zeros(len(boxes), bool)
    others = boxes.spans[:, ~is_plain]
    return (others[..., STOP] - others[..., START] == 1).all(axis=1)


def positive_shares(boxes: Boxes, rows: Array, forms: Array, cells: Array) -> Array:
    """Bound the share where each form is positive, on its box among `rows`. A convolution takes that many `cells`."""
    forms = forms.copy()
    forms[:, -1] -= form_error(forms)
    top, bottom = boxes.highest(forms, rows), -boxes.highest(-forms, rows)
    shares, is_cut, is_plain = (
        like(forms, (bottom > 0).astype(float)),
        (top > 0) & (bottom <= 0),
        has_closed_form(boxes)[rows],
    )
    if (chosen := is_cut & is_plain).any():
        reals = [axis.inputs[0] for axis in boxes.axes if axis.kind == REAL]
        shares[chosen] = _by_corners(abs(forms[chosen][:, reals]), top[chosen])
    for i in polling(np.flatnonzero(is_cut & ~is_plain)):
        unit = (top[i] - bottom[i]) / (cells[i] - GRID_SHIFT)
        shares[i] = _by_convolution(boxes, rows[i], forms[i] / unit, -bottom[i] / unit)
    return np.clip(shares, 0, 1)


def _by_corners(widths: Array, top: Array) -> Array:
    """Bound the chance that Σ widths · u < top, for u uniform on the unit cube, by inclusion and exclusion."""
    total = widths.sum(axis=1)
    widths, top, shares = -np.sort(-widths, axis=1) / total[:, None], top / total, np.zeros_like(top)
    divisors = np.cumprod(widths * np.arange(1, widths.shape[1] + 1), axis=1)
    kept = np.logical_and.accumulate(divisors >= LEAST_SIMPLEX, axis=1).sum(axis=1)
    for count in np.unique(kept).tolist():
        rows, corners = kept == count, np.array([*product((0.0, 1.0), repeat=count)])
        reach = top[rows] - widths[rows, count:].sum(axis=1)
        terms = np.maximum(reach[:, None] - widths[rows, :count] @ corners.T, 0) ** count
        error = 2**count * sum_error(2**count + 4 * MOST_REAL_AXES * count)
        shares[rows] = (terms @ (-1) ** corners.sum(axis=1) - error) / divisors[rows, count - 1]
    return shares


def _by_convolution(boxes: Boxes, row: int, slopes: Array, needed: float) -> float:
    """Bound the chance that a form rises more than `needed` above its least value, with each term rounded down."""
    chances, entries = np.ones(1), 0
    for axis, (start, stop) in zip(boxes.axes, boxes.spans[row].tolist()):
        if stop - start > 1 or axis.kind == REAL:
            term = _term(axis, start, stop, slopes)
            chances, entries = np.convolve(chances, term), entries + len(term) + len(axis.bins)
    return like(slopes, chances)[math.floor(needed + GRID_GUARD) + 1 :].sum() - sum_error(16 * entries)


def _term(axis: Axis, start: int, stop: int, slopes: Array) -> Array:
    """Return the chance of each whole part of an axis's term, less its least value."""
    length = stop - start
    knots, below = distribution(axis, start, stop)
    if axis.kind == CATEGORY:
        values = slopes[list(axis.inputs[start:stop])]
        cells = np.floor(values - values.min()).astype(np.int64)
        chances = np.zeros(cells.max() + 1, slopes.dtype)
        np.add.at(chances, cells, np.diff(_interpolated(like(slopes, np.arange(length + 1)), knots, below)))
        return chances
    slope = slopes[axis.inputs[0]]
    if abs(slope) <= 1:
        return np.ones(1)
    # A term reaches j from edges[j] on, counting positions from the end where it is least.
    edges = np.arange(math.floor(abs(slope)) + 1) / abs(slope)
    edges = np.ceil(edges * (length - 1)) if axis.kind == INTEGER else edges * length
    edges = np.append(edges, length)
    return abs(np.diff(_interpolated(edges if slope > 0 else length - edges, knots, below)))


def _interpolated(positions: Array, knots: list[float], values: list[float]) -> Array:
    if positions.dtype != object:
        return np.interp(positions, knots, values)
    rises, lengths = np.diff(rationals(values)), np.diff(rationals(knots))
    shares = (positions[:, None] - rationals(knots[:-1]))[:, lengths > 0] / lengths[lengths > 0]
    return shares.clip(0, 1) @ rises[lengths > 0]


@lru_cache(2**14)
def distribution(axis: Axis, start: int, stop: int) -> tuple[list[float], list[float]]:
    """Return the corners of the share of a span's weight below each position, counted from its start."""
    pieces = axis.pieces(start, stop) if axis.bins else []
    if not pieces:  # A span without weight counts for nothing, whatever its share.
        return [0, stop - start], [0, 1]
    mass, so_far, knots, below = sum(piece.weight for piece in pieces), Fraction(), [], []
    for low, high, weight in pieces:
        knots += [float(low - start), float(high - start)]
        below += [float(so_far / mass), float((so_far := so_far + weight) / mass)]
    return knots, below
