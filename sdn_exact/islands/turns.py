"""Sharing a run's time with climbing, which finds most islands early but can never rule one out."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterator

from sdn_exact.runtime.solvers import HIGHS, chosen_solver

_LONGEST_STEP = 0.3  # A longer one is mostly loading or compiling, which says nothing about the size of the job.
_FIRST_SECONDS, _EARLY_SECONDS = 1.0, 30.0
_FIRST_RATE, _EARLY_RATE, _LATER_RATE, _LATER_RATE_WITH_PARTS = 2.0, 1.0, 0.03, 0.3
_LONG_SECONDS = 30.0


class Turns:
    """Runs `steps` for some of the time that the main search takes, once that has taken `delay` seconds.

    A *rate* is the seconds that they get for each of the main search's. It falls as they go on; but less if the main
    search has several `parts`, since they can look at those that it has not come to. It is also cut while the main
    search seems near its end, which the caller tells by `finished_parts` and by the `share` done of the next part.
    """

    def __init__(self, steps: Iterator[None], delay: float, parts: int = 1) -> None:
        self._steps, self._parts = steps, parts
        self._delay = math.inf if chosen_solver() == HIGHS else delay  # Climbing has no plain form.
        self.finished_parts, self.share = 0, 0.0
        self._searched = self._spent = self._owed = 0.0
        self._progress = deque([(0.0, 0.0)])  # seconds searched and share done, over the later half of the search
        self._last = time.monotonic()

    def take(self, weight: float = 1.0) -> None:
        """Give the steps their due time, multiplied by `weight`. The main search calls this between its own steps."""
        seconds = min(time.monotonic() - self._last, _LONGEST_STEP)
        self._searched += seconds
        self._owed += min(seconds, max(0.0, self._searched - self._delay)) * self._rate * self._need() * weight
        self._pay()

    def take_all(self, seconds: float) -> None:
        """Give the steps this much time at once, in place of a main search."""
        self._owed = seconds
        self._pay()

    def _pay(self) -> None:
        self._last = time.monotonic()
        while self._owed > 0:
            for _ in self._steps:
                break
            else:
                return
            seconds, self._last = time.monotonic() - self._last, time.monotonic()
            self._owed, self._spent = self._owed - seconds, self._spent + seconds

    @property
    def _rate(self) -> float:
        if self._spent < _EARLY_SECONDS:
            return _FIRST_RATE if self._spent < _FIRST_SECONDS else _EARLY_RATE
        return _LATER_RATE if self._parts == 1 else _LATER_RATE_WITH_PARTS

    def _need(self) -> float:
        """Return 1 for a long search, and less for one whose recent pace would end it sooner.

        The easy parts of a domain are cleared first, so the pace since the start would flatter a long search.
        """
        done, progress = (self.finished_parts + self.share) / self._parts, self._progress
        progress.append((self._searched, done))
        while progress[1][0] < self._searched / 2:
            progress.popleft()
        then, done_then = progress[0]
        if done <= done_then:
            return 1.0
        return min(1.0, (1 - done) * (self._searched - then) / (done - done_then) / _LONG_SECONDS)
