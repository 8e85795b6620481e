"""Exact geometry on the cube [-1, 1]^d. Nothing here knows about networks."""
