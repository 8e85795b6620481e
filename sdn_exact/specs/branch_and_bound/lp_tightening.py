"""Compiled optimization-based bound tightening: a neuron's range on the part of a relaxation that meets the goal.

Back-substitution sees only the box, so a split leaves the other neurons of its layer as loose as they were. An LP sees
the splits and the goal too. Each bound is proved by cutting the neuron's range there, and refuting the far side.
"""

from __future__ import annotations

from sdn_exact.specs.branch_and_bound.bounds import certify, tighten, write, write_refutation
from sdn_exact.specs.branch_and_bound.flat_circuit import FlatCircuit
from sdn_exact.specs.branch_and_bound.propagation import enclose, mark_goal, settle
from sdn_exact.specs.branch_and_bound.simplex import INFEASIBLE, OPTIMAL, next_layout, solve
from sdn_exact.specs.branch_and_bound.workspace import (
    CONFLICT,
    CUT,
    BranchStack,
    NodeBounds,
    RelaxationStack,
    Scratch,
)
from sdn_solvers.compiled import inlined, kernel, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.vectors import add_multiple, clear, copy

_NONE = -1
_WORTH_A_STEP = 0.1  # the least share of its distance from 0 by which a bound must move
_MARGIN = 1e-4  # the share of its range by which a cut stays clear of the LP's optimum
_NEGLIGIBLE_COST = 1e-9


@kernel
def tighten_by_lp(
    flat: FlatCircuit,
    stack: BranchStack,
    bounds: NodeBounds,
    scratch: Scratch,
    lp: RelaxationStack,
    wanted: Array,
    budget: float,
) -> bool:
    """Tighten level 0, and return whether it is still open. `wanted` has room for a flag on each side of each node."""
    lower, upper, known = stack.lower[0], stack.upper[0], stack.known[0]
    mark_goal(flat, bounds, known)
    if not tighten(flat, stack, bounds, scratch, 0, True):
        write(stack, CONFLICT)
        return False
    mark_goal(flat, bounds, known)
    room, node, side, is_first = len(stack.trace) - 4 * len(lower) - 16, _NONE, 0, True
    while scratch.spent.nanoseconds < budget and stack.written.entries < room:
        if node == _NONE:
            lp.layout[0] = -1
            next_layout(flat, bounds, scratch, lp, lower, upper, 0)
        else:
            _aim_at(flat, lp, lower, upper, node, side)
        status = solve(flat, bounds, scratch, lp, lower, upper, 0, 200 + 30 * lp.size[0])
        may_refute = node == _NONE or status == INFEASIBLE
        if may_refute and certify(flat, bounds, scratch, lower, upper, lp.column[0]) < 0:
            write_refutation(stack, scratch)
            return False
        if status != OPTIMAL:
            if node == _NONE:
                break
            node = _NONE  # Rounding errors have built up in the basis, so the next LP starts afresh.
            continue
        if is_first:
            _want_chords(bounds, scratch, lp, wanted)
        elif node != _NONE and not _cut_off(flat, stack, bounds, scratch, lp, node, side):
            write(stack, CONFLICT)
            return False
        node, side = _nearest_wanted(scratch, lower, upper, wanted)
        is_first = False
        if node == _NONE:
            break
    return True


@inlined
def _want_chords(bounds: NodeBounds, scratch: Scratch, lp: RelaxationStack, wanted: Array) -> None:
    """A range matters only through its chord, so list the nodes whose chord the optimum leans on."""
    for k, adjoint in enumerate(scratch.adjoint):
        offset = bounds.above[k].offset if adjoint > 0 else bounds.below[k].offset
        wanted[k, 0] = wanted[k, 1] = adjoint * offset > 0 and lp.length[0, k] > 0 and lp.norm[0, k] > 0


