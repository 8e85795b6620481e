"""Claims that users write themselves, as straight-line programs: hyperproperties and VNN-LIB queries.

*Values* are numbered from 0: the coordinates of the box, then the results of the steps. *Truths* are numbered apart.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from sdn_exact.encoding.auxiliary import tie_in_turn
from sdn_exact.encoding.circuit import TRUE, Circuit, Condition
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.limits import Allowance, NumberLimit, added_bits
from sdn_exact.encoding.query import Claim, Query, Witness
from sdn_exact.encoding.runs import Run
from sdn_exact.encoding.steps import Step
from sdn_exact.encoding.twins import tie_matching
from sdn_exact.encoding.wording import formula_text
from sdn_exact.errors import DomainError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.wording import name_text
from sdn_solvers.matrix import Vector

MAX_CASES = 256
"""Part of the proof format: it decides which cases a formula has."""
KEEPS_ORDER = ("Sigmoid", "Softmax", "LogSoftmax")

PartialBox = dict[int, tuple[Fraction | float, Fraction | float]]
"""The lower and upper limits of some coordinates. Only an infinite limit is a float."""
UNLIMITED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Program:
    """The last truth is the violation: the claim is that it holds nowhere.

    `ties` has the positions of pairs of steps whose networks are tied neuron by neuron. If it is None, each run is
    tied to the one before. Ties are no part of the meaning.
    """

    variables: int
    steps: tuple[Step, ...]
    ties: tuple[tuple[int, int], ...] | None = None

    @cached_property
    def truths(self) -> list[Step]:
        return [step for step in self.steps if step.is_truth]

    @cached_property
    def runs(self) -> list[int]:
        """The positions of the steps that run the network under test."""
        return [position for position, step in enumerate(self.steps) if step.kind == "run"]

    @cached_property
    def size(self) -> int:
        """Count the terms that the program is written with."""
        terms = sum(len(step.parts) + sum(len(form.terms) for form in step.forms) for step in self.steps)
        stages = (stage for step in self.steps if step.network for stage in step.network.stages)
        return self.variables + terms + sum(math.prod(stage.affine.matrix.shape) for stage in stages)

    def cover(self) -> list[PartialBox]:
        """Return boxes that hold every violation, judging by the comparisons of single coordinates with numbers."""
        covers: list[list[PartialBox]] = []
        # Bounds that are joined one at a time make a box each, with a side for every input of the network.
        inputs = len(self.steps[self.runs[0]].forms) if self.runs else 0
        allowance = Allowance(self.size * (1 + inputs // 64))
        for step in self.truths:
            parts = [covers[part] for part in step.parts]
            for part in parts:
                allowance.spend(len(part) + sum(map(len, part)))
            if step.kind == "and":
                covers.append(_meet(parts, allowance))
            elif step.kind == "or":
                union = [limits for part in parts for limits in part]
                covers.append([hull(union)] if {} in union or len(union) > MAX_CASES else union)
            else:
                covers.append([self._limits(step.forms[0])])
        return list({tuple(sorted(limits.items())): limits for limits in covers[-1]}.values())

    def _limits(self, form: Form) -> PartialBox:
        if len(form.variables) != 1 or (index := form.variables[0]) >= self.variables:
            return {}
        edge = -form[ONE] / form[index]
        return {index: (edge, math.inf) if form[index] > 0 else (-math.inf, edge)}


def hull(boxes: Sequence[PartialBox]) -> PartialBox:
    shared = set(boxes[0]).intersection(*boxes)
    return {i: (min(box[i][0] for box in boxes), max(box[i][1] for box in boxes)) for i in shared}


def _meet(covers: Sequence[list[PartialBox]], allowance: Allowance) -> list[PartialBox]:
    result: list[PartialBox] = [{}]
    for cover in sorted(covers, key=len):
        cover = [hull(cover)] if len(result) * len(cover) > MAX_CASES else cover
        met = []
        for old in result:
            for new in cover:
                limits = old if len(cover) == 1 else dict(old)
                allowance.spend(1 + len(new) + (0 if limits is old else len(old)))
                for index, (low, high) in new.items():
                    before = limits.get(index, UNLIMITED)
                    limits[index] = max(before[0], low), min(before[1], high)
                if all(limits[index][0] <= limits[index][1] for index in new):
                    met.append(limits)
        result = met
    return result


@dataclass(frozen=True)
class ProgramClaim(Claim):
    """No point of `space` makes the program's last truth hold. A witness is that one point."""

    name = "formula"
    network: Network
    box: Domain
    space: Domain
    program: Program

    @property
    def witness_box(self) -> Domain:
        return self.space

    @cached_property
    def endings(self) -> dict[int, Network]:
        """By their positions, the networks of the steps that run one whose final operator was dropped."""
        called = (step.called(self.network) for step in self.program.steps)
        return {position: network for position, network in enumerate(called) if network and network.dropped}

    @property
    def about_values(self) -> bool:
        """Comparing two outputs of one run is a question about classes, since the dropped tails keep their order."""
        runs: list[int | None] = [None] * self.program.variables  # for each value, its place in `endings`
        for position, step in enumerate(self.program.steps):
            for form in step.forms:
                read = {runs[value] for value in form.variables}
                dropped = {self.endings[run].dropped for run in read if run is not None}
                is_order = step.kind in (">", ">=") and len(form.variables) == len(form.terms) == 2 and len(read) == 1
                is_order &= not sum(form.terms.values()) and dropped.issubset(KEEPS_ORDER)
                if dropped and not is_order:
                    return True
            runs += [position if position in self.endings else None] * step.results(self.network)
        return False

    @property
    def outputs_meant(self) -> str:
        dropped = dict.fromkeys(name_text(str(network.dropped)) for network in self.endings.values())
        return f", for the outputs before the final {' or '.join(dropped)}" if dropped and self.about_values else ""

    def queries(self, route: str) -> Iterator[Query]:
        space = self.space
        for limits in self.program.cover():
            lower = [max(low, limits.get(i, UNLIMITED)[0]) for i, low in enumerate(space.lower)]
            upper = [min(high, limits.get(i, UNLIMITED)[1]) for i, high in enumerate(space.upper)]
            try:
                case = space.with_bounds(lower, upper)
            except DomainError:  # No point of the case suits its marks.
                continue
            circuit = Circuit(case)
            yield Query(circuit, TRUE, self.build(circuit)[1], (circuit.variables,))

    def build(self, circuit: Circuit) -> tuple[list[Form], Condition]:
        """Add the program to a circuit, and return its values and its last truth."""
        values, runs = list(circuit.variables), dict[int, Run]()
        truths: list[Condition] = []
        for position, (kind, forms, parts, network) in enumerate(self._steps_within_limits(values)):
            arguments = [form.substituted(values) for form in forms]
            if kind == "relu":
                values.append(circuit.hinge(arguments[0]))
            elif kind in ("run", "apply"):
                runs[position] = Run(circuit, network or self.network, arguments)
                values += runs[position].outputs
            elif kind in (">", ">="):
                truths.append((circuit.above if kind == ">" else circuit.at_least)(arguments[0]))
            else:
                truths.append((circuit.every if kind == "and" else circuit.some)(truths[part] for part in parts))
        if self.program.ties is None:
            tie_in_turn([runs[position] for position in self.program.runs])
        for earlier, later in self.program.ties or ():
            tie_matching(runs[earlier], runs[later])
        return values, truths[-1]

    def is_violated_by(self, witness: Witness) -> bool:
        return len(witness) == 1 and self.space.admits(witness[0]) and self._evaluate(witness[0])[0]

    def inputs(self, witness: Witness) -> Witness:
        return self._evaluate(witness[0])[1]

    def _evaluate(self, point: Vector) -> tuple[bool, Witness]:
        values, truths, inputs = list(point), list[bool](), list[Vector]()
        for kind, forms, parts, network in self._steps_within_limits(values):
            arguments = tuple(form.at(values) for form in forms)
            if kind == "relu":
                values.append(max(arguments[0], Fraction()))
            elif kind in ("run", "apply"):
                values += (network or self.network).evaluate_exact(arguments)
                if kind == "run":
                    inputs.append(arguments)
            elif kind in (">", ">="):
                truths.append(arguments[0] > 0 if kind == ">" else arguments[0] >= 0)
            else:
                truths.append((all if kind == "and" else any)(truths[part] for part in parts))
        return truths[-1], tuple(inputs)

    def _steps_within_limits(self, values: Sequence[Fraction | Form]) -> Iterator[Step]:
        """Yield each step, once it is known to read no outsized value. The caller adds the results to `values`."""
        # An output of the network is a form with at most a term for each of the signals that its last layer reads.
        allowance = Allowance(self.program.size * (1 + self.network.output.matrix.shape[1] // 16))
        limit = NumberLimit(self.network)
        for step in self.program.steps:
            limit.require_short(values[index] for index in step.reads)
            read = (values[index] for form in step.forms for index in form.variables)
            terms = sum(value.size for value in read if isinstance(value, Form))
            allowance.spend(terms)
            if step.network is not None:
                limit.require(added_bits(step.network))
                neurons = sum(stage.affine.width for stage in step.network.stages)
                allowance.spend(neurons * (neurons + min(terms, len(values) + self.network.first_signals[-1])) // 2)
            yield step

    def reach(self) -> Domain:
        """Return a box that holds the inputs of every run, by interval arithmetic. There must be a run."""
        steps, runs = self.program.steps, self.program.runs
        before, circuit = Program(len(self.space), (*steps[: runs[-1]], Step("or"))), Circuit(self.space)
        values, _ = ProgramClaim(self.network, self.box, self.space, before).build(circuit)
        ranges = [(Fraction(), Fraction(top)) for top in circuit.tops]
        limit = NumberLimit(self.network)

        def ends(form: Form) -> list[Fraction]:
            limit.require_short(end for i in form.variables for end in ranges[i])
            terms = [[form[i] * end for end in ranges[i]] for i in form.variables]
            return [form[ONE] + sum(map(min, terms)), form[ONE] + sum(map(max, terms))]

        for node in circuit.nodes[circuit.inputs :]:
            slopes = [slope for side in (node.rising, node.falling) for slope in (side.first, side.second)]
            reached = [z * slope for z in ends(node.form) for slope in (slopes[:2] if z > 0 else slopes[2:])]
            ranges.append((min(Fraction(), *reached), max(Fraction(), *reached)))
        limit.require_short(values[index] for index in steps[runs[-1]].reads)
        axes = zip(*([ends(form.substituted(values)) for form in steps[position].forms] for position in runs))
        return Domain(*zip(*((min(low for low, _ in axis), max(high for _, high in axis)) for axis in axes)))

    def to_json(self) -> dict[str, Any]:
        space = None if self.space is self.box else self.space.to_json()
        stated = {"property": self.name, "space": space, "steps": [*map(Step.to_json, self.program.steps)]}
        return stated if self.program.ties is None else stated | {"ties": [*map(list, self.program.ties)]}

    def meaning(self) -> dict[str, Any]:
        """No formula reads the decision rule."""
        return {"property": self.name, "steps": self.to_json()["steps"]}

    def in_words(self) -> str:
        space = "the domain" if self.space is self.box else self.space.text()
        return f"no point of {space} has {formula_text(self.program.steps, self.network, self.space)}"
