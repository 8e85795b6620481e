"""Clearing slices ahead of their turn, on several cores.

Most of a quick slice's time goes to its exact circuit, which holds the GIL. So the workers are processes.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, tee

from sdn_exact.checker.batches import spread
from sdn_exact.errors import Stopped
from sdn_exact.model.categories import Choice, Choices
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Network
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import Work

_SECONDS_ALONE = 1.0
_SECONDS_A_SLICE = 0.4  # A timeout cannot strike while a worker is awaited.
_SPARE_MISSES = 32


def cleared_ahead(
    network: Network, choices: Choices, order: Iterator[Choice], thresholds: Thresholds, work: Work
) -> Generator[tuple[Choice, bool], None, None]:
    """Yield each choice in order, with whether a worker has shown that its slice holds no island.

    The first are left to the caller, so that the workers inherit its kernels. So are all the rest, if they clear few.
    """
    if network.continuous and thresholds.radius and work.workers > 1 and work.scheduler is None:
        for choice in order:
            yield choice, False
            if work.elapsed > _SECONDS_ALONE:
                break
        order, ahead = tee(order)
        test, spare = partial(_has_no_site, network, choices, thresholds), _SPARE_MISSES
        with closing(spread(test, ([choice] for choice in ahead), work.workers)) as answers:
            for is_clear, choice in zip(answers, order):
                yield choice, is_clear
                spare = min(spare + 1, _SPARE_MISSES) if is_clear else spare - 1
                if not spare:
                    break
        del ahead, answers  # Or every later choice would be stored for them.
    yield from ((choice, False) for choice in order)


def _has_no_site(network: Network, choices: Choices, thresholds: Thresholds, choice: Choice) -> bool:
    """Return True only if the search over peaks soon ends for every class, and names no place for an island."""
    from sdn_exact.islands.peaks.search import PeakSearch

    forms, work = Forms(network, choices.slice(choice).relaxed()), Work(1, _SECONDS_A_SLICE, progress=False)
    searches = (PeakSearch(forms, thresholds, label, work, False).run() for label in range(network.classes))
    try:
        with work.timed():
            return not any(map(any, chain.from_iterable(searches)))
    except Stopped:
        return False
