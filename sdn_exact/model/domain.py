"""The domain: the inputs that a question is about."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np

from sdn_exact.errors import DomainError
from sdn_exact.model.columns import Column, columns_of
from sdn_exact.model.constraints import Constraint, read_constraints
from sdn_exact.model.cube import CubeCoordinates
from sdn_exact.model.domain_text import category_text, has_column_text, number_text, sides_text
from sdn_exact.model.names import Names, Selection, folded
from sdn_exact.model.numbers import Number, Numbers, exact_text, exact_vector, length_or_share, shown
from sdn_exact.model.schema import Schema, is_plain
from sdn_exact.model.wording import input_texts, listed
from sdn_solvers.matrix import Array, Vector

_Ends = Sequence["Numbers | None"] | Array
SHOWN_SIDES = 12


@dataclass(frozen=True, init=False)
class Domain(CubeCoordinates):
    """The inputs x with lower <= x <= upper that suit the marks and meet the constraints. `Box` makes one.

    Every question honours all of a domain, or refuses it; but regions are sets of real inputs, and say so. An input
    whose bounds are equal is fixed, and the rest are *free*. Searches work in *cube coordinates*, which map the free
    inputs onto [-1, 1]. Inputs are given by index, by name or as slices.

    Parameters
    ----------
    lower, upper : number, str or array
        One bound for each input, or one for all. Text such as `"0.1"` is exact, and a float is its binary value.
    names : list of str, optional
    integer : list, optional
        The inputs that take whole values only.
    one_hot : list of lists, optional
        Groups of inputs, of which one is 1 and the others are 0. A domain has only these two *marks* as it is
        given them, whatever the network stores.
    constraints : list of dict, optional
        Linear constraints, each with the arguments of `subject_to` as its keys.

    Examples
    --------
    >>> box = sx.Box([18, 0], [90, "2500.5"], ["age", "pay"], integer=["age"])
    >>> print(box.fix(age=40))
    {40} × [0, 2500.5] with integer (age)
    """

    lower: Vector
    upper: Vector
    names: tuple[str, ...] | None
    integer: tuple[int, ...]
    one_hot: tuple[tuple[int, ...], ...]
    constraints: tuple[Constraint, ...]

    def __init__(
        self,
        lower: Numbers,
        upper: Numbers,
        names: Iterable[str] | None = None,
        integer: Iterable[int | str] = (),
        one_hot: Iterable[Iterable[int | str]] = (),
        constraints: Iterable[Mapping[str, Any] | Constraint] = (),
    ) -> None:
        lows, highs = exact_vector(lower, "A lower bound"), exact_vector(upper, "An upper bound")
        labels = None if names is None else tuple(map(str, names))
        size = max(len(lows), len(highs), len(labels or ()))
        if not size or {len(lows), len(highs)} - {1, size} or (labels is not None and len(labels) != size):
            raise DomainError(
                f"The domain has {len(lows)} lower and {len(highs)} upper bounds"
                f"{'' if labels is None else f' and {len(labels)} names'}. Give one number, or one for each input."
            )
        self.__dict__.update(lower=lows * (size // len(lows)), upper=highs * (size // len(highs)), names=labels)
        if labels and (twice := _repeated(labels)):
            raise DomainError(f"Two inputs of the domain are called {twice[0]!r}. Give each a name of its own.")
        for name, low, high in zip(self.input_names, self.lower, self.upper):
            if low > high:
                raise DomainError(
                    f"The lower bound of {name}, {exact_text(low)}, is above its upper bound, {exact_text(high)}. "
                    "Swap them."
                )
        indices = Names(labels, size, "input").indices
        rows = tuple(row for stated in constraints for row in read_constraints(stated, size, indices))
        self.__dict__.update(integer=_as_tuple(integer), one_hot=tuple(map(_as_tuple, one_hot)), constraints=rows)
        named = any(isinstance(item, str) for group in (self.integer, *self.one_hot) for item in group)
        if labels or (size > 1 and not named):  # otherwise `fitted` brings the count or the names
            self._resolve_marks()

    @staticmethod
    def around(point: Numbers, radius: Numbers, within: Domain | None = None) -> Domain:
        """Return the inputs at most `radius` from `point` on each axis, cut to `within`.

        Parameters
        ----------
        point : array or record
            A raw record needs `within`. It keeps its categories.
        radius : number, str or array
            One for all inputs, or one for each; around a raw record, for each number. `"5%"` is that share of the
            input's width in `within`.
        within : Domain, optional
            A box that holds the point. The result keeps its names and marks.

        Returns
        -------
        Domain

        Examples
        --------
        >>> print(sx.Box.around([1, 5], "20%", sx.Box(0, 10)))
        [0, 3] × [3, 7]
        """
        radii = np.array(radius, dtype=object).ravel().tolist()
        if (
            within is not None
            and not is_plain(point, len(within), bool(within.names))
            and (center := within.schema.point(point))
        ):
            radii = within.schema.of_numbers(radii, 0)
        else:
            center = exact_vector(point, "A coordinate")
        if len(radii) not in (1, len(center)):
            raise DomainError(f"There are {len(radii)} radii for {len(center)} inputs. Give one, or one for each.")
        outer = None if within is None else within.fitted(len(center))
        widths = [None] * len(center) if outer is None else [b - a for a, b in zip(outer.lower, outer.upper)]
        reaches = [*map(_reach, radii * (len(center) // len(radii)), widths)]
        lower, upper = ([x + sign * reach for x, reach in zip(center, reaches)] for sign in (-1, 1))
        if outer is None:
            return Domain(lower, upper)
        for index, x in enumerate(center):
            outer._check_inside(index, x)
        return outer.with_bounds([*map(max, lower, outer.lower)], [*map(min, upper, outer.upper)])

    def indices(self, inputs: Selection) -> list[int]:
        """Return the indices of some inputs.

        Parameters
        ----------
        inputs : int, str, slice or list
            Indices, names or slices, also as text such as `"age,3,10:20"`. A column of categories gives all its inputs.

        Returns
        -------
        list of int
        """
        return self._lookup.indices(inputs)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns of the raw table, in its order: one for each one-hot group, and one for each other input."""
        is_resolved = all(isinstance(i, int) and i < len(self) for group in self.one_hot for i in group)
        return columns_of(self.input_names, self.one_hot if is_resolved else ())

    @cached_property
    def schema(self) -> Schema:
        """How raw records become points."""
        return Schema.of(self.columns, self.input_names, self._flags)

    @property
    def _flags(self) -> list[int]:
        return [i for i in self.integer if self.lower[i] >= 0 and self.upper[i] <= 1] if self.names else []

    @cached_property
    def _lookup(self) -> Names:
        groups = {column.name: column.inputs for column in self.columns if column.categories} if self.one_hot else {}
        return Names(self.names, len(self), "input", groups)

    def categorical(self, name: Any) -> Column | None:
        """Return the column of categories that has this name, if there is one.

        Parameters
        ----------
        name : str
        """
        if not (members := self._lookup.group(name) if isinstance(name, str) else []):
            return None
        found = (column for column in self.schema.columns if column.categories and {*column.inputs} == {*members})
        return next(found, None)

    def options(self, group: Sequence[int]) -> list[int]:
        """Return the inputs of a one-hot group that the bounds allow to be its 1.

        Parameters
        ----------
        group : sequence of int
        """
        never_zero = {i for i in group if not self.lower[i] <= 0 <= self.upper[i]}
        return sorted(i for i in group if self.lower[i] <= 1 <= self.upper[i] and never_zero <= {i})

    def record(self, point: Sequence[Fraction]) -> dict[str, Fraction | str]:
        """Write a point in raw terms: a number or a category for each column.

        A group that is not one-hot at the point is given input by input.

        Parameters
        ----------
        point : sequence of Fraction

        Examples
        --------
        >>> sx.Box(0, [90, 1, 1], ["age", "sex=f", "sex=m"], one_hot=["sex"]).record([40, 0, 1])
        {'age': 40, 'sex': 'm'}
        """
        record: dict[str, Fraction | str] = {}
        for column in self.columns:
            value = column.value(point)
            record |= {self.input_names[i]: point[i] for i in column.inputs} if value is None else {column.name: value}
        return record

    def fix(self, values: Mapping[Any, Numbers] | None = None, /, **named: Numbers) -> Domain:
        """Return the slice with some inputs fixed.

        Parameters
        ----------
        values : dict, optional
            For some inputs, a value within their bounds. For a column of categories, one of them, or a list to keep.
        **named
            The same, by name.

        Returns
        -------
        Domain

        Examples
        --------
        >>> sx.Box(0, [1, 1, 1, 1]).fix({0: 0.5, "2:": 0}).free
        (1,)
        """
        given: dict[Any, Any] = {**(values or {}), **named}
        return self.narrow({key: value if self.categorical(key) else (value, value) for key, value in given.items()})

    def narrow(self, ranges: Mapping[Any, _Ends] | None = None, /, **named: _Ends) -> Domain:
        """Return a smaller box.

        Parameters
        ----------
        ranges : dict, optional
            For some inputs, a pair of new bounds within the old. An end that is None stays as it is. For a column of
            categories, those to keep.
        **named
            The same, by name.

        Returns
        -------
        Domain

        Examples
        --------
        >>> print(sx.Box(18, 90, ["age"]).narrow(age=(30, None)))
        [30, 90]
        """
        lower, upper = list(self.lower), list(self.upper)
        for inputs, ends in {**(ranges or {}), **named}.items():
            if column := self.categorical(inputs):
                for index, (low, high) in self._keeping(column, _as_tuple(ends)).items():
                    lower[index], upper[index] = Fraction(low), Fraction(high)
                continue
            if len(_as_tuple(ends)) != 2:
                raise DomainError(f"The range of {inputs} is {ends!r:.60}. Give its two ends, as in (0, 1).")
            indices = self.indices(inputs)
            for bounds, end in zip((lower, upper), ends):
                values = () if end is None else exact_vector(end, f"A bound of {inputs}")
                if len(values) not in (0, 1, len(indices)):
                    raise DomainError(
                        f"{inputs} has {len(indices)} inputs but {len(values)} values. Give one for each."
                    )
                for index, value in zip(indices, cycle(values)):
                    self._check_inside(index, value)
                    bounds[index] = value
        return self.with_bounds(lower, upper)

    def _keeping(self, column: Column, categories: Sequence[Any]) -> dict[int, tuple[int, int]]:
        """Return the bounds of a column's inputs that leave only these categories."""
        kept, options = {column.inputs[column.place(value)] for value in categories}, self.options(column.inputs)
        if not kept or not kept <= {*options}:
            allowed = [repr(name) for name, i in zip(column.categories, column.inputs) if i in options]
            raise DomainError(
                f"The domain has {column.name} among {listed(allowed, ', ', SHOWN_SIDES) or 'none'}, and not "
                f"{[*categories]!r:.100}. Stay inside, or widen the domain."
            )
        least = 1 if len(kept) == 1 else 0
        return {i: (least, 1) if i in kept else (0, 0) for i in column.inputs}

    def through(self, point: Numbers, free: Selection) -> Domain:
        """Return the slice through a point in which only some inputs vary.

        Parameters
        ----------
        point : array or record
            It gives the values of the other inputs.
        free : int, str, slice or list
            The inputs that keep their range.

        Returns
        -------
        Domain

        Examples
        --------
        >>> print(sx.Box(0, 10).through([1, 5], free=0))
        [0, 10] × {5}
        """
        center = self._point(point)
        box = self.fitted(len(center))
        kept = set(box.indices(free))
        return box.fix({index: x for index, x in enumerate(center) if index not in kept})

    def with_marks(self, integer: Iterable[int | str], one_hot: Iterable[Iterable[int | str]]) -> Domain:
        """Return the same bounds with these marks in place of its own.

        Parameters
        ----------
        integer : list
            The inputs that take whole values only.
        one_hot : list of lists
            The one-hot groups.

        Returns
        -------
        Domain

        Examples
        --------
        >>> sx.Box(0, [9, 1, 1], integer=[0]).with_marks([], [[1, 2]]).integer
        ()
        """
        return Domain(self.lower, self.upper, self.names, integer, one_hot, self.constraints)

    def with_integer(self, inputs: Selection) -> Domain:
        """Return the domain in which these inputs, too, take whole values only.

        Parameters
        ----------
        inputs : int, str, slice or list

        Examples
        --------
        >>> print(sx.Box(0, 90, ["age", "pay"]).with_integer("age"))
        [0, 90]^2 with integer (age)
        """
        added = self.indices(inputs)
        return self.with_marks([*self.integer, *added], self.one_hot) if added else self

    def subject_to(
        self,
        coefficients: Mapping[Any, Number] | Numbers,
        *,
        at_most: Number | None = None,
        at_least: Number | None = None,
    ) -> Domain:
        """Return the part of this domain where a weighted sum of the inputs lies within bounds.

        Specifications, best constants and distances honour such a constraint. Regions and `verify` refuse it.

        Parameters
        ----------
        coefficients : dict or array
            A weight for some inputs by name or index, or one for every input.
        at_most, at_least : number or str, optional
            The bounds on the sum. Give one or both.

        Returns
        -------
        Domain

        Examples
        --------
        >>> print(sx.Box(0, 1, ["a", "b"]).subject_to({"a": 1, "b": 2}, at_most=1))
        [0, 1]^2 with a + 2·b <= 1
        """
        added = {"coefficients": coefficients, "at_most": at_most, "at_least": at_least}
        return Domain(self.lower, self.upper, self.names, self.integer, self.one_hot, [*self.constraints, added])

    def relaxed(self) -> Domain:
        """Return the whole box between the bounds, without marks or constraints."""
        return Domain(self.lower, self.upper, self.names)

    def times(self, other: Domain) -> Domain:
        """Return the product of two domains, without names: this one's inputs, and then the other's.

        Parameters
        ----------
        other : Domain
        """
        size, total = len(self), len(self) + len(other)
        integer, *one_hot = ([size + i for i in group] for group in (other.integer, *other.one_hot))
        rows = [row.moved(range(size), total) for row in self.constraints]
        rows += [row.moved(range(size, total), total) for row in other.constraints]
        bounds = self.lower + other.lower, self.upper + other.upper
        return Domain(*bounds, None, [*self.integer, *integer], [*self.one_hot, *one_hot], rows)

    def reordered(self, order: Sequence[int], names: Sequence[str] | None) -> Domain:
        """Return the same domain with its inputs in another order.

        Parameters
        ----------
        order : sequence of int
            The new input i is this domain's input `order[i]`.
        names : sequence of str or None
            The names, in the new order.
        """
        lower, upper = ([bounds[place] for place in order] for bounds in (self.lower, self.upper))
        moved = {place: index for index, place in enumerate(order)}
        integer, *one_hot = ([moved[i] for i in group] for group in (self.integer, *self.one_hot))
        rows = [row.moved([moved[i] for i in range(len(self))], len(self)) for row in self.constraints]
        return Domain(lower, upper, names, integer, one_hot, rows)

    def with_bounds(self, lower: Iterable[Number], upper: Iterable[Number]) -> Domain:
        """Return the domain with other bounds, and the same names, marks and constraints.

        Parameters
        ----------
        lower, upper : sequence of numbers
            One for each input.
        """
        return Domain([*lower], [*upper], self.names, self.integer, self.one_hot, self.constraints)

    def _point(self, values: Any) -> Vector:
        raw = None if is_plain(values, len(self), bool(self.names)) else self.schema.point(values)
        return raw or exact_vector(values, "A coordinate")

    def _check_inside(self, index: int, value: Fraction) -> None:
        if not self.lower[index] <= value <= self.upper[index]:
            raise DomainError(
                f"{self.input_names[index]} = {exact_text(value)} lies outside the domain, which has it from "
                f"{exact_text(self.lower[index])} to {exact_text(self.upper[index])}. Stay inside, or widen the domain."
            )

    def _resolve_marks(self) -> None:
        """Turn the integer and one-hot inputs into indices, and check that the box holds a point that suits them."""
        indices = Names(self.names, len(self), "input").indices
        integer, groups = sorted(set(indices(self.integer))), [tuple(indices(group)) for group in self.one_hot]
        self.__dict__.update(integer=tuple(integer), one_hot=tuple(groups))
        for i in integer:
            if math.ceil(self.lower[i]) > self.upper[i]:
                raise DomainError(f"{self.input_names[i]} is an integer, but its range holds none. Widen the range.")
        if twice := _repeated([i for group in groups for i in group]):
            raise DomainError(f"{self.input_names[twice[0]]} is in one_hot twice. List each input in one group.")
        for group in groups:
            if not self.options(group):
                raise DomainError(
                    f"The bounds of the one_hot group {[self.input_names[i] for i in group]} leave no way to set one "
                    "input to 1 and the others to 0. Give each the range 0 to 1."
                )

    def __len__(self) -> int:
        return len(self.lower)

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        """The names, or else x0, x1, ..."""
        return self.names or tuple(f"x{i}" for i in range(len(self)))

    def fitted(self, inputs: int, names: Sequence[str] | None = None) -> Domain:
        """Return this box with a bound for each input of a network.

        Parameters
        ----------
        inputs : int
            How many inputs the network has.
        names : list of str, optional
            The network's. A box without names takes them; for one with the same names, they decide the order.

        Returns
        -------
        Domain
        """
        if len(self) not in (1, inputs):
            raise DomainError(
                f"The domain has {len(self)} bounds but the network has {inputs} inputs. "
                "Give one number, or one for each input."
            )
        repeat = inputs // len(self)
        if repeat > 1 and self.names:
            raise DomainError(f"The domain has only {self.names[0]!r}, but the network has {inputs} inputs. List all.")
        box = Domain(
            self.lower * repeat, self.upper * repeat, self.names or names, self.integer, self.one_hot, self.constraints
        )
        box._resolve_marks()
        return box._in_order(names) if names and box.names != tuple(names) else box

    def _in_order(self, names: Sequence[str]) -> Domain:
        places = {folded(name): index for index, name in enumerate(self.input_names)}
        order = [places.get(folded(name), -1) for name in names]
        if sorted(order) != [*range(len(self))]:
            if any(place not in (-1, index) for index, place in enumerate(order)):
                raise DomainError(
                    "The domain names the inputs in another order than the network, and not all alike. "
                    f"Use the network's names: {', '.join(names):.300}."
                )
            return self
        return self.reordered(order, names)

    def contains(self, point: Sequence[Fraction]) -> bool:
        """Decide whether a point lies within the bounds and meets the constraints, whatever the marks.

        Parameters
        ----------
        point : sequence of Fraction
            One coordinate for each input.
        """
        is_in_box = all(low <= x <= high for low, x, high in zip(self.lower, point, self.upper, strict=True))
        return is_in_box and all(row.holds(point) for row in self.constraints)

    def admits(self, point: Sequence[Fraction]) -> bool:
        """Decide whether a point is a record that could exist: it is contained, and it suits the marks too.

        Parameters
        ----------
        point : sequence of Fraction
        """
        return (
            len(point) == len(self)
            and self.contains(point)
            and all(point[i].denominator == 1 for i in self.integer)
            and all(sorted(point[i] for i in group) == [0] * (len(group) - 1) + [1] for group in self.one_hot)
        )

    @property
    def is_box(self) -> bool:
        """Whether every real point between the bounds belongs to the domain."""
        return not self.constraints and set(self.integer).union(*self.one_hot).isdisjoint(self.free)

    def to_json(self) -> dict[str, Any]:
        """Return the arguments that make this box again, with the bounds as exact text."""
        bounds = {"lower": [*map(exact_text, self.lower)], "upper": [*map(exact_text, self.upper)]}
        extras: dict[str, Any] = {"names": self.names, "integer": self.integer, "one_hot": self.one_hot}
        extras["constraints"] = [row.to_json() for row in self.constraints]
        return bounds | {key: list(value) for key, value in extras.items() if value}

    def text(self, most: int | None = None, *, by_column: bool = True) -> str:
        """Write the domain, whole and exactly by default.

        Parameters
        ----------
        most : int, optional
            Cut each list after this many items, and round long numbers. The text shows where it did.
        by_column : bool
            False writes a side for each input, even where there are columns of categories.

        Examples
        --------
        >>> sx.Box(0, [90, 1, 1], ["age", "sex=f", "sex=m"], one_hot=["sex"]).text()
        'age in [0, 90], sex in {f, m}'
        """
        write, names = exact_text if most is None else shown, input_texts(self.input_names)
        sides, marks = [*zip(self.lower, self.upper)], [("integer", self.integer)]
        if by_column and self.one_hot and has_column_text(self.columns, self.input_names, sides):
            parts = [
                category_text(column, self.options(column.inputs), most)
                if column.categories
                else number_text(names[column.inputs[0]], sides[column.inputs[0]], write)
                for column in self.columns
            ]
            box = listed(parts, ", ", most)
        else:
            box = sides_text(sides, write, most)
            marks += [("one-hot", group) for group in self.one_hot]
        terms = [f"{mark} ({listed([names[i] for i in inputs], ', ', most)})" for mark, inputs in marks if inputs]
        terms += [row.text(names) for row in self.constraints]
        return f"{box} with {listed(terms, ' and ', most)}" if terms else box

    def __str__(self) -> str:
        return self.text(SHOWN_SIDES)


Box = Domain
"""The name by which users make a domain: `Box(lower, upper)`."""


def _as_tuple(items: Any) -> tuple[Any, ...]:
    return tuple(items) if isinstance(items, Iterable) and not isinstance(items, str) else (items,)


def _repeated(items: Sequence[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]


def _reach(radius: Any, width: Fraction | None) -> Fraction:
    value, share = length_or_share(radius, "The radius", DomainError)
    if value < 0:
        raise DomainError(f"The radius {radius} is negative. Give 0 or more.")
    if share and width is None:
        raise DomainError(f"The radius {radius} is a share of the domain, and there is none. Give one, or drop the %.")
    return value * width if share and width is not None else value
