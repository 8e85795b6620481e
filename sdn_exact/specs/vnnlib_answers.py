"""From a verdict in real arithmetic to an answer that is true of a VNN-LIB 2.0 query, in the query's own types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.sigmoid import SigmoidClaim
from sdn_exact.errors import ModelError
from sdn_exact.formats.vnnlib_declarations import FLOATS
from sdn_exact.formats.vnnlib_types import READ_AS_REAL, nearest
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text, shown
from sdn_exact.model.wording import listed
from sdn_exact.runtime.work import Work
from sdn_exact.specs.proving import prove
from sdn_exact.specs.statements import Specification
from sdn_exact.specs.verdicts import Holds, Undecided, Verdict, Violated
from sdn_exact.specs.vnnlib_binding import BoundQuery, shortest
from sdn_solvers.matrix import Array, Vector

_ROOM = (64, 4)
"""How far inside its comparisons a witness is sought, in units of the last place. Runtimes round differently."""
_SHOWN_ENTRIES = 12


@dataclass(frozen=True, repr=False)
class Satisfied(Violated):
    """A violation of a VNN-LIB 2.0 query.

    Attributes
    ----------
    assignment : dict
        Every declared tensor, flat. If the query is typed, its hidden nodes and outputs are as those types give them.
    is_met_in_floats : bool
        Whether the assertions also hold when the models run in floats.
    """

    assignment: Mapping[str, Vector] = field(default_factory=dict, compare=False)
    is_met_in_floats: bool = True

    @property
    def fails_in_floats(self) -> bool:
        return self.is_met_in_floats

    def to_json(self) -> dict[str, Any]:
        texts = {name: [*map(exact_text, values)] for name, values in self.assignment.items()}
        return super().to_json() | {"assignment": texts}

    def _details(self) -> list[str]:
        lines = [
            f"  {name} = ({listed([*map(shown, x)], ', ', _SHOWN_ENTRIES)})" for name, x in self.assignment.items()
        ]
        details = super()._details()
        return details if len(lines) == 2 else [*details[:-1], "The query's tensors:", *lines, details[-1]]


def answered(bound: BoundQuery, verdict: Verdict, logits: bool, work: Work) -> Verdict:
    claim, types = verdict.claim, bound.types_text
    if isinstance(verdict, Holds) and bound.query.typed is not None:
        cause = f"No input meets the query in real arithmetic, but it is about {types}, where rounding could make one."
        return Undecided(claim, f"{cause} {READ_AS_REAL}")
    if not isinstance(verdict, Violated) or not isinstance(claim, ProgramClaim):
        return verdict
    [point] = verdict.witness
    if bound.query.typed is None:
        values, is_met = bound.values_at(point, logits), bound.is_met_in_floats(point, logits)
        return Satisfied(claim, (point,), verdict.after_sigmoid, assignment=values, is_met_in_floats=is_met)
    try:
        obstacle = bound.obstacle(logits)
        found = None if obstacle else _replaying_with_room(bound, claim, point, work)
    except ModelError as error:
        obstacle, found = str(error).rstrip("."), None
    if found is None:
        cause = obstacle or f"none was found that also meets it in {types}"
        return Undecided(claim, f"An input meets the query in real arithmetic, but {cause}. {READ_AS_REAL}")
    point, tensors = found
    values = {name: shortest(tensors[name]) for name in bound.declared.tensors}
    values |= {name: x for name, x in bound.inputs_at(point).items() if all(map(is_decimal, x))}
    return Satisfied(claim, (point,), verdict.after_sigmoid, assignment=values)


def is_decimal(value: Fraction) -> bool:
    return pow(10, value.denominator.bit_length(), value.denominator) == 0


def _replaying_with_room(
    bound: BoundQuery, claim: ProgramClaim, point: Vector, work: Work
) -> tuple[Vector, dict[str, Array]] | None:
    """Find a violation that meets the query in its types too; if that is quick, one with room for other rounding."""
    found = _replaying(bound, claim, point)
    for room in _ROOM:
        roomy = _tightened(bound, claim, point, room)
        if found and roomy.is_violated_by((found[0],)):
            break
        timeout = min(work.remaining or np.inf, 1 + work.elapsed) if found else work.remaining
        settings: dict[str, Any] = {"workers": work.workers, "scheduler": work.scheduler, "progress": work.progress}
        verdict = prove(claim.network, _Stated(roomy), logits=True, timeout=timeout, **settings)
        if isinstance(verdict, Undecided):
            break
        if isinstance(verdict, Violated) and (better := _replaying(bound, claim, verdict.witness[0])):
            return better
    return found


@dataclass(frozen=True)
class _Stated(Specification):
    claim: ProgramClaim

    def on(self, network: Network, domain: Domain | None) -> ProgramClaim:
        return self.claim


def _replaying(bound: BoundQuery, claim: ProgramClaim, point: Vector) -> tuple[Vector, dict[str, Array]] | None:
    for candidate in dict.fromkeys(_candidates(bound, claim.space, point)):
        if claim.is_violated_by((candidate,)) and (tensors := bound.replayed(candidate)):
            return candidate, tensors
    return None


def _candidates(bound: BoundQuery, space: Domain, point: Vector) -> Iterator[Vector]:
    """Yield points near this one: first a decimal one that stays within its bounds when it is rounded."""
    types = [tensor.type for tensor in bound.declared.inputs for _ in range(tensor.size)]
    inside, rounded = list(point), list(point)
    for index, (variable, base) in enumerate(bound.coordinates.meanings):
        low, x, high = space.lower[index], point[index], space.upper[index]
        if base is None and types[variable] in FLOATS and abs(x) < float(np.finfo(types[variable]).max):
            closest = nearest(x, types[variable])
            steps = [closest, *(np.nextafter(closest, type(closest)(side)) for side in (-np.inf, np.inf))]
            chosen = next((step for step in steps if low <= float(step) <= high), None)
            if chosen is not None:
                rounded[index] = Fraction(float(chosen))
                if chosen != closest or not is_decimal(x):
                    inside[index] = min(max(Fraction(str(chosen)), low), high)
    yield from (tuple(inside), tuple(rounded), point)


def _tightened(bound: BoundQuery, claim: ProgramClaim, point: Vector, room: int) -> ProgramClaim:
    """Move each comparison inwards, unless it is half of an equation, or a bound that rounding cannot cross."""
    unit = max((Fraction(float(np.finfo(name).eps)) for name in bound.declared.types if name in FLOATS), default=0)
    space, is_sigmoid = claim.space, isinstance(claim, SigmoidClaim)
    input_size = max(map(abs, space.lower + space.upper))
    outputs = [] if is_sigmoid else [abs(y) for values in bound.exact_at(point).values() for y in values]
    output_size = max([Fraction(1), *outputs])
    stated, steps = {form for step in claim.program.truths for form in step.forms}, list(claim.program.steps)
    for position, step in enumerate(steps):
        if step.kind not in (">", ">=") or (step.kind == ">=" and -step.forms[0] in stated):
            continue
        [form] = step.forms
        read = form.variables
        if read[-1] >= len(space):
            if is_sigmoid and len(read) > 1:  # Two sigmoids can only be ordered.
                continue
            size = room * output_size
        elif step.kind == ">=" and len(read) == 1 and bound.coordinates.meanings[read[0]][1] is None:
            continue
        else:
            size = min(_ROOM) * input_size
        steps[position] = step._replace(forms=(form - unit * size * sum(abs(form[v]) for v in read),))
    return replace(claim, program=replace(claim.program, steps=tuple(steps)))
