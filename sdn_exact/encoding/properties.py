"""The five properties, as claims about one network on one domain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from itertools import pairwise
from typing import Any

from sdn_exact.encoding.auxiliary import restate_goal, tie_in_turn
from sdn_exact.encoding.circuit import TRUE, Circuit, Condition, negated
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.pairs import RunPair, Tangent
from sdn_exact.encoding.query import COMPOSITION, JACOBIAN, Claim, Query, Witness, ends_in_sigmoid
from sdn_exact.encoding.runs import Run, largest
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text
from sdn_exact.model.wording import input_texts
from sdn_solvers.matrix import Vector


def distance(left: Sequence[Fraction], right: Sequence[Fraction], norm: str) -> Fraction:
    gaps = [abs(a - b) for a, b in zip(left, right, strict=True)]
    return max(gaps) if norm == "inf" else sum(gaps, Fraction())


def _refuse_one_hot(box: Domain, index: int) -> None:
    if any(index in group for group in box.one_hot):
        raise OptionError(
            f"{box.input_names[index]} is in a one-hot group, so it cannot change alone. "
            "Choose another input, or compare the whole group with `prove fair --one-hot`."
        )


@dataclass(frozen=True)
class Property(Claim):
    network: Network
    box: Domain

    def __post_init__(self) -> None:
        for name in ("delta", "epsilon", "constant"):
            if getattr(self, name, 0) < 0:
                raise OptionError(f"The {name} is {exact_text(getattr(self, name))}. Give 0 or more.")

    @property
    def widths(self) -> Vector:
        return tuple(high - low for low, high in zip(self.box.lower, self.box.upper))

    def to_json(self) -> dict[str, Any]:
        def written(value: Any) -> Any:
            if isinstance(value, tuple):
                return [*map(written, value)]
            return exact_text(value) if isinstance(value, Fraction) else value

        return {"property": self.name} | {field.name: written(getattr(self, field.name)) for field in fields(self)[2:]}

    def _is_pair(self, witness: Witness) -> bool:
        return len(witness) == 2 and all(self.box.admits(point) for point in witness)

    def _output_name(self, output: int) -> str:
        named = self.network.class_names and self.network.outputs > 1
        return f"output {self.network.class_text(output) if named else output}"


@dataclass(frozen=True)
class MonotoneClaim(Property):
    """The claim is about `output`, less the output `versus` if there is one."""

    name = "monotone"
    input: int
    output: int
    increasing: bool
    versus: int | None = None

    def __post_init__(self) -> None:
        _refuse_one_hot(self.box, self.input)
        if self.versus == self.output:
            raise OptionError("An output never moves against itself. Give another output for --versus.")

    @property
    def about_values(self) -> bool:
        """A sigmoid rises with its logit, but the gap between two sigmoids need not rise with that between theirs."""
        return self.versus is not None or not ends_in_sigmoid(self.network)

    @property
    def outputs_meant(self) -> str:
        if self.about_values:
            return super().outputs_meant
        of_class = ", which gives the probability of class 1" if self.network.outputs == 1 else ""
        return f", with or without the final Sigmoid{of_class}"

    def score(self, outputs: Any) -> Any:
        """Return what must not fall."""
        lead = outputs[self.output] if self.versus is None else outputs[self.output] - outputs[self.versus]
        return lead if self.increasing else -lead

    @property
    def routes(self) -> tuple[str, ...]:
        return (JACOBIAN, COMPOSITION) if self.network.continuous else (COMPOSITION,)

    def queries(self, route: str) -> Iterator[Query]:
        if route == JACOBIAN:
            runs: Tangent | RunPair = Tangent.along(self.network, self.box, self.input)
        else:
            reaches = [width if index == self.input else Fraction() for index, width in enumerate(self.widths)]
            runs = RunPair(self.network, self.box, [Fraction()] * len(self.box), reaches)
        yield runs.exceeding(-self.score(runs.changes))

    def is_violated_by(self, witness: Witness) -> bool:
        if not self._is_pair(witness):
            return False
        moved = [index for index, (a, b) in enumerate(zip(*witness)) if a != b]
        before, after = (self.score(self.network.evaluate_exact(point)) for point in sorted(witness))
        return moved == [self.input] and after < before

    def in_words(self) -> str:
        verb = "lowers" if self.increasing else "raises"
        less = "" if self.versus is None else f" less {self._output_name(self.versus)}"
        name = input_texts(self.box.input_names)[self.input]
        return f"raising {name} never {verb} {self._output_name(self.output)}{less}"


@dataclass(frozen=True)
class _NearbyClaim(Property):
    """A claim about inputs at most `delta` apart on each axis. If `relative`, that is a share of the axis's width."""

    delta: Fraction
    relative: bool

    @property
    def reaches(self) -> Vector:
        return tuple(self.delta * (width if self.relative else 1) for width in self.widths)

    def _is_pair(self, witness: Witness) -> bool:
        return super()._is_pair(witness) and all(abs(a - b) <= r for a, b, r in zip(*witness, self.reaches))

    def nearby(self) -> str:
        size = f"{exact_text(100 * self.delta)}% of its range" if self.relative else exact_text(self.delta)
        return f"changing each input by at most {size}"


