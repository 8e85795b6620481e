"""What `distances` returns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, counted, exact_text, length_or_share, outward, shown, to_float
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.model.wording import listed, printable
from sdn_exact.runtime.csv_files import write_csv
from sdn_exact.runtime.display import Drawable, Tabular
from sdn_exact.runtime.files import PathLike
from sdn_exact.specs.nearest.question import DistanceQuestion, short
from sdn_exact.specs.nearest.record_distance import MOST_NAMED, RecordDistance, length_text
from sdn_exact.specs.nearest.settings import Labels

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

_LISTED = 5


@dataclass(frozen=True, repr=False)
class Distances(Tabular, Drawable):
    """What `distances` returns: a `RecordDistance` for each row, in order. Index it, or loop over it.

    Attributes
    ----------
    rows : tuple of RecordDistance
    relative : bool
        Whether distances are shares of each input's range.
    labels : Labels or None
        The rows' true `classes`, and the `column` that they were read from.
    reason : str or None
        Why the search stopped early, if it did.

    Examples
    --------
    >>> net = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 3))
    >>> found = sx.distances(net, [[0], [1], [2]])
    >>> found.certified(1), found.proof().check().accepted
    (Fraction(1, 3), True)
    """

    _question: DistanceQuestion
    rows: tuple[RecordDistance, ...]
    relative: bool
    labels: Labels | None = None
    reason: str | None = None

    @property
    def network(self) -> Network:
        """The network that was asked about."""
        return self._question.network

    @property
    def domain(self) -> Domain:
        """The valid records."""
        return self._question.box

    @property
    def up_to(self) -> Fraction | None:
        """The largest distance that was sought."""
        return self._question.up_to

    @property
    def free(self) -> list[str]:
        """The columns that may change."""
        inputs = set(self._question.metric.free)
        return [column.name for column in self.domain.columns if not inputs.isdisjoint(column.inputs)]

    @property
    def counts(self) -> dict[str, int]:
        """How many `rows` there are, and how many have each status."""
        statuses = [record.status for record in self]
        return {"rows": len(self)} | {one: statuses.count(one) for one in ("exact", "beyond", "bounds", "outside")}

    @property
    def complete(self) -> bool:
        """Whether every record of the domain has its exact distance, or one of at least `up_to`."""
        return not self.counts["bounds"]

    @property
    def measure(self) -> str:
        """What `certified` gives: the "certified accuracy" if there are labels, and otherwise the "certified share"."""
        return "certified share" if self.labels is None else "certified accuracy"

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[RecordDistance]:
        return iter(self.rows)

    def __getitem__(self, row: int) -> RecordDistance:
        return self.rows[row]

    def counted_rows(self) -> list[RecordDistance]:
        """Return the records that can be certified: those in the domain and, if there are labels, classified right."""
        known = (record for record in self if record.label is not None)
        return [one for one in known if self.labels is None or one.label == self.labels.classes[one.row]]

    def certified(self, radius: Number) -> Fraction:
        """Return the share of all rows proved to keep their class under every change smaller than a radius.

        If there are labels, that class must be the true one.

        Parameters
        ----------
        radius : number or str
            In the units of the distances. A relative one may be a percentage.
        """
        length, is_share = length_or_share(radius, "The radius")
        if is_share and not self.relative:
            raise OptionError(f"The distances are in the inputs' own units, so {radius} means nothing. Drop the %.")
        return Fraction(sum(record.lower >= length for record in self.counted_rows()), len(self))

    def table(self) -> dict[str, list[Any]]:
        """Return the columns that `to_dataframe` and `write_csv` give. A missing value is None."""

        def named(labels: list[int | None]) -> list[int | str | None]:
            names = self.network.class_names
            return [label if label is None or names is None else names[label] for label in labels]

        columns: dict[str, list[Any]] = {"row": [*range(len(self))], "line": [one.line for one in self]}
        columns["class"] = named([one.label for one in self])
        if self.labels is not None:
            columns["label"] = named([*self.labels.classes])
        columns["status"] = [one.status for one in self]
        columns["lower"] = [None if one.outside else outward(one.lower, -math.inf) for one in self]
        columns["upper"] = [None if one.outside else outward(one.upper, math.inf) for one in self]
        columns["nearest_class"] = named([one.other_label for one in self])
        columns["changes"] = [one.outside or one.changes_text(None) or None for one in self]
        nearest = [one.nearest or {} for one in self]
        for name in self.free:
            values = (record.get(name) for record in nearest)
            columns[f"new_{name}"] = [to_float(value) if isinstance(value, Fraction) else value for value in values]
        return columns

    def write_csv(self, path: PathLike) -> None:
        """Write the table, with a row for each record. No text in it can become a spreadsheet formula.

        Parameters
        ----------
        path : str or path
        """
        columns = self.table()
        write_csv(path, [*columns], zip(*columns.values()))

    def proof(self, *, search: bool = True, workers: int | None = None) -> Proof:
        """Return the proof of the bounds of every record that lies in the domain.

        Parameters
        ----------
        search : bool, default True
            Search again for each lower bound whose steps were not kept; see `proof` in `distances`. If False, the proof
            states 0 for those.
        workers : int, optional
            The number of processes that search. Default: one for each core.

        Returns
        -------
        Proof
        """
        from sdn_exact.specs.nearest.proof import distances_proof

        if not (records := [record._known for record in self if record._known is not None]):
            raise OptionError("The run stopped before it had a bound to prove. Raise --timeout.")
        return distances_proof(self._question, records, search, workers, self.headline())

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact distance --json` prints.

        Returns
        -------
        dict
            `rows`, `counts`, `complete` and the settings, beside the keys of every result.
        """
        return provenance(self.network, self.domain) | {
            "free": self.free,
            "relative": self.relative,
            "scales": [*map(exact_text, self._question.metric.scales)],
            "up_to": self.up_to and exact_text(self.up_to),
            "label_column": self.labels and self.labels.column,
            "complete": self.complete,
            "verdict": None if self.complete else "undecided",
            "reason": self.reason,
            "counts": self.counts,
            "rows": [record.to_json() for record in self],
        }

    def headline(self) -> str:
        """Say how many distances are known, and how."""
        counts, up_to = self.counts, length_text(self.up_to or 0, self.relative)
        words = {
            "exact": "exact",
            "beyond": f"at least {up_to}",
            "bounds": "only bounded",
            "outside": "outside the domain",
        }
        parts = ", ".join(f"{counts[status]:,} {text}" for status, text in words.items() if counts[status])
        return f"Distances to another class for {counted(len(self), 'record')}: {parts}"

    def metric_text(self) -> str:
        """Say what a distance measures."""
        unit = "as a share of its range" if self.relative else "in its own units"
        text = f"A distance is the largest change, {unit}, among {listed(self.free, ', ', MOST_NAMED) or 'no inputs'}."
        scales = (self._question.metric.scales[i] for group in self.domain.one_hot for i in group)
        if scale := max(scales, default=0):
            text += f" Changing a category counts as {length_text(1 / scale, self.relative)}."
        return printable(text)

    def closest(self, count: int = _LISTED) -> list[RecordDistance]:
        """Return the records of the domain with the smallest upper bounds.

        Parameters
        ----------
        count : int, default 5
        """
        inside = (record for record in self if record._known is not None)
        return sorted(inside, key=lambda record: (to_float(record.upper), to_float(record.lower)))[:count]

    def remarks(self) -> list[str]:
        """Return the lines that follow the records in a summary."""
        lines, outside = [], [record for record in self if record.outside]
        lowers = sorted(to_float(record.lower) for record in self if not record.outside)
        quartiles = (lowers[len(lowers) * n // 4] for n in (1, 2, 3))
        if radii := sorted({short(radius, 1) for radius in quartiles if 0 < radius < math.inf}):
            shares = (f"{_percent(self.certified(radius))} at {length_text(radius, self.relative)}" for radius in radii)
            basis = "of records" if self.labels is None else f"against {self.labels.column or 'the labels'}"
            lines.append(
                f"{self.measure.capitalize()} {basis}: {_percent(self.certified(0))} at radius 0, {', '.join(shares)}."
            )
        if unchanging := sum(record.lower == math.inf for record in self):
            lines.append(
                f"The distance is infinite for {counted(unchanging, 'record')}: no such change alters the class."
            )
        if outside:
            lines.append(
                f"No distance for {counted(len(outside), 'record')} outside the domain, such as {outside[0]!r}."
            )
        return [*map(printable, lines), *([] if self.complete else [f"All bounds hold. {self.reason}"])]

    def __repr__(self) -> str:
        closest = [f"  {record!r}" for record in self.closest()]
        title = ["The closest:"] if len(self) > _LISTED and closest else []
        ending = [*self.remarks(), *footer(self.network, self.domain)]
        return "\n".join([self.headline(), self.metric_text(), *title, *closest, *ending])


def _percent(share: Fraction) -> str:
    """Round down, since the share is a guarantee."""
    return f"{shown(Fraction(math.floor(1000 * share), 10))}%"
