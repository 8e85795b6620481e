"""Names, points and lists as they stand in a claim: exact, and with only one reading."""

import json
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

from sdn_exact.model.numbers import exact_text

_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_FORMULA_WORD = re.compile(r"[gtvwxy]_?\d+|f|relu|and|or|true|false", re.IGNORECASE)


def printable(text: str) -> str:
    """Escape line breaks and control characters, with which a text could pose as another part of the output."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def name_text(name: str) -> str:
    """Quote a name unless it is one plain word that cannot be taken for a number or a part of a formula."""
    is_plain = _WORD.fullmatch(name) and not _FORMULA_WORD.fullmatch(name)
    return name if is_plain else printable(json.dumps(name, ensure_ascii=False))


def input_texts(names: Sequence[str]) -> list[str]:
    """Name each coordinate. An unquoted x3 or w3 is always the one with index 3."""
    return [name if name in (f"x{i}", f"w{i}") else name_text(name) for i, name in enumerate(names)]


def point_text(point: Iterable[Fraction]) -> str:
    return f"({', '.join(map(exact_text, point))})"


def listed(items: list[str], separator: str, most: int | None) -> str:
    """Join texts. Given `most`, a longer list is cut, and says how much is left out."""
    if most is not None and len(items) > most:
        items = [*items[:most], f"… {len(items) - most} more not shown"]
    return separator.join(items)
