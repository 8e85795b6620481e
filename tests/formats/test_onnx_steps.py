"""ONNX import: comparisons, selections, steps and infinite masks."""

from fractions import Fraction

import numpy as np
import pytest
from onnx import TensorProto as T

import sdn_exact as sx
from formats.graphs import Graph, assert_agrees, is_plain_chain, session

POINTS = [-2.0, -1, -0.5, 0, 0.5, 1, 2]
INF = np.inf


def real(g, truth):
    return g.Cast(truth, to=T.FLOAT)


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda g: real(g, g.Greater("x", 0.0)), [0, 0, 0, 0, 1, 1, 1]),
        (lambda g: real(g, g.GreaterOrEqual("x", 0.0)), [0, 0, 0, 1, 1, 1, 1]),
        (lambda g: real(g, g.LessOrEqual(g.Neg("x"), g.Sub("x", 1.0))), [0, 0, 0, 0, 1, 1, 1]),
        (lambda g: real(g, g.Equal("x", 1.0)), [0, 0, 0, 0, 0, 1, 0]),
        (lambda g: real(g, g.Cast("x", to=T.BOOL)), [1, 1, 1, 0, 1, 1, 1]),
        (lambda g: g.Sign("x"), [-1, -1, -1, 0, 1, 1, 1]),
        (lambda g: g.ThresholdedRelu("x"), [0, 0, 0, 0, 0, 0, 2]),
        (lambda g: g.Shrink("x", bias=0.25), [-1.75, -0.75, 0, 0, 0, 0.75, 1.75]),
        (lambda g: g.Where(g.Less("x", 1.0), 3.0, g.Neg("x")), [3, 3, 3, 3, 3, -1, -2]),
        (lambda g: g.Where(g.And(g.Less("x", 1.0), g.Greater("x", -1.0)), "x", 9.0), [9, 9, -0.5, 0, 0.5, 9, 9]),
        (lambda g: g.Mul(g.Sign("x"), g.Add("x", 1.0)), [1, 0, -0.5, 0, 1.5, 2, 3]),
        (lambda g: real(g, g.CumSum(g.Cast(g.Less("x", 0.0), to=T.INT64), 1)), [1, 2, 3, 3, 3, 3, 3]),
    ],
)
def test_a_jump_has_the_runtimes_value_on_its_boundary_too(build, expected, tmp_path):
    g = Graph(x=[1, 7])
    path = g.save(tmp_path, build(g))
    network = sx.load(path)
    assert list(network.evaluate_exact(POINTS)) == expected
    assert session(str(path)).run(None, {"x": np.float32([POINTS])})[0].tolist() == [expected]
    sx.save(network, tmp_path / "saved.safetensors")
    assert sx.load(tmp_path / "saved.safetensors").hash == network.hash


@pytest.mark.parametrize(
    ("build", "activation"),
    [
        (lambda g, z: g.Where(g.Greater(z, 0.0), z, g.Mul(z, 0.25)), sx.LeakyRelu(Fraction(1, 4))),
        (lambda g, z: g.Where(g.GreaterOrEqual(z, 0.0), z, g.Mul(0.25, z)), sx.LeakyRelu(Fraction(1, 4))),
        (lambda g, z: g.Where(g.Less(z, 0.0), 0.0, z), sx.Relu()),
        (lambda g, z: g.Where(g.LessOrEqual(z, 0.0), g.Neg(z), z), sx.Abs()),
        (lambda g, z: g.Mul(z, real(g, g.GreaterOrEqual(z, 0.0))), sx.Relu()),
        (lambda g, z: g.Mul(g.Where(g.Greater(z, 0.0), 1.0, 0.5), z), sx.LeakyRelu(Fraction(1, 2))),
        (lambda g, z: g.ThresholdedRelu(z, alpha=0.0), sx.Relu()),
    ],
)
@pytest.mark.parametrize("batch", [1, 3])
def test_a_continuous_selection_is_the_activation_that_it_computes(build, activation, batch, tmp_path):
    first, last = np.array([[1.0, -2], [3, 1]]), np.array([[1.0, 2], [0, -1]])
    g = Graph(x=[batch, 2])
    network = g.load(tmp_path, g.MatMul(build(g, g.MatMul("x", first)), last))
    assert network.hash == sx.Network.chain([first.T, last.T], [[0, 0]] * 2, [activation]).hash


