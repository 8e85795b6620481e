"""Numbers are read and written exactly, and rounded correctly."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sdn_exact as sx
from sdn_exact.model.numbers import exact, exact_text, json_number, length_or_share, shown, to_float
from sdn_solvers.matrix import Matrix

SEEDED = settings(derandomize=True, deadline=None, database=None)
DIGITS = st.integers(-(10**20), 10**20)
FRACTIONS = st.fractions() | st.builds(lambda digits, places: Fraction(digits, 10**places), DIGITS, st.integers(0, 40))


def test_text_is_a_decimal_and_a_float_is_binary():
    assert exact("0.1") == Fraction(1, 10) != exact(0.1) == Fraction(3602879701896397, 2**55)
    assert exact(np.float32(0.1)) == Fraction(13421773, 2**27)
    assert [exact_text(Fraction(*ratio)) for ratio in ((-3, 8), (1, 3), (20, 1))] == ["-0.375", "1/3", "20"]
    floats = [0.0, 5e-324, -1e308, 0.1, 3.0]
    assert Matrix.from_floats(floats).fractions().tolist() == [*map(Fraction, floats)]
    for text in ("nan", "1e999999999", "one", "1/0"):
        with pytest.raises(sx.OptionError):
            exact(text)


@SEEDED
@given(FRACTIONS)
def test_exact_text_reads_back(value):
    assert exact(exact_text(value)) == value


@SEEDED
@given(DIGITS, st.integers(-400, 280))
def test_decimal_text_is_exact_and_rounds_as_python_reads_it(digits, exponent):
    text = f"{digits}e{exponent}"
    assert exact(text) == exact(Decimal(text)) == digits * Fraction(10) ** exponent
    assert to_float(exact(text)) == float(text)


@SEEDED
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_survives_reading_and_writing(value):
    assert to_float(exact(exact_text(exact(value)))) == value


@SEEDED
@given(FRACTIONS)
def test_a_shown_number_is_exact_or_marked(value):
    text = shown(value)
    assert float(text[1:]) == pytest.approx(value, rel=1e-11) if text.startswith("≈") else exact(text) == value


@SEEDED
@given(FRACTIONS)
def test_a_percentage_is_a_hundredth(value):
    assert length_or_share(f" {exact_text(value)} % ", "R") == (value / 100, True)
    assert length_or_share(exact_text(value), "R") == (value, False)


def test_numbers_beyond_floats_round_to_infinity():
    assert to_float(Fraction(-(10**400))) == -math.inf and json_number(Fraction(10**400)) == "inf"
