"""The operators that end a classifier, and the `ai.onnx.ml` ones that skl2onnx writes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from sdn_exact.formats.onnx.movement import concat, flatten, gather, unsupported
from sdn_exact.formats.tracing import algebra, endings
from sdn_exact.formats.tracing.trace import Traced, Value, number


def softmax(x: Value, *, operator: str, opset: int, axis: int | None = None) -> Value:
    if opset >= 13:
        return endings.softmax(x, -1 if axis is None else axis, operator)
    return endings.softmax(flatten(x, axis=1 if axis is None else axis), 1, operator).reshape(x.shape)


def winner(x: Value, *, argmin: bool, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Value:
    if select_last_index:
        raise unsupported("giving ties to the last index")
    return endings.winner(x, [axis], bool(keepdims), argmin)


def zip_map(x: Traced, *, classlabels_int64s: Any = (), classlabels_strings: Any = ()) -> Value:
    x.trace.class_names = endings.label_texts(classlabels_strings or classlabels_int64s)
    return x


def feature_extractor(x: Value, indices: Value) -> Value:
    picked = gather(x, indices.reshape(-1), axis=-1)
    return picked[None] if picked.ndim == 1 else picked


def label_encoder(x: Value, *, keys_int64s: Any, values_strings: Any = (), values_int64s: Any = (), **_: Any) -> Value:
    table = dict(zip(keys_int64s, values_strings or values_int64s, strict=True))
    return endings.look_up(x, [table[key] for key in range(len(table))])


def scaler(x: Value, *, offset: Any = 0.0, scale: Any = 1.0) -> Value:
    return algebra.multiply(algebra.subtract(x, number(offset)), number(scale))


def imputer(x: Value, *, replaced_value_float: float = 0.0, imputed_value_floats: Any = ()) -> Value:
    """No real input is NaN, so there is nothing to fill in."""
    if not math.isnan(replaced_value_float):
        raise unsupported("replacing a number other than NaN")
    return x


def vectorizer(*parts: Value, inputdimensions: Any) -> Value:
    return concat(*(part.reshape(part.shape[0], size) for part, size in zip(parts, inputdimensions)), axis=1)


def linear_regressor(
    x: Value, *, coefficients: Any, intercepts: Any = 0.0, targets: int = 1, post_transform: str = "NONE"
) -> Value:
    if post_transform != "NONE":
        raise unsupported(f"the transform {post_transform}")
    return algebra.add(algebra.linear(x, number(coefficients).reshape(targets, -1).T), number(intercepts))


def linear_classifier(
    x: Value,
    *,
    coefficients: Any,
    intercepts: Any = 0.0,
    classlabels_ints: Any = (),
    classlabels_strings: Any = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> list[Value]:
    names = classlabels_strings or classlabels_ints
    logits = linear_regressor(x, coefficients=coefficients, intercepts=intercepts, targets=len(names))
    transforms: dict[str, Callable[[Value], Value]] = {
        "NONE": lambda z: z,
        "LOGISTIC": endings.sigmoid,
        "SOFTMAX": partial(endings.softmax, axis=-1),
    }
    if post_transform not in transforms:
        raise unsupported(f"the transform {post_transform}")
    return [endings.look_up(endings.winner(logits, [-1], False), names), transforms[post_transform](logits)]


OPERATORS: dict[str, Callable[..., Any]] = {
    "ArgMax": partial(winner, argmin=False),
    "ArgMin": partial(winner, argmin=True),
    "ArrayFeatureExtractor": feature_extractor,
    "FeatureVectorizer": vectorizer,
    "Imputer": imputer,
    "LabelEncoder": label_encoder,
    "LinearClassifier": linear_classifier,
    "LinearRegressor": linear_regressor,
    "LogSoftmax": partial(softmax, operator="LogSoftmax"),
    "Normalizer": lambda x, *, norm="MAX": endings.renormalised(x),
    "Scaler": scaler,
    "Sigmoid": endings.sigmoid,
    "Softmax": partial(softmax, operator="Softmax"),
    "ZipMap": zip_map,
}
