"""Rationals take floats at their exact values, and never turn into them."""

from fractions import Fraction

import numpy as np
import pytest

from sdn_exact.checker.rationals import product, rationals, rounded_up, shortened


def values(numbers):
    return [Fraction(*one.as_integer_ratio()) for one in numbers]


def test_arithmetic_with_floats_is_exact():
    tenth, result = Fraction(0.1), (1 - rationals(np.array([0.1, -3])) * 0.1) / 3 % 1
    assert values(result) == [(1 - tenth**2) / 3, (1 + 3 * tenth) / 3]
    assert (result > -np.inf).all() and (rationals(np.array([1.0])) + 2.0**-70 > 1).all()
    with pytest.raises(TypeError):
        np.zeros(2)[:] = result


def test_rounding_goes_the_stated_way():
    thirds = rationals(np.array([1, -1, 3])) / 3
    assert ((rounded_up(thirds) > thirds) & (rounded_up(thirds) < thirds + 2.0**-51)).all()
    assert values(product(thirds, np.array([[0.1], [1], [0]]))) == [(Fraction(0.1) - 1) / 3]
    assert all(0 <= gap < 2**-64 for gap in values(thirds - shortened(thirds)))
    assert abs(values(np.log(np.exp(thirds)))[0] - Fraction(1, 3)) < 2**-64
