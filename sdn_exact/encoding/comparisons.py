"""Claims about two networks at one input: that their outputs stay close, or that they give one class."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from sdn_exact.encoding.circuit import TRUE, Circuit, Condition
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.query import Claim, Query, Witness
from sdn_exact.encoding.runs import Run
from sdn_exact.encoding.twins import tie_matching
from sdn_exact.errors import ModelError, OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted, exact_text
from sdn_exact.model.wording import name_text
from sdn_solvers.matrix import Vector


def require_same_inputs(network: Network, other: Network) -> None:
    if network.inputs != other.inputs:
        raise ModelError(
            f"The first network has {counted(network.inputs, 'input')} and the second has {other.inputs}. "
            "Give two networks that read the same inputs."
        )


@dataclass(frozen=True)
class Comparison(Claim):
    """A claim about `network`, the first, and `other`, the second. A witness is one input."""

    network: Network
    box: Domain
    other: Network

    def __post_init__(self) -> None:
        require_same_inputs(self.network, self.other)
        # The second network's file may clip its inputs too. Its names must not reorder the box.
        self.other.replace(input_names=None, domain=None).box(self.box)

    @property
    def networks(self) -> tuple[Network, ...]:
        return self.network, self.other

    def runs(self) -> tuple[Run, Run]:
        """Return a run of each network, in a new circuit and not yet tied."""
        circuit = Circuit(self.box)
        return Run(circuit, self.network, circuit.variables), Run(circuit, self.other, circuit.variables)

    def queries(self, route: str) -> Iterator[Query]:
        first, second = self.runs()
        goal = self._violation(first, second)
        tie_matching(first, second)
        yield Query(first.circuit, TRUE, goal, (first.circuit.variables,))

    def is_violated_by(self, witness: Witness) -> bool:
        return len(witness) == 1 and self.box.admits(witness[0]) and self._is_violated_at(witness[0])

    def _violation(self, first: Run, second: Run) -> Condition:
        raise NotImplementedError

    def _is_violated_at(self, point: Vector) -> bool:
        raise NotImplementedError

    @property
    def outputs_meant(self) -> str:
        places = zip(("first", "second"), self.networks)
        ends = [f"the {place} network's final {name_text(net.dropped)}" for place, net in places if net.dropped]
        return f", for the outputs before {' and '.join(ends)}" if ends and self.about_values else ""


@dataclass(frozen=True)
class CloseClaim(Comparison):
    """The networks' `output`, or every output if it is None, differs by at most `epsilon`."""

    name = "close"
    epsilon: Fraction
    output: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network.outputs != self.other.outputs:
            raise ModelError(
                f"The first network has {counted(self.network.outputs, 'output')} and the second has "
                f"{self.other.outputs}, so their values cannot be compared. Give two networks with the same outputs."
            )
        if self.epsilon < 0:
            raise OptionError(f"The epsilon is {exact_text(self.epsilon)}. Give 0 or more.")

    @property
    def outputs(self) -> list[int]:
        return list(range(self.network.outputs)) if self.output is None else [self.output]

    def excesses(self, first: Run, second: Run) -> list[Form]:
        """Return the forms of which one is positive iff the claim is violated."""
        changes = [second.outputs[index] - first.outputs[index] for index in self.outputs]
        return [change * sign - self.epsilon for change in changes for sign in (1, -1)]

    def difference_at(self, point: Vector) -> Fraction:
        before, after = self.network.evaluate_exact(point), self.other.evaluate_exact(point)
        return max(abs(after[index] - before[index]) for index in self.outputs)

    def _violation(self, first: Run, second: Run) -> Condition:
        return first.circuit.some(map(first.circuit.above, self.excesses(first, second)))

    def _is_violated_at(self, point: Vector) -> bool:
        return self.difference_at(point) > self.epsilon

    @property
    def subject(self) -> str:
        """The outputs that are compared, in words."""
        if self.output is None:
            return "any output"
        return f"output {self.network.class_text(self.output) if self.network.outputs > 1 else self.output}"

    def to_json(self) -> dict[str, Any]:
        return {"property": self.name, "epsilon": exact_text(self.epsilon), "output": self.output}

    def in_words(self) -> str:
        return f"the two networks never differ by more than {exact_text(self.epsilon)} in {self.subject}"


@dataclass(frozen=True)
class SameClassClaim(Comparison):
    """The networks give one class wherever the first one's class leads every other by at least `margin`."""

    name = "same-class"
    margin: Fraction

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network.classes != self.other.classes:
            raise ModelError(
                f"The first network has {self.network.classes} classes and the second has {self.other.classes}; the "
                f"outputs number {self.network.outputs} and {self.other.outputs}. Give two with the same classes."
            )
        if self.margin < 0:
            raise OptionError(f"The margin is {exact_text(self.margin)}. Give 0 or more.")

    @property
    def about_values(self) -> bool:
        return self.margin > 0

    @property
    def outputs_meant(self) -> str:
        """The margin reads only the first network's outputs."""
        dropped = self.network.dropped
        return f", in its outputs before the final {name_text(dropped)}" if dropped and self.about_values else ""

    def lead_at(self, point: Vector) -> Fraction:
        """Return by how much the first network's class leads the next."""
        outputs = self.network.evaluate_exact(point)
        scores: Vector = (Fraction(), *outputs) if len(outputs) == 1 else outputs
        best, second, *_ = sorted(scores, reverse=not self.network.argmin)
        return abs(best - second)

    def _violation(self, first: Run, second: Run) -> Condition:
        circuit, labels, old, new = first.circuit, range(self.network.classes), first.scores, second.scores

        def overtaken(label: int, rival: int) -> Condition:
            """The second condition follows from the others. It reads only how the two networks differ."""
            lead, new_lead = old[label] - old[rival], new[label] - new[rival]
            loses = (circuit.above if rival > label else circuit.at_least)(-new_lead)
            is_strict = rival > label or self.margin == 0
            falls = (circuit.above if is_strict else circuit.at_least)(lead - new_lead - self.margin)
            return circuit.every([loses, falls])

        def changes_from(label: int) -> Condition:
            rivals = [rival for rival in labels if rival != label]
            wins = first.has_class(label)
            leads = circuit.every(circuit.at_least(old[label] - old[rival] - self.margin) for rival in rivals)
            return circuit.every([wins, leads, circuit.some(overtaken(label, rival) for rival in rivals)])

        return circuit.some(map(changes_from, labels))

    def _is_violated_at(self, point: Vector) -> bool:
        differs = self.network.classify_exact(point) != self.other.classify_exact(point)
        return differs and self.lead_at(point) >= self.margin

    def to_json(self) -> dict[str, Any]:
        return {"property": self.name, "margin": exact_text(self.margin)}

    def in_words(self) -> str:
        if self.margin == 0:
            return "the two networks always give the same class"
        return (
            "the two networks give the same class wherever the first one's class leads by at least "
            f"{exact_text(self.margin)}"
        )
