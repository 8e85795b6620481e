"""Inputs, outputs and classes given by name, by index or as a slice."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from sdn_exact.errors import OptionError

Selection: TypeAlias = "int | str | slice | Iterable[Selection]"
"""Some inputs or outputs: indices, names or slices, also as text such as `"age,3,10:20"`."""


def folded(name: str) -> str:
    """Return a name without what people do not see as a difference: letter case, outer spaces, composed accents."""
    return unicodedata.normalize("NFC", name).strip().casefold()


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
    known = f", or one of {', '.join(names[:12])}{', …' if len(names) > 12 else ''}" if names else ""
    raise OptionError(f"There is no {what} {item!r:.80}. Give an index from 0 to {count - 1}{known}.")


def indices_of(items: Any, names: Sequence[str] | None, count: int, what: str) -> list[int]:
    """Like `index_of`, for a list or text such as `age,3,10:20`. A slice leaves out its end, as in Python."""
    if isinstance(items, slice):
        start = None if items.start is None else index_of(items.start, names, count, what)
        is_to_the_end = items.stop is None or str(items.stop) == str(count)
        stop = None if is_to_the_end else index_of(items.stop, names, count, what)
        chosen = list(range(count)[start : stop : items.step])
        if not chosen:
            raise OptionError(f"The slice {items.start}:{items.stop} holds no {what}. Its end is left out: raise it.")
        return chosen
    if isinstance(items, str) and re.search("[,:]", items) and folded(items) not in map(folded, names or ()):
        if "," in items:
            return indices_of(items.split(","), names, count, what)
        if items.count(":") == 1:
            return indices_of(slice(*(end.strip() or None for end in items.split(":"))), names, count, what)
    if isinstance(items, Iterable) and not isinstance(items, str):
        return [index for item in items for index in indices_of(item, names, count, what)]
    return [index_of(items, names, count, what)]
