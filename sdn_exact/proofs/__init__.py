"""Proof objects, and the provers that gather their evidence."""
