"""`info`: the description, and the forecast against true counts."""

import json
import subprocess
import sys
from math import comb
from pathlib import Path

import numpy as np
import pytest

import sdn_exact as sx
from formats.graphs import Graph
from sdn_exact.cli.main import main
from small_networks import QUIET, gaussian

DATA = Path(__file__).parents[1] / "data"


def arrangement(inputs, neurons):
    """Return ReLUs whose hyperplanes are in general position and all meet near the centre, under one class."""
    random = np.random.default_rng(0)
    weights = [random.normal(size=(neurons, inputs)), np.zeros((1, neurons))]
    return sx.Network.chain(weights, [random.normal(size=neurons), np.ones(1)], [sx.Relu()], domain=sx.Box(-1e6, 1e6))


def test_a_small_network_is_counted():
    description = sx.info(arrangement(2, 6))
    assert (description.forecast.regions, description.forecast.kind) == (1 + 6 + 15, "counted")
    assert (description.outlook, description.advice) == ("quick", [])


def test_an_estimate_is_near_the_true_count():
    forecast = sx.info(arrangement(6, 20)).forecast
    assert forecast.kind == "estimated"
    assert forecast.regions == pytest.approx(sum(comb(20, k) for k in range(7)), rel=0.5)


def test_a_hopeless_run_comes_with_advice_and_its_slice_is_within_reach():
    network = arrangement(40, 60)
    assert sx.info(network).outlook == "out_of_reach"
    assert "--free 0,1" in repr(sx.info(network))
    assert sx.info(network, network.domain.fix({"2:": 0})).outlook == "quick"
    assert sx.info(network, network.domain.fix({":": 0})).outlook is None


def test_the_forecast_names_the_method_that_verify_takes():
    for network, method in (
        (arrangement(2, 6), "regions"),
        (gaussian([4, 60, 3], sx.Relu()), "peaks"),
        (gaussian([6, 6, 2], sx.Door(2)), "cells"),
    ):
        description, report = sx.info(network), sx.verify(network, ratio=0, workers=1, **QUIET)
        verdict = description.verdict_forecast
        assert (verdict.method, verdict.outlook, verdict.protrusions) == (method, "quick", method == "regions")
        assert report.complete and (report.counts["regions"] is None) == (method == "peaks")
        assert any("--ratio 0" in tip for tip in description.advice) == (method != "regions")
        assert "By an estimate" in repr(description)


def test_categories_are_counted_as_slices():
    def described(groups):
        network = gaussian([2 + 4 * groups, 6, 2], sx.Relu())
        one_hot = np.arange(4 * groups).reshape(groups, 4).tolist()
        return sx.info(network, sx.Box([0] * network.inputs, [1] * network.inputs).with_marks((), one_hot))

    few, many = described(2), described(20)
    assert (few.verdict_forecast.slices, few.verdict_forecast.outlook, few.advice) == (16, "quick", [])
    assert "in 2 free inputs, in one of 16 choices" in repr(few)
    assert (many.verdict_forecast.slices, many.verdict_forecast.outlook) == (4**20, "out_of_reach")
    assert "--fix COLUMN=CATEGORY" in repr(many)


def test_the_command_shows_layers_wiring_and_caveats_without_a_domain(tmp_path, capsys):
    g = Graph(x=[1, 2])
    path = str(g.save(tmp_path, g.Softmax(g.Add(g.Abs(g.Relu("x")), "x"))))
    assert main(["info", path, "--json", "--argmin", "--class-names", "no, yes"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [(layer["activation"], layer["reads"]) for layer in result["layers"]] == [
        ("relu", ["inputs"]),
        ("abs", ["layer 0"]),
        (None, ["inputs", "layer 1"]),
    ]
    assert (result["domain"], result["forecast"], result["dropped"]) == (None, None, "Softmax")
    assert result["network"]["class_names"] == ["no", "yes"]
    assert "smallest" in result["decision_rule"]
    assert main(["info", path]) == 0
    summary = capsys.readouterr().out
    assert all(text in summary for text in ("reads inputs, layer 1", "Softmax was dropped", "--lower"))


def test_an_onnx_file_loads_without_the_slow_imports_and_leaves_onnx_usable():
    code = f"""
import sys, sdn_exact
path = {str(DATA / "onnx/gather.onnx")!r}
network = sdn_exact.load(path)
assert not {{"onnx", "torch", "numba"}} & set(sys.modules)
import onnx
onnx.checker.check_model(onnx.load(path))
assert sdn_exact.load(path) == network
"""
    subprocess.run([sys.executable, "-c", code], check=True)
