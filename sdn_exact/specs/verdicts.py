"""The three answers to a specification, each with its evidence."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

from sdn_exact.encoding.comparisons import CloseClaim, Comparison, SameClassClaim
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.query import JACOBIAN, Claim, Witness
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text, json_number, shown
from sdn_exact.model.provenance import footer, provenance, second_network_json, second_network_lines
from sdn_exact.model.wording import printable
from sdn_exact.runtime.display import Drawable, Tabular
from sdn_exact.specs.counterexamples import fails_in_floats, in_floats
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

_SHOWN_ROWS = 24


@dataclass(frozen=True)
class Runs:
    """Exact inputs of a network, with what it answers.

    Attributes
    ----------
    inputs : tuple of tuple of Fraction
        One input for each run.
    names : tuple of str
        The name of each coordinate of an input.
    """

    network: Network = field(repr=False)
    names: tuple[str, ...] = field(repr=False)
    inputs: Witness

    @property
    def networks(self) -> tuple[Network, ...]:
        """The network of each run."""
        return (self.network,) * len(self.inputs)

    @cached_property
    def outputs(self) -> tuple[Vector, ...]:
        """The exact outputs of each run."""
        return tuple(network.evaluate_exact(point) for network, point in zip(self.networks, self.inputs))

    @cached_property
    def classes(self) -> tuple[int, ...]:
        """The class of each run."""
        return tuple(network.classify_exact(point) for network, point in zip(self.networks, self.inputs))

    def rows(self) -> list[list[str]]:
        """Return a heading, the inputs, the outputs and the class, with a column a run. * marks inputs that differ."""
        network = self.network
        labels = network.class_names if network.class_names and network.outputs > 1 else range(network.outputs)
        named = zip(self.names, *self.inputs)
        inputs = [[f"{name} *" if len(set(row)) > 1 else name, *map(shown, row)] for name, *row in named]
        outputs = [[f"output {label}", *map(shown, row)] for label, *row in zip(labels, *self.outputs)]
        heading = ["", *(f"run {number + 1}" for number in range(len(self.inputs)))]
        return [heading, *inputs, *outputs, ["class", *map(network.class_name, self.classes)]]

    def to_json(self) -> dict[str, Any]:
        """Return the `input_names`, the exact `outputs` as strings, and the `classes`."""
        return {"input_names": list(self.names), "outputs": _texts(self.outputs), "classes": list(self.classes)}

    def __str__(self) -> str:
        rows, count = self.rows(), len(self.names)
        inputs = rows[1 : count + 1]
        if count > _SHOWN_ROWS:
            kept = sorted(sorted(range(count), key=lambda i: not inputs[i][0].endswith(" *"))[:_SHOWN_ROWS])
            inputs = [*(inputs[i] for i in kept), [f"… {count - _SHOWN_ROWS} more in --json", *[""] * len(self.inputs)]]
        rows = [[*map(printable, row)] for row in (rows[0], *inputs, *rows[count + 1 :])]
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


@dataclass(frozen=True)
class ComparedRuns(Runs):
    """A run of each of two networks, at one input.

    Attributes
    ----------
    other : Network
        The network of the second run.
    """

    other: Network = field(repr=False)

    @staticmethod
    def at(claim: Comparison, point: Vector) -> ComparedRuns:
        """Run both networks of a claim."""
        return ComparedRuns(claim.network, claim.box.input_names, (point, point), claim.other)

    @property
    def networks(self) -> tuple[Network, ...]:
        """The first network and the second."""
        return self.network, self.other

    def rows(self) -> list[list[str]]:
        """Return a heading, the input, the outputs and the class, with a column a network."""
        widest = max(self.networks, key=lambda network: network.outputs).outputs
        labels = self.network.class_names if self.network.class_names and widest > 1 else range(widest)
        inputs = [[name, shown(x), shown(x)] for name, x in zip(self.names, self.inputs[0])]
        # Beside two outputs, a lone one is the score of class 1.
        columns = [[""] * (widest - len(outputs)) + [*map(shown, outputs)] for outputs in self.outputs]
        outputs = [[f"output {label}", *row] for label, *row in zip(labels, *columns)]
        classes = ["class", *map(self.network.class_name, self.classes)]
        return [["", "first network", "second network"], *inputs, *outputs, classes]


def claim_provenance(claim: Claim) -> dict[str, Any]:
    """Return the keys that every JSON result starts with, and those of a second network."""
    keys = provenance(claim.network, claim.box)
    return keys | second_network_json(*claim.networks) if isinstance(claim, Comparison) else keys


def claim_footer(claim: Claim) -> list[str]:
    """Return the lines that end a summary."""
    lines = footer(claim.network, claim.box)
    return [*lines, *second_network_lines(claim.other)] if isinstance(claim, Comparison) else lines


def _texts(vectors: Iterable[Sequence[Fraction]]) -> list[list[str]]:
    return [[*map(exact_text, vector)] for vector in vectors]


@dataclass(frozen=True, repr=False)
class Verdict(Tabular):
    """The answer to a specification. It is true only if the specification holds.

    Attributes
    ----------
    verdict : {"holds", "violated", "undecided"}
    claim : Claim
        The specification on its network and domain. `str(claim)` gives it in words.
    """

    verdict: ClassVar[str]
    truth: ClassVar[str]
    claim: Claim

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact prove --json` prints.

        Returns
        -------
        dict
            `verdict`, `claim`, `specification` and the verdict's evidence, beside the keys of every result.
        """
        stated = {"claim": str(self.claim), "specification": self.claim.to_json()}
        return claim_provenance(self.claim) | stated | {"verdict": self.verdict, "counterexample": None}

    def _details(self) -> list[str]:
        raise NotImplementedError

    def _proof(self, records: Callable[[], Iterable[dict[str, Any]]]) -> Proof:
        from sdn_exact.proofs.proof import Proof

        stated = {"kind": "specification", "specification": self.claim.to_json(), "verdict": self.verdict}
        other = self.claim.other if isinstance(self.claim, Comparison) else None
        return Proof(self.claim.network, self.claim.box, stated, records, str(self), other=other)

    def __str__(self) -> str:
        heading = f"{self.verdict.upper()}: it is {self.truth} {self.claim}."
        return "\n".join([heading, *self._details(), *claim_footer(self.claim)])

    __repr__ = __str__

    def __bool__(self) -> bool:
        """True only for `holds`, so that `assert sx.prove(...)` means what it says."""
        return self.verdict == "holds"


