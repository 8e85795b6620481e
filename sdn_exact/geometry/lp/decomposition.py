"""The cell decomposition by LP. It runs the argument that proves it, `obligations.cell_trees`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from sdn_exact.errors import OverLimit
from sdn_exact.geometry.cells import CellDecomposition
from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.lp.system_solver import SystemSolver
from sdn_exact.model.forms import Forms
from sdn_exact.obligations.cell_trees import CellForest
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import Argument, HasPoint
from sdn_exact.obligations.trees import REFUTED
from sdn_exact.runtime.solvers import HIGHS
from sdn_exact.runtime.work import Work
from sdn_solvers.literals import code_of
from sdn_solvers.matrix import Array

_SOLVES_BEFORE_FORECAST = 5000
_FEW_REGIONS = 30  # Cutting this many takes less time than loading numba.


class CellSearch:
    """Cuts regions into cells and then joins them, in at most `limit` solves in all."""

    def __init__(self, forms: Forms, keys: Array, work: Work, limit: int) -> None:
        self.keys = [key_at(keys, region) for region in range(len(keys))]
        self.work, self.limit, self.solves = work, limit, 0
        self._forest = CellForest(PatternSystems(forms))
        self._solver = SystemSolver(compiled=len(keys) > _FEW_REGIONS and work.solver != HIGHS)

    def cut_regions(self) -> None:
        """Find each region's cells and pieces. Stops as soon as that looks like taking too many solves."""

        def forecast() -> None:
            if self.solves > _SOLVES_BEFORE_FORECAST and self.solves * len(self.keys) > self.limit * (done + 1):
                raise self._over_limit(self.solves * len(self.keys) / (done + 1))

        shuffled = np.random.default_rng(0).permutation(len(self.keys)).tolist()  # for a fair forecast
        with self.work.bar("pieces", "regions", len(self.keys)) as advance:
            for done, region in enumerate(shuffled):  # noqa: B007
                self._run(self._forest.cut_region(self.keys[region]), forecast)
                advance(1)

    @property
    def has_whole_regions(self) -> bool:
        """Whether each region is one piece, so that the components are the region components."""
        return len(self._forest.cells) - len(self._forest.links) == len(self.keys)

    def join_regions(self, edges: Array) -> None:
        """Join the pieces into components. `edges` must connect each region component, and be all of its edges
        unless `has_whole_regions`.
        """
        pairs = ((self.keys[here], self.keys[there]) for here, there in edges.tolist())
        with self.work.bar("components", "solves") as advance:
            self._run(self._forest.join_regions(pairs), lambda: advance(1))

    def decomposition(self) -> CellDecomposition:
        cells, regions = self._forest.cells, {key: region for region, key in enumerate(self.keys)}
        explicit = {key: sorted(self._forest.systems.inside(key).rows) for key in self.keys}
        owners = np.array([regions[cell.key] for cell in cells])
        order = np.argsort(owners, kind="stable")
        codes = [[*explicit[cells[index].key], *map(code_of, cells[index].rows)] for index in order.tolist()]
        return CellDecomposition(
            owners[order],
            np.cumsum([0, *map(len, codes)]),
            np.array([code for cell in codes for code in cell], np.int64),
            np.argsort(order)[np.array(self._forest.links, np.int64).reshape(-1, 2)],
        )

    def _run(self, argument: Argument[None], after_solve: Callable[[], None]) -> None:
        with suppress(StopIteration):
            question = next(argument)
            while isinstance(question, HasPoint):
                self.solves += 1
                if self.solves > self.limit:
                    raise self._over_limit(None)
                self.work.check()
                after_solve()
                question = argument.send(self._solver.answer(question.system)[0] != REFUTED)

    def _over_limit(self, forecast: float | None) -> OverLimit:
        guess = "" if forecast is None else f" (roughly {float(f'{forecast:.1g}'):,.0f}, by an estimate)"
        return OverLimit(
            f"Cutting the regions into pieces would take more than {self.limit:,} solves{guess}. "
            "Raise --max-piece-solves, or take a slice with --fix or --range."
        )
