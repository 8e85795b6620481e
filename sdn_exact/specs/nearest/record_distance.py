"""One row of what `distances` returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

from sdn_exact.model.numbers import exact_text, json_number, outward, shown, to_float
from sdn_exact.model.wording import listed, printable
from sdn_exact.specs.nearest.question import DistanceQuestion, Known, short
from sdn_solvers.matrix import Vector

Value = Fraction | str
MOST_NAMED = 8


@dataclass(frozen=True, repr=False)
class RecordDistance:
    """How far one record is from another class.

    Attributes
    ----------
    row : int
        Counted from 0.
    line : int or label
        Its line in a file, or its label in a DataFrame.
    where : str
        Both of these, in words.
    label : int or None
        Its class. None if it lies outside the domain; or, rarely, if the run stopped before it came to it.
    status : {"exact", "beyond", "bounds", "outside"}
        Whether the bounds are equal; or the distance is at least `up_to`; or the run stopped early; or the record lies
        outside the domain, and so has no distance.
    outside : str or None
        Why it lies outside.

    Examples
    --------
    >>> net = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 3, ["dose"]))
    >>> [record] = sx.distances(net, [[2]])
    >>> record.distance, record.changes
    (Fraction(3, 2), {'dose': (Fraction(2, 1), Fraction(499, 1000))})
    """

    row: int
    line: Any
    where: str
    label: int | None
    status: str
    outside: str | None
    _question: DistanceQuestion
    _known: Known | None
    _relative: bool = field(compare=False)

    @property
    def lower(self) -> Fraction | float:
        """The certified radius: no smaller change gives another class. It is a float only if it is infinite."""
        return Fraction() if self._known is None else self._known.lower

    @property
    def upper(self) -> Fraction | float:
        """Changes that give another class come as near to this size as one likes. Infinite if none is known."""
        return math.inf if self._known is None else self._known.upper

    @property
    def distance(self) -> Fraction | float | None:
        """The exact distance, which is infinite if no change gives another class; or None if it is not known."""
        return self.lower if self.status == "exact" else None

    @property
    def witness(self) -> Vector | None:
        """A valid input of another class, in short decimals. It is at most 0.1% beyond an exact distance above 0."""
        return self._known and self._known.reached and self._known.reached.witness

    @property
    def other_label(self) -> int | None:
        """The class of the witness."""
        return self._known and self._known.reached and self._known.reached.label

    @cached_property
    def nearest(self) -> dict[str, Value] | None:
        """The witness as a raw record: a number or a category for each column."""
        return self.witness and self._question.box.record(self.witness)  # type: ignore[return-value]

    @property
    def changes(self) -> dict[str, tuple[Value, Value]]:
        """The smallest counterfactual: for each column that the witness changes, its old and its new value."""
        if self._known is None or self.nearest is None:
            return {}
        old = self._question.box.record(self._known.point)
        return {name: (old[name], new) for name, new in self.nearest.items() if new != old[name]}

    def changes_text(self, most: int | None = MOST_NAMED) -> str:
        """Write the changes, as in "age from 27 to 33.3, sex from f to m".

        Parameters
        ----------
        most : int or None, default 8
            Cut the list after this many.
        """
        texts = [f"{name} from {_shown(old)} to {_shown(new)}" for name, (old, new) in self.changes.items()]
        return printable(listed(texts, ", ", most))

    def bounds_text(self) -> str:
        """Write the distance rounded, or else its bounds rounded outwards."""
        text = partial(length_text, relative=self._relative)
        if self.status == "exact":
            return "infinite" if self.lower == math.inf else text(self.lower)
        lower = text(self.lower and short(self.lower, 4))
        if self.upper == math.inf:
            return f"at least {lower}"
        return f"from {lower} to {text(self.upper and -short(-self.upper, 4))}"

    def to_json(self) -> dict[str, Any]:
        """Return this record's entry in what `sdn-exact distance --json` prints.

        Returns
        -------
        dict
            `lower` and `upper` are rounded outwards, and are "inf" if infinite. The exact ones are text.
        """
        entry: dict[str, Any] = {"row": self.row, "line": self.line if isinstance(self.line, int) else str(self.line)}
        entry |= {"class": self.label, "status": self.status, "outside": self.outside}
        for side, bound, towards in (("lower", self.lower, -math.inf), ("upper", self.upper, math.inf)):
            entry[side] = None if self.outside else json_number(outward(bound, towards))
            entry[f"exact_{side}"] = None if self.outside else _text(bound)
        entry["nearest"] = self.nearest and {
            "class": self.other_label,
            "record": {name: _text(value) for name, value in self.nearest.items()},
            "changes": {name: [*map(_text, values)] for name, values in self.changes.items()},
        }
        return entry

    def __repr__(self) -> str:
        name = self._question.network.class_name
        if self.outside or self.label is None:
            return printable(f"{self.where}: {self.outside or 'not reached'}")
        text = printable(f"{self.where}: class {name(self.label)}, distance {self.bounds_text()}")
        if self.other_label is None:
            return text
        return f"{text}; class {printable(name(self.other_label))} after changing {self.changes_text()}"


def length_text(length: Fraction | float, relative: bool) -> str:
    return f"{100 * to_float(length):.4g}%" if relative else f"{to_float(length):.4g}"


def _shown(value: Value) -> str:
    return value if isinstance(value, str) else shown(value)


def _text(value: Value | float) -> str:
    return exact_text(value) if isinstance(value, Fraction) else str(value)
