"""A circuit: networks, and formulas about them, as one list of nodes and one list of conditions.

Node k has a *pre-activation* z, an affine form of the values of earlier nodes, and a *value* v = slope · z. The first
nodes are the inputs, with v = z. Forms are scaled so that every z and v lies in [-1, 1]. Equal things are made once,
so that identical sub-networks cancel. Proofs cite nodes and conditions by number, so the construction is part of their
format: docs/specification-proofs.md defines it.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from sdn_exact.encoding.form import ONE, Form, Rational, power_above
from sdn_exact.errors import DomainError
from sdn_exact.model.domain import Domain
from sdn_solvers.stopping import poll

Condition = int
"""Twice a position in `Circuit.conditions`, plus 1 if it is negated."""
TRUE, FALSE = 0, 1
_GRID = 2**52
"""Every value of an integer input is a multiple of 1 / _GRID, and so a float."""


def negated(condition: Condition) -> Condition:
    return condition ^ 1


class Sign(NamedTuple):
    """The condition `sign` · (the pre-activation of `node`) > 0."""

    node: int
    sign: int


class Every(NamedTuple):
    """The condition that all `parts` hold."""

    parts: tuple[Condition, ...]


class Slope(NamedTuple):
    """A slope that is `first` where `if_first` holds, `second` where `if_second` holds, and between them elsewhere."""

    first: Fraction
    if_first: Condition
    second: Fraction
    if_second: Condition

    @staticmethod
    def fixed(value: Rational) -> Slope:
        return Slope(Fraction(value), TRUE, Fraction(value), FALSE)

    @staticmethod
    def switched(condition: Condition, then: Rational, otherwise: Rational) -> Slope:
        if condition in (TRUE, FALSE) or then == otherwise:
            return Slope.fixed(then if condition == TRUE else otherwise)
        return Slope(Fraction(then), condition, Fraction(otherwise), negated(condition))

    @property
    def is_loose(self) -> bool:
        """Whether it may lie strictly between its two values."""
        return self.if_second != negated(self.if_first)

    def divided(self, divisor: Fraction) -> Slope:
        return self._replace(first=self.first / divisor, second=self.second / divisor)


class Node(NamedTuple):
    """`rising` is the slope where the pre-activation `form` is positive, and `falling` where it is negative.

    `owner` is the first node with this pre-activation, whose signs are the conditions `positive` and `negative`.
    `ready` counts the conditions that are older than the node: its slopes depend on no others.
    """

    form: Form
    rising: Slope
    falling: Slope
    owner: int
    positive: Condition
    negative: Condition
    ready: int

    @property
    def is_hinge(self) -> bool:
        return self.rising.if_first == self.falling.if_first == TRUE

    @property
    def is_difference(self) -> bool:
        """Whether it is a difference neuron: a link fixes its value, which only links and other such nodes read."""
        return self.rising.is_loose


_NONE, _IDENTITY = Slope.fixed(0), Slope.fixed(1)


class Circuit:
    """A circuit on a box. `variables` holds the box's coordinates as forms; `domain` says that the box admits them.

    Input i ranges over [0, tops[i]], in multiples of steps[i] unless that is 0.
    """

    def __init__(self, box: Domain) -> None:
        self.box = box
        self.nodes: list[Node] = []
        self.conditions: list[Sign | Every] = [Every(())]
        self.links: list[Condition] = []
        self.has_twins = False  # whether `twins` has tied two networks in it
        self.tops: list[float] = []
        self.steps: list[float] = []
        self._owners: dict[Form, int] = {}
        self._made: dict[tuple[int, Slope, Slope], int] = {}
        self._junctions: dict[tuple[Condition, ...], Condition] = {}
        bits = {index for group in box.one_hot for index in group}
        self.variables = [
            self._input(low, high, i in box.integer)
            if i not in bits
            else self._input(1 if low > 0 else 0, 1 if high >= 1 else 0, True)
            for i, (low, high) in enumerate(zip(box.lower, box.upper))
        ]
        self.domain = self.admitted(box, self.variables)

    @property
    def inputs(self) -> int:
        return len(self.tops)

    def copy(self) -> Circuit:
        """Return a circuit that can grow apart from this one."""
        other = copy.copy(self)
        vars(other).update({name: part.copy() for name, part in vars(self).items() if isinstance(part, list | dict)})
        return other

    def blocks(self) -> list[range]:
        """Cut the nodes after the inputs into the longest runs that read only what lies before the run."""
        starts: list[int] = []
        for index in range(self.inputs, len(self.nodes)):
            if not starts or max(self.nodes[index].form.terms) >= starts[-1]:
                starts.append(index)
        return [range(*ends) for ends in pairwise([*starts, len(self.nodes)])]

    def unit(self, form: Form, rising: Slope, falling: Slope) -> Form:
        """Return slope · form, where the slope is `rising` if the form is positive and `falling` if it is negative."""
        slope = rising if form[ONE] > 0 else falling
        if not form.terms or ((form.is_constant or rising == falling) and slope.if_first == TRUE):
            return form * slope.first
        z, scale = normalised(form)
        if scale < 0:
            rising, falling = falling, rising
        reach = power_above(max(abs(value) for side in (rising, falling) for value in (side.first, side.second)))
        slopes = rising.divided(reach), falling.divided(reach)
        index = self._made.get((self._owners.get(z, -1), *slopes))
        if index is None or rising.is_loose:  # Two difference neurons with one form and one slope can still differ.
            index = self._add(z, *slopes, self._owners.get(z))
            self._made[self._owners.setdefault(z, index), *slopes] = index
        return Form.variable(index, scale * reach)

    def hinge(self, form: Form, slope: Rational = 0) -> Form:
        """Return the form where it is positive, and `slope` times it elsewhere."""
        return self.unit(form, _IDENTITY, Slope.fixed(slope))

    def above(self, form: Form) -> Condition:
        """Return the condition form > 0."""
        if max(form.terms, default=ONE) < self.inputs:
            constant = form.terms.get(ONE, 0) * _GRID
            reaches = [term * int(self.tops[i] * _GRID) for i, term in form.terms.items() if i != ONE]
            if constant + sum(reach for reach in reaches if reach > 0) <= 0:
                return FALSE
            if constant + sum(reach for reach in reaches if reach < 0) > 0:
                return TRUE
        z, scale = normalised(form)
        if z not in self._owners:
            self._owners[z] = self._add(z, _NONE, _NONE, None)
        node = self.nodes[self._owners[z]]
        return node.positive if scale > 0 else node.negative

    def is_new_comparison(self, form: Form) -> bool:
        """Whether `above` is sure to add a node for a form."""
        return max(form.terms, default=ONE) >= self.inputs and normalised(form)[0] not in self._owners

    def at_least(self, form: Form) -> Condition:
        return negated(self.above(-form))

    def zero(self, form: Form) -> Condition:
        return self.every([self.at_least(form), self.at_least(-form)])

    def admitted(self, domain: Domain, point: Sequence[Form]) -> Condition:
        """Return the condition that a point suits a domain's one-hot groups, and meets its constraints."""
        groups = [self.zero(Form.sum(point[i] for i in group) - 1) for group in domain.one_hot]
        sums = ((Form.sum(x * a for x, a in zip(point, row) if a), bound) for row, bound in domain.constraints)
        return self.every([*groups, *(self.at_least(-total + bound) for total, bound in sums)])

    def every(self, conditions: Iterable[Condition]) -> Condition:
        distinct = set(conditions) - {TRUE}
        if FALSE in distinct or any(negated(part) in distinct for part in distinct):
            return FALSE
        parts = tuple(sorted(distinct))
        if len(parts) < 2:
            return parts[0] if parts else TRUE
        if parts not in self._junctions:
            self._junctions[parts] = 2 * len(self.conditions)
            self.conditions.append(Every(parts))
        return self._junctions[parts]

    def some(self, conditions: Iterable[Condition]) -> Condition:
        return negated(self.every(map(negated, conditions)))

    def watch(self, form: Form) -> tuple[int, Fraction]:
        """Add a node that shares its pre-activation z with no other. Return it, and the s > 0 with form = s · z."""
        z, scale = normalised(form) if form.terms else (Form.number(-1), Fraction(1))
        return self._add(z if scale > 0 else -z, _NONE, _NONE, None), abs(scale)

    def _input(self, low: Rational, high: Rational, whole: bool) -> Form:
        if whole:
            low, high = math.ceil(low), math.floor(high)
        if low == high:
            return Form.number(low)
        if whole and high - low > _GRID:
            raise DomainError("An integer input has more than 2^52 values. Narrow it, or treat it as real.")
        scale = power_above(high - low) if whole else Fraction(high - low)
        self.tops.append(float((high - low) / scale))
        self.steps.append(float(1 / scale) if whole else 0.0)
        return Form.variable(self._add(Form({}), _IDENTITY, _IDENTITY, None), scale) + low

    def _add(self, z: Form, rising: Slope, falling: Slope, owner: int | None) -> int:
        index, ready = len(self.nodes), len(self.conditions)
        if owner is None:
            self.conditions += [Sign(index, 1), Sign(index, -1)]
            self.nodes.append(Node(z, rising, falling, index, 2 * ready, 2 * ready + 2, ready))
        else:
            self.nodes.append(self.nodes[owner]._replace(rising=rising, falling=falling, ready=ready))
        return index


def normalised(form: Form) -> tuple[Form, Fraction]:
    """Return (z, s) with form = s · z: |s| is a power of two, and z's last coefficient is positive."""
    poll()
    scale = power_above(Fraction(sum(map(abs, form.terms.values())), form.denominator))
    scale = scale if form.terms[max(form.terms)] > 0 else -scale
    return form * (1 / scale), scale