@inlined
def _nearest_wanted(scratch: Scratch, lower: Array, upper: Array, wanted: Array) -> tuple[int, int]:
    """Take the bound that the last optimum came nearest to, which needs the fewest pivots, but not one that it shows
    to be nearly tight. Return its node, and 1 if it is the upper one or else -1.
    """
    node, place, nearest = _NONE, 0, 0.0
    for k in range(len(lower)):
        for is_upper in range(2):
            if wanted[k, is_upper]:
                share = scratch.preactivations[k] / (upper[k] if is_upper else lower[k])
                if not lower[k] < 0 < upper[k] or share > 1 - _WORTH_A_STEP:
                    wanted[k, is_upper] = False
                elif node == _NONE or share > nearest:
                    node, place, nearest = k, is_upper, share
    if node != _NONE:
        wanted[node, place] = False
    return node, 2 * place - 1


@subroutine
def _aim_at(flat: FlatCircuit, lp: RelaxationStack, lower: Array, upper: Array, node: int, side: int) -> None:
    """Make side · (the node's pre-activation) the objective, and the basis dual feasible for it.

    A tight row that would be better released is turned round: an input goes to its other bound, and any other row
    gives way to one that lies beyond the relaxation, and so has no node.
    """
    count = lp.size[0]
    inverse, costs, point = lp.inverse[0], lp.costs[0, :count], lp.point[0]
    clear(costs)
    for i in range(lp.length[0, node]):
        add_multiple(costs, inverse[i], -side * lp.forms[0, node, i] / lp.norm[0, node])
    for j in range(count):
        if costs[j] < -_NEGLIGIBLE_COST:
            k, step = lp.row_node[0, j], 2 * count**0.5
            if 0 <= k < len(flat.steps):
                step = (upper[k] - lower[k]) / lp.half[0, k] / abs(inverse[lp.column[0, k], j])
            else:
                lp.row_node[0, j], lp.row_on_z[0, j], lp.row_on_value[0, j] = _NONE, 0.0, 0.0
            for i in range(count):
                point[i] += step * inverse[i, j]
                inverse[i, j] = -inverse[i, j]
        costs[j] = abs(costs[j]) + _NEGLIGIBLE_COST * (1 + (j * 0.6180339887) % 1)


@subroutine
def _cut_off(
    flat: FlatCircuit, stack: BranchStack, bounds: NodeBounds, scratch: Scratch, lp: RelaxationStack, k: int, side: int
) -> bool:
    """Cut off what lies beyond the optimum, if that can be certified. Return False if the rest is contradictory."""
    lower, upper, known = stack.lower[0], stack.upper[0], stack.known[0]
    # No cut goes past 0, since the relaxation has rows only for the bounds that are 0.
    reach = max(side * scratch.preactivations[k] + _MARGIN * (upper[k] - lower[k]), 0.0)
    if not reach < (1 - _WORTH_A_STEP) * (upper[k] if side > 0 else -lower[k]):
        return True
    at, owner = side * reach, flat.owner[k]
    far_lower, far_upper, far_known = stack.lower[1], stack.upper[1], stack.known[1]
    copy(far_lower, lower)
    copy(far_upper, upper)
    copy(far_known, known)
    (far_lower if side > 0 else far_upper)[owner] = at
    is_consistent = is_open = settle(flat, far_lower, far_upper, far_known)
    if is_consistent:
        enclose(flat, bounds, far_lower, far_upper, far_known)
        scratch.weight[k] += side / lp.norm[0, k]
        is_open = not certify(flat, bounds, scratch, far_lower, far_upper, lp.column[0]) < 0
    if not is_open:
        write(stack, CUT)
        write(stack, owner)
        write(stack, at)
        write(stack, side > 0)
        if is_consistent:
            write_refutation(stack, scratch)
        else:
            write(stack, CONFLICT)
        (upper if side > 0 else lower)[owner] = at
    if not settle(flat, lower, upper, known):
        return False
    enclose(flat, bounds, lower, upper, known)
    return True
