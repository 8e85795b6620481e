"""The order of the work on a table: each cheap pass covers every record before a dearer one starts."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import count, islice

from sdn_exact.checker.batches import batched, spread
from sdn_exact.runtime.work import Work
from sdn_exact.specs.nearest.deciding import depth_first, side_by_side
from sdn_exact.specs.nearest.domain_circuit import DomainCircuits
from sdn_exact.specs.nearest.question import DistanceQuestion, Known
from sdn_exact.specs.nearest.screening import Screen
from sdn_exact.specs.nearest.search import DistanceSearch
from sdn_exact.specs.nearest.shortcut import Shortcut
from sdn_exact.specs.nearest.witnesses import with_first_witnesses
from sdn_solvers.stopping import TurnIsOver, for_a_turn, poll, turn_of

_Pass = Callable[[list[Known]], list[Known]]
_Batch = tuple[int, list[Known]]
"""Some consecutive records, after the place of the first."""

_SHORT_TURNS = ((0.25, 8), (2.0, 1))  # the seconds for each record, and the records in a batch
_LONG_TURN_SECONDS, _TURN_GROWTH = 2.0, 4
_FEW_INPUTS = 16
_MOST_AT_ONCE, _WEIGHTS_AT_ONCE = 256, 10**8


def settle(question: DistanceQuestion, records: dict[int, Known], work: Work) -> None:
    """Tighten the records' bounds in place until all are settled. They are true wherever a stop strikes."""
    weights = sum(stage.affine.width * stage.affine.matrix.shape[1] for stage in question.network.stages)
    size = max(1, min(_MOST_AT_ONCE, _WEIGHTS_AT_ONCE // (weights * (len(question.numeric) + 32))))
    circuits = DomainCircuits(question)
    _run_pass(question, records, Screen(circuits), size, "lower bounds", work)
    _run_pass(question, records, partial(with_first_witnesses, question), size, "upper bounds", work)
    for seconds, at_once in _SHORT_TURNS:  # With few records left, the workers do better to share each one's search.
        if len(_open_rows(question, records)) > (1 if at_once > 1 else 2 * work.workers):
            _run_pass(question, records, partial(_short_turns, circuits, seconds), at_once, "distances", work)
    for turn in count():
        if not (rows := _open_rows(question, records)):
            return
        turn_seconds = _LONG_TURN_SECONDS * _TURN_GROWTH**turn if work.timeout and len(rows) > 1 else math.inf
        for row in rows:
            _long_turn(question, records, row, turn_seconds, work)


def _run_pass(
    question: DistanceQuestion, records: dict[int, Known], function: _Pass, size: int, title: str, work: Work
) -> None:
    rows = _open_rows(question, records)
    results = _results(function, [records[row] for row in rows], size, work)
    with closing(results), work.bar(title, "records", len(rows)) as advance:
        for first, batch in results:
            records.update(zip(rows[first : first + len(batch)], batch))
            advance(len(batch))


def forked_batches(function: _Pass, records: Sequence[Known], size: int, workers: int) -> Generator[_Batch, None, None]:
    """Yield the function's results for each batch, in order.

    The work is mostly on Python's integers, so the workers are processes. They inherit what the first batch loaded.
    """
    batches = _batches(records, size)
    yield from (_apply(function, batch) for batch in islice(batches, 1))
    yield from spread(partial(_apply, function), ([batch] for batch in batches), workers)


def _results(function: _Pass, records: Sequence[Known], size: int, work: Work) -> Generator[_Batch, None, None]:
    if work.scheduler is None:
        return forked_batches(function, records, size, work.workers)
    return (result for _, result in work.run(_apply, function, _batches(records, size)))


def _batches(records: Sequence[Known], size: int) -> Iterator[_Batch]:
    return zip(count(0, size), batched(records, size))


def _apply(function: _Pass, batch: _Batch) -> _Batch:
    poll()
    return batch[0], function(batch[1])


def _open_rows(question: DistanceQuestion, records: dict[int, Known]) -> list[int]:
    return [row for row, known in records.items() if not known.is_settled(question)]


def _short_turns(circuits: DomainCircuits, seconds: float, records: list[Known]) -> list[Known]:
    """Give each record a moment, which settles most. A turn ends only between tasks, so that none is cut short."""
    question, found = circuits.question, []
    for known in records:
        engine = partial(depth_first, between_tasks=turn_of(seconds))
        circuit = None if question.keeps_steps else circuits[known.label]
        shortcut = None if circuit is None else Shortcut(question, known, circuit)
        search = DistanceSearch(question, known, engine, len(question.numeric) <= _FEW_INPUTS, shortcut)
        with suppress(TurnIsOver):
            search.run(is_short=True)
        found.append(search.known)
    return found


def _long_turn(question: DistanceQuestion, records: dict[int, Known], row: int, seconds: float, work: Work) -> None:
    hasty = work.timeout is None and len(question.numeric) <= _FEW_INPUTS
    search = DistanceSearch(question, records[row], partial(side_by_side, work), hasty)
    try:
        with for_a_turn(seconds):
            search.run()
    finally:
        records[row] = search.known
