"""Networks that hide a Boolean formula, against trying every assignment."""

import pickle
from itertools import product

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.specs.branch_and_bound import stages
from sdn_solvers.pseudo_boolean import Broken, Refutation, Solution, solve


def random_clauses(random, variables, count, widths):
    """A row for each clause: 1 for a variable, -1 for its negation."""
    clauses = np.zeros((count, variables))
    for row in clauses:
        chosen = random.choice(variables, random.choice(widths), replace=False)
        row[chosen] = random.choice([-1, 1], len(chosen))
    return clauses


def is_satisfiable(clauses):
    signs = np.array([*product([-1, 1], repeat=clauses.shape[1])])
    return bool((signs @ clauses.T > -abs(clauses).sum(1)).all(1).any())


def network_of(clauses):
    """Output 0 is 1 less the clauses' shortfalls, and output 1 is the inputs' distance from 0 or 1."""
    count, size = clauses.shape
    first = np.vstack([-clauses, np.eye(size), 2 * np.eye(size)])
    bias = np.concatenate([1 - (clauses < 0).sum(1), np.zeros(size), -np.ones(size)])
    last = np.repeat([[-1, 0, 0], [0, 1, -1]], [count, size, size], axis=1)
    return sx.Network.chain([first, last], [bias, [1, 0]], [sx.Relu()], domain=sx.Box(0, 1))


def never_satisfied(slack=0):
    return sx.Never(lambda x, y: (y[0] >= 1 - slack) & (y[1] <= slack))


@pytest.fixture
def switches_alone(monkeypatch):
    monkeypatch.setattr(stages, "find_twins", lambda query: pytest.fail("the switches left the query open"))


@pytest.mark.parametrize("seed", range(24))
def test_the_verdict_is_the_formulas_and_its_proof_is_accepted(seed, switches_alone):
    random = np.random.default_rng(seed)
    clauses = random_clauses(random, 8, 28, [2, 3, 3, 3, 3, 4] if seed % 3 else [1, 3, 3, 4, 4, 4, 5, 5])
    verdict = sx.prove(network_of(clauses), never_satisfied(1 / 64 if seed % 2 else 0))
    assert verdict.verdict == ("violated" if is_satisfiable(clauses) else "holds")
    assert pickle.loads(pickle.dumps(verdict.proof())).check()


def test_sixty_variables_need_no_relaxation(switches_alone):
    verdict = sx.prove(network_of(random_clauses(np.random.default_rng(0), 60, 420, [3])), never_satisfied())
    assert verdict.verdict == "holds" and verdict.proof().check()


def test_slack_that_lets_an_input_sit_between_its_ends_is_left_to_the_search():
    contradiction = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    assert sx.prove(network_of(contradiction), sx.Never(lambda x, y: (y[0] >= 1) & (y[1] <= 1))).verdict == "violated"
    assert sx.prove(network_of(contradiction), sx.Never(lambda x, y: (y[0] >= 1) & (y[1] <= "0.99"))).proof().check()


@pytest.mark.parametrize("seed", range(40))
def test_weighted_constraints_are_solved_or_refuted(seed):
    random = np.random.default_rng(seed)
    costs = random.integers(0, 6, (6, 2, 9)) * (random.random((6, 2, 9)) < 0.4)
    budgets = random.integers(4, 10, 9)
    outcome = solve(costs, budgets)

    def spent(sides):
        return sum((costs[variable, side] for variable, side in sides), np.zeros(9, int))

    def is_refuted(position, sides):
        node = outcome.nodes[position]
        if isinstance(node, Broken):
            return spent(sides)[node.constraint] > budgets[node.constraint]
        return all(is_refuted(below, [*sides, (node.variable, side)]) for side, below in enumerate(node.sides))

    if any((spent(enumerate(sides)) <= budgets).all() for sides in product([0, 1], repeat=6)):
        assert isinstance(outcome, Solution) and (spent(enumerate(outcome.sides)) <= budgets).all()
    else:
        assert isinstance(outcome, Refutation) and is_refuted(len(outcome.nodes) - 1, [])
