"""Reading a claim back from the JSON that a proof file states it in."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from sdn_exact.model.activations import KINDS
from sdn_exact.model.box import Box
from sdn_exact.model.network import Affine, Layer, Network
from sdn_exact.model.numbers import exact
from sdn_exact.specs.meaning.form import ONE, Form
from sdn_exact.specs.meaning.program import Program, ProgramClaim, Step
from sdn_exact.specs.meaning.properties import (
    FairClaim,
    LipschitzClaim,
    MonotoneClaim,
    RobustClaim,
    RobustOrAbstainClaim,
)
from sdn_exact.specs.meaning.query import Claim
from sdn_solvers.matrix import Matrix


def index(value: Any, count: int) -> int:
    if type(value) is not int or not 0 <= value < count:
        raise ValueError(f"{value!r:.40} is not an index below {count}")
    return value


def number(value: Any) -> Fraction:
    if not isinstance(value, str):
        raise ValueError(f"{value!r:.40} is not a number written as text")
    return exact(value)


def read_claim(network: Network, box: Box, stated: dict[str, Any]) -> Claim:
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
            space = box if stated["space"] is None else Box(**stated["space"])
            return ProgramClaim(network, box, space.fitted(len(space)), _program(network, len(space), stated["steps"]))
    raise ValueError(f"there is no property {stated['property']!r:.40}")


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{value!r:.40} is neither true nor false")
    return value


def _nearness(stated: dict[str, Any]) -> tuple[Fraction, bool]:
    return number(stated["delta"]), _flag(stated["relative"])


def _program(network: Network, variables: int, written: list[dict[str, Any]]) -> Program:
    steps, values, truths = [], variables, 0
    for entry in written:
        [kind] = entry.keys() - {"layers"}
        if kind in ("and", "or"):
            steps.append(Step(kind, parts=tuple(index(part, truths) for part in entry[kind])))
            truths += 1
            continue
        forms = tuple(_form(form, values) for form in entry[kind])
        other = _network(len(forms), entry["layers"]) if kind == "apply" else None
        if len(forms) != {"relu": 1, ">": 1, ">=": 1, "run": network.inputs, "apply": len(forms)}[kind]:
            raise ValueError(f"a {kind} step has {len(forms)} arguments")
        steps.append(Step(kind, forms, network=other))
        values += steps[-1].results(network)
        truths += kind in (">", ">=")
    return Program(variables, tuple(steps))


def _form(terms: dict[str, Any], values: int) -> Form:
    return Form.sum(
        Form.variable(ONE if name == "constant" else index(int(name), values), number(weight))
        for name, weight in terms.items()
    )


def _network(inputs: int, written: list[dict[str, Any]]) -> Network:
    layers = []
    for layer in written:
        settings = dict(layer["activation"])
        matrix = Matrix.of([[*map(number, row)] for row in layer["matrix"]])
        layers.append(Layer(Affine(matrix, layer["start"]), KINDS[settings.pop("kind")](**settings)))
    return Network(inputs, tuple(layers[:-1]), layers[-1].affine)
