"""Running a rule that is written for arrays of floats on rationals, so that no float decides it.

numpy applies Python's operators to the entries of an object array, so the rule only has to make its arrays `like` its
inputs. It keeps its allowances for rounding, which then cover its rounded weights.
"""

from __future__ import annotations

from collections.abc import Callable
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


def product(left: Array, right: Array) -> Array:
    """Return `left @ right`, for a matrix `right`. FLINT multiplies rationals far sooner than numpy."""
    if object not in (left.dtype, right.dtype) or not (left.size and right.size):
        return left @ right
    from sdn_exact.checker.rational_number import matrix_product

    return matrix_product(left.reshape(-1, len(right)), right).reshape(*left.shape[:-1], -1)


def rounded_up(numbers: Array) -> Array:
    """Return floats as they are, and for each rational a float just above it."""
    if numbers.dtype != object:
        return numbers
    nearest = [nearest_float(*number.as_integer_ratio()) for number in numbers.flat]
    return np.nextafter(nearest, np.inf).reshape(numbers.shape)


def exact_ceiling(formula: Callable[..., Array], *floats: Array) -> Array:
    """Apply a formula entry by entry in rationals, and round it up. It is infinite where an argument is not finite."""
    arguments = np.array(np.broadcast_arrays(*floats))
    is_finite, ceiling = np.isfinite(arguments).all(axis=0), np.full(arguments.shape[1:], np.inf)
    ceiling[is_finite] = rounded_up(formula(*rationals(arguments[:, is_finite])))
    return ceiling
