"""Some of a user's samples as floats, for a search to start from."""

from sdn_exact.formats.records import some_rows

__all__ = ["some_rows"]
