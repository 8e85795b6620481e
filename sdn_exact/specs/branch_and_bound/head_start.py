"""Halving a query's box in numpy, while the compiled search is still with the compiler.

It counts only if it closes every box. Any point is left for the branch and bound to find, so that a first run gives
the same counterexample as the later ones.
"""

from __future__ import annotations

import math

from sdn_exact.encoding.query import Query
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.flat_circuit import FEW_INPUTS
from sdn_exact.specs.branch_and_bound.halving import Halving
from sdn_exact.specs.branch_and_bound.search import is_small
from sdn_exact.specs.branch_and_bound.tasks import PreparedQuery, is_search_loaded, sample_point, while_search_compiles


def head_start(query: Query, work: Work) -> Halving | None:
    """Return a finished halving that leaves nothing open, or None. The query must be one that `can_halve`."""
    if is_search_loaded() or work.scheduler is not None or query.circuit.inputs > FEW_INPUTS:
        return None
    if is_small(query.circuit) or sample_point(query, 0) is not None:  # Neither may need numba at all.
        return None
    should_go_on = while_search_compiles(PreparedQuery(query))
    if not should_go_on():
        return None
    halving = Halving(query, Work(1, progress=work.progress))  # The other core is the compiler's.
    halving.trial_boxes = math.inf
    if any(margin > 0 or not should_go_on() for _, margin in halving.candidates()):
        return None
    return None if halving.open_boxes() else halving
