"""The domain: a closed box of inputs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from sdn_exact.errors import DomainError
from sdn_exact.model.names import folded, indices_of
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
    free inputs onto [-1, 1]. `integer` and `one_hot` inputs are honoured by specifications alone. Inputs are
    given by index, by name or as slices.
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
        integer: Iterable[int | str] = (),
        one_hot: Iterable[Iterable[int | str]] = (),
    ) -> None:
        lows, highs = exact_vector(lower, "A lower bound"), exact_vector(upper, "An upper bound")
        labels = None if names is None else tuple(map(str, names))
        size = max(len(lows), len(highs), len(labels or ()))
        if not size or {len(lows), len(highs)} - {1, size} or (labels is not None and len(labels) != size):
            raise DomainError(
                f"The domain has {len(lows)} lower and {len(highs)} upper bounds"
                f"{'' if labels is None else f' and {len(labels)} names'}. Give one number, or one for each input."
            )
        self.__dict__.update(lower=lows * (size // len(lows)), upper=highs * (size // len(highs)), names=labels)
        if labels and (twice := _repeated(labels)):
            raise DomainError(f"Two inputs of the domain are called {twice[0]!r}. Give each a name of its own.")
        for name, low, high in zip(self.input_names, self.lower, self.upper):
            if low > high:
                raise DomainError(
                    f"The lower bound of {name}, {exact_text(low)}, is above its upper bound, {exact_text(high)}. "
                    "Swap them."
                )
        self.__dict__.update(integer=_listed(integer), one_hot=tuple(map(_listed, one_hot)))
        named = any(isinstance(item, str) for group in (self.integer, *self.one_hot) for item in group)
        if labels or (size > 1 and not named):  # otherwise `fitted` brings the count or the names
            self._settle_discrete()

    @staticmethod
    def around(point: Any, radius: Any, within: Box | None = None) -> Box:
        """Return the inputs at most `radius` from `point` on each axis, cut to `within`.

        `radius` is one number or one for each input; `"5%"` is that share of the input's width in `within`.
        """
        center, radii = exact_vector(point, "A coordinate"), np.array(radius, dtype=object).ravel().tolist()
        if len(radii) not in (1, len(center)):
            raise DomainError(f"There are {len(radii)} radii for {len(center)} inputs. Give one, or one for each.")
        outer = None if within is None else within.fitted(len(center))
        widths = [None] * len(center) if outer is None else [b - a for a, b in zip(outer.lower, outer.upper)]
        reaches = [*map(_reach, radii * (len(center) // len(radii)), widths)]
        lower, upper = ([x + sign * reach for x, reach in zip(center, reaches)] for sign in (-1, 1))
        if outer is None:
            return Box(lower, upper)
        for index, x in enumerate(center):
            outer._check_inside(index, x)
        return outer._with_bounds([*map(max, lower, outer.lower)], [*map(min, upper, outer.upper)])

    def indices(self, inputs: Any) -> list[int]:
        """Return the indices of inputs given by index, by name, as a slice, or as a list of these."""
        return indices_of(inputs, self.names, len(self), "input")

    def fix(self, values: Mapping[Any, Any] | None = None, /, **named: Any) -> Box:
        """Return the slice with some inputs fixed: `box.fix(age=40)`, or `box.fix({0: 0.5, "2:": 0})`."""
        return self.narrow({inputs: (value, value) for inputs, value in {**(values or {}), **named}.items()})

    def narrow(self, ranges: Mapping[Any, Any] | None = None, /, **named: Any) -> Box:
        """Return a part of this box: `box.narrow(age=(30, 50))`. An end that is None stays as it is."""
        lower, upper = list(self.lower), list(self.upper)
        for inputs, ends in {**(ranges or {}), **named}.items():
            if len(_listed(ends)) != 2:
                raise DomainError(f"The range of {inputs} is {ends!r:.60}. Give its two ends, as in (0, 1).")
            indices = self.indices(inputs)
            for bounds, end in zip((lower, upper), ends):
                values = () if end is None else exact_vector(end, f"A bound of {inputs}")
                if len(values) not in (0, 1, len(indices)):
                    raise DomainError(
                        f"{inputs} has {len(indices)} inputs but {len(values)} values. Give one for each."
                    )
                for index, value in zip(indices, values * len(indices)):
                    self._check_inside(index, value)
                    bounds[index] = value
        return self._with_bounds(lower, upper)

    def through(self, point: Any, free: Any) -> Box:
        """Return the slice through `point` in which only the inputs `free` vary."""
        center = exact_vector(point, "A coordinate")
        box = self.fitted(len(center))
        kept = set(box.indices(free))
        return box.fix({index: x for index, x in enumerate(center) if index not in kept})

    def _with_bounds(self, lower: Sequence[Fraction], upper: Sequence[Fraction]) -> Box:
        return Box(lower, upper, self.names, self.integer, self.one_hot)

    def _check_inside(self, index: int, value: Fraction) -> None:
        if not self.lower[index] <= value <= self.upper[index]:
            raise DomainError(
                f"{self.input_names[index]} = {exact_text(value)} lies outside the domain, which has it from "
                f"{exact_text(self.lower[index])} to {exact_text(self.upper[index])}. Stay inside, or widen the domain."
            )

    def _settle_discrete(self) -> None:
        """Turn the integer and one-hot inputs into indices, and check that the box holds a point that suits them."""
        integer, groups = sorted(set(self.indices(self.integer))), [tuple(self.indices(g)) for g in self.one_hot]
        self.__dict__.update(integer=tuple(integer), one_hot=tuple(groups))
        for i in integer:
            if math.ceil(self.lower[i]) > self.upper[i]:
                raise DomainError(f"{self.input_names[i]} is an integer, but its range holds none. Widen the range.")
        if twice := _repeated([i for group in groups for i in group]):
            raise DomainError(f"{self.input_names[twice[0]]} is in one_hot twice. List each input in one group.")
        for group in groups:
            must_be_on = [i for i in group if not self.lower[i] <= 0 <= self.upper[i]]
            if len(must_be_on) > 1 or not any(self.lower[i] <= 1 <= self.upper[i] for i in must_be_on or group):
                raise DomainError(
                    f"The bounds of the one_hot group {[self.input_names[i] for i in group]} leave no way to set one "
                    "input to 1 and the others to 0. Give each the range 0 to 1."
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
        """Return this box for a network with that many inputs, taking `names` if it has none.

        If both have the same names, the names decide the order.
        """
        if len(self) not in (1, inputs):
            raise DomainError(
                f"The domain has {len(self)} bounds but the network has {inputs} inputs. "
                "Give one number, or one for each input."
            )
        repeat = inputs // len(self)
        if repeat > 1 and self.names:
            raise DomainError(f"The domain has only {self.names[0]!r}, but the network has {inputs} inputs. List all.")
        box = Box(self.lower * repeat, self.upper * repeat, self.names or names, self.integer, self.one_hot)
        box._settle_discrete()
        return box._in_order(names) if names and box.names != tuple(names) else box

    def _in_order(self, names: Sequence[str]) -> Box:
        places = {folded(name): index for index, name in enumerate(self.input_names)}
        order = [places.get(folded(name), -1) for name in names]
        if sorted(order) != [*range(len(self))]:
            if any(place not in (-1, index) for index, place in enumerate(order)):
                raise DomainError(
                    "The domain names the inputs in another order than the network, and not all alike. "
                    f"Use the network's names: {', '.join(names):.300}."
                )
            return self
        lower, upper = ([bounds[place] for place in order] for bounds in (self.lower, self.upper))
        integer, *one_hot = ([order.index(i) for i in group] for group in (self.integer, *self.one_hot))
        return Box(lower, upper, names, integer, one_hot)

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


def _listed(items: Any) -> tuple[Any, ...]:
    return tuple(items) if isinstance(items, Iterable) and not isinstance(items, str) else (items,)


def _repeated(items: Sequence[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]


def _reach(radius: Any, width: Fraction | None) -> Fraction:
    share = isinstance(radius, str) and radius.strip().endswith("%")
    value = exact(radius.strip()[:-1] if share else radius, "The radius", DomainError)
    if value < 0:
        raise DomainError(f"The radius {radius} is negative. Give 0 or more.")
    if share and width is None:
        raise DomainError(f"The radius {radius} is a share of the domain, and there is none. Give one, or drop the %.")
    return value * width / 100 if share and width is not None else value
