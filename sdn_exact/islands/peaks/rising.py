"""A compiled search for a direction along which the margin rises throughout a branch. It only proposes.

There is one iff the gradients that the bounds allow miss the cone of those that a peak can have. Gilbert's method finds
the nearest point: each step takes the gradient that is worst for the direction in hand, and moves towards it.
"""

from __future__ import annotations

from sdn_exact.islands.peaks.bounds import default_gate, pass_back, pass_on
from sdn_exact.islands.peaks.workspace import FlatMargin, Progress, Scratch
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.vectors import clear

_MOST_STEPS = 8
_SHORTEST, _MOST_FALL = 0.02, 3.0  # Beyond these, relative to the squared length, a direction is seldom found.


@subroutine
def find_direction(
    flat: FlatMargin, scratch: Scratch, progress: Progress, lower: Array, upper: Array, may_leave: bool
) -> bool:
    """Leave a direction in `scratch.direction`. If it `may_leave` the domain, it does so by a face of the branch."""
    nearest, direction, gradient = scratch.nearest, scratch.direction, scratch.pull
    for k in range(flat.inputs, len(flat.bias)):
        scratch.gates[k], scratch.offsets[k] = (scratch.ranges[k].gate_low + scratch.ranges[k].gate_high) / 2, 0.0
    _gradient(flat, scratch)
    for j in range(flat.inputs):
        nearest[j] = gradient[j]
    first = 0.0
    for _ in range(_MOST_STEPS):
        length = 0.0
        for j in range(flat.inputs):
            direction[j] = nearest[j] * flat.metric[j] if _is_open(lower[j], upper[j], nearest[j], may_leave) else 0.0
            length += direction[j] * nearest[j]
        first = first or length
        if length <= _SHORTEST * first:
            return False
        progress.nanoseconds += 25 * len(flat.bias)
        least = _least_slope(flat, scratch)
        if least > 0:
            return True
        if -least > _MOST_FALL * length:
            return False
        _gradient(flat, scratch)
        distance = 0.0
        for j in range(flat.inputs):
            if direction[j] != 0 or _is_open(lower[j], upper[j], gradient[j], may_leave):
                distance += flat.metric[j] * (gradient[j] - nearest[j]) ** 2
        step = min((length - least) / distance, 1.0)
        for j in range(flat.inputs):
            nearest[j] += step * (gradient[j] - nearest[j])
    return False


@inlined
def _is_open(lower: float, upper: float, step: float, may_leave: bool) -> bool:
    if step > 0:
        return upper <= 1 or (may_leave and lower < 1)
    return lower >= 0 or (may_leave and upper > 0)


@subroutine
def _least_slope(flat: FlatMargin, scratch: Scratch) -> float:
    """Bound the margin's slope along the direction from below, and keep the line that this takes for each product."""
    push, loss = scratch.push, 0.0
    clear(push)
    for j in range(flat.inputs):
        pass_on(flat, push, j, -scratch.direction[j])
    for k in range(flat.inputs, len(flat.bias)):
        node, gate, offset = scratch.ranges[k], scratch.ranges[k].gate_low, 0.0
        if node.gate_low < node.gate_high:
            gate = default_gate(node, push[k])
            if node.adjoint_low < 0 < node.adjoint_high:
                offset = (gate - (node.gate_low if push[k] > 0 else node.gate_high)) * -node.adjoint_low
        scratch.gates[k], scratch.offsets[k] = gate, offset
        loss += offset * push[k]
        pass_on(flat, push, k, gate * push[k])
    return -push[len(push) - 1] - loss


@subroutine
def _gradient(flat: FlatMargin, scratch: Scratch) -> None:
    """Leave in `pull` the gradient that has each product on its line."""
    pull = scratch.pull
    clear(pull)
    pull[len(pull) - 1] = 1.0
    for k in range(len(pull) - 1, flat.inputs - 1, -1):
        pass_back(flat, pull, k, scratch.gates[k] * pull[k] + scratch.offsets[k])
