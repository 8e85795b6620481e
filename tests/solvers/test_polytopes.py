"""Cutting and measuring polytopes, against brute force in Fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from convex_oracle import ENTRIES, has_interior, negated, seeded, systems, vertices, volume_and_moment
from sdn_solvers.matrix import Matrix
from sdn_solvers.moments import enclosed_moments, enclosed_volumes, exact_solid
from sdn_solvers.planes import Planes
from sdn_solvers.polytopes import Polytopes

NEAR_TIES = st.builds(
    lambda entry, bits: entry + Fraction(1, 2**bits), st.integers(-1, 1), st.sampled_from([30, 53, 90])
)
SYSTEMS = systems(1, 4, ENTRIES | NEAR_TIES)
SCALES = st.sampled_from([Fraction(2) ** exponent for exponent in (0, -1070, -400, 600, 1030)])


def cube_and_halves(forms, scale=1):
    planes = Planes(len(forms[0]) - 1)
    with np.errstate(all="ignore"):
        first = planes.add_exact(Matrix.of(forms) * scale)
    return Polytopes.cube(planes), 2 * (first + np.arange(len(forms)))


def clipped(forms, scale=1):
    cube, halves = cube_and_halves(forms, scale)
    return cube.clipped(np.array([0]), np.array([len(forms)]), halves)[0]


def corners(polytopes):
    return [tuple(polytopes.exact_point(vertex).fractions()[:-1]) for vertex in range(polytopes.size)]


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_a_corner_of_the_cube(size):
    solid = exact_solid(clipped([[1] * size + [1 - size]]))
    assert solid.volume == Fraction(1, math.factorial(size))
    assert (solid.center, solid.lower, solid.upper) == ((Fraction(size, size + 1),) * size, (0,) * size, (1,) * size)


@seeded
@given(SYSTEMS, SCALES)
def test_clipping_leaves_the_true_vertices_within_their_radii(forms, scale):
    polytope, size = clipped(forms, scale), len(forms[0]) - 1
    assert bool(polytope.count) == has_interior(forms, size)
    if polytope.count:
        assert set(corners(polytope)) == vertices(forms, size)
    for exact, point, radius in zip(corners(polytope), polytope.points.tolist(), polytope.radii.tolist()):
        assert max(abs(a - Fraction(b)) for a, b in zip(exact, point)) <= radius


@settings(seeded, max_examples=40)
@given(SYSTEMS)
def test_volumes_and_centres_are_the_integrals_and_floats_enclose_them(forms):
    polytope, size = clipped(forms), len(forms[0]) - 1
    assume(polytope.count)
    volume, moment = volume_and_moment(forms, size)
    solid, enclosure = exact_solid(polytope), enclosed_moments(polytope)
    assert (solid.volume, solid.center[0]) == (volume, moment / volume)
    assert abs(Fraction(enclosure.volumes[0]) - volume) <= Fraction(enclosure.errors[0]) < 1e-5
    assert enclosure.integrals[0, 0] == pytest.approx(float(moment), abs=1e-9)
    [by_vertices], [error] = enclosed_volumes(polytope, np.ones(1))
    assert abs(Fraction(by_vertices) - volume) <= Fraction(error) < 1


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_the_volumes_of_slivers_are_enclosed_closely(size, monkeypatch):
    random = np.random.default_rng(size)
    slopes = random.normal(size=(size, size))
    slopes[1:] = slopes[0] + slopes[1:] / 8
    for width in (2.0**-6, 2.0**-14):
        sliver = clipped([[*(sign * row), width] for row in slopes[: max(size - 1, 1)] for sign in (1, -1)])
        volume, moments = exact_solid(sliver).volume, enclosed_moments(sliver)
        for [found], [error] in ((moments.volumes, moments.errors), enclosed_volumes(sliver, np.full(1, np.inf))):
            assert abs(Fraction(found) - volume) <= Fraction(error)
    monkeypatch.setattr("sdn_solvers.moments._SHARP", np.inf)
    assert size < 3 or moments.errors[0] < enclosed_moments(sliver).errors[0] / 10


@settings(seeded, max_examples=40)
@given(systems(1, 3, ENTRIES | NEAR_TIES))
def test_splitting_gives_each_cell_of_the_arrangement_once(forms):
    (cells, halves), size = cube_and_halves(forms), len(forms[0]) - 1
    rows = [[]]
    for form, half in zip(forms, halves):
        sides, cut = cells.split(np.arange(cells.count), np.full(cells.count, half))
        outsides = [[*rows[cell], negated(form)] for cell in cut]
        rows = [[*own, form if side > 0 else negated(form)] for own, side in zip(rows, sides)] + outsides
    for cell, own in enumerate(rows):
        assert has_interior(own, size) and set(corners(cells.take(np.array([cell])))) == vertices(own, size)
    assert exact_solid(cells).volume == 2**size
