"""The properties, as claims about one network on one domain."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from itertools import pairwise
from typing import Any

from sdn_exact.encoding.auxiliary import restate_goal, tie_in_turn
from sdn_exact.encoding.circuit import TRUE, Circuit, Condition, negated
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.pairs import RunPair, Tangent
from sdn_exact.encoding.query import COMPOSITION, JACOBIAN, JACOBIAN_ON_RECORDS, Claim, Query, Witness
from sdn_exact.encoding.runs import Run, derivative, largest
from sdn_exact.errors import OptionError
from sdn_exact.model.columns import Column
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text
from sdn_exact.model.wording import input_texts, name_text
from sdn_solvers.matrix import Vector


def distance(left: Sequence[Fraction], right: Sequence[Fraction], norm: str) -> Fraction:
    gaps = [abs(a - b) for a, b in zip(left, right, strict=True)]
    return max(gaps) if norm == "inf" else sum(gaps, Fraction())


def _refuse_one_hot(box: Domain, index: int) -> None:
    if column := column_with(box, [index]):
        raise OptionError(
            f"{box.input_names[index]} is in a one-hot group, so it cannot change alone. "
            f"Choose another input, or compare the group's categories with `prove fair --input {column.name}`."
        )


def column_with(box: Domain, inputs: Sequence[int]) -> Column | None:
    """Return the column of categories that has all these inputs, if there is one."""
    return next((column for column in box.columns if column.categories and {*inputs} <= {*column.inputs}), None)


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

    def output_name(self, output: int) -> str:
        return output_name(self.network, output)


def output_name(network: Network, output: int) -> str:
    if network.outputs == 1 and network.class_names and network.class_name(1) != "1":
        return f"the score of {network.class_text(1)}"
    return f"output {network.class_text(output) if network.outputs > 1 else output}"


@dataclass(frozen=True)
class PairClaim(Property):
    """A claim about any two inputs of the domain that differ by at most `reaches` on each axis."""

    @property
    def reaches(self) -> Vector:
        return self.widths

    @abstractmethod
    def is_broken_by(self, first: Vector, second: Vector) -> bool:
        """Decide whether two inputs break the claim, if they lie in the domain and within reach."""

    def is_violated_by(self, witness: Witness) -> bool:
        return (
            len(witness) == 2
            and all(self.box.admits(point) for point in witness)
            and all(abs(a - b) <= reach for a, b, reach in zip(*witness, self.reaches))
            and self.is_broken_by(*witness)
        )


@dataclass(frozen=True)
class MonotoneClaim(PairClaim):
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
        return self.versus is not None or self.network.dropped != "Sigmoid"

    @property
    def outputs_meant(self) -> str:
        if self.about_values:
            return super().outputs_meant
        of_class = ", which gives the probability of class 1" if self.network.outputs == 1 else ""
        return f", with or without the final Sigmoid{of_class}"

    @property
    def reaches(self) -> Vector:
        return tuple(width if index == self.input else Fraction() for index, width in enumerate(self.widths))

    def score(self, outputs: Any) -> Any:
        """Return what must not fall."""
        lead = outputs[self.output] if self.versus is None else outputs[self.output] - outputs[self.versus]
        return lead if self.increasing else -lead

    @property
    def routes(self) -> tuple[str, ...]:
        if not self.network.continuous:
            return (COMPOSITION,)
        is_cut = self.box.constraints or not set(self.box.free).isdisjoint(i for g in self.box.one_hot for i in g)
        return (JACOBIAN_ON_RECORDS, JACOBIAN, COMPOSITION) if is_cut else (JACOBIAN, COMPOSITION)

    def queries(self, route: str) -> Iterator[Query]:
        if route == JACOBIAN_ON_RECORDS:
            yield self._slopes_on_records()
            return
        if route == JACOBIAN:
            runs: Tangent | RunPair = Tangent.along(self.network, self.box, self.input)
        else:
            runs = RunPair(self.network, self.box, [Fraction()] * len(self.box), self.reaches)
        yield runs.exceeding(-self.score(runs.changes))

    def _slopes_on_records(self) -> Query:
        """Between two records that differ in one input, every point is a record too, once that input is real."""
        circuit = Circuit(self.box.with_marks(set(self.box.integer) - {self.input}, self.box.one_hot))
        point, axis = circuit.variables, [Form.number(int(index == self.input)) for index in range(len(self.box))]
        changes, is_smooth = derivative(circuit, point, axis, Run(circuit, self.network, point).outputs)
        return Query.exceeding(circuit, is_smooth, -self.score(changes), (point, axis))

    def is_broken_by(self, first: Vector, second: Vector) -> bool:
        before, after = (self.score(self.network.evaluate_exact(point)) for point in sorted((first, second)))
        return after < before

    @property
    def subject(self) -> str:
        """What must not fall, or rise, in words."""
        less = "" if self.versus is None else f" less {self.output_name(self.versus)}"
        return self.output_name(self.output) + less

    def in_words(self) -> str:
        name = input_texts(self.box.input_names)[self.input]
        return f"raising {name} never {'lowers' if self.increasing else 'raises'} {self.subject}"


@dataclass(frozen=True)
class NearbyClaim(PairClaim):
    """A claim about inputs at most `delta` apart on each axis. If `relative`, that is a share of the axis's width."""

    delta: Fraction
    relative: bool

    @property
    def reaches(self) -> Vector:
        return tuple(self.delta * (width if self.relative else 1) for width in self.widths)

    @property
    def subject(self) -> str:
        return "each input"

    def nearby(self) -> str:
        size = f"{exact_text(100 * self.delta)}% of its range" if self.relative else exact_text(self.delta)
        return f"changing {self.subject} by at most {size}"


