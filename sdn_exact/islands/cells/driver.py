"""Runs the compiled search for guards, and hands what it leaves unsettled to exact arithmetic. This loads numba."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.geometry.lp.composition import Composition, new_composition
from sdn_exact.geometry.lp.driver import CompiledSearch
from sdn_exact.geometry.lp.exact_search import DeferredCertificates
from sdn_exact.geometry.problems import region_problem
from sdn_exact.islands.cells.cover import cover_region, load_region
from sdn_exact.islands.cells.entries import CoverEntry, Part
from sdn_exact.islands.cells.exact import ExactCompletion
from sdn_exact.islands.cells.links import link_guards
from sdn_exact.islands.cells.workspace import Cover, new_workspace
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.trees import POINT_BITS
from sdn_exact.runtime.float_mode import require_ieee_arithmetic
from sdn_solvers.compiled import LONG_CALL_ENTRIES, call
from sdn_solvers.filtered_state import ClauseSolver
from sdn_solvers.literals import code_of, sign_of
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import form_errors
from sdn_solvers.stopping import poll

# Work is counted in guards and sums, and so does not depend on the machine.
_BUDGET_COST = 32_768  # One entry's guards and sums × inputs: about 0.05 s.
_LEAST_BUDGET = 32
_REGION_COST, _NARROW_COST, _EXACT_COST = 8, 16, 50
_LISTING_SOLVES, _STEPS_IN_VAIN = 4, 4  # for each unit of the budget


class _State(NamedTuple):
    solver: ClauseSolver
    cover: Cover
    composition: Composition


class CoverSearch:
    """The search for guards on one network, domain and radius. Each thread has its own state."""

    def __init__(self, forms: Forms, thresholds: Thresholds, logging: bool) -> None:
        self.forms, self.thresholds = forms, thresholds
        self.budget = max(_LEAST_BUDGET, _BUDGET_COST // max(16, forms.dimension))
        self.regions = CompiledSearch(forms, len(forms.units), logging)
        self.regions.solves = _LISTING_SOLVES * self.budget
        self._local, self._certificates = threading.local(), DeferredCertificates(forms)

    def __reduce__(self) -> tuple[Any, ...]:
        return CoverSearch, (self.forms, self.thresholds, self.regions.logging), {"budget": self.budget}

    def cover(self, part: Part) -> tuple[CoverEntry, int]:
        """Cover as much of a part of a region as the budget allows. Return the entry and the work that it took."""
        solver, cover, composition = self._state()
        if not self._call(load_region, self.regions.network, composition, solver, np.array(part.key, np.int16)):
            self._load_exactly(part.key)
        cover.counts.explicit, cover.counts.budget = solver.counts.rows, self.budget
        if part.codes:
            _push_rows(solver, [code for code in part.codes if not solver.signs[code >> 1]])
        self._call(cover_region, solver, cover)
        self._call(link_guards, solver, cover, _STEPS_IN_VAIN * self.budget)
        entry = _entry(part, solver, cover)
        work = _REGION_COST + len(entry.links) + len(entry.sizes) + _NARROW_COST * len(entry.narrow)
        if not cover.counts.inexact:
            return entry, work
        completion = ExactCompletion(self.forms, entry, self._certificates)
        return completion.completed(), work + _EXACT_COST * (cover.counts.inexact + completion.solves)

    @cached_property
    def _widths(self) -> Array:
        """2R along each axis, rounded up to the finest grid. Any width above the cube's will do for another."""
        widths = (
            min(2 * self.thresholds.radius / scale, Fraction(3)) for scale in self.thresholds.scales(self.forms.box)
        )
        return np.array([math.ceil(width * 2**POINT_BITS) for width in widths]) / 2.0**POINT_BITS

    def _state(self) -> _State:
        if not hasattr(self._local, "state"):
            network = self.regions.network
            self._local.state = _State(*new_workspace(network, self._widths, self.budget), new_composition(network))
        return self._local.state

    def _load_exactly(self, key: Key) -> None:
        """Do what `load_region` does, from the exact forms."""
        (solver, _, composition), problem = self._state(), region_problem(self.forms, key)
        lp, forms = solver.lp, problem.forms.floats
        composition.is_composed[:] = False
        with np.errstate(all="ignore"):
            lp.forms[:-1], lp.errors[:-1], lp.norms[:-1] = forms, form_errors(forms), abs(forms[:, :-1]).sum(1)
        clauses = [[*map(code_of, clause)] for clause in problem.clauses]
        solver.signs[:], solver.counts.rows = 0, 0
        _push_rows(solver, sorted({clause[0] for clause in clauses if len(clause) == 1}))
        clauses = [clause for clause in clauses if len(clause) > 1]
        solver.counts.clauses = len(clauses)
        solver.clause_starts[1 : len(clauses) + 1] = np.cumsum([*map(len, clauses)])
        solver.literals[: sum(map(len, clauses))] = [code for clause in clauses for code in clause]

    def _call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        poll()
        require_ieee_arithmetic()
        try:
            return call(kernel, *arguments, is_long=self.regions.network.bases.size > LONG_CALL_ENTRIES)
        except BaseException:
            del self._local.state  # The kernel may still be working in it.
            raise


@lru_cache(2)
def cover_search_for(forms: Forms, thresholds: Thresholds, logging: bool) -> CoverSearch:
    """Keep the flat network and the buffers between windows."""
    return CoverSearch(forms, thresholds, logging)


def _push_rows(solver: ClauseSolver, codes: list[int]) -> None:
    added, count = np.array(codes, np.int64), solver.counts.rows
    solver.lp.rows[count : count + len(added)] = added
    solver.signs[added >> 1], solver.bits[added >> 1] = sign_of(added), 0
    solver.counts.rows += len(added)


def _entry(part: Part, solver: ClauseSolver, cover: Cover) -> CoverEntry:
    guards, starts = cover.guards[: cover.counts.guards], cover.sum_starts[: cover.counts.sums + 1]
    bits, links, numbers = guards["bits"], guards["link"], np.arange(len(guards))
    roots = np.flatnonzero(~guards["is_wide"] & (links == numbers)).tolist()
    return CoverEntry(
        part=part,
        narrow=[[root, *_cell_around(solver, cover, root)] for root in roots],
        tree=solver.trace[: solver.counts.trace_words].copy(),
        bits=bits.copy(),
        points=(cover.points[: len(guards)] * (1 << bits)[:, None]).astype(np.int64),
        links=links.copy(),
        sizes=starts[1:] - starts[:-1],
        terms=cover.sum_codes[: starts[-1]].copy(),
        weights=cover.sum_weights[: starts[-1]].copy(),
    )


def _cell_around(solver: ClauseSolver, cover: Cover, guard: int) -> list[int]:
    """Return few codes that are true at a guard and meet each clause that the region's own rows do not."""
    is_true = cover.truths[guard // 64] >> guard % 64 & 1
    rows, starts = solver.lp.rows[: cover.counts.explicit].tolist(), solver.clause_starts
    chosen = set(rows)
    for clause in range(solver.counts.clauses):
        codes = solver.literals[starts[clause] : starts[clause + 1]].tolist()
        if chosen.isdisjoint(codes):
            chosen.add(next(code for code in codes if is_true[code]))
    return sorted(chosen.difference(rows))
