"""Proved bounds on the fraction of a domain where a formula holds."""
