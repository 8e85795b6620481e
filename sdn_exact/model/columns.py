"""The columns of a raw table. A number is one input, and a category is a one-hot group with an input for each value.

The inputs of a group are called `column=category`. So names and marks alone say what a domain's columns are, and
whatever keeps those, such as a file or a proof, keeps the columns.
"""

from __future__ import annotations

import os
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from sdn_exact.errors import DomainError, InputError
from sdn_exact.model.names import category_prefix, folded, plain_word, split_category, suggestion
from sdn_exact.model.numbers import exact
from sdn_exact.model.wording import listed

_SHOWN_CATEGORIES = 12
_MISSING = frozenset(["", "na", "n/a", "#na", "#n/a", "<na>", "nan", "nat", "null", "none"])


@dataclass(frozen=True)
class Column:
    """One column of the table that a network reads.

    Attributes
    ----------
    name : str
    inputs : tuple of int
        One for a number, one for each category, or none for a column that the model ignores.
    categories : tuple of str
        Empty for a number.
    fills : tuple of pairs
        Cells that the model itself replaces, each with the number or category that it puts there. `""` stands for a
        missing cell.

    Examples
    --------
    >>> sx.Box(0, [90, 1, 1], ["age", "sex=f", "sex=m"], one_hot=["sex"]).columns[1]
    Column(name='sex', inputs=(1, 2), categories=('f', 'm'), fills=())
    """

    name: str
    inputs: tuple[int, ...]
    categories: tuple[str, ...] = ()
    fills: tuple[tuple[str, Fraction | str], ...] = ()

    @property
    def input_names(self) -> list[str]:
        """What an import calls the column's inputs."""
        if self.categories:
            return [category_prefix(self.name) + category for category in self.categories]
        return [self.name for _ in self.inputs]

    def find(self, value: Any) -> int | None:
        """Return the place of the category that a cell means, or None. Its very spelling wins over any other.

        Parameters
        ----------
        value : str, number, bool or None
        """
        text = cell_text(value)
        as_typed, trimmed, *looser = self._places
        for key, places in ((text, as_typed), (_trimmed(text), trimmed)):
            if key in places:
                return places[key]
        if (fill := self.fill(text)) is not None:
            return as_typed.get(fill)
        if is_missing(text):
            return None
        keys = (spelling(text) for spelling in _LOOSE_SPELLINGS)
        return next((places[key] for key, places in zip(keys, looser) if key in places), None)

    def place(self, value: Any) -> int:
        """Like `find`, but refuse a value that is no category.

        Parameters
        ----------
        value : str, number, bool or None
        """
        place = self.find(value)
        if place is None:
            raise DomainError(f"{self.name} has no category {cell_text(value)!r:.80}. {self.remedy(cell_text(value))}")
        return place

    def remedy(self, text: str) -> str:
        """Say what to write in place of an unknown category.

        Parameters
        ----------
        text : str
        """
        known = listed([f"{category!r:.60}" for category in self.categories], ", ", _SHOWN_CATEGORIES)
        return f"{suggestion(text, self.categories)}Give one of {known}."

    def fill(self, text: str) -> Fraction | str | None:
        """Return what the model puts in place of a cell, or None if it leaves it.

        Parameters
        ----------
        text : str
        """
        for cell, value in self.fills:
            if cell.strip() == text.strip() or (cell == "" and is_missing(text)):
                return value
        return None

    def value(self, point: Sequence[Fraction]) -> Fraction | str | None:
        """Return the column's number or category at a point, or None if its inputs are not one-hot there.

        Parameters
        ----------
        point : sequence of Fraction
        """
        if not self.categories:
            return point[self.inputs[0]]
        chosen = [(category, point[i]) for category, i in zip(self.categories, self.inputs) if point[i]]
        return chosen[0][0] if len(chosen) == 1 and chosen[0][1] == 1 else None

    @cached_property
    def _places(self) -> list[dict[Any, int | None]]:
        """Each category's place by ever looser spellings. A spelling that two categories share means neither."""
        tables = []
        for spelling in (str, _trimmed, *_LOOSE_SPELLINGS):
            keys = [*map(spelling, self.categories)]
            counts = Counter(keys)
            tables.append({key: n if counts[key] == 1 else None for n, key in enumerate(keys) if key is not None})
        return tables


def cell_text(value: Any) -> str:
    """Write a cell of a DataFrame, or an encoder's category, as a file would hold it."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def is_missing(text: str) -> bool:
    """Tell whether a cell is empty, or spelled as pandas and spreadsheets write that it has no value."""
    return folded(text) in _MISSING


def columns_of(names: Sequence[str], groups: Sequence[Sequence[int]]) -> tuple[Column, ...]:
    """Return a column for each one-hot group and each other input, in the order of their first inputs."""
    columns, taken, grouped = [], set(names), set[int]()
    for group, column in zip(groups, named_groups(names, groups)):
        if column is None or column.name in taken:
            members = [names[i] for i in group]
            name = "/".join(members if len(members) <= 3 else [members[0], "…", members[-1]])
            while name in taken:
                name += "'"
            column = Column(name, tuple(group), tuple(members))
        columns.append(column)
        taken.add(column.name)
        grouped.update(group)
    columns += [Column(name, (i,)) for i, name in enumerate(names) if i not in grouped]
    return tuple(sorted(columns, key=lambda column: min(column.inputs)))


def input_names_of(columns: Iterable[Column]) -> tuple[str, ...]:
    """Return the names of the inputs that some columns, which are in their order, become."""
    return tuple(name for column in columns for name in column.input_names)


def named_groups(names: Sequence[str], groups: Iterable[Sequence[int]]) -> Iterator[Column | None]:
    """Yield the column of each group of inputs called `sex=f` and `sex=m`, or `sex_f` and `sex_m`, and else None.

    No input outside the group may be called so, since it would seem to be a category too.
    """
    ordered = sorted(names)
    for group in groups:
        common = os.path.commonprefix([names[i] for i in group])  # noqa: RUF071 - These are no paths.
        name, rest = split_category(common) or common.rpartition("_")[::2]
        prefix = common.removesuffix(rest)
        after = bisect_left(ordered, prefix) + len(group)
        is_named = (name or "=" in prefix) and not any(other.startswith(prefix) for other in ordered[after : after + 1])
        yield Column(name, tuple(group), tuple(names[i].removeprefix(prefix) for i in group)) if is_named else None


def _trimmed(text: str) -> str:
    """Return a text as the reader of tables gives it."""
    return unicodedata.normalize("NFC", text).replace("\t", " ").replace("\n", " ").strip()


def _number(text: str) -> Fraction | None:
    try:
        return exact({"true": "1", "false": "0"}.get(folded(text), text)) if "/" not in text else None
    except InputError:
        return None


_LOOSE_SPELLINGS: tuple[Callable[[str], Any], ...] = (folded, _number, plain_word)
