"""Piecewise-affine activations, each described in one vocabulary that every search and the checker share.

An activation looks at which side of some *hyperplanes* its pre-activations z lie. Each of its *units* (a neuron, a
group or a door) is then in one *phase*, and the phases' *effects* make its outputs. The phases of a unit partition the
values of z, boundaries included, and the one that applies is also the first whose explicit rows all hold.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import combinations
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.model.numbers import Number, exact, exact_text, to_float
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Array

ZERO, ONE = Fraction(0), Fraction(1)
LayerPattern = str | tuple[int | None, ...]
StatedPattern = str | Sequence[int | None]
"""A layer's pattern as a user may write it."""


class Hyperplane(NamedTuple):
    """The affine form `z[plus] - z[minus] - constant`."""

    plus: int
    minus: int | None = None
    constant: Fraction = ZERO


class Effect(NamedTuple):
    """Output `output` is `scale * z[source] + offset`. An output i that no effect names is `z[i]`."""

    output: int
    source: int
    scale: Fraction
    offset: Fraction = ZERO


class Phase(NamedTuple):
    """One state of a unit. It applies iff all `rows` (explicit) hold, and a literal of each clause (implicit)."""

    rows: tuple[Literal, ...]
    clauses: tuple[tuple[Literal, ...], ...] = ()
    effects: tuple[Effect, ...] = ()


Unit = tuple[Phase, ...]


def walls(here: Phase, there: Phase) -> list[Literal]:
    """Return the literals, true `here`, whose hyperplanes hold every common boundary of two phases of a unit."""
    theirs = {*there.rows, *(literal for clause in there.clauses for literal in clause)}
    implicit = {literal for clause in here.clauses for literal in clause}
    return [row for row in here.rows if row.negated() in theirs] + [
        row.negated() for row in there.rows if row.negated() in implicit
    ]


def _like(z: Array, value: Fraction) -> Any:
    """Convert a constant to the number type of z."""
    if z.dtype == object:
        return value.numerator if value.denominator == 1 else value
    return z.dtype.type(to_float(value))


class Activation(ABC):
    """A piecewise-affine function of one layer's pre-activations; the base class of `Relu`, `Door` and the others.

    Attributes
    ----------
    kind : str
        Its name in network files.
    continuous : bool
        Whether it has no jumps.
    """

    kind: ClassVar[str]
    continuous: ClassVar[bool] = True

    def outputs(self, width: int) -> int:
        """Return how many values a layer puts out.

        Parameters
        ----------
        width : int
            The layer's number of neurons.
        """
        return width

    def unit_count(self, width: int) -> int:
        """Return how many units a layer has, each of which is in one phase.

        Parameters
        ----------
        width : int
            The layer's number of neurons.
        """
        return self.outputs(width)

    def hyperplanes(self, width: int) -> list[Hyperplane]:
        """Return the affine forms of the pre-activations whose signs decide the phases.

        Parameters
        ----------
        width : int
            The layer's number of neurons.
        """
        return [Hyperplane(neuron) for neuron in range(width)]

    @abstractmethod
    def units(self, width: int) -> list[Unit]:
        """Return each unit's phases, whose literals are indices into `hyperplanes`.

        Parameters
        ----------
        width : int
            The layer's number of neurons.
        """

    @abstractmethod
    def choose(self, z: Array) -> Array:
        """Return the phase of every unit, as an array (samples, units).

        Parameters
        ----------
        z : ndarray (samples, width)
            Pre-activations: floats, or Fractions for an exact answer.
        """

    @abstractmethod
    def apply(self, z: Array) -> Array:
        """Return the outputs, as an array (samples, outputs) of the same number type.

        Parameters
        ----------
        z : ndarray (samples, width)
            Pre-activations: floats, or Fractions for an exact answer.
        """

    def magnified(self, factor: int) -> Activation:
        """Return the activation g with g(factor · z) = factor · f(z).

        Parameters
        ----------
        factor : int
            Positive.
        """
        return self

    def pattern(self, phases: Sequence[int], width: int) -> LayerPattern:
        """Write a layer's phases as users see them.

        Parameters
        ----------
        phases : sequence of int
            One for each unit.
        width : int
            The layer's number of neurons.
        """
        return "".join(map(str, phases))

    def phases(self, pattern: StatedPattern, width: int) -> tuple[int, ...]:
        """Return the phase of each unit; the inverse of `pattern`.

        Parameters
        ----------
        pattern : str or sequence
        width : int
            The layer's number of neurons.
        """
        return tuple(map(int, pattern))  # type: ignore[arg-type]  # None raises TypeError, as it should

    def __str__(self) -> str:
        settings = ", ".join(f"{name} {exact_text(Fraction(value))}" for name, value in vars(self).items())
        return self.kind.replace("_", " ") + (f" ({settings})" if settings else "")


