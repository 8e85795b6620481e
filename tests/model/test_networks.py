"""What a network means, by hand."""

import numpy as np
import pytest

import sdn_exact as sx
from small_networks import chain, random_network


def test_ties_go_to_the_lowest_class():
    network = chain([[[1, 0], [1, 0], [0, 0]]], [])
    assert [network.classify_exact([x]) for x in (-1, 0, 1)] == [2, 0, 0]
    assert [network.replace(argmin=True).classify_exact([x]) for x in (-1, 0, 1)] == [0, 0, 2]
    assert [chain([[[1, 0]]], []).classify_exact([x]) for x in (-1, 0, "1e-300")] == [0, 0, 1]


@pytest.mark.parametrize("seed", range(0, 40, 2))
def test_floats_agree_with_exact_evaluation_and_files_keep_everything(seed, tmp_path):
    network, points = random_network(seed, 3), np.random.default_rng(seed).uniform(-1, 1, (5, 3))
    assert network.evaluate(points) == pytest.approx(np.array([*map(network.evaluate_exact, points)], dtype=float))
    assert network.keys(points).tolist() == [list(network.key_exact(point)) for point in points]
    sx.save(network, tmp_path / "net.safetensors")
    assert sx.load(tmp_path / "net.safetensors") == network


def test_the_hash_is_pinned_since_stored_proofs_depend_on_it():
    import hashlib

    network = chain([[[0.5, -1], [2, 0]], [[1, -1, 0.25]]], [sx.Door(2, "1.5")])
    text = "inputs 1\nsliding_door 2 3/2\n0 2\n0x1 -0x2\n0x4 0x0\noutput\n1 4\n0x4 -0x4 0x1\n"
    assert network.hash == hashlib.sha256(text.encode()).hexdigest()
