"""Split the lines of a table into rows of cells."""

from __future__ import annotations

import csv
import gc
import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice, repeat
from typing import NamedTuple

from sdn_exact.errors import FileError
from sdn_exact.formats.spelling import readings
from sdn_solvers.stopping import polling

_BATCH = 512
_ORDINARY_START = re.compile(r"[^\W_].?|[-.][\d.]", re.DOTALL)
FILLER = re.compile(r"""[\s,;|"]*|\s*```\w*\s*|"?sep=.?"?\s*|[\s|:]*-{3}[-\s|:]*""")


class TableRow(NamedTuple):
    """`text` holds the cells without their quotes and with tabs between, which is far smaller than a list."""

    line: int
    text: str
    is_comment: bool = False

    @property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.text.split("\t")]


@contextmanager
def _no_collection() -> Iterator[None]:
    """Rows make no cycles, and the collector would go through all the earlier ones again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def parsed_rows(numbered: Iterator[tuple[int, str]], separator: str, until: float = math.inf) -> Iterator[TableRow]:
    """Yield rows until one has reached that line. A line without quotes needs no parser."""
    for number, line in numbered:
        if '"' in line:
            record = chain([line.strip() if separator == " " else line], (rest for _, rest in numbered))
            cells = next(csv.reader((part + "\n" for part in record), delimiter=separator, skipinitialspace=True))
            text = "\t".join(cell.replace("\t", " ") for cell in cells)
        elif separator == " ":
            text = "\t".join(line.split())
        else:
            text = _with_tabs(line, separator)
        yield TableRow(number, text, is_comment(line))
        if number >= until:
            return


@_no_collection()
def split_rows(lines: Sequence[str], separator: str) -> list[TableRow]:
    """Return the rows that are no filler. A batch of ordinary lines is split at once, with no look at each."""
    rows: list[TableRow] = []
    numbered = enumerate(lines, 1)
    for number, line in polling(numbered):
        batch = lines[number - 1 : number - 1 + _BATCH]
        texts = _ordinary_texts(batch, separator)
        if texts is not None:  # `tuple.__new__` is twice as quick as the constructor.
            rows += map(tuple.__new__, repeat(TableRow), zip(count(number), texts, repeat(False)))
            deque(islice(numbered, len(batch) - 1), 0)
            continue
        for row in parsed_rows(chain([(number, line)], numbered), separator, until=number + _BATCH - 1):
            if not FILLER.fullmatch(row.text):
                rows.append(_unbroken(row, separator))
    return rows


def _ordinary_texts(lines: Sequence[str], separator: str) -> list[str] | None:
    """Return what `parsed_rows` gives; or None if a line may be a comment or filler, or has awkward quotes."""
    if separator == " ":
        return None
    text = "\n".join(lines)
    if '"' in text:
        parts = text.split('"')
        outside, quoted = '"'.join(parts[::2]), '"'.join(parts[1::2])
        framed = f"\n{outside}\n".replace(separator, "\n")
        is_whole_cell = framed.count('\n"') == framed.count('"\n') == len(parts) // 2
        if len(parts) % 2 == 0 or not is_whole_cell or "\n" in quoted or "\t" in quoted:
            return None
        parts[::2] = _with_tabs(outside, separator).split('"')
        text = "".join(parts)
    else:
        text = _with_tabs(text, separator)
    texts = text.split("\n")
    starts = {text[:2] for text in texts}
    return texts if all(_ORDINARY_START.fullmatch(start) for start in starts) and "sep=" not in text else None


def _with_tabs(text: str, separator: str) -> str:
    return text if separator == "\t" else text.replace("\t", " ").replace(separator, "\t")


def is_comment(line: str) -> bool:
    return line.startswith(("#", "//")) and not re.match(r"#N/A|#[A-Z/0]+[!?]", line)  # a spreadsheet's errors


def _unbroken(row: TableRow, separator: str) -> TableRow:
    """Put a row on one line, unless a stray quote has swallowed other rows."""
    if "\n" not in row.text:
        return row
    cells = row.text.split("\t")
    pieces = [line.split(separator) for cell in cells if "\n" in cell for line in cell.split("\n")]
    pieces = [line.split() for line in map(" ".join, pieces)] if separator == "\t" else pieces
    if any(len(piece) >= len(cells) and any(readings(part.strip()) for part in piece) for piece in pieces):
        raise FileError(f'line {row.line} opens a quote that runs over other rows. Close it, or write it as """".')
    return row._replace(text=row.text.replace("\n", " "))
