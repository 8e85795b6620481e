"""The verdicts on a specification at the records of a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from sdn_exact.encoding.at_record import AtRecord, changed, widened
from sdn_exact.encoding.plain_words import adjectives, changes_text, effect_text
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import FairClaim, PairClaim
from sdn_exact.encoding.query import Claim, Witness
from sdn_exact.encoding.table import ExactTable
from sdn_exact.model.fields import Field, cell_json, fields_of
from sdn_exact.model.numbers import counted
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.model.row_names import row_text
from sdn_exact.obligations.specification_rows import HOLDS, UNDECIDED, VIOLATED, Counts, rows_text, stated_rows
from sdn_exact.runtime.csv_files import write_csv
from sdn_exact.runtime.display import Tabular
from sdn_exact.runtime.files import PathLike
from sdn_exact.specs.rows.evidence import Evidence, proof_records
from sdn_exact.specs.runs import aligned
from sdn_exact.specs.verdicts import Violated, is_after_sigmoid
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

_VERDICTS = {HOLDS: "holds", VIOLATED: "violated", UNDECIDED: "undecided"}
_LISTED_ROWS = 10


@dataclass(frozen=True, repr=False)
class RowVerdict:
    """The verdict at one record. It is true only if the specification holds there.

    Attributes
    ----------
    row : int
        The record's place in the table, from 0.
    line : int or label
        Its line in a file, or its label in a DataFrame.
    verdict : {"holds", "violated", "undecided"}
    outside : bool
        Whether it lies outside the domain, which was then widened to hold it.
    label : int
        Its class.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.LocallyRobust(0.25), rows=[[0], [0.5]])[1].headline
    'Not robust: changing x0 from 0.5 to 0.625 changes the decision for this record.'
    """

    row: int
    line: Any
    verdict: str
    outside: bool
    label: int
    _all: RowVerdicts

    def __bool__(self) -> bool:
        return self.verdict == "holds"

    @property
    def where(self) -> str:
        """Its row and its line, in words."""
        return row_text(self.row, self.line, self._all._is_file)

    @property
    def record(self) -> dict[str, Fraction | str]:
        """The record, by raw column."""
        return self._all.claim.box.record(self._all._table.point(self.row))

    @cached_property
    def counterexample(self) -> Witness | None:
        """The exact input of each run that violates the specification, or None."""
        if self.verdict != "violated":
            return None
        record, found = self._all._table.point(self.row), self._all._evidence.violations.get(self.row)
        return (record,) if found is None else tuple(changed(record, changes) for changes in found.changes)

    @property
    def labels(self) -> tuple[int, ...]:
        """The class of each run of the counterexample, or else of the record alone."""
        found = self._all._evidence.violations.get(self.row)
        return (self.label,) if found is None else found.labels

    @property
    def changes(self) -> list[Field]:
        """The raw columns that differ between the runs of the counterexample: each `name`, and its `values`."""
        box, points = self._all.claim.box, self.counterexample
        return [one for one in fields_of(box, points) if one.differs] if points else []

    @cached_property
    def violation(self) -> Violated | None:
        """The counterexample in full, with its `fields`, outputs and a proof of its own; or None."""
        if self.counterexample is None:
            return None
        claim, record = self._all.claim, self._all._table.point(self.row)
        after_sigmoid, box = is_after_sigmoid(claim, self._all._logits), widened(claim.box, record)
        if isinstance(claim, PairClaim):
            claim = AtRecord(claim.network, claim.box, claim, record)
        elif self.outside and isinstance(claim, ProgramClaim):
            claim = replace(claim, box=box, space=box)
        elif self.outside and isinstance(claim, FairClaim):
            claim = replace(claim, box=box)
        return Violated(claim, self.counterexample, after_sigmoid)

    @property
    def headline(self) -> str:
        """The verdict in one plain sentence."""
        if self.violation is not None:
            return self.violation.headline
        return f"{adjectives(self._all.claim)[0]} for this record." if self else "Undecided for this record."

    @property
    def change(self) -> str:
        """What the counterexample changes, as in "sex from Female to Male"; empty if nothing."""
        points, labels = self.counterexample or (), self.labels
        if len(points) < 2:
            return ""
        other = next((point for point, label in zip(points, labels) if label != labels[0]), points[1])
        return changes_text(self._all.claim.box, points[0], other).removesuffix(",")

    def to_json(self) -> dict[str, Any]:
        """Return this row's entry in what `sdn-exact prove --rows --json` prints.

        Returns
        -------
        dict
            `row`, `line`, `verdict`, `outside` and `class`; if it is violated, also `changes` and their `classes`.
        """
        line = self.line if isinstance(self.line, int) else str(self.line)
        entry = {"row": self.row, "line": line, "verdict": self.verdict, "outside": self.outside, "class": self.label}
        if self.verdict != "violated":
            return entry
        changes = {one.name: [*map(cell_json, one.values)] for one in self.changes}
        return entry | {"changes": changes, "classes": list(self.labels)}

    def __repr__(self) -> str:
        return f"Row {self.row}: {self.headline}"


@dataclass(frozen=True, repr=False, eq=False)
class RowVerdicts(Tabular):
    """The verdict at each record of a table, as a sequence of `RowVerdict`. It is true only if all hold.

    Attributes
    ----------
    claim : Claim
        The specification on its network and domain.
    reason : str or None
        Why some rows are undecided, and what to try.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 1))
    >>> result = sx.prove(double, sx.LocallyRobust("0.2"), rows=[[0.1], [0.4], [0.9]])
    >>> result.verdict, result.violated, result.counts.holds
    ('violated', [1], 2)
    """

    claim: Claim
    reason: str | None
    _logits: bool
    _table: ExactTable
    _lines: Sequence[Any]
    _is_file: bool
    _verdicts: str
    _outside: Array
    _labels: Array
    _evidence: Evidence

    def __len__(self) -> int:
        return len(self._verdicts)

    def __getitem__(self, row: int) -> RowVerdict:
        row = range(len(self))[row]
        verdict = _VERDICTS[self._verdicts[row]]
        return RowVerdict(row, self._lines[row], verdict, bool(self._outside[row]), int(self._labels[row]), self)

    def __iter__(self) -> Iterator[RowVerdict]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return self.verdict == "holds"

    @cached_property
    def counts(self) -> Counts:
        """How many `rows` there are; how many are `holds`, `violated` and `undecided`; and how many lie `outside`."""
        return Counts.of(self._verdicts, int(self._outside.sum()))

    @property
    def verdict(self) -> str:
        """It is "violated" if any row is, or else "undecided" if any row is, or else "holds"."""
        return self.counts.verdict

    @property
    def violated(self) -> list[int]:
        """The rows at which the specification fails, from 0, as `DataFrame.iloc` takes them."""
        return [row for row, verdict in enumerate(self._verdicts) if verdict == VIOLATED]

    @cached_property
    def first(self) -> RowVerdict | None:
        """The first row at which the specification fails, if any."""
        return self[self._verdicts.index(VIOLATED)] if self.counts.violated else None

    @property
    def counterexample(self) -> Witness | None:
        """The exact inputs of the first violation, if any."""
        return None if self.first is None else self.first.counterexample

    @property
    def headline(self) -> str:
        """The answer in one plain sentence."""
        (good, bad), counts, effect = adjectives(self.claim), self.counts, effect_text(self.claim)
        records = counted(counts.rows, "record")
        if counts.violated:
            least = "at least " if counts.undecided else ""
            return f"{bad}: {effect} for {least}{counts.violated:,} of {records} ({_percent(counts)})."
        if counts.undecided:
            rest = " For the others it is not so." if counts.holds else ""
            return f"For {counts.undecided:,} of {records} it is not known whether {effect}.{rest}"
        return f"{good}: there is no record among these {counts.rows:,} for which {effect}."

    @property
    def statement(self) -> str:
        """What is proved, in the words in which `check` confirms it."""
        return rows_text(self.claim, self.counts, self._table)

    def proof(self) -> Proof:
        """Return a proof of each decided row's verdict, and of the counts. It holds the records themselves.

        Returns
        -------
        Proof
        """
        from sdn_exact.proofs.proof import Proof

        evidence = self._evidence if isinstance(self.claim, PairClaim) else None
        records = partial(proof_records, self._table, self._verdicts, evidence)
        stated = stated_rows(self.claim, self.counts, self._table.hash)
        return Proof(self.claim.network, self.claim.box, stated, records, self.headline)

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact prove --rows --json` prints.

        Returns
        -------
        dict
            `verdict`, `counts`, `rows`, and the first violated row's `counterexample` with the keys that go with one.
        """
        first = self.first.violation if self.first is not None else None
        return (
            ({"counterexample": None} if first is None else first.to_json())
            | provenance(self.claim.network, self.claim.box)
            | {"headline": self.headline, "claim": self.statement, "specification": self.claim.to_json()}
            | {"verdict": self.verdict, "counts": self.counts._asdict(), "reason": self.reason}
            | {"records": self._table.hash, "row": None if self.first is None else self.first.row}
            | {"rows": [*map(RowVerdict.to_json, self)]}
        )

    def columns(self) -> dict[str, list[Any]]:
        """Return the table that `to_dataframe` and `write_csv` give, as a list for each column.

        Returns
        -------
        dict
        """
        rows, name = [*self], self.claim.network.class_name
        table: dict[str, list[Any]] = {
            "row": [one.row for one in rows],
            "line": [one.line for one in rows],
            "verdict": [one.verdict for one in rows],
            "outside": [one.outside for one in rows],
            "class": [name(one.label) for one in rows],
            "change": [one.change or None for one in rows],
            "changed_class": [name(_other_label(one.labels)) if one.labels[1:] else None for one in rows],
        }
        for column in self.claim.box.columns:
            own = self._table.floats[:, column.inputs]
            cells = [column.categories[n] for n in own.argmax(axis=1)] if column.categories else own[:, 0].tolist()
            table[f"input_{column.name}"] = cells
        return table

    def write_csv(self, path: PathLike) -> None:
        """Write a line for each record as CSV, whole or not at all.

        Parameters
        ----------
        path : str or path
        """
        table = self.columns()
        write_csv(path, [*table], zip(*table.values()))

    def listing(self) -> list[list[str]]:
        """Return a heading and the first violated rows, as text."""
        name, rows = self.claim.network.class_name, [self[row] for row in self.violated[:_LISTED_ROWS]]
        cells = [[one.where, " → ".join(map(name, dict.fromkeys(one.labels))), one.change] for one in rows]
        return [["record", "class", "change"], *cells] if rows else []

    def remarks(self) -> list[str]:
        """Return the lines that follow the violated rows in a summary."""
        counts, lines = self.counts, []
        if counts.outside:
            first = self[int(self._outside.argmax())]
            lines.append(
                f"Outside the domain: {counted(counts.outside, 'record')}, such as {first.where}. "
                "Each is judged as it stands, with the domain widened just enough to hold it."
            )
        if self.reason:
            lines.append(f"Undecided: {counted(counts.undecided, 'record')}. {self.reason}")
        return [*lines, f"Proved: {self.statement}.", *footer(self.claim.network, self.claim.box)]

    def __str__(self) -> str:
        lines = [f"{self.verdict.upper()}. {self.headline}"]
        if self.first is not None and (violation := self.first.violation) is not None:
            lines += [f"The first is {self.first.where}. {violation.headline}", str(violation.runs)]
            lines += ["The records at which it fails:", aligned(self.listing())]
        if (more := self.counts.violated - _LISTED_ROWS) > 0:
            lines.append(f"… and {more:,} more. -o TABLE, or to_dataframe(), gives every row.")
        return "\n".join([*lines, *self.remarks()])

    __repr__ = __str__


def _other_label(labels: tuple[int, ...]) -> int:
    return next((label for label in labels if label != labels[0]), labels[0])


def _percent(counts: Counts) -> str:
    share = f"{100 * counts.violated / counts.rows:.3g}%"
    return "over 99.9%" if share == "100%" and counts.violated < counts.rows else share