class _Hinge(Activation):
    """One bit a neuron, 1 iff strictly positive; otherwise the neuron is multiplied by `slope`."""

    slope: Fraction

    def units(self, width: int) -> list[Unit]:
        return [
            (Phase((Literal(i, -1, False),), effects=(Effect(i, i, self.slope),)), Phase((Literal(i, 1, True),)))
            for i in range(width)
        ]

    def choose(self, z: Array) -> Array:
        return (z > 0).astype(np.int16)

    def apply(self, z: Array) -> Array:
        return np.where(z > 0, z, z * _like(z, self.slope))


@dataclass(frozen=True)
class Relu(_Hinge):
    """The rectifier max(z, 0). Its pattern has one bit a neuron, which is 1 iff z > 0.

    Examples
    --------
    >>> net = sx.Network.chain([[[1]], [[1]]], [[0], [0]], [sx.Relu()])
    >>> net.evaluate([[-2], [3]]).tolist()
    [[0.0], [3.0]]
    """

    kind = "relu"
    slope = ZERO


@dataclass(frozen=True)
class Abs(_Hinge):
    """The absolute value |z|. Its pattern has one bit a neuron, which is 1 iff z > 0.

    Examples
    --------
    >>> net = sx.Network.chain([[[1]], [[1]]], [[0], [0]], [sx.Abs()])
    >>> net.evaluate([[-2], [3]]).tolist()
    [[2.0], [3.0]]
    """

    kind = "abs"
    slope = -ONE


@dataclass(frozen=True, init=False)
class LeakyRelu(_Hinge):
    """z where z > 0, and slope · z elsewhere. Its pattern has one bit a neuron, which is 1 iff z > 0.

    Parameters
    ----------
    slope : number or str
        Text such as `"0.01"` is exact, and a float is its binary value.

    Examples
    --------
    >>> net = sx.Network.chain([[[1]], [[1]]], [[0], [0]], [sx.LeakyRelu("0.1")])
    >>> net.evaluate_exact([-2])
    (Fraction(-1, 5),)
    """

    kind = "leaky_relu"
    slope: Fraction

    def __init__(self, slope: Number) -> None:
        object.__setattr__(self, "slope", exact(slope, "The slope of a leaky ReLU", ModelError))


@dataclass(frozen=True, init=False)
class Clip(Activation):
    """z, kept between two bounds. A neuron's phase is 0 at or below `lower`, 1 between, and 2 at or above `upper`.

    Parameters
    ----------
    lower, upper : number or str
        With lower < upper.

    Examples
    --------
    >>> net = sx.Network.chain([[[1]], [[1]]], [[0], [0]], [sx.Clip(0, 6)])
    >>> net.evaluate([[-2], [3], [7]]).tolist()
    [[0.0], [3.0], [6.0]]
    """

    kind = "clip"
    lower: Fraction
    upper: Fraction

    def __init__(self, lower: Number, upper: Number) -> None:
        object.__setattr__(self, "lower", exact(lower, "The lower bound of a clip", ModelError))
        object.__setattr__(self, "upper", exact(upper, "The upper bound of a clip", ModelError))
        if self.lower >= self.upper:
            raise ModelError("A clip's lower bound is not below its upper bound. Swap them, or remove the layer.")

    def magnified(self, factor: int) -> Activation:
        return Clip(self.lower * factor, self.upper * factor)

    def hyperplanes(self, width: int) -> list[Hyperplane]:
        return [Hyperplane(neuron, None, bound) for neuron in range(width) for bound in (self.lower, self.upper)]

    def units(self, width: int) -> list[Unit]:
        def unit(neuron: int) -> Unit:
            low, high = Literal(2 * neuron, -1, False), Literal(2 * neuron + 1, 1, False)
            return (
                Phase((low,), effects=(Effect(neuron, neuron, ZERO, self.lower),)),
                Phase((low.negated(), high.negated())),
                Phase((high,), effects=(Effect(neuron, neuron, ZERO, self.upper),)),
            )

        return [unit(neuron) for neuron in range(width)]

    def choose(self, z: Array) -> Array:
        # The phase is the number of bounds that z has passed.
        return (z > _like(z, self.lower)).astype(np.int16) + (z >= _like(z, self.upper))

    def apply(self, z: Array) -> Array:
        return np.clip(z, *np.array([_like(z, self.lower), _like(z, self.upper)], z.dtype)[:, None])


