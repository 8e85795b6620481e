"""The weight of a domain's inputs: a product of one distribution for each axis. docs/share-proofs.md defines it.

An *axis* is a free real input, a free integer input, or a one-hot group with a choice. Its *positions* run from 0 to
`size`, and a box takes a span [start, stop) of each. Position k is an integer's k-th value or a group's k-th option; a
real input's range is cut into `REAL_SIZE` equal parts.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from sdn_exact.encoding.circuit import Circuit
from sdn_exact.errors import OptionError
from sdn_exact.model.categories import Choices
from sdn_exact.model.domain import Domain

REAL, INTEGER, CATEGORY = "real", "integer", "category"
REAL_SIZE = 2**48


class Bin(NamedTuple):
    """A weight, spread evenly from `low` to `high`: for an integer input, over the whole values, both ends included."""

    low: Fraction
    high: Fraction
    weight: Fraction


Histograms = Mapping[int, tuple[Bin, ...]]
"""The bins of some inputs, in order. An input of a one-hot group has one bin, from 1 to 1."""


@dataclass(frozen=True, eq=False)
class Axis:
    """`inputs` are the circuit's, and `columns` the same among the domain's. Each position adds `step` to the input.

    `bins` are spans of positions, whose weights add up to 1. With none, all positions weigh the same.
    """

    kind: str
    inputs: tuple[int, ...]
    columns: tuple[int, ...]
    size: int
    step: float
    bins: tuple[Bin, ...]

    def pieces(self, start: int, stop: int) -> list[Bin]:
        """Return the parts of a span on which the weight is even and not zero."""
        if not self.bins:
            return [Bin(Fraction(start), Fraction(stop), Fraction(stop - start, self.size))]
        return _within(self.bins, Fraction(start), Fraction(stop))

    def mass(self, start: int, stop: int) -> Fraction:
        return _mass(self, start, stop)


@lru_cache(2**15)
def _mass(axis: Axis, start: int, stop: int) -> Fraction:
    return sum((piece.weight for piece in axis.pieces(start, stop)), Fraction())


def _within(bins: Sequence[Bin], start: Fraction, stop: Fraction) -> list[Bin]:
    spans = ((max(one.low, start), min(one.high, stop), one) for one in bins if one.weight)
    return [Bin(low, high, one.weight * (high - low) / (one.high - one.low)) for low, high, one in spans if low < high]


def with_plain_groups(domain: Domain) -> Domain:
    """Return the same inputs, with a one-hot input free just if it can be both 0 and 1."""
    choices, lower, upper = Choices(domain), list(domain.lower), list(domain.upper)
    for group, options in zip(choices.groups, choices.options):
        for column in group:
            lower[column], upper[column] = Fraction(options == [column]), Fraction(column in options)
    return domain.with_bounds(lower, upper)


def axes_of(circuit: Circuit, histograms: Histograms) -> list[Axis]:
    """Return the axes of a circuit whose box has plain groups: single inputs in order, and then the groups."""
    box, axes = circuit.box, []
    inputs = {column: form.variables[0] for column, form in enumerate(circuit.variables) if form.variables}
    grouped = {column for group in box.one_hot for column in group}
    for column in (column for column in range(len(box)) if column not in grouped):
        bins = _positions(box, column, histograms[column]) if column in histograms else ()
        if column in inputs:
            index, step = inputs[column], circuit.steps[inputs[column]]
            kind, size = (INTEGER, int(circuit.tops[index] / step) + 1) if step else (REAL, REAL_SIZE)
            axes.append(Axis(kind, (index,), (column,), size, step or 1 / REAL_SIZE, bins))
    for options in Choices(box).options:
        places = tuple(inputs[column] for column in options)
        axes.append(Axis(CATEGORY, places, tuple(options), len(options), 1.0, _options(box, options, histograms)))
    return axes


def _positions(box: Domain, column: int, bins: Sequence[Bin]) -> tuple[Bin, ...]:
    """Return an input's bins as spans of positions, cut to the domain. A fixed input has none."""
    name, low, high = box.input_names[column], box.lower[column], box.upper[column]
    if column in box.integer:
        if any(one.low % 1 or one.high % 1 for one in bins):
            raise OptionError(f"{name} is an integer, but a bin of its histogram does not end at whole values.")
        low, high, scale = Fraction(math.ceil(low)), Fraction(math.floor(high) + 1), Fraction(1)
        bins = [one._replace(high=one.high + 1) for one in bins]
    ends = [end for one in bins for end in one[:2]]
    if ends != sorted(ends) or any(one.low == one.high or one.weight < 0 for one in bins):
        raise OptionError(f"The histogram of {name} is malformed. Give rising edges, and no negative weight.")
    if low == high:
        return ()
    if column not in box.integer:
        scale = REAL_SIZE / (high - low)
    inside = _within(bins, low, high)
    return _normalised([Bin((a - low) * scale, (b - low) * scale, weight) for a, b, weight in inside], name)


def _options(box: Domain, options: Sequence[int], histograms: Histograms) -> tuple[Bin, ...]:
    if histograms.keys().isdisjoint(options):
        return ()
    bins = []
    for place, column in enumerate(options):
        stated = histograms.get(column, ())
        if len(stated) != 1 or stated[0][:2] != (1, 1) or stated[0].weight < 0:
            raise OptionError(
                f"{box.input_names[column]} is in a one-hot group that has weights. Give it one number, 0 or more."
            )
        bins.append(Bin(Fraction(place), Fraction(place + 1), stated[0].weight))
    return _normalised(bins, f"the group of {box.input_names[options[0]]}")


def _normalised(bins: Sequence[Bin], name: str) -> tuple[Bin, ...]:
    total = sum(one.weight for one in bins)
    if not total:
        raise OptionError(f"The histogram of {name} has no weight within the domain. Check its edges and weights.")
    return tuple(one._replace(weight=one.weight / total) for one in bins)
