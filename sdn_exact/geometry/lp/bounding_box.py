"""The compiled search for a close bounding box of regions."""

from __future__ import annotations

from sdn_exact.geometry.flat_network import FlatNetwork
from sdn_exact.geometry.lp.composition import LEFT_OUT
from sdn_exact.geometry.lp.enumeration import add_prefix, clear, compose_through, decide
from sdn_exact.geometry.lp.workspace import EnumerationState
from sdn_solvers.compiled import kernel
from sdn_solvers.filtered_search import EMPTY, FOUND
from sdn_solvers.filtered_state import push_row
from sdn_solvers.matrix import Array
from sdn_solvers.simplex import row_code, sign_of

_LEAST_STEP, _GREATEST_STEP = 2.0**-22, 2.0**-12


@kernel
def widen_box(
    network: FlatNetwork, state: EnumerationState, key: Array, reached: Array, bounds: Array, first: int
) -> int:
    """Widen a box to hold one more region, from direction `first` on. Return the first direction left unsettled.

    Direction 2j is u_j and 2j + 1 is -u_j. Some point exceeds `reached`, and none exceeds `bounds`.
    """
    solver, lp, spare = state.solver, state.solver.lp, 2 * len(network.hyperplanes)
    beyond_box = row_code(spare, 1)
    compose_through(network, state, 0, key, len(key) - 1)
    for direction in range(first, len(bounds)):
        step, axis, sign = _LEAST_STEP, direction >> 1, sign_of(direction)
        while bounds[direction] < 1:
            for j in range(len(lp.rates)):
                lp.forms[spare, j] = sign if j == axis else 0
            lp.forms[spare, -1], lp.norms[spare] = -bounds[direction], 1.0
            lp.errors[spare] = 3 * network.rounding  # The form is exact, and its L1 norm is at most 2.
            clear(state, 0, beyond_box)
            push_row(solver, beyond_box, 0)
            outcome = add_prefix(network, state, key, len(key), 0)
            answer = decide(state, 0, 0, state.hints[0], outcome)
            solver.counts.trace_words = 0
            if answer == EMPTY:
                break
            if outcome == LEFT_OUT or step > _GREATEST_STEP:
                return direction
            if answer == FOUND:
                reached[direction] = sign * solver.witness[axis]
            else:  # A sharp tip reaches further than the margin lets a witness go.
                step *= 8
            bounds[direction] = min(1.0, max(reached[direction], bounds[direction]) + step)
    return len(bounds)
