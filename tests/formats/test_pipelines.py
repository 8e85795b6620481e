"""Pipelines that read a raw table, from scikit-learn and through skl2onnx, against their own predictions."""

import pickle
from fractions import Fraction

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline, make_union

import sdn_exact as sx

pytestmark = pytest.mark.filterwarnings("ignore")
SEEDS = range(12)


def table(seed=0, count=120, holes=False):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 90, count),
            "job": random.choice(["cook", "clerk, senior", "<=50K", "a=b", "07"], count, p=[0.4, 0.3, 0.2, 0.05, 0.05]),
            "pay": random.normal(2000, 500, count).astype(np.float32).astype(float),
            "sex": random.choice(["Female", "Male"], count),
            "grade": random.choice([1, 2, 5, 9], count, p=[0.5, 0.4, 0.05, 0.05]),
            "name": [f"person {n}" for n in range(count)],
        }
    )
    if holes:
        frame.loc[::7, "pay"], frame.loc[::5, "job"] = np.nan, np.nan
    return frame


def fitted(steps, frame, seed=0):
    last = MLPRegressor(hidden_layer_sizes=(4,), max_iter=1, random_state=seed)
    return make_pipeline(*steps, last).fit(frame, np.arange(len(frame)) % 3)


def agrees(network, frame, expected, tolerance=1e-9):
    np.testing.assert_allclose(network.evaluate(frame)[:, 0], np.ravel(expected), rtol=tolerance, atol=tolerance)


def exported(model, sample, folder):
    (folder / "m.onnx").write_bytes(to_onnx(model, sample[:1]).SerializeToString())
    return sx.load(folder / "m.onnx"), onnxruntime.InferenceSession(folder / "m.onnx")


def random_encoder(random, for_onnx):
    rare = [{}, {"min_frequency": 12}, {"max_categories": 3}][random.integers(3)]
    if random.random() < 0.4:
        encoder = pre.OrdinalEncoder(**({} if for_onnx else rare), dtype=[np.float64, np.int64][random.integers(2)])
        return make_pipeline(encoder, pre.StandardScaler()) if random.random() < 0.5 else encoder
    return pre.OneHotEncoder(
        drop=None if rare and for_onnx else [None, "first", "if_binary"][random.integers(3)],
        handle_unknown=["error", "ignore", "infrequent_if_exist"][random.integers(3)],
        sparse_output=bool(random.integers(2)),
        **rare,
    )


def random_scaler(random):
    return [pre.StandardScaler(), pre.MinMaxScaler(), pre.RobustScaler(), pre.MaxAbsScaler()][random.integers(4)]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_pipeline_gives_its_own_predictions(seed):
    random, frame = np.random.default_rng(seed), table(seed, holes=True)
    words = [["job", "sex"], [1, 3], slice(1, 4, 2), np.isin(frame.columns, ["job", "sex"])][seed % 4]
    numbers = [make_column_selector(dtype_include="number"), ["pay", "age"]][seed % 2]
    filling = [SimpleImputer(strategy="most_frequent"), SimpleImputer(strategy="constant", fill_value="none given")]
    columns = ColumnTransformer(
        [
            ("words", make_pipeline(filling[random.integers(2)], random_encoder(random, False)), words),
            ("numbers", make_pipeline(SimpleImputer(strategy="median"), random_scaler(random)), numbers),
            ("again", random_encoder(random, False), ["grade", "sex"]),
        ],
        transformer_weights={"again": 2},
    )
    model = fitted([columns], frame, seed)
    network = sx.from_sklearn(model, data=frame)
    agrees(network, frame, model.predict(frame))
    assert [column.name for column in network.domain.columns] == ["age", "job", "pay", "sex", "grade"]
    assert all(network.domain.admits(network.point(frame.iloc[row])) for row in range(8))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_export_gives_what_onnxruntime_does(seed, tmp_path):
    random, frame = np.random.default_rng(seed), table(seed).astype({"pay": np.float32})
    frame.loc[::7, "pay"], frame.loc[::5, "job"] = np.nan, "?"
    words = random_encoder(random, True)
    if seed % 3 == 0:
        words = make_pipeline(SimpleImputer(missing_values="?", strategy="most_frequent"), pre.OneHotEncoder())
    columns = make_column_transformer(
        (words, ["job", "sex"]),
        (make_pipeline(SimpleImputer(), random_scaler(random)), ["pay"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), pre.StandardScaler()), ["age"]),
        (random_encoder(random, True), ["grade", "sex"]),
    )
    model = fitted([columns], frame, seed)
    network, session = exported(model, frame, tmp_path)
    feed = {entry.name: frame[[entry.name]].to_numpy() for entry in session.get_inputs()}
    agrees(network, frame, session.run(None, feed)[0], 1e-4)
    assert [column.name for column in network.columns if column.inputs] == ["age", "job", "pay", "sex", "grade"]


@pytest.mark.parametrize("encoder", [pre.OneHotEncoder(drop="first"), pre.OrdinalEncoder()])
def test_one_matrix_has_numbered_columns_which_a_table_can_name(encoder, tmp_path):
    frame = table()[["age", "grade", "pay"]]
    matrix = frame.to_numpy(np.float32)
    model = fitted([make_column_transformer((encoder, [1]), remainder=pre.StandardScaler())], matrix)
    network, session = exported(model, matrix, tmp_path)
    agrees(network, matrix, session.run(None, {"X": matrix})[0], 1e-4)
    agrees(sx.from_sklearn(model), matrix, model.predict(matrix), 1e-5)
    assert network.input_names == sx.from_sklearn(model).input_names == ("x0", "x1=1", "x1=2", "x1=5", "x1=9", "x2")
    frame.assign(label=1).to_csv(tmp_path / "t.csv")
    for box in (sx.data_range(tmp_path / "t.csv", network), sx.from_sklearn(model, data=frame).domain):
        assert [column.name for column in box.columns] == ["age", "grade", "pay"]


