"""Claims at the rows of a table, against going through every record that a row is compared with."""

import csv
import pickle
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.specs.rows import pairs
from specs.brute_force import random_network, records

QUIET = {"workers": 1, "progress": False}
TABLE = sx.Box([-2, 0, 0, 0, 0], [2, 3, 1, 1, 1], ["a", "b", "c=p", "c=q", "c=r"], ["a", "b"], ["c"])
LINE = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 1))  # class 1 iff x > 1/2
TENT = sx.Network.chain([[[1], [1]], [[1, -2]]], [[0, -2], [0]], [sx.Relu()], domain=sx.Box(0, 3))  # peaks at 2


def typed(rows):
    return np.array([[*map(Fraction, row)] for row in rows])


def verdicts(network, specification, rows, domain=None, **options):
    """Return each row's initial, once the checker has confirmed them all."""
    result = sx.prove(network, specification, domain, rows=typed(rows), **QUIET, **options)
    check = result.proof().check(workers=1)
    assert check and check.text == result.statement and check.claim["counts"] == result.counts._asdict(), check
    assert all(row.violation.claim.is_violated_by(row.counterexample) for row in result if row.verdict == "violated")
    return "".join(row.verdict[0] for row in result)


def gap(u, v):
    return max(abs(a - b) for a, b in zip(u, v))


def definitions(network, points):
    """Yield specifications, each with what it means for a record x to break it together with another, z."""
    y = {x: network.evaluate_exact(x) for x in points}
    label = {x: network.classify_exact(x) for x in points}
    yield sx.Fair("c"), lambda x, z: x[:2] == z[:2] and label[x] != label[z]
    yield sx.Monotone("a"), lambda x, z: x[1:] == z[1:] and (z[0] - x[0]) * (y[z][0] - y[x][0]) < 0
    yield sx.Robust(1, 4), lambda x, z: gap(x, z) <= 1 and gap(y[x], y[z]) > 4
    yield sx.RobustOrAbstain(1, 1), lambda x, z: gap(x, z) <= 1 and len({label[x], label[z]} - {1}) == 2
    yield sx.LocallyRobust("34%"), lambda x, z: x[2:] == z[2:] and gap(x, z) <= 1 and label[x] != label[z]
    yield sx.LocallyRobust(2, "b,c"), lambda x, z: x[0] == z[0] and gap(x, z) <= 2 and label[x] != label[z]
    yield sx.Lipschitz(7), lambda x, z: gap(y[x], y[z]) > 7 * gap(x, z)
    yield sx.Always(lambda x, out: (x[1] >= 1).implies(out[0] > x[0])), lambda x, _: x[1] >= 1 and y[x][0] <= x[0]


@pytest.mark.parametrize("seed", [1, 8, 15, 1000])
def test_each_property_against_every_record(seed):
    network, points = random_network(seed, 5).replace(domain=TABLE), records(TABLE)
    box = TABLE if seed % 2 else TABLE.subject_to({"a": 1, "b": 1}, at_most=3)
    points = [x for x in points if box.contains(x)]
    for specification, breaks in definitions(network, points):
        rows = points if isinstance(specification, sx.Always | sx.Fair) else points[seed % 11 :: 11]
        expected = "".join("v" if any(breaks(x, z) for z in points) else "h" for x in rows)
        assert verdicts(network, specification, rows, box) == expected, specification


def test_real_inputs_by_hand():
    rows = [["0.5"], ["1"], ["1.01"], ["2"], ["2.5"]]
    assert verdicts(TENT, sx.Monotone(0), rows) == "hhvvv"  # The tent ends at 1, below every value after x = 1.
    assert verdicts(TENT, sx.Robust("0.5", "0.5"), rows) == "hhhhh"
    assert verdicts(TENT, sx.Robust("0.5", "0.499"), rows) == "vvvvv"
    assert verdicts(TENT, sx.Lipschitz("1.01"), rows) + verdicts(TENT, sx.Lipschitz(1), rows[:2]) == "hhhhhhh"
    assert verdicts(LINE, sx.LocallyRobust("0.1"), [["0.4"], ["0.4000000000000000000001"], ["0.6"], ["0.61"]]) == "hvvh"


def test_ties_that_floats_cannot_see():
    hair = Fraction(1, 2**80)
    rows = [[Fraction(1, 2) + step * hair] for step in (-1, 0, 1)] * 12
    assert verdicts(LINE, sx.Always(lambda x, y: y[0] >= 0), rows) == "vhh" * 12
    assert [row.label for row in sx.prove(LINE, sx.LocallyRobust(0), rows=rows[:3])] == [0, 0, 1]


def test_a_threshold_on_a_probability():
    sigmoid = LINE.replace(dropped="Sigmoid")  # 0.6 is reached at x = 0.70273...
    assert verdicts(sigmoid, sx.Never(lambda x, y: y[0] > "0.6"), [["0.7027"], ["0.7028"]] * 20) == "hv" * 20


def test_a_record_outside_the_domain_is_judged_as_it_stands():
    result = sx.prove(LINE, sx.LocallyRobust("60%"), rows=typed([["1.05"], ["1.2"], ["0.2"]]), **QUIET)
    assert [(row.verdict, row.outside) for row in result] == [("violated", True), ("holds", True), ("violated", False)]
    assert result[0].counterexample[0] == (Fraction("1.05"),) and result[0].violation.proof().check()
    assert "Outside the domain: 2 records" in str(result) and "the 2 outside it" in result.proof().check().text
    total = sx.Network.chain([[[1, 1]]], [[-1.5]], [], domain=sx.Box(0, [1, 1]).subject_to([1, 1], at_most=1))
    assert verdicts(total, sx.LocallyRobust(1), [["0.5", "0.5"], ["0.7", "0.8"], ["0.8", "0.8"]]) == "hhv"


