"""Exact LPs and the exact clause search, against hand-worked answers and enumeration of vertices."""

import random
from fractions import Fraction

import pytest

from convex_oracle import vertices
from sdn_exact.checker.answers import checked_reply
from sdn_exact.checker.stream import RecordReader
from sdn_exact.geometry.lp.exact_search import tree_of
from sdn_exact.geometry.problems import problem_of
from sdn_exact.obligations.questions import HasPoint
from sdn_exact.obligations.systems import ClauseSystem, FormTable
from sdn_exact.proofs.answers import gathered, has_point
from sdn_exact.proofs.records import words
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.evidence import Farkas, Optimum, Point
from sdn_solvers.exact_lp import ExactLP
from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.highs import HotModel
from sdn_solvers.literals import Literal, Rules
from sdn_solvers.matrix import Matrix

TINY = Fraction(1, 2**200)


def positive(count, strict=True):
    return [Literal(hyperplane, 1, strict) for hyperplane in range(count)]


@pytest.mark.parametrize("highs", [True, False])
@pytest.mark.parametrize("seed", range(60))
def test_programs_agree_with_enumerated_vertices(seed, highs, monkeypatch):
    if not highs:
        monkeypatch.setattr(HotModel, "maximize", lambda *_: None)
    rng = random.Random(seed)
    size, count = rng.randint(1, 3), rng.randint(1, 5)
    forms = Matrix.of([[rng.randint(-2, 2) for _ in range(size + 1)] for _ in range(count)])
    objective = Matrix.of([Fraction(rng.randint(-3, 3), 3) for _ in range(size + 1)])
    rows = [Literal(hyperplane, 1, rng.random() < 0.5) for hyperplane in range(count)]
    corners, exact_lp = list(vertices(forms.numerators.tolist(), size)), ExactLP(forms, interior=False)

    best = exact_lp.maximum(rows, objective)
    if corners:
        assert best.value == max(objective[None].at(corner)[0] for corner in corners)
        *slopes, constant = (objective + Matrix.of(best.multipliers) @ forms).fractions()
        assert constant + sum(map(abs, slopes)) == best.value
    else:
        assert best.maximum(forms) < 0

    found = exact_lp.point(rows)
    mean = [sum(axis) / len(corners) for axis in zip(*corners)]
    if corners and all(map(Literal.holds, rows, forms.at(mean))):
        assert all(map(Literal.holds, rows, forms.at(found.coordinates)))
    else:
        assert found.maximum(forms) < 0 or (found.maximum(forms) == 0 and any(row.strict for row in found.rows))


@pytest.mark.parametrize(("gap", "kind"), [(TINY, Point), (0, Farkas), (-TINY, Farkas)])
def test_no_tolerance_decides_a_sliver(gap, kind):
    forms = Matrix.of([[1, 1, Fraction(-1, 3)], [-1, -1, Fraction(1, 3) + gap]])
    assert isinstance(ExactLP(forms).point(positive(2)), kind)


def test_entries_that_highs_would_drop_or_refuse():
    forms = Matrix.of([[1e-300, 0, -1e-301], [-1e300, 1e-300, 2e299]])
    assert min(forms.at(ExactLP(forms).point(positive(2)).coordinates)) > 0


def test_chebyshev_ball_of_a_triangle():
    ball = ExactLP(Matrix.of([[-1, -1, 0]])).deepest(positive(1))
    assert (ball.value, ball.point) == (Fraction(1, 2), (Fraction(-1, 2), Fraction(-1, 2)))


def test_a_side_of_the_cube_is_no_common_boundary():
    problem = FeasibilityProblem.across(Matrix.of([[1, 0, 1]]), Literal(0, 1), Rules(()), Rules(()))
    assert isinstance(ClauseSearch(problem).decide(), Farkas)


def test_flat_branches_do_not_inflate_a_supremum():
    # y > 0, and (y <= 0 or x <= 1/4): the first literal leaves only a flat part, which reaches x = 1.
    forms = Matrix.of([[0, 1, 0], [0, 2, 0], [1, 0, Fraction(-1, 4)]])
    rules = Rules((Literal(0, 1),), ((Literal(1, -1, False), Literal(2, -1, False)),))
    best = ClauseSearch(FeasibilityProblem.inside(forms, rules)).supremum(Matrix.of([1, 0, 0]))
    assert isinstance(best, Optimum) and best.value == Fraction(1, 4)


def test_cells_of_a_square_without_a_corner():
    forms = Matrix.of([[1, 0, 0], [0, 1, 0]])
    cells = ClauseSearch(FeasibilityProblem.inside(forms, Rules((), (tuple(positive(2)),)))).cells()
    assert [cell.rows for cell in cells] == [(Literal(0, 1),), (Literal(0, -1), Literal(1, 1))]


@pytest.mark.parametrize("seed", range(60))
def test_a_float_answer_is_the_exact_one_and_can_be_checked(seed):
    draw = random.Random(seed)
    size = draw.randint(1, 4)
    entries = [[draw.choice([-1, 1, draw.uniform(-1, 1)]) for _ in range(size + 1)] for _ in range(8)]
    forms = Matrix.of([*entries, [1, *[0] * (size - 1), -1]])  # The last form only reaches zero, at the cube's side.
    clauses = [
        [Literal(hyperplane, draw.choice([-1, 1])) for hyperplane in draw.sample(range(9), n)]
        for n in (1, 1, 1, 2, 2, 3)
    ]
    table = FormTable.of(
        {hyperplane: (row, forms.denominator) for hyperplane, row in enumerate(forms.numerators.tolist())}
    )
    start = ClauseSystem.on_plane(0, table.forms[0]) if seed % 2 else ClauseSystem(size)
    case = start.with_hyperplanes(table).with_clauses(clauses, facing=1)
    (records, found), problem = gathered(has_point(case, compiled=True)), problem_of(case)
    assert found == isinstance(ClauseSearch(problem).decide(), Point)
    assert checked_reply(HasPoint(case), RecordReader(records)) == found
    exact, filtered = ([cell.rows for cell in ClauseSearch(problem, compiled=flag).cells()] for flag in (False, True))
    assert exact == filtered
    answer = {"answer": words(tree_of(ClauseSearch(problem, compiled=True).decide()))}
    assert checked_reply(HasPoint(case), RecordReader([answer])) == found
