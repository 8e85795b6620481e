"""Regions cut into convex cells, and the cells' contacts."""

from __future__ import annotations

from dataclasses import dataclass

from sdn_solvers.literals import Literal, literal_of
from sdn_solvers.matrix import Array


@dataclass(frozen=True)
class CellDecomposition:
    """Cell i is the subset of the cube, in region `owners[i]`, where the rows `codes[starts[i] : starts[i + 1]]` hold.

    `contacts` are pairs of cells: enough of them to connect each piece and each component. The vertex geometry gives
    those with a common boundary, and the LP geometry any two of sets that touch.
    """

    owners: Array
    starts: Array
    codes: Array
    contacts: Array

    def rows(self, cell: int) -> tuple[Literal, ...]:
        return tuple(map(literal_of, self.codes[self.starts[cell] : self.starts[cell + 1]].tolist()))
