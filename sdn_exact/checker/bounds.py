"""Pieces, components and islands with any number of inputs, from answers to one case after another."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import combinations, product
from typing import NamedTuple

from sdn_exact.checker.cases import Cases, literal
from sdn_exact.checker.kernel import Case, FormTable, dot, need
from sdn_exact.checker.partition import Partition
from sdn_exact.checker.stream import Evidence, integers, rationals
from sdn_exact.model.network import Key
from sdn_solvers.feasibility import Literal
from sdn_solvers.matrix import Vector


class Member(NamedTuple):
    """The part of a region where some rows hold: a cell, or with no rows the whole region."""

    key: Key
    rows: tuple[Literal, ...] = ()

    def case(self, cases: Cases) -> Case:
        return cases.inside(self.key).with_clauses((row,) for row in self.rows)


def check_pieces(
    cases: Cases, evidence: Evidence, keys: list[Key], edges: Iterable[tuple[int, int]]
) -> tuple[list[Member], list[int], list[int]]:
    """Return the cells, and each one's piece and component."""
    cells: list[Member] = []
    of_region = []
    for key in keys:
        mine = _check_cells(cases, evidence, key)
        of_region.append(range(len(cells), len(cells) + len(mine)))
        cells += mine
    parts = Partition(len(cells))

    def connect(pairs: Iterable[tuple[int, int]]) -> None:
        for first, second in pairs:
            if parts.find(first) != parts.find(second) and _touch(cases, evidence, cells[first], cells[second]):
                parts.join(first, second)

    connect(pair for group in of_region for pair in combinations(group, 2))
    pieces = parts.labels()
    connect(
        pair for a, b in sorted(edges) if keys[a][-1] == keys[b][-1] for pair in product(of_region[a], of_region[b])
    )
    return cells, pieces, parts.labels()


def _check_cells(cases: Cases, evidence: Evidence, key: Key) -> list[Member]:
    """Check that each cell has an interior and is convex, as no hole enters it, and that they cover the region."""
    region = cases.inside(key)
    cells = [Member(key, tuple(map(literal, dict.fromkeys(integers(codes))))) for codes in evidence.take("parts", key)]
    need(len({frozenset(cell.rows) for cell in cells}) == len(cells), "a cell is listed twice")
    for cell in cells:
        case = cell.case(cases)
        need(evidence.decide(case), "a cell is empty")
        for clause in case.clauses:
            hole = case._replace(rows=case.rows | {code ^ 1 for code in clause}, clauses=())
            need(case.rows.intersection(clause) or evidence.decide(hole) is None, "a cell is not convex")
    need(
        evidence.decide(region.with_clauses([row.negated() for row in cell.rows] for cell in cells)) is None,
        "the cells do not cover their region",
    )
    return cells


def _touch(cases: Cases, evidence: Evidence, here: Member, there: Member) -> bool:
    opposed = [row for row in here.rows if Literal(row.hyperplane, -row.sign) in there.rows]
    need(opposed or here.key != there.key, "two cells of a region are not parted by a rule")
    for wall in opposed[:1] if here.key == there.key else cases.forms.walls(here.key, there.key):
        case = cases.across(here.key, there.key, wall).with_clauses(((row,) for row in here.rows), wall.sign)
        case = case.with_clauses(
            ([row._replace(hyperplane=row.hyperplane + cases.shift(row.hyperplane, wall))] for row in there.rows),
            -wall.sign,
        )
        if () not in case.clauses and not any(code ^ 1 in case.rows for code in case.rows) and evidence.decide(case):
            return True
    return False


def check_narrow(cases: Cases, evidence: Evidence, members: Sequence[Member], scales: Vector, convex: bool) -> Fraction:
    """Return an upper bound on the radius of the members' union, and of any component within it."""
    bounds = rationals(evidence.take("box", members), 2 * len(scales))
    for member in members:
        need(evidence.decide(cases.outside(member.case(cases), bounds)) is None, "an island leaves its box")
    width = max((a + b) * scale for a, b, scale in zip(bounds[::2], bounds[1::2], scales))
    return width * len(scales) / (len(scales) + 1) if convex else width


def check_wide(cases: Cases, evidence: Evidence, members: Sequence[Member], scales: Vector) -> Fraction:
    """Return a lower bound on the radius of the members' union, from two points of its closure."""
    ends = []
    for index, coordinates in evidence.take("span", members):
        case, point = members[index].case(cases), integers(coordinates)
        need(len(point) == len(scales) + 1 and 0 < point[-1] >= max(map(abs, point)), "a point is outside the domain")
        # A point is in the closure if some literal of each rule is >= 0 there, and they can all hold at once.
        rules = (*((code,) for code in case.rows), *case.clauses)
        kept = [
            [one for one in map(literal, rule) if one.sign * dot(case.forms[one.hyperplane][0], point) >= 0]
            for rule in rules
        ]
        need(
            evidence.decide(Case(case.dimension).with_hyperplanes(FormTable.of(case.forms)).with_clauses(kept)),
            "a point is not in its component",
        )
        ends.append(rationals(point, len(scales)))
    return max(abs(a - b) * scale for a, b, scale in zip(ends[0], ends[1], scales)) / 2
