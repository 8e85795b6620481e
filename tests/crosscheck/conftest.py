import numpy as np
import pytest

import sdn_exact as sx


@pytest.fixture
def diamond():
    """Class 1 iff |x| + |y| < 1/8 on [-1, 1]²: four triangles, each in a quadrant of class 0."""
    weights, biases = [np.eye(2), -np.ones((1, 2))], [np.zeros(2), np.array([0.125])]
    return sx.Network.chain(weights, biases, [sx.Abs()], domain=sx.Box(-1, 1))


@pytest.fixture
def random_network():
    """Small integer weights make ties, zero rows and coincident hyperplanes."""

    def make(seed, inputs=2):
        random = np.random.default_rng(seed)
        kinds = [sx.Door(2), sx.Relu(), sx.Door(1, 3), sx.Clip(-1, 1), sx.Max(2), sx.LeakyRelu(0.5), sx.Door(2)]
        first, second = kinds[seed % 7], kinds[seed // 2 % 7]
        shapes = [(4, inputs), (4, first.outputs(4)), (3, second.outputs(4))]
        weights = [random.integers(-2, 3, shape).astype(float) for shape in shapes]
        biases = [random.integers(-2, 3, rows) / 2 for rows, _ in shapes]
        return sx.Network.chain(weights, biases, [first, second], domain=sx.Box(-1, [1, 2, 1, 1, 1][:inputs]))

    return make
