"""Checking bounds on a share, from a tree of boxes. docs/share-proofs.md gives each rule, and its rounding."""
