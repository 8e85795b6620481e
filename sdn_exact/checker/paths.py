"""Paths that stay within one class, and so within one component. Python integers decide everything."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.checker.kernel import check_point
from sdn_exact.checker.stream import RecordReader
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.grammar import cube_point
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import CheckedPath, Paths
from sdn_exact.obligations.rejection import Rejected, need
from sdn_exact.obligations.systems import ClauseSystem, PointName, ScaledPoint, coordinates, dot, name_of
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Matrix, Vector


def check_paths(question: Paths, reader: RecordReader) -> Iterator[CheckedPath]:
    spans = spans_of(question.systems.forms, question.thresholds)
    return reader.checked("paths", partial(_check_entry, question.systems, spans))


def spans_of(forms: Forms, thresholds: Thresholds) -> list[Fraction]:
    """Return the length 2R along each cube coordinate."""
    return [2 * thresholds.radius / scale for scale in thresholds.scales(forms.box)]


def _check_entry(systems: PatternSystems, spans: Sequence[Fraction], entry: list[Any]) -> CheckedPath:
    forms, (stated_keys, stated_points) = systems.forms, entry
    keys = [systems.key(key, len(forms.units)) for key in stated_keys]
    return check_path(systems, spans, keys, stated_points)


def check_path(
    systems: PatternSystems, spans: Sequence[Fraction], keys: Sequence[Key], stated_points: Sequence[Any]
) -> CheckedPath:
    """Check a polyline in the closed cube.

    With keys, each segment must lie in the region of its key. With none, one class must lead strictly all along.
    """
    points = [name_of(cube_point(point, systems.forms.dimension)) for point in stated_points]
    junctions = _through_regions(systems, keys, points) if keys else _with_strict_lead(systems.forms, points)
    first, last = points[0], points[-1]
    is_wide = any(
        abs(a * last[-1] - b * first[-1]) * span.denominator >= span.numerator * first[-1] * last[-1]
        for a, b, span in zip(first, last, spans)
    )
    return CheckedPath(junctions, is_wide)


def _through_regions(systems: PatternSystems, keys: Sequence[Key], points: Sequence[PointName]) -> list[PointName]:
    """Return the junctions. The two ends need only lie in the closure of their regions, and then they are none."""
    need(len(points) == len(keys) + 1, "a path has the wrong number of points")
    need(len({key[-1] for key in keys}) == 1, "a path changes its class")
    interior = []
    for key, (start, end) in zip(keys, pairwise(points)):
        system = systems.inside(key)
        at_start, at_end = sides_at(system, start), sides_at(system, end)
        # A form that is positive at one end, and not negative at the other, is positive in between.
        either = at_start | at_end
        need(are_enough({code for code in either if code ^ 1 not in either}, system), "a path leaves its region")
        interior.append((are_enough(at_start, system), are_enough(at_end, system)))
    for (here, there), point, (_, is_interior) in zip(pairwise(keys), points[1:], interior):
        if here != there or not is_interior:
            _check_crossing(systems, here, there, point)
    return list(points[0 if interior[0][0] else 1 : None if interior[-1][1] else -1])


def named_hyperplanes(system: ClauseSystem) -> set[int]:
    return {code >> 1 for rule in (system.rows, *system.clauses) for code in rule}


def sides_at(system: ClauseSystem, point: ScaledPoint) -> set[int]:
    """Return the code of a point's side, of each hyperplane that the system's rules name and that misses the point."""
    values = ((hyperplane, dot(system.forms[hyperplane][0], point)) for hyperplane in named_hyperplanes(system))
    return {2 * hyperplane + (value < 0) for hyperplane, value in values if value}


def are_enough(codes: set[int], system: ClauseSystem) -> bool:
    """Return whether each of the system's rules has one of these codes."""
    return system.rows <= codes and not any(map(codes.isdisjoint, system.clauses))


def _check_crossing(systems: PatternSystems, here: Key, there: Key, point: ScaledPoint) -> None:
    """Check that a point is inside a common boundary of two regions, or of one region with itself."""
    system = systems.inside(here)
    own = (Literal(hyperplane, 1) for hyperplane in named_hyperplanes(system))
    for wall in own if here == there else systems.forms.walls(here, there):
        if not dot(system.forms[wall.hyperplane][0], point):
            with suppress(Rejected):
                return check_point(systems.across(here, there, wall), point)
    raise Rejected("a path leaves a region, and not through a common boundary")


class _Values(NamedTuple):
    """A point in cube coordinates, its class, and the value there of each stage's hyperplanes."""

    point: Vector
    label: int
    stages: list[Matrix]


def _with_strict_lead(forms: Forms, points: Sequence[PointName]) -> list[PointName]:
    """Cut each segment until the network is affine on every part. A lead at both ends of a part holds all along it."""
    need(forms.network.continuous, "a path through a network that jumps must name its regions")
    ahead = [_leading(forms, coordinates(point)) for point in reversed(points)]
    here = ahead.pop()
    while ahead:
        kink = _first_kink(here, ahead[-1])
        if kink is None:
            need(here.label == ahead[-1].label, "a path changes its class")
            here = ahead.pop()
        else:
            ahead.append(_leading(forms, kink))
    return list(points)


def _leading(forms: Forms, point: Vector) -> _Values:
    """Evaluate the network at a point, where one class must lead every other strictly."""
    stages = list(forms.network.exact_pass(forms.box.from_cube(point)))
    values, [label] = [forms.hyperplanes_of(z[:, None], n)[:, 0] for n, (z, _) in enumerate(stages)], stages[-1][1]
    rules = forms.network.stages[-1].units[0][label].rows
    need(all(values[-1].numerators[rule.hyperplane] for rule in rules), "two classes tie on a path")
    return _Values(point, label, values)


def _first_kink(start: _Values, end: _Values) -> Vector | None:
    """Return where a segment crosses a hyperplane of the first hidden layer that has one, if any has.

    No earlier layer changes its phases on the segment, so that hyperplane's value is affine along it.
    """
    for before, after in zip(start.stages[:-1], end.stages[:-1]):
        for crossed in np.flatnonzero(before.numerators * after.numerators < 0)[:1]:
            a, b = before.numerators[crossed] * after.denominator, after.numerators[crossed] * before.denominator
            share = Fraction(a, a - b)
            return tuple(u + share * (v - u) for u, v in zip(start.point, end.point))
    return None
