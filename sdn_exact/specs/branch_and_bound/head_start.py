"""Halving a query's box in numpy, while the compiled search is still with the compiler."""

from __future__ import annotations

import math
from collections.abc import Iterator

from sdn_exact.encoding.query import Query
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.exact import confirm
from sdn_exact.specs.branch_and_bound.flat_circuit import FEW_INPUTS
from sdn_exact.specs.branch_and_bound.halving import Halving
from sdn_exact.specs.branch_and_bound.search import is_small
from sdn_exact.specs.branch_and_bound.tasks import PreparedQuery, is_search_loaded, sample_point, while_search_compiles
from sdn_solvers.matrix import Vector

_SAMPLE_EVERY = 16


def points_while_halving(halving: Halving) -> Iterator[Vector | None]:
    """Search to the end. After each task yield a point of the query, or None if none was found."""
    for turn, (centre, margin) in enumerate(halving.candidates()):
        point = confirm(halving.query, centre) if margin > 0 else None
        yield sample_point(halving.query, turn) if point is None and turn % _SAMPLE_EVERY == 0 else point


def head_start(query: Query, work: Work) -> Halving | Vector | None:
    """Return a point, a finished halving that leaves nothing open, or None. The query must be one that `can_halve`."""
    if is_search_loaded() or work.scheduler is not None or query.circuit.inputs > FEW_INPUTS:
        return None
    if is_small(query.circuit) or sample_point(query, 0) is not None:  # Neither may need numba at all.
        return None
    should_go_on = while_search_compiles(PreparedQuery(query))
    if not should_go_on():
        return None
    halving = Halving(query, Work(1, progress=work.progress))  # The other core is the compiler's.
    halving.trial_boxes = math.inf
    for point in points_while_halving(halving):
        if point is not None or not should_go_on():
            return point
    return None if halving.open_boxes() else halving
