import gzip
import struct
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import sdn_exact as sx

CLEAN = "age,income,label\n20,0.1,no\n35,2.5,yes\n50,1.5,no\n41,0.3,yes\n"


@pytest.fixture
def table(tmp_path):
    def load(text, **options):
        (tmp_path / "data.csv").write_text(text, encoding="utf-8")
        return sx.load_data(tmp_path / "data.csv", **options)

    return load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        "Loans of 2020\n\n" + CLEAN.replace("\n", "\r\n") + ",,\r\n",
        CLEAN.replace("0.3,yes", "0.3, YES. ").replace("label", "Label"),
        "id,label,age,income\n1,no,20,0.1\n2,yes,35,2.5\n3,no,50,1.5\n4,yes,41,0.3\n",
        ",age,income,note,approved\n0,20,0.1,a,no\n1,35,2.5,b,yes\n2,50,1.5,c,no\n3,41,0.3,d,yes\n",
    ],
)
def test_tables_as_people_save_them(table, text):
    data = table(text)
    assert data.inputs.tolist() == [[20, 0.1], [35, 2.5], [50, 1.5], [41, 0.3]]
    assert (data.labels.tolist(), data.class_names) == ([0, 1, 0, 1], ("no", "yes"))
    assert data.domain == sx.Box([20, Fraction(1, 10)], [50, 2.5], ["age", "income"])


def test_the_labels_are_never_guessed_from_their_values(table):
    rows = [f"{('f', 'm')[n % 2]},{20 + n},{n * n}" for n in range(24)]
    with pytest.raises(sx.FileError, match="--label"):
        table("\n".join(["sex,age,price", *rows]))
    data = table("\n".join(["sex,age,price,note", *(row + ",checked" for row in rows)]), label="sex")
    assert (data.labels.tolist(), data.domain.names) == ([0, 1] * 12, ("age", "price"))


def test_a_last_column_of_remarks_is_not_the_labels(table):
    data = table("age,approved,Remarks\n20,no,seen\n30,yes,seen\n")
    assert (data.class_names, data.domain.names) == (("no", "yes"), ("age",))


@pytest.mark.parametrize("word", ["?", "NA", "-"])
def test_a_category_may_have_any_name(table, word):
    data = table("age,job,label\n" + f"20,{word},0\n30,cook,1\n40,clerk,1\n20,cook.,0\n" * 2)
    assert data.inputs[:, data.domain.indices(f"job={word}")].ravel().tolist() == [1, 0, 0, 0] * 2
    assert data.domain.one_hot == ((1, 2, 3),)
    with pytest.raises(sx.FileError, match="row 1, column 'job' is empty"):
        sx.load_data(pd.DataFrame({"job": [word, None, word, word], "label": [0, 1, 0, 1]}))


def test_the_layout_can_be_given(table):
    assert table("0;1\n1.000;0\n2;1\n", header=False, decimal=",").inputs.tolist() == [[0], [1000], [2]]


def test_numbers_as_labels_are_sorted_by_size(table):
    data = table("x,y,c\n0,1,10\n1,0,2.0\n2,2,-1\n3,1,2\n")
    assert (data.labels.tolist(), data.class_names, data.domain.names) == ([2, 1, 0, 1], ("-1", "2", "10"), ("x", "y"))


def test_words_become_indicators(table):
    data = table("sex,town,class\n" + "m,Oslo,0\nf,Rome,1\nM,Bern,1\n" * 2)
    assert data.domain.names == ("sex=f", "sex=m", "town=Bern", "town=Oslo", "town=Rome")
    assert data.inputs[:3].tolist() == [[0, 1, 0, 1, 0], [1, 0, 0, 0, 1], [0, 1, 1, 0, 0]]
    assert (data.domain.integer, data.domain.one_hot) == ((), ((0, 1), (2, 3, 4)))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("2.5", "lots"), {}, "line 3, column 'income'"),
        (CLEAN.replace("2.5", ""), {}, "line 3, column 'income' is empty"),
        (CLEAN.replace("1.5", "nan"), {}, "line 4, column 'income'"),
        (CLEAN.replace("0.3,yes", "0.3,"), {}, "line 5, column 'label' is empty"),
        ("a,label\n1,0\n2,1\n3,O\n4,1\n", {}, "line 4, column 'label' is 'O'"),
        (CLEAN, {"label": "income"}, "line 2, column 'income' is '0.1', which is not a class"),
        (CLEAN.replace("age", "class"), {}, "'class' and 'label' may both"),
        (CLEAN.replace("0.3,yes", "0.3,?"), {}, "line 5, column 'label' is '\\?'"),
        ("a,b,label\n1,?,0\n2,?,1\n3,?,0\n4,7,1\n", {}, "line 2, column 'b'"),
        ("approved,age\nno,20\nyes,30\nno,40\nyes,50\n", {}, "No two samples"),
        (CLEAN, {"label": "grade"}, "no column 'grade'"),
        (CLEAN, {"columns": "age,label"}, "holds the labels"),
        (CLEAN.replace("yes", "no"), {}, "Every sample"),
        (CLEAN, {"pool": 2}, "cannot be pooled"),
        ("a,b\n" + "".join(f"{n},{n * n}\n" for n in range(30)), {}, "too many to be classes"),
    ],
)
def test_bad_tables_name_the_place(table, text, options, message):
    with pytest.raises(sx.InputError, match=message):
        table(text, **options)


