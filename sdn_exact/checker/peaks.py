"""Evidence that a class has no low peak outside some sites: a case split in which every branch is closed."""

from __future__ import annotations

import math
from base64 import b64decode
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.checker.batches import batched, spread
from sdn_exact.checker.peak_bounds import are_refuted, greatest_height, peak_bounds, preactivation_bounds
from sdn_exact.checker.rationals import like, rationals
from sdn_exact.checker.stream import RecordReader
from sdn_exact.encoding.margin import Margin, margin_of
from sdn_exact.model.forms import Forms
from sdn_exact.obligations.peak_steps import INSIDE, NUMBER_TYPE, REFUTED, SLOT_TYPE, STEP_TYPE
from sdn_exact.obligations.questions import LowPeaks, PeakSites, Window
from sdn_exact.obligations.rejection import need
from sdn_solvers.matrix import Array, Vector

_ENTRIES_AT_ONCE, _GROUPS_A_BATCH = 2**15, 8
_NUMBERS = "weights", "bias", "spans", "error"
_POSITIONS = 2**50
_WINDOW_MARGIN = Fraction(1, 2**24)


class _Leaf(NamedTuple):
    positions: Array  # the lower, then the upper bounds
    step: int
    slots: Array
    numbers: Array


class _Leaves(NamedTuple):
    """Closed branches, side by side. `stated` has the weights of those that are refuted."""

    refuted: Array
    stated: Array
    boxes: Array