@dataclass(frozen=True, repr=False)
class Holds(Verdict):
    """The specification is true for every input of the domain.

    Attributes
    ----------
    route : {"jacobian", "composition"}
        How it was proved.
    steps : callable
        Yields the search's steps, from which `proof` is made.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> isinstance(sx.prove(double, sx.Lipschitz(2)), sx.Holds)
    True
    """

    verdict, truth = "holds", "true that"
    route: str
    steps: Callable[[], Iterable[dict[str, Any]]]

    def proof(self) -> Proof:
        """Return the case split in which every branch is refuted.

        Returns
        -------
        Proof
        """
        return self._proof(partial(_with_route, self.route, self.steps))

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"route": self.route}

    def _details(self) -> list[str]:
        if isinstance(self.claim, ProgramClaim) and not self.claim.program.cover():
            return ["It holds vacuously: the bounds on the inputs contradict each other."]
        how = "from the derivative on every cell" if self.route == JACOBIAN else "by branch and bound"
        return [f"Proved {how}, for the whole domain, boundaries and ties included."]


def _with_route(route: str, steps: Callable[[], Iterable[dict[str, Any]]]) -> Iterable[dict[str, Any]]:
    yield {"route": route}
    yield from steps()


@dataclass(frozen=True, repr=False)
class Violated(Verdict, Drawable):
    """The specification is false, as some exact inputs show.

    Attributes
    ----------
    witness : tuple of tuple of Fraction
        The point of the box W for a hyperproperty, and otherwise the counterexample itself.
    after_sigmoid : bool
        Whether the question is about the outputs of a dropped Sigmoid. `runs` has the values before it.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Always(lambda x, y: y[0] < 2)).counterexample
    ((Fraction(1, 1),),)
    """

    verdict, truth = "violated", "false that"
    witness: Witness
    after_sigmoid: bool = False

    @cached_property
    def runs(self) -> Runs:
        """The counterexample's `inputs`, with their exact `outputs` and `classes`."""
        if isinstance(self.claim, Comparison):
            return ComparedRuns.at(self.claim, self.witness[0])
        return Runs(self.claim.network, self.claim.box.input_names, self.claim.inputs(self.witness))

    @property
    def counterexample(self) -> Witness:
        """The exact input of each run of the network; for two networks, the one input that they share."""
        return self.witness if isinstance(self.claim, Comparison) else self.runs.inputs

    @cached_property
    def fails_in_floats(self) -> bool:
        """Whether the claim also fails when the model runs on these inputs in its own float type."""
        return fails_in_floats(self.claim, self.witness, self.after_sigmoid)

    def proof(self) -> Proof:
        """Return the witness as a proof, which the checker evaluates exactly.

        Returns
        -------
        Proof
        """
        return self._proof([{"witness": _texts(self.witness)}].copy)

    def to_json(self) -> dict[str, Any]:
        network = self.claim.network
        outputs = [[*map(json_number, in_floats(*run))] for run in zip(self.runs.networks, self.runs.inputs)]
        replay = {"dtype": network.dtype, "violated": self.fails_in_floats, "outputs": outputs}
        evidence = {"counterexample": _texts(self.counterexample), "witness": _texts(self.witness), "replay": replay}
        return super().to_json() | evidence | self.runs.to_json()

    def _details(self) -> list[str]:
        is_apart = isinstance(self.claim, ProgramClaim) and self.witness != self.counterexample
        replay = "it fails there too" if self.fails_in_floats else "rounding hides this violation; it is exact"
        place = [f"At w = ({', '.join(map(shown, self.witness[0]))}):"] if is_apart else []
        logits = ["The outputs shown are those before the Sigmoid."] if self.after_sigmoid else []
        dtypes = " and ".join(dict.fromkeys(network.dtype for network in self.claim.networks))
        return [*place, *self._disagreement(), str(self.runs), *logits, f"Replayed in {dtypes}: {replay}."]

    def _disagreement(self) -> list[str]:
        """Say how two networks differ at the counterexample."""
        claim, point = self.claim, self.witness[0]
        if isinstance(claim, CloseClaim):
            old, new = self.runs.outputs
            output = max(claim.outputs, key=lambda index: abs(new[index] - old[index]))
            gap = f"{shown(claim.difference_at(point))} {'higher' if new[output] > old[output] else 'lower'}"
            return [f"At this input, {replace(claim, output=output).subject} is {gap} in the second network:"]
        if isinstance(claim, SameClassClaim):
            first, second = map(claim.network.class_text, self.runs.classes)
            lead = f", which leads by {shown(claim.lead_at(point))}," if claim.margin else ""
            return [f"At this input the first network gives class {first}{lead} and the second gives class {second}:"]
        return []


@dataclass(frozen=True, repr=False)
class Undecided(Verdict):
    """The search ended with neither a proof nor a counterexample.

    Attributes
    ----------
    reason : str
        Why it ended, and what to try.

    Examples
    --------
    >>> sigmoid = sx.Network.chain([[[1]]], [[0]], [], domain=sx.Box(0, 1), dropped="Sigmoid")
    >>> sx.prove(sigmoid, sx.Never(lambda x, y: y[0] == "0.6")).verdict  # only at the irrational x = ln 1.5
    'undecided'
    """

    verdict, truth = "undecided", "not known whether"
    reason: str

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"reason": self.reason}

    def _details(self) -> list[str]:
        return [f"No counterexample and no proof yet. {self.reason}"]
