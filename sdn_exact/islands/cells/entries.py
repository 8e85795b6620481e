"""The cover of one part of a region, as the search keeps it and as a proof states it."""

from __future__ import annotations

from typing import Any, NamedTuple

from sdn_exact.model.network import Key
from sdn_exact.obligations.grammar import literal_of
from sdn_exact.obligations.guard_trees import CELL, POSTPONED, code_set, codes_in, leaves
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.proofs.records import words
from sdn_solvers.matrix import Array


class Part(NamedTuple):
    """The inputs with a key, or a prefix of one, that meet some codes."""

    key: Key
    codes: tuple[int, ...] = ()


class CoverEntry(NamedTuple):
    """docs/cell-proofs.md describes the fields. `narrow` lists a guard and then the codes of a cell that holds it."""

    part: Part
    tree: Array
    guards: Array
    narrow: list[list[int]]
    sizes: Array
    terms: Array

    def cells(self) -> list[Subregion]:
        """Return the narrow cells, in the checker's order."""
        cells = [*(codes for _, *codes in self.narrow), *self._leaves(CELL)]
        return [Subregion(self.part.key, tuple(map(literal_of, codes))) for codes in cells]

    def postponed(self) -> list[Part]:
        return [Part(self.part.key, tuple(codes)) for codes in self._leaves(POSTPONED)]

    def stated(self) -> list[Any]:
        tree, guards, sizes, terms = map(words, (self.tree, self.guards.ravel(), self.sizes, self.terms))
        return [list(self.part.key), list(self.part.codes), tree, guards, self.narrow, sizes, terms]

    def _leaves(self, kind: int) -> list[list[int]]:
        if kind not in self.tree:
            return []
        found = leaves(self.tree.tolist(), code_set(self.part.codes))
        return [codes_in(codes) for word, codes in found if word == kind]
