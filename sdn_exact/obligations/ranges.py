"""The ranges of some quantities: no input goes beyond an end, and some input reaches it or comes ever closer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from sdn_exact.encoding.circuit import TRUE, Circuit, Every
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.program import Program, ProgramClaim
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.steps import Step
from sdn_exact.encoding.wording import forms_text
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text, shown
from sdn_exact.model.wording import name_text
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.questions import Argument, Conclusion, Hint, Obligations, Unsatisfiable
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.specification_grammar import number, read_claim
from sdn_solvers.matrix import Vector

ATTAINED, APPROACHED, BOUND = "attained", "approached", "bound"
SIDES = {"lower": -1, "upper": 1}
_PHRASES = {
    ("lower", ATTAINED): "has the minimum {}",
    ("upper", ATTAINED): "has the maximum {}",
    ("lower", APPROACHED): "has the infimum {}, which no input attains",
    ("upper", APPROACHED): "has the supremum {}, which no input attains",
    ("lower", BOUND): "is at least {}",
    ("upper", BOUND): "is at most {}",
}


class Segment(Hint):
    """Where is an end reached? Two inputs as exact text: it is the limit at the first, coming from the second."""

    record = "reached"


class StatedEnd(NamedTuple):
    """A value that a quantity never passes, and whether it is ATTAINED, only APPROACHED, or merely a BOUND."""

    value: Fraction
    status: str

    def to_json(self) -> ProofRecord:
        return {"value": exact_text(self.value), "status": self.status}


@dataclass(frozen=True)
class Quantities:
    """Forms of a program's values: the inputs, the outputs at those inputs, and the results of the `relus`."""

    network: Network
    box: Domain
    relus: tuple[Step, ...]
    forms: tuple[Form, ...]

    @property
    def steps(self) -> tuple[Step, ...]:
        return Step("run", tuple(map(Form.variable, range(len(self.box))))), *self.relus

    @cached_property
    def encoded(self) -> tuple[Query, list[Form]]:
        """The query that every input of the domain meets, and each quantity as a form of its circuit."""
        circuit, program = Circuit(self.box), Program(len(self.box), (*self.steps, Step("and")))
        values, _ = ProgramClaim(self.network, self.box, self.box, program).build(circuit)
        return Query(circuit, TRUE, TRUE, (circuit.variables,)), [form.substituted(values) for form in self.forms]

    def beyond(self, quantity: int, side: int, end: StatedEnd) -> Query:
        """Return the query for an input that passes an upper (side 1) or lower end, or attains an APPROACHED one."""
        everywhere, objectives = self.encoded
        excess = (objectives[quantity] - end.value) * side
        if end.status != APPROACHED:
            return Query.exceeding(everywhere.circuit, TRUE, excess, everywhere.shown)
        circuit = everywhere.circuit.copy()
        return Query(circuit, TRUE, circuit.at_least(excess), everywhere.shown)

    def limit(self, quantity: int, point: Vector, other: Vector) -> Fraction:
        """Return the limit of a quantity at point + t (other - point) as t falls to 0: its value, if they are equal."""
        everywhere, objectives = self.encoded
        return objectives[quantity].at(_limits(everywhere.circuit, everywhere.inputs(point), everywhere.inputs(other)))

    def texts(self) -> tuple[list[str], str]:
        """Return each quantity in words, and the end of a sentence about them."""
        names, definitions = forms_text(self.forms, self.steps, self.network, self.box)
        dropped = self.network.dropped
        return names, definitions + (f", for the outputs before the final {name_text(dropped)}" if dropped else "")

    def stated(self, ends: Sequence[dict[str, StatedEnd]]) -> ProofRecord:
        """Return the claim that the quantities have these ends, as a proof states it."""
        steps = [*self.steps, *(Step(">", (form,)) for form in self.forms)]
        written = [{side: pair[side].to_json() for side in SIDES} for pair in ends]
        return {"kind": "ranges", "steps": [*map(Step.to_json, steps)], "ranges": written}


