"""A map of a window: a part of the domain in which one or two inputs vary.

Each window is cut afresh, in its own cube coordinates, so floats can draw it however small it is.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from sdn_exact.atlas.atlas import Atlas
from sdn_exact.atlas.building import regions
from sdn_exact.errors import OptionError
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.state import Limits
from sdn_exact.model.categories import Choices
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted, exact_text, to_float
from sdn_exact.views.polygons import Polygons, from_grid, from_intervals, from_polygons
from sdn_solvers.matrix import Array, Matrix, Vector

NO_CLASS = -1
MAP_SECONDS = 10.0
_LIMITS = Limits(vertices=3_000_000)
_GRID, _BATCH_ENTRIES = 300, 4_000_000
_PROBES, _MOST_PROBED = 17, 1024
_FINEST_TICKS, _MOST_DECADES = Fraction(1, 10**4), 200


@dataclass(frozen=True)
class Axis:
    """One input of a window. Its ticks count from 0 in steps of 1, unless floats could not tell them apart."""

    name: str
    center: Fraction
    half_width: Fraction

    @property
    def title(self) -> str:
        text = f"{self.name} {'−' if self._origin > 0 else '+'} {exact_text(abs(self._origin))}"
        text = text if self._origin else self.name
        return f"({text}) / 1e{self._unit}" if self._unit else text

    @property
    def ends(self) -> tuple[float, float]:
        middle, unit = self.center - self._origin, Fraction(10) ** self._unit
        return to_float((middle - self.half_width) / unit), to_float((middle + self.half_width) / unit)

    @property
    def _decade(self) -> int:
        return round(magnitude(self.half_width) * math.log10(2))

    @property
    def _unit(self) -> int:
        return self._decade if abs(self._decade) > _MOST_DECADES else 0

    @property
    def _origin(self) -> Fraction:
        if self.half_width >= _FINEST_TICKS * abs(self.center):
            return Fraction(0)
        step = Fraction(10) ** (self._decade + 1)
        return round(self.center / step) * step


@dataclass(frozen=True, eq=False)
class Scene:
    """`inputs` run across, then up. Without a `region_complex`, the cells show the classes of a grid of samples."""

    network: Network
    window: Domain
    inputs: tuple[int, ...]
    polygons: Polygons
    labels: Array
    region_complex: RegionComplex | None = None

    @cached_property
    def axes(self) -> list[Axis]:
        box = self.window
        return [Axis(box.input_names[i], box.center[i], box.upper[i] - box.center[i]) for i in self.inputs]

    @property
    def owners(self) -> Array:
        """The region of each cell; or its class, if the map is sampled."""
        return self.region_complex.decomposition().owners if self.region_complex else self.labels

    def place(self, point: Sequence[Fraction]) -> Array:
        """Return where an input lies in the square [-1, 1]²."""
        place = [to_float((point[i] - axis.center) / axis.half_width) for i, axis in zip(self.inputs, self.axes)]
        return np.array([*place, 0.0][:2])

    def exact_corners(self, cells: Array) -> list[Vector]:
        """Return the vertices of some cells, as exact inputs."""
        shapes = self.region_complex.polytopes.take(cells) if self.region_complex else None
        corners = map(shapes.exact_point, range(shapes.size)) if shapes else ()
        return [self.window.from_cube(corner.fractions()[:-1].tolist()) for corner in corners]

    def caption(self, domain: Domain, through: str, choices: Choices | None = None) -> str:
        """Say what the map is, if that is anything but the exact map of all the inputs, apart from any `choices`."""
        notes, shown = [], set(self.inputs).union(*(choices.groups if choices else ()))
        varying = " and ".join(f"{axis.name} ({way})" for axis, way in zip(self.axes, ("across", "up")))
        varying += " vary" if len(self.inputs) == 2 else " varies"
        if held := [i for i in domain.free if i not in self.inputs]:
            kind = (
                f"{'An exact' if self.region_complex else 'A'} {'two' if len(self.inputs) == 2 else 'one'}-input slice"
            )
            notes.append(f"{kind} through {through}: {varying}, with {self._values(held, domain)}.")
        elif fixed := [i for i in range(len(domain)) if i not in shown]:
            notes.append(f"The domain is a slice: {varying}, with {self._values(fixed, domain)}.")
        if not self.region_complex:
            notes.append(
                f"The exact map would take too long: this is an estimate from a grid of {_GRID} samples a side."
            )
        return " ".join(notes)

    def _values(self, fixed: list[int], domain: Domain) -> str:
        held = {domain.input_names[i] for i in fixed}
        held |= {column.name for column in domain.columns if {*fixed}.issuperset(column.inputs)}
        record = [(name, value) for name, value in domain.record(self.window.lower).items() if name in held]
        text = ", ".join(f"{name} = {x if isinstance(x, str) else f'{to_float(x):.6g}'}" for name, x in record[:4])
        return f"{text} and {counted(len(record) - 4, 'more input')} fixed" if len(record) > 4 else text


def magnitude(length: Fraction) -> int:
    """Return log₂ of a positive number, to within 1."""
    return length.numerator.bit_length() - length.denominator.bit_length()


def scene_of(
    network: Network, window: Domain, inputs: tuple[int, ...], seconds: float, atlas: Atlas | None = None
) -> Scene:
    """Map a window exactly, or sample it if that takes over `seconds`. An `atlas` of that window saves the search."""
    if not (atlas and atlas.complete and atlas.region_complex.by_vertices and atlas.domain.relaxed() == window):
        classes = atlas is None or atlas.region_complex.has_classes or not network.layers
        atlas = regions(
            network, window, classes=classes, method="vertices", limits=_LIMITS, timeout=seconds, progress=False
        )
    if not atlas.complete:
        return Scene(network, window, inputs, *from_grid(_sampled(network, window, inputs)))
    region_complex = atlas.region_complex
    owners, shapes = region_complex.decomposition().owners, region_complex.polytopes
    polygons = from_polygons(shapes, inputs[0] > inputs[1]) if len(inputs) == 2 else from_intervals(shapes)
    labels = region_complex.keys[owners, -1] if region_complex.has_classes else np.full(len(owners), NO_CLASS)
    return Scene(network, window, inputs, polygons, labels, region_complex)


def _sampled(network: Network, window: Domain, inputs: tuple[int, ...]) -> Array:
    ticks = (2 * np.arange(_GRID) + 1) / _GRID - 1
    grid = np.column_stack([axis.ravel() for axis in np.meshgrid(*[ticks] * len(inputs))])[:, np.argsort(inputs)]
    batches = np.array_split(grid, 1 + len(grid) * network.first_signals[-1] // _BATCH_ENTRIES)
    return np.concatenate([network.classify(window.from_cube_floats(batch)) for batch in batches]).reshape(-1, _GRID)


def chosen_inputs(network: Network, domain: Domain, point: Vector, wanted: Any = None) -> tuple[int, ...]:
    """Return the inputs to draw: those `wanted`, or two along which class and outputs change most at `point`."""
    if wanted is not None:
        inputs = tuple(domain.indices(wanted))
        if not 1 <= len(set(inputs)) == len(inputs) <= 2:
            raise OptionError(f"A map shows one input or two different ones, not {wanted!r:.80}. Try inputs=(0, 1).")
        if fixed := [domain.input_names[i] for i in inputs if i not in domain.free]:
            raise OptionError(f"{fixed[0]} is fixed in this domain, so it cannot be an axis. Choose a free input.")
        return inputs
    if len(domain.free) <= 2:
        return domain.free
    center = Matrix.of(point).floats
    discrete = {*domain.integer, *(i for group in domain.one_hot for i in group)}

    def interest(index: int) -> tuple[bool, int, float]:
        line = np.tile(center, (_PROBES + 1, 1))
        ends = to_float(domain.lower[index]), to_float(domain.upper[index])
        line[:, index] = np.sort([*np.linspace(*ends, _PROBES), center[index]])
        changes = np.count_nonzero(np.diff(network.classify(line)))
        is_flag = index in discrete and ends[1] - ends[0] <= 1
        return not is_flag, min(int(changes), 2), float(np.ptp(network.evaluate(line), axis=0).max())

    candidates = domain.free[:: 1 + len(domain.free) // _MOST_PROBED]
    return tuple(sorted(sorted(candidates, key=interest, reverse=True)[:2]))
