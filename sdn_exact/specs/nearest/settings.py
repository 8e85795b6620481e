"""Reading what a user asks about distances: the cost of each change, the valid records and the true labels."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from sdn_exact.errors import DomainError, OptionError
from sdn_exact.model.columns import Column, cell_text
from sdn_exact.model.domain import Domain
from sdn_exact.model.metric import Metric
from sdn_exact.model.names import Selection, folded
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, exact, length_or_share, shown
from sdn_exact.model.records import Records
from sdn_solvers.matrix import Vector

_LABEL_NAMES = ("label", "class", "target", "y")


def read_metric(box: Domain, free: Selection | None, relative: bool, category_cost: Number) -> Metric:
    """By default the numbers are free and the categories stay; but if only categories can vary, they are free."""
    if (cost := exact(category_cost, "The cost of a category")) <= 0:
        raise OptionError(f"The cost of a category is {category_cost}. Give a positive distance, such as 1 or 0.1.")
    bits = set[int]().union(*box.one_hot)
    chosen = set(box.free) - bits or set(box.free) if free is None else set(box.indices(free))
    if free is not None and chosen.isdisjoint(box.free):
        raise OptionError("None of the free inputs can vary in this domain. Name others, or widen the domain.")
    for column in box.columns:
        if len(chosen.intersection(column.inputs)) == 1 < len(column.inputs):
            raise OptionError(
                f"One input of the categories {column.name!r:.80} cannot change alone. Name the whole column as free."
            )
    scales = [Fraction()] * len(box)
    for i in chosen.intersection(box.free):
        scales[i] = 1 / cost if i in bits else box.upper[i] - box.lower[i] if relative else Fraction(1)
    return Metric(tuple(scales))


def read_up_to(up_to: Number | None, relative: bool) -> Fraction | None:
    if up_to is None:
        return None
    length, is_share = length_or_share(up_to, "The largest distance")
    if length <= 0:
        raise OptionError(f"The largest distance is {up_to}. Give a positive one, or leave it out.")
    if is_share and not relative:
        raise OptionError(f"{up_to} is a share of each input's range. Add --relative (relative=True), or drop the %.")
    return length


def why_outside(box: Domain, point: Vector) -> str:
    """Name the first thing that keeps a record out of the domain."""
    for column in box.columns:
        value, first = column.value(point), column.inputs[0]
        if value is None:
            return f"{column.name} has no single category"
        is_within = all(box.lower[i] <= point[i] <= box.upper[i] for i in column.inputs)
        if not is_within and isinstance(value, str):
            return f"{column.name} = {value}, which the domain leaves out"
        if not is_within:
            ends = f"{shown(box.lower[first])} to {shown(box.upper[first])}"
            return f"{column.name} = {shown(point[first])}, outside the range {ends}"
        if first in box.integer and point[first].denominator > 1:
            return f"{column.name} = {shown(point[first])}, which is not whole"
    broken = next(row for row in box.constraints if not row.holds(point))
    return f"the constraint {broken.text(box.input_names)} fails"


def none_inside(box: Domain, records: Records) -> DomainError:
    return DomainError(
        f"No record lies in the domain. In {records.where(0)}, {why_outside(box, records.point(0))}. Widen the domain, "
        "or take it from the records with --data."
    )


class Labels(NamedTuple):
    """Each row's true class, and the column that gives it, if one does."""

    classes: list[int]
    column: str | None


def read_labels(network: Network, records: Records, label: str | int | Sequence[Any] | None) -> Labels | None:
    """Read the labels that are named or given. Otherwise take the one column that can only be them, if there is one."""
    classes = Column("label", (), tuple(map(network.class_name, range(network.classes))))
    if label is None:
        return _evident_labels(network, records, classes)
    texts = records.texts(label) if isinstance(label, str | int) else [*map(cell_text, label)]
    if len(texts) != len(records):
        raise OptionError(f"There are {len(texts):,} labels for {len(records):,} records. Give one for each.")
    places = {text: classes.find(text) for text in set(texts)}
    if not any(place is not None for place in places.values()):  # A class with a name also has its index.
        places = {text: Column("label", (), tuple(map(str, range(network.classes)))).find(text) for text in places}
    for row, text in enumerate(texts):
        if places[text] is None:
            raise OptionError(
                f"The label at {records.where(row)} is {text!r:.60}, which is no class. {classes.remedy(text)} "
                "Or name the classes with --class-names."
            )
    return Labels([places[text] or 0 for text in texts], str(label) if isinstance(label, str | int) else None)


def _evident_labels(network: Network, records: Records, classes: Column) -> Labels | None:
    """Any flag could pass for classes that are numerals or truth values, so those need a column named as labels are."""
    read, found = {place for _, place in records.sources}, []
    are_words = not any(
        folded(name).lstrip("-").isdecimal() or folded(name) in ("true", "yes") for name in classes.categories
    )
    for place, name in enumerate(records.table.header or ()):
        if place not in read and (are_words or folded(name) in _LABEL_NAMES):
            [(texts, codes)] = records.table.coded([place])
            if len(texts) <= 4 * network.classes and None not in (places := [*map(classes.find, texts)]):
                found.append(Labels([places[code] or 0 for code in codes.tolist()], name))
    return found[0] if len(found) == 1 else None
