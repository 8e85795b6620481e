"""Domains from options, files and data."""

import argparse
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import sdn_exact as sx
from sdn_exact import Box
from sdn_exact.cli.network_options import add_network, read_domain
from sdn_exact.formats.domains import data_range, load_domain

NAMES = ("age", "pay", "job=cook")
UNNAMED = sx.Network.chain([np.ones((2, 3))], [np.zeros(2)], [])
NAMED = UNNAMED.replace(input_names=NAMES)
BOX = Box([18, "-0.1", 0], [90, "2500.3", 1], NAMES)


def written(tmp_path, text, name="domain.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def domain_of(options, network):
    parser = argparse.ArgumentParser()
    add_network(parser)
    return read_domain(parser.parse_args(["net", *options.split()]), network)


@pytest.mark.parametrize(
    "text",
    [
        "name,lower,upper\nage,18,90\npay,-0.1,2500.3\njob=cook,0,1\n",
        "Limits\n\nMax;Feature;Min;Note\n1;JOB=cook;0;\n90;Age;18;years\n2.500,3;pay;-0,1;\n",
        "age 18 90\npay -1e-1 2500.3\njob=cook 0 1\n",
        "input,lower,upper\n2,0,1\n0,18,90\n1,-1/10,2500.3\n",
        "18,90\n-0.1,2500.3\n0,1\n",
        "name,lower,upper\nage,18,90\npay,-0.1,2500.3\njob=cook,0,1\nTotal,17.9,2591.3\n",
        '{"lower": [18, -0.1, 0], "upper": ["90", 2500.3, 1], "about": "people"}',
        '{"Names": ["pay", "age", "job=cook"], "Lower": [-0.1, 18, 0], "Upper": [2500.3, 90, 1]}',
        '{"job=cook": [0, 1], "age": [18, 90], "pay": [-0.1, 2500.3]}',
        '{"verdict": "robust", "domain": {"lower": ["18", "-0.1", "0"], "upper": ["90", "2500.3", "1"]}}',
    ],
)
def test_a_domain_file_is_exact_and_its_names_decide_the_order(text, tmp_path):
    assert load_domain(written(tmp_path, text), NAMED) == BOX


def test_discrete_inputs_follow_their_names(tmp_path):
    expected = Box(0, 1, NAMES, [0], [[2, 1]])
    table = "name,lower,upper,integer,one_hot\njob=cook,0,1,,job\npay,0,1,no,job\nage,0,1,Yes,\n"
    assert load_domain(written(tmp_path, table), NAMED) == expected
    text = '{"lower": 0, "upper": 1, "integer": [0.0], "one_hot": [["job=cook", 1]]}'
    assert load_domain(written(tmp_path, text), NAMED) == expected
    assert NAMED.box(Box(**expected.to_json())) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"lower": 0}', "upper"),
        ('{"lower": 0, "upper": 1, "integers": [0]}', "Write 'integer'"),
        ('{"lower": 0, "upper": 1, "lower": -1}', "twice"),
        ('{"lower": 0, "upper": Infinity}', "not a finite number"),
        ('{"lower": 0, "upper": 1e999999999}', "digits"),
        ('{"lower": 0, "upper": 1,}', "line 1, column"),
        ('{"lower": ' + "[" * 100_000, "nested"),
        ('{"lower": [[0], [1, 2]], "upper": 3}', "not a finite number"),
        ('{"lower": [0, 0], "upper": 1}', "3 inputs"),
        ('{"lower": 0, "upper": 1, "integer": [3]}', "no input 3"),
        ('{"lower": 0.2, "upper": 0.8, "integer": ["pay"]}', "pay is an integer"),
        ('{"lower": 0, "upper": 1, "one_hot": [0, 1]}', "list of groups"),
        ('{"lower": 0, "upper": 1, "one_hot": [[0, 1], [1, 2]]}', "pay is in one_hot twice"),
        ('{"lower": 1, "upper": 1, "one_hot": [[0, 1]]}', "no way"),
        ("name,lower,upper\npay,0,1\nyears,0,1\njob=cook,0,1\n", "another order"),
        ("name,lower,upper\nage,0,1\nage,0,1\npay,0,1\n", "called 'age'"),
        ("name,lower,upper\nage,0,1\n", "only 'age'"),
        ("name,lower,upper\nage,2,1\npay,0,1\nb,0,1\n", "lower bound of age"),
        ("age,pay,job\n1,2,3\n4,5,6\n", "--data"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_domain_is_refused_with_its_file(text, message, tmp_path):
    with pytest.raises(sx.InputError, match=rf"domain\.csv.*{message}"):
        load_domain(written(tmp_path, text), NAMED)


def test_the_range_of_a_data_file(tmp_path):
    file = written(tmp_path, ",age,pay,job=cook,label\n0,18,2500.3,True,1\n1,90,-0.1,False,0\n2,40,7,True,1\n")
    assert data_range(file, UNNAMED) == data_range(file, columns="age:label") == BOX
    file = written(tmp_path, "Pay,other,job=cook,age\n2500.3,5,1,18\n-0.1,6,0,90\n")
    assert data_range(file, NAMED) == BOX
    with pytest.raises(sx.DomainError, match=r"4 numeric columns.*--columns"):
        data_range(file, UNNAMED)


def test_the_range_of_a_frame_or_an_array_is_its_binary_values(tmp_path):
    frame = pd.DataFrame(
        {"pay": np.float32([0.1, 3]), "who": ["a", "b"], "age": [2**60 + 1, 5], "job=cook": [True, False]}
    )
    assert data_range(frame, NAMED) == Box([5, np.float32(0.1), 0], [2**60 + 1, 3, 1], NAMES)
    np.save(tmp_path / "x.npy", [[[0.1, 5]], [[0.3, 4]]])
    assert data_range(tmp_path / "x.npy") == Box([0.1, 4], [0.3, 5])
    with pytest.raises(sx.DomainError, match="row 1, column 'pay' is missing"):
        data_range(frame.assign(pay=[1, None]), NAMED)


def test_slices_and_boxes_around_an_input():
    assert BOX.fix({"1:": 0}, age="20.5") == Box(["20.5", 0, 0], ["20.5", 0, 0], NAMES)
    assert BOX.narrow(age=(None, 30), pay=("0.1", 1)) == Box([18, "0.1", 0], [30, 1, 1], NAMES)
    assert BOX.through([20, 5, 1], "pay").free == (1,)
    assert Box.around(["0.1", 2], "0.5") == Box(["-0.4", 1.5], ["0.6", 2.5])
    assert Box.around([20, 0, 1], ["10%", 1, 0], BOX) == Box([18, "-0.1", 1], ["27.2", 1, 1], NAMES)


@pytest.mark.parametrize(
    ("options", "lower", "upper"),
    [
        ("--fix job=cook=1 --range age=30:", [30, "-0.1", 1], [90, "2500.3", 1]),
        ("--lower 0 --upper 1,2,3 --fix :2=1/3", ["1/3", "1/3", 0], ["1/3", "1/3", 3]),
        ("--fix age,2=20,1", [20, "-0.1", 1], [20, "2500.3", 1]),
        ("--around 20,5,1 --free AGE", [18, 5, 1], [90, 5, 1]),
        ("--around 20,5,1 --within 25% --free 0,2", [18, 5, "0.75"], [38, 5, 1]),
    ],
)
def test_options_narrow_the_stored_domain(options, lower, upper):
    assert domain_of(options, UNNAMED.replace(domain=BOX)) == Box(lower, upper, NAMES)


def test_options_can_make_a_domain_from_nothing(tmp_path):
    assert domain_of("", UNNAMED) is None
    assert domain_of("--range :2=0:1 --fix x2=5", UNNAMED) == Box([0, 0, 5], [1, 1, 5])
    point = written(tmp_path, "pay,age,job=cook\n2,1,3\n")
    assert domain_of(f"--around {point} --within 0.1", NAMED).lower == tuple(map(Fraction, ("0.9", "1.9", "2.9")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--lower 0", "both --lower and --upper"),
        ("--lower 0 --upper 1 --domain d.json", "twice"),
        ("--fix age=1", "pay has no bounds"),
        ("--lower 0 --upper 1 --fix age=2", "age = 2 lies outside"),
        ("--lower 0 --upper 1 --fix height=1", "one of age, pay"),
        ("--lower 0 --upper 1 --fix 2:1=1", "holds no input"),
        ("--lower 0 --upper 1 --range age=1", "NAME=A:B"),
        ("--around 1,2,3", "--within"),
        ("--around 1,2,3 --within 5%", "share of the domain"),
        ("--around absent.csv --within 1", "does not exist"),
    ],
)
def test_bad_options_name_the_remedy(options, message):
    with pytest.raises(sx.InputError, match=message):
        domain_of(options, NAMED)
