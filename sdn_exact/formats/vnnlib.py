"""VNN-LIB 1.0: declarations of X_i and Y_j, and assertions that together describe a violation."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from sdn_exact.encoding.expressions import Formula, Tape, all_of, any_of
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.program import UNLIMITED, PartialBox, Program, hull
from sdn_exact.errors import DomainError, FileError, InputError
from sdn_exact.formats.text import polling_in_batches, read_text
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact
from sdn_exact.runtime.files import PathLike, readable
from sdn_solvers.stopping import poll, polling

MAX_BYTES = 16 * 2**20
MAX_NESTING = 100
MAX_NUMBER_BITS = 2**15
_TOKEN = re.compile(r"[()]|[^\s();]+|(?:;[^\r\n]*)?(?:\r\n?|\n)")  # a parenthesis, a word, or the end of a line
_VARIABLE = re.compile(r"([XY])_(0|[1-9][0-9]{0,6})", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_DECLARATIONS = ("declare-const", "declare-fun")
_IGNORED = ("set-logic", "set-info", "set-option", "check-sat", "get-model", "exit")


class _Term(NamedTuple):
    """A word; or, if `items` is not None, a list in parentheses whose first word is `word`."""

    line: int
    word: str
    items: list[_Term] | None = None


class _Malformed(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


@dataclass(frozen=True, repr=False)
class VnnlibQuery:
    """What a VNN-LIB file says. In `violation`, the variables are the inputs and then the outputs."""

    name: str
    inputs: int
    outputs: int
    violation: Formula

    def input_box(self, network: Network | None = None) -> Domain:
        """Return a box around the inputs that the assertions allow, whatever they say of the outputs.

        Parameters
        ----------
        network : Network, optional
            If it is given, the query must declare as many inputs as it has.

        Returns
        -------
        Domain
        """
        if network is not None and self.inputs != network.inputs:
            raise DomainError(f"it declares {self.inputs} inputs. Give a query with the network's {network.inputs}.")
        box = self._asserted_box(Tape(self.inputs).program(self.violation))
        if box is None:
            raise DomainError("its assertions on the inputs contradict each other, so it has no box. Correct them.")
        return box

    def _asserted_box(self, program: Program) -> Domain | None:
        """Return None if the assertions contradict each other."""
        cover = program.cover()
        if cover and self._open_side(hull(cover)):
            from sdn_exact.formats.input_bounds import polytope_cover

            cover = _both(polytope_cover(program), hull(cover))
        if not cover:
            return None
        limits = hull(cover)
        if side := self._open_side(limits):
            raise DomainError(f"{self.name} gives {side} bound. Assert one, or give a domain.")
        return Domain([limits[index][0] for index in range(self.inputs)], [limits[i][1] for i in range(self.inputs)])

    def _open_side(self, limits: PartialBox) -> str | None:
        for index in range(self.inputs):
            for side, end in zip(("lower", "upper"), limits.get(index, UNLIMITED)):
                if end in UNLIMITED:
                    return f"X_{index} no {side}"
        return None

    def __repr__(self) -> str:
        return f"<VNN-LIB query {self.name}: {self.inputs} inputs, {self.outputs} outputs>"


def _both(cover: list[PartialBox], outer: PartialBox) -> list[PartialBox]:
    """Cut each box to `outer`, and leave out those that miss it."""
    boxes = []
    for limits in cover:
        box = dict(limits)
        for index, (low, high) in outer.items():
            least, most = limits.get(index, UNLIMITED)
            box[index] = max(low, least), min(high, most)
        if all(low <= high for low, high in box.values()):
            boxes.append(box)
    return boxes


def read_query(path: PathLike) -> VnnlibQuery:
    file = readable(path, MAX_BYTES)
    return parse_query(read_text(file), file.name)


def parse_query(text: str, name: str) -> VnnlibQuery:
    """Read a query, which messages call `name`. Its decimals are exact."""
    try:
        commands = _terms(text)
        inputs, outputs = _declared(commands)
        names = [f"X_{index}" for index in range(inputs)] + [f"Y_{index}" for index in range(outputs)]
        variables = {word: Form.variable(index) for index, word in enumerate(polling_in_batches(names))}
        asserted = [_formula(_arguments(term, 1, 1)[0], variables) for term in commands if term.word == "assert"]
    except _Malformed as error:
        raise FileError(f"{name}, {error}") from None
    if not asserted:
        raise FileError(f"{name} asserts nothing. Check that it is a whole VNN-LIB file.")
    return VnnlibQuery(name, inputs, outputs, Formula("and", parts=tuple(asserted)))


def _terms(text: str) -> list[_Term]:
    lists: list[tuple[int, list[_Term]]] = [(0, [])]
    number = 1
    for match in polling_in_batches(_TOKEN.finditer(text + "\n")):
        token = match[0]
        if token == "(":
            lists.append((number, []))
            if len(lists) > MAX_NESTING + 1:
                raise _Malformed(number, f"parentheses nest more than {MAX_NESTING} deep. Flatten the formula.")
        elif token[-1] in "\r\n":
            number += 1
        elif token != ")":
            lists[-1][1].append(_Term(number, token))
        elif len(lists) == 1:
            raise _Malformed(number, "this ) closes nothing. Remove it.")
        else:
            opened, items = lists.pop()
            if items and items[0].items is not None:
                raise _Malformed(opened, "a ( must be followed by a command or an operator. Remove the extra pair.")
            lists[-1][1].append(_Term(opened, items[0].word.lower() if items else "()", items[1:]))
    if len(lists) > 1:
        raise _Malformed(lists[1][0], "this ( is never closed. Add a ), or check that the file is whole.")
    return lists[0][1]


def _declared(commands: list[_Term]) -> tuple[int, int]:
    lines: dict[str, dict[int, int]] = {"X": {}, "Y": {}}
    for command in polling(commands):
        if command.items is None or command.word not in (*_DECLARATIONS, "assert", *_IGNORED):
            problem = (
                f"{command.word!r:.40} is not a command of VNN-LIB 1.0. Use declare-const or assert, or ; to comment."
            )
            raise _Malformed(command.line, problem)
        if command.word in _DECLARATIONS:
            name, sort = _name_and_sort(command)
            match = _VARIABLE.fullmatch(name.word)
            if not match or sort.word.lower() != "real" or (name.items, sort.items) != (None, None):
                raise _Malformed(command.line, "declare inputs like (declare-const X_0 Real), and outputs as Y_0.")
            if int(match[2]) in lines[match[1].upper()]:
                raise _Malformed(command.line, f"{name.word} is declared twice. Remove one.")
            lines[match[1].upper()][int(match[2])] = command.line
    for letter, declared in lines.items():
        if missing := set(range(len(declared))) - declared.keys():
            last = max(declared)
            raise _Malformed(
                declared[last], f"{letter}_{last} is declared, but {letter}_{min(missing)} is not. Add it."
            )
    return len(lines["X"]), len(lines["Y"])


def _name_and_sort(declaration: _Term) -> list[_Term]:
    if declaration.word == "declare-const":
        return _arguments(declaration, 2, 2)
    name, parameters, sort = _arguments(declaration, 3, 3)
    if parameters.word != "()":
        raise _Malformed(declaration.line, "only constants can be declared. Write (declare-fun X_0 () Real).")
    return [name, sort]


def _arguments(term: _Term, least: int, most: float = math.inf) -> list[_Term]:
    items = term.items or []
    if not least <= len(items) <= most:
        count = f"{least}{'' if most == least else ' or more'}"
        raise _Malformed(term.line, f"{term.word} has {len(items)} arguments. Give it {count}.")
    return items


def _formula(term: _Term, variables: dict[str, Form]) -> Formula:
    poll()
    word = term.word.lower()
    if term.items is None and word in ("true", "false"):
        return all_of(word == "true")
    if term.items is not None and word in ("and", "or"):
        return (all_of if word == "and" else any_of)([_formula(item, variables) for item in _arguments(term, 1)])
    if term.items is not None and word == "not":
        return ~_formula(_arguments(term, 1, 1)[0], variables)
    if term.items is not None and word == "=>":
        *premises, conclusion = [_formula(item, variables) for item in _arguments(term, 2)]
        return all_of(premises).implies(conclusion)
    if term.items is None or word not in ("<", "<=", "=", ">=", ">"):
        raise _Malformed(term.line, f"{term.word!r:.40} is not a formula. Use and, or, not, =>, <, <=, =, >= or >.")
    gaps = [left - right for left, right in pairwise(_form(item, variables) for item in _arguments(term, 2))]
    signs = {"<": [-1], "=": [1, -1], ">": [1]}[word[0]]
    comparisons = [Formula(">=" if "=" in word else ">", gap * sign) for gap in polling(gaps) for sign in signs]
    return comparisons[0] if len(comparisons) == 1 else all_of(comparisons)


def _form(term: _Term, variables: dict[str, Form]) -> Form:
    poll()
    if term.items is None:
        return variables.get(term.word.upper()) or Form.number(_number(term))
    if term.word not in ("+", "-", "*", "/"):
        raise _Malformed(term.line, f"{term.word!r:.40} is not an arithmetic operator. Use +, -, * or /.")
    first, *rest = [_form(item, variables) for item in _arguments(term, 2 if term.word == "/" else 1)]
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
            raise _Malformed(term.line, "this is not linear. Multiply by numbers only, and divide by nonzero ones.")
        if max(map(int.bit_length, [first.denominator, *first.terms.values()])) > MAX_NUMBER_BITS:
            raise _Malformed(term.line, f"a number here needs more than {MAX_NUMBER_BITS} bits. Use shorter numbers.")
    return first


def _number(term: _Term) -> Fraction:
    if not _NUMBER.fullmatch(term.word):
        raise _Malformed(
            term.line, f"{term.word!r:.40} is neither a number nor a declared name. Declare or correct it."
        )
    try:
        return exact(term.word, "a number")
    except InputError as error:
        raise _Malformed(term.line, str(error)) from None
