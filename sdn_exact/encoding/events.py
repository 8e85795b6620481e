"""What a share is of: a set of inputs, the condition that it is taken under, and their weights."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from sdn_exact.encoding.circuit import Circuit, Condition, negated
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.measure import Histograms, with_plain_groups
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import FairClaim
from sdn_exact.encoding.runs import Run
from sdn_exact.encoding.sigmoid import SigmoidClaim
from sdn_exact.encoding.wording import formula_text
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text
from sdn_exact.model.wording import input_texts

Subject = int | ProgramClaim | FairClaim
"""The inputs that have a class, or those that violate a claim."""

LOGIT_DIGITS = 32
_Formula = TypeVar("_Formula", bound=ProgramClaim)
_OPPOSITE = {">": ">=", ">=": ">", "and": "or", "or": "and"}


class Outcomes(NamedTuple):
    """For each of three disjoint sets of inputs, conditions that imply it. The first is the weakest.

    An input is `excluded` if it breaks the event's condition or a constraint. Otherwise the event `holds` or `fails`.
    """

    holds: tuple[Condition, ...]
    fails: tuple[Condition, ...]
    excluded: tuple[Condition, ...]


@dataclass(frozen=True)
class Event:
    """The inputs of `subject`, among those of the domain that are also in `given`."""

    network: Network
    box: Domain
    subject: Subject
    given: Subject | None = None
    histograms: Histograms = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.given is not None and not self.space == self._space_of(self.given) == self.box:
            raise OptionError("A formula over a box of its own takes no condition. Write the condition into its box.")

    @property
    def space(self) -> Domain:
        """The domain that is measured: for a hyperproperty, its box W."""
        return self._space_of(self.subject)

    def _space_of(self, subject: Subject) -> Domain:
        return self.box if isinstance(subject, int) else subject.witness_box

    def build(self) -> tuple[Circuit, Outcomes]:
        """Return the event's circuit. Its one-hot groups are left to the measure, and are no part of the outcomes."""
        circuit = Circuit(with_plain_groups(self.space))
        admitted = circuit.admitted(circuit.box.with_marks((), ()), circuit.variables)
        excluded = negated(admitted)
        if self.given is not None:
            inside, outside = self._sides(circuit, self.given)
            admitted, excluded = circuit.every([admitted, inside[0]]), circuit.some([excluded, outside[0]])
        holds, fails = (
            tuple(circuit.every([admitted, one]) for one in side) for side in self._sides(circuit, self.subject)
        )
        return circuit, Outcomes(holds, fails, (excluded,))

    def _sides(self, circuit: Circuit, subject: Subject) -> tuple[list[Condition], list[Condition]]:
        """Return conditions that put an input in the subject, and conditions that put it outside."""
        if isinstance(subject, FairClaim):
            fair = _agreements(circuit, subject)
            return [negated(fair[0])], fair
        if isinstance(subject, SigmoidClaim):  # The two sides miss the inputs between the bounds on a logit.
            claims = subject, opposite(subject)
            inside, outside = (claim.strengthened(LOGIT_DIGITS).build(circuit)[1] for claim in claims)
            return [inside], [outside]
        if isinstance(subject, ProgramClaim):
            inside = subject.build(circuit)[1]
        else:
            inside = Run(circuit, self.network, circuit.variables).has_class(subject)
        return [inside], [negated(inside)]

    def to_json(self) -> dict[str, Any]:
        """Return the event as a proof states it."""
        histograms = [[column, [[*map(exact_text, one)] for one in bins]] for column, bins in self.histograms.items()]
        return {"of": _stated(self.subject), "given": _stated(self.given), "histograms": histograms}

    def __str__(self) -> str:
        space = "the domain" if self.space is self.box else self.space.text()
        among = "" if self.given is None else f", among the inputs where {self._words(self.given)}"
        names = input_texts(self.space.input_names)
        weights = "; ".join(
            f"{names[column]} " + ", ".join("from {} to {} by {}".format(*map(exact_text, one)) for one in bins)
            for column, bins in self.histograms.items()
        )
        weighted = f" (weighting {weights})" if weights else ""
        return f"the share of {space} where {self._words(self.subject)}{among}{weighted}"

    def _words(self, subject: Subject) -> str:
        if isinstance(subject, int):
            return f"the class is {self.network.class_text(subject)}"
        if isinstance(subject, FairClaim):
            return subject.failure
        return formula_text(subject.program.steps, self.network, subject.space) + subject.outputs_meant


def _stated(subject: Subject | None) -> Any:
    return subject if subject is None or isinstance(subject, int) else subject.to_json()


def opposite(claim: _Formula) -> _Formula:
    """Return the claim that just the other points violate."""
    program = claim.program
    steps = (
        step._replace(kind=_OPPOSITE[step.kind], forms=tuple(-form for form in step.forms)) if step.is_truth else step
        for step in program.steps
    )
    return replace(claim, program=replace(program, steps=tuple(steps)))


def _agreements(circuit: Circuit, claim: FairClaim) -> list[Condition]:
    """Return the condition that the runs agree as the claim asks; and, if that is weaker, that they have one class."""
    runs = []
    for setting in claim.settings:
        changes = {index: Form.number(value) for index, value in setting.items()}
        runs.append(Run(circuit, claim.network, [changes.get(i, form) for i, form in enumerate(circuit.variables)]))
    labels = range(claim.network.classes)
    same_class = circuit.some(circuit.every(run.has_class(label) for run in runs) for label in labels)
    if not claim.share:
        return [same_class]
    return [circuit.some(circuit.every(negated(run.is_beaten(label)) for run in runs) for label in labels), same_class]