def test_frames_and_arrays_agree():
    frame = pd.DataFrame({"a": [1.0, 2, 4], "b": [True, False, True], "target": ["y", "n", "y"]}, index=[7, 8, 9])
    inputs = frame[["a", "b"]]
    for data in (
        sx.load_data(frame),
        sx.load_data(inputs, frame.target),
        sx.load_data((inputs.to_numpy(), np.eye(2)[[1, 0, 1]])),
    ):
        assert (data.inputs.tolist(), data.labels.tolist()) == ([[1, 1], [2, 0], [4, 1]], [1, 0, 1])
    with pytest.raises(sx.DomainError, match="row 8, column 'a'"):
        sx.load_data(frame.assign(a=[1, None, 3]))
    with pytest.raises(sx.FileError, match="row 1, column 0"):
        sx.load_data([[1, 2], [np.inf, 3]], [0, 1])
    with pytest.raises(sx.FileError, match="one label for each"):
        sx.load_data([[1, 2], [2, 3]], [0, 1, 1])


def test_npz(tmp_path):
    path = tmp_path / "data.npz"
    np.savez(path, X_train=[[0, 1], [2, 3], [4, 4]], y_train=[5, 7, 9], X_test=[[1, 1]], y_test=[9])
    data = sx.load_data(path)
    assert (data.labels.tolist(), data.test.labels.tolist(), data.domain) == ([0, 1, 2], [2], sx.Box([0, 1], 4))
    np.savez(path, x=np.array([[0], [None]]), y=[0, 1])
    with pytest.raises(sx.FileError, match="plain arrays"):
        sx.load_data(path)
    np.savez(path, first=[1])
    with pytest.raises(sx.FileError, match="only: first"):
        sx.load_data(path)


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def test_idx(tmp_path):
    images = np.zeros((2, 4, 4))
    images[0, :2, 2:], images[1, 3, 0] = 255, 204
    for part in ("train", "t10k"):
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(idx(np.array([1, 0])))
    data = sx.load_data(tmp_path, pool=2)
    np.testing.assert_allclose(data.test.inputs, [[0, 1, 0, 0], [0, 0, 0.2, 0]])
    assert (data.labels.tolist(), data.domain) == ([1, 0], sx.Box(0, [1] * 4))
    huge = struct.pack(">HBB3I", 0, 8, 3, 2**30, 28, 28)
    for content, message in ((idx(images)[:-3], "damaged"), (b"text", "damaged"), (huge, "limit")):
        (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(content))
        with pytest.raises(sx.FileError, match=message):
            sx.load_data(tmp_path)


def test_noise_changes_labels_alone():
    clean, noisy = (sx.load_data("sectors", samples=5000, noise=noise, seed=3) for noise in (0, 0.2))
    assert np.array_equal(clean.inputs, noisy.inputs)
    assert np.mean(clean.labels != noisy.labels) == pytest.approx(0.2, abs=0.02)


def test_a_split_keeps_every_class():
    rest, held = sx.load_data(np.arange(21)[:, None], [0] * 20 + [1]).split(0.25)
    assert (np.bincount(rest.labels).tolist(), held.labels.tolist()) == ([15, 1], [0] * 5)
    assert sorted([*rest.inputs.flat, *held.inputs.flat]) == [*range(21)]