def check_low_peaks(question: LowPeaks, reader: RecordReader) -> PeakSites:
    forms, sites = question.forms, PeakSites([], [], [])
    need(forms.network.continuous, "a network with jumps has no peaks")
    need(reader.take("peaks") == question.label, "the peaks of a class are missing")
    margin = margin_of(forms.network, forms.box, question.thresholds, question.label)
    if margin is not None:
        if not reader.floats:
            margin = margin._replace(**{name: rationals(getattr(margin, name)) for name in _NUMBERS})
        leaves = _leaves(margin, forms, question.label, reader, sites)
        groups = (_side_by_side(margin, some) for some in batched(leaves, _ENTRIES_AT_ONCE // len(margin.bias)))
        for _ in spread(partial(_check_leaves, margin), batched(groups, _GROUPS_A_BATCH), reader.workers):
            pass
    return distinct(sites)


def distinct(sites: PeakSites) -> PeakSites:
    points, windows, regions = sites
    return PeakSites([*dict.fromkeys(points)], [*dict.fromkeys(windows)], [*dict.fromkeys(regions)])


def _leaves(margin: Margin, forms: Forms, label: int, reader: RecordReader, sites: PeakSites) -> Iterator[_Leaf]:
    """Follow the case split, and add to the sites. Each step takes the latest open branch, until none is left."""
    branches = [_root(margin)]
    while branches:
        record = reader.next_record("the proof ends while a branch is still open")
        if "window" in record:
            sites.windows.append(window_around(margin, branches.pop()))
        elif "piece" in record:
            point = np.array(record["piece"], float)
            need(shares_piece(margin, branches.pop(), point), "a branch is not in the linear piece of its point")
            add_piece(sites, forms, label, point)
        else:
            for leaf in _steps(record, branches):
                if leaf.step == INSIDE:
                    leaf = leaf._replace(positions=_stretched(margin, leaf.positions, leaf.slots[0], leaf.numbers))
                    sites.points.extend(narrow_centre(margin, leaf.positions))
                yield leaf


def _root(margin: Margin) -> Array:
    """Positions are always kept as floats, which are only compared. So a rational one is rounded up."""
    if margin.weights.dtype != object:
        return np.array(margin.root(greatest_height(margin)))
    top = min(greatest_height(margin), 1) + margin.error
    return np.array(margin._replace(error=0).root(math.ceil(top * _POSITIONS) / _POSITIONS))


def _steps(record: dict[str, Any], branches: list[Array]) -> Iterator[_Leaf]:
    kinds = (("steps", STEP_TYPE), ("slots", SLOT_TYPE), ("numbers", NUMBER_TYPE))
    steps, slots, numbers = (np.frombuffer(b64decode(record[name], validate=True), kind) for name, kind in kinds)
    need(np.isfinite(numbers).all(), "a number is not finite")
    slot = number = 0
    for step in steps.tolist():
        branch = branches.pop()
        if step >= 0:
            below, at = branch.copy(), numbers[number]
            need(branch[0, step] <= at <= branch[1, step], "a cut lies outside its branch")
            below[1, step] = branch[0, step] = at
            branches += [branch, below]
            number += 1
            continue
        count, values = (1, 2) if step == INSIDE else (REFUTED - step, REFUTED - step)
        yield _Leaf(branch, step, slots[slot : slot + count], numbers[number : number + values])
        slot, number = slot + count, number + values
    need((slot, number) == (len(slots), len(numbers)), "a record has too few or too many numbers")


def _side_by_side(margin: Margin, leaves: list[_Leaf]) -> _Leaves:
    refuted = [leaf for leaf in leaves if leaf.step != INSIDE]
    stated = np.full((len(refuted), 2 * len(margin.bias)), np.nan, NUMBER_TYPE)
    for row, leaf in zip(stated, refuted):
        row[leaf.slots] = leaf.numbers
    boxes = [leaf.positions for leaf in leaves if leaf.step == INSIDE]
    return _Leaves(np.array([leaf.positions for leaf in refuted]), stated, np.array(boxes))


def _check_leaves(margin: Margin, leaves: _Leaves) -> None:
    if len(leaves.refuted):
        bounds = peak_bounds(margin, leaves.refuted[:, 0], leaves.refuted[:, 1])
        is_closed = bounds.is_contradicted | are_refuted(margin, bounds, leaves.stated.astype(float))
        need(is_closed.all(), "the weights do not rule a peak out of a branch")
    if len(leaves.boxes):
        low, _ = preactivation_bounds(margin, leaves.boxes[:, 0], leaves.boxes[:, 1])
        need((low[:, margin.first_lead : margin.last_lead + 1] > 0).all(), "a box may not be inside its class")


def box_of(margin: Margin, positions: Array) -> Array:
    """Return the positions of a branch's box, with no bounds on the other nodes."""
    box = margin.unbounded()
    box[:, : margin.inputs] = positions[:, : margin.inputs].clip(0, 1)
    return box


def _stretched(margin: Margin, positions: Array, axis: int, ends: Array) -> Array:
    """Return a branch's box, stretched along an axis to hold both ends as far as the domain goes."""
    box = box_of(margin, positions)
    sides, (low, high) = box[:, : margin.inputs], ends.clip(0, 1)
    sides[:, axis] = min(sides[0, axis], low), max(sides[1, axis], high)
    return box


def narrow_centre(margin: Margin, box: Array) -> list[Vector]:
    """Return the centre of a box, or nothing if the box is too wide to be in an island."""
    lower, upper = box[:, : margin.inputs]
    return [] if (like(margin.spans, upper) - lower >= margin.spans).any() else [_on_cube((lower + upper) / 2)]


def window_around(margin: Margin, positions: Array) -> Window:
    """Return a window that holds a neighbourhood, within the cube, of each point of the branch."""
    lower, upper = map(_on_cube, positions[:, : margin.inputs].clip(0, 1))
    return Window(
        tuple(max(end - _WINDOW_MARGIN, Fraction(-1)) for end in lower),
        tuple(min(end + _WINDOW_MARGIN, Fraction(1)) for end in upper),
    )


def shares_piece(margin: Margin, positions: Array, point: Array) -> bool:
    """Decide whether a point is inside a linear piece of the network whose closure holds the branch."""
    if point.shape != (margin.inputs,) or not ((point > 0) & (point < 1)).all():
        return False
    at = margin.unbounded()
    at[:, : margin.inputs] = point
    (low, low_at), (high, high_at) = preactivation_bounds(margin, *np.stack([positions, at], axis=1))
    is_zero = np.zeros(len(margin.bias), bool)
    for k in range(margin.inputs, margin.first_lead):
        is_idle = margin.bias[k] == 0 and is_zero[margin.weights[k] != 0].all()
        if not (is_idle or (low[k] >= 0 and low_at[k] > 0) or (high[k] <= 0 and high_at[k] < 0)):
            return False
        is_zero[k] = is_idle or high_at[k] < 0
    return True


def add_piece(sites: PeakSites, forms: Forms, label: int, point: Array) -> None:
    """Add the class's region in the linear piece about a point. It is convex, since the network is continuous."""
    key = forms.network.key_exact(forms.box.from_cube(_on_cube(point)))
    sites.regions.append((*key[:-1], label))


def _on_cube(point: Array) -> Vector:
    return tuple(2 * Fraction(x) - 1 for x in point.tolist())
