"""Find the table in a text: its separator, its header and its rows of data."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sdn_exact.formats.spelling import readings

_SEPARATORS = "\t;|,"
_SAMPLE = 40
_FILLER = re.compile(r"""[\s,;|"]*|\s*```\w*\s*|"?sep=.?"?\s*|[\s|:]*-{3}[-\s|:]*""")
_UNIT = re.compile(r"-*|\[.*\]|\(\D*\)")
_TOTAL = re.compile(r"(grand )?totals?:?", re.I)


class Row(NamedTuple):
    line: int
    text: str


class Layout(NamedTuple):
    """`numeric` lists the columns that hold mostly numbers."""

    separator: str
    header: list[str] | None
    width: int
    numeric: list[int]
    rows: list[Row]


def split(text: str, separator: str) -> list[str]:
    text = text.strip() if separator == " " else text
    if '"' in text or separator == " ":
        return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]
    return [cell.strip() for cell in text.split(separator)]


def find_layout(text: str) -> Layout:
    rows = [row for row in _records(text) if not _FILLER.fullmatch(row.text)]
    if not rows:
        return Layout(",", None, 0, [], [])
    sample = [row for row in rows[-_SAMPLE:] if not _is_comment(row)] or rows[-_SAMPLE:]
    separator = _separator(sample)
    cells = [split(row.text, separator) for row in sample]
    cells = [row for row in cells if len(row) == len(cells[-1])] if len(cells) < 4 else _of_usual_width(cells)
    body = [row for row in cells if any(map(readings, row))] or cells
    numeric = [n for n, column in enumerate(zip(*body)) if 2 * sum(map(bool, map(readings, column))) >= len(body)]
    width = max(map(_filled, body))
    rows = [row for row in rows if not _is_comment(row) or len(split(row.text, separator)) >= max(width, 2)]
    header, first = _header(rows, separator, numeric, width)
    return Layout(separator, header, max(width, len(header or ())), numeric, rows[first:])


def is_total(rows: Sequence[Row], separator: str) -> bool:
    """Tell whether the last row, and no other near it, is called a total."""
    *others, last = (bool(_TOTAL.fullmatch(split(row.text, separator)[0])) for row in rows[-_SAMPLE:])
    return last and bool(others) and not any(others)


def _records(text: str) -> Iterator[Row]:
    """Yield the lines, joining those that a quoted cell runs across."""
    lines, start = text.split("\n"), 0
    while start < len(lines):
        stop = start + 1
        if lines[start].count('"') % 2 and re.search(r'(^|[\t;|,])\s*"[^"]*$', lines[start].replace('""', "")):
            closing = (n + 1 for n in range(stop, len(lines)) if lines[n].count('"') % 2)
            stop = next(closing, stop)
        yield Row(start + 1, " ".join(lines[start:stop]))
        start = stop


def _is_comment(row: Row) -> bool:
    return row.text.startswith(("#", "//"))


def _filled(cells: Sequence[str]) -> int:
    return max((n + 1 for n, cell in enumerate(cells) if cell), default=0)


def _of_usual_width(cells: list[list[str]]) -> list[list[str]]:
    width = max(Counter(map(len, cells)).items(), key=lambda pair: pair[::-1])[0]
    return [row for row in cells if len(row) == width]


def _separator(sample: Sequence[Row]) -> str:
    """Return the separator that gives most rows one width. Spaces serve only where nothing else does."""

    def agreeing(separator: str) -> int:
        widths = Counter(len(split(row.text, separator)) for row in sample)
        last = len(split(sample[-1].text, separator))
        return max((count for width, count in widths.items() if width > 1 and (count > 1 or width == last)), default=0)

    best = max(_SEPARATORS, key=agreeing)
    return best if 2 * agreeing(best) > agreeing(" ") or not agreeing(" ") else " "


def _header(rows: Sequence[Row], separator: str, numeric: Sequence[int], width: int) -> tuple[list[str] | None, int]:
    """Return the column names, if there are any, and the index of the first row of data."""
    above: list[list[str]] = []
    for row, following in zip(rows, [*rows[1 : _SAMPLE + 1], None]):
        cells = split(row.text, separator)
        numbers = [cells[n] for n in numeric if n < len(cells) and readings(cells[n])]
        if numeric and _is_numbering(cells, split(following.text, separator) if following else []):
            return cells[: _filled(cells)], len(above) + 1
        if numbers and 2 * len(numbers) >= len(numeric) and (len(cells) >= width or len(numbers) == len(cells)):
            break
        above.append(cells)
        if not numeric and _filled(cells) >= width:
            break
    if not above:
        return None, 0

    def merit(index: int) -> tuple[int, bool, bool]:
        names = sum(not _UNIT.fullmatch(cell) for cell in above[index])
        after_gap = index > 0 and rows[index].line > rows[index - 1].line + 1
        return min(names, width), not _is_comment(rows[index]), after_gap

    best = max(range(len(above)), key=merit)
    header = above[best][: _filled(above[best])]
    if len(header) == 1 < width or (len(header) < width and _is_comment(rows[best])):
        return None, len(above)  # only a title
    first = next((n for n in range(best + 1, len(above)) if not all(map(_UNIT.fullmatch, above[n]))), len(above))
    return [header[0].removeprefix("# "), *header[1:]] if header else None, first


def _is_numbering(cells: Sequence[str], following: Sequence[str]) -> bool:
    """Tell whether a row is the header 0, 1, 2, ... that pandas gives to unnamed columns."""
    numerals = [cell for cell in cells if readings(cell)]
    if len(numerals) < 2 or numerals != [*map(str, range(len(numerals)))]:
        return False
    fractional = any(readings(b) and not b.lstrip("-").isdigit() for a, b in zip(cells, following) if a in numerals)
    return not cells[0] or fractional or len(numerals) > 4
