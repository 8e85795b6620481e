"""Exact pivoting, against enumeration of vertices."""

from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from convex_oracle import seeded, systems, value, vertices
from sdn_solvers.evidence import Farkas
from sdn_solvers.matrix import Matrix
from sdn_solvers.pivoting import maximize_exactly


def test_a_hand_worked_optimum():
    # Maximise x + y where x + 2y <= 1 and 2x + y <= 1.
    best = maximize_exactly(np.array([[-1, -2, 1], [-2, -1, 1]], object), np.array([1, 1, 0], object))
    third = Fraction(1, 3)
    assert (best.value, best.point, best.multipliers) == (2 * third, (third, third), (third, third))


@seeded
@given(systems(2, 7, st.integers(-2, 2) | st.integers(-(10**30), 10**30)), st.randoms(use_true_random=False))
def test_the_answer_is_the_best_vertex_and_carries_its_proof_from_any_start(forms, random):
    (objective, *rows), size = forms, len(forms[0]) - 1
    count = random.randint(0, min(size, len(rows)))
    start = random.sample(range(len(rows)), count), random.sample(range(size), count), [-1] * size
    corners = vertices(rows, size)
    for basis in (None, start):
        best = maximize_exactly(np.array(rows, object), np.array(objective, object), basis)
        assert isinstance(best, Farkas) == (not corners)
        if not corners:
            assert min(best.weights) > 0 and best.maximum(Matrix.of(rows)) < 0
            continue
        assert best.point in corners
        assert best.value == value(objective, best.point) == max(value(objective, corner) for corner in corners)
        *slopes, constant = objective + np.array(best.multipliers, object) @ np.array(rows, object)
        assert min(best.multipliers) >= 0 and constant + sum(map(abs, slopes)) == best.value
