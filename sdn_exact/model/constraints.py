"""Linear constraints on the inputs, which cut a domain's box down to a polytope."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from sdn_exact.errors import DomainError
from sdn_exact.model.numbers import exact, exact_text, exact_vector
from sdn_solvers.matrix import Vector

_SIDES = {"at_most": 1, "at_least": -1}


class Constraint(NamedTuple):
    """coefficients · x <= at_most, with one coefficient for each input."""

    coefficients: Vector
    at_most: Fraction

    def holds(self, point: Sequence[Fraction]) -> bool:
        return sum(a * x for a, x in zip(self.coefficients, point, strict=True)) <= self.at_most

    def moved(self, places: Sequence[int], size: int) -> Constraint:
        """Return the same constraint among `size` inputs, where input i has gone to `places[i]`."""
        moved = dict(zip(places, self.coefficients, strict=True))
        return Constraint(tuple(moved.get(place, Fraction()) for place in range(size)), self.at_most)

    def to_json(self) -> dict[str, Any]:
        return {"coefficients": [*map(exact_text, self.coefficients)], "at_most": exact_text(self.at_most)}

    def text(self, names: Sequence[str]) -> str:
        terms = [name if a == 1 else f"{exact_text(a)}·{name}" for a, name in zip(self.coefficients, names) if a]
        return f"{' + '.join(terms) or 0} <= {exact_text(self.at_most)}"


def read_constraints(stated: Any, size: int, indices: Callable[[Any], list[int]]) -> list[Constraint]:
    """Read `coefficients` with `at_most`, `at_least` or both. `indices` finds the inputs that a key stands for."""
    if isinstance(stated, Constraint):
        stated = stated._asdict()
    keys = set(stated) if isinstance(stated, Mapping) else set()
    bounds = {side: stated[side] for side in _SIDES if side in keys and stated[side] is not None}
    if not bounds or keys - set(_SIDES) != {"coefficients"}:
        raise DomainError('A constraint is malformed. Write it like {"coefficients": {"a": 1, "b": 1}, "at_most": 1}.')
    given = stated["coefficients"]
    if isinstance(given, Mapping):
        row = [Fraction()] * size
        for inputs, value in given.items():
            for index in indices(inputs):
                row[index] += exact(value, "A coefficient", DomainError)
    elif len(row := list(exact_vector(given, "A coefficient"))) != size:
        raise DomainError(f"A constraint has {len(row)} coefficients, but the domain has {size} bounds. Give as many.")
    return [
        Constraint(tuple(_SIDES[side] * a for a in row), _SIDES[side] * exact(bound, "A bound", DomainError))
        for side, bound in bounds.items()
    ]
