"""A domain in words: side by side, or column by column if it has categories."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import groupby

from sdn_exact.model.columns import Column, named_groups
from sdn_exact.model.wording import listed, name_text

_FEW_CATEGORIES = 4
_Sides = Sequence[tuple[Fraction, Fraction]]


def sides_text(sides: _Sides, write: Callable[[Fraction], str], most: int | None) -> str:
    """Write a product of intervals, with a run of equal ones as a power."""
    runs = [(_side(*ends, write), len(list(equal))) for ends, equal in groupby(sides)]
    return listed([side if count == 1 else f"{side}^{count}" for side, count in runs], " × ", most)


def has_column_text(columns: Sequence[Column], names: Sequence[str], sides: _Sides) -> bool:
    """Tell whether each group has a column's name, and bounds that say no more than which categories it allows."""
    groups = [column for column in columns if column.categories]
    is_named = [*named_groups(names, [column.inputs for column in groups])] == groups
    return bool(groups) and is_named and all({*sides[i]} <= {0, 1} for column in groups for i in column.inputs)


def number_text(name: str, side: tuple[Fraction, Fraction], write: Callable[[Fraction], str]) -> str:
    return f"{name} in {_side(*side, write)}"


def category_text(column: Column, options: Sequence[int], most: int | None) -> str:
    """Write the categories that a column may take. Given `most`, many are counted if none is left out."""
    if most is not None and _FEW_CATEGORIES < len(options) == len(column.inputs):
        return f"{name_text(column.name)} in {{all {len(options)} categories}}"
    allowed = {*options}
    kept = [_word(category) for category, i in zip(column.categories, column.inputs) if i in allowed]
    return f"{name_text(column.name)} in {{{listed(kept, ', ', most)}}}"


def _word(category: str) -> str:
    return category if re.fullmatch(r"[A-Za-z][\w-]*", category, re.ASCII) else name_text(category)


def _side(low: Fraction, high: Fraction, write: Callable[[Fraction], str]) -> str:
    return f"{{{write(low)}}}" if low == high else f"[{write(low)}, {write(high)}]"