@pytest.mark.parametrize(
    "encoder",
    [
        pre.OneHotEncoder(),
        pre.OneHotEncoder(dtype=np.int64, drop="if_binary"),
        pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    ],
)
def test_a_matrix_of_text_needs_no_domain(encoder, tmp_path):
    matrix = table()[["job", "sex"]].to_numpy(object)
    model = fitted([encoder], matrix)
    for network in (exported(model, matrix.astype(str), tmp_path)[0], sx.from_sklearn(model)):
        agrees(network, matrix, model.predict(matrix), 1e-5)
        assert str(network.box()) == '"x0" in {all 5 categories}, "x1" in {Female, Male}'


def test_categories_of_any_type():
    frame = pd.DataFrame(
        {
            "owner": [True, False] * 6,
            "size": [0.5, 1.0, np.nan] * 4,
            "town": pd.Series(["a", None, "b", np.nan] * 3, dtype=object),
            "kind": pd.Categorical([3, 1] * 6),
            "a>=1": ["only"] * 12,
        }
    )
    model = fitted([pre.OneHotEncoder(sparse_output=False).set_output(transform="pandas")], frame)
    network = sx.from_sklearn(model)
    agrees(network, frame, model.predict(frame))
    assert {column.name: column.categories for column in network.domain.columns} == {
        "owner": ("False", "True"),
        "size": ("0.5", "1", "nan"),
        "town": ("a", "b", "None", "nan"),
        "kind": ("1", "3"),
        "a>=1": ("only",),
    }
    typed = network.point({"owner": "TRUE", "size": "", "town": "B", "kind": "3.0", "a>=1": "only"})
    assert [*network.domain.record(typed).values()] == ["True", "nan", "b", "3", "only"]


def test_unions_stated_categories_and_frames_between_the_steps():
    frame = table()
    stated = pre.OneHotEncoder(categories=[["Male", "Other", "Female"]], drop=["Female"], sparse_output=False)
    left = make_column_transformer((stated, ["sex"]), ("passthrough", ["grade"]))
    inner = make_column_transformer((pre.TargetEncoder(target_type="continuous"), ["job"]), ("drop", ["name"]))
    right = make_pipeline(
        make_column_transformer(("passthrough", ["name", "job"]), verbose_feature_names_out=False), inner
    )
    model = fitted([make_union(left, right).set_output(transform="pandas"), pre.StandardScaler()], frame)
    network = sx.from_sklearn(model, data=frame, integer="grade")
    agrees(network, frame, model.predict(frame))
    assert network.domain.categorical("sex").categories == ("Male", "Other", "Female")
    assert network.domain.integer == tuple(network.domain.indices("grade"))
    assert "does not read 'age', 'pay', 'name'" in network.caveats[-1]


def test_a_missing_cell_is_read_only_as_the_model_reads_it():
    frame = pd.DataFrame({"a": [1.0, 2, 6], "b": [1.0, 2, 6], "c": [1.0, 2, 6]})
    columns = make_column_transformer(
        (SimpleImputer(), ["a", "b", "c"]), (SimpleImputer(strategy="median"), ["b"]), ("passthrough", ["c"])
    )
    network = sx.from_sklearn(make_pipeline(columns, LinearRegression()).fit(frame, [0, 1, 2]))
    assert network.point({"a": None, "b": "0.1", "c": 2}) == (3, Fraction(1, 10), 2)
    for name in "bc":
        with pytest.raises(sx.DomainError, match=f"column '{name}' is missing"):
            network.point({"a": 1, "b": 1, "c": 1} | {name: np.nan})


def test_columns_survive_saving_and_pickling(tmp_path):
    frame = table(holes=True)
    columns = make_column_transformer((pre.OneHotEncoder(), ["job", "sex"]), (SimpleImputer(), ["pay"]))
    network = sx.from_sklearn(make_pipeline(columns, LogisticRegression()).fit(frame, frame["age"] > 50))
    sx.save(network, tmp_path / "n.safetensors")
    for copy in (sx.load(tmp_path / "n.safetensors"), pickle.loads(pickle.dumps(network))):
        assert copy == network
        assert (copy.classify(frame) == network.classify(frame)).all()
    assert network.replace(input_names=[f"n{i}" for i in range(network.inputs)]).columns == ()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (make_pipeline(pre.Binarizer(), pre.OneHotEncoder()), "OneHotEncoder: it encodes a value that was computed"),
        (make_pipeline(pre.OrdinalEncoder(), SimpleImputer()), "OrdinalEncoder: .* 'pay' as NaN. Give"),
        (SimpleImputer(add_indicator=True), "SimpleImputer adds indicators"),
        (make_pipeline(SimpleImputer(), pre.KBinsDiscretizer()), "KBinsDiscretizer is not affine"),
    ],
)
def test_what_is_no_lookup_is_refused_by_name(step, message):
    frame = table(holes="Binarizer" not in repr(step))
    with pytest.raises(sx.ModelError, match=message):
        sx.from_sklearn(fitted([make_column_transformer((step, ["pay"]))], frame))
