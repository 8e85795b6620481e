"""A rough forecast of how long the search over peaks takes, by sampling its tree."""

from __future__ import annotations

from sdn_exact.errors import OverLimit
from sdn_exact.islands.peaks.search import margin_for, root_task
from sdn_exact.islands.peaks.tasks import PreparedMargin, perform
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.tree_sampling import TreeSample

_MOST_NODES = 600  # With more, even the first relaxation takes longer than a forecast should.
_PROBES_A_DEPTH, _PROBE_NANOSECONDS = 6, 2e6
_NANOSECONDS, _HOPELESS_VISITS = 1.5e9, 1e12


def estimated_seconds(forms: Forms, thresholds: Thresholds) -> float | None:
    """Estimate the seconds on one core for all classes. It can be wrong by a factor of ten; None is "too large"."""
    total, classes = 0.0, forms.network.classes
    for label in range(classes):
        try:
            margin = margin_for(forms, thresholds, label)
        except OverLimit:
            return None
        if margin is not None:
            if len(margin.bias) > _MOST_NODES:
                return None
            total += _nanoseconds(PreparedMargin(margin), _NANOSECONDS / classes)
    return total / 1e9


def _nanoseconds(prepared: PreparedMargin, allowed: float) -> float:
    """Price a visit by one long task. Short ones count the visits, though each must solve its LP from nothing."""
    root = root_task(prepared.margin)
    first = perform(prepared, root._replace(nanoseconds=allowed / 3))
    if not first.branches:
        return first.nanoseconds
    sample, visits = TreeSample(root, _PROBES_A_DEPTH), 0.0
    for task, weight in sample:
        result = perform(prepared, task._replace(nanoseconds=_PROBE_NANOSECONDS))
        visits, allowed = visits + weight * result.visits, allowed - result.nanoseconds
        if visits > _HOPELESS_VISITS:
            break
        for branch in result.branches:
            sample.add(branch, branch.depth, weight)
        sample.kept = _PROBES_A_DEPTH if allowed > 0 else 1
    return first.nanoseconds * max(visits / first.visits, 1)
