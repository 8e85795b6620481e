"""What a VNN-LIB 2.0 query's assertions mean in its own element types, where every number and every step rounds."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from sdn_exact.formats.vnnlib_declarations import FLOATS, REAL, WHOLE, Declarations
from sdn_exact.formats.vnnlib_terms import Malformed, Term, number
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS |= {"=": operator.eq, "==": operator.eq, "!=": operator.ne}
READ_AS_REAL = "To read the query in real arithmetic, add --real (real=True)."


def nearest(value: Fraction, element: str) -> Any:
    """Round to the nearest number of a float type, or take a whole number as it is. Raises OverflowError."""
    kind = np.dtype(element).type
    if element not in FLOATS:
        return kind(int(value))
    with np.errstate(over="ignore", under="ignore"):
        guess = kind(to_float(value))  # Rounding twice can miss by one step.
        around = [guess, *(np.nextafter(guess, kind(side)) for side in (-np.inf, np.inf))]
    if not np.isfinite(guess):
        raise OverflowError
    return min(filter(np.isfinite, around), key=lambda candidate: abs(Fraction(float(candidate)) - value))


def require_one_type_each(assertions: Sequence[Term], declarations: Declarations) -> None:
    """Refuse a comparison that has no one type to be evaluated in."""
    for comparison in (found for assertion in assertions for found in _comparisons(assertion)):
        types = _types(comparison, declarations)
        if len(types) > 1:
            problem = f"this compares {' with '.join(types)}, and VNN-LIB converts no types. {READ_AS_REAL}"
            raise Malformed(comparison.line, problem)
        if types and types[0] in WHOLE:
            for leaf in _leaves(comparison):
                if declarations.entry(leaf) is None and number(leaf).denominator != 1:
                    raise Malformed(leaf.line, f"{leaf.word:.40} is no {types[0]}. {READ_AS_REAL}")


def holds_in_its_types(assertion: Term, declarations: Declarations, tensors: Mapping[str, Array]) -> bool:
    """Evaluate an assertion on flat tensors. Raises ArithmeticError if a number leaves the range of its type."""
    poll()
    if assertion.items is None:
        return assertion.word.lower() == "true"
    if assertion.word in _COMPARISONS:
        [element] = _types(assertion, declarations) or [REAL]
        with np.errstate(all="raise", under="ignore"):
            sides = [_value(side, element, declarations, tensors) for side in assertion.items]
        return all(_COMPARISONS[assertion.word](left, right) for left, right in pairwise(sides))
    truths = [holds_in_its_types(part, declarations, tensors) for part in assertion.items]
    if assertion.word == "=>":
        return truths[-1] or not all(truths[:-1])
    return {"and": all(truths), "or": any(truths), "not": not truths[0]}[assertion.word]


def _value(term: Term, element: str, declarations: Declarations, tensors: Mapping[str, Array]) -> Any:
    if term.items is not None:
        operands = [_value(item, element, declarations, tensors) for item in term.items]
        if element == "bool" or (term.word == "/" and element in WHOLE):
            raise ArithmeticError
        return -operands[0] if term.word == "-" and len(operands) == 1 else reduce(_ARITHMETIC[term.word], operands)
    if found := declarations.entry(term):
        return tensors[found[0].name][found[1]]
    return number(term) if element in (REAL, "bool") else nearest(number(term), element)


def _types(comparison: Term, declarations: Declarations) -> list[str]:
    entries = filter(None, map(declarations.entry, _leaves(comparison)))
    return list(dict.fromkeys(tensor.type for tensor, _ in entries))


def _comparisons(term: Term) -> Iterator[Term]:
    poll()
    if term.word in _COMPARISONS:
        yield term
    else:
        for item in term.items or ():
            yield from _comparisons(item)


def _leaves(term: Term) -> Iterator[Term]:
    if term.items is None:
        yield term
    for item in term.items or ():
        yield from _leaves(item)