@dataclass(frozen=True)
class RobustClaim(_NearbyClaim):
    name = "robust"
    epsilon: Fraction

    def queries(self, route: str) -> Iterator[Query]:
        pair = RunPair.within(self.network, self.box, self.reaches)
        # A fall is a rise with the inputs exchanged, so only rises are cases.
        for change, in_differences in zip(pair.changes, pair.changes_by_differences):
            query = pair.exceeding(change - self.epsilon)
            restate_goal(query, in_differences - self.epsilon)
            yield query

    def is_violated_by(self, witness: Witness) -> bool:
        if not self._is_pair(witness):
            return False
        before, after = map(self.network.evaluate_exact, witness)
        return distance(before, after, "inf") > self.epsilon

    def in_words(self) -> str:
        return f"{self.nearby()} changes no output by more than {exact_text(self.epsilon)}"


@dataclass(frozen=True)
class RobustOrAbstainClaim(_NearbyClaim):
    name = "robust-or-abstain"
    abstain: int | None

    @property
    def about_values(self) -> bool:
        return False

    def queries(self, route: str) -> Iterator[Query]:
        labels = [label for label in range(self.network.classes) if label != self.abstain]
        pair = RunPair.within(self.network, self.box, self.reaches)
        circuit, later = pair.circuit, [*map(pair.second.has_class, labels)]
        goal = circuit.some(
            circuit.every([pair.first.has_class(label), circuit.some(later[position + 1 :])])
            for position, label in enumerate(labels[:-1])
        )
        yield Query(circuit, pair.given, goal, pair.shown)

    def is_violated_by(self, witness: Witness) -> bool:
        return self._is_pair(witness) and len({*map(self.network.classify_exact, witness)} - {self.abstain}) == 2

    def in_words(self) -> str:
        if self.abstain is None:
            return f"{self.nearby()} never changes the class (no class abstains)"
        return f"{self.nearby()} never changes the class, but to or from {self.network.class_text(self.abstain)}"


@dataclass(frozen=True)
class LipschitzClaim(Property):
    name = "lipschitz"
    constant: Fraction
    norm: str

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.norm not in ("1", "inf"):
            raise OptionError(
                f"The norm is {self.norm!r:.20}. Give 1 or inf; for the 2-norm, `sdn-exact lipschitz` computes bounds."
            )

    @property
    def routes(self) -> tuple[str, ...]:
        return (JACOBIAN, COMPOSITION) if self.network.continuous else (COMPOSITION,)

    def queries(self, route: str) -> Iterator[Query]:
        return self._derivatives() if route == JACOBIAN else self._differences()

    def _derivatives(self) -> Iterator[Query]:
        """The 1-norm of a Jacobian is reached along an axis, and its ∞-norm in one row."""
        if self.norm == "1":
            for index in self.box.free:
                tangent = Tangent.along(self.network, self.box, index)
                yield tangent.exceeding(_length(tangent.circuit, tangent.changes, "1") - self.constant)
        else:
            reaches = [1 if width > 0 else 0 for width in self.widths]
            tangent = Tangent(self.network, self.box, [-reach for reach in reaches], reaches)
            yield from (tangent.exceeding(change - self.constant) for change in tangent.changes)

    def _differences(self) -> Iterator[Query]:
        pair = RunPair.within(self.network, self.box, self.widths)
        changes = pair.changes if self.norm == "inf" else [_length(pair.circuit, pair.changes, "1")]
        allowed = _length(pair.circuit, pair.step, self.norm) * self.constant
        return (pair.exceeding(change - allowed) for change in changes)

    def is_violated_by(self, witness: Witness) -> bool:
        if not self._is_pair(witness):
            return False
        before, after = map(self.network.evaluate_exact, witness)
        return distance(before, after, self.norm) > self.constant * distance(witness[0], witness[1], self.norm)

    def in_words(self) -> str:
        return (
            f"the outputs move at most {exact_text(self.constant)} times as far as the inputs, in the {self.norm}-norm"
        )


