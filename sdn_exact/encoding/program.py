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
from sdn_solvers.stopping import polling

MAX_CASES = 256
"""Part of the proof format: it decides which cases a formula has."""
KEEPS_ORDER = ("Sigmoid", "Softmax", "LogSoftmax")

PartialBox = dict[int, tuple[Fraction | float, Fraction | float]]
"""The lower and upper limits of some coordinates. Only an infinite limit is a float."""
UNLIMITED = (-math.inf, math.inf)
_EVERYWHERE: list[PartialBox] = [{}]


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
    def value_steps(self) -> list[Step]:
        return [step for step in self.steps if not step.is_truth]

    def with_truths(self, truths: Sequence[Step]) -> Program:
        """Return the program that computes the same values, and then these truths."""
        positions = (position for position, step in enumerate(self.steps) if not step.is_truth)
        places = {position: place for place, position in enumerate(positions)} if self.ties else {}
        ties = self.ties and tuple((places[earlier], places[later]) for earlier, later in self.ties)
        return Program(self.variables, (*self.value_steps, *truths), ties)

    @cached_property
    def runs(self) -> list[int]:
        """The positions of the steps that run the network under test."""
        return [position for position, step in enumerate(self.steps) if step.kind == "run"]

    @cached_property
    def size(self) -> int:
        """Count the terms that the program is written with."""
        terms = sum([len(form.terms) for step in self.steps for form in step.forms])
        terms += sum([len(step.parts) for step in self.steps])
        stages = (stage for step in self.value_steps if step.network for stage in step.network.stages)
        return self.variables + terms + sum(math.prod(stage.affine.matrix.shape) for stage in stages)

    def cover(self) -> list[PartialBox]:
        """Return boxes that hold every violation, judging by the comparisons of single coordinates with numbers."""
        return self._cover

    @cached_property
    def _cover(self) -> list[PartialBox]:
        covers: list[list[PartialBox]] = []
        halves: dict[Form, list[PartialBox]] = {}
        met: dict[tuple[int, ...], list[PartialBox]] = {}  # Alternatives often repeat a box.
        # Bounds that are joined one at a time make a box each, with a side for every input of the network.
        inputs = len(self.steps[self.runs[0]].forms) if self.runs else 0
        allowance = Allowance(self.size * (1 + inputs // 64))
        for kind, forms, places, _ in polling(self.truths):
            if forms:
                if (cover := halves.get(forms[0])) is None:
                    cover = halves[forms[0]] = [limits] if (limits := self.limits(forms[0])) else _EVERYWHERE
            elif kind == "or":
                cover = _join([covers[place] for place in places], allowance)
            else:
                parts = [covers[place] for place in places if covers[place] is not _EVERYWHERE]
                if (cover := met.get(key := tuple(map(id, parts)))) is None:
                    cover = met[key] = _meet(parts, allowance)
                else:
                    allowance.spend(sum(map(len, cover)))
            covers.append(cover)
        return list({tuple(sorted(limits.items())): limits for limits in covers[-1]}.values())

    def bounded(self, form: Form) -> int | None:
        """Return the coordinate that a form reads, if it reads one and nothing else."""
        terms = form.terms
        return index if len(terms) - (ONE in terms) == 1 and (index := max(terms)) < self.variables else None

    def limits(self, form: Form) -> PartialBox:
        """Return a box outside which the form is negative."""
        if (index := self.bounded(form)) is None:
            return {}
        edge = Fraction(-form.terms.get(ONE, 0), form.terms[index])
        return {index: (edge, math.inf) if form.terms[index] > 0 else (-math.inf, edge)}


def hull(boxes: Sequence[PartialBox]) -> PartialBox:
    shared = set(boxes[0]).intersection(*boxes)
    return {i: (min(box[i][0] for box in boxes), max(box[i][1] for box in boxes)) for i in shared}


def _join(covers: Sequence[list[PartialBox]], allowance: Allowance) -> list[PartialBox]:
    union: list[PartialBox] = []
    for cover in covers:
        allowance.spend(len(cover) + sum(map(len, cover)))
        union += cover
    if {} in union or len(union) > MAX_CASES:
        return [hull([*{id(limits): limits for limits in union}.values()])]
    return union


def _meet(covers: Sequence[list[PartialBox]], allowance: Allowance) -> list[PartialBox]:
    result: list[PartialBox] = [{}]
    for cover in sorted(covers, key=len):
        if len(result) * len(cover) > MAX_CASES:
            allowance.spend(len(cover) + sum(map(len, cover)))
            cover = [hull(cover)]
        met = []
        for old in result:
            for new in cover:
                limits = old if len(cover) == 1 else dict(old)
                allowance.spend(1 + len(new) + (0 if limits is old else len(old)))
                if _cut(limits, new):
                    met.append(limits)
        result = met
    return result


def _cut(limits: PartialBox, other: PartialBox) -> bool:
    """Cut a box to another, in place. Return whether any of it is left. Infinities are slow to compare with."""
    for index, (low, high) in other.items():
        least, most = limits.get(index, UNLIMITED)
        low = least if isinstance(low, float) else low if isinstance(least, float) else max(least, low)
        high = most if isinstance(high, float) else high if isinstance(most, float) else min(most, high)
        limits[index] = low, high
        if not (isinstance(low, float) or isinstance(high, float) or low <= high):
            return False
    return True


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
        called = ((at, step.called(self.network)) for at, step in enumerate(self.program.steps) if not step.is_truth)
        return {position: network for position, network in called if network and network.dropped}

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
        for position, (kind, forms, parts, network) in enumerate(self._within_limits(self.program.steps, values)):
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
        values, inputs = list(point), list[Vector]()
        for kind, forms, _, network in self._within_limits(self.program.value_steps, values):
            arguments = tuple(form.at(values) for form in forms)
            if kind == "relu":
                values.append(max(arguments[0], Fraction()))
            else:
                values += (network or self.network).evaluate_exact(arguments)
                if kind == "run":
                    inputs.append(arguments)
        truths: list[bool] = []
        for kind, forms, parts, _ in polling(self.program.truths):
            if forms:
                if len(forms[0].terms) > 2:
                    self._number_limit.require_short(values[index] for index in forms[0].variables)
                numerator, _ = forms[0].ratio_at(values)
                truths.append(numerator > 0 if kind == ">" else numerator >= 0)
            else:
                truths.append((all if kind == "and" else any)(map(truths.__getitem__, parts)))
        return truths[-1], tuple(inputs)

    @cached_property
    def _number_limit(self) -> NumberLimit:
        return NumberLimit(self.network)

    def _within_limits(self, steps: Sequence[Step], values: Sequence[Fraction | Form]) -> Iterator[Step]:
        """Yield each step, once it is known to read no outsized value. The caller adds the results to `values`."""
        # An output of the network is a form with at most a term for each of the signals that its last layer reads.
        allowance = Allowance(self.program.size * (1 + self.network.output.matrix.shape[1] // 16))
        limit = self._number_limit
        for step in steps:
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
        limit = self._number_limit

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
        return self._words

    @cached_property
    def _words(self) -> str:
        space = "the domain" if self.space is self.box else self.space.text()
        return f"no point of {space} has {formula_text(self.program.steps, self.network, self.space)}"
