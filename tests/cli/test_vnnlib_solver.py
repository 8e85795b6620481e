"""The solver interface of the VNN-LIB standard."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import sdn_exact as sx
from formats.graphs import Graph, session
from formats.queries import declared, perceptron, query, ramp, saved, within
from sdn_exact.cli.vnnlib_capabilities import CAPABILITIES
from sdn_exact.cli.vnnlib_solver import main
from sdn_exact.formats.onnx.nodes import OPERATORS

BOX = within(0, 1, "X[0,0]", "X[0,1]")


def network(element="real", *hidden):
    return declared("f", f"input X {element} [1,2]", *hidden, f"output Y {element} [1,2]")


@pytest.fixture
def solve(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ramp(tmp_path / "f.onnx")

    def solve(text, options="--network f=f.onnx"):
        Path("q.vnnlib").write_text(text)
        status = main(["verify", "q.vnnlib", "--workers", "1", *options.split()])
        out, err = capsys.readouterr()
        assert status == (0 if out else 2)
        return out.splitlines(), err

    return solve


def tensors(lines):
    assert lines[0] == "sat"
    found = {}
    for line in lines[1:]:
        if " " in line:
            name, _, shape = line.split()
            found[name] = json.loads(shape), (values := [])
        else:
            values.append(float(Fraction(line)))
    return {name: np.reshape(values, shape) for name, (shape, values) in found.items()}


def test_name_version_and_capabilities(capsys):
    for option, text in (("--name", "sdn-exact"), ("--version", sx.__version__)):
        with pytest.raises(SystemExit, match="0"):
            main([option])
        assert capsys.readouterr().out == f"{text}\n"
    assert main(["supports", "--onnx-element-types"]) == main(["supports", "--vnnlib-versions"]) == 0
    assert capsys.readouterr().out == "real\n1.0\n2.0\n"
    assert set(CAPABILITIES["onnx-operators"]) <= set(OPERATORS)


def test_the_assignment_follows_the_declarations(solve):
    text = query(network("real", 'hidden H real [1,1] "v1_0"'), BOX, "(>= H[0,0] 1)")
    lines = ["sat", "X real [1,2]", "1.0", "0.0", "H real [1,1]", "1.0", "Y real [1,2]", "1.0", "0.25"]
    assert solve(text) == (lines, "")
    assert solve(text.replace(">= H", "> H")) == (["unsat"], "")


def test_a_witness_that_is_no_decimal_stays_exact(solve):
    assert solve(query(network(), BOX, "(== (* 3 X[0,0]) 1)", "(== X[0,1] 0)"))[0][2] == "1/3"


def test_floats_are_unsat_only_if_read_as_real(solve):
    text = query(network("float32"), BOX, "(> Y[0,0] 1)")
    lines, err = solve(text)
    assert lines == ["unknown"] and "float32" in err and "--real" in err
    assert solve(text, "--network f=f.onnx --real") == (["unsat"], "")


def test_a_witness_between_two_floats_is_not_sat(solve):
    text = query(network("float32"), BOX, "(> X[0,0] 0.5)", "(< X[0,0] 0.50000001)")
    lines, err = solve(text)
    assert lines == ["unknown"] and "none was found that also meets it in float32" in err
    assert solve(text, "--network f=f.onnx --real")[0][:2] == ["sat", "X real [1,2]"]


def test_the_replay_rounds_where_the_graph_does(solve, tmp_path):
    graph = Graph(x=[1, 2])  # In real arithmetic it is the identity.
    saved(graph, tmp_path / "f.onnx", graph.Sub(graph.Add("x", 2.0**30), 2.0**30))
    assert solve(query(network("float32"), BOX, "(> Y[0,0] 0.5)"))[0] == ["unknown"]


@pytest.mark.parametrize("seed", range(6))
def test_a_printed_witness_replays_in_another_runtime(solve, tmp_path, seed):
    random = np.random.default_rng(seed)
    runner = session(str(perceptron(tmp_path / "f.onnx", [random.normal(size=size) for size in ((3, 6), (7, 2))])))

    def run(x):
        return runner.run(None, {"x": np.float32(x)})[0][0]

    level = f"{run(random.uniform(0.1, 0.7, (1, 2)))[0]:.7f}"
    band = within(level, f"{float(level) + 1e-4:.7f}", "Y[0,0]")
    found = tensors(solve(query(network("float32"), within("0.1", "0.7", "X[0,0]", "X[0,1]"), band))[0])
    assert all(0.1 <= float(x) <= 0.7 for x in np.float32(found["X"][0]))
    assert float(level) <= run(found["X"])[0] <= float(level) + 1e-4
    np.testing.assert_allclose(found["Y"][0], run(found["X"]), atol=1e-5)


@pytest.mark.parametrize("element", ["real", "float32"])
@pytest.mark.parametrize(("ending", "assertion"), [("Sigmoid", "(>= Y[0,0] 0.7)"), ("Softmax", "(> Y[0,0] Y[0,1])")])
def test_outputs_are_those_after_the_final_operator(solve, tmp_path, element, ending, assertion):
    runner = session(str(ramp(tmp_path / "f.onnx", ending=ending)))
    found = tensors(solve(query(network(element), BOX, assertion))[0])
    np.testing.assert_allclose(found["Y"], runner.run(None, {"x": np.float32(found["X"])})[0], rtol=1e-6)


def test_a_threshold_is_not_taken_for_one_on_the_logits(solve, tmp_path):
    text = query(network(), BOX, "(>= Y[0,0] 0.8)")
    ramp(tmp_path / "f.onnx", ending="Sigmoid")
    assert solve(text)[0] == ["unsat"]
    ramp(tmp_path / "f.onnx", ending="Softmax")
    lines, err = solve(text)
    assert not lines and "ends in Softmax" in err


def test_an_old_softmax_runs_over_all_later_axes(solve, tmp_path):
    graph = Graph(opset=11, x=[1, 1, 2])
    saved(graph, tmp_path / "f.onnx", graph.Softmax("x", axis=1))
    found = tensors(solve(query(network("float32"), BOX, "(> Y[0,0] Y[0,1])"))[0])
    assert found["Y"].sum() == pytest.approx(1)


def test_symbolic_sizes_take_the_declared_ones(solve, tmp_path):
    graph = Graph(x=["rows", "columns"])
    saved(graph, tmp_path / "f.onnx", graph.Transpose(graph.Relu("x")))
    entries = [f"X[{i},{j}]" for i in range(2) for j in range(3)]
    text = query(declared("f", "input X real [2,3]", "output Y real [3,2]"), within(-1, 1, *entries))
    assert solve(text + "(assert (< Y[2,1] X[1,2]))")[0] == ["unsat"]
    found = tensors(solve(text + "(assert (< Y[1,0] X[1,0]))")[0])
    assert (found["Y"] == np.maximum(found["X"], 0).T).all() and found["Y"][1, 0] < found["X"][1, 0]


def test_an_unbounded_input_can_be_sat_but_never_unsat(solve):
    assert tensors(solve(query(network("float32"), "(> Y[0,0] 1000)"))[0])["Y"][0, 0] > 1000
    lines, err = solve(query(network(), "(< Y[0,0] 0)"))
    assert lines == ["unknown"] and "X[0,0] no lower bound" in err


def test_assignments_are_serialised(solve):
    text = query(network("float32"), BOX, "(>= Y[0,0] 1)")
    assert solve(text, "--network f=f.onnx --serialise-assignments my/output")[0] == ["sat"]
    for name, values in (("X", [[1, 0]]), ("Y", [[1, 0.25]])):
        tensor = onnx.load_tensor(f"my/output/{name}.pb")
        assert (tensor.name, tensor.data_type) == (name, onnx.TensorProto.FLOAT)
        assert numpy_helper.to_array(tensor).tolist() == values


def test_version_1_is_answered_too(solve):
    text = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0", "Y_1"))
    lines, _ = solve(text + "(assert (and (<= 0 X_0 1) (<= 0 X_1 1) (>= Y_0 1)))", "--network any=f.onnx")
    assert lines[:3] == ["sat", "X_0 real []", "1.0"] and lines[-2:] == ["Y_1 real []", "0.25"]


def test_a_timeout_is_an_answer(solve):
    assert solve(query(network(), BOX, "(> Y[0,0] 1)"), "--network f=f.onnx --timeout 1e-9")[0] == ["timed-out"]


COPY = declared("g", "input U real [1,2]", "output Z real [1,2]", relation="(equal-to f)")


@pytest.mark.parametrize(
    ("declarations", "options", "message"),
    [
        (network(), "", "the network f, which has no file. Add --network f=FILE"),
        (network(), "--network f=f.onnx --network g=f.onnx", "declares no network 'g'. Use one of f."),
        (network(), "--network f=f.onnx --network f=f.onnx", "gives f twice"),
        (network(), "--network f.onnx", "is not NAME=FILE"),
        (network(), "--network f=missing.onnx", "does not exist"),
        (network() + COPY, "--network f=f.onnx --network g=f.onnx", "g is equal-to f, so it takes no file"),
        (network() + COPY.replace("equal", "isomorphic"), "--network f=f.onnx", "the network g, which has no file"),
        (network("float64"), "--network f=f.onnx", "X is declared float64, but in f it is float32"),
        (network().replace("Y real [1,2]", "Y real [3]"), "--network f=f.onnx", "[3], but the model has [1,2]"),
        (network("real", "input U real [1]"), "--network f=f.onnx", "declares 2 inputs, but the model has ['x']"),
        (network("real", 'hidden H real [1] "n1"'), "--network f=f.onnx", "no node has the output 'n1'"),
    ],
)
def test_models_must_match_the_declarations(solve, declarations, options, message):
    lines, err = solve(query(declarations, BOX), options)
    assert not lines and message in err
