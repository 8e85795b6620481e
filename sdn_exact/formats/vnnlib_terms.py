"""The terms that both versions of VNN-LIB are written in, and the exact formulas that they stand for."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from sdn_exact.encoding.expressions import Formula, all_of
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.errors import InputError
from sdn_exact.formats.text import polling_in_batches
from sdn_exact.model.numbers import exact
from sdn_solvers.stopping import poll, polling

MAX_NESTING = 100
MAX_NUMBER_BITS = 2**15
_LINE_END = r"(?:;[^\r\n]*)?(?:\r\n?|\n)"
TOKENS_1 = re.compile(rf"[()]|[^\s();]+|{_LINE_END}")
"""A parenthesis, a word, or the end of a line."""
TOKENS_2 = re.compile(rf'[()]|"(?:[^"\\\r\n]|\\.)*+"?|[^\s();"\[]+(?:\s*+\[[^][();"]*+\])?|{_LINE_END}|\[')
"""Also text in quotes. A word takes in the brackets after it, as in `X[0, 1]` and `real [2, 2]`."""
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_SHORT_DECIMAL = re.compile(r"(-?[0-9]{1,40})\.([0-9]{0,40})")
_ORDERS = {"<": ">", "<=": ">=", ">": ">", ">=": ">="}


class Term(NamedTuple):
    """A word; or, if `items` is not None, a list in parentheses whose first word is `word`."""

    line: int
    word: str
    items: list[Term] | None = None


_new_term: Callable[[tuple[int, str, list[Term] | None]], Term] = partial(tuple.__new__, Term)  # twice as quick


class Malformed(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def terms(text: str, tokens: re.Pattern[str]) -> list[Term]:
    lists: list[tuple[int, list[Term]]] = [(0, [])]
    number = 1
    for token in polling_in_batches(map(itemgetter(0), tokens.finditer(text + "\n"))):
        if token == "(":
            lists.append((number, []))
            if len(lists) > MAX_NESTING + 1:
                raise Malformed(number, f"parentheses nest more than {MAX_NESTING} deep. Flatten the formula.")
        elif token[-1] in "\r\n":
            number += 1
        elif token != ")":
            lists[-1][1].append(_new_term((number, token, None)))
            if token[-1] == "]":
                number += token.count("\n") or token.count("\r")
        elif len(lists) == 1:
            raise Malformed(number, "this ) closes nothing. Remove it.")
        else:
            opened, items = lists.pop()
            if items and items[0].items is not None:
                raise Malformed(opened, "a ( must be followed by a command or an operator. Remove the extra pair.")
            lists[-1][1].append(_new_term((opened, items[0].word.lower() if items else "()", items[1:])))
    if len(lists) > 1:
        raise Malformed(lists[1][0], "this ( is never closed. Add a ), or check that the file is whole.")
    return lists[0][1]


def arguments(term: Term, least: int, most: float = math.inf) -> list[Term]:
    items = term.items or []
    if not least <= len(items) <= most:
        count = f"{least}{'' if most == least else ' or more' if most == math.inf else f' or {most}'}"
        raise Malformed(term.line, f"{term.word} has {len(items)} arguments. Give it {count}.")
    return items


def number(term: Term) -> Fraction:
    if not _NUMBER.fullmatch(term.word):
        raise Malformed(term.line, f"{term.word!r:.40} is neither a number nor a declared name. Declare or correct it.")
    try:
        return exact(term.word, "a number")
    except InputError as error:
        raise Malformed(term.line, str(error)) from None


@dataclass(frozen=True)
class FormulaReader:
    """`variable` gives the form of a word that names one, and otherwise None."""

    variable: Callable[[Term], Form | None]
    comparisons: tuple[str, ...]
    _gaps: dict[tuple[str, str], Form] = field(default_factory=dict, init=False)

    def formula(self, term: Term) -> Formula:
        poll()
        word, items = term.word.lower(), term.items
        if word in _ORDERS and items and len(items) == 2 and items[0].items is items[1].items is None:
            return Formula(_ORDERS[word], self._gap(*(items if word[0] == ">" else items[::-1])))
        if term.items is None and word in ("true", "false"):
            return all_of(word == "true")
        if term.items is not None and word in ("and", "or"):
            return Formula(word, None, tuple(map(self.formula, arguments(term, 1))))
        if term.items is not None and word == "not":
            return ~self.formula(arguments(term, 1, 1)[0])
        if term.items is not None and word == "=>":
            *premises, conclusion = map(self.formula, arguments(term, 2))
            return all_of(premises).implies(conclusion)
        if term.items is None or word not in self.comparisons:
            *others, last = self.comparisons
            remedy = f"Use and, or, not, =>, {', '.join(others)} or {last}."
            raise Malformed(term.line, f"{term.word!r:.40} is not a formula. {remedy}")
        if word == "!=":
            return ~self._chain("=", arguments(term, 2, 2))
        return self._chain(word, arguments(term, 2))

    def _gap(self, larger: Term, smaller: Term) -> Form:
        """Subtract two words. Most of a long query is such comparisons, and alternatives repeat them."""
        if (gap := self._gaps.get((larger.word, smaller.word))) is None:
            gap = self._bound(larger, smaller, 1) or self._bound(smaller, larger, -1)
            gap = self._gaps[larger.word, smaller.word] = gap or self.form(larger) - self.form(smaller)
        return gap

    def _bound(self, name: Term, decimal: Term, sign: int) -> Form | None:
        """Return sign · (name - decimal), if they are a variable and a short decimal."""
        if (digits := _SHORT_DECIMAL.fullmatch(decimal.word)) is None or (variable := self.variable(name)) is None:
            return None
        [index], power = variable.terms, 10 ** len(digits[2])
        return Form({index: sign * power, ONE: -sign * int(digits[1] + digits[2])}, power)

    def _chain(self, word: str, sides: list[Term]) -> Formula:
        gaps = [left - right for left, right in pairwise(map(self.form, sides))]
        signs = {"<": [-1], "=": [1, -1], ">": [1]}[word[0]]
        comparisons = [Formula(">=" if "=" in word else ">", gap * sign) for gap in polling(gaps) for sign in signs]
        return comparisons[0] if len(comparisons) == 1 else all_of(comparisons)

    def form(self, term: Term) -> Form:
        poll()
        if term.items is None:
            return self.variable(term) or Form.number(number(term))
        if term.word not in ("+", "-", "*", "/"):
            raise Malformed(term.line, f"{term.word!r:.40} is not an arithmetic operator. Use +, -, * or /.")
        first, *rest = map(self.form, arguments(term, 2 if term.word == "/" else 1))
        if term.word == "-" and not rest:
            return -first
        for form in polling(rest):
            if term.word in ("+", "-"):
                first = first + form if term.word == "+" else first - form
            elif term.word == "*" and (first.is_constant or form.is_constant):
                first = first * form[ONE] if form.is_constant else form * first[ONE]
            elif term.word == "/" and form.is_constant and form.terms:
                first *= 1 / form[ONE]
            else:
                raise Malformed(term.line, "this is not linear. Multiply by numbers only, and divide by nonzero ones.")
            if max(map(int.bit_length, [first.denominator, *first.terms.values()])) > MAX_NUMBER_BITS:
                problem = f"a number here needs more than {MAX_NUMBER_BITS} bits. Use shorter numbers."
                raise Malformed(term.line, problem)
        return first
