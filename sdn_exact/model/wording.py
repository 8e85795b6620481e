"""Names, points and domains as they stand in a claim: exact, and with only one reading."""

import json
import re
from collections.abc import Iterable
from fractions import Fraction
from itertools import groupby

from sdn_exact.model.box import Box
from sdn_exact.model.network import Network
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


def input_texts(box: Box) -> list[str]:
    """Name each coordinate. An unquoted x3 or w3 is always the one with index 3."""
    return [name if name in (f"x{i}", f"w{i}") else name_text(name) for i, name in enumerate(box.input_names)]


def class_text(network: Network, label: int) -> str:
    """Name a class. An unquoted numeral is always an index."""
    name = network.class_name(label)
    return name if name == str(label) else name_text(name)


def point_text(point: Iterable[Fraction]) -> str:
    return f"({', '.join(map(exact_text, point))})"


def domain_text(box: Box, most: int | None = None) -> str:
    """Write a box exactly, with its marks. Given `most`, each longer list is cut, and says how much is left out."""

    def joined(items: list[str], separator: str) -> str:
        if most is not None and len(items) > most:
            items = [*items[:most], f"… {len(items) - most} more not shown"]
        return separator.join(items)

    sides, names = [], input_texts(box)
    for (low, high), equal in groupby(zip(box.lower, box.upper)):
        side = f"{{{exact_text(low)}}}" if low == high else f"[{exact_text(low)}, {exact_text(high)}]"
        count = len(list(equal))
        sides.append(side if count == 1 else f"{side}^{count}")
    marks = [("integer", box.integer), *(("one-hot", group) for group in box.one_hot)]
    marked = [f"{mark} ({joined([names[i] for i in inputs], ', ')})" for mark, inputs in marks if inputs]
    return f"{joined(sides, ' × ')} with {joined(marked, ' and ')}" if marked else joined(sides, " × ")
