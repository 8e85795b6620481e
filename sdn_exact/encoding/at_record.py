"""A claim about two inputs, of which one is a given record.

The record is taken as it stands. If it lies outside the domain, then for this record each bound and each constraint is
loosened just enough to hold it. Distances that are shares stay shares of the domain itself.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from sdn_exact.encoding.circuit import FALSE, TRUE, Circuit, Condition, negated
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.properties import (
    LipschitzClaim,
    MonotoneClaim,
    NearbyClaim,
    PairClaim,
    RobustClaim,
    RobustOrAbstainClaim,
    length,
)
from sdn_exact.encoding.query import Claim, Query, Witness
from sdn_exact.encoding.runs import Run
from sdn_exact.encoding.wording import record_text
from sdn_exact.errors import DomainError
from sdn_exact.model.constraints import Constraint
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text
from sdn_solvers.matrix import Vector

Changes = Mapping[int, Fraction]
"""New values for some inputs of a record."""


def changed(record: Sequence[Fraction], changes: Changes) -> Vector:
    point = list(record)
    for index, value in changes.items():
        point[index] = value
    return tuple(point)


def require_valid(network: Network, box: Domain, record: Sequence[Fraction], title: str = "The record") -> None:
    """Refuse a record that no widening of the domain would admit."""
    names = box.input_names
    for index in box.integer:
        if record[index].denominator != 1:
            raise DomainError(
                f"{title} has {names[index]} = {exact_text(record[index])}, but the domain takes whole numbers there. "
                "Correct it, or drop that mark."
            )
    for column in box.columns:
        if column.value(record) is None:
            raise DomainError(
                f"{title} has no one category of {column.name}. Set one of its inputs to 1, the rest to 0."
            )
    for name, x, (least, most) in zip(names, record, network.input_limits or ()):
        if (least is not None and x < least) or (most is not None and x > most):
            raise DomainError(f"{title} has {name} = {exact_text(x)}, which the model's file would clip. Correct it.")


def _loosened(row: Constraint, record: Sequence[Fraction]) -> Constraint:
    total = sum((a * x for a, x in zip(row.coefficients, record) if a), Fraction())
    return row._replace(at_most=max(row.at_most, total))


def widened(box: Domain, record: Sequence[Fraction]) -> Domain:
    """Return the domain, loosened just enough to hold a record that suits its marks."""
    bounds = [*map(min, box.lower, record)], [*map(max, box.upper, record)]
    return Domain(*bounds, box.names, box.integer, box.one_hot, [_loosened(row, record) for row in box.constraints])


class Reach:
    """Which inputs a claim compares a record with. `limits` has how far each input may move; None for any way."""

    def __init__(self, claim: PairClaim) -> None:
        self.box = box = claim.box
        self.whole = set(box.integer).union(*box.one_hot)
        self.limits: dict[int, Fraction | None]
        if isinstance(claim, NearbyClaim):
            reaches = enumerate(claim.reaches)
            self.limits = {i: reach for i, reach in reaches if reach >= 1 or (reach and i not in self.whole)}
        else:
            self.limits = dict.fromkeys([claim.input] if isinstance(claim, MonotoneClaim) else range(len(box)))

    def span(self, index: int, value: Fraction) -> tuple[Fraction, Fraction]:
        """Return between which bounds an input may move from a value."""
        low, high = min(self.box.lower[index], value), max(self.box.upper[index], value)
        limit = self.limits.get(index, 0)
        return (low, high) if limit is None else (max(low, value - limit), min(high, value + limit))

    def around(self, record: Vector) -> Domain:
        return widened(self.box, record).with_bounds(*zip(*map(self.span, range(len(record)), record)))

    def allows(self, record: Vector, changes: Changes) -> bool:
        """Decide whether `around` admits a valid record once it is changed, without going through every input."""
        for index, value in changes.items():
            low, high = self.span(index, record[index])
            if not low <= value <= high or (index in self.whole and value.denominator != 1):
                return False
        point = changed(record, changes)
        groups = (group for group in self.box.one_hot if not changes.keys().isdisjoint(group))
        is_one_hot = all([point[i] for i in group if point[i]] == [1] for group in groups)
        return is_one_hot and all(_loosened(row, record).holds(point) for row in self.box.constraints)


def breaking(claim: PairClaim, circuit: Circuit, record: Sequence[Form], other: Sequence[Form]) -> Condition:
    """Add a run at each of two points, and return the condition that `is_broken_by` states."""
    first, second = Run(circuit, claim.network, record), Run(circuit, claim.network, other)
    steps, moves = ([b - a for a, b in zip(*pair)] for pair in ((record, other), (first.outputs, second.outputs)))
    if isinstance(claim, MonotoneClaim):
        gap = Fraction(1, 2) if claim.input in claim.box.integer else 0  # Whole numbers that differ, differ by more.
        return circuit.some(
            circuit.every([circuit.above(steps[claim.input] * sign - gap), circuit.above(claim.score(moves) * -sign)])
            for sign in (1, -1)
        )
    if isinstance(claim, RobustClaim):
        return circuit.some(circuit.above(move * sign - claim.epsilon) for move in moves for sign in (1, -1))
    if isinstance(claim, LipschitzClaim):
        allowed = length(circuit, steps, claim.norm) * claim.constant
        return circuit.above(length(circuit, moves, claim.norm) - allowed)
    if not isinstance(claim, RobustOrAbstainClaim):
        raise TypeError("no claim about two inputs")
    labels = [label for label in range(claim.network.classes) if label != claim.abstain]
    answers = TRUE if claim.abstain is None else negated(second.has_class(claim.abstain))
    firsts = {label: has_class for label in labels if (has_class := first.has_class(label)) != FALSE}
    leaves = (circuit.every([has_class, negated(second.has_class(label))]) for label, has_class in firsts.items())
    return circuit.every([answers, circuit.some(leaves)])


def place_text(claim: Claim) -> str:
    """Return the words that join a claim to a record."""
    return ", whether from or to" if isinstance(claim, MonotoneClaim) else ", at"


@dataclass(frozen=True)
class AtRecord(Claim):
    """No pair that holds `record` breaks the claim `of`. A witness is the record, and then the other input."""

    name = "at-record"
    network: Network
    box: Domain
    of: PairClaim
    record: Vector

    def __post_init__(self) -> None:
        if len(self.record) != len(self.box):
            raise DomainError(f"The record has {len(self.record)} values. Give one for each of {len(self.box)} inputs.")
        require_valid(self.network, self.box, self.record)

    @property
    def about_values(self) -> bool:
        return self.of.about_values

    @property
    def outputs_meant(self) -> str:
        return self.of.outputs_meant

    def queries(self, route: str) -> Iterator[Query]:
        circuit, record = Circuit(Reach(self.of).around(self.record)), [*map(Form.number, self.record)]
        yield Query(circuit, TRUE, breaking(self.of, circuit, record, circuit.variables), (record, circuit.variables))

    def is_violated_by(self, witness: Witness) -> bool:
        return (
            len(witness) == 2
            and witness[0] == self.record
            and Reach(self.of).around(self.record).admits(witness[1])
            and replace(self.of, network=self.network).is_broken_by(*witness)
        )

    def to_json(self) -> dict[str, Any]:
        return {"property": self.name, "of": self.of.to_json(), "record": [*map(exact_text, self.record)]}

    def in_words(self) -> str:
        outside = "" if self.box.admits(self.record) else ", with the domain widened to hold it"
        record = record_text(self.box, self.record, most=None)
        return f"{self.of.in_words()}{place_text(self.of)} the record ({record}){outside}"
