"""Deciding VNN-LIB 2.0 queries, and checking their proofs."""

import json
import pickle
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import sdn_exact as sx
from formats.graphs import Graph
from formats.queries import declared, perceptron, query, ramp, saved, within
from sdn_exact.checker.check import check_lines
from sdn_exact.cli.main import main

F = declared("f", "input X real [1,2]", "output Y real [1,2]")
G = declared("g", "input U real [1,2]", "output Z real [1,2]", relation="(isomorphic-to f)")
COPY = G.replace("isomorphic", "equal")
BOX = within(0, 1, "X[0,0]", "X[0,1]")
SAME = "(and (== X[0,0] U[0,0]) (== U[0,1] X[0,1]))"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def decided(file, text, domain=None, logits=False, **settings):
    """Return the verdict, once its proof is accepted with and without the query."""
    network, read = sx.load(file), sx.parse_vnnlib(text, **settings)
    verdict = pickle.loads(pickle.dumps(sx.prove(network, read, domain, logits=logits, workers=1)))
    verdict.proof().save("q.proof")
    for stated in ({}, {"query": pickle.loads(pickle.dumps(read)), "logits": logits, "domain": domain}):
        result = sx.check(network, "q.proof", workers=1, **stated)
        assert result.verdict == verdict.verdict, result
    return verdict


def is_tight(file, text, edge, **settings):
    """Decide whether `text` has a point with `>= edge` at its end, and none with `> edge`."""
    verdicts = [decided(file, text.replace("OP", sign).replace("EDGE", edge), **settings) for sign in (">=", ">")]
    return [verdict.verdict for verdict in verdicts] == ["violated", "holds"]


def test_several_inputs_and_outputs_by_order_or_by_name(tmp_path):
    graph = Graph(a=[1], b=[1])
    file = saved(graph, tmp_path / "f.onnx", graph.Sub("a", "b"), graph.Mul("a", 3.0))
    tensors = ["input B real []", "input A real [1]", "output T real [1]", "output D real [1]"]
    named = [f'{tensor} "{node}"' for tensor, node in zip(tensors, ("b", "a", "v1_0", "v0_0"))]
    asserted = within(0, 1, "A[0]"), within(5, 6, "B"), "(OP D[0] EDGE)"
    assert is_tight(file, query(declared("f", *named), *asserted), "-4")
    assert is_tight(file, query(declared("f", *tensors), *asserted), "18")


def test_names_that_the_model_has_for_other_inputs_reorder_nothing(tmp_path):
    graph = Graph(a=[], b=[])
    file = saved(graph, tmp_path / "f.onnx", graph.Sub("a", "b"))
    network = declared("f", "input b real []", "input a real []", "output Y real []")
    assert is_tight(file, query(network, within(0, 1, "a"), within(5, 6, "b"), "(OP Y EDGE)"), "6")


def test_hidden_nodes_are_values_before_a_softmax(tmp_path):
    file = ramp(tmp_path / "f.onnx", 4.0, "Softmax")
    network = F.replace("(declare-output", '(declare-hidden L real [1,2] "v3_0") (declare-output')
    assert is_tight(file, query(network, BOX, "(<= Y[0,0] Y[0,1])", "(OP L[0,0] EDGE)"), "0.25")


def test_a_final_comparison_is_a_value(tmp_path):
    graph = Graph(x=[1])
    file = saved(graph, tmp_path / "f.onnx", graph.Greater("x", 0.0))
    network = declared("f", "input X real [1]", "output Y real [1]")
    assert is_tight(file, query(network, within(-5, 5, "X[0]"), "(OP Y[0] EDGE)"), "1")
    other = Graph(x=[1])
    other = {"g": saved(other, tmp_path / "g.onnx", other.Greater(other.Neg("x"), 0.0))}
    network += declared("g", "input U real [1]", "output Z real [1]")
    text = query(network, within(-5, 5, "X[0]"), "(== X[0] U[0])", "(OP (+ Y[0] Z[0]) EDGE)")
    assert is_tight(file, text, "1", networks=other)


