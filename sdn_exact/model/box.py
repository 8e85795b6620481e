"""The domain: a closed box of inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from sdn_exact.errors import DomainError
from sdn_exact.model.numbers import exact, exact_text, short_text, to_float
from sdn_solvers.matrix import Array, Matrix, Vector


def exact_vector(values: Any, what: str) -> Vector:
    """Read one number, or an array of any shape, as a flat exact vector."""
    values = values.tolist() if hasattr(values, "tolist") else values
    return tuple(exact(value, what, DomainError) for value in np.array(values, dtype=object).flat)


@dataclass(frozen=True, init=False)
class Box:
    """The inputs x with lower <= x <= upper. A single number stands for every input.

    An input whose bounds are equal is fixed; the rest are *free*. Searches work in *cube coordinates*, which map the
    free inputs onto [-1, 1]. `integer` and `one_hot` inputs are honoured by specifications alone.
    """

    lower: Vector
    upper: Vector
    names: tuple[str, ...] | None
    integer: tuple[int, ...]
    one_hot: tuple[tuple[int, ...], ...]

    def __init__(
        self,
        lower: Any,
        upper: Any,
        names: Iterable[str] | None = None,
        integer: Iterable[int] = (),
        one_hot: Iterable[Iterable[int]] = (),
    ) -> None:
        lows, highs = exact_vector(lower, "A lower bound"), exact_vector(upper, "An upper bound")
        labels = None if names is None else tuple(map(str, names))
        size = max(len(lows), len(highs), len(labels or ()))
        if not size or {len(lows), len(highs)} - {1, size} or (labels is not None and len(labels) != size):
            raise DomainError(
                f"The domain has {len(lows)} lower and {len(highs)} upper bounds"
                f"{'' if labels is None else f' and {len(labels)} names'}. Give one number, or one for each input."
            )
        self.__dict__.update(
            lower=lows * (size // len(lows)),
            upper=highs * (size // len(highs)),
            names=labels,
            integer=tuple(integer),
            one_hot=tuple(map(tuple, one_hot)),
        )
        for name, low, high in zip(self.input_names, self.lower, self.upper):
            if low > high:
                raise DomainError(
                    f"The lower bound of {name}, {exact_text(low)}, is above its upper bound, {exact_text(high)}. "
                    "Swap them."
                )

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def input_names(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{i}" for i in range(len(self)))

    @cached_property
    def free(self) -> tuple[int, ...]:
        return tuple(i for i in range(len(self)) if self.lower[i] < self.upper[i])

    @cached_property
    def center(self) -> Vector:
        return tuple((low + high) / 2 for low, high in zip(self.lower, self.upper))

    @cached_property
    def half_widths(self) -> Vector:
        """One for each free input."""
        return tuple((self.upper[i] - self.lower[i]) / 2 for i in self.free)

    def fitted(self, inputs: int, names: Sequence[str] | None = None) -> Box:
        """Return this box for a network with that many inputs, taking `names` if it has none."""
        if len(self) not in (1, inputs):
            raise DomainError(
                f"The domain has {len(self)} bounds but the network has {inputs} inputs. "
                "Give one number, or one for each input."
            )
        repeat = inputs // len(self)
        return Box(self.lower * repeat, self.upper * repeat, self.names or names, self.integer, self.one_hot)

    def contains(self, point: Sequence[Fraction]) -> bool:
        return all(low <= x <= high for low, x, high in zip(self.lower, point, self.upper, strict=True))

    def from_cube(self, cube_point: Sequence[Fraction]) -> Vector:
        point = list(self.center)
        for i, half_width, u in zip(self.free, self.half_widths, cube_point, strict=True):
            point[i] += half_width * u
        return tuple(point)

    def to_cube(self, point: Sequence[Fraction]) -> Vector:
        return tuple((point[i] - self.center[i]) / half for i, half in zip(self.free, self.half_widths))

    def from_cube_floats(self, cube_points: Array) -> Array:
        """Round-off version of `from_cube`, for a batch."""
        points = np.tile([*map(to_float, self.center)], (len(cube_points), 1))
        points[:, self.free] += cube_points * [*map(to_float, self.half_widths)]
        return points

    def on_cube(self, forms: Matrix) -> Matrix:
        """Rewrite affine forms of the inputs as forms of the cube coordinates."""
        constants = forms @ Matrix.of([[x] for x in (*self.center, 1)])
        return Matrix.join([forms[:, list(self.free)] * Matrix.of(self.half_widths), constants], axis=1)

    def to_json(self) -> dict[str, Any]:
        bounds = {"lower": [*map(exact_text, self.lower)], "upper": [*map(exact_text, self.upper)]}
        extras = {"names": self.names, "integer": self.integer, "one_hot": self.one_hot}
        return bounds | {key: list(value) for key, value in extras.items() if value}

    def __str__(self) -> str:
        sides = [
            short_text([low])[1:-1] if low == high else f"[{short_text([low, high])[1:-1]}]"
            for low, high in zip(self.lower, self.upper)
        ]
        if len(set(sides)) == 1 and len(sides) > 1:
            return f"{sides[0]}^{len(sides)}"
        return " × ".join(sides if len(sides) <= 6 else [*sides[:5], f"… ({len(sides)} inputs)"])