def test_a_maximum_by_selection_has_no_jump(tmp_path):
    g = Graph(x=[1, 2], y=[1, 2])
    network = assert_agrees(g.save(tmp_path, g.Where(g.Greater("x", "y"), "x", "y")))
    assert [layer.activation for layer in network.layers] == [sx.Relu()]


def test_samples_that_select_from_each_other_are_no_batch(tmp_path):
    g = Graph(x=[2, 2])
    assert assert_agrees(g.save(tmp_path, g.Where(g.Greater(g.Gather("x", [1, 0]), 0.0), "x", 0.0))).inputs == 4


def test_a_lone_test_of_a_logit_is_the_class_only_at_the_end(tmp_path):
    g = Graph(x=[1, 2])
    z = g.MatMul("x", [[1.0], [2]])
    truth = g.Greater(z, 0.0)
    for outputs in ([truth], [real(g, truth)], [truth, z]):
        network = g.load(tmp_path, *outputs)
        assert (network.dropped, network.hash) == ("threshold", g.load(tmp_path, z).hash)
    network = g.load(tmp_path, g.Mul(real(g, truth), 3.0))
    assert (network.dropped, network.evaluate_exact([1, 1]), is_plain_chain(network)) == (None, (3,), True)
    assert g.load(tmp_path, real(g, truth), "x").evaluate_exact([5, 1]) == (1, 5, 1)


def test_a_sigmoid_is_named_as_dropped_only_if_the_model_returns_it(tmp_path):
    g = Graph(x=[1, 1])
    p = g.Sigmoid("x")
    assert g.load(tmp_path, p).dropped == "Sigmoid"
    assert g.load(tmp_path, g.Greater(p, 0.5)).dropped == "threshold"


def test_halving_a_count_of_steps_is_refused(tmp_path):
    g = Graph(x=[1, 3])
    with pytest.raises(sx.ModelError, match="integers truncate"):
        g.load(tmp_path, g.Div(g.ReduceSum(g.Cast(g.Greater("x", 0.0), to=T.INT64)), 2))


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda g: g.MaxPool(g.Add("x", [0, -INF, 0, 0]), kernel_shape=[2], strides=[2]), (1, 4)),
        (lambda g: g.ReduceMax(g.Where([True, False, True, False], "x", -INF)), (3,)),
        (lambda g: g.ReduceMax(g.Add("x", g.Log([1.0, 0, 0, 1]))), (4,)),
        (lambda g: g.ReduceMin(g.Sub("x", [-INF, 0, 0, 0])), (3,)),
        (lambda g: g.ReduceMax(g.Neg(g.Add("x", g.Neg([-INF, 0, 0, 0])))), (-3,)),
        (lambda g: g.MaxPool(g.Pad("x", [0, 0, 1, 0, 0, 1], -INF), kernel_shape=[2], strides=[2]), (1, 9, 4)),
    ],
)
def test_an_infinite_mask_takes_entries_out_of_a_maximum(build, expected, tmp_path):
    g = Graph(x=[1, 1, 4])
    assert assert_agrees(g.save(tmp_path, build(g))).evaluate_exact([1, 9, 3, 4]) == expected


@pytest.mark.parametrize("use", ["Identity", "Relu", "ReduceMin", "ReduceSum", "Softmax"])
def test_an_infinity_that_stays_is_refused(use, tmp_path):
    g = Graph(x=[1, 2])
    with pytest.raises(sx.ModelError, match="infinite"):
        g.load(tmp_path, getattr(g, use)(g.Add("x", [0, -INF])))
