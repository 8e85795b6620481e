"""The columns that a domain's names and marks give."""

from fractions import Fraction

import pytest

import sdn_exact as sx
from sdn_exact.model.columns import Column, input_names_of


@pytest.mark.parametrize(
    ("names", "group", "name", "categories"),
    [
        (["sex=f", "sex=m", "sex_hours"], [0, 1], "sex", ("f", "m")),
        (["pay=<=50K", "pay=<=90K", "a"], [0, 1], "pay", ("<=50K", "<=90K")),
        (["home_town_Ulm", "home_town_Ur", "home"], [0, 1], "home_town", ("Ulm", "Ur")),
        (["cook", "clerk", "a"], [0, 1], "cook/clerk", ("cook", "clerk")),
        (["job=a", "job=b", "job=c"], [0, 1], "job=a/job=b", ("job=a", "job=b")),
        (["sex_f", "sex_m", "sex"], [0, 1], "sex_f/sex_m", ("sex_f", "sex_m")),
    ],
)
def test_a_group_takes_a_name_that_fits_it_alone(names, group, name, categories):
    box = sx.Box(0, 1, names, one_hot=[group])
    assert box.columns == (Column(name, (0, 1), categories), Column(names[2], (2,)))
    assert box.indices(name) == group
    assert box.record(box.fix({name: categories[1]}).lower) == {name: categories[1], names[2]: 0}


@pytest.mark.parametrize("name", ["a>=1", '"a"', "", "a,b", "é\n", "\\"])
def test_any_column_is_read_back_from_its_inputs(name):
    column = Column(name, (0, 1, 2), ("=", "", "=x"))
    box = sx.Box(0, 1, input_names_of([column]), one_hot=[[0, 1, 2]])
    assert box.columns == (column,)
    assert box.categorical(name) == column


def test_a_text_by_columns_is_used_only_where_it_says_all():
    box = sx.Box(0, [9, 1, 1], ["age", "sex=f", "sex=m"], ["age"], ["sex"])
    assert str(box) == "age in [0, 9], sex in {f, m} with integer (age)"
    assert "one-hot" in str(box.narrow({"sex=f": (0, "0.5")}))
    assert box.record([1, Fraction(1, 2), 0]) == {"age": 1, "sex=f": Fraction(1, 2), "sex=m": 0}


def test_a_loose_spelling_counts_only_if_one_category_has_it():
    column = Column("c", (0, 1, 2, 3, 4), ("a", "A", "01", "1", "none"))
    assert [*map(column.find, ["a", "A", "01", 1.0, "1.0", "none", None, ""])] == [0, 1, 2, 3, None, 4, None, None]


def test_a_box_around_a_record_keeps_its_categories():
    box = sx.Box(0, [9, 1, 1], ["age", "sex=f", "sex=m"], one_hot=["sex"])
    assert str(sx.Box.around({"sex": "m", "age": 1}, 2, box)) == "age in [0, 3], sex in {m}"
    assert str(box.through({"sex": "m", "age": 1}, "sex")) == "age in {1}, sex in {f, m}"
