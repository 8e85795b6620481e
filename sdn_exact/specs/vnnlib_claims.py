"""A VNN-LIB 2.0 query as one formula, which runs each of its networks on the coordinates of one box."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from sdn_exact.encoding.expressions import Formula, Tape, all_of
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.program import KEEPS_ORDER, UNLIMITED, Program, ProgramClaim, hull
from sdn_exact.encoding.steps import Step
from sdn_exact.errors import DomainError
from sdn_exact.formats.vnnlib import VnnlibQuery, asserted_box
from sdn_exact.formats.vnnlib_declarations import WHOLE, Declarations
from sdn_exact.formats.vnnlib_models import Implementation, Part
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_solvers.stopping import polling

_RANGES = {"bool": (0, 1)} | {f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32)}
_RANGES |= {f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32)}


@dataclass(frozen=True)
class Coordinates:
    """`inputs` gives each declared input as a form of the box's coordinates.

    A coordinate has an input, and perhaps a base: it is then that input's offset from the base.
    """

    inputs: list[Form]
    meanings: list[tuple[int, int | None]]


@dataclass(frozen=True)
class QueryFormula:
    """A query, with a model for each network that it declares."""

    query: VnnlibQuery
    declared: Declarations
    models: tuple[Implementation, ...]

    @property
    def network(self) -> Network:
        return self.models[0].whole.network

    @cached_property
    def truths(self) -> tuple[Step, ...]:
        """The assertions, about the declared variables. An integer input also keeps to the range of its type."""
        ranges = [
            Formula(">=", (Form.variable(variable) - end) * sign)
            for tensor in self.declared.inputs
            for end, sign in zip(_RANGES.get(tensor.type, ()), (1, -1))
            for variable in self.declared.variables[tensor.name]
        ]
        return Tape(0).program(all_of(self.query.violation, ranges) if ranges else self.query.violation).steps

    def arguments(self, model: Implementation, part: Part) -> list[list[int]]:
        """Return the declared inputs that each run of a part reads."""
        return (part.arguments + self.declared.variables[model.declared.inputs[0].name].start).tolist()

    @cached_property
    def _owners(self) -> list[int]:
        """For each declared input, the number of its network."""
        return [n for n, model in enumerate(self.models) for _ in range(model.whole.arguments.size)]

    @cached_property
    def _integers(self) -> set[int]:
        return {v for t in self.declared.inputs if t.type in WHOLE for v in self.declared.variables[t.name]}

    @cached_property
    def coordinates(self) -> Coordinates:
        """Write an input that must stay near one of an earlier network as that plus an offset.

        A fixed offset needs no coordinate, and a small one keeps the two runs' relaxations close.
        """
        bases, inputs, meanings = self._bases(), dict[int, Form](), list[tuple[int, int | None]]()
        for variable in polling(v for m in self.models for row in self.arguments(m, m.whole) for v in row):
            base, fixed = bases.get(variable, (None, None))
            inputs[variable] = Form({}) if base is None else inputs[base]
            if fixed is None:
                inputs[variable] += Form.variable(len(meanings))
                meanings.append((variable, base))
            else:
                inputs[variable] += fixed
        return Coordinates([inputs[variable] for variable in range(len(inputs))], meanings)

    def _bases(self) -> dict[int, tuple[int, Fraction | None]]:
        """Choose, for some inputs, the earlier one that they are nearest to. Give the offset too, if it is fixed."""
        gaps: dict[tuple[int, int], tuple[Fraction | float, Fraction | float]] = {}
        for form in _required(self.truths):
            if len(form.variables) == 2 and form.variables[1] < self.query.inputs:
                base, variable = form.variables
                if self._owners[base] < self._owners[variable] and form[base] == -form[variable]:
                    (low, high), edge = gaps.get((variable, base), UNLIMITED), -form[ONE] / form[variable]
                    gaps[variable, base] = (max(low, edge), high) if form[variable] > 0 else (low, min(high, edge))
        # The box of a base and an offset reaches past that of the input, and a file that clips would forbid it.
        may_overreach = not any(model.whole.network.input_limits for model in self.models)
        bases: dict[int, tuple[int, Fraction | None]] = {}
        for (variable, base), (low, high) in sorted(gaps.items(), key=lambda gap: _width(*gap[1])):
            whole = self._integers.intersection((variable, base))
            if low == high and (low == 0 or may_overreach) and (not whole or (len(whole) == 2 and low == 0)):
                bases.setdefault(variable, (base, Fraction(low)))
            elif low < high and may_overreach and not whole and (_width(low, high) < math.inf or 0 in (low, high)):
                bases.setdefault(variable, (base, None))
        return bases

    def claim(self, network: Network, domain: Domain | None) -> ProgramClaim:
        """`network` is the first model's, with the user's names and decision rule."""
        program = self._program(network)
        if program.variables == network.inputs:
            box = space = self._own_box(network, program, domain)
        elif domain is None:
            space = self._space(program)
            box = network.box(self._reach([m for m in self.models if is_same(m.whole.network, network)], space))
        else:
            raise DomainError(
                f"{self.query.name} has {program.variables} independent inputs and the network has {network.inputs}, "
                "so a domain cannot narrow it. Assert the bounds in the query."
            )
        for model in self.models:
            if model.whole.network.input_limits:
                model.whole.network.box(self._reach([model], space))
        return ProgramClaim(network, box, space, program)

    def _reach(self, models: Sequence[Implementation], space: Domain) -> Domain:
        """Return a box that holds the inputs of some models, wherever the query is met."""
        forms, cover = self.coordinates.inputs, Program(self.query.inputs, self.truths).cover()
        asserted = hull(cover) if cover else {}

        def ends(variable: int) -> list[Fraction | float]:
            low, high = forms[variable].at(space.lower), forms[variable].at(space.upper)  # No weight is negative.
            return [min(max(end, low), high) for end in asserted.get(variable, UNLIMITED)]

        axes = [[*map(ends, axis)] for axis in zip(*(row for m in models for row in self.arguments(m, m.whole)))]
        return Domain([min(map(min, axis)) for axis in axes], [max(map(max, axis)) for axis in axes])

    def _own_box(self, network: Network, program: Program, domain: Domain | None) -> Domain:
        """Return the box, where its coordinates are the network's inputs."""
        if domain is not None:
            box = narrowed(network.box(domain), program, self.query.name)
            return network.box(box.with_marks({*box.integer, *self._whole_coordinates}, box.one_hot))
        box = self._space(program)
        has_names = network.input_names or (network.domain and network.domain.names)
        return network.box(Domain(box.lower, box.upper, integer=box.integer) if has_names else box)

    @property
    def _whole_coordinates(self) -> list[int]:
        return [index for index, (variable, _) in enumerate(self.coordinates.meanings) if variable in self._integers]

    def _space(self, program: Program) -> Domain:
        inputs, meanings = self.declared.input_names, self.coordinates.meanings
        names = [inputs[variable] + ("" if base is None else f" - {inputs[base]}") for variable, base in meanings]
        if box := asserted_box(program, self.query.name, names):
            return Domain(box.lower, box.upper, names, self._whole_coordinates)
        anywhere = {
            variable: value
            for model in self.models
            for row in self.arguments(model, model.whole)
            for variable, value in zip(row, any_point(model.whole.network).lower)
        }
        point = [anywhere[variable] for variable, _ in meanings]
        return Domain(point, point, names)

    def _program(self, network: Network) -> Program:
        read = {variable for step in self.truths for variable in step.reads}
        values, count = dict(enumerate(self.coordinates.inputs)), len(self.coordinates.meanings)
        calls, whole_runs = list[Step](), list[range]()
        for model in self.models:
            tensors = [(self.declared.variables[name], *source) for name, source in model.tensors.items()]
            wanted = [part for variables, part, _ in tensors if not read.isdisjoint(variables)]
            whole_runs.append(range(len(calls), len(calls) + len(model.whole.arguments)))
            for part in dict.fromkeys([model.whole, *wanted]):
                for variables, source, places in tensors:
                    if source is part:
                        values.update(zip(variables, map(Form.variable, (places + count).tolist())))
                for row in self.arguments(model, part):
                    calls.append(_call(part.network, tuple(values[variable] for variable in row), network))
                    count += part.network.outputs
        truths = (_substituted(step, values) for step in polling(self.truths))
        ties = [
            tie
            for later, earlier in self._neighbours().items()
            for tie in zip(*(whole_runs[n] for n in (earlier, later)))
        ]
        return Program(len(self.coordinates.meanings), (*calls, *truths), tuple(ties) if len(calls) > 1 else None)

    def _neighbours(self) -> dict[int, int]:
        """For each network whose inputs some comparison relates to those of an earlier one, give the first of those."""
        earlier: dict[int, int] = {}
        for step in self.truths:
            owners = sorted({self._owners[variable] for variable in step.reads if variable < self.query.inputs})
            for later in owners[1:]:
                earlier[later] = min(owners[0], earlier.get(later, later))
        return dict(sorted(earlier.items()))


