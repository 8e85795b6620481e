"""Claims that are ready to be decided: what each says, how it is asked, and what its result means for it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sdn_exact.errors import OptionError
from sdn_exact.formats.records import Records
from sdn_exact.model.numbers import Number, counted, length_or_share
from sdn_exact.model.row_names import is_file
from sdn_exact.runtime.work import Running, Work
from sdn_exact.shares.result import percent_text

VerdictName = Literal["holds", "violated", "undecided"]

_PRECISIONS = ("25%", "5%", "1%", "0.1%", "0.01%", "0.0001%")


class Answer(NamedTuple):
    """`result` is what the function that was asked returned."""

    verdict: VerdictName
    headline: str
    result: Any


@dataclass(frozen=True)
class Question(ABC):
    statement: str

    @abstractmethod
    def answer(self, running: Running) -> Answer: ...


@dataclass(frozen=True)
class Evident(Question):
    """A claim that holds by the way that the model is built, so that it has no result and no proof file."""

    reason: str

    def answer(self, running: Running) -> Answer:
        return Answer("holds", self.reason, None)


@dataclass(frozen=True)
class _Asked(Question):
    """`ask` takes the keywords of a long-running function."""

    ask: Callable[..., Any]

    def _proved(self, headline: str) -> str:
        """Return a headline's first words, such as "Fair", and then the claim as it was stated."""
        return f"{headline.partition(': ')[0]}: {self.statement[0].lower()}{self.statement[1:]}"


class VerdictQuestion(_Asked):
    def answer(self, running: Running) -> Answer:
        verdict = self.ask(**running)
        return Answer(verdict.verdict, self._proved(verdict.headline) if verdict else verdict.headline, verdict)


class FindingsQuestion(_Asked):
    def answer(self, running: Running) -> Answer:
        report = self.ask(**running)
        names: dict[str, VerdictName] = {"robust": "holds", "not_robust": "violated", "undecided": "undecided"}
        return Answer(names[report.verdict], f"{repr(report).splitlines()[0]}.", report)


@dataclass(frozen=True)
class RowsQuestion(_Asked):
    """`count` gives a result's numbers of records at which the claim holds and fails, and a sentence that says so."""

    rows: int
    allowed: int
    count: Callable[[Any], tuple[int, int, str]]

    def answer(self, running: Running) -> Answer:
        result = self.ask(**running)
        holding, failing, headline = self.count(result)
        verdict = _within(failing, self.rows - holding, 0, self.allowed)
        if holding == self.rows and not self.allowed:
            headline = self._proved(headline)
        elif self.allowed and failing:
            leads = {"holds": "Within the", "violated": "Over the", "undecided": "Perhaps over the"}
            headline = f"{leads[verdict]} {self.allowed:,} allowed: {headline.partition(': ')[2]}"
        return Answer(verdict, headline, result)


@dataclass(frozen=True)
class ShareQuestion(_Asked):
    """The share is bounded ever more closely, until the bounds lie on one side of each limit."""

    at_least: Fraction
    at_most: Fraction

    def answer(self, running: Running) -> Answer:
        clock = Work(timeout=running.get("timeout"))
        for precision in _PRECISIONS:
            share = self.ask(precision=precision, **running | Running(timeout=clock.remaining))
            verdict = _within(share.lower, share.upper, self.at_least, self.at_most)
            if verdict != "undecided" or not share.complete:
                break
        low, high = percent_text(share.lower, -1), percent_text(share.upper, 1)
        amount = low if low == high else f"from {low} to {high}"
        doubt = ", which does not decide the claim" if verdict == "undecided" else ""
        return Answer(verdict, f"The share is {amount}{doubt}.", share)


def _within(lower: Fraction | int, upper: Fraction | int, least: Fraction | int, most: Fraction | int) -> VerdictName:
    """Given proved bounds on a number, decide whether it lies from `least` to `most`."""
    if least <= lower and upper <= most:
        return "holds"
    return "violated" if upper < least or most < lower else "undecided"


def rows_question(
    words: str,
    ask: Callable[..., Any],
    records: Records,
    may_fail: Number,
    count: Callable[[Any], tuple[int, int, str]],
) -> Question:
    allowed = _allowed_failures(may_fail, len(records))
    which = f"all but at most {allowed:,}" if allowed else "each"
    source = f" in {Path(records.table.title).name}" if is_file(records) else ""
    statement = f"At {which} of the {counted(len(records), 'record')}{source}, {words}."
    return RowsQuestion(statement, ask, len(records), allowed, count)


def _allowed_failures(may_fail: Number, rows: int) -> int:
    amount, is_share = length_or_share(may_fail, "'may_fail'")
    if amount < 0 or not (is_share or amount.denominator == 1):
        raise OptionError(f"'may_fail' is {may_fail}. Give a whole number of records, or a percentage such as \"5%\".")
    return math.floor(amount * rows if is_share else amount)
