"""Reading a specification back from the JSON that a proof file states it in."""

from __future__ import annotations

import sys
from fractions import Fraction
from typing import Any

from sdn_exact.encoding.at_record import AtRecord
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.limits import NumberLimit
from sdn_exact.encoding.program import KEEPS_ORDER, Program, ProgramClaim
from sdn_exact.encoding.properties import (
    FairClaim,
    LipschitzClaim,
    LocallyRobustClaim,
    MonotoneClaim,
    PairClaim,
    RobustClaim,
    RobustOrAbstainClaim,
)
from sdn_exact.encoding.query import Claim
from sdn_exact.encoding.sigmoid import DIGITS, SigmoidClaim
from sdn_exact.encoding.steps import Step
from sdn_exact.model.activations import KINDS
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Affine, Layer, Network
from sdn_exact.model.numbers import exact
from sdn_exact.obligations.grammar import index, read_domain
from sdn_solvers.matrix import Matrix


def number(value: Any) -> Fraction:
    if not isinstance(value, str):
        raise ValueError("not a number written as text")
    return exact(value)


def read_claim(network: Network, box: Domain, stated: dict[str, Any]) -> Claim:
    """Return the claim that `Claim.to_json` wrote. Raises ValueError, LookupError, TypeError or InputError if none."""
    match stated["property"]:
        case MonotoneClaim.name:
            places = index(stated["input"], network.inputs), index(stated["output"], network.outputs)
            versus = None if stated["versus"] is None else index(stated["versus"], network.outputs)
            return MonotoneClaim(network, box, *places, _flag(stated["increasing"]), versus)
        case RobustClaim.name:
            return RobustClaim(network, box, *_nearness(stated), number(stated["epsilon"]))
        case RobustOrAbstainClaim.name:
            abstain = None if stated["abstain"] is None else index(stated["abstain"], network.classes)
            return RobustOrAbstainClaim(network, box, *_nearness(stated), abstain)
        case LocallyRobustClaim.name:
            free = tuple(sorted({index(entry, network.inputs) for entry in stated["free"]}))
            return LocallyRobustClaim(network, box, *_nearness(stated), None, free)
        case AtRecord.name:
            if not isinstance(claim := read_claim(network, box, stated["of"]), PairClaim):
                raise ValueError("no claim about two inputs")
            return AtRecord(network, box, claim, tuple(map(number, stated["record"])))
        case LipschitzClaim.name:
            return LipschitzClaim(network, box, number(stated["constant"]), stated["norm"])
        case FairClaim.name:
            sensitive = tuple(index(entry, network.inputs) for entry in stated["sensitive"])
            values = tuple(tuple(map(number, value)) for value in stated["values"])
            if len(sensitive) != 1 and any(sorted(value) != [0] * (len(sensitive) - 1) + [1] for value in values):
                raise ValueError("several sensitive inputs must be one-hot")
            if len(sensitive) not in (1, len(set(values))):
                raise ValueError("each one-hot input must take its turn")
            return FairClaim(network, box, sensitive, values, _flag(stated["share"]))
        case ProgramClaim.name:
            return ProgramClaim(network, box, *_formula(network, box, stated))
        case SigmoidClaim.name:
            return SigmoidClaim(network, box, *_formula(network, box, stated), DIGITS[DIGITS.index(stated["digits"])])
    raise ValueError("an unknown property")


def _formula(network: Network, box: Domain, stated: dict[str, Any]) -> tuple[Domain, Program]:
    if stated["space"] is None:
        return box, _tied(_program(network, len(box), stated["steps"]), stated)
    space = read_domain(stated["space"])
    space = space.fitted(len(space), [f"w{i}" for i in range(len(space))])
    return space, _tied(_program(network, len(space), stated["steps"]), stated)


def _tied(program: Program, stated: dict[str, Any]) -> Program:
    if "ties" not in stated:
        return program
    ties = tuple((index(earlier, later), index(later, len(program.steps))) for earlier, later in stated["ties"])
    if len({later for _, later in ties}) < len(ties):
        raise ValueError("a step is tied to several earlier ones")
    if any(program.steps[position].kind not in ("run", "apply") for tie in ties for position in tie):
        raise ValueError("a tied step runs no network")
    return Program(program.variables, program.steps, ties)


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("neither true nor false")
    return value


def _nearness(stated: dict[str, Any]) -> tuple[Fraction, bool]:
    return number(stated["delta"]), _flag(stated["relative"])


def _program(network: Network, variables: int, written: list[dict[str, Any]]) -> Program:
    steps, values, truths, limit = [], variables, 0, NumberLimit(network)
    for entry in written:
        [kind] = entry.keys() - {"layers", "dropped"}
        if kind in ("and", "or"):
            steps.append(Step(kind, parts=tuple(index(part, truths) for part in entry[kind])))
            truths += 1
            continue
        forms = tuple(_form(form, values, limit) for form in entry[kind])
        other = _network(len(forms), entry["layers"], limit) if kind == "apply" else None
        if other is not None and "dropped" in entry:
            other = other.replace(dropped=KEEPS_ORDER[KEEPS_ORDER.index(entry["dropped"])])
        if len(forms) != {"relu": 1, ">": 1, ">=": 1, "run": network.inputs, "apply": len(forms)}[kind]:
            raise ValueError("a step has the wrong number of arguments")
        steps.append(Step(kind, forms, network=other))
        values += steps[-1].results(network)
        if kind in (">", ">="):
            truths += 1
    return Program(variables, tuple(steps))


def _form(terms: dict[str, Any], values: int, limit: NumberLimit) -> Form:
    weights = [*map(number, terms.values())]
    limit.require_short(weights)
    variables = (ONE if name == "constant" else index(int(name), values) for name in terms)
    return Form.of(zip(variables, weights))


def _network(inputs: int, written: list[dict[str, Any]], limit: NumberLimit) -> Network:
    layers = []
    for layer in written:
        settings = dict(layer["activation"])
        rows = [[*map(number, row)] for row in layer["matrix"]]
        limit.require_short(weight for row in rows for weight in row)
        affine = Affine(Matrix.of(rows), index(layer["start"], sys.maxsize))
        layers.append(Layer(affine, KINDS[settings.pop("kind")](**settings)))
    return Network(inputs, tuple(layers[:-1]), layers[-1].affine)
