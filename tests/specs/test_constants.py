import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.errors import Stopped
from sdn_exact.runtime.work import Work
from sdn_exact.specs.matrix_norm import spectral_norm
from sdn_solvers.matrix import Matrix

BOX = sx.Box(-1, 1)


def relu_network(widths, seed=0):
    random = np.random.default_rng(seed)
    weights = [random.normal(size=(rows, columns)) for columns, rows in pairwise(widths)]
    return sx.Network.chain(weights, [random.normal(size=len(w)) / 2 for w in weights], [sx.Relu()] * (len(widths) - 2))


def jacobians(network, box):
    """One for each activation pattern that the region search lists."""
    matrices = [stage.affine.matrix.floats[:, :-1] for stage in network.stages]
    for key in sx.regions(network, box, classes=False).keys:
        jacobian = matrices[0]
        for matrix, (first, last) in zip(matrices[1:], pairwise(network.first_units)):
            jacobian = matrix @ (key[first:last, None] * jacobian)
        yield jacobian


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("norm", [1, 2, math.inf])
def test_the_constant_is_the_greatest_norm_over_all_regions(norm, seed):
    network, box = relu_network([3, 5, 4, 2], seed), sx.Box([-1, 0, -3], [1, "0.1", 2])
    constant = sx.lipschitz(network, norm, box)
    assert constant.constant == pytest.approx(max(np.linalg.norm(j, norm) for j in jacobians(network, box)), rel=1e-12)
    assert constant.lower <= constant.upper <= constant.lower * (1 + Fraction(1, 10**18))
    assert constant.attained and all(map(box.contains, constant.inputs))
    assert norm == 2 or constant.proof().check()


def test_fixed_inputs_do_not_count():
    network = sx.Network.chain([[[3.0, 100.0, -4.0]]], [[0.0]], [])
    box = sx.Box([0, 1, 0], [1, 1, 9])
    assert [sx.lipschitz(network, norm, box).exact for norm in (1, 2, "inf")] == [4, 5, 7]


def test_an_irrational_constant_is_enclosed():
    constant = sx.lipschitz(sx.Network.chain([[[1.0, 1.0], [0.0, 1.0]]], [[0.0, 0.0]], []), 2, BOX)
    assert constant.exact is None and constant.complete
    assert constant.lower**2 - constant.lower < 1 < constant.upper**2 - constant.upper  # the golden ratio
    result = constant.to_json()
    assert result["lower"] <= constant.lower and constant.upper <= result["upper"]
    assert result["lower"] <= result["constant"] <= result["upper"]


@pytest.mark.parametrize("seed", range(10))
def test_spectral_norm(seed):
    random = np.random.default_rng(seed)
    matrix = random.integers(-2, 3, random.integers(1, 5, 2)).astype(float)
    lower, upper, _ = spectral_norm(Matrix.from_floats(matrix))
    assert lower <= upper and float(lower) == pytest.approx(np.linalg.norm(matrix, 2)) == float(upper)


def test_a_supremum_that_is_only_approached():
    """The output is -4 for x <= 0, and -2 - x above."""
    falling = sx.Network.chain([[[1.0], [0.0]], [[-0.5, -2.0]]], [[0.0, 1.0], [0.0]], [sx.Door(1, 2)])
    constant = sx.smallest_epsilon(falling, "0.5", sx.Box(-1, 1))
    assert constant.exact == 2 and not constant.attained and "approach" in str(constant)
    assert 2 - 1e-8 < abs(constant.runs.outputs[0][0] - constant.runs.outputs[1][0]) < 2


@pytest.mark.parametrize("stop", [Stopped("Out of time."), KeyboardInterrupt()])
@pytest.mark.parametrize("kind", ["1", "2", "inf", "epsilon"])
def test_bounds_so_far_enclose_the_constant(kind, stop, monkeypatch):
    network = relu_network([4, 7, 6, 2])
    find, setting = (sx.smallest_epsilon, "0.2") if kind == "epsilon" else (sx.lipschitz, kind)
    whole = find(network, setting, BOX, workers=1)
    for allowed in (0, 3, 5):
        checks = iter(range(allowed))

        def check(work, checks=checks):
            if next(checks, None) is None:
                raise stop

        monkeypatch.setattr(Work, "check", check)
        part = find(network, setting, BOX, workers=1)
        assert not part.complete and part.constant is None and part.to_json()["constant"] is None
        assert part.lower <= whole.upper and whole.lower <= part.upper
