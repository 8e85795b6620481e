"""VNN-LIB: declarations of inputs and outputs, and assertions that together describe a violation."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from sdn_exact.encoding.expressions import Formula, Tape
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.program import UNLIMITED, PartialBox, Program, hull
from sdn_exact.errors import DomainError, FileError
from sdn_exact.formats.text import polling_in_batches, read_text
from sdn_exact.formats.vnnlib_declarations import REAL, Declarations, read_declarations
from sdn_exact.formats.vnnlib_terms import TOKENS_1, TOKENS_2, FormulaReader, Malformed, Term, arguments, terms
from sdn_exact.formats.vnnlib_types import READ_AS_REAL, require_one_type_each
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.runtime.files import PathLike, readable
from sdn_solvers.stopping import polling

MAX_BYTES = 16 * 2**20
_VARIABLE = re.compile(r"([XY])_(0|[1-9][0-9]{0,6})", re.IGNORECASE)
_OPENING = re.compile(r";[^\r\n]*|\(\s*(vnnlib-version|declare-network|declare-const|declare-fun)", re.IGNORECASE)
_DECLARATIONS = ("declare-const", "declare-fun")
_IGNORED = ("set-logic", "set-info", "set-option", "check-sat", "get-model", "exit")


class Unbounded(DomainError):
    """A query leaves an input without a bound."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.cause}. Assert one, or give a domain."


@dataclass(frozen=True, repr=False)
class VnnlibQuery:
    """What a VNN-LIB file says. In `violation`, the variables are the inputs and then the outputs.

    Only version 2 has `declarations`. `typed` holds its assertions, unless they are about real numbers.
    """

    name: str
    inputs: int
    outputs: int
    violation: Formula
    declarations: Declarations | None = None
    typed: tuple[Term, ...] | None = field(default=None, compare=False)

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
        if network is not None and self.declarations and sum(bool(t.node) for t in self.declarations.inputs) > 1:
            raise DomainError("it matches its inputs by their ONNX names. Declare them in order, without those names.")
        box = asserted_box(Tape(self.inputs).program(self.violation), self.name, self.input_names)
        if box is None:
            raise DomainError("its assertions on the inputs contradict each other, so it has no box. Correct them.")
        return box

    @property
    def input_names(self) -> list[str]:
        """Each input as the query writes it, such as X_0 or X[0,1]."""
        return self.declarations.input_names if self.declarations else [f"X_{index}" for index in range(self.inputs)]

    def __repr__(self) -> str:
        return f"<VNN-LIB query {self.name}: {self.inputs} inputs, {self.outputs} outputs>"


def asserted_box(program: Program, query: str, names: Sequence[str]) -> Domain | None:
    """Return a box around the points that a formula allows, or None if its bounds contradict each other."""
    cover = program.cover()
    if cover and _open_side(hull(cover), names):
        from sdn_exact.formats.input_bounds import polytope_cover

        cover = _both(polytope_cover(program), hull(cover))
    if not cover:
        return None
    limits = hull(cover)
    if side := _open_side(limits, names):
        raise Unbounded(f"{query} gives {side} bound")
    return Domain([limits[index][0] for index in range(len(names))], [limits[index][1] for index in range(len(names))])


def _open_side(limits: PartialBox, names: Sequence[str]) -> str | None:
    for index, name in enumerate(names):
        for side, end in zip(("lower", "upper"), limits.get(index, UNLIMITED)):
            if end in UNLIMITED:
                return f"{name} no {side}"
    return None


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


def read_query(path: PathLike, real: bool = True) -> VnnlibQuery:
    file = readable(path, MAX_BYTES)
    return parse_query(read_text(file), file.name, real)


def parse_query(text: str, name: str, real: bool = True) -> VnnlibQuery:
    """Read a query, which messages call `name`. Its decimals are exact. With `real`, its element types are ignored."""
    opening = next((match[1].lower() for match in polling_in_batches(_OPENING.finditer(text)) if match[1]), None)
    try:
        return _version_1(text, name) if opening in (None, *_DECLARATIONS) else _version_2(text, name, real)
    except Malformed as error:
        raise FileError(f"{name}, {error}") from None


