"""Small seeded networks with awkward islands, and the comparison of the two ways to find them."""

from fractions import Fraction

import numpy as np

import sdn_exact as sx
from small_networks import QUIET, random_network

RADII = ("4%", "6.25%", "10%", "12.5%", "20%", "30%", "0.25")
_SPIKES = (sx.Relu(), sx.Relu(), sx.Clip(0, Fraction(1, 32)), sx.LeakyRelu(Fraction(1, 1024)), sx.Door(1, 2))


def planted_network(seed, inputs):
    """A random layer, and spikes about some points of a coarse grid, which has the faces and corners.

    Whole weights make ties, flat zones and dead neurons. A clip flattens the spikes, and a door makes them jump.
    """
    random = np.random.default_rng(seed)

    def drawn(*shape):
        return random.integers(-2, 3, shape) / 2 if seed % 2 else random.normal(size=shape)

    spikes, plain, outputs = random.integers(1, 3), 3, random.integers(1, 4)
    centers, slopes = random.integers(-2, 3, (spikes, inputs)) / 2, 2.0 ** random.integers(-1, 2, (spikes, inputs))
    first = np.vstack([drawn(plain, inputs), *[np.eye(inputs)] * spikes])
    first_bias = np.concatenate([drawn(plain) / 2, -centers.ravel()])
    second = np.zeros((2 + spikes, len(first)))
    second[:2, :plain] = drawn(2, plain)
    for spike in range(spikes):
        second[2 + spike, plain + spike * inputs :][:inputs] = -slopes[spike]
    second_bias = np.concatenate([drawn(2), 2.0 ** random.integers(-5, -1, spikes)])
    last = np.hstack([drawn(outputs, 2), 256 * random.integers(-1, 2, (outputs, spikes))])
    activations = [sx.Abs(), _SPIKES[random.integers(len(_SPIKES))]]
    return sx.Network.chain(
        [first, second, last], [first_bias, second_bias, drawn(outputs)], activations, domain=sx.Box(-1, 1)
    )


def seeded_case(seed):
    """Return a network with one to three inputs, and a radius."""
    inputs, radius = (2, 2, 1, 2, 3)[seed % 5], RADII[seed % len(RADII)]
    if seed % 3:
        return planted_network(seed, inputs), radius
    return random_network(seed, inputs, gates=seed % 24 == 0), radius


def compare_methods(network, radius):
    """Check that the search finds just the islands that listing does, and proves it. Return how many there are."""
    listed = sx.verify(network, radius=radius, ratio=0, method="regions", workers=1, **QUIET)
    found = sx.verify(network, radius=radius, ratio=0, method="islands", proof=True, workers=1, **QUIET)
    assert listed.complete and found.complete, found.notes
    twins = [[n for n, one in enumerate(listed.islands) if one.contains(island.witness)] for island in found.islands]
    assert sorted(twins) == [[n] for n in range(len(listed.islands))]
    for island, [n] in zip(found.islands, twins):
        low, high = island.ball.size_bounds
        assert low <= listed.islands[n].ball.size_bounds[1] and listed.islands[n].ball.size_bounds[0] <= high
        assert island.touches_domain_edge == listed.islands[n].touches_domain_edge
        assert island.contains(listed.islands[n].witness) and len(set(island.pair.labels)) == 2
    checked = found.proof(workers=1, **QUIET).check(workers=1)
    assert checked, checked
    assert (checked.verdict, checked.claim["islands"], checked.claim["complete"]) == (listed.verdict, len(twins), True)
    return len(twins)
