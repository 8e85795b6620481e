"""The sliding door for training: compiled, with its penalty, and with a gradient that sees doors move.

The ordinary gradient holds the doors still, so it never learns where they should switch. Yet moving a switch changes
the expected loss by the loss's jump there times the density of samples at the switch. `backward` estimates that term:
the jump to first order, and the density from the samples near the switch. The forward pass is the true activation.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sdn_exact.pytorch.layers import SlidingDoor
from sdn_solvers.compiled import inlined, kernel
from sdn_solvers.matrix import Array

_ACTIVE = 0  # The active door is side 0, and the inactive door side 1.


def train_door(door: SlidingDoor, z: Tensor, reach: float) -> tuple[Tensor, Tensor]:
    """Return `door(z)` and the batch's summed door penalty, for a batch on the CPU.

    A sample is near a switch within `reach` times the root mean square of `z`. With 0 the gradient is the ordinary one.
    """
    return _TrainedDoor.apply(z, door.group_size, door.alpha, reach)


class _TrainedDoor(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, z: Tensor, size: int, alpha: float, reach: float) -> tuple[Tensor, Tensor]:
        groups = z.detach().numpy().reshape(len(z), -1, size)
        outputs, nearest = groups.copy(), np.empty((len(z), 2), dtype=np.int64)
        penalty = _forward(groups, alpha, outputs, nearest)
        width = reach * (float(np.vdot(groups, groups)) / groups.size) ** 0.5
        context.saved = groups, nearest, alpha, width
        return torch.from_numpy(outputs.reshape(z.shape)), z.new_full((), penalty)

    @staticmethod
    def backward(context: Any, by_output: Tensor, by_penalty: Tensor) -> tuple[Tensor | None, ...]:
        groups, nearest, alpha, width = context.saved
        incoming = by_output.contiguous().numpy().reshape(groups.shape)
        gradient = incoming.copy()
        _backward(groups, nearest, alpha, width, incoming, by_penalty.item(), gradient)
        return torch.from_numpy(gradient.reshape(by_output.shape)), None, None, None


@inlined
def _sign(side: int) -> float:
    return 1.0 if side == _ACTIVE else -1.0


@inlined
def _count(z: Array, sample: int, group: int, sign: float) -> int:
    count = 0
    for i in range(z.shape[2]):
        if sign * z[sample, group, i] > 0:
            count += 1
    return count


@inlined
def _gain(z: Array, incoming: Array, sample: int, group: int) -> float:
    """Return the derivative of the loss by a group's scale, or 0 for an absent door."""
    total = 0.0
    if group < z.shape[1]:
        for i in range(z.shape[2]):
            total += z[sample, group, i] * incoming[sample, group, i]
    return total


@kernel
def _forward(z: Array, alpha: float, outputs: Array, nearest: Array) -> float:
    """Fill `nearest` with the first group that has most neurons of each sign, which is the door if there is one."""
    samples, groups, size = z.shape
    penalty = 0.0
    for sample in range(samples):
        for side in range(2):
            sign, best, most = _sign(side), 0, -1
            for group in range(groups):
                count = _count(z, sample, group, sign)
                if count > most:
                    best, most = group, count
                if count == size:
                    break
            nearest[sample, side] = best
            for i in range(size):
                penalty += max(0.0, -sign * z[sample, best, i])
                if most == size:
                    outputs[sample, best, i] *= alpha if side == _ACTIVE else 0.0
    return penalty


@kernel
def _backward(
    z: Array, nearest: Array, alpha: float, width: float, incoming: Array, by_penalty: float, gradient: Array
) -> None:
    samples, groups, size = z.shape
    for sample in range(samples):
        for side in range(2):
            sign, best = _sign(side), nearest[sample, side]
            is_door = _count(z, sample, best, sign) == size
            stretch = alpha - 1 if side == _ACTIVE else -1.0
            for i in range(size):
                if is_door:
                    gradient[sample, best, i] += stretch * incoming[sample, best, i]
                elif sign * z[sample, best, i] < 0:
                    gradient[sample, best, i] -= sign * by_penalty
            if width > 0:
                _add_jumps(z, sample, best if is_door else groups, sign, stretch, width, incoming, gradient)


@inlined
def _add_jumps(
    z: Array, sample: int, door: int, sign: float, stretch: float, width: float, incoming: Array, gradient: Array
) -> None:
    """A group's weakest neuron decides if it qualifies: an earlier group would take the door, the door pass it on."""
    groups, size = z.shape[1:]
    successor = door + 1
    while successor < groups and _count(z, sample, successor, sign) < size:
        successor += 1
    held = _gain(z, incoming, sample, door)
    for group in range(min(door + 1, groups)):
        weakest = 0
        for i in range(1, size):
            weakest = i if sign * z[sample, group, i] < sign * z[sample, group, weakest] else weakest
        closeness = 1 - abs(z[sample, group, weakest]) / width
        if closeness > 0:
            otherwise = _gain(z, incoming, sample, successor) if group == door else held
            jump = stretch * (_gain(z, incoming, sample, group) - otherwise)
            gradient[sample, group, weakest] += sign * jump * closeness / width
