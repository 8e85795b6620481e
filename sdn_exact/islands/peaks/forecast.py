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
_NANOSECONDS, _LAST_NANOSECONDS = 1.5e9, 2.5e9
_HOPELESS_VISITS, _MOST_WAITING = 1e12, 3000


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
            nanoseconds = _nanoseconds(PreparedMargin(margin), _NANOSECONDS / classes)
            if nanoseconds is None:
                return None
            total += nanoseconds
    return total / 1e9


def _nanoseconds(prepared: PreparedMargin, allowed: float) -> float | None:
    """Price a visit by one long task. Short ones count the visits, though each must solve its LP from nothing.

    Once the time is up one probe goes on. It soon ends in a leaf however deep the other branches go, so a tree that is
    wide by then gets no estimate.
    """
    root = root_task(prepared.margin)
    first = perform(prepared, root._replace(nanoseconds=allowed / 3))
    if not first.branches:
        return first.nanoseconds
    if first.nanoseconds > _LAST_NANOSECONDS / 2:
        return None
    sample, visits, spent = TreeSample(root, _PROBES_A_DEPTH), 0.0, 0.0
    for task, weight in sample:
        result = perform(prepared, task._replace(nanoseconds=_PROBE_NANOSECONDS))
        visits, spent = visits + weight * result.visits, spent + result.nanoseconds
        for branch in result.branches:
            sample.add(branch, branch.depth, weight)
        if visits > _HOPELESS_VISITS:
            break
        if spent > allowed:
            if spent > _LAST_NANOSECONDS or sample.waiting_weight > _MOST_WAITING:
                return None
            sample.kept = 1
    return first.nanoseconds * max(visits / first.visits, 1)
