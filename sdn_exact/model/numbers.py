"""Exact numbers in and out: text is an exact decimal, a float is its binary value."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sdn_exact.errors import DomainError, InputError, OptionError
from sdn_solvers.matrix import Vector, nearest_float

Number = int | float | str | Fraction | Decimal
Numbers: TypeAlias = "Number | ArrayLike | Sequence[Numbers]"
"""One number, or an array or nested lists of them."""

MAX_DIGITS = 4000
_EXPONENT = re.compile(r"[eE]([-+]?[\d_]+)$")
_PLAIN_DIGITS = 10**600  # `str` refuses integers far longer than this; Decimal does not
_LONGEST_SHOWN = 26
_PLACES = {2**twos * 5**fives: max(twos, fives) for twos in range(31) for fives in range(31)}
"""How many decimal places each denominator of a short decimal needs."""


def exact(value: Any, what: str = "The value", error: type[InputError] = OptionError) -> Fraction:
    """Return the exact value of a number, or of text such as `0.1`, `1e-30` or `1/3`."""
    if isinstance(value, Fraction):
        return value
    if isinstance(value, np.generic):
        value = value.item()
    try:
        if isinstance(value, str | Decimal):
            value = str(value).strip().replace("−", "-")
            exponent = _EXPONENT.search(value)
            if len(value) > MAX_DIGITS or (exponent and abs(int(exponent[1])) > MAX_DIGITS):
                raise error(f"{what} has more than {MAX_DIGITS} digits. Write a shorter number.")
        return Fraction(value)
    except (ValueError, TypeError, OverflowError, ZeroDivisionError):
        raise error(f"{what} is {value!r:.60}, not a finite number. Write it like 0.25, 1e-3 or 1/3.") from None


def exact_vector(values: Any, what: str) -> Vector:
    """Read one number, or an array of any shape, as a flat exact vector."""
    values = values.tolist() if hasattr(values, "tolist") else values
    return tuple(exact(value, what, DomainError) for value in np.array(values, dtype=object).flat)


def length_or_share(value: Any, what: str, error: type[InputError] = OptionError) -> tuple[Fraction, bool]:
    """Read a length, or a percentage such as `"4%"` as a fraction of 1. The flag is true for a percentage."""
    if isinstance(value, str) and value.strip().endswith("%"):
        return exact(value.strip()[:-1], what, error) / 100, True
    return exact(value, what, error), False


def exact_text(value: Fraction) -> str:
    """Write a number exactly: as a decimal where that is short, and otherwise as `p/q`."""
    numerator, denominator = value.as_integer_ratio()
    if abs(numerator) < _PLAIN_DIGITS:
        places = _PLACES.get(denominator)
        if places is not None:
            digits = str(abs(numerator) * 10**places // denominator).rjust(places + 1, "0")
            sign = "-" if numerator < 0 else ""
            return sign + (f"{digits[:-places]}.{digits[-places:]}" if places else digits)
    return f"{Decimal(numerator)}/{Decimal(denominator)}"


def bound_text(value: Fraction | float) -> str:
    """Write a bound exactly. It is a float only if it is infinite, and then positive."""
    return exact_text(value) if isinstance(value, Fraction) else "inf"


def shown(value: Fraction) -> str:
    """Write a number exactly if that is short, and otherwise rounded and marked as such."""
    text = exact_text(value)
    return text if len(text) <= _LONGEST_SHOWN else f"≈{to_float(value):.12g}"


def to_float(value: Fraction | float) -> float:
    """Round to the nearest float; past the largest, to infinity."""
    return nearest_float(*value.as_integer_ratio()) if isinstance(value, Fraction) else float(value)


def outward(value: Fraction | float, towards: float) -> float:
    """Round a bound so that it stays one."""
    rounded = to_float(value)
    return rounded if rounded == value or (rounded < value) == (towards < 0) else math.nextafter(rounded, towards)


def json_number(value: Fraction | float) -> float | str:
    """Round for JSON, which has no infinity."""
    rounded = to_float(value)
    return rounded if math.isfinite(rounded) else str(rounded)


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as "1 region" or "2,809 regions"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def short_text(values: Iterable[Fraction | float], most: int = 6) -> str:
    """Write a point for a person: rounded, and cut short after `most` coordinates."""
    texts = [f"{to_float(value):.6g}" for value in values]
    return f"({', '.join(texts if len(texts) <= most else [*texts[: most - 1], '…'])})"
