"""The cases that patterns give. Every row is derived again from the weights."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cache, lru_cache

from sdn_exact.checker.kernel import Case, Coded, Form, need
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_solvers.rules import Literal

_CACHED_ENTRIES = 6_000_000


class Cases:
    def __init__(self, forms: Forms) -> None:
        self.forms = forms
        self.everything = Case(forms.dimension)
        self._rules = cache(self._option_rules)
        entries = max(map(len, forms.stage_tests)) * (forms.dimension + 1)
        self._stage = lru_cache(max(16, _CACHED_ENTRIES // entries))(self._stage_forms)
        self._first_slots = frozenset(forms.network.first_slots)

    def key(self, entries: Sequence[int], length: int | None = None) -> Key:
        """Read a key, or a prefix of one, from a proof."""
        fits = len(entries) <= len(self.forms.slots) and length in (None, len(entries))
        valid = fits and all(type(one) is int and 0 <= one < len(slot) for one, slot in zip(entries, self.forms.slots))
        need(valid, "a pattern is not one of this network's")
        return tuple(entries)

    def inside(self, key: Key) -> Case:
        """The interior of the inputs with this key."""
        return self.extended(self.everything, key, range(len(key)))

    def on_wall(self, key: Key, wall: Literal) -> Case:
        """The patches of the wall that have this key on the wall's own side."""
        case = self.everything
        for stage in range(self.forms.stage_of_slot[len(key) - 1] + 1):
            case = case.with_forms(self._stage(key[: self.forms.network.first_slots[stage]], stage, 0))
        case = case.on_plane(wall.test)
        for slot, option in enumerate(key):
            case = case.with_rules(self._rules(slot, option, 0), wall.sign)
        return case

    def across(self, here: Key, there: Key, wall: Literal) -> Case:
        """The patches of the wall with `here` on its side and `there` on the other. They agree before its stage."""
        first = self.forms.network.first_slots[self.forms.stage_of_test(wall.test)]
        need(here[:first] == there[:first], "two patterns differ before the wall between them")
        case = self.on_wall(here, wall)
        # Earlier stages' rules are the same on both sides, and need stating twice only if one lies in the wall.
        twice = any(
            sign and test < self.forms.first_tests[self.forms.stage_of_slot[first]]
            for test, sign in case.multiples.items()
        )
        return self.extended(case, there, range(0 if twice else first, len(there)), wall)

    def extended(self, case: Case, key: Key, slots: range, beyond: Literal | None = None) -> Case:
        """Add the rules of some slots of a key. `beyond` a wall, the tests of later stages are the far side's own."""
        for slot in slots:
            stage = self.forms.stage_of_slot[slot]
            shift = self.shift(self.forms.first_tests[stage], beyond)
            if slot in self._first_slots and (shift or beyond is None):
                case = case.with_forms(self._stage(key[:slot], stage, shift))
            case = case.with_rules(self._rules(slot, key[slot], shift), -beyond.sign if beyond else 0)
        return case

    def shift(self, test: int, beyond: Literal | None) -> int:
        later = beyond is not None and self.forms.stage_of_test(test) > self.forms.stage_of_test(beyond.test)
        return self.forms.test_count * later

    def outside(self, case: Case, bounds: Sequence[Fraction]) -> Case:
        """The points of a case that are beyond some bound. Direction 2j is u_j and 2j + 1 is -u_j."""
        size, first = self.forms.dimension, self.forms.test_count
        need(len(bounds) == 2 * size, "a bounding box has the wrong number of sides")
        sides: dict[int, Form] = {
            first + n: (
                [(j == n >> 1) * (1 - 2 * (n & 1)) * b.denominator for j in range(size)] + [-b.numerator],
                b.denominator,
            )
            for n, b in enumerate(bounds)
        }
        return case.with_forms(sides).with_clauses([[Literal(test, 1) for test in sides]])

    def _option_rules(self, slot: int, option: int, shift: int) -> Coded:
        rows, clauses, _ = self.forms.slots[slot][option]
        return Coded.of([one._replace(test=one.test + shift) for one in clause] for clause in (*zip(rows), *clauses))

    def _stage_forms(self, prefix: Key, stage: int, shift: int) -> dict[int, Form]:
        matrix = self.forms.stage_forms(prefix, stage)
        rows = enumerate(matrix.numerators.tolist(), self.forms.first_tests[stage] + shift)
        return {test: (row, matrix.denominator) for test, row in rows}


def literal(code: int) -> Literal:
    need(type(code) is int and code >= 0, "a rule's code is not a natural number")
    return Literal(code >> 1, 1 - 2 * (code & 1))
