"""The command that `train` suggests runs as it is printed, to a complete answer."""

import json
import shlex
from pathlib import Path

import pytest

import sdn_exact as sx
from sdn_exact.cli.main import main
from sdn_exact.cli.next_step import next_step
from small_networks import gaussian

CATEGORIES = sx.Box([0] * 60 + [-3, 0.25, 18], [1] * 60 + [-1, 0.26, 90])
CATEGORIES = CATEGORIES.with_marks([62], [range(first, first + 3) for first in range(0, 60, 3)])


@pytest.mark.parametrize(
    "network, options",
    [
        (gaussian([2, 6, 2], sx.Door(2)), []),
        (gaussian([6, 6, 2], sx.Relu()), ["--ratio"]),
        (gaussian([63, 6, 2], sx.Relu()).replace(domain=CATEGORIES), ["--around", "--free"]),
    ],
)
def test_the_suggestion_gives_a_complete_answer(network, options, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    file = Path("-my net.safetensors")
    sx.save(network, file)
    _, *words = shlex.split(next_step(network, file).rpartition("Next: ")[2])
    assert [word.partition("=")[0] for word in words if word.startswith("--")] == options
    assert main([*words, "--json", "--workers", "1"]) == 0
    assert json.loads(capsys.readouterr().out)["complete"]


def test_a_domain_that_verify_refuses_gets_no_verify_command():
    network = gaussian([2, 6, 2], sx.Relu()).replace(domain=sx.Box(1, 1))
    assert next_step(network, Path("net.safetensors")) == "Next: sdn-exact info net.safetensors"
