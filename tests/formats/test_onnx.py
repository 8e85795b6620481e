"""ONNX import: exactness, batches, dropped endings, refusals and limits."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import sdn_exact as sx
from formats.graphs import Graph, assert_agrees, is_plain_chain, run_both
from sdn_exact.cli.main import main
from sdn_exact.formats import limits

DATA = Path(__file__).parents[1] / "data"
W = np.array([[1.0, -2.0, 0.5], [3.0, 1.0, -1.0]])
TENTH = Fraction(float(np.float32(0.1)))


@pytest.mark.parametrize("path", sorted((DATA / "onnx").glob("*.onnx")), ids=lambda path: path.stem)
def test_every_style_of_one_network_is_a_plain_chain(path):
    network = assert_agrees(path)
    assert is_plain_chain(network)
    assert [stage.affine.width for stage in network.stages] == [8, 8, 3]


def test_affine_steps_are_composed_without_rounding(tmp_path):
    g = Graph(x=[1, 1])
    y = g.Div(g.Mul(g.Add(g.Add("x", 2.0**-80), g.Add(1.0, 2.0**-60)), 0.1), 3.0)
    expected = (1 + Fraction(1, 2**80) + 1 + Fraction(1, 2**60)) * TENTH / 3
    assert g.load(tmp_path, y).evaluate_exact([1]) == (expected,)


def test_wide_linear_layers_compose_exactly(tmp_path):
    a, b = np.random.default_rng(0).normal(size=(2, 30, 30)).astype(np.float32)
    g = Graph(x=[1, 30])
    expected = [sum(Fraction(float(a[0, k])) * Fraction(float(b[k, j])) for k in range(30)) for j in range(30)]
    assert list(g.load(tmp_path, g.MatMul(g.MatMul("x", a), b)).evaluate_exact([1] + [0] * 29)) == expected


def test_batch_normalisation_is_rounded_once_and_says_so(tmp_path):
    g = Graph(x=[1, 1])
    network = g.load(tmp_path, g.BatchNormalization("x", [0.1], [1.0], [3.0], [1.5], epsilon=0.5))
    assert network.evaluate_exact([4]) == (TENTH * Fraction(0.7071067811865476) + 1,)
    assert "rounded to float64" in network.caveats[0]
    assert not g.load(tmp_path, g.BatchNormalization("x", [0.1], [1.0], [3.0], [3.5], epsilon=0.5)).caveats


def test_neurons_are_kept_as_given_and_unused_nodes_are_not_read(tmp_path):
    g = Graph(x=[1, 2])
    g.Tanh("x")
    network = g.load(tmp_path, g.MatMul(g.Relu(g.MatMul("x", [[1.0, 1, 0], [0, 0, 0]])), [[1.0], [0], [0]]))
    assert network.layers[0].affine.width == 3
    assert is_plain_chain(network)


def test_inputs_and_outputs_are_joined_in_graph_order(tmp_path):
    g = Graph(b=["N", 1], a=["N", 1])
    network = g.load(tmp_path, g.Sub("a", "b"), g.Concat("a", g.Relu("b"), axis=1))
    assert network.evaluate_exact([2, 7]) == (5, 7, 2)
    assert network.input_names == ("b", "a")


@pytest.mark.parametrize(
    ("build", "inputs"),
    [
        (lambda g: g.Relu(g.Gemm("x", W, [1.0, 2, 3])), 2),
        (lambda g: g.Transpose(g.Relu(g.MatMul(W.T, g.Transpose("x")))), 2),
        (lambda g: g.Add("x", [[1.0, 2]] * 3), 2),
        (lambda g: g.Relu(g.Pad("x", [0, 1, 0, 0], 0.5)), 2),
        (lambda g: g.Add("x", [[1.0, 2], [1, 2], [1, 3]]), 6),
        (lambda g: g.Sub("x", g.ReduceMean("x", [0])), 6),
        (lambda g: g.ReduceMax("x", [0]), 6),
        (lambda g: g.Gather("x", [0, 0, 2]), 6),
        (lambda g: g.Gather("x", [2, 1, 0]), 6),
    ],
)
def test_a_leading_dimension_is_a_batch_iff_its_rows_are_alike_and_apart(build, inputs, tmp_path):
    g = Graph(x=[3, 2])
    assert assert_agrees(g.save(tmp_path, build(g))).inputs == inputs


@pytest.mark.parametrize(
    ("build", "dropped", "argmin"),
    [
        (lambda g, z: [g.Softmax(z)], "Softmax", False),
        (lambda g, z: [g.Reshape(g.LogSoftmax(z, axis=1), [-1])], "LogSoftmax", False),
        (lambda g, z: [g.Sigmoid(z)], "Sigmoid", False),
        (lambda g, z: [z, g.Softmax(z)], "Softmax", False),
        (lambda g, z: [g.ArgMax(z, axis=1), g.Softmax(z)], "ArgMax", False),
        (lambda g, z: [g.ArgMin(g.Softmax(z), axis=-1, keepdims=0)], "Softmax", True),
    ],
)
@pytest.mark.parametrize("batch", ["N", 4])
def test_an_ending_that_keeps_the_class_is_dropped(build, dropped, argmin, batch, tmp_path):
    g = Graph(x=[batch, 2])
    network = g.load(tmp_path, *build(g, g.MatMul("x", W)))
    assert (network.dropped, network.argmin, network.evaluate_exact([1, 1])) == (dropped, argmin, (4, -1, -0.5))
    assert dropped in network.caveats[0]


def test_labels_are_kept(tmp_path):
    g = Graph(x=[1, 2])
    path = g.save(tmp_path, g.Gather(np.array(["c", "a", "b"], object), g.ArgMax(g.MatMul("x", W), axis=1)))
    network = sx.load(path)
    for seed in range(6):
        x, (label,) = run_both(path, network, seed)
        assert network.class_name(network.classify(x)[0]) == label.item()


def test_a_lone_probability_keeps_its_one_logit(tmp_path):
    g = Graph(x=[1, 2])
    p = g.Sigmoid(g.MatMul("x", W[:, :1]))
    for outputs in ([p], [g.Concat(g.Sub(1.0, p), p, axis=1)], [g.Greater(p, 0.5), p]):
        assert g.load(tmp_path, *outputs).evaluate_exact([1, 1]) == (4,)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, z: g.Tanh(z), r"node 'n1' \(Tanh\)"),
        (lambda g, z: g.Relu(g.Sigmoid(z)), r"node 'n1' \(Sigmoid\)"),
        (lambda g, z: g.Softmax(g.Sigmoid(z)), r"\(Sigmoid\)"),
        (lambda g, z: g.Mul(z, z), r"\(Mul\).*both depend"),
        (lambda g, z: g.Div(1.0, z), r"\(Div\).*depends on the input"),
        (lambda g, z: g.Div(z, [1.0, 0, 1]), "divides by zero"),
        (lambda g, z: g.Add(z, np.nan), "NaN"),
        (lambda g, z: g.Cast(z, to=TensorProto.INT64), r"\(Cast\)"),
        (lambda g, z: g.Softmax(z, axis=0), "Check its axis"),
        (lambda g, z: g.Gather(g.Softmax(z), [1], axis=1), "could change the class"),
        (lambda g, z: g.Sub(1.0, g.Sigmoid(z)), "could change the class"),
        (lambda g, z: g.Concat(g.Sigmoid(z), z, axis=1), "could change the class"),
        (lambda g, z: g.Concat(g.Softmax(z), g.Softmax("x"), axis=1), "could change the class"),
        (lambda g, z: g.Greater(g.Sigmoid(g.ReduceSum(z)), 0.7), "> 0.5"),
        (lambda g, z: g.ArgMax(z, axis=1, select_last_index=1), "last index"),
        (lambda g, z: g.Gather([5, 5, 6], g.ArgMax(z, axis=1)), "merge classes"),
        (lambda g, z: g.Dropout(z, 0.5, True), "training mode"),
        (lambda g, z: g.Add(z, 1.0, axis=0, broadcast=1), "not supported"),
        (lambda g, z: g.Relu(z, domain="local"), "local.Relu"),
        (lambda g, z: g.MatMul(z, W), "do not fit"),
        (lambda g, z: g.Relu("nothing"), "'nothing' is not computed"),
        (lambda g, z: g.Expand(z, [10**6, 10**6, 3]), "limit"),
        (lambda g, z: g.Add(z, g.ConstantOfShape([10**9, 3])), "limit"),
        (lambda g, z: g.Split(z, axis=1, num_outputs=10**12), "limit"),
        (lambda g, z: g.Add(z, g.MatMul(*[g.ConstantOfShape([2000, 2000])] * 2)), "limit"),
        (lambda g, z: g.Tile(z, [1, 10**12]), "limit"),
        (lambda g, z: g.Pad(z, [0, 0, 0, 2**62]), "limit"),
        (lambda g, z: g.Add(z, g.Range(0, 10**12, 1)), "limit"),
        (lambda g, z: g.Relu(g.Relu(g.Tile(z, [1, 2 * 10**5]))), "limit"),
    ],
)
def test_what_is_not_exact_is_refused_by_name(build, message, tmp_path):
    g = Graph(x=[1, 2])
    with pytest.raises(sx.ModelError, match=message):
        g.load(tmp_path, build(g, g.MatMul("x", W)))


def test_numbers_that_square_themselves_are_stopped(tmp_path):
    g, value = Graph(x=[1, 1]), 0.1
    for _ in range(60):
        value = g.Mul(value, value)
    with pytest.raises(sx.ModelError, match="bits"):
        g.load(tmp_path, g.Mul("x", value))


def test_too_many_nodes_are_refused(tmp_path):
    g, x = Graph(x=[1, 1]), "x"
    for _ in range(limits.NODES + 1):
        x = g.Identity(x)
    with pytest.raises(sx.ModelError, match="nodes"):
        g.load(tmp_path, x)


@pytest.mark.parametrize(("depth", "calls", "message"), [(3, 2, None), (15, 3, "nodes"), (40, 1, "nested")])
def test_functions_are_written_out_within_the_limits(depth, calls, message, tmp_path):
    g, opsets = Graph(x=[1, 1]), [helper.make_opsetid("", 19), helper.make_opsetid("local", 1)]
    for level in range(depth):
        operator, domain = (f"F{level - 1}", "local") if level else ("Abs", "")
        body = [helper.make_node(operator, [f"a{n}"], [f"a{n + 1}"], domain=domain) for n in range(calls)]
        g.functions.append(helper.make_function("local", f"F{level}", ["a0"], [f"a{calls}"], body, opsets))
    path = g.save(tmp_path, getattr(g, f"F{depth - 1}")("x", domain="local"))
    if message is None:
        assert len(assert_agrees(path).layers) == calls**depth
    else:
        with pytest.raises(sx.ModelError, match=message):
            sx.load(path)


def test_a_branch_on_a_shape_is_followed(tmp_path):
    g = Graph(x=[1, 2])
    branches = {
        f"{side}_branch": helper.make_graph(
            [helper.make_node(op, ["x"], [side])], side, [], [helper.make_empty_tensor_value_info(side)]
        )
        for side, op in (("then", "Neg"), ("else", "Tanh"))
    }
    assert g.load(tmp_path, g.If(g.Equal(g.Size("x"), 2), **branches)).evaluate_exact([1, 2]) == (-1, -2)


def test_only_the_batch_may_be_symbolic(tmp_path):
    g = Graph(x=["N", "length"])
    with pytest.raises(sx.ModelError, match="'x' has no fixed shape"):
        g.load(tmp_path, g.Relu("x"))


def test_external_data_is_read_only_from_the_folder_of_the_model(tmp_path):
    g, folder = Graph(x=[1, 2]), tmp_path / "model"
    folder.mkdir()
    path = folder / "m.onnx"
    onnx.save(g.model(g.MatMul("x", W)), path, save_as_external_data=True, location="w.data", size_threshold=0)
    assert sx.load(path).evaluate_exact([1, 1]) == (4, -1, -0.5)
    (folder / "w.data").rename(tmp_path / "w.data")
    with pytest.raises(sx.FileError, match="is missing"):
        sx.load(path)
    (folder / "link").symlink_to(tmp_path / "w.data")
    model = onnx.load(path, load_external_data=False)
    for location in ("../w.data", str(tmp_path / "w.data"), "link"):
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(sx.FileError, match="outside the model's folder"):
            sx.load(path)


def test_a_damaged_file_loads_or_is_refused_but_never_crashes(tmp_path):
    original, random, refused = (DATA / "onnx/reshape_zero.onnx").read_bytes(), np.random.default_rng(0), 0
    for _ in range(300):
        damaged = bytearray(original[: random.choice([len(original), random.integers(1, len(original))])])
        damaged[random.integers(len(damaged))] = random.integers(256)
        (tmp_path / "m.onnx").write_bytes(damaged)
        try:
            sx.load(tmp_path / "m.onnx")
        except sx.InputError as error:
            assert "m.onnx" in str(error)
            refused += 1
    assert refused > 100


def test_a_file_past_the_size_limit_is_not_opened(tmp_path):
    with (tmp_path / "m.onnx").open("wb") as stream:
        stream.truncate(limits.NETWORK_BYTES + 1)
    with pytest.raises(sx.FileError, match="256 MiB"):
        sx.load(tmp_path / "m.onnx")


def test_weights_in_narrow_types_are_taken_at_their_stored_values(tmp_path):
    g = Graph(x=[1, 1])
    g.constants.append(helper.make_tensor("half", TensorProto.BFLOAT16, [1], [0.375]))
    quantised = g.DequantizeLinear(np.int8([-128]), 0.1, np.int8(2))
    y = g.Add(g.Mul("x", g.Cast("half", to=TensorProto.FLOAT)), quantised)
    assert g.load(tmp_path, y).evaluate_exact([1]) == (Fraction(3, 8) - 130 * TENTH,)


def test_a_threshold_on_a_sigmoid_and_its_complement_needs_logits(tmp_path, capsys):
    g = Graph(x=[1, 1])
    p = g.Sigmoid("x")
    path = g.save(tmp_path, g.Concat(g.Sub([1.0], p), p, axis=1))
    assert "Sigmoid and its complement were dropped" in sx.load(path).caveats[0]
    query = tmp_path / "query.vnnlib"
    # The model's first output, 1 - p, is above 0.2 here, and the logit is never above 0.
    query.write_text("(declare-const X_0 Real) (declare-const Y_0 Real) (assert (<= -1 X_0 0)) (assert (>= Y_0 0.2))")
    assert main(["prove", "vnnlib", str(path), str(query)]) == 2
    assert "--logits" in capsys.readouterr().err
    assert main(["prove", "vnnlib", str(path), str(query), "--logits"]) == 0
    assert capsys.readouterr().out.startswith("HOLDS")