def _version_1(text: str, name: str) -> VnnlibQuery:
    commands = terms(text, TOKENS_1)
    inputs, outputs = _declared(commands)
    names = [f"X_{index}" for index in range(inputs)] + [f"Y_{index}" for index in range(outputs)]
    variables = {word: Form.variable(index) for index, word in enumerate(polling_in_batches(names))}
    reader = FormulaReader(lambda term: variables.get(term.word.upper()), ("<", "<=", "=", ">=", ">"))
    asserted = [reader.formula(arguments(term, 1, 1)[0]) for term in commands if term.word == "assert"]
    return VnnlibQuery(name, inputs, outputs, _conjunction(asserted, name))


def _version_2(text: str, name: str, real: bool) -> VnnlibQuery:
    commands = terms(text, TOKENS_2)
    for command in polling(commands):
        _require_command_of_2(command)
    networks = [command for command in commands if command.word == "declare-network"]
    if not networks:
        raise FileError(f"{name} declares no network. Add a declare-network, or check that the file is whole.")
    declared = read_declarations(networks)

    def variable(term: Term) -> Form | None:
        found = declared.entry(term)
        return found and Form.variable(declared.variables[found[0].name][found[1]])

    assertions = tuple(arguments(term, 1, 1)[0] for term in commands if term.word == "assert")
    reader = FormulaReader(variable, ("<", "<=", "==", "=", "!=", ">=", ">"))
    violation = _conjunction([*map(reader.formula, assertions)], name)
    is_real = real or declared.types == [REAL]
    if not is_real:
        if REAL in declared.types:
            raise Malformed(networks[0].line, f"some tensors are real and some are not. Choose one. {READ_AS_REAL}")
        require_one_type_each(assertions, declared)
    inputs, outputs = (sum(tensor.size for tensor in side) for side in (declared.inputs, declared.computed))
    return VnnlibQuery(name, inputs, outputs, violation, declared, None if is_real else assertions)


def _require_command_of_2(command: Term) -> None:
    if command.items is None or command.word not in ("vnnlib-version", "declare-network", "assert", *_IGNORED):
        remedy = "Use declare-network or assert, or ; to comment."
        raise Malformed(command.line, f"{command.word!r:.40} is not a command of VNN-LIB 2.0. {remedy}")
    if command.word == "vnnlib-version" and not re.fullmatch(r"<?2\.[0-9]+>?", arguments(command, 1, 1)[0].word):
        remedy = "Write (vnnlib-version <2.0>), or leave it out of a 1.0 query."
        raise Malformed(command.line, f"the version {command.items[0].word!r:.40} is not known. {remedy}")


def _conjunction(asserted: list[Formula], name: str) -> Formula:
    if not asserted:
        raise FileError(f"{name} asserts nothing. Check that it is a whole VNN-LIB file.")
    return Formula("and", parts=tuple(asserted))


def _declared(commands: list[Term]) -> tuple[int, int]:
    lines: dict[str, dict[int, int]] = {"X": {}, "Y": {}}
    for command in polling(commands):
        if command.items is None or command.word not in (*_DECLARATIONS, "assert", *_IGNORED):
            problem = (
                f"{command.word!r:.40} is not a command of VNN-LIB 1.0. Use declare-const or assert, or ; to comment."
            )
            raise Malformed(command.line, problem)
        if command.word in _DECLARATIONS:
            name, sort = _name_and_sort(command)
            match = _VARIABLE.fullmatch(name.word)
            if not match or sort.word.lower() != "real" or (name.items, sort.items) != (None, None):
                raise Malformed(command.line, "declare inputs like (declare-const X_0 Real), and outputs as Y_0.")
            if int(match[2]) in lines[match[1].upper()]:
                raise Malformed(command.line, f"{name.word} is declared twice. Remove one.")
            lines[match[1].upper()][int(match[2])] = command.line
    for letter, declared in lines.items():
        if missing := set(range(len(declared))) - declared.keys():
            last = max(declared)
            raise Malformed(declared[last], f"{letter}_{last} is declared, but {letter}_{min(missing)} is not. Add it.")
    return len(lines["X"]), len(lines["Y"])


def _name_and_sort(declaration: Term) -> list[Term]:
    if declaration.word == "declare-const":
        return arguments(declaration, 2, 2)
    name, parameters, sort = arguments(declaration, 3, 3)
    if parameters.word != "()":
        raise Malformed(declaration.line, "only constants can be declared. Write (declare-fun X_0 () Real).")
    return [name, sort]
