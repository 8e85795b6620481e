"""The native network file."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import sdn_exact as sx
from formats.graphs import Graph
from formats.network_files import NNET, head_of, nnet

DATA = Path(__file__).parents[1] / "data"


def test_a_plain_chain_of_floats_is_saved_in_format_1(tmp_path):
    source, path = DATA / "trained/plane_10_10.safetensors", tmp_path / "n.safetensors"
    network = sx.load(source).replace(argmin=True, input_names=["a", "b"], domain=sx.Box("0.1", 0.7, integer=[]))
    sx.save(network, path)
    assert sx.load(path) == network
    assert head_of(path)["format"] == 1
    assert all(np.array_equal(tensor, load_file(source)[name]) for name, tensor in load_file(path).items())


def test_branches_and_fractions_are_saved_exactly_in_format_2(tmp_path):
    g, path = Graph(x=[1, 2]), tmp_path / "n.safetensors"
    for network in (
        nnet(NNET, tmp_path).replace(input_limits=None),
        g.load(tmp_path, g.Softmax(g.Add(g.Relu("x"), "x"))),
    ):
        sx.save(network, path)
        assert sx.load(path) == network
        assert head_of(path)["format"] == 2


@pytest.mark.parametrize(
    "change",
    [
        {"format": 4},
        {"starts": [0]},
        {"starts": [0, 9]},
        {"starts": [0, 1.5]},
        {"inputs": 10**12},
        {"dtype": "O"},
        {"input_limits": [[0, 1]]},
        {"input_limits": [[0, 1], [0, "x"]]},
    ],
)
def test_a_faulty_native_file_is_refused(change, tmp_path):
    path = tmp_path / "n.safetensors"
    sx.save(nnet(NNET, tmp_path), path)
    save_file(load_file(path), path, {"sdn_exact": json.dumps(head_of(path) | change)})
    with pytest.raises(sx.InputError, match=r"n\.safetensors"):
        sx.load(path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cut_short.safetensors", "damaged"),
        ("not_finite.safetensors", "NaN"),
        ("uneven.safetensors", "groups"),
        ("smooth.onnx", "Tanh"),
        ("absent.onnx", "does not exist"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(name, message):
    with pytest.raises(sx.InputError, match=f"{name}.*{message}"):
        sx.load(DATA / "bad" / name)
