from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import sdn_exact as sx

HARD = Path(__file__).parents[1] / "data" / "hard"


@pytest.fixture(scope="session")
def coast():
    return sx.verify(sx.example())


@pytest.fixture(scope="session")
def hard():
    return lambda name: sx.load(HARD / f"{name}.safetensors")


@pytest.fixture(scope="session")
def diamonds():
    """Make a network on [0, 1]^d whose class 1 is the L1 balls with these centres and this radius."""

    def make(centers, radius, **details):
        count, size = np.shape(centers)
        weights = [np.tile(np.eye(size), (count, 1)), -np.kron(np.eye(count), np.ones(size)), np.ones((1, count))]
        biases = [-np.ravel(centers), np.full(count, radius), np.zeros(1)]
        return sx.Network.chain(weights, biases, [sx.Abs(), sx.Relu()], domain=sx.Box(0, 1), **details)

    return make


@pytest.fixture(scope="session")
def spot(diamonds):
    """A report on 4 × 4 images, with an island about the image whose pixel i is (i + 1) / 32. Two pixels are free."""
    center = [(i + 1) / 32 for i in range(16)]
    return sx.verify(diamonds([center], 1 / 64), sx.Box(0, 1).through(center, [5, 6]))


@pytest.fixture(scope="session")
def awkward(diamonds):
    """A report whose names would break TeX, a legend, HTML or a template, if they were not kept as text."""
    names = {
        "input_names": ("$\\nosuch{$", "</script><b id='injected'>"),
        "class_names": ("_hidden & $x^$", "<img id=injected src=x><!--"),
        "name": "</title><i id=injected>$script $\\bad$",
    }
    return sx.verify(diamonds([[0.25, 0.5]], 1 / 32, **names))


@pytest.fixture(scope="session")
def random_network():
    """With `whole`, the weights are small integers, which make ties and coincident lines."""

    def make(seed, widths, activation, whole=False):
        random = np.random.default_rng(seed)
        draw = (lambda shape: random.integers(-2, 3, shape) * 1.0) if whole else random.standard_normal
        weights, biases = [draw((b, a)) for a, b in pairwise(widths)], [draw(width) / 2 for width in widths[1:]]
        return sx.Network.chain(weights, biases, [activation] * (len(widths) - 2), domain=sx.Box(-1, 1))

    return make
