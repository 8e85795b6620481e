"""Where a finding is, in the terms of the raw table."""

from __future__ import annotations

from collections.abc import Collection

from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import short_text, to_float
from sdn_exact.model.wording import listed, printable
from sdn_solvers.matrix import Vector


def point_in_words(box: Domain, point: Vector, most: int = 6) -> str:
    """Write "age = 30, hours = 40" for a raw table's numbers, the free ones first; otherwise the coordinates."""
    if not box.one_hot and not (box.names and len(box) > 2):
        return short_text(point, most)
    numbers = sorted((one for one in box.columns if not one.categories), key=lambda one: one.inputs[0] not in box.free)
    texts = [f"{column.name} = {to_float(point[column.inputs[0]]):.6g}" for column in numbers]
    return printable(listed(texts, ", ", most))


def categories_in_words(box: Domain, chosen: Collection[str]) -> str:
    """Write "occupation = Sales" for each of these one-hot inputs; or just its name, if its column has none."""
    texts = [
        category if category == box.input_names[i] else f"{column.name} = {category}"
        for column in box.columns
        for i, category in zip(column.inputs, column.categories)
        if box.input_names[i] in chosen
    ]
    return printable(", ".join(texts))
