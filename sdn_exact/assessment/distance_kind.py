"""The claim that records keep their distance from other classes."""

from __future__ import annotations

from fractions import Fraction
from functools import partial
from typing import Any

from sdn_exact.assessment.questions import (
    Question,
    rows_question,
)
from sdn_exact.assessment.setting import Setting
from sdn_exact.assessment.specification_kinds import Name
from sdn_exact.errors import OptionError
from sdn_exact.formats.records import Rows
from sdn_exact.model.domain import Domain
from sdn_exact.model.metric import Metric
from sdn_exact.model.names import Selection
from sdn_exact.model.numbers import Number, counted, exact_text, length_or_share
from sdn_exact.specs.distance import Distances, distances
from sdn_exact.specs.nearest.settings import none_inside, read_labels, read_metric, read_up_to


def distance_question(
    setting: Setting,
    *,
    rows: Rows,
    at_least: Number,
    may_fail: Number = 0,
    free: Selection | None = None,
    up_to: Number | None = None,
    category_cost: Number = 1,
    label: Name | None = None,
) -> Question:
    (least, relative), records = length_or_share(at_least, "'at_least'"), setting.records(rows)
    if least <= 0:
        raise OptionError(f"'at_least' is {at_least}, which every distance meets. Give a positive length.")
    if up_to is not None and length_or_share(up_to, "'up_to'")[0] < least:
        raise OptionError("'up_to' is below at_least, so the claim could not be decided. Raise it, or leave it out.")
    options: dict[str, Any] = {"relative": relative, "up_to": up_to or at_least, "category_cost": category_cost}
    ask = partial(distances, setting.network, records, setting.box, free=free, label=label, proof=True, **options)
    metric = read_metric(setting.box, free, relative, category_cost)
    read_labels(setting.network, records, label)  # These two refuse now what `distances` would.
    read_up_to(up_to, relative)
    if not any(map(setting.box.admits, map(records.point, range(len(records))))):
        raise none_inside(setting.box, records)
    changes = _changes_text(setting.box, metric, least, relative, free is None)
    count = partial(_distance_counts, least, changes)
    return rows_question(f"the class stays the same while {changes}", ask, records, may_fail, count)


def _changes_text(box: Domain, metric: Metric, least: Fraction, relative: bool, are_all: bool) -> str:
    """Say which changes are smaller than `least`. A free category may cost too much to be among them."""
    free = [column for column in box.columns if any(metric.scales[i] for i in column.inputs)]
    numbers, parts = [column.name for column in free if not column.categories], []
    if numbers:
        among = "each number" if are_all else f"each of {', '.join(numbers)}" if numbers[1:] else numbers[0]
        length = f"{exact_text(100 * least)}% of its range" if relative else exact_text(least)
        parts.append(f"{among} changes by less than {length}")
    for column in (column for column in free if column.categories):
        is_cheap = least * max(metric.scales[i] for i in column.inputs) > 1
        parts.append(
            f"{column.name} {'takes any category' if is_cheap else 'stays, as its change counts for too much'}"
        )
    return ", and ".join(parts) or "nothing changes"


def _distance_counts(least: Fraction, changes: str, found: Distances) -> tuple[int, int, str]:
    inside = [record for record in found if not record.outside]
    far, near = sum(record.lower >= least for record in inside), sum(record.upper < least for record in inside)
    unknown = f", and perhaps for {len(found) - far - near:,} more" if far + near < len(found) else ""
    unknown += f" ({len(found) - len(inside):,} outside the domain)" if len(inside) < len(found) else ""
    lead = "Not robust" if near else "Undecided" if unknown else "Robust"
    records = f"{near:,} of {counted(len(found), 'record')}{unknown}"
    return far, near, f"{lead}: while {changes}, the class can change for {records}."