def _length(circuit: Circuit, vector: Sequence[Form], norm: str) -> Form:
    sizes = [circuit.hinge(entry, -1) for entry in vector]
    return largest(circuit, sizes) if norm == "inf" else Form.sum(sizes)


@dataclass(frozen=True)
class FairClaim(Property):
    """The `sensitive` inputs take each of `values` in turn. With `share`, the runs need only share a largest output."""

    name = "fair"
    sensitive: tuple[int, ...]
    values: tuple[Vector, ...]
    share: bool

    def __post_init__(self) -> None:
        box = self.box
        if len(set(self.values)) < 2 or len(set(self.sensitive)) < len(self.sensitive):
            raise OptionError("Fairness compares two different values or more. List each value, or input, once.")
        if len(self.sensitive) == 1:
            _refuse_one_hot(box, self.sensitive[0])
        if any(set(group) & set(self.sensitive) and not set(group) >= set(self.sensitive) for group in box.one_hot):
            raise OptionError("The one-hot inputs are not all in the same one_hot group of the domain. Give one group.")
        if any(row.coefficients[index] for row in box.constraints for index in self.sensitive):
            raise OptionError(
                "A constraint of the domain reads the sensitive input, which must be free to change. Drop it."
            )
        for index, value in (pair for values in self.values for pair in zip(self.sensitive, values, strict=True)):
            if not box.lower[index] <= value <= box.upper[index] or (index in box.integer and value % 1):
                raise OptionError(
                    f"The domain does not let {box.input_names[index]} be {exact_text(value)}. "
                    "Leave that value out, or widen the domain."
                )

    @property
    def about_values(self) -> bool:
        return False

    def queries(self, route: str) -> Iterator[Query]:
        for values in [self.values] if self.share else pairwise(self.values):
            circuit = Circuit(self._others())
            shown = tuple(self._with(circuit.variables, [*map(Form.number, value)]) for value in values)
            runs = [Run(circuit, self.network, point) for point in shown]
            tie_in_turn(runs)
            yield Query(circuit, TRUE, self._disagreement(circuit, runs), shown)

    def is_violated_by(self, witness: Witness) -> bool:
        if not witness or any(len(point) != len(self.box) for point in witness):
            return False
        copies = [tuple(self._with(witness[0], value)) for value in self.values]
        if not set(witness) <= set(copies) or not self._others().admits(copies[0]):
            return False
        if not self.share:
            return len({*map(self.network.classify_exact, witness)}) > 1
        return not set.intersection(*map(self._winners, witness))

    def _winners(self, point: Vector) -> set[int]:
        outputs = self.network.evaluate_exact(point)
        scores = (Fraction(), *outputs) if len(outputs) == 1 else outputs
        best = min(scores) if self.network.argmin else max(scores)
        return {label for label, score in enumerate(scores) if score == best}

    def _disagreement(self, circuit: Circuit, runs: Sequence[Run]) -> Condition:
        labels = range(self.network.classes)
        if self.share:
            return circuit.every(circuit.some(run.is_beaten(label) for run in runs) for label in labels)
        return circuit.some(circuit.every([runs[0].has_class(c), negated(runs[1].has_class(c))]) for c in labels)

    def _others(self) -> Domain:
        """Return the domain with the sensitive inputs at their first value."""
        box, first = self.box, self.values[0]
        return box.with_bounds(self._with(box.lower, first), self._with(box.upper, first))

    def _with(self, point: Sequence[Any], value: Sequence[Any]) -> list[Any]:
        changes = dict(zip(self.sensitive, value, strict=True))
        return [changes.get(index, entry) for index, entry in enumerate(point)]

    def in_words(self) -> str:
        texts = input_texts(self.box.input_names)
        names = [texts[index] for index in self.sensitive]
        choice = f"{names[0]} among {', '.join(exact_text(value) for value, *_ in self.values)}"
        choice = choice if len(names) == 1 else f"which of {', '.join(names)} is 1"
        return f"changing {choice} " + ("always leaves a winner in common" if self.share else "never changes the class")
