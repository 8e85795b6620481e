"""The search for islands finds exactly those that listing does, and its proofs are accepted."""

import pytest

from planted_networks import compare_methods, seeded_case
from small_networks import stored


@pytest.mark.parametrize("first", range(0, 80, 40))
def test_seeded_networks(first):
    counts = [compare_methods(*seeded_case(seed)) for seed in range(first, first + 40)]
    assert sum(map(bool, counts)) >= 8 and 0 in counts


@pytest.mark.parametrize(
    ("name", "islands"),
    [
        ("full_tie", 0),
        ("corner_touch", 0),
        ("needle", 1),
        ("hairline_gap", 0),
        ("seam", 0),
        ("cancellation", 1),
        ("tiny_weights", 1),
        ("jump_only", 0),
        ("zero_neuron", 0),
        ("one_class", 0),
        ("hidden_island", 1),
        ("coincident_doors", 2),
        ("coincident_relu", 0),
        ("groups_of_one", 2),
        ("mixed_layers", 0),
    ],
)
def test_hard_networks(name, islands):
    assert compare_methods(stored(f"hard/{name}"), "0.1") == islands
