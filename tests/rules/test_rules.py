"""Rules as formulas and matrices, and an independent formulation of the geometry in cvxpy."""

from fractions import Fraction
from itertools import combinations, product

import cvxpy as cp
import numpy as np
import pytest
import sympy

import sdn_exact as sx
from small_networks import chain, diamond, gaussian, random_network, stored

x0, x1, y0, y1 = sympy.symbols("x0 x1 y0 y1")


def test_the_papers_warm_up():
    network = chain([[[0, 1, 0], [1, 0, 0]], [[1, 0, 0], [0, 1, 0]]], [sx.Relu()])
    rules = sx.backpropagate(network, y0 > y1, pattern=["11"])
    assert set(rules[0].explicit) == {x0 > 0, x1 > 0, x1 - x0 > 0} and rules[0].implicit == []
    h0, h1 = sympy.symbols("h0_0 h0_1")
    assert [step.explicit[-1] for step in rules.steps(0)] == [h0 - h1 > 0, x1 - x0 > 0]
    assert [term.pattern for term in sx.backpropagate(network, y0 > y1)] == [("10",), ("11",)]


def test_implicit_rules_stand_apart():
    network = chain([[[1, 0, 0], [0, 1, 0], [1, 1, 1], [0, 0, 1]], [[0, 0, 0, 0, 1]]], [sx.Door(2)])
    rules = sx.region_at(network, [-0.25, 0.25]).rules()
    assert rules.pattern == ((1, None),) and (x0 + x1 + 1 > 0) in rules.explicit
    assert rules.implicit[:2] == [(-x0 >= 0) | (-x1 >= 0), (x0 >= 0) | (x1 >= 0)]
    assert rules.explicit_matrix.coefficients[0].tolist() == [1, 1] and rules.explicit_matrix.constants[0] == Fraction(
        1
    )
    assert rules.implicit_matrices[0].strict.tolist() == [False, False]
    assert not rules.holds([0.25, 0.25])


@pytest.mark.parametrize("seed", range(12))
def test_rules_hold_exactly_where_the_network_says(seed):
    network = random_network(seed)
    by_class, by_output = (
        sx.backpropagate(network, 1),
        sx.backpropagate(network, [y0 >= sympy.Rational(1, 7), 2 * y0 < 3]),
    )
    by_class, by_output = list(by_class), list(by_output)
    for point in np.random.default_rng(seed).uniform(-1, 1, (6, 2)):
        assert sum(term.holds(point) for term in by_class) == (network.classify_exact(point) == 1)
        assert sum(term.holds(point) for term in by_output) == (
            Fraction(1, 7) <= network.evaluate_exact(point)[0] < 1.5
        )


def test_names_stay_text_in_latex():
    latex = (
        sx.region_at(diamond().replace(input_names=["a$b", "<i>"]), [0.5, 0.5], sx.Box(-1, 1)).rules()._repr_latex_()
    )
    assert "<i>" not in latex and latex.count("$") == 4


def test_bad_conditions_are_refused():
    for condition in (y0 * y0 > 1, y1 > 0, sympy.Eq(y0, 1), 7):
        with pytest.raises(sx.OptionError):
            sx.backpropagate(diamond(), condition)


def optimum(objective, constraints):
    problem = cp.Problem(cp.Maximize(objective), constraints)
    return problem.solve(solver=cp.CLARABEL)


def test_optimising_over_the_cells_of_a_region():
    x = cp.Variable(2)
    for region in list(sx.regions(stored("hard/hidden_island")))[:6]:
        best = max(optimum(x[0], cell.constraints(x)) for cell in region.cells())
        assert best == pytest.approx(float(region.bounding_box().upper[0]), abs=1e-6)
    with pytest.raises(sx.OptionError, match="cells"):
        region.rules().constraints(x)


class Formulation:
    """A network with one hidden layer, stated in cvxpy from its weights alone."""

    def __init__(self, network):
        self.hidden, self.last = (stage.affine.matrix.floats for stage in network.stages)
        self.x, self.room = cp.Variable(network.inputs), cp.Variable()

    def rows(self, bits, label):
        bits = np.array([*map(int, bits)])
        y = self.last @ np.vstack([self.hidden * bits[:, None], np.eye(self.hidden.shape[1])[-1]])
        return np.vstack([self.hidden * (2 * bits[:, None] - 1), y[label] - y[1 - label]])

    def inside(self, rows, room):
        return [rows[:, :-1] @ self.x + rows[:, -1] >= room * abs(rows[:, :-1]).sum(1), cp.abs(self.x) <= 1 - room]

    def depth(self, rows, *more):
        return optimum(self.room, [*self.inside(rows, self.room), *more])


def test_cvxpy_agrees_on_emptiness_adjacency_and_both_balls():
    network = gaussian([3, 4, 2], sx.Relu(), seed=3)
    stated, atlas = Formulation(network), sx.regions(network)
    for *bits, label in product("01", "01", "01", "01", (0, 1)):
        assert sx.emptiness(network, ["".join(bits)], label).empty == (stated.depth(stated.rows(bits, label)) < 1e-7)
    regions = {region: stated.rows(region.pattern[0], region.label) for region in list(atlas)[:9]}
    for region, rows in regions.items():
        assert float(region.chebyshev_ball().radius) == pytest.approx(stated.depth(rows), abs=1e-6)
        assert float(region.bounding_box().lower[1]) == pytest.approx(
            -optimum(-stated.x[1], stated.inside(rows, 0)), abs=1e-6
        )
    outcomes = set()
    for (a, here), (b, there) in combinations(regions.items(), 2):
        wall = next(i for i, (p, q) in enumerate(zip(a.key, b.key)) if p != q)
        on_wall = here[wall, :-1] @ stated.x + here[wall, -1] == 0
        touch = stated.depth(np.delete([here, there], wall, axis=1).reshape(-1, 4), on_wall) > 1e-7
        assert sx.adjacent(a, b).adjacent == touch
        outcomes.add(touch)
    assert outcomes == {True, False}
