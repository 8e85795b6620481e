import pickle
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import sdn_exact as sx
from formats.graphs import Graph, assert_agrees
from sdn_exact.encoding.form import Form, applied, combined
from sdn_exact.errors import ModelError
from sdn_exact.model.network import Affine, Layer
from sdn_exact.model.sparse import DENSE_WEIGHTS, Entries, SparseMatrix
from sdn_solvers.matrix import Matrix


def sparse(matrix, dense_total=0):
    matrix = matrix.reduced()
    return SparseMatrix(Entries.of(matrix), matrix.denominator, dense_total)


def pair(seed):
    """Return one network with dense layers and with sparse ones. Some rows are empty, and some lack a bias."""
    random, sizes = np.random.default_rng(seed), [5, 9, 8, 3]
    layers = [random.integers(-9, 9, (m, n + 1)) / 8 * (random.random((m, n + 1)) < 0.25) for n, m in pairwise(sizes)]
    dense = sx.Network.chain([w[:, :-1] for w in layers], [w[:, -1] for w in layers], [sx.Relu(), sx.Abs()])
    *hidden, last = (Layer(Affine(sparse(s.affine.matrix), s.affine.start), s.activation) for s in dense.stages)
    return dense, dense.replace(layers=tuple(hidden), output=last.affine)


@pytest.mark.parametrize("seed", range(10))
def test_a_sparse_network_is_the_dense_one(seed):
    dense, thin = pair(seed)
    points = np.random.default_rng(seed).integers(-8, 8, (4, 5)) / 4
    assert thin.hash == dense.hash
    assert np.array_equal(thin.evaluate(points), dense.evaluate(points))
    assert thin.evaluate(points, "float32").dtype == np.float32
    assert [thin.evaluate_exact(x) for x in points] == [dense.evaluate_exact(x) for x in points]
    assert [thin.key_exact(x) for x in points] == [dense.key_exact(x) for x in points]
    exact = Matrix.from_floats(points).fractions() / 3
    assert all(map(np.array_equal, thin.preactivations(exact), dense.preactivations(exact)))
    assert np.array_equal(thin.outputs_reached([1]), dense.outputs_reached([1]))
    assert not any("numerators" in vars(stage.affine.matrix) for stage in thin.stages)
    assert pickle.loads(pickle.dumps(thin)) == thin == dense and hash(thin) == hash(dense)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("shared", [False, True])
def test_forms_go_through_a_layer_as_term_by_term(seed, shared):
    matrix = pair(seed)[0].layers[0].affine.matrix
    forms = [Form.variable(3, Fraction(2, 7)) + 1, Form.number(Fraction(1, 3)), Form({}), Form.variable(0, -4)]
    forms.append(Form.variable(3 if shared else 1) + Fraction(1, 5))
    expected = combined(matrix.numerators.tolist(), matrix.denominator, [*forms, Form.number(1)])
    assert applied(matrix, forms) == applied(sparse(matrix), forms) == expected


def test_a_huge_layer_is_evaluated_and_named_but_never_written_out():
    def diagonal(last):
        size = 9000
        entries = Entries(
            (size, size + 1), np.arange(size), np.arange(size), np.array([1] * (size - 1) + [last], object)
        )
        return sx.Network(size, (), Affine(SparseMatrix(entries, 1, size * (size + 1))))

    network = diagonal(3)
    assert network.evaluate_exact([2] * 9000)[-2:] == (2, 6)
    assert network.hash == diagonal(3).hash != diagonal(5).hash
    with pytest.raises(ModelError, match=f"limit of {DENSE_WEIGHTS:,}"):
        _ = network.output.matrix.floats


@pytest.mark.parametrize("groups", [1, 2])
def test_convolutions_are_imported_sparse(groups, tmp_path):
    random, graph = np.random.default_rng(0), Graph(x=[1, 2, 16, 16])
    first = graph.Conv(
        "x", random.normal(size=(4, 2 // groups, 3, 3)), random.normal(size=4), group=groups, pads=[1] * 4
    )
    network = assert_agrees(graph.save(tmp_path, graph.Conv(graph.Relu(first), random.normal(size=(1, 4, 2, 2)))))
    assert all(isinstance(stage.affine.matrix, SparseMatrix) for stage in network.stages)
    sx.save(network, tmp_path / "dense.safetensors")
    assert sx.load(tmp_path / "dense.safetensors").hash == network.hash


def test_a_convolution_with_too_many_weights_is_refused_before_it_is_built(tmp_path):
    graph = Graph(x=[1, 3, 224, 224])
    with pytest.raises(ModelError, match="weights in one convolution"):
        graph.load(tmp_path, graph.Conv("x", np.ones((64, 3, 3, 3))))
