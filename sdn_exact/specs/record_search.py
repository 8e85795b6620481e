"""Climbing among valid records before a claim's main search and in its pauses, with exact arithmetic as the judge."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from sdn_exact.encoding.at_record import AtRecord, changed
from sdn_exact.encoding.properties import FairClaim, PairClaim, Property
from sdn_exact.encoding.query import Claim, Witness
from sdn_exact.model.categories import Choices
from sdn_exact.model.fields import fields_of
from sdn_exact.model.numbers import to_float
from sdn_exact.model.wording import listed
from sdn_exact.specs.climbing import Climb, Proposal
from sdn_exact.specs.counterexamples import tidied
from sdn_exact.specs.verdicts import Violated
from sdn_solvers.matrix import Array, Vector
from sdn_solvers.stopping import current_check, poll, watching

if TYPE_CHECKING:
    from sdn_exact.formats.records import Rows

_MOST_FIRST_STEPS = 64
# Of the main search's time, climbing takes a large share until it has had a moment, and a small one ever after.
_EARLY_SHARE, _EARLY_SECONDS, _LATER_SHARE = 0.15, 0.15, 0.02
_QUIET_SECONDS = 0.1
_MOST_MISTAKES = 16
_NATURAL_STEPS = 100
_MOST_NAMED = 6


class Refuted(Exception):
    """Ends the main search from within one of its pauses."""

    def __init__(self, verdict: Violated) -> None:
        self.verdict = verdict


class RecordSearch:
    """Looks for a counterexample to a claim, starting from the user's records if there are any."""

    def __init__(self, claim: Claim, data: Rows | None = None) -> None:
        self._claim, self._records, self._mistakes = claim, None, 0
        if data is not None and claim.witness_box is claim.box and not isinstance(claim, AtRecord):
            from sdn_exact.formats.records import records_of, thinned

            self._records = thinned(records_of(data, claim.network, claim.box))

    @contextmanager
    def alongside(self) -> Iterator[None]:
        """Climb a little, and then whenever the block polls and climbing is due. Raise `Refuted` on success.

        A formula or a comparison on a plain box is left to the gradient steps and the sampling of its own search.
        """
        claim = self._claim
        is_table = bool(self._records) or not claim.witness_box.is_box
        if isinstance(claim, AtRecord) or not (is_table or isinstance(claim, Property)):
            yield
            return
        for _ in range(self._first_steps):
            self._step()
        outer, started, spent, due = current_check(), time.monotonic(), 0.0, _QUIET_SECONDS

        def pause() -> None:
            nonlocal spent, due
            outer()
            while (now := time.monotonic()) - started - spent > due:
                with watching(outer):
                    self._step()
                spent += time.monotonic() - now
                due = _QUIET_SECONDS + _time_that_earns(spent) if self._mistakes < _MOST_MISTAKES else math.inf

        with watching(pause):
            yield

    @property
    def _first_steps(self) -> int:
        """Categories are what the branch and bound samples badly. On a tiny network it is done at once all the same."""
        if not (self._records or Choices(self._claim.witness_box).groups):
            return 0
        return min(_MOST_FIRST_STEPS, 2 + sum(layer.affine.width for layer in self._claim.network.layers) ** 2 // 36)

    @cached_property
    def _steps(self) -> Iterator[Proposal | None]:
        """A column in which the user's records are all whole numbers stays so at first, and then in half the steps."""
        claim, box, starts = self._claim, self._claim.witness_box, self._records.floats if self._records else None
        reaches = claim.reaches if isinstance(claim, PairClaim) else [0] * len(box)
        wholes = [] if starts is None else np.flatnonzero((starts == np.rint(starts)).all(axis=0)).tolist()
        added = [i for i in wholes if math.ceil(box.lower[i]) < math.floor(box.upper[i]) and not 0 < reaches[i] < 1]
        if not set(added).difference(box.integer, *box.one_hot):
            yield from Climb(claim, box, starts).steps()
        natural = Climb(claim, box.with_integer(added), starts).steps()
        yield from islice(natural, _NATURAL_STEPS)
        yield from chain.from_iterable(zip(Climb(claim, box, starts).steps(), natural))

    def _step(self) -> None:
        poll()
        with np.errstate(all="ignore"):
            proposal = next(self._steps)
        if proposal is None:
            return
        record = None if self._records is None or proposal.row is None else self._records.point(proposal.row)
        witness = self._exact(proposal.points, record)
        if witness and (witness := tidied(self._claim, witness, record)):
            raise Refuted(Violated(self._claim, witness, origin=self._origin(witness, proposal.row)))
        self._mistakes += 1

    def _exact(self, points: list[Array], record: Vector | None) -> Witness | None:
        """Take a record's own exact values where the floats are its own, and undo what rounding did to the bounds."""
        claim, box = self._claim, self._claim.witness_box
        if not np.isfinite(points).all():
            return None
        first = _within(points[0], record or box.lower, box.lower, box.upper)
        if isinstance(claim, PairClaim):
            lower = [max(low, x - reach) for low, x, reach in zip(box.lower, first, claim.reaches)]
            upper = [min(high, x + reach) for high, x, reach in zip(box.upper, first, claim.reaches)]
            return first, _within(points[1], first, lower, upper)
        if not isinstance(claim, FairClaim):
            return (first,)
        copies = [changed(first, setting) for setting in claim.settings]
        copies.sort(key=lambda copy: record is None or copy != first)  # A real record's own value comes first.
        pairs = ((copies[0], other) for other in copies[1:] if claim.is_broken_by(copies[0], other))
        return next(pairs, tuple(copies))

    def _origin(self, witness: Witness, row: int | None) -> str | None:
        if self._records is None or row is None:
            return None
        fields, place = fields_of(self._claim.box, (self._records.point(row), witness[0])), self._records.where(row)
        names = listed([one.name for one in fields if one.differs], ", ", _MOST_NAMED)
        return f"This is the record at {place}" + (f", but for {names}." if names else ".")


def _time_that_earns(spent: float) -> float:
    return min(spent, _EARLY_SECONDS) / _EARLY_SHARE + max(spent - _EARLY_SECONDS, 0) / _LATER_SHARE


def _within(point: Array, near: Vector, lower: Sequence[Fraction], upper: Sequence[Fraction]) -> Vector:
    values = (own if to_float(own) == x else Fraction(x) for x, own in zip(point.tolist(), near))
    return tuple(map(min, map(max, values, lower), upper))
