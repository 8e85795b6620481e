"""Polytopes in the cube by brute force over Fractions, sharing no code with the solvers, and strategies for them.

A form is a list of slopes and then a constant. A polytope is where all its forms are >= 0, in the closed cube.
"""

from fractions import Fraction
from itertools import combinations, pairwise

from hypothesis import settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

# Small integers make ties, parallel planes and cuts through vertices. Thirds are not floats.
ENTRIES = st.integers(-2, 2).map(Fraction) | st.integers(-60, 60).map(lambda n: Fraction(n, 30))


def forms_in(size, least, most, entries=ENTRIES):
    """Forms with some slope."""
    form = st.lists(entries, min_size=size + 1, max_size=size + 1).filter(lambda form: any(form[:-1]))
    return st.lists(form, min_size=least, max_size=most)


def systems(least, most, entries=ENTRIES):
    return st.integers(1, 3).flatmap(lambda size: forms_in(size, least, most, entries))


def value(form, point):
    return sum(Fraction(slope) * Fraction(x) for slope, x in zip(form[:-1], point, strict=True)) + form[-1]


def negated(form):
    return [-entry for entry in form]


def _common_zero(forms):
    rows = [[*map(Fraction, form)] for form in forms]
    for j in range(len(rows)):
        pivot = next((i for i in range(j, len(rows)) if rows[i][j]), None)
        if pivot is None:
            return None
        rows[j], rows[pivot] = rows[pivot], rows[j]
        top = [entry / rows[j][j] for entry in rows[j]]
        rows = [top if i == j else [a - row[j] * b for a, b in zip(row, top)] for i, row in enumerate(rows)]
    return tuple(-row[-1] for row in rows)


def vertices(forms, size):
    sides = [[sign if i == j else 0 for i in range(size)] + [1] for j in range(size) for sign in (1, -1)]
    forms = [*forms, *sides]
    points = {_common_zero(chosen) for chosen in combinations(forms, size)} - {None}
    return {point for point in points if all(value(form, point) >= 0 for form in forms)}


def has_interior(forms, size, plane=None):
    """Whether every form is positive at some point of the open cube, on the zeros of `plane` if that is given."""
    corners = vertices(forms if plane is None else [*forms, plane, negated(plane)], size)
    if not corners:
        return False
    mean = [sum(axis) / len(corners) for axis in zip(*corners)]  # This is in the relative interior.
    return max(map(abs, mean)) < 1 and all(value(form, mean) > 0 for form in forms)


def volume_and_moment(forms, size):
    """The volume, and the integral of the first coordinate, for at most three dimensions.

    Between the heights of two vertices, both integrands are at most cubic, so Milne's open rule is exact.
    """
    if size == 0:
        return Fraction(1), None
    volume = moment = Fraction(0)
    for low, high in pairwise(sorted({point[0] for point in vertices(forms, size)})):
        for quarter, weight in ((1, 2), (2, -1), (3, 2)):
            height = low + (high - low) * quarter / 4
            section = [[*form[1:-1], form[-1] + form[0] * height] for form in forms]
            term = volume_and_moment(section, size - 1)[0] * weight * (high - low) / 3
            volume, moment = volume + term, moment + term * height
    return volume, moment
