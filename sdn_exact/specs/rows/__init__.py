"""Deciding a specification at each record of a table."""
