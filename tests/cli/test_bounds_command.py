import json

import pytest

import sdn_exact as sx
from sdn_exact.cli.main import main
from tests.small_networks import chain

NET = chain(
    [[[1, 0, 0], [0, 1, 0]], [[1, -2, 0], [0, 1, 1]]],
    [sx.Relu()],
    sx.Box([-1, -1], [3, 2], ["income", "debt"]),
    class_names=["no", "yes"],
)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sx.save(NET, "net.safetensors")

    def run(command, options=""):
        status = main([command, "net.safetensors", *options.split()])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in options else out + err

    return run


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [(0, None, -4, 3), (1, None, 1, 3)]),
        ("--output yes --versus no", [(1, 0, -2, 7)]),
        ("--output 0 --fix debt=1", [(0, None, -2, 1)]),
    ],
)
def test_ranges_and_their_proof(run, options, expected):
    status, result = run("bounds", f"{options} --json --proof range.proof")
    assert (status, result["complete"]) == (0, True)
    assert [tuple(map(found.get, ("output", "versus", "lower", "upper"))) for found in result["outputs"]] == expected
    status, text = run("check", "range.proof")
    assert status == 0
    assert f"has the minimum {expected[0][2]}, and has the maximum {expected[0][3]}" in text
    assert run("check", "range.proof --lower 0 --upper 1")[0] == 1


def test_a_stop_before_any_bound_has_no_proof(run):
    status, text = run("bounds", "--timeout 1e-6 --proof range.proof")
    assert status == 3
    assert "stays between -inf and inf" in text
    assert "range.proof was not written" in text


def test_an_unknown_output_is_refused(run):
    status, text = run("bounds", "--output maybe")
    assert status == 2
    assert "one of no, yes" in text
