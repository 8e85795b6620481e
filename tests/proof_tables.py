"""A proof's tables as plain lists, for tests to read and damage."""

import copy

import numpy as np

from sdn_exact.obligations.packing import unpacked, unpacked_array
from sdn_exact.proofs.records import words

TABLES = {"regions", "edges", "cells", "corners", "links", "trees", "crossings"}


def _column(stated):
    if not (isinstance(stated, dict) and "lengths" in stated):
        return unpacked(stated)
    return [*map(words, np.split(unpacked_array(stated["words"]), np.cumsum(unpacked(stated["lengths"]))[:-1]))]


def spelled_out(record):
    """Return a copy of a record, with any table in it unpacked."""
    (name, table), *_ = record.items()
    if name not in TABLES or not isinstance(table, dict):
        return copy.deepcopy(record)
    return {name: [*map(list, zip(*map(_column, table["columns"])))] if "columns" in table else _column(table)}
