"""Sharing a run's time with climbing, which finds most islands early but can never rule one out."""

from __future__ import annotations

import time
from collections.abc import Iterator

_LONGEST_STEP = 0.3  # A longer one is mostly loading or compiling, which says nothing about the size of the job.
_FIRST_SECONDS, _EARLY_SECONDS = 1.0, 10.0
_FIRST_RATE, _EARLY_RATE, _LATER_RATE = 2.0, 0.4, 0.03


class Turns:
    """Runs `steps` for some of the time that the main search takes, once that has taken `delay` seconds.

    A *rate* is the seconds that they get for each of the main search's. It falls as they go on, to `least_rate`.
    """

    def __init__(self, steps: Iterator[None], delay: float, least_rate: float = _LATER_RATE) -> None:
        self._steps, self._delay, self._least_rate = steps, delay, least_rate
        self._spent = self._owed = 0.0
        self._last = time.monotonic()

    def take(self, weight: float = 1.0) -> None:
        """Give the steps their due time, multiplied by `weight`. The main search calls this between its own steps."""
        seconds = min(time.monotonic() - self._last, _LONGEST_STEP)
        self._owed += max(0.0, seconds - self._delay) * self._rate * weight
        self._delay = max(0.0, self._delay - seconds)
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
        if self._spent < _FIRST_SECONDS:
            return _FIRST_RATE
        return _EARLY_RATE if self._spent < _EARLY_SECONDS else self._least_rate
