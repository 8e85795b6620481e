"""The HiGHS adapter. It only proposes: callers check every point and multiplier exactly."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import highspy
import numpy as np

from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll, polling

_SMALLEST_ENTRY = 1e-11
_SECONDS_AT_ONCE = 0.3
_OPTIONS = {
    "output_flag": False,
    "presolve": "off",  # It has called feasible problems infeasible, and it hides the ray.
    "small_matrix_value": 1e-12,
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "simplex_iteration_limit": 100_000,
}
_spare = threading.local()


class Proposal(NamedTuple):
    """`point` is None where HiGHS believes the rows infeasible; `multipliers` are then its ray."""

    point: Array | None
    multipliers: Array


class Basis(NamedTuple):
    """The rows held at zero, the variables that they determine, and the bound (±1) of each other variable."""

    rows: list[int]
    variables: list[int]
    sides: list[int]


class _Failed(Exception):
    pass


def _checked(status: highspy.HighsStatus) -> None:
    if status != highspy.HighsStatus.kOk:
        raise _Failed


class HotModel:
    """LPs over the cube that share most of their rows. A row left out is relaxed, which keeps the basis."""

    def __init__(self, columns: int) -> None:
        self.columns = columns
        self._highs = _spare.__dict__.pop("highs", None) or highspy.Highs()
        self._loaded = False
        self._indices: dict[Hashable, int] = {}
        self._bounds: list[float] = []
        self._active: list[int] = []

    def __del__(self) -> None:
        _spare.highs = self._highs  # Making a solver costs more than a small solve.

    def maximize(self, cost: Array, names: Sequence[Hashable], form: Callable[[int], Array]) -> Proposal | None:
        """Maximise `cost` where the named rows are >= 0. `form(i)` gives row i, with entries of at most 1.

        Returns None for every status but a clean optimum or a ray.
        """
        try:
            if not self._loaded:
                self._load()
            self._select(names, form)
            return self._solve(cost)
        except _Failed:
            self._loaded = False
            return None

    def basis(self) -> Basis | None:
        """Return the last solve's basis, with rows numbered as they were named."""
        basis, status = self._highs.getBasis(), highspy.HighsBasisStatus
        if not (self._loaded and basis.valid):
            return None
        rows, columns = basis.row_status, basis.col_status
        return Basis(
            [i for i, index in enumerate(self._active) if rows[index] != status.kBasic],
            [j for j, state in enumerate(columns) if state == status.kBasic],
            [1 if state == status.kUpper else -1 for state in columns],
        )

    def _load(self) -> None:
        for option, value in _OPTIONS.items():
            _checked(self._highs.setOptionValue(option, value))
        _checked(self._highs.clearModel())
        _checked(self._highs.addVars(self.columns, -np.ones(self.columns), np.ones(self.columns)))
        self._loaded, self._indices, self._bounds, self._active = True, {}, [], []

    def _select(self, names: Sequence[Hashable], form: Callable[[int], Array]) -> None:
        new = {name: i for i, name in enumerate(names) if name not in self._indices}
        before = set(self._active)
        if new:
            rows = np.array([form(i) for i in polling(new.values())])
            if not np.isfinite(rows).all():
                raise _Failed
            owner, column = np.nonzero(np.abs(rows[:, :-1]) > _SMALLEST_ENTRY)
            starts = np.searchsorted(owner, np.arange(len(rows)))
            infinite = np.full(len(rows), np.inf)
            _checked(
                self._highs.addRows(len(rows), -rows[:, -1], infinite, len(owner), starts, column, rows[owner, column])
            )
            for name, bound in zip(new, (-rows[:, -1]).tolist()):
                before.add(self._indices.setdefault(name, len(self._bounds)))
                self._bounds.append(bound)
        self._active = [self._indices[name] for name in names]
        for index in before.symmetric_difference(self._active):
            _checked(self._highs.changeRowBounds(index, -np.inf if index in before else self._bounds[index], np.inf))

    def _solve(self, cost: Array) -> Proposal | None:
        if not np.isfinite(cost).all():
            return None
        _checked(self._highs.changeColsCost(self.columns, np.arange(self.columns), -cost))
        status = self._run()
        if status == highspy.HighsModelStatus.kOptimal:
            solution = self._highs.getSolution()
            return Proposal(np.array(solution.col_value), np.array(solution.row_dual)[self._active])
        if status == highspy.HighsModelStatus.kInfeasible:
            returned, exists, ray = self._highs.getDualRay()
            _checked(returned)
            return Proposal(None, np.asarray(ray)[self._active]) if exists else None
        return None

    def _run(self) -> highspy.HighsModelStatus:
        """Solve in short spells, between which the work can be stopped. Each goes on from the last one's basis."""
        seconds = _SECONDS_AT_ONCE
        while True:
            poll()
            _checked(self._highs.setOptionValue("time_limit", self._highs.getRunTime() + seconds))
            returned, status = self._highs.run(), self._highs.getModelStatus()
            if status != highspy.HighsModelStatus.kTimeLimit:
                _checked(returned)
                return status
            seconds *= 1.05  # so that it gets on even where one factorisation takes longer than a spell
