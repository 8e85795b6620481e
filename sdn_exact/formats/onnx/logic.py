"""The operators that compare values which depend on the input, and those that jump."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sdn_exact.formats.tracing import steps
from sdn_exact.formats.tracing.trace import number

SELECTIONS: dict[str, Callable[..., Any]] = {
    "And": steps.both,
    "Equal": steps.equal,
    "Greater": steps.greater,
    "GreaterOrEqual": steps.at_least,
    "Less": steps.less,
    "LessOrEqual": steps.at_most,
    "Not": steps.negation,
    "Or": steps.either,
    "Sign": steps.sign,
    "Where": steps.select,
    "Xor": steps.unequal,
}
"""These are as exact on integers as on reals."""

OPERATORS: dict[str, Callable[..., Any]] = SELECTIONS | {
    "Binarizer": lambda x, *, threshold=0.0: steps.less(number(threshold), x),
    "Shrink": lambda x, *, bias=0.0, lambd=0.5: steps.shrink(x, number(lambd), number(bias)),
    "ThresholdedRelu": lambda x, *, alpha=1.0: steps.select(steps.less(number(alpha), x), x, number(0)),
}
