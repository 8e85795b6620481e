"""Small networks full of ties, and answers for them that use no circuit, relaxation or solver."""

from fractions import Fraction
from itertools import combinations, pairwise, product

import numpy as np

import sdn_exact as sx

TINY = Fraction(1, 2**200)
GATE_SEEDS = (1000, 1001, 1010)
ACTIVATIONS = [
    sx.Relu(),
    sx.Door(2, 2),
    sx.Door(1, 3),
    sx.Relu(),
    sx.LeakyRelu("0.1"),
    sx.Door(2, "0.5"),
    sx.Abs(),
    sx.Clip(-1, 1),
    sx.Max(2),
    sx.Min(2),
]


def random_network(seed, inputs, outputs=None, width=4):
    """Small whole weights make hyperplanes coincide, and put them through grid points and corners."""
    random = np.random.default_rng([seed, inputs])
    activations = [ACTIVATIONS[(seed + 3 * depth) % len(ACTIVATIONS)] for depth in range(1 + seed // 10 % 2)]
    activations[0] = sx.Gate() if seed in GATE_SEEDS else activations[0]
    reads = [inputs, *(activation.outputs(width) for activation in activations)]
    widths = [width] * len(activations) + [outputs or int(random.integers(1, 4))]
    weights = [random.integers(-2, 3, (rows, columns)).astype(float) for rows, columns in zip(widths, reads)]
    biases = [random.integers(-2, 3, rows).astype(float) for rows in widths]
    return sx.Network.chain(weights, biases, activations, argmin=bool(widths[-1] > 1 and seed % 3 == 0))


def decided(network, specification, domain=None, **options):
    """Return the verdict, once the checker has accepted its proof."""
    verdict = sx.prove(network, specification, domain, workers=1, **options)
    check = verdict.proof().check()
    assert check, check
    return verdict.verdict


def expected(holds):
    return "holds" if holds else "violated"


def records(box):
    """Every point of a domain whose inputs are all integer or one-hot."""
    points = product(*(range(int(low), int(high) + 1) for low, high in zip(box.lower, box.upper)))
    return [x for x in points if all(sum(x[i] for i in group) == 1 for group in box.one_hot)]


def breakpoints(network, low, high):
    """Every input of a one-input network at which a neuron or the class can change its state."""
    points = [Fraction(low), Fraction(high)]
    for stage in range(len(network.stages)):
        for a, b in list(pairwise(points)):
            probes = [a + (b - a) / 3, a + (b - a) * 2 / 3]
            z = list(network.preactivations(np.array([[x] for x in probes], dtype=object)))[stage].T
            lines = [row - level for row in z for level in (-1, 0, 1)] + [p - q for p, q in combinations(z, 2)]
            roots = [probes[0] - u * (probes[1] - probes[0]) / (v - u) for u, v in lines if u != v]
            points += [x for x in roots if a < x < b]
        points = sorted(set(points))
    return points


def critical_points(network, low, high, delta=0):
    """The breakpoints, the points `delta` from them, and points a hair to each side: every extreme is at or by one."""
    shifts = {step + hair for step in (-delta, 0, delta) for hair in (-TINY, 0, TINY)}
    return [(x,) for x in sorted({x + s for x in breakpoints(network, low, high) for s in shifts}) if low <= x <= high]


class Table:
    """A network's answers at finitely many points."""

    def __init__(self, network, points):
        *_, outputs = network.preactivations(np.array([[*map(Fraction, x)] for x in points], dtype=object))
        self.points, self.outputs = points, dict(zip(points, map(tuple, outputs)))
        self.classes = dict(zip(points, network.stages[-1].activation.choose(outputs)[:, 0].tolist()))

    def near(self, delta):
        return [(a, b) for a, b in combinations(self.points, 2) if all(abs(p - q) <= delta for p, q in zip(a, b))]

    def epsilon(self, delta):
        return max(
            (abs(p - q) for a, b in self.near(delta) for p, q in zip(self.outputs[a], self.outputs[b])), default=0
        )

    def is_robust_or_abstains(self, delta, abstain):
        return all(len({self.classes[a], self.classes[b]} - {abstain}) < 2 for a, b in self.near(delta))

    def lipschitz(self, norm):
        def length(a, b):
            return (max if norm == "inf" else sum)(abs(p - q) for p, q in zip(a, b))

        pairs = pairwise(self.points) if len(self.points[0]) == 1 else combinations(self.points, 2)
        return max(length(self.outputs[a], self.outputs[b]) / length(a, b) for a, b in pairs)

    def lines(self, *moving):
        """Group the points, in order, by the inputs that do not move."""
        lines = {}
        for x in self.points:
            lines.setdefault(tuple(v for i, v in enumerate(x) if i not in moving), []).append(x)
        return lines.values()

    def is_monotone(self, moving, output, sign):
        steps = (pair for line in self.lines(moving) for pair in pairwise(line))
        return all(sign * (self.outputs[b][output] - self.outputs[a][output]) >= 0 for a, b in steps)

    def is_fair(self, *sensitive):
        return all(len({self.classes[x] for x in line}) == 1 for line in self.lines(*sensitive))
