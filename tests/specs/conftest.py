import pytest

from sdn_exact.specs.branch_and_bound import search, tasks
from sdn_exact.specs.record_search import RecordSearch


@pytest.fixture(params=["compiled", "exact"])
def engine(request, monkeypatch):
    """Run small problems through each half of the engine, with no sampling to find the answer first."""
    monkeypatch.setattr(search, "_EXACT_FIRST", 0 if request.param == "compiled" else 10**9)
    monkeypatch.setattr(search, "_SMALL_CIRCUIT", 10**9)
    monkeypatch.setattr(tasks, "best_sample", lambda *arguments: None)
    monkeypatch.setattr(RecordSearch, "_step", lambda _: None)
    return request.param
