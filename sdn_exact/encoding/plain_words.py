"""What a verdict means, and what a counterexample does, in the terms of the raw table."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

from sdn_exact.encoding.at_record import AtRecord
from sdn_exact.encoding.comparisons import CloseClaim, SameClassClaim
from sdn_exact.encoding.properties import (
    FairClaim,
    LipschitzClaim,
    MonotoneClaim,
    RobustClaim,
    RobustOrAbstainClaim,
    distance,
)
from sdn_exact.encoding.query import Claim, Witness
from sdn_exact.encoding.wording import record_text, value_text
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import exact_text, shown
from sdn_exact.model.wording import input_texts, name_text
from sdn_solvers.matrix import Vector

_MOST_NAMED_CHANGES = 8
_ADJECTIVES = {
    "fair": ("Fair", "Unfair"),
    "monotone": ("Monotone", "Not monotone"),
    "robust": ("Robust", "Not robust"),
    "robust-or-abstain": ("Robust", "Not robust"),
    "locally-robust": ("Robust", "Not robust"),
    "lipschitz": ("Never too steep", "Too steep"),
    "close": ("Close", "Too far apart"),
    "same-class": ("Same decisions", "Different decisions"),
}


def adjectives(claim: Claim) -> tuple[str, str]:
    """Return the words for a claim that holds, and for one that fails."""
    return _ADJECTIVES.get((claim.of if isinstance(claim, AtRecord) else claim).name, ("True", "False"))


def success_text(claim: Claim) -> str:
    return f"{adjectives(claim)[0]}: {claim}."


def failure_text(claim: Claim, witness: Witness) -> str:
    """Say what a witness does, without a full stop. It must violate the claim."""
    return f"{adjectives(claim)[1]}: {_deed(claim.of if isinstance(claim, AtRecord) else claim, witness)}"


def effect_text(claim: Claim) -> str:
    """Say what is true of a record at which a claim fails."""
    match claim:
        case FairClaim():
            return claim.failure
        case MonotoneClaim():
            name, verb = input_texts(claim.box.input_names)[claim.input], "lower" if claim.increasing else "raise"
            return f"raising {name}, from or to the record's value, can {verb} {claim.subject}"
        case RobustClaim():
            return f"{claim.nearby()} can move an output by more than {exact_text(claim.epsilon)}"
        case RobustOrAbstainClaim():
            apart = (
                "" if claim.abstain is None else f", other than to or from {claim.network.class_text(claim.abstain)},"
            )
            return f"{claim.nearby()} can change the class{apart}"
        case LipschitzClaim():
            return f"the outputs can move over {exact_text(claim.constant)} times as far as the inputs"
    return "the claim fails"


def changes_text(box: Domain, first: Vector, second: Vector) -> str:
    """Write "age from 30 to 31 and sex from f to m"; or for many columns, how far they move."""
    changes: list[tuple[str, Fraction | str, Fraction | str]] = []
    names = input_texts(box.input_names)
    for column in box.columns:
        old, new = column.value(first), column.value(second)
        if not column.categories or old is None or new is None:
            changes += [(names[i], first[i], second[i]) for i in column.inputs if first[i] != second[i]]
        elif old != new:
            changes.append((name_text(column.name), old, new))
    if len(changes) > _MOST_NAMED_CHANGES:
        return f"{len(changes):,} fields, none by more than {shown(distance(first, second, 'inf'))},"
    texts = [f"{name} from {value_text(old)} to {value_text(new)}" for name, old, new in changes]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def _deed(claim: Claim, witness: Witness) -> str:
    network, first, last = claim.network, witness[0], witness[-1]
    match claim:
        case MonotoneClaim():
            verb = "lowers" if claim.increasing else "raises"
            return f"raising {changes_text(claim.box, *sorted(witness))} {verb} {claim.subject} for this record"
        case FairClaim(share=True):
            return f"{claim.failure} for this record"
        case FairClaim() | RobustOrAbstainClaim():
            label = network.classify_exact(first)
            other = next(point for point in witness if network.classify_exact(point) != label)
            return f"changing {changes_text(claim.box, first, other)} changes the decision for this record"
        case RobustClaim() | LipschitzClaim():
            before, after = network.evaluate_exact(first), network.evaluate_exact(last)
            return f"changing {changes_text(claim.box, first, last)} {_movement(claim, witness, before, after)}"
        case CloseClaim():
            old, new = network.evaluate_exact(first), claim.other.evaluate_exact(first)
            output = max(claim.outputs, key=lambda index: abs(new[index] - old[index]))
            gap = f"{shown(claim.difference_at(first))} {'higher' if new[output] > old[output] else 'lower'}"
            return f"{replace(claim, output=output).subject} is {gap} in the second network for this record"
        case SameClassClaim():
            one, two = (network.class_text(each.classify_exact(first)) for each in claim.networks)
            lead = f", which leads by {shown(claim.lead_at(first))}," if claim.margin else ""
            return f"the first network gives class {one}{lead} and the second gives class {two} for this record"
    return f"the claim fails at {record_text(claim.witness_box, first, most=6)}"


def _movement(claim: RobustClaim | LipschitzClaim, witness: Witness, before: Vector, after: Vector) -> str:
    if isinstance(claim, RobustClaim):
        gaps: list[Fraction] = [abs(a - b) for a, b in zip(before, after)]
        name, allowed = claim.output_name(gaps.index(max(gaps))), exact_text(claim.epsilon)
        return f"moves {name} by {shown(max(gaps))}, more than {allowed}, for this record"
    ratio = distance(before, after, claim.norm) / distance(witness[0], witness[1], claim.norm)
    return f"moves the outputs {shown(ratio)} times as far, more than {exact_text(claim.constant)}, for this record"
