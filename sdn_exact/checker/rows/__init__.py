"""Checking a specification at each record of a table, many records at once."""
