"""The values that a proof's records are made of. docs/proof-format.md defines them."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from sdn_exact.model.domain import Domain
from sdn_exact.obligations.rejection import need
from sdn_solvers.literals import Literal

FORMAT, VERSION = "sdn-exact proof", 1
MAX_NUMBER_CHARACTERS = 200_000

ProofRecord = dict[str, Any]
"""One line of a proof, or a JSON object within it."""


def integers(values: Any) -> list[int]:
    """Read a list of integers, of which the long ones are hexadecimal text."""
    need(
        isinstance(values, list) and (kinds := set(map(type, values))) <= {int, str}, "a list of integers is malformed"
    )
    if str not in kinds:
        return values
    need(all(len(one) <= MAX_NUMBER_CHARACTERS for one in values if type(one) is str), "a number is too long")
    return [int(one, 16) if type(one) is str else one for one in values]


def rationals(values: Any, count: int) -> list[Fraction]:
    """Read `count` numerators followed by their denominator."""
    *numerators, denominator = integers(values)
    need(len(numerators) == count, "a point or a box has the wrong number of coordinates")
    return [Fraction(numerator, denominator) for numerator in numerators]


def cube_point(values: Any, dimension: int) -> list[int]:
    """Read a point of the closed cube: its numerators, followed by their positive denominator."""
    point = integers(values)
    need(len(point) == dimension + 1 and 0 < point[-1] >= max(map(abs, point)), "a point is outside the domain")
    return point


def index(value: Any, count: int) -> int:
    if type(value) is not int or not 0 <= value < count:
        raise ValueError("not an index")
    return value


def sign_of(code: int) -> int:
    """The code 2h stands for the positive side of hyperplane h, and 2h + 1 for its negative side."""
    return -1 if code & 1 else 1


def literal_of(code: int) -> Literal:
    need(type(code) is int and code >= 0, "a rule's code is not a natural number")
    return Literal(code >> 1, sign_of(code))


def read_domain(stated: ProofRecord) -> Domain:
    """Read a domain. Its names are left out, since nothing ties them to the network."""
    integer, groups = stated.get("integer", []), stated.get("one_hot", [])
    if any(type(entry) is not int for marked in (integer, *groups) for entry in marked):
        raise ValueError("a marked input is not an index")
    return Domain(stated["lower"], stated["upper"], None, integer, groups, stated.get("constraints", ()))
