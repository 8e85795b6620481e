"""Short names for the rows of a table that a result lists."""

from sdn_exact.model.frames import Frame
from sdn_exact.model.records import Records


def is_file(records: Records) -> bool:
    return not isinstance(records.table, Frame)


def row_text(row: int, line: object, is_in_file: bool) -> str:
    """Return "row 5 at line 7" for a file. A DataFrame's index is given only where it differs from the row's place."""
    if is_in_file:
        return f"row {row} at line {line}"
    return f"row {row}" if str(line) == str(row) else f"row {row} at index {line!s}"


def row_name(records: Records, row: int) -> str:
    return row_text(row, records.lines[row], is_file(records))
