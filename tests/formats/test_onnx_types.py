"""ONNX import: element types, operators on constants, and settings on which runtimes differ."""

from fractions import Fraction

import numpy as np
import pytest
from onnx import TensorProto as T
from onnx import helper

import sdn_exact as sx
from formats.graphs import Graph, assert_agrees


def typed(g, element_type, folder, *outputs):
    model = g.model(*outputs)
    model.graph.input[0].type.tensor_type.elem_type = element_type
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return sx.load(folder / "m.onnx")


@pytest.mark.parametrize(
    ("build", "factor"),
    [
        (lambda g: g.Div(g.CastLike(1, "x"), g.CastLike(2, "x")), Fraction(1, 2)),
        (lambda g: g.Div(g.CastLike(1, g.Add(1.0, 2.0)), g.CastLike(4, g.Mul(1.0, 2.0))), Fraction(1, 4)),
        (lambda g: g.CastLike(g.CastLike(2.75, g.Add(1, 1)), "x"), 2),
        (lambda g: g.CastLike(g.Div(-7, 2), "x"), -3),
        (lambda g: g.CastLike(g.ReduceMean([1, 2]), "x"), 1),
        (lambda g: g.Floor(g.Mul(0.7, 10.0)), 7),
        (lambda g: g.Ceil(g.Reshape(g.Mul(0.1, 10.0), [1])), 1),
        (lambda g: g.CastLike(g.Cast(g.Mul(0.7, 10.0), to=T.INT64), "x"), 7),
        (lambda g: g.CastLike(g.Equal(g.Mul(0.7, 10.0), 7.0), "x"), 1),
        (lambda g: g.CastLike(g.Cast(g.Add(2048.0, 1.0), to=T.FLOAT16), "x"), 2048),
        (lambda g: g.CastLike(g.Cast(1000.0, to=T.FLOAT8E4M3FN), "x"), 448),
        (lambda g: g.Sqrt(g.Add(9.0, 7.0)), 4),
        (lambda g: g.Pow(2.0, -2.0), Fraction(1, 4)),
        (lambda g: g.Round(2.5), 2),
        (lambda g: g.ReduceSum(g.Range(0.0, 1.0, 0.25)), Fraction(3, 2)),
        (lambda g: g.ReduceSum(g.EyeLike(np.zeros((3, 4)), k=2), keepdims=0), 2),
        (lambda g: g.CastLike(g.NonZero([False, False, True]), "x"), 2),
        (lambda g: g.CastLike(g.ArgMax([1.0, 5, 2]), "x"), 1),
        (lambda g: g.TopK([1.0, 5, 2], [1], outputs=2)[0], 5),
    ],
)
def test_constants_mean_what_the_runtime_means(build, factor, tmp_path):
    g = Graph(x=[1, 1])
    network = assert_agrees(g.save(tmp_path, g.Mul("x", build(g))))
    assert network.evaluate_exact([1]) == (factor,)
    assert not network.caveats or factor == Fraction(1, 4)


def test_an_irrational_constant_is_rounded_and_says_so(tmp_path):
    g = Graph(x=[1, 1])
    network = g.load(tmp_path, g.Mul("x", g.Sqrt(2.0)))
    assert network.evaluate_exact([1]) == (Fraction(float(np.sqrt(np.float32(2)))),)
    assert "computes some of its weights" in network.caveats[0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g: g.Floor(g.ReduceSum([0.1] * 10)), "how the runtime rounds"),
        (lambda g: g.Floor(g.Div(g.Log(8.0), g.Log(2.0))), "how the runtime rounds"),
        (lambda g: g.CastLike(g.Add(np.uint8(200), np.uint8(100)), "x"), "does not fit uint8"),
        (lambda g: g.Sqrt(-1.0), "NaN"),
        (lambda g: g.RandomNormalLike([1.0]), "cannot be represented"),
        (lambda g: g.OneHot([0], 10**12, [0.0, 1.0]), "limit"),
        (lambda g: g.Pow(np.ones((10**4, 1)), np.ones(10**4)), "limit"),
    ],
)
def test_a_constant_without_one_value_is_refused(build, message, tmp_path):
    g = Graph(x=[1, 1])
    with pytest.raises(sx.ModelError, match=message):
        g.load(tmp_path, g.Mul("x", build(g)))


