"""Running a rule that is written for arrays of floats on rationals, so that no float decides it.

numpy applies Python's operators to the entries of an object array, so the rule only has to make its arrays `like` its
inputs. It keeps its allowances for rounding, which then cover its rounded weights.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from sdn_solvers.matrix import Array, nearest_float

_BITS = 64


def rationals(numbers: Any) -> Any:
    """Return a number, or an array of them, as `Rational`."""
    from sdn_exact.checker.rational_number import as_rationals  # It loads FLINT.

    return as_rationals(numbers)


def like(model: Array, numbers: Any) -> Any:
    """Return numbers as rationals if the model holds those, and otherwise as they are."""
    return rationals(numbers) if model.dtype == object else numbers


def shortened(choices: Array) -> Array:
    """Round down rationals that a rule is free to choose, such as slopes, so that denominators do not pile up."""
    return rationals(np.floor(choices * 2**_BITS)) / 2**_BITS if choices.dtype == object else choices


def floats_above(numbers: Array) -> Array:
    """Return the least float that is not below each rational."""
    nearest = np.array([nearest_float(*one.as_integer_ratio()) for one in numbers.flat]).reshape(numbers.shape)
    return np.where(numbers > nearest, np.nextafter(nearest, np.inf), nearest)
