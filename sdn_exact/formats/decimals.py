"""Which mark a table's numbers use for decimals."""

import re
from collections.abc import Sequence

from sdn_exact.formats.layout import TableRow
from sdn_exact.formats.spelling import readings


def decimal_marks(rows: Sequence[TableRow], numeric: Sequence[int], separator: str) -> str:
    """Return the decimal mark that the numbers show to be in use, or both if that is in doubt.

    `1,234` and `1.234` show nothing. The point is then the default, unless there are signs of decimal commas.
    """

    def shown(mark: str, other: str) -> bool:
        twice = re.compile(rf"\{other}[0-9][0-9][0-9]\{other}")
        suspects = (row.cells for row in rows if mark in row.text or (other in row.text and twice.search(row.text)))
        cells = (cells[n] for cells in suspects for n in numeric if mark in cells[n] or twice.search(cells[n]))
        return any(readings(cell).keys() == {mark} for cell in cells)

    if shown(",", "."):
        return ".," if shown(".", ",") else ","
    with_commas = (row.cells for row in rows if "," in row.text)
    in_doubt = separator == ";" or any("," in cells[n] for cells in with_commas for n in numeric)
    return ".," if in_doubt and not shown(".", ",") else "."
