"""What verdicts say, in the terms of the raw table."""

import pytest

import sdn_exact as sx

BOX = sx.Box(0, [2, 1, 1, 1, 1], ["age", "job=Sales", "job=Tech", "sex=Female", "sex=Male"], ["age"], ["job", "sex"])
NET = sx.Network.chain([[[1, 2, 0, 0, 1]]], [[-4]], [], domain=BOX, class_names=["no", "yes"])  # yes for one record
ANN = {"age": 2, "job": "Sales", "sex": "Female"}


def test_an_unfair_record():
    verdict = sx.prove(NET, sx.Fair("sex"))
    assert str(verdict).splitlines()[:7] == [
        "VIOLATED. Unfair: changing sex from Female to Male changes the decision for this record.",
        "                record  changed",
        "  sex *         Female  Male",
        "  class         no      yes",
        "  score of yes  0       1",
        "  age           2       2",
        "  job           Sales   Sales",
    ]
    assert verdict.fields[0] == ("sex", ("Female", "Male"))
    assert verdict.to_dataframe("fields").iloc[1].to_dict() == ANN | {"sex": "Male"}
    shown = verdict.to_json()
    assert (shown["record"], shown["changes"]) == (ANN | {"age": "2"}, {"sex": ["Female", "Male"]})
    assert verdict.proof().check().text == (
        "it is false that changing sex among Female, Male never changes the class. "
        f"{verdict.headline[:-1]}: age = 2, job = Sales, sex = Female"
    )


@pytest.mark.parametrize(
    ("specification", "headline"),
    [
        (sx.Monotone("age"), "Monotone: raising age never lowers the score of yes."),
        (sx.Always(lambda x, y: y[0] <= 0), "False: the claim fails at age = 2, job = Sales, sex = Male."),
        (
            sx.LocallyRobust(1, "age,sex", at=ANN),
            "Not robust: changing sex from Female to Male changes the decision for this record.",
        ),
        (
            sx.LocallyRobust(1, at=ANN),
            "Robust: changing age by at most 1 never changes the class, at the record (age = 2, job = Sales, "
            "sex = Female).",
        ),
    ],
)
def test_headlines(specification, headline):
    verdict = sx.prove(NET, specification)
    assert verdict.headline == verdict.to_json()["headline"] == headline and verdict.proof().check()


def test_zeros_share_a_row_and_nothing_else_is_cut():
    box = sx.Box([0] * 60 + [1] * 39 + [0], [0] * 60 + [1] * 40)
    verdict = sx.prove(sx.Network.chain([[[1] * 100]], [[0]], []), sx.Monotone(99, increasing=False), box)
    names = [row[0] for row in verdict.runs.rows()[1:]]
    assert names == ["x99 *", "class", "output 0", *(f"x{i}" for i in range(60, 99)), "60 other inputs"]


def test_shares_and_bounds_speak_of_columns():
    result = sx.share(NET, sx.Fair("sex"), precision=0)
    assert result.lower * 6 == 1 and "where changing sex among Female, Male can change the class" in result.claim
    ranges = sx.bounds(NET)
    assert "attained at age = 2, job = Sales, sex = Male" in str(ranges)
    assert ranges.to_json()["outputs"][0]["upper_record"] == {"age": "2", "job": "Sales", "sex": "Male"}
