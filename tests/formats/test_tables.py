"""Tables as people save them give the clean table's numbers, or a message that names the place."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import sdn_exact as sx
from sdn_exact.formats.tables import read_table

CLEAN = "age,pay,kind\n18,-1500.5,a\n45,0.125,b\n90,25000.25,a\n"
SEMICOLONS = CLEAN.replace(",", ";")


def table_of(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", ").replace("-", "−"),
        CLEAN.replace("\n", ",\n\n,,,\n"),
        "# " + CLEAN + "# the end\n",
        "```csv\n" + CLEAN + "```\n",
        "Survey of 2021, final, checked\n\n" + CLEAN,
        "# Exported: 2021-02-05\n# Source: a, b, c\n" + CLEAN,
        "Rows,3\nPeople,,\n" + CLEAN.replace("kind\n", "kind\n(years),[EUR],-\n"),
        "sep=;\n" + SEMICOLONS.replace(".", ","),
        SEMICOLONS.replace(".", ",").replace("1500", "1.500").replace("25000", "25\u00a0000"),
        CLEAN.replace("-1500.5", '"-1,500.5"').replace(",b", ', "b"'),
        CLEAN.replace("0.125", '"1.25e-1"') + "Total,23499.875,\n",
    ],
)
def test_a_table_as_people_save_it(text, tmp_path):
    table = table_of(text, tmp_path)
    assert (table.header, table.numeric) == (("age", "pay", "kind"), (0, 1))
    assert table.floats([1, 0]).tolist() == [[-1500.5, 18], [0.125, 45], [25000.25, 90]]
    assert table.exact(table.column("PAY")) == [-1500.5, 0.125, 25000.25]
    assert table.texts(2) == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.125", "n/a"), "line 3, column 'pay' is 'n/a'"),
        (CLEAN.replace("0.125", "inf"), "line 3, column 'pay' is 'inf'"),
        (CLEAN.replace("0.125", "1e999"), "line 3, column 'pay'.* too large"),
        (CLEAN.replace("18,", "#N/A,"), "line 2, column 'age'"),
        (CLEAN.replace("18,-1500.5", ","), "line 2, column 'age' is empty"),
        (CLEAN.replace("0.125", "0,125"), "line 3 has 4 cells"),
        (CLEAN.replace("45,", ""), "line 3 has 2 cells"),
        (CLEAN.replace("kind\n", "kind\nyears,euro,code\n"), "line 2, column 'age' is 'years'"),
        ("a;b\n1,234;5\n2;6\n", "line 2, column 'a': '1,234' may mean 1234 or 1.234"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_fault_is_named_with_its_place(text, message, tmp_path):
    with pytest.raises(sx.FileError, match=message):
        table_of(text, tmp_path).floats([0, 1])


def test_other_cells_settle_what_a_point_means(tmp_path):
    assert table_of("a;b\n1.234;0,5\n", tmp_path).floats([0]).item() == 1234
    assert table_of("a;b\n1.234;0.5\n", tmp_path).floats([0]).item() == 1.234
    assert table_of("a;b\n1.234;x,y\n", tmp_path).floats([0]).item() == 1.234


def test_a_table_may_lack_a_header_or_numbers(tmp_path):
    assert table_of("0,1\n1,0\n", tmp_path).floats([0, 1]).tolist() == [[0, 1], [1, 0]]
    assert table_of("Title\n1 2 a\n3 4 b\n", tmp_path).header is None
    assert table_of("x\n1\n2\n", tmp_path).exact(0) == [1, 2]
    assert table_of('from,to\n"a,b",c\n', tmp_path).cells(0) == ["a,b", "c"]


def test_extremes_are_exact_where_floats_tie(tmp_path):
    table = table_of("a\n0.1\n0.10000000000000000001\n0.09999999999999999999\n0.1\n", tmp_path)
    assert table.extremes([0]) == ((Fraction("0.09999999999999999999"),), (Fraction("0.10000000000000000001"),))


@pytest.mark.parametrize("seed", range(60))
def test_whatever_pandas_writes_is_read_back(seed, tmp_path):
    random = np.random.default_rng(seed)
    rows, width = random.choice([1, 2, 5, 60]), random.integers(2, 6)
    values = random.normal(size=(rows, width)) * 10.0 ** random.integers(-6, 6, width)
    names = None if seed % 5 == 0 else [f"size {n}" for n in range(width)]
    frame = pd.DataFrame(values, columns=names).assign(note=random.choice(['a "b"', "c; d, e", "f\ng", "h"], rows))
    separator, decimal = [(",", "."), (";", ","), ("\t", "."), ("|", ","), (";", "."), (",", ",")][seed % 6]
    index = int(random.integers(2))
    frame.to_csv(tmp_path / "t.csv", sep=separator, decimal=decimal, index=bool(index), quoting=int(seed % 7 == 0))
    table = read_table(tmp_path / "t.csv")
    assert table.header[index:] == tuple(map(str, frame.columns))
    assert (table.floats(range(index, index + width)) == values).all()
    assert table.texts(index + width) == [note.replace("\n", " ") for note in frame["note"]]
