"""Pseudo-Boolean constraints, decided by the Davis-Putnam-Logemann-Loveland search with backjumping.

Each variable takes side 0 or 1. Taking a side costs each constraint a whole number, and the costs of a constraint may
total at most its budget. A clause is the case in which each false literal costs 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll


class Solution(NamedTuple):
    """The side of each variable. A variable that no constraint needs has side 0."""

    sides: list[int]


class Broken(NamedTuple):
    """A leaf of a refutation: the sides above it cost this constraint more than its budget."""

    constraint: int


class Cases(NamedTuple):
    """A node of a refutation, with the positions of the refutations of its variable's two sides."""

    variable: int
    sides: tuple[int, int]


class Refutation(NamedTuple):
    """A tree as a list, with its root last; the root need not reach every node. A flat list pickles at any depth."""

    nodes: list[Broken | Cases]


@dataclass
class _Decision:
    variable: int
    side: int
    budgets: Array  # what was left before it
    first: tuple[int, set[int]] | None = None  # the other side's root, and the variables that it used


def solve(costs: Array, budgets: Array) -> Solution | Refutation:
    """Take integer `costs` (variables, 2 sides, constraints), none negative, and `budgets` (constraints)."""
    decisions: list[_Decision] = []
    nodes: list[Broken | Cases] = []
    while True:
        poll()
        taken = {decision.variable: decision.side for decision in decisions}
        left = decisions[-1].budgets - costs[decisions[-1].variable, decisions[-1].side] if decisions else budgets
        if (left < 0).any():
            broken = int(left.argmin())
            nodes.append(Broken(broken))
            if not _backjump(decisions, nodes, {i for i, side in taken.items() if costs[i, side, broken]}):
                return Refutation(nodes)
        elif choice := _choose(costs, left, np.setdiff1d(np.arange(len(costs)), [*taken]).astype(int)):
            decisions.append(_Decision(*choice, left))
        else:
            return Solution([taken.get(variable, 0) for variable in range(len(costs))])


def _backjump(decisions: list[_Decision], nodes: list[Broken | Cases], used: set[int]) -> bool:
    """Given the variables that the last node uses, turn to the next side that needs a try. Say whether there is one."""
    while decisions:
        last = decisions[-1]
        if last.variable in used and last.first is None:
            last.first, last.side = (len(nodes) - 1, used), 1 - last.side
            return True
        if last.variable in used and last.first:
            roots = {1 - last.side: last.first[0], last.side: len(nodes) - 1}
            nodes.append(Cases(last.variable, (roots[0], roots[1])))
            used = (used | last.first[1]) - {last.variable}
        decisions.pop()
    return False


def _choose(costs: Array, left: Array, unset: Array) -> tuple[int, int] | None:
    """Return a variable and the side to try first, or None if no constraint can still be broken.

    A side that breaks a constraint at once comes first. Otherwise the rule is Jeroslow and Wang's: a constraint counts
    half as much for each further side that it would take to break it.
    """
    dearest = costs[unset].max(axis=1)
    at_risk = np.flatnonzero(dearest.sum(axis=0) > left)
    if not len(at_risk):
        return None
    open_costs, left = costs[:, :, at_risk][unset], left[at_risk]
    if (breaking := np.argwhere((open_costs > left).any(axis=2))).size:
        return int(unset[breaking[0, 0]]), int(breaking[0, 1])
    needed = left // dearest[:, at_risk].max(axis=0)
    harm = (open_costs > 0) @ 0.5 ** (needed - needed.min())
    best = int((harm.sum(axis=1) + 2 * np.sqrt(harm.prod(axis=1))).argmax())
    return int(unset[best]), int(harm[best].argmin())
