"""Networks from scikit-learn: MLPs and linear models, alone or behind encoders and affine preprocessing.

Estimators are known by their exact class, since a subclass may compute something else.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError, OptionError
from sdn_exact.formats import scikit_tables
from sdn_exact.formats.domains import data_range
from sdn_exact.formats.records import Rows
from sdn_exact.formats.tracing import algebra, endings, steps
from sdn_exact.formats.tracing.agreement import AgreementCheck, Prediction
from sdn_exact.formats.tracing.algebra import add, divide, multiply, subtract
from sdn_exact.formats.tracing.raw_table import RawTable, traced_table
from sdn_exact.formats.tracing.trace import Traced, Value, number
from sdn_exact.model.names import Selection
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_REGRESSOR = (
    "The model is a regressor, so it has no classes of its own. A claim about classes, such as fairness, asks only "
    "about the decision rule, and not how far a prediction moves."
)
_LINEAR_MODELS = """LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV SGDRegressor LinearSVR
    LogisticRegression LogisticRegressionCV RidgeClassifier RidgeClassifierCV SGDClassifier LinearSVC Perceptron"""
_SELECTORS = "VarianceThreshold SelectKBest SelectPercentile SelectFromModel RFE RFECV SequentialFeatureSelector"


def from_sklearn(estimator: Any, *, data: Rows | None = None, integer: Selection = ()) -> Network:
    """Import a fitted model or pipeline as a function of its raw columns, keeping their names and categories.

    The import is compared with the model's own predictions, and refused if they differ.

    Parameters
    ----------
    estimator : scikit-learn estimator
        An MLP or a linear model, alone or behind encoders, imputers and affine preprocessing.
    data : DataFrame, array, str or path, optional
        Raw records. The network stores their range as its domain, with every category that the encoders know.
    integer : list or str, optional
        The columns that take whole values only. It needs `data`.

    Returns
    -------
    Network
        A classifier's outputs are its logits, which for two classes are one number.

    Raises
    ------
    ModelError
        If the model is not fitted, or a step cannot be represented exactly. The message names it.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> network = sx.from_sklearn(LogisticRegression().fit([[0], [1], [2], [3]], ["low", "low", "high", "high"]))
    >>> network.class_name(network.classify([2.5]))
    'high'
    """
    if not hasattr(estimator, "get_params"):
        raise ModelError(f"This is a {type(estimator).__name__}, not a scikit-learn model. For a file, use load.")
    first = _first_step(estimator)
    if not hasattr(first, "n_features_in_"):
        raise ModelError(f"The {type(first).__name__} is not fitted. Call fit first.")
    if data is None and np.size(np.array(integer, dtype=object)):
        raise OptionError("integer marks the domain, and there is none. Give data too, or use Box(..., integer=).")
    names = [*map(str, getattr(first, "feature_names_in_", ()))] or None

    def run(table: RawTable) -> Network:
        outputs = _final(estimator, table.cells)
        table.class_names = endings.label_texts(estimator.classes_) if hasattr(estimator, "classes_") else None
        return endings.finish(table, [outputs], name=type(estimator).__name__)

    numbered = [f"x{i}" for i in range(first.n_features_in_)]
    network, table = traced_table(
        names or _header(data, len(numbered)) or numbered, (), run, leave_out=data is not None
    )
    network = network if network.columns else network.replace(input_names=names)
    _require_agreement(estimator, network, table, names)
    if hasattr(estimator, "predict") and not hasattr(estimator, "classes_"):
        network = network.replace(caveats=(_REGRESSOR, *network.caveats))
    return network if data is None else network.replace(domain=data_range(data, network, integer=integer))


def _header(data: Any, width: int) -> list[str] | None:
    """A model that was fitted on an array reads a DataFrame's columns in their order."""
    names = [*getattr(data, "columns", ())]
    return names if len({name for name in names if isinstance(name, str)}) == len(names) == width else None


