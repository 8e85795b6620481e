"""Text files that people type."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from sdn_exact.errors import FileError
from sdn_solvers.stopping import poll, polling

_Entry = TypeVar("_Entry")
_BATCH = 4096


def polling_in_batches(entries: Iterable[_Entry]) -> Iterator[_Entry]:
    """Yield lines or words, with a poll between batches: a poll for each would cost as much as reading it."""
    rest = iter(entries)
    return chain.from_iterable(polling(iter(lambda: list(islice(rest, _BATCH)), [])))


def read_text(file: Path) -> str:
    try:
        return unicodedata.normalize("NFC", file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise FileError(f"{file} is not UTF-8 text. Save it as UTF-8; from a spreadsheet, as CSV UTF-8.") from None


def read_json(file: Path, text: str) -> Any:
    """Parse a file's text, with its fractions as exact `Decimal`s. A key that appears twice is refused."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        poll()
        if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise FileError(f"{file} has the key {twice[0]!r} twice. Keep one.")
        return dict(pairs)

    try:
        return json.loads(text, parse_float=Decimal, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        line = "".join(text.split("\n")[error.lineno - 1 : error.lineno]).strip()
        raise FileError(
            f"{file}, line {error.lineno}, column {error.colno} is not JSON ({error.msg}): {line!r:.60}. "
            "JSON allows no comments, code fences or trailing commas; correct it."
        ) from None
    except (RecursionError, ValueError, ArithmeticError):
        raise FileError(f"{file} is nested too deeply, or has too long a number. Write plain lists.") from None
