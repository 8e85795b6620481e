"""The proof checker: exact arithmetic, and no solver or search."""
