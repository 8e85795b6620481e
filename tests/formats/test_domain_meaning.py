"""A domain is read as its author meant it, or refused: marks, the order of inputs, and the choice of columns."""

import json

import numpy as np
import pytest

import sdn_exact as sx
from formats.test_domains import NAMED, NAMES, UNNAMED, domain_of, written
from sdn_exact import Box
from sdn_exact.cli.main import main

STORED = Box(0, [90, 1, 1], ["age", "cook", "clerk"], ["age"], [["cook", "clerk"]])
MARKED = UNNAMED.replace(domain=STORED)
PAIR = sx.Network.chain([np.ones((2, 2))], [np.zeros(2)], [])
QUERY = "".join(f"(declare-const X_{n} Real) (assert (<= 0 X_{n} 1))" for n in range(3))


def grouped(cells, upper=100):
    rows = [f"in{n},0,{upper if n < 2 else 1},{cell}\n" for n, cell in enumerate(cells.split(","))]
    return "name,lower,upper,one_hot\n" + "".join(rows)


@pytest.mark.parametrize("upper", [1, 100])
@pytest.mark.parametrize("none", ["", "-", "–", "NA", "n/a", "0", "0.0", "None", "nan", "FALSE", "?"])
def test_a_sign_for_no_group_is_no_group(none, upper, tmp_path):
    assert sx.load_domain(written(tmp_path, grouped(f"{none},{none},sex,Sex", upper))).one_hot == ((2, 3),)


@pytest.mark.parametrize(
    ("cells", "groups"), [("0,0,1,1", ((2, 3),)), (",,yes,yes", ((2, 3),)), (",,1,1,1,1,2,2.0", ((2, 3, 4, 5), (6, 7)))]
)
def test_groups_may_be_numbered_or_ticked(cells, groups, tmp_path):
    assert sx.load_domain(written(tmp_path, grouped(cells))).one_hot == groups


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (grouped(",,sex,sexx"), "line 4.*a group of one input, beside 'sexx'"),
        (grouped("plain,plain,sex,sex"), "line 2.*beyond 0 to 1"),
        (grouped(",,0,0,1,1"), "line 4.*number of a group, or mean none"),
        (grouped(",,yes,yes,yes,yes"), "one group or several"),
        (grouped(",,a,a").replace("one_hot", "one_hots"), "Write 'one_hot'"),
        ("name,lower,upper,is_integer\na,0,1,yes\n", "Write 'integer'"),
        ("name,min,max,low\na,0,1,0.5\n", "may both be 'lower'"),
        ("lower,0,0\nupper,1,1\n", "give each input a row"),
        ('{"min": [0, 0], "max": [1, 1]}', "call the bounds lower and upper"),
        ('{"a": [0, 9], "integer": [0, 1]}', "lacks"),
        ('{"lower": 0, "Lower": -1, "upper": 1}', "twice"),
        ('{"lower": 0, "upper": [1, 1, 1], "integer": [0, 1, 1]}', "not a 0 or 1 for each"),
        ('{"lower": 0, "upper": [1, 1], "integer": 0}', "must be lists"),
        ('{"lower": 0, "upper": 1, "names": ["a", "b"], "one_hot": ["a", "b"]}', "group of one"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_domain_in_doubt_is_refused(text, message, tmp_path):
    with pytest.raises(sx.InputError, match=message):
        sx.load_domain(written(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "network"),
    [
        ("0,1\n0,2.5\n0,3\n", UNNAMED),
        ("index,lower,upper\n2,0,3\n0,0,1\n1,0,2.5\n", UNNAMED),
        ("name,lower,upper\nX_2,0,3\nX_0,0,1\nX_1,0,2.5\n", UNNAMED),
        ('{"2": [0, 3], "0": [0, 1], "1": [0, 2.5]}', UNNAMED),
        ('{"x1": [0, 2.5], "x0": [0, 1], "x2": [0, 3]}', NAMED),
        ("lower,upper,attribute\n0,3,job=cook\n0,1,age\n0,2.5,pay\n", NAMED),
        ("Pay (EUR),0,2.5\nJob = cook,0,3\nAge [years],0,1\n", NAMED),
        ("age,0,1\npay,0,2.5\nTotal,0,3\n", UNNAMED),
    ],
)
def test_each_bound_goes_to_its_input(text, network, tmp_path):
    assert sx.load_domain(written(tmp_path, text), network).upper == (1, 2.5, 3)


@pytest.mark.parametrize(
    ("text", "network"), [("age,0,1\nchef,0,1\nwage,0,1\n", NAMED), ("f3,0,1\nf1,0,1\nf2,0,1\n", UNNAMED)]
)
def test_an_order_in_doubt_is_refused(text, network, tmp_path):
    with pytest.raises(sx.DomainError, match="order"):
        sx.load_domain(written(tmp_path, text), network)


def test_a_long_table_in_any_order_of_indices(tmp_path):
    rows = [f"{n},0,{n},{'yes' if n % 2 else 'no'}\n" for n in np.random.default_rng(0).permutation(3000)]
    box = sx.load_domain(written(tmp_path, "input,lower,upper,integer\n" + "".join(rows)))
    assert box == Box(0, range(3000), integer=range(1, 3000, 2))


@pytest.mark.parametrize(
    "text", ["id,a,b,class\n7,1,2,0\n", "label,x,y\n0,1,2\n", "a,b,y\n1,2,0\n", "x1,x0\n2,1\n", "t,y\n1,2\n"]
)
def test_row_numbers_and_labels_are_no_inputs(text, tmp_path):
    assert sx.data_range(written(tmp_path, text), PAIR).lower == (1, 2)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n1,2,3\n",
        "class,age,survived\n1,2,0\n",
        "age,sex,label\n1,f,0\n",
        "age,sex,approved\n1,f,0\n2,m,1\n3,m,1\n",
        "age,rate,approved\n1,5%,0\n",
        "age,pay,approved\n1,NA,0\n2,NA,1\n3,7,1\n",
        "f2,f1\n1,2\n",
    ],
)
def test_columns_in_doubt_need_the_option(text, tmp_path):
    with pytest.raises(sx.DomainError, match="--columns"):
        sx.data_range(written(tmp_path, text), PAIR)


