"""Exact points and paths, made from what floats propose."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.checker.paths import are_enough, named_hyperplanes, sides_at
from sdn_exact.model.network import Key
from sdn_exact.obligations.closure import Bounds
from sdn_exact.obligations.grammar import literal_of
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.systems import ClauseSystem, PointName, ScaledPoint, coordinates, name_of
from sdn_exact.obligations.trees import POINT_BITS
from sdn_exact.proofs.records import words
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll

_DIRECTION_BITS = 20


class Path(NamedTuple):
    """A polyline within one class, with the region of each segment; or with no keys, if the class leads strictly."""

    keys: Sequence[Key]
    points: Sequence[PointName]

    def reversed(self) -> Path:
        return Path(self.keys[::-1], self.points[::-1])

    def then(self, onward: Path) -> Path:
        """Go on along a path that starts where this one ends."""
        return Path([*self.keys, *onward.keys], [*self.points, *onward.points[1:]])

    def entry(self) -> list[Any]:
        """Return it as a proof lists it."""
        return [[*map(list, self.keys)], [*map(words, self.points)]]


class Site(NamedTuple):
    """A point that is strictly inside a region."""

    key: Key
    point: PointName


def rounded(point: Array) -> PointName:
    """Return a point with short coordinates, near a float point of the cube."""
    return name_of([*np.rint(np.ldexp(point, POINT_BITS)).astype(np.int64).tolist(), 1 << POINT_BITS])


def padded(reach: Array, bits: int) -> Bounds:
    """Return short bounds that are at least 2^-bits beyond some float ones, or on the cube's surface."""
    return tuple(Fraction(min(int(end) + 2, 1 << bits), 1 << bits) for end in np.floor(np.ldexp(reach, bits)))


def floats_of(point: ScaledPoint) -> Array:
    return np.array([entry / point[-1] for entry in point[:-1]])


def is_inside(system: ClauseSystem, point: ScaledPoint) -> bool:
    """Return whether a point is in the open cube, and meets every rule strictly."""
    return max(map(abs, point[:-1])) < point[-1] and are_enough(sides_at(system, point), system)


def is_generic(system: ClauseSystem, point: ScaledPoint) -> bool:
    """Return whether a point is inside the system, and on none of the hyperplanes that its rules name."""
    return is_inside(system, point) and len(sides_at(system, point)) == len(named_hyperplanes(system))


def key_at(systems: PatternSystems, point: ScaledPoint) -> Key:
    return systems.forms.network.key_exact(systems.forms.box.from_cube(coordinates(point)))


def approaching(point: ScaledPoint, heading: Array | None = None) -> Iterator[PointName]:
    """Yield points without end that close in on one, from random directions near `heading`, or from within the cube."""
    random, size = np.random.default_rng(0), len(point) - 1
    for bits in count(24, 8):
        poll()
        noise = random.uniform(0.5, 1, size)
        if heading is None:
            direction = np.where([entry > 0 for entry in point[:-1]], -noise, noise)
        else:
            direction = heading + noise / (4 * size)
        steps, scale = np.ldexp(direction, _DIRECTION_BITS).astype(np.int64).tolist(), 1 << bits + _DIRECTION_BITS
        yield name_of([*(entry * scale // point[-1] + step for entry, step in zip(point, steps)), scale])


def cell_at(systems: PatternSystems, site: Site) -> Subregion:
    """Return the convex cell that holds a generic point. The cells of one region that this gives are equal or disjoint.

    Each clause that is not yet met is decided by its first true literal, with the ones before it false.
    """
    system = systems.inside(site.key)
    sides, rows = sides_at(system, site.point), dict[int, None]()
    for clause in system.clauses:
        if system.rows.isdisjoint(clause) and rows.keys().isdisjoint(clause):
            first = next(n for n, code in enumerate(clause) if code in sides)
            rows |= dict.fromkeys([*(code ^ 1 for code in clause[:first]), clause[first]])
    return Subregion(site.key, tuple(literal_of(code) for code in rows if code not in system.rows))
