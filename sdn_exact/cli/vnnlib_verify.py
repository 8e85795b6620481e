"""`sdn-exact-vnnlib verify`: decide a query, and give the answer as the VNN-LIB standard writes it."""

import argparse
import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.vnnlib_options import named_files
from sdn_exact.encoding.expressions import Tape, all_of
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.program import KEEPS_ORDER
from sdn_exact.errors import FileError, OptionError, Stopped
from sdn_exact.formats.load import load
from sdn_exact.formats.vnnlib import Unbounded
from sdn_exact.formats.vnnlib_declarations import FLOATS, REAL, Tensor, shape_text
from sdn_exact.formats.vnnlib_models import after
from sdn_exact.formats.vnnlib_types import nearest
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text, to_float
from sdn_exact.runtime.files import replacing, writable
from sdn_exact.specs.proving import prove
from sdn_exact.specs.verdicts import Holds, Undecided, Verdict, Violated
from sdn_exact.specs.vnnlib import Vnnlib, load_vnnlib
from sdn_exact.specs.vnnlib_answers import Satisfied, is_decimal
from sdn_exact.specs.vnnlib_binding import shortest
from sdn_solvers.matrix import Vector
from sdn_solvers.messages import say

_Assignment = list[tuple[Tensor, Vector]]
_REACHES = (2, 2**10, 2**20)
"""How far an unbounded input is searched, as multiples of the largest number in the query."""


def verify(args: argparse.Namespace, invocation: Invocation) -> None:
    folder = args.serialise_assignments
    try:
        with invocation.overtime():
            query, network = _read(args)
        invocation.check_outputs()
        if folder is not None:
            _make_folder(Path(folder))
        verdict = _decide(network, query, args.logits, invocation)
    except Stopped as stop:
        return _give_up(str(stop), invocation)
    if isinstance(verdict, Undecided):
        return _give_up(verdict.reason, invocation)
    if isinstance(verdict, Violated):
        assignment = _assignment(query, verdict, args.logits)
        if folder is not None:
            invocation.write(folder, lambda name: _serialise(assignment, Path(name)))
        is_written = folder is not None and not invocation.failures
        invocation.print("\n".join(["sat", *(() if is_written else _lines(assignment))]))
    else:
        invocation.print("unsat")
    if isinstance(verdict, Holds | Violated):
        invocation.write_in_time(args.proof, lambda path: verdict.proof().save(path))


def _read(args: argparse.Namespace) -> tuple[Vnnlib, Network]:
    files, query = named_files(args), load_vnnlib(args.query, real=args.real)
    if query.declarations is not None:
        query = query.with_networks(files)
        return query, query.first_network()
    if len(files) != 1:
        raise OptionError(f"{query.name} is VNN-LIB 1.0, which has one network. Give --network NAME=FILE once.")
    return query, load(*files.values())


def _decide(network: Network, query: Vnnlib, logits: bool, invocation: Invocation) -> Verdict:
    """The standard lets an input be unbounded. A witness within any bounds still answers such a query."""
    try:
        return prove(network, query, logits=logits, **invocation.running())
    except Unbounded as open_side:
        cause = open_side.cause
    for bounded in _within_growing_bounds(query):
        verdict = prove(network, bounded, logits=logits, **invocation.running())
        if isinstance(verdict, Violated):
            return verdict
        invocation.clock.check()
    return Undecided(verdict.claim, f"No witness was found, and {cause}, which a proof needs. Assert one.")


def _within_growing_bounds(query: Vnnlib) -> Iterator[Vnnlib]:
    tape = Tape(query.inputs)
    forms = [form for step in tape.program(query.violation).steps for form in step.forms]
    size = 1 + math.ceil(max((abs(form[ONE] / form[v]) for form in forms for v in form.variables), default=0))
    for factor in _REACHES:
        bounds = [(x >= -size * factor) & (x <= size * factor) for x in tape.variables]
        yield replace(query, violation=all_of(query.violation, bounds))


def _give_up(reason: str, invocation: Invocation) -> None:
    clock = invocation.clock
    if clock.timeout is not None and clock.elapsed >= clock.timeout:
        invocation.print("timed-out")
    else:
        invocation.print("unknown")
        say(f"sdn-exact: {reason}")


def _assignment(query: Vnnlib, verdict: Violated, logits: bool) -> _Assignment:
    """Return each tensor, with the type that it was read in, and its values."""
    if query.declarations is not None and isinstance(verdict, Satisfied):
        tensors = query.declarations.tensors.values()
        return [(Tensor(t.name, t.type if query.typed else REAL, t.shape), verdict.assignment[t.name]) for t in tensors]
    network, [inputs], [outputs] = verdict.claim.network, verdict.counterexample, verdict.runs.outputs
    if network.dropped in KEEPS_ORDER and not logits:
        outputs = shortest(after(network.dropped, np.array([*map(to_float, outputs)])))
    sides = ("X", inputs[: query.inputs]), ("Y", outputs[: query.outputs])
    return [(Tensor(f"{letter}_{i}", REAL, ()), (value,)) for letter, values in sides for i, value in enumerate(values)]


def _lines(assignment: _Assignment) -> Iterator[str]:
    for tensor, values in assignment:
        yield f"{tensor.name} {tensor.type} {shape_text(tensor.shape)}"
        for value in values:
            yield _number(value) if tensor.type in (REAL, *FLOATS) else str(value)


def _number(value: Fraction) -> str:
    """Write a number exactly: as a plain decimal if it is one, and otherwise as p/q."""
    if not is_decimal(value):
        return exact_text(value)
    places = value.denominator.bit_length()
    digits = str(Decimal(abs(value.numerator) * 10**places // value.denominator)).rjust(places + 1, "0")
    return f"{'-' if value < 0 else ''}{digits[:-places]}.{digits[-places:].rstrip('0') or '0'}"


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from None


def _serialise(assignment: _Assignment, folder: Path) -> None:
    """ONNX has no real type, so a real tensor is written as the nearest float64 values."""
    from sdn_exact.formats.onnx.tensors import serialised

    files = [writable(folder / f"{tensor.name}.pb") for tensor, _ in assignment]
    for file, (tensor, values) in zip(files, assignment):
        entries = [to_float(x) if tensor.type == REAL else nearest(x, tensor.type) for x in values]
        with replacing(file) as scratch:
            scratch.write_bytes(serialised(tensor.name, np.array(entries).reshape(tensor.shape)))