def test_a_label_is_refused(tmp_path):
    with pytest.raises(sx.ModelError, match="Y is a label"):
        text = query(F.replace("Y real [1,2]", "Y real [1]"), BOX)
        graph = Graph(x=[1, 2])
        decided(saved(graph, tmp_path / "f.onnx", graph.ArgMax("x", axis=1)), text)


def test_each_row_of_a_batch_is_a_run(tmp_path):
    file = ramp(tmp_path / "f.onnx", shape=("batch", 2))
    rows = within(0, 1, "X[0,0]", "X[0,1]", "X[1,1]"), within(3, 4, "X[1,0]")
    assert is_tight(file, query(F.replace("[1,2]", "[2,2]"), *rows, "(OP (- Y[1,0] Y[0,0]) EDGE)"), "4")


def test_equal_networks_at_near_inputs(tmp_path):
    file, near = ramp(tmp_path / "f.onnx", 2.0), within("-0.1", "0.1", "(- U[0,0] X[0,0])", "(- X[0,1] U[0,1])")
    assert is_tight(file, query(F, COPY, BOX, near, "(OP (- Z[0,0] Y[0,0]) EDGE)"), "0.4")
    moved = "(== U[0,0] (+ X[0,0] 0.5))", "(>= U[0,1] X[0,1])", "(<= U[0,1] 1)"
    assert is_tight(file, query(F, COPY, BOX, *moved, "(OP (- Z[0,0] Y[0,0]) EDGE)"), "1")


def test_one_network_can_feed_another(tmp_path):
    file, fed = ramp(tmp_path / "f.onnx", 2.0), "(and (== U[0,0] Y[0,0]) (== U[0,1] Y[0,1]))"
    assert is_tight(file, query(F, COPY, BOX, within(-9, 9, "U[0,0]", "U[0,1]"), fed, "(OP Z[0,0] EDGE)"), "3.5")


def test_two_networks_on_one_input(tmp_path):
    file, other = ramp(tmp_path / "f.onnx"), ramp(tmp_path / "g.onnx", 1.5)
    text = query(F, G, BOX, SAME, "(OP (- Z[0,0] Y[0,0]) EDGE)")
    assert is_tight(file, text, "0.5", networks={"g": other})
    assert is_tight(file, text, "0.25", networks={"g": sx.load(other)}, domain=sx.Box(0, "0.5"))
    wrong = sx.parse_vnnlib(text.replace("OP", ">").replace("EDGE", "0.25"), networks={"g": file})
    assert "another query" in sx.check(sx.load(file), "q.proof", sx.Box(0, "0.5"), query=wrong).text
    read = sx.parse_vnnlib(text.replace("OP", ">").replace("EDGE", "0.25"), networks={"g": other})
    found = sx.share(sx.load(file), read, precision="0.01", workers=1)
    assert found.lower <= Fraction(1, 8) <= found.upper and found.proof().check(workers=1)


def test_every_network_keeps_its_final_sigmoid(tmp_path):
    file, other = ramp(tmp_path / "f.onnx"), {"g": ramp(tmp_path / "g.onnx", 1.0, "Sigmoid")}
    for level, verdict in (("0.73", "violated"), ("0.74", "holds")):  # The sigmoid of 1 is 0.731.
        assert decided(file, query(F, G, BOX, SAME, f"(> Z[0,0] {level})"), networks=other).verdict == verdict
    assert "and a final Sigmoid" in sx.check(sx.load(file), "q.proof").text
    assert decided(file, query(F, G, BOX, SAME, "(> Z[0,0] 0.74)"), logits=True, networks=other).verdict == "violated"
    with pytest.raises(sx.OptionError, match="ends in Sigmoid"):
        decided(file, query(F, G, BOX, SAME, "(> Z[0,0] Y[0,0])"), networks=other)


