"""The cover of one part of a region, as the search keeps it and as a proof states it."""

from __future__ import annotations

from typing import NamedTuple

from sdn_exact.model.network import Key
from sdn_exact.obligations.grammar import ProofRecord, literal_of
from sdn_exact.obligations.guard_trees import CELL, POSTPONED, code_set, codes_in, leaves
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.proofs.packing import packed
from sdn_solvers.matrix import Array


class Part(NamedTuple):
    """The inputs with a key, or a prefix of one, that meet some codes."""

    key: Key
    codes: tuple[int, ...] = ()


class CoverEntry(NamedTuple):
    """docs/cell-proofs.md describes the fields."""

    part: Part
    narrow: list[list[int]]
    tree: Array
    bits: Array
    points: Array
    links: Array
    sizes: Array
    terms: Array
    weights: Array

    def cells(self) -> list[Subregion]:
        """Return the narrow cells, in the checker's order."""
        cells = [*(codes for _, *codes in self.narrow), *self._leaves(CELL)]
        return [Subregion(self.part.key, tuple(map(literal_of, codes))) for codes in cells]

    def postponed(self) -> list[Part]:
        return [Part(self.part.key, tuple(codes)) for codes in self._leaves(POSTPONED)]

    def stated(self) -> ProofRecord:
        (key, codes), narrow, *arrays = self
        lists = {name: packed(array.ravel()) for name, array in zip(self._fields[2:], arrays)}
        return {"key": list(key), "codes": list(codes), "narrow": narrow, **lists}

    def _leaves(self, kind: int) -> list[list[int]]:
        if kind not in self.tree:
            return []
        found = leaves(self.tree.tolist(), code_set(self.part.codes))
        return [codes_in(codes) for word, codes in found if word == kind]
