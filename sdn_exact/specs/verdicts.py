"""The three answers to a specification, each with its evidence."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

from sdn_exact.encoding.at_record import AtRecord
from sdn_exact.encoding.comparisons import Comparison
from sdn_exact.encoding.plain_words import failure_text, success_text
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import MonotoneClaim, Property
from sdn_exact.encoding.query import COMPOSITION, Claim, Witness
from sdn_exact.encoding.sigmoid import SigmoidClaim
from sdn_exact.model.fields import Field
from sdn_exact.model.numbers import json_number, shown
from sdn_exact.model.provenance import footer, provenance, second_network_json, second_network_lines
from sdn_exact.model.wording import printable
from sdn_exact.runtime.display import Drawable, Tabular
from sdn_exact.specs.counterexamples import fails_in_floats, in_floats
from sdn_exact.specs.runs import ComparedRuns, Runs, texts

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof


def is_after_sigmoid(claim: Claim, logits: bool) -> bool:
    """Decide whether a claim is about the outputs of a dropped Sigmoid."""
    asked = claim.of if isinstance(claim, AtRecord) else claim
    return claim.network.dropped == "Sigmoid" and not logits and isinstance(asked, SigmoidClaim | MonotoneClaim)


def claim_provenance(claim: Claim) -> dict[str, Any]:
    """Return the keys that every JSON result starts with, and those of a second network."""
    keys = provenance(claim.network, claim.box)
    return keys | second_network_json(*claim.networks) if isinstance(claim, Comparison) else keys


def claim_footer(claim: Claim) -> list[str]:
    """Return the lines that end a summary."""
    lines = footer(claim.network, claim.box)
    return [*lines, *second_network_lines(claim.other)] if isinstance(claim, Comparison) else lines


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
    claim: Claim

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact prove --json` prints.

        Returns
        -------
        dict
            `verdict`, `claim`, `specification` and the verdict's evidence, beside the keys of every result.
        """
        stated = {"headline": self.headline, "claim": str(self.claim), "specification": self.claim.to_json()}
        return claim_provenance(self.claim) | stated | {"verdict": self.verdict, "counterexample": None}

    def _details(self) -> list[str]:
        raise NotImplementedError

    def _proof(self, records: Callable[[], Iterable[dict[str, Any]]]) -> Proof:
        from sdn_exact.proofs.proof import Proof

        stated = {"kind": "specification", "specification": self.claim.to_json(), "verdict": self.verdict}
        other = self.claim.other if isinstance(self.claim, Comparison) else None
        return Proof(self.claim.network, self.claim.box, stated, records, str(self), other=other)

    @property
    def headline(self) -> str:
        """The answer in one plain sentence."""
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n".join([f"{self.verdict.upper()}. {self.headline}", *self._details(), *claim_footer(self.claim)])

    __repr__ = __str__

    def __bool__(self) -> bool:
        """True only for `holds`, so that `assert sx.prove(...)` means what it says."""
        return self.verdict == "holds"


