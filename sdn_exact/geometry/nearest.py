"""The point of a polytope that is nearest to an input, exactly."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sdn_exact.model.domain import Domain
from sdn_exact.model.metric import Metric
from sdn_solvers.evidence import Optimum
from sdn_solvers.exact_lp import ExactLP
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Array, Matrix, Vector


def signed_rows(forms: Matrix, literals: Sequence[Literal]) -> Array:
    """Return integer forms that are all >= 0 just where the literals' closures hold."""
    signs = np.array([literal.sign for literal in literals], dtype=object)
    return forms.numerators[[literal.hyperplane for literal in literals]] * signs[:, None]


def nearest_point(rows: Array, box: Domain, metric: Metric, center: Vector) -> Vector | None:
    """Return an input of the box that is nearest to `center`, among those where the integer forms `rows` are >= 0.

    The rows are in the box's cube coordinates; the result is None if they have no point there. Each free input needs a
    positive scale. The LP has one more variable, which maps the distances up to the farthest corner's onto [-1, 1].
    """
    size, start = len(box.free), box.to_cube(center)
    rates = [metric.scales[i] / half for i, half in zip(box.free, box.half_widths)]
    middle = max((1 + abs(u)) / rate for u, rate in zip(start, rates)) / 2
    within = np.zeros((size, 2, size + 2), dtype=object)
    for axis, (u, rate) in enumerate(zip(start, rates)):
        one, reach, at = Matrix.of([1, middle * rate, u]).numerators
        within[axis][:, [axis, -2, -1]] = (one, reach, reach - at), (-one, reach, reach + at)
    cutting = rows[abs(rows[:, :-1]).sum(axis=1) > rows[:, -1]]
    forms = Matrix(np.vstack([np.insert(cutting, size, 0, axis=1), within.reshape(-1, size + 2)]))
    literals = [Literal(row, 1, False) for row in range(len(forms))]
    best = ExactLP(forms, interior=False).maximum(literals, Matrix(np.array([0] * size + [-1, 0], dtype=object)))
    return box.from_cube(best.point[:-1]) if isinstance(best, Optimum) else None