def _required(truths: Sequence[Step]) -> Iterator[Form]:
    """Yield forms that are at least 0 wherever the last truth holds."""
    pending = [truths[-1]]
    while pending:
        step = pending.pop()
        yield from step.forms
        if step.kind == "and" or len(step.parts) == 1:
            pending += [truths[part] for part in reversed(step.parts)]


def _width(low: Fraction | float, high: Fraction | float) -> Fraction | float:
    return math.inf if low in UNLIMITED or high in UNLIMITED else high - low


def _substituted(truth: Step, values: dict[int, Form]) -> Step:
    forms = tuple(form.substituted(values) for form in truth.forms)
    if forms and forms[0].is_constant:
        return Step("and" if forms[0][ONE] > 0 or (truth.kind == ">=" and not forms[0].terms) else "or")
    return truth._replace(forms=forms)


def _call(network: Network, arguments: tuple[Form, ...], under_test: Network) -> Step:
    if is_same(network, under_test):
        return Step("run", arguments)
    # Behind a label the formula reads none of the outputs, and a proof can name no such operator.
    return Step(
        "apply", arguments, network=network if network.dropped in KEEPS_ORDER else network.replace(dropped=None)
    )


def is_same(network: Network, other: Network) -> bool:
    return (network.hash, network.dropped) == (other.hash, other.dropped)


def narrowed(domain: Domain, program: Program, query: str) -> Domain:
    """Cut a domain to the bounds that a query asserts."""
    cover = program.cover()
    if not cover:  # The assertions contradict each other, so any box will do.
        return domain
    limits = hull(cover)
    lower, upper = zip(*(limits.get(index, UNLIMITED) for index in range(len(domain))))
    try:
        return domain.with_bounds([*map(max, lower, domain.lower)], [*map(min, upper, domain.upper)])
    except DomainError:
        raise DomainError(f"The domain and the bounds in {query} share no input. Check both.") from None


def any_point(network: Network) -> Domain:
    """Return a domain for a query that no input meets."""
    limits = network.input_limits or [(None, None)] * network.inputs
    point = [next((end for end in ends if end is not None), 0) for ends in limits]
    return Domain(point, point)
