"""Running the cell stream and its checker, for the tests of both."""

import json

from sdn_exact.atlas.building import forms_on
from sdn_exact.checker.narrow_cells import check_narrow_cells
from sdn_exact.checker.stream import RecordReader
from sdn_exact.islands.cells.driver import cover_search_for
from sdn_exact.islands.cells.stream import CellStream
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import NarrowCells
from sdn_exact.runtime.work import Work


def question_about(network, radius, label=None, window=None, domain=None):
    return NarrowCells(PatternSystems(forms_on(network, domain)), Thresholds.read(radius, 0), label, window)


def new_stream(question, budget=None, **running):
    """A small `budget` cuts the search into many tasks, which postpone parts of regions."""
    forms, thresholds = question.systems.forms, question.thresholds
    if budget:
        search = cover_search_for(forms, thresholds, True)
        search.budget = search.regions.solves = budget
    work = Work(**{"workers": 1, "progress": False} | running)
    return CellStream(forms, thresholds, work, True, question.label, question.window)


def answered(question, budget=None, **running):
    """Return the cells, and the records as a file would hold them."""
    stream = new_stream(question, budget, **running)
    assert [cell for batch in stream.run() for cell in batch] == stream.cells
    assert stream.cleared == 1
    return stream.cells, json.loads(json.dumps([*stream.records()]))


def checked(question, records, workers=1):
    reader = RecordReader(records, workers)
    cells = check_narrow_cells(question, reader)
    assert reader.is_exhausted
    return cells


def proved_cells(question, budget=None):
    cells, records = answered(question, budget)
    assert checked(question, records) == cells
    return cells
