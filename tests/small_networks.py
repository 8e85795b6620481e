"""Networks for tests: stored, hand-made and random."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np

import sdn_exact as sx

DATA = Path(__file__).parent / "data"
PLANE_ANSWERS = json.loads((DATA / "plane_answers.json").read_text())
QUIET = {"progress": False}


def stored(name):
    return sx.load(DATA / f"{name}.safetensors")


def chain(layers, activations, domain=None, **details):
    """`layers` are matrices with the bias as the last column."""
    matrices = [np.array(layer, dtype=object) for layer in layers]
    weights, biases = [m[:, :-1] for m in matrices], [m[:, -1] for m in matrices]
    return sx.Network.chain(weights, biases, activations, domain=domain or sx.Box(-1, 1), **details)


def diamond(radius=0.125, size=2):
    """Class 1 where the L1 norm of the input is below `radius`."""
    first = [[sign if i == j else 0 for i in range(size)] + [0] for j in range(size) for sign in (1, -1)]
    return chain([first, [[-1] * 2 * size + [radius]]], [sx.Relu()])


def random_network(seed, inputs=2, gates=False):
    """Every other one has small integer weights, which make ties and coincident hyperplanes."""
    random = np.random.default_rng(seed)
    kinds = [sx.Door(1, 2), sx.Door(2, 2), sx.Door(2, "1.5"), sx.Door(3, 4), sx.Relu(), sx.Relu()]
    kinds += [sx.LeakyRelu("0.25"), sx.Abs(), sx.Clip(-1, "0.5"), sx.Max(2), sx.Min(3)]
    kinds = [sx.Gate(), sx.Gate(), sx.Relu()] if gates else kinds
    activations = [kinds[i] for i in random.integers(len(kinds), size=random.integers(1, 3))]
    weights, biases, width = [], [], inputs
    for activation in [*activations, None]:
        size = 2 if activation == sx.Gate() else getattr(activation, "group_size", 1)
        most_groups = {1: 4, 2: 3}.get(size, 2)
        neurons = size * random.integers(2, most_groups + 1) if activation else random.integers(1, 4)
        if seed % 2:
            layer = random.integers(-2, 3, (neurons, width + 1)) / np.array([1] * width + [2])
        else:
            layer = random.normal(size=(neurons, width + 1)) / np.array([1] * width + [2])
        weights.append(layer[:, :-1])
        biases.append(layer[:, -1])
        width = activation.outputs(neurons) if activation else 0
    return sx.Network.chain(weights, biases, activations, domain=sx.Box(-1, 1), argmin=neurons > 1 and seed % 5 == 0)


def gaussian(widths, activation, seed=0):
    random = np.random.default_rng(seed)
    weights = [random.normal(0, (2 / a) ** 0.5, (b, a)).astype(np.float32) for a, b in pairwise(widths)]
    biases = [random.normal(0, 0.2, width).astype(np.float32) for width in widths[1:]]
    return sx.Network.chain(weights, biases, [activation] * (len(widths) - 2), domain=sx.Box(-1, 1))


def lifted(network, copies):
    """Replace each input by the mean of several, which keeps the regions, edges, pieces and components."""
    layers = [stage.affine.matrix.fractions() for stage in network.stages]
    layers[0] = np.hstack([np.repeat(layers[0][:, :-1], copies, axis=1) / copies, layers[0][:, -1:]])
    return chain(layers, [layer.activation for layer in network.layers], argmin=network.argmin)