@dataclass(frozen=True)
class _Grouped(Activation):
    group_size: int

    def __post_init__(self) -> None:
        size = exact(self.group_size, "group_size", ModelError)
        if size.denominator != 1 or size < 1:
            raise ModelError(f"group_size is {self.group_size!r}. Set it to a whole number, 1 or more.")
        object.__setattr__(self, "group_size", int(size))

    def group_count(self, width: int) -> int:
        """Return the number of groups, or raise `ModelError` if the neurons do not split evenly.

        Parameters
        ----------
        width : int
            The layer's number of neurons.
        """
        if width % self.group_size:
            raise ModelError(
                f"{width} neurons do not split into groups of {self.group_size}. "
                f"Set group_size to the value used in training; it must divide {width}."
            )
        return width // self.group_size

    def grouped(self, z: Array) -> Array:
        """Reshape a batch to (samples, groups, group_size).

        Parameters
        ----------
        z : ndarray (samples, width)
        """
        return z.reshape(len(z), self.group_count(z.shape[1]), self.group_size)


class _Extreme(_Grouped):
    """One output for each consecutive group, whose phase is the lowest winning index."""

    sign: ClassVar[int]

    def outputs(self, width: int) -> int:
        return self.group_count(width)

    def hyperplanes(self, width: int) -> list[Hyperplane]:
        groups = (range(first, first + self.group_size) for first in range(0, width, self.group_size))
        return [Hyperplane(i, j) for group in groups for i, j in combinations(group, 2)]

    def units(self, width: int) -> list[Unit]:
        size = self.group_size
        tie = {pair: n for n, pair in enumerate(combinations(range(size), 2))}

        def wins(group: int, i: int) -> Phase:
            first = group * len(tie)
            earlier = (Literal(first + tie[j, i], -self.sign, True) for j in range(i))
            later = (Literal(first + tie[i, j], self.sign, False) for j in range(i + 1, size))
            return Phase((*earlier, *later), effects=(Effect(group, group * size + i, ONE),))

        return [tuple(wins(group, i) for i in range(size)) for group in range(self.outputs(width))]

    def choose(self, z: Array) -> Array:
        return (self.sign * self.grouped(z)).argmax(2).astype(np.int16)

    def apply(self, z: Array) -> Array:
        return self.sign * (self.sign * self.grouped(z)).max(2)

    def pattern(self, phases: Sequence[int], width: int) -> LayerPattern:
        return tuple(phases)


class Max(_Extreme):
    """The largest of each group of consecutive neurons. Its pattern is the lowest winning index in each group.

    Parameters
    ----------
    group_size : int
        It must divide the layer's number of neurons.

    Examples
    --------
    >>> net = sx.Network.chain([[[1, 0], [0, 1]], [[1]]], [[0, 0], [0]], [sx.Max(2)])
    >>> net.evaluate([2, 5]).tolist()
    [5.0]
    """

    kind = "max"
    sign = 1


class Min(_Extreme):
    """The smallest of each group of consecutive neurons. Its pattern is the lowest winning index in each group.

    Parameters
    ----------
    group_size : int
        It must divide the layer's number of neurons.

    Examples
    --------
    >>> net = sx.Network.chain([[[1, 0], [0, 1]], [[1]]], [[0, 0], [0]], [sx.Min(2)])
    >>> net.evaluate([2, 5]).tolist()
    [2.0]
    """

    kind = "min"
    sign = -1


