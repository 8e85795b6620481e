import json

import numpy as np
import pytest
from safetensors.numpy import save_file

import sdn_exact as sx
from sdn_exact.cli.main import main

RAMP = sx.Network.chain([[[1.0]], [[1.0]]], [[0.0], [0.0]], [sx.Relu()], domain=sx.Box(-1, 1, ["x"]))
LATE = sx.Network.chain([[[1.25]], [[1.0]]], [[-0.25], [0.0]], [sx.Relu()])  # 0.2 lower at x = 0.2, where it starts


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, network in {"A": RAMP, "B": LATE, "WIDE": LATE.replace(domain=sx.Box(-2, 2))}.items():
        sx.save(network, f"{name}.safetensors")
    one, zero = np.ones((1, 1)), np.zeros(1)
    save_file({"0.weight": one, "0.bias": zero, "2.weight": one, "2.bias": zero}, "DICT.safetensors")

    def run(line):
        status = main([f"{word}.safetensors" if word.isupper() else word for word in line.split()])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in line and out else out + err

    return run


@pytest.mark.parametrize(
    ("question", "verdict"),
    [
        ("--epsilon 0.2", "holds"),
        ("--epsilon 0.19 --output 0", "violated"),
        ("--epsilon 0.1 --range x=0.6:1", "holds"),
        ("--same-class", "violated"),
        ("--same-class --margin 0.21", "holds"),
    ],
)
def test_a_verdict_and_its_proof(run, question, verdict):
    status, result = run(f"compare A B {question} --json --proof p --fail-on-violation")
    assert (status, result["verdict"]) == (0 if verdict == "holds" else 1, verdict)
    status, check = run("check A B p --json")
    assert (status, check["statement"]["verdict"], check["other"]["hash"]) == (0, verdict, LATE.hash)
    assert [run(f"check {networks} p")[0] for networks in ("B A", "A", "A A")] == [1, 1, 1]


def test_the_largest_difference(run):
    status, result = run("compare A B --json --proof p")
    assert (status, result["complete"], result["exact_upper"], result["input"]) == (0, True, "0.2", ["0.2"])
    assert result["lower"] < result["upper"] == 0.2
    assert "is exactly 0.2" in run("check A B p")[1]
    status, result = run("compare A B --json --timeout 1e-9")
    assert (status, result["complete"], result["lower"]) == (3, False, 0)


def test_either_network_may_be_a_state_dict(run):
    for options in ("DICT A --activations relu", "A DICT --other-activations relu", "DICT DICT --activations relu"):
        assert run(f"compare {options} --epsilon 0 --lower -1 --upper 1 --json")[1]["verdict"] == "holds"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare A WIDE", "store different domains"),
        ("compare A WIDE --around 0 --free x", "store different domains"),
        ("compare B B", "stores no domain"),
        ("compare A B --fail-on-violation", "never a violation"),
        ("compare A B --proof B", "B.safetensors"),
    ],
)
def test_bad_input(run, line, cause):
    status, message = run(line)
    assert status == 2
    assert cause in message
