"""A VNN-LIB 2.0 query with its models: the values of its tensors at a point, exactly and in its own types."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from sdn_exact.encoding.query import Witness
from sdn_exact.errors import ModelError, OptionError
from sdn_exact.formats.vnnlib import VnnlibQuery
from sdn_exact.formats.vnnlib_declarations import FLOATS, WHOLE, DeclaredNetwork
from sdn_exact.formats.vnnlib_models import Implementation, Model, after, implementation
from sdn_exact.formats.vnnlib_types import READ_AS_REAL, holds_in_its_types, nearest
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float
from sdn_exact.specs.counterexamples import in_floats
from sdn_exact.specs.vnnlib_claims import QueryFormula, is_same
from sdn_solvers.matrix import Array, Vector

_LARGEST = 1e300


@dataclass(frozen=True)
class BoundQuery(QueryFormula):
    """Every `point` here is one of the claim's space, and every tensor is flat."""

    def inputs_at(self, point: Vector) -> dict[str, Vector]:
        forms, variables = self.coordinates.inputs, self.declared.variables
        return {t.name: tuple(forms[v].at(point) for v in variables[t.name]) for t in self.declared.inputs}

    def exact_at(self, point: Vector) -> dict[str, Vector]:
        """Return the hidden and output tensors, before any dropped operator."""
        return self._computed(point, Network.evaluate_exact)

    def _computed(self, point: Vector, evaluate: Callable[[Network, Vector], Sequence[Any]]) -> dict[str, Vector]:
        inputs, tensors = [form.at(point) for form in self.coordinates.inputs], {}
        for model in self.models:
            outputs = {
                part: [
                    y
                    for row in self.arguments(model, part)
                    for y in evaluate(part.network, tuple(inputs[v] for v in row))
                ]
                for part in {part for part, _ in model.tensors.values()}
            }
            for name, (part, places) in model.tensors.items():
                tensors[name] = tuple(Fraction(outputs[part][place]) for place in places)
        return tensors

    def values_at(self, point: Vector, logits: bool) -> dict[str, Vector]:
        """Return every tensor in real arithmetic, but for the irrational results of a dropped operator."""
        inputs = self.inputs_at(point)
        values = inputs | self.exact_at(point)
        for model in () if logits else self.models:
            endings = {name: part.network.dropped for name, (part, _) in model.tensors.items() if part.network.dropped}
            values |= {name: shortest(after(ending, _floats(values[name]))) for name, ending in endings.items()}
            # A Softmax may run over more than the tensor shows, and only the model knows.
            if spread := [name for name, ending in endings.items() if ending != "Sigmoid"]:
                with suppress(ModelError, ValueError):
                    own = model.in_floats({name: _floats(x) for name, x in inputs.items()})
                    values |= {name: shortest(own[name]) for name in spread}
        return {name: values[name] for name in self.declared.tensors}

    def is_met_in_floats(self, point: Vector, logits: bool) -> bool:
        """Decide whether the exact assertions hold of what each network gives in its float type."""

        def evaluate(network: Network, x: Vector) -> list[float]:
            return after(None if logits else network.dropped, in_floats(network, x)).tolist()

        try:
            tensors = self.inputs_at(point) | self._computed(point, evaluate)
        except (OverflowError, ValueError):  # An output is infinite or NaN.
            return False
        values, truths = [value for name in self.declared.variables for value in tensors[name]], list[bool]()
        for kind, forms, parts, _ in self.truths:
            if forms:
                truths.append(forms[0].at(values) > 0 if kind == ">" else forms[0].at(values) >= 0)
            else:
                truths.append((all if kind == "and" else any)(truths[part] for part in parts))
        return truths[-1]

    def replayed(self, point: Vector) -> dict[str, Array] | None:
        """Return every tensor in its declared type, if they then meet the assertions in those types."""
        declared = self.declared.tensors
        try:
            given = self.inputs_at(point).items()
            tensors = {name: np.array([nearest(x, declared[name].type) for x in values]) for name, values in given}
            for model in self.models:
                tensors |= model.in_floats(tensors)
            is_finite = all(np.isfinite(values).all() for values in tensors.values())
            is_met = is_finite and all(
                holds_in_its_types(one, self.declared, tensors) for one in self.query.typed or ()
            )
        except ArithmeticError:
            return None
        return tensors if is_met else None

    @property
    def types_text(self) -> str:
        return " and ".join(self.declared.types)

    def obstacle(self, logits: bool) -> str | None:
        """Say why no input can be replayed in the query's types, if that is so."""
        if others := [name for name in self.declared.types if name not in FLOATS + WHOLE]:
            return f"inputs cannot be replayed in {others[0]}"
        if logits and any(part.network.dropped for model in self.models for part, _ in model.tensors.values()):
            return f"the values before a final Sigmoid or Softmax are not the query's {self.types_text} outputs"
        return None

    def objection(self, witness: Witness | None, logits: bool) -> str | None:
        """Say why a proof in real arithmetic does not decide a query in other types."""
        if witness is None:
            cause = f"the proof is about real arithmetic, and the query is about {self.types_text}"
        else:
            try:
                cause = self.obstacle(logits) or ""
                if not cause and self.replayed(witness[0]) is None:
                    cause = f"the witness does not meet the query in {self.types_text}"
            except ModelError:
                cause = f"the model cannot be replayed in {self.types_text}"
        return f"{cause}. {READ_AS_REAL}".rstrip(".") if cause else None


def _floats(values: Vector) -> Array:
    return np.clip([*map(to_float, values)], -_LARGEST, _LARGEST)


def shortest(values: Array) -> Vector:
    """Return the shortest decimals that stand for some numbers in their own type."""
    return tuple(Fraction(str(value) if values.dtype.kind == "f" else value.item()) for value in values)


def bound_query(query: VnnlibQuery, network: Network | None, given: Mapping[str, Model]) -> BoundQuery:
    """Find each declared network's model. `network` is the first, unless it is None."""
    if query.declarations is None:
        raise OptionError(f"{query.name} declares no networks. Load the network with sx.load.")
    first = query.declarations.networks[0].name
    sources = dict(given) if network is None else {first: network, **given}
    models = tuple(_model(declared, sources, query.name) for declared in query.declarations.networks)
    if network is not None and not is_same(models[0].whole.network, network):
        raise OptionError(f"{first}, the first network of {query.name}, is given twice, and differently. Give one.")
    if query.typed is not None:
        for model in models:
            model.require_declared_types()
    return BoundQuery(query, query.declarations, models)


def _model(declared: DeclaredNetwork, sources: Mapping[str, Model], query: str) -> Implementation:
    name = str(declared.original) if declared.relation == "equal-to" else declared.name
    if name not in sources:
        raise OptionError(
            f"{query} declares the network {name}, which has no file. Add --network {name}=FILE; in Python, "
            f"networks={{{name!r}: FILE}}."
        )
    return implementation(declared, sources[name])
