"""Records with named fields."""

import sys

import pytest

from sdn_solvers.compiled import fingerprint
from sdn_solvers.filtered_search import search
from sdn_solvers.records import Record


class Counter(Record):
    count: int
    total: float
    is_full: bool


def test_a_record_of_an_array_changes_it_in_place():
    counters = Counter.from_columns(count=[1, 2], total=[0.5, 1.5])
    counters[1].is_full = True
    assert counters.tolist() == [(1, 0.5, False), (2, 1.5, True)]


def test_a_field_that_numpy_would_hide_is_refused():
    with pytest.raises(TypeError, match="size"):

        class Hidden(Record):
            size: int


def test_the_fingerprint_covers_the_records_of_a_kernels_state(monkeypatch):
    before = fingerprint(search.py_func)
    monkeypatch.setattr(sys.modules["sdn_solvers.filtered_state"].OpenSplit, "dtype", Counter.dtype)
    assert fingerprint(search.py_func) != before
