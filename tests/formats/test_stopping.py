"""Each reader polls all along, so that a timeout stops it. The polls are counted, not timed."""

from itertools import count

import pytest

import sdn_exact as sx
from formats.graphs import Graph
from sdn_solvers.stopping import watching


def stopping_at(last):
    polls = count(1)

    def check():
        if next(polls) == last:
            raise sx.Stopped("Timed out.")

    return watching(check)


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_a_query_stops_before_its_end_is_read(separator):
    with stopping_at(10), pytest.raises(sx.Stopped):
        sx.parse_vnnlib("(assert (<= 0 (+ " + f"1{separator}" * 100_000)


def test_a_query_stops_while_its_formula_is_built():
    with stopping_at(500), pytest.raises(sx.Stopped):
        sx.parse_vnnlib("(declare-const X_0 Real)" + "(assert (<= 0 X_0 1))" * 500)


@pytest.mark.parametrize("row", ["1.5,2.5", '"1.5",2.5', "1,5;2,5", "1.5 2.5", "1/3,2.5"])
@pytest.mark.parametrize("last", [1, 5, 10])
def test_a_table_stops(row, last, tmp_path):
    (tmp_path / "data.csv").write_text(f"{row}\n" * 10_000)
    with stopping_at(last), pytest.raises(sx.Stopped):
        sx.data_range(tmp_path / "data.csv")


@pytest.mark.parametrize("last", [1, 300, 600], ids=["counting", "reading", "tracing"])
def test_an_onnx_model_stops(last, tmp_path):
    g, x = Graph(x=[1, 2]), "x"
    for _ in range(100):
        x = g.Relu(g.Neg(x))
    with stopping_at(last), pytest.raises(sx.Stopped):
        g.load(tmp_path, x)
