"""Deciding many claims about one model, within one timeout."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Unpack

from sdn_exact.assessment.claims_file import ClaimsFile
from sdn_exact.assessment.kinds import question_of
from sdn_exact.assessment.outcome import Outcome
from sdn_exact.assessment.questions import Answer, Question
from sdn_exact.assessment.requirement import Requirement
from sdn_exact.assessment.result import Assessment
from sdn_exact.assessment.setting import Setting
from sdn_exact.errors import InputError, OptionError
from sdn_exact.formats.records import Rows
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact, to_float
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.work import INTERRUPTED, STOPS, Running, Work, stop_reason
from sdn_exact.specs.statements import Specification

Stated = Specification | Requirement
Blame = Callable[[int], AbstractContextManager[None]]
"""From a claim's index, a block that says in any error which claim it is about."""


class _Ready(NamedTuple):
    name: str | None
    question: Question
    narrowing: str
    timeout: float | None

    def outcome(self, answer: Answer, seconds: float) -> Outcome:
        statement = self.question.statement + self.narrowing
        is_said = self.name is None and answer.verdict != "holds"  # The statement then comes first, as the name.
        headline = answer.headline + ("" if is_said else self.narrowing)
        return Outcome(str(self.name or statement), statement, answer.verdict, headline, answer.result, seconds)


def assess(
    network: Network,
    claims: Iterable[Stated] | Mapping[str, Stated],
    domain: Domain | None = None,
    *,
    data: Rows | None = None,
    title: str | None = None,
    **running: Unpack[Running],
) -> Assessment:
    """Decide any number of claims about a network, for a report.

    Parameters
    ----------
    network : Network
    claims : list or dict
        Each is a `Specification` or a `Requirement`. A dict gives their names.
    domain : Box, optional
        Default: the one stored in the network.
    data : path, DataFrame or array, optional
        Records from which to seek counterexamples first.
    title : str, optional
        The report's heading.
    **running
        `workers`, `timeout`, `scheduler` and `progress`, as for `prove`. The claims share the timeout.

    Returns
    -------
    Assessment
        True iff every claim holds.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> report = sx.assess(double, {"Rises": sx.Monotone(0), "Gentle": sx.Lipschitz(1)})
    >>> [(one.name, one.verdict) for one in report.outcomes]
    [('Rises', 'holds'), ('Gentle', 'violated')]
    """
    if not isinstance(network, Network):
        raise OptionError(f"Expected a Network, not a {type(network).__name__}. For a claims file, call assess_file.")
    claims = [claims] if isinstance(claims, Specification | Requirement | str) else claims
    named = claims.items() if isinstance(claims, Mapping) else ((None, claim) for claim in claims)
    if not (requirements := [_requirement(claim, name) for name, claim in named]):
        raise OptionError("There is no claim. Give a list, such as [sx.Monotone('income')].")
    setting, work = Setting(network, domain, {}, data), Work(**running)
    return Assessment(title, network, domain, _outcomes(requirements, setting, work, _numbered), {})


def assess_file(path: PathLike, **running: Unpack[Running]) -> Assessment:
    """Decide the claims of a claims file, as `sdn-exact test` does.

    Parameters
    ----------
    path : str or path
        A TOML file with a model, its domain and the claims.
    **running
        As for `assess`.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> sx.save(sx.example(), "coast.safetensors")
    >>> with open("claims.toml", "w") as file:
    ...     print('model = "coast.safetensors"', "[[claim]]", 'kind = "verify"', sep="\\n", file=file)
    >>> sx.assess_file("claims.toml").verdict
    'violated'
    """
    work = Work(**running)
    with Work(timeout=work.overtime).timed():
        file = ClaimsFile(path)
    return assess_claims(file, work)


def assess_claims(file: ClaimsFile, work: Work) -> Assessment:
    outcomes = _outcomes(file.requirements, file.setting, work, lambda number: file.toml.blaming(*file.place(number)))
    title = None if file.title is None else str(file.title)
    return Assessment(title, file.setting.network, file.setting.domain, outcomes, file.hashes)


def _requirement(claim: Any, name: str | None) -> Requirement:
    if isinstance(claim, Requirement):
        return Requirement(claim.kind, name or claim.name, **claim.settings)
    if not isinstance(claim, Specification | str):
        raise OptionError(f"{claim!r:.60} is no claim. Give a specification, such as sx.Fair('sex'), or a Requirement.")
    return Requirement(claim, name)


@contextmanager
def _numbered(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"Claim {number + 1}: {error}") from None


def _ready(requirement: Requirement, setting: Setting) -> _Ready:
    keys = {key.rstrip("_"): value for key, value in requirement.settings.items()}
    own, seconds = setting.narrowed(keys.pop("fix", None), keys.pop("range", None)), keys.pop("timeout", None)
    timeout = Work(timeout=None if seconds is None else to_float(exact(seconds, "'timeout'"))).timeout
    narrowing = own.narrowing(setting)
    narrowing += " No record is left out for that." if narrowing and "rows" in keys else ""
    return _Ready(requirement.name, question_of(requirement.kind, keys, own), narrowing, timeout)


def _outcomes(requirements: list[Requirement], setting: Setting, work: Work, blame: Blame) -> tuple[Outcome, ...]:
    """Each claim gets an equal share of the time left. Those that run out try again if far more is left over."""
    claims = []
    with Work(timeout=work.overtime).timed():
        for number, requirement in enumerate(requirements):
            with blame(number):
                claims.append(_ready(requirement, setting))
    answers = dict.fromkeys(range(len(claims)), (Answer("undecided", INTERRUPTED, None), 0.0))
    waiting = [*answers]
    while waiting:
        number = waiting.pop(0)
        claim, (_, spent) = claims[number], answers[number]
        fair_share = work.remaining and work.remaining / (len(waiting) + 1)
        seconds = min(filter(None, (fair_share, claim.timeout)), default=None)
        if spent and seconds and seconds < 2 * spent:
            continue
        with blame(number):
            answer, took = _answered(claim.question, work, seconds)
        answers[number] = answer, took + spent
        if INTERRUPTED in f"{answer.headline} {answer.result}":
            break
        if answer.verdict == "undecided" and seconds and seconds != claim.timeout and took >= seconds:
            waiting.append(number)
    return tuple(claim.outcome(*answers[number]) for number, claim in enumerate(claims))


def _answered(question: Question, work: Work, seconds: float | None) -> tuple[Answer, float]:
    started = time.monotonic()
    try:
        answer = question.answer(
            Running(workers=work.workers, timeout=seconds, scheduler=work.scheduler, progress=work.progress)
        )
    except STOPS as stop:
        answer = Answer("undecided", stop_reason(stop), None)
    return answer, time.monotonic() - started
