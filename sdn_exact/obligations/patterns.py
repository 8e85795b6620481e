"""The systems of inequalities that activation patterns give. Every row is derived again from the weights."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import pairwise

from sdn_exact.model.activations import walls
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.obligations.grammar import sign_of
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import ClauseSystem, CodedClauses, FormTable, ScaledForm
from sdn_solvers.literals import Literal, code_of

_CACHED_ENTRIES = 6_000_000
_CACHED_SYSTEMS = 64


class PatternSystems:
    """The systems of one network on one domain.

    `inside(key)` is the interior of the inputs with a key. `walls(unit, phase)` gives the codes of the walls to each
    phase.
    """

    def __init__(self, forms: Forms) -> None:
        self.forms = forms
        self.everything = ClauseSystem(forms.dimension)
        self._first_units = forms.network.first_units
        self.phase_counts = [*map(len, forms.units)]
        size = max(16, _CACHED_ENTRIES // (max(map(len, forms.stage_hyperplanes)) * (forms.dimension + 1)))
        self._rules = lru_cache(size)(self._phase_rules)
        self._hyperplanes = lru_cache(size)(self._stage_hyperplanes)
        self.inside = lru_cache(_CACHED_SYSTEMS)(self._inside)
        self.walls = lru_cache(size)(self._wall_codes)

    def __reduce__(self) -> tuple[type, tuple[Forms]]:
        return PatternSystems, (self.forms,)

    def key(self, entries: Sequence[int], length: int | None = None) -> Key:
        """Read a key, or a prefix of one, from a proof."""
        fits = len(entries) <= len(self.phase_counts) and length in (None, len(entries))
        valid = fits and all(type(one) is int and 0 <= one < count for one, count in zip(entries, self.phase_counts))
        need(valid, "a pattern is not one of this network's")
        return tuple(entries)

    def _inside(self, key: Key) -> ClauseSystem:
        return self.extended(self.everything, key, range(len(key)))

    def on_wall(self, key: Key, wall: Literal) -> ClauseSystem:
        """The patches of the wall that have this key on the wall's own side."""
        first_units = self._first_units[: self.forms.stage_of_unit[len(key) - 1] + 2]
        stages = [self._hyperplanes(key[:first], stage, 0) for stage, first in enumerate(first_units[:-1])]
        system = ClauseSystem.on_plane(
            wall.hyperplane, stages[self.forms.stage_of_hyperplane(wall.hyperplane)].forms[wall.hyperplane]
        )
        for hyperplanes, (first, last) in zip(stages, pairwise(first_units)):
            system = system.with_hyperplanes(hyperplanes).with_rules(self._rules(first, key[first:last], 0), wall.sign)
        return system

    def across(self, here: Key, there: Key, wall: Literal) -> ClauseSystem:
        """The patches of the wall with `here` on its side and `there` on the other. They agree before its stage."""
        first = self.forms.network.first_units[self.forms.stage_of_hyperplane(wall.hyperplane)]
        need(here[:first] == there[:first], "two patterns differ before the wall between them")
        system = self.on_wall(here, wall)
        # Earlier stages' rules are the same on both sides, and need stating twice only if one lies in the wall.
        twice = any(
            sign and hyperplane < self.forms.first_hyperplanes[self.forms.stage_of_unit[first]]
            for hyperplane, sign in system.multiples.items()
        )
        units = range(len(there)) if twice else range(first, len(there))
        return self.extended(system, there, units, wall)

    def extended(self, system: ClauseSystem, key: Key, units: range, beyond: Literal | None = None) -> ClauseSystem:
        """Add the rules of some units of a key. `beyond` a wall, later stages have hyperplanes of their own."""
        unit, facing = units.start, -beyond.sign if beyond else 0
        while unit < units.stop:
            stage = self.forms.stage_of_unit[unit]
            last = min(units.stop, self._first_units[stage + 1])
            shift = self.shift(self.forms.first_hyperplanes[stage], beyond) if beyond else 0
            if unit == self._first_units[stage] and (shift or beyond is None):
                system = system.with_hyperplanes(self._hyperplanes(key[:unit], stage, shift))
            system, unit = system.with_rules(self._rules(unit, key[unit:last], shift), facing), last
        return system

    def shift(self, hyperplane: int, beyond: Literal) -> int:
        """Return what is added to a hyperplane's number beyond a wall. Up to the wall's stage both sides share them."""
        shared = self.forms.first_hyperplanes[self.forms.stage_of_hyperplane(beyond.hyperplane) + 1]
        return 0 if hyperplane < shared else self.forms.hyperplane_count

    def outside(self, system: ClauseSystem, bounds: Sequence[Fraction]) -> ClauseSystem:
        """The points of a system that are beyond some bound. Direction 2j is u_j and 2j + 1 is -u_j."""
        size, first = self.forms.dimension, self.forms.hyperplane_count
        need(len(bounds) == 2 * size, "a bounding box has the wrong number of sides")
        sides: dict[int, ScaledForm] = {}
        for direction, bound in enumerate(bounds):
            slopes = [0] * size
            slopes[direction >> 1] = sign_of(direction) * bound.denominator
            sides[first + direction] = [*slopes, -bound.numerator], bound.denominator
        return system.with_hyperplanes(FormTable.of(sides)).with_clauses(
            [[Literal(hyperplane, 1) for hyperplane in sides]]
        )

    def units_naming(self, hyperplanes: Iterable[int]) -> set[int]:
        """Return the units with a phase whose rules name one of these hyperplanes."""
        return {unit for hyperplane in hyperplanes for unit in self._named_by.get(hyperplane, ())}

    @cached_property
    def _named_by(self) -> dict[int, set[int]]:
        units: dict[int, set[int]] = {}
        for unit, phases in enumerate(self.forms.units):
            for literal in (one for rows, clauses, _ in phases for rule in (rows, *clauses) for one in rule):
                units.setdefault(literal.hyperplane, set()).add(unit)
        return units

    def _wall_codes(self, unit: int, here: int) -> list[set[int]]:
        """Return the walls from one phase of a unit to each phase."""
        phases = self.forms.units[unit]
        return [{*map(code_of, walls(phases[here], there))} for there in phases]

    def _phase_rules(self, first: int, phases: Key, shift: int) -> CodedClauses:
        chosen = [unit[phase] for unit, phase in zip(self.forms.units[first:], phases)]
        rules = [rule for rows, clauses, _ in chosen for rule in (*zip(rows), *clauses)]
        return CodedClauses.of(
            [[one._replace(hyperplane=one.hyperplane + shift) for one in rule] for rule in rules] if shift else rules
        )

    def _stage_hyperplanes(self, prefix: Key, stage: int, shift: int) -> FormTable:
        if shift:
            return FormTable.of(
                {hyperplane + shift: form for hyperplane, form in self._hyperplanes(prefix, stage, 0).forms.items()}
            )
        matrix = self.forms.stage_forms(prefix, stage)
        rows = enumerate(matrix.numerators.tolist(), self.forms.first_hyperplanes[stage])
        return FormTable.of({hyperplane: (row, matrix.denominator) for hyperplane, row in rows})