def _require_agreement(estimator: Any, network: Network, table: RawTable, names: list[str] | None) -> None:
    points, rows = scikit_tables.samples(table, names)
    try:
        with warnings.catch_warnings(action="ignore"):
            predictions = _predictions(estimator, network, rows)
    except Exception as error:  # The model's own code can raise anything.
        raise ModelError(
            f"The model fails on real inputs ({error!s:.200}), so its import cannot be compared with it. "
            "Fit it again with the installed scikit-learn, with an encoder for each column of text."
        ) from error
    # Composed weights hide cancellation, so allow the rounding of the next narrower type.
    comparison = AgreementCheck(network, points, np.finfo(np.float16 if "float32" in table.float_types else np.float32))
    for probe in comparison.mismatches(predictions):
        raise comparison.refusal(probe, predictions, "Import it without the steps or settings that you changed.")


def _predictions(estimator: Any, network: Network, rows: Any) -> list[Prediction]:
    def answer(method: str) -> Array:
        result = getattr(estimator, method)(rows.copy())  # Some steps work in place.
        return np.asarray(result.toarray() if hasattr(result, "toarray") else result).reshape(len(rows), -1)

    if not hasattr(estimator, "classes_"):
        return [Prediction("logits", answer("predict" if hasattr(estimator, "predict") else "transform"))]
    labels = Prediction("class", (answer("predict") == estimator.classes_).argmax(axis=1, keepdims=True))
    scores = answer("predict_proba" if network.dropped else "decision_function")
    return [labels, Prediction(network.dropped or "logits", scores)]


def _kind(step: Any) -> str | None:
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else None


def _steps(pipeline: Any) -> list[Any]:
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def _first_step(estimator: Any) -> Any:
    if _kind(estimator) == "FeatureUnion":
        return next((_first_step(step) for _, step in estimator.transformer_list if step != "drop"), estimator)
    return _first_step(_steps(estimator)[0]) if _kind(estimator) == "Pipeline" and _steps(estimator) else estimator


def _final(step: Any, x: Value) -> Value:
    """Apply the step that gives the answer. There, a recursive selector also runs the model that it holds."""
    if _kind(step) == "Pipeline" and step.steps[-1][1] not in (None, "passthrough"):
        *before, last = _steps(step)
        for transformer in before:
            x = _apply(transformer, x)
        return _final(last, x)
    if _kind(step) in _SEARCHES and hasattr(step, "best_estimator_"):
        return _final(step.best_estimator_, x)
    x = _apply(step, x)
    return _final(step.estimator_, x) if _kind(step) in ("RFE", "RFECV") else x


def _apply(step: Any, x: Value) -> Value:
    if _kind(step) not in _STEPS:
        raise _refusal(step, "is not affine, or is not supported")
    try:
        return _STEPS[type(step).__name__](step, x)
    except AttributeError:
        raise ModelError(f"The {type(step).__name__} is not fitted. Call fit first.") from None


def _refusal(step: Any, reason: str) -> ModelError:
    return ModelError(
        f"The {type(step).__name__} {reason}, so it cannot be represented exactly. Import only the steps after it, "
        "as in from_sklearn(pipeline[1:]), and give the domain in their units; or fit the model without it."
    )


def _pipeline(pipeline: Any, x: Value) -> Value:
    for step in _steps(pipeline):
        x = _apply(step, x)
    return x


def _columns(transformer: Any, x: Value) -> Value:
    parts = []
    for name, step, _ in transformer.transformers_:
        chosen = [*transformer._transformer_to_input_indices[name]]
        if step != "drop" and chosen:
            part = x[chosen] if step == "passthrough" else _apply(step, x[chosen])
            parts.append(multiply(part, np.array((transformer.transformer_weights or {}).get(name, 1))))
    return algebra.move(lambda *arrays: np.concatenate(arrays), *parts)


def _union(union: Any, x: Value) -> Value:
    weights = union.transformer_weights or {}
    parts = [
        multiply(x if step == "passthrough" else _apply(step, x), np.array(weights.get(name, 1)))
        for name, step in union.transformer_list
        if step != "drop"
    ]
    return algebra.move(lambda *arrays: np.concatenate(arrays), *parts)


