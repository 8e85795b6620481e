"""Trimming a node's range to what nearly all of a box gives, and bounding the share of the box that this leaves out.

With many inputs, only the far corners of a box come near the ends of the range, and yet those ends set the relaxation.
"""

from __future__ import annotations

import numpy as np

from sdn_exact.checker.rationals import like, shortened
from sdn_exact.checker.shares.boxes import Boxes
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import BOUND_GROWTH, TINY

TRIM_LEVELS = 12
LONGEST_TRIMMED_SIDE = 1.2345
"""A side of a range is trimmed only if it is at most this many times the other. The number is no simple ratio."""
TILT, MOST_DEVIATIONS, LEAST_TRIM, LEAST_EXPONENT = 1.1, 6.0, 1e-3, 1e-6


def deviations_of(levels: Array) -> Array:
    """Return how many standard deviations above its mean a form is trimmed, at each level. Level 0 trims nothing."""
    return np.where(levels > 0, 1.25 + levels / 4, 0.0)


def trim(boxes: Boxes, forms: Array, tops: Array, ends: Array, deviations: Array) -> tuple[Array, Array]:
    """Return lower `ends` (boxes, 2 · nodes) for z and then -z, and for each the share of the box where it may fail.

    Each of these lies below its form, whose greatest value is in `tops`. Only ranges around 0 are trimmed.
    """
    others, ends, losses = np.roll(ends, ends.shape[1] // 2, axis=1), ends.copy(), np.zeros_like(ends)
    box, row = np.nonzero((ends > 0) & (ends <= LONGEST_TRIMMED_SIDE * others) & (deviations > 0)[:, None])
    fineness, top = boxes.fineness[box], tops[box, row]
    widths = abs(forms[box, row, :-1]) * boxes.is_even
    reach, deviation = widths.sum(axis=1) / 2, np.sqrt((widths**2 * (1 + 2 * fineness)).sum(axis=1) / 12)
    end = np.maximum(shortened(top - reach + deviations[box] * deviation), 0)
    kept = (end < ends[box, row] - LEAST_TRIM * reach) & (deviation > TINY)
    widths, fineness, reach, deviation, cut = (one[kept] for one in (widths, fineness, reach, deviation, top - end))
    above_mean = np.minimum(reach - cut, MOST_DEVIATIONS * deviation)
    rate = TILT * above_mean / deviation**2 / (1 - (above_mean / reach) ** 2)
    ends[box[kept], row[kept]] = end[kept]
    losses[box[kept], row[kept]] = _chernoff(rate[:, None] * widths, fineness, rate * cut)
    return ends, losses


def _chernoff(widths: Array, fineness: Array, cut: Array) -> Array:
    """Bound the chance that Σ Y < cut, where Y is uniform from 0 to its width, in steps of `fineness` times that.

    It is at most the mean of e^(cut - Σ Y). One Y may count with P(Y < y) <= e^(y + step - 1) / (width + step) instead.
    """
    is_counted = widths > LEAST_EXPONENT  # Leaving a term out only raises the chance.
    widths = np.where(is_counted, widths, 1)
    steps = widths * fineness
    of_step = np.where(steps > 0, -np.expm1(-steps) / np.where(steps > 0, steps, 1), 1)
    factors = np.log(-np.expm1(-widths - steps) / (widths + steps) / of_step)
    gains = steps - 1 - np.log(widths + steps) - factors
    exponent = cut + (factors * is_counted).sum(axis=1) + (gains * is_counted).min(axis=1, initial=0)
    return BOUND_GROWTH * np.exp(like(exponent, np.minimum(exponent, 0))) + TINY