@dataclass(frozen=True)
class RobustClaim(NearbyClaim):
    name = "robust"
    epsilon: Fraction

    def queries(self, route: str) -> Iterator[Query]:
        pair = RunPair.within(self.network, self.box, self.reaches)
        # A fall is a rise with the inputs exchanged, so only rises are cases.
        for change, in_differences in zip(pair.changes, pair.changes_by_differences):
            query = pair.exceeding(change - self.epsilon)
            restate_goal(query, in_differences - self.epsilon)
            yield query

    def is_broken_by(self, first: Vector, second: Vector) -> bool:
        before, after = map(self.network.evaluate_exact, (first, second))
        return distance(before, after, "inf") > self.epsilon

    def in_words(self) -> str:
        return f"{self.nearby()} changes no output by more than {exact_text(self.epsilon)}"


@dataclass(frozen=True)
class RobustOrAbstainClaim(NearbyClaim):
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

    def is_broken_by(self, first: Vector, second: Vector) -> bool:
        return len({*map(self.network.classify_exact, (first, second))} - {self.abstain}) == 2

    def in_words(self) -> str:
        if self.abstain is None:
            return f"{self.nearby()} never changes the class (no class abstains)"
        return f"{self.nearby()} never changes the class, but to or from {self.network.class_text(self.abstain)}"


@dataclass(frozen=True)
class LocallyRobustClaim(RobustOrAbstainClaim):
    """Only the `free` inputs change, and no class abstains. It is asked at records."""

    name = "locally-robust"
    abstain: None
    free: tuple[int, ...]

    @property
    def reaches(self) -> Vector:
        free = set(self.free)
        return tuple(reach if index in free else Fraction() for index, reach in enumerate(super().reaches))

    @property
    def subject(self) -> str:
        left, texts, names = set(self.free), input_texts(self.box.input_names), []
        if len(left) == len(self.box):
            return super().subject
        if len(left) > 1 and left == set(range(len(self.box))).difference(*self.box.one_hot):
            return "each number, and no category,"
        for column in self.box.columns:
            is_whole = column.categories and left.issuperset(column.inputs)
            names += [name_text(column.name)] if is_whole else [texts[i] for i in column.inputs if i in left]
        return names[0] if len(names) == 1 else f"each of {', '.join(names)}"

    def in_words(self) -> str:
        return f"{self.nearby()} never changes the class"


@dataclass(frozen=True)
class LipschitzClaim(PairClaim):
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
                yield tangent.exceeding(length(tangent.circuit, tangent.changes, "1") - self.constant)
        else:
            reaches = [1 if width > 0 else 0 for width in self.widths]
            tangent = Tangent(self.network, self.box, [-reach for reach in reaches], reaches)
            yield from (tangent.exceeding(change - self.constant) for change in tangent.changes)

    def _differences(self) -> Iterator[Query]:
        pair = RunPair.within(self.network, self.box, self.widths)
        changes = pair.changes if self.norm == "inf" else [length(pair.circuit, pair.changes, "1")]
        allowed = length(pair.circuit, pair.step, self.norm) * self.constant
        return (pair.exceeding(change - allowed) for change in changes)

    def is_broken_by(self, first: Vector, second: Vector) -> bool:
        before, after = map(self.network.evaluate_exact, (first, second))
        return distance(before, after, self.norm) > self.constant * distance(first, second, self.norm)

    def in_words(self) -> str:
        return (
            f"the outputs move at most {exact_text(self.constant)} times as far as the inputs, in the {self.norm}-norm"
        )


def length(circuit: Circuit, vector: Sequence[Form], norm: str) -> Form:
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

    @property
    def settings(self) -> list[dict[int, Fraction]]:
        """For each value, what it puts in a record. The rest of a one-hot group becomes 0."""
        column = column_with(self.box, self.sensitive)
        cleared = dict.fromkeys(column.inputs if column else (), Fraction())
        return [cleared | dict(zip(self.sensitive, value, strict=True)) for value in self.values]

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
        return self.is_broken_by(*witness)

    def is_broken_by(self, *witness: Vector) -> bool:
        """Decide whether some copies of one record disagree."""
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
        outcome = "always leaves a winner in common" if self.share else "never changes the class"
        return f"changing {self._choice()} {outcome}"

    @property
    def failure(self) -> str:
        """What is true of a record that violates the claim, in words."""
        return f"changing {self._choice()} {'leaves no winner in common' if self.share else 'can change the class'}"

    def _choice(self) -> str:
        texts, column = input_texts(self.box.input_names), column_with(self.box, self.sensitive)
        names = [texts[index] for index in self.sensitive]
        if len(names) == 1:
            return f"{names[0]} among {', '.join(exact_text(value) for value, *_ in self.values)}"
        if column is None or self.box.input_names[column.inputs[0]] == column.categories[0]:  # It has no name.
            return f"which of {', '.join(names)} is 1"
        categories = (name_text(column.categories[column.inputs.index(index)]) for index in self.sensitive)
        return f"{name_text(column.name)} among {', '.join(categories)}"