@dataclass(frozen=True, repr=False)
class Holds(Verdict):
    """The specification is true for every input of the domain.

    Attributes
    ----------
    route : {"jacobian-on-records", "jacobian", "composition"}
        How it was proved.
    steps : callable
        Yields the search's steps, from which `proof` is made.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> isinstance(sx.prove(double, sx.Lipschitz(2)), sx.Holds)
    True
    """

    verdict = "holds"
    route: str
    steps: Callable[[], Iterable[dict[str, Any]]]

    def proof(self) -> Proof:
        """Return the case split in which every branch is refuted.

        Returns
        -------
        Proof
        """
        return self._proof(partial(_with_route, self.route, self.steps))

    @property
    def headline(self) -> str:
        return success_text(self.claim)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"route": self.route}

    def _details(self) -> list[str]:
        if isinstance(self.claim, ProgramClaim) and not self.claim.program.cover():
            return ["It holds vacuously: the bounds on the inputs contradict each other."]
        how = "by branch and bound" if self.route == COMPOSITION else "from the derivative on every cell"
        where = "every valid record within reach" if isinstance(self.claim, AtRecord) else "the whole domain"
        return [f"Proved {how}, for {where}, boundaries and ties included."]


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
    origin : str or None
        How the counterexample relates to the user's own records, if it was found from one.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Always(lambda x, y: y[0] < 2)).counterexample
    ((Fraction(1, 1),),)
    """

    verdict = "violated"
    witness: Witness
    after_sigmoid: bool = False
    origin: str | None = None

    @property
    def headline(self) -> str:
        return f"{failure_text(self.claim, self.witness)}."

    @property
    def fields(self) -> list[Field]:
        """Each raw column's `name` and its `values` in each run. Those that differ between the runs come first."""
        return self.runs.fields

    @cached_property
    def runs(self) -> Runs:
        """The counterexample's `inputs`, with their exact `outputs` and `classes`."""
        if isinstance(self.claim, Comparison):
            return ComparedRuns.at(self.claim, self.witness[0])
        return Runs(self.claim.network, self.claim.box, self.claim.inputs(self.witness))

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
        return self._proof([{"witness": texts(self.witness)}].copy)

    def to_json(self) -> dict[str, Any]:
        network = self.claim.network
        outputs = [[*map(json_number, in_floats(*run))] for run in zip(self.runs.networks, self.runs.inputs)]
        replay = {"dtype": network.dtype, "violated": self.fails_in_floats, "outputs": outputs}
        evidence = {"counterexample": texts(self.counterexample), "witness": texts(self.witness), "replay": replay}
        return super().to_json() | evidence | self.runs.to_json() | {"origin": self.origin}

    def _details(self) -> list[str]:
        is_apart = isinstance(self.claim, ProgramClaim) and self.witness != self.counterexample
        replay = "it fails there too" if self.fails_in_floats else "rounding hides this violation; it is exact"
        place = [f"At w = ({', '.join(map(shown, self.witness[0]))}):"] if is_apart else []
        lines = [*place, str(self.runs), *filter(None, [self.origin and printable(self.origin)])]
        if self.after_sigmoid or self.claim.network.dropped:
            lines.append(
                printable(f"The outputs shown are those before the {self.claim.network.dropped or 'Sigmoid'}.")
            )
        dtypes = " and ".join(dict.fromkeys(network.dtype for network in self.claim.networks))
        return [*lines, f"So it is false that {self.claim}.", f"Replayed in {dtypes}: {replay}."]


@dataclass(frozen=True, repr=False)
class Undecided(Verdict):
    """The search ended with neither a proof nor a counterexample.

    Attributes
    ----------
    reason : str
        Why it ended, and what to try.
    closed : float or None
        At least this share of the search tree is proved to hold no counterexample, where each split halves a branch.
        It is no share of the domain, and the open branches are the harder ones. None if no search was stopped.

    Examples
    --------
    >>> sigmoid = sx.Network.chain([[[1]]], [[0]], [], domain=sx.Box(0, 1), dropped="Sigmoid")
    >>> sx.prove(sigmoid, sx.Never(lambda x, y: y[0] == "0.6")).verdict  # only at the irrational x = ln 1.5
    'undecided'
    """

    verdict = "undecided"
    reason: str
    closed: float | None = None

    @property
    def headline(self) -> str:
        return f"It is not known whether {self.claim}."

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"reason": self.reason, "closed_share_of_search": self.closed}

    def _details(self) -> list[str]:
        lines = [f"No counterexample and no proof yet. {self.reason}"]
        if self.closed:
            share = Context(3, ROUND_FLOOR).create_decimal(Decimal(self.closed)).scaleb(2)
            lines.append(
                f"Proved so far: at least {share:g}% of the search tree has no counterexample, counting each split as "
                "a half. That is no share of the domain, or of the time."
            )
        elif self.closed is not None:
            lines.append("Proved so far: no measurable share of the search tree.")
        if isinstance(self.claim, Property):
            lines.append("The same claim at real records is far easier to decide: give them with --rows (rows=).")
        return lines
