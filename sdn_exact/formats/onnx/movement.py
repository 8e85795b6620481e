"""Operators that only move or reshape values, and those that make constants and shapes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats.limits import NODES, allowed_shape, within
from sdn_exact.formats.tracing import endings
from sdn_exact.formats.tracing.algebra import move
from sdn_exact.formats.tracing.trace import Traced, Value
from sdn_solvers.matrix import Array


def integers(values: Any) -> list[int]:
    """Read what older opsets give as an attribute and newer ones as an input."""
    return [] if values is None else [int(value) for value in np.asarray(values).flat]


class Unsupported(ModelError):
    """A setting of an operator has no exact counterpart."""


def unsupported(setting: str) -> Unsupported:
    return Unsupported(f"{setting} cannot be represented exactly. Export the model without it.")


def constant(**attributes: Any) -> Array:
    ((kind, value),) = attributes.items()
    return np.asarray(value, np.float32 if kind.startswith("value_float") else None)


def constant_of_shape(shape: Value, *, value: Array | None = None) -> Array:
    return np.full(allowed_shape(integers(shape)), np.float32(0) if value is None else np.reshape(value, ()))


def dropout(x: Value, ratio: Any = None, training_mode: Any = False, *, seed: int = 0, is_test: int = 1) -> Value:
    if np.any(np.asarray(training_mode)):
        raise ModelError("it is in training mode, and so random. Call eval() before exporting.")
    return x


def reshape(x: Value, shape: Any, *, allowzero: int = 0) -> Value:
    return x.reshape(
        [x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(integers(shape))]
    )


def flatten(x: Value, *, axis: int = 1) -> Value:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def squeeze(x: Value, axes: Any = None) -> Value:
    return move(lambda array: array.squeeze(tuple(integers(axes)) or None), x)


def concat(*parts: Value, axis: int) -> Value:
    allowed_shape([sum(part.size for part in parts)])
    return move(lambda *arrays: np.concatenate(arrays, axis), *parts)


def split(x: Value, split: Any = None, *, axis: int = 0, num_outputs: int) -> list[Value]:
    within(num_outputs if split is None else np.size(split), NODES, "outputs")
    sizes = integers(split) or [-(-x.shape[axis] // num_outputs)] * num_outputs
    return [slice_(x, stop - size, stop, axis) for size, stop in zip(sizes, np.cumsum(sizes))]


def slice_(x: Value, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Value:
    starts, index = integers(starts), [slice(None)] * x.ndim
    chosen = zip(integers(axes) or range(len(starts)), starts, integers(ends), integers(steps) or [1] * len(starts))
    for axis, start, stop, step in chosen:
        index[axis] = slice(max(start, -x.shape[axis]), stop, step)  # ONNX starts at 0 where Python gives nothing
    return x[tuple(index)]


def gather(x: Value, indices: Value, *, axis: int = 0) -> Value:
    if isinstance(indices, Traced) and x.ndim == 1 and not isinstance(x, Traced):
        return endings.look_up(indices, x.tolist())
    allowed_shape([x.size // max(x.shape[axis], 1), indices.size])
    return move(lambda array: np.take(array, np.asarray(indices), axis), x)


def gather_elements(x: Value, indices: Value, *, axis: int = 0) -> Value:
    return x[_element_index(indices, axis)]


def gather_nd(x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    allowed_shape([*indices.shape[:-1], *x.shape[batch_dims + indices.shape[-1] :]])
    batch = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return x[(*batch, *np.moveaxis(np.asarray(indices), -1, 0))]


def scatter_elements(x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none") -> Value:
    return _scattered(x, _element_index(indices, axis), updates, reduction)


def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    return _scattered(x, tuple(np.moveaxis(np.asarray(indices), -1, 0)), updates, reduction)


def _element_index(indices: Value, axis: int) -> tuple[Array, ...]:
    index = list(np.indices(indices.shape, sparse=True))
    index[axis] = np.asarray(indices)
    return tuple(index)


def _scattered(x: Value, index: tuple[Array, ...], updates: Value, reduction: str) -> Value:
    def assign(array: Array, values: Array) -> Array:
        array = array.copy()
        array[index] = values
        return array

    if reduction != "none":
        raise unsupported(f"the reduction {reduction!r}")
    return move(assign, x, updates)


def expand(x: Value, shape: Any) -> Value:
    target = allowed_shape(np.broadcast_shapes(x.shape, allowed_shape(integers(shape))))
    return move(lambda array: np.broadcast_to(array, target), x)


def tile(x: Value, repeats: Any) -> Value:
    allowed_shape(size * count for size, count in zip(x.shape, integers(repeats), strict=True))
    return move(lambda array: np.tile(array, integers(repeats)), x)


def pad(x: Value, pads: Any, value: Any = None, axes: Any = None, *, mode: Any = "constant") -> Value:
    widths = np.zeros((x.ndim, 2), dtype=object)
    widths[integers(axes) or slice(None)] = np.array(integers(pads), dtype=object).reshape(2, -1).T
    allowed_shape(widths.sum(axis=1) + x.shape)
    added = np.maximum(widths, 0)
    allowed_shape(added.sum(axis=1) + x.shape)
    crop = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in widths)
    if mode != "constant":
        return move(lambda array: np.pad(array[crop], added.tolist(), mode), x)
    # Cropping comes last, since it may reach past the data into the other side's padding.
    if value is None:
        return move(lambda array: np.pad(array, added.tolist())[crop], x)
    filler = np.asarray(value).reshape(())
    return move(lambda array, entry: np.pad(array, added.tolist(), constant_values=entry.item())[crop], x, filler)


def triangle(x: Value, k: Any = 0, *, upper: int = 1) -> Value:
    return move(lambda array: (np.triu if upper else np.tril)(array, integers(k)[0]), x)


def depth_to_space(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    samples, _, height, width = x.shape
    if mode == "DCR":
        blocks = x.reshape(samples, blocksize, blocksize, -1, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(samples, -1, blocksize, blocksize, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(samples, -1, height * blocksize, width * blocksize)


def space_to_depth(x: Value, *, blocksize: int) -> Value:
    samples, channels, height, width = x.shape
    blocks = x.reshape(samples, channels, height // blocksize, blocksize, width // blocksize, blocksize)
    return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(samples, -1, height // blocksize, width // blocksize)


def resize(x: Value, roi: Any = None, scales: Any = None, sizes: Any = None, **settings: Any) -> Value:
    """Only enlarging by whole factors to the nearest entry, in the conventions under which that repeats each entry."""
    factors = np.divide(integers(sizes), x.shape) if integers(sizes) else np.asarray(roi if scales is None else scales)
    grid = settings.get("coordinate_transformation_mode", "half_pixel")
    rounding = settings.get("nearest_mode", "round_prefer_floor")
    repeats = (grid, rounding) == ("asymmetric", "floor") or (grid == "half_pixel" and rounding.startswith("round"))
    plain = settings.get("mode", "nearest") == "nearest" and not settings.keys() & {"axes"}
    stretched = settings.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    if not (repeats and plain and stretched) or (factors % 1).any():
        raise unsupported("resizing other than by repeating each entry")
    shape = allowed_shape(size * factor for size, factor in zip(x.shape, integers(factors), strict=True))
    return x[np.ix_(*(np.arange(size) // factor for size, factor in zip(shape, integers(factors))))]


OPERATORS: dict[str, Callable[..., Any]] = {
    "Concat": concat,
    "Constant": constant,
    "ConstantOfShape": constant_of_shape,
    "DepthToSpace": depth_to_space,
    "Dropout": dropout,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": gather,
    "GatherElements": gather_elements,
    "GatherND": gather_nd,
    "Identity": lambda x: x,
    "Pad": pad,
    "Reshape": reshape,
    "Resize": resize,
    "ScatterElements": scatter_elements,
    "ScatterND": scatter_nd,
    "Shape": lambda x, *, start=0, end=None: np.array(x.shape[start:end], dtype=np.int64),
    "Size": lambda x: np.array(x.size),
    "Slice": slice_,
    "SpaceToDepth": space_to_depth,
    "Split": split,
    "Squeeze": squeeze,
    "Tile": tile,
    "Transpose": lambda x, *, perm=None: x.transpose(perm),
    "Trilu": triangle,
    "Unsqueeze": lambda x, axes: move(lambda array: np.expand_dims(array, integers(axes)), x),
}
