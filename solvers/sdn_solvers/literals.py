"""Half-spaces of numbered hyperplanes, their integer codes, and rules made of them."""

from __future__ import annotations

from fractions import Fraction
from typing import Any, NamedTuple


class Literal(NamedTuple):
    """The half-space `sign * form > 0`, or `>= 0` unless `strict`. `hyperplane` is the form's row in a matrix."""

    hyperplane: int
    sign: int
    strict: bool = True

    def negated(self) -> Literal:
        return Literal(self.hyperplane, -self.sign, not self.strict)

    def holds(self, value: Fraction | int) -> bool:
        return self.sign * value > 0 or (value == 0 and not self.strict)


def row_code(hyperplane: Any, sign: Any) -> Any:
    """Return 2·hyperplane, plus 1 for the negative side. Like `sign_of`, it takes integers or arrays of them."""
    return 2 * hyperplane + (sign < 0)


def sign_of(code: Any) -> Any:
    """Return the side, 1 or -1, that a row code names. Its hyperplane is `code >> 1`, and its opposite `code ^ 1`."""
    return 1 - 2 * (code & 1)


def code_of(literal: Literal) -> int:
    return 2 * literal.hyperplane + (literal.sign < 0)  # `row_code`, without a call in the checker's inner loops


def literal_of(code: int) -> Literal:
    return Literal(code >> 1, sign_of(code))


Clause = tuple[Literal, ...]


class Rules(NamedTuple):
    """A point meets these iff all `rows` (explicit) hold, and a literal of each of the `clauses` (implicit)."""

    rows: tuple[Literal, ...]
    clauses: tuple[Clause, ...] = ()