def test_the_options_settle_a_table(tmp_path):
    data, point = written(tmp_path, "0;1;2\n1.000;5;5\nTotal;;\n"), written(tmp_path, "0\n5\n6\n", "point.csv")
    assert domain_of(f"--data {data} --no-header --decimal , --total-row", UNNAMED) == Box([0, 1, 2], [1000, 5, 5])
    assert domain_of(f"--around {point} --within 0", UNNAMED).lower == (0, 5, 6)


@pytest.mark.parametrize(
    "options",
    [
        "--data d.csv",
        "--domain d.json",
        "--domain b.csv",
        "--lower 0 --upper 1",
        "--around 1,0,1 --within 1",
        "--fix 0=1",
    ],
)
def test_stored_marks_stay_unless_they_are_dropped(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, "clerk,age,cook\n1,20,0\n0,30,1\n", "d.csv")
    written(tmp_path, '{"lower": 0, "upper": 1}', "d.json")
    written(tmp_path, "cook,0,1\nclerk,0,1\nage,5,9\n", "b.csv")
    kept, dropped = domain_of(options, MARKED), domain_of(f"{options} --no-marks", MARKED)
    assert (kept.integer, kept.one_hot) == ((0,), ((1, 2),))
    assert dropped == Box(kept.lower, kept.upper, kept.names)


@pytest.mark.parametrize(
    ("name", "text", "integer", "one_hot"),
    [
        ("d.json", '{"lower": 0, "upper": 1, "integer": []}', (), ((1, 2),)),
        ("d.json", '{"lower": 0, "upper": 1, "integer": [1], "one_hot": []}', (1,), ()),
        ("d.json", '{"verdict": "holds", "domain": {"lower": 0, "upper": 1}}', (), ()),
        ("d.csv", "lower,upper,one_hot\n0,1,\n0,1,\n0,1,\n", (0,), ()),
        ("d.vnnlib", QUERY, (), ()),
    ],
)
def test_a_file_decides_the_marks_that_it_speaks_of(name, text, integer, one_hot, tmp_path):
    assert sx.load_domain(written(tmp_path, text, name), MARKED) == Box(0, 1, STORED.names, integer, one_hot)


def test_bounds_that_no_record_meets_name_the_way_out():
    with pytest.raises(sx.DomainError, match="--no-marks"):
        sx.data_range([[1, 0.2, 0.2], [2, 0.8, 0.8]], MARKED)
    assert domain_of("--no-marks", MARKED) == Box(0, [90, 1, 1], STORED.names)
    assert sx.data_range([[1, 0.25, 0.25]], MARKED.replace(input_names=NAMES), marks=False).lower == (1, 0.25, 0.25)


@pytest.mark.parametrize("options", [[], ["--lower=0", "--upper=1"], ["--no-marks"]])
def test_the_inputs_of_a_query_stay_real(options, tmp_path, capsys):
    sx.save(MARKED, tmp_path / "n.safetensors")
    query = written(tmp_path, QUERY + "(assert (= X_0 0.5))", "q.vnnlib")
    assert main(["prove", "vnnlib", str(tmp_path / "n.safetensors"), str(query), "--json", *options]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == "violated"
