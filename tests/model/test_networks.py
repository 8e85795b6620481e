"""What a network means, by hand."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.model.numbers import exact, exact_text
from sdn_solvers.matrix import Matrix
from small_networks import chain, random_network


def activation_only(activation, width):
    return chain(
        [
            np.eye(width, width + 1, dtype=int),
            np.eye(activation.outputs(width), activation.outputs(width) + 1, dtype=int),
        ],
        [activation],
    )


@pytest.mark.parametrize(
    ("z", "outputs", "pattern"),
    [
        ([1, -1, 2, 3, -4, -5, 6, 7], [1, -1, 4, 6, 0, 0, 6, 7], (1, 2)),
        ([0, 1, 0, -1, 1, 1, 1, -1], [0, 1, 0, -1, 2, 2, 1, -1], (2, None)),
        ([-1, -1, -2, -2, 1, -1, 0, 0], [0, 0, -2, -2, 1, -1, 0, 0], (None, 0)),
    ],
)
def test_the_first_strict_groups_are_the_doors(z, outputs, pattern):
    network = activation_only(sx.Door(2, 2), 8)
    assert list(network.evaluate_exact(z)) == network.evaluate(z).tolist() == outputs
    assert network.pattern(network.key_exact(z)) == (pattern,)


@pytest.mark.parametrize(
    "activation",
    [sx.Door(2, 3), sx.Door(1), sx.Relu(), sx.Abs(), sx.LeakyRelu("0.1"), sx.Clip(-1, 1), sx.Max(4), sx.Min(2)],
    ids=str,
)
def test_exactly_one_option_applies_and_it_is_the_one_evaluated(activation):
    tests, slots = activation.hyperplanes(4), activation.units(4)
    for z in product(range(-2, 2), repeat=4):
        values = [z[plus] - (0 if minus is None else z[minus]) - constant for plus, minus, constant in tests]
        batch, outputs = np.array([z], dtype=object), list(z[: activation.outputs(4)])
        for slot, chosen in zip(slots, activation.choose(batch)[0], strict=True):
            holds = [
                all(any(one.holds(values[one.hyperplane]) for one in rule) for rule in (*zip(o.rows), *o.clauses))
                for o in slot
            ]
            assert holds == [number == chosen for number in range(len(slot))]
            for output, source, scale, offset in slot[chosen].effects:
                outputs[output] = scale * z[source] + offset
        assert activation.apply(batch)[0].tolist() == outputs


def test_ties_go_to_the_lowest_class():
    network = chain([[[1, 0], [1, 0], [0, 0]]], [])
    assert [network.classify_exact([x]) for x in (-1, 0, 1)] == [2, 0, 0]
    assert [network.replace(argmin=True).classify_exact([x]) for x in (-1, 0, 1)] == [0, 0, 2]
    assert [chain([[[1, 0]]], []).classify_exact([x]) for x in (-1, 0, "1e-300")] == [0, 0, 1]


def test_text_is_a_decimal_and_a_float_is_binary():
    assert exact("0.1") == Fraction(1, 10) != exact(0.1) == Fraction(3602879701896397, 2**55)
    assert exact(np.float32(0.1)) == Fraction(13421773, 2**27)
    assert [exact_text(Fraction(*ratio)) for ratio in ((-3, 8), (1, 3), (20, 1))] == ["-0.375", "1/3", "20"]
    floats = [0.0, 5e-324, -1e308, 0.1, 3.0]
    assert Matrix.from_floats(floats).fractions().tolist() == [*map(Fraction, floats)]
    for text in ("nan", "1e999999999", "one", "1/0"):
        with pytest.raises(sx.OptionError):
            exact(text)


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
