"""The search for a counterexample among valid records: many hill climbs side by side, with no compiled code.

A climber is a row of the raw table, with a number or the place of a category in each column. So every step leads to a
record that could exist. For a claim about pairs it is two rows, which stay within reach of each other.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.comparisons import CloseClaim, SameClassClaim
from sdn_exact.encoding.events import LOGIT_DIGITS
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import FairClaim, LipschitzClaim, MonotoneClaim, PairClaim, RobustOrAbstainClaim
from sdn_exact.encoding.query import Claim
from sdn_exact.encoding.sigmoid import SigmoidClaim
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import to_float
from sdn_exact.specs import margins
from sdn_solvers.matrix import Array

_CLIMBERS, _FEWEST_CLIMBERS = 192, 16
_ROWS_A_STEP, _WEIGHTS_A_STEP = 2048, 2 * 10**7
_STEPS_A_ROUND = 24
_FINEST_STEP_BITS = 30
_INFEASIBLE = 1e100
_MOST_PULLED_COLUMNS = 64


class RecordSpace:
    """The valid records of a domain, as rows of a number or a category's place for each column."""

    def __init__(self, box: Domain) -> None:
        self.box, columns = box, box.columns
        self.is_category = np.array([bool(column.categories) for column in columns])
        self.is_whole = self.is_category | np.isin([column.inputs[0] for column in columns], box.integer)
        self._numbers = [column.inputs[0] for column in columns if not column.categories]
        self._options = {n: np.array(box.options(one.inputs)) for n, one in enumerate(columns) if one.categories}
        lower, upper = np.zeros((2, len(columns)))
        for bounds, exact in ((lower, box.lower), (upper, box.upper)):
            bounds[~self.is_category] = [to_float(exact[index]) for index in self._numbers]
        upper[self.is_category] = [len(options) - 1 for options in self._options.values()]
        self.lower = np.where(self.is_whole, np.ceil(lower), lower)
        self.upper = np.where(self.is_whole, np.floor(upper), upper)
        rows = [[*map(to_float, (*row.coefficients, row.at_most))] for row in box.constraints]
        self._constraints = np.array(rows).reshape(-1, len(box) + 1)

    def points(self, rows: Array) -> Array:
        points = np.zeros((len(rows), len(self.box)))
        points[:, self._numbers] = rows[:, ~self.is_category]
        for column, options in self._options.items():
            points[np.arange(len(rows)), options[rows[:, column].astype(int)]] = 1
        return points

    def rows(self, points: Array) -> Array:
        """Return the nearest valid rows, constraints apart."""
        rows = np.zeros((len(points), len(self.lower)))
        rows[:, ~self.is_category] = points[:, self._numbers]
        for column, options in self._options.items():
            rows[:, column] = points[:, options].argmax(axis=1)
        return self.kept(rows, self.lower, self.upper)

    def kept(self, rows: Array, lower: Array, upper: Array) -> Array:
        return np.where(self.is_whole, np.rint(rows), rows).clip(lower, upper)

    def excess(self, points: Array) -> Array:
        """Return by how much points break the constraints, or 0."""
        return np.maximum(points @ self._constraints[:, :-1].T - self._constraints[:, -1], 0).sum(axis=1)

    def drawn(self, random: np.random.Generator, count: int, lower: Array, upper: Array) -> Array:
        """Draw uniform rows, but for some numbers at their ends, where extremes and real records tend to be."""
        shares = random.random((count, len(self.lower)))
        spread = lower - self.is_whole / 2 + shares * (upper - lower + self.is_whole)
        return self.kept(
            np.where(self.is_category, spread, lower + (1.5 * shares - 0.25) * (upper - lower)), lower, upper
        )

    def moved(self, random: np.random.Generator, rows: Array, lower: Array, upper: Array) -> Array:
        """Change a few of the columns that can change: to any value, or for a number by a step of any scale."""
        is_free = np.broadcast_to(lower < upper, rows.shape)
        lots = np.where(is_free, random.random(rows.shape), np.inf)
        is_changed = is_free & (lots <= lots.min(axis=1, keepdims=True) + random.random((len(rows), 1)) ** 8)
        scales = np.exp2(-_FINEST_STEP_BITS * random.random((len(rows), 1)) ** 2) * (upper - lower) + self.is_whole
        stepped = self.kept(rows + scales * random.uniform(-1, 1, rows.shape), lower, upper)
        is_drawn = self.is_category | (random.random((len(rows), 1)) < 1 / 3)
        return np.where(is_changed, np.where(is_drawn, self.drawn(random, len(rows), lower, upper), stepped), rows)


