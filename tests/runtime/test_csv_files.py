"""Tables that are written as CSV."""

import csv

import pytest

from sdn_exact.runtime.csv_files import write_csv


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_no_text_becomes_a_formula_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "a;=1", "a\n=1", "-2.5e3", "Self-emp", "<=50K", 'é,"']
    write_csv(tmp_path / "t.csv", ["=name", "n", "none"], [[text, -0.5, None] for text in texts])
    header, *rows = read(tmp_path / "t.csv")
    assert header == ["'=name", "n", "none"]
    assert [row[0] for row in rows] == [*("'" + text for text in texts[:5]), "a;'=1", "a\n'=1", *texts[7:]]
    assert {tuple(row[1:]) for row in rows} == {("-0.5", "")}


def test_a_failure_leaves_the_old_table(tmp_path):
    write_csv(tmp_path / "t.csv", ["a"], [[1]])
    with pytest.raises(ZeroDivisionError):
        write_csv(tmp_path / "t.csv", ["b"], ([1 / n] for n in (1, 0)))
    assert read(tmp_path / "t.csv") == [["a"], ["1"]]
    assert len(list(tmp_path.iterdir())) == 1
