"""Domains in the terms of a raw table, from the options of any command."""

import argparse
import json

import pytest

import sdn_exact as sx
from sdn_exact.cli.network_options import add_network, read_domain
from sdn_exact.model.columns import Column, input_names_of

JOBS = ("cook", "clerk, senior", "<=50K", "a=1", "a", "10:20")
COLUMNS = (
    Column("age", (0,)),
    Column("job", (1, 2, 3, 4, 5, 6), JOBS),
    Column("name", ()),
    Column("grade", (7, 8), ("1", "2")),
    Column("pay", (9,)),
)
NAMES = input_names_of(COLUMNS)
PIPELINE = sx.Network.chain([[[1] * 10]], [[0]], [], input_names=NAMES, columns=COLUMNS)
TRAINED = sx.Network.chain([[[1] * 10]], [[0]], [], input_names=NAMES, domain=PIPELINE.box(sx.Box(0, 100)))
BOUNDS = ["--lower", "0", "--upper", "100"]
ALL_JOBS = 'job in {cook, "clerk, senior", "<=50K", "a=1", a, "10:20"}'


def domain(network, *options):
    parser = argparse.ArgumentParser()
    add_network(parser)
    return network.box(read_domain(parser.parse_args(["net", *map(str, options)]), network))


@pytest.mark.parametrize(("network", "options"), [(PIPELINE, BOUNDS), (TRAINED, [])], ids=["pipeline", "trained"])
@pytest.mark.parametrize(
    ("fix", "kept"),
    [
        ("job=cook", "job in {cook}"),
        ("JOB=Cook", "job in {cook}"),
        ("job=clerk, senior", 'job in {"clerk, senior"}'),
        ("job=<=50K", 'job in {"<=50K"}'),
        ("job=a=1", 'job in {"a=1"}'),
        ("job=10:20", 'job in {"10:20"}'),
        ("job=a,clerk, senior,cook", 'job in {cook, "clerk, senior", a}'),
        ("job=cook=1", "job in {cook}"),
        ("job=cook=0", 'job in {"clerk, senior", "<=50K", "a=1", a, "10:20"}'),
        ("grade=2", 'grade in {"2"}'),
        ("grade=2.0", 'grade in {"2"}'),
        ("grade=2=0", 'grade in {"1"}'),
        ("age=40", "age in {40}"),
    ],
)
def test_fix_takes_any_category(network, options, fix, kept):
    assert kept in domain(network, *options, "--fix", fix).text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fix", "job=cok"], "job has no category 'cok'. Did you mean 'cook'"),
        (["--fix", "job=a,cok"], "no category 'cok'"),
        (["--fix", "grade=3"], "grade has no category '3'. Give one of '1', '2'"),
        (["--fix", "job=a", "--fix", "job=cook"], "has job among 'a'"),
        (["--range", "job=0:1"], "job has no category"),
        (["--integer", "agge"], "Did you mean 'age'"),
        (["--around", "age=1,job=a,pay=2", "--free", "age"], "column called 'grade'"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(sx.InputError, match=message):
        domain(PIPELINE, *BOUNDS, *options)


def test_only_the_numbers_need_bounds():
    wanted = f'age in [18, 90], {ALL_JOBS}, grade in {{"1", "2"}}, pay in [0, 5] with integer (age)'
    assert domain(PIPELINE, "--lower", "18,0", "--upper", "90,5", "--integer", "age").text() == wanted
    assert domain(PIPELINE, "--range", "age=18:90", "--range", "pay=0:5", "--integer", "age").text() == wanted
    assert PIPELINE.box(sx.Box([0, 18], [5, 90], ["pay", "age"], integer=["age"])).text() == wanted
    assert domain(TRAINED, "--integer", "age,pay").integer == (0, 9)


def test_a_category_can_be_chosen_without_marks():
    box = domain(PIPELINE, *BOUNDS, "--no-marks", "--fix", "grade=2")
    assert (box.one_hot, box.lower[7:9], box.upper[7:9]) == ((), (0, 1), (0, 1))


@pytest.mark.parametrize(("network", "options"), [(PIPELINE, BOUNDS), (TRAINED, [])], ids=["pipeline", "trained"])
@pytest.mark.parametrize("record", ["pay=2, age=40,job=clerk, senior,grade=1", '40,"clerk, senior",1,2', "one.csv"])
def test_around_takes_a_raw_record(network, options, record, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.csv").write_text("id;job;age;grade;pay\n7;clerk, senior;40;1;2\n")
    near = domain(network, *options, "--around", record, "--within", "3")
    assert near.text() == 'age in [37, 43], job in {"clerk, senior"}, grade in {"1"}, pay in [0, 5]'
    for within, ages in (([], "[0, 100]"), (["--within", "1%"], "[39, 41]")):
        free = domain(network, *options, "--around", record, "--free", "age,job", *within)
        assert free.text() == f'age in {ages}, {ALL_JOBS}, grade in {{"1"}}, pay in {{2}}'


@pytest.mark.parametrize("network", [PIPELINE, TRAINED], ids=["pipeline", "trained"])
@pytest.mark.parametrize(
    "text",
    [
        '{"pay": [0, 5], "job": ["cook", "a"], "age": [18, 90]}',
        '{"names": ["age", "pay"], "lower": [18, 0], "upper": [90, 5], "categories": {"Job": ["cook", "a"]}}',
        "name,lower,upper,categories\nage,18,90,\njob,,,cook|a\ngrade,,,\npay,0,5,\n",
    ],
)
def test_a_domain_file_speaks_of_columns(network, text, tmp_path):
    (tmp_path / "d").write_text(text)
    box = domain(network, "--domain", tmp_path / "d")
    assert box.text() == 'age in [18, 90], job in {cook, a}, grade in {"1", "2"}, pay in [0, 5]'
    (tmp_path / "d").write_text(json.dumps({"domain": box.to_json()}))
    assert sx.load_domain(tmp_path / "d", network) == box


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"age": [18, 90], "job": ["cook"]}', "no bounds for 'pay'"),
        ('{"age": [18, 90], "pay": [0, 5], "job": ["cok"]}', "Did you mean 'cook'"),
        ('{"age": [18, 90], "pay": [0, 5], "jobs": [0, 1]}', "'jobs', which is no input"),
        ("name,lower,upper\nage,18,90\ngrade,1,1\npay,0,5\n", "line 3 bounds grade"),
    ],
)
def test_a_wrong_domain_file_is_refused(text, message, tmp_path):
    (tmp_path / "d").write_text(text)
    with pytest.raises(sx.InputError, match=message):
        sx.load_domain(tmp_path / "d", PIPELINE)
