"""The exact search for one record: each question to the branch and bound raises its lower bound or lowers its upper.

The last question is whether anything is strictly nearer than the optimum of the best cell so far. Floats usually find
the right cell first, and then that is the only one.
"""

from __future__ import annotations

import math
from fractions import Fraction

from sdn_exact.encoding.query import Query
from sdn_exact.errors import DomainError
from sdn_exact.obligations.distances import closer_than, other_class
from sdn_exact.specs.nearest.cells import Cells
from sdn_exact.specs.nearest.deciding import MOST_CUT_INPUTS, Engine, Steps, decide, depth_first
from sdn_exact.specs.nearest.question import Cleared, DistanceQuestion, Known, Reached, short
from sdn_exact.specs.nearest.shortcut import Shortcut
from sdn_exact.specs.nearest.witnesses import reached_by, readable
from sdn_solvers.matrix import Vector

_Answer = Vector | Steps | bool
_HASTY_GROWTH, _GENTLE_GROWTH = 4, Fraction(4, 3)
_NEAR, _VERY_NEAR, _FIRST_SHARE = Fraction(9, 10), Fraction(99, 100), Fraction(1, 4096)
_MISSES_BEFORE_HALVING = 4


class DistanceSearch:
    """`known` is true at every moment. A search that is not `hasty` tries small balls first, which cost far less."""

    def __init__(
        self, question: DistanceQuestion, known: Known, engine: Engine, hasty: bool, shortcut: Shortcut | None = None
    ) -> None:
        self.question, self.known, self._engine, self._hasty = question, known, engine, hasty
        self._shortcut, self._misses, self._is_wide = shortcut, 0, len(question.numeric) > MOST_CUT_INPUTS
        self._ball: tuple[Fraction, Query] | None = None

    def run(self, is_short: bool = False) -> None:
        """With many inputs an exact LP takes long, so a short run ends where only that is left to do."""
        while not self.known.is_settled(self.question):
            radius = self._next_radius()
            if radius is not None:
                self._search_ball(radius)
            elif is_short and self._is_wide:
                return
            elif self.known.reached is not None:
                self._search_closer(self.known.reached)
        if self.known.reached is not None and self.known.lower == self.known.upper:
            self.known = self.known._replace(reached=readable(self.question, self.known, self.known.reached))

    def _next_radius(self) -> Fraction | None:
        """Return the radius of a whole ball to search, or None to try to end at the upper bound."""
        question, lower, upper = self.question, Fraction(self.known.lower), self.known.upper
        top = question.metric.farthest(question.box, self.known.point)
        top = top if question.up_to is None else min(top, question.up_to)
        grown = lower * (_HASTY_GROWTH if self._hasty else _GENTLE_GROWTH) or Fraction(min(top, upper)) * _FIRST_SHARE
        if upper > top:
            return top if grown >= top or (self._hasty and upper < math.inf) else short(grown)
        middle = (lower + Fraction(upper)) / 2
        # Integers can make the upper bound creep. Then every other question halves the gap.
        is_creeping = self._misses >= _MISSES_BEFORE_HALVING and self._misses % 2 == 0
        if not is_creeping and (self._hasty or lower >= (_VERY_NEAR if self._is_wide else _NEAR) * upper):
            return None
        radius = middle if is_creeping else min(grown, middle)
        self._misses += 1 if is_creeping else 0
        return short(radius) if short(radius) > lower else radius

    def _search_ball(self, radius: Fraction) -> None:
        answer: _Answer = self._shortcut is not None and self._shortcut.within(radius)
        if answer is False:
            query = ball_query(self.question, self.known, radius)
            answer = True if query is None else decide(self._engine, query)
        if isinstance(answer, tuple):
            self.known = self.known._replace(reached=reached_by(self.question, self.known, answer))
        else:
            self.known = self.known.with_empty_ball(self.question, self._cleared(radius, answer))

    def _search_closer(self, reached: Reached) -> None:
        question, cells = self.question, Cells(self.question, self.known, reached)
        if reached.limit == reached.inside:  # Otherwise an earlier turn has solved its cell.
            reached = cells.optimum(reached)
        self.known = self.known._replace(reached=reached)
        if self.known.lower == reached.distance:  # The proof must now ask what is closer, so older steps do not fit.
            self.known = self.known._replace(cleared=Cleared(reached.distance) if reached.distance else None)
            return
        # Later upper bounds are smaller, so one ball's circuit serves them all.
        radius = self._ball[0] if self._ball else short(reached.distance * Fraction(103, 100))
        shortcut = None if self._is_wide else self._shortcut
        answer: _Answer = shortcut is not None and shortcut.closer(reached, cells)
        if answer is False:
            self._ball = self._ball or (radius, _valid_ball_query(question, self.known, radius))
            query = closer_than(self._ball[1], question.metric, self.known.point, reached.distance)
            answer = decide(self._engine, query, reached.limit)
        if isinstance(answer, tuple):
            self.known = self.known._replace(reached=reached_by(question, self.known, answer))
            self._misses += 1
        else:
            self.known = self.known._replace(lower=reached.distance, cleared=self._cleared(radius, answer))

    def _cleared(self, radius: Fraction, steps: Steps | bool) -> Cleared:
        return Cleared(radius, steps if self.question.keeps_steps and callable(steps) else None)


def ball_query(question: DistanceQuestion, known: Known, radius: Fraction) -> Query | None:
    """Return the query for another class in a ball; or None if no input there suits the marks, nor then the record."""
    try:
        ball = question.box.with_bounds(*question.metric.ball(question.box, known.point, radius))
    except DomainError:
        return None
    return other_class(question.network, ball, known.label)


def _valid_ball_query(question: DistanceQuestion, known: Known, radius: Fraction) -> Query:
    if (query := ball_query(question, known, radius)) is None:
        raise ArithmeticError("a ball that holds a valid input was found empty")
    return query


def searched_again(question: DistanceQuestion, known: Known, radius: Fraction) -> Steps:
    """Return the steps for a lower bound whose search kept none."""
    query, tie = _valid_ball_query(question, known, radius), None
    if known.reached is not None and 0 < known.upper <= radius:
        query, tie = closer_than(query, question.metric, known.point, known.reached.distance), known.reached.limit
    if isinstance(answer := decide(depth_first, query, tie), tuple):
        raise ArithmeticError("an input of another class lies within a proved bound")
    return answer
