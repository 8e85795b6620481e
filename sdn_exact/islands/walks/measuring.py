"""Finding the vertices of a component's cells, with a limit on the work."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np

from sdn_exact.checker.polytope import Polytope
from sdn_exact.checker.solids import MAX_VERTICES, polytope_of, rows_of
from sdn_exact.islands.walks.exact_walk import Member, Walked
from sdn_exact.islands.walks.probe import Probe
from sdn_exact.obligations.closure import rows_meeting
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.rejection import Rejected
from sdn_solvers.elimination import rank
from sdn_solvers.literals import code_of
from sdn_solvers.stopping import current_check, watching


def polytopes_of(
    systems: PatternSystems, probe: Probe, walked: Walked, most_vertices: int = MAX_VERTICES
) -> list[Polytope]:
    """Return the cells by their vertices. It raises `Rejected` if one has too many."""
    polytopes = []
    for member in walked.members:
        member.facets = member.facets or _facets(systems, probe, member)
        polytopes.append(polytope_of(member.cell.system(systems), member.facets, most_vertices))
    return polytopes


def _facets(systems: PatternSystems, probe: Probe, member: Member) -> list[int]:
    """Return the rows that seem to be a cell's facets, with d + 1 independent ones first, numbered as in `rows_of`."""
    system, shape = member.cell.system(systems), probe.shape_of(member.cell, with_facets=True)
    rows, numbers = rows_of(system), {code: n for n, code in enumerate(sorted(system.rows), 2 * system.dimension)}
    codes = shape.walls.tolist() if shape else map(code_of, rows_meeting(system, member.bounds))
    sides = [n for n, bound in enumerate((*member.bounds[1::2], *member.bounds[::2])) if bound >= 1]
    likely, basis = [*sides, *(numbers[code] for code in codes if code in numbers)], list[int]()
    for number in (*likely, *range(len(rows))):
        if rank(np.array([rows[n] for n in (*basis, number)], dtype=object)) > len(basis):
            basis.append(number)
        if len(basis) > system.dimension:
            break
    return [*dict.fromkeys([*basis, *likely])]


class _TooLong(Exception):
    pass


@contextmanager
def within_steps(steps: float) -> Iterator[None]:
    """Leave the block after so many polls, or at a cell that cannot be measured."""
    outer, taken = current_check(), count()

    def check() -> None:
        outer()
        if next(taken) > steps:
            raise _TooLong

    with suppress(_TooLong, Rejected, ZeroDivisionError), watching(check):
        yield
