"""What every specification compiles to, and what it must provide."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar

from sdn_exact.encoding.circuit import Circuit, Condition
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.wording import name_text
from sdn_solvers.matrix import Vector

Witness = tuple[Vector, ...]
COMPOSITION, JACOBIAN, JACOBIAN_ON_RECORDS = "composition", "jacobian", "jacobian-on-records"


@dataclass(frozen=True)
class Query:
    """Is there a point of the circuit's box where `given` and `goal` hold?

    `shown` holds the vectors that a person is shown at such a point. If the goal is that one form exceeds a threshold,
    `excess` is (node, s), where s · (that node's pre-activation) is the form less the threshold. `within` has a lower
    and an upper bound for each of the circuit's inputs, or of its nodes, if the question is only about that part.
    """

    circuit: Circuit
    given: Condition
    goal: Condition
    shown: tuple[Sequence[Form], ...]
    excess: tuple[int, Fraction] = (-1, Fraction())
    within: tuple[Sequence[float], Sequence[float]] | None = None

    @staticmethod
    def exceeding(circuit: Circuit, given: Condition, excess: Form, shown: tuple[Sequence[Form], ...]) -> Query:
        circuit = circuit.copy()
        node, scale = circuit.watch(excess)
        return Query(circuit, given, circuit.nodes[node].positive, shown, (node, scale))

    def inputs(self, point: Sequence[Fraction]) -> Vector:
        """Return the values of the circuit's inputs at a point of its box."""
        pairs = zip(self.circuit.variables, point, strict=True)
        return tuple((x - form[ONE]) / form[index] for form, x in pairs for index in form.variables)

    def vectors(self, inputs: Sequence[Fraction]) -> Witness:
        """Return `shown` at values of the circuit's inputs."""
        return tuple(tuple(form.at(inputs) for form in vector) for vector in self.shown)


class Claim(ABC):
    """A specification, with its names resolved, about one network on one domain."""

    name: ClassVar[str]
    network: Network
    box: Domain

    @property
    def networks(self) -> tuple[Network, ...]:
        """The network, and then the one that it is compared with, if there is one."""
        return (self.network,)

    @property
    def routes(self) -> tuple[str, ...]:
        """The ways to prove the claim, fastest first. The last one is complete."""
        return (COMPOSITION,)

    @property
    def witness_box(self) -> Domain:
        """The box that each point of a witness lies in."""
        return self.box

    @property
    def about_values(self) -> bool:
        """Whether the claim could change under a final Sigmoid or Softmax."""
        return True

    @property
    def outputs_meant(self) -> str:
        """The end of the claim's sentence, where the network has dropped an operator that could change its truth."""
        dropped = self.network.dropped
        return f", for the outputs before the final {name_text(str(dropped))}" if dropped and self.about_values else ""

    @abstractmethod
    def queries(self, route: str) -> Iterator[Query]:
        """Yield the cases of a route. If none of them has a point, the claim holds."""

    @abstractmethod
    def is_violated_by(self, witness: Witness) -> bool:
        """Decide by exact evaluation, without any circuit."""

    def inputs(self, witness: Witness) -> Witness:
        """Return the network inputs that a witness stands for."""
        return witness

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Return the claim as a proof states it."""

    def meaning(self) -> dict[str, Any]:
        """Return what the claim says, apart from the box that it ranges over."""
        return self.to_json() | {"argmin": self.network.argmin}

    @abstractmethod
    def in_words(self) -> str:
        """Return the claim whole, with exact numbers."""

    def __str__(self) -> str:
        return self.in_words() + self.outputs_meant


def ends_in_sigmoid(network: Network) -> bool:
    """Decide whether the model gives the sigmoids of the network's outputs, and not a label made of them.

    `dropped` names only the first operator that was left out. A caveat lists them all.
    """
    return network.dropped == "Sigmoid" and not any("Sigmoid and " in caveat for caveat in network.caveats)