class Proposal(NamedTuple):
    """Points that seem to violate a claim, and which of the user's rows the first is near, if any."""

    points: list[Array]
    row: int | None


class Climb:
    """Climbs towards a violation in a part of the domain. `starts` are the user's rows as inputs, or None."""

    def __init__(self, claim: Claim, box: Domain, starts: Array | None) -> None:
        self._claim, self._space = claim, RecordSpace(box)
        self._random = np.random.default_rng(0)
        self._starts = None if starts is None else self._space.rows(starts)
        self._point_margins = _point_margins(claim)
        self._reaches = np.zeros(len(self._space.lower))
        if isinstance(claim, PairClaim):
            reaches = np.array([*map(to_float, claim.reaches)])
            reaches = np.array([reaches[[*column.inputs]].max() for column in claim.box.columns])
            self._reaches = np.where(self._space.is_whole, np.floor(reaches), reaches)
            self._reaches[self._space.is_category & (self._reaches > 0)] = np.inf
        weights = sum(stage.affine.width * (stage.affine.stop - stage.affine.start) for stage in claim.network.stages)
        self._most = max(_FEWEST_CLIMBERS, _WEIGHTS_A_STEP // (1 + weights))

    def steps(self) -> Iterator[Proposal | None]:
        """Yield after each step, without end. Each round tries more of the user's rows, and then climbs.

        Its climbers are the best of the round before, the most promising of those rows, and others drawn at random.
        """
        space, size = self._space, min(_CLIMBERS, self._most)
        best = np.empty((2, 0, len(self._reaches)))
        while True:
            chosen = [best]
            for real in self._real_pairs():
                merits = self._merits(real)
                yield self._proposal(real, merits)
                chosen.append(_best(real, merits, size // 8))
            chosen.append(self._paired(space.drawn(self._random, size, space.lower, space.upper)))
            pairs = np.concatenate(chosen, axis=1)[:, :size]
            merits = self._merits(pairs)
            for _ in range(_STEPS_A_ROUND):
                stepped = self._stepped(pairs)
                new = self._merits(stepped)
                pairs, merits = np.where((new >= merits)[:, None], stepped, pairs), np.maximum(new, merits)
                yield self._proposal(pairs, merits)
                if merits.max() > 0:  # Exact arithmetic has turned it down.
                    break
            best = _best(pairs, merits, size // 3)

    def _real_pairs(self) -> Iterator[Array]:
        if self._starts is not None:
            rows, size = self._starts, min(_ROWS_A_STEP, self._most)
            chosen = self._random.permutation(len(rows))[: 4 * size]
            yield from (self._paired(rows[chosen[first : first + size]]) for first in range(0, len(chosen), size))

    def _span(self, rows: Array) -> tuple[Array, Array]:
        return np.maximum(rows - self._reaches, self._space.lower), np.minimum(rows + self._reaches, self._space.upper)

    def _paired(self, rows: Array) -> Array:
        """Give each row a partner: near it, or anywhere within reach."""
        if self._point_margins:
            return np.array([rows, rows])
        near, far = (
            self._space.moved(self._random, rows, *self._span(rows)),
            self._space.drawn(self._random, len(rows), *self._span(rows)),
        )
        return np.array([rows, np.where(self._random.random((len(rows), 1)) < 0.5, near, far)])

    def _stepped(self, pairs: Array) -> Array:
        """Move both rows together, or the second alone, or draw the second nearer. Either may be the first."""
        space, random = self._space, self._random
        first, second = pairs if random.random() < 0.5 else pairs[::-1]
        moved = space.moved(random, first, space.lower, space.upper)
        if self._point_margins:
            return np.array([moved, moved])
        kind, share = random.random((2, len(first), 1))
        together = np.where(space.is_category, np.where(moved != first, moved, second), second + moved - first)
        nearer = np.where(space.is_category, second, first + share * (second - first))
        alone = np.where(kind < 0.9, space.moved(random, second, *self._span(first)), nearer)
        first, second = np.where(kind < 0.6, moved, first), np.where(kind < 0.6, together, alone)
        return np.array([first, space.kept(second, *self._span(first))])

    def _merits(self, pairs: Array) -> Array:
        """Return a number that is positive at a violation. Where two equal points would tie, it is a slope."""
        claim, space = self._claim, self._space
        first = space.points(pairs[0])
        if self._point_margins:
            merits, excess = self._point_margins(first), space.excess(first)
        elif isinstance(claim, PairClaim):
            second = space.points(pairs[1])
            before, after = np.split(margins.outputs_at(claim.network, np.vstack([first, second])), 2)
            merits = margins.pair_margins(claim, second - first, before, after)
            excess = space.excess(first) + space.excess(second)
            if isinstance(claim, RobustOrAbstainClaim):  # Neither point should rest on a tie.
                merits = np.minimum(merits, margins.pair_margins(claim, first - second, after, before))
            elif isinstance(claim, MonotoneClaim | LipschitzClaim):
                merits /= np.linalg.norm(second - first, float(getattr(claim, "norm", 1)), axis=1)
        return np.where(excess > 0, -_INFEASIBLE * (1 + excess), np.where(np.isnan(merits), -np.inf, merits))

    def _proposal(self, pairs: Array, merits: Array) -> Proposal | None:
        if not merits.max() > 0:
            return None
        pair, row = pairs[:, merits.argmax()], None
        if self._starts is not None:
            pair, row = self._pulled(pair, self._starts)
        points = self._space.points(pair)
        return Proposal([points[0]] if self._point_margins else [*points], row)

    def _pulled(self, pair: Array, rows: Array) -> tuple[Array, int]:
        """Put back as many fields of the nearest of the user's rows as leave a violation."""
        space = self._space
        gaps = abs(rows - pair[:, None]) / np.maximum(space.upper - space.lower, 1e-300)
        distances = np.where(space.is_category, gaps > 0, gaps).sum(axis=2)
        side, row = np.unravel_index(distances.argmin(), distances.shape)
        pair = pair[::-1] if side else pair
        while 0 < len(columns := np.flatnonzero(pair[0] != rows[row])) <= _MOST_PULLED_COLUMNS:
            first = np.where(columns[:, None] == np.arange(pair.shape[1]), rows[row], pair[0])
            tried = np.array([first, space.kept(pair[1] + first - pair[0], *self._span(first))])
            if not (merits := self._merits(tried)).max() > 0:
                break
            pair = tried[:, merits.argmax()]
        return pair, int(row)


def _best(pairs: Array, merits: Array, count: int) -> Array:
    """Return the climbers that are nearest to a violation, but for those that only seemed to be at one."""
    order = np.argsort(-merits)
    return pairs[:, order[merits[order] <= 0][:count]]


def _point_margins(claim: Claim) -> Callable[[Array], Array] | None:
    """Return the margin of a claim that one point violates, or None for a claim about pairs."""
    if isinstance(claim, FairClaim):
        return partial(margins.fair_margins, claim)
    if isinstance(claim, CloseClaim | SameClassClaim):
        return partial(margins.comparison_margins, claim)
    if isinstance(claim, ProgramClaim):
        return margins.FormulaMargins(claim.strengthened(LOGIT_DIGITS) if isinstance(claim, SigmoidClaim) else claim)
    return None
