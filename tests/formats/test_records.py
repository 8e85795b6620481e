"""Raw records from files, DataFrames, arrays and dicts."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import sdn_exact as sx
from sdn_exact.formats.records import read_records
from sdn_exact.model.columns import Column, input_names_of

COLUMNS = (
    Column("job", (0, 1, 2), ("cook", " clerk", "Total"), (("?", "cook"),)),
    Column("pay", (3,)),
    Column("hours", (4,), fills=(("", Fraction(40)),)),
)
NETWORK = sx.Network.chain([[[1, 2, 3, 4, 5]]], [[0]], [], input_names=input_names_of(COLUMNS), columns=COLUMNS)
POINTS = [(1, 0, 0, Fraction(1, 10), 20), (0, 1, 0, 2500, 40)]


def read(folder, text, network=NETWORK):
    (folder / "t.csv").write_text(text)
    return read_records(folder / "t.csv", network)


@pytest.mark.parametrize(
    "text",
    [
        "job,pay,hours\ncook,0.1,20\nclerk,2500,\n",
        "id,Hours,PAY (EUR),Job,note\n1,20,1e-1,?,x\n2,NA,2500,Clerk,\n",
        "Applicants\n\njob;pay;hours\ncook;0,1;20\n;;\nclerk;2.500;40\n",
        'job\tpay\thours\t\n"cook"\t.1\t20\t\n clerk\t2500\t40\n',
        "job=cook,job= clerk,job=Total,pay,hours\n1,0,0,0.1,20\n0,1,0,2500,40\n",
        "cook,0.1,20\nclerk,2500,40\n",
    ],
)
def test_a_table_gives_its_records_exactly(text, tmp_path):
    records = read(tmp_path, text)
    assert [records.point(row) for row in range(len(records))] == POINTS
    assert records.floats.tolist() == np.array(POINTS, dtype=float).tolist()
    box = sx.data_range(tmp_path / "t.csv", NETWORK)
    assert box.text().endswith("pay in [0.1, 2500], hours in [20, 40]")
    assert box.upper[2] == (1 if records.has_categories else 0)  # Only numbers narrow a domain.


def test_tables_in_memory():
    dicts = [{"pay": "0.1", "job": "cook", "hours": 20}, {"pay": 2500, "job": " clerk", "hours": None}]
    frame = pd.DataFrame(dicts).astype({"hours": "Int64", "job": "category"})
    for data in (
        dicts,
        frame,
        [["cook", Fraction(1, 10), 20], ["clerk", 2500, np.nan]],
        frame[["job", "pay", "hours"]].to_numpy(),
    ):
        records = pickle.loads(pickle.dumps(read_records(data, NETWORK)))
        assert [records.point(row) for row in range(2)] == POINTS
        assert NETWORK.evaluate(data)[:, 0].tolist() == pytest.approx([101.4, 10202])
    assert NETWORK.evaluate(dicts[0]).shape == NETWORK.evaluate(frame.iloc[0]).shape == (1,)
    assert NETWORK.evaluate_exact(["cook", "0.1", 20]) == (Fraction(507, 5),)


def test_rows_keep_their_lines_and_other_columns(tmp_path):
    records = read(tmp_path, "id,job,pay,hours\n\nA7,cook,1,2\nB8,clerk,3,4\n").take([1])
    assert (records.lines, records.texts("ID"), records.where(0)[-13:]) == ([4], ["B8"], "t.csv, line 4")


def test_a_category_is_no_summary_row(tmp_path):
    assert read(tmp_path, "job,pay,hours\ncook,1,2\nTotal,3,4\ncook,1,2\n").point(1) == (0, 0, 1, 3, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("job,pay,hours\ncook,1,2\nclerc,1,2\n", "line 3, column 'job' is 'clerc', .* Did you mean ' clerk'"),
        ("job,pay,hours\ncook,1,2\n,1,2\n", "line 3, column 'job' is empty, and the model fills in none"),
        ("job,pay,hours\ncook,1,2\ncook,,2\n", "line 3, column 'pay' is empty"),
        ("job,pay,hours\ncook,1,\ncook,1,-\n", "line 3, column 'hours' is '-', not a finite number"),
        ("job,pay,huors\ncook,1,2\n", "line 1 needs exactly one column called 'hours'.* Is it 'huors'"),
        ("job,pay,hours,pay\ncook,1,2,3\n", "called 'pay'.* It has several"),
        ("a,b,c\ncook,1,2\n", "none has the name of an input. The network reads 3: job, pay, hours"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, message, tmp_path):
    with pytest.raises(sx.InputError, match=message):
        read(tmp_path, text)


def test_a_lone_input_for_one_of_two_words(tmp_path):
    network = sx.Network.chain([[[1, 2]]], [[0]], [], domain=sx.Box(0, [90, 1], ["age", "sex=m"], ["sex=m"]))
    assert read(tmp_path, "sex,age\nf,30\nm,40\nF,50\n", network).floats.tolist() == [[30, 0], [40, 1], [50, 0]]
    assert network.domain.fix(sex="m").lower == (0, 1)
    with pytest.raises(sx.DomainError, match="line 4, column 'sex' is 'mm'"):
        read(tmp_path, "sex,age\nf,30\nf,40\nmm,50\n", network)
    assert read_records(np.array([[30, 1], [40, 1]]), network).floats.tolist() == [[30, 1], [40, 1]]


def test_categories_as_spreadsheets_and_exporters_spell_them(tmp_path):
    columns = (Column("size_m2_", (0, 1), ("0.5", "1000")), Column("a_b", (2, 3), ("White", "Black")))
    network = sx.Network.chain([[[1] * 4]], [[0]], [], input_names=input_names_of(columns), columns=columns)
    records = read(tmp_path, "size/m2?;a/b\n0,5;Ｗｈｉｔｅ\n1000;black.\n", network)
    assert records.floats.tolist() == [[1, 0, 1, 0], [0, 1, 0, 1]]


def test_names_decide_where_the_count_of_columns_does_not():
    columns = (Column("age", (0,)), Column("sex", (1, 2), ("0", "1")))
    network = sx.Network.chain([[[1, 10, 100]]], [[0]], [], input_names=input_names_of(columns), columns=columns)
    assert network.evaluate(pd.DataFrame({"age": [5], "sex": [1], "label": [0]})).tolist() == [[105]]
    with pytest.raises(sx.DomainError, match="no names for its columns"):
        sx.Network.chain([[[1, 10]]], [[0]], []).point({"b": 1, "a": 2})


def test_a_category_is_no_comment_and_is_not_cut_at_its_spaces(tmp_path):
    columns = (Column("job", (0, 1), ("#1", "head cook")),)
    network = sx.Network.chain([[[1, 1]]], [[0]], [], input_names=input_names_of(columns), columns=columns)
    for text in ("job\nhead cook\n#1\nhead cook\n", "job,id\nhead cook,a\n#1,b\n# a remark\nhead cook,c\n"):
        assert read(tmp_path, text, network).floats[:, 0].tolist() == [0, 1, 0]
    with pytest.raises(sx.FileError, match="line 3 may be a comment"):
        read(tmp_path, "id,job\na,head cook\n#b,head cook\nc,#1\n", network)
