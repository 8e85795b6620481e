"""scikit-learn models, directly and through skl2onnx, against their own predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn import preprocessing as pre
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, RFECV, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import sdn_exact as sx
from formats.graphs import is_plain_chain
from sdn_exact.formats.scikit import from_sklearn

pytestmark = pytest.mark.filterwarnings("ignore")
X = pd.DataFrame(np.random.default_rng(0).normal([40, 0, 5], [10, 1, 2], (80, 3)), columns=["age", "score", "size"])
THREE = np.array(["low", "mid", "high"])[np.digitize(X["score"], [-0.5, 0.5])]
TWO = np.where(X["age"] > 40, "old", "young")
SETTINGS = {"hidden_layer_sizes": (5, 4), "max_iter": 15, "random_state": 0, "solver": "lbfgs"}


def predicted(network, frame):
    return [network.class_name(label) for label in network.classify(frame.to_numpy())]


@pytest.mark.parametrize(
    "steps",
    [
        ["passthrough", pre.StandardScaler(with_mean=False)],
        [SimpleImputer(), pre.MinMaxScaler((-1, 2), clip=True)],
        [pre.RobustScaler(), PCA(2)],
        [make_pipeline(pre.MaxAbsScaler()), SelectKBest(k=2)],
        [make_column_transformer((pre.StandardScaler(), ["size", "age"]), remainder="passthrough")],
    ],
)
def test_a_pipeline_is_a_function_of_its_raw_features(steps):
    model = make_pipeline(*steps, MLPRegressor(**SETTINGS)).fit(X, X["score"])
    network = from_sklearn(model)
    np.testing.assert_allclose(network.evaluate(X.to_numpy() * 1.5)[:, 0], model.predict(X * 1.5), rtol=1e-9)
    assert network.input_names == ("age", "score", "size")
    assert is_plain_chain(network)


@pytest.mark.parametrize("labels", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize("last", [MLPClassifier(**SETTINGS), LogisticRegression()], ids=["mlp", "logistic"])
def test_a_classifier_keeps_its_classes_and_their_names(last, labels, tmp_path):
    scaler = make_column_transformer((pre.StandardScaler(), ["size", "age"]), remainder="passthrough")
    model = make_pipeline(scaler, last).fit(X, labels)
    assert predicted(from_sklearn(model), X) == list(model.predict(X))
    for zipmap in (True, False):
        exported = to_onnx(model, X[:1].astype(np.float32), options={id(last): {"zipmap": zipmap}})
        (tmp_path / "m.onnx").write_bytes(exported.SerializeToString())
        network = sx.load(tmp_path / "m.onnx")
        assert predicted(network, X) == list(model.predict(X))
        assert network.input_names == ("age", "score", "size")
        assert network.dropped


def test_a_search_over_a_scaled_target():
    inner = TransformedTargetRegressor(MLPRegressor(**SETTINGS), transformer=pre.MinMaxScaler())
    model = GridSearchCV(inner, {"regressor__alpha": [0.1]}, cv=2).fit(X, X["age"])
    np.testing.assert_allclose(from_sklearn(model).evaluate(X.to_numpy())[:, 0], model.predict(X))


@pytest.mark.parametrize("labels", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize(
    "model",
    [
        RFE(LogisticRegression(), n_features_to_select=2),
        make_pipeline(pre.StandardScaler(), RFECV(LinearSVC(), cv=2)),
        GridSearchCV(make_pipeline(RFE(RidgeClassifier())), {"rfe__n_features_to_select": [2]}, cv=2),
        make_pipeline(RFE(DecisionTreeClassifier(), n_features_to_select=2), LogisticRegression()),
        make_pipeline(pre.StandardScaler(), pre.Binarizer(threshold=0.2), LogisticRegression()),
    ],
)
def test_a_recursive_selector_runs_its_model_only_as_the_last_step(model, labels):
    assert predicted(from_sklearn(model.fit(X, labels)), X) == list(model.predict(X))


@pytest.mark.parametrize("marker", [0, np.int64(0), np.float32(-1), np.uint8(3), False])
def test_an_imputer_of_a_number_is_refused(marker):
    with pytest.raises(sx.ModelError, match="replaces a number"):
        from_sklearn(make_pipeline(SimpleImputer(missing_values=marker), LinearRegression()).fit(X, X["age"]))


@pytest.mark.parametrize("model", [LinearSVC(), RidgeClassifier()])
def test_an_exported_binary_linear_classifier_has_one_logit(model, tmp_path):
    model.fit(X.to_numpy(), TWO)
    (tmp_path / "m.onnx").write_bytes(to_onnx(model, X[:1].to_numpy(np.float32)).SerializeToString())
    network = sx.load(tmp_path / "m.onnx")
    assert predicted(network, X) == list(model.predict(X.to_numpy()))
    np.testing.assert_allclose(network.evaluate(X.to_numpy())[:, 0], model.decision_function(X.to_numpy()), atol=1e-4)


@pytest.mark.parametrize(
    "change", [lambda z: z * 1.01, lambda z: z.clip(-1000, 1000), lambda z: -z], ids=["scale", "large", "sign"]
)
def test_a_model_that_predicts_something_else_is_refused(change):
    scaler = pre.StandardScaler()
    model = make_pipeline(scaler, LogisticRegression()).fit(X, THREE)
    scaler.transform = lambda x: change(pre.StandardScaler.transform(scaler, x))
    with pytest.raises(sx.ModelError, match="does not reproduce the model"):
        from_sklearn(model)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("first", [PCA(2), pre.StandardScaler(copy=False), pre.MinMaxScaler()])
def test_rounding_is_no_mismatch(first, dtype):
    far = (X.to_numpy() + np.array([1e5, -3e5, 0])).astype(dtype)
    model = make_pipeline(first, MLPClassifier(**SETTINGS)).fit(far.copy(), THREE)
    assert np.mean(predicted(from_sklearn(model), pd.DataFrame(far)) == model.predict(far.astype(float))) > 0.9


class OwnScaler(pre.StandardScaler):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(pre.PolynomialFeatures(), MLPClassifier(**SETTINGS)), "PolynomialFeatures"),
        (make_pipeline(pre.FunctionTransformer(np.abs), MLPClassifier(**SETTINGS)), "Python function"),
        (make_pipeline(OwnScaler(), MLPClassifier(**SETTINGS)), "OwnScaler"),
        (MLPClassifier(activation="tanh", **SETTINGS), "tanh"),
    ],
)
def test_what_is_not_affine_is_refused_by_name(model, message):
    with pytest.raises(sx.ModelError, match="not fitted"):
        from_sklearn(model)
    with pytest.raises(sx.ModelError, match=message):
        from_sklearn(model.fit(X, TWO))


def test_several_labels_a_sample_are_refused():
    with pytest.raises(sx.ModelError, match="several labels"):
        from_sklearn(MLPClassifier(**SETTINGS).fit(X, X > 1))


def test_a_pickle_is_refused_with_the_lines_that_convert_it(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(make_pipeline(LogisticRegression())))
    with pytest.raises(sx.FileError, match=r"joblib\.load.*\n.*from_sklearn"):
        sx.load(tmp_path / "model.pkl")
