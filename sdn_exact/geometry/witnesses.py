"""Points that show a part: one deep inside it, and an adversarial pair at its edge."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.parts import Part
from sdn_exact.model.box import Box
from sdn_exact.model.forms import Forms
from sdn_solvers.evidence import Point
from sdn_solvers.linear import Programs
from sdn_solvers.matrix import Array, Matrix, Vector
from sdn_solvers.rules import Literal, Question
from sdn_solvers.search import Search

_GAP = Fraction(1, 64)  # of the way from the witness to the edge
_FLOAT_RESOLUTION = 1e-13
_STRETCHES = 2.0 ** (np.arange(1, 81) / 4)


class Ball(NamedTuple):
    """An L∞ ball inside the cell that `rows` describe. The centre is an input; the radius is in the given scales."""

    center: Vector
    radius: Fraction
    rows: tuple[Literal, ...]


def found_point(question: Question) -> Vector:
    """Return a point of a set that is known to have an interior."""
    answer = Search(question).decide()
    if not isinstance(answer, Point):
        raise RuntimeError("A listed region is empty. Please report this network as a bug.")
    return answer.coordinates


def cell_around(question: Question, point: Vector) -> tuple[Literal, ...]:
    """Choose the literal of each clause that leaves the point most room."""
    values, norms = question.forms.numerators @ Matrix.of([*point, 1]).numerators, abs(question.forms.numerators).sum(1)
    best = (
        max(clause, key=lambda one: Fraction(one.sign * values[one.test], norms[one.test]))
        for clause in question.clauses
    )
    return tuple(dict.fromkeys(best))


def inner_ball(question: Question, box: Box, scales: Vector, largest: bool = False) -> Ball:
    """Return a deep ball in one cell of the answers: its Chebyshev ball, or one as good with a short centre."""
    programs = Programs(question.forms, aspect=tuple(1 / scale for scale in scales))
    convex = all(len(clause) == 1 for clause in question.clauses)
    rows = tuple(clause[0] for clause in question.clauses) if convex else cell_around(question, found_point(question))
    answer = programs.deepest(rows) if largest else programs.point(rows)
    center = answer.coordinates if isinstance(answer, Point) else answer.point  # type: ignore[union-attr]
    if not largest:
        radius = _room(question.forms, rows, center, scales)
        center = box.to_cube(shortened(box, center, [radius / scale / 16 for scale in scales]))
    return Ball(box.from_cube(center), _room(question.forms, rows, center, scales), rows)


def _room(forms: Matrix, rows: Sequence[Literal], point: Vector, scales: Vector) -> Fraction:
    chosen, aspect, exact = (
        forms.numerators[[row.test for row in rows]],
        Matrix.of([1 / s for s in scales]),
        Matrix.of([*point, 1]),
    )
    values, reaches = (
        abs(chosen @ exact.numerators) * aspect.denominator,
        abs(chosen[:, :-1]) @ aspect.numerators * exact.denominator,
    )
    sides = ((1 - abs(u)) * scale for u, scale in zip(point, scales))
    return min([*sides, *(Fraction(value, reach) for value, reach in zip(values, reaches) if reach)])


def shortened(box: Box, cube_point: Sequence[Fraction], slack: Sequence[Fraction]) -> Vector:
    """Return an input in the box with few decimals, within `slack` of the point along each cube coordinate."""
    point = list(box.from_cube(cube_point))
    for i, half_width, allowed in zip(box.free, box.half_widths, slack):
        step = allowed * half_width
        places = math.ceil(math.log10(step.denominator) - math.log10(step.numerator))
        point[i] = min(max(round(point[i], places), box.lower[i]), box.upper[i])
    return tuple(point)


def adversarial_pair(part: Part, tests: Matrix, ball: Ball, scales: Vector) -> tuple[Vector, Vector]:
    """Return two close inputs of different classes, the first in the part. Some other class must have a region."""
    forms = part.survey.forms
    center = forms.box.to_cube(ball.center)
    rows = tests[[row.test for row in ball.rows]] * Matrix.of([row.sign for row in ball.rows])[:, None]
    reach = [ball.radius / scale for scale in scales]
    for start, end in _segments(part, rows, center, reach):
        slack = [max(abs(b - a) / r for a, b, r in zip(start, end, reach)) * r / 16 for r in reach]
        for near, far in (
            (shortened(forms.box, p, slack) for p in (start, end)),
            map(forms.box.from_cube, (start, end)),
        ):
            if forms.box.contains(far) and forms.network.classify_exact(far) != part.label and part.contains(near):
                return near, far
    return _bisected(part, ball.center)


def _segments(part: Part, rows: Matrix, center: Vector, reach: list[Fraction]) -> Iterator[tuple[Vector, Vector]]:
    """Propose short steps out of the part, along rays from the centre: towards each facet, and along each axis."""
    forms, size = part.survey.forms, len(center)
    # In units of the ball, so that floats can follow the rays out of a cell of any size.
    local = Matrix.join(
        [rows[:, :-1] * Matrix.of(reach), rows @ Matrix.of([[u] for u in (*center, 1)])], axis=1
    ).numerators
    slopes = np.array([[entry / row[-1] for entry in row[:-1]] for row in local]).reshape(-1, size)
    rays = np.vstack([-np.sign(slopes[np.argsort(-abs(slopes).sum(1))[:24]]), np.eye(size)[:16], -np.eye(size)[:16]])
    origin, unit = Matrix.of(center).floats, Matrix.of(reach).floats
    with np.errstate(all="ignore"):
        exits = 1 / np.max(-slopes @ rays.T, axis=0, initial=0)
        times = exits[:, None] * np.concatenate([[1 - float(_GAP), 1 + float(_GAP)], _STRETCHES])
        labels = _classes(forms, origin + times[:, :, None] * (rays * unit)[:, None])

    def along(ray: int, time: float) -> Vector:
        return tuple(u + Fraction(time * step) * r for u, step, r in zip(center, rays[ray].tolist(), reach))

    changes = ((labels != part.label) & (labels >= 0))[:, 1:]
    steps, each = changes.argmax(1) + 1, np.arange(len(rays))
    hopeful = [ray for ray in np.lexsort([times[each, steps], steps]).tolist() if changes[ray].any()]
    for ray in hopeful[:4] * bool(unit.min() > _FLOAT_RESOLUTION):
        before, after = times[ray, steps[ray] - 1 : steps[ray] + 1]
        if steps[ray] > 1:
            finer = np.linspace(before, after, 17)
            first = max(1, (_classes(forms, origin + finer[:, None] * rays[ray] * unit) != part.label).argmax())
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


def _bisected(part: Part, inside: Vector) -> tuple[Vector, Vector]:
    """Close in, exactly, on the way to the region of another class whose pattern is most alike."""
    forms, keys = part.survey.forms, part.survey.keys
    others = keys[keys[:, -1] != part.label]
    most_alike = key_at(others, int((others != keys[part.regions[0]]).sum(1).argmin()))
    near, far = inside, forms.box.from_cube(found_point(forms.inside(most_alike)))
    for _ in range(12):
        middle = tuple((a + b) / 2 for a, b in zip(near, far))
        if forms.network.classify_exact(middle) != part.label:
            far = middle
        else:
            near, inside = middle, middle if part.contains(middle) else inside
    return inside, far