def test_a_formula_is_written_with_the_bounds_that_a_record_breaks():
    result = sx.prove(LINE, sx.Never(lambda x, y: (x[0] <= 1) & (y[0] > 0)), rows=[[2]])
    assert result and "does not have (x0 <= 1 and y0 > 0)" in result.proof().check().text


@pytest.mark.parametrize("specification", [sx.Fair(0, [0, 1]), sx.Never(lambda x, y: y[0] > 0)])
def test_a_violation_outside_the_domain_has_a_proof_of_its_own(specification):
    total = sx.Network.chain([[[4, 1]]], [[-3]], [], domain=sx.Box(0, [1, 1]))
    [row] = sx.prove(total, specification, rows=[[1, 2]])
    assert row.outside and row.violation.proof().check().domain.upper == (1, 2)


def test_fairness_among_some_categories_leaves_one_category():
    network = sx.Network.chain([[[0, 0, 1, -1, -9]]], [[0]], [], domain=TABLE)
    result = sx.prove(network, sx.Fair("c", ["p", "q"]), rows=[{"a": 0, "b": 0, "c": c} for c in "qr"])
    assert [row.change for row in result] == ["c from q to p", "c from p to q"] and result.proof().check()


@pytest.mark.parametrize(
    ("specification", "rows", "message"),
    [
        (sx.Fair("c"), [[0, 0, 1, 0, 0], [0.5, 0, 1, 0, 0]], "row 1 of the data has a = 0.5"),
        (sx.Fair("c"), [[0, 0, 1, 1, 0]], "no one category of c"),
        (sx.Monotone("c"), [[0, 0, 1, 0, 0]], "prove fair --input c"),
        (sx.Fair("c", ["p", "s"]), None, "no category 's'"),
        (sx.Fair("c", ["p"]), None, "two categories"),
        (sx.LocallyRobust(1), None, "--rows"),
        (sx.LocallyRobust(-1), None, "0 or more"),
        (sx.LocallyRobust(1, at=[0, 0, 1, 0, 0]), [[0, 0, 1, 0, 0]], "either --at or --rows"),
        (sx.Hyperproperty(TABLE, lambda w: [w, -w], lambda x, y: y[0][0]), [[0, 0, 1, 0, 0]], "nothing about a record"),
    ],
)
def test_what_has_no_meaning_is_refused(specification, rows, message):
    with pytest.raises(sx.InputError, match=message):
        sx.prove(random_network(0, 5).replace(domain=TABLE), specification, rows=rows)


def test_a_stop_keeps_the_rows_that_are_decided(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(pairs, "_decide", interrupt)
    rows = [["0.1"], ["0.4"], ["0.45"]]  # Only a search can show that the second just holds.
    assert verdicts(LINE, sx.LocallyRobust("0.1"), rows) == "huv"
    result = sx.prove(LINE, sx.LocallyRobust("0.1"), rows=typed(rows[:2]), **QUIET)
    assert result.verdict == "undecided" and not result and "Ctrl-C" in result.to_json()["reason"]


def test_a_row_whose_turn_ends_gets_a_longer_one(monkeypatch):
    monkeypatch.setattr(pairs, "_FIRST_SECONDS", 1e-6)
    result = sx.prove(LINE, sx.Robust("0.1", "0.2"), rows=typed([["0.4"], ["0.6"]]), workers=2)
    assert result and result.proof().check()


def test_the_result_as_data(tmp_path):
    box = sx.Box(0, [9, 1, 1], ["age", "job==cmd()", "job=clerk"], one_hot=[[1, 2]])
    network = sx.Network.chain([[[1, 0, 2]]], [[-5]], [], domain=box, class_names=["no", "yes"])
    frame = pytest.importorskip("pandas").DataFrame({"job": ["clerk", "=cmd()"], "age": [1, 4]}, index=["ann", "bob"])
    result = pickle.loads(pickle.dumps(sx.prove(network, sx.Fair(one_hot=[1, 2]), rows=frame)))
    shown = result.to_json()
    assert (shown["row"], shown["record"], result.violated) == (1, {"age": "4", "job": "=cmd()"}, [1])
    assert shown["rows"] == [
        {"row": 0, "line": "ann", "verdict": "holds", "outside": False, "class": 0},
        {"row": 1, "line": "bob", "verdict": "violated", "outside": False, "class": 0}
        | {"changes": {"job": ["=cmd()", "clerk"]}, "classes": [0, 1]},
    ]
    assert result.to_dataframe().loc[1, ["class", "changed_class", "input_age"]].tolist() == ["no", "yes", 4]
    assert "1 of 2 records" in result._repr_mimebundle_()["text/html"]
    result.write_csv(tmp_path / "rows.csv")
    assert [row["input_job"] for row in csv.DictReader((tmp_path / "rows.csv").open())] == ["clerk", "'=cmd()"]


def test_a_regressor_says_that_it_has_no_classes():
    from sklearn.linear_model import LinearRegression

    network = sx.from_sklearn(LinearRegression().fit([[0], [1]], [5, 90]), data=[[0], [1]])
    assert "regressor, so it has no classes" in str(sx.prove(network, sx.Fair(0, [0, 1]), rows=[[0]]))
