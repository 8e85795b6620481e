"""Points that show a set of regions: one deep inside it, and an adversarial pair at its edge."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import count
from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.problems import region_problem
from sdn_exact.geometry.region_sets import RegionSet
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.runtime.solvers import HIGHS, chosen_solver
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.evidence import Point
from sdn_solvers.exact_lp import ExactLP
from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Array, Matrix, Vector

_GAP = Fraction(1, 64)  # of the way from the witness to the edge
_MOST_EXACT_BRANCHES = 40
_FLOAT_RESOLUTION = 1e-13
_STRETCHES = 2.0 ** (np.arange(1, 81) / 4)


class Ball(NamedTuple):
    """An L∞ ball inside the cell that `rows` describe. The centre is an input; the radius is in the given scales."""

    center: Vector
    radius: Fraction
    rows: tuple[Literal, ...]


class _LongSearch(Exception):
    pass


def found_point(problem: FeasibilityProblem, tick: Callable[[], None] = lambda: None) -> Vector:
    """Return a point of a set that is known to have an interior."""
    answer = ClauseSearch(problem, tick).decide()
    if not isinstance(answer, Point):
        raise RuntimeError("A listed region is empty. Please report this network as a bug.")
    return answer.coordinates


def _any_point(problem: FeasibilityProblem) -> Vector:
    """Like `found_point`; but a long search turns to the compiled one, whose point need not lie deep inside."""
    branches = count()

    def tick() -> None:
        if next(branches) == _MOST_EXACT_BRANCHES and chosen_solver() != HIGHS:
            raise _LongSearch

    with suppress(_LongSearch):
        return found_point(problem, tick)
    from sdn_solvers.filtered_lp import FilteredLP

    answer = FilteredLP(problem).decide(problem.clauses)
    return answer.coordinates if isinstance(answer, Point) else found_point(problem)


def cell_around(problem: FeasibilityProblem, point: Vector) -> tuple[Literal, ...]:
    """Choose the literal of each clause that leaves the point most room."""
    values, norms = problem.forms.numerators @ Matrix.of([*point, 1]).numerators, abs(problem.forms.numerators).sum(1)
    best = (
        max(clause, key=lambda one: Fraction(one.sign * values[one.hyperplane], norms[one.hyperplane]))
        for clause in problem.clauses
    )
    return tuple(dict.fromkeys(best))


def inner_ball(problem: FeasibilityProblem, box: Domain, scales: Vector, largest: bool = False) -> Ball:
    """Return a deep ball in one cell of the feasible set: its Chebyshev ball, or one as good with a short centre."""
    exact_lp = ExactLP(problem.forms, aspect=tuple(1 / scale for scale in scales))
    convex = all(len(clause) == 1 for clause in problem.clauses)
    rows = tuple(clause[0] for clause in problem.clauses) if convex else cell_around(problem, _any_point(problem))
    answer = exact_lp.deepest(rows) if largest else exact_lp.point(rows)
    center = answer.coordinates if isinstance(answer, Point) else answer.point  # type: ignore[union-attr]
    if not largest:
        radius = _room(problem.forms, rows, center, scales)
        center = box.to_cube(shortened(box, center, [radius / scale / 16 for scale in scales]))
    return Ball(box.from_cube(center), _room(problem.forms, rows, center, scales), rows)


def _room(forms: Matrix, rows: Sequence[Literal], point: Vector, scales: Vector) -> Fraction:
    chosen = forms.numerators[[row.hyperplane for row in rows]]
    aspect, exact = Matrix.of([1 / scale for scale in scales]), Matrix.of([*point, 1])
    values = abs(chosen @ exact.numerators) * aspect.denominator
    reaches = abs(chosen[:, :-1]) @ aspect.numerators * exact.denominator
    sides = ((1 - abs(u)) * scale for u, scale in zip(point, scales))
    return min([*sides, *(Fraction(value, reach) for value, reach in zip(values, reaches) if reach)])


def shortened(box: Domain, cube_point: Sequence[Fraction], slack: Sequence[Fraction]) -> Vector:
    """Return an input in the box with few decimals, within `slack` of the point along each cube coordinate."""
    point = list(box.from_cube(cube_point))
    for i, half_width, allowed in zip(box.free, box.half_widths, slack):
        step = allowed * half_width
        places = math.ceil(math.log10(step.denominator) - math.log10(step.numerator))
        point[i] = min(max(round(point[i], places), box.lower[i]), box.upper[i])
    return tuple(point)


def adversarial_pair(region_set: RegionSet, hyperplanes: Matrix, ball: Ball, scales: Vector) -> tuple[Vector, Vector]:
    """Return two close inputs of different classes, the first in the set. Some other class must have a region."""
    forms = region_set.region_complex.forms
    center = forms.box.to_cube(ball.center)
    rows = hyperplanes[[row.hyperplane for row in ball.rows]] * Matrix.of([row.sign for row in ball.rows])[:, None]
    reach = [ball.radius / scale for scale in scales]
    for start, end in _segments(region_set, rows, center, reach):
        slack = [max(abs(b - a) / r for a, b, r in zip(start, end, reach)) * r / 16 for r in reach]
        for near, far in (
            (shortened(forms.box, p, slack) for p in (start, end)),
            map(forms.box.from_cube, (start, end)),
        ):
            if (
                forms.box.contains(far)
                and forms.network.classify_exact(far) != region_set.label
                and region_set.contains(near)
            ):
                return near, far
    return _bisected(region_set, ball.center)


def _segments(
    region_set: RegionSet, rows: Matrix, center: Vector, reach: list[Fraction]
) -> Iterator[tuple[Vector, Vector]]:
    """Propose short steps out of the set, along rays from the centre: towards each facet, and along each axis."""
    forms, size = region_set.region_complex.forms, len(center)
    # In units of the ball, so that floats can follow the rays out of a cell of any size.
    local = Matrix.join(
        [rows[:, :-1] * Matrix.of(reach), rows @ Matrix.of([[u] for u in (*center, 1)])], axis=1
    ).numerators
    slopes = np.array([[entry / row[-1] for entry in row[:-1]] for row in local]).reshape(-1, size)
    rays = np.vstack([-np.sign(slopes[np.argsort(-abs(slopes).sum(1))[:24]]), np.eye(size)[:16], -np.eye(size)[:16]])
    origin, step_lengths = Matrix.of(center).floats, Matrix.of(reach).floats
    with np.errstate(all="ignore"):
        exits = 1 / np.max(-slopes @ rays.T, axis=0, initial=0)
        times = exits[:, None] * np.concatenate([[1 - float(_GAP), 1 + float(_GAP)], _STRETCHES])
        labels = _classes(forms, origin + times[:, :, None] * (rays * step_lengths)[:, None])

    def along(ray: int, time: float) -> Vector:
        return tuple(u + Fraction(time * step) * r for u, step, r in zip(center, rays[ray].tolist(), reach))

    changes = ((labels != region_set.label) & (labels >= 0))[:, 1:]
    steps, each = changes.argmax(1) + 1, np.arange(len(rays))
    hopeful = [ray for ray in np.lexsort([times[each, steps], steps]).tolist() if changes[ray].any()]
    if not step_lengths.min() > _FLOAT_RESOLUTION:
        hopeful = []
    for ray in hopeful[:4]:
        before, after = times[ray, steps[ray] - 1 : steps[ray] + 1]
        if steps[ray] > 1:
            finer = np.linspace(before, after, 17)
            first = max(
                1, (_classes(forms, origin + finer[:, None] * rays[ray] * step_lengths) != region_set.label).argmax()
            )
            before, after = finer[first - 1 : first + 1]
            yield along(ray, before), along(ray, after)
        yield along(ray, times[ray, 0]), along(ray, after)
    for ray in np.flatnonzero(np.isfinite(exits))[:12].tolist():  # Floats could not see the change.
        yield along(ray, times[ray, 0]), along(ray, times[ray, 1])


def _classes(forms: Forms, cube_points: Array) -> Array:
    """Classify in floats; -1 outside the cube."""
    inside = (abs(cube_points) <= 1).all(-1)
    labels = np.full(inside.shape, -1)
    labels[inside] = forms.network.classify(forms.box.from_cube_floats(cube_points[inside]))
    return labels


def _bisected(region_set: RegionSet, inside: Vector) -> tuple[Vector, Vector]:
    """Close in, exactly, on the way to the region of another class whose pattern is most alike."""
    forms, keys = region_set.region_complex.forms, region_set.region_complex.keys
    others = keys[keys[:, -1] != region_set.label]
    most_alike = key_at(others, int((others != keys[region_set.regions[0]]).sum(1).argmin()))
    near, far = inside, forms.box.from_cube(found_point(region_problem(forms, most_alike)))
    for _ in range(12):
        middle = tuple((a + b) / 2 for a, b in zip(near, far))
        if forms.network.classify_exact(middle) != region_set.label:
            far = middle
        else:
            near, inside = middle, middle if region_set.contains(middle) else inside
    return inside, far
