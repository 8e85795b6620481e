"""Which mark a table's numbers use for decimals."""

import re
from collections.abc import Sequence

import numpy as np

from sdn_exact.formats.spelling import readings
from sdn_exact.formats.table_rows import TableRow
from sdn_exact.formats.text import polling_in_batches
from sdn_solvers.stopping import polling

_ROWS_AT_ONCE = 1000


def decimal_marks(rows: Sequence[TableRow], numeric: Sequence[int], separator: str) -> str:
    """Return the decimal mark that the numbers show to be in use, or both if that is in doubt.

    `1,234` and `1.234` show nothing. The point is then the default, unless there are signs of decimal commas.
    """

    def shown(mark: str, other: str) -> bool:
        twice = re.compile(rf"\{other}[0-9][0-9][0-9]\{other}")
        suspects = (row.cells for row in polling_in_batches(rows) if mark in row.text or twice.search(row.text))
        cells = (cells[n] for cells in suspects for n in numeric if mark in cells[n] or twice.search(cells[n]))
        return any(readings(cell).keys() == {mark} for cell in cells)

    if separator != ";" and _has_only_decimal_points(rows):
        return "."
    if shown(",", "."):
        return ".," if shown(".", ",") else ","
    with_commas = (row.cells for row in polling_in_batches(rows) if "," in row.text)
    in_doubt = separator == ";" or any("," in cells[n] for cells in with_commas for n in numeric)
    return ".," if in_doubt and not shown(".", ",") else "."


def _has_only_decimal_points(rows: Sequence[TableRow]) -> bool:
    """Tell quickly, of most plain tables, that no cell has a comma or two points with three characters between them."""
    for start in polling(range(0, len(rows), _ROWS_AT_ONCE)):
        text = "\n".join([row.text for row in rows[start : start + _ROWS_AT_ONCE]])
        is_point = np.frombuffer(text.encode(), np.uint8) == ord(".")
        if "," in text or (is_point[:-4] & is_point[4:]).any():
            return False
    return True
