"""Points that may lie in an island, from regions as they are listed. A door network's islands are seldom at a peak."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from sdn_exact.geometry.lp.searches import search_for
from sdn_exact.geometry.problems import region_problem
from sdn_exact.geometry.witnesses import found_point
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.solvers import AUTO
from sdn_solvers.matrix import Array, Matrix, Vector


def point_if_narrow(forms: Forms, thresholds: Thresholds, key: Array) -> Vector | None:
    """Return a point of a region, in cube coordinates, unless floats show the region to be R wide along some axis."""
    search, lengths = search_for(AUTO, forms, len(key)), Matrix.of(thresholds.scales(forms.box)).floats
    reached, bounds = np.full((2, 2 * forms.dimension), -1.0)
    for axes in (2, 4, 8, forms.dimension):  # Most regions are wide along the first few.
        list(search.extend(key, reached[: 2 * axes], bounds[: 2 * axes]))
        if Fraction(((reached[::2] + reached[1::2]) * lengths).max()) >= thresholds.radius:
            return None
    return found_point(region_problem(forms, tuple(key.tolist())))
