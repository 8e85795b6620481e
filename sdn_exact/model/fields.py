"""Points by raw column, as results show them."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import exact_text, shown
from sdn_solvers.matrix import Vector


class Field(NamedTuple):
    """A raw column, with its number or category in each run."""

    name: str
    values: tuple[Fraction | str, ...]

    @property
    def differs(self) -> bool:
        return len(set(self.values)) > 1

    @property
    def texts(self) -> list[str]:
        return [value if isinstance(value, str) else shown(value) for value in self.values]


def fields_of(box: Domain, points: Sequence[Vector]) -> list[Field]:
    """Return the columns of some points, first those that differ. A group that is not one-hot goes input by input."""
    fields = []
    for column in box.columns if points else ():
        values = [value for point in points if (value := column.value(point)) is not None]
        if len(values) == len(points):
            fields.append(Field(column.name, tuple(values)))
        else:
            fields += [Field(box.input_names[i], tuple(point[i] for point in points)) for i in column.inputs]
    return sorted(fields, key=lambda one: not one.differs)


def cell_json(value: Fraction | str) -> str:
    return value if isinstance(value, str) else exact_text(value)


def record_json(box: Domain, point: Vector) -> dict[str, str]:
    """Write a point by raw column: a category, or an exact number as text."""
    return {name: cell_json(value) for name, value in box.record(point).items()}
