"""Exact solving, checked by multiplying back."""

import numpy as np
import pytest

from sdn_solvers.elimination import solve


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_system_that_is_mostly_diagonal_is_solved_and_a_singular_one_refused(is_transposed):
    random = np.random.default_rng(0)
    square = np.diag(random.choice([-7, -2, 3, 5], 70))
    square[:, -1], square[-4:] = random.integers(-2, 3, 70), random.integers(-9, 10, (4, 70))
    right = random.integers(-9, 10, 70).astype(object)

    def solved():
        system = (square.T if is_transposed else square).astype(object)
        answer = solve(system, right)
        return answer.denominator > 0 and (system @ answer.numerators == right * answer.denominator).all()

    assert solved()
    square[-1] = square[-2]
    with pytest.raises(ZeroDivisionError):
        solved()
