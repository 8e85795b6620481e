"""Inputs, outputs and classes given by name, by index or as a slice."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from sdn_exact.errors import OptionError

Selection: TypeAlias = "int | str | slice | Iterable[Selection]"
"""Some inputs or outputs: indices, names or slices, also as text such as `"age,3,10:20"`."""


def folded(name: str) -> str:
    """Return a name without what people do not see as a difference: letter case, outer spaces, composed accents."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def places(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Find each wanted name among `names`, at last without regard to case, spaces, dashes and a unit in brackets."""
    found: list[int | None] = [None] * len(wanted)
    spelling: Callable[[str], str]
    for spelling in (str, folded, bare):
        ours, theirs = [*map(spelling, wanted)], [*map(spelling, names)]
        our_counts, their_counts = Counter(ours), Counter(theirs)
        where = {name: index for index, name in enumerate(theirs) if their_counts[name] == our_counts[name] == 1}
        found = [where.get(name) if place is None else place for name, place in zip(ours, found)]
    return found


def bare(name: str) -> str:
    """Return a name without case, spaces, dashes and a unit in brackets."""
    return re.sub(r"(?<=\S)\s*[(\[][^\d(\[][^(\[]*[)\]]$|[\s_.-]", "", folded(name))


def suggestion(text: str, known: Iterable[str], question: str = "Did you mean {!r:.80}? ") -> str:
    """Ask whether the nearest of some names was meant, if any is near."""
    import difflib

    spellings = {folded(name)[:80]: name for name in known}
    nearest = difflib.get_close_matches(folded(text)[:80], spellings, n=1)
    return question.format(spellings[nearest[0]]) if nearest else ""


def category_prefix(column: str) -> str:
    """Return how the names of a column's one-hot inputs start. Quotes show where a name that holds = ends."""
    return (json.dumps(column, ensure_ascii=False) if re.search('^"|=|^$', column) else column) + "="


def index_of(item: int | str, names: Sequence[str] | None, count: int, what: str) -> int:
    """Return the index of an input, output or class given by name or by index. A name wins over a numeral."""
    if isinstance(item, str) and names:
        if names.count(item) > 1:
            raise OptionError(f"More than one {what} is called {item!r:.80}. Rename them, or give an index.")
        if item in names:
            return list(names).index(item)
        alike = [index for index, name in enumerate(names) if folded(name) == folded(item)]
        if len(alike) == 1:
            return alike[0]
    numeral = re.fullmatch(r"x?(\d{1,18})" if what == "input" and not names else r"(\d{1,18})", str(item).strip())
    if numeral and int(numeral[1]) < count:
        return int(numeral[1])
    raise _unknown(item, names or (), count, what)


def indices_of(
    items: Any, names: Sequence[str] | None, count: int, what: str, groups: Mapping[str, Sequence[int]] | None = None
) -> list[int]:
    """Like `index_of`, for a list or text such as `age,3,10:20`. A slice leaves out its end, as in Python.

    The name of a column of categories, or of one of the `groups`, stands for all its inputs.
    """
    if isinstance(items, slice):
        start = None if items.start is None else index_of(items.start, names, count, what)
        is_to_the_end = items.stop is None or str(items.stop) == str(count)
        stop = None if is_to_the_end else index_of(items.stop, names, count, what)
        chosen = list(range(count)[start : stop : items.step])
        if not chosen:
            raise OptionError(f"The slice {items.start}:{items.stop} holds no {what}. Its end is left out: raise it.")
        return chosen
    if isinstance(items, str) and items not in (names or ()):
        if what == "input" and (members := group_called(items, names or (), groups or {})):
            return members
        if re.search("[,:]", items) and folded(items) not in map(folded, names or ()):
            if "," in items:
                return indices_of(items.split(","), names, count, what, groups)
            if items.count(":") == 1:
                return indices_of(slice(*(end.strip() or None for end in items.split(":"))), names, count, what)
    if isinstance(items, Iterable) and not isinstance(items, str):
        return [index for item in items for index in indices_of(item, names, count, what, groups)]
    return [index_of(items, names, count, what)]


def group_called(text: str, names: Sequence[str], groups: Mapping[str, Sequence[int]]) -> list[int]:
    """Return the inputs of the column of categories with this name, or none. An input's own name comes first."""
    spelling: Callable[[str], str]
    for spelling in (str, folded):
        if spelling(text) in map(spelling, names):
            return []
        if len(alike := [group for name, group in groups.items() if spelling(name) == spelling(text)]) == 1:
            return list(alike[0])
        prefix = spelling(category_prefix(spelling(text)))
        members = [i for i, name in enumerate(names) if "=" in name and spelling(name).startswith(prefix)]
        if len({names[i][: len(prefix)] for i in members}) == 1:
            return members
    return []


def _unknown(item: int | str, names: Sequence[str], count: int, what: str) -> OptionError:
    if what == "input" and (members := group_called(str(item), names, {})):
        return OptionError(
            f"{item} is a column of categories, and this needs one number. "
            f"Choose another input, or one category's, such as {names[members[-1]]!r:.80}."
        )
    short = [*dict.fromkeys(name.partition("=")[0] for name in names)] if what == "input" else names
    known = f", or one of {', '.join(short[:12])}{', …' if len(short) > 12 else ''}" if names else ""
    hint = suggestion(item, [*names, *short]) if isinstance(item, str) and not item.strip().isdecimal() else ""
    return OptionError(f"There is no {what} {item!r:.80}. {hint}Give an index from 0 to {count - 1}{known}.")
