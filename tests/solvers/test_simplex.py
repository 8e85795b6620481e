"""The compiled dual simplex method, against enumeration of vertices. It only proposes, so here it has a tolerance."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from convex_oracle import has_interior, negated, seeded, systems, value, vertices
from sdn_solvers.compiled import kernel
from sdn_solvers.rounding import form_errors
from sdn_solvers.simplex import FEASIBLE, INFEASIBLE, copy_state, hold_equal, new_simplex, solve, start


@kernel
def maximize_first_form(lp, plane, parent_rows, rows):
    """Solve some of the rows at level 0, and then all of them from a copy at level 1."""
    start(lp, 0, 0)
    status = hold_equal(lp, 0, plane) if plane >= 0 else FEASIBLE
    if status == FEASIBLE:
        status = solve(lp, 0, 0, parent_rows)
    copy_state(lp, 0, 1)
    return solve(lp, 1, parent_rows, rows) if status == FEASIBLE else status


def loaded(forms, codes):
    floats = np.array(forms, float)
    lp = new_simplex(len(forms), floats.shape[1] - 1, 2)
    lp.forms[:], lp.errors[:], lp.norms[:] = floats, form_errors(floats), abs(floats[:, :-1]).sum(1)
    lp.rows[: len(codes)] = codes
    return lp


def test_a_child_starts_from_its_parent_and_leaves_it_alone():
    # Maximise 2x + y where x + y <= 1, and then also x <= 1/2.
    lp = loaded([[2, 1, 0], [1, 1, -1], [1, 0, -0.5]], [3, 5])
    assert maximize_first_form(lp, -1, 1, 2) == FEASIBLE
    assert lp.point == pytest.approx(np.array([[1, 0], [0.5, 0.5]]), abs=1e-8)


@seeded
@given(systems(2, 7), st.booleans(), st.integers(0, 6), st.sampled_from([-200, 0, 200]))
def test_it_finds_the_best_vertex_iff_the_rows_have_an_interior(forms, on_plane, parent_rows, exponent):
    (objective, *rows), size = forms, len(forms[0]) - 1
    plane = rows.pop() if on_plane else None
    scaled = [[entry * Fraction(2) ** exponent for entry in form] for form in forms]
    lp = loaded(scaled, range(2, 2 * len(rows) + 2, 2))
    status = maximize_first_form(lp, len(forms) - 1 if on_plane else -1, min(parent_rows, len(rows)), len(rows))
    assert status == (FEASIBLE if has_interior(rows, size, plane) else INFEASIBLE)
    if status == FEASIBLE:
        point, corners = lp.point[1].tolist(), vertices([*rows, plane, negated(plane)] if on_plane else rows, size)
        assert all(value(row, point) > 0 for row in rows) and max(map(abs, point)) < 1
        assert abs(value(objective, point) - max(value(objective, corner) for corner in corners)) < 1e-6
        assert not on_plane or abs(value(plane, point)) < 1e-12
