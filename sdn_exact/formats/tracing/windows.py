"""Convolution and pooling, on values shaped (samples, channels, *space)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.tracing.algebra import add, divide, extreme, linear, move, total
from sdn_exact.formats.tracing.trace import Traced, Value
from sdn_exact.model.sparse import DENSE_WEIGHTS
from sdn_solvers.matrix import Array

# Negative places, which pick the two zeros appended to the flattened space.
_PADDING, _PAST_PADDING = -1, -2


@dataclass(frozen=True)
class Window:
    """One entry for each spatial axis. `ceil` keeps a last window that runs past the padding."""

    kernel: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    before: Sequence[int]
    after: Sequence[int]
    ceil: bool = False
    transposed: bool = False

    def places(self, space: Sequence[int]) -> Array:
        """Return what each output reads, as indices into the flattened space: (*output space, kernel entries)."""
        if len(space) != len(self.kernel) or min(*self.kernel, *self.strides, *self.dilations) < 1:
            raise ModelError(f"its window {list(self.kernel)} does not fit the shape {list(space)}. Check the input.")
        places, mark = np.zeros((), dtype=int), np.zeros((), dtype=int)
        for axis, size in enumerate(space):
            shape = [1] * 2 * len(space)
            along = self._along(axis, size)
            shape[axis], shape[len(space) + axis] = along.shape
            limits.allowed_shape([places.size, along.size])
            places, mark = places * size + along.reshape(shape), np.minimum(mark, along.reshape(shape))
        return np.where(mark < 0, mark, places).reshape(*places.shape[: len(space)], -1)

    def overhangs(self, space: Sequence[int]) -> bool:
        """Tell whether some window runs past the padding."""
        return any((self._along(axis, size) == _PAST_PADDING).any() for axis, size in enumerate(space))

    def _along(self, axis: int, size: int) -> Array:
        stride, before, after = self.strides[axis], self.before[axis], self.after[axis]
        reach = (self.kernel[axis] - 1) * self.dilations[axis]
        if self.transposed:
            count = (size - 1) * stride + reach + 1 - before - after
        else:
            room = size + before + after - reach - 1
            count = (-(-room // stride) if self.ceil else room // stride) + 1
            if self.ceil and (count - 1) * stride >= size + before:  # No window starts in the padding at the end.
                count -= 1
        outputs, offsets = np.ogrid[tuple(map(slice, limits.allowed_shape([count, self.kernel[axis]])))]
        if self.transposed:
            places, between = np.divmod(outputs + before - offsets * self.dilations[axis], stride)
            return np.where((between == 0) & (places >= 0) & (places < size), places, _PADDING)
        places = outputs * stride - before + offsets * self.dilations[axis]
        return np.select([places >= size + after, (places < 0) | (places >= size)], [_PAST_PADDING, _PADDING], places)


def convolve(x: Value, weights: Value, bias: Value | None, window: Window, groups: int) -> Value:
    """`weights` is (out, in / groups, *kernel), or (in, out / groups, *kernel) for a transposed window."""
    places = window.places(x.shape[2:])
    positions = places.size // places.shape[-1]
    channels = weights.shape[1] * groups if window.transposed else weights.shape[0]
    if isinstance(x, Traced) and positions * channels * math.prod(x.shape[1:]) > DENSE_WEIGHTS:
        limits.within(positions * weights.size, limits.CONVOLUTION_WEIGHTS, "weights in one convolution")
    patches = _read(x, places).reshape(x.shape[0], groups, x.shape[1] // groups, -1, places.shape[-1])
    kernels: Array = np.asarray(weights).reshape(groups, weights.shape[0] // groups, weights.shape[1], -1)
    kernels = kernels.transpose((0, 1, 3, 2) if window.transposed else (0, 2, 3, 1))
    patches = patches.transpose(1, 0, 3, 2, 4).reshape(groups, x.shape[0], patches.shape[3], -1)
    kernels = kernels.reshape(groups, -1, kernels.shape[-1])
    if isinstance(x, Traced) and _suits(bias, kernels):  # As the weight of a 1, it saves a second pass over the layer.
        patches = move(lambda *arrays: np.concatenate(arrays, axis=-1), np.ones((*patches.shape[:-1], 1)), patches)
        kernels, bias = np.concatenate([np.reshape(np.asarray(bias), (groups, 1, -1)), kernels], axis=1), None
    parts = [linear(patches[group], kernel) for group, kernel in enumerate(kernels)]
    result = move(lambda *arrays: np.concatenate(arrays, axis=-1), *parts)
    result = result if bias is None else add(result, bias)
    return result.transpose(0, 2, 1).reshape(x.shape[0], -1, *places.shape[:-1])


def _suits(bias: Value | None, kernels: Array) -> bool:
    """Tell whether a bias is a finite float for each output channel, of the kernels' own type."""
    if not isinstance(bias, np.ndarray) or bias.dtype != kernels.dtype or bias.dtype.kind != "f":
        return False
    return bias.shape == (len(kernels) * kernels.shape[-1],) and bool(np.isfinite(bias).all())


def max_pool(x: Value, window: Window) -> Value:
    places = window.places(x.shape[2:])
    last = places.max(axis=-1, keepdims=True)
    if (last < 0).any():
        raise ModelError("a pooling window holds nothing but padding. Use less padding.")
    # Padding never wins: it repeats a real entry, and goes behind the real ones, where it loses the tie.
    ordered = np.sort(np.where(places < 0, last, places), axis=-1)
    return extreme(_read(x, ordered), [-1])


def average_pool(x: Value, window: Window, count_padding: bool) -> Value:
    places = window.places(x.shape[2:])
    return divide(total(_read(x, places), [-1]), (places >= (_PADDING if count_padding else 0)).sum(axis=-1))


def _read(x: Value, places: Array) -> Value:
    limits.allowed_shape([*x.shape[:2], *places.shape])
    return move(lambda array: np.pad(array.reshape(*x.shape[:2], -1), [(0, 0), (0, 0), (0, 2)])[..., places], x)
