"""Short names for the rows of a table that a result lists."""

from sdn_exact.model.frames import Frame
from sdn_exact.model.records import Records


def row_name(records: Records, row: int) -> str:
    """Return "row 5 at line 7" for a file. A DataFrame's index is given only where it differs from the row's place."""
    line = str(records.lines[row])
    if not isinstance(records.table, Frame):
        return f"row {row} at line {line}"
    return f"row {row}" if line == str(row) else f"row {row} at index {line}"