@pytest.mark.parametrize("narrow", [T.FLOAT16, T.BFLOAT16, T.FLOAT8E4M3FN, T.FLOAT8E5M2, T.INT4, T.UINT8])
@pytest.mark.parametrize("like", [False, True])
def test_a_narrowing_cast_is_refused(narrow, like, tmp_path):
    g = Graph(21, x=[1, 2])
    g.constants.append(helper.make_tensor("like", narrow, [1], [1]))
    with pytest.raises(sx.ModelError, match=r"coarse grid|integers truncate"):
        g.load(tmp_path, g.Cast(g.CastLike("x", "like") if like else g.Cast("x", to=narrow), to=T.FLOAT))


def test_a_model_is_replayed_in_the_type_that_it_computes_in(tmp_path):
    g = Graph(x=[1, 1])
    half = typed(g, T.FLOAT16, tmp_path, g.Add("x", np.float16(2048)))
    assert (half.dtype, half.caveats, half.evaluate([1], half.dtype)) == ("float16", (), 2048)
    sx.save(half, tmp_path / "half.safetensors")
    assert sx.load(tmp_path / "half.safetensors") == half
    assert typed(g, T.FLOAT16, tmp_path, g.Add(g.Cast("x", to=T.FLOAT), 1.0)).dtype == "float32"
    brain = typed(g, T.BFLOAT16, tmp_path, g.Add("x", "x"))
    assert brain.dtype == "float32"
    assert "runs in bfloat16" in brain.caveats[0]


def test_an_integer_input_may_be_moved_and_cast_but_not_computed_with(tmp_path):
    g = Graph(x=[1, 2])
    halved = g.Div(g.Cast(g.Transpose("x"), to=T.FLOAT), 2.0)
    assert typed(g, T.INT32, tmp_path, halved).evaluate_exact([1, 3]) == (0.5, 1.5)
    for y in (g.Add("x", np.uint8(200)), g.ReduceMean("x"), g.Div("x", np.uint8(2)), g.Cast("x", to=T.INT8)):
        with pytest.raises(sx.ModelError, match="integers truncate"):
            typed(g, T.UINT8, tmp_path, y)


def test_a_crop_may_reach_into_the_other_sides_padding(tmp_path):
    g = Graph(x=[1, 2])
    assert g.load(tmp_path, g.Pad("x", [0, -3, 0, 3], 7.0)).evaluate_exact([1, 2]) == (7, 7)
    with pytest.raises(sx.ModelError, match="negative size"):
        g.load(tmp_path, g.Pad("x", [0, -3, 0, 0]))


@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.MaxPool("x", kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER"),
        lambda g: g.AveragePool("x", kernel_shape=[2], dilations=[2], auto_pad="SAME_LOWER"),
        lambda g: g.AveragePool("x", kernel_shape=[2], strides=[4], auto_pad="SAME_UPPER"),
        lambda g: g.Conv("x", [[[1.0]]], strides=[4], auto_pad="SAME_UPPER"),
    ],
)
def test_padding_on_which_runtimes_differ_is_refused(build, tmp_path):
    g = Graph(x=[1, 1, 8])
    with pytest.raises(sx.ModelError, match="runtimes differ"):
        g.load(tmp_path, build(g))


def test_only_the_largest_float_stands_for_no_bound(tmp_path):
    g = Graph(x=[1, 1])
    g.constants.append(helper.make_tensor("most", T.DOUBLE, [], [2.0**200]))
    assert typed(g, T.DOUBLE, tmp_path, g.Clip("x", "", "most")).evaluate_exact([2**201]) == (2**200,)
