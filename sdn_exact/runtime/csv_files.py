"""Writing a table as CSV, whole or not at all, so that no text in it can become a spreadsheet formula."""

import csv
import re
from collections.abc import Iterable, Sequence

from sdn_exact.runtime.files import PathLike, replacing

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# A spreadsheet that splits at semicolons or tabs starts a cell after each, and may do so after a line break.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-+=@＝＋－＠])")


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table in UTF-8. None is an empty cell, and text that would start a formula gets an apostrophe first."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_harmless, header))
        writer.writerows(map(_harmless, row) for row in rows)


def _harmless(cell: object) -> object:
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    return text if _NUMBER.fullmatch(text) else _FORMULA_START.sub("'", text)
