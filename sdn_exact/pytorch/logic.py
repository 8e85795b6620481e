"""The exact meaning of the ATen operators that compare values, select by a mask, or jump."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sdn_exact.formats.tracing import algebra, steps
from sdn_exact.formats.tracing.trace import Traced, Value, number


def _logical(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *operands: function(*map(steps.nonzero, operands))


def _quantifier(function: Callable[[Value], Value]) -> Callable[..., Value]:
    def operator(x: Value, dim: Any = None, keepdim: bool = False) -> Value:
        axes = range(x.ndim) if dim is None else np.ravel(dim).tolist()
        return function(algebra.grouped(steps.nonzero(x), axes, keepdim))

    return operator


def _assigned(x: Value, masks: list[Traced], value: Value, accumulate: bool = False) -> Value:
    """Return x after `x[mask] = value`, for one number."""
    (mask,) = masks
    filler = algebra.add(x, value.reshape(())) if accumulate else value.reshape(())
    return steps.select(mask.reshape(*mask.shape, *[1] * (x.ndim - mask.ndim)), filler, x)


def _soft_shrink(x: Value, threshold: float = 0.5) -> Value:
    return algebra.subtract(x, algebra.clip(x, -threshold, threshold))


OPERATORS: dict[str, Callable[..., Value]] = {
    "all": _quantifier(steps.all_of),
    "any": _quantifier(steps.any_of),
    "eq": steps.equal,
    "ge": steps.at_least,
    "gt": steps.greater,
    "hardshrink": lambda x, threshold=0.5: steps.shrink(x, number(threshold), number(0)),
    "heaviside": steps.heaviside,
    "index_put": _assigned,
    "le": steps.at_most,
    "logical_and": _logical(steps.both),
    "logical_not": _logical(steps.negation),
    "logical_or": _logical(steps.either),
    "logical_xor": _logical(steps.unequal),
    "lt": steps.less,
    "masked_fill": lambda x, mask, value: steps.select(mask, value, x),
    "ne": steps.unequal,
    "sgn": steps.sign,
    "sign": steps.sign,
    "softshrink": _soft_shrink,
    "threshold": lambda x, threshold, value: steps.select(steps.less(threshold, x), x, value),
    "where": steps.select,
}
ROUNDING_NUMBERS = OPERATORS.keys() - {"all", "any", "index_put", "softshrink"}
"""The operators that round a Python number to the tensor's type before they use it. That places the jump."""
ON_TRUTHS = {"add": "logical_or", "mul": "logical_and", "maximum": "logical_or", "minimum": "logical_and"}
ON_TRUTHS |= {f"bitwise_{name}": f"logical_{name}" for name in ("and", "or", "xor", "not")}
"""What other operators mean where their result is Boolean."""
