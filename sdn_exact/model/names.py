"""Inputs, outputs and classes given by name, by index or as a slice."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

from sdn_exact.errors import OptionError

Selection: TypeAlias = "int | str | slice | Iterable[Selection]"
"""Some inputs or outputs: indices, names or slices, also as text such as `"age,3,10:20"`."""

_Key = TypeVar("_Key")
_QUOTED_PREFIX = re.compile(r'("(?:[^"\\]|\\.)*")=')


def folded(name: str) -> str:
    """Return a name without what people do not see as a difference: letter case, outer spaces, composed accents."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def plain_word(cell: str) -> str:
    """Return a cell without its letter case and width, unprintable characters and a final full stop."""
    letters = "".join(filter(str.isprintable, " ".join(unicodedata.normalize("NFKC", cell).split())))
    return folded(letters).removesuffix(".")


def places(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Find each wanted name among `names`, at last without regard to case, spaces, dashes and a unit in brackets."""
    found: list[int | None] = [None] * len(wanted)
    spelling: Callable[[str], str]
    for spelling in (str, folded, bare, _as_exported):
        ours, theirs = [*map(spelling, wanted)], [*map(spelling, names)]
        our_counts, their_counts = Counter(ours), Counter(theirs)
        where = {name: index for index, name in enumerate(theirs) if their_counts[name] == our_counts[name] == 1}
        found = [where.get(name) if place is None else place for name, place in zip(ours, found)]
    return found


def bare(name: str) -> str:
    """Return a name without case, spaces, dashes and a unit in brackets."""
    return re.sub(r"(?<=\S)\s*[(\[][^\d(\[][^(\[]*[)\]]$|[\s_.-]", "", folded(name))


def _as_exported(name: str) -> str:
    """skl2onnx writes _ for every sign in a column's name."""
    return re.sub(r"[^\w+]", "_", name).lstrip("_")


def suggestion(text: str, known: Iterable[str], question: str = "Did you mean {!r:.80}? ") -> str:
    """Ask whether the nearest of some names was meant, if any is near."""
    import difflib

    spellings = {folded(name)[:80]: name for name in known}
    nearest = difflib.get_close_matches(folded(text)[:80], spellings, n=1)
    return question.format(spellings[nearest[0]]) if nearest else ""


def category_prefix(column: str) -> str:
    """Return how the names of a column's one-hot inputs start. Quotes show where a name that holds = ends."""
    return (json.dumps(column, ensure_ascii=False) if re.search('^"|=|^$', column) else column) + "="


def split_category(name: str) -> tuple[str, str] | None:
    """Return the column and the category of an input called `column=category`; the inverse of `category_prefix`."""
    if quoted := _QUOTED_PREFIX.match(name):
        with suppress(ValueError):
            if category_prefix(column := json.loads(quoted[1])) == quoted[0]:
                return column, name[quoted.end() :]
    column, sign, category = name.partition("=")
    return (column, category) if column and sign else None


def index_of(item: int | str, names: Sequence[str] | None, count: int, what: str) -> int:
    """Return the index of an input, output or class given by name or by index. A name wins over a numeral."""
    return Names(names, count, what).index(item)


def indices_of(items: Any, names: Sequence[str] | None, count: int, what: str) -> list[int]:
    """Like `index_of`, for a list or text such as `age,3,10:20`. A slice leaves out its end, as in Python."""
    return Names(names, count, what).indices(items)


class Names:
    """Finds `count` inputs, outputs, classes or columns, as `what` calls them, each in constant time.

    Among inputs, the name of a column of categories or of one of the `groups` stands for all its inputs.
    """

    def __init__(
        self, names: Sequence[str] | None, count: int, what: str, groups: Mapping[str, Sequence[int]] | None = None
    ) -> None:
        self.names, self.count, self.what, self.groups = names or (), count, what, groups or {}

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _places(self.names)

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        return _places(map(folded, self.names))

    @cached_property
    def _columns(self) -> dict[str, Sequence[int]]:
        if self.what != "input":
            return {}
        found = _places(column[0] if (column := split_category(name)) else None for name in self.names)
        return {name: members for name, members in found.items() if name is not None} | {**self.groups}

    @cached_property
    def _columns_alike(self) -> dict[str, list[int]]:
        return _places(map(folded, self._columns))

    def index(self, item: int | str) -> int:
        if isinstance(item, str) and self.names:
            if len(self._exact.get(item, ())) > 1:
                raise OptionError(f"More than one {self.what} is called {item!r:.80}. Rename them, or give an index.")
            if len(found := self._exact.get(item) or self._alike.get(folded(item), [])) == 1:
                return found[0]
        pattern = r"x?(\d{1,18})" if self.what == "input" and not self.names else r"(\d{1,18})"
        numeral = re.fullmatch(pattern, str(item).strip())
        if numeral and int(numeral[1]) < self.count:
            return int(numeral[1])
        raise self._unknown(item)

    def indices(self, items: Any) -> list[int]:
        if isinstance(items, slice):
            return self._sliced(items)
        if isinstance(items, str) and items not in self._exact:
            if members := self.group(items):
                return members
            if "," in items and folded(items) not in self._alike:
                return self.indices(items.split(","))
            if items.count(":") == 1 and folded(items) not in self._alike:
                return self._sliced(slice(*(end.strip() or None for end in items.split(":"))))
        if isinstance(items, Iterable) and not isinstance(items, str):
            return [index for item in items for index in self.indices(item)]
        return [self.index(items)]

    def group(self, text: str) -> list[int]:
        """Return the inputs of the column of categories with this name, or none. An input's own name comes first."""
        if text in self._exact:
            return []
        if text in self._columns:
            return [*self._columns[text]]
        alike = () if folded(text) in self._alike else self._columns_alike.get(folded(text), ())
        return [*[*self._columns.values()][alike[0]]] if len(alike) == 1 else []

    def _sliced(self, items: slice) -> list[int]:
        start = None if items.start is None else self.index(items.start)
        is_to_the_end = items.stop is None or str(items.stop) == str(self.count)
        chosen = list(range(self.count)[start : None if is_to_the_end else self.index(items.stop) : items.step])
        if not chosen:
            raise OptionError(
                f"The slice {items.start}:{items.stop} holds no {self.what}. Its end is left out: raise it."
            )
        return chosen

    def _unknown(self, item: int | str) -> OptionError:
        if members := self.group(str(item)):
            return OptionError(
                f"{item} is a column of categories, and this needs one number. "
                f"Choose another input, or one category's, such as {self.names[members[-1]]!r:.80}."
            )
        column_of = {i: name for name, members in self._columns.items() if members[1:] for i in members}
        short = [*dict.fromkeys(column_of.get(i, name) for i, name in enumerate(self.names))]
        known = f", or one of {', '.join(short[:12])}{', …' if len(short) > 12 else ''}" if short else ""
        is_word = isinstance(item, str) and not item.strip().isdecimal()
        hint = suggestion(str(item), [*self.names, *short]) if is_word else ""
        return OptionError(
            f"There is no {self.what} {item!r:.80}. {hint}Give an index from 0 to {self.count - 1}{known}."
        )


def _places(keys: Iterable[_Key]) -> dict[_Key, list[int]]:
    found: dict[_Key, list[int]] = {}
    for index, key in enumerate(keys):
        found.setdefault(key, []).append(index)
    return found
