"""Batches of boxes, and linear forms on them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sdn_exact.checker.rationals import rationals
from sdn_exact.encoding.measure import CATEGORY, INTEGER, Axis
from sdn_solvers.matrix import Array

START, STOP = 0, 1


def whole_domain(axes: Sequence[Axis]) -> Array:
    """Return the spans of one box. Spans are an integer array (boxes, axes, 2), of each START and STOP."""
    return np.array([(0, axis.size) for axis in axes], np.int64).reshape(1, len(axes), 2)


def halves(spans: Array, cuts: Array) -> Array:
    """Cut each box on its axis, and return the lower and then the upper half of each in turn."""
    rows, both = np.arange(len(spans)), np.repeat(spans, 2, axis=0)
    both[2 * rows, cuts, STOP] = both[2 * rows + 1, cuts, START] = spans[rows, cuts].sum(axis=1) // 2
    return both


class Boxes:
    """In each box, input i of the circuit is origin[i] + width[i] · t[i], with t[i] in [0, 1]. These floats are exact.

    A *form* is an array whose last axis holds a slope for each t[i], and then a constant. In a one-hot group, t is 1
    for just one of the `allowed` inputs. Where an input `is_even`, t is uniform, in steps of `fineness` if not 0.
    Without `floats` the arrays hold rationals, and so does everything that is worked out from them.
    """

    def __init__(self, axes: Sequence[Axis], spans: Array, floats: bool = True) -> None:
        self.axes, self.spans = axes, spans
        shape = len(spans), sum(len(axis.inputs) for axis in axes)
        self.origin, self.width, self.allowed = np.zeros(shape), np.zeros(shape), np.ones(shape, bool)
        self.fineness, self.is_even = np.zeros(shape), np.zeros(shape[1], bool)
        self.groups = [list(axis.inputs) for axis in axes if axis.kind == CATEGORY]
        self.singles = [axis.inputs[0] for axis in axes if axis.kind != CATEGORY]
        for axis, (start, stop) in zip(axes, spans.transpose(1, 2, 0)[..., None]):
            inputs = list(axis.inputs)
            if axis.kind == CATEGORY:
                self.allowed[:, inputs] = allowed = (start <= np.arange(axis.size)) & (np.arange(axis.size) < stop)
                self.origin[:, inputs] = allowed & (stop - start == 1)
                self.width[:, inputs] = allowed & (stop - start > 1)
            else:
                last = stop - 1 if axis.kind == INTEGER else stop
                self.origin[:, inputs], self.width[:, inputs] = start * axis.step, (last - start) * axis.step
                self.fineness[:, inputs], self.is_even[inputs] = (
                    (stop - last) / np.maximum(last - start, 1),
                    not axis.bins,
                )
        if not floats:
            self.origin, self.width, self.fineness = map(rationals, (self.origin, self.width, self.fineness))

    def __len__(self) -> int:
        return len(self.spans)

    def forms(self, weights: Array, constants: Array) -> Array:
        """Turn weights (boxes, rows, inputs) on the circuit's inputs, and constants (boxes, rows), into forms."""
        shifted = constants[..., None] + weights @ self.origin[..., None]
        return np.concatenate([weights * self.width[:, None], shifted], axis=2)

    def highest(self, forms: Array, rows: Array | slice = slice(None)) -> Array:
        """Return the greatest value of forms (boxes, ..., inputs + 1), each on its box among `rows`."""
        slopes = forms[..., self.singles] if self.groups else forms[..., :-1]
        total = forms[..., -1] + np.maximum(slopes, 0) @ np.ones(len(self.singles))
        for group in self.groups:
            allowed = np.expand_dims(self.allowed[rows][:, group], tuple(range(1, forms.ndim - 1)))
            total += np.where(allowed, forms[..., group], -np.inf).max(axis=-1)
        return total
