"""A short proof cannot ask for endless work."""

import tracemalloc
from fractions import Fraction
from functools import reduce
from operator import and_

import pytest

import sdn_exact as sx
from sdn_exact.checker.check import check_lines
from small_networks import chain, gaussian

DEAD = chain([[[0, 0]], [[1, 0]]], [sx.Relu()], sx.Box(0, 1))
ROUTE = [{"route": "composition"}, {"case": 0}]


def checked(claim, records, network=DEAD):
    header = {"format": "sdn-exact proof", "version": 1, "network": network.hash, "argmin": False}
    return check_lines(network, iter([header | {"domain": network.box().to_json(), "claim": claim}, *records]), None, 1)


def formula(steps, verdict="holds", size=None):
    space = size and {"lower": ["0"] * size, "upper": ["1"] * size}
    stated = {"property": "formula", "space": space, "steps": steps}
    return {"kind": "specification", "verdict": verdict, "specification": stated}


def layer(start, rows):
    return {"start": start, "matrix": rows, "activation": {"kind": "relu"}}


def outsized(verdict):
    positive, size = {">": [{"0": "1"}]}, 2000
    for factor in ("1e4000", "1e-4000"):
        yield [*({"relu": [{str(n): factor}]} for n in range(4000)), positive], None
        yield [{"apply": [{"0": "1"}], "layers": [layer(n, [[factor, "0"]]) for n in range(1000)]}, positive], None
    fractions = [f"1/{10**30 + n}" for n in range(size)]
    yield [{">": [dict(zip(map(str, range(size)), fractions))]}], size
    yield [{"apply": [{"0": "1"}], "layers": [layer(0, [[one, "0"] for one in fractions])]}, positive], None
    scaled = [{"relu": [{"0" if verdict == "violated" else "constant": one}]} for one in fractions]
    yield [*scaled, {">": [{str(n): "1" for n in range(size)}]}], None


@pytest.mark.parametrize("verdict", ["holds", "violated"])
def test_numbers_cannot_grow_without_end(verdict):
    for steps, size in outsized(verdict):
        records = ROUTE if verdict == "holds" else [{"witness": [["1"] * (size or 1)]}]
        assert "too large" in checked(formula(steps, verdict, size), records).text


def test_a_network_may_bring_long_numbers_of_its_own():
    network = chain([[[Fraction(1, 3**9000), 0]]] * 4, [sx.Relu()] * 3)
    assert sx.prove(network, sx.Never(lambda x, y: y[0] > 0)).proof().check().verdict == "violated"


def test_a_formula_cannot_expand_without_end():
    size = 1500
    bounds = [{">": [{str(n): "1"}]} for n in range(size)]
    boxes = [*bounds, {"and": [*range(size)]}, {"or": [*range(256)]}, *[{"and": [size, size + 1]}] * 1000]
    total = {"apply": [{str(n): "1"} for n in range(size)], "layers": [layer(0, [["1"] * (size + 1)])]}
    sums = [total, *[{">": [{str(size): "1"}]}] * 4000]
    wide = {"apply": [{"0": "1"}], "layers": [layer(0, [["1", "0"]] * 5000)]}
    for steps in (boxes, sums, [wide, bounds[0]]):
        assert "too large" in checked(formula(steps, size=size), ROUTE).text


def test_bounds_on_many_inputs_may_be_joined_one_at_a_time():
    def formula(x, y):
        return reduce(and_, [*(entry >= 0 for entry in x), *(entry <= 1 for entry in x)])

    assert len(sx.Never(formula).on(chain([[[1] * 2001]], []), None).program.cover()[0]) == 2000


def test_runs_cannot_pass_the_size_of_a_circuit():
    runs = [{"run": [{"0": "1", "constant": f"{n}/1000"}]} for n in range(1000)]
    network = gaussian([1, 100, 1], sx.Relu())
    assert "above the limit" in checked(formula([*runs, {">": [{"1": "1"}]}]), ROUTE, network).text


def peak_bytes(claim, records, network=DEAD):
    tracemalloc.start()
    try:
        return checked(claim, records, network), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_follows_the_size_of_the_file():
    splits = [0, *range(-1, -8000, -2), *[0] * 4001]
    result, peak = peak_bytes({"kind": "empty", "region": [1, 0]}, [{"answer": splits}])
    assert result and peak < 2**22
    result, peak = peak_bytes({"kind": "inner_ball", "region": [0, 0], "center": [1] * 10**4 + ["f" * 10**4]}, [])
    assert not result and peak < 2**22
    claim, network = formula([{"run": [{"0": "1"}]}, {">": [{"1": "1"}]}]), gaussian([1, 100, 1], sx.Relu())
    result, peak = peak_bytes(claim, [*ROUTE, *[{"split": 0}] * 600], network)
    assert "still open" in result.text and peak < 2**20
