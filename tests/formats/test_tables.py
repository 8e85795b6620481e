"""Tables as people save them give the clean table's numbers, or a message that names the place."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import sdn_exact as sx
from sdn_exact.formats.table_rows import FILLER, parsed_rows, split_rows
from sdn_exact.formats.tables import read_table

CLEAN = "age,pay,kind\n18,-1500.5,a\n45,0.125,b\n90,25000.25,a\n"
SEMICOLONS = CLEAN.replace(",", ";")


def table_of(text, tmp_path, **layout):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return read_table(tmp_path / "t.csv", **layout)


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
        "Survey,2021,final\n" + CLEAN,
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
    assert table.exact(1) == [-1500.5, 0.125, 25000.25]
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
        ("a;b\n1,234;5\n2;6\n", "line 2, column 'a': '1,234' may mean 1.234 or 1234.*--decimal"),
        ("a;b\n1.234;5\n950;6\n", "'1.234' may mean 1.234 or 1234.*--decimal"),
        ("1,?\n3,4\n5,6\n", "line 1, column 2 is '\\?'"),
        ("NA,NA\n3,4\n5,6\n", "line 1, column 1 is 'NA'"),
        ("a,b\n[1],[2]\n3,4\n5,6\n", "line 2, column 'a'"),
        ("a,b,c\n1,2,x\n#9,9,y\n3,4,z\n", "line 3 may be a comment"),
        ('a,b,c\n1,2,"\n9,9,"\n3,4,z\n', "line 2 opens a quote"),
        ('a\tb\tc\n1\t2\t"x\n9\t9\ty\n', "line 2 opens a quote"),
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
    assert table_of("a\tb\n1.234\t1.234.567\n", tmp_path).floats([0]).item() == 1234
    assert table_of('a,b\n1.234,"1,2"\n2,x\n3,y\n', tmp_path).exact(0)[0] == Fraction("1.234")
    assert table_of("1,5 2,5\n3,5 4,5\n", tmp_path).floats([0, 1]).tolist() == [[1.5, 2.5], [3.5, 4.5]]


def test_one_column_with_decimal_commas(tmp_path):
    text = "pay\n1,5\n2,25\n"
    with pytest.raises(sx.FileError, match=r"line 1 .*--decimal"):
        table_of(text, tmp_path)
    assert table_of(text, tmp_path, decimal=",").exact(0) == [1.5, 2.25]
    assert table_of(text, tmp_path, decimal=".").exact(1) == [5, 25]


def test_names_may_start_like_comments(tmp_path):
    assert table_of("id,a\n#1,5\n#2,6\n", tmp_path).numeric == (1,)


def test_the_decimal_mark_can_be_given(tmp_path):
    text = "a;b\n1.234;5,678\n"
    assert table_of(text, tmp_path, decimal=".").floats([0, 1]).tolist() == [[1.234, 5678]]
    assert table_of(text, tmp_path, decimal=",").floats([0, 1]).tolist() == [[1234, 5.678]]
    with pytest.raises(sx.FileError, match=r"'0\.5', not a finite number"):
        table_of("a;b\n0.5;1\n", tmp_path, decimal=",").floats([0])


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2,3,4\n5,5,5,5,5\n6,6,6,6,6\n",
        "0,1\n0.5,2.5\n3,4\n",
        "0\n5\n6\n",
        "name,2019,2020\nann,5,5\nbob,6,6\n",
        "1,2O,3\n5,5,5\n6,6,6\n",
        "red,big,no\nblue,big,yes\nblue,small,yes\n",
    ],
)
def test_a_first_row_in_doubt_needs_the_option(text, tmp_path):
    with pytest.raises(sx.FileError, match=r"line 1.*--no-header"):
        table_of(text, tmp_path)
    first = text.partition("\n")[0].split(",")
    with_header, without = (table_of(text, tmp_path, header=header) for header in (True, False))
    assert (list(with_header.header), len(with_header)) == (first, 2)
    assert (without.header, without.cells(0), len(without)) == (None, first, 3)


@pytest.mark.parametrize("text", [",0,1\n0,5,5\n1,6,6\n", "0,1,label\n5,5,0\n6,6,1\n", "# a b\n5 5\n6 6\n"])
def test_headers_that_pandas_and_numpy_write(text, tmp_path):
    table = table_of(text, tmp_path)
    assert table.header and table.texts(1) == ["5", "6"]


@pytest.mark.parametrize("seed", range(40))
def test_a_table_without_a_header_never_loses_a_row(seed, tmp_path):
    random = np.random.default_rng(seed)
    values = random.integers(3, size=random.integers(1, 5, 2)) / random.choice([1, 1, 2])
    values[0] = np.arange(values.shape[1]) + seed % 2
    text = "".join(",;\t "[seed % 4].join(f"{value:g}" for value in row) + "\n" for row in values)
    try:
        table = table_of(text, tmp_path)
    except sx.FileError as error:
        assert "--no-header" in str(error)
        table = table_of(text, tmp_path, header=False)
    assert table.floats(range(table.width)).tolist() == values.tolist()


FIRMS = "firm,sales\nAcme,10.5\nBolt,20\n"


@pytest.mark.parametrize("last", ["Total,30.5", "Sum:,30.50", "Grand total (EUR),30.5"])
def test_a_last_row_of_sums_is_left_out(last, tmp_path):
    assert table_of(FIRMS + last, tmp_path).exact(1) == [10.5, 20]
    assert table_of(FIRMS + last, tmp_path, total_row=False).exact(1) == [10.5, 20, 30.5]


@pytest.mark.parametrize("rest", ["Total,99", "Mean,15.25", "Subtotal,30.5\nCog,1\nSubtotal,1"])
def test_any_other_summary_needs_the_option(rest, tmp_path):
    with pytest.raises(sx.FileError, match=r"line 4.*--no-total-row"):
        table_of(FIRMS + rest, tmp_path)
    kept, dropped = (len(table_of(FIRMS + rest, tmp_path, total_row=total)) for total in (False, True))
    assert kept == dropped + 1 == 3 + rest.count("\n")


def test_a_category_may_be_called_total(tmp_path):
    assert table_of("loss,sum\ntotal,9\npartial,2\ntotal,7\n", tmp_path).exact(1) == [9, 2, 7]


def test_a_table_may_lack_a_header_or_numbers(tmp_path):
    assert table_of("0,1\n1,1\n0,0\n", tmp_path).floats([0, 1]).tolist() == [[0, 1], [1, 1], [0, 0]]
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
    table = read_table(tmp_path / "t.csv", header=None if names or index else True)
    assert table.header[index:] == tuple(map(str, frame.columns))
    assert (table.floats(range(index, index + width)) == values).all()
    assert table.texts(index + width) == [note.replace("\n", " ") for note in frame["note"]]


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_batch_is_split_as_its_lines_are_one_by_one(separator):
    cells = ["1", "-2", "a b", "", " x", '"q"', '"a,;|b"', '""', '"a""b"', 'a"b', '"t\tu"', ' "s"', "#c", "---"]
    random = np.random.default_rng(0)
    for _ in range(300):
        lines = [separator.join(random.choice(cells[: random.integers(3, 15)], 3)) for _ in range(2)]
        slow = [row for row in parsed_rows(enumerate(lines, 1), separator) if not FILLER.fullmatch(row.text)]
        assert [(row.line, row.cells, row.is_comment) for row in split_rows(lines, separator)] == [
            (row.line, row.cells, row.is_comment) for row in slow
        ]


def test_lines_keep_their_numbers_across_batches(tmp_path):
    rows = [f'{n},"a\nb"' if n == 510 else f"{n},c" for n in range(1500)]
    (tmp_path / "t.csv").write_text("\n".join(["n,word", *rows]))
    assert read_table(tmp_path / "t.csv").lines == [*range(2, 513), *range(514, 1503)]