@pytest.mark.parametrize("seed", range(4))
def test_integer_inputs_agree_with_enumeration(tmp_path, seed):
    random = np.random.default_rng(seed)
    weights = [random.integers(-8, 9, size) / 4 for size in ((3, 5), (6, 4), (5, 2))]
    files = [perceptron(tmp_path / "f.onnx", weights)]
    files.append(perceptron(tmp_path / "g.onnx", [w + random.integers(-1, 2, w.shape) / 8 for w in weights]))
    first, second = map(sx.load, files)
    gap = max(second.evaluate_exact(x)[1] - first.evaluate_exact(x)[1] for x in product(range(-2, 3), repeat=2))
    networks = (F + G).replace("X real", "X int32").replace("U real", "U int32")
    text = query(networks, within(-2, 2, "X[0,0]", "X[0,1]"), SAME, "(OP (- Z[0,1] Y[0,1]) EDGE)")
    assert is_tight(files[0], text, str(float(gap)), networks={"g": files[1]}, real=True)


@pytest.mark.parametrize("ties", [[[1, 0]], [[0, 0]], [[0, 2]], [[0, 1], [0, 1]], [[-1, 1]], [[0, 99]], [0, 1]])
def test_damaged_ties_are_rejected(tmp_path, ties):
    text = query(F, G, BOX, SAME, "(> (- Z[0,0] Y[0,0]) 0.5)")
    proof = decided(ramp(tmp_path / "f.onnx"), text, networks={"g": ramp(tmp_path / "g.onnx", 1.5)}).proof()
    header, *records = json.loads(json.dumps([*proof.lines()]))
    assert header["claim"]["specification"]["ties"] == [[0, 1]]
    header["claim"]["specification"]["ties"] = ties
    assert not check_lines(proof.network, iter([header, *records]), workers=1)


def test_a_network_without_its_graph(tmp_path):
    file = ramp(tmp_path / "f.onnx")
    sx.save(sx.load(file), "f.safetensors")
    text = query(F.replace("real", "float32"), BOX, "(>= Y[0,0] 1)")
    assert decided("f.safetensors", text).assignment == {"X": (1, 0), "Y": (1, Fraction(1, 4))}
    with pytest.raises(sx.FileError, match="Load its ONNX file"):
        decided(
            "f.safetensors", text.replace("(declare-output", '(declare-hidden H float32 [1] "v1_0") (declare-output')
        )
    loaded = sx.load(file)
    ramp(file, 2.0)
    with pytest.raises(sx.FileError, match="another network than was loaded"):
        sx.prove(loaded, sx.parse_vnnlib(text))


@pytest.mark.parametrize(
    ("assertion", "verdict", "objection"),
    [
        ("(> (- Z[0,0] Y[0,0]) 0.5)", "holds", "the proof is about real arithmetic"),
        ("(and (> X[0,0] 0.5) (< X[0,0] 0.50000001))", "violated", "the witness does not meet the query in float32"),
    ],
)
def test_a_query_in_floats_is_not_answered_for_reals(tmp_path, capsys, assertion, verdict, objection):
    ramp(tmp_path / "f.onnx"), ramp(tmp_path / "g.onnx", 1.5)
    (tmp_path / "q.vnnlib").write_text(query((F + G).replace("real", "float32"), BOX, SAME, assertion))

    def run(line):
        return main(f"{line} --workers 1 --json".split()), json.loads(capsys.readouterr().out)

    status, result = run("prove vnnlib f.onnx q.vnnlib --network g=g.onnx --proof q.proof")
    assert (status, result["verdict"]) == (3, "undecided") and "--real" in result["reason"]
    assert run("prove vnnlib f.onnx q.vnnlib --network g=g.onnx --proof q.proof --real")[1]["verdict"] == verdict
    status, result = run("check f.onnx q.proof --query q.vnnlib --network g=g.onnx")
    assert status == 1 and objection in result["failed_step"]
    assert run("check f.onnx g.onnx q.proof --query q.vnnlib --real")[0] == 0