def _limits(circuit: Circuit, start: Vector, end: Vector) -> list[Fraction]:
    """Return the limits of a circuit's values at start + t (end - start), as t falls to 0.

    For all small t > 0 each node keeps one slope, so its value is (1 - t) · near + t · far. The same goes for its
    pre-activation, which therefore has the sign of the near one or, if that is 0, of the far one.
    """
    near, far, signs, truths = list(start), list(end), [a or b for a, b in zip(start, end)], list[bool]()

    def holds(condition: int) -> bool:
        return truths[condition >> 1] != condition & 1

    for node in circuit.nodes[circuit.inputs :]:
        for entry in circuit.conditions[len(truths) : node.ready]:
            is_true = all(map(holds, entry.parts)) if isinstance(entry, Every) else entry.sign * signs[entry.node] > 0
            truths.append(is_true)
        z_near, z_far = node.form.at(near), node.form.at(far)
        signs.append(z_near or z_far)
        side = node.rising if signs[-1] > 0 else node.falling
        slope = side.first if holds(side.if_first) else side.second
        near.append(slope * z_near)
        far.append(slope * z_far)
    return near


def ranges(network: Network, domain: Domain, stated: ProofRecord) -> Obligations:
    formula = read_claim(network, domain, {"property": ProgramClaim.name, "space": None, "steps": stated["steps"]})
    steps = formula.program.steps if isinstance(formula, ProgramClaim) else ()
    relus = tuple(step for step in steps if step.kind == "relu")
    forms = tuple(step.forms[0] for step in steps if step.kind == ">")
    quantities = Quantities(network, domain, relus, forms)
    expected = (*quantities.steps, *(Step(">", (form,)) for form in forms))
    need(steps == expected, "the steps are not one run at the inputs, then ReLUs, and then the quantities")
    ends = [{side: _read_end(pair[side]) for side in SIDES} for pair in stated["ranges"]]
    need(0 < len(forms) == len(ends), "the quantities and their ranges do not match")
    return Obligations(_argument(quantities, ends), domain)


def _read_end(stated: ProofRecord) -> StatedEnd:
    need(stated["status"] in (ATTAINED, APPROACHED, BOUND), "an end is not attained, approached or a bound")
    return StatedEnd(number(stated["value"]), stated["status"])


def _argument(quantities: Quantities, ends: list[dict[str, StatedEnd]]) -> Argument[Conclusion]:
    (names, ending), sentences = quantities.texts(), []
    for quantity, pair in enumerate(ends):
        for place, (side, end) in enumerate(pair.items()):
            if end.status != BOUND:
                point, other = _read_segment(quantities.box, (yield Segment()))
                need(end.status == APPROACHED or point == other, "an end that is attained has two inputs")
                need(quantities.limit(quantity, point, other) == end.value, f"an input does not reach its {side} end")
            yield Unsatisfiable(quantities.beyond(quantity, SIDES[side], end), 2 * quantity + place)
        phrases = (_PHRASES[side, end.status].format(_value_text(end.value)) for side, end in pair.items())
        sentences.append(f"{names[quantity]} {', and '.join(phrases)}")
    return Conclusion("on the domain, " + "; ".join(sentences) + ending, quantities.stated(ends))


def _value_text(value: Fraction) -> str:
    """Write a number exactly, and a long one rounded too."""
    return shown(value) if shown(value) == exact_text(value) else f"{exact_text(value)} ({shown(value)})"


def _read_segment(box: Domain, written: list[list[str]]) -> tuple[Vector, Vector]:
    """Return two inputs, once it is clear that the domain holds the whole segment between them."""
    point, other = (tuple(map(number, coordinates)) for coordinates in written)
    need(box.admits(point) and box.admits(other), "an input that should reach an end lies outside the domain")
    whole = set(box.integer).union(*box.one_hot)
    need(all(point[i] == other[i] for i in whole), "an end is approached by moving an integer or one-hot input")
    return point, other
