"""The short cuts for long numbers give what the plain arithmetic gives."""

import math
import random
from fractions import Fraction

import pytest

from sdn_exact.encoding.form import Form, power_above
from sdn_solvers.matrix import Matrix, common_divisor


@pytest.mark.parametrize("seed", range(10))
def test_weights_behind_a_scaler_are_put_in_lowest_terms(seed):
    draw = random.Random(seed)
    scales = [draw.getrandbits(53) + 1 for _ in range(40)]
    weights = [Fraction(draw.randint(-99, 99), scale) for scale in scales]
    weights.append(-sum(weights) if seed % 2 else weights[0])  # A sum of 0 shares every divisor.
    least, extra = Matrix.of(weights), draw.choice([1, 2**40, scales[0]])
    numerators, denominator = least.numerators * extra, least.denominator * extra
    assert common_divisor(denominator, numerators.tolist()) == math.gcd(denominator, *numerators) == extra
    assert Matrix(numerators, denominator).reduced().denominator == least.denominator
    assert Form(dict(enumerate(numerators)), denominator).denominator == least.denominator


def test_the_power_above_is_the_least_one():
    for value in (Fraction(top, bottom) for top in range(1, 40) for bottom in range(1, 40)):
        power = power_above(value)
        assert power / 2 < value <= power and (power.numerator * power.denominator).bit_count() == 1
