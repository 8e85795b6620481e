"""Vertices from rows, and Lawrence's formula against triangulation."""

from fractions import Fraction

import numpy as np
import pytest

from sdn_exact.checker.polytope import clipped, cube, moments
from sdn_exact.checker.solids import enclosed_measure, exact_measure, polytope_of, rows_of
from sdn_exact.obligations.rejection import Rejected
from sdn_exact.obligations.systems import ClauseSystem


def cut_cube(rows):
    forms = {hyperplane: (row, 1) for hyperplane, row in enumerate(rows)}
    return ClauseSystem(len(rows[0]) - 1, forms, rows=frozenset(2 * hyperplane for hyperplane in forms))


@pytest.mark.parametrize("seed", range(12))
def test_the_centre_is_that_of_a_triangulation(seed):
    random, size, most = np.random.default_rng(seed), 1 + seed % 4, 2 if seed % 3 == 0 else 1000
    system = cut_cube([[*random.integers(-most, most, size).tolist(), most // 2] for _ in range(5)])
    polytope, reference = polytope_of(system, range(size + 1)), clipped(cube(size), rows_of(system))
    assert {vertex.point for vertex in polytope} == {vertex.point for vertex in reference}
    *integrals, volume = (Fraction(int(one.p), int(one.q)) for one in moments(reference))
    exact, close = exact_measure([polytope]), enclosed_measure([polytope])
    assert (exact.volume, exact.center) == (volume, tuple(one / volume for one in integrals))
    assert max(abs(a - b) for a, b in zip(exact.center, close.center)) <= close.error < 1e-100


def test_a_simplex_in_twenty_dimensions():
    polytope = polytope_of(cut_cube([[1] * 20 + [-19]]), range(20, 41))
    assert len(polytope) == 21 and exact_measure([polytope]).center == (Fraction(20, 21),) * 20


def test_too_many_vertices_are_refused():
    with pytest.raises(Rejected, match="too many vertices"):
        polytope_of(cut_cube([[0] * 8 + [1]]), range(9), most_vertices=100)
