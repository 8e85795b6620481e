"""Which regions a search still looks for. *Targets* are sorted keys; a union-find *forest* joins those that touch."""

from __future__ import annotations

from sdn_exact.geometry.lp.workspace import SOUGHT, EnumerationTask
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array

_LONGEST_SCAN = 256


@subroutine
def first_above(targets: Array, low: int, high: int, unit: int, phase: int) -> int:
    """Among targets that agree before `unit`, find the first with a later phase."""
    if low == high or targets[low, unit] > phase:  # Most ranges have one phase only, and need no bisection.
        return low
    if targets[high - 1, unit] <= phase:
        return high
    while low < high:
        middle = (low + high) >> 1
        if targets[middle, unit] > phase:
            high = middle
        else:
            low = middle + 1
    return low


@inlined
def with_phase(targets: Array, low: int, high: int, unit: int, phase: int) -> tuple[int, int]:
    """Among targets that agree before `unit`, return the range with this phase."""
    low = first_above(targets, low, high, unit, phase - 1)
    return low, first_above(targets, low, high, unit, phase)


@inlined
def _find_root(forest: Array, item: int) -> int:
    """In the forest each item holds its parent, and a root holds minus the size of its set."""
    while forest[item] >= 0:
        item = forest[item]
    return item


@subroutine
def union(forest: Array, first: int, second: int) -> None:
    first, second = _find_root(forest, first), _find_root(forest, second)
    if first != second:
        larger, smaller = (first, second) if forest[first] <= forest[second] else (second, first)
        forest[larger] += forest[smaller]
        forest[smaller] = larger


@subroutine
def is_sought(task: EnumerationTask, forest: Array, low: int, high: int) -> bool:
    """Return False only if each target in the range is before `first_sought` or in the source's set."""
    if task.target_role != SOUGHT:
        return True
    low = max(low, task.first_sought)
    if not len(forest) or high - low > _LONGEST_SCAN:
        return low < high
    root = _find_root(forest, task.source)
    while low < high and _find_root(forest, low) == root:
        low += 1
    return low < high


@subroutine
def has_grown_enough(task: EnumerationTask, forest: Array) -> bool:
    """Return whether the source's set needs no more neighbours in this round."""
    if not len(forest):
        return False
    root = _find_root(forest, task.source)
    return -forest[root] > task.size_limit or root == _find_root(forest, task.largest_set)
