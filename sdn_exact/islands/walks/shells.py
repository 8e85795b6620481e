"""Shutting in a component of many cells by branch and bound: by a shell, or as the domain's only class."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.limits import TooLarge
from sdn_exact.encoding.shell import class_in_shell, other_class
from sdn_exact.islands.walks.points import padded
from sdn_exact.model.forms import Forms
from sdn_exact.model.numbers import to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.closure import Bounds, longest_side
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.search import BranchAndBound, ProofSteps
from sdn_solvers.matrix import Array

_MARGINS = (0.25, 2.0, 0.02)  # How far beyond the part that has been seen the shell starts, as a share of its width.
_THICKNESS, _SHARE_OF_ROOM = 1 / 64, 0.45
_MOST_BITS = 60


class Shell(NamedTuple):
    """The class has no point within `outer` and beyond `inner`; `records` prove it."""

    inner: Bounds
    outer: Bounds
    records: ProofSteps

    @property
    def box(self) -> Bounds:
        """Bounds on whatever of the class is inside."""
        return self.inner


class OnlyClass(NamedTuple):
    """Every input of the domain has this class; `records` prove it."""

    label: int
    records: ProofSteps


def only_class(forms: Forms, label: int, work: Work, tasks: int) -> OnlyClass | None:
    """Try to show that the class is everywhere, within so many tasks of the branch and bound."""
    with suppress(_OutOfTasks, TooLarge):
        search = BranchAndBound([other_class(forms, label)], _Rationed(work, tasks))
        if search.first_point() is None:
            return OnlyClass(label, search.records)
    return None


def find_shell(forms: Forms, thresholds: Thresholds, label: int, reach: Array, work: Work, tasks: int) -> Shell | None:
    """Try a few shells, narrower than R, around a float box. Each may take so many tasks of the branch and bound."""
    scales = thresholds.scales(forms.box)
    lengths = np.repeat([min(to_float(thresholds.radius / scale), 4) for scale in scales], 2)
    for inner, outer in dict.fromkeys(_shells_around(reach, lengths)):
        has_thickness = all(a < b or a == 1 for a, b in zip(inner, outer))
        if has_thickness and longest_side(inner, scales) < thresholds.radius:
            try:
                search = BranchAndBound([class_in_shell(forms, label, inner, outer)], _Rationed(work, tasks))
                if search.first_point() is None:
                    return Shell(inner, outer, search.records)
            except (_OutOfTasks, TooLarge):
                return None
    return None


def _shells_around(reach: Array, lengths: Array) -> Iterator[tuple[Bounds, Bounds]]:
    """Yield inner and outer bounds. `lengths` has R along each direction, which the inner box's sides stay below."""
    widths = np.repeat(reach[::2] + reach[1::2], 2)
    room = np.minimum(_SHARE_OF_ROOM * (lengths - widths), widths * max(_MARGINS))
    if room.min() > 0:
        bits = min(8 - math.frexp(min(room.min(), widths.min() * _THICKNESS))[1], _MOST_BITS)
        for margin in _MARGINS:
            # It keeps clear of the cube's surface if it can, so that it tells whether the island touches that.
            start = np.minimum(reach + np.minimum(widths * margin, room), (reach + 1) / 2)
            yield padded(start, bits), padded(start + widths * _THICKNESS, bits)


class _OutOfTasks(Exception):
    pass


class _Rationed(Work):
    """Work on one thread that ends after a number of tasks, so at the same place on any machine."""

    def __init__(self, whole: Work, tasks: int) -> None:
        super().__init__(workers=1, progress=False)
        self.whole, self.tasks = whole, tasks

    @contextmanager
    def bar(self, title: str, unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        yield self._spend

    def _spend(self, tasks: int) -> None:
        self.whole.check()
        self.tasks -= tasks
        if self.tasks < 0:
            raise _OutOfTasks
