"""Exact inputs of a network beside its answers, in the columns of the raw table and with what matters first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

from sdn_exact.encoding.comparisons import Comparison
from sdn_exact.encoding.properties import output_name
from sdn_exact.encoding.query import Witness
from sdn_exact.model.domain import Domain
from sdn_exact.model.fields import Field, cell_json, fields_of, record_json
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text, shown
from sdn_exact.model.wording import printable
from sdn_solvers.matrix import Vector

_SHORT_RECORD, _LONG_RECORD, _SHOWN_OF_LONG = 16, 100, 24


def texts(vectors: Iterable[Sequence[Fraction]]) -> list[list[str]]:
    return [[*map(exact_text, vector)] for vector in vectors]


def aligned(rows: Iterable[Sequence[str]]) -> str:
    """Lay out a table as indented text."""
    cells = [[*map(printable, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


@dataclass(frozen=True)
class Runs:
    """Exact inputs of a network, with what it answers.

    Attributes
    ----------
    inputs : tuple of tuple of Fraction
        One input for each run.
    box : Domain
        It names the inputs and their columns.
    """

    network: Network = field(repr=False)
    box: Domain = field(repr=False)
    inputs: Witness

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each coordinate of an input."""
        return self.box.input_names

    @property
    def networks(self) -> tuple[Network, ...]:
        """The network of each run."""
        return (self.network,) * len(self.inputs)

    @cached_property
    def outputs(self) -> tuple[Vector, ...]:
        """The exact outputs of each run."""
        return tuple(network.evaluate_exact(point) for network, point in zip(self.networks, self.inputs))

    @cached_property
    def classes(self) -> tuple[int, ...]:
        """The class of each run."""
        return tuple(network.classify_exact(point) for network, point in zip(self.networks, self.inputs))

    @cached_property
    def fields(self) -> list[Field]:
        """Each raw column's `name` and its `values` in each run. Those that differ between the runs come first."""
        return fields_of(self.box, self.inputs)

    def rows(self) -> list[list[str]]:
        """Return a heading, the fields that differ, marked *, the class, the outputs and the other fields.

        Of a long record, the fields that are 0 throughout share a row. Only one of over 100 others, an image, is cut.
        """
        fields, count, last = self.fields, len(self.inputs), []
        zeros = [one for one in fields if set(one.values) == {0}]
        if len(fields) > _SHORT_RECORD and len(zeros) > 1:
            fields = [one for one in fields if set(one.values) != {0}]
            last.append([f"{len(zeros):,} other inputs", *["0"] * count])
        if len(fields) > _LONG_RECORD:
            last.insert(0, [f"… {len(fields) - _SHOWN_OF_LONG:,} more in --json", *[""] * count])
            fields = fields[:_SHOWN_OF_LONG]
        changed = [[f"{one.name} *", *one.texts] for one in fields if one.differs]
        others = [[one.name, *one.texts] for one in fields if not one.differs]
        classes = ["class", *map(self.network.class_name, self.classes)]
        return [["", *self._titles], *changed, classes, *self._output_rows(), *others, *last]

    @property
    def _titles(self) -> list[str]:
        count = len(self.inputs)
        return ["record", "changed"][:count] if count <= 2 else [f"run {number + 1}" for number in range(count)]

    def _output_rows(self) -> list[list[str]]:
        widest = max(map(len, self.outputs), default=0)
        labels = self.network.class_names if self.network.class_names and widest > 1 else range(widest)
        names = [f"output {label}" for label in labels]
        if widest == 1:
            names = [output_name(self.network, 0).removeprefix("the ")]
        # Beside two outputs, a lone one is the score of class 1.
        columns = [[""] * (widest - len(outputs)) + [*map(shown, outputs)] for outputs in self.outputs]
        return [[*row] for row in zip(names, *columns)]

    def to_json(self) -> dict[str, Any]:
        """Return the `input_names`, the exact `outputs` as strings and the `classes`; the first input as a `record` of
        raw columns, and the `changes`: for each column that differs, its value in each run.
        """
        return {
            "input_names": list(self.names),
            "outputs": texts(self.outputs),
            "classes": list(self.classes),
            "record": record_json(self.box, self.inputs[0]) if self.inputs else None,
            "changes": {one.name: [*map(cell_json, one.values)] for one in self.fields if one.differs},
        }

    def __str__(self) -> str:
        return aligned(self.rows())


@dataclass(frozen=True)
class ComparedRuns(Runs):
    """A run of each of two networks, at one input.

    Attributes
    ----------
    other : Network
        The network of the second run.
    """

    other: Network = field(repr=False)

    @staticmethod
    def at(claim: Comparison, point: Vector) -> ComparedRuns:
        """Run both networks of a claim."""
        return ComparedRuns(claim.network, claim.box, (point, point), claim.other)

    @property
    def networks(self) -> tuple[Network, ...]:
        """The first network and the second."""
        return self.network, self.other

    @property
    def _titles(self) -> list[str]:
        return ["first network", "second network"]
