"""Workers never change the answer."""

import multiprocessing
import os
import signal
import threading

import pytest

from sdn_exact.checker.batches import spread
from sdn_exact.runtime.fork_pool import ForkPool


@pytest.mark.parametrize("fatal", [{3}, set(range(40))], ids=["one", "all"])
def test_a_dead_worker_does_not_change_the_answer(fatal):
    parent = os.getpid()

    def square(number):
        if number in fatal and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2

    assert list(spread(square, [[n, n + 1] for n in range(0, 40, 2)], 2)) == [n**2 for n in range(40)]


def test_an_interrupt_does_not_wait_for_the_workers(request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    parent, before = os.getpid(), multiprocessing.active_children()

    def endless(number):
        if number == 1:
            os.kill(parent, signal.SIGINT)
        threading.Event().wait()

    with pytest.raises(KeyboardInterrupt):
        list(spread(endless, [[n] for n in range(9)], 2))
    assert multiprocessing.active_children() == before


@pytest.mark.parametrize("workers", [1, 2])
def test_a_short_record_does_not_end_a_check_early(workers):
    with pytest.raises(RuntimeError):
        list(spread(lambda words: next(iter(words)), [[[1]], [[]], [[2]]], workers))


def test_what_the_pool_leaves_out_is_done_again(monkeypatch):
    results = ForkPool.results
    monkeypatch.setattr(ForkPool, "results", lambda pool, number: results(pool, number)[1:])
    assert list(spread(abs, [[-n, -n - 1] for n in range(0, 40, 2)], 2)) == list(range(40))
