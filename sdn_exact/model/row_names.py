"""Short names for the rows of a table that a result lists."""

from sdn_exact.model.frames import Frame
from sdn_exact.model.records import Records


def row_name(records: Records, row: int) -> str:
    """Return "line 7" for a row of a file, and otherwise "row 5", by its label."""
    return f"row {records.lines[row]!s}" if isinstance(records.table, Frame) else records.where(row).rpartition(", ")[2]
