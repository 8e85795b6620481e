"""Runs the search by rays, which joins most of a large class before the exhaustive search settles the rest."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdn_exact.geometry.lp.driver import CompiledSearch
from sdn_exact.geometry.lp.outcomes import SpanningForest
from sdn_exact.geometry.lp.rays import new_rays, shoot_rays
from sdn_exact.geometry.lp.workspace import SOUGHT, EnumerationState
from sdn_exact.model.forms import Forms
from sdn_solvers.matrix import Array

_TRIAL_SOURCES = 200
_MOST_INPUTS = 48  # Beyond this a Newton step costs more than LPs do.
_SOLVES_AN_INPUT = 2.5  # Rays take about as long as this many solves for each link and input.


class RaySearch(CompiledSearch):
    """Its `walk` needs a forest over the keys, which are the targets too. It finds only some neighbours."""

    def __reduce__(self) -> tuple[Any, ...]:
        return RaySearch, *super().__reduce__()[1:]

    def pays(self, keys: Array) -> bool:
        """Return whether the exhaustive search takes longer over a link, by a trial on some regions of one class."""
        if self.forms.dimension > _MOST_INPUTS:
            return False
        sources = np.arange(0, len(keys), len(keys) // _TRIAL_SOURCES + 1)
        state, done = super()._walk_in_floats(keys, sources, keys, False, _unjoined(keys))
        return state.solver.counts.solves >= _SOLVES_AN_INPUT * self.forms.dimension * done

    def _walk_in_floats(
        self, keys: Array, sources: Array, targets: Array | None, later: bool, forest: SpanningForest
    ) -> tuple[EnumerationState, int]:
        state = self._fresh(SOUGHT)
        state.task.largest_set, state.task.size_limit = forest.largest_set, forest.size_limit
        state.solver.counts.most_deferred = 0  # Nothing here rests on a refutation.
        rays = new_rays(state.solver)
        return state, self._call(shoot_rays, state, rays, keys, sources, forest.parents, forest.exhausted)


def warm_up(forms: Forms, keys: Array) -> None:
    """Call the kernel, which no small job does."""
    RaySearch(forms, keys.shape[1]).walk(keys, np.arange(len(keys)), keys, forest=_unjoined(keys))


def _unjoined(keys: Array) -> SpanningForest:
    return SpanningForest(np.full(len(keys), -1), np.zeros(len(keys), bool), size_limit=1)
