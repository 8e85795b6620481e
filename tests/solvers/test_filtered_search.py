"""The compiled clause search, against trying every choice of literals in Fractions."""

from fractions import Fraction
from itertools import product

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from convex_oracle import ENTRIES, has_interior, seeded, systems, value
from sdn_solvers.evidence import Point
from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.filtered_lp import FilteredLP
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Matrix

NUDGES = st.sampled_from([0, *(sign * Fraction(1, 2**bits) for bits in (30, 50, 54, 200) for sign in (1, -1))])
NEAR_TIES = st.builds(lambda entry, nudge: entry + nudge, st.integers(-1, 1), NUDGES)
EXPONENTS = st.sampled_from([0, 0, -1074, -1030, -290, 500, 1020, 1030])


def is_multiple(form, other):
    return all(a * d == b * c for (a, b), (c, d) in product(zip(form, other), repeat=2))


@st.composite
def problems(draw, entries, exponents):
    """Return forms, clauses of (hyperplane, sign), and a hyperplane to lie on or None."""
    forms = draw(systems(3, 6, entries))
    forms = [[entry * scale for entry in form] for form in forms for scale in [Fraction(2) ** draw(exponents)]]
    plane = len(forms) - 1 if draw(st.booleans()) else None
    if plane is not None:  # A problem has no form that vanishes on its whole plane.
        assume(not any(is_multiple(form, forms[plane]) for form in forms[:-1]))
    literal = st.tuples(st.integers(0, len(forms) - 2), st.sampled_from([1, -1]))
    clause = st.lists(literal, min_size=1, max_size=2, unique_by=lambda one: one[0])
    return forms, draw(st.lists(clause, min_size=2, max_size=5)), plane


def decided(forms, clauses, plane):
    literals = tuple(tuple(Literal(*one) for one in clause) for clause in clauses)
    return FilteredLP(FeasibilityProblem(Matrix.of(forms), literals, plane)).decide(literals)


def is_feasible(forms, clauses, plane):
    choices = {frozenset(choice) for choice in product(*clauses)}
    systems = ([[sign * entry for entry in forms[hyperplane]] for hyperplane, sign in choice] for choice in choices)
    return any(has_interior(rows, len(forms[0]) - 1, None if plane is None else forms[plane]) for rows in systems)


def replay(words, forms, clauses, plane, assumed):
    """Check a refutation, as filtered_state.py describes it."""
    first = next(words)
    if first < 0:
        hyperplane, is_negative = divmod(-1 - first, 2)
        for sign in (-1, 1) if is_negative else (1, -1):
            replay(words, forms, clauses, plane, assumed | {(hyperplane, sign)})
    elif first == 0:
        assert any(all((hyperplane, -sign) in assumed for hyperplane, sign in clause) for clause in clauses)
    else:
        terms = [(next(words), next(words)) for _ in range(first)]
        assert all(h == plane or (h, 1 if weight > 0 else -1) in assumed for h, weight in terms)
        *slopes, constant = (sum(weight * forms[h][j] for h, weight in terms) for j in range(len(forms[0])))
        assert constant + sum(map(abs, slopes)) <= 0


def check(answer, forms, clauses, plane):
    if isinstance(answer, Point):
        point = answer.coordinates
        assert max(map(abs, point)) < 1 and (plane is None or value(forms[plane], point) == 0)
        assert all(any(sign * value(forms[h], point) > 0 for h, sign in clause) for clause in clauses)
    else:
        assert not is_feasible(forms, clauses, plane)
        words = iter(answer)
        replay(words, forms, clauses, plane, {clause[0] for clause in clauses if len(clause) == 1})
        assert next(words, None) is None


@seeded
@given(problems(ENTRIES, st.just(0)))
def test_floats_find_a_point_of_every_roomy_feasible_set(problem):
    answer = decided(*problem)
    assert isinstance(answer, Point) == is_feasible(*problem)
    if answer is not None:
        check(answer, *problem)


@settings(seeded, max_examples=150)
@given(problems(ENTRIES | NEAR_TIES, EXPONENTS))
def test_floats_are_never_wrong_near_ties_or_at_extreme_scales(problem):
    answer = decided(*problem)
    assume(answer is not None)
    check(answer, *problem)


def test_a_refutation_by_case_split():
    # x + y < 0, and x > 1/2 or y > 1/2, and both are above -1/4.
    forms = [[1, 1, 0], [2, 0, -1], [0, 2, -1], [4, 0, 1], [0, 4, 1]]
    clauses = [[(0, -1)], [(1, 1), (2, 1)], [(3, 1)], [(4, 1)]]
    answer = decided(forms, clauses, None)
    assert answer[0] < 0
    check(answer, forms, clauses, None)


@pytest.mark.parametrize("gap", [Fraction(1, 2**200), 0, Fraction(-1, 2**200)])
def test_a_sliver_is_left_to_exact_arithmetic(gap):
    forms = [[1, 1, Fraction(-1, 3)], [-1, -1, Fraction(1, 3) + gap]]
    assert decided(forms, [[(0, 1)], [(1, 1)]], None) is None