@dataclass(frozen=True, init=False)
class Door(_Grouped):
    """The sliding door activation, on groups of consecutive neurons.

    The first group that is all strictly positive, the *active door*, is multiplied by `alpha`. The first that is all
    strictly negative, the *inactive door*, becomes 0. The others pass unchanged. The pattern is (active, inactive),
    with None for a door that is absent. The two doors are units 0 and 1, and the last phase of each is "absent".

    Parameters
    ----------
    group_size : int
        It must divide the layer's number of neurons.
    alpha : number or str, default 2

    Examples
    --------
    >>> import numpy as np
    >>> sx.Door(2, alpha=3).apply(np.array([[1, -1, -2, -2, 1, 2]])).tolist()
    [[1, -1, 0, 0, 3, 6]]
    """

    kind = "sliding_door"
    continuous = False
    alpha: Fraction = Fraction(2)

    def __init__(self, group_size: int, alpha: Number = 2) -> None:
        super().__init__(group_size)
        object.__setattr__(self, "alpha", exact(alpha, "A sliding door's alpha", ModelError))

    def outputs(self, width: int) -> int:
        return self.group_count(width) * self.group_size

    def unit_count(self, width: int) -> int:
        return 2

    def units(self, width: int) -> list[Unit]:
        groups = [range(first, first + self.group_size) for first in range(0, width, self.group_size)]
        absent = range(0)

        def unit(sign: int, scale: Fraction) -> Unit:
            fails = tuple(tuple(Literal(i, -sign, False) for i in group) for group in groups)
            return tuple(
                Phase(
                    rows=tuple(Literal(i, sign, True) for i in group),
                    clauses=fails[:door],
                    effects=tuple(Effect(i, i, scale) for i in group),
                )
                for door, group in enumerate([*groups, absent])
            )

        return [unit(1, self.alpha), unit(-1, ZERO)]

    def choose(self, z: Array) -> Array:
        groups, absent = self.grouped(z), np.ones((len(z), 1), dtype=bool)
        doors = [
            np.hstack([reduce(np.logical_and, np.moveaxis(side, 2, 0)), absent]).argmax(1)
            for side in (groups > 0, groups < 0)
        ]
        return np.stack(doors, axis=1).astype(np.int16)

    def apply(self, z: Array) -> Array:
        doors, group = self.choose(z), np.arange(z.shape[1]) // self.group_size
        opened = np.where(group == doors[:, :1], z * _like(z, self.alpha), z)
        return np.where(group == doors[:, 1:], _like(z, ZERO), opened)

    def pattern(self, phases: Sequence[int], width: int) -> LayerPattern:
        return tuple(None if door == self.group_count(width) else door for door in phases)

    def phases(self, pattern: StatedPattern, width: int) -> tuple[int, ...]:
        return tuple(self.group_count(width) if door is None else int(door) for door in pattern)


@dataclass(frozen=True)
class Gate(Activation):
    """Neurons come in pairs (c, v), each with one output: v if c > 0, and otherwise 0. Its phase is 1 iff c > 0.

    A step is the gate of (z, 1), and `where(c > 0, u, v)` is v plus the gate of (c, u - v).

    Examples
    --------
    >>> step = sx.Network.chain([[[1], [0]], [[1]]], [[0, 1], [0]], [sx.Gate()])
    >>> step.evaluate([[0], [0.5]]).tolist()
    [[0.0], [1.0]]
    """

    kind = "gate"
    continuous = False

    def outputs(self, width: int) -> int:
        if width % 2:
            raise ModelError(f"{width} neurons do not split into pairs. Give each gate a condition and a value.")
        return width // 2

    def hyperplanes(self, width: int) -> list[Hyperplane]:
        return [Hyperplane(neuron) for neuron in range(0, width, 2)]

    def units(self, width: int) -> list[Unit]:
        return [
            (
                Phase((Literal(i, -1, False),), effects=(Effect(i, 2 * i + 1, ZERO),)),
                Phase((Literal(i, 1, True),), effects=(Effect(i, 2 * i + 1, ONE),)),
            )
            for i in range(self.outputs(width))
        ]

    def choose(self, z: Array) -> Array:
        return (z[:, ::2] > 0).astype(np.int16)

    def apply(self, z: Array) -> Array:
        return np.where(z[:, ::2] > 0, z[:, 1::2], _like(z, ZERO))


KINDS: dict[str, type[Activation]] = {kind.kind: kind for kind in (Door, Relu, LeakyRelu, Abs, Clip, Max, Min, Gate)}