def _centre_and_scale(scaler: Any) -> tuple[Value, Value]:
    """Return c and s of a scaler that computes (x - c) / s."""
    match _kind(scaler):
        case "StandardScaler":
            centre, scale = scaler.mean_ if scaler.with_mean else 0.0, scaler.scale_ if scaler.with_std else 1.0
        case "RobustScaler":
            centre = scaler.center_ if scaler.with_centering else 0.0
            scale = scaler.scale_ if scaler.with_scaling else 1.0
        case "MaxAbsScaler":
            centre, scale = 0.0, scaler.scale_
        case "MinMaxScaler":
            return divide(-scaler.min_, scaler.scale_), divide(np.array(1.0), scaler.scale_)
        case _:
            raise _refusal(scaler, "is not an affine scaler")
    return np.asarray(centre), np.asarray(scale)


def _scaler(scaler: Any, x: Value) -> Value:
    centre, scale = _centre_and_scale(scaler)
    x = divide(subtract(x, centre), scale)
    return algebra.clip(x, *getattr(scaler, "feature_range", (-1, 1))) if getattr(scaler, "clip", False) else x


def _scaled_target(model: Any, x: Value) -> Value:
    centre, scale = _centre_and_scale(model.transformer_)
    return add(multiply(_final(model.regressor_, x), scale), centre)


def _pca(pca: Any, x: Value) -> Value:
    if pca.whiten:
        raise _refusal(pca, "whitens by an irrational factor (a StandardScaler after it does the same)")
    if isinstance(x, Traced):  # It projects its mean in the type that it was fitted in, whatever the input's.
        x.trace.float_types.add(pca.mean_.dtype.name)
    return algebra.linear(subtract(x, pca.mean_), pca.components_.T)


def _function(transformer: Any, x: Value) -> Value:
    if transformer.func is not None:
        raise _refusal(transformer, "calls a Python function")
    return x


def _mlp(mlp: Any, x: Value) -> Value:
    if mlp.activation not in ("relu", "identity") and len(mlp.coefs_) > 1:
        raise ModelError(f"The MLP's activation {mlp.activation!r} is not piecewise-affine. Train it with 'relu'.")
    for index, (weights, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_)):
        x = algebra.dense(algebra.relu(x) if index and mlp.activation == "relu" else x, weights, bias)
    if mlp.out_activation_ == "softmax":
        return endings.softmax(x, -1)
    if mlp.out_activation_ == "logistic" and x.size == 1 and len(mlp.classes_) == 2:
        return endings.sigmoid(x)
    if mlp.out_activation_ != "identity":
        raise ModelError("The MLP has several labels a sample, one class or a Poisson loss. Train a plain one.")
    return x


def _linear_model(model: Any, x: Value) -> Value:
    weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    if getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        raise ModelError("The model has several labels a sample. Train one model for each label.")
    return algebra.dense(x, np.atleast_2d(weights).T, np.asarray(model.intercept_))


_STEPS: dict[str, Callable[[Any, Value], Value]] = {
    "Binarizer": lambda binarizer, x: steps.less(number(binarizer.threshold), x),
    "ColumnTransformer": _columns,
    "FeatureUnion": _union,
    "FunctionTransformer": _function,
    "MLPClassifier": _mlp,
    "MLPRegressor": _mlp,
    "PCA": _pca,
    "Pipeline": _pipeline,
    "SimpleImputer": scikit_tables.imputer,
    "TransformedTargetRegressor": _scaled_target,
    "TruncatedSVD": lambda svd, x: algebra.linear(x, svd.components_.T),
    **dict.fromkeys(("OneHotEncoder", "OrdinalEncoder", "TargetEncoder"), scikit_tables.encoder),
    **dict.fromkeys(("StandardScaler", "RobustScaler", "MaxAbsScaler", "MinMaxScaler"), _scaler),
    **dict.fromkeys(_SEARCHES, lambda search, x: _apply(search.best_estimator_, x)),
    **dict.fromkeys(_SELECTORS.split(), lambda selector, x: x[selector.get_support()]),
    **dict.fromkeys(_LINEAR_MODELS.split(), _linear_model),
}
