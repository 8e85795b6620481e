"""The ranges that `bounds` returns, with the inputs that reach their ends."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any

from sdn_exact.encoding.query import Query
from sdn_exact.encoding.wording import record_text
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.fields import cell_json
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text, json_number, outward, short_text, shown
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.model.wording import printable
from sdn_exact.obligations.ranges import APPROACHED, ATTAINED, BOUND, SIDES, Quantities, StatedEnd
from sdn_exact.runtime.display import Tabular
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.exact import Record
from sdn_exact.specs.branch_and_bound.search import BranchAndBound
from sdn_exact.specs.constant_bounds import outward_text
from sdn_exact.specs.maximize import Extended
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

_SHOWN_INPUTS = 16


@dataclass(frozen=True)
class End:
    """One end of a range.

    Attributes
    ----------
    bound : Fraction or float
        No input goes beyond it, however early the search was stopped. It is a float only if it is infinite.
    status : {"attained", "approached", "bound"}
        Whether an input gives exactly the bound; or none does, because of a jump, though inputs come ever closer; or
        the search was stopped before it could tell.
    input : tuple of Fraction, optional
        The input that attains the bound, or comes close, or else the best that was found.
    value : Fraction, optional
        The quantity at that input.
    limit : tuple of Fraction, optional
        Where the bound is attained or approached.
    steps : callable, optional
        Yields the search's steps, from which the proof is made.
    domain : Domain, optional
        It names the columns of that input.
    """

    bound: Extended
    status: str = BOUND
    input: Vector | None = None
    value: Fraction | None = None
    limit: Vector | None = field(default=None, repr=False)
    steps: Callable[[], Iterable[Record]] | None = field(default=None, repr=False, compare=False)
    domain: Domain | None = field(default=None, repr=False, compare=False)

    @property
    def record(self) -> dict[str, Fraction | str] | None:
        """The `input` by raw column: a number or a category for each."""
        return None if self.input is None or self.domain is None else self.domain.record(self.input)

    @property
    def attained(self) -> bool | None:
        """Whether some input gives exactly the bound; None if that is not known."""
        return None if self.status == BOUND else self.status == ATTAINED

    def evidence(self) -> str:
        """Say how far an input gets to this end."""
        if self.input is None or self.value is None:
            return "a proved bound; no input was tried yet"
        box = self.domain
        point = record_text(box, self.input) if box and box.names else short_text(self.input, _SHOWN_INPUTS)
        if self.status == BOUND:
            return f"a proved bound; {shown(self.value)} is reached at {point}"
        return (
            f"attained at {point}" if self.attained else f"not attained, since it lies at a jump; approached by {point}"
        )


@dataclass(frozen=True, repr=False)
class OutputRange:
    """The range of an output, a lead or an expression.

    Attributes
    ----------
    name : str
        The quantity in words.
    output, versus : int or None
        The output, and for a lead the one that is taken from it. An expression has neither.
    minimum, maximum : End
        Each end's exact `bound`, whether it is `attained`, and the `input` that reaches it with its `value`.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> [found] = sx.bounds(double)
    >>> found.upper, found.maximum.input, found.maximum.attained
    (Fraction(2, 1), (Fraction(1, 1),), True)
    """

    name: str
    output: int | None
    versus: int | None
    minimum: End
    maximum: End

    @property
    def lower(self) -> Extended:
        """The exact infimum; or after a stop, a bound that is no greater."""
        return self.minimum.bound

    @property
    def upper(self) -> Extended:
        """The exact supremum; or after a stop, a bound that is no less."""
        return self.maximum.bound

    @property
    def ends(self) -> dict[str, End]:
        """The `lower` end and then the `upper` one, by those names."""
        return {"lower": self.minimum, "upper": self.maximum}

    @property
    def complete(self) -> bool:
        """Whether both ends are exact."""
        return BOUND not in (self.minimum.status, self.maximum.status)

    def to_json(self) -> dict[str, Any]:
        """Return this range's entry in what `sdn-exact bounds --json` prints.

        Returns
        -------
        dict
            `lower` and `upper` are rounded outwards, and `exact_lower` and `exact_upper` are strings.
        """
        entry: dict[str, Any] = {name: getattr(self, name) for name in ("output", "versus", "name", "complete")}
        for side, end in self.ends.items():
            entry |= {
                side: json_number(outward(end.bound, SIDES[side] * math.inf)),
                f"exact_{side}": exact_text(end.bound) if isinstance(end.bound, Fraction) else str(end.bound),
                f"{side}_attained": end.attained,
                f"{side}_input": None if end.input is None else [*map(exact_text, end.input)],
                f"{side}_record": end.record and {name: cell_json(value) for name, value in end.record.items()},
                f"{side}_reached": None if end.value is None else json_number(end.value),
            }
        return entry

    def __str__(self) -> str:
        lower, upper = (outward_text(end.bound, SIDES[side]) for side, end in self.ends.items())
        verb = "ranges from" if self.complete else "stays between"
        heading = f"{self.name} {verb} {lower} {'to' if self.complete else 'and'} {upper}"
        return "\n".join([printable(heading), *(f"  {side}: {end.evidence()}" for side, end in self.ends.items())])

    __repr__ = __str__


@dataclass(frozen=True, repr=False)
class Ranges(Tabular):
    """What `bounds` returns: an `OutputRange` for each quantity, in order. Index it, or loop over it.

    Attributes
    ----------
    outputs : tuple of OutputRange
    reason : str, optional
        Why the search stopped early, if it did.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.bounds(double).proof().check().text
    'on the domain, y0 has the minimum 0, and has the maximum 2'
    """

    _quantities: Quantities
    outputs: tuple[OutputRange, ...]
    reason: str | None = None

    @property
    def network(self) -> Network:
        """The network that was asked about."""
        return self._quantities.network

    @property
    def domain(self) -> Domain:
        """The inputs that the ranges are taken over."""
        return self._quantities.box

    @property
    def complete(self) -> bool:
        """Whether every range is exact."""
        return all(found.complete for found in self.outputs)

    @property
    def is_finite(self) -> bool:
        """Whether there are bounds yet. A stop in the first moments leaves them infinite."""
        return all(isinstance(end.bound, Fraction) for found in self for end in found.ends.values())

    def __len__(self) -> int:
        return len(self.outputs)

    def __iter__(self) -> Iterator[OutputRange]:
        return iter(self.outputs)

    def __getitem__(self, position: int) -> OutputRange:
        return self.outputs[position]

    def proof(self) -> Proof:
        """Return the proof that every range holds, and that each exact end is reached. It reuses the search's steps.

        Returns
        -------
        Proof

        Raises
        ------
        OptionError
            If the search was stopped before it had any finite bounds.
        """
        from sdn_exact.proofs.proof import Proof

        if not self.is_finite:
            raise OptionError("The search was stopped before it had bounds to prove. Raise --timeout.")
        claim = self._quantities.stated([{side: _stated(end) for side, end in found.ends.items()} for found in self])
        return Proof(self.network, self.domain, claim, partial(_records, self._quantities, self.outputs), str(self))

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact bounds --json` prints.

        Returns
        -------
        dict
            `outputs`, `input_names`, `complete` and `reason`, beside the keys of every result.
        """
        found = {"outputs": [*map(OutputRange.to_json, self)], "input_names": list(self.domain.input_names)}
        return provenance(self.network, self.domain) | found | {"complete": self.complete, "reason": self.reason}

    def remarks(self) -> list[str]:
        """Return the lines that follow the ranges in a summary.

        Returns
        -------
        list of str
        """
        lines = [] if self.reason is None else [f"The bounds hold, but not all are known to be reached. {self.reason}"]
        if self.network.dropped:
            lines.append(printable(f"The outputs are those before the final {self.network.dropped}."))
        return [*lines, *footer(self.network, self.domain)]

    def __str__(self) -> str:
        return "\n".join([*map(str, self), *self.remarks()])

    __repr__ = __str__


def _stated(end: End) -> StatedEnd:
    return StatedEnd(Fraction(end.bound), end.status)


def _records(quantities: Quantities, outputs: Sequence[OutputRange]) -> Iterator[Record]:
    for quantity, found in enumerate(outputs):
        for place, (side, end) in enumerate(found.ends.items()):
            if end.status != BOUND:
                segment = (end.limit if end.status == APPROACHED else end.input, end.input)
                yield {"reached": [[*map(exact_text, point or ())] for point in segment]}
            yield {"case": 2 * quantity + place}
            yield from end.steps() if end.steps else _searched(quantities.beyond(quantity, SIDES[side], _stated(end)))


def _searched(query: Query) -> Iterator[Record]:
    """Prove a bound that no search got to, which interval arithmetic gave."""
    search = BranchAndBound([query], Work(1, progress=False))
    if search.first_point() is not None:
        raise ArithmeticError("a point lies beyond a proved bound")
    return search.records.steps()
