"""Weights near the ends of the floats' range, and a processor that does not follow IEEE 754."""

from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from small_networks import QUIET, chain, diamond, random_network, stored


def scaled(network, exponents):
    """Multiply each layer's values by a power of two, which changes no sign."""
    layers, before = [], Fraction(1)
    for stage, exponent in zip(network.stages, exponents):
        matrix, factor = stage.affine.matrix.fractions(), Fraction(2) ** exponent
        layers.append(np.hstack([matrix[:, :-1] / before, matrix[:, -1:]]) * factor)
        before = factor
    activations = [layer.activation.magnified(Fraction(2) ** e) for layer, e in zip(network.layers, exponents)]
    return chain(layers, activations, argmin=network.argmin)


def test_products_that_overflow_lose_no_edge():
    atlas = sx.regions(stored("faults/huge_weights"), sx.Box(-1, 1), method="lp", edges=True, **QUIET)
    assert (len(atlas), len(atlas.edges())) == (19, 30)
    assert len(atlas.region_components()) == 2


@pytest.mark.parametrize("seed", range(1, 25, 2))
@pytest.mark.parametrize("method", ["lp", "vertices"])
def test_scaling_the_layers_changes_no_region_or_edge(seed, method):
    network, random = random_network(seed), np.random.default_rng(seed)
    plain = sx.regions(network, edges=True, **QUIET)
    for exponents in ([520] * 3, [-520] * 3, [1021] * 3, [-1060] * 3, random.integers(-1000, 1000, 3).tolist()):
        atlas = sx.regions(scaled(network, exponents), method=method, edges=True, **QUIET)
        assert atlas.keys.tolist() == plain.keys.tolist()
        assert atlas.edges().tolist() == plain.edges().tolist()


def test_a_thin_islands_pair_has_two_classes():
    network = stored("faults/thin_island")
    [island] = sx.verify(network, **QUIET).findings
    assert (network.classify_exact(island.pair.inside), network.classify_exact(island.pair.outside)) == (0, 1)
    assert island.pair.labels == (0, 1)


def test_flushing_subnormals_is_refused_wherever_it_starts(tmp_path):
    import torch

    network, atlas = diamond(), sx.regions(diamond(), method="lp", **QUIET)
    proof = atlas.proof()
    sx.save(network, tmp_path / "net.safetensors")
    calls = [
        lambda: sx.load(tmp_path / "net.safetensors"),
        lambda: sx.regions(network),
        lambda: sx.prove(network, sx.Monotone(0)),
        lambda: network.evaluate_exact([5e-324, 0]),
        atlas.edges,
        atlas[0].neighbours,
        proof.check,
    ]
    if not torch.set_flush_denormal(True):
        pytest.skip("This processor has no such mode.")
    try:
        for call in calls:
            with pytest.raises(sx.InputError, match="set_flush_denormal"):
                call()
    finally:
        torch.set_flush_denormal(False)
