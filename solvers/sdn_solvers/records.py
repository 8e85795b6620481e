"""Mutable state with named fields, which Python and kernels share: NumPy records, declared like dataclasses."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from sdn_solvers.matrix import Array

_FIELD_TYPES = {int: np.int64, float: np.float64, bool: np.bool_}


class Record:
    """A subclass declares `int`, `float` and `bool` fields by annotation, and is itself never instantiated.

    A field of one record is read and written as `record.name`, and that of a whole array as `array["name"]`.

    Examples
    --------
    >>> class Interval(Record):
    ...     low: int
    ...     high: int
    >>> intervals = Interval.array([(0, 1), (2, 3)])
    >>> intervals[1].high = 5
    >>> intervals["high"].tolist()
    [1, 5]
    """

    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        fields = inspect.get_annotations(cls, eval_str=True)
        if hidden := [name for name in fields if hasattr(np.record, name)]:
            raise TypeError(f"Outside kernels, NumPy's own attributes would hide the fields {hidden}. Rename them.")
        layout = np.dtype([(name, _FIELD_TYPES[kind]) for name, kind in fields.items()], align=True)
        cls.dtype = np.dtype((np.record, layout))

    @classmethod
    def new(cls, **values: float) -> Self:
        """Return one record, which a kernel can change in place. Fields that are not given are zero."""
        record = cls.zeros(1)[0]
        for name, value in values.items():
            record[name] = value
        return record

    @classmethod
    def zeros(cls, count: int) -> Array:
        return np.zeros(count, cls.dtype)

    @classmethod
    def array(cls, rows: Iterable[tuple[Any, ...]]) -> Array:
        """Return an array of records, from tuples in the order of the fields."""
        return np.array(list(rows), cls.dtype)

    @classmethod
    def from_columns(cls, **columns: Any) -> Array:
        """Return an array of records, from a sequence for each field."""
        records = cls.zeros(len(next(iter(columns.values()))))
        for name, column in columns.items():
            records[name] = column
        return records
